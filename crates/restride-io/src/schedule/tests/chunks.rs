//! Chunks on either side, in a pretended store that counts what is done to each.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Mutex;

use fastrand::Rng;
use restride::{Chain, DType, DynView, DynViewMut, Result};

use super::chains::{cases, pick, step};
use super::{Devices, HEADER, array, expected, miniature};
use crate::schedule::grid::{Grid, Window, key, lens};
use crate::schedule::plan::estimate::ReadCost;
use crate::schedule::plan::passes::Schedule;
use crate::schedule::plan::sources::Flat;
use crate::schedule::run::source::{ChunkedSource, Source};
use crate::schedule::tuning::Tuning;
use crate::store::chunks::{Access, ChunkReader, ChunkSink, ChunkSource, ChunkWriter, Chunking};
use crate::store::failure::Failure;
use crate::store::output::{Output, OutputKind};
use crate::trace::packed_strides;

pub(super) const WHOLE: Access = Access::Whole { workspace: 0 };

pub(super) struct Store {
    pub chunking: Chunking,
    chunks: Mutex<HashMap<Vec<usize>, Chunk>>,
}

struct Chunk {
    bytes: Vec<u8>,
    reads: usize,
    written: usize,
}

impl Store {
    fn empty(chunking: Chunking) -> Self {
        Self { chunking, chunks: Mutex::default() }
    }

    /// Each chunk's place in the grid, and its part of the array.
    fn windows(&self) -> impl Iterator<Item = (Vec<usize>, Window)> {
        let Chunking { shape, sides, .. } = &self.chunking;
        let place = move |window: &Window| {
            window.iter().zip(sides).map(|(r, side)| r.start / side).collect()
        };
        Grid { shape: shape.clone(), sides: sides.clone() }
            .windows()
            .map(move |window| (place(&window), window))
    }

    /// A store of these elements, without the chunks that hold only the fill value.
    pub fn holding(chunking: Chunking, elements: &[u8]) -> Self {
        let (store, dtype) = (Self::empty(chunking.clone()), DType::opaque(chunking.width()));
        let all = DynView::new(elements, array(dtype, &chunking.shape)).unwrap();
        let strides: Vec<isize> = chunking.strides.iter().map(|&stride| stride as isize).collect();
        let blank = chunking.fill.repeat(chunking.bytes() / chunking.width());
        for (place, window) in store.windows() {
            let mut bytes = blank.clone();
            let within = Chain::strided(dtype, lens(&window), &strides, 0).unwrap();
            let part = all.clone().index(key(&window)).unwrap();
            part.copy_into(&mut DynViewMut::new(&mut bytes, within).unwrap()).unwrap();
            if bytes != blank {
                store.chunks.lock().unwrap().insert(place, Chunk { bytes, reads: 0, written: 0 });
            }
        }
        store
    }

    /// Checks that each byte was written once, and the padding too.
    fn check(&self, elements: &[u8]) {
        let wanted = Self::holding(self.chunking.clone(), elements).chunks.into_inner().unwrap();
        let blank = self.chunking.fill.repeat(self.chunking.bytes() / self.chunking.width());
        let found = self.chunks.lock().unwrap();
        assert_eq!(found.len(), self.chunking.counts().product::<usize>());
        for (place, chunk) in &*found {
            assert!(
                chunk.bytes == *wanted.get(place).map_or(&blank, |own| &own.bytes),
                "{place:?}"
            );
            assert_eq!(chunk.written, self.chunking.bytes());
        }
    }

    /// How many chunks were read, and the most often that one was.
    pub fn reads(&self) -> (usize, usize) {
        let chunks = self.chunks.lock().unwrap();
        let counts = || chunks.values().map(|chunk| chunk.reads).filter(|&reads| reads > 0);
        (counts().count(), counts().max().unwrap_or(0))
    }

    pub fn all_reads(&self) -> usize {
        self.chunks.lock().unwrap().values().map(|chunk| chunk.reads).sum()
    }

    fn allows(&self, at: usize, len: usize) -> bool {
        !self.chunking.is_whole() || (at, len) == (0, self.chunking.bytes())
    }
}

impl ChunkSource for Store {
    fn chunking(&self) -> &Chunking {
        &self.chunking
    }

    fn reader(&self) -> Box<dyn ChunkReader + '_> {
        Box::new(self)
    }
}

impl ChunkSink for Store {
    fn chunking(&self) -> &Chunking {
        &self.chunking
    }

    fn writer(&self) -> Box<dyn ChunkWriter + '_> {
        Box::new(self)
    }
}

impl ChunkReader for &Store {
    fn read(&mut self, chunk: &[usize], at: usize, bytes: &mut [u8]) -> Result<bool, Failure> {
        assert!(self.allows(at, bytes.len()));
        assert!(chunk.iter().zip(self.chunking.counts()).all(|(&own, count)| own < count));
        let mut chunks = self.chunks.lock().unwrap();
        let Some(chunk) = chunks.get_mut(chunk) else { return Ok(false) };
        bytes.copy_from_slice(&chunk.bytes[at..][..bytes.len()]);
        chunk.reads += 1;
        Ok(true)
    }
}

impl ChunkWriter for &Store {
    fn write(&mut self, chunk: &[usize], at: usize, bytes: &[u8]) -> Result<(), Failure> {
        assert!(self.allows(at, bytes.len()));
        let new = || Chunk { bytes: vec![0xaa; self.chunking.bytes()], reads: 0, written: 0 };
        let mut chunks = self.chunks.lock().unwrap();
        let chunk = chunks.entry(chunk.to_vec()).or_insert_with(new);
        chunk.bytes[at..][..bytes.len()].copy_from_slice(bytes);
        chunk.written += bytes.len();
        Ok(())
    }
}

fn any_chunking(shape: &[usize], width: usize, rng: &mut Rng) -> Chunking {
    let sides: Vec<usize> =
        shape.iter().map(|&len| pick(&[1, len, rng.usize(1..len + 3)], rng)).collect();
    let fill = (0..width).map(|_| rng.u8(..)).collect();
    Chunking::new(shape, &sides, fill, pick(&[Access::Partial, WHOLE], rng))
}

/// Runs a schedule, and checks its output and its progress. `sink` is for an output in chunks.
pub(super) fn check(
    schedule: &Schedule,
    input: Option<&Store>,
    view: &DynView<'_>,
    devices: &Devices,
    to: OutputKind<'_>,
) {
    let input: &dyn Source = match input {
        Some(store) => &ChunkedSource(store),
        None => &devices.input(),
    };
    let (wanted, mut work, mut found) = (expected(view), 0, Vec::new());
    let mut run = |output: Output<'_>| {
        let progress = &mut |more| {
            work += more;
            ControlFlow::Continue(())
        };
        devices.run(schedule, (input, view.chain()), output, progress).unwrap();
    };
    match to {
        OutputKind::Chunks(chunking) => {
            let sink = Store::empty(chunking.clone());
            run(Output::Chunks(&sink));
            sink.check(&wanted);
            found.clone_from(&wanted);
        }
        OutputKind::File => {
            run(devices.output());
            found = devices.output.bytes().split_off(HEADER);
        }
        OutputKind::Stream => run(Output::Stream(&mut found)),
        OutputKind::Memory => {
            found.resize(wanted.len(), 0);
            run(Output::Memory(
                DynViewMut::new(&mut found, array(view.dtype(), view.shape())).unwrap(),
            ));
        }
        OutputKind::Boxes => found = super::by_boxes(view, &mut run),
    }
    assert!(found == wanted, "wrong bytes from\n{schedule}{:?}", view.chain());
    assert_eq!(work, schedule.work());
}

#[test]
fn any_chain_runs_between_any_chunks_in_a_tiny_budget() -> Result<()> {
    let [mut boxed, mut staged, mut replayed, mut sorted, mut shared, mut unpacked] = [0; 6];
    for mut rng in cases(2500) {
        let shape: Vec<usize> = (0..rng.usize(..4)).map(|_| rng.usize(1..14)).collect();
        let dtype = pick(&[DType::U8, DType::I16, DType::F64, DType::opaque(3)], &mut rng);
        let mut chain = array(dtype, &shape);
        let mut elements = vec![0; chain.byte_range().len()];
        rng.fill(&mut elements);
        if rng.u8(..20) == 0 {
            // A caller's own chain need not keep to the elements.
            chain = array(DType::U8, &[elements.len()]);
        }
        for _ in 0..rng.usize(..4) {
            if chain.rank() > 0 && chain.size() > 0 {
                chain = step(chain.clone(), &mut rng)
                    .ok()
                    .filter(|next| next.size() < 5000)
                    .unwrap_or(chain);
            }
        }
        if chain.size() == 0 {
            continue;
        }

        let mut source = any_chunking(&shape, dtype.size(), &mut rng);
        if rng.bool() {
            let reversed: Vec<usize> = source.sides.iter().rev().copied().collect();
            source.strides = packed_strides(&reversed, dtype.size()).into_iter().rev().collect();
        }
        let missing = rng.usize(..=elements.len() / dtype.size()) * usize::from(rng.bool());
        elements[..missing * dtype.size()].copy_from_slice(&source.fill.repeat(missing));
        let sink = any_chunking(chain.shape(), chain.dtype().size(), &mut rng);
        let chunks = OutputKind::Chunks(&sink);
        let to = pick(
            &[
                chunks,
                chunks,
                chunks,
                OutputKind::File,
                OutputKind::Stream,
                OutputKind::Memory,
                OutputKind::Boxes,
            ],
            &mut rng,
        );
        let store =
            (to != chunks || rng.u8(..3) > 0).then(|| Store::holding(source.clone(), &elements));
        let from: &dyn ReadCost = if store.is_some() { &source } else { &Flat };

        let tuning = Tuning { per_thread: 16, piece: rng.usize(1..300), ..miniature(&mut rng) };
        let (mut memory, threads) =
            (chain.table_bytes() + pick(&[100, 500, 2000, 10_000], &mut rng), rng.usize(1..4));
        let schedule = loop {
            match restride::with_threads(threads, || {
                Schedule::tuned(&chain, from, to, memory, tuning)
            }) {
                Err(Failure::Budget { needed, .. }) => memory = needed,
                schedule => break schedule.unwrap(),
            }
        };
        check(
            &schedule,
            store.as_ref(),
            &DynView::new(&elements, chain)?,
            &Devices::new(&elements),
            to,
        );

        boxed += usize::from(schedule.all().any(|sweep| sweep.boxes.count() > 1));
        shared += usize::from(schedule.all().any(|sweep| sweep.workers.count > 1));
        sorted += usize::from(schedule.all().any(|sweep| sweep.groups.is_some()));
        unpacked += usize::from(schedule.unpacked.is_some());
        staged += usize::from(schedule.stage.is_some());
        replayed += usize::from(schedule.replay.is_some() && to == chunks);
    }
    let reached = [boxed, staged, replayed, sorted, shared, unpacked];
    assert!(reached.iter().all(|&count| count >= 5), "{reached:?}");
    Ok(())
}
