//! The requests that reach the devices, under the real tuning.

use std::ops::{ControlFlow, Range};

use restride::{DType, DynView, Result, ix};

use super::device::Request::{Read, Reserve, WillNeed, Write, WriteBack};
use super::{Devices, HEADER, KIB, MIB, array, checked, expected, plan, shuffled, source_of};
use crate::schedule::plan::passes::Schedule;
use crate::schedule::plan::sources::Flat;
use crate::schedule::run::source::FileSource;
use crate::schedule::tuning::Tuning;
use crate::store::output::{Output, OutputKind};

/// Records this wide make a small file as hard to transpose as a large one of numbers.
const WIDE: DType = DType::opaque(256);

/// Sorts ranges, and joins those that meet.
fn joined(mut ranges: Vec<Range<usize>>) -> Vec<(usize, usize)> {
    ranges.sort_by_key(|range| range.start);
    let mut all: Vec<(usize, usize)> = Vec::new();
    for range in ranges {
        match all.last_mut() {
            Some((_, end)) if range.start <= *end => *end = range.end.max(*end),
            _ => all.push((range.start, range.end)),
        }
    }
    all
}

#[test]
fn one_pass_makes_the_requests_that_its_plan_says() {
    let (schedule, devices) =
        checked(&array(WIDE, &[250, 300]).transpose(), OutputKind::File, 5 * MIB);
    let (sweep, bytes) = (&schedule.sweeps[0], 250 * 300 * 256);
    assert!(schedule.passes() == 1 && sweep.boxes.counts().all(|count| count > 1), "{schedule}");
    assert_eq!(devices.input.total(Read), (sweep.traffic.source.count as usize, bytes));
    assert_eq!(devices.output.total(Write), (sweep.traffic.output.count as usize, bytes));
    assert_eq!(devices.input.total(WillNeed), (0, 0));

    // Only the ends of the output's rows fall inside a page.
    let is_edge = |at: usize| at.is_multiple_of(4096) || (at - HEADER).is_multiple_of(250 * 256);
    assert!(
        devices.output.requests(Write).iter().all(|run| is_edge(run.start) && is_edge(run.end))
    );
}

#[test]
fn output_is_reserved_first_and_written_back_in_long_runs_once_it_is_written() {
    for shape in [&[256, 256][..], &[4, 4096, 4]] {
        let (_, devices) = checked(&array(WIDE, shape).transpose(), OutputKind::File, 5 * MIB);
        let whole = HEADER..HEADER + 16 * MIB;
        let log = devices.output.state().log.clone();
        assert_eq!(log[0], (Reserve, whole.clone()));
        let back = devices.output.requests(WriteBack);
        assert!(back.len() > 1 && back.iter().all(|run| run.len() >= 512 * KIB), "{back:?}");
        assert_eq!(joined(back), [(whole.start, whole.end)]);
        for (index, (_, run)) in log.iter().enumerate().filter(|(_, entry)| entry.0 == WriteBack) {
            let inside = run.start..run.end - 4096;
            let later =
                |(kind, write): &(_, Range<usize>)| *kind == Write && inside.contains(&write.start);
            assert!(!log[index..].iter().any(later));
        }
    }
}

#[test]
fn cold_reads_are_announced_ahead_and_widened_only_if_the_rest_is_wanted() -> Result<()> {
    let square = array(WIDE, &[256, 256]);
    for (chain, all) in [(square.clone().transpose(), true), (square.index(ix![.., 7..9])?, false)]
    {
        let (source, schedule) = (source_of(&chain), plan(&chain, OutputKind::File, 5 * MIB));
        let devices = Devices::new(&source);
        devices.input.state().cold = true;
        devices.check(&schedule, &DynView::new(&source, chain)?, &Flat, OutputKind::File);

        let log = devices.input.state().log.clone();
        let first = log.iter().position(|entry| entry.0 == Read).unwrap();
        let early = joined(log[..first].iter().map(|entry| entry.1.clone()).collect());
        if all {
            assert!(early.len() == 1 && early[0].1 >= 2 * MIB, "{early:?}");
        } else {
            assert_eq!(early, joined(devices.input.requests(Read)));
        }
    }
    Ok(())
}

#[test]
fn announcements_keep_their_distance() -> Result<()> {
    let chain = array(DType::U8, &[100, 5000]).take(0, 1)?;
    let tuning = Tuning { read_ahead: 10 * Tuning::DEFAULT.page, ..Tuning::DEFAULT };
    let schedule = Schedule::tuned(&chain, &Flat, OutputKind::File, MIB, tuning).unwrap();
    let source = source_of(&chain);
    let devices = Devices::new(&source);
    devices.input.state().cold = true;
    devices.check(&schedule, &DynView::new(&source, chain)?, &Flat, OutputKind::File);
    let kinds: Vec<_> = devices.input.state().log.iter().map(|entry| entry.0).collect();
    assert_eq!(kinds, [vec![WillNeed; 10], [Read, WillNeed].repeat(90), vec![Read; 10]].concat());
    Ok(())
}

#[test]
fn a_small_slice_reads_only_what_it_needs() -> Result<()> {
    let matrix = array(DType::U16, &[300, 10_000]);
    let mask: Vec<bool> = (0..300).map(|row| row % 100 == 1).collect();
    for (chain, requests) in [
        (matrix.clone().index(ix![7, 100..104])?, 1),
        (matrix.clone().transpose().index(ix![50..60, 200..220])?, 20),
        (matrix.clone().index(ix![[299, 0, 150], ..;-1])?, 3),
        (matrix.clone().index(ix![&mask, [9000, 5]])?, 6),
        (matrix.clone().numpy_index(ix![[1, 200, 1], 10..20])?.flat(0..20)?, 2),
        (matrix.clone().roll(3, 0)?.roll(2, 1)?.index(ix![2..4, 0..4])?, 4),
        (matrix.clone().transpose().flat(298..302)?, 4),
        (matrix.diagonal(5, 0, 1)?, 300),
    ] {
        let (_, devices) = checked(&chain, OutputKind::File, 64 * MIB);
        assert_eq!(devices.input.total(Read), (requests, 2 * chain.size()), "{chain:?}");
    }
    Ok(())
}

#[test]
fn two_passes_read_the_source_once_and_make_few_requests() -> Result<()> {
    let elements = array(DType::U32, &[1 << 19]).take(shuffled(1 << 19), 0)?;
    let rows = array(DType::U32, &[1 << 15, 32]).take(shuffled(1 << 15), 0)?;
    let columns = array(DType::U8, &[2000, 5000]).transpose();
    for (chain, to) in
        [(elements, OutputKind::File), (rows, OutputKind::Stream), (columns, OutputKind::File)]
    {
        let (schedule, devices) = checked(&chain, to, chain.table_bytes() + MIB);
        assert!(schedule.sweeps[0].groups.is_some(), "{schedule}");
        let bytes = chain.byte_range().len();
        assert_eq!(devices.input.total(Read).1, bytes);
        assert!(devices.scratch[0].total(Write).1 < 2 * bytes);
        let all = [&devices.input, &devices.scratch[0], &devices.output];
        let requests: usize = all.iter().map(|device| device.state().log.len()).sum();
        assert!(requests < bytes / KIB, "{requests} requests for\n{schedule}");
    }
    Ok(())
}

#[test]
fn a_box_that_needs_more_than_its_sample_did_runs_in_halves() -> Result<()> {
    let mask: Vec<bool> =
        (0..1 << 22).map(|at| at % if at < 1 << 21 { 100 } else { 3 } == 0).collect();
    let (schedule, devices) =
        checked(&array(DType::U16, &[1 << 22]).take(mask, 0)?, OutputKind::Stream, 2 * MIB);
    let (requests, bytes) = devices.input.total(Read);
    assert!(requests > schedule.sweeps[0].boxes.count() && bytes <= 8 * MIB, "{schedule}");
    assert!(bytes / requests > 32 * KIB, "{requests} requests for\n{schedule}");
    Ok(())
}

#[test]
fn real_files_take_both_passes_and_leave_no_scratch_file() -> Result<()> {
    let chain = &array(DType::U16, &[1500, 2100]).transpose();
    let (folder, source) = (tempfile::tempdir().unwrap(), source_of(chain));
    let [input, output] = ["in", "out"].map(|name| folder.path().join(name));
    std::fs::write(&input, &source).unwrap();
    for (memory, passes) in [(MIB, 2), (64 * MIB, 1)] {
        let schedule = plan(chain, OutputKind::File, memory);
        assert_eq!(schedule.passes(), passes);
        let (from, to) =
            (std::fs::File::open(&input).unwrap(), std::fs::File::create(&output).unwrap());
        let progress = &mut |_| {
            assert_eq!(folder.path().read_dir().unwrap().count(), 2);
            ControlFlow::Continue(())
        };
        let (from, to) =
            (FileSource { file: &from, offset: 0 }, Output::File { file: &to, offset: 0 });
        schedule.run((&from, chain), to, folder.path(), progress).unwrap();
        assert!(
            std::fs::read(&output).unwrap() == expected(&DynView::new(&source, chain.clone())?)
        );
    }
    Ok(())
}
