//! When a member's CRC is checked.
//!
//! Checking takes a reading of the whole member, and a small slice is to stay a small read. So the
//! reads of a member are added up, whichever views they come through, and it is checked once they
//! come to a share of it. The result holds until the file changes.

use std::io::{self, BufReader, Read};
use std::sync::atomic::Ordering::Relaxed;

use crate::error::{ErrorKind, Result};
use crate::formats::catalog::listing::Opened;
use crate::formats::catalog::stored::StoredArray;
use crate::job::Job;
use crate::store::archive::damage;
use crate::store::cursor::Cursor;
use crate::store::storage::Storage;

/// Copies in order go by this much: enough to hide the system calls, and still in cache.
pub(super) const PIECE: usize = 1 << 20;

/// A member is checked once one part in so many has been read. Checking thus costs at most so many
/// times the reads, and of so many processes that share a member out, one checks it.
const SHARES: u64 = 8;

impl Opened {
    fn is_sound(&self, index: usize) -> bool {
        self.archive().usage[index].sound_in.load(Relaxed) == self.input.version()
    }

    /// Whether one read of `taken` bytes, of a member's `len`, checks it. A read of half of it
    /// always does, since that costs little.
    pub(crate) fn is_check_due(&self, index: usize, taken: u64, len: u64) -> bool {
        taken >= len.div_ceil(2) || taken >= len.div_ceil(SHARES) && !self.is_sound(index)
    }

    /// Counts a read of `taken` bytes, and says whether that completes a share. Only one read does
    /// that for each share, so threads do not all check at once.
    pub(crate) fn count_read(&self, index: usize, taken: u64, len: u64) -> bool {
        let before = self.archive().usage[index].read.fetch_add(taken, Relaxed);
        let share = len.div_ceil(SHARES).max(1);
        before % share + taken >= share
    }

    /// Checks a member's CRC, unless it is known to hold or the member cannot be decoded.
    pub(crate) fn check_member(
        &self,
        file: &dyn Storage,
        index: usize,
        job: &mut Job<'_>,
    ) -> Result<(), ErrorKind> {
        if self.is_sound(index) || self.archive().decodable(index).is_err() {
            return Ok(());
        }
        let version = self.input.version();
        let mut source = BufReader::with_capacity(PIECE / 16, Cursor::new(file, 0));
        read_to_end(&mut self.archive().open(index, &mut source)?, job)?;
        self.archive().usage[index].sound_in.store(version, Relaxed);
        Ok(())
    }
}

impl StoredArray {
    /// Checks the CRC of a zip member, unless it is known to hold.
    pub(crate) fn check_crc(&self, job: &mut Job<'_>) -> Result<()> {
        let Some(member) = self.entry.member else { return Ok(()) };
        let file = self.file.input.storage()?;
        self.file.check_member(&*file, member.index, job).map_err(|kind| self.fault(kind))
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
