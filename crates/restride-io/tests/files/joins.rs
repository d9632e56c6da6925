//! Joins and pads of files, against the same views of memory.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use restride::{
    AnyView, Array, Backing, Chain, DType, DynView, DynViewMut, Order, Pad, Reduction, ix,
};
use restride_io::{ErrorKind, Progress, ReadOptions, SaveOptions};

use crate::{Outcome, counting, in_every_form, view};

type Steps = fn(AnyView<'_>) -> restride::Result<AnyView<'_>>;

const STEPS: [Steps; 5] = [
    |view| view.permute([1, 0]),
    |view| view.index(ix![7.., 3..])?.flip(0)?.roll(40, 1),
    |view| view.take(Vec::from_iter((0..3000).map(|at| at * 7919 % 300)), 0)?.take(..20, 1),
    |view| view.pad([[3, 0], [1, 2]], Pad::Constant(9.into()))?.reshape([-1]),
    |view| view.pad([[2, 2]], Pad::Reflect)?.windows_by(3, 2, 0),
];

#[test]
fn any_steps_after_a_join_in_any_budget() -> Outcome {
    let array = counting(300, 200);
    let (folder, paths) = in_every_form(&array)?;
    let out = folder.path().join("out.npy");
    let mut parts = vec![AnyView::from(&array)];
    for path in &paths {
        parts.push(view(path)?.into());
    }
    for (steps, axis) in STEPS.into_iter().flat_map(|steps| [(steps, 0), (steps, 1)]) {
        let joined = steps(AnyView::concatenate(&parts, axis)?)?;
        let expected = steps(AnyView::concatenate([&array; 5], axis)?)?.to_array::<u32>()?;
        for memory in [100 << 10, 64 << 20] {
            let mut found = Array::<u32>::zeros(joined.shape())?;
            ReadOptions::new().memory(memory).read_into(&joined, &mut found)?;
            assert!(found.as_slice() == expected.as_slice());
            SaveOptions::new().memory(memory).force(true).save(&joined, &out)?;
            assert!(view(&out)?.to_array::<u32>()?.as_slice() == expected.as_slice());
        }
    }
    Ok(())
}

#[test]
fn every_job_on_a_join_reports_its_progress_and_can_be_cancelled() -> Outcome {
    let (folder, paths) = in_every_form(&counting(300, 200))?;
    let parts = paths.iter().map(|path| view(path)).collect::<Outcome<Vec<_>>>()?;
    let (joined, out) = (AnyView::stack(parts, 0)?.transpose(), folder.path().join("out.npy"));
    for (job, cancels) in (0..3).flat_map(|job| [(job, true), (job, false)]) {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let report = move |progress: Progress| {
            log.lock().unwrap().push((progress.done, progress.total));
            if cancels && progress.done > 0 {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let reading = ReadOptions::new().progress(report.clone());
        let outcome = match job {
            0 => reading.read_into(&joined, &mut Array::<u32>::zeros(joined.shape())?),
            1 => {
                reading.reduce_into(&joined, Reduction::Max, [0, 1], &mut Array::<u32>::zeros([4])?)
            }
            _ => SaveOptions::new().memory(100 << 10).progress(report).save(&joined, &out),
        };
        let seen = seen.lock().unwrap();
        assert!(seen.is_sorted());
        assert_eq!(seen.last() == Some(&(960_000, 960_000)), !cancels);
        assert_eq!(
            outcome.is_err_and(|error| matches!(error.kind(), ErrorKind::Cancelled)),
            cancels
        );
        assert_eq!(out.exists(), job == 2 && !cancels);
    }
    Ok(())
}

/// Bytes that only `read` can reach.
struct Hidden(Vec<u8>);

impl Backing for Hidden {
    fn read(&self, chain: &Chain, to: &mut DynViewMut<'_>) -> restride::Result<()> {
        DynView::new(&self.0, chain.clone())?.copy_into(to)
    }
}

#[test]
fn a_source_of_ones_own_is_saved() -> Outcome {
    let folder = tempfile::tempdir()?;
    let own =
        AnyView::new(Arc::new(Hidden(vec![1, 2, 3, 4])), Chain::new(DType::U8, [2, 2], Order::C)?);
    let path = folder.path().join("own.npy");
    SaveOptions::new().save(&own.transpose(), &path)?;
    assert_eq!(view(&path)?.to_array::<u8>()?.as_slice(), [1, 3, 2, 4]);
    Ok(())
}
