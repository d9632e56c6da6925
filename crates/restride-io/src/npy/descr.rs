//! NumPy's descriptions of element types.

use std::fmt;

use restride::DType;

use super::literal::Literal;
use crate::ErrorKind;

/// NumPy's description of an element, such as a record, a string or a datetime. It prints as NumPy
/// writes it: `<M8[ns]`, or `[('x', '<f4'), ('name', '<U8')]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Descr {
    /// Python source, ready for a header.
    pub(super) literal: String,
    dtype: DType,
}

impl Descr {
    pub(crate) fn of(dtype: DType) -> Self {
        // NumPy has no code for bfloat16. These are what it writes for the type from ml_dtypes.
        let code = match dtype {
            _ if dtype == DType::BF16.little_endian() => "<V2".to_owned(),
            _ if dtype == DType::BF16.big_endian() => ">V2".to_owned(),
            _ => dtype.typestr(),
        };
        Self { literal: format!("'{code}'"), dtype }
    }

    pub(super) fn parse(literal: &Literal<'_>) -> Result<Self, ErrorKind> {
        let dtype = match literal {
            Literal::Str { text, .. } => scalar(text)?,
            Literal::List(_) => DType::opaque(size_of(literal)?),
            _ => return Err(not_a_type(literal)),
        };
        Ok(Self { literal: literal.to_string(), dtype })
    }

    pub(crate) fn dtype(&self) -> DType {
        self.dtype
    }

    pub(crate) fn is_big_endian(&self) -> bool {
        self.text().starts_with('>')
    }

    fn text(&self) -> &str {
        self.literal.trim_matches(['\'', '"'])
    }
}

impl fmt::Display for Descr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.text())
    }
}

/// The bytes of a type code, a list of fields, or a type paired with a shape. Padding is listed as
/// fields without names, so a record is the sum of its fields.
fn size_of(literal: &Literal<'_>) -> Result<usize, ErrorKind> {
    match literal {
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

/// The type of a code such as `<f4`, `|S12` or `<M8[ns]`.
fn scalar(text: &str) -> Result<DType, ErrorKind> {
    let code = text.strip_prefix(['<', '>', '=', '|']).unwrap_or(text);
    if matches!(code, "O" | "O4" | "O8" | "object") {
        let reason = "it holds pickled Python objects, which are never loaded";
        return Err(ErrorKind::Unsupported(reason.to_owned()));
    }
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
