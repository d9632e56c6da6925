//! Reading and making the fields of an array's metadata, as version 3 has it.

use serde_json::{Value, json};

use super::json::{as_written, lengths, named};
use crate::error::{ErrorKind, Quoted};

pub(super) const SHARDING: &str = "sharding_indexed";

/// The sides of what each file holds.
pub(super) fn regular_sides(document: &Value) -> Option<Vec<usize>> {
    let ("regular", given) = named(&document["chunk_grid"]) else { return None };
    let (sides, shape) = (lengths(&given["chunk_shape"])?, lengths(&document["shape"])?);
    let fits = sides.len() == shape.len()
        && sides.iter().zip(shape).all(|(&side, len)| side > 0 || len == 0);
    fits.then(|| sides.into_iter().map(|side| side.max(1)).collect())
}

/// The byte order that a `bytes` codec gives.
pub(super) fn is_big_endian(codec: &Value) -> Result<bool, ErrorKind> {
    match &named(codec).1["endian"] {
        endian if endian.is_null() || endian == "little" || endian == "big" => Ok(endian == "big"),
        endian => Err(bad("byte order", endian)),
    }
}

/// Every codec, with those inside shards after the one that makes them.
pub(super) fn flattened(codecs: &Value) -> Vec<&Value> {
    let with_inner = |codec| [vec![codec], flattened(&named(codec).1["codecs"])].concat();
    list(codecs).iter().flat_map(with_inner).collect()
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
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
    ErrorKind::Malformed(format!("bad {what}: {:.200}", as_written(&value.to_string())))
}

pub(super) fn unknown(what: &str, name: &str) -> ErrorKind {
    ErrorKind::Unsupported(format!("its {what} {} is not supported", Quoted(name)))
}

/// Why a list of codecs cannot be used.
pub(super) fn unusable(codecs: &[Value]) -> ErrorKind {
    bad("list of codecs", &codecs.into())
}
