//! xarray's conventions for attributes.

use base64::prelude::{BASE64_STANDARD, Engine};
use restride::DType;
use serde_json::Value;

use super::json::{Object, unmarked};

/// The attribute with which xarray marks missing data.
pub(super) const MISSING: &str = "_FillValue";

/// xarray's mark for missing data, for elements of this type: an integer as itself, and a float as
/// the Base64 of its 64 bits. There is none if the type cannot hold the number.
pub(super) fn missing(number: &Value, dtype: DType) -> Option<Value> {
    let float: f64 = number.as_f64().or_else(|| unmarked(number.as_str()?).parse().ok())?;
    match number {
        _ if dtype.is_float() => Some(BASE64_STANDARD.encode(float.to_le_bytes()).into()),
        _ if !dtype.is_integer() || float.fract() != 0.0 => None,
        Value::Number(exact) if !exact.is_f64() => Some(number.clone()),
        _ => Some((float as i64).into()),
    }
}

/// Fits that mark to a cast, since xarray refuses a store in which it has the other form.
pub(super) fn recode_missing(attributes: &mut Object, dtype: DType) {
    let Some(old) = attributes.get(MISSING) else { return };
    let bits = old.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok()?.try_into().ok());
    let number =
        bits.map_or_else(|| old.clone(), |bits| f64::from_le_bytes(bits).to_string().into());
    match missing(&number, dtype) {
        Some(new) => attributes.insert(MISSING.to_owned(), new),
        None => attributes.shift_remove(MISSING),
    };
}
