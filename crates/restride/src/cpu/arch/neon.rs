//! AArch64 with NEON.

use std::arch::aarch64::*;

use super::Vector;

#[derive(Clone, Copy)]
pub(crate) struct Neon(uint8x16_t);

impl Vector for Neon {
    const LANES: usize = 1;
    type Lane = Self;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        // SAFETY: the trait's contract.
        unsafe { Self(vld1q_u8(from)) }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        // SAFETY: the trait's contract.
        unsafe { vst1q_u8(to, self.0) }
    }

    #[inline(always)]
    unsafe fn lane(self, _: usize) -> Self {
        self
    }

    #[inline(always)]
    unsafe fn zip<const WIDTH: usize>(self, other: Self) -> [Self; 2] {
        macro_rules! zip_as {
            ($there:ident $back:ident $low:ident $high:ident) => {{
                let (a, b) = ($there(self.0), $there(other.0));
                [Self($back($low(a, b))), Self($back($high(a, b)))]
            }};
        }
        // SAFETY: the trait's contract.
        unsafe {
            match WIDTH {
                1 => [Self(vzip1q_u8(self.0, other.0)), Self(vzip2q_u8(self.0, other.0))],
                2 => zip_as!(vreinterpretq_u16_u8 vreinterpretq_u8_u16 vzip1q_u16 vzip2q_u16),
                4 => zip_as!(vreinterpretq_u32_u8 vreinterpretq_u8_u32 vzip1q_u32 vzip2q_u32),
                _ => zip_as!(vreinterpretq_u64_u8 vreinterpretq_u8_u64 vzip1q_u64 vzip2q_u64),
            }
        }
    }

    #[inline(always)]
    unsafe fn shuffle(self, picks: Self) -> Self {
        // SAFETY: the trait's contract.
        unsafe { Self(vqtbl1q_u8(self.0, picks.0)) }
    }

    #[inline(always)]
    unsafe fn or(self, other: Self) -> Self {
        // SAFETY: the trait's contract.
        unsafe { Self(vorrq_u8(self.0, other.0)) }
    }

    #[inline(always)]
    unsafe fn blend(self, other: Self, mask: Self) -> Self {
        // SAFETY: the trait's contract.
        unsafe { Self(vbslq_u8(mask.0, other.0, self.0)) }
    }
}
