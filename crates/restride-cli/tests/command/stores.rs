//! Zarr stores: what is refused, and that nothing is lost. `against_zarr.py` covers the format.

use std::fs;

use crate::Folder;

/// A folder that also holds `in.npy` as `in.zarr`, in four chunks.
fn with_store(options: &str) -> Folder {
    let folder = Folder::new();
    folder.run(&format!("convert in.npy in.zarr --chunks 2,2,2 {options}"));
    folder
}

fn edit(folder: &Folder, name: &str, old: &str, new: &str) {
    let text = fs::read_to_string(folder.path(name)).unwrap();
    assert!(text.contains(old), "{text}");
    fs::write(folder.path(name), text.replace(old, new)).unwrap();
}

#[test]
fn a_corrupt_chunk_is_named_and_the_others_can_be_read() {
    let cut: fn(&mut Vec<u8>) = |bytes| bytes.truncate(bytes.len() - 1);
    let flip: fn(&mut Vec<u8>) = |bytes| *bytes.iter_mut().nth_back(9).unwrap() ^= 1;
    let double: fn(&mut Vec<u8>) = |bytes| bytes.extend_from_within(..);
    for (codec, damages) in [
        ("none", &[cut, double, Vec::clear][..]),
        ("zstd", &[cut, flip, double, Vec::clear]),
        ("gzip", &[cut, flip, double, Vec::clear]),
        ("blosc", &[cut, double, Vec::clear]),
    ] {
        let folder = with_store(&format!("--codec {codec}"));
        let path = folder.path("in.zarr/c/1/0/0");
        let sound = fs::read(&path).unwrap();
        for damage in damages {
            let mut bytes = sound.clone();
            damage(&mut bytes);
            fs::write(&path, bytes).unwrap();
            folder.refuses("convert in.zarr out.zarr", 1, "in.zarr: chunk c/1/0/0 is corrupt");
        }
        folder.run("convert in.zarr out.npy --index 1,0");
        folder.holds("out.npy", &[2], &[6, 7]);
    }
    let folder = with_store("--shards 4,2,2");
    let path = folder.path("in.zarr/c/0/1/0");
    let mut bytes = fs::read(&path).unwrap();
    flip(&mut bytes);
    fs::write(&path, bytes).unwrap();
    folder.refuses("convert in.zarr out.npy", 1, "in shard c/0/1/0 is corrupt: its shard's index");
}

#[cfg(target_os = "linux")]
#[test]
fn a_broken_link_or_a_pipe_is_no_missing_chunk() {
    let folder = with_store("");
    let (chunk, moved) = (folder.path("in.zarr/c/1/0/0"), folder.path("moved"));
    let complaint = || {
        let output = folder.command("convert in.zarr out.npy").output().unwrap();
        String::from_utf8(output.stderr).unwrap()
    };
    fs::rename(&chunk, &moved).unwrap();
    std::os::unix::fs::symlink(&moved, &chunk).unwrap();
    folder.run("convert in.zarr row.npy --index 2,0");
    folder.holds("row.npy", &[2], &[12, 13]);
    fs::remove_file(&moved).unwrap();
    assert!(complaint().contains("c/1/0/0 is corrupt: it is a link to a file that is not there"));
    assert!(std::process::Command::new("mkfifo").arg(&moved).status().unwrap().success());
    assert!(complaint().contains("c/1/0/0 is corrupt: it is not a regular file"));
}

#[test]
fn force_replaces_only_an_array() {
    let folder = with_store("");
    folder.run("convert in.npy group.zarr --name a");
    fs::create_dir_all(folder.path("plain.zarr/c")).unwrap();
    fs::write(folder.path("plain.zarr/c/0"), "mine").unwrap();
    fs::write(folder.path("file.zarr"), "mine").unwrap();
    folder.refuses("convert in.npy in.zarr", 1, "--force replaces it");
    folder.refuses("convert in.npy group.zarr --name a", 1, "--force replaces it");
    folder.refuses("convert in.npy group.zarr --name a/b --force", 1, "is an array, not a group");
    folder.refuses("convert in.npy plain.zarr --force", 1, "an ordinary directory");
    folder.refuses("convert in.npy . --format zarr --force", 1, "an ordinary directory");
    folder.refuses("convert in.npy file.zarr --force", 1, "is a file");
    folder.refuses("convert in.npy group.zarr --force", 1, "a Zarr group");
    folder.refuses("convert in.npy in.zarr --format npy --force", 1, "a directory");
    folder.refuses("convert in.npy in.zarr/c --force", 1, "inside a Zarr array");
    folder.refuses("convert in.npy in.zarr/new", 1, "inside a Zarr array");
    for name in ["notes.txt", "c/1/0/notes.txt", "c/zarr.json"] {
        let path = folder.path("in.zarr").join(name);
        fs::write(&path, "mine").unwrap();
        folder.refuses("convert in.npy in.zarr --force", 1, &format!("would delete \"{name}\""));
        fs::remove_file(path).unwrap();
    }

    folder.run("convert in.zarr/ in.zarr/ --force --index ::-1,0,1 --chunks 3");
    folder.holds("in.zarr", &[4], &[19, 13, 7, 1]);
    let left =
        folder.contents().into_keys().filter(|path| path.starts_with(folder.path("in.zarr")));
    assert_eq!(left.count(), ["", "zarr.json", "c", "c/0", "c/1"].len());
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 5);
}

#[test]
fn what_cannot_be_done_says_why() {
    let folder = with_store("");
    for (line, status, cause) in [
        ("in.npy out.zarr --chunks 1,2", 1, "2 sides, and the array has shape [4, 3, 2]"),
        ("in.npy out.zarr --chunks 1,0,1", 2, "lengths of 1 or more"),
        ("in.npy out.zarr --chunks 99999,99999,99999", 1, "larger than the array"),
        ("in.npy out.zarr --chunks 2,2,2 --shards 3,2,2", 1, "not a whole number of chunks"),
        ("in.npy out.zarr --codec lzma", 2, "expected none, zstd, gzip or blosc"),
        ("in.npy out.zarr --codec gzip:10", 2, "from 0 to 9"),
        ("in.npy out.npy --chunks 1,1,1", 2, "need a Zarr output"),
        ("in.npy out.zarr --name ../up", 1, "\"..\" cannot be the name"),
        ("in.npy out.zarr --name a/zarr.json", 1, "cannot be the name"),
        ("in.npy nowhere/out.zarr", 1, "No such file"),
        ("in.zarr out.npy --dtype int32 --shape -1", 1, "has its own shape"),
        ("in.zarr/c out.npy", 1, "no zarr.json"),
    ] {
        folder.refuses(&format!("convert {line}"), status, cause);
    }
    for (old, new, cause, is_listed) in [
        ("\"zstd\"", "\"brotli\"", "codec \"brotli\" is not supported", true),
        ("\"int32\"", "\"string\"", "Zarr type \"string\"", true),
        ("\"regular\"", "\"rectilinear\"", "chunk grid \"rectilinear\"", true),
        ("\"fill_value\": 0", "\"fill_value\": \"x\"", "bad fill value", false),
        ("\"attributes\"", "\"novel\"", "extension \"novel\"", false),
        ("\"shape\"", "\"shape", "bad zarr.json", false),
    ] {
        edit(&folder, "in.zarr/zarr.json", old, new);
        folder.refuses("convert in.zarr out.npy", 1, cause);
        assert_eq!(folder.command("info in.zarr").output().unwrap().status.success(), is_listed);
        edit(&folder, "in.zarr/zarr.json", new, old);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_interrupted_store_is_no_array() {
    use std::os::unix::process::ExitStatusExt;

    for signal in [libc::SIGTERM, libc::SIGKILL] {
        let folder = with_store("");
        // The file is sparse, and far too long for the run to end by itself.
        fs::File::create(folder.path("in.raw")).unwrap().set_len(1 << 40).unwrap();
        let before = folder.contents_but("in.raw");
        let line =
            "convert in.raw in.zarr --force --dtype f32 --affine 1:1 --chunks 65536 --memory 8M";
        let mut child = folder.command(line).spawn().unwrap();
        let hidden = loop {
            assert!(child.try_wait().unwrap().is_none());
            let mut all = fs::read_dir(&folder.0).unwrap().map(|entry| entry.unwrap().path());
            match all.find(|path| path.join("c/3").exists()) {
                Some(hidden) => break hidden,
                None => std::thread::sleep(std::time::Duration::from_millis(1)),
            }
        };
        // SAFETY: the process is this test's child, and has not been waited for.
        assert_eq!(unsafe { libc::kill(child.id() as libc::pid_t, signal) }, 0);
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        if signal == libc::SIGKILL {
            assert!(restride_io::ArrayFile::open(&hidden).is_err());
            fs::remove_dir_all(hidden).unwrap();
        }
        assert!(folder.contents_but("in.raw") == before);
    }
}
