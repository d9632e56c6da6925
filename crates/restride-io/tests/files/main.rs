//! What a library user can ask that the command never does. The command's tests cover the formats.

mod changes;
mod checkpoints;
#[cfg(feature = "zarr")]
mod damage;
mod joins;
mod maps;
mod reading;
mod saving;
#[cfg(feature = "zarr")]
mod stores;

use std::path::{Path, PathBuf};

use restride::Array;
use restride_io::{ArrayFile, FileView, SaveOptions};
use tempfile::TempDir;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

#[cfg(not(feature = "zarr"))]
#[test]
fn without_the_feature_a_store_says_what_it_needs() -> Outcome {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("zarr.json"), "{}")?;
    let saved = SaveOptions::new().save(&counting(2, 2), folder.path().join("a.zarr"));
    for error in [ArrayFile::open(&folder).unwrap_err(), saved.unwrap_err()] {
        assert!(error.to_string().contains("feature `zarr`"), "{error}");
    }
    Ok(())
}

/// `arange(rows * columns)` as a matrix.
fn counting(rows: usize, columns: usize) -> Array<u32> {
    Array::from_vec((0..(rows * columns) as u32).collect(), [rows, columns]).unwrap()
}

/// A file for each way that an array can be kept with its shape.
fn in_every_form(array: &Array<u32>) -> Outcome<(TempDir, [PathBuf; 4])> {
    let folder = tempfile::tempdir()?;
    let names = ["a.npy", "a.safetensors", "stored.npz", "deflated.npz"];
    let paths = names.map(|name| folder.path().join(name));
    for path in &paths {
        SaveOptions::new().compress(path.ends_with("deflated.npz")).save(array, path)?;
    }
    Ok((folder, paths))
}

fn view(path: &Path) -> Outcome<FileView> {
    Ok(ArrayFile::open(path)?.array(None)?.view()?)
}
