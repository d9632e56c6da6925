//! Streaming stores of whole cache lines, to rows that start and end anywhere.
//!
//! An ordinary store first reads its line from memory, which costs a third of a copy's traffic. A
//! streaming store does not, but only pays if it writes the whole line. Rows seldom end on one, so
//! the bytes past a row's last whole line are held back as a *seam* until whatever continues the
//! row arrives, in the next row or the next tile. Seams that nothing continues are written by
//! ordinary stores, a little later, when their lines have been fetched.

use std::ptr;

use super::arch::{Vector, prefetch};
use super::gather::copy_bytes;
use super::prefetch::Prefetcher;
use super::scratch::Line;
use crate::plan::LINE;

/// Partial lines that wait for memory at a time.
const WAITING: usize = 16;

/// Loading a line's worth from `LINE - n` on gives `n` bytes of zeros, and then ones.
static MASKS: [[u8; LINE]; 2] = [[0; LINE], [0xff; LINE]];

/// Bytes that belong at `start..end`, within one line. They lie in `line` as they will in memory.
#[derive(Clone, Copy)]
struct Part {
    line: Line,
    start: *mut u8,
    end: *mut u8,
}

impl Part {
    const EMPTY: Self =
        Self { line: Line([0; LINE]), start: ptr::null_mut(), end: ptr::null_mut() };

    /// Writes the bytes, if there are any, and forgets them.
    #[inline]
    unsafe fn write(&mut self) {
        if !self.end.is_null() {
            let (skip, len) = (self.start.addr() % LINE, self.end.addr() - self.start.addr());
            // SAFETY: the bytes were due there when the part was made, and lie within the line.
            unsafe { copy_bytes(self.line.0.as_ptr().add(skip), self.start, len) };
            self.end = ptr::null_mut();
        }
    }
}

/// The bytes that are held back: a seam for each row of a tile, and the parts that wait.
#[derive(Default)]
pub(super) struct Seams {
    rows: Vec<Part>,
    /// The row whose seam was made last.
    latest: usize,
    waiting: Vec<Part>,
    oldest: usize,
}

/// Bytes to stream, and the tile's rows that they start and end in.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub from: *const u8,
    pub to: *mut u8,
    pub len: usize,
    pub rows: [usize; 2],
}

impl Seams {
    /// Makes room for a tile's rows. Nothing may be held back.
    pub fn start(&mut self, rows: usize) {
        self.rows.resize(rows, Part::EMPTY);
        self.waiting.resize(WAITING, Part::EMPTY);
        self.latest = 0;
    }

    /// Writes all that is held back, and makes the streamed lines visible.
    ///
    /// # Safety
    ///
    /// The destinations given since `start` must still be writable.
    #[inline(always)]
    pub unsafe fn finish<V: Vector>(&mut self) {
        // SAFETY: the caller's contract.
        unsafe {
            self.rows.iter_mut().chain(&mut self.waiting).for_each(|part| part.write());
            V::fence();
        }
    }

    /// Streams a stretch that has a readable line on each side.
    ///
    /// # Safety
    ///
    /// As for a copy. Nothing else may touch the destination until `finish`.
    #[inline(always)]
    pub unsafe fn stream<V: Vector>(&mut self, stretch: Stretch, prefetcher: &mut Prefetcher<'_>) {
        // SAFETY: the stretch itself has the margins that its ends need.
        unsafe {
            self.stream_with_ends::<V>(
                stretch,
                [stretch.from, stretch.from.add(stretch.len)],
                prefetcher,
            )
        }
    }

    /// Streams a stretch without reading around it.
    ///
    /// # Safety
    ///
    /// As for [`Self::stream`].
    #[inline(always)]
    pub unsafe fn stream_exact<V: Vector>(
        &mut self,
        stretch: Stretch,
        prefetcher: &mut Prefetcher<'_>,
    ) {
        let mut ends = [[0u8; LINE]; 4];
        let (ends, len) = (ends.as_mut_ptr().cast::<u8>(), stretch.len.min(LINE));
        // SAFETY: the two middle lines take the stretch's ends, and the outer two are their margins.
        unsafe {
            ptr::copy_nonoverlapping(stretch.from, ends.add(LINE), len);
            ptr::copy_nonoverlapping(stretch.from.add(stretch.len - len), ends.add(2 * LINE), len);
            self.stream_with_ends::<V>(stretch, [ends.add(LINE), ends.add(3 * LINE)], prefetcher);
        }
    }

    /// The stretch's first bytes are also at `head`, and its last ones just before `tail`, and each
    /// of the two has a readable line on both sides.
    #[inline(always)]
    unsafe fn stream_with_ends<V: Vector>(
        &mut self,
        Stretch { from, to, len, rows }: Stretch,
        [head, tail]: [*const u8; 2],
        prefetcher: &mut Prefetcher<'_>,
    ) {
        // SAFETY: a line is streamed only where the stretch, with a seam that ends at its start,
        // covers all of it. Parts cover the stretch's other bytes.
        unsafe {
            if len < LINE {
                return copy_bytes(from, to, len);
            }
            let lead = to.addr() % LINE;
            let mut done = 0;
            if lead > 0 {
                done = LINE - lead;
                let row = if self.rows[rows[0]].end == to { rows[0] } else { self.latest };
                let seam = &mut self.rows[row];
                if seam.end == to {
                    seam.end = ptr::null_mut();
                    let (masks, fresh) = (MASKS.as_ptr().cast::<u8>().add(done), head.sub(lead));
                    for at in (0..LINE).step_by(V::BYTES) {
                        let held = V::load(seam.line.0.as_ptr().add(at));
                        held.blend(V::load(fresh.add(at)), V::load(masks.add(at)))
                            .stream(seam.start.add(at));
                    }
                } else {
                    self.wait(Part {
                        line: Line(head.sub(lead).cast::<[u8; LINE]>().read()),
                        start: to,
                        end: to.add(done),
                    });
                }
            }
            while done + 4 * LINE <= len {
                prefetcher.advance(4 * LINE);
                for at in (0..4 * LINE).step_by(V::BYTES) {
                    V::load(from.add(done + at)).stream(to.add(done + at));
                }
                done += 4 * LINE;
            }
            prefetcher.advance(len - done + lead.wrapping_neg() % LINE);
            while done + LINE <= len {
                for at in (0..LINE).step_by(V::BYTES) {
                    V::load(from.add(done + at)).stream(to.add(done + at));
                }
                done += LINE;
            }
            if done < len {
                if !self.rows[rows[1]].end.is_null() {
                    self.wait(self.rows[rows[1]]);
                }
                let line = Line(tail.sub(len - done).cast::<[u8; LINE]>().read());
                self.rows[rows[1]] = Part { line, start: to.add(done), end: to.add(len) };
                self.latest = rows[1];
            }
        }
    }

    /// Asks for a part's line, and writes the part that has waited longest.
    #[inline(always)]
    unsafe fn wait(&mut self, part: Part) {
        prefetch(part.start);
        // SAFETY: it was due when it was made, and nothing else has touched its bytes since.
        unsafe { self.waiting[self.oldest].write() };
        self.waiting[self.oldest] = part;
        self.oldest = (self.oldest + 1) % WAITING;
    }
}
