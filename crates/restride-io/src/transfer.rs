//! One array's way from where it is to an output.
//!
//! The scheduler does the moving, and reads where it likes. A zip member needs more around that: if
//! it is deflated it can only be read in order, and it has a CRC. `npz/check.rs` says when that is
//! checked.

use std::fmt;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;

use restride::{Chain, DynView, Order};

use crate::job::Job;
use crate::npz::{Member, Pass};
use crate::schedule::{
    ChunkSource, Failure, Input, InputKind, Output, OutputKind, Schedule, Storage,
};
use crate::{ErrorKind, Result, StoredArray};

/// Elements, in the output's order.
#[derive(Clone)]
pub(crate) enum Origin<'a> {
    Memory(DynView<'a>),
    /// Steps on an array's elements.
    File(&'a StoredArray, Chain),
    /// An array's bytes, as a line of `u8`.
    Bytes(&'a StoredArray, Chain),
}

impl<'a> Origin<'a> {
    pub fn chain(&self) -> &Chain {
        match self {
            Self::Memory(view) => view.chain(),
            Self::File(_, chain) | Self::Bytes(_, chain) => chain,
        }
    }

    pub fn stored(&self) -> Option<&'a StoredArray> {
        match *self {
            Self::Memory(_) => None,
            Self::File(stored, _) | Self::Bytes(stored, _) => Some(stored),
        }
    }

    /// Whether the output is the stored array's bytes, all of them and in order.
    pub fn is_verbatim(&self) -> bool {
        let Self::File(stored, chain) = self else { return matches!(self, Self::Bytes(..)) };
        let packed = Chain::new(chain.dtype(), chain.shape(), Order::C);
        packed.is_ok_and(|packed| packed.strides() == chain.strides())
            && byte_len(chain) == stored.byte_len()
            && stored.store().is_none()
    }

    /// How many of the stored array's bytes are wanted. Repeats count, up to the array's size.
    fn taken(&self) -> u64 {
        let whole = self.stored().map_or(0, StoredArray::byte_len);
        byte_len(&self.chain().without_element_work()).min(whole)
    }

    /// Whether so much of a zip member is wanted that its CRC is checked.
    pub fn is_check_due(&self) -> bool {
        self.member().is_some_and(|(stored, member)| {
            stored.file.is_check_due(member.index, self.taken(), stored.byte_len())
        })
    }

    fn member(&self) -> Option<(&'a StoredArray, Member)> {
        self.stored().and_then(|stored| Some((stored, stored.entry.member?)))
    }
}

/// A planned copy. It is plain data, and prints for `--explain`.
pub(crate) struct Transfer<'a> {
    origin: Origin<'a>,
    streamed: bool,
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

impl<'a> Transfer<'a> {
    pub fn new(origin: Origin<'a>, to: OutputKind, memory: usize) -> Result<Self, ErrorKind> {
        let (chain, streamed) = (origin.chain(), to == OutputKind::Stream);
        let checks = origin.is_check_due();
        if byte_len(chain) == 0 {
            // Damage to its header may be why a member has no elements.
            let checked = origin.member().filter(|_| checks);
            let pass = checked.map(|(_, member)| (Pass { member, end: 0 }, Place::Nowhere));
            return Ok(Self { origin, streamed, pass, schedule: None });
        }
        let plan = |from, memory| Schedule::new(chain, from, to, memory).map(Some).map_err(kind_of);
        let Some((stored, member)) = origin.member() else {
            let from = match origin.stored().map(StoredArray::store) {
                Some(Some(array)) => InputKind::Chunks(array.chunks.chunking()?),
                Some(None) => InputKind::File,
                None => InputKind::Memory,
            };
            return Ok(Self { schedule: plan(from, memory)?, origin, streamed, pass: None });
        };

        let reach = chain.byte_range();
        let (start, end) = (reach.start as u64, reach.end as usize);
        let (into, schedule) =
            if origin.is_verbatim() && matches!(to, OutputKind::File | OutputKind::Stream) {
                (Some(Place::Output), None)
            } else if !member.deflated {
                (checks.then_some(Place::Nowhere), plan(InputKind::File, memory)?)
            } else if !checks && to == OutputKind::Memory && member.is_worth_a_copy(stored) {
                (Some(Place::Copy(start..end as u64)), plan(InputKind::File, memory)?)
            } else if end <= memory / 2
                && let Ok(schedule) = plan(InputKind::Memory, memory - end)
            {
                (Some(Place::Memory(end)), schedule)
            } else {
                (Some(Place::Scratch(start..end as u64)), plan(InputKind::File, memory)?)
            };
        let end = if checks { stored.byte_len() } else { end as u64 };
        let pass = into.map(|into| (Pass { member, end }, into));
        Ok(Self { origin, streamed, pass, schedule })
    }

    /// The bytes that come out.
    pub fn byte_len(&self) -> u64 {
        byte_len(self.origin.chain())
    }

    pub fn is_streamed(&self) -> bool {
        self.streamed
    }

    /// What [`run`](Self::run) will report, all told.
    pub fn work(&self) -> u64 {
        let first = self.pass.as_ref().map_or(0, |(pass, _)| pass.end);
        first.saturating_add(self.schedule.as_ref().map_or(0, Schedule::work))
    }

    /// The output must be of the kind that was planned for.
    pub fn run(&self, output: Output<'_>, job: &mut Job<'_>) -> Result<()> {
        self.copy(output, job)?;
        let Some((stored, member)) = self.origin.member() else { return Ok(()) };
        let read = (self.origin.taken(), stored.byte_len());
        stored.file.count_read(member.index, read, job).map_err(|kind| stored.fault(kind))
    }

    fn copy(&self, output: Output<'_>, job: &mut Job<'_>) -> Result<()> {
        let chain = self.origin.chain();
        let stored = match &self.origin {
            Origin::Memory(view) => return self.schedule(Input::Memory(view), output, job),
            Origin::File(stored, _) | Origin::Bytes(stored, _) => stored,
        };
        if let Some(array) = stored.store() {
            let copy = |store: &dyn ChunkSource| {
                self.schedule(Input::Chunks { store, chain }, output, job)
            };
            return array.chunks.read(stored, copy);
        }
        let in_place = Input::File { file: &stored.file.file, offset: stored.entry.offset, chain };
        let Some((pass, into)) = &self.pass else { return self.schedule(in_place, output, job) };
        if let Place::Copy(_) = into
            && let Some(file) = pass.member.copy(stored, job)?
        {
            return self.schedule(Input::File { file: &*file, offset: 0, chain }, output, job);
        }
        if self.origin.taken() < stored.byte_len() / 2 {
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
                Output::Memory(_) | Output::Chunks(_) => unreachable!("planned for another output"),
            },
            &Place::Memory(bytes) => {
                let mut held = Vec::new();
                let no_room = |_| job.fault(restride::Error::out_of_memory(bytes));
                held.try_reserve_exact(bytes).map_err(no_room)?;
                pass.run(stored, 0..bytes as u64, &mut held, job.output, job)?;
                let view =
                    DynView::new(&held, chain.clone()).map_err(|error| stored.fault(error))?;
                self.schedule(Input::Memory(&view), output, job)
            }
            Place::Scratch(kept) | Place::Copy(kept) => {
                let folder = job.scratch;
                let unusable = |error| ErrorKind::Io(error).at(folder);
                let mut file = tempfile::tempfile_in(folder).map_err(unusable)?;
                file.seek(SeekFrom::Start(kept.start)).map_err(unusable)?;
                pass.run(stored, kept.clone(), &mut file, folder, job)?;
                self.schedule(Input::File { file: &file, offset: 0, chain }, output, job)
            }
        }
    }

    fn schedule(&self, input: Input<'_>, output: Output<'_>, job: &mut Job<'_>) -> Result<()> {
        let Some(schedule) = &self.schedule else { return Ok(()) };
        let scratch = job.scratch;
        let mut report = |work| match job.advance(work) {
            Ok(()) => std::ops::ControlFlow::Continue(()),
            Err(_) => std::ops::ControlFlow::Break(()),
        };
        let outcome = schedule.run(input, output, scratch, &mut report);
        outcome.map_err(|failure| match (&failure, self.origin.stored()) {
            (Failure::Read(_) | Failure::Damaged(_), Some(stored)) if stored.store().is_some() => {
                stored.fault(kind_of(failure))
            }
            (Failure::Read(_), Some(stored)) => kind_of(failure).at(stored.path()),
            (Failure::Scratch(_), _) => kind_of(failure).at(scratch),
            _ => job.fault(kind_of(failure)),
        })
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

pub(crate) fn byte_len(chain: &Chain) -> u64 {
    (chain.size() as u64).saturating_mul(chain.dtype().size() as u64)
}

fn kind_of(failure: Failure) -> ErrorKind {
    match failure {
        Failure::Read(error) if error.kind() == io::ErrorKind::UnexpectedEof => ErrorKind::Changed,
        Failure::Read(error) | Failure::Write(error) | Failure::Scratch(error) => error.into(),
        Failure::Damaged(reason) => ErrorKind::Malformed(reason),
        Failure::Budget { needed, given } => ErrorKind::Budget { needed, given },
        Failure::Engine(error) => error.into(),
        Failure::Cancelled => ErrorKind::Cancelled,
    }
}

impl fmt::Display for Transfer<'_> {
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
