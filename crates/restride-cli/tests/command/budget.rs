//! The whole command keeps to `--memory`, whatever the formats.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::Command;

use restride_io::ArrayFile;

use crate::Folder;

/// A command under the `ulimit -v` of its budget and 64 MiB, which bounds resident memory too.
fn limited(folder: &Folder, arguments: &str, mib: usize) -> Command {
    let limit = (mib + 64) << 10;
    folder.shell(&format!("ulimit -v {limit}; exec \"$0\" convert {arguments} --memory {mib}M"))
}

#[track_caller]
fn within(mib: usize, folder: &Folder, arguments: &str) {
    let output = limited(folder, arguments, mib).output().unwrap();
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
        within(16, &folder, arguments);
        std::fs::remove_file(folder.path(gone)).unwrap();
    }
    folder.run("convert e.npy corners.npy --oindex [0,1,-1],[0,-1]");
    folder.holds("corners.npy", &[3, 2], &[2u64, 4, 0, 0, 1, 3]);
}

#[test]
fn a_join_larger_than_the_address_space() {
    let folder = Folder::new();
    for number in 10..40u64 {
        let file = File::create(folder.path(&format!("{number}.raw"))).unwrap();
        file.write_all_at(&number.to_ne_bytes(), (100 * 4000 - 1) * 8).unwrap();
    }
    let steps = "--concatenate 0 --pad 0:1 --fill 7 --transpose 1,0";
    within(16, &folder, &format!("*.raw out.npy --dtype uint64 --shape -1,4000 {steps}"));
    folder.run("convert out.npy corners.npy --oindex -2:,[99,100,-2]");
    folder.holds("corners.npy", &[2, 3], &[10u64, 0, 39, 7, 7, 7]);
}

#[test]
fn ten_thousand_files_join_with_256_descriptors() {
    let (folder, numbers) = (Folder::new(), Vec::from_iter(0..10_000u16));
    for number in &numbers {
        std::fs::write(folder.path(&format!("{number:05}.raw")), number.to_ne_bytes()).unwrap();
    }
    let line = "ulimit -n 256; exec \"$0\" convert *.raw out.npy --dtype uint16 --concatenate 0";
    let output = folder.shell(line).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    folder.holds("out.npy", &[10_000], &numbers);
}

#[test]
fn a_small_slice_of_a_huge_file() {
    let folder = Folder::new();
    File::create(folder.path("huge.raw")).unwrap().set_len(1 << 40).unwrap();
    within(16, &folder, "huge.raw out.npy --dtype int16 --shape -1,512 --index -2:,:3");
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
    within(16, &folder, "data.raw out.npy --dtype uint8 --index @mask.npz");
    folder.holds("out.npy", &[2], &[7u8, 9]);
}

#[test]
fn a_budget_that_cannot_be_kept_says_what_would() {
    let folder = Folder::new();
    File::create(folder.path("a.raw")).unwrap().set_len(64 << 20).unwrap();
    let line = "convert a.raw out.npy --dtype V33554432 --flip 0 --memory 4M";
    folder.refuses(line, 1, "a memory budget of 4194304 bytes is too small: this needs");
}

/// Writes a checkpoint of byte vectors with these lengths, and a note of `note` bytes.
fn checkpoint(folder: &Folder, name: &str, lengths: impl Iterator<Item = usize>, note: usize) {
    let (mut header, mut end) = (format!(r#"{{"__metadata__":{{"k":"{}"}}"#, "x".repeat(note)), 0);
    for (number, len) in lengths.enumerate() {
        let offsets = [end, end + len];
        header +=
            &format!(r#","t{number}":{{"dtype":"U8","shape":[{len}],"data_offsets":{offsets:?}}}"#);
        end += len;
    }
    header.push('}');
    let data: Vec<u8> = (0..end).map(|at| at as u8).collect();
    let bytes = [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat();
    std::fs::write(folder.path(name), bytes).unwrap();
}

const TOO_SMALL: &str = "is too small: this needs";

#[test]
fn headers_count_before_they_are_read() {
    let folder = Folder::new();
    checkpoint(&folder, "many.safetensors", std::iter::repeat_n(2, 100_000), 0);
    checkpoint(&folder, "wordy.safetensors", [2].into_iter(), 30 << 20);
    within(128, &folder, "many.safetensors many.npz --only t1 --flip 0");
    for input in ["many.safetensors", "many.npz", "wordy.safetensors"] {
        folder.fails(limited(&folder, &format!("{input} out.safetensors"), 1), 1, TOO_SMALL);
    }
    within(90, &folder, "wordy.safetensors out.safetensors");

    // The default budget makes room for the list, however little is free.
    let line =
        "ulimit -v 220000; exec \"$0\" convert many.safetensors out.safetensors --force --flip 0";
    assert!(folder.shell(line).status().unwrap().success());
    let last = ArrayFile::open(folder.path("out.safetensors")).unwrap().array(Some("t99999"));
    assert_eq!(last.unwrap().view().unwrap().to_array::<u8>().unwrap().as_slice(), [63, 62]);
}

#[test]
fn an_index_counts_before_it_is_read() {
    let folder = Folder::new();
    let len = 12_000_000;
    let picks: Vec<i8> = (0..len).map(|at| (at % 23) as i8).collect();
    folder.save("picks.npy", &[len], &picks);
    let arguments = "in.npy out.npy --cast uint8 --reshape -1 --index @picks.npy";
    folder.fails(limited(&folder, arguments, 1), 1, "picks.npy: a memory budget of 1048576 bytes");
    within(48, &folder, arguments);
    folder.run("convert out.npy end.npy --index -2:");
    folder.holds("end.npy", &[2], &[picks[len - 2] as u8, picks[len - 1] as u8]);

    // One position that counts from the end makes a second table.
    let mut picks: Vec<i16> = picks.into_iter().map(i16::from).collect();
    picks[len - 1] = -256;
    folder.save("picks.npy", &[len], &picks);
    folder.fails(limited(&folder, arguments, 48), 1, "this needs 92 MiB");
}

#[test]
fn several_indices_count_together_before_they_take_their_memory() {
    let folder = Folder::new();
    let picks: Vec<u8> = (0..12_000_000).map(|at| (at % 23) as u8).collect();
    folder.save("picks.npy", &[picks.len()], &picks);
    let line =
        |times| format!("in.npy out.npy --reshape -1 {}", "--index @picks.npy ".repeat(times));
    // The third table of 46 MiB does not fit, nor the one that the second step makes of two.
    for (times, cause) in [(3, "step 4 (--index @picks.npy)"), (2, "step 3 (--index @picks.npy)")] {
        let cause =
            format!("{cause}: picks.npy: a memory budget of 83886080 bytes {TOO_SMALL} 138");
        folder.fails(limited(&folder, &line(times), 80), 1, &cause);
    }
    within(138, &folder, &line(2));
}

/// Positions that count from the end make another table for each length.
#[test]
fn the_tables_of_all_arrays_count_together() {
    let folder = Folder::new();
    let picks: Vec<i8> = (0..1_000_000).map(|at| (at % 7 - 3) as i8).collect();
    folder.save("picks.npy", &[picks.len()], &picks);
    checkpoint(&folder, "alike.safetensors", std::iter::repeat_n(10, 30), 0);
    checkpoint(&folder, "unlike.safetensors", 10..25, 0);
    within(16, &folder, "alike.safetensors out.safetensors --index @picks.npy");
    let last = ArrayFile::open(folder.path("out.safetensors")).unwrap().array(Some("t29"));
    let found = last.unwrap().view().unwrap().to_array::<u8>().unwrap();
    assert_eq!(found.as_slice()[..7], [41, 42, 43, 34, 35, 36, 37]);
    let line = "convert unlike.safetensors o.safetensors --index @picks.npy --memory 16M";
    folder.refuses(line, 1, TOO_SMALL);
}

#[cfg(feature = "zarr")]
#[test]
fn a_store_larger_than_the_address_space_is_rechunked() {
    let folder = Folder::new();
    let (rows, columns) = (3000u64, 4000u64);
    let file = File::create(folder.path("a.raw")).unwrap();
    // Every chunk has something beside the fill value, so that none is left out.
    for row in 0..rows {
        file.write_all_at(&(row + 1).to_ne_bytes(), (row * columns + row * 4 / 3) * 8).unwrap();
    }
    file.set_len(rows * columns * 8).unwrap();
    for arguments in [
        "a.raw b.zarr --dtype uint64 --shape -1,4000 --chunks 100,-1 --codec zstd:1",
        "b.zarr c.zarr --chunks -1,100 --codec blosc:lz4 --threads 8",
        "c.zarr d.zarr --transpose 1,0 --chunks -1,100 --codec none",
    ] {
        within(16, &folder, arguments);
    }
    folder.run("convert d.zarr marks.npy --index [0,2000,3998,3999],[0,1500,2999,2999]");
    folder.holds("marks.npy", &[4], &[1u64, 1501, 3000, 0]);
    let too_large =
        limited(&folder, "d.zarr e.zarr --chunks -1,-1 --codec zstd", 16).output().unwrap();
    assert!(String::from_utf8_lossy(&too_large.stderr).contains("--memory sets the budget"));
}
