//! Loading from chunks: each one that a box needs is read once, and its part put in the region.

use std::sync::Mutex;

use restride::{
    Chain, DType, DynView, DynViewMut, Index, MAX_RANK, Region, RegionOptions, View, ViewMut,
};

use super::load::{Loaded, Loader, next_region};
use super::monitor::Monitor;
use super::workers::{LazyBuffer, lock, share};
use crate::schedule::chunks::blocks::{Block, RunList};
use crate::schedule::chunks::selection::Selection;
use crate::schedule::grid::{Grid, Windows, key};
use crate::schedule::plan::sweep::Sweep;
use crate::schedule::tuning::Tuning;
use crate::store::chunks::{ChunkReader, ChunkSource, Chunking};
use crate::store::failure::Result;

pub(super) struct ChunkLoader<'a> {
    source: &'a Chunking,
    chain: Chain,
    sweep: &'a Sweep,
    tuning: &'a Tuning,
    windows: Windows,
    workers: Vec<Worker<'a>>,
}

struct Worker<'a> {
    source: &'a Chunking,
    reader: Box<dyn ChunkReader + 'a>,
    spare: LazyBuffer,
    /// The decoded chunk that the spare buffer holds, and whether it exists.
    held: Option<(Vec<usize>, bool)>,
    gap: usize,
}

impl<'a> ChunkLoader<'a> {
    pub fn new(
        store: &'a dyn ChunkSource,
        chain: Chain,
        sweep: &'a Sweep,
        tuning: &'a Tuning,
    ) -> Self {
        let source = store.chunking();
        let worker = |_| {
            let spare = LazyBuffer::new(source.buffer(sweep.workers.piece));
            Worker { source, reader: store.reader(), spare, held: None, gap: tuning.gap }
        };
        let workers = (0..sweep.workers.readers).map(worker).collect();
        Self { source, chain, sweep, tuning, windows: sweep.windows(), workers }
    }

    fn select(
        &mut self,
        all: Selection,
        packed: &mut [u8],
        monitor: &mut dyn Monitor,
    ) -> Result<()> {
        let (source, most) = (self.source, self.workers[0].spare.len);
        let pieces = Pieces { source, most, left: vec![(all, Place::Bytes(packed))] };
        share(&mut self.workers, pieces, monitor, |worker, (piece, mut place)| {
            let take = &mut |bytes: &[u8]| place.fill(bytes);
            if worker.reader.read_slices(&piece.0, take)? {
                return Ok(());
            }
            let (offset, strides) = piece.in_chunk(source);
            let from = Chain::strided(element(source), piece.counts(), strides, offset)?;
            worker.fetch(&piece.chunk(source), from, place)
        })
    }

    fn collect(
        &mut self,
        region: &Region,
        packed: &mut [u8],
        monitor: &mut dyn Monitor,
    ) -> Result<()> {
        let most = (self.sweep.buffers.runs / RunList::BYTES_PER_RUN).max(1);
        let (mut runs, mut filled, packed) = (region.runs(), 0, Mutex::new(packed));
        while runs.len() > 0 {
            let list = RunList::new(self.source, runs.by_ref().take(most), &mut filled);
            let (touched, _) = list.touched(usize::MAX).unwrap_or_default();
            share(&mut self.workers, touched.into_iter().map(Ok), monitor, |worker, number| {
                let chunk = list.chunk(number);
                list.blocks(&chunk, &mut |block| worker.fetch_block(&chunk, block, &packed))
            })?;
        }
        Ok(())
    }
}

impl Loader for ChunkLoader<'_> {
    fn load(&mut self, buffer: &mut [u8], monitor: &mut dyn Monitor) -> Result<Option<Loaded>> {
        while let Some(window) = self.windows.next() {
            let selection = Selection::of(&self.chain.clone().index(key(&window))?, self.source);
            let gap = if selection.is_some() { 0 } else { self.tuning.gap_in(self.source) };
            let region = self.chain.region(&window, self.sweep.options().gap(gap))?;
            let Some(packed) = buffer.get_mut(..region.bytes()) else {
                self.windows.halve(window);
                continue;
            };
            let bytes =
                |all: &Selection| all.counts().iter().product::<usize>() * self.source.width();
            // A region holds all that its window reads, so one of this size holds nothing else.
            match selection.filter(|all| bytes(all) == packed.len() && all.0.len() < MAX_RANK) {
                Some(all) => self.select(all, packed, monitor)?,
                None => self.collect(&region, packed, monitor)?,
            }
            return Ok(Some(Loaded { window, chain: region.chain()? }));
        }
        Ok(None)
    }
}

fn element(source: &Chunking) -> DType {
    DType::opaque(source.width())
}

/// Where some elements go in the packed region.
#[expect(clippy::large_enum_variant, reason = "few are alive at a time")]
enum Place<'a> {
    /// In row-major order, so that a chunk can be read straight into it.
    Bytes(&'a mut [u8]),
    /// With one more axis, for the bytes of an element.
    View(ViewMut<'a, u8>),
}

impl<'a> Place<'a> {
    /// Copies all its elements from bytes that have them in row-major order.
    fn fill(&mut self, packed: &[u8]) -> Result<()> {
        match self {
            Self::Bytes(bytes) => {
                View::from(packed).copy_into(&mut ViewMut::from_slice(bytes, [packed.len()])?)?
            }
            Self::View(view) => View::from_slice(packed, view.shape())?.copy_into(view)?,
        }
        Ok(())
    }

    fn view(self, dtype: DType, shape: &[usize]) -> Result<ViewMut<'a, u8>> {
        match self {
            Self::Bytes(bytes) => {
                Ok(ViewMut::from_slice(bytes, [shape, &[dtype.size()]].concat())?)
            }
            Self::View(view) => Ok(view),
        }
    }

    fn split(self, dtype: DType, shape: &[usize], axis: usize, at: usize) -> Result<(Self, Self)> {
        match self {
            Self::Bytes(bytes) if shape[..axis].iter().all(|&len| len == 1) => {
                let (head, tail) = bytes.split_at_mut(bytes.len() / shape[axis] * at);
                Ok((Self::Bytes(head), Self::Bytes(tail)))
            }
            place => {
                let (head, tail) = place.view(dtype, shape)?.split_at(at, axis)?;
                Ok((Self::View(head), Self::View(tail)))
            }
        }
    }
}

/// A selection and its place, cut at the edges of chunks. Large parts of chunks that can be read in
/// part are cut further, for the threads to share.
struct Pieces<'a> {
    source: &'a Chunking,
    most: usize,
    left: Vec<(Selection, Place<'a>)>,
}

impl<'a> Pieces<'a> {
    /// The axis to cut next, and how many positions to take off it.
    fn cut(&self, piece: &Selection) -> Option<(usize, usize)> {
        let heads =
            piece.0.iter().zip(&self.source.sides).map(|(own, &side)| own.in_first_chunk(side));
        heads.enumerate().find(|&(axis, head)| head < piece.0[axis].count).or_else(|| {
            let bytes = piece.counts().iter().product::<usize>() * self.source.width();
            let long = (0..piece.0.len()).filter(|&axis| piece.0[axis].count > 1);
            let axis = long.max_by_key(|&axis| self.source.strides[axis])?;
            (bytes > self.most).then(|| (axis, (self.most / (bytes / piece.0[axis].count)).max(1)))
        })
    }

    fn head(
        &mut self,
        mut piece: Selection,
        mut place: Place<'a>,
    ) -> Result<(Selection, Place<'a>)> {
        while let Some((axis, count)) = self.cut(&piece) {
            let (head, tail) = place.split(element(self.source), &piece.counts(), axis, count)?;
            let mut rest = piece.clone();
            [piece.0[axis], rest.0[axis]] = piece.0[axis].split(count);
            self.left.push((rest, tail));
            place = head;
        }
        Ok((piece, place))
    }
}

impl<'a> Iterator for Pieces<'a> {
    type Item = Result<(Selection, Place<'a>)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.left.pop().map(|(piece, place)| self.head(piece, place))
    }
}

/// Takes a window of some elements: bytes, and the chain that picks it out of them.
type Take<'a> = dyn FnMut(Vec<Index>, &[u8], Chain) -> Result<()> + 'a;

impl Worker<'_> {
    /// Copies the elements that `from` picks out of a decoded chunk.
    fn fetch(&mut self, chunk: &[usize], from: Chain, mut place: Place<'_>) -> Result<()> {
        let reach = from.byte_range();
        let readable = !self.source.is_whole() || reach.len() == self.source.bytes();
        if let Place::Bytes(bytes) = &mut place
            && readable
            && from.natural_shape().len() <= 1
            && reach.len() == bytes.len()
            && self.reader.read(chunk, reach.start as usize, bytes)?
        {
            return Ok(());
        }
        let mut into = place.view(from.dtype(), from.shape())?;
        self.visit(chunk, from, &mut |mut window, bytes, found| {
            let (offset, mut strides) = found.strides().expect("a piece has no index array");
            strides.push(1);
            window.push((..).into());
            let shape = [found.shape(), &[found.dtype().size()]].concat();
            let found =
                DynView::new(bytes, Chain::strided(DType::U8, shape, strides, offset as usize)?)?;
            Ok(found.copy_into(&mut DynViewMut::of(&mut into).index(window)?)?)
        })
    }

    fn fetch_block(
        &mut self,
        chunk: &[usize],
        block: Block<'_>,
        packed: &Mutex<&mut [u8]>,
    ) -> Result<()> {
        let Block { lens, in_chunk, in_region } = block;
        let is_dense = |strides: &[usize]| {
            let span = lens.iter().zip(strides).map(|(len, by)| (len - 1) * by).sum::<usize>() + 1;
            lens.len() <= 2 && span == lens.iter().product::<usize>()
        };
        // A gather has many short rows, for which a copy is not worth planning.
        if self.source.is_whole()
            && is_dense(in_chunk.1)
            && let Some(decoded) = self.decoded(chunk)?
        {
            let row = &decoded[in_chunk.0..][..lens.iter().product::<usize>()];
            lock(packed)[in_region.0..][..row.len()].copy_from_slice(row);
            return Ok(());
        }
        let (&width, shape) = lens.split_last().expect("a block has bytes");
        let chain = |(offset, strides): (usize, &[usize])| {
            let strides: Vec<isize> =
                strides[..shape.len()].iter().map(|&by| by as isize).collect();
            Chain::strided(DType::opaque(width), shape, strides, offset)
        };
        let into = chain(in_region)?;
        self.visit(chunk, chain(in_chunk)?, &mut |window, bytes, found| {
            let (found, into) = (DynView::new(bytes, found)?, into.clone().index(window)?);
            Ok(found.copy_into(&mut DynViewMut::new(&mut lock(packed), into)?)?)
        })
    }

    /// Hands over windows that cover `from`.
    fn visit(&mut self, chunk: &[usize], from: Chain, take: &mut Take<'_>) -> Result<()> {
        let (source, all) =
            (self.source, || from.shape().iter().map(|&len| (0..len).into()).collect());
        if !source.is_whole() {
            let options = RegionOptions::new().gap(self.gap);
            let (mut windows, buffer) = (Grid::whole(from.shape()).windows(), self.spare.bytes()?);
            'exists: {
                while let Some((window, region)) =
                    next_region(&mut windows, &from, options, buffer.len())?
                {
                    let mut filled = 0;
                    for run in region.runs() {
                        if !self.reader.read(
                            chunk,
                            run.start,
                            &mut buffer[filled..][..run.len()],
                        )? {
                            break 'exists;
                        }
                        filled += run.len();
                    }
                    take(key(&window), buffer, region.chain()?)?;
                }
                return Ok(());
            }
        } else if let Some(decoded) = self.decoded(chunk)? {
            return take(all(), decoded, from.clone());
        }
        let within = from.byte_range().start as usize % source.width();
        let fill = Chain::strided(from.dtype(), from.shape(), vec![0; from.rank()], within)?;
        take(all(), &source.fill, fill)
    }

    /// All of a chunk, if it exists.
    fn decoded(&mut self, chunk: &[usize]) -> Result<Option<&[u8]>> {
        let bytes = self.spare.bytes()?;
        let held = match self.held.take().filter(|(held, _)| held == chunk) {
            Some(held) => held,
            None => (chunk.to_vec(), self.reader.read(chunk, 0, bytes)?),
        };
        Ok(self.held.insert(held).1.then_some(bytes))
    }
}
