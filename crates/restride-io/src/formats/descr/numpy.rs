//! NumPy's descriptions of element types.

use std::fmt;
use std::str::FromStr;

use restride::DType;

use super::literal::Literal;
use super::{Descr, FLOAT8, literal};
use crate::error::ErrorKind;

/// What may stand before a code, for its byte order.
const MARKS: [char; 4] = ['<', '>', '=', '|'];

pub(crate) fn from_literal(literal: &Literal<'_>) -> Result<Descr, ErrorKind> {
    let dtype = match literal {
        Literal::Str { text, .. } if !is_object(text) => scalar(text)?,
        Literal::Str { .. } | Literal::List(_) => DType::opaque(size_of(literal)?),
        _ => return Err(not_a_type(literal)),
    };
    Ok(if holds_objects(literal) {
        Descr::pickled()
    } else if dtype.is_opaque() {
        Descr::from_numpy(dtype, literal.to_string())
    } else {
        dtype.into()
    })
}

/// Reads a code such as `<M8[ns]`, or a list of fields.
pub(crate) fn parse_descr(text: &str) -> Result<Descr, ErrorKind> {
    let quoted = text.starts_with(['[', '\'', '"']);
    let source = if quoted { text.to_owned() } else { format!("'{text}'") };
    from_literal(&literal::value(&source)?)
}

impl FromStr for Descr {
    type Err = restride::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let unknown = match text.parse::<DType>() {
            Ok(dtype) => return Ok(dtype.into()),
            Err(error) => error,
        };
        let is = |name: &str| text.eq_ignore_ascii_case(name);
        if let Some(known) = FLOAT8.iter().find(|known| is(known.1) || is(&known.0.to_string())) {
            return Ok(Self::from_tensor(known.0));
        }
        // Numbers go by `DType`'s names alone, which leave out those that are ambiguous.
        let opaque = |descr: &Self| descr.dtype.is_some_and(DType::is_opaque);
        parse_descr(text).ok().filter(opaque).ok_or(unknown)
    }
}

/// The bytes of a type code, a list of fields, or a type paired with a shape. Padding is listed as
/// fields without names, so a record is the sum of its fields.
fn size_of(literal: &Literal<'_>) -> Result<usize, ErrorKind> {
    match literal {
        Literal::Str { text, .. } if is_object(text) => Ok(0),
        Literal::Str { text, .. } => scalar(text).map(DType::size),
        Literal::Tuple(parts) => size_of_subarray(parts, literal),
        Literal::List(fields) => fields.iter().try_fold(0usize, |total, field| {
            let Literal::Tuple(parts) = field else { return Err(not_a_type(field)) };
            let after_name = parts.get(1..).unwrap_or_default();
            total.checked_add(size_of_subarray(after_name, field)?).ok_or_else(too_large)
        }),
        _ => Err(not_a_type(literal)),
    }
}

/// The bytes of a type that may be followed by a shape. `whole` is for the error.
fn size_of_subarray(parts: &[Literal<'_>], whole: &Literal<'_>) -> Result<usize, ErrorKind> {
    let shape = match parts {
        [_] => Some(Vec::new()),
        [_, Literal::Int(len)] => usize::try_from(*len).ok().map(|len| vec![len]),
        [_, shape] => shape.to_shape(),
        _ => None,
    };
    let shape = shape.ok_or_else(|| not_a_type(whole))?;
    shape.into_iter().try_fold(size_of(&parts[0])?, usize::checked_mul).ok_or_else(too_large)
}

/// Whether a type that [`size_of`] accepts has Python objects anywhere in it.
fn holds_objects(literal: &Literal<'_>) -> bool {
    let in_field = |field: &Literal<'_>| match field {
        Literal::Tuple(parts) => parts.get(1).is_some_and(holds_objects),
        _ => false,
    };
    match literal {
        Literal::Str { text, .. } => is_object(text),
        Literal::Tuple(parts) => parts.first().is_some_and(holds_objects),
        Literal::List(fields) => fields.iter().any(in_field),
        _ => false,
    }
}

fn is_object(text: &str) -> bool {
    matches!(text.trim_start_matches(MARKS), "O" | "O4" | "O8" | "object")
}

/// The type of a code such as `<f4`, `|S12` or `<M8[ns]`.
fn scalar(text: &str) -> Result<DType, ErrorKind> {
    let code = text.strip_prefix(MARKS).unwrap_or(text);
    // With a mark in front, `DType` reads `i8` and `f16` as NumPy does, and not as Rust does.
    let mark = if code == text { "=" } else { &text[..1] };
    let known = format!("{mark}{}", sized(code)).parse().ok();
    let opaque = || opaque_size(code).map(DType::opaque);
    known.or_else(opaque).ok_or_else(|| not_a_type(format_args!("{text:?}")))
}

/// Spells out the one-letter codes whose size is the same everywhere. NumPy reads them, and other
/// programs write them.
fn sized(code: &str) -> &str {
    match code {
        "?" => "b1",
        "b" => "i1",
        "B" => "u1",
        "h" => "i2",
        "H" => "u2",
        "i" => "i4",
        "I" => "u4",
        "q" => "i8",
        "Q" => "u8",
        "e" => "f2",
        "f" => "f4",
        "d" => "f8",
        "F" => "c8",
        "D" => "c16",
        _ => code,
    }
}

fn opaque_size(code: &str) -> Option<usize> {
    match code.split_at_checked(1)? {
        ("S" | "a", bytes) => bytes.parse().ok(),
        ("U", chars) => chars.parse::<usize>().ok()?.checked_mul(4),
        ("M" | "m", rest) if rest == "8" || rest.starts_with("8[") && rest.ends_with(']') => {
            Some(8)
        }
        // Long doubles, and the float8_e5m2 of ml_dtypes.
        ("f", bytes @ ("1" | "12" | "16")) | ("c", bytes @ ("24" | "32")) => bytes.parse().ok(),
        _ => None,
    }
}

fn not_a_type(text: impl fmt::Display) -> ErrorKind {
    ErrorKind::bad_header(format_args!("{:.80} is not an element type", text.to_string()))
}

fn too_large() -> ErrorKind {
    ErrorKind::bad_header("the size of a record overflows")
}
