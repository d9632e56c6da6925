//! Streaming registers to a row that starts and ends anywhere, with no panel in between.
//!
//! Each register is turned round so that its bytes lie as they will in their cache lines. Its start
//! then completes the line that the last one began, and its end begins the next.

use std::mem::MaybeUninit;

use crate::cpu::arch::{Avx512, Vector};
use crate::cpu::scratch::Line;
use crate::cpu::stream::Seams;
use crate::plan::LINE;

/// A line's worth from `LINE - n` on are the picks that move each byte `n` places up.
static TURNS: [u8; 2 * LINE] = {
    let (mut picks, mut byte) = ([0; 2 * LINE], 0);
    while byte < 2 * LINE {
        (picks[byte], byte) = ((byte % LINE) as u8, byte + 1);
    }
    picks
};

/// Room for a row's first line, which cannot be streamed if its start belongs to someone else.
pub(super) type Head = MaybeUninit<Line>;

/// Writes one stretch of the destination, from its start to its end.
///
/// Every method needs AVX-512, and the bytes written must be the caller's as for [`Seams::stream`].
#[derive(Clone, Copy)]
pub(super) struct Writer {
    /// The bytes of the current line that come before `to`.
    held: Avx512,
    /// Where the current line starts, and how much of it is held.
    line: *mut u8,
    part: usize,
    turn: Avx512,
    /// The first byte that is this writer's.
    start: *mut u8,
    head: *mut Head,
}

impl Writer {
    /// Starts at `to`, and takes over any seam that ends there. `head` must outlive the writer.
    #[inline(always)]
    pub unsafe fn open(seams: &mut Seams, row: usize, to: *mut u8, head: *mut Head) -> Self {
        let part = to.addr() % LINE;
        let (line, seam) = (to.wrapping_sub(part), seams.take_seam(row, to));
        let start = if seam.is_some() { line } else { to };
        // SAFETY: a seam is a line long.
        unsafe {
            let turn = Self::turn(part);
            let held = if let Some(seam) = seam { Avx512::load(seam) } else { turn };
            Self { held, line, part, turn, start, head }
        }
    }

    #[inline(always)]
    unsafe fn turn(part: usize) -> Avx512 {
        // SAFETY: the part is less than a line, and the table is two long.
        unsafe { Avx512::load(TURNS.as_ptr().add(LINE - part)) }
    }

    #[inline(always)]
    pub unsafe fn write(&mut self, bytes: Avx512) {
        // SAFETY: the held bytes and these make up the line.
        unsafe {
            let turned = bytes.permute(self.turn);
            self.complete(self.held.with(u64::MAX << self.part, turned));
            self.held = turned;
        }
    }

    /// Writes the first `count` bytes of a register.
    #[inline(always)]
    pub unsafe fn write_first(&mut self, bytes: Avx512, count: usize) {
        // SAFETY: a line is complete only where the held bytes and these make it up.
        unsafe {
            if self.part + count >= LINE {
                self.write(bytes);
            } else {
                self.held = self.held.with(u64::MAX << self.part, bytes.permute(self.turn));
            }
            self.part = (self.part + count) % LINE;
            self.turn = Self::turn(self.part);
        }
    }

    #[inline(always)]
    unsafe fn complete(&mut self, line: Avx512) {
        // SAFETY: a line from `start` on is all this writer's. Only the first is not.
        unsafe {
            if self.line >= self.start {
                line.stream(self.line)
            } else {
                line.store(self.head.cast())
            }
        }
        self.line = self.line.wrapping_add(LINE);
    }

    /// Leaves the two ends to the seams. At least a line's worth must have been written.
    #[inline(always)]
    pub unsafe fn close(self, seams: &mut Seams, row: usize) {
        let mut tail = Head::uninit();
        // SAFETY: the first line was completed, in `head` if it is partial, and the last is held.
        unsafe {
            if let skipped @ 1.. = self.start.addr() % LINE {
                seams.wait(self.head.cast(), self.start..self.start.add(LINE - skipped));
            }
            if self.part > 0 {
                self.held.store(tail.as_mut_ptr().cast());
                seams.hold(row, tail.as_ptr().cast(), self.line..self.line.add(self.part));
            }
        }
    }
}
