//! x86-64 with AVX-512, where a register is a whole cache line.

use std::arch::x86_64::*;

use super::avx2::Lane;
use super::{Vector, shared_methods};
use crate::plan::{LANE, LINE};

#[derive(Clone, Copy)]
pub(crate) struct Avx512(pub(in crate::cpu) __m512i);

/// The even lanes of two registers, and the odd ones.
const EVEN: i32 = 0b10_00_10_00;
const ODD: i32 = 0b11_01_11_01;

#[inline(always)]
fn first_bits(count: usize) -> u64 {
    !u64::MAX.unbounded_shl(count as u32)
}

/// Of the bits of 64 cells of `WIDTH` bytes, those of one line's worth.
#[inline(always)]
fn bits_of_line<const WIDTH: usize>(bits: u64, line: usize) -> u64 {
    bits >> (line * LINE / WIDTH) & u64::MAX >> (64 - LINE / WIDTH)
}

/// What narrower registers have no instruction for. The contract is that of [`Vector`].
impl Avx512 {
    /// Loads the bytes whose bits are set, and gives zero for the others.
    #[inline(always)]
    pub unsafe fn load_some(from: *const u8, bits: u64) -> Self {
        // SAFETY: the other bytes are masked off, and are not touched.
        unsafe { Self(_mm512_maskz_loadu_epi8(bits, from.cast())) }
    }

    /// Loads up to a line of bytes.
    #[inline(always)]
    pub unsafe fn load_first(from: *const u8, bytes: usize) -> Self {
        // SAFETY: the contract.
        unsafe { Self::load_some(from, first_bits(bytes)) }
    }

    /// The reverse of [`Vector::expand`].
    #[inline(always)]
    pub unsafe fn compress<const WIDTH: usize>(from: *const u8, bits: u64, mut to: *mut u8) {
        for line in 0..WIDTH {
            let from = from.wrapping_add(line * LINE);
            let bits = bits_of_line::<WIDTH>(bits, line);
            let kept = first_bits(bits.count_ones() as usize);
            // Compressing straight to memory is many times slower on some processors.
            macro_rules! by {
                ($load:ident $compress:ident $store:ident) => {{
                    let cells = $load(bits as _, from.cast());
                    $store(to.cast(), kept as _, $compress(cells, bits as _, cells))
                }};
            }
            // SAFETY: the contract. These touch only the cells that the bits pick and count.
            unsafe {
                match WIDTH {
                    1 => {
                        by!(_mm512_maskz_loadu_epi8 _mm512_mask_compress_epi8 _mm512_mask_storeu_epi8)
                    }
                    2 => {
                        by!(_mm512_maskz_loadu_epi16 _mm512_mask_compress_epi16 _mm512_mask_storeu_epi16)
                    }
                    4 => {
                        by!(_mm512_maskz_loadu_epi32 _mm512_mask_compress_epi32 _mm512_mask_storeu_epi32)
                    }
                    _ => {
                        by!(_mm512_maskz_loadu_epi64 _mm512_mask_compress_epi64 _mm512_mask_storeu_epi64)
                    }
                }
            }
            to = to.wrapping_add(bits.count_ones() as usize * WIDTH);
        }
    }

    /// Stores the bytes whose bits are set.
    #[inline(always)]
    pub unsafe fn store_some(self, to: *mut u8, bits: u64) {
        // SAFETY: the other bytes are masked off, and are not touched.
        unsafe { _mm512_mask_storeu_epi8(to.cast(), bits, self.0) }
    }

    /// Stores up to a line of bytes.
    #[inline(always)]
    pub unsafe fn store_first(self, to: *mut u8, bytes: usize) {
        // SAFETY: the contract.
        unsafe { self.store_some(to, first_bits(bytes)) }
    }

    /// Takes the bytes whose bits are set from `other`.
    #[inline(always)]
    pub unsafe fn with(self, bits: u64, other: Self) -> Self {
        // SAFETY: the contract.
        unsafe { Self(_mm512_mask_blend_epi8(bits, self.0, other.0)) }
    }

    /// The bytes that `picks` numbers, from this register and then `next`.
    #[inline(always)]
    pub unsafe fn permute_with(self, next: Self, picks: Self) -> Self {
        // SAFETY: the contract.
        unsafe { Self(_mm512_permutex2var_epi8(self.0, picks.0, next.0)) }
    }

    /// The bytes that `picks` numbers, from any lane.
    #[inline(always)]
    pub unsafe fn permute(self, picks: Self) -> Self {
        // SAFETY: the contract.
        unsafe { Self(_mm512_permutexvar_epi8(picks.0, self.0)) }
    }

    /// Lane `i` of register `j` becomes lane `j` of register `i`.
    #[inline(always)]
    pub unsafe fn transpose_lanes([a, b, c, d]: [Self; 4]) -> [Self; 4] {
        // SAFETY: the contract.
        unsafe {
            let ([ab, ba], [cd, dc]) = (a.unzip_lanes(b), c.unzip_lanes(d));
            let ([first, third], [second, fourth]) = (ab.unzip_lanes(cd), ba.unzip_lanes(dc));
            [first, second, third, fourth]
        }
    }

    #[inline(always)]
    unsafe fn unzip_lanes(self, other: Self) -> [Self; 2] {
        // SAFETY: the contract.
        unsafe {
            [
                Self(_mm512_shuffle_i32x4::<EVEN>(self.0, other.0)),
                Self(_mm512_shuffle_i32x4::<ODD>(self.0, other.0)),
            ]
        }
    }
}

impl Vector for Avx512 {
    const LANES: usize = 4;
    type Lane = Lane;

    shared_methods!(
        _mm512_loadu_si512 _mm512_storeu_si512 _mm512_stream_si512 _mm512_shuffle_epi8 _mm512_or_si512,
        1 => _mm512_unpacklo_epi8 _mm512_unpackhi_epi8,
        2 => _mm512_unpacklo_epi16 _mm512_unpackhi_epi16,
        4 => _mm512_unpacklo_epi32 _mm512_unpackhi_epi32,
        _ => _mm512_unpacklo_epi64 _mm512_unpackhi_epi64
    );

    #[inline(always)]
    unsafe fn blend(self, other: Self, mask: Self) -> Self {
        /// The truth table of "if the first, then the second, else the third".
        const SELECT: i32 = 0xca;
        // SAFETY: the trait's contract.
        unsafe { Self(_mm512_ternarylogic_epi32::<SELECT>(mask.0, other.0, self.0)) }
    }

    #[inline(always)]
    unsafe fn lane(self, index: usize) -> Lane {
        // SAFETY: the trait's contract.
        Lane(unsafe {
            match index {
                0 => _mm512_castsi512_si128(self.0),
                1 => _mm512_extracti32x4_epi32::<1>(self.0),
                2 => _mm512_extracti32x4_epi32::<2>(self.0),
                _ => _mm512_extracti32x4_epi32::<3>(self.0),
            }
        })
    }

    #[inline(always)]
    unsafe fn expand<const WIDTH: usize>(mut from: *const u8, bits: u64, to: *mut u8) {
        for line in 0..WIDTH {
            let to = to.wrapping_add(line * LINE);
            let bits = bits_of_line::<WIDTH>(bits, line);
            macro_rules! by {
                ($load:ident $store:ident) => {
                    $store(to.cast(), bits as _, $load(bits as _, from.cast()))
                };
            }
            // SAFETY: the trait's contract. These touch only the cells that the bits count and pick.
            unsafe {
                match WIDTH {
                    1 => by!(_mm512_maskz_expandloadu_epi8 _mm512_mask_storeu_epi8),
                    2 => by!(_mm512_maskz_expandloadu_epi16 _mm512_mask_storeu_epi16),
                    4 => by!(_mm512_maskz_expandloadu_epi32 _mm512_mask_storeu_epi32),
                    _ => by!(_mm512_maskz_expandloadu_epi64 _mm512_mask_storeu_epi64),
                }
            }
            from = from.wrapping_add(bits.count_ones() as usize * WIDTH);
        }
    }

    #[inline(always)]
    unsafe fn fence() {
        // SAFETY: SSE is part of x86-64.
        unsafe { _mm_sfence() }
    }

    #[inline(always)]
    unsafe fn load_lanes(from: impl Fn(usize) -> *const u8) -> Self {
        // SAFETY: the trait's contract.
        unsafe {
            let low = _mm256_loadu2_m128i(from(1).cast(), from(0).cast());
            let high = _mm256_loadu2_m128i(from(3).cast(), from(2).cast());
            Self(_mm512_inserti64x4::<1>(_mm512_castsi256_si512(low), high))
        }
    }

    #[inline(always)]
    unsafe fn load_lines(from: impl Fn(usize) -> *const u8) -> [Self; 4] {
        #[inline(always)]
        unsafe fn halves(low: *const u8, high: *const u8) -> __m512i {
            // SAFETY: each pointer is valid for half a line.
            unsafe {
                let low = _mm512_castsi256_si512(_mm256_loadu_si256(low.cast()));
                _mm512_inserti64x4::<1>(low, _mm256_loadu_si256(high.cast()))
            }
        }
        // SAFETY: the trait's contract.
        unsafe {
            let (a, b, c, d) = (from(0), from(1), from(2), from(3));
            let (ab, cd) = (halves(a, b), halves(c, d));
            let half = 2 * LANE;
            let (ba, dc) = (halves(a.add(half), b.add(half)), halves(c.add(half), d.add(half)));
            let ([first, second], [third, fourth]) =
                (Self(ab).unzip_lanes(Self(cd)), Self(ba).unzip_lanes(Self(dc)));
            [first, second, third, fourth]
        }
    }
}
