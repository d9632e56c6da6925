//! The attributes that give the numbers which stand for missing elements.

use base64::prelude::{BASE64_STANDARD, Engine};
use restride::DType;
use serde_json::{Value, json};

use crate::formats::catalog::chunked::ChunkedArray;
use crate::formats::missing::Marked;
use crate::formats::number::Number;
use crate::formats::zarr::json::{Object, unmarked};

/// The attribute with which xarray marks missing data.
pub(in crate::formats::zarr) const MISSING: &str = "_FillValue";
/// The CF conventions' other one, which is a plain number or a list of them.
pub(super) const ALSO_MISSING: &str = "missing_value";

/// The markers other than NaN that elements of type `source` can equal. There is no list if the
/// array is no variable, so that even NaN is an ordinary value to it.
pub(crate) fn markers(array: &ChunkedArray, source: DType) -> Option<Vec<Number>> {
    let given = [MISSING, ALSO_MISSING].map(|key| array.attributes.values.get(key));
    let has_names = array.names.as_ref().is_some_and(|names| names.iter().all(Option::is_some));
    let all = given.iter().flatten().flat_map(|value| held(value, source));
    // xarray stores NaT so, and names it in no attribute.
    let is_time = source == DType::I64 && given[0].is_none() && array.attributes.are_of_times();
    let all = all.chain(is_time.then_some(Number::Integer(i64::MIN.into())));
    (has_names || given != [None; 2]).then(|| all.filter(|marker| !marker.is_nan()).collect())
}

/// The numbers in an attribute, as elements of a type would have them.
pub(super) fn held(value: &Value, dtype: DType) -> Vec<Number> {
    // The attribute of a float32 often has the digits of a float64, as in 1e20.
    let fit = |n: Number| if dtype.is_float() { n.cast(dtype) } else { n.exactly(dtype) };
    numbers(value).into_iter().filter_map(fit).collect()
}

/// An attribute that is one number or a list of them.
pub(super) fn numbers(value: &Value) -> Vec<Number> {
    let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    list.iter().filter_map(number).collect()
}

/// A number in JSON, as a word such as `NaN`, or in xarray's Base64.
fn number(value: &Value) -> Option<Number> {
    let integer = value.as_i64().map(i128::from).or(value.as_u64().map(i128::from));
    let text = || {
        let text = unmarked(value.as_str()?);
        let bits = BASE64_STANDARD.decode(text).ok().and_then(|bits| bits.try_into().ok());
        text.parse().ok().or(bits.map(f64::from_le_bytes))
    };
    integer.map(Number::Integer).or_else(|| value.as_f64().or_else(text).map(Number::Float))
}

/// A number as plain JSON, which has none that is not finite.
pub(super) fn plain(number: Number) -> Option<Value> {
    match number {
        Number::Integer(integer) => serde_json::Number::from_i128(integer).map(Value::Number),
        Number::Float(float) => serde_json::Number::from_f64(float).map(Value::Number),
    }
}

/// A marker as xarray wants it for elements of this type: an integer as itself, a float as the
/// Base64 of its 64 bits, and a complex number as two of those.
fn encoded(marker: Number, dtype: DType) -> Option<Value> {
    match dtype {
        _ if dtype.is_float() => Some(bits(marker).into()),
        _ if dtype.is_complex() => Some(json!([bits(marker), bits(Number::Float(0.0))])),
        _ => plain(marker.exactly(dtype).filter(|_| dtype.is_integer())?),
    }
}

fn bits(number: Number) -> String {
    BASE64_STANDARD.encode(number.to_f64().to_le_bytes())
}

/// The attribute that makes a fill value mark missing elements of this type. There is none if they
/// cannot hold the number.
pub(in crate::formats::zarr) fn missing(fill: &Value, dtype: DType) -> Option<Value> {
    match numbers(fill)[..] {
        [re, im] if dtype.is_complex() => {
            Some(json!([bits(re.cast(dtype)?), bits(im.cast(dtype)?)]))
        }
        [marker] => encoded(marker, dtype),
        _ => None,
    }
}

/// Takes that attribute out, as the element that version 2 has for its fill value.
pub(in crate::formats::zarr) fn fill_marker(
    attributes: &mut Object,
    dtype: DType,
) -> Option<Vec<u8>> {
    held(&attributes.shift_remove(MISSING)?, dtype).first()?.element(dtype)
}

/// Rewrites the attributes of elements of type `source` for a chain that ends in type `dtype`.
pub(super) fn follow(attributes: &mut Object, source: DType, dtype: DType, marked: Marked) {
    if source.is_complex() {
        // Its marker is rounded with the elements.
        let rounded = attributes.get(MISSING).and_then(|marker| missing(marker, dtype));
        return attributes.extend(rounded.map(|marker| (MISSING.to_owned(), marker)));
    }
    let kept = |key| match (attributes.get(key), marked) {
        (Some(value), Marked::AsBefore) => {
            held(value, source).into_iter().filter_map(|marker| marker.exactly(dtype)).collect()
        }
        _ => Vec::new(),
    };
    let first = if marked == Marked::ByNan { Some(Number::NAN) } else { kept(MISSING).pop() };
    let mut others: Vec<Value> = kept(ALSO_MISSING).into_iter().filter_map(plain).collect();
    let others = if others.len() > 1 { Some(others.into()) } else { others.pop() };
    for (key, value) in [(MISSING, first.and_then(|n| encoded(n, dtype))), (ALSO_MISSING, others)] {
        match value {
            Some(value) => attributes.insert(key.to_owned(), value),
            None => attributes.shift_remove(key),
        };
    }
}
