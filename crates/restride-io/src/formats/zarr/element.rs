//! Zarr's data types and fill values.
//!
//! Beside the numbers, these are the types of fixed size that zarr-python and TensorStore write.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use restride::{Chain, DType, DynView, DynViewMut, Order};
use serde_json::{Number, Value, json};
use zarrs::array::{DataType, FillValue};

use super::json::{as_string, lengths, named, unmarked};
use super::{json, library};
use crate::formats::descr::fields::Field;
use crate::formats::descr::{Descr, fields, numpy};

const NUMBERS: [&str; 15] = [
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "complex64",
    "complex128",
];
/// NumPy's letter for each, and the bytes for each that it counts.
const SIZED: [(&str, char, u64); 3] =
    [("fixed_length_utf32", 'U', 4), ("null_terminated_bytes", 'S', 1), ("raw_bytes", 'V', 1)];
const TIMES: [(&str, char); 2] = [("numpy.datetime64", 'M'), ("numpy.timedelta64", 'm')];

/// The elements of a data type, if they have one size.
pub(super) fn descr(data_type: &Value, big_endian: bool) -> Option<Descr> {
    let has_bytes = |descr: &Descr| descr.dtype().is_some_and(|dtype| dtype.size() > 0);
    if let Some(record) = record_descr(data_type, big_endian) {
        return Some(record).filter(has_bytes);
    }
    let (name, given) = named(data_type);
    if NUMBERS.contains(&name) {
        return Some(in_order(name.parse().ok()?, big_endian).into());
    }
    let order = if big_endian { '>' } else { '<' };
    let code = if let Some((_, letter, bytes)) = SIZED.iter().find(|known| known.0 == name) {
        let order = if *bytes == 1 { '|' } else { order };
        format!("{order}{letter}{}", given["length_bytes"].as_u64()? / bytes)
    } else if let Some((_, letter)) = TIMES.iter().find(|known| known.0 == name) {
        match (given["unit"].as_str()?.replace('μ', "u").as_str(), given["scale_factor"].as_u64()?)
        {
            ("generic", _) => format!("{order}{letter}8"),
            (unit, 1) => format!("{order}{letter}8[{unit}]"),
            (unit, scale) => format!("{order}{letter}8[{scale}{unit}]"),
        }
    } else if name.starts_with("float8_") {
        name.to_owned()
    } else {
        format!("|V{}", name.strip_prefix('r')?.parse::<u64>().ok().filter(|n| n % 8 == 0)? / 8)
    };
    code.parse().ok().filter(has_bytes)
}

pub(super) fn in_order(dtype: DType, big_endian: bool) -> DType {
    if big_endian { dtype.big_endian() } else { dtype.little_endian() }
}

pub(super) fn utf32(text: impl Iterator<Item = char>, big_endian: bool) -> Vec<u8> {
    text.map(u32::from)
        .flat_map(if big_endian { u32::to_be_bytes } else { u32::to_le_bytes })
        .collect()
}

/// The data type of some elements, whatever their byte order, if version 3 has one.
pub(super) fn data_type(descr: &Descr) -> Option<Value> {
    let (dtype, text) = (descr.dtype().filter(|dtype| dtype.size() > 0)?, descr.to_string());
    if !dtype.is_opaque() {
        return Some(dtype.native().to_string().into());
    }
    if let Some(fields) = fields::fields(descr) {
        return record_data_type(&fields);
    }
    if text.starts_with("float8_") {
        return Some(text.into());
    }
    let code = text.trim_start_matches(['<', '>', '=', '|']);
    if let Some((name, ..)) = SIZED.iter().find(|known| code.starts_with(known.1)) {
        return Some(json!({"name": name, "configuration": {"length_bytes": dtype.size()}}));
    }
    let (name, _) = TIMES.iter().find(|known| code.starts_with(known.1))?;
    let step = code.split_once('[').map_or("generic", |(_, step)| step.trim_end_matches(']'));
    let unit = step.trim_start_matches(|c: char| c.is_ascii_digit());
    let scale: u64 = step[..step.len() - unit.len()].parse().unwrap_or(1);
    Some(json!({"name": name, "configuration": {"unit": unit, "scale_factor": scale}}))
}

pub(super) fn is_big_endian(descr: &Descr) -> bool {
    match descr.dtype() {
        Some(dtype) if !dtype.is_opaque() => dtype != dtype.little_endian(),
        _ => descr.to_string().starts_with('>'),
    }
}

fn library_type(data_type: &Value) -> Option<DataType> {
    DataType::from_metadata(&library::metadata(data_type)?).ok()
}

/// The bytes of a fill value. Version 2 may have none, for which zarr-python takes zeros, or NaT.
pub(super) fn fill_bytes(fill: &Value, descr: &Descr) -> Option<Vec<u8>> {
    let dtype = descr.dtype()?;
    if let Some(fields) = fields::fields(descr) {
        return record_fill_bytes(fill, &fields).filter(|bytes| bytes.len() == dtype.size());
    }
    let data_type = data_type(descr)?;
    let is_time = TIMES.iter().any(|known| known.0 == named(&data_type).0);
    if fill.is_null() && !is_time || fill.as_f64().is_some_and(|number| number.to_bits() == 0) {
        return Some(vec![0; dtype.size()]);
    }
    if dtype.is_float8() && fill.as_str().is_none_or(|text| !text.starts_with("0x")) {
        return cast(&fill_bytes(fill, &DType::F64.into())?, DType::F64, dtype);
    }
    if !dtype.is_opaque() && !dtype.is_float8() {
        let fill = serde_json::from_value(lenient(fill, dtype)).ok()?;
        let native = library_type(&data_type)?.fill_value_v3(&fill).ok()?;
        return cast(native.as_ne_bytes(), dtype.native(), dtype);
    }
    let big = is_big_endian(descr);
    let mut bytes = match named(&data_type).0 {
        "fixed_length_utf32" => utf32(json::as_string(fill)?.chars(), big),
        _ if is_time => {
            let ticks = if fill.is_null() || fill == "NaT" { i64::MIN } else { fill.as_i64()? };
            if big { ticks.to_be_bytes() } else { ticks.to_le_bytes() }.to_vec()
        }
        float if float.starts_with("float8_") => {
            vec![u8::from_str_radix(fill.as_str()?.strip_prefix("0x")?, 16).ok()?]
        }
        _ if fill.is_array() => serde_json::from_value(fill.clone()).ok()?,
        _ => BASE64_STANDARD.decode(fill.as_str()?).ok()?,
    };
    (bytes.len() <= dtype.size()).then(|| {
        bytes.resize(dtype.size(), 0);
        bytes
    })
}

/// A number's fill value as the specification has it, from what writers have really put there.
fn lenient(fill: &Value, dtype: DType) -> Value {
    match fill {
        Value::Array(parts) => parts.iter().map(|part| lenient(part, DType::F64)).collect(),
        _ if dtype.is_complex() => json!([lenient(fill, DType::F64), 0.0]),
        Value::String(word) => match json::number(fill).filter(|_| dtype.is_float()) {
            Some(number) if number.is_finite() => number.into(),
            _ => unmarked(word).into(),
        },
        Value::Number(_) if dtype == DType::BOOL => true.into(),
        Value::Number(number) if dtype.is_integer() && number.is_f64() => {
            let whole = number.as_f64().filter(|number| number.fract() == 0.0);
            let whole = whole.and_then(|number| Number::from_i128(number as i128));
            whole.map_or_else(|| fill.clone(), Value::Number)
        }
        _ => fill.clone(),
    }
}

/// The fill value that has these bytes.
pub(super) fn fill_value(bytes: &[u8], descr: &Descr) -> Option<Value> {
    if fields::fields(descr).is_some() {
        return Some(BASE64_STANDARD.encode(bytes).into());
    }
    let (dtype, data_type, big) = (descr.dtype()?, data_type(descr)?, is_big_endian(descr));
    if !dtype.is_opaque() && !dtype.is_float8() {
        let native = FillValue::new(cast(bytes, dtype, dtype.native())?);
        return serde_json::to_value(library_type(&data_type)?.metadata_fill_value(&native).ok()?)
            .ok();
    }
    let used = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    Some(match named(&data_type).0 {
        "fixed_length_utf32" => {
            let read = if big { u32::from_be_bytes } else { u32::from_le_bytes };
            let units = bytes[..used.next_multiple_of(4)].as_chunks().0.iter();
            units.map(|&unit| char::from_u32(read(unit))).collect::<Option<String>>()?.into()
        }
        time if time.starts_with("numpy.") => {
            let read = if big { i64::from_be_bytes } else { i64::from_le_bytes };
            read(bytes.try_into().ok()?).into()
        }
        float if float.starts_with("float8_") => format!("0x{:02x}", bytes[0]).into(),
        "null_terminated_bytes" => BASE64_STANDARD.encode(&bytes[..used]).into(),
        _ => BASE64_STANDARD.encode(bytes).into(),
    })
}

/// One element as another type, by the engine's rules.
pub(super) fn cast(bytes: &[u8], from: DType, to: DType) -> Option<Vec<u8>> {
    let (scalar, mut cast) = (|dtype| Chain::new(dtype, [], Order::C).ok(), vec![0; to.size()]);
    let source = DynView::new(bytes, scalar(from)?.cast(to).ok()?).ok()?;
    source.copy_into(&mut DynViewMut::new(&mut cast, scalar(to)?).ok()?).ok()?;
    Some(cast)
}

/// The record of a data type of version 3, or of version 2's list of fields.
///
/// Version 2 lists them as NumPy does, so a field may have a shape or its own byte order, or be
/// nameless padding. Version 3 has none of that. zarr-python calls its type `structured`, and the
/// registry of extensions has `struct`, which spells the same fields as objects.
pub(super) fn record_descr(data_type: &Value, big_endian: bool) -> Option<Descr> {
    let of_version_2 = |field: &Value| {
        let descr = match &field[1] {
            Value::String(code) => numpy::parse_descr(code).ok()?,
            nested => record_descr(nested, big_endian).filter(|_| nested.is_array())?,
        };
        let shape = match &field[2] {
            Value::Null => Vec::new(),
            shape => lengths(shape).or_else(|| lengths(&json!([shape])))?,
        };
        Some(Field { name: as_string(&field[0])?.to_owned(), descr, shape })
    };
    let of_version_3 = |field: &Value| {
        let (name, data_type) = if field.is_array() {
            (&field[0], &field[1])
        } else {
            (&field["name"], &field["data_type"])
        };
        let descr = self::descr(data_type, big_endian)?;
        Some(Field { name: as_string(name)?.to_owned(), descr, shape: Vec::new() })
    };
    let fields: Vec<Field> = match (data_type, named(data_type)) {
        (Value::Array(fields), _) => fields.iter().map(of_version_2).collect::<Option<_>>()?,
        (_, ("structured" | "struct", given)) => {
            given["fields"].as_array()?.iter().map(of_version_3).collect::<Option<_>>()?
        }
        _ => return None,
    };
    let mut names = HashSet::new();
    let are_distinct = fields.iter().all(|it| it.name.is_empty() || names.insert(&it.name));
    fields::record(&fields).filter(|_| are_distinct)
}

/// The data type of version 3, if it holds these fields exactly. zarr-python takes every field to
/// be little-endian, whatever the `bytes` codec says.
fn record_data_type(fields: &[Field]) -> Option<Value> {
    let field = |Field { name, descr, shape }: &Field| {
        let fits = !name.is_empty() && shape.is_empty() && !is_big_endian(descr);
        Some(json!([name, data_type(descr).filter(|_| fits)?]))
    };
    let fields: Vec<Value> = fields.iter().map(field).collect::<Option<_>>()?;
    Some(json!({"name": "structured", "configuration": {"fields": fields}}))
}

/// The bytes of a fill value: Base64, an object with a value for each field, or `null` or 0.
fn record_fill_bytes(fill: &Value, fields: &[Field]) -> Option<Vec<u8>> {
    let own = |field: &Field| match fill {
        _ if fill.is_null() || fill == 0 => default_fill(field),
        _ => fill_bytes(fill.get(&field.name)?, &field.descr),
    };
    match fill {
        Value::String(text) => BASE64_STANDARD.decode(text).ok(),
        _ => Some(fields.iter().map(own).collect::<Option<Vec<_>>>()?.concat()),
    }
}

/// Without a fill value, zarr-python assigns 0 to every field, which makes a string "0". It leaves
/// out the chunks that hold only such records, so those are what was written.
fn default_fill(field: &Field) -> Option<Vec<u8>> {
    let count = field.shape.iter().fold(1, |all: usize, &len| all.saturating_mul(len));
    let (descr, size) = (&field.descr, field.descr.dtype()?.size());
    if count == 0 || size == 0 {
        return Some(Vec::new());
    }
    let mut one =
        match (fields::fields(descr), descr.to_string().trim_start_matches(['<', '>', '=', '|'])) {
            (Some(fields), _) => record_fill_bytes(&Value::Null, &fields)?,
            (_, code) if code.starts_with('S') => b"0".to_vec(),
            (_, code) if code.starts_with('U') => utf32("0".chars(), is_big_endian(descr)),
            _ => Vec::new(),
        };
    one.resize(size, 0);
    Some(one.repeat(count))
}
