//! Instruction sets. Each kernel is written once over [`Vector`], and compiled for each of them.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;

use std::fmt;

use half::f16;

use crate::element::cast::Cast;
use crate::plan::LANE;

/// A register of one or two 16-byte lanes.
///
/// # Safety
///
/// Every method needs the instruction set to be present. Pointers need no alignment unless it says
/// so, and must be valid for the bytes that it names.
pub(crate) trait Vector: Copy {
    const LANES: usize;
    const BYTES: usize = Self::LANES * LANE;
    /// Whether `shuffle` is a single instruction.
    const SHUFFLES: bool = true;
    /// A register of one lane.
    type Lane: Vector;

    unsafe fn load(from: *const u8) -> Self;
    unsafe fn store(self, to: *mut u8);
    /// Stores past the caches, at an aligned address. [`Vector::fence`] must follow before the
    /// memory is used again.
    #[inline(always)]
    unsafe fn stream(self, to: *mut u8) {
        // SAFETY: the same contract, with less asked of it.
        unsafe { self.store(to) }
    }
    #[inline(always)]
    unsafe fn fence() {}

    /// One of its lanes.
    unsafe fn lane(self, index: usize) -> Self::Lane;
    /// Loads the first lane from `first` and any second one from `second`.
    #[inline(always)]
    unsafe fn load_lanes(first: *const u8, _second: *const u8) -> Self {
        // SAFETY: with one lane, this is a load.
        unsafe { Self::load(first) }
    }
    /// Like `load_lanes`, and then the same one lane further on.
    #[inline(always)]
    unsafe fn load_lanes_twice(first: *const u8, second: *const u8) -> [Self; 2] {
        // SAFETY: the pointers are valid for two lanes each.
        unsafe {
            [Self::load_lanes(first, second), Self::load_lanes(first.add(LANE), second.add(LANE))]
        }
    }
    /// Stores the first lane at `first`, and then any second one at `second`.
    #[inline(always)]
    unsafe fn store_lanes(self, first: *mut u8, _second: *mut u8) {
        // SAFETY: with one lane, this is a store.
        unsafe { self.store(first) }
    }

    /// In each lane, alternates the `WIDTH`-byte elements of two registers: those from the low
    /// halves, and those from the high halves.
    unsafe fn zip<const WIDTH: usize>(self, other: Self) -> [Self; 2];
    /// In each lane, the bytes that `picks` numbers, or zero where its top bit is set.
    unsafe fn shuffle(self, picks: Self) -> Self;
    unsafe fn or(self, other: Self) -> Self;
    /// The bytes of `other` where `mask` is 0xff, and its own where `mask` is 0.
    unsafe fn blend(self, other: Self, mask: Self) -> Self;

    /// A bit for each byte that is not zero.
    #[inline(always)]
    unsafe fn non_zero(bytes: &[u8; 64]) -> u64 {
        const LOW: u64 = 0x7f7f_7f7f_7f7f_7f7f;
        let words = bytes.as_chunks().0.iter().map(|bytes| u64::from_le_bytes(*bytes));
        // The product gathers the top bit of each byte into the top byte.
        let bits = |word: u64| {
            ((((word & LOW) + LOW) | word) & !LOW).wrapping_mul(0x0002_0408_1020_4081) >> 56
        };
        words.enumerate().fold(0, |all, (index, word)| all | bits(word) << (8 * index))
    }

    /// Casts eight float16s to float32.
    #[inline(always)]
    unsafe fn widen_halves(from: *const u8, to: *mut u8) {
        // SAFETY: the pointers are valid for eight elements each.
        unsafe {
            to.cast::<[f32; 8]>()
                .write_unaligned(from.cast::<[f16; 8]>().read_unaligned().map(Cast::cast))
        }
    }
    /// Casts eight float32s to float16.
    #[inline(always)]
    unsafe fn narrow_halves(from: *const u8, to: *mut u8) {
        // SAFETY: the pointers are valid for eight elements each.
        unsafe {
            to.cast::<[f16; 8]>()
                .write_unaligned(from.cast::<[f32; 8]>().read_unaligned().map(Cast::cast))
        }
    }
}

/// An instruction set that this processor has. Only [`Isa::best`] makes one that is not portable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Isa {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Present),
    #[cfg(target_arch = "aarch64")]
    Neon,
}

/// Runs an expression compiled for an instruction set, with `V` as its [`Vector`]. Whatever it
/// calls must be `#[inline(always)]` to be compiled for that set too.
macro_rules! with_vector {
    ($isa:expr, $vector:ident => $body:expr) => {
        match $isa {
            $crate::cpu::Isa::Portable => {
                type $vector = $crate::cpu::arch::Portable;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            $crate::cpu::Isa::Avx2(present) => {
                type $vector = $crate::cpu::arch::Avx2;
                present.run(
                    #[inline(always)]
                    move || $body,
                )
            }
            #[cfg(target_arch = "aarch64")]
            $crate::cpu::Isa::Neon => {
                type $vector = $crate::cpu::arch::Neon;
                $body
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
pub(super) use avx2::Avx2;
#[cfg(target_arch = "aarch64")]
pub(super) use neon::Neon;
pub(super) use portable::Portable;
pub(super) use with_vector;

impl Isa {
    pub fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        let best = avx2::Present::detect().map(Self::Avx2);
        #[cfg(target_arch = "aarch64")]
        let best = cfg!(target_feature = "neon").then_some(Self::Neon);
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let best = None;
        best.unwrap_or(Self::Portable)
    }

    /// The bytes of the first three levels of data cache, where the processor tells them.
    pub fn cache_sizes() -> Option<[usize; 3]> {
        #[cfg(target_arch = "x86_64")]
        return avx2::cache_sizes();
        #[cfg(not(target_arch = "x86_64"))]
        None
    }

    pub fn shuffles(self) -> bool {
        self != Self::Portable
    }

    /// Whether it has stores that pass the caches by.
    pub fn streams(self) -> bool {
        cfg!(target_arch = "x86_64") && self != Self::Portable
    }

    /// Runs an `#[inline(always)]` closure with its loops vectorised for this instruction set.
    #[inline(always)]
    pub fn compiled<R>(self, body: impl FnOnce() -> R) -> R {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(present) => present.run(body),
            _ => body(),
        }
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "AVX2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon => "NEON",
        })
    }
}

/// Asks for a line to be brought to the second-level cache. Any address will do.
#[inline(always)]
pub(super) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes no state that a program can see.
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
