//! Runs `against_numpy.py`, which exchanges files with the real NumPy.

use std::env;
use std::io::{self, Write};
use std::process::Command;

use crate::{BINARY, Folder, ROOT};

#[test]
fn outputs_are_the_bytes_that_numpy_saves() {
    let has_numpy = |python: &String| {
        let output = Command::new(python).args(["-c", "import numpy"]).output();
        output.is_ok_and(|output| output.status.success())
    };
    let pythons = [format!("{ROOT}/.venv/bin/python"), "python3".to_owned()];
    let Some(python) = pythons.into_iter().find(has_numpy) else {
        let absent = "no Python has NumPy; scripts/test sets one up";
        assert!(env::var_os("CI").is_none(), "{absent}");
        // Unlike `eprintln!`, this gets past the test harness.
        return writeln!(io::stderr(), "SKIPPED the comparison with NumPy: {absent}").unwrap();
    };
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command/against_numpy.py");
    let folder = Folder::new();
    let output =
        Command::new(python).args([script, BINARY]).current_dir(&folder.0).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
