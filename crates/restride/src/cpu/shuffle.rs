//! Running the shuffle networks that the planner designs.

use super::Isa;
use super::arch::{Vector, with_vector};
use super::fill::{Fill, Target};
use super::prefetch::Prefetcher;
use crate::plan::{LANE, Network, Shuffle};

/// Blocks between two reports to the prefetcher.
const STRIP: usize = 16;

/// # Safety
///
/// As for [`Fill::run`], with the pass's own shuffle.
pub(super) unsafe fn fill(
    isa: Isa,
    fill: &Fill<'_>,
    shuffle: &Shuffle,
    target: Target<'_>,
    prefetcher: &mut Prefetcher<'_>,
) {
    assert!(fill.cells.len() >= shuffle.cells, "a run holds at least one block");
    for network in &shuffle.networks {
        macro_rules! sizes {
            ($($windows:literal)*) => {
                match (network.windows.len(), network.outputs.len()) {
                    $(
                        ($windows, 1) => sizes!(@run $windows 1),
                        ($windows, 2) => sizes!(@run $windows 2),
                        ($windows, 3) => sizes!(@run $windows 3),
                        ($windows, 4) => sizes!(@run $windows 4),
                    )*
                    _ => unreachable!("the planner designs only networks that have a kernel"),
                }
            };
            (@run $windows:literal $outputs:literal) => {{
                let prefetcher = &mut *prefetcher;
                // SAFETY: the caller's contract, and the sizes are the network's.
                with_vector!(isa, V => unsafe { panel::<V, $windows, $outputs>(fill, shuffle, network, target, prefetcher) })
            }};
        }
        sizes!(1 2 3 4 6 8 16);
    }
}

#[inline(always)]
unsafe fn panel<V: Vector, const WINDOWS: usize, const OUTPUTS: usize>(
    fill: &Fill<'_>,
    shuffle: &Shuffle,
    network: &Network,
    target: Target<'_>,
    prefetcher: &mut Prefetcher<'_>,
) {
    assert!(V::SHUFFLES, "the planner picks no shuffle without an instruction for it");
    let (cell, run, stride) = (fill.cell_bytes(), fill.run_bytes(), shuffle.stride);
    let (block, last) = (shuffle.cells, fill.cells.len() - shuffle.cells);
    let windows: [isize; WINDOWS] = std::array::from_fn(|window| network.windows[window]);
    // SAFETY: a pick is a lane long. Every block starts at cell `last` or before, so it lies inside
    // the run: its windows are between bytes of the source, and its outputs are bytes of the rows.
    unsafe {
        let mut picks = [[V::load_lanes([0; LANE].as_ptr(), [0; LANE].as_ptr()); WINDOWS]; OUTPUTS];
        for (pick, bytes) in picks.as_flattened_mut().iter_mut().zip(&network.picks) {
            *pick = V::load_lanes(bytes.as_ptr(), bytes.as_ptr());
        }
        for (across, rows) in
            fill.across.chunks(shuffle.planes).zip(target.rows.chunks(shuffle.planes))
        {
            let mut outputs = [target.start; OUTPUTS];
            for (output, &(plane, offset)) in outputs.iter_mut().zip(&network.outputs) {
                *output = output.wrapping_offset(rows[plane]).wrapping_add(offset);
            }
            for (index, &along) in fill.along.iter().enumerate() {
                let source = fill.source.wrapping_offset(across[0] + along);
                let blocks = Blocks { source, windows, picks: &picks, outputs };
                // The lanes of a register take neighbouring blocks.
                let (mut first, mut from, mut to) = (0, 0, index * run);
                let (from_step, to_step) = (block as isize * stride, block * cell);
                while first + (V::LANES - 1) * block <= last {
                    let turns = ((last - first + block) / (V::LANES * block)).min(STRIP);
                    for _ in 0..turns {
                        blocks.make([from, from + from_step], [to, to + to_step]);
                        (from, to) = (
                            from.wrapping_add(V::LANES as isize * from_step),
                            to + V::LANES * to_step,
                        );
                    }
                    first += turns * V::LANES * block;
                    prefetcher.advance(turns * OUTPUTS * V::BYTES);
                }
                if first < last + block {
                    let cells = [first.min(last), last];
                    blocks.make(
                        cells.map(|at| at as isize * stride),
                        cells.map(|at| index * run + at * cell),
                    );
                }
            }
        }
    }
}

struct Blocks<'a, V, const WINDOWS: usize, const OUTPUTS: usize> {
    source: *const u8,
    windows: [isize; WINDOWS],
    picks: &'a [[V; WINDOWS]; OUTPUTS],
    outputs: [*mut u8; OUTPUTS],
}

impl<V: Vector, const WINDOWS: usize, const OUTPUTS: usize> Blocks<'_, V, WINDOWS, OUTPUTS> {
    /// Makes one block in each lane, from and to the given offsets.
    #[inline(always)]
    unsafe fn make(&self, from: [isize; 2], to: [usize; 2]) {
        let (first, second) =
            (self.source.wrapping_offset(from[0]), self.source.wrapping_offset(from[1]));
        // SAFETY: the caller's blocks lie inside the run.
        unsafe {
            let mut loaded = self.picks[0];
            for (loaded, &window) in loaded.iter_mut().zip(&self.windows) {
                *loaded =
                    V::load_lanes(first.wrapping_offset(window), second.wrapping_offset(window));
            }
            for (picks, output) in self.picks.iter().zip(self.outputs) {
                let mut made = loaded[0].shuffle(picks[0]);
                for window in 1..WINDOWS {
                    made = made.or(loaded[window].shuffle(picks[window]));
                }
                made.store_lanes(output.wrapping_add(to[0]), output.wrapping_add(to[1]));
            }
        }
    }
}
