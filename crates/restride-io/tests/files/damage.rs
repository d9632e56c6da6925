//! Zarr stores with damage in their metadata, their shards' indexes and their chunks. Reading one
//! gives elements or an error, with no panic, and no length in it decides what is allocated.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use restride::{Chain, DynViewMut, Index, Order};
use restride_io::{ArrayFile, ReadOptions, SaveOptions};
use serde_json::{Value, json};

use crate::{Outcome, counting, view};

/// More than any test of this program has a use for.
const HUGE: usize = 128 << 20;

static LARGEST: AtomicUsize = AtomicUsize::new(0);

/// Notes the largest request.
struct Watched;

// SAFETY: every call goes on to the system's allocator as it is.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.fetch_max(layout.size(), Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: likewise.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watched = Watched;

const SHAPE: [usize; 2] = [8, 12];

/// A store of one file of elements, by its metadata and that file.
fn saved(folder: &Path, name: &str, options: SaveOptions) -> Outcome<[PathBuf; 2]> {
    let store = folder.join(format!("{name}.zarr"));
    options.save(&counting(SHAPE[0], SHAPE[1]), &store)?;
    Ok(["zarr.json", "c/0/0"].map(|file| store.join(file)))
}

fn edit(metadata: &Path, change: impl FnOnce(&mut Value)) -> Outcome {
    let mut document = serde_json::from_slice(&fs::read(metadata)?)?;
    change(&mut document);
    Ok(fs::write(metadata, document.to_string())?)
}

/// A store for each way of decoding. Those that restride does not write are made from others.
fn stores(folder: &Path) -> Outcome<Vec<[PathBuf; 2]>> {
    let with = |codec: &str| SaveOptions::new().codec(codec.parse().unwrap());
    let sharded = |codec| with(codec).chunks([4, 4]).shards(SHAPE);
    let mut stores = Vec::new();
    for codec in ["none", "zstd", "gzip", "blosc"] {
        stores.push(saved(folder, codec, with(codec).order(Order::F))?);
        stores.push(saved(folder, &format!("{codec} in shards"), sharded(codec))?);
    }

    // A shuffle of single bytes changes nothing.
    let [metadata, chunk] = saved(folder, "version 2", with("zstd"))?;
    let old = json!({
        "zarr_format": 2, "shape": SHAPE, "chunks": SHAPE, "dtype": "<u4", "order": "C",
        "fill_value": 7, "compressor": {"id": "zstd", "level": 1},
        "filters": [{"id": "shuffle", "elementsize": 1}],
    });
    let files = [".zarray", "0.0"].map(|name| metadata.with_file_name(name));
    fs::write(&files[0], old.to_string())?;
    fs::rename(chunk, &files[1])?;
    fs::remove_file(metadata)?;
    stores.push(files);

    // A shard becomes the one chunk of another.
    let [metadata, shard] = saved(folder, "nested", sharded("zstd"))?;
    let inner = fs::read(&shard)?;
    fs::write(&shard, [&inner[..], &[0; 8], &(inner.len() as u64).to_le_bytes()].concat())?;
    edit(&metadata, |document| {
        document["codecs"] = json!([{"name": "sharding_indexed", "configuration": {
            "chunk_shape": SHAPE, "codecs": document["codecs"],
            "index_codecs": [{"name": "bytes", "configuration": {"endian": "little"}}],
        }}]);
    })?;
    stores.push([metadata, shard]);
    Ok(stores)
}

/// Reads as much of the array as it had at first.
fn read(store: &Path) -> Outcome<Vec<u8>> {
    let whole = ArrayFile::open(store)?.array(None)?.view()?;
    let key: Vec<Index> = whole.shape().iter().map(|&len| (..len.min(12)).into()).collect();
    let corner = whole.steps(|chain| chain.index(&key))?;
    let packed = Chain::new(corner.dtype(), corner.shape(), Order::C)?;
    let mut bytes = vec![0; packed.byte_range().len()];
    ReadOptions::new()
        .memory(1 << 20)
        .read_into(&corner, &mut DynViewMut::new(&mut bytes, packed)?)?;
    Ok(bytes)
}

/// The paths of all values in a document.
fn pointers(value: &Value, path: String) -> Vec<String> {
    let inner: Vec<(String, &Value)> = match value {
        Value::Object(all) => all.iter().map(|(key, own)| (key.clone(), own)).collect(),
        Value::Array(all) => {
            all.iter().enumerate().map(|(at, own)| (at.to_string(), own)).collect()
        }
        _ => Vec::new(),
    };
    let below = inner.into_iter().flat_map(|(key, own)| pointers(own, format!("{path}/{key}")));
    below.chain([path.clone()]).collect()
}

fn with_wrong_value(text: &[u8], rng: &mut Rng) -> Outcome<Vec<u8>> {
    let mut document: Value = serde_json::from_slice(text)?;
    let all = pointers(&document, String::new());
    let elsewhere = document.pointer(&all[rng.usize(..all.len())]).cloned();
    let numbers = [0, 1, 2, 3, 1 << 24, 1 << 31, 1 << 62, u64::MAX];
    let others = json!([null, -1, 0.5, "", "bytes", "zstd", "sharding_indexed", [], {}, elsewhere]);
    let place = document.pointer_mut(&all[rng.usize(..all.len())]).ok_or("a path of its own")?;
    *place = match place.is_number() && rng.u8(..4) > 0 {
        true => numbers[rng.usize(..numbers.len())].into(),
        false => others[rng.usize(..10)].clone(),
    };
    Ok(document.to_string().into())
}

fn with_wrong_bytes(good: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = good.to_vec();
    // Headers and indexes lie at the two ends.
    let at = [rng.usize(..16), rng.usize(..good.len()), good.len() - rng.usize(1..100)];
    let at = at[rng.usize(..3)];
    match rng.u8(..6) {
        0 => bytes.truncate(at),
        1 => bytes[at..].iter_mut().take(rng.usize(1..17)).for_each(|byte| *byte = 0xff),
        2 => bytes[at] ^= 1 << rng.u8(..8),
        // A zstd frame then says that it holds a terabyte.
        3 => _ = bytes.splice(4..7, [0xe4, 0, 0, 0, 0, 0, 1, 0, 0]),
        _ => bytes[at] = rng.u8(..),
    }
    bytes
}

#[test]
fn damaged_stores_never_panic_nor_take_much_memory() -> Outcome {
    const ROUNDS: usize = 100;
    let (folder, mut rng) = (tempfile::tempdir()?, Rng::with_seed(9));
    for [metadata, elements] in stores(folder.path())? {
        let store = metadata.parent().ok_or("it lies in its store")?;
        let whole = view(store)?.to_array::<u32>()?;
        assert_eq!(whole.as_slice(), counting(SHAPE[0], SHAPE[1]).as_slice(), "{store:?}");
        for file in [&metadata, &elements] {
            let (good, mut refused) = (fs::read(file)?, 0);
            for _ in 0..ROUNDS {
                let bad = match *file == metadata && rng.u8(..4) > 0 {
                    true => with_wrong_value(&good, &mut rng)?,
                    false => with_wrong_bytes(&good, &mut rng),
                };
                fs::write(file, &bad)?;
                refused += usize::from(read(store).is_err());
                assert!(LARGEST.load(Relaxed) < HUGE, "{file:?}: {}", bad.escape_ascii());
            }
            assert!(refused > ROUNDS / 10, "{file:?}: {refused}");
            fs::write(file, good)?;
        }
    }
    Ok(())
}

#[test]
fn a_long_list_of_codecs_is_refused() -> Outcome {
    let folder = tempfile::tempdir()?;
    let [metadata, _] = saved(folder.path(), "layers", SaveOptions::new().codec("zstd".parse()?))?;
    edit(&metadata, |document| {
        let codecs = document["codecs"].as_array_mut().unwrap();
        codecs.resize(150, codecs[1].clone());
    })?;
    let error = read(metadata.parent().ok_or("it lies in its store")?).unwrap_err().to_string();
    assert!(error.contains("150 codecs are above the limit of 16"), "{error}");
    Ok(())
}
