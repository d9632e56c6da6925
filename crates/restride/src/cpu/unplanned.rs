//! Copies that go run by run, with no plan: a small gather or scatter, and a shift in place.

use std::ptr;

use smallvec::SmallVec;

use super::moves::{copy_bools, with_mover};
use crate::DType;
use crate::layout::{Digit, Map, Repeats, join_digits, refine, sort_digits};
use crate::machine::Machine;
use crate::plan::LINE;

/// Planning takes about as long as looking up this many short runs.
const MOST_RUNS: usize = 1536;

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

/// Copies in row-major order, if the job is one thread's and its runs are few or long. Says whether it did.
///
/// A job that fills the second-level cache pushes the planner's code out of it, and planning then takes
/// several times as long as usual.
///
/// # Safety
///
/// The maps must have one size, other than zero, and meet the module's contract for their buffers.
pub(crate) unsafe fn copy_unplanned(
    dtype: DType,
    (from, source): (*const u8, &Map),
    (to, target): (*mut u8, &Map),
) -> bool {
    let (machine, width) = (Machine::current(), dtype.size());
    let most = machine.per_thread * if crate::threads() == 1 { 2 } else { 1 };
    if !(1..=most).contains(&source.size().saturating_mul(width)) {
        return false;
    }
    let mut maps = [source.clone(), target.clone()];
    refine(&mut maps.each_mut());
    let run = take_run(&mut maps, width);
    let runs = maps[0].size();
    if runs > MOST_RUNS && run < LINE {
        return false;
    }
    let mut room = SmallVec::<[isize; 64]>::from_elem(0, 2 * runs.min(MOST_RUNS));
    let mut offsets: [_; 2] = room.split_at_mut(runs.min(MOST_RUNS)).into();
    for first in (0..runs).step_by(MOST_RUNS) {
        let count = MOST_RUNS.min(runs - first);
        for (map, offsets) in maps.iter().zip(&mut offsets) {
            map.offsets(first, |_| 0, &mut offsets[..count]);
        }
        let pairs = offsets[0][..count].iter().zip(&*offsets[1]);
        let places = pairs.map(|(&read, &at)| (from.wrapping_offset(read), to.wrapping_offset(at)));
        machine.isa.compiled(
            #[inline(always)]
            // SAFETY: these are the places of the two maps' runs.
            || unsafe {
                match dtype {
                    DType::BOOL => {
                        for (from, to) in places {
                            copy_bools(from, to, run)
                        }
                    }
                    _ => with_mover!(run, mover => for (from, to) in places { mover(from, to) }),
                }
            },
        );
    }
    true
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
