//! Fields of 1, 2 or 4 bits: a byte of them, and a word that has a byte for each. The lowest comes first.

#![forbid(unsafe_code)]

use super::DType;
use crate::{Error, Result};

/// The bits of one field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bits(u8);

impl Bits {
    pub fn new(step: &str, bits: usize) -> Result<Self> {
        match bits {
            1 | 2 | 4 => Ok(Self(bits as u8)),
            _ => Err(Error::invalid(step, format_args!("bits must be 1, 2 or 4, not {bits}"))),
        }
    }

    #[cfg(feature = "cuda")]
    pub fn get(self) -> u32 {
        self.0.into()
    }

    /// The type of a word, in this machine's byte order.
    pub fn word(self) -> DType {
        match self.0 {
            1 => DType::U64,
            2 => DType::U32,
            _ => DType::U16,
        }
    }
}

/// A word with a byte for each field of a byte.
pub(crate) trait Word: Copy {
    fn unpack(byte: u8) -> Self;
    /// Extends the sign of each field through its byte.
    fn signed(self) -> Self;
    /// Keeps the low bits of each byte.
    fn pack(self) -> u8;
}

/// Each round halves the groups of fields: it moves the upper halves by a shift, and keeps a mask.
macro_rules! words {
    ($($word:ty, $bits:literal: $($shift:literal $mask:literal),*;)*) => {$(
        impl Word for $word {
            #[inline(always)]
            fn unpack(byte: u8) -> Self {
                let word = Self::from(byte);
                $(let word = (word | word << $shift) & $mask;)*
                word
            }

            #[inline(always)]
            fn signed(self) -> Self {
                let signs = self >> ($bits - 1) & (Self::MAX / 0xff);
                self | (signs << 8).wrapping_sub(signs << $bits)
            }

            #[inline(always)]
            fn pack(mut self) -> u8 {
                for (shift, mask) in [$(($shift, $mask)),*].into_iter().rev() {
                    self &= mask;
                    self |= self >> shift;
                }
                self as u8
            }
        }
    )*};
}

words! {
    u16, 4: 4 0x0f0f;
    u32, 2: 12 0x000f_000f, 6 0x0303_0303;
    u64, 1: 28 0x0000_000f_0000_000f, 14 0x0003_0003_0003_0003, 7 0x0101_0101_0101_0101;
}
