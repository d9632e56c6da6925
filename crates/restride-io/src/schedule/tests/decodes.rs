//! How often chunks are decoded, and what large ones do to a plan.

use fastrand::Rng;
use restride::{Chain, DType, DynView, Index, Order, Result, ix};

use super::chunks::{Store, WHOLE, check};
use super::{Devices, KIB, MIB, array, shuffled};
use crate::schedule::plan::passes::Schedule;
use crate::schedule::tuning::Tuning;
use crate::store::chunks::{Access, Chunking};
use crate::store::failure::Failure;
use crate::store::output::OutputKind;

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
    let (from, to) = (&source.chunking, sink.as_ref().map_or(OutputKind::File, OutputKind::Chunks));
    // Requests are as much cheaper as the array is smaller than one that needs a budget.
    let tuning = Tuning { read: 128, write: 192, gap: 64, ..Tuning::DEFAULT };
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

/// Chunks of 256 KiB, in budgets from less than one of them to three.
#[test]
fn a_budget_of_few_chunks_decodes_none_over_and_over() -> Result<()> {
    const CHUNK: usize = 256 * KIB;
    let (shape, mut elements) = ([512, 512], vec![0; 4 * CHUNK]);
    Rng::with_seed(1).fill(&mut elements);
    let (rows, columns, tiles) = ([128, 512], [512, 128], [256, 256]);
    let all = array(DType::U32, &shape);
    let chains = [
        all.clone(),
        all.clone().transpose().cast(DType::F64)?,
        all.clone().index(ix![3..500, 100..])?.transpose(),
        all.clone().take(Index::from(shuffled(512)), 0)?,
    ];
    let small = Tuning { small_job: 0, overdraft: 128 * KIB, least_memory: KIB, ..Tuning::DEFAULT };
    let tuning = Tuning { read: 128, write: 192, gap: 64, ..small };
    let (mut refused, mut unpacked) = (0, 0);
    for (chain, sides) in [&rows, &columns, &tiles].iter().flat_map(|&s| chains.iter().zip([s; 4]))
    {
        let sink = Chunking::new(chain.shape(), &[64, 512], vec![0; chain.dtype().size()], WHOLE);
        for to in [OutputKind::File, OutputKind::Memory, OutputKind::Chunks(&sink)] {
            for memory in [CHUNK / 4, CHUNK + CHUNK / 2, 3 * CHUNK] {
                let source =
                    Store::holding(Chunking::new(&shape, sides, vec![0; 4], WHOLE), &elements);
                let from = &source.chunking;
                let plan = |memory| {
                    restride::with_threads(2, || Schedule::tuned(chain, from, to, memory, tuning))
                };
                let schedule = match plan(memory) {
                    Err(Failure::Budget { needed, .. }) => {
                        assert!(needed < 3 * CHUNK, "{needed}");
                        refused += 1;
                        plan(needed).unwrap()
                    }
                    schedule => schedule.unwrap(),
                };
                let view = DynView::new(&elements, chain.clone())?;
                check(&schedule, Some(&source), &view, &Devices::new(&[]), to);

                let done = source.all_reads();
                let stated = schedule.all().map(|sweep| sweep.traffic.decoded as usize).sum();
                assert_eq!(done, schedule.unpacked.unwrap_or(stated), "{schedule}");
                assert!(matches!(source.reads(), (4, 1..=2)), "{sides:?}\n{schedule}");
                assert!(schedule.all().all(|sweep| sweep.boxes.count() < 1000), "{schedule}");
                unpacked += usize::from(schedule.unpacked.is_some());
            }
        }
    }
    assert!(refused > 10 && unpacked > 10, "{refused}, {unpacked}");
    Ok(())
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
    restride::with_threads(2, || Schedule::new(&chain, &from, OutputKind::Chunks(&to), memory))
}

#[test]
fn plain_chunks_cross_in_one_pass_of_long_runs() {
    for (len, side) in [(32768, 256), (23170, 100), (100_000, 1000)] {
        let schedule =
            planned(&[len, len], (&[side, len], &[len, side]), Access::Partial, 256 * MIB).unwrap();
        let traffic = schedule.sweeps[0].traffic;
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
    let workers = |mib| {
        planned(&shape, crossing, WHOLE, mib * MIB).map(|plan| plan.replay.unwrap().workers.count)
    };
    assert_eq!((workers(300).unwrap(), workers(140).unwrap()), (2, 1));
    assert!(matches!(workers(100), Err(Failure::Budget { needed, .. }) if needed / MIB / 8 == 16));
}
