//! Transposition of 1- and 2-byte units that have gaps between them, as in `a[:, ::2].T`.
//!
//! Shuffles close up a block of the source in a buffer on the stack, and the ordinary transposition
//! takes it from there.

use std::mem::MaybeUninit;

use super::arch::{Vector, with_vector};
use super::fill::{Fill, Target};
use super::prefetch::Prefetcher;
use super::scratch::Line;
use super::{Isa, gather, transpose};
use crate::plan::{LANE, LINE, Packer, Split, square_side};

/// A block has this many source rows, each closed up to a line.
const HEIGHT: usize = 64;
/// The last block each way may be half as large again.
const MOST: usize = HEIGHT * 3 / 2;
const PITCH: usize = LINE * 3 / 2;

const fn multiples<const COUNT: usize>(of: usize) -> [isize; COUNT] {
    let (mut table, mut index) = ([0; COUNT], 0);
    while index < COUNT {
        table[index] = (index * of) as isize;
        index += 1;
    }
    table
}

/// A closed-up block's offsets along, and across for each width.
static ALONG: [isize; MOST] = multiples(PITCH);
static ACROSS: [[isize; PITCH]; 2] = [multiples(1), multiples(2)];

/// # Safety
///
/// As for [`Fill::run`]. In each group of `segment` rows, a row's units lie as the packer has them after the
/// last row's, and the gaps between them are readable.
pub(super) unsafe fn fill(
    isa: Isa,
    fill: &Fill<'_>,
    segment: usize,
    packer: &Packer,
    target: Target<'_>,
    prefetcher: &mut Prefetcher<'_>,
) {
    let (width, segment) = (fill.run_bytes(), segment.min(fill.across.len()));
    if segment.min(fill.along.len()) < square_side(width) {
        // SAFETY: the caller's contract.
        return unsafe { gather::columns(isa, fill, target, prefetcher) };
    }
    assert!(
        fill.across.len().is_multiple_of(segment),
        "a panel holds whole segments, or part of one"
    );
    let mut block = MaybeUninit::<[Line; MOST * PITCH / LINE]>::uninit();
    let block = block.as_mut_ptr().cast::<u8>();
    let (down, over) = (Split::by(fill.along.len(), HEIGHT), Split::by(segment, LINE / width));
    for (across, rows) in fill.across.chunks(segment).zip(target.rows.chunks(segment)) {
        for (y, x) in down.pieces().flat_map(|y| over.pieces().map(move |x| (y.clone(), x))) {
            let source = fill.source.wrapping_offset(across[x.start]);
            let (start, count) = (target.start.wrapping_add(y.start * width), x.len());
            let (along, target) = (&fill.along[y], Target { start, rows: &rows[x] });
            let closed_up = Fill {
                readable_end: None,
                pass: fill.pass,
                source: block,
                across: &ACROSS[width - 1][..count],
                along: &ALONG[..along.len()],
                upcoming: None,
                cells: fill.cells.clone(),
                first_run: 0,
                picks: 0..0,
            };
            // SAFETY: a piece has at least a square's side, which is a lane of units, and the block
            // has room for the largest. It then holds all the units that `closed_up` names.
            unsafe {
                match packer.reach.div_ceil(LANE) {
                    2 => with_vector!(isa, V => packer.pack::<V, 2>(source, along, count, block)),
                    3 => with_vector!(isa, V => packer.pack::<V, 3>(source, along, count, block)),
                    _ => with_vector!(isa, V => packer.pack::<V, 4>(source, along, count, block)),
                }
                transpose::fill(isa, &closed_up, count, target, prefetcher);
            }
        }
    }
}

impl Packer {
    /// Closes up `count` units from each `source + along[i]` on, as row `i` of the block.
    #[inline(always)]
    unsafe fn pack<V: Vector, const WINDOWS: usize>(
        &self,
        source: *const u8,
        along: &[isize],
        count: usize,
        block: *mut u8,
    ) {
        let (units, last) = (LANE / self.width, self.window(WINDOWS - 1));
        // SAFETY: a lane that would pass the row's last unit is pulled back to end with it, so each
        // window lies among the row's units and their gaps, and each store in the block's row.
        unsafe {
            let mut picks = [V::load_lanes(|_| self.picks[0].as_ptr()); WINDOWS];
            for (picks, bytes) in picks.iter_mut().zip(&self.picks) {
                *picks = V::load_lanes(|_| bytes.as_ptr());
            }
            for first in (0..count).step_by(units * V::LANES) {
                let firsts = [0, 1].map(|lane| (first + lane * units).min(count - units));
                let from = firsts.map(|unit| source.wrapping_add(unit * self.apart));
                let to = firsts.map(|unit| block.add(unit * self.width));
                for (index, &row) in along.iter().enumerate() {
                    let mut lanes = V::load_lanes(|lane| from[lane].wrapping_offset(row).add(last))
                        .shuffle(picks[WINDOWS - 1]);
                    for (window, &picks) in picks[..WINDOWS - 1].iter().enumerate() {
                        let at = |lane: usize| from[lane].wrapping_offset(row).add(window * LANE);
                        lanes = lanes.or(V::load_lanes(at).shuffle(picks));
                    }
                    lanes.store_lanes(|lane| to[lane].add(index * PITCH));
                }
            }
        }
    }
}
