//! What only a terminal or a shell sees. Every other test checks that a pipe gets nothing.

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::ptr::{null, null_mut};

use crate::Folder;

#[test]
fn a_terminal_gets_a_bar_with_the_rate_and_the_time_left() {
    let (mut screen, mut line) = (0, 0);
    // SAFETY: the pointers are valid or null, and on success the two descriptors are ours alone.
    let (mut screen, line) = unsafe {
        assert_eq!(libc::openpty(&mut screen, &mut line, null_mut(), null(), null()), 0);
        (File::from_raw_fd(screen), File::from_raw_fd(line))
    };
    let folder = Folder::new();
    let mut command = folder.command("convert in.npy out.npy");
    assert!(command.env("TERM", "xterm").stderr(line).status().unwrap().success());
    drop(command);
    let mut shown = Vec::new();
    // A terminal's output ends in an error.
    let _ = screen.read_to_end(&mut shown);
    let shown = String::from_utf8(shown).unwrap();
    assert!(["/96 B, ", "B/s, ", "s left"].iter().all(|part| shown.contains(part)), "{shown:?}");
    assert!(shown.ends_with("\x1b[2K"), "the bar was not erased: {shown:?}");
}

#[test]
fn bash_completes_a_flag() {
    let folder = Folder::new();
    let script = r#"eval "$("$0" completions bash)"
        COMP_WORDS=(restride convert --tr) COMP_CWORD=2
        _restride restride --tr convert; echo "${COMPREPLY[@]}""#;
    let mut bash = std::process::Command::new("bash");
    let output = bash.args(["-c", script, crate::BINARY]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "--transpose\n");
    for shell in ["zsh", "fish", "PowerShell", "elvish"] {
        assert!(folder.run(&format!("completions {shell}")).contains("memory"), "{shell}");
    }
}
