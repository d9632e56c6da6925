//! Which arrays of a file take which steps.

use restride::View;
use restride_io::{ArrayFile, Contents, SaveOptions};

use crate::Folder;

/// A folder with `m.npz`, whose arrays all have shape `[1, 2]`.
fn with_checkpoint() -> Folder {
    let folder = Folder::new();
    let weight = View::from_slice(&[1f32, 2.0], [1, 2]).unwrap();
    let ids = View::from_slice(&[4097i64, 70_000], [1, 2]).unwrap();
    let mask = View::from_slice(&[true, false], [1, 2]).unwrap();
    let mut contents = Contents::new();
    contents.insert("a", &weight).insert("b", &weight).insert("ids", &ids).insert("mask", &mask);
    SaveOptions::new().save(contents, folder.path("m.npz")).unwrap();
    folder
}

/// The type and the first length of each array that the steps give, and what was printed.
fn converted(folder: &Folder, arguments: &str) -> (String, String) {
    let output = folder.command(&format!("convert --force {arguments}")).output().unwrap();
    let printed = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{printed}");
    let file = ArrayFile::open(folder.path("o.npz")).unwrap();
    let arrays =
        file.arrays().iter().map(|array| format!("{}/{}", array.descr(), array.shape()[0]));
    (arrays.collect::<Vec<_>>().join(" "), printed)
}

#[test]
fn a_cast_to_a_float_leaves_integers_and_bools_unless_they_are_selected() {
    let folder = with_checkpoint();
    let (found, note) = converted(&folder, "m.npz o.npz --cast f16 --affine 2:0 --transpose 1,0");
    assert_eq!(found, "float16/2 float16/2 int64/2 bool/2");
    assert!(
        note.contains("integers and bools") && note.ends_with(": \"ids\", \"mask\"\n"),
        "{note}"
    );
    folder.run("convert o.npz ids.npy --name ids");
    folder.holds("ids.npy", &[2, 1], &[4097i64, 70_000]);

    folder.run("convert in.npy integers.npz");
    for (arguments, expected) in [
        ("m.npz o.npz --cast f64 --only *", "float64/1 float64/1 float64/1 float64/1"),
        ("m.npz o.npz --cast i32", "int32/1 int32/1 int32/1 int32/1"),
        ("integers.npz o.npz --cast f32", "float32/4"),
    ] {
        assert_eq!(converted(&folder, arguments), (expected.to_owned(), String::new()));
    }
    folder.run("convert m.npz floats.npy --name ids --cast f32");
    folder.holds("floats.npy", &[1, 2], &[4097f32, 70_000.0]);
}

#[test]
fn each_selection_takes_its_own_steps() {
    let folder = with_checkpoint();
    for (steps, expected) in [
        ("--cast f64 --only a --only ids --transpose 1,0", "float64/2 float32/1 float64/2 bool/1"),
        ("--only a --only [ab] --cast f64", "float64/1 float64/1 int64/1 bool/1"),
        ("--only a --transpose 1,0 --only b --cast f64", "float32/2 float64/1 int64/1 bool/1"),
        (
            "--only a --order F --only b --cast f16 --only m* --rearrange 'i (j k) -> k j i' --size k=2",
            "float16/1 float16/1 int64/1 bool/2",
        ),
    ] {
        assert_eq!(converted(&folder, &format!("m.npz o.npz {steps}")).0, expected, "{steps}");
    }
    for (steps, status, cause) in [
        ("--flip 0 --only a --conj --only b --conj", 2, "step 1 (--flip 0): there are several"),
        ("--only [ab] --conj --only b --conj", 1, "array \"b\" is in two selections"),
    ] {
        folder.refuses(&format!("convert m.npz p.npz {steps}"), status, cause);
    }
}
