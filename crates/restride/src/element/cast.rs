//! What each cast does to one value. The kernels are loops over these rules.
//!
//! Casts give NumPy's values wherever NumPy defines them. Integers wrap. A float becomes an integer
//! by truncation, saturating, with NaN as zero. Floats round once, to nearest even.

#![forbid(unsafe_code)]

use half::{bf16, f16};
use num_complex::Complex;

/// A bool as it lies in memory, where it may be any byte.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Flag(pub u8);

pub(crate) trait Cast<To>: Copy {
    fn cast(self) -> To;
}

macro_rules! cast {
    ($from:ty => [$($to:ty),*], |$value:ident| $rule:expr) => {$(
        impl Cast<$to> for $from {
            #[inline(always)]
            fn cast(self) -> $to {
                let $value = self;
                $rule
            }
        }
    )*};
}

macro_rules! reals {
    ($($from:ty),* => $plain:tt) => {$(
        cast!($from => $plain, |value| value as _);
        cast!($from => [Flag], |value| Flag(u8::from(value != <$from>::default())));
        cast!($from => [Complex<f32>, Complex<f64>], |value| Complex::new(value as _, 0.0));
    )*};
}
reals!(i8, i16, i32, i64, u8, u16, u32, u64 => [i8, i16, i32, i64, u8, u16, u32, u64, f32, f64]);
reals!(f32, f64 => [i64, u64, f32, f64]);

/// What `as` does, in a form that vectorises: in a sum so large that its last bit is worth one,
/// the low bits are the small whole number that was added.
macro_rules! saturating {
    ($float:ty => $($int:ty),*) => {$(
        cast!($float => [$int], |value| {
            const SHIFTER: $float = (3u64 << (<$float>::MANTISSA_DIGITS - 2)) as $float;
            let number = if value.is_nan() { 0.0 } else { value };
            (number.clamp(<$int>::MIN.into(), <$int>::MAX.into()).trunc() + SHIFTER).to_bits() as $int
        });
    )*};
}
saturating!(f32 => i8, i16, u8, u16);
saturating!(f64 => i8, i16, i32, u8, u16, u32);
cast!(f32 => [i32, u32], |value| f64::from(value).cast());

/// The same for `i64`, and whether the value is so small that the result is right.
#[inline(always)]
pub(crate) fn small_whole(value: f64) -> (i64, bool) {
    const SHIFTER: f64 = (3u64 << (f64::MANTISSA_DIGITS - 2)) as f64;
    let whole = (value.trunc() + SHIFTER).to_bits().wrapping_sub(SHIFTER.to_bits());
    (whole as i64, value.abs() < SHIFTER / 3.0)
}

cast!(
    Flag => [Flag, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64, Complex<f32>, Complex<f64>],
    |value| u8::from(value.0 != 0).cast()
);
cast!(Complex<f32> => [Complex<f64>], |value| Complex::new(value.re.into(), value.im.into()));
cast!(Complex<f64> => [Complex<f32>], |value| Complex::new(value.re as f32, value.im as f32));

// The floats of 8 and 16 bits reach every other type through f32, which holds all their values.
cast!(f16 => [f32], |value| value.to_f32());
cast!(f32 => [f16], |value| f16::from_f32(value));
cast!(bf16 => [f32], |value| f32::from_bits(u32::from(value.to_bits()) << 16));
cast!(f32 => [bf16], |value| {
    // Free of branches, unlike `half`'s, so that loops over it vectorise.
    let bits = value.to_bits();
    let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
    bf16::from_bits((if value.is_nan() { bits | 1 << 22 } else { rounded } >> 16) as u16)
});

/// A value rounded to odd, at two bits more than a 16-bit float has: of the two neighbours of an inexact
/// value, the one whose last bit is set. Rounding that to such a float gives what rounding the value would.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Odd(pub f32);

cast!(f64 => [Odd], |value| {
    // An `f32` holds what is left, unless that is too large or too small for `bf16` anyway.
    const SPARE: u64 = (1 << (f64::MANTISSA_DIGITS - half::f16::MANTISSA_DIGITS - 2)) - 1;
    let bits = value.to_bits();
    Odd(f64::from_bits((bits | ((bits & SPARE) + SPARE)) & !SPARE) as f32)
});
cast!(i32 => [Odd], |value| f64::from(value).cast());
cast!(u32 => [Odd], |value| f64::from(value).cast());
cast!(u64 => [Odd], |value| {
    // What an f64 has no room for survives as one sticky bit.
    let spare = if value >> f64::MANTISSA_DIGITS == 0 { 0 } else { 0x7ff };
    (((value | ((value & spare) + spare)) & !spare) as f64).cast()
});
cast!(i64 => [Odd], |value| {
    let Odd(magnitude) = value.unsigned_abs().cast();
    Odd(if value < 0 { -magnitude } else { magnitude })
});
