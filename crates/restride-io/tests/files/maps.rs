//! Arrays mapped into memory.

use restride::{View, ix};
use restride_io::{ArrayFile, OpenOptions, SaveOptions};

use crate::{Outcome, counting, in_every_form, view};

#[test]
fn all_but_a_deflated_member_can_be_mapped() -> Outcome {
    let array = counting(2, 3);
    let (_folder, paths) = in_every_form(&array)?;
    for path in paths {
        let stored = ArrayFile::open(&path)?.array(None)?;
        // SAFETY: the file is this test's own, and nothing writes to it.
        match unsafe { stored.map() } {
            Ok(mapped) => {
                assert_eq!(mapped.view().into_typed::<u32>()?.to_vec()?, array.as_slice())
            }
            Err(error) => assert!(stored.is_compressed(), "{error}"),
        }
    }
    Ok(())
}

#[test]
fn a_writable_mapping_changes_the_file() -> Outcome {
    let (_folder, [npy, safetensors, npz, _]) = in_every_form(&counting(2, 3))?;
    let map = |options: &OpenOptions, path| {
        // SAFETY: the file is this test's own, and has one mapping at a time.
        unsafe { options.open(path)?.array(None)?.map_mut() }
    };
    let writable = OpenOptions::new().writable(true);
    for path in [&npy, &safetensors] {
        let earlier = view(path)?;
        let mut mapped = map(&writable, path)?;
        mapped.view_mut().index(ix![.., 1])?.assign(&View::scalar(&9u32))?;
        mapped.flush()?;
        drop(mapped);
        assert_eq!(earlier.to_array::<u32>()?.as_slice(), [0, 9, 2, 3, 9, 5]);
    }
    assert!(map(&OpenOptions::new(), &npy).unwrap_err().to_string().contains("writable"));
    assert!(map(&writable, &npz).unwrap_err().to_string().contains("zip member"));
    Ok(())
}

#[test]
fn a_mapping_outlives_the_replacement_of_its_file() -> Outcome {
    let (_folder, [path, ..]) = in_every_form(&counting(1, 3))?;
    // SAFETY: the file is this test's own, and is only ever renamed over.
    let mapped = unsafe { ArrayFile::open(&path)?.array(None)?.map()? };
    SaveOptions::new().force(true).save(&mapped.view().flip(1)?, &path)?;
    assert_eq!(mapped.view().into_typed::<u32>()?.to_vec()?, [0, 1, 2]);
    assert_eq!(view(&path)?.to_array::<u32>()?.as_slice(), [2, 1, 0]);
    Ok(())
}

#[test]
fn a_damaged_member_is_not_mapped() -> Outcome {
    let (_folder, [_, _, path, _]) = in_every_form(&counting(100, 100))?;
    let mut bytes = std::fs::read(&path)?;
    bytes[20_000] ^= 1;
    std::fs::write(&path, bytes)?;
    // SAFETY: the file is this test's own, and nothing writes to it.
    let error = unsafe { ArrayFile::open(&path)?.array(None)?.map() }.unwrap_err();
    assert!(error.to_string().contains("damaged zip member"), "{error}");
    Ok(())
}
