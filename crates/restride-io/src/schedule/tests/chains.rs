//! Seeded random chains, against the same chains in memory. `SCHEDULE_CASES` sets how many.

use std::ops::Range;

use fastrand::Rng;
use restride::{Array, Chain, DType, DynView, Index, Order, RegionOptions, Result};

use super::device::Request;
use super::{Devices, HEADER, array, expected, miniature, source_of};
use crate::schedule::grid;
use crate::schedule::plan::estimate::ReadCost;
use crate::schedule::plan::passes::Schedule;
use crate::schedule::plan::sources::{Flat, InMemory};
use crate::schedule::plan::sweep::Sweep;
use crate::store::output::OutputKind;

const LARGEST: usize = 12_000;

pub(super) fn cases(default: u64) -> impl Iterator<Item = Rng> {
    let count = std::env::var("SCHEDULE_CASES").map_or(default, |count| count.parse().unwrap());
    (0..count).map(Rng::with_seed)
}

pub(super) fn pick<T: Clone>(choices: &[T], rng: &mut Rng) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// A source that is packed, or has any strides at all.
fn stored(rng: &mut Rng) -> Result<Chain> {
    let types = [DType::U8, DType::BOOL, DType::I16.big_endian(), DType::U32, DType::opaque(3)];
    let dtype = pick(&types, rng);
    let rank = rng.usize(1..=4);
    let lens = [&[1, 900, 4096][..], &[2, 24, 65, 100], &[3, 8, 12, 21], &[1, 4, 6, 9]][rank - 1];
    let shape: Vec<usize> = (0..rank).map(|_| pick(lens, rng)).collect();
    if rng.u8(..5) > 0 {
        return Chain::new(dtype, shape, pick(&[Order::C, Order::F], rng));
    }
    let strides: Vec<isize> = shape.iter().map(|_| rng.isize(-70..70)).collect();
    let below = Chain::strided(dtype, &shape, &strides, 0)?.byte_range().start;
    Chain::strided(dtype, shape, strides, below.unsigned_abs() + rng.usize(..9))
}

fn range(len: usize, rng: &mut Rng) -> Range<usize> {
    rng.usize(..=len / 3)..len - rng.usize(..=len / 3)
}

/// Positions on an axis: anywhere, sorted, or in clusters.
fn list(shape: &[usize], len: usize, rng: &mut Rng) -> Result<Index> {
    let (cluster, mut at) = (pick(&[1, 1, 7], rng), 0);
    let position = |number: usize| {
        at = if number.is_multiple_of(cluster) { rng.usize(..len) } else { (at + 1) % len };
        at as u32
    };
    let mut positions: Vec<u32> = (0..shape.iter().product()).map(position).collect();
    if rng.u8(..4) == 0 {
        positions.sort_unstable();
    }
    Ok(Array::from_vec(positions, shape)?.into())
}

/// A mask whose density changes halfway.
fn mask(len: usize, rng: &mut Rng) -> Index {
    let densities = [(); 2].map(|()| pick(&[0.03, 0.5, 0.95], rng));
    (0..len).map(|at| rng.f32() < densities[2 * at / len]).collect::<Vec<_>>().into()
}

/// A step of any kind, on a chain that has axes and elements. It may be refused.
pub(super) fn step(chain: Chain, rng: &mut Rng) -> Result<Chain> {
    let (shape, size) = (chain.shape().to_vec(), chain.size());
    let [axis, other] = [(); 2].map(|()| rng.usize(..shape.len()));
    let len = shape[axis];
    match rng.u8(..20) {
        0..4 => {
            let mut axes: Vec<usize> = (0..shape.len()).collect();
            rng.shuffle(&mut axes);
            chain.permute(axes)
        }
        4 => chain.flip(axis),
        5 => chain.take(Index::stepped(range(len, rng), rng.usize(1..4)), axis),
        6 | 7 => {
            let divisors: Vec<usize> = (1..=size).filter(|&by| size.is_multiple_of(by)).collect();
            chain.reshape([pick(&divisors, rng) as isize, -1])
        }
        8 | 9 => chain.roll(rng.usize(..len), axis),
        10 => chain.flat(range(size, rng)),
        11 | 12 => chain.take(list(&[rng.usize(1..=len + 3)], len, rng)?, axis),
        13 => chain.take(mask(len, rng), axis),
        14 => chain.windows(rng.usize(1..=len.min(5)), axis),
        15 => chain.broadcast([&[rng.usize(1..4)], &shape[..]].concat()),
        16 => chain.take_along_axis(list(&shape, len, rng)?, axis),
        17 if axis == other => chain.take(rng.usize(..len), axis),
        17 if rng.bool() => chain.diagonal(rng.isize(-1..2), axis, other),
        17 => {
            let (mut key, points) = (vec![Index::from(..); shape.len()], [rng.usize(1..40)]);
            key[axis] = list(&points, len, rng)?;
            key[other] = list(&points, shape[other], rng)?;
            chain.numpy_index(key)
        }
        18 => chain.cast(pick(&[DType::U8, DType::I64], rng)),
        _ => {
            let scales: Vec<f32> = (0..len).map(|_| rng.f32()).collect();
            chain.cast(DType::F32)?.affine(&scales, &[1.0], axis)
        }
    }
}

fn chain(rng: &mut Rng) -> Chain {
    let mut chain = stored(rng).unwrap();
    for _ in 0..rng.usize(1..6) {
        if chain.rank() > 0 && chain.size() > 0 {
            chain =
                step(chain.clone(), rng).ok().filter(|it| it.size() <= LARGEST).unwrap_or(chain);
        }
    }
    chain
}

#[test]
fn a_region_makes_its_window() -> Result<()> {
    for mut rng in cases(4000) {
        let chain = chain(&mut rng);
        let source = source_of(&chain);
        let window: Vec<_> = chain.shape().iter().map(|&len| range(len, &mut rng)).collect();
        let (gap, memory) =
            (pick(&[0, 0, 7, 300], &mut rng), pick(&[0, 500, usize::MAX], &mut rng));
        let region = chain.region(&window, RegionOptions::new().gap(gap).memory(memory))?;

        let runs: Vec<_> = region.runs().collect();
        assert!(runs.is_sorted_by(|a, b| a.end <= b.start) && !runs.iter().any(Range::is_empty));
        let packed: Vec<u8> = runs.into_iter().flat_map(|run| source[run].to_vec()).collect();
        assert!(packed.len() == region.bytes() && region.memory() <= memory);
        let whole = DynView::new(&source, chain.clone())?.index(grid::key(&window))?;
        assert!(
            expected(&DynView::new(&packed, region.chain()?)?) == expected(&whole),
            "{chain:?}"
        );
        if (gap, memory) == (0, usize::MAX) && chain.size() > 0 {
            let element = chain.region(&vec![0..1; chain.rank()], RegionOptions::new())?.bytes();
            assert!(region.bytes() <= whole.size() * element, "{chain:?}");
        }
    }
    Ok(())
}

#[test]
fn parts_make_their_chain() -> Result<()> {
    let mut cut = 0;
    for mut rng in cases(2000) {
        let chain = chain(&mut rng);
        let (source, parts) = (source_of(&chain), chain.parts()?);
        let made = |chain: &Chain| expected(&DynView::new(&source, chain.clone()).unwrap());
        assert!(parts.iter().flat_map(made).eq(made(&chain)), "{chain:?}");
        assert_eq!(array(DType::U8, &chain.natural_shape()).size(), chain.size());
        cut += usize::from(parts.len() > 1);
    }
    assert!(cut > 50);
    Ok(())
}

#[test]
fn any_chain_runs_in_a_tiny_budget() -> Result<()> {
    let [mut boxed, mut sorted, mut replayed, mut parted, mut seamed] = [0; 5];
    for mut rng in cases(1500) {
        let chain = chain(&mut rng);
        let source = source_of(&chain);
        let from = pick::<&dyn ReadCost>(&[&Flat, &Flat, &Flat, &InMemory], &mut rng);
        let to = pick(
            &[OutputKind::File, OutputKind::Stream, OutputKind::Memory, OutputKind::Boxes],
            &mut rng,
        );
        let memory = chain.table_bytes() + pick(&[100, 500, 2000, 10_000], &mut rng);
        let tuning = miniature(&mut rng);
        let schedule = Schedule::tuned(&chain, from, to, memory, tuning).unwrap();
        assert!(schedule.memory() <= memory);

        let devices = Devices::new(&source);
        for device in devices.scratch.iter().chain([&devices.input, &devices.output]) {
            let mut state = device.state();
            (state.cold, state.most) = (rng.bool(), pick(&[None, None, Some(37)], &mut rng));
        }
        devices.check(&schedule, &DynView::new(&source, chain.clone())?, from, to);
        let reach = chain.byte_range();
        let reach = HEADER + reach.start as usize..=HEADER + reach.end as usize;
        for (_, range) in &devices.input.state().log {
            assert!(reach.contains(&range.start) && reach.contains(&range.end));
        }
        if to == OutputKind::File {
            assert_eq!(devices.output.total(Request::Write).1, chain.size() * chain.dtype().size());
        }

        let any = |test: fn(&Sweep) -> bool| schedule.sweeps.iter().any(test);
        boxed += usize::from(any(|sweep| sweep.boxes.count() > 1));
        sorted += usize::from(any(|sweep| sweep.groups.is_some()));
        seamed += usize::from(any(|sweep| sweep.buffers.seams > 0));
        replayed += usize::from(schedule.replay.is_some());
        parted += usize::from(schedule.sweeps.len() > 1);
    }
    let reached = [boxed, sorted, replayed, parted, seamed];
    assert!(reached.iter().all(|&count| count >= 5), "{reached:?}");
    Ok(())
}
