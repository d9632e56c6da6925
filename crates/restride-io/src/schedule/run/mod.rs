//! Running a schedule: a loader and a storer for each sweep, and the pipeline between them.

mod buffer;
mod gather;
pub(crate) mod load;
pub(crate) mod monitor;
mod pipeline;
pub(crate) mod read;
mod scatter;
mod sort;
pub(crate) mod source;
mod store;
mod unpack;
mod workers;

use std::ops::ControlFlow;
use std::path::Path;
use std::{io, slice, thread};

use restride::{Chain, DType, DynViewMut, Order};

use self::load::Loader;
use self::monitor::{Monitor, Reporter};
use self::pipeline::Target;
use self::scatter::ChunkStorer;
use self::source::{ChunkedSource, Context, FileSource, Source};
use self::store::{FileStorer, Place, StreamStorer, WriteBack};
use self::unpack::Unpacked;
use super::chunks::scratch::ScratchChunks;
use super::plan::estimate::Staged;
use super::plan::passes::Schedule;
use super::plan::sweep::Sweep;
use crate::store::failure::{Failure, Result};
use crate::store::output::Output;
use crate::store::storage::Storage;
use crate::trace::source_order;

/// Space is reserved this much at a time, since some file systems fill it as they do so.
const RESERVED_AT_ONCE: u64 = 256 << 20;

/// Whether a file outlasts the run, and so is worth writing back.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Durability {
    Permanent,
    Scratch,
}

/// A source, and the chain that selects from it.
type Bound<'a> = (&'a dyn Source, &'a Chain);

impl Schedule {
    /// Copies the chain that this schedule was made for.
    ///
    /// `progress` gets the [`work`](Self::work) done since its last call. It runs on this thread,
    /// many times a second, and may cancel. A scratch file goes in the directory `scratch`, and has
    /// no name there.
    pub fn run(
        &self,
        input: Bound<'_>,
        output: Output<'_>,
        scratch: &Path,
        progress: &mut dyn FnMut(u64) -> ControlFlow<()>,
    ) -> Result<()> {
        let create = || Ok(Box::new(tempfile::tempfile_in(scratch)?) as _);
        self.run_with(input, output, &create, progress)
    }

    pub(super) fn run_with<'s>(
        &self,
        (input, chain): Bound<'_>,
        mut output: Output<'_>,
        create_scratch: &dyn Fn() -> io::Result<Box<dyn Storage + 's>>,
        progress: &mut dyn FnMut(u64) -> ControlFlow<()>,
    ) -> Result<()> {
        let create_if =
            |wanted: bool| wanted.then(create_scratch).transpose().map_err(Failure::Scratch);
        let sorted = create_if(self.sweeps.iter().any(|sweep| sweep.groups.is_some()))?;
        let replayed = create_if(self.replay.is_some())?;
        let staged = create_if(self.stage.is_some())?;
        let decoded = create_if(self.unpacked.is_some())?;
        let unpacked = input.chunks().zip(decoded.as_deref());
        let unpacked = unpacked.map(|(store, file)| Unpacked::new(store, file));
        let unpacked = unpacked.as_ref().map(|store| ChunkedSource(store));
        let input = unpacked.as_ref().map_or(input, |unpacked| unpacked);
        let mut monitor = Reporter::new(progress);
        let mut runner =
            Runner { schedule: self, sorted: sorted.as_deref(), monitor: &mut monitor };

        restride::with_threads(restride::threads().min(self.tuning.threads), || {
            let (Some(stage), Some(file)) = (&self.stage, staged.as_deref()) else {
                return runner.replayed((input, chain), &mut output, replayed.as_deref());
            };
            let Staged { copy, rest, offset } = &stage.chains;
            let scratch = &mut Output::File { file, offset: 0 };
            runner
                .sweeps(slice::from_ref(&stage.sweep), (input, copy), scratch, Durability::Scratch)
                .map_err(wrote_scratch)?;
            let input = &FileSource { file, offset: *offset };
            runner.replayed((input, rest), &mut output, replayed.as_deref()).map_err(read_scratch)
        })?;
        monitor.report()
    }
}

fn wrote_scratch(failure: Failure) -> Failure {
    if let Failure::Write(error) = failure { Failure::Scratch(error) } else { failure }
}

fn read_scratch(failure: Failure) -> Failure {
    if let Failure::Read(error) = failure { Failure::Scratch(error) } else { failure }
}

/// What the sweeps of one run share.
struct Runner<'a, 'p> {
    schedule: &'a Schedule,
    /// The scratch file for groups.
    sorted: Option<&'a dyn Storage>,
    monitor: &'a mut Reporter<'p>,
}

impl Runner<'_, '_> {
    /// Runs the sweeps, by way of a scratch file if the schedule has a replay.
    fn replayed(
        &mut self,
        (input, chain): Bound<'_>,
        output: &mut Output<'_>,
        scratch: Option<&dyn Storage>,
    ) -> Result<()> {
        let Schedule { sweeps, replay, .. } = self.schedule;
        let (Some(replay), Some(file)) = (replay, scratch) else {
            return self.sweeps(sweeps, (input, chain), output, Durability::Permanent);
        };
        if let Output::Chunks(sink) = output {
            let order = source_order(chain);
            let store = &ScratchChunks::new(file, sink.chunking(), &order);
            let [there, back] = &ScratchChunks::chains(chain, &order)?;
            self.sweeps(sweeps, (input, there), &mut Output::Chunks(store), Durability::Scratch)?;
            let input = &ChunkedSource(store);
            return self.sweeps(
                slice::from_ref(replay),
                (input, back),
                output,
                Durability::Permanent,
            );
        }
        self.sweeps(
            sweeps,
            (input, chain),
            &mut Output::File { file, offset: 0 },
            Durability::Scratch,
        )
        .map_err(wrote_scratch)?;
        let chain = &Chain::new(DType::U8, [replay.size()], Order::C)?;
        let input = &FileSource { file, offset: 0 };
        self.sweeps(slice::from_ref(replay), (input, chain), output, Durability::Permanent)
            .map_err(read_scratch)
    }

    fn sweeps(
        &mut self,
        sweeps: &[Sweep],
        (input, chain): Bound<'_>,
        output: &mut Output<'_>,
        durability: Durability,
    ) -> Result<()> {
        let tuning = &self.schedule.tuning;

        let chains = if sweeps.len() > 1 { chain.parts()? } else { vec![chain.clone()] };
        let mut first = 0;
        for (sweep, chain) in sweeps.iter().zip(chains) {
            let shape = || sweep.boxes.shape.iter().copied();
            let context = Context { sweep, tuning, sorted: self.sorted };
            let mut loader = input.loader(chain.reshape(shape())?, context);
            let loader = (input, &mut *loader as &mut dyn Loader);
            match output {
                &mut Output::File { file, offset } => {
                    let offset = offset + (first * sweep.width) as u64;
                    if sweep.boxes.count() > 1 {
                        self.reserve(file, offset, sweep.bytes())?;
                    }
                    thread::scope(|scope| {
                        let place = Place { file, offset, sweep, tuning };
                        let behind = if durability == Durability::Permanent {
                            WriteBack::new(scope, place)?
                        } else {
                            None
                        };
                        let storer = &mut FileStorer::new(place, behind)?;
                        pipeline::run(sweep, loader, Target::Storer(storer), self.monitor)
                    })?;
                }
                Output::Stream(writer) => {
                    let storer = &mut StreamStorer { writer: &mut **writer, width: sweep.width };
                    pipeline::run(sweep, loader, Target::Storer(storer), self.monitor)?;
                }
                Output::Chunks(sink) => {
                    let storer = ChunkStorer::new(*sink, sweep, tuning);
                    pipeline::run(sweep, loader, Target::Chunks(storer), self.monitor)?;
                }
                Output::Memory(view) => {
                    let view = DynViewMut::of(view).flat(first..first + sweep.size())?;
                    pipeline::run(
                        sweep,
                        loader,
                        Target::View(view.reshape(shape())?),
                        self.monitor,
                    )?;
                }
                Output::Boxes { places, take } => {
                    let places = places.clone().flat(first..first + sweep.size())?;
                    let target = Target::Boxes(places.reshape(shape())?, &mut **take);
                    pipeline::run(sweep, loader, target, self.monitor)?;
                }
            }
            first += sweep.size();
        }
        Ok(())
    }

    /// Boxes write all over the file. Reserving it first keeps it in one piece on the device, and
    /// finds a full disk before the work is done.
    fn reserve(&mut self, file: &dyn Storage, offset: u64, bytes: u64) -> Result<()> {
        let end = offset + bytes;
        for start in (offset..end).step_by(RESERVED_AT_ONCE as usize) {
            self.monitor.tick(0)?;
            file.reserve(start..end.min(start + RESERVED_AT_ONCE)).map_err(Failure::Write)?;
        }
        Ok(())
    }
}
