//! The codecs that are read, each as a stage from bytes to bytes.
//!
//! | file | job |
//! |---|---|
//! | `stage` | any of those below |
//! | `compressor`, `blosc`, `lzma` | codecs whose output has a length that depends on the data |
//! | `filter`, `numeric` | codecs whose output has a length that follows from their input's |
//! | `checksum` | codecs that add four bytes to their input |
//!
//! Every stage decodes into a buffer that the caller has, so no header in a damaged chunk decides
//! how much memory is taken. numcodecs defines what each one computes.

mod blosc;
pub(super) mod checksum;
pub(super) mod compressor;
pub(super) mod filter;
mod lzma;
mod numeric;
pub(super) mod stage;

use std::io;

use serde_json::Value;

use super::json;
use super::json::named;
use super::metadata::{bad, unknown};
use crate::error::ErrorKind;

/// A codec's name in numcodecs, and its configuration.
pub(super) fn identified(codec: &Value) -> (&str, &Value) {
    const PREFIXES: [&str; 2] = ["numcodecs.", "https://codec.zarrs.dev/bytes_to_bytes/"];
    let (name, given) = named(codec);
    match PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)) {
        Some(id) => (id, given),
        // Version 3 has an extension of this name, whose format is not that of numcodecs.
        None if name == "packbits" => ("", given),
        None => (name, given),
    }
}

/// Whether a codec works on elements, so that version 3 has it in front of `bytes`.
pub(super) fn is_on_elements(codec: &Value) -> bool {
    is_elementwise(codec) || ["delta", "packbits"].contains(&identified(codec).0)
}

/// Whether a codec maps each element by itself, so that it commutes with a transposition.
pub(super) fn is_elementwise(codec: &Value) -> bool {
    ["astype", "bitround", "fixedscaleoffset", "quantize"].contains(&identified(codec).0)
}

/// Whether a codec only loses bits when it encodes, so that there is nothing to decode.
pub(super) fn is_rounding(codec: &Value) -> bool {
    match identified(codec) {
        ("quantize", given) => given["astype"].is_null() || given["astype"] == given["dtype"],
        (id, _) => id == "bitround",
    }
}

/// Why a codec cannot be decoded. The configuration is shown, since it may be the cause.
pub(super) fn unsupported(codec: &Value) -> ErrorKind {
    match named(codec) {
        ("", _) => bad("codec", codec),
        (name, Value::Null) => unknown("codec", name),
        (name, given) => ErrorKind::Unsupported(format!(
            "{} as {:.200}",
            unknown("codec", name),
            json::as_written(&given.to_string())
        )),
    }
}

/// The error for a damaged chunk, which is never one of the operating system.
pub(super) fn invalid(reason: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason.to_string())
}

pub(super) fn too_long(most: usize) -> io::Error {
    invalid(format!("it decodes to more than {most} bytes"))
}
