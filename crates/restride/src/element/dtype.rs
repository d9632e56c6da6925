//! Element types known at run time, and their names.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// What an element is, apart from its byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Primitive {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F8E4M3,
    F8E5M2,
    F8E8M0,
    F16,
    BF16,
    F32,
    F64,
    C64,
    C128,
    Opaque,
}

/// An element type and its byte order.
///
/// It parses from NumPy's names (`float32`, `>i2`, `V12`) and Rust's (`f32`, `bf16`). Bare `i8`,
/// `u8` and `f8` are refused, since they mean one byte in Rust and eight in NumPy.
///
/// ```
/// use restride::DType;
///
/// assert_eq!("f32".parse(), Ok(DType::F32));
/// assert_eq!(">i2".parse(), Ok(DType::I16.big_endian()));
/// assert!("u8".parse::<DType>().is_err());
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DType {
    size: usize,
    kind: Primitive,
    swapped: bool,
}

/// A numeric type with its NumPy name, Rust name and NumPy type code.
type Names = (DType, &'static str, &'static str, Option<&'static str>);

macro_rules! dtypes {
    ($($kind:ident $size:literal $numpy:literal $rust:literal $code:expr;)*) => {
        impl DType {$(
            #[doc = concat!("`", $numpy, "`, in this machine's byte order.")]
            pub const $kind: Self = Self { size: $size, kind: Primitive::$kind, swapped: false };
        )*}
        const NAMES: &[Names] = &[
            (DType::BOOL, "bool", "bool", Some("b1")),
            $((DType::$kind, $numpy, $rust, $code)),*
        ];
    };
}

dtypes! {
    I8 1 "int8" "int8" Some("i1");
    I16 2 "int16" "i16" Some("i2");
    I32 4 "int32" "i32" Some("i4");
    I64 8 "int64" "i64" Some("i8");
    U8 1 "uint8" "uint8" Some("u1");
    U16 2 "uint16" "u16" Some("u2");
    U32 4 "uint32" "u32" Some("u4");
    U64 8 "uint64" "u64" Some("u8");
    F8E4M3 1 "float8_e4m3fn" "float8_e4m3fn" None;
    F8E5M2 1 "float8_e5m2" "float8_e5m2" None;
    F8E8M0 1 "float8_e8m0fnu" "float8_e8m0fnu" None;
    F16 2 "float16" "f16" Some("f2");
    BF16 2 "bfloat16" "bf16" None;
    F32 4 "float32" "f32" Some("f4");
    F64 8 "float64" "f64" Some("f8");
    C64 8 "complex64" "c64" Some("c8");
    C128 16 "complex128" "c128" Some("c16");
}

impl DType {
    /// `bool`: one byte, of which any value but zero is true.
    pub const BOOL: Self = Self { size: 1, kind: Primitive::Bool, swapped: false };

    /// An element of `size` bytes that is moved bit for bit and never interpreted.
    pub const fn opaque(size: usize) -> Self {
        Self { size, kind: Primitive::Opaque, swapped: false }
    }

    /// The size of one element in bytes.
    pub const fn size(self) -> usize {
        self.size
    }

    /// This type with the most significant byte first.
    pub const fn big_endian(self) -> Self {
        self.swapped_if(cfg!(target_endian = "little"))
    }

    /// This type with the least significant byte first.
    pub const fn little_endian(self) -> Self {
        self.swapped_if(cfg!(target_endian = "big"))
    }

    /// This type in this machine's byte order.
    pub const fn native(self) -> Self {
        self.swapped_if(false)
    }

    const fn swapped_if(self, swapped: bool) -> Self {
        Self { swapped: swapped && self.size > 1 && !self.is_opaque(), ..self }
    }

    /// Whether the bytes are in this machine's order, or have no order.
    pub const fn is_native(self) -> bool {
        !self.swapped
    }

    /// Whether this is a signed or unsigned integer.
    pub const fn is_integer(self) -> bool {
        use Primitive::*;
        matches!(self.kind, I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64)
    }

    /// Whether this is a real floating-point type.
    pub const fn is_float(self) -> bool {
        use Primitive::*;
        matches!(self.kind, F8E4M3 | F8E5M2 | F8E8M0 | F16 | BF16 | F32 | F64)
    }

    /// Whether this is one of the 8-bit floats.
    #[doc(hidden)]
    pub const fn is_float8(self) -> bool {
        self.is_float() && self.size == 1
    }

    /// The type that arithmetic on this one is done in: float32 for the floats of 8 and 16 bits.
    #[doc(hidden)]
    pub const fn widened(self) -> Self {
        if self.is_float() && self.size < 4 { Self::F32 } else { self.native() }
    }

    /// Whether the result of arithmetic can be rounded to this type.
    pub(crate) const fn takes_results(self) -> bool {
        !matches!(self.kind, Primitive::Opaque | Primitive::F8E8M0)
    }

    /// The type of a complex number's parts.
    #[doc(hidden)]
    pub const fn part(self) -> Option<Self> {
        match self.kind {
            Primitive::C64 => Some(Self::F32.swapped_if(self.swapped)),
            Primitive::C128 => Some(Self::F64.swapped_if(self.swapped)),
            _ => None,
        }
    }

    /// Whether this is a complex type.
    pub const fn is_complex(self) -> bool {
        matches!(self.kind, Primitive::C64 | Primitive::C128)
    }

    /// Whether this came from [`DType::opaque`].
    pub const fn is_opaque(self) -> bool {
        matches!(self.kind, Primitive::Opaque)
    }

    /// The type of a join of two types: the type itself if they are the same, and else NumPy's
    /// `result_type`. There is none for an opaque type and any other.
    ///
    /// ```
    /// use restride::DType;
    ///
    /// assert_eq!(DType::U8.common(DType::I8), Some(DType::I16));
    /// assert_eq!(DType::I32.common(DType::F32), Some(DType::F64));
    /// ```
    pub fn common(self, other: Self) -> Option<Self> {
        const NARROWEST_FIRST: [DType; 15] = [
            DType::BOOL,
            DType::U8,
            DType::I8,
            DType::U16,
            DType::I16,
            DType::U32,
            DType::I32,
            DType::U64,
            DType::I64,
            DType::F16,
            DType::BF16,
            DType::F32,
            DType::F64,
            DType::C64,
            DType::C128,
        ];
        let holds_both = |&wide: &Self| wide.holds(self.native()) && wide.holds(other.native());
        if self == other { Some(self) } else { NARROWEST_FIRST.into_iter().find(holds_both) }
    }

    /// Whether NumPy calls the cast from `other` safe. To it, float64 holds every integer.
    fn holds(self, other: Self) -> bool {
        let is_signed = |own: Self| {
            matches!(own.kind, Primitive::I8 | Primitive::I16 | Primitive::I32 | Primitive::I64)
        };
        let real_size = |own: Self| if own.is_complex() { own.size / 2 } else { own.size };
        match self {
            _ if self == other || other == Self::BOOL => !other.is_opaque(),
            _ if self == Self::BOOL || other.is_opaque() => false,
            Self::F16 if other == Self::F8E8M0 => false,
            _ if self.is_integer() => {
                other.is_integer()
                    && self.size > other.size
                    && (is_signed(self) || !is_signed(other))
            }
            _ if other.is_integer() => real_size(self) > other.size || real_size(self) == 8,
            _ if self.is_complex() => real_size(self) >= real_size(other),
            _ => other.is_float() && self.size > other.size,
        }
    }

    pub(crate) const fn kind(self) -> Primitive {
        self.kind
    }

    /// NumPy's array-protocol string, such as `<f4`. It has none for bfloat16 and the 8-bit floats,
    /// which it stores as opaque bytes.
    pub fn typestr(self) -> String {
        match self.names().and_then(|names| names.3) {
            Some(code) if self.size == 1 => format!("|{code}"),
            Some(code) => format!("{}{code}", self.order_mark()),
            None => format!("|V{}", self.size),
        }
    }

    fn order_mark(self) -> char {
        if self == self.little_endian() { '<' } else { '>' }
    }

    fn names(self) -> Option<&'static Names> {
        NAMES.iter().find(|names| names.0 == self.native())
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.names() {
            None => f.pad(&format!("V{}", self.size)),
            Some((_, name, _, _)) if self.is_native() => f.pad(name),
            Some((_, name, _, code)) => {
                f.pad(&format!("{}{}", self.order_mark(), code.unwrap_or(name)))
            }
        }
    }
}

impl fmt::Debug for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |reason: &str| Err(Error::invalid(format_args!("type {text:?}"), reason));
        let lower = text.trim().to_ascii_lowercase();
        match lower.as_str() {
            "i8" => return refuse("it is ambiguous; write int8 (as in Rust) or int64 (NumPy)"),
            "u8" => return refuse("it is ambiguous; write uint8 (as in Rust) or uint64 (NumPy)"),
            "f8" => {
                return refuse(
                    "it is ambiguous; write float8_e4m3fn, float8_e5m2 or float64 (NumPy)",
                );
            }
            _ => {}
        }
        let name = lower.strip_prefix(['<', '>', '=', '|']).unwrap_or(&lower);
        let marked = name.len() < lower.len();
        // NumPy's codes count bytes and are case-sensitive: `U4` is text, and `<f16` a long double.
        let code = &text.trim()[usize::from(marked)..];
        let known = NAMES.iter().find(|&&(dtype, numpy, rust, numpy_code)| {
            name == numpy
                || Some(code) == numpy_code
                || (code == rust && (!marked || dtype == Self::BF16))
        });
        let dtype = match (known, code.strip_prefix('V').map(str::parse)) {
            (Some(names), _) => names.0,
            (None, Some(Ok(size))) => Self::opaque(size),
            _ => {
                return refuse(
                    "expected bool, int8 to int64, uint8 to uint64, float8_e4m3fn, float8_e5m2, \
                     float16, bfloat16, float32, float64, complex64, complex128, or a code such as >i2",
                );
            }
        };
        Ok(match lower.as_bytes()[0] {
            b'<' => dtype.little_endian(),
            b'>' => dtype.big_endian(),
            _ => dtype,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_parses_back() {
        let all = NAMES.iter().map(|names| names.0).chain([DType::opaque(12)]);
        for dtype in all.flat_map(|dtype| [dtype.little_endian(), dtype.big_endian()]) {
            assert_eq!(dtype.to_string().parse(), Ok(dtype));
            if dtype.names().is_none_or(|names| names.3.is_some()) {
                assert_eq!(dtype.typestr().parse(), Ok(dtype));
            }
        }
    }

    #[test]
    fn both_spellings_are_understood() {
        for (text, dtype) in [
            ("f16", DType::F16),
            (" Float32 ", DType::F32),
            ("<i8", DType::I64.little_endian()),
            ("|u1", DType::U8),
            ("c16", DType::C128),
            ("bf16", DType::BF16),
        ] {
            assert_eq!(text.parse(), Ok(dtype), "{text}");
        }
    }

    #[test]
    fn ambiguous_and_foreign_names_are_refused() {
        let message = "u8".parse::<DType>().unwrap_err().to_string();
        assert!(message.contains("uint8") && message.contains("uint64"), "{message}");
        for text in ["i8", "f8", "<f16", "<U4", "U16", "<c64", "O", "", "<", "V", "é"] {
            assert!(text.parse::<DType>().is_err(), "{text}");
        }
    }
}
