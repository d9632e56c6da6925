//! Version 2 metadata, as version 3 would say it. The chunks' files are the same in both.

use serde_json::{Value, json};
use zarrs::array::ArrayMetadataV2;

use super::json::Object;
use super::{conventions, element, format};
use crate::{Descr, ErrorKind};

/// Where xarray keeps the names of the axes.
const DIMENSIONS: &str = "_ARRAY_DIMENSIONS";

/// It moves xarray's conventions from the one version's to the other's, in `attributes` too.
pub(super) fn upgrade(document: Object, attributes: &mut Object) -> Result<Value, ErrorKind> {
    let mut old = Value::Object(document);
    // An axis of length 0 may have chunks of that length.
    for side in old["chunks"].as_array_mut().into_iter().flatten().filter(|side| **side == 0) {
        *side = 1.into();
    }
    let code = old["dtype"].as_str().map_or_else(|| old["dtype"].to_string(), str::to_owned);
    old["dtype"] = code.clone().into();
    serde_json::from_value::<ArrayMetadataV2>(old.clone())
        .map_err(|error| ErrorKind::Malformed(format!("bad .zarray: {error}")))?;

    let rank = old["shape"].as_array().map_or(0, Vec::len);
    let descr = crate::npy::parse_descr(&code).ok();
    let filters = old["filters"].as_array().into_iter().flatten();
    let listed = filters.chain(Some(&old["compressor"]).filter(|codec| !codec.is_null()));
    let mut codecs: Vec<Value> = listed.map(|old| codec(old, descr.as_ref())).collect();
    let is_text = codecs.first().is_some_and(|first| first["name"] == "vlen-utf8");
    let (data_type, fill) = match descr.as_ref().and_then(element::data_type) {
        _ if is_text => ("string".into(), old["fill_value"].as_str().unwrap_or_default().into()),
        Some(data_type) => (data_type, old["fill_value"].clone()),
        None => (code.clone().into(), Value::Null),
    };
    if !is_text {
        let on_elements = codecs.iter().take_while(|codec| format::is_filter(codec)).count();
        codecs.insert(on_elements, format::bytes_codec(code.starts_with('>')));
    }
    if old["order"] == "F" && rank > 1 {
        codecs.insert(0, format::reversing_codec(rank));
    }

    let separator = old["dimension_separator"].as_str().unwrap_or(".");
    let keys = json!({"name": "v2", "configuration": {"separator": separator}});
    let mut new = format::document(&old["shape"], data_type, &old["chunks"], keys, fill, codecs);
    let is_names = |names: &Vec<Value>| names.len() == rank && names.iter().all(Value::is_string);
    if attributes.get(DIMENSIONS).and_then(Value::as_array).is_some_and(is_names) {
        new["dimension_names"] = attributes.shift_remove(DIMENSIONS).into();
        // To xarray, the fill value of version 2 marks missing data. In version 3 an attribute does.
        if let Some(missing) =
            descr.and_then(|descr| conventions::missing(&old["fill_value"], descr.dtype()?))
        {
            attributes.entry(conventions::MISSING).or_insert(missing);
        }
    }
    Ok(new)
}

fn codec(old: &Value, descr: Option<&Descr>) -> Value {
    let mut configuration = old.as_object().cloned().unwrap_or_default();
    let id = configuration.shift_remove("id").unwrap_or_default();
    let id = id.as_str().unwrap_or_default();
    match id {
        "zstd" => _ = configuration.entry("checksum").or_insert(false.into()),
        "blosc" => {
            let width = descr.and_then(Descr::dtype).map_or(1, |dtype| dtype.size());
            let shuffle = match old["shuffle"].as_i64() {
                Some(0) => "noshuffle",
                Some(2) => "bitshuffle",
                Some(-1) if width == 1 => "bitshuffle",
                _ => "shuffle",
            };
            configuration.insert("shuffle".to_owned(), shuffle.into());
            configuration.insert("typesize".to_owned(), width.into());
            configuration.entry("blocksize").or_insert(0.into());
        }
        "gzip" | "vlen-utf8" | "crc32c" => {}
        _ => return json!({"name": format!("numcodecs.{id}"), "configuration": configuration}),
    }
    json!({"name": id, "configuration": configuration})
}
