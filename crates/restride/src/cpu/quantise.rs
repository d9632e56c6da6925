//! From float32 to bytes in one loop: an affine step, rounding if there is any, and the saturating cast.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use super::convert::Run;
use super::operands::{Part, affine, parts};
use crate::DType;
use crate::element::cast::Cast;
use crate::plan::Spread;

/// The operands that leave a cast alone.
const NEUTRAL: Part<'_, f32> = Part::Same(1.0, -0.0);

/// `to` is `U8` or `I8`. The spread's operands must come in runs, rows or cycles.
///
/// # Safety
///
/// The run must hold float32s, and have room for as many bytes.
pub(super) unsafe fn quantise(run: Run, spread: Option<(&Spread, usize)>, rounds: bool, to: DType) {
    let kernel = match (rounds, to == DType::I8) {
        (false, false) => part::<false, false>,
        (false, true) => part::<false, true>,
        (true, false) => part::<true, false>,
        (true, true) => part::<true, true>,
    };
    // SAFETY: each part lies inside the run, and has operands for all of its elements.
    unsafe {
        let Some((spread, position)) = spread else { return kernel(run, NEUTRAL) };
        for (range, operands) in parts(spread, position, run.count) {
            kernel(run.part::<f32, u8>(range.start, range.len()), operands);
        }
    }
}

unsafe fn part<const ROUNDS: bool, const SIGNED: bool>(run: Run, operands: Part<'_, f32>) {
    let byte = |x: f32| -> u8 {
        let x = if ROUNDS { x.round_ties_even() } else { x };
        if SIGNED { Cast::<i8>::cast(x) as u8 } else { x.cast() }
    };
    run.isa.compiled_widest(
        #[inline(always)]
        // SAFETY: the caller's contract. The vectors take the run's start, and the loop the rest.
        || unsafe {
            let done = match run.isa {
                #[cfg(target_arch = "x86_64")]
                super::Isa::Avx2(_) => match operands {
                    Part::Same(a, b) => by_packs::<ROUNDS, SIGNED>(
                        run,
                        #[inline(always)]
                        |_| [_mm256_set1_ps(a), _mm256_set1_ps(b)],
                    ),
                    Part::Each(a, b) => by_packs::<ROUNDS, SIGNED>(
                        run,
                        #[inline(always)]
                        |k| {
                            [_mm256_loadu_ps(a.as_ptr().add(k)), _mm256_loadu_ps(b.as_ptr().add(k))]
                        },
                    ),
                },
                _ => 0,
            };
            let rest = run.part::<f32, u8>(done, run.count - done);
            match operands {
                Part::Same(a, b) => rest.each(|_, x| byte(affine(x, a, b))),
                Part::Each(a, b) => rest.each(|k, x| {
                    byte(affine(x, *a.get_unchecked(done + k), *b.get_unchecked(done + k)))
                }),
            }
        },
    );
}

/// Takes all the whole groups of 32, and gives the number of their elements. For AVX2, the compiler would
/// narrow each vector by itself, at a quarter of this speed.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn by_packs<const ROUNDS: bool, const SIGNED: bool>(
    run: Run,
    operands: impl Fn(usize) -> [__m256; 2],
) -> usize {
    let count = run.count / 32 * 32;
    // SAFETY: the caller runs on AVX2, and each group lies inside the run.
    unsafe {
        for first in (0..count).step_by(32) {
            let mut wholes = [_mm256_setzero_si256(); 4];
            for (number, whole) in wholes.iter_mut().enumerate() {
                let (k, [scale, offset]) = (first + 8 * number, operands(first + 8 * number));
                let x = _mm256_loadu_ps(run.from.cast::<f32>().add(k));
                let x = _mm256_add_ps(_mm256_mul_ps(x, scale), offset);
                // What is too low, or NaN, converts to the least integer, which the packs saturate.
                let x =
                    if SIGNED { _mm256_and_ps(x, _mm256_cmp_ps::<_CMP_ORD_Q>(x, x)) } else { x };
                let x = _mm256_min_ps(_mm256_set1_ps(255.0), x);
                *whole = if ROUNDS { _mm256_cvtps_epi32(x) } else { _mm256_cvttps_epi32(x) };
            }
            let low = _mm256_packs_epi32(wholes[0], wholes[1]);
            let high = _mm256_packs_epi32(wholes[2], wholes[3]);
            let bytes =
                if SIGNED { _mm256_packs_epi16(low, high) } else { _mm256_packus_epi16(low, high) };
            let bytes =
                _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
            _mm256_storeu_si256(run.to.add(first).cast(), bytes);
        }
    }
    count
}
