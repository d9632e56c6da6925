//! Storing packed runs at places that lie apart. Nothing between them is written, or read.

use super::Isa;
use super::arch::{Vector, with_vector};
use super::moves::{copy_strided, with_mover, with_width};
use super::prefetch::{for_each_scattered, prefetch_span};
use crate::layout::Mask;
use crate::plan::LINE;

/// How far ahead ascending places are asked for: about the latency of memory.
const BYTES_AHEAD: usize = 2048;

/// Packed runs of `len` bytes each. In every method they are readable, and their places are
/// writable and apart from them.
#[derive(Clone, Copy)]
pub(super) struct Runs {
    pub isa: Isa,
    pub from: *const u8,
    pub len: usize,
    pub count: usize,
}

impl Runs {
    /// Stores them at `to + offsets[i]`, in order.
    pub unsafe fn by_table(self, to: *mut u8, offsets: &[isize]) {
        let Self { isa, from, len, .. } = self;
        isa.compiled(
            #[inline(always)]
            // SAFETY: the mover touches only one run on each side.
            || unsafe { with_mover!(len, mover => for_each_scattered(to, offsets, |index, to| mover(from.add(index * len), to))) },
        );
    }

    /// Stores them `stride` bytes apart from `to` on, in order.
    pub unsafe fn by_stride(self, to: *mut u8, stride: isize) {
        let Self { isa, from, len, count } = self;
        // A masked store of a line pays once it takes the place of four plain ones.
        let dense = matches!(len, 1 | 2 | 4 | 8)
            && (len..=LINE / 4).contains(&(stride as usize))
            && (stride as usize).is_multiple_of(len);
        // SAFETY: the caller's contract. The bits are those of the places.
        unsafe {
            if dense && isa.masks_lines() {
                let step = stride as usize / len;
                let (each, span) = (64 / step, 64 / step * stride as usize);
                let bits = (0..each).fold(0u64, |bits, run| bits | 1 << (run * step));
                let (words, rest) = (count / each, bits & !(u64::MAX << (count % each * step)));
                with_width!(len, WIDTH => with_vector!(widest isa, V => {
                    for word in 0..=words {
                        let (from, to) = (from.add(word * each * WIDTH), to.wrapping_add(word * span));
                        V::expand::<WIDTH>(from, if word < words { bits } else { rest }, to);
                    }
                }))
            } else {
                copy_strided(isa, (from, len as isize), (to, stride), len, count);
            }
        }
    }

    /// Stores them where the mask's set bits lie, from number `first` on. Bit 0 stands for `to`.
    pub unsafe fn by_mask(self, to: *mut u8, mask: &Mask, first: usize) {
        with_width!(self.len, WIDTH => with_vector!(widest self.isa, V => {
            let mut from = self.from;
            for (position, bits) in mask.words_of(first, self.count) {
                let to = to.wrapping_add(position * WIDTH);
                prefetch_span(to.wrapping_add(BYTES_AHEAD), 64 * WIDTH);
                // SAFETY: these bits are places, and there is a run for each.
                unsafe { V::expand::<WIDTH>(from, bits, to) };
                from = from.wrapping_add(bits.count_ones() as usize * WIDTH);
            }
        }))
    }
}
