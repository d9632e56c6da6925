//! Element types known at compile time.

use half::{bf16, f16};
use num_complex::Complex;

use super::{DType, F8E4M3, F8E5M2, F8E8M0};

/// A type that arrays can hold: `bool`, the integers, the 8-bit floats, [`f16`](struct@f16), [`bf16`], `f32`, `f64`
/// and [`Complex`] floats. It is sealed.
///
/// An array of numbers, such as an `[u8; 3]` pixel, is an element too. It is opaque: it moves bit
/// for bit, and has no casts.
pub trait Element: Copy + Send + Sync + 'static + sealed::Plain {
    /// This type's run-time description.
    const DTYPE: DType;
}

/// Views rely on what these traits promise, so only this crate implements them.
mod sealed {
    /// Has no padding, and is valid when all zero.
    pub trait Plain {}
    /// Is also valid whatever its bits, which leaves out `bool`.
    pub trait AnyBits {}
}

macro_rules! elements {
    ($($type:ty => $dtype:expr,)*) => {$(
        impl sealed::Plain for $type {}
        impl sealed::AnyBits for $type {}
        impl Element for $type {
            const DTYPE: DType = $dtype;
        }
    )*};
}

elements! {
    i8 => DType::I8,
    i16 => DType::I16,
    i32 => DType::I32,
    i64 => DType::I64,
    isize => if isize::BITS == 64 { DType::I64 } else { DType::I32 },
    u8 => DType::U8,
    u16 => DType::U16,
    u32 => DType::U32,
    u64 => DType::U64,
    usize => if usize::BITS == 64 { DType::U64 } else { DType::U32 },
    F8E4M3 => DType::F8E4M3,
    F8E5M2 => DType::F8E5M2,
    F8E8M0 => DType::F8E8M0,
    f16 => DType::F16,
    bf16 => DType::BF16,
    f32 => DType::F32,
    f64 => DType::F64,
    Complex<f32> => DType::C64,
    Complex<f64> => DType::C128,
}

impl sealed::Plain for bool {}
impl Element for bool {
    const DTYPE: DType = DType::BOOL;
}

impl<T: Element + sealed::AnyBits, const N: usize> sealed::Plain for [T; N] {}
impl<T: Element + sealed::AnyBits, const N: usize> sealed::AnyBits for [T; N] {}
impl<T: Element + sealed::AnyBits, const N: usize> Element for [T; N] {
    const DTYPE: DType = DType::opaque(size_of::<Self>());
}
