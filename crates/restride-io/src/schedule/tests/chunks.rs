//! Chunks on either side, in a pretended store that counts what is done to each.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Mutex;

use fastrand::Rng;
use restride::{Chain, DType, DynView, DynViewMut, Index, Order, Result, ix};

use super::chains::{cases, pick, step};
use super::{Devices, HEADER, KIB, MIB, array, expected, miniature, shuffled};
use crate::schedule::grid::{Grid, Window, key, lens};
use crate::schedule::tuning::Tuning;
use crate::schedule::{
    Access, ChunkReader, ChunkSink, ChunkSource, ChunkWriter, Chunking, Failure, Input, InputKind,
    Output, OutputKind, Schedule, packed_strides,
};

const WHOLE: Access = Access::Whole { workspace: 0 };

struct Store {
    chunking: Chunking,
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
    fn holding(chunking: Chunking, elements: &[u8]) -> Self {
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
    fn reads(&self) -> (usize, usize) {
        let chunks = self.chunks.lock().unwrap();
        let counts = || chunks.values().map(|chunk| chunk.reads).filter(|&reads| reads > 0);
        (counts().count(), counts().max().unwrap_or(0))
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
fn check(
    schedule: &Schedule,
    input: Option<&Store>,
    view: &DynView<'_>,
    devices: &Devices,
    to: OutputKind<'_>,
) {
    let input = input
        .map_or(devices.input(view.chain()), |store| Input::Chunks { store, chain: view.chain() });
    let (wanted, mut work, mut found) = (expected(view), 0, Vec::new());
    let run = |output| {
        let progress = &mut |more| {
            work += more;
            ControlFlow::Continue(())
        };
        devices.run(schedule, input, output, progress).unwrap();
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
    }
    assert!(found == wanted, "wrong bytes from\n{schedule}{:?}", view.chain());
    assert_eq!(work, schedule.work());
}

#[test]
fn any_chain_runs_between_any_chunks_in_a_tiny_budget() -> Result<()> {
    let [mut boxed, mut staged, mut replayed, mut sorted, mut shared] = [0; 5];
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
            &[chunks, chunks, chunks, OutputKind::File, OutputKind::Stream, OutputKind::Memory],
            &mut rng,
        );
        let store =
            (to != chunks || rng.u8(..3) > 0).then(|| Store::holding(source.clone(), &elements));
        let from = store.as_ref().map_or(InputKind::File, |_| InputKind::Chunks(&source));

        let tuning = Tuning {
            per_chunk: 50,
            per_thread: 16,
            piece: rng.usize(1..300),
            ..miniature(&mut rng)
        };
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

        boxed += usize::from(schedule.all().any(|part| part.boxes.count() > 1));
        shared += usize::from(schedule.all().any(|part| part.crew.workers > 1));
        sorted += usize::from(schedule.all().any(|part| part.groups.is_some()));
        staged += usize::from(schedule.stage.is_some());
        replayed += usize::from(schedule.replay.is_some() && to == chunks);
    }
    let reached = [boxed, staged, replayed, sorted, shared];
    assert!(reached.iter().all(|&count| count >= 5), "{reached:?}");
    Ok(())
}

/// Runs steps on a 4 MiB square in encoded chunks, within 1 MiB. Returns the passes, how many
/// chunks were decoded, and the most often that one was.
fn decodes(
    from: [usize; 2],
    steps: impl Fn(Chain) -> Result<Chain>,
    to: Option<&[usize]>,
) -> (u64, usize, usize) {
    let chain = steps(array(DType::U32, &[1024, 1024])).unwrap();
    let mut elements = vec![0; 4 * MIB];
    Rng::with_seed(1).fill(&mut elements);
    let source = Store::holding(Chunking::new(&[1024, 1024], &from, vec![0; 4], WHOLE), &elements);
    let sink =
        to.map(|sides| Chunking::new(chain.shape(), sides, vec![0; chain.dtype().size()], WHOLE));
    let (from, to) = (
        InputKind::Chunks(&source.chunking),
        sink.as_ref().map_or(OutputKind::File, OutputKind::Chunks),
    );
    // Requests are as much cheaper as the array is smaller than one that needs a budget.
    let tuning = Tuning { read: 128, write: 192, per_chunk: 512, gap: 64, ..Tuning::DEFAULT };
    let schedule =
        restride::with_threads(2, || Schedule::tuned(&chain, from, to, MIB, tuning)).unwrap();
    assert!(schedule.memory() <= MIB);
    check(
        &schedule,
        Some(&source),
        &DynView::new(&elements, chain).unwrap(),
        &Devices::new(&[]),
        to,
    );
    let (touched, most) = source.reads();
    (schedule.passes(), touched, most)
}

#[test]
fn no_chunk_is_decoded_twice() {
    let (rows, tiles) = ([16, 1024], [100, 100]);
    let transposed = |chain: Chain| chain.transpose().cast(DType::F32);
    assert_eq!(decodes(rows, Ok, Some(&[1024, 16])), (2, 64, 1));
    assert_eq!(decodes(rows, transposed, Some(&rows)), (2, 64, 1));
    assert_eq!(decodes(rows, transposed, Some(&[1024, 16])), (1, 64, 1));
    assert_eq!(decodes(tiles, transposed, Some(&[50, 200])), (1, 121, 1));
    assert_eq!(decodes(tiles, Ok, None).2, 1);
    let gathered = |chain: Chain| chain.take(Index::from(shuffled(1024)), 0);
    assert_eq!(decodes(rows, gathered, Some(&rows)).2, 1);
    let patches =
        |chain: Chain| chain.rearrange("(h p) (w q) -> (w h) (p q)", &[("p", 8), ("q", 8)]);
    assert_eq!(decodes(rows, patches, Some(&[256, 64])).2, 1);
}

#[test]
fn a_selection_decodes_only_its_chunks() {
    let tiles = [100, 100];
    assert_eq!(decodes(tiles, |chain| chain.index(ix![150..250, 990..]), None), (1, 4, 1));
    assert_eq!(decodes(tiles, |chain| chain.index(ix![[1000, 3, 5], [0, 512]]), None), (1, 4, 1));
    assert_eq!(decodes(tiles, |chain| chain.diagonal(0, 0, 1), None), (1, 11, 1));
}

fn planned(
    shape: &[usize],
    (from, to): (&[usize], &[usize]),
    access: Access,
    memory: usize,
) -> Result<Schedule, Failure> {
    let [from, to] = [from, to].map(|sides| Chunking::new(shape, sides, vec![0; 4], access));
    let chain = Chain::new(DType::F32, shape, Order::C)?;
    restride::with_threads(2, || {
        Schedule::new(&chain, InputKind::Chunks(&from), OutputKind::Chunks(&to), memory)
    })
}

#[test]
fn plain_chunks_cross_in_one_pass_of_long_runs() {
    for (len, side) in [(32768, 256), (23170, 100), (100_000, 1000)] {
        let schedule =
            planned(&[len, len], (&[side, len], &[len, side]), Access::Partial, 256 * MIB).unwrap();
        let traffic = schedule.parts[0].traffic;
        assert_eq!(
            (schedule.passes(), traffic.source.bytes),
            (1, (len * len * 4) as u64),
            "{schedule}"
        );
        for runs in [traffic.source, traffic.output] {
            assert!(runs.bytes / runs.count >= 64 * KIB as u64, "{schedule}");
        }
    }
}

#[test]
fn large_chunks_get_fewer_threads_and_then_an_error() {
    let (shape, crossing): (_, (&[usize], &[usize])) =
        ([16384, 16384], (&[1024, 16384], &[16384, 1024]));
    let workers =
        |mib| planned(&shape, crossing, WHOLE, mib * MIB).map(|plan| plan.parts[0].crew.workers);
    assert_eq!((workers(300).unwrap(), workers(140).unwrap()), (2, 1));
    assert!(matches!(workers(100), Err(Failure::Budget { needed, .. }) if needed / MIB / 8 == 16));
}
