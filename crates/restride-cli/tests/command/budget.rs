//! The whole command keeps to `--memory`, whatever the formats.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::Folder;

/// Runs a command under the `ulimit -v` of its budget and 64 MiB, which bounds resident memory too.
#[track_caller]
fn within_16_mib(folder: &Folder, arguments: &str) {
    let line = format!("ulimit -v {}; exec \"$0\" convert {arguments} --memory 16M", 80 << 10);
    let output = folder.shell(&line).output().unwrap();
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn an_array_larger_than_the_address_space_goes_through_every_format() {
    let folder = Folder::new();
    let (rows, columns) = (3000, 4000);
    let file = File::create(folder.path("a.raw")).unwrap();
    for (number, at) in
        [0, columns - 1, (rows - 1) * columns, rows * columns - 1].iter().enumerate()
    {
        file.write_all_at(&(number as u64 + 1).to_ne_bytes(), at * 8).unwrap();
    }
    for (arguments, gone) in [
        ("a.raw b.npz --dtype uint64 --shape -1,4000 --transpose 1,0", "a.raw"),
        ("b.npz c.safetensors --flip 0", "b.npz"),
        ("c.safetensors d.npz --transpose 1,0 --compress", "c.safetensors"),
        ("d.npz e.npy --transpose 1,0", "d.npz"),
    ] {
        within_16_mib(&folder, arguments);
        std::fs::remove_file(folder.path(gone)).unwrap();
    }
    folder.run("convert e.npy corners.npy --oindex [0,1,-1],[0,-1]");
    folder.holds("corners.npy", &[3, 2], &[2u64, 4, 0, 0, 1, 3]);
}

#[test]
fn a_small_slice_of_a_huge_file() {
    let folder = Folder::new();
    File::create(folder.path("huge.raw")).unwrap().set_len(1 << 40).unwrap();
    within_16_mib(&folder, "huge.raw out.npy --dtype int16 --shape -1,512 --index -2:,:3");
    folder.holds("out.npy", &[2, 3], &[0i16; 6]);
}

#[test]
fn a_mask_larger_than_the_address_space() {
    let folder = Folder::new();
    let len = 100_000_000;
    let sparse = |name, marks: [(u64, u8); 2]| {
        let file = File::create(folder.path(name)).unwrap();
        file.set_len(len).unwrap();
        marks.into_iter().for_each(|(at, byte)| file.write_all_at(&[byte], at).unwrap());
    };
    sparse("data.raw", [(5, 7), (len - 1, 9)]);
    sparse("mask.raw", [(5, 1), (len - 1, 1)]);
    folder.run("convert mask.raw mask.npz --dtype bool --compress");
    within_16_mib(&folder, "data.raw out.npy --dtype uint8 --index @mask.npz");
    folder.holds("out.npy", &[2], &[7u8, 9]);
}

#[test]
fn a_budget_that_cannot_be_kept_says_what_would() {
    let folder = Folder::new();
    File::create(folder.path("a.raw")).unwrap().set_len(64 << 20).unwrap();
    let line = "convert a.raw out.npy --dtype V33554432 --flip 0 --memory 4M";
    folder.refuses(line, 1, "a memory budget of 4194304 bytes is too small: this needs");
}
