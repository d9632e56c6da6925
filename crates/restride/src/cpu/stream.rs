//! Streaming stores of whole cache lines, to rows that start and end anywhere.
//!
//! An ordinary store first reads its line from memory, which costs a third of a copy's traffic. A
//! streaming store does not, but only pays if it writes the whole line. Rows seldom end on one, so
//! the bytes past a row's last whole line are held back as a *seam* until whatever continues the
//! row arrives, in a later row or the next tile. Seams that nothing continues are written by
//! ordinary stores, a little later, when their lines have been fetched.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::{mem, ptr};

use super::arch::{Vector, prefetch};
use super::moves::{copy, copy_bytes};
use super::prefetch::Prefetcher;
use super::scratch::Line;
use crate::plan::LINE;

/// Partial lines that wait for memory at a time.
const WAITING: usize = 16;

/// Loading a line's worth from `LINE - n` on gives `n` bytes of zeros, and then ones.
static MASKS: [[u8; LINE]; 2] = [[0; LINE], [0xff; LINE]];

/// Lines that hold bytes for the destination, each lying in its line as it will in memory.
#[derive(Default)]
struct Parts {
    lines: Vec<Line>,
    /// Where each line's bytes belong. An empty range holds none.
    places: Vec<Range<*mut u8>>,
}

const NOWHERE: Range<*mut u8> = ptr::null_mut()..ptr::null_mut();

impl Parts {
    fn resize(&mut self, len: usize) {
        self.lines.resize(len, Line([0; LINE]));
        self.places.resize(len, NOWHERE);
    }

    /// Writes a line's bytes, if it has any, and forgets them.
    #[inline(always)]
    unsafe fn write(&mut self, index: usize) {
        let Range { start, end } = mem::replace(&mut self.places[index], NOWHERE);
        if !start.is_null() {
            let from = self.lines[index].0[start.addr() % LINE..].as_ptr();
            // SAFETY: the bytes were due there when they were held back, and lie within the line.
            unsafe { copy_bytes(from, start, end.addr() - start.addr()) };
        }
    }
}

/// The bytes that are held back: a seam for each row of a tile, and the parts that wait.
#[derive(Default)]
pub(super) struct Seams {
    rows: Parts,
    /// The row whose seam was made last.
    latest: usize,
    /// See [`crate::plan::Pass::resumes`].
    resumes: usize,
    waiting: Parts,
    oldest: usize,
}

/// Bytes to stream, and the tile's row that they start in. Whatever continues them comes next, or a
/// fixed number of rows on, or in that row of the next tile.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub from: *const u8,
    pub to: *mut u8,
    pub len: usize,
    pub row: usize,
}

impl Seams {
    /// Makes room for a tile's rows. Nothing may be held back.
    pub fn start(&mut self, rows: usize, resumes: usize) {
        self.rows.resize(rows);
        self.waiting.resize(WAITING);
        (self.latest, self.resumes) = (0, resumes);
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
            for parts in [&mut self.rows, &mut self.waiting] {
                (0..parts.places.len()).for_each(|index| parts.write(index));
            }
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
                #[inline(always)]
                |at| stream_line::<V>(stretch.from.add(at), stretch.to.add(at)),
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
        let Stretch { from, to, len, .. } = stretch;
        let mut ends = MaybeUninit::<[Line; 4]>::zeroed();
        let ends = ends.as_mut_ptr().cast::<u8>();
        // SAFETY: the two middle lines take the stretch's ends, and the outer two are their margins.
        unsafe {
            if len < LINE {
                return copy_bytes(from, to, len);
            }
            copy::<LINE>(from, ends.add(LINE));
            copy::<LINE>(from.add(len - LINE), ends.add(2 * LINE));
            self.stream_with_ends::<V>(
                stretch,
                [ends.add(LINE), ends.add(3 * LINE)],
                prefetcher,
                #[inline(always)]
                |at| stream_line::<V>(from.add(at), to.add(at)),
            );
        }
    }

    /// The line of the seam that ends at `to`, if there is one. It is then the caller's to write.
    #[inline(always)]
    pub fn take_seam(&mut self, row: usize, to: *mut u8) -> Option<*const u8> {
        let rows = [row, self.latest, row.saturating_sub(self.resumes)];
        let row = rows.into_iter().find(|&row| self.rows.places[row].end == to)?;
        self.rows.places[row] = NOWHERE;
        Some(self.rows.lines[row].0.as_ptr())
    }

    /// Makes a line, whose first bytes belong at `place`, a row's seam.
    ///
    /// # Safety
    ///
    /// As for [`Self::wait`], and the place must start on a line.
    #[inline(always)]
    pub unsafe fn hold(&mut self, row: usize, line: *const u8, place: Range<*mut u8>) {
        let unclaimed = mem::replace(&mut self.rows.places[row], place);
        // SAFETY: the old seam's bytes are still due, and the caller's line is readable.
        unsafe {
            if !unclaimed.start.is_null() {
                self.wait(self.rows.lines[row].0.as_ptr(), unclaimed);
            }
            self.rows.lines[row].0 = line.cast::<[u8; LINE]>().read();
        }
        self.latest = row;
    }

    /// The stretch's first bytes are also at `head`, and its last ones just before `tail`, and each
    /// of the two has a readable line on both sides. `line` streams the line that starts at a byte of
    /// the stretch.
    ///
    /// # Safety
    ///
    /// As for [`Self::stream`]. The stretch's source is read only if it is shorter than a line.
    #[inline(always)]
    pub unsafe fn stream_with_ends<V: Vector>(
        &mut self,
        Stretch { from, to, len, row }: Stretch,
        [head, tail]: [*const u8; 2],
        prefetcher: &mut Prefetcher<'_>,
        line: impl Fn(usize),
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
                let fresh = head.sub(lead);
                if let Some(held) = self.take_seam(row, to) {
                    let masks = MASKS.as_ptr().cast::<u8>().add(done);
                    for at in (0..LINE).step_by(V::BYTES) {
                        let line = V::load(held.add(at))
                            .blend(V::load(fresh.add(at)), V::load(masks.add(at)));
                        line.stream(to.sub(lead).add(at));
                    }
                } else {
                    self.wait(fresh, to..to.add(done));
                }
            }
            done = for_each_line(done..len, prefetcher, line);
            if done < len {
                self.hold(row, tail.sub(len - done), to.add(done)..to.add(len));
            }
        }
    }

    /// Holds back a line's worth of bytes, of which some belong at `place`, and asks for that line.
    /// Writes the part that has waited longest.
    ///
    /// # Safety
    ///
    /// The line must be readable. The place must lie in one line, and be as for [`Self::stream`].
    #[inline(always)]
    pub unsafe fn wait(&mut self, line: *const u8, place: Range<*mut u8>) {
        prefetch(place.start);
        // SAFETY: the oldest part was due when it was held back, and nothing has touched its bytes
        // since. The caller's line is readable, and is not one that waits.
        unsafe {
            self.waiting.write(self.oldest);
            self.waiting.lines[self.oldest].0 = line.cast::<[u8; LINE]>().read();
        }
        self.waiting.places[self.oldest] = place;
        self.oldest = (self.oldest + 1) % WAITING;
    }
}

/// # Safety
///
/// Both must be valid for a line, and `to` must be the start of one.
#[inline(always)]
pub(super) unsafe fn stream_line<V: Vector>(from: *const u8, to: *mut u8) {
    for at in (0..LINE).step_by(V::BYTES) {
        // SAFETY: the caller's contract.
        unsafe { V::load(from.add(at)).stream(to.add(at)) };
    }
}

/// Visits the start of each whole line of a range of bytes, and returns where those end. It reports
/// all bytes up to the range's end as progress.
#[inline(always)]
fn for_each_line(
    Range { start, end }: Range<usize>,
    prefetcher: &mut Prefetcher<'_>,
    line: impl Fn(usize),
) -> usize {
    let mut done = start;
    while done + 4 * LINE <= end {
        prefetcher.advance(4 * LINE);
        for number in 0..4 {
            line(done + number * LINE);
        }
        done += 4 * LINE;
    }
    prefetcher.advance(end - done + start);
    while done + LINE <= end {
        line(done);
        done += LINE;
    }
    done
}
