//! Keeping the cells that a mask picks, a lane at a time and without a branch on the mask.

use super::Isa;
use super::arch::{Vector, with_vector};
use super::fill::{Fill, Target};
use super::moves::{copy_bytes, with_width};
use super::prefetch::prefetch_span;
use crate::layout::Mask;
use crate::plan::LANE;

/// How far ahead the source is requested. Where a tile starts is only known from the mask.
const AHEAD: usize = 4096;

/// For each value of a few mask bits, the picks that bring their cells to the front.
const fn picks<const WIDTH: usize, const VALUES: usize>() -> [[u8; LANE]; VALUES] {
    let mut table = [[0; LANE]; VALUES];
    let mut bits = 0;
    while bits < VALUES {
        let (mut byte, mut kept) = (0, 0);
        while byte < LANE {
            if bits >> (byte / WIDTH) & 1 == 1 {
                table[bits][kept] = byte as u8;
                kept += 1;
            }
            byte += 1;
        }
        bits += 1;
    }
    table
}

/// # Safety
///
/// As for [`Fill::run`]. Each run starts at the cell of the mask's bit 0, and every cell between
/// those that it picks is readable.
pub(super) unsafe fn fill(
    isa: Isa,
    fill: &Fill<'_>,
    mask: &Mask,
    first: usize,
    target: Target<'_>,
) {
    #[cfg(target_arch = "x86_64")]
    if let Isa::Avx512(present) = isa {
        return fill.for_each_run(target, |from, mut to| {
            with_width!(fill.cell_bytes(), WIDTH => present.run(#[inline(always)] || {
                for (position, bits) in mask.words_of(first + fill.cells.start, fill.cells.len()) {
                    let cells = from.wrapping_add(position * WIDTH);
                    prefetch_span(cells.wrapping_add(AHEAD), 64 * WIDTH);
                    // SAFETY: these bits are picked cells, and each has its place in the run.
                    unsafe { super::arch::Avx512::compress::<WIDTH>(cells, bits, to) };
                    to = to.wrapping_add(bits.count_ones() as usize * WIDTH);
                }
            }))
        });
    }
    let (start, last) =
        (mask.select(first + fill.cells.start), mask.select(first + fill.cells.end - 1));
    let run = Run { words: mask.words(), start, last, count: fill.cells.len() };
    // SAFETY: the caller's contract.
    fill.for_each_run(target, |from, to| unsafe {
        with_width!(fill.cell_bytes(), WIDTH => {
            // A lane of bytes is done by halves, to keep the table small.
            const VALUES: usize = if WIDTH == 1 { 256 } else { 1 << (LANE / WIDTH) };
            with_vector!(isa, V => run.compress::<<V as Vector>::Lane, WIDTH, VALUES>(from, to))
        })
    });
}

/// `count` set bits, from bit `start` to bit `last`.
#[derive(Clone, Copy)]
struct Run<'a> {
    words: &'a [u64],
    start: usize,
    last: usize,
    count: usize,
}

impl Run<'_> {
    #[inline(always)]
    unsafe fn compress<V: Vector, const WIDTH: usize, const VALUES: usize>(
        self,
        from: *const u8,
        to: *mut u8,
    ) {
        let (picks, group) = (const { &picks::<WIDTH, VALUES>() }, VALUES.ilog2() as usize);
        let lane = LANE / WIDTH;
        let mut done = 0;
        for word in self.start / 64..=self.last / 64 {
            let (mut bits, cells) = (self.words[word], from.wrapping_add(word * 64 * WIDTH));
            prefetch_span(cells.wrapping_add(AHEAD), 64 * WIDTH);
            // A lane is loaded and stored whole, so it needs room on both sides.
            let inside = word * 64 >= self.start && word * 64 + 64 + lane <= self.last;
            if inside && done + bits.count_ones() as usize + lane <= self.count {
                if bits == u64::MAX {
                    // SAFETY: all 64 cells are picked, and have their places in the run.
                    unsafe { copy_bytes(cells, to.add(done * WIDTH), 64 * WIDTH) };
                    done += 64;
                    continue;
                }
                for cell in (0..64).step_by(group) {
                    let kept = (bits >> cell) as usize % VALUES;
                    // SAFETY: the load lies between picked cells, and the store inside the run.
                    unsafe {
                        V::load(cells.add(cell * WIDTH))
                            .shuffle(V::load(picks[kept].as_ptr()))
                            .store(to.add(done * WIDTH))
                    };
                    done += kept.count_ones() as usize;
                }
                continue;
            }
            bits &= u64::MAX << self.start.saturating_sub(word * 64);
            while bits != 0 && done < self.count {
                // SAFETY: this is a picked cell, and its place in the run.
                unsafe {
                    copy_bytes(
                        cells.wrapping_add(bits.trailing_zeros() as usize * WIDTH),
                        to.add(done * WIDTH),
                        WIDTH,
                    )
                };
                (bits, done) = (bits & (bits - 1), done + 1);
            }
        }
    }
}
