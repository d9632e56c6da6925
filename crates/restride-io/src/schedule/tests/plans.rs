//! What the planner chooses, mostly for files far larger than a test could write.

use restride::{Chain, DType, Result, ix};

use super::{KIB, MIB, array, plan, shuffled};
use crate::schedule::plan::passes::Schedule;
use crate::schedule::plan::sources::Flat;
use crate::schedule::plan::sweep::Runs;
use crate::store::failure::Failure;
use crate::store::output::OutputKind;

const BUDGET: usize = 256 * MIB;

fn floats(shape: &[usize]) -> Chain {
    array(DType::F32, shape)
}

fn mean(runs: Runs) -> usize {
    (runs.bytes / runs.count) as usize
}

/// Checks that the last sweep takes this many passes, reads its source once, and has no runs that
/// are shorter than `shortest` on average.
#[track_caller]
fn assert_plan(chain: &Chain, to: OutputKind, memory: usize, passes: u64, shortest: usize) {
    let schedule = plan(chain, to, memory);
    let traffic = schedule.sweeps.last().unwrap().traffic;
    let mut all = [traffic.source, traffic.scratch, traffic.output].into_iter();
    assert!(all.all(|runs| runs.count == 0 || mean(runs) >= shortest), "{schedule}");
    assert!(traffic.source.bytes <= chain.byte_range().len() as u64 / 100 * 101, "{schedule}");
    assert!(schedule.passes() == passes && schedule.memory() <= memory, "{schedule}");
}

#[test]
fn transpositions_take_one_pass_with_long_runs_on_both_sides() -> Result<()> {
    let squares = [
        floats(&[32768, 32768]).transpose(),
        floats(&[32771, 32765]).transpose(),
        floats(&[1 << 19, 1 << 19]).transpose(),
        floats(&[32768, 32768]).transpose().reshape([-1])?,
        floats(&[32768, 32768]).transpose().flat(1..)?,
        floats(&[32768, 32768]).roll(5, 0)?.roll(7, 1)?.flip(0)?.transpose(),
        floats(&[1 << 30]).digit_reverse([2; 30], 0)?,
        array(DType::F32.big_endian(), &[256; 4]).permute([2, 3, 0, 1])?,
    ];
    for chain in squares {
        assert_plan(&chain, OutputKind::File, BUDGET, 1, 8 * KIB);
    }
    for shape in [&[5_000_000, 384][..], &[384, 5_000_000], &[1024; 3], &[1 << 29, 2]] {
        assert_plan(&floats(shape).transpose(), OutputKind::File, BUDGET, 1, 32 * KIB);
    }
    Ok(())
}

#[test]
fn a_second_pass_takes_the_place_of_tiny_requests() -> Result<()> {
    let square = array(DType::U8, &[65536, 65536]).transpose();
    assert_plan(&square, OutputKind::File, 16 * MIB, 2, 16 * KIB);
    assert_plan(&square, OutputKind::Stream, BUDGET, 2, 256 * KIB);
    assert_plan(&floats(&[2_000_000, 384]).transpose(), OutputKind::Stream, BUDGET, 2, 32 * KIB);
    for shape in [&[1 << 20, 256][..], &[1 << 20, 16]] {
        let rows = floats(shape).take(shuffled(1 << 20), 0)?;
        assert_plan(&rows, OutputKind::File, 32 * MIB, 2, 16 * KIB);
    }
    Ok(())
}

#[test]
fn long_rows_and_whole_tensors_need_no_second_pass() -> Result<()> {
    for axis in [0, 1] {
        let chain = floats(&[32768, 32768]).take(shuffled(32768), axis)?;
        assert_plan(&chain, OutputKind::Stream, BUDGET, 1, 128 * KIB);
    }
    for side in [10, 768, 1600, 2500] {
        assert_plan(&floats(&[side, 3072]).transpose(), OutputKind::Stream, BUDGET, 1, 4 * KIB);
    }
    Ok(())
}

#[test]
fn a_plain_copy_takes_a_modest_share_of_a_large_budget() {
    let schedule = plan(&floats(&[1 << 30]), OutputKind::File, 64 << 30);
    assert!(schedule.memory() <= 128 * MIB && mean(schedule.sweeps[0].traffic.source) >= MIB);
}

#[test]
fn tables_count_against_the_budget() -> Result<()> {
    let chain = floats(&[1 << 23]).take(shuffled(1 << 10).repeat(1 << 13), 0)?;
    let within = |memory| Schedule::new(&chain, &Flat, OutputKind::File, memory);
    let schedule = within(40 * MIB).unwrap();
    assert!(schedule.tables == 32 * MIB && schedule.memory() <= 40 * MIB);
    let refusal = within(8 * MIB).unwrap_err();
    let Failure::Budget { needed, given } = refusal else { panic!("{refusal:?}") };
    assert_eq!(given, 8 * MIB);
    assert!(within(needed).is_ok());
    Ok(())
}

#[test]
fn any_budget_will_do_for_small_elements_but_not_for_huge_ones() {
    assert!(plan(&floats(&[999, 999]).transpose(), OutputKind::File, 0).memory() <= 64 * KIB);
    let huge = array(DType::opaque(100 * MIB), &[3, 2]).transpose();
    let within = |memory| Schedule::new(&huge, &Flat, OutputKind::Stream, memory);
    assert!(matches!(within(BUDGET), Err(Failure::Budget { .. })));
    assert_eq!(within(400 * MIB).unwrap().sweeps[0].boxes.count(), 6);
}

#[test]
fn a_schedule_prints_boxes_passes_and_bytes() -> Result<()> {
    let text = |chain, to| plan(&chain, to, BUDGET).to_string();
    let square = floats(&[32768, 32768]).transpose();
    assert_eq!(
        text(square.clone(), OutputKind::File),
        "1 pass, in 255.0 MiB of memory\n\
         72 boxes of [3840, 4096] in [32768, 32768]\n  \
           read 4.0 GiB in 294912 runs of 14.2 KiB\n  \
           write 4.0 GiB in 262144 runs of 16.0 KiB\n"
    );
    assert_eq!(
        text(square.clone(), OutputKind::Stream),
        "2 passes, in 256.0 MiB of memory\n\
         64 boxes of [512, 32768] in [32768, 32768], in 1 group of [32768, 32768]\n  \
           read 4.0 GiB in 1 run\n  \
           via scratch 4.0 GiB in 4096 runs of 1.0 MiB\n  \
           write 4.0 GiB in 64 runs of 64.0 MiB\n"
    );
    assert_eq!(text(square.index(ix![0..0, ..])?, OutputKind::File), "no bytes to move\n");
    Ok(())
}
