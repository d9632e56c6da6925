//! Saving from memory, progress, and cancelling.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use restride::{Chain, DType, DynView, Order, View};
use restride_io::{ArrayFile, Contents, Descr, ErrorKind, SaveOptions};

use crate::{Outcome, counting, in_every_form, view};

#[test]
fn a_description_names_opaque_elements_and_must_fit_them() -> Outcome {
    let folder = tempfile::tempdir()?;
    let bytes = DynView::new(b"abcd", Chain::new(DType::opaque(1), [4], Order::C)?)?;
    for (name, text) in [("a.safetensors", "float8_e5m2"), ("a.npz", "[('x', '|S1')]")] {
        let (path, descr) = (folder.path().join(name), text.parse::<Descr>()?);
        let error = SaveOptions::new().descr(descr.clone()).save(&View::scalar(&1u8), &path);
        assert!(matches!(error.unwrap_err().kind(), ErrorKind::Engine(_)));
        SaveOptions::new().descr(descr.clone()).save(&bytes, &path)?;
        assert_eq!(ArrayFile::open(&path)?.array(Some("a"))?.descr(), &descr);
    }
    Ok(())
}

#[test]
fn tensors_are_reordered_only_to_align_them() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("a.safetensors");
    for (flags, expected) in [(8, ["flags", "wide"]), (3, ["wide", "flags"])] {
        let (flags, wide) = (View::scalar(&true).broadcast([flags])?, View::scalar(&1f64));
        let mut contents = Contents::new();
        contents.insert("flags", &wide).insert("wide", &wide).insert("flags", &flags);
        contents.metadata_mut().insert("format".into(), "pt".into());
        SaveOptions::new().force(true).save(contents, &path)?;
        let file = ArrayFile::open(&path)?;
        assert!(file.arrays().iter().map(|array| array.name().unwrap()).eq(expected));
        assert_eq!(file.metadata()["format"], "pt");
    }
    Ok(())
}

#[test]
fn progress_rises_to_the_total_and_can_cancel_at_any_point() -> Outcome {
    let array = counting(1000, 1100);
    let (inputs, paths) = in_every_form(&array)?;
    let folder = tempfile::tempdir()?;
    let transposed = |path| Outcome::Ok(view(path)?.steps(|chain| chain.permute([1, 0]))?);
    let (plain, deflated) = (transposed(&paths[0])?, transposed(&paths[3])?);
    let whole = ArrayFile::open(inputs.path().join("deflated.npz"))?;
    for (contents, name) in [
        (Contents::from(&array), "a.npy"),
        ((&plain).into(), "a.npz"),
        ((&deflated).into(), "a.raw"),
        ((&whole).into(), "a.npz"),
        ((&whole).into(), "a.safetensors"),
    ] {
        let path = folder.path().join(name);
        let options = SaveOptions::new().memory(2 << 20).force(true);

        let (reports, caller) = (Arc::new(Mutex::new(Vec::new())), thread::current().id());
        let seen = reports.clone();
        let options = options.progress(move |progress| {
            assert_eq!((thread::current().id(), progress.total), (caller, 4_400_000));
            seen.lock().unwrap().push(progress.done);
            ControlFlow::Continue(())
        });
        options.save(contents.clone(), &path)?;
        let reports = reports.lock().unwrap();
        assert!(reports.is_sorted() && reports.ends_with(&[4_400_000; 2]), "{name}: {reports:?}");

        fs::write(&path, "old")?;
        for (stop, skip) in [(0, 0), (2_200_000, 0), (4_400_000, 1)] {
            let calls = AtomicUsize::new(0);
            let options = options.clone().progress(move |progress| {
                match progress.done >= stop && calls.fetch_add(1, Ordering::Relaxed) >= skip {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                }
            });
            let error = options.save(contents.clone(), &path).unwrap_err();
            assert!(matches!(error.kind(), ErrorKind::Cancelled), "{name} at {stop}: {error}");
            assert_eq!(fs::read(&path)?, b"old");
        }
        fs::remove_file(path)?;
        assert_eq!(fs::read_dir(&folder)?.count(), 0);
    }
    Ok(())
}

#[test]
fn arrays_whose_sizes_overflow_together_are_refused() -> Outcome {
    let vast = View::scalar(&0u8).broadcast([1 << 62])?;
    let mut contents = Contents::new();
    for name in ["a", "b", "c", "d"] {
        contents.insert(name, &vast);
    }
    let error = SaveOptions::new().explain(contents, "a.safetensors").unwrap_err();
    assert!(error.to_string().contains("too large for any file"), "{error}");
    Ok(())
}
