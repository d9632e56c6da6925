//! A new array's metadata, as version 2 says it. `version2` goes the other way.

use serde_json::{Value, json};

use super::conventions::{DIMENSIONS, markers};
use super::json::{Object, named};
use super::metadata::SHARDING;
use super::spec::ArraySpec;
use super::{element, metadata};
use crate::error::ErrorKind;
use crate::formats::catalog::chunked::{ChunkedArray, Version};
use crate::formats::codec::SHUFFLES;
use crate::formats::descr::Descr;

/// The fill value, if the array is to have one. To xarray, that of version 2 marks missing data,
/// so a variable's is its marker, which leaves the attributes.
pub(super) fn fill(
    spec: &ArraySpec<'_>,
    source: Option<&ChunkedArray>,
    attributes: &mut Object,
    followed: Option<Vec<u8>>,
) -> Option<Vec<u8>> {
    let dtype = spec.descr.dtype()?;
    let is_variable = spec.names.as_ref().is_some_and(|names| names.iter().all(Option::is_some));
    if is_variable && !dtype.is_opaque() {
        return markers::fill_marker(attributes, dtype);
    }
    let is_of_two = |source: &ChunkedArray| source.zarr().version == Version::Two;
    match source {
        Some(source) if is_variable && !is_of_two(source) => None,
        Some(source) => followed.filter(|_| !source.zarr().document["fill_value"].is_null()),
        None if is_variable => None,
        None => Some(vec![0; dtype.size()]),
    }
}

/// The document of version 2 for one of version 3 that restride has made.
pub(super) fn document(
    new: &Value,
    descr: &Descr,
    source: Option<&ChunkedArray>,
) -> Result<Value, ErrorKind> {
    let (mut order, mut encoders) = ("C", Vec::new());
    for codec in metadata::list(&new["codecs"]) {
        match named(codec) {
            ("bytes", _) => {}
            ("transpose", _) => order = "F",
            (SHARDING, _) => {
                let reason = "this store must be of Zarr version 2, which has no shards";
                return Err(ErrorKind::Unsupported(reason.to_owned()));
            }
            (name, given) => encoders.push(encoder(name, given)),
        }
    }
    let compressor = encoders.pop();
    let mut attributes = new["attributes"].clone();
    if new["dimension_names"].as_array().is_some_and(|names| names.iter().all(Value::is_string)) {
        attributes[DIMENSIONS] = new["dimension_names"].clone();
    }
    Ok(json!({
        "zarr_format": 2,
        "shape": new["shape"],
        "chunks": metadata::regular_sides(new),
        "dtype": dtype(descr, source).ok_or_else(|| descr.no_place_in("Zarr version 2"))?,
        "fill_value": new["fill_value"],
        "order": order,
        "filters": Some(encoders).filter(|filters| !filters.is_empty()),
        "compressor": compressor,
        "dimension_separator": "/",
        "attributes": attributes,
    }))
}

/// A codec as numcodecs names it.
fn encoder(name: &str, given: &Value) -> Value {
    let mut own = given.as_object().cloned().unwrap_or_default();
    own.insert("id".to_owned(), name.into());
    // Blosc takes the size of an element from the data.
    own.shift_remove("typesize");
    if let Some(shuffle) = SHUFFLES.iter().position(|&shuffle| given["shuffle"] == shuffle) {
        own["shuffle"] = shuffle.into();
    }
    // Older readers refuse this key, and every zstd frame says for itself whether it has a checksum.
    own.shift_remove("checksum");
    own.into()
}

/// NumPy's code for the type. A record has the list of fields that it had in its source.
fn dtype(descr: &Descr, source: Option<&ChunkedArray>) -> Option<Value> {
    let data_type = element::data_type(descr)?;
    let literal = descr.numpy()?;
    if literal.starts_with('[') {
        return source?.zarr().fields.clone();
    }
    // NumPy would take bfloat16 and the 8-bit floats for plain bytes.
    let is_nameless = data_type.is_string() && literal.contains('V');
    (!is_nameless).then(|| literal.trim_matches('\'').into())
}
