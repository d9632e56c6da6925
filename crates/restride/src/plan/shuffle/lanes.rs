//! Shuffles within 16-byte lanes. Each window gives each output a part, and the parts are joined.

use std::collections::HashSet;

use smallvec::SmallVec;

use super::{Cells, Design, MOST_OUTPUTS, Networks, cover, outputs_together};
use crate::layout::Dims;
use crate::plan::{Gaps, LINE};

/// The bytes within which every vector unit can shuffle freely.
pub(crate) const LANE: usize = 16;

const WINDOW_COST: usize = 5;
const PICK_COST: usize = 3;
const STORE_COST: usize = 8;

/// Output lanes that are made from the same windows.
#[derive(Clone, Debug)]
pub(crate) struct LaneNetwork {
    /// Where each window starts, from the block's first cell. Each lies between the block's lowest
    /// and highest byte.
    pub windows: Dims<isize>,
    /// The plane of each output, and its offset in the block's part of that plane.
    pub outputs: SmallVec<[(usize, usize); MOST_OUTPUTS]>,
    /// For each output and then each window, the byte that goes to each place, or `NO_PICK`.
    pub picks: Vec<[u8; LANE]>,
}

/// The pick that gives a zero, on every instruction set.
pub(crate) const NO_PICK: u8 = 0x80;

pub(super) fn design(run: &Cells<'_>, budget: &mut usize) -> Option<Design> {
    // A long run of cells that lie far apart would use a few bytes of each line that it reads.
    if run.stride.unsigned_abs() > (2 * run.bytes_of(1)).max(LINE / 2) && run.len > LINE {
        return None;
    }
    let cells = run.for_whole(LANE);
    let bytes = run.offsets(cells, budget)?;
    let last_start = bytes.iter().max()? + 1 - LANE as isize;
    if last_start < *bytes.iter().min()? {
        return None;
    }

    // Outputs share their windows, or each has its own.
    let lanes = cells * run.cell_bytes / LANE;
    let networks = |together: usize| -> Option<Vec<LaneNetwork>> {
        let groups = bytes.chunks(together * LANE).enumerate();
        groups.map(|(group, bytes)| network(bytes, last_start, group * together, lanes)).collect()
    };
    let shared = outputs_together(bytes.len() / LANE);
    let together = networks(shared);
    // Sharing cannot be bettered where each window gives every output a part.
    let dense =
        together.iter().flatten().flat_map(|n| &n.picks).all(|pick| *pick != [NO_PICK; LANE]);
    let apart = (shared > 1 && !(dense && together.is_some())).then(|| networks(1)).flatten();
    let exact = |networks: &Vec<LaneNetwork>| {
        run.chooser.context.gaps == Gaps::Readable || {
            let needed: HashSet<isize> = bytes.iter().copied().collect();
            let mut windows = networks.iter().flat_map(|network| &network.windows);
            windows.all(|&start| (start..start + LANE as isize).all(|byte| needed.contains(&byte)))
        }
    };
    let designs = [together, apart].into_iter().flatten().filter(exact).map(|networks| {
        let each = |n: &LaneNetwork| {
            n.windows.len() * WINDOW_COST + n.picks.len() * PICK_COST + n.outputs.len() * STORE_COST
        };
        let cost = networks.iter().map(each).sum();
        run.design(cells, Networks::Lanes(networks), LANE, cost)
    });
    designs.min_by_key(|design| design.cost)
}

/// The network for the output lanes that need `bytes`. They are numbered from `first`, with
/// `lanes` in each plane.
fn network(bytes: &[isize], last_start: isize, first: usize, lanes: usize) -> Option<LaneNetwork> {
    let (mut windows, count) = cover(bytes, LANE, last_start)?;
    let mut picks = vec![[NO_PICK; LANE]; bytes.len() / LANE * count];
    for (place, &byte) in bytes.iter().enumerate() {
        let window = windows.iter().position(|&start| byte < start + LANE as isize)?;
        picks[place / LANE * count + window][place % LANE] = (byte - windows[window]) as u8;
    }
    windows.resize(count, windows[0]);
    let outputs =
        (first..first + bytes.len() / LANE).map(|lane| (lane / lanes, lane % lanes * LANE));
    Some(LaneNetwork { windows, outputs: outputs.collect(), picks })
}
