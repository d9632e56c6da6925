//! Running the shuffle networks that the planner designs.

use super::Isa;
use super::arch::{Vector, with_vector};
use super::fill::{Fill, Target};
use super::prefetch::Prefetcher;
use crate::plan::{LANE, Network, Shuffle};

/// Blocks between two reports to the prefetcher.
const STRIP: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stores {
    Plain,
    Streaming,
}

/// # Safety
///
/// As for [`Fill::run`], with the pass's own shuffle. To stream, every run of the target must start
/// on a lane, and a fence must follow.
pub(super) unsafe fn fill(
    isa: Isa,
    fill: &Fill<'_>,
    shuffle: &Shuffle,
    target: Target<'_>,
    stores: Stores,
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
                with_vector!(isa, V => unsafe { panel::<V, $windows, $outputs>(fill, shuffle, network, target, stores, prefetcher) })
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
    stores: Stores,
    prefetcher: &mut Prefetcher<'_>,
) {
    assert!(V::SHUFFLES, "the planner picks no shuffle without an instruction for it");
    let (cell, run, stride) = (fill.cell_bytes(), fill.run_bytes(), shuffle.stride);
    let (block, last) = (shuffle.cells, fill.cells.len() - shuffle.cells);
    // The lanes of a register take neighbouring blocks.
    let turns = fill.cells.len() / (V::LANES * block);
    let (done, from_step, to_step) =
        (turns * V::LANES * block, block as isize * stride, block * cell);
    let windows: [isize; WINDOWS] = std::array::from_fn(|window| network.windows[window]);
    let mut pace = prefetcher.clone();
    // SAFETY: a pick is a lane long. Every block starts at cell `last` or before, so it lies inside
    // the run: its windows are between bytes of the source, and its outputs are bytes of the rows.
    // The caller asks for streaming only where runs start on a lane, as their whole blocks then do.
    unsafe {
        let mut picks = [[V::load_lanes([0; LANE].as_ptr(), [0; LANE].as_ptr()); WINDOWS]; OUTPUTS];
        for (pick, bytes) in picks.as_flattened_mut().iter_mut().zip(&network.picks) {
            *pick = V::load_lanes(bytes.as_ptr(), bytes.as_ptr());
        }
        for first in (0..fill.across.len()).step_by(shuffle.planes) {
            let mut outputs = [target.start; OUTPUTS];
            for (output, &(plane, offset)) in outputs.iter_mut().zip(&network.outputs) {
                *output = output.wrapping_offset(target.rows[first + plane]).wrapping_add(offset);
            }
            for (index, &along) in fill.along.iter().enumerate() {
                let source = fill.source.wrapping_offset(fill.across[first] + along);
                let blocks = Blocks { source, windows, picks: &picks, outputs };
                let (mut from, mut to, mut left) = (0, index * run, turns);
                while left > 0 {
                    let strip = left.min(STRIP);
                    for _ in 0..strip {
                        let made = blocks.make([from, from + from_step]);
                        if stores == Stores::Streaming {
                            blocks.stream(made, [to, to + to_step]);
                        } else {
                            blocks.store(made, [to, to + to_step]);
                        }
                        (from, to) = (
                            from.wrapping_add(V::LANES as isize * from_step),
                            to + V::LANES * to_step,
                        );
                    }
                    left -= strip;
                    pace.advance(strip * OUTPUTS * V::BYTES);
                }
                if done < last + block {
                    let cells = [done.min(last), last];
                    let made =
                        blocks.make([cells[0] as isize * stride, cells[1] as isize * stride]);
                    blocks.store(
                        made,
                        [index * run + cells[0] * cell, index * run + cells[1] * cell],
                    );
                }
            }
        }
    }
    *prefetcher = pace;
}

struct Blocks<'a, V, const WINDOWS: usize, const OUTPUTS: usize> {
    source: *const u8,
    windows: [isize; WINDOWS],
    picks: &'a [[V; WINDOWS]; OUTPUTS],
    outputs: [*mut u8; OUTPUTS],
}

impl<V: Vector, const WINDOWS: usize, const OUTPUTS: usize> Blocks<'_, V, WINDOWS, OUTPUTS> {
    /// Makes one block in each lane, from the given offsets.
    #[inline(always)]
    unsafe fn make(&self, from: [isize; 2]) -> [V; OUTPUTS] {
        let (first, second) =
            (self.source.wrapping_offset(from[0]), self.source.wrapping_offset(from[1]));
        // SAFETY: the caller's blocks lie inside the run.
        unsafe {
            let mut loaded = self.picks[0];
            for (loaded, &window) in loaded.iter_mut().zip(&self.windows) {
                *loaded =
                    V::load_lanes(first.wrapping_offset(window), second.wrapping_offset(window));
            }
            let mut made = [loaded[0]; OUTPUTS];
            for (made, picks) in made.iter_mut().zip(self.picks) {
                *made = loaded[0].shuffle(picks[0]);
                for window in 1..WINDOWS {
                    *made = made.or(loaded[window].shuffle(picks[window]));
                }
            }
            made
        }
    }

    #[inline(always)]
    unsafe fn store(&self, made: [V; OUTPUTS], to: [usize; 2]) {
        for (made, output) in made.iter().zip(self.outputs) {
            // SAFETY: the caller's blocks lie inside the run.
            unsafe { made.store_lanes(output.wrapping_add(to[0]), output.wrapping_add(to[1])) };
        }
    }

    /// Streams block by block, so that each row is written in order and its lanes join into lines.
    #[inline(always)]
    unsafe fn stream(&self, made: [V; OUTPUTS], to: [usize; 2]) {
        for (lane, to) in to.into_iter().enumerate().take(V::LANES) {
            for (made, output) in made.iter().zip(self.outputs) {
                // SAFETY: the caller's blocks lie inside the run, and start on a lane.
                unsafe { made.lane(lane).stream(output.wrapping_add(to)) };
            }
        }
    }
}
