//! Version 2 metadata, as version 3 would say it. The chunks' files are the same in both.

use serde_json::{Value, json};
use zarrs::array::ArrayMetadataV2;

use super::conventions::markers;
use super::json::Object;
use super::{codecs, element, json, metadata};
use crate::error::ErrorKind;
use crate::formats::descr::{Descr, numpy};

/// Where xarray keeps the names of the axes.
const DIMENSIONS: &str = "_ARRAY_DIMENSIONS";

/// It moves xarray's conventions from the one version's to the other's, in `attributes` too.
pub(super) fn upgrade(document: Object, attributes: &mut Object) -> Result<Value, ErrorKind> {
    let mut old = Value::Object(document);
    // An axis of length 0 may have chunks of that length.
    for side in old["chunks"].as_array_mut().into_iter().flatten().filter(|side| **side == 0) {
        *side = 1.into();
    }
    let given = old["dtype"].take();
    let code = given.as_str().map_or_else(|| given.to_string(), str::to_owned);
    let code = json::as_written(json::unmarked(&code));
    old["dtype"] = code.clone().into();
    json::checked::<ArrayMetadataV2>(&old, ".zarray")?;

    let rank = old["shape"].as_array().map_or(0, Vec::len);
    let record = element::record_descr(&given, false).filter(|_| given.is_array());
    let descr = record.clone().or_else(|| numpy::parse_descr(given.as_str()?).ok());
    let filters = old["filters"].as_array().into_iter().flatten();
    let listed = filters.chain(Some(&old["compressor"]).filter(|codec| !codec.is_null()));
    let mut codecs: Vec<Value> = listed.map(|old| codec(old, descr.as_ref())).collect();
    let is_text = codecs.first().is_some_and(|first| first["name"] == "vlen-utf8");
    let (data_type, fill) = match descr.as_ref().and_then(element::data_type) {
        _ if is_text => ("string".into(), old["fill_value"].as_str().unwrap_or_default().into()),
        Some(data_type) => (data_type, old["fill_value"].clone()),
        // Version 3 has no name for this record, but its list of fields is understood.
        None if record.is_some() => (given, old["fill_value"].clone()),
        None => (code.clone().into(), old["fill_value"].clone()),
    };
    if !is_text {
        let big_endian = code.starts_with('>');
        codecs.insert(leading_filters(&codecs, big_endian), metadata::bytes_codec(big_endian));
    }
    if old["order"] == "F" && rank > 1 {
        codecs.insert(0, metadata::reversing_codec(rank));
    }

    let separator = old["dimension_separator"].as_str().unwrap_or(".");
    let keys = json!({"name": "v2", "configuration": {"separator": separator}});
    let mut new = metadata::document(&old["shape"], data_type, &old["chunks"], keys, fill, codecs);
    let is_names = |names: &Vec<Value>| names.len() == rank && names.iter().all(Value::is_string);
    if attributes.get(DIMENSIONS).and_then(Value::as_array).is_some_and(is_names) {
        new["dimension_names"] = attributes.shift_remove(DIMENSIONS).into();
        // To xarray, the fill value of version 2 marks missing data. In version 3 an attribute does.
        if let Some(missing) =
            descr.and_then(|descr| markers::missing(&old["fill_value"], descr.dtype()?))
        {
            attributes.entry(markers::MISSING).or_insert(missing);
        }
    }
    Ok(new)
}

/// How many codecs go in front of `bytes`, which gives them all its byte order. If one has the other
/// order they follow it, where they work on bytes as every codec of version 2 does.
fn leading_filters(all: &[Value], big_endian: bool) -> usize {
    let filters = all.iter().take_while(|codec| codecs::is_on_elements(codec));
    let settings = filters.clone().filter_map(|codec| codec["configuration"].as_object());
    let mut codes = settings.flat_map(Object::values).filter_map(Value::as_str);
    let agree = codes.all(|code| code.starts_with('|') || code.starts_with('>') == big_endian);
    if agree { filters.count() } else { 0 }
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
