//! Running a schedule: a loader and a storer for each part, and the pipeline between them.

mod buffer;
mod crew;
mod gather;
mod load;
mod pipeline;
mod read;
mod scatter;
mod sort;
mod store;
mod unpack;
mod watch;

use std::ops::ControlFlow;
use std::path::Path;
use std::{io, slice, thread};

use restride::{Chain, DType, DynViewMut, Order};

use self::gather::ChunkLoader;
use self::load::{FileLoader, Loader, ViewLoader};
use self::pipeline::Target;
use self::read::Reader;
use self::scatter::ChunkStorer;
use self::sort::SortingLoader;
use self::store::{FileStorer, Place, StreamStorer, WriteBack};
use self::unpack::Unpacked;
use self::watch::{Pulse, Watch};
use super::chunks::{ScratchChunks, source_order};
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
        let staged = create_if(self.stage.is_some())?;
        let decoded = create_if(self.unpacked.is_some())?;
        let unpacked;
        let input = match (input, decoded.as_deref()) {
            (Input::Chunks { store, chain }, Some(file)) => {
                unpacked = Unpacked::new(store, file);
                Input::Chunks { store: &unpacked, chain }
            }
            (input, _) => input,
        };
        let mut watch = Watch::new(progress);
        let mut job = Job { schedule: self, sorted: sorted.as_deref(), watch: &mut watch };

        restride::with_threads(restride::threads().min(self.tuning.threads), || {
            let (Some(stage), Some(file)) = (&self.stage, staged.as_deref()) else {
                return job.replayed(&input, &mut output, replayed.as_deref());
            };
            let input = input.with_chain(&stage.copy);
            let scratch = &mut Output::File { file, offset: 0 };
            job.parts(slice::from_ref(&stage.part), &input, scratch, Lasts::No)
                .map_err(wrote_scratch)?;
            let input = Input::File { file, offset: stage.offset, chain: &stage.rest };
            job.replayed(&input, &mut output, replayed.as_deref()).map_err(read_scratch)
        })?;
        watch.report()
    }
}

fn wrote_scratch(failure: Failure) -> Failure {
    if let Failure::Write(error) = failure { Failure::Scratch(error) } else { failure }
}

fn read_scratch(failure: Failure) -> Failure {
    if let Failure::Read(error) = failure { Failure::Scratch(error) } else { failure }
}

impl<'a> Input<'a> {
    fn with_chain(&self, chain: &'a Chain) -> Self {
        match *self {
            Self::File { file, offset, .. } => Self::File { file, offset, chain },
            Self::Chunks { store, .. } => Self::Chunks { store, chain },
            Self::Memory(_) => unreachable!("a source in memory needs no scratch"),
        }
    }

    fn chain(&self) -> &Chain {
        match self {
            Self::File { chain, .. } | Self::Chunks { chain, .. } => chain,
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
    /// Runs the parts, by way of a scratch file if the schedule has a replay.
    fn replayed(
        &mut self,
        input: &Input<'_>,
        output: &mut Output<'_>,
        scratch: Option<&dyn Storage>,
    ) -> Result<()> {
        let Schedule { parts, replay, .. } = self.schedule;
        let (Some(replay), Some(file)) = (replay, scratch) else {
            return self.parts(parts, input, output, Lasts::Yes);
        };
        if let Output::Chunks(sink) = output {
            let order = source_order(input.chain());
            let store = &ScratchChunks::new(file, sink.chunking(), &order);
            let [there, back] = &ScratchChunks::chains(input.chain(), &order)?;
            self.parts(parts, &input.with_chain(there), &mut Output::Chunks(store), Lasts::No)?;
            let input = Input::Chunks { store, chain: back };
            return self.parts(slice::from_ref(replay), &input, output, Lasts::Yes);
        }
        self.parts(parts, input, &mut Output::File { file, offset: 0 }, Lasts::No)
            .map_err(wrote_scratch)?;
        let chain = &Chain::new(DType::U8, [replay.size()], Order::C)?;
        let input = Input::File { file, offset: 0, chain };
        self.parts(slice::from_ref(replay), &input, output, Lasts::Yes).map_err(read_scratch)
    }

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
                Output::Chunks(sink) => {
                    let storer = ChunkStorer::new(*sink, part, tuning);
                    pipeline::run(part, loader, Target::Chunks(storer), self.watch)?;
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
            Input::Chunks { store, .. } => Box::new(ChunkLoader::new(store, chain, part, tuning)),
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
