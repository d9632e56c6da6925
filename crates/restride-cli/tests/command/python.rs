//! Runs the scripts that exchange files with the real NumPy, safetensors and zarr packages.

use std::process::Command;

use crate::{BINARY, Folder, ROOT, skip};

fn run(script: &str, packages: &str) {
    let has_packages = |python: &String| {
        let output = Command::new(python).args(["-c", &format!("import {packages}")]).output();
        output.is_ok_and(|output| output.status.success())
    };
    let pythons = [format!("{ROOT}/.venv/bin/python"), "python3".to_owned()];
    let Some(python) = pythons.into_iter().find(has_packages) else {
        return skip(script, &format!("no Python has {packages}; scripts/test sets one up"));
    };
    let script = format!("{}/tests/command/{script}", env!("CARGO_MANIFEST_DIR"));
    let folder = Folder::new();
    let mut command = Command::new(python);
    let output = command.args(["-B", &script, BINARY]).current_dir(&folder.0).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn outputs_are_the_bytes_that_numpy_saves() {
    run("against_numpy.py", "numpy");
}

#[test]
fn steps_and_joins_give_numpys_values() {
    run("against_steps.py", "numpy");
}

#[test]
fn archives_go_both_ways_with_numpy() {
    run("against_npz.py", "numpy, ml_dtypes");
}

#[test]
fn checkpoints_go_both_ways_with_safetensors() {
    run("against_safetensors.py", "numpy, safetensors");
}

#[cfg(feature = "zarr")]
#[test]
fn stores_go_both_ways_with_zarr() {
    run("against_zarr.py", "numpy, zarr");
}
