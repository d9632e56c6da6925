//! Reading a member's array in order, which inflates it and checks its CRC.

use std::io::{self, BufReader, Read, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use super::check::{PIECE, read_to_end};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::catalog::stored::StoredArray;
use crate::job::Job;
use crate::store::archive::{ZipMember, damage};
use crate::store::cursor::Cursor;

/// A reading of a member, up to byte `end` of its array.
pub(crate) struct Pass {
    pub member: ZipMember,
    pub end: u64,
}

impl Pass {
    /// Reads the member, and writes the bytes `kept` of its array to what lies at `path`.
    pub fn run(
        &self,
        stored: &StoredArray,
        kept: Range<u64>,
        writer: &mut dyn Write,
        path: &Path,
        job: &mut Job<'_>,
    ) -> Result<()> {
        let version = stored.file.input.version();
        let file = stored.file.input.storage()?;
        let mut source = BufReader::with_capacity(64 << 10, Cursor::new(&*file, 0));
        let opened = stored.file.archive().open(self.member.index, &mut source);
        let mut reader = opened.map_err(|kind| stored.fault(kind))?;
        let damaged = |error| stored.fault(damage(error));
        let header = &mut (&mut reader).take(self.member.header_len);
        io::copy(header, &mut io::sink()).map_err(damaged)?;

        pump(&mut reader, kept.start, job, damaged, |_| Ok(()))?;
        pump(&mut reader, kept.end - kept.start, job, damaged, |bytes| {
            writer.write_all(bytes).map_err(|error| ErrorKind::Io(error).at(path))
        })?;
        pump(&mut reader, self.end - kept.end, job, damaged, |_| Ok(()))?;
        if self.end == stored.byte_len() {
            read_to_end(&mut reader, job).map_err(|kind| stored.fault(kind))?;
            stored.file.archive().usage[self.member.index].sound_in.store(version, Relaxed);
        }
        Ok(())
    }
}

/// Hands the next `len` bytes to `take`, a piece at a time, and reports them as work.
pub(super) fn pump(
    reader: &mut impl Read,
    mut len: u64,
    job: &mut Job<'_>,
    unread: impl Fn(io::Error) -> Error,
    mut take: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let piece = |len: u64| len.min(PIECE as u64) as usize;
    let mut buffer = vec![0; piece(len)];
    while len > 0 {
        let bytes = &mut buffer[..piece(len)];
        reader.read_exact(bytes).map_err(&unread)?;
        take(bytes)?;
        len -= bytes.len() as u64;
        job.advance(bytes.len() as u64).map_err(|kind| job.fault(kind))?;
    }
    Ok(())
}
