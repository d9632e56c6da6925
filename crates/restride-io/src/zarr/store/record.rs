//! Records: elements that are a list of named fields, packed one after the other.
//!
//! Version 2 lists them as NumPy does, so a field may have a shape or its own byte order, or be
//! nameless padding. Version 3 has none of that. zarr-python calls its type `structured`, and the
//! registry of extensions has `struct`, which spells the same fields as objects.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::element;
use super::json::{as_string, lengths, named};
use crate::Descr;
use crate::npy::{self, Field};

/// The record of a data type of version 3, or of version 2's list of fields.
pub(super) fn descr(data_type: &Value, big_endian: bool) -> Option<Descr> {
    let of_version_2 = |field: &Value| {
        let descr = match &field[1] {
            Value::String(code) => npy::parse_descr(code).ok()?,
            nested => descr(nested, big_endian).filter(|_| nested.is_array())?,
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
        let descr = element::descr(data_type, big_endian)?;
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
    npy::record(&fields).filter(|_| are_distinct)
}

/// The data type of version 3, if it holds these fields exactly. zarr-python takes every field to
/// be little-endian, whatever the `bytes` codec says.
pub(super) fn data_type(fields: &[Field]) -> Option<Value> {
    let field = |Field { name, descr, shape }: &Field| {
        let fits = !name.is_empty() && shape.is_empty() && !element::is_big_endian(descr);
        Some(json!([name, element::data_type(descr).filter(|_| fits)?]))
    };
    let fields: Vec<Value> = fields.iter().map(field).collect::<Option<_>>()?;
    Some(json!({"name": "structured", "configuration": {"fields": fields}}))
}

/// The bytes of a fill value: Base64, an object with a value for each field, or `null` or 0.
pub(super) fn fill_bytes(fill: &Value, fields: &[Field]) -> Option<Vec<u8>> {
    let own = |field: &Field| match fill {
        _ if fill.is_null() || fill == 0 => default_fill(field),
        _ => element::fill_bytes(fill.get(&field.name)?, &field.descr),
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
        match (npy::fields(descr), descr.to_string().trim_start_matches(['<', '>', '=', '|'])) {
            (Some(fields), _) => fill_bytes(&Value::Null, &fields)?,
            (_, code) if code.starts_with('S') => b"0".to_vec(),
            (_, code) if code.starts_with('U') => {
                element::utf32("0".chars(), element::is_big_endian(descr))
            }
            _ => Vec::new(),
        };
    one.resize(size, 0);
    Some(one.repeat(count))
}
