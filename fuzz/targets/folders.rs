//! Zarr groups and sharded checkpoints. What is saved of one must open again, with the same arrays.

#![no_main]

use std::fs;
use std::path::{Component, Path};

use restride::DType;
use restride_io::{ArrayFile, Contents, SaveOptions, StoredArray};

/// A compressed array can be far larger than its files.
const MOST_READ: u64 = 1 << 16;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("input");
    unpack(bytes, &input);
    let Ok(file) = ArrayFile::open(&input) else { return };
    if file.arrays().iter().any(|array| array.byte_len() > MOST_READ) {
        return;
    }
    // These steps make the attributes of datasets and images follow.
    let mut turned = Contents::from(&file);
    for array in file.arrays() {
        let view = array.view().ok().zip(array.name());
        let Some((view, name)) = view else { continue };
        if let Ok(view) = view.steps(|chain| chain.transpose().cast(DType::F32)) {
            turned.insert(name, &view);
        }
    }
    let names = |file: &ArrayFile| {
        let mut all =
            Vec::from_iter(file.arrays().iter().filter_map(StoredArray::name).map(String::from));
        all.sort();
        all
    };
    for (contents, name) in [(Contents::from(&file), "same.zarr"), (turned, "turned.zarr")] {
        let output = folder.path().join(name);
        if SaveOptions::new().memory(32 << 20).save(contents, &output).is_ok() {
            assert_eq!(names(&ArrayFile::open(&output).unwrap()), names(&file));
        }
    }
});

/// Each file is a byte 0xF5, `FILE`, its path, a newline and its content.
fn unpack(mut bytes: &[u8], folder: &Path) {
    const START: &[u8] = b"\xF5FILE";
    while let Some(at) = bytes.windows(START.len()).rposition(|word| word == START) {
        let mut parts = bytes[at + START.len()..].splitn(2, |&byte| byte == b'\n');
        let path = Path::new(str::from_utf8(parts.next().unwrap()).unwrap_or_default());
        if path.components().all(|part| matches!(part, Component::Normal(_))) {
            let path = folder.join(path);
            _ = fs::create_dir_all(path.parent().unwrap());
            _ = fs::write(path, parts.next().unwrap_or_default());
        }
        bytes = &bytes[..at];
    }
}
