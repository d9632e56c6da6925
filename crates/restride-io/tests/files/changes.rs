//! Files that change after they are opened.

use std::fs::{self, File};
use std::io::Write;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::SystemTime;

use restride_io::{ErrorKind, SaveOptions};

use crate::{Outcome, counting, in_every_form, view};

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
