//! The programs of the jobs that ran last. A training step copies the same few layouts over and over, and
//! planning one takes longer than the GPU does for megabytes.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::launch::launch_shifted;
use super::plan::{Bound, DeviceJob, Effect, Limits};
use super::program::Program;
use super::runtime::lock;
use super::{Stream, VECTOR};
use crate::element::Op;
use crate::{Chain, Result};

const KEPT: usize = 64;

/// The one that ran last comes first.
static RECENT: Mutex<VecDeque<Arc<Entry>>> = Mutex::new(VecDeque::new());

/// A job's programs, and all that they depend on. The destination comes first in each pair.
struct Entry {
    chains: [Chain; 2],
    starts: [u64; 2],
    rest: Rest,
    programs: Vec<Program>,
}

#[derive(PartialEq)]
struct Rest {
    /// How far each first element lies past the start of a vector.
    skews: [u64; 2],
    /// How many bytes a vector may read past the source's last element.
    slack: u64,
    adds: bool,
    limits: Limits,
}

/// Launches the passes of a job, which are planned unless an earlier one differed only in its addresses.
///
/// # Safety
///
/// The chains must be valid for their memory in this stream's order, and be apart. They must have one
/// shape and the types that the effect needs, and the destination must reach no element twice.
pub(super) unsafe fn run(
    from: &Bound,
    to: &Bound,
    effect: Effect<'_>,
    stream: &Stream,
) -> Result<()> {
    let starts = [to, from]
        .map(|it| it.memory.start.wrapping_add_signed(it.chain.layout.map().offset as i64));
    let entry = entry_for([to, from], starts, effect);
    let shifts = [0, 1].map(|side| starts[side].wrapping_sub(entry.starts[side]));
    // SAFETY: with these shifts, the programs are those of the caller's job.
    entry.programs.iter().try_for_each(|program| unsafe { launch_shifted(program, shifts, stream) })
}

fn entry_for([to, from]: [&Bound; 2], starts: [u64; 2], effect: Effect<'_>) -> Arc<Entry> {
    let end = from.memory.start.wrapping_add_signed(from.chain.byte_range().end as i64);
    let rest = Rest {
        skews: starts.map(|start| start % VECTOR as u64),
        slack: from.memory.end.saturating_sub(end).min(VECTOR as u64),
        adds: effect == Effect::Add,
        limits: Limits::current(),
    };
    // Only strides are kept, so that no index array outlives its view.
    let is_strided = |it: &Bound| it.chain.layout.map().terms.is_empty();
    let is_kept = !matches!(effect, Effect::Expression(..))
        && is_strided(to)
        && is_strided(from)
        && from.chain.ops.iter().all(Op::is_light);
    let is_alike = |(kept, Bound { chain, .. }): (&Chain, &Bound)| {
        kept.source == chain.source
            && kept.size() == chain.size()
            && kept.layout.map().digits == chain.layout.map().digits
            && Op::are_same(&kept.ops, &chain.ops)
    };
    if is_kept {
        let mut recent = lock(&RECENT);
        let fits = |entry: &Arc<Entry>| {
            entry.rest == rest && entry.chains.iter().zip([to, from]).all(is_alike)
        };
        if let Some(at) = recent.iter().position(fits) {
            recent.make_contiguous()[..=at].rotate_right(1);
            return recent[0].clone();
        }
    }
    let programs = DeviceJob::new(from, to, effect).map_or_else(Vec::new, |job| {
        job.passes().iter().map(|pass| Program::of_pass(&job, pass, &[])).collect()
    });
    let entry =
        Arc::new(Entry { chains: [to, from].map(|it| bare(&it.chain)), starts, rest, programs });
    if is_kept {
        let mut recent = lock(&RECENT);
        recent.truncate(KEPT - 1);
        recent.push_front(entry.clone());
    }
    entry
}

/// A chain without the indices that its layout keeps to tell of repeats.
fn bare(chain: &Chain) -> Chain {
    let mut chain = chain.clone();
    chain.layouts_mut().for_each(|layout| layout.assume_distinct());
    chain
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DType;
    use crate::cuda::samples::packed;

    #[test]
    fn a_plan_serves_again_where_only_whole_vectors_lie_between_the_addresses() {
        let entry = |rows: usize, source: u64, room: u64| {
            let bound = |chain: Chain, start: u64, room: u64| Bound {
                memory: start..start + chain.byte_range().end as u64 + room,
                chain,
            };
            let to = bound(packed(DType::U8, &[977, rows]), 1 << 40, 0);
            let from = bound(packed(DType::U8, &[rows, 977]).transpose(), source, room);
            entry_for([&to, &from], [1 << 40, source], Effect::Copy)
        };
        let first = entry(31, 4096, 0);
        assert!(Arc::ptr_eq(&first, &entry(31, 8192 + 16, 0)));
        for other in [entry(33, 4096, 0), entry(31, 4097, 0), entry(31, 4096, 16)] {
            assert!(!Arc::ptr_eq(&first, &other));
        }
    }
}
