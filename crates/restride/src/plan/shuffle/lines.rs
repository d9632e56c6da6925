//! Shuffles of whole cache lines. One permute picks from a pair of windows.
//!
//! Loads and stores are masked to the block's own bytes, so a block may have any size, and nothing
//! is read between its elements.

use super::{Cells, Design, MOST_OUTPUTS, Networks, WINDOW_COUNTS, cover, outputs_together};
use crate::plan::LINE;

const WINDOW_COST: usize = 15;
const PAIR_COST: usize = 12;
const STORE_COST: usize = 22;

const MOST_PAIRS: usize = WINDOW_COUNTS[WINDOW_COUNTS.len() - 1] / 2;

/// Output lines that are made from the same windows.
#[derive(Clone, Debug)]
pub(crate) struct LineNetwork {
    pub windows: Vec<Window>,
    pub outputs: Vec<Output>,
}

#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
pub(crate) struct Window {
    /// From the block's first cell.
    pub start: isize,
    /// A bit for each byte that the network uses.
    pub needed: u64,
}

#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
pub(crate) struct Output {
    pub plane: usize,
    /// In the block's part of its plane.
    pub offset: usize,
    /// A bit for each of its bytes.
    pub filled: u64,
    /// For each of its bytes, the place in a pair of windows that it comes from.
    pub picks: [u8; LINE],
    /// For each pair, a bit for each byte that comes from there.
    pub from_pair: [u64; MOST_PAIRS],
}

pub(super) fn design(run: &Cells<'_>, budget: &mut usize) -> Option<Design> {
    let whole = run.for_whole(LINE);
    let mut best = of_blocks(run, whole, budget);
    if best.as_ref().is_some_and(|design| design.shuffle.is_whole) {
        return best;
    }
    // As many cells as fit in one line of each plane, or in a few.
    let mut last = 0;
    for lines in 1..=(MOST_OUTPUTS / run.planes).max(1) {
        let cells = (lines * LINE / run.cell_bytes.max(1)).clamp(1, run.len);
        if cells != whole && cells != std::mem::replace(&mut last, cells) {
            let designs = best.into_iter().chain(of_blocks(run, cells, budget));
            best = designs.min_by_key(|design| design.cost);
        }
    }
    best
}

fn of_blocks(run: &Cells<'_>, cells: usize, budget: &mut usize) -> Option<Design> {
    let bytes = run.offsets(cells, budget)?;
    let planes = bytes.chunks(cells * run.cell_bytes).enumerate();
    let parts: Vec<Part<'_>> = planes
        .flat_map(|(plane, bytes)| {
            let lines = bytes.chunks(LINE).enumerate();
            lines.map(move |(line, bytes)| Part { plane, offset: line * LINE, bytes })
        })
        .collect();
    let networks: Option<Vec<LineNetwork>> =
        parts.chunks(outputs_together(parts.len())).map(network).collect();
    let each = |LineNetwork { windows, outputs }: &LineNetwork| {
        let output = windows.len().div_ceil(2) * PAIR_COST + STORE_COST;
        windows.len() * WINDOW_COST + outputs.len() * output
    };
    let cost = networks.as_ref()?.iter().map(each).sum();
    Some(run.design(cells, Networks::Lines(networks?), LINE, cost))
}

/// An output's place, and where its bytes come from.
struct Part<'a> {
    plane: usize,
    offset: usize,
    bytes: &'a [isize],
}

fn network(parts: &[Part<'_>]) -> Option<LineNetwork> {
    let bytes: Vec<isize> = parts.iter().flat_map(|part| part.bytes).copied().collect();
    let (starts, count) = cover(&bytes, LINE, isize::MAX)?;
    let mut windows: Vec<Window> =
        starts.iter().map(|&start| Window { start, needed: 0 }).collect();
    let output = |&Part { plane, offset, bytes }: &Part<'_>| {
        let (mut picks, mut from_pair) = ([0; LINE], [0; MOST_PAIRS]);
        for (place, &byte) in bytes.iter().enumerate() {
            let window = starts.partition_point(|&start| start <= byte) - 1;
            let inside = byte.abs_diff(starts[window]);
            windows[window].needed |= 1 << inside;
            picks[place] = (window % 2 * LINE + inside) as u8;
            from_pair[window / 2] |= 1 << place;
        }
        Output { plane, offset, filled: u64::MAX >> (LINE - bytes.len()), picks, from_pair }
    };
    let outputs = parts.iter().map(output).collect();
    windows.resize(count, Window { start: starts[0], needed: 0 });
    Some(LineNetwork { windows, outputs })
}
