//! Sharded checkpoints. The Python tests exchange them with `transformers` and `huggingface_hub`.

use restride::{AnyView, Array, View};
use restride_io::{ArrayFile, Contents, ReadOptions, SaveOptions};

use crate::Outcome;

#[test]
fn tensors_are_fused_renamed_and_sharded_in_place() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (q, k) = (View::from_slice(&[1u8, 2, 3, 4], [2, 2])?, View::from_slice(&[5u8, 6], [1, 2])?);
    let mut contents = Contents::new();
    contents.insert("q", &q).insert("k", &k);
    SaveOptions::new().max_shard_size(4).save(contents, &folder)?;
    assert_eq!(std::fs::read_dir(&folder)?.count(), 3);

    let old = ArrayFile::open(&folder)?;
    let [q, k] = ["q", "k"].map(|name| old.array(Some(name))?.view());
    let fused = AnyView::concatenate([q?, k?], 0)?.transpose();
    let mut contents = Contents::from(&old);
    contents.insert("qk", &fused);
    assert!(contents.rename(|_| Some("one".into())).is_err());
    contents.rename(|name| (name.len() > 1).then(|| format!("attention.{name}")))?;
    SaveOptions::new().max_shard_size(6).force(true).save(contents, &folder)?;

    let (new, mut found) =
        (ArrayFile::open(folder.path().join("model.safetensors"))?, Array::<u8>::zeros([2, 3])?);
    ReadOptions::new().read_into(&new.array(Some("attention.qk"))?, &mut found)?;
    assert_eq!(found.as_slice(), [1, 3, 5, 2, 4, 6]);
    assert_eq!((new.arrays().len(), std::fs::read_dir(&folder)?.count()), (1, 1));
    Ok(())
}
