//! The real binary, run as a user runs it, in a folder of its own.

mod bad_input;
#[cfg(target_os = "linux")]
mod budget;
mod files;
mod many;
#[cfg(target_os = "linux")]
mod nothing_lost;
mod python;
mod selections;
mod steps;
#[cfg(feature = "zarr")]
mod stores;
#[cfg(target_os = "linux")]
mod terminal;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use restride::{Element, View};
use restride_io::{ArrayFile, SaveOptions};
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_restride");
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Says that a test lacks something that it needs. In CI that is a failure.
fn skip(what: &str, reason: &str) {
    assert!(std::env::var_os("CI").is_none(), "{reason}");
    // Unlike `eprintln!`, this gets past the test harness.
    _ = writeln!(std::io::stderr(), "SKIPPED {what}: {reason}");
}

struct Folder(TempDir);

impl Folder {
    /// A folder that holds `in.npy`: `arange(24).reshape(4, 3, 2)` as int32.
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.save("in.npy", &[4, 3, 2], &(0..24).collect::<Vec<i32>>());
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn save<T: Element>(&self, name: &str, shape: &[usize], values: &[T]) {
        let view = View::from_slice(values, shape).unwrap();
        SaveOptions::new().force(true).save(&view, self.path(name)).unwrap();
    }

    /// Writes a version 1 file by hand.
    fn forge(&self, name: &str, descr: &str, shape: &str, data: &[u8]) {
        let text = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n");
        let len = (text.len() as u16).to_le_bytes();
        fs::write(
            self.path(name),
            [b"\x93NUMPY\x01\x00", &len[..], text.as_bytes(), data].concat(),
        )
        .unwrap();
    }

    #[track_caller]
    fn holds<T: Element + PartialEq + std::fmt::Debug>(
        &self,
        name: &str,
        shape: &[usize],
        values: &[T],
    ) {
        let stored = ArrayFile::open(self.path(name)).unwrap().array(None).unwrap();
        let found = stored.view().unwrap().to_array::<T>().unwrap().into_vec();
        assert_eq!((stored.shape(), &found[..]), (shape, values));
    }

    /// The command with these arguments, in which single quotes group words as in a shell.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(BINARY);
        for (number, part) in line.split('\'').enumerate() {
            match number % 2 {
                0 => command.args(part.split_whitespace()),
                _ => command.arg(part),
            };
        }
        command.current_dir(&self.0);
        command
    }

    /// A shell that runs this line, in which `$0` is the command.
    #[cfg(target_os = "linux")]
    fn shell(&self, line: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", line, BINARY]).current_dir(&self.0);
        shell
    }

    /// Runs a command that must succeed, and gives what it printed.
    #[track_caller]
    fn run(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{line}");
        assert!(output.status.success(), "{line}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn refuses(&self, line: &str, status: i32, cause: &str) {
        self.fails(self.command(line), status, cause);
    }

    /// Runs a command that must fail with one line that holds `cause`, and change no file.
    #[track_caller]
    fn fails(&self, mut command: Command, status: i32, cause: &str) {
        let before = self.contents();
        let output = command.output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        let line = message.strip_prefix("restride: ").and_then(|line| line.strip_suffix('\n'));
        let clear =
            line.is_some_and(|line| line.contains(cause) && !line.contains(char::is_control));
        assert!(clear, "{command:?} printed {message:?}, and not one line with {cause:?}");
        assert_eq!(
            (output.status.code(), &output.stdout[..]),
            (Some(status), &[][..]),
            "{message}"
        );
        assert!(self.contents() == before, "{command:?} changed the folder");
    }

    fn contents(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        self.contents_but("")
    }

    /// All that the folder holds at any depth, without what has this name.
    fn contents_but(&self, name: &str) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let (mut found, mut folders) = (BTreeMap::new(), vec![self.0.path().to_owned()]);
        while let Some(folder) = folders.pop() {
            let entries = fs::read_dir(folder).into_iter().flatten().map(Result::unwrap);
            for entry in entries.filter(|entry| entry.file_name() != name) {
                folders.extend(entry.file_type().unwrap().is_dir().then(|| entry.path()));
                found.insert(entry.path(), fs::read(entry.path()).ok());
            }
        }
        found
    }
}
