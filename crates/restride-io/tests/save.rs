//! What a library user can ask that the command never does.

use restride::{Chain, DType, DynView, Order, View};
use restride_io::{ArrayFile, ErrorKind, SaveOptions};

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[test]
fn a_description_must_fit_the_elements() -> Outcome {
    let folder = tempfile::tempdir()?;
    let [opaque, floats] = ["opaque.npy", "floats.npy"].map(|name| folder.path().join(name));
    let view = DynView::new(b"abcd", Chain::new(DType::opaque(4), [1], Order::C)?)?;
    SaveOptions::new().save(&view, &opaque)?;
    let descr = ArrayFile::open(&opaque)?.into_array()?.descr().cloned().unwrap();
    assert_eq!(descr.to_string(), "|V4");

    let error = SaveOptions::new().descr(descr).save(&View::scalar(&1f32), &floats).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Engine(restride::Error::TypeMismatch { .. })));
    assert_eq!(error.path(), floats);
    assert!(!floats.exists());
    Ok(())
}

#[test]
fn a_mapping_outlives_the_replacement_of_its_file() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("a.npy");
    SaveOptions::new().save(&View::from_slice(&[1u8, 2, 3], [3])?, &path)?;
    // SAFETY: the file is this test's own, and is only ever renamed over.
    let mapped = unsafe { ArrayFile::open(&path)?.into_array()?.map()? };
    SaveOptions::new().force(true).save(&mapped.view().flip(0)?, &path)?;
    assert_eq!(mapped.view().typed::<u8>()?.to_vec()?, [1, 2, 3]);
    assert!(std::fs::read(&path)?.ends_with(&[3, 2, 1]));
    Ok(())
}
