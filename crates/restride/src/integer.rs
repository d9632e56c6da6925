//! Integer arguments of any type, and how they name an axis or a position.

use crate::{Error, Result};

/// Any primitive integer, or a reference to one. It is sealed.
///
/// Steps take their axes and lengths as `impl Integer`, so that a `usize` from a shape and a
/// literal `-1` both work without a cast.
pub trait Integer: Copy + sealed::Widen {}

pub(crate) mod sealed {
    pub trait Widen {
        fn widen(self) -> i128;
    }
}

macro_rules! integers {
    ($($int:ty)*) => {$(
        impl Integer for $int {}
        impl sealed::Widen for $int {
            #[inline]
            fn widen(self) -> i128 {
                self as i128
            }
        }
    )*};
}
integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 usize);

impl<I: Integer> Integer for &I {}
impl<I: Integer> sealed::Widen for &I {
    #[inline]
    fn widen(self) -> i128 {
        (*self).widen()
    }
}

/// The position in `0..len` that `index` names, counting negatives from the end.
#[inline]
pub(crate) fn wrap(index: i128, len: usize) -> Option<usize> {
    let position = if index < 0 { index + len as i128 } else { index };
    (0..len as i128).contains(&position).then_some(position as usize)
}

/// The axis that `axis` names in an array of this rank.
#[inline]
pub fn axis_in(axis: impl Integer, rank: usize) -> Result<usize> {
    let axis = axis.widen();
    let Some(axis) = wrap(axis, rank) else { return Err(Error::AxisOutOfRange { axis, rank }) };
    Ok(axis)
}

/// The position that `index` names on `axis`.
#[inline]
pub(crate) fn position_in(index: i128, axis: usize, len: usize) -> Result<usize> {
    let Some(position) = wrap(index, len) else {
        return Err(Error::IndexOutOfRange { axis, index, len });
    };
    Ok(position)
}
