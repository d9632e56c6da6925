//! When a member's CRC is checked.
//!
//! Checking takes a reading of the whole member, and a small slice is to stay a small read. So the
//! reads of a member are added up, whichever views they come through, and it is checked once they
//! come to a share of it. The result holds until the file changes.

use std::io::{self, BufReader, Read};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::damage;
use super::pass::PIECE;
use crate::ErrorKind;
use crate::job::Job;
use crate::open::Opened;
use crate::positioned::Cursor;

/// A member is checked once one part in so many has been read. Checking thus costs at most so many
/// times the reads, and of so many processes that share a member out, one checks it.
const SHARES: u64 = 8;

/// What has been done with a member.
#[derive(Debug, Default)]
pub(super) struct Usage {
    /// The bytes that reads have taken.
    read: AtomicU64,
    /// The bytes that reads of parts have inflated since a copy was last kept.
    pub inflated: AtomicU64,
    /// The [`Opened::version`] in which its CRC held.
    pub sound_in: AtomicU64,
}

impl Opened {
    fn is_sound(&self, index: usize) -> bool {
        self.archive().usage[index].sound_in.load(Relaxed) == self.version()
    }

    /// Whether one read of `taken` bytes, of a member's `len`, checks it. A read of half of it
    /// always does, since that costs little.
    pub(crate) fn is_check_due(&self, index: usize, taken: u64, len: u64) -> bool {
        taken >= len.div_ceil(2) || taken >= len.div_ceil(SHARES) && !self.is_sound(index)
    }

    /// Counts a read of `taken` bytes, and checks the member if that completes a share. Only one
    /// read does that for each share, so threads do not all check at once.
    pub(crate) fn count_read(
        &self,
        index: usize,
        (taken, len): (u64, u64),
        job: &mut Job<'_>,
    ) -> Result<(), ErrorKind> {
        let before = self.archive().usage[index].read.fetch_add(taken, Relaxed);
        let share = len.div_ceil(SHARES).max(1);
        if before % share + taken >= share { self.check_member(index, job) } else { Ok(()) }
    }

    /// Checks a member's CRC, unless it is known to hold or the member cannot be decoded.
    pub(crate) fn check_member(&self, index: usize, job: &mut Job<'_>) -> Result<(), ErrorKind> {
        if self.is_sound(index) || self.archive().decodable(index).is_err() {
            return Ok(());
        }
        let version = self.version();
        let mut source = BufReader::with_capacity(PIECE / 16, Cursor::new(&self.file, 0));
        read_to_end(&mut self.archive().open(index, &mut source)?, job)?;
        self.archive().usage[index].sound_in.store(version, Relaxed);
        Ok(())
    }
}

/// Reads the rest of a member, at whose end the zip reader compares the CRC. It is no part of the
/// job's planned work, but can be cancelled.
pub(super) fn read_to_end(member: &mut impl Read, job: &mut Job<'_>) -> Result<(), ErrorKind> {
    let mut member = BufReader::with_capacity(PIECE / 16, member);
    while io::copy(&mut (&mut member).take(PIECE as u64), &mut io::sink()).map_err(damage)? > 0 {
        job.advance(0)?;
    }
    Ok(())
}
