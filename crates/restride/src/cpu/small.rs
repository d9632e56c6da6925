//! Copying small pieces of a join by nested loops, with no plan.

use super::moves::{copy_bools, copy_bytes, copy_strided, repeated_byte};
use super::prefetch::prefetch_span;
use crate::DType;
use crate::layout::{Dims, Map};
use crate::machine::Machine;
use crate::plan::{LINE, PAGE};

/// Planning takes about as long as moving this many cells one by one.
const MOST_CELLS: usize = 2048;
/// Cells of this many bytes move as fast by a loop as by any plan.
const LONG_CELL: usize = 32;
/// Beyond this, a plan's prefetching and streaming pay.
const MOST_BYTES: usize = 512 << 10;

#[derive(Clone, Copy)]
struct Loop {
    len: usize,
    from: isize,
    to: isize,
}

/// Copies from one map's offsets to another's, unless that calls for a plan. Says whether it did.
///
/// # Safety
///
/// The maps must have the same digits, and meet the module's contract for their buffers. The
/// destination's must reach no element twice.
#[inline]
pub(crate) unsafe fn copy_small(
    dtype: DType,
    (from, source): (*const u8, &Map),
    (to, target): (*mut u8, &Map),
) -> bool {
    if !source.terms.is_empty() || !target.terms.is_empty() {
        return false;
    }
    let (mut from, mut to) =
        (from.wrapping_offset(source.offset), to.wrapping_offset(target.offset));
    // The innermost comes first.
    let mut loops = Dims::<Loop>::new();
    for (src, dst) in source.digits.iter().zip(&target.digits).rev().filter(|(src, _)| src.len > 1)
    {
        let mut own = Loop { len: src.len, from: src.stride, to: dst.stride };
        if own.to < 0 {
            let last = own.len as isize - 1;
            (from, to) = (from.wrapping_offset(own.from * last), to.wrapping_offset(own.to * last));
            (own.from, own.to) = (-own.from, -own.to);
        }
        loops.push(own);
    }
    if !loops.is_sorted_by_key(|own| own.to) {
        loops.sort_unstable_by_key(|own| own.to);
    }

    let (mut cell, mut loops) = (dtype.size(), &loops[..]);
    let is_fill = !loops.is_empty() && loops.iter().all(|own| own.from == 0);
    // SAFETY: `from` is at an element of the source.
    let byte = is_fill.then(|| unsafe { repeated_byte(from, cell) }).flatten();
    while let [inner, outer @ ..] = loops
        && inner.to == cell as isize
        && (inner.from == inner.to || byte.is_some())
    {
        (cell, loops) = (cell * inner.len, outer);
    }
    let cells: usize = loops.iter().map(|own| own.len).product();
    // A plan too stores one by one where cells lie apart, as those of a narrow margin do.
    let are_apart =
        loops.first().is_some_and(|inner| inner.to >= LONG_CELL as isize && inner.len >= LONG_CELL);
    if (cell < LONG_CELL && cells > MOST_CELLS && !are_apart) || cells * cell > MOST_BYTES {
        return false;
    }
    // SAFETY: the loops visit the offsets of the two maps and no others.
    unsafe {
        match (byte, loops) {
            (Some(byte), _) => for_each(loops, from, to, &|_, to| to.write_bytes(byte, cell)),
            (None, []) => copy_bytes(from, to, cell),
            (None, [inner, outer @ ..]) => {
                let isa = Machine::current().isa;
                for_each(outer, from, to, &|from, to| {
                    copy_strided(isa, (from, inner.from), (to, inner.to), cell, inner.len);
                });
            }
        }
        if dtype == DType::BOOL {
            for_each(loops, from, to, &|_, to| copy_run(dtype, to, to, cell));
        }
    }
    true
}

/// Copies so many elements that lie end to end.
///
/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`], but bools may be copied onto themselves.
#[inline]
pub(crate) unsafe fn copy_run(dtype: DType, from: *const u8, to: *mut u8, count: usize) {
    // SAFETY: the caller's contract.
    unsafe {
        match dtype {
            DType::BOOL => Machine::current().isa.compiled(
                #[inline(always)]
                || copy_bools(from, to, count),
            ),
            _ => to.copy_from_nonoverlapping(from, count * dtype.size()),
        }
    }
}

/// Packs rows that are made of one row of each part. A part is its start and the bytes of its rows.
///
/// # Safety
///
/// Each part must have so many rows, end to end, and `to` must have room for all, apart from them.
pub(crate) unsafe fn copy_side_by_side(
    dtype: DType,
    parts: &[(*const u8, usize)],
    rows: usize,
    to: *mut u8,
) {
    /// The most streams that the processor is sure to follow by itself.
    const FOLLOWED: usize = 8;
    let Machine { isa, l1, l2, .. } = Machine::current();
    let pitch: usize = parts.iter().map(|&(_, len)| len).sum();
    // The lines that one part leaves unfinished stay in the cache for the next.
    let bytes = (8 * LINE * parts.len()).clamp(l1 / 4, l1.max(l2 / 4));
    let band = (bytes / pitch).max(1);
    let looks_ahead = parts.len() > FOLLOWED && pitch < PAGE / 2 * parts.len();
    for first in (0..rows).step_by(band) {
        let count = band.min(rows - first);
        // SAFETY: these rows are the parts', and the destination's.
        unsafe {
            let start = to.add(first * pitch);
            parts.iter().fold(start, |to, &(from, len)| {
                let from = (from.add(first * len), len as isize);
                if looks_ahead {
                    prefetch_span(from.0.wrapping_add(count * len), count * len);
                }
                copy_strided(isa, from, (to, pitch as isize), len, count);
                to.add(len)
            });
            if dtype == DType::BOOL {
                copy_run(dtype, start, start, count * pitch);
            }
        }
    }
}

fn for_each(loops: &[Loop], from: *const u8, to: *mut u8, visit: &impl Fn(*const u8, *mut u8)) {
    let Some((outer, inner)) = loops.split_last() else { return visit(from, to) };
    for at in 0..outer.len as isize {
        let (from, to) = (from.wrapping_offset(at * outer.from), to.wrapping_offset(at * outer.to));
        if inner.is_empty() { visit(from, to) } else { for_each(inner, from, to, visit) }
    }
}
