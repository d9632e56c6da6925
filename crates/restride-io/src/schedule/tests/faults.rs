//! Runs that fail or are cancelled, on every path.

use std::io::ErrorKind;
use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use restride::{Chain, DType, DynView};

use super::device::Request;
use super::{Devices, HEADER, KIB, MIB, array, plan, source_of};
use crate::schedule::plan::passes::Schedule;
use crate::schedule::plan::sources::InMemory;
use crate::schedule::run::source::MemorySource;
use crate::store::failure::Failure;
use crate::store::output::{Output, OutputKind};

/// Jobs of one box, of many boxes and of two passes, with their devices.
fn jobs() -> [(Chain, Schedule, Devices); 3] {
    let jobs = [([600, 3000], 64 * MIB), ([300_000, 6], 256 * KIB), ([600, 3000], 256 * KIB)];
    let jobs = jobs.map(|(shape, memory)| {
        let chain = array(DType::U16, &shape).transpose();
        (chain.clone(), plan(&chain, OutputKind::File, memory), Devices::new(&source_of(&chain)))
    });
    let kinds = jobs.each_ref().map(|job| (job.1.sweeps[0].boxes.count() > 1, job.1.passes()));
    assert_eq!(kinds, [(false, 1), (true, 1), (true, 2)]);
    jobs
}

fn failure((chain, schedule, devices): &(Chain, Schedule, Devices)) -> Failure {
    devices
        .run(schedule, (&devices.input(), chain), devices.output(), &mut |_| Continue(()))
        .unwrap_err()
}

#[test]
fn an_input_that_shrinks_is_an_error() {
    for job in jobs() {
        job.2.input.state().bytes.truncate(3 * MIB);
        let Failure::Read(error) = failure(&job) else { panic!() };
        assert_eq!(error.kind(), ErrorKind::UnexpectedEof);
        assert!(error.to_string().contains("shrank"));
    }
}

#[test]
fn a_full_disk_is_blamed_on_the_file_that_filled_it() {
    for job in jobs() {
        job.2.output.state().capacity = Some(2 * MIB);
        assert!(matches!(failure(&job), Failure::Write(e) if e.kind() == ErrorKind::StorageFull));
    }
    let [.., sorted] = jobs();
    sorted.2.scratch[0].state().capacity = Some(100 * KIB);
    assert!(matches!(failure(&sorted), Failure::Scratch(_)));

    let chain = array(DType::U16, &[150_000, 12]).transpose();
    let devices = Devices::new(&source_of(&chain));
    let replayed = plan(&chain, OutputKind::Stream, 256 * KIB);
    assert!(replayed.replay.is_some(), "{replayed}");
    devices.scratch[0].state().capacity = Some(MIB);
    let output = Output::Stream(&mut Vec::new());
    let outcome = devices.run(&replayed, (&devices.input(), &chain), output, &mut |_| Continue(()));
    assert!(matches!(outcome, Err(Failure::Scratch(_))));
}

#[test]
fn a_failed_write_ends_an_endless_copy() {
    let endless = array(DType::U8, &[]).broadcast([usize::MAX >> 2]).unwrap();
    let schedule = Schedule::new(&endless, &InMemory, OutputKind::Stream, MIB).unwrap();
    let (view, mut short) = (DynView::new(&[0], endless).unwrap(), &mut [0; 100][..]);
    let (input, output) = (MemorySource(view.clone().into()), Output::Stream(&mut short));
    let outcome =
        Devices::new(&[]).run(&schedule, (&input, view.chain()), output, &mut |_| Continue(()));
    assert!(matches!(outcome, Err(Failure::Write(e)) if e.kind() == ErrorKind::WriteZero));
}

#[test]
fn progress_is_asked_on_this_thread_while_a_device_crawls_and_cancels_the_rest() {
    for (chain, schedule, devices) in jobs() {
        // A column at a time, so that one box has many requests too.
        let (chain, schedule) = if schedule.sweeps[0].boxes.count() == 1 {
            let column = chain.take(0, 0).unwrap();
            (column.clone(), plan(&column, OutputKind::File, MIB))
        } else {
            (chain, schedule)
        };
        devices.input.state().delay = Duration::from_millis(30);
        let (here, mut calls) = (std::thread::current().id(), 0);
        let progress = &mut |_| {
            assert_eq!(std::thread::current().id(), here);
            calls += 1;
            if calls < 4 { Continue(()) } else { Break(()) }
        };
        let outcome =
            devices.run(&schedule, (&devices.input(), &chain), devices.output(), progress);
        assert!(matches!(outcome, Err(Failure::Cancelled)) && calls == 4);
        let (read, planned) =
            (devices.input.total(Request::Read).1, schedule.sweeps[0].traffic.source);
        assert!((read as u64) < planned.bytes / 2);
    }
}

#[test]
fn a_panic_in_the_callback_ends_every_thread() {
    let [.., (chain, schedule, devices)] = jobs();
    let run = std::panic::AssertUnwindSafe(|| {
        let progress = &mut |work| if work > 0 { panic!("in the callback") } else { Continue(()) };
        devices.run(&schedule, (&devices.input(), &chain), devices.output(), progress)
    });
    assert!(std::panic::catch_unwind(run).is_err());
    assert!(devices.output.total(Request::Write).1 < devices.input.bytes().len() - HEADER);
}
