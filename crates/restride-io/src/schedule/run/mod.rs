//! Running a schedule: a loader and a storer for each part, and the pipeline between them.

mod buffer;
mod load;
mod pipeline;
mod read;
mod sort;
mod store;
mod watch;

use std::ops::ControlFlow;
use std::path::Path;
use std::{io, thread};

use restride::{Chain, DType, DynViewMut, Order};

use self::load::{FileLoader, Loader, ViewLoader};
use self::pipeline::Target;
use self::read::Reader;
use self::sort::SortingLoader;
use self::store::{FileStorer, Place, StreamStorer, WriteBack};
use self::watch::{Pulse, Watch};
use super::failure::{Failure, Result};
use super::plan::{Part, Schedule};
use super::storage::Storage;
use super::{Input, Output};

/// Space is reserved this much at a time, since some file systems fill it as they do so.
const RESERVED_AT_ONCE: u64 = 256 << 20;

/// Whether a file outlasts the run, and so is worth writing back.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lasts {
    Yes,
    No,
}

impl Schedule {
    /// Copies the chain that this schedule was made for.
    ///
    /// `progress` gets the [`work`](Self::work) done since its last call. It runs on this thread,
    /// many times a second, and may cancel. A scratch file goes in the directory `scratch`, and has
    /// no name there.
    pub fn run(
        &self,
        input: Input<'_>,
        output: Output<'_>,
        scratch: &Path,
        progress: &mut dyn FnMut(u64) -> ControlFlow<()>,
    ) -> Result<()> {
        let create = || Ok(Box::new(tempfile::tempfile_in(scratch)?) as _);
        self.run_with(input, output, &create, progress)
    }

    pub(super) fn run_with<'s>(
        &self,
        input: Input<'_>,
        mut output: Output<'_>,
        create_scratch: &dyn Fn() -> io::Result<Box<dyn Storage + 's>>,
        progress: &mut dyn FnMut(u64) -> ControlFlow<()>,
    ) -> Result<()> {
        let create_if =
            |wanted: bool| wanted.then(create_scratch).transpose().map_err(Failure::Scratch);
        let sorted = create_if(self.parts.iter().any(|part| part.groups.is_some()))?;
        let replayed = create_if(self.replay.is_some())?;
        let mut watch = Watch::new(progress);
        let mut job = Job { schedule: self, sorted: sorted.as_deref(), watch: &mut watch };

        restride::with_threads(restride::threads().min(self.tuning.threads), || {
            let (Some(replay), Some(file)) = (&self.replay, replayed.as_deref()) else {
                return job.parts(&self.parts, &input, &mut output, Lasts::Yes);
            };
            job.parts(&self.parts, &input, &mut Output::File { file, offset: 0 }, Lasts::No)
                .map_err(|failure| {
                    if let Failure::Write(e) = failure { Failure::Scratch(e) } else { failure }
                })?;
            let chain = &Chain::new(DType::U8, [replay.size()], Order::C)?;
            let input = Input::File { file, offset: 0, chain };
            job.parts(std::slice::from_ref(replay), &input, &mut output, Lasts::Yes).map_err(
                |failure| {
                    if let Failure::Read(e) = failure { Failure::Scratch(e) } else { failure }
                },
            )
        })?;
        watch.report()
    }
}

impl Input<'_> {
    fn chain(&self) -> &Chain {
        match self {
            Self::File { chain, .. } => chain,
            Self::Memory(view) => view.chain(),
        }
    }
}

/// What the parts of one run share.
struct Job<'a, 'p> {
    schedule: &'a Schedule,
    /// The scratch file for groups.
    sorted: Option<&'a dyn Storage>,
    watch: &'a mut Watch<'p>,
}

impl<'a> Job<'a, '_> {
    fn parts(
        &mut self,
        parts: &[Part],
        input: &Input<'_>,
        output: &mut Output<'_>,
        lasts: Lasts,
    ) -> Result<()> {
        let tuning = &self.schedule.tuning;
        let chain = input.chain();
        let chains = if parts.len() > 1 { chain.parts()? } else { vec![chain.clone()] };
        let mut first = 0;
        for (part, chain) in parts.iter().zip(chains) {
            let shape = || part.boxes.shape.iter().copied();
            let loader = &mut *self.loader(part, input, chain.reshape(shape())?)?;
            match output {
                &mut Output::File { file, offset } => {
                    let offset = offset + (first * part.width) as u64;
                    if part.boxes.count() > 1 {
                        self.reserve(file, offset, part.bytes())?;
                    }
                    thread::scope(|scope| {
                        let place = Place { file, offset, part, tuning };
                        let behind =
                            if lasts == Lasts::Yes { WriteBack::new(scope, place)? } else { None };
                        let storer = &mut FileStorer::new(place, behind)?;
                        pipeline::run(part, loader, Target::Storer(storer), self.watch)
                    })?;
                }
                Output::Stream(writer) => {
                    let storer = &mut StreamStorer { writer: &mut **writer, width: part.width };
                    pipeline::run(part, loader, Target::Storer(storer), self.watch)?;
                }
                Output::Memory(view) => {
                    let view = DynViewMut::of(view).flat(first..first + part.size())?;
                    pipeline::run(part, loader, Target::View(view.reshape(shape())?), self.watch)?;
                }
            }
            first += part.size();
        }
        Ok(())
    }

    fn loader<'i>(
        &self,
        part: &'i Part,
        input: &Input<'i>,
        chain: Chain,
    ) -> Result<Box<dyn Loader<'i> + 'i>>
    where
        'a: 'i,
    {
        let tuning = &self.schedule.tuning;
        Ok(match *input {
            Input::Memory(view) => Box::new(ViewLoader::new(view, part)?),
            Input::File { file, offset, .. } => {
                let reader = Reader::new(file, offset, &chain, part, tuning);
                match part.groups.as_ref().zip(self.sorted) {
                    None => Box::new(FileLoader::new(reader, chain, part, tuning)),
                    Some((groups, scratch)) => {
                        Box::new(SortingLoader::new(reader, chain, part, groups, scratch, tuning))
                    }
                }
            }
        })
    }

    /// Boxes write all over the file. Reserving it first keeps it in one piece on the device, and
    /// finds a full disk before the work is done.
    fn reserve(&mut self, file: &dyn Storage, offset: u64, bytes: u64) -> Result<()> {
        let end = offset + bytes;
        for start in (offset..end).step_by(RESERVED_AT_ONCE as usize) {
            self.watch.pulse(0)?;
            file.reserve(start..end.min(start + RESERVED_AT_ONCE)).map_err(Failure::Write)?;
        }
        Ok(())
    }
}
