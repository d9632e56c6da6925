//! Gathering elements straight from an index table, with no table of offsets in between.

use super::arch::prefetch;
use super::fill::{Fill, Target};
use super::moves::copy;
use super::prefetch::{Prefetcher, RUNS_AHEAD};
use crate::plan::Picks;

/// The elements between two reports to the prefetcher.
const STRIP: usize = 256;
/// A strip of fewer elements is not worth starting.
const FEW: usize = 48;

/// # Safety
///
/// As for [`Fill::run`].
pub(super) unsafe fn fill(
    fill: &Fill<'_>,
    picks: &Picks,
    target: Target<'_>,
    prefetcher: &mut Prefetcher<'_>,
) {
    // SAFETY: the caller's contract.
    unsafe {
        match fill.run_bytes() {
            1 => rows::<1>(fill, picks, target, prefetcher),
            2 => rows::<2>(fill, picks, target, prefetcher),
            4 => rows::<4>(fill, picks, target, prefetcher),
            8 => rows::<8>(fill, picks, target, prefetcher),
            16 => rows::<16>(fill, picks, target, prefetcher),
            _ => unreachable!("other widths go by a table of offsets"),
        }
    }
}

unsafe fn rows<const WIDTH: usize>(
    fill: &Fill<'_>,
    picks: &Picks,
    target: Target<'_>,
    prefetcher: &mut Prefetcher<'_>,
) {
    let (all, scale) = (picks.entries(), picks.scale);
    let by_table = picks.has_strides && picks.alike < FEW;
    for (&across, &row) in fill.across.iter().zip(target.rows) {
        let (mut done, mut rest) = (0, &all[fill.picks.clone()]);
        while !rest.is_empty() {
            let (mut from, mut len) = (fill.source.wrapping_offset(across), STRIP.min(rest.len()));
            if picks.has_strides && !by_table {
                from = from.wrapping_offset(fill.along[done]);
                len = len.min(picks.alike - (fill.first_run + done) % picks.alike);
            }
            let entries = rest.split_off(..len).expect("so many are left");
            let to = target.start.wrapping_offset(row).wrapping_add(done * WIDTH);
            let ahead = fill.picks.start + done + RUNS_AHEAD;
            let ahead = all.get(ahead..ahead + entries.len()).filter(|_| fill.pass.looks_ahead);
            let place = |entry: i32| from.wrapping_offset(entry as isize * scale);
            // SAFETY: these are the places of the row's runs, and the target's row has room for them.
            unsafe {
                if by_table {
                    let along = &fill.along[done..][..entries.len()];
                    let place =
                        |entry, at: usize| place(entry).wrapping_offset(*along.get_unchecked(at));
                    // The strides of the runs to come are a guess, which will do for a prefetch.
                    strip::<WIDTH>(entries, ahead, to, place)
                } else if scale == WIDTH as isize {
                    let place = |entry, _| from.wrapping_offset(entry as isize * WIDTH as isize);
                    strip::<WIDTH>(entries, ahead, to, place)
                } else {
                    strip::<WIDTH>(entries, ahead, to, |entry, _| place(entry))
                }
            }
            prefetcher.advance(len * WIDTH);
            done += len;
        }
    }
}

/// Packs the elements at `place(entries[i], i)` into `to`, and requests those of `ahead` meanwhile.
#[inline(always)]
unsafe fn strip<const WIDTH: usize>(
    entries: &[i32],
    ahead: Option<&[i32]>,
    to: *mut u8,
    place: impl Fn(i32, usize) -> *const u8,
) {
    // SAFETY: the caller's places are readable, and `to` has room for an element from each.
    let take =
        |at: usize, entry: i32| unsafe { copy::<WIDTH>(place(entry, at), to.add(at * WIDTH)) };
    if let Some(ahead) = ahead {
        for (at, (&entry, &ahead)) in entries.iter().zip(ahead).enumerate() {
            prefetch(place(ahead, at));
            take(at, entry);
        }
        return;
    }
    let (eights, rest) = entries.as_chunks::<8>();
    for (number, eight) in eights.iter().enumerate() {
        eight.iter().enumerate().for_each(|(at, &entry)| take(8 * number + at, entry));
    }
    rest.iter().enumerate().for_each(|(at, &entry)| take(8 * eights.len() + at, entry));
}
