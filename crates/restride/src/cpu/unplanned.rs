//! Copies that go run by run, with no plan: a small gather or scatter, long runs within the caches, and a
//! shift in place.

use std::ops::Range;
use std::ptr;

use smallvec::SmallVec;

use super::moves::{copy_bools, copy_long, with_mover};
use super::prefetch::prefetch_span;
use super::{Buffers, share};
use crate::DType;
use crate::layout::{Digit, Map, Repeats, join_digits, refine, sort_digits};
use crate::machine::Machine;
use crate::plan::LINE;

/// Planning takes about as long as looking up this many short runs.
const MOST_RUNS: usize = 1536;
/// Within the caches, no plan moves runs of this many bytes faster than a loop does.
const LONG_RUN: usize = 4 * LINE;
/// How many bytes ahead the start of a run is requested. The processor finds the rest of a long one.
const AHEAD: usize = 2048;

/// Takes the innermost digit out of both maps if it is contiguous in both. Returns the bytes of a run.
fn take_run(maps: &mut [Map; 2], width: usize) -> usize {
    join_digits(maps);
    let Some(inner) = maps[0].digits.len().checked_sub(1) else { return width };
    let is_run = |map: &Map| map.digits[inner].stride == width as isize && !map.looks_up(inner);
    if !maps.iter().all(is_run) {
        return width;
    }
    let len = maps[0].digits[inner].len;
    maps.iter_mut().for_each(|map| map.remove(inner));
    len * width
}

/// Whether [`copy_unplanned`] may take a job, at a glance.
#[inline]
pub(crate) fn may_go_unplanned(maps: [&Map; 2], width: usize) -> bool {
    let is_long = |digit: &Digit| digit.stride == width as isize && digit.len * width >= LONG_RUN;
    maps.iter().any(|map| !map.terms.is_empty())
        || maps.iter().all(|map| map.digits.last().is_some_and(is_long))
}

/// Copies in row-major order, if the job is one thread's and its runs are few, or if it fits the caches
/// and they are long. It may be a piece of a job that reads and writes `whole` bytes. Says whether it did.
///
/// A job that fills the second-level cache pushes the planner's code out of it, and planning then takes
/// several times as long as usual.
///
/// # Safety
///
/// The maps must have one size, other than zero, and meet the module's contract for their buffers. The
/// target's may repeat a position only by its lookups.
pub(crate) unsafe fn copy_unplanned(
    dtype: DType,
    [source, target]: [&Map; 2],
    buffers: Buffers,
    whole: usize,
) -> bool {
    let (machine, width) = (Machine::current(), dtype.size());
    let traffic = source.size().saturating_mul(2 * width);
    let threads = (traffic / machine.per_thread).clamp(1, crate::threads());
    let most = machine.per_thread * if crate::threads() == 1 { 4 } else { 2 };
    let is_small = traffic <= most && !(source.terms.is_empty() && target.terms.is_empty());
    let is_cached =
        traffic.max(whole) < machine.cached && (threads == 1 || target.terms.is_empty());
    if traffic == 0 || !(is_small || is_cached) {
        return false;
    }
    let mut maps = [source.clone(), target.clone()];
    refine(&mut maps.each_mut());
    let run = take_run(&mut maps, width);
    let (runs, buffers) = (maps[0].size(), &buffers);
    let threads = match is_small && (runs <= MOST_RUNS || run >= LINE) {
        true => 1,
        // A few runs are shared out badly.
        false if is_cached && run >= LONG_RUN && (threads == 1 || runs >= 8 * threads) => threads,
        false => return false,
    };
    // SAFETY: the caller's contract. Runs that are copied at once have places of their own.
    share(threads, runs, &|range| unsafe { copy_runs(dtype, &maps, run, range, *buffers) });
    true
}

/// Copies a range of the runs of `run` bytes, at the offsets of the source's map and the target's.
unsafe fn copy_runs(
    dtype: DType,
    maps: &[Map; 2],
    run: usize,
    range: Range<usize>,
    buffers: Buffers,
) {
    let longest = range.len().min(MOST_RUNS);
    let mut room = SmallVec::<[isize; 64]>::from_elem(0, 2 * longest);
    let mut offsets: [_; 2] = room.split_at_mut(longest).into();
    let is_picked = run >= LONG_RUN && !maps[0].terms.is_empty();
    let ahead = if is_picked { AHEAD.div_ceil(run) } else { longest };
    for first in range.clone().step_by(MOST_RUNS) {
        let count = MOST_RUNS.min(range.end - first);
        for (map, offsets) in maps.iter().zip(&mut offsets) {
            map.offsets(first, |_| 0, &mut offsets[..count]);
        }
        let (read, written) = (&offsets[0][..count], &offsets[1][..count]);
        let source = |offset: &isize| buffers.source.wrapping_offset(*offset);
        let places = read
            .iter()
            .map(source)
            .zip(written.iter().map(|&at| buffers.target.wrapping_offset(at)));
        Machine::current().isa.compiled(
            #[inline(always)]
            // SAFETY: these are the places of the two maps' runs.
            || unsafe {
                match dtype {
                    DType::BOOL => {
                        for (from, to) in places {
                            copy_bools(from, to, run)
                        }
                    }
                    _ if ahead < count => {
                        for (number, (from, to)) in places.enumerate() {
                            if let Some(next) = read.get(number + ahead) {
                                prefetch_span(source(next), LONG_RUN);
                            }
                            copy_long(from, to, run);
                        }
                    }
                    _ => with_mover!(run, mover => for (from, to) in places { mover(from, to) }),
                }
            },
        );
    }
}

/// Copies between two placings of the same strides, which may overlap, if their runs are long. It goes
/// in the direction that reads each byte before it is written. Says whether it did.
///
/// # Safety
///
/// The maps must have one size, other than zero, and be valid for their buffers. The target's elements
/// must be writable.
pub(crate) unsafe fn copy_shifted(
    width: usize,
    (from, source): (*const u8, &Map),
    (to, target): (*mut u8, &Map),
) -> bool {
    let mut maps = [source.clone(), target.clone()];
    maps.iter_mut().for_each(Map::merge);
    if maps.iter().any(|map| !map.terms.is_empty())
        || maps[0].digits != maps[1].digits
        || !matches!(Repeats::of_strides(&maps[0].digits, width), Repeats::Never)
    {
        return false;
    }
    // Sorted strides that do not interleave visit their runs in the order of the addresses.
    sort_digits(&mut maps, |_, _| false);
    let run = take_run(&mut maps, width);
    let (from, to) = (from.wrapping_offset(maps[0].offset), to.wrapping_offset(maps[1].offset));
    if from == to.cast_const() {
        return true;
    }
    let is_long = run >= LINE;
    if is_long {
        // SAFETY: the caller's contract.
        unsafe { shift(&maps[0].digits, run, from, to) };
    }
    is_long
}

unsafe fn shift(digits: &[Digit], run: usize, from: *const u8, to: *mut u8) {
    // SAFETY: the loops visit the runs of the two maps, and `ptr::copy` allows for overlap.
    unsafe {
        let Some((outer, inner)) = digits.split_first() else { return ptr::copy(from, to, run) };
        for step in 0..outer.len {
            let step = if to.cast_const() < from { step } else { outer.len - 1 - step };
            let offset = step as isize * outer.stride;
            shift(inner, run, from.wrapping_offset(offset), to.wrapping_offset(offset));
        }
    }
}
