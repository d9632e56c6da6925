//! The yardstick: the fastest way to copy as many bytes without rearranging them.
//!
//! No single way is the fastest on every machine and at every size, so all of them run.

use rayon::prelude::*;

use crate::data::Value;
use crate::race::Contender;

pub const NAME: &str = "plain copy";

type Method<T> = fn(&[T], &mut [T]);

/// `memcpy`, a vector loop and a streaming loop, each on one thread and on all.
pub fn contenders<T: Value>(source: &[T]) -> Vec<Contender<'_, T>> {
    let memcpy: Method<T> = |from, to| to.copy_from_slice(from);
    let mut contenders = Vec::new();
    for copy in [memcpy].into_iter().chain(loops()) {
        contenders.push(Contender::new(NAME, source, copy));
        contenders.push(Contender::new(NAME, source, move |from, to| {
            let share = from.len().div_ceil(rayon::current_num_threads());
            from.par_chunks(share)
                .zip(to.par_chunks_mut(share))
                .for_each(|(from, to)| copy(from, to));
        }));
    }
    contenders
}

#[cfg(not(target_arch = "x86_64"))]
fn loops<T>() -> Vec<Method<T>> {
    Vec::new()
}

#[cfg(target_arch = "x86_64")]
fn loops<T: Value>() -> Vec<Method<T>> {
    use std::arch::x86_64::{
        _mm_sfence, _mm256_loadu_si256, _mm256_store_si256, _mm256_stream_si256,
    };

    const LINE: usize = 64;

    #[target_feature(enable = "avx2")]
    fn by_lines<const STREAM: bool>(from: &[u8], to: &mut [u8]) {
        let head = (to.as_ptr().addr().wrapping_neg() % LINE).min(to.len());
        to[..head].copy_from_slice(&from[..head]);
        let (from, from_tail) = from[head..].as_chunks::<LINE>();
        let (to, to_tail) = to[head..].as_chunks_mut::<LINE>();
        to_tail.copy_from_slice(from_tail);
        for (from, to) in from.iter().zip(to) {
            for half in [0, LINE / 2] {
                // SAFETY: each half of a line holds a vector, and the lines of `to` are aligned.
                // The fence below comes before any other use of them.
                unsafe {
                    let vector = _mm256_loadu_si256(from.as_ptr().add(half).cast());
                    let to = to.as_mut_ptr().add(half).cast();
                    if STREAM {
                        _mm256_stream_si256(to, vector)
                    } else {
                        _mm256_store_si256(to, vector)
                    }
                }
            }
            // Keeps the compiler from turning the loop back into a call of `memcpy`.
            std::hint::black_box(());
        }
        _mm_sfence();
    }

    fn copy<T: Value, const STREAM: bool>(from: &[T], to: &mut [T]) {
        assert_eq!(from.len(), to.len());
        // SAFETY: elements have no padding, and `to` gets the bytes of whole elements. This is
        // handed out only where the processor has AVX2.
        unsafe { by_lines::<STREAM>(from.align_to().1, to.align_to_mut().1) }
    }

    if is_x86_feature_detected!("avx2") {
        vec![copy::<T, false>, copy::<T, true>]
    } else {
        Vec::new()
    }
}
