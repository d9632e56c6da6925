//! Files of many arrays, and raw data.

use std::fs;

use restride::View;
use restride_io::{Contents, SaveOptions};

use crate::Folder;

const HOSTILE: &str = "../\x1b[2J\u{9b}\u{202e}\n";

fn folder_with_checkpoint() -> Folder {
    let folder = Folder::new();
    let weight = View::from_slice(&[1f32, 2.0, 3.0, 4.0, 5.0, 6.0], [2, 3]).unwrap();
    let bias = View::from_slice(&[7u8, 8], [2]).unwrap();
    let mut contents = Contents::new();
    contents.insert("fc.weight", &weight).insert("fc.bias", &bias).insert(HOSTILE, &bias);
    contents.metadata_mut().insert("format".into(), "pt\r".into());
    SaveOptions::new().save(contents, folder.path("m.safetensors")).unwrap();
    folder
}

#[test]
fn info_lists_names_as_harmless_text() {
    let folder = folder_with_checkpoint();
    let table = r"format  safetensors
arrays  3
bytes   28
meta    format = pt\r

name                          shape   dtype    order  bytes
fc.weight                     [2, 3]  float32  C      24
fc.bias                       [2]     uint8    C      2
../\u{1b}[2J\u{9b}\u{202e}\n  [2]     uint8    C      2
";
    assert_eq!(folder.run("info m.safetensors"), table);
    folder.command("convert m.safetensors m.npz --compress").output().unwrap();
    assert_eq!(folder.contents().len(), 3);
    let json = folder.run("info m.npz --json");
    assert!(json.trim_end().chars().all(|next| next.is_ascii_graphic()), "{json}");
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["arrays"][2]["name"], HOSTILE);
    assert_eq!(json["arrays"][2]["compressed"], true);
}

#[test]
fn metadata_is_never_left_out_in_silence() {
    let folder = folder_with_checkpoint();
    for rest in ["m.npz --explain", "m.npz", "bias.npz --name fc.bias"] {
        let output = folder.command(&format!("convert m.safetensors {rest}")).output().unwrap();
        let warning = "restride: warning: .npz has no place for metadata; left out: \"format\"\n";
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), warning.as_bytes()));
    }
    // These lose nothing that was asked for, and print nothing.
    folder.run("convert m.safetensors n.safetensors");
    folder.run("convert m.safetensors bias.safetensors --name fc.bias");
    folder.run("convert m.npz back.safetensors");
}

#[test]
fn a_damaged_file_is_not_taken_for_raw_data_nor_raw_data_for_one() {
    let folder = folder_with_checkpoint();
    for (name, copy) in [("in.npy", "cut.bin"), ("m.safetensors", "cut.safetensors")] {
        let bytes = fs::read(folder.path(name)).unwrap();
        fs::write(folder.path(copy), &bytes[..bytes.len() - 4]).unwrap();
        folder.refuses(&format!("convert {copy} out.npy --dtype int32 --shape -1"), 1, "truncated");
    }
    // As bytes, these are a length and a brace.
    fs::write(folder.path("ids.bin"), [5i64, 123, 7].map(i64::to_le_bytes).concat()).unwrap();
    folder.run("convert ids.bin ids.npy --dtype <i8");
    folder.holds("ids.npy", &[3], &[5i64, 123, 7]);
}

#[test]
fn explain_shows_each_selected_array() {
    let folder = folder_with_checkpoint();
    let plan = folder.run("convert m.safetensors --only *.w* --transpose 1,0 --explain");
    assert!(plan.starts_with("array \"fc.weight\"\n"), "{plan}");
    assert!(plan.ends_with("arrays copied as they are: 2, of 4 bytes\n"), "{plan}");
}

#[test]
fn names_and_options_that_do_not_suit() {
    let folder = folder_with_checkpoint();
    for (line, status, cause) in [
        ("m.safetensors o.npy --flip 1", 1, r#"needed: it holds "fc.weight", "fc.bias", "../"#),
        ("m.safetensors o.raw --only *.weight", 1, "--name picks one"),
        ("m.safetensors o.npy --name weight", 1, r#"no array is named "weight": it holds"#),
        ("m.safetensors o.npz --only fc.* --only *.wieght", 1, r#"no array matches "*.wieght""#),
        ("m.safetensors o.npz --only [", 1, r#"no array matches "[""#),
        ("m.safetensors o.npz --flip 1", 1, r#"array "fc.bias": step 1 (--flip 1): axis 1"#),
        ("m.safetensors o.npz --only * --name a", 2, "cannot be used with"),
        ("in.npy o.npz --only *", 1, "its one array has no name"),
        ("in.npy o.npy --name a", 2, "--name needs a .npz or .safetensors file"),
        ("in.npy o.safetensors --name __metadata__", 1, "reserves this name"),
        ("in.npy o.safetensors --order F", 1, "always in C order"),
        ("in.npy o.npy --scratch nowhere", 1, "nowhere: there is no such folder"),
    ] {
        folder.refuses(&format!("convert {line}"), status, cause);
    }
}

#[test]
fn a_recording_becomes_channels_by_time() {
    let folder = Folder::new();
    let samples: Vec<u8> = (0..6i16).flat_map(i16::to_le_bytes).collect();
    fs::write(folder.path("plain.dat"), &samples).unwrap();
    fs::write(folder.path("framed.npy"), [b"PK\x03\x04!", &samples[..], b"end"].concat()).unwrap();
    for input in [
        "plain.dat --shape 3,2",
        "plain.dat --shape -1,2",
        "plain.dat --shape '(3, -1)'",
        "plain.dat --reshape 3,2",
        "framed.npy --shape 3,2 --offset 5",
    ] {
        folder.run(&format!("convert {input} out.npy --dtype <i2 --transpose 1,0 --force"));
        folder.holds("out.npy", &[2, 3], &[0i16, 2, 4, 1, 3, 5]);
    }
    folder.run("convert plain.dat out.bin --dtype <i2 --shape 3,2 --cast uint8 --order F");
    assert_eq!(fs::read(folder.path("out.bin")).unwrap(), [0, 2, 4, 1, 3, 5]);
    let described = folder.run("info framed.npy --dtype S5 --shape 2,-1");
    assert!(described.starts_with("format  raw\nshape   [2, 2]\ndtype   V5 (opaque: S5)\n"));

    for (arguments, status, cause) in [
        ("", 1, "raw data needs its element type; give --dtype and --shape"),
        ("--shape 3,2", 2, "--dtype"),
        ("--dtype int16 --shape 4,2", 1, "[4, 2] of int16 needs 16 bytes, and the file has 12"),
        ("--dtype int16 --shape 2,2", 1, "[2, 2] of int16 needs 8 bytes, and the file has 12"),
        ("--dtype int16 --shape -1,4", 1, "needs a multiple of 8 bytes, and the file has 12"),
        ("--dtype int16 --offset 1", 1, "the file has 11 after offset 1"),
        ("--dtype int16 --offset 1K", 1, "offset 1024 lies beyond the file's 12 bytes"),
        ("--dtype int16 --offset -1", 2, "expected a number of bytes"),
        ("--dtype int16 --shape -1,-1", 2, "one may be -1"),
        ("--dtype u8", 2, "ambiguous"),
    ] {
        folder.refuses(&format!("convert plain.dat o.npy {arguments}"), status, cause);
    }
    folder.refuses("convert in.npy o.npy --dtype int32 --shape -1", 1, "has its own shape");
}

#[test]
fn bad_checkpoints() {
    let folder = Folder::new();
    let tensor = |name: &str, shape: &str, offsets: &str| {
        format!(r#""{name}":{{"dtype":"U16","shape":[{shape}],"data_offsets":[{offsets}]}}"#)
    };
    let first = tensor("a", "2", "0,4");
    for (entries, cause) in [
        (tensor("a", "1", "0,2"), "too long: the tensors take 2 bytes, and the file has 4"),
        (tensor("a", "549755813888", "0,1099511627776"), "truncated: the tensors take 1099511"),
        (tensor("a", "3", "0,4"), r#""a" has bytes 0 to 4, which do not fit shape [3] of U16"#),
        (tensor("a", "4294967296,4294967296", "0,0"), "do not fit"),
        (tensor("a", "1", "2,4"), "begins at byte 2, and the data before it ends at 0"),
        (tensor("a", "-2", "0,4"), "bad header: invalid value"),
        (tensor("a", &format!("{}2", "1,".repeat(64)), "0,4"), "above the limit of 64"),
        (format!("{first},{}", tensor("b", "1", "2,4")), r#""b" begins at byte 2"#),
        (format!("{first},{}", tensor("a", "0", "4,4")), r#"two arrays are named "a""#),
        (first.replace("U16", "Q4"), "unknown variant `Q4`"),
        (format!(r#""__metadata__":{{"k":{}"#, "[".repeat(100_000)), "expected a string"),
    ] {
        let header = format!("{{{entries}}}");
        let bytes = [&header.len().to_le_bytes(), header.as_bytes(), &[0; 4]].concat();
        fs::write(folder.path("bad"), bytes).unwrap();
        folder.refuses("info bad", 1, cause);
    }
    for (bytes, cause) in [
        (&b"\xff\0\0\0\0\0\0\0{}"[..], "truncated: the file ends in its header"),
        (b"\0\0\0\x10\0\0\0\0{}", "268435456 bytes of header are above the limit of 100000000"),
        (b"version https://git-lfs.github.com/spec/v1\n", "it is a Git LFS pointer"),
    ] {
        fs::write(folder.path("bad.SafeTensors"), bytes).unwrap();
        folder.refuses("info bad.SafeTensors", 1, cause);
    }
}

#[test]
fn an_archive_that_claims_too_much_is_refused_before_it_is_listed() {
    let folder = Folder::new();
    for (members, bytes, cause) in [
        (1u64 << 40, 0u64, "1099511627776 members are above the limit of 1000000"),
        (1, 1 << 40, "bytes of zip directory are above the limit of 256000000"),
    ] {
        let counts = [members, members, bytes, 0].map(u64::to_le_bytes).concat();
        let records: [&[u8]; 7] = [
            b"PK\x03\x04PK\x06\x06",
            &[0; 20],
            &counts,
            b"PK\x06\x07",
            &[0; 16],
            b"PK\x05\x06",
            &[0; 18],
        ];
        fs::write(folder.path("bad.npz"), records.concat()).unwrap();
        folder.refuses("info bad.npz", 1, cause);
    }
}
