//! Where an array's chunks lie and what is in their files, from its version 3 metadata.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use restride::{Chain, Order};
use serde_json::{Value, json};

use super::decode::Decoding;
use super::json::{lengths, named};
use super::shard::Sharding;
use super::{element, library};
use crate::error::Quoted;
use crate::schedule::{Chunking, packed_strides};
use crate::{Descr, ErrorKind, limits};

pub(super) const SHARDING: &str = "sharding_indexed";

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

    /// Whether a name in an array's folder starts a key of any encoding.
    pub fn starts_one(name: &str) -> bool {
        name.strip_prefix('c')
            .unwrap_or(name)
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'.')
    }
}

impl ChunkFormat {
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
        let mut codecs = after_transposes(all, &mut order)?;
        if let [only] = codecs
            && let (SHARDING, given) = named(only)
            && !list(&given["codecs"]).iter().any(|codec| named(codec).0 == SHARDING)
        {
            let shards = Sharding::read(given, &grid, &order)?;
            codecs = after_transposes(list(&given["codecs"]), &mut order)?;
            (sides, sharding) = (shards.chunk_sides(&grid), Some(shards));
        }
        // The chunk's sides in the order that its elements are stored in.
        let stored: Vec<usize> = order.iter().map(|&axis| sides[axis]).collect();
        let is_big =
            |codec| matches!(named(codec), ("bytes" | "endian", given) if given["endian"] == "big");
        let big_endian = at_any_depth.into_iter().any(is_big);
        let descr = element::descr(data_type, big_endian).ok_or_else(no_type)?;
        let dtype = descr.addressable()?;
        Chain::new(dtype, &sides, Order::C)?;
        limits::check(dtype.size() as u64, "bytes in an element", limits::ZARR_ELEMENT_BYTES)?;
        let fill = &document["fill_value"];
        let fill = element::fill_bytes(fill, &descr).ok_or_else(|| bad("fill value", fill))?;
        let decoding = Decoding::new(codecs, &stored, &fill)?;

        let access = decoding.access(sides.iter().product::<usize>() * dtype.size());
        let mut chunking = Chunking::new(shape, &sides, fill, access);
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

/// The sides of what each file holds.
pub(super) fn regular_sides(document: &Value) -> Option<Vec<usize>> {
    let ("regular", given) = named(&document["chunk_grid"]) else { return None };
    let (sides, shape) = (lengths(&given["chunk_shape"])?, lengths(&document["shape"])?);
    let fits = sides.len() == shape.len()
        && sides.iter().zip(shape).all(|(&side, len)| side > 0 || len == 0);
    fits.then(|| sides.into_iter().map(|side| side.max(1)).collect())
}

/// The codecs that follow those that need no decoding. Transpositions become `order`, the axes from
/// the outermost on.
fn after_transposes<'a>(
    mut codecs: &'a [Value],
    order: &mut Vec<usize>,
) -> Result<&'a [Value], ErrorKind> {
    while let Some((first, rest)) = codecs.split_first() {
        match named(first) {
            ("transpose", given) => {
                let is_order = |axes: &Vec<usize>| {
                    axes.len() == order.len() && (0..axes.len()).all(|axis| axes.contains(&axis))
                };
                let axes = lengths(&given["order"]).filter(is_order);
                let axes = axes.ok_or_else(|| bad("transpose order", &given["order"]))?;
                *order = axes.into_iter().map(|axis| order[axis]).collect();
            }
            // These lose bits when they encode, and keep the type.
            ("bitround" | "numcodecs.bitround", _) => {}
            ("numcodecs.quantize", given)
                if given["astype"].is_null() || given["astype"] == given["dtype"] => {}
            _ => break,
        }
        codecs = rest;
    }
    Ok(codecs)
}

/// Every codec, with those inside shards after the one that makes them.
pub(super) fn flattened(codecs: &Value) -> Vec<&Value> {
    let with_inner = |codec| [vec![codec], flattened(&named(codec).1["codecs"])].concat();
    list(codecs).iter().flat_map(with_inner).collect()
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Whether a codec of version 2 works on elements, and not on their bytes.
pub(super) fn is_filter(codec: &Value) -> bool {
    let name = named(codec).0.trim_start_matches("numcodecs.");
    ["bitround", "quantize", "fixedscaleoffset", "delta", "astype"].contains(&name)
}

pub(super) fn bytes_codec(big_endian: bool) -> Value {
    json!({"name": "bytes", "configuration": {"endian": if big_endian { "big" } else { "little" }}})
}

/// The codec for column-major chunks.
pub(super) fn reversing_codec(rank: usize) -> Value {
    json!({"name": "transpose", "configuration": {"order": (0..rank).rev().collect::<Vec<_>>()}})
}

pub(super) fn document(
    shape: &Value,
    data_type: Value,
    sides: &Value,
    keys: Value,
    fill: Value,
    codecs: Vec<Value>,
) -> Value {
    json!({
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": data_type,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": sides}},
        "chunk_key_encoding": keys,
        "fill_value": fill,
        "codecs": codecs,
    })
}

pub(super) fn bad(what: &str, value: &Value) -> ErrorKind {
    ErrorKind::Malformed(format!("bad {what}: {:.200}", value.to_string()))
}

pub(super) fn unknown(what: &str, name: &str) -> ErrorKind {
    ErrorKind::Unsupported(format!("its {what} {} is not supported", Quoted(name)))
}

/// Why a list of codecs cannot be used.
pub(super) fn unusable(codecs: &[Value]) -> ErrorKind {
    let all = Value::from(codecs);
    let lacking = flattened(&all).into_iter().rfind(|codec| library::codec(codec).is_none());
    lacking.map_or_else(|| bad("list of codecs", &all), |codec| unknown("codec", named(codec).0))
}
