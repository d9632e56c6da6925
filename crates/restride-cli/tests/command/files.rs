//! `info`, and the options that decide what is written where.

use std::fs;

use serde_json::{Value, json};

use crate::{Folder, ROOT};

#[test]
fn the_readme_sample_becomes_a_tensor() {
    let folder = Folder::new();
    fs::copy(format!("{ROOT}/examples/image.npy"), folder.path("image.npy")).unwrap();
    folder.run("convert image.npy chw.npy --transpose 2,0,1 --cast float32 --affine 1/255:0");
    assert_eq!(
        folder.run("info chw.npy"),
        "format  npy\nshape   [3, 32, 48]\ndtype   float32\norder   C\nbytes   18432\n"
    );
    folder.run("convert chw.npy corner.npy --index :,0,-1");
    folder.holds("corner.npy", &[3], &[1f32, 0.0, 0.0]);
}

#[test]
fn info_shows_a_description_safely() {
    let folder = Folder::new();
    folder.forge("record", "[('\x1b[2J', '<u2')]", "(1L,)", &[0, 0]);
    assert!(folder.run("info record").contains(r"V2 (opaque: [('\u{1b}[2J', '<u2')])"));
    let descr = "[('\x1b[2J', '<u2')]";
    let array = json!({ "name": null, "compressed": false, "shape": [1], "dtype": "V2", "descr": descr, "order": "C", "bytes": 2 });
    let printed: Value = serde_json::from_str(&folder.run("info --json record")).unwrap();
    assert_eq!(
        printed,
        json!({ "format": "npy", "arrays": [array], "metadata": {}, "other_members": [] })
    );
}

#[test]
fn order_and_format() {
    let folder = Folder::new();
    folder.run("convert in.npy out.dat --format npy --index 0 --cast uint8 --order F --threads 1");
    assert!(fs::read(folder.path("out.dat")).unwrap().ends_with(&[b'\n', 0, 2, 4, 1, 3, 5]));
    assert!(folder.run("info out.dat").contains("order   F"));
    folder.run("convert out.dat BACK.NPY");
    assert!(fs::read(folder.path("BACK.NPY")).unwrap().ends_with(&[b'\n', 0, 1, 2, 3, 4, 5]));
}

#[test]
fn explain_writes_nothing() {
    let folder = Folder::new();
    let before = folder.contents();
    for output in ["", "out.npy", "in.npy", "in.npy --force"] {
        let plan =
            folder.run(&format!("convert in.npy {output} --transpose 2,0,1 --cast f16 --explain"));
        assert!(plan.starts_with("float16, shape [2, 4, 3]\n1 pass"), "{plan}");
    }
    assert_eq!(folder.contents(), before);
}

#[test]
fn a_closed_pipe_is_no_failure() {
    for line in ["info in.npy", "convert in.npy --explain", "--help"] {
        let (_, writer) = std::io::pipe().unwrap();
        let output = Folder::new().command(line).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &[][..]), "{line}");
    }
}
