//! Fetching the next tile while this one is worked on.
//!
//! Memory is busiest, and so fastest, when reads and writes flow together. So the kernels report
//! their progress here, and the next tile's lines are requested at the same pace.
//!
//! Short runs at scattered places are requested only a few runs ahead. A tile of them touches so
//! many pages that the TLB would lose each before its use, and the page tables be walked twice.

use super::arch::{prefetch, prefetch_near};
use super::moves::{copy, copy_bytes};
use crate::plan::{LINE, SAMPLED};

/// Lines are requested this many at a time.
const BURST: usize = 4;
/// Bursts are owed in fixed point, with this many bits after the point.
const FRACTION: u32 = 20;

/// How many runs ahead scattered places are asked for: about the latency of memory.
pub(super) const RUNS_AHEAD: usize = 32;
/// Places further apart than the first-level cache is large count as scattered.
const FAR: usize = 32 << 10;
/// Places that all lie this close are likely to be in the second-level cache.
const WIDE: usize = 512 << 10;

/// How far ahead one long stream is asked for, in bytes.
pub(super) const STRIP: usize = 16 * LINE;

/// Lists an offset in each line that `span` bytes at each of `rows` touch, wherever they start.
pub(super) fn list_lines(rows: &[isize], span: usize, lines: &mut Vec<isize>) {
    lines.clear();
    // A short span seldom has a second line, and its first brings that along.
    if span <= LINE / 4 {
        return lines.extend_from_slice(rows);
    }
    let each = span.div_ceil(LINE) + 1;
    lines.resize(rows.len() * each, 0);
    for (lines, &row) in lines.chunks_exact_mut(each).zip(rows) {
        for (index, line) in lines.iter_mut().enumerate() {
            *line = row.wrapping_add((index * LINE) as isize);
        }
        lines[each - 1] = row.wrapping_add(span as isize - 1);
    }
}

/// The lines of a tile that are still to be requested.
#[derive(Clone)]
pub(super) struct Prefetcher<'a> {
    base: *const u8,
    lines: &'a [isize],
    /// The bursts owed for each byte of progress, and so far.
    rate: usize,
    owed: usize,
}

impl<'a> Prefetcher<'a> {
    pub fn idle() -> Self {
        Self::new(std::ptr::null(), &[], 1)
    }

    /// Spreads the lines at these offsets over `work` bytes of progress.
    #[inline]
    pub fn new(base: *const u8, lines: &'a [isize], work: usize) -> Self {
        let rate = (lines.len() / BURST).saturating_mul(1 << FRACTION).div_ceil(work.max(1));
        Self { base, lines, rate, owed: 0 }
    }

    /// Reports that `bytes` have been filled or stored.
    #[inline(always)]
    pub fn advance(&mut self, bytes: usize) {
        self.owed = self.owed.wrapping_add(bytes.wrapping_mul(self.rate));
        while self.owed >= 1 << FRACTION
            && let Some((burst, rest)) = self.lines.split_first_chunk::<BURST>()
        {
            burst.iter().for_each(|&line| prefetch(self.base.wrapping_offset(line)));
            (self.lines, self.owed) = (rest, self.owed - (1 << FRACTION));
        }
    }

    /// Whether the job is large enough to be prefetched.
    #[inline(always)]
    pub fn is_busy(&self) -> bool {
        self.rate > 0
    }

    /// Requests all that is left.
    pub fn finish(self) {
        self.lines.iter().for_each(|&line| prefetch(self.base.wrapping_offset(line)));
    }
}

/// Requests a stretch of memory at once.
#[inline(always)]
pub(crate) fn prefetch_span(start: *const u8, len: usize) {
    for offset in (0..len).step_by(LINE) {
        prefetch(start.wrapping_add(offset));
    }
}

/// Copies `len` bytes, and requests as many on both sides, a strip further on.
///
/// # Safety
///
/// As for [`copy_bytes`].
#[inline(always)]
pub(super) unsafe fn copy_looking_ahead(from: *const u8, to: *mut u8, len: usize) {
    let whole = len / LINE * LINE;
    // SAFETY: every move lies inside the caller's `len` bytes.
    unsafe {
        for at in (0..whole).step_by(LINE) {
            prefetch_near(from.wrapping_add(at + STRIP));
            prefetch_near(to.wrapping_add(at + STRIP));
            copy::<32>(from.add(at), to.add(at));
            copy::<32>(from.add(at + 32), to.add(at + 32));
        }
        copy_bytes(from.add(whole), to.add(whole), len - whole);
    }
}

/// Whether the first few places lie so far apart that the processor will not find them by itself.
#[inline(always)]
pub(super) fn is_scattered(offsets: &[isize]) -> bool {
    let is_beyond = |bytes: usize| move |offset: &isize| offset.abs_diff(offsets[0]) > bytes;
    let first = || offsets.iter().take(SAMPLED);
    first().any(is_beyond(FAR)) && first().chain(offsets.last()).any(is_beyond(WIDE))
}

/// Visits `base + offsets[i]` in order, with the lines of those to come already on their way.
#[inline(always)]
pub(super) fn for_each_scattered(
    base: *mut u8,
    offsets: &[isize],
    mut visit: impl FnMut(usize, *mut u8),
) {
    let ahead = offsets.get(RUNS_AHEAD..).filter(|_| is_scattered(offsets)).unwrap_or(&[]);
    let (early, rest) = offsets.split_at(ahead.len());
    for (index, (&offset, &ahead)) in early.iter().zip(ahead).enumerate() {
        prefetch(base.wrapping_offset(ahead));
        visit(index, base.wrapping_offset(offset));
    }
    for (index, &offset) in (early.len()..).zip(rest) {
        visit(index, base.wrapping_offset(offset));
    }
}
