//! Where an array's chunks lie and what is in their files, from its version 3 metadata.

use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};

use restride::{Chain, Order};
use serde_json::Value;

use super::decode::{Decoding, Elements, without_transposes};
use super::element;
use super::json::named;
use super::metadata::{SHARDING, bad, flattened, is_big_endian, list, regular_sides, unknown};
use super::shard::Sharding;
use crate::error::ErrorKind;
use crate::formats::descr::Descr;
use crate::limits;
use crate::store::chunks::Chunking;
use crate::store::failure::Failure;
use crate::store::remote::is_external;
use crate::trace::packed_strides;

/// All that reading an array's chunks takes.
#[derive(Debug)]
pub(super) struct ChunkFormat {
    pub descr: Descr,
    /// Of the chunks inside the shards, if there are shards.
    pub chunking: Chunking,
    pub keys: Keys,
    pub sharding: Option<Sharding>,
    pub decoding: Decoding,
}

/// How the files are named.
#[derive(Clone, Copy, Debug)]
pub(super) struct Keys {
    prefixed: bool,
    separator: char,
}

impl Keys {
    pub fn of(encoding: &Value) -> Result<Self, ErrorKind> {
        let (name, given) = named(encoding);
        let separator = |default| given["separator"].as_str().unwrap_or(default);
        match (name, separator("/"), separator(".")) {
            ("default", text @ ("/" | "."), _) | ("v2", _, text @ ("/" | ".")) => Ok(Self {
                prefixed: name == "default",
                separator: if text == "/" { '/' } else { '.' },
            }),
            _ => Err(unknown("chunk key encoding", name)),
        }
    }

    pub fn key(self, position: &[usize]) -> String {
        let mut key = String::from(if self.prefixed { "c" } else { "" });
        for number in position {
            if !key.is_empty() {
                key.push(self.separator);
            }
            _ = write!(key, "{number}");
        }
        if key.is_empty() { "0".to_owned() } else { key }
    }

    pub fn path(self, folder: &Path, position: &[usize]) -> PathBuf {
        folder.join(self.key(position))
    }

    /// The folder that would hold a chunk if the separator were a slash, where it is a dot.
    pub fn nested_folder(self, folder: &Path, position: &[usize]) -> Option<PathBuf> {
        let is_flat = self.separator == '.' && !self.prefixed && position.len() > 1;
        is_flat.then(|| folder.join(position[0].to_string()))
    }

    /// Whether a name in an array's folder starts a key of any encoding.
    pub fn starts_one(name: &str) -> bool {
        name.strip_prefix('c')
            .unwrap_or(name)
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'.')
    }
}

impl ChunkFormat {
    /// The failure of reading a chunk.
    pub fn failure(&self, chunk: &[usize], error: io::Error) -> Failure {
        let name = match &self.sharding {
            Some(all) => {
                format!("chunk {chunk:?} in shard {}", self.keys.key(&all.locate(chunk).0))
            }
            None => format!("chunk {}", self.keys.key(chunk)),
        };
        match is_external(&error) {
            true => Failure::Read(io::Error::new(error.kind(), format!("{name}: {error}"))),
            false => Failure::Damaged(format!("{name} is corrupt: {error}")),
        }
    }

    pub fn of(document: &Value, shape: &[usize]) -> Result<Self, ErrorKind> {
        let data_type = &document["data_type"];
        let no_type = || Descr::foreign(named(data_type).0).addressable().expect_err("it has none");
        element::descr(data_type, false).ok_or_else(no_type)?;
        if let Some(first) = document["storage_transformers"].get(0) {
            return Err(unknown("storage transformer", named(first).0));
        }
        let grid =
            regular_sides(document).ok_or_else(|| match named(&document["chunk_grid"]).0 {
                "regular" => {
                    bad("chunk shape", &document["chunk_grid"]["configuration"]["chunk_shape"])
                }
                other => unknown("chunk grid", other),
            })?;

        let at_any_depth = flattened(&document["codecs"]);
        limits::check(at_any_depth.len() as u64, "codecs", limits::ZARR_CODECS)?;
        let all = list(&document["codecs"]);
        let (mut sides, mut order, mut sharding) = (grid.clone(), (0..shape.len()).collect(), None);
        let mut codecs = without_transposes(all, &mut order)?;
        if let [only] = &codecs[..]
            && let (SHARDING, given) = named(only)
            && !list(&given["codecs"]).iter().any(|codec| named(codec).0 == SHARDING)
        {
            let shards = Sharding::read(given, &grid, &order)?;
            codecs = without_transposes(list(&given["codecs"]), &mut order)?;
            (sides, sharding) = (shards.chunk_sides(&grid), Some(shards));
        }
        // The chunk's sides in the order that its elements are stored in.
        let stored: Vec<usize> = order.iter().map(|&axis| sides[axis]).collect();
        let serializer =
            at_any_depth.into_iter().find(|it| matches!(named(it).0, "bytes" | "endian"));
        let big_endian = serializer.map_or(Ok(false), is_big_endian)?;
        let descr = element::descr(data_type, big_endian).ok_or_else(no_type)?;
        let dtype = descr.addressable()?;
        Chain::new(dtype, &sides, Order::C)?;
        limits::check(dtype.size() as u64, "bytes in an element", limits::ZARR_ELEMENT_BYTES)?;
        let fill = &document["fill_value"];
        let fill = element::fill_bytes(fill, &descr).ok_or_else(|| bad("fill value", fill))?;
        let elements = Elements { dtype, big_endian, fill };
        let decoding = Decoding::new(&codecs, &stored, &elements)?;

        let access = decoding.access(sides.iter().product::<usize>() * dtype.size());
        let mut chunking = Chunking::new(shape, &sides, elements.fill, access);
        for (&axis, stride) in order.iter().zip(packed_strides(&stored, dtype.size())) {
            chunking.strides[axis] = stride;
        }
        Ok(Self {
            descr,
            chunking,
            keys: Keys::of(&document["chunk_key_encoding"])?,
            sharding,
            decoding,
        })
    }
}
