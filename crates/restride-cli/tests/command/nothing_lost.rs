//! Runs that are really cut short: the input and any older output survive, and nothing else is left.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::{BINARY, Folder, skip};

const OUTPUTS: [&str; 3] = ["out.npy", "out.safetensors", "out.npz"];
/// Long enough to be caught in the act. The file is sparse.
const INPUT_BYTES: u64 = 512 << 20;

const NO_MOUNTS: &str = "`unshare` cannot mount a tmpfs here";

/// A long transposition onto an older output, frozen once it has written some megabytes.
struct Underway {
    folder: Folder,
    output: &'static str,
    child: Child,
}

impl Underway {
    /// `exec` is how a shell becomes the command.
    fn start(output: &'static str, exec: &str, input_bytes: u64) -> Self {
        let folder = Folder::new();
        File::create(folder.path("in.raw")).unwrap().set_len(input_bytes).unwrap();
        fs::write(folder.path(output), "old").unwrap();
        let steps = "--dtype f32 --shape -1,8192 --transpose 1,0 --memory 8M --force";
        let line = format!("{exec} \"$0\" convert in.raw {output} {steps}");
        let mut command = folder.shell(&line);
        // Tests that run in the background, or under `nohup`, would pass these on as ignored.
        let default_signals = || {
            for signal in [libc::SIGINT, libc::SIGHUP] {
                // SAFETY: the default is a valid disposition.
                unsafe { libc::signal(signal, libc::SIG_DFL) };
            }
            Ok(())
        };
        // SAFETY: `signal` may be called after a fork.
        unsafe { std::os::unix::process::CommandExt::pre_exec(&mut command, default_signals) };
        let child = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut run = Self { folder, output, child };
        let deadline = Instant::now() + Duration::from_secs(120);
        while run.written() < 4 << 20 {
            assert!(Instant::now() < deadline && run.child.try_wait().unwrap().is_none());
            std::thread::sleep(Duration::from_millis(1));
        }
        run.signal(libc::SIGSTOP);
        assert_eq!(fs::read(run.folder.path(output)).unwrap(), b"old");
        run
    }

    fn written(&self) -> u64 {
        let counts =
            fs::read_to_string(format!("/proc/{}/io", self.child.id())).unwrap_or_default();
        counts.lines().find_map(|line| line.strip_prefix("wchar: ")?.parse().ok()).unwrap_or(0)
    }

    /// Unlike waiting, this leaves the process its id.
    fn has_ended(&self) -> bool {
        fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap().contains(") Z ")
    }

    fn signal(&self, signal: libc::c_int) {
        // SAFETY: the process is this test's child, and has not been waited for.
        assert_eq!(unsafe { libc::kill(self.child.id() as libc::pid_t, signal) }, 0);
    }

    /// Lets it go on, and checks that it leaves the folder as it was.
    fn fails(self, input_bytes: u64) -> std::process::Output {
        self.signal(libc::SIGCONT);
        let ended = self.child.wait_with_output().unwrap();
        assert_eq!(fs::read(self.folder.path(self.output)).unwrap(), b"old");
        assert_eq!(fs::metadata(self.folder.path("in.raw")).unwrap().len(), input_bytes);
        let names = fs::read_dir(&self.folder.0).unwrap().map(|entry| entry.unwrap().file_name());
        // Where files cannot be without a name, there is no cleaning up after `kill -9`.
        let excused = |name: &std::ffi::OsString| {
            ended.status.signal() == Some(libc::SIGKILL)
                && name.to_string_lossy().starts_with(".restride-")
        };
        assert_eq!(names.filter(|name| !excused(name)).count(), 3);
        ended
    }
}

#[test]
fn a_signal_ends_the_command_and_leaves_all_as_it_was() {
    let signals =
        [libc::SIGINT, libc::SIGKILL].map(|signal| OUTPUTS.map(|output| (signal, output)));
    let others = [(libc::SIGTERM, OUTPUTS[0]), (libc::SIGHUP, OUTPUTS[2])];
    for (signal, output) in signals.into_iter().flatten().chain(others) {
        let run = Underway::start(output, "exec", INPUT_BYTES);
        run.signal(signal);
        let ended = run.fails(INPUT_BYTES);
        assert_eq!((ended.status.signal(), &ended.stderr[..]), (Some(signal), &[][..]), "{output}");
    }
}

/// Without /proc, the command falls back on what it does on NFS or macOS.
#[test]
fn a_temporary_file_that_has_a_name_is_removed_too() {
    let exec = r#"exec unshare -rm sh -c 'mount -t tmpfs none /proc && exec "$0" "$@"'"#;
    let probe = Folder::new().shell(&format!("{exec} true")).output().unwrap();
    if !probe.status.success() {
        return skip("a system without unnamed files", NO_MOUNTS);
    }
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGKILL] {
        let run = Underway::start("out.npy", exec, INPUT_BYTES);
        assert_eq!(fs::read_dir(&run.folder.0).unwrap().count(), 4);
        run.signal(signal);
        // An impatient user sends it again and again.
        run.signal(libc::SIGCONT);
        while fs::read_dir(&run.folder.0).unwrap().count() == 4 && !run.has_ended() {
            run.signal(signal);
        }
        assert_eq!(run.fails(INPUT_BYTES).status.signal(), Some(signal));
    }
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let mut run = Underway::start("out.npy", "trap '' HUP; exec", 64 << 20);
    run.signal(libc::SIGHUP);
    run.signal(libc::SIGCONT);
    assert!(run.child.wait().unwrap().success());
    assert!(run.folder.run("info out.npy").contains("[8192, 2048]"));
}

#[test]
fn an_input_that_shrinks() {
    for output in OUTPUTS {
        let run = Underway::start(output, "exec", INPUT_BYTES);
        File::options().write(true).open(run.folder.path("in.raw")).unwrap().set_len(99).unwrap();
        let ended = run.fails(99);
        let message = "restride: in.raw: the file shrank or changed while it was being read\n";
        assert_eq!(
            (ended.status.code(), &*String::from_utf8_lossy(&ended.stderr)),
            (Some(1), message)
        );
    }
}

/// A megabyte that does not deflate.
fn folder_with_noise() -> Folder {
    let folder = Folder::new();
    let noise = std::iter::successors(Some(1u64), |x| {
        Some(x.wrapping_mul(0x5851_f42d_4c95_7f2d) ^ x >> 29)
    });
    folder.save("noise.npy", &[512, 256], &noise.take(1 << 17).collect::<Vec<_>>());
    folder.run("convert noise.npy deflated.npz --compress");
    folder
}

/// Every way that bytes reach an output.
const WRITES: [&str; 7] = [
    "noise.npy $out.npz --transpose 1,0 --memory 1M",
    "noise.npy $out.npy --transpose 1,0",
    "noise.npy $out.safetensors",
    "noise.npy $out.npz",
    "noise.npy $out.npz --compress",
    "deflated.npz $out.npy",
    "deflated.npz $out.npz --flip 0",
];

#[test]
fn a_limit_on_file_size() {
    let folder = folder_with_noise();
    OUTPUTS.iter().for_each(|output| fs::write(folder.path(output), "old").unwrap());
    for write in WRITES {
        let line = format!("out=out; ulimit -f 200; exec \"$0\" convert {write} --force");
        folder.fails(folder.shell(&line), 1, "File too large");
    }
}

#[test]
fn a_full_disk() {
    let folder = folder_with_noise();
    fs::create_dir(folder.path("disk")).unwrap();
    // The small disk exists only for this shell and its children.
    let on_small_disk = |line: &str| {
        let script = format!("mount -t tmpfs -o size=256k none disk || exit 99; {line}");
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", &script, BINARY]);
        command.current_dir(&folder.0);
        command
    };
    if !on_small_disk("true").output().is_ok_and(|output| output.status.success()) {
        return skip("the full disk", NO_MOUNTS);
    }
    let scratch = "deflated.npz out.npy --flip 0 --memory 1M --scratch disk";
    for write in WRITES.into_iter().chain([scratch]) {
        let line = format!(
            "out=disk/out; for f in npy npz safetensors; do echo old > $out.$f; done
             \"$0\" convert {write} --force; status=$?
             [ \"$(cat disk/* | tr -d '\\n')$(ls -A disk | wc -l)\" = oldoldold3 ] || exit 98
             exit $status"
        );
        folder.fails(on_small_disk(&line), 1, "No space left on device");
    }
}

#[test]
fn every_format_converts_onto_itself() {
    let folder = Folder::new();
    let values: Vec<u32> = (0..1 << 20).collect();
    folder.save("a.npy", &[512, 2048], &values);
    for line in ["a.npz", "b.npz --compress", "a.safetensors", "a.raw"] {
        folder.run(&format!("convert a.npy {line}"));
    }
    let expected: Vec<u32> = (0..1 << 20).map(|k| k % 512 * 2048 + k / 512).collect();
    let count = folder.contents().len();
    for name in ["a.npy", "a.npz", "b.npz", "a.safetensors"] {
        folder.run(&format!("convert {name} {name} --force --transpose 1,0 --memory 2M"));
        folder.holds(name, &[2048, 512], &expected);
    }
    folder
        .run("convert a.raw a.raw --force --dtype u32 --shape 512,-1 --transpose 1,0 --memory 2M");
    assert!(
        fs::read(folder.path("a.npy")).unwrap().ends_with(&fs::read(folder.path("a.raw")).unwrap())
    );
    assert_eq!(folder.contents().len(), count);
}
