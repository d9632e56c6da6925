//! Copying from one array of a file.
//!
//! The scheduler does the moving, and reads where it likes. A zip member needs more around that: if
//! it is deflated it can only be read in order, and it has a CRC. `formats/npz/check.rs` says when
//! that is checked.

use std::fmt;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;

use restride::{Chain, DynView};

use super::scheduled;
use super::scheduled::Transfer;
use crate::error::{ErrorKind, Result};
use crate::formats::catalog::stored::StoredArray;
use crate::formats::npz::pass::Pass;
use crate::job::Job;
use crate::schedule::plan::estimate::ReadCost;
use crate::schedule::plan::passes::Schedule;
use crate::schedule::plan::sources::{Flat, InMemory, Served};
use crate::schedule::run::source::{ChunkedSource, FileSource, MemorySource, Source};
use crate::store::archive::ZipMember;
use crate::store::chunks::ChunkSource;
use crate::store::failure::Failure;
use crate::store::output::{Output, OutputKind};
use crate::store::storage::Storage;
use crate::trace::byte_len;

/// How many of an array's bytes a chain reads. Repeats count, up to the array's size.
fn taken(stored: &StoredArray, chain: &Chain) -> u64 {
    byte_len(&chain.without_element_work()).min(stored.byte_len())
}

/// Whether a chain reads so much of a zip member that its CRC is checked.
pub(crate) fn is_check_due(stored: &StoredArray, chain: &Chain) -> bool {
    let is_due = |member: ZipMember| {
        stored.file.is_check_due(member.index, taken(stored, chain), stored.byte_len())
    };
    stored.entry.member.is_some_and(is_due)
}

pub(super) struct StoredTransfer {
    stored: StoredArray,
    chain: Chain,
    /// What is done with a zip member first.
    pass: Option<(Pass, Place)>,
    /// There is none if the pass does it all, or there is nothing to copy.
    schedule: Option<Schedule>,
}

/// Where a pass over a zip member puts its bytes.
enum Place {
    /// Only the CRC is wanted.
    Nowhere,
    Output,
    /// The bytes up to this one.
    Memory(usize),
    Scratch(Range<u64>),
    /// There is no pass if an inflated copy of the member can be had. Else it is as `Scratch`.
    Copy(Range<u64>),
}

impl StoredTransfer {
    pub fn new(
        stored: &StoredArray,
        chain: &Chain,
        to: OutputKind<'_>,
        memory: usize,
    ) -> Result<Self, ErrorKind> {
        let planned =
            |pass, schedule| Self { stored: stored.clone(), chain: chain.clone(), pass, schedule };
        let checks = is_check_due(stored, chain);
        if byte_len(chain) == 0 {
            // Damage to its header may be why a member has no elements.
            let checked = stored.entry.member.filter(|_| checks);
            return Ok(planned(
                checked.map(|member| (Pass { member, end: 0 }, Place::Nowhere)),
                None,
            ));
        }
        let plan = |from: &dyn ReadCost, memory| {
            Schedule::new(chain, from, to, memory).map(Some).map_err(Failure::into_kind)
        };
        let in_place: &dyn ReadCost = if stored.is_remote() { &Served } else { &Flat };
        let Some(member) = stored.entry.member else {
            let chunking = stored.store().map(|array| array.chunks.chunking()).transpose()?;
            return Ok(planned(
                None,
                plan(chunking.map_or(in_place, |chunking| chunking), memory)?,
            ));
        };

        let reach = chain.byte_range();
        let (start, end) = (reach.start as u64, reach.end as usize);
        let (into, schedule) =
            if stored.is_copied_by(chain) && matches!(to, OutputKind::File | OutputKind::Stream) {
                (Some(Place::Output), None)
            } else if !member.deflated {
                (checks.then_some(Place::Nowhere), plan(in_place, memory)?)
            } else if !checks
                && matches!(to, OutputKind::Memory | OutputKind::Boxes)
                && member.is_worth_a_copy(stored)
            {
                (Some(Place::Copy(start..end as u64)), plan(&Flat, memory)?)
            } else if end <= memory / 2
                && let Ok(schedule) = plan(&InMemory, memory - end)
            {
                (Some(Place::Memory(end)), schedule)
            } else {
                (Some(Place::Scratch(start..end as u64)), plan(&Flat, memory)?)
            };
        let end = if checks { stored.byte_len() } else { end as u64 };
        let pass = into.map(|into| (Pass { member, end }, into));
        Ok(planned(pass, schedule))
    }

    fn copy(&self, output: Output<'_>, job: &mut Job<'_>) -> Result<()> {
        let (stored, chain) = (&self.stored, &self.chain);
        if let Some(array) = stored.store() {
            let copy =
                |chunks: &dyn ChunkSource| self.schedule(&ChunkedSource(chunks), output, job);
            return array.chunks.read(&|kind| stored.fault(kind), Box::new(copy));
        }
        let file = stored.file.input.storage()?;
        let in_place = &FileSource { file: &*file, offset: stored.entry.offset };
        let Some((pass, into)) = &self.pass else { return self.schedule(in_place, output, job) };
        if let Place::Copy(_) = into
            && let Some(file) = pass.member.copy(stored, job)?
        {
            return self.schedule(&FileSource { file: &*file, offset: 0 }, output, job);
        }
        if taken(stored, chain) < stored.byte_len() / 2 {
            pass.member.count_inflated(stored, pass.end);
        }
        match into {
            Place::Nowhere => {
                pass.run(stored, 0..0, &mut io::sink(), job.output, job)?;
                self.schedule(in_place, output, job)
            }
            Place::Output => match output {
                Output::File { file, offset } => {
                    let mut writer = WrittenBack { file, offset };
                    pass.run(stored, 0..pass.end, &mut writer, job.output, job)
                }
                Output::Stream(writer) => pass.run(stored, 0..pass.end, writer, job.output, job),
                _ => unreachable!("planned for another output"),
            },
            &Place::Memory(bytes) => {
                let mut held = Vec::new();
                let no_room = |_| job.fault(restride::Error::out_of_memory(bytes));
                held.try_reserve_exact(bytes).map_err(no_room)?;
                pass.run(stored, 0..bytes as u64, &mut held, job.output, job)?;
                let view =
                    DynView::new(&held, chain.clone()).map_err(|error| stored.fault(error))?;
                self.schedule(&MemorySource(view.into()), output, job)
            }
            Place::Scratch(kept) | Place::Copy(kept) => {
                let folder = job.scratch;
                let unusable = |error| ErrorKind::Io(error).at(folder);
                let mut file = tempfile::tempfile_in(folder).map_err(unusable)?;
                file.seek(SeekFrom::Start(kept.start)).map_err(unusable)?;
                pass.run(stored, kept.clone(), &mut file, folder, job)?;
                self.schedule(&FileSource { file: &file, offset: 0 }, output, job)
            }
        }
    }

    fn schedule(&self, source: &dyn Source, output: Output<'_>, job: &mut Job<'_>) -> Result<()> {
        let Some(schedule) = &self.schedule else { return Ok(()) };
        scheduled::run(schedule, (source, &self.chain), Some(&self.stored), output, job)
    }
}

impl Transfer for StoredTransfer {
    fn work(&self) -> u64 {
        let first = self.pass.as_ref().map_or(0, |(pass, _)| pass.end);
        first.saturating_add(self.schedule.as_ref().map_or(0, Schedule::work))
    }

    fn run(&self, output: Output<'_>, job: &mut Job<'_>) -> Result<()> {
        self.copy(output, job)?;
        let stored = &self.stored;
        let completes_a_share = |member: ZipMember| {
            stored.file.count_read(member.index, taken(stored, &self.chain), stored.byte_len())
        };
        if stored.entry.member.is_some_and(completes_a_share) {
            stored.check_crc(job)
        } else {
            Ok(())
        }
    }
}

/// Writes in order, and sends what it has written on to the device.
struct WrittenBack<'a> {
    file: &'a dyn Storage,
    offset: u64,
}

impl Write for WrittenBack<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (start, count) = (self.offset, self.file.write_at(bytes, self.offset)?);
        self.offset += count as u64;
        self.file.write_back(start..self.offset);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Display for StoredTransfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((Pass { member, end }, into)) = &self.pass {
            let verb = if member.deflated { "inflate" } else { "read" };
            let purpose = match into {
                Place::Nowhere => "to check their CRC",
                Place::Output => "straight to the output",
                Place::Memory(_) => "into memory",
                Place::Scratch(_) => "into a scratch file",
                Place::Copy(_) => "unless an inflated copy of it is at hand",
            };
            writeln!(f, "{verb} {end} bytes of the zip member {purpose}")?;
        }
        match (&self.schedule, &self.pass) {
            (Some(schedule), _) => schedule.fmt(f),
            (None, None) => writeln!(f, "no bytes to copy"),
            (None, Some(_)) => Ok(()),
        }
    }
}
