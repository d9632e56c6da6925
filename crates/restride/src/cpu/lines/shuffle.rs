//! Running shuffle networks on whole lines, into a panel or straight out to memory.

use std::array;

use super::writer::{Head, Writer};
use crate::cpu::arch::{Avx512, Vector};
use crate::cpu::block::Block;
use crate::cpu::fill::{Fill, Target};
use crate::cpu::prefetch::Prefetcher;
use crate::cpu::scratch::Line;
use crate::cpu::shuffle::with_sizes;
use crate::cpu::stream::Seams;
use crate::machine::HasAvx512;
use crate::plan::{LINE, LineNetwork, Shuffle};

/// # Safety
///
/// As for [`Fill::run`], with the pass's own shuffle and one of its networks.
pub(in crate::cpu) unsafe fn fill(
    present: HasAvx512,
    fill: &Fill<'_>,
    (shuffle, network): (&Shuffle, &LineNetwork),
    target: Target<'_>,
    prefetcher: &mut Prefetcher<'_>,
) {
    with_sizes!(network, WINDOWS, OUTPUTS => present.run(
        #[inline(always)]
        // SAFETY: the caller's contract, and the sizes are the network's.
        || unsafe { Tables::<WINDOWS, OUTPUTS>::of(network).fill(fill, shuffle, network, target, prefetcher) },
    ))
}

/// # Safety
///
/// As for [`fill`], with the block's rows as the target. The network must be the only one, and make
/// whole lines: all of one plane, or one of each. The seams must be finished while the rows are
/// still writable.
pub(super) unsafe fn stream(
    present: HasAvx512,
    fill: &Fill<'_>,
    (shuffle, network): (&Shuffle, &LineNetwork),
    block: &Block<'_>,
    seams: &mut Seams,
    prefetcher: &mut Prefetcher<'_>,
) {
    with_sizes!(network, WINDOWS, OUTPUTS => present.run(
        #[inline(always)]
        // SAFETY: the caller's contract, and the sizes are the network's.
        || unsafe {
            let tables = Tables::<WINDOWS, OUTPUTS>::of(network);
            if OUTPUTS > 1 && shuffle.planes == 1 {
                tables.stream::<1>(fill, shuffle, block, seams, prefetcher)
            } else {
                tables.stream::<OUTPUTS>(fill, shuffle, block, seams, prefetcher)
            }
        },
    ))
}

/// The fewest cells that reach the start of a line from `start`, or come as near as any can. A block
/// of whole lines has at least so many, and a first step of that length aligns the stores after it.
#[inline(always)]
fn cells_to_a_line(start: *mut u8, cell: usize) -> usize {
    let twos = cell.trailing_zeros().min(LINE.ilog2());
    let odd = cell >> twos;
    // An odd number is its own inverse modulo 8, and one step of Newton's method makes that 64.
    let inverse = odd.wrapping_mul(2usize.wrapping_sub(odd.wrapping_mul(odd)));
    let cells = (start.addr().wrapping_neg() >> twos).wrapping_mul(inverse);
    cells.wrapping_sub(1) % (LINE >> twos) + 1
}

/// A network, in registers as far as they go.
struct Tables<const WINDOWS: usize, const OUTPUTS: usize> {
    starts: [isize; WINDOWS],
    needed: [u64; WINDOWS],
    picks: [Avx512; OUTPUTS],
    from_pair: [[u64; 8]; OUTPUTS],
}

impl<const WINDOWS: usize, const OUTPUTS: usize> Tables<WINDOWS, OUTPUTS> {
    #[inline(always)]
    unsafe fn of(network: &LineNetwork) -> Self {
        let (windows, outputs) = (&network.windows[..WINDOWS], &network.outputs[..OUTPUTS]);
        // SAFETY: the picks are a line long.
        let mut picks = [unsafe { Avx512::load(outputs[0].picks.as_ptr()) }; OUTPUTS];
        for (picks, output) in picks.iter_mut().zip(outputs) {
            // SAFETY: as above.
            *picks = unsafe { Avx512::load(output.picks.as_ptr()) };
        }
        Self {
            starts: array::from_fn(|window| windows[window].start),
            needed: array::from_fn(|window| windows[window].needed),
            picks,
            from_pair: array::from_fn(|output| outputs[output].from_pair),
        }
    }

    /// Makes the block whose first cell is at `from`.
    #[inline(always)]
    unsafe fn make(&self, from: *const u8) -> [Avx512; OUTPUTS] {
        // SAFETY: only the bytes of the caller's block are loaded.
        unsafe {
            let mut windows = [self.picks[0]; WINDOWS];
            for (index, window) in windows.iter_mut().enumerate() {
                let start = from.wrapping_offset(self.starts[index]);
                *window = Avx512::load_some(start, self.needed[index]);
            }
            let mut made = self.picks;
            for (made, from_pair) in made.iter_mut().zip(&self.from_pair) {
                let picks = *made;
                for pair in 0..WINDOWS.div_ceil(2) {
                    let part = match windows.get(2 * pair + 1) {
                        Some(&second) => windows[2 * pair].permute_with(second, picks),
                        None => windows[2 * pair].permute(picks),
                    };
                    *made = if pair == 0 { part } else { made.with(from_pair[pair], part) };
                }
            }
            made
        }
    }

    #[inline(always)]
    unsafe fn fill(
        &self,
        fill: &Fill<'_>,
        shuffle: &Shuffle,
        network: &LineNetwork,
        target: Target<'_>,
        prefetcher: &mut Prefetcher<'_>,
    ) {
        let (cell, run, stride) = (fill.cell_bytes(), fill.run_bytes(), shuffle.stride);
        let last = fill.cells.len().checked_sub(shuffle.cells).expect("a run holds a block");
        let outputs: [_; OUTPUTS] = array::from_fn(|output| &network.outputs[output]);
        let filled = outputs.map(|output| output.filled);
        let progress = filled.iter().map(|bits| bits.count_ones() as usize).sum();
        let mut pace = prefetcher.clone();
        for first in (0..fill.across.len()).step_by(shuffle.planes) {
            let rows = outputs.map(|output| {
                target
                    .start
                    .wrapping_offset(target.rows[first + output.plane])
                    .wrapping_add(output.offset)
            });
            for (index, &along) in fill.along.iter().enumerate() {
                let (source, mut at) = (fill.source.wrapping_offset(fill.across[first] + along), 0);
                // Only a single network of whole lines may choose its own steps.
                let aligns = shuffle.is_whole && last >= 8 * shuffle.cells;
                let mut step = match aligns {
                    true => cells_to_a_line(rows[0].wrapping_add(index * run), cell),
                    false => shuffle.cells,
                };
                loop {
                    // SAFETY: the last block is pulled back, so every block lies inside the run.
                    unsafe {
                        let made = self.make(source.wrapping_offset(at as isize * stride));
                        for output in 0..OUTPUTS {
                            let to = rows[output].add(index * run + at * cell);
                            made[output].store_some(to, filled[output]);
                        }
                    }
                    pace.advance(progress);
                    if at == last {
                        break;
                    }
                    (at, step) = (last.min(at + step), shuffle.cells);
                }
            }
        }
        *prefetcher = pace;
    }

    #[inline(always)]
    unsafe fn stream<const PLANES: usize>(
        &self,
        fill: &Fill<'_>,
        shuffle: &Shuffle,
        block: &Block<'_>,
        seams: &mut Seams,
        prefetcher: &mut Prefetcher<'_>,
    ) {
        assert_eq!(shuffle.planes, PLANES);
        let (cells, stride, in_plane) = (fill.cells.len(), shuffle.stride, OUTPUTS / PLANES * LINE);
        let last = cells.checked_sub(shuffle.cells).expect("a run holds a block");
        let (blocks, rest) = (cells / shuffle.cells, cells % shuffle.cells * fill.cell_bytes());
        let step = stride.wrapping_mul(shuffle.cells as isize);
        let (mut pace, mut heads) = (prefetcher.clone(), [Head::uninit(); PLANES]);
        let heads = heads.as_mut_ptr();
        for first in (0..fill.across.len()).step_by(PLANES) {
            // SAFETY: every block lies inside its run, and the runs make up the rows.
            unsafe {
                let row = block.first_row + first;
                let to = |plane: usize| block.target.wrapping_offset(block.rows[first + plane]);
                let mut writers = [Writer::open(seams, row, to(0), heads); PLANES];
                for (plane, writer) in writers.iter_mut().enumerate().skip(1) {
                    *writer = Writer::open(seams, row + plane, to(plane), heads.add(plane));
                }
                for &along in fill.along {
                    let source = fill.source.wrapping_offset(fill.across[first] + along);
                    let mut from = source;
                    for _ in 0..blocks {
                        let made = self.make(from);
                        for output in 0..OUTPUTS {
                            writers[output % PLANES].write(made[output]);
                        }
                        pace.advance(OUTPUTS * LINE);
                        from = from.wrapping_offset(step);
                    }
                    if rest > 0 {
                        // The run's last block, less what the one before it has written.
                        let made = self.make(source.wrapping_offset(last as isize * stride));
                        let mut room = [Line([0; LINE]); OUTPUTS];
                        let room = room.as_mut_ptr().cast::<u8>();
                        for (output, made) in made.iter().enumerate() {
                            made.store(room.add(output * LINE));
                        }
                        for (plane, writer) in writers.iter_mut().enumerate() {
                            let from = room.add((plane + 1) * in_plane - rest);
                            for done in (0..rest).step_by(LINE) {
                                let count = LINE.min(rest - done);
                                writer
                                    .write_first(Avx512::load_first(from.add(done), count), count);
                            }
                        }
                    }
                }
                for (plane, writer) in writers.into_iter().enumerate() {
                    writer.close(seams, row + plane);
                }
            }
        }
        *prefetcher = pace;
    }
}
