//! The 8-bit floats, and their casts to and from float32. The rules have no branches, so that loops
//! over them vectorise.

#![forbid(unsafe_code)]

use super::cast::Cast;

/// The bits of a `float8_e4m3fn`. Its largest value is 448, and it has no infinity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct F8E4M3(pub u8);

/// The bits of a `float8_e5m2`, which are the upper half of a float16's. Its largest value is 57,344.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct F8E5M2(pub u8);

/// The bits of a `float8_e8m0fnu`: the power of two `2^(bits - 127)`, or NaN for 255. No other type
/// casts to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct F8E8M0(pub u8);

const SIGN: u32 = 1 << 31;
const INFINITY: u32 = f32::INFINITY.to_bits();
const NAN: u32 = 0x7fc0_0000;

/// A format with a sign, so many bits of fraction, and an exponent in the rest.
struct Format<const FRACTION: u32>;

impl<const FRACTION: u32> Format<FRACTION> {
    /// The bits of fraction that a float32 has more.
    const SPARE: u32 = 23 - FRACTION;
    /// A float32's bias less this format's, in the place of a float32's exponent.
    const REBIAS: u32 = (128 - (1 << (6 - FRACTION))) << 23;
    /// The step between subnormal values.
    const LEAST: f32 = f32::from_bits(Self::REBIAS + (1 << 23) - (FRACTION << 23));

    /// `special` gives the float32 bits of the magnitudes from `first_special` on.
    #[inline(always)]
    fn widen(bits: u8, first_special: i32, special: impl Fn(u32) -> u32) -> f32 {
        let size = i32::from(bits & 0x7f);
        let shifted = (size as u32) << Self::SPARE;
        let finite = match size < 1 << FRACTION {
            true => (size as f32 * Self::LEAST).to_bits(),
            false => shifted + Self::REBIAS,
        };
        let magnitude = if size >= first_special { special(shifted) } else { finite };
        f32::from_bits(magnitude | u32::from(bits) << 24 & SIGN)
    }

    /// Rounds to nearest even. What is too large becomes `beyond`, and a NaN becomes `nan`.
    #[inline(always)]
    fn narrow(value: f32, beyond: u32, nan: u32) -> u8 {
        let (bits, size) = (value.to_bits(), value.abs());
        // The last bit of this sum is worth one subnormal step.
        let shifter = Self::LEAST * (1 << 23) as f32;
        let subnormal = (size + shifter).to_bits().wrapping_sub(shifter.to_bits());
        let half = (1 << (Self::SPARE - 1)) - 1 + (bits >> Self::SPARE & 1);
        let normal = (size.to_bits().wrapping_sub(Self::REBIAS).wrapping_add(half) >> Self::SPARE)
            .min(beyond);
        let finite = if size < Self::LEAST * (1 << FRACTION) as f32 { subnormal } else { normal };
        ((if value.is_nan() { nan } else { finite }) | (bits & SIGN) >> 24) as u8
    }
}

impl Cast<f32> for F8E4M3 {
    #[inline(always)]
    fn cast(self) -> f32 {
        Format::<3>::widen(self.0, 0x7f, |_| NAN)
    }
}

impl Cast<F8E4M3> for f32 {
    #[inline(always)]
    fn cast(self) -> F8E4M3 {
        F8E4M3(Format::<3>::narrow(self, 0x7f, 0x7f))
    }
}

impl Cast<f32> for F8E5M2 {
    #[inline(always)]
    fn cast(self) -> f32 {
        Format::<2>::widen(self.0, 0x7c, |shifted| shifted | INFINITY)
    }
}

impl Cast<F8E5M2> for f32 {
    #[inline(always)]
    fn cast(self) -> F8E5M2 {
        F8E5M2(Format::<2>::narrow(self, 0x7c, 0x7e))
    }
}

impl Cast<f32> for F8E8M0 {
    #[inline(always)]
    fn cast(self) -> f32 {
        // The least power is a subnormal float32, and a NaN has that same bit of fraction.
        let fraction = if self.0 == 0 || self.0 == 0xff { 1 << 22 } else { 0 };
        f32::from_bits(u32::from(self.0) << 23 | fraction)
    }
}
