//! Copying from a join or a pad that has a part outside memory.
//!
//! The view is cut at the edges of its parts, and each piece is read by a transfer of its own, which
//! knows its format. Into memory, each piece goes straight to its place. For any other output the
//! scheduler chooses boxes, and the pieces of a box fill its buffer in the order of their sources.

use std::fmt;
use std::ops::ControlFlow;
use std::path::Path;

use restride::{AnyView, Backing, Chain, Constant, DynViewMut, Order, RegionOptions};

use super::join_cost::{JoinCost, is_strided};
use super::scheduled::{LazyTransfer, Transfer};
use super::{scan, scheduled};
use crate::error::{ErrorKind, Result};
use crate::formats::catalog::stored::StoredArray;
use crate::formats::missing::{Markers, chain_for_margin};
use crate::job::{Job, Size};
use crate::lazy::LazyArray;
use crate::schedule::chunks::scratch::ScratchChunks;
use crate::schedule::grid::{Windows, key};
use crate::schedule::plan::passes::Schedule;
use crate::schedule::run::load::{Loaded, Loader};
use crate::schedule::run::monitor::Monitor;
use crate::schedule::run::read::{Reader, Requests};
use crate::schedule::run::source::{Context, Source};
use crate::schedule::tuning::Tuning;
use crate::store::failure::Failure;
use crate::store::output::{Output, OutputKind};
use crate::trace::{all_of, byte_len, source_order};

/// The most of a budget that is set aside for reading one piece of a flat file. Larger buffers
/// would no longer be in the cache when the piece is copied on.
const FOR_FLAT_PIECES: usize = 16 << 20;

pub(super) struct JoinTransfer<'a> {
    view: AnyView<'a>,
    parts: &'a [StoredArray],
    markers: Markers,
    /// There is none if each piece goes straight to its place.
    schedule: Option<Schedule>,
    has_chunks: bool,
    /// The budget for reading one piece.
    memory: usize,
}

impl<'a> JoinTransfer<'a> {
    pub fn new(
        (view, parts): (AnyView<'a>, &'a [StoredArray]),
        markers: Markers,
        to: OutputKind<'_>,
        memory: usize,
    ) -> Result<Self, ErrorKind> {
        let chunkings = parts.iter().filter_map(|part| part.store()?.chunks.chunking().ok());
        let mut decoding = chunkings.map(|chunking| chunking.memory(0)).max();
        view.for_each_backing(|backing| {
            decoding = decoding.max(LazyArray::of(backing).map(|it| it.coarsest().memory(0)));
            Ok::<_, ErrorKind>(())
        })?;
        let has_chunks = decoding.is_some();
        // Only boxes bound the tables that index arrays and masks are cut into, and only scratch
        // keeps pieces that lie among each other from reading the same bytes again and again.
        if to == OutputKind::Memory && is_strided(view.chain()) {
            return Ok(Self { view, parts, markers, has_chunks, schedule: None, memory });
        }
        let for_pieces = match decoding {
            Some(decoding) => decoding.max(memory / 4),
            None => FOR_FLAT_PIECES.min(memory / 8),
        };
        let too_small = |needed: usize| {
            let needed = needed.saturating_add(for_pieces.max(needed / 3 + 1));
            ErrorKind::Budget { needed, given: memory }
        };
        let for_boxes = memory.saturating_sub(for_pieces).max(memory / 4);
        if for_pieces + for_boxes - memory > Tuning::DEFAULT.overdraft / 2 {
            return Err(too_small(for_pieces / 3));
        }
        let cost = &JoinCost { view: &view, parts, has_chunks };
        let schedule = Schedule::new(view.chain(), cost, to, for_boxes);
        let schedule = schedule.map_err(|failure| match failure {
            Failure::Budget { needed, .. } => too_small(needed),
            failure => failure.into_kind(),
        })?;
        Ok(Self { view, parts, markers, has_chunks, schedule: Some(schedule), memory: for_pieces })
    }

    /// Reads one piece within so much `memory`. `paths` are the job's output and scratch folder, and
    /// `advance` gets the bytes that have come out.
    fn read_piece(
        &self,
        (backing, chain): (&dyn Backing, Chain),
        mut to: DynViewMut<'_>,
        (paths, memory): ([&Path; 2], usize),
        advance: &mut dyn FnMut(u64) -> ControlFlow<()>,
    ) -> Result<()> {
        let (bytes, failed) = (byte_len(&chain), |kind: ErrorKind| kind.at(paths[0]));
        if let Some(stored) = StoredArray::of(backing) {
            // The view's own tables are counted already.
            let memory = memory.saturating_add(chain.table_bytes());
            let transfer = scan::plan(stored, &chain, self.markers, OutputKind::Memory, memory);
            let transfer = transfer.map_err(|kind| stored.fault(kind))?;
            let size = Size { bytes, work: transfer.work() };
            return transfer.run(Output::Memory(to), &mut Job::nested(paths, size, advance));
        }
        if let Some(lazy) = LazyArray::of(backing) {
            let memory = memory.saturating_add(chain.table_bytes());
            let transfer = LazyTransfer::new(lazy.view_by(chain), OutputKind::Memory, memory);
            let transfer = transfer.map_err(failed)?;
            let size = Size { bytes, work: transfer.work() };
            return transfer.run(Output::Memory(to), &mut Job::nested(paths, size, advance));
        }
        if let Some(computed) = backing.computed() {
            // A chunk is decoded again for each tile that it meets. A tile may have two operands.
            let tile =
                if self.has_chunks { memory / 8 } else { (memory / 8).min(FOR_FLAT_PIECES / 4) };
            let left = if tile > FOR_FLAT_PIECES / 4 { memory / 2 } else { memory };
            let mut unreported = bytes;
            let mut advance_part = |done: u64| {
                let done = done.min(unreported);
                unreported -= done;
                advance(done)
            };
            return computed.read_by(&chain, &mut to, tile, &mut |input, to| {
                input.copy_by(to, |backing, chain, to| {
                    self.read_piece((backing, chain), to, (paths, left), &mut advance_part)
                })
            });
        }
        let chain = match backing.as_any().and_then(|any| any.downcast_ref::<Constant>()) {
            Some(constant) => chain_for_margin(constant, chain, self.parts).map_err(failed)?,
            None => chain,
        };
        backing.read(&chain, &mut to)?;
        if advance(bytes).is_break() { Err(failed(ErrorKind::Cancelled)) } else { Ok(()) }
    }
}

impl Transfer for JoinTransfer<'_> {
    fn work(&self) -> u64 {
        self.schedule.as_ref().map_or(byte_len(self.view.chain()), Schedule::work)
    }

    fn run(&self, output: Output<'_>, job: &mut Job<'_>) -> Result<()> {
        let paths = [job.output, job.scratch];
        match (&self.schedule, output) {
            (Some(schedule), output) => {
                let source = JoinSource { transfer: self, paths, threads: restride::threads() };
                scheduled::run(schedule, (&source, self.view.chain()), None, output, job)
            }
            (None, Output::Memory(mut to)) => self.view.copy_by(&mut to, |backing, chain, to| {
                self.read_piece((backing, chain), to, (paths, self.memory), &mut |bytes| {
                    job.poll(bytes)
                })
            }),
            (None, _) => unreachable!("planned for another output"),
        }
    }
}

impl fmt::Display for JoinTransfer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a join or a pad; arrays in files: {}; ", self.parts.len())?;
        match &self.schedule {
            Some(schedule) => {
                write!(
                    f,
                    "{} bytes of the budget are for reading each piece\n{schedule}",
                    self.memory
                )
            }
            None => writeln!(f, "each piece is read straight to its place"),
        }
    }
}

struct JoinSource<'s, 'a> {
    transfer: &'s JoinTransfer<'a>,
    paths: [&'s Path; 2],
    /// The caller's limit, which the thread that loads does not inherit.
    threads: usize,
}

impl Source for JoinSource<'_, '_> {
    fn loader<'l>(&'l self, chain: Chain, context: Context<'l>) -> Box<dyn Loader + 'l> {
        Box::new(JoinLoader { source: self, chain, windows: context.sweep.windows(), context })
    }
}

struct JoinLoader<'l, 's, 'a> {
    source: &'l JoinSource<'s, 'a>,
    chain: Chain,
    windows: Windows,
    context: Context<'l>,
}

impl Loader for JoinLoader<'_, '_, '_> {
    fn load(
        &mut self,
        buffer: &mut [u8],
        monitor: &mut dyn Monitor,
    ) -> Result<Option<Loaded>, Failure> {
        let Some(window) = self.windows.next() else { return Ok(None) };
        let JoinSource { transfer, paths, threads } = *self.source;
        let own = self.chain.clone().index(key(&window))?;
        let [sorted, chain] = ScratchChunks::chains(&own, &source_order(&own))?;
        let packed = Chain::new(sorted.dtype(), sorted.shape(), Order::C)?;
        let view = transfer.view.steps(|_| Ok(sorted))?;
        restride::with_threads(threads, || {
            view.for_each_piece(&packed, |piece| {
                let (from, place) = (piece.chain(), piece.companion());
                if self.read_in_place(piece.backing, (&from, &place), buffer, monitor)? {
                    return Ok(());
                }
                let advance = &mut |_| {
                    if monitor.tick(0).is_ok() {
                        ControlFlow::Continue(())
                    } else {
                        ControlFlow::Break(())
                    }
                };
                let to = DynViewMut::new(buffer, place)?;
                Ok::<_, Failure>(transfer.read_piece(
                    (piece.backing, from),
                    to,
                    (paths, transfer.memory),
                    advance,
                )?)
            })
        })?;
        Ok(Some(Loaded { window, chain }))
    }
}

impl JoinLoader<'_, '_, '_> {
    /// Reads a piece of a flat file with no copy in between, if its runs, end to end, are just its
    /// place in the buffer. Says whether they are.
    fn read_in_place(
        &self,
        backing: &dyn Backing,
        (from, place): (&Chain, &Chain),
        buffer: &mut [u8],
        monitor: &mut dyn Monitor,
    ) -> Result<bool, Failure> {
        let stored = StoredArray::of(backing).filter(|array| array.is_bare());
        let (Some(stored), Some(_), Some((_, strides))) = (stored, from.strides(), place.strides())
        else {
            return Ok(false);
        };
        let (Context { sweep, tuning, .. }, range) = (self.context, place.byte_range());
        let region = from.region(&all_of(from.shape()), RegionOptions::new().gap(tuning.gap))?;
        let is_packed = range.len() == region.bytes() && range.len() as u64 == byte_len(from);
        if !is_packed || region.chain()?.strides().is_none_or(|(_, own)| own != strides) {
            return Ok(false);
        }
        let file = stored.file.input.storage()?;
        let mut reader = Reader::new(&*file, stored.entry.offset, from, sweep, tuning);
        let bytes = &mut buffer[range.start as usize..range.end as usize];
        match reader.fill(&mut Requests::new(region.runs()), bytes, monitor) {
            Ok(_) => Ok(true),
            Err(failure) => Err(failure.into_kind().at(stored.path()).into()),
        }
    }
}
