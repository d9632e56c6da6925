//! A slow reference for single values. It rounds in integer arithmetic, from the exact value.

use crate::DType;

/// Every type but the opaque ones.
pub const NUMERIC: [DType; 15] = [
    DType::U8,
    DType::U16,
    DType::F32,
    DType::F64,
    DType::C128,
    DType::F16,
    DType::BF16,
    DType::I8,
    DType::I16,
    DType::I32,
    DType::I64,
    DType::U32,
    DType::U64,
    DType::C64,
    DType::BOOL,
];

/// The exact value of an element of any numeric type.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    Integer(i128),
    /// Real and imaginary parts.
    Float(f64, f64),
}

impl Number {
    pub fn read(dtype: DType, bytes: &[u8]) -> Self {
        let part = |bytes: &[u8]| {
            let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
            if dtype == dtype.little_endian() {
                bytes.iter().rev().fold(0, append)
            } else {
                bytes.iter().fold(0, append)
            }
        };
        match Format::of(dtype) {
            Some(format) if dtype.is_complex() => {
                let (re, im) = bytes.split_at(bytes.len() / 2);
                Self::Float(format.value(part(re)), format.value(part(im)))
            }
            Some(format) => Self::Float(format.value(part(bytes)), 0.0),
            None if dtype == DType::BOOL => Self::Integer((bytes[0] != 0).into()),
            None => {
                let (bits, (least, greatest)) = (i128::from(part(bytes)), limits(dtype));
                Self::Integer(if bits > greatest { bits + 2 * least } else { bits })
            }
        }
    }

    /// Stores the value as a cast to `dtype` would.
    pub fn write(self, dtype: DType, bytes: &mut [u8]) {
        let parts = match (Format::of(dtype), self) {
            (Some(format), Self::Integer(value)) => {
                [format.round(value < 0, value.unsigned_abs(), 0), 0]
            }
            (Some(format), Self::Float(re, im)) => [format.nearest(re), format.nearest(im)],
            (None, Self::Integer(value)) if dtype == DType::BOOL => [(value != 0).into(), 0],
            (None, Self::Float(value, _)) if dtype == DType::BOOL => [(value != 0.0).into(), 0],
            (None, Self::Integer(value)) => [value as u64, 0],
            (None, Self::Float(value, _)) if value.is_nan() => [0, 0],
            (None, Self::Float(value, _)) => {
                let (least, greatest) = limits(dtype);
                [(value as i128).clamp(least, greatest) as u64, 0]
            }
        };
        for (bytes, bits) in bytes.chunks_mut(part_size(dtype)).zip(parts) {
            bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
            if dtype != dtype.little_endian() {
                bytes.reverse();
            }
        }
    }
}

/// Casts packed elements. A change of byte order alone keeps every bit, even of a NaN.
pub fn cast(bytes: &[u8], from: DType, to: DType) -> Vec<u8> {
    if from.native() == to.native() && from != DType::BOOL {
        let mut bytes = bytes.to_vec();
        if from != to {
            bytes.chunks_mut(part_size(from)).for_each(<[u8]>::reverse);
        }
        return bytes;
    }
    let mut result = vec![0; bytes.len() / from.size() * to.size()];
    for (source, target) in bytes.chunks(from.size()).zip(result.chunks_mut(to.size())) {
        Number::read(from, source).write(to, target);
    }
    result
}

/// Whether two computed elements are the same, apart from the payloads of NaNs.
pub fn agree(dtype: DType, a: &[u8], b: &[u8]) -> bool {
    let same = |a: f64, b: f64| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
    a == b
        || !dtype.is_opaque()
            && matches!(
                (Number::read(dtype, a), Number::read(dtype, b)),
                (Number::Float(a, ai), Number::Float(b, bi)) if same(a, b) && same(ai, bi)
            )
}

fn part_size(dtype: DType) -> usize {
    if dtype.is_complex() { dtype.size() / 2 } else { dtype.size() }
}

/// The least and the greatest value of an integer type.
fn limits(dtype: DType) -> (i128, i128) {
    let count = 1 << (8 * dtype.size());
    match dtype.native() {
        DType::I8 | DType::I16 | DType::I32 | DType::I64 => (-count / 2, count / 2 - 1),
        _ => (0, count - 1),
    }
}

/// An IEEE 754 binary format, by the number of bits in each field.
#[derive(Clone, Copy, PartialEq)]
struct Format {
    exponent: i32,
    fraction: i32,
}

impl Format {
    const DOUBLE: Self = Self { exponent: 11, fraction: 52 };

    fn of(dtype: DType) -> Option<Self> {
        match dtype.native() {
            DType::F16 => Some(Self { exponent: 5, fraction: 10 }),
            DType::BF16 => Some(Self { exponent: 8, fraction: 7 }),
            DType::F32 | DType::C64 => Some(Self { exponent: 8, fraction: 23 }),
            DType::F64 | DType::C128 => Some(Self::DOUBLE),
            _ => None,
        }
    }

    fn bias(self) -> i32 {
        (1 << (self.exponent - 1)) - 1
    }

    fn sign(self) -> u64 {
        1 << (self.exponent + self.fraction)
    }

    fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction)
    }

    /// The magnitude of finite `bits`, as a count of units and the unit's power of two.
    fn split(self, bits: u64) -> (u64, i32) {
        let field = ((bits & !self.sign()) >> self.fraction) as i32;
        let units = bits & ((1 << self.fraction) - 1) | u64::from(field > 0) << self.fraction;
        (units, field.max(1) - self.bias() - self.fraction)
    }

    fn value(self, bits: u64) -> f64 {
        if self == Self::DOUBLE {
            return f64::from_bits(bits);
        }
        let (units, power) = self.split(bits);
        let magnitude = match bits & !self.sign() {
            bits if bits > self.infinity() => f64::NAN,
            bits if bits == self.infinity() => f64::INFINITY,
            _ => units as f64 * f64::from_bits(((power + Self::DOUBLE.bias()) as u64) << 52),
        };
        if bits & self.sign() == 0 { magnitude } else { -magnitude }
    }

    fn nearest(self, value: f64) -> u64 {
        if value.is_nan() {
            return self.infinity() | 1 << (self.fraction - 1);
        }
        // An infinity splits as 2¹⁰²⁴, which overflows every format.
        let (units, power) = Self::DOUBLE.split(value.to_bits());
        self.round(value.is_sign_negative(), units.into(), power)
    }

    /// The bits nearest to ±`units` × 2^`power`, with ties to even.
    fn round(self, negative: bool, units: u128, power: i32) -> u64 {
        let sign = if negative { self.sign() } else { 0 };
        let Some(top) = units.checked_ilog2() else { return sign };
        let scale = (top as i32 + power).max(1 - self.bias());
        let kept = match scale - self.fraction - power {
            dropped @ ..=0 => units << -dropped,
            dropped @ 1..128 => {
                let (kept, rest, half) =
                    (units >> dropped, units % (1 << dropped), 1 << (dropped - 1));
                kept + u128::from(rest > half || (rest == half && kept % 2 == 1))
            }
            _ => 0,
        };
        // The leading bit of `kept` carries into the exponent field.
        let bits = (((scale + self.bias() - 1) as u128) << self.fraction) + kept;
        sign | bits.min(self.infinity().into()) as u64
    }
}
