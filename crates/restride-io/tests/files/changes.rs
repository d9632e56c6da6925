//! Files that change after they are opened.

use std::fs::{self, File};
use std::io::Write;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, SystemTime};

use restride::{Array, Reduction};
use restride_io::{ErrorKind, ReadOptions, SaveOptions};

use crate::{Outcome, counting, in_every_form, view};

/// More than a tick of the clock that files take their times from.
const TICK: Duration = Duration::from_millis(25);

/// Writes over a file as `numpy.save` does, and as if a clock had ticked.
fn rewrite(path: &Path, bytes: &[u8]) {
    let mut file = File::create(path).unwrap();
    file.write_all(bytes).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
}

#[test]
fn a_view_never_reads_by_headers_that_no_longer_hold() -> Outcome {
    let (_old, paths) = in_every_form(&counting(2, 3))?;
    let (_new, others) = in_every_form(&counting(3, 2))?;
    for (path, other) in paths.iter().zip(others) {
        let (stale, same) = (view(path)?, fs::read(path)?);
        for bytes in [&fs::read(other)?, &same[..same.len() - 1]] {
            rewrite(path, bytes);
            let error = stale.to_array::<u32>().map(drop).unwrap_err();
            assert!(matches!(error.kind(), ErrorKind::Changed), "{error}");
            // SAFETY: the file is this test's own, and nothing writes to it meanwhile.
            assert!(unsafe { stale.stored().map() }.is_err());
        }
        rewrite(path, &same);
        assert_eq!(stale.to_array::<u32>()?.as_slice(), [0, 1, 2, 3, 4, 5]);
    }
    Ok(())
}

#[test]
fn an_input_that_changes_between_the_slabs_of_a_reduction_fails_it() -> Outcome {
    let (_folder, paths) = in_every_form(&counting(1000, 1100))?;
    let path = paths[0].clone();
    let (input, bytes) =
        (view(&path)?.steps(|chain| chain.broadcast([20, 1000, 1100]))?, fs::read(&path)?);
    let once = std::sync::Once::new();
    let options = ReadOptions::new().progress(move |progress| {
        if progress.done > 0 && progress.done < progress.total {
            once.call_once(|| rewrite(&path, &bytes));
        }
        ControlFlow::Continue(())
    });
    let outcome =
        options.reduce_into(&input, Reduction::Max, [1, 2], &mut Array::<u32>::zeros([20])?);
    assert!(matches!(outcome.unwrap_err().kind(), ErrorKind::Changed));
    Ok(())
}

#[test]
fn an_input_that_changes_during_a_save_fails_it() -> Outcome {
    for kept in [1_000_000, usize::MAX] {
        let (folder, paths) = in_every_form(&counting(1000, 1100))?;
        for path in paths {
            let (input, bytes) = (view(&path)?.steps(|chain| chain.flip(1))?, fs::read(&path)?);
            let (changed, once) = (path.clone(), std::sync::Once::new());
            let options = SaveOptions::new().memory(2 << 20).progress(move |_| {
                once.call_once(|| rewrite(&changed, &bytes[..bytes.len().min(kept)]));
                ControlFlow::Continue(())
            });
            let error = options.save(&input, folder.path().join("out.npy")).unwrap_err();
            assert!(matches!(error.kind(), ErrorKind::Changed), "{error}");
            assert_eq!((error.path(), fs::read_dir(&folder)?.count()), (&*path, 4));
        }
    }
    Ok(())
}

/// Saves a file's array reversed, and does something to the file at the first sign of progress.
fn save_during(path: &Path, change: impl Fn() + Send + Sync + 'static) -> Outcome<Vec<u32>> {
    let (output, once) = (path.with_file_name("out.npy"), std::sync::Once::new());
    let options = SaveOptions::new().memory(2 << 20).force(true).progress(move |_| {
        once.call_once(&change);
        ControlFlow::Continue(())
    });
    options.save(&view(path)?.steps(|chain| chain.flip(0)?.flip(1))?, &output)?;
    Ok(view(&output)?.to_array()?.into_vec())
}

#[track_caller]
fn assert_changed(outcome: Outcome<Vec<u32>>) {
    let error = outcome.map(drop).unwrap_err().downcast::<restride_io::Error>().unwrap();
    assert!(matches!(error.kind(), ErrorKind::Changed), "{error}");
}

#[cfg(unix)]
#[test]
fn a_copy_over_the_input_fails_a_save_although_it_keeps_the_size_and_the_time() -> Outcome {
    use std::os::unix::fs::{FileExt, PermissionsExt};

    // One new byte shows in the change time alone. New permissions would explain that time.
    for (bytes, mode) in [(1, None), (2_000_000, Some(0o604))] {
        let (_folder, [npy, safetensors, ..]) = in_every_form(&counting(1000, 1100))?;
        for path in [npy, safetensors] {
            let file = File::options().write(true).open(&path)?;
            let modified = file.metadata()?.modified()?;
            assert_changed(save_during(&path, move || {
                std::thread::sleep(TICK);
                file.write_all_at(&vec![0xee; bytes], 1000).unwrap();
                file.set_modified(modified).unwrap();
                if let Some(mode) = mode {
                    file.set_permissions(fs::Permissions::from_mode(mode)).unwrap();
                }
            }));
        }
    }
    Ok(())
}

#[cfg(unix)]
#[test]
fn a_save_outlasts_changes_that_leave_the_inputs_bytes() -> Outcome {
    use std::os::unix::fs::PermissionsExt;

    let changes: [fn(&Path); 6] = [
        |path| fs::rename(path, path.with_extension("moved")).unwrap(),
        |path| fs::remove_file(path).unwrap(),
        |path| fs::hard_link(path, path.with_added_extension("linked")).unwrap(),
        |path| fs::set_permissions(path, fs::Permissions::from_mode(0o404)).unwrap(),
        |path| SaveOptions::new().force(true).save(&counting(1, 1), path).unwrap(),
        |path| File::options().append(true).open(path).unwrap().write_all(b"more").unwrap(),
    ];
    for change in changes {
        let (_folder, paths) = in_every_form(&counting(30, 20))?;
        for path in paths {
            let (earlier, changed) = (view(&path)?, path.clone());
            let saved = save_during(&path, move || {
                std::thread::sleep(TICK);
                change(&changed);
            });
            assert!(saved?.into_iter().eq((0..600).rev()), "{path:?}");
            assert!(earlier.to_array::<u32>()?.into_vec().into_iter().eq(0..600), "{path:?}");
        }
    }
    Ok(())
}

#[test]
fn an_input_that_is_rewritten_at_a_greater_length_does_not_pass_for_a_recording() -> Outcome {
    let (_folder, [path, ..]) = in_every_form(&counting(1000, 1100))?;
    let (mut bytes, changed) = (fs::read(&path)?, path.clone());
    bytes[128..].reverse();
    bytes.extend(b"more");
    assert_changed(save_during(&path, move || rewrite(&changed, &bytes)));
    Ok(())
}

#[test]
fn a_file_that_is_opened_again_has_its_present_headers() -> Outcome {
    let (_old, paths) = in_every_form(&counting(2, 3))?;
    let (_new, others) = in_every_form(&counting(3, 2))?;
    for (path, other) in paths.iter().zip(others) {
        let versions = [(fs::read(other)?, [3, 2]), (fs::read(path)?, [2, 3])];
        let mut views = vec![view(path)?];
        for (round, (bytes, shape)) in versions.iter().cycle().take(12).enumerate() {
            // Headers are used again only once a tick has passed, so some rounds wait for that.
            if round % 3 == 0 {
                std::thread::sleep(TICK);
                views.push(view(path)?);
            }
            rewrite(path, bytes);
            views.push(view(path)?);
            assert_eq!(views[views.len() - 1].shape(), shape, "{path:?}, {round}");
        }
        let zero = 0u32;
        let zeros = restride::View::scalar(&zero).broadcast([2, 3])?;
        SaveOptions::new().force(true).save(&zeros, path)?;
        assert_eq!(view(path)?.to_array::<u32>()?.as_slice(), [0; 6]);
    }
    Ok(())
}
