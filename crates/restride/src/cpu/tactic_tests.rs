//! Results do not depend on the tactic, or on how a job is cut into slabs.

use super::{Buffers, Isa};
use crate::machine::Machine;
use crate::plan::{Effect, Gaps, Input, Job, Order as Units, Planner, Store, Tactic};
use crate::{Chain, DType, DynView, DynViewMut, Order, Result, ix};

fn tactics() -> impl Iterator<Item = Tactic> + Clone {
    (0..4 * 3 * 5 * 2 * 2).map(|number: usize| {
        // The factor has none in common with the count, so neighbours differ in every choice.
        let number = number * 197 % 240;
        Tactic {
            is_fresh: number.is_multiple_of(7),
            store: [None, Some(Store::Cached), Some(Store::Staged), Some(Store::Streaming)]
                [number % 4],
            prefetch: [None, Some(false), Some(true)][number / 4 % 3],
            row: [0, -1, -2, 1, 3][number / 12 % 5],
            narrow_panels: number / 60 % 2 == 1,
            follows_source: number / 120 == 1,
            by_units: [None, Some(Units::Rows), Some(Units::Columns)][number % 11 % 3],
        }
    })
}

fn chains() -> Result<Vec<Chain>> {
    let array = |dtype, shape: &[usize]| Chain::new(dtype, shape, Order::C);
    let picks = |count: usize, below| Vec::from_iter((0..count).map(|at| at * at % below));
    let scales = Vec::from_iter((0..70).map(f64::from));
    Ok(vec![
        array(DType::U64, &[131, 700])?.transpose(),
        array(DType::U8, &[300, 4096])?.flip(0)?.transpose().index(ix![.., ..130])?,
        array(DType::U32, &[9, 11, 30, 50])?.permute([2, 0, 3, 1])?,
        array(DType::U16, &[70, 9, 130])?.permute([1, 0, 2])?,
        array(DType::U8, &[70, 900, 3])?.flip(2)?.permute([2, 0, 1])?,
        array(DType::U8, &[70, 2100])?.cast(DType::F32)?.affine(&scales, &scales, 0)?,
        array(DType::I16, &[600, 70])?.cast(DType::F64)?.affine(&scales, &scales, 1)?.transpose(),
        array(DType::U32, &[300, 200])?.roll(7, 0)?.roll(99, 1)?.transpose(),
        array(DType::U16, &[300, 90, 3])?.roll(7, 0)?.roll(31, 1)?,
        array(DType::U16, &[40, 30, 19, 5])?.permute([1, 0, 3, 2])?,
        array(DType::U32, &[90_001])?.take(picks(30_000, 90_001), 0)?,
        array(DType::U32, &[500, 90])?.take(picks(700, 499), 0)?,
        array(DType::U16, &[3, 70_000])?
            .take(Vec::from_iter((0..70_000).map(|at| at % 7 < 4)), 1)?,
        array(DType::U32, &[5, 1])?.broadcast([5, 20_000])?,
    ])
}

#[test]
fn every_tactic_gives_the_same_result() -> Result<()> {
    let bytes: Vec<u8> = (0..300 * 4096).map(|at: usize| (at * 7 + at / 251) as u8).collect();
    for chain in chains()? {
        let packed = Chain::new(chain.dtype(), chain.shape(), Order::C)?;
        let mut expected = vec![0; packed.byte_range().len()];
        DynView::new(&bytes, chain.clone())?
            .copy_into(&mut DynViewMut::new(&mut expected, packed.clone())?)?;

        let (layout, ops) = (&chain.layout, &chain.ops);
        let source = Input { layout, dtype: chain.source, ops, gaps: Gaps::Readable };
        let (target, target_width) = (&packed.layout, packed.source.size());
        let job =
            Job { source, second: None, target, target_width, effect: Effect::Copy, whole: 0 };
        let (mut tactics, mut turn) = (tactics().peekable(), 0);
        while tactics.peek().is_some() {
            let (isa, cached) =
                ([Isa::best(), Isa::best().narrow()][turn % 2], [0, 4 << 20][turn / 2 % 2]);
            let machine = Machine { isa, l1: 16 << 10, l2: 64 << 10, cached, ..Machine::current() };
            let planner = machine.pretend(|| Planner::new(&job));
            let (slabs, mut found) =
                (planner.slabs(chain.size() / 7), vec![0xa5; turn % 64 + expected.len()]);
            let target = found[turn % 64..].as_mut_ptr();
            for slab in 0..slabs.count() {
                let schedule =
                    planner.of_slabs(slabs, slab..slab + 1, tactics.next().unwrap_or_default());
                let buffers = Buffers { source: bytes.as_ptr(), second: std::ptr::null(), target };
                // SAFETY: the copy above has found both layouts valid for buffers of these sizes.
                unsafe { super::run(&schedule, buffers, None) };
            }
            assert!(found[turn % 64..] == expected, "{chain:?}, turn {turn}");
            turn += 1;
        }
    }
    Ok(())
}
