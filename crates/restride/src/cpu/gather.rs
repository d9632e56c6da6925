//! Moving runs one by one, from or to wherever a table says. This serves any layout.

use std::mem::MaybeUninit;
use std::ptr;

use super::Isa;
use super::arch::prefetch;
use super::fill::{Fill, Target};
use super::prefetch::Prefetcher;
use crate::plan::LINE;

/// How many runs ahead a scatter asks for its destination's lines: about the latency of memory.
const SCATTER_AHEAD: usize = 32;

/// Places further apart than the first-level cache is large count as scattered.
const FAR: usize = 32 << 10;

/// Copies `N` bytes, which need not be initialised.
#[inline(always)]
unsafe fn copy<const N: usize>(from: *const u8, to: *mut u8) {
    // SAFETY: the caller's pointers are valid for `N` bytes, and the type has no alignment.
    unsafe { to.cast::<MaybeUninit<[u8; N]>>().write(from.cast::<MaybeUninit<[u8; N]>>().read()) }
}

/// Copies `N` to `2 * N` bytes as two moves that may overlap.
#[inline(always)]
unsafe fn copy_ends<const N: usize>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: both moves lie inside the caller's `len` bytes.
    unsafe {
        copy::<N>(from, to);
        copy::<N>(from.add(len - N), to.add(len - N));
    }
}

/// Copies more than 64 bytes, without the cost of a call or of `memcpy`'s choices.
#[inline(always)]
unsafe fn copy_long(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: every move lies inside the caller's `len` bytes.
    unsafe {
        // After the first move, stores are aligned.
        copy::<32>(from, to);
        let mut done = 32 - to.addr() % 32;
        while done + 64 < len {
            copy::<64>(from.add(done), to.add(done));
            done += 64;
        }
        copy::<64>(from.add(len - 64), to.add(len - 64));
    }
}

/// Evaluates an expression with `$mover(from, to)` as the quickest way to copy `$len` bytes, so
/// that the choice is made once and not for every run. Calling the mover is unsafe.
macro_rules! with_mover {
    ($len:expr, $mover:ident => $body:expr) => {{
        let len: usize = $len;
        with_mover!(@arms len, $mover, $body,
            0 => copy::<0>(); 1 => copy::<1>(); 2 => copy::<2>(); 3 => copy_ends::<2>(3);
            4 => copy::<4>(); 5..8 => copy_ends::<4>(len); 8 => copy::<8>();
            9..16 => copy_ends::<8>(len); 16 => copy::<16>(); 17..32 => copy_ends::<16>(len);
            32 => copy::<32>(); 33..=64 => copy_ends::<32>(len); _ => copy_long::<>(len))
    }};
    (@arms $len:ident, $mover:ident, $body:expr, $($lens:pat => $copy:ident::<$($n:literal)?>($($arg:expr)?));*) => {
        match $len {$(
            $lens => {
                let $mover = |from: *const u8, to: *mut u8| $copy::<$($n)?>(from, to $(, $arg)?);
                $body
            }
        )*}
    };
}

/// Copies `len` bytes.
///
/// # Safety
///
/// As for [`ptr::copy_nonoverlapping`].
#[inline(always)]
pub(super) unsafe fn copy_bytes(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the mover touches only those bytes.
    unsafe { with_mover!(len, mover => mover(from, to)) }
}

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

/// The reverse of [`gather`], in the order of the offsets.
///
/// # Safety
///
/// The runs must be writable, and `from` must hold them all, apart from them.
pub(super) unsafe fn scatter(
    isa: Isa,
    from: *const u8,
    len: usize,
    to: *mut u8,
    offsets: &[isize],
) {
    isa.compiled(
        #[inline(always)]
        // SAFETY: the mover touches only one run on each side.
        || unsafe { with_mover!(len, mover => for_each_scattered(to, offsets, |index, to| mover(from.add(index * len), to))) },
    );
}

/// Visits `base + offsets[i]` in order, with the lines of those to come already on their way.
#[inline(always)]
pub(super) fn for_each_scattered(
    base: *mut u8,
    offsets: &[isize],
    mut visit: impl FnMut(usize, *mut u8),
) {
    // The first few tell whether they lie so far apart that the processor will not find them.
    let far = offsets.iter().take(8).any(|offset| offset.abs_diff(offsets[0]) > FAR);
    let ahead = if far { offsets.get(SCATTER_AHEAD..).unwrap_or(&[]) } else { &[] };
    let (early, rest) = offsets.split_at(ahead.len());
    for (index, (&offset, &ahead)) in early.iter().zip(ahead).enumerate() {
        prefetch(base.wrapping_offset(ahead));
        visit(index, base.wrapping_offset(offset));
    }
    for (index, &offset) in (early.len()..).zip(rest) {
        visit(index, base.wrapping_offset(offset));
    }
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
    if fill.along.len() > LINE && (0..along.digits.len()).all(|digit| !along.varies_on(digit)) {
        for (&across, &row) in fill.across.iter().zip(target.rows) {
            let (from, to) =
                (fill.source.wrapping_offset(across), target.start.wrapping_offset(row));
            // SAFETY: every run of the row is this one, and the target's row has room for them.
            unsafe { spread(from, len, to, fill.along.len() * len) };
        }
        return;
    }
    isa.compiled(
        #[inline(always)]
        || {
            for (&across, &row) in fill.across.iter().zip(target.rows) {
                // SAFETY: the row's runs are the source's, and the target's row has room for them.
                unsafe {
                    gather(
                        fill.source.wrapping_offset(across),
                        fill.along,
                        len,
                        target.start.wrapping_offset(row),
                    )
                };
                prefetcher.advance(fill.along.len() * len);
            }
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

/// Copies the first cell of each run to all of its places.
///
/// # Safety
///
/// As for [`Fill::run`].
pub(super) unsafe fn repeat(fill: &Fill<'_>, target: Target<'_>) {
    // SAFETY: the cell is the source's, and the run is the target's.
    fill.for_each_run(target, |from, to| unsafe {
        spread(from, fill.cell_bytes(), to, fill.run_bytes())
    });
}

/// Fills `len` bytes with copies of a cell, doubling what is there each time.
unsafe fn spread(from: *const u8, cell: usize, to: *mut u8, len: usize) {
    let mut done = cell;
    // SAFETY: the caller's cell is readable, and all else stays inside the caller's `len` bytes.
    unsafe {
        copy_bytes(from, to, cell);
        while done < len {
            let more = done.min(len - done);
            ptr::copy_nonoverlapping(to, to.add(done), more);
            done += more;
        }
    }
}
