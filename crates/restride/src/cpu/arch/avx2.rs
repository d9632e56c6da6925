//! x86-64 with AVX2.

use std::arch::x86_64::*;

use super::{Vector, shared_methods};
use crate::plan::LANE;

#[derive(Clone, Copy)]
pub(crate) struct Avx2(__m256i);

#[derive(Clone, Copy)]
pub(crate) struct Lane(pub(super) __m128i);

impl Vector for Lane {
    const LANES: usize = 1;
    type Lane = Self;

    shared_methods!(
        _mm_loadu_si128 _mm_storeu_si128 _mm_stream_si128 _mm_shuffle_epi8 _mm_or_si128,
        1 => _mm_unpacklo_epi8 _mm_unpackhi_epi8,
        2 => _mm_unpacklo_epi16 _mm_unpackhi_epi16,
        4 => _mm_unpacklo_epi32 _mm_unpackhi_epi32,
        _ => _mm_unpacklo_epi64 _mm_unpackhi_epi64
    );

    #[inline(always)]
    unsafe fn blend(self, other: Self, mask: Self) -> Self {
        // SAFETY: the trait's contract.
        unsafe { Self(_mm_blendv_epi8(self.0, other.0, mask.0)) }
    }

    #[inline(always)]
    unsafe fn lane(self, _: usize) -> Self {
        self
    }
}

impl Vector for Avx2 {
    const LANES: usize = 2;
    type Lane = Lane;

    shared_methods!(
        _mm256_loadu_si256 _mm256_storeu_si256 _mm256_stream_si256 _mm256_shuffle_epi8 _mm256_or_si256,
        1 => _mm256_unpacklo_epi8 _mm256_unpackhi_epi8,
        2 => _mm256_unpacklo_epi16 _mm256_unpackhi_epi16,
        4 => _mm256_unpacklo_epi32 _mm256_unpackhi_epi32,
        _ => _mm256_unpacklo_epi64 _mm256_unpackhi_epi64
    );

    #[inline(always)]
    unsafe fn blend(self, other: Self, mask: Self) -> Self {
        // SAFETY: the trait's contract.
        unsafe { Self(_mm256_blendv_epi8(self.0, other.0, mask.0)) }
    }

    #[inline(always)]
    unsafe fn lane(self, index: usize) -> Lane {
        // SAFETY: the trait's contract.
        Lane(unsafe {
            if index == 0 {
                _mm256_castsi256_si128(self.0)
            } else {
                _mm256_extracti128_si256::<1>(self.0)
            }
        })
    }

    #[inline(always)]
    unsafe fn fence() {
        // SAFETY: SSE is part of x86-64.
        unsafe { _mm_sfence() }
    }

    #[inline(always)]
    unsafe fn load_lanes(from: impl Fn(usize) -> *const u8) -> Self {
        // SAFETY: the trait's contract.
        unsafe { Self(_mm256_loadu2_m128i(from(1).cast(), from(0).cast())) }
    }

    #[inline(always)]
    unsafe fn load_lines(from: impl Fn(usize) -> *const u8) -> [Self; 4] {
        // SAFETY: the trait's contract.
        unsafe {
            let (a, b) = (Self::load(from(0)).0, Self::load(from(1)).0);
            let (c, d) = (Self::load(from(0).add(2 * LANE)).0, Self::load(from(1).add(2 * LANE)).0);
            [
                Self(_mm256_permute2x128_si256::<0x20>(a, b)),
                Self(_mm256_permute2x128_si256::<0x31>(a, b)),
                Self(_mm256_permute2x128_si256::<0x20>(c, d)),
                Self(_mm256_permute2x128_si256::<0x31>(c, d)),
            ]
        }
    }

    #[inline(always)]
    unsafe fn non_zero(bytes: &[u8; 64]) -> u64 {
        // SAFETY: the trait's contract; both loads lie inside the array.
        unsafe {
            let (low, high) = (Self::load(bytes.as_ptr()).0, Self::load(bytes.as_ptr().add(32)).0);
            let low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(low, _mm256_setzero_si256())) as u32;
            let high = _mm256_movemask_epi8(_mm256_cmpeq_epi8(high, _mm256_setzero_si256())) as u32;
            !(u64::from(high) << 32 | u64::from(low))
        }
    }

    #[inline(always)]
    unsafe fn widen_halves(from: *const u8, to: *mut u8) {
        // SAFETY: the trait's contract.
        unsafe { _mm256_storeu_ps(to.cast(), _mm256_cvtph_ps(Lane::load(from).0)) }
    }

    #[inline(always)]
    unsafe fn narrow_halves(from: *const u8, to: *mut u8) {
        // SAFETY: the trait's contract.
        unsafe {
            Lane(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm256_loadu_ps(from.cast())))
                .store(to)
        }
    }
}
