//! File headers. An array that can be read must come back the same after it is saved.

#![no_main]

use std::fs;
use std::path::{Path, PathBuf};

use restride::{Chain, DynViewMut, Order};
use restride_io::{ArrayFile, Descr, SaveOptions, StoredArray};

/// A compressed array can be far larger than its file.
const MOST_READ: u64 = 1 << 20;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(Ok(descr)) = str::from_utf8(bytes).map(str::parse::<Descr>) {
        assert!(!descr.to_string().is_empty());
    }
    let folder = tempfile::tempdir().unwrap();
    let file = match ArrayFile::open(store(bytes, folder.path())) {
        Ok(file) => file,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    let copy = folder.path().join("copy.npy");
    for array in file.arrays().iter().filter(|array| array.byte_len() <= MOST_READ).take(4) {
        let Some(elements) = read(array) else { continue };
        if SaveOptions::new().force(true).save(array, &copy).is_ok() {
            let saved = ArrayFile::open(&copy).unwrap().array(None).unwrap();
            assert_eq!((saved.shape(), read(&saved)), (array.shape(), Some(elements)));
        }
    }
});

/// Stores the bytes as a file or, if they start as JSON does, as a Zarr array: its metadata, and
/// after a zero byte its first chunk.
fn store(bytes: &[u8], folder: &Path) -> PathBuf {
    let path = folder.join("input");
    if !bytes.starts_with(b"{\"") {
        fs::write(&path, bytes).unwrap();
        return path;
    }
    let mut parts = bytes.splitn(2, |&byte| byte == 0);
    let (metadata, chunk) = (parts.next().unwrap(), parts.next());
    let is_v3 = metadata.windows(9).any(|word| word == b"node_type");
    let [metadata_name, chunk_name] =
        if is_v3 { ["zarr.json", "c/0/0"] } else { [".zarray", "0.0"] };
    fs::create_dir_all(path.join(chunk_name).parent().unwrap()).unwrap();
    fs::write(path.join(metadata_name), metadata).unwrap();
    chunk.inspect(|chunk| fs::write(path.join(chunk_name), chunk).unwrap());
    path
}

fn read(array: &StoredArray) -> Option<Vec<u8>> {
    let view = array.view().ok()?;
    let packed = Chain::new(view.dtype(), view.shape(), Order::C).ok()?;
    let mut elements = vec![0; packed.byte_range().len()];
    view.read_into(&mut DynViewMut::new(&mut elements, packed).unwrap()).ok()?;
    Some(elements)
}
