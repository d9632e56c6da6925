//! Running the shuffle networks that the planner designs.

use super::Isa;
use super::arch::{IN_A_LINE, Vector, with_vector};
use super::fill::{Fill, Target};
use super::prefetch::Prefetcher;
use crate::plan::{LANE, LINE, LaneNetwork, Networks, Shuffle};

/// Blocks between two reports to the prefetcher.
const STRIP: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stores {
    Plain,
    Streaming,
}

/// Evaluates an expression with a network's numbers of windows and outputs as constants.
macro_rules! with_sizes {
    ($network:expr, $windows:ident, $outputs:ident => $body:expr) => {
        with_sizes!(@match $network.windows.len(), $windows, [1 2 3 4 6 8 16],
            with_sizes!(@match $network.outputs.len(), $outputs, [1 2 3 4], $body))
    };
    (@match $len:expr, $name:ident, [$($size:literal)*], $body:expr) => {
        match $len {
            $($size => {
                const $name: usize = $size;
                $body
            })*
            _ => unreachable!("the planner designs only networks that have a kernel"),
        }
    };
}
#[cfg(target_arch = "x86_64")]
pub(super) use with_sizes;

/// # Safety
///
/// As for [`Fill::run`], with the pass's own shuffle. To stream, its networks must be of lanes,
/// every run of the target must start on a lane, and a fence must follow.
pub(super) unsafe fn fill(
    isa: Isa,
    fill: &Fill<'_>,
    shuffle: &Shuffle,
    target: Target<'_>,
    stores: Stores,
    prefetcher: &mut Prefetcher<'_>,
) {
    assert!(fill.cells.len() >= shuffle.cells, "a run holds at least one block");
    match (&shuffle.networks, isa) {
        (Networks::Lanes(networks), _) if isa.shuffles() => {
            for network in networks {
                let prefetcher = &mut *prefetcher;
                // SAFETY: the caller's contract, and the sizes are the network's.
                with_sizes!(network, WINDOWS, OUTPUTS => with_vector!(isa, V => unsafe {
                    panel::<V, WINDOWS, OUTPUTS>(fill, shuffle, network, target, stores, prefetcher)
                }));
            }
        }
        #[cfg(target_arch = "x86_64")]
        (Networks::Lines(networks), Isa::Avx512(present)) => {
            for network in networks {
                // SAFETY: the caller's contract.
                unsafe {
                    super::lines::shuffle::fill(
                        present,
                        fill,
                        (shuffle, network),
                        target,
                        prefetcher,
                    )
                };
            }
        }
        _ => unreachable!("the planner picks no shuffle without an instruction for it"),
    }
}

#[inline(always)]
unsafe fn panel<V: Vector, const WINDOWS: usize, const OUTPUTS: usize>(
    fill: &Fill<'_>,
    shuffle: &Shuffle,
    network: &LaneNetwork,
    target: Target<'_>,
    stores: Stores,
    prefetcher: &mut Prefetcher<'_>,
) {
    if const { !V::SHUFFLES } {
        unreachable!("the caller has checked");
    }
    let (cell, run, stride) = (fill.cell_bytes(), fill.run_bytes(), shuffle.stride);
    let (cells, block) = (fill.cells.len(), shuffle.cells);
    let steps = Steps { from: block as isize * stride, to: block * cell };
    // A ragged end overlaps the block before it, which must not have been streamed.
    let ragged = stores == Stores::Streaming && !cells.is_multiple_of(block);
    let whole = cells / block - usize::from(ragged);
    let windows: [isize; WINDOWS] = std::array::from_fn(|window| network.windows[window]);
    let mut pace = prefetcher.clone();
    // SAFETY: a pick is a lane long. The last blocks are pulled back, so every block lies inside
    // the run: its windows are between bytes of the source, and its outputs are bytes of the rows.
    // The caller asks for streaming only where runs start on a lane, as their whole blocks then do.
    unsafe {
        let mut picks = [[V::load([0; LINE].as_ptr()); WINDOWS]; OUTPUTS];
        for (pick, bytes) in picks.as_flattened_mut().iter_mut().zip(&network.picks) {
            *pick = V::load_lanes(|_| bytes.as_ptr());
        }
        for first in (0..fill.across.len()).step_by(shuffle.planes) {
            let mut outputs = [target.start; OUTPUTS];
            for (output, &(plane, offset)) in outputs.iter_mut().zip(&network.outputs) {
                *output = output.wrapping_offset(target.rows[first + plane]).wrapping_add(offset);
            }
            // Each output's lanes follow each other, and all reach the end of a line together.
            let by_lines = steps.to == LANE
                && outputs.iter().all(|output| output.addr() % LINE == outputs[0].addr() % LINE);
            for (index, &along) in fill.along.iter().enumerate() {
                let source = fill.source.wrapping_offset(fill.across[first] + along);
                let outputs = outputs.map(|output| output.wrapping_add(index * run));
                let blocks = Blocks { source, windows, picks: &picks, outputs, steps };
                let mut done = match stores {
                    Stores::Streaming if by_lines => blocks.stream_lines(whole, &mut pace),
                    Stores::Streaming => blocks.by_turns(
                        whole,
                        &mut pace,
                        #[inline(always)]
                        |made, at| blocks.stream(made, at, V::LANES),
                    ),
                    Stores::Plain if steps.to == LANE => blocks.by_turns(
                        whole,
                        &mut pace,
                        #[inline(always)]
                        |made, at| {
                            for (made, output) in made.iter().zip(outputs) {
                                made.store(output.add(at));
                            }
                        },
                    ),
                    Stores::Plain => blocks.by_turns(
                        whole,
                        &mut pace,
                        #[inline(always)]
                        |made, at| blocks.store(made, |lane| at + lane * steps.to),
                    ),
                };
                while done * block < cells {
                    let cell_of = |lane: usize| ((done + lane) * block).min(cells - block);
                    let made = blocks.make(|lane| cell_of(lane) as isize * stride);
                    blocks.store(made, |lane| cell_of(lane) * cell);
                    done += V::LANES;
                }
            }
        }
    }
    *prefetcher = pace;
}

/// The bytes from one block to the next.
#[derive(Clone, Copy)]
struct Steps {
    from: isize,
    to: usize,
}

/// The blocks of one run. The lanes of a register take neighbouring blocks.
struct Blocks<'a, V, const WINDOWS: usize, const OUTPUTS: usize> {
    source: *const u8,
    windows: [isize; WINDOWS],
    picks: &'a [[V; WINDOWS]; OUTPUTS],
    outputs: [*mut u8; OUTPUTS],
    steps: Steps,
}

impl<V: Vector, const WINDOWS: usize, const OUTPUTS: usize> Blocks<'_, V, WINDOWS, OUTPUTS> {
    /// Makes as many of `count` blocks as fill whole registers, and returns how many that is. `put`
    /// is given each register's worth, and how far along the outputs it goes.
    #[inline(always)]
    unsafe fn by_turns(
        &self,
        count: usize,
        pace: &mut Prefetcher<'_>,
        put: impl Fn([V; OUTPUTS], usize),
    ) -> usize {
        let (steps, mut from, mut to, mut left) = (self.steps, 0isize, 0, count / V::LANES);
        while left > 0 {
            let strip = left.min(STRIP);
            for _ in 0..strip {
                // SAFETY: the caller's blocks lie inside the run.
                put(unsafe { self.make(|lane| from + lane as isize * steps.from) }, to);
                from = from.wrapping_add(steps.from.wrapping_mul(V::LANES as isize));
                to += V::LANES * steps.to;
            }
            pace.advance(strip * OUTPUTS * V::BYTES);
            left -= strip;
        }
        count - count % V::LANES
    }

    /// Streams `count` blocks of one lane an output, finishing each line before it starts the next
    /// output's. Unfinished lines at the same place in their pages would push each other out.
    #[inline(always)]
    unsafe fn stream_lines(&self, count: usize, pace: &mut Prefetcher<'_>) -> usize {
        let mut block = 0;
        while block < count {
            let lines = ((count - block) / IN_A_LINE).min(STRIP / 2);
            // SAFETY: the caller's blocks lie inside the run and start on a lane, at the same place
            // in every output's line.
            unsafe {
                if lines == 0 || !self.outputs[0].add(block * LANE).addr().is_multiple_of(LINE) {
                    self.stream(self.make(|_| block as isize * self.steps.from), block * LANE, 1);
                    block += 1;
                    continue;
                }
                for _ in 0..lines {
                    let mut line = [self.make_from(block); IN_A_LINE];
                    for (part, made) in (1..IN_A_LINE / V::LANES).zip(&mut line[1..]) {
                        *made = self.make_from(block + part * V::LANES);
                    }
                    for (index, output) in self.outputs.iter().enumerate() {
                        for (part, made) in line[..IN_A_LINE / V::LANES].iter().enumerate() {
                            made[index].stream(output.add(block * LANE + part * V::BYTES));
                        }
                    }
                    block += IN_A_LINE;
                }
            }
            pace.advance(lines * OUTPUTS * LINE);
        }
        count
    }

    /// Makes a register's worth of blocks, from number `block` on.
    #[inline(always)]
    unsafe fn make_from(&self, block: usize) -> [V; OUTPUTS] {
        // SAFETY: the caller's blocks lie inside the run.
        unsafe { self.make(|lane| (block + lane) as isize * self.steps.from) }
    }

    /// Makes one block in each lane, from the given offsets.
    #[inline(always)]
    unsafe fn make(&self, from: impl Fn(usize) -> isize) -> [V; OUTPUTS] {
        // SAFETY: the caller's blocks lie inside the run.
        unsafe {
            let mut loaded = self.picks[0];
            for (loaded, &window) in loaded.iter_mut().zip(&self.windows) {
                *loaded = V::load_lanes(|lane| self.source.wrapping_offset(from(lane) + window));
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
    unsafe fn store(&self, made: [V; OUTPUTS], to: impl Fn(usize) -> usize) {
        for (made, output) in made.iter().zip(self.outputs) {
            // SAFETY: the caller's blocks lie inside the run.
            unsafe { made.store_lanes(|lane| output.wrapping_add(to(lane))) };
        }
    }

    /// Streams block by block, so that each row is written in order and its lanes join into lines.
    #[inline(always)]
    unsafe fn stream(&self, made: [V; OUTPUTS], at: usize, lanes: usize) {
        for lane in 0..lanes {
            for (made, output) in made.iter().zip(self.outputs) {
                // SAFETY: the caller's blocks lie inside the run, and start on a lane.
                unsafe { made.lane(lane).stream(output.add(at + lane * self.steps.to)) };
            }
        }
    }
}
