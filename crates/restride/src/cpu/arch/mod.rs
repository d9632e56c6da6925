//! Instruction sets. Each kernel is written once over [`Vector`], and compiled for each of them.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;

use half::f16;

use crate::element::cast::Cast;
use crate::plan::{LANE, LINE};

/// The lanes of a cache line.
pub(super) const IN_A_LINE: usize = LINE / LANE;

/// A register of one, two or four 16-byte lanes.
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
    /// Loads each lane from a place of its own.
    #[inline(always)]
    unsafe fn load_lanes(from: impl Fn(usize) -> *const u8) -> Self {
        // SAFETY: with one lane, this is a load.
        unsafe { Self::load(from(0)) }
    }
    /// Like `load_lanes` four times over, each one lane further on, but by whole registers.
    #[inline(always)]
    unsafe fn load_lines(from: impl Fn(usize) -> *const u8) -> [Self; 4] {
        let from = from(0);
        // SAFETY: with one lane, the pointer is valid for four loads.
        unsafe {
            let (b, c, d) = (from.add(LANE), from.add(2 * LANE), from.add(3 * LANE));
            [Self::load(from), Self::load(b), Self::load(c), Self::load(d)]
        }
    }
    /// Stores each lane at a place of its own, first to last.
    #[inline(always)]
    unsafe fn store_lanes(self, to: impl Fn(usize) -> *mut u8) {
        for lane in 0..Self::LANES {
            // SAFETY: the trait's contract.
            unsafe { self.lane(lane).store(to(lane)) }
        }
    }

    /// In each lane, alternates the `WIDTH`-byte elements of two registers: those from the low
    /// halves, and those from the high halves.
    unsafe fn zip<const WIDTH: usize>(self, other: Self) -> [Self; 2];
    /// In each lane, the bytes that `picks` numbers, or zero where its top bit is set.
    unsafe fn shuffle(self, picks: Self) -> Self;
    unsafe fn or(self, other: Self) -> Self;
    /// The bytes of `other` where `mask` is 0xff, and its own where `mask` is 0.
    unsafe fn blend(self, other: Self, mask: Self) -> Self;

    /// Takes a packed cell of `WIDTH` bytes for each set bit, and stores it as that bit's cell of
    /// the 64 from `to` on. It touches no other byte on either side.
    #[inline(always)]
    unsafe fn expand<const WIDTH: usize>(mut from: *const u8, mut bits: u64, to: *mut u8) {
        if bits == u64::MAX {
            // SAFETY: the pointers are valid for all 64 cells.
            return unsafe { super::moves::copy_bytes(from, to, 64 * WIDTH) };
        }
        while bits != 0 {
            // SAFETY: the pointers are valid for these cells.
            unsafe {
                super::moves::copy::<WIDTH>(
                    from,
                    to.wrapping_add(bits.trailing_zeros() as usize * WIDTH),
                )
            };
            (from, bits) = (from.wrapping_add(WIDTH), bits & (bits - 1));
        }
    }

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

/// The methods that differ between the widths of x86-64 only in the names of their instructions.
#[cfg(target_arch = "x86_64")]
macro_rules! shared_methods {
    ($load:ident $store:ident $stream:ident $shuffle:ident $or:ident, $($width:pat => $low:ident $high:ident),*) => {
        #[inline(always)]
        unsafe fn load(from: *const u8) -> Self {
            // SAFETY: the trait's contract.
            unsafe { Self($load(from.cast())) }
        }

        #[inline(always)]
        unsafe fn store(self, to: *mut u8) {
            // SAFETY: the trait's contract.
            unsafe { $store(to.cast(), self.0) }
        }

        #[inline(always)]
        unsafe fn stream(self, to: *mut u8) {
            // SAFETY: the trait's contract, which asks for alignment and a fence.
            unsafe { $stream(to.cast(), self.0) }
        }

        #[inline(always)]
        unsafe fn zip<const WIDTH: usize>(self, other: Self) -> [Self; 2] {
            // SAFETY: the trait's contract.
            unsafe {
                match WIDTH {
                    $($width => [Self($low(self.0, other.0)), Self($high(self.0, other.0))],)*
                }
            }
        }

        #[inline(always)]
        unsafe fn shuffle(self, picks: Self) -> Self {
            // SAFETY: the trait's contract.
            unsafe { Self($shuffle(self.0, picks.0)) }
        }

        #[inline(always)]
        unsafe fn or(self, other: Self) -> Self {
            // SAFETY: the trait's contract.
            unsafe { Self($or(self.0, other.0)) }
        }
    };
}
#[cfg(target_arch = "x86_64")]
use shared_methods;

/// Runs an expression compiled for an instruction set, with `V` as its [`Vector`]. Whatever it
/// calls must be `#[inline(always)]` to be compiled for that set too.
///
/// Only the kernels that gain from registers of a whole line ask for the `widest`.
macro_rules! with_vector {
    (widest $isa:expr, $vector:ident => $body:expr) => {
        match $isa {
            #[cfg(target_arch = "x86_64")]
            $crate::machine::Isa::Avx512(present) => {
                type $vector = $crate::cpu::arch::Avx512;
                present.run(
                    #[inline(always)]
                    move || $body,
                )
            }
            isa => with_vector!(isa, $vector => $body),
        }
    };
    ($isa:expr, $vector:ident => $body:expr) => {
        match $isa {
            $crate::machine::Isa::Portable => {
                type $vector = $crate::cpu::arch::Portable;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            $crate::machine::Isa::Avx2(present)
            | $crate::machine::Isa::Avx512($crate::machine::HasAvx512 { avx2: present, .. }) => {
                type $vector = $crate::cpu::arch::Avx2;
                present.run(
                    #[inline(always)]
                    move || $body,
                )
            }
            #[cfg(target_arch = "aarch64")]
            $crate::machine::Isa::Neon => {
                type $vector = $crate::cpu::arch::Neon;
                $body
            }
        }
    };
}

#[cfg(target_arch = "aarch64")]
pub(super) use neon::Neon;
pub(super) use portable::Portable;
pub(super) use with_vector;
#[cfg(target_arch = "x86_64")]
pub(super) use {avx2::Avx2, avx512::Avx512};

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

/// Like [`prefetch`], to the first-level cache.
#[inline(always)]
pub(super) fn prefetch_near(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    prefetch(address);
}
