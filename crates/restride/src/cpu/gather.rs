//! Moving runs one by one, from wherever a table says. This serves any layout.

use std::ops::Range;

use super::Isa;
use super::fill::{Fill, Target};
use super::moves::{copy, copy_bytes, fill_run, with_mover};
use super::prefetch::{Prefetcher, for_each_scattered, is_scattered};
use crate::plan::{LINE, Stretch};

/// The bytes between two reports to the prefetcher.
const STRIP: usize = 16 * LINE;
/// Fewer copies of one run are made faster one by one.
const FEW: usize = 24;

/// Packs the runs of `len` bytes at `from + offsets[i]` into `to`.
///
/// # Safety
///
/// The runs must be readable, and `to` must have room for them all, apart from them.
#[inline(always)]
pub(super) unsafe fn gather(from: *const u8, offsets: &[isize], len: usize, to: *mut u8) {
    // SAFETY: the mover touches only one run on each side.
    unsafe {
        with_mover!(len, mover => {
            let (fours, rest) = offsets.as_chunks::<4>();
            let mut to = to;
            for four in fours {
                for (index, &offset) in { *four }.iter().enumerate() {
                    mover(from.wrapping_offset(offset), to.add(index * len));
                }
                to = to.add(4 * len);
            }
            for (index, &offset) in rest.iter().enumerate() {
                mover(from.wrapping_offset(offset), to.add(index * len));
            }
        })
    }
}

/// Like [`gather`] from `source.start`, for runs of an odd length, such as RGB pixels. One move of `WIDE`
/// bytes takes the place of two, and what it spills is overwritten by the next run.
///
/// # Safety
///
/// As for [`gather`]. All bytes from a run up to `source.end` must be readable, and `WIDE` must be
/// between `len` and twice that.
#[inline(always)]
unsafe fn spilling<const WIDE: usize>(
    source: Range<*const u8>,
    offsets: &[isize],
    len: usize,
    mut to: *mut u8,
) {
    let last_wide = source.end.addr().wrapping_sub(source.start.addr()) as isize - WIDE as isize;
    let mut rest = offsets;
    while let Some((&four, later @ [_, ..])) = rest.split_first_chunk::<4>()
        && four.iter().all(|&offset| offset <= last_wide)
    {
        for offset in four {
            // SAFETY: the move ends within the source, and within the place of the run that follows.
            unsafe { copy::<WIDE>(source.start.wrapping_offset(offset), to) };
            to = to.wrapping_add(len);
        }
        rest = later;
    }
    // SAFETY: the caller's contract.
    unsafe { gather(source.start, rest, len, to) }
}

/// # Safety
///
/// As for [`Fill::run`].
pub(super) unsafe fn fill(
    isa: Isa,
    fill: &Fill<'_>,
    target: Target<'_>,
    prefetcher: &mut Prefetcher<'_>,
) {
    let (len, along) = (fill.run_bytes(), &fill.pass.along.src.map);
    if len == 0 {
        return;
    }
    if fill.along.len() >= FEW && (0..along.digits.len()).all(|digit| !along.varies_on(digit)) {
        for (&across, &row) in fill.across.iter().zip(target.rows) {
            let (from, to) =
                (fill.source.wrapping_offset(across), target.start.wrapping_offset(row));
            // SAFETY: every run of the row is this one, and the target's row has room for them.
            unsafe { fill_run(from, len, to, fill.along.len() * len) };
        }
        return;
    }
    if fill.pass.looks_ahead && is_scattered(fill.along) {
        // SAFETY: the caller's contract.
        return unsafe { scattered(isa, fill, target) };
    }
    let strip = (STRIP / len).max(1);
    isa.compiled(
        #[inline(always)]
        || {
            if let [along] = *fill.along {
                let from = fill.source.wrapping_offset(along);
                for (across, rows) in fill.across.chunks(strip).zip(target.rows.chunks(strip)) {
                    // SAFETY: each row is one run, and the mover touches only that on each side.
                    unsafe {
                        with_mover!(len, mover => for (&across, &row) in across.iter().zip(rows) {
                            mover(from.wrapping_offset(across), target.start.wrapping_offset(row));
                        })
                    }
                    prefetcher.advance(across.len() * len);
                }
                return;
            }
            for (&across, &row) in fill.across.iter().zip(target.rows) {
                let (from, mut to) =
                    (fill.source.wrapping_offset(across), target.start.wrapping_offset(row));
                for along in fill.along.chunks(strip) {
                    // SAFETY: the row's runs are the source's, and the target's row has room for them.
                    unsafe {
                        match (len, fill.readable_end) {
                            (3, Some(end)) => spilling::<4>(from..end, along, len, to),
                            (5..=7, Some(end)) => spilling::<8>(from..end, along, len, to),
                            _ => gather(from, along, len, to),
                        }
                    };
                    to = to.wrapping_add(along.len() * len);
                    prefetcher.advance(along.len() * len);
                }
            }
        },
    );
}

/// Like [`fill`], for short runs that lie far apart and were not fetched a tile ahead.
unsafe fn scattered(isa: Isa, fill: &Fill<'_>, target: Target<'_>) {
    let len = fill.run_bytes();
    isa.compiled(
        #[inline(always)]
        // SAFETY: the mover touches only one run on each side, and only reads the source.
        || unsafe {
            with_mover!(len, mover => for (&across, &row) in fill.across.iter().zip(target.rows) {
                let (from, to) = (fill.source.wrapping_offset(across), target.start.wrapping_offset(row));
                for_each_scattered(from.cast_mut(), fill.along, |index, from| mover(from, to.add(index * len)));
            })
        },
    );
}

/// Like [`fill`], but reads each column's runs together, while their cache line is at hand.
///
/// # Safety
///
/// As for [`Fill::run`].
pub(super) unsafe fn columns(
    isa: Isa,
    fill: &Fill<'_>,
    target: Target<'_>,
    prefetcher: &mut Prefetcher<'_>,
) {
    /// Rows whose offsets on both sides fit in registers.
    const ROWS: usize = 4;
    /// Columns whose cache lines fit the first-level cache even if they all compete for one set.
    const COLUMNS: usize = 8;
    let (len, source) = (fill.run_bytes(), fill.source);
    let ((sources, last_sources), (targets, last_targets)) =
        (fill.across.as_chunks::<ROWS>(), target.rows.as_chunks::<ROWS>());
    isa.compiled(
        #[inline(always)]
        // SAFETY: the mover touches only one run on each side.
        || unsafe {
            with_mover!(len, mover => for (band, along) in fill.along.chunks(COLUMNS).enumerate() {
                let start = target.start.wrapping_add(band * COLUMNS * len);
                for (&across, &rows) in sources.iter().zip(targets) {
                    let (from, to) = (across.map(|row| source.wrapping_offset(row)), rows.map(|row| start.wrapping_offset(row)));
                    for (column, &along) in along.iter().enumerate() {
                        for row in 0..ROWS {
                            mover(from[row].wrapping_offset(along), to[row].add(column * len));
                        }
                    }
                }
                for (&across, &row) in last_sources.iter().zip(last_targets) {
                    for (column, &along) in along.iter().enumerate() {
                        mover(source.wrapping_offset(across + along), start.wrapping_offset(row).add(column * len));
                    }
                }
                prefetcher.advance(along.len() * fill.across.len() * len);
            })
        },
    );
}

/// Puts each run together from its stretches.
///
/// # Safety
///
/// As for [`Fill::run`], with the pass's own stretches.
pub(super) unsafe fn stretches(
    isa: Isa,
    fill: &Fill<'_>,
    stretches: &[Stretch],
    target: Target<'_>,
    prefetcher: &mut Prefetcher<'_>,
) {
    isa.compiled(
        #[inline(always)]
        || {
            let mut pace = prefetcher.clone();
            fill.for_each_run(
                target,
                #[inline(always)]
                |row, mut to| {
                    for &Stretch { from, len } in stretches {
                        // SAFETY: the stretches are the source's cells, and together as long as the run.
                        unsafe { copy_bytes(row.wrapping_offset(from), to, len) };
                        to = to.wrapping_add(len);
                        pace.advance(len);
                    }
                },
            );
            *prefetcher = pace;
        },
    );
}

/// Copies the first cell of each run to all of its places.
///
/// # Safety
///
/// As for [`Fill::run`].
pub(super) unsafe fn repeat(isa: Isa, fill: &Fill<'_>, target: Target<'_>) {
    if fill.run_bytes() == 0 {
        return;
    }
    isa.compiled(
        #[inline(always)]
        || {
            fill.for_each_run(
                target,
                #[inline(always)]
                // SAFETY: the cell is the source's, and the run is the target's.
                |from, to| unsafe { fill_run(from, fill.cell_bytes(), to, fill.run_bytes()) },
            )
        },
    );
}
