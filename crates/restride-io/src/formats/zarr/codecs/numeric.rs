//! The filters that compute: `astype`, `quantize`, `delta` and `fixedscaleoffset`.
//!
//! They give the bits that NumPy gives. The engine casts a block of elements to 64 bits, and each
//! operation on floats is rounded to the type that NumPy computes in. That second rounding changes
//! nothing, since a float64 has more than twice the digits of a float32.

use half::f16;
use restride::{Chain, DType, DynView, DynViewMut, Order};
use serde_json::Value;

use crate::formats::descr::numpy;
use crate::formats::zarr::{element, json};

/// Elements at a time. At up to 16 bytes each, they stay in a second-level cache.
const BLOCK: usize = 1 << 13;

#[derive(Debug)]
pub(in crate::formats::zarr) struct Numeric {
    pub decoded: DType,
    pub encoded: DType,
    operation: Operation,
}

#[derive(Clone, Copy, Debug)]
enum Operation {
    Cast,
    /// A running sum that wraps.
    IntegerSum,
    /// A running sum in floats of so many bytes.
    FloatSum(usize),
    /// `x / scale + offset` in floats of so many bytes.
    Unscale {
        scale: f64,
        offset: f64,
        bytes: usize,
    },
}

impl Numeric {
    pub fn of(id: &str, given: &Value, element: DType) -> Option<Self> {
        let keys =
            if id == "astype" { ["decode_dtype", "encode_dtype"] } else { ["dtype", "astype"] };
        let decoded = number_type(&given[keys[0]], element)?;
        let encoded = number_type(&given[keys[1]], decoded)?;
        let operation = match id {
            _ if encoded.is_complex() && !decoded.is_complex() => return None,
            "astype" | "quantize" => Operation::Cast,
            // numcodecs cannot decode the differences of bools that it has encoded.
            "delta" if decoded == DType::BOOL => return None,
            "delta" if decoded.is_integer() && encoded.is_integer() => Operation::IntegerSum,
            "delta" => Operation::FloatSum(float_bytes(decoded).max(float_bytes(encoded))),
            "fixedscaleoffset" if !encoded.is_complex() => {
                // Python's numbers take the type of an array of floats, and integers divide as float64.
                let float = if encoded.is_float() { encoded } else { DType::F64 };
                let factor = |key| {
                    let written = json::number(&given[key])?.to_ne_bytes();
                    let rounded = element::cast(&written, DType::F64, float)?;
                    Some(f64::from_ne_bytes(
                        element::cast(&rounded, float, DType::F64)?.try_into().ok()?,
                    ))
                };
                Operation::Unscale {
                    scale: factor("scale")?,
                    offset: factor("offset")?,
                    bytes: float.size(),
                }
            }
            _ => return None,
        };
        Some(Self { decoded, encoded, operation })
    }

    /// Both have the same number of elements.
    pub fn decode(&self, encoded: &[u8], decoded: &mut [u8]) -> restride::Result<()> {
        let wide = match self.operation {
            Operation::Cast => return cast(encoded, self.encoded, decoded, self.decoded),
            Operation::IntegerSum => DType::I64,
            Operation::FloatSum(_) if self.decoded.is_complex() => DType::C128,
            Operation::FloatSum(_) | Operation::Unscale { .. } => DType::F64,
        };
        let mut outputs = decoded.chunks_mut(BLOCK * self.decoded.size());
        // Adding to a negative zero changes no float, not even a zero.
        let (mut integer, mut floats) = (0_i64, [-0.0; 2]);
        in_blocks(encoded, self.encoded, wide, |block| {
            let words = block.as_chunks_mut().0;
            match self.operation {
                Operation::Cast => {}
                Operation::IntegerSum => words.iter_mut().for_each(|word| {
                    integer = integer.wrapping_add(i64::from_ne_bytes(*word));
                    *word = integer.to_ne_bytes();
                }),
                Operation::FloatSum(bytes) => {
                    for parts in words.chunks_mut(wide.size() / 8) {
                        for (word, sum) in parts.iter_mut().zip(&mut floats) {
                            *sum = rounded(*sum + f64::from_ne_bytes(*word), bytes);
                            *word = sum.to_ne_bytes();
                        }
                    }
                }
                Operation::Unscale { scale, offset, bytes } => words.iter_mut().for_each(|word| {
                    let quotient = rounded(f64::from_ne_bytes(*word) / scale, bytes);
                    *word = rounded(quotient + offset, bytes).to_ne_bytes();
                }),
            }
            cast(block, wide, outputs.next().unwrap_or_default(), self.decoded)
        })
    }
}

/// The type of numbers that `numpy.dtype` makes of a string, or the default for `null`.
pub(super) fn number_type(given: &Value, default: DType) -> Option<DType> {
    let dtype = match given.as_str() {
        _ if given.is_null() => default,
        Some("int") => DType::I64,
        Some("float" | "double") => DType::F64,
        code => numpy::parse_descr(code?).ok()?.dtype()?,
    };
    (!dtype.is_opaque() && dtype.native() != DType::BF16).then_some(dtype)
}

/// The bytes of the float that NumPy promotes a type to, or its real part.
fn float_bytes(dtype: DType) -> usize {
    match dtype.size() {
        size if dtype.is_complex() => size / 2,
        size if dtype.is_float() => size,
        size => (2 * size).min(8),
    }
}

/// NumPy computes with float16 by way of float32.
fn rounded(number: f64, bytes: usize) -> f64 {
    match bytes {
        2 => f16::from_f32(number as f32).to_f64(),
        4 => f64::from(number as f32),
        _ => number,
    }
}

/// Gives `work` the elements as the type `wide`, a block at a time.
pub(super) fn in_blocks(
    bytes: &[u8],
    dtype: DType,
    wide: DType,
    mut work: impl FnMut(&mut [u8]) -> restride::Result<()>,
) -> restride::Result<()> {
    let mut block = Vec::new();
    bytes.chunks(BLOCK * dtype.size()).try_for_each(|piece| {
        block.resize(piece.len() / dtype.size() * wide.size(), 0);
        cast(piece, dtype, &mut block, wide)?;
        work(&mut block)
    })
}

fn cast(source: &[u8], from: DType, target: &mut [u8], to: DType) -> restride::Result<()> {
    let packed = |dtype| Chain::new(dtype, [source.len() / from.size()], Order::C);
    // A float just beyond the range of a short integer wraps in NumPy, where the engine saturates.
    let wraps = from.is_float() && to.is_integer() && to.size() < 8;
    let chain = if wraps { packed(from)?.cast(DType::I64)? } else { packed(from)? };
    DynView::new(source, chain.cast(to)?)?.copy_into(&mut DynViewMut::new(target, packed(to)?)?)
}
