//! Zarr stores.

use std::fs;
use std::ops::ControlFlow;

use restride::{Chain, DType, Order, ix};
use restride_io::{ArrayFile, Codec, Contents, ErrorKind, FileView, SaveOptions};

use crate::{Outcome, counting, view};

#[test]
fn names_and_chunks_follow_a_views_axes() -> Outcome {
    let folder = tempfile::tempdir()?;
    let [flat, store] = ["a.npy", "a.zarr"].map(|name| folder.path().join(name));
    SaveOptions::new().save(&counting(6, 8), &flat)?;
    let names =
        |names: &[&str]| names.iter().map(|&name| Some(name.to_owned())).collect::<Vec<_>>();
    let cube = view(&flat)?.steps(|chain| chain.reshape([6, 1, 8]))?;
    assert!(cube.clone().with_dimension_names(names(&["y"])).is_err());
    let named = cube.with_dimension_names(names(&["y", "c", "x"]))?;
    SaveOptions::new().chunks([2, 1, usize::MAX]).save(&named, &store)?;

    let turned = view(&store)?.steps(|chain| chain.permute([1, 2, 0])?.cast(DType::F32))?;
    assert_eq!(
        (turned.dimension_names(), turned.chunks()),
        (Some(names(&["c", "x", "y"])), Some(vec![1, 8, 2]))
    );
    let picked = view(&store)?.steps(|chain| chain.index(ix![[5, 0, 1], 0, 2..7]))?;
    assert_eq!(
        (picked.dimension_names(), picked.chunks()),
        (Some(names(&["y", "x"])), Some(vec![2, 5]))
    );
    let merged = view(&store)?.steps(|chain| chain.reshape([-1]))?;
    assert_eq!((merged.dimension_names(), merged.chunks()), (None, None));
    // A caller's own chain sees the array as if it were packed.
    let bytes =
        merged.with_chain(Chain::new(DType::U8, [48, 4], Order::C)?.index(ix![17, 1..])?)?;
    assert_eq!(bytes.to_array::<u8>()?.as_slice(), &17u32.to_ne_bytes()[1..]);
    // SAFETY: nothing is mapped.
    assert!(unsafe { merged.stored().map() }.is_err());
    Ok(())
}

#[test]
fn axes_of_length_1_keep_their_own_names_or_none() -> Outcome {
    let folder = tempfile::tempdir()?;
    let [flat, store] = ["a.npy", "a.zarr"].map(|name| folder.path().join(name));
    SaveOptions::new().save(&counting(3, 4), &flat)?;
    let image = view(&flat)?.steps(|chain| chain.reshape([1, 1, 3, 4]))?;
    let image = image.with_dimension_names("tcyx".chars().map(|name| Some(name.into())))?;
    SaveOptions::new().save(&image, &store)?;
    let spelt = |view: &FileView| -> String {
        let names = view.dimension_names().unwrap_or_default();
        names.iter().map(|name| name.as_deref().unwrap_or("-")).collect()
    };

    assert_eq!(spelt(&view(&store)?), "tcyx");
    let swapped = view(&store)?.steps(|chain| chain.swap_axes(0, 1))?;
    assert_eq!(spelt(&swapped), "ctyx");
    assert_eq!(spelt(&swapped.with_chain(swapped.chain().clone())?), "--yx");
    let row = swapped.steps(|chain| chain.index(ix![.., 0, 1..2, ..])?.insert_axis(0))?;
    assert_eq!(spelt(&row), "-cyx");
    Ok(())
}

#[test]
fn a_view_of_a_store_that_has_gone_does_not_read_as_its_fill_value() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("a.zarr");
    SaveOptions::new().save(&counting(3, 4), &path)?;
    let old = view(&path)?;
    let text = fs::read_to_string(path.join("zarr.json"))?;
    fs::write(
        path.join("zarr.json"),
        text.replace(r#""attributes": {}"#, r#""attributes": {"a": 1}"#),
    )?;
    assert_eq!(ArrayFile::open(&path)?.array(None)?.attributes(), Some(r#"{"a":1}"#));
    assert_eq!(old.to_array::<u32>()?.as_slice(), counting(3, 4).as_slice());

    SaveOptions::new().force(true).save(&counting(3, 4), &path)?;
    assert!(matches!(old.to_array::<u32>().unwrap_err().kind(), ErrorKind::Changed));
    let new = view(&path)?;
    fs::remove_dir_all(&path)?;
    assert!(matches!(new.to_array::<u32>().unwrap_err().kind(), ErrorKind::Changed));
    Ok(())
}

#[test]
fn a_store_that_is_cancelled_or_forestalled_leaves_nothing() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("a.zarr");
    let at_the_end = |at: restride_io::Progress| {
        if at.done == at.total { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let cancelled = SaveOptions::new().progress(at_the_end).save(&counting(3, 4), &path);
    assert!(matches!(cancelled.unwrap_err().kind(), ErrorKind::Cancelled));
    assert_eq!(fs::read_dir(&folder)?.count(), 0);

    let theirs = path.join("theirs");
    let appears = move |_| {
        fs::create_dir_all(&theirs).unwrap();
        ControlFlow::Continue(())
    };
    assert!(SaveOptions::new().force(true).progress(appears).save(&counting(3, 4), &path).is_err());
    assert!(path.join("theirs").is_dir() && fs::read_dir(&folder)?.count() == 1);
    Ok(())
}

#[test]
fn a_group_keeps_a_checkpoints_metadata_and_refuses_names_that_clash() -> Outcome {
    let folder = tempfile::tempdir()?;
    let [store, back] = ["a.zarr", "a.safetensors"].map(|name| folder.path().join(name));
    let (array, mut contents) = (counting(30, 40), Contents::new());
    contents.insert("a/b", &array).metadata_mut().insert("format".into(), "pt".into());
    // That is more files than are synced one by one.
    SaveOptions::new().codec(Codec::NONE).chunks([1, 2]).save(contents.clone(), &store)?;
    SaveOptions::new().save(&ArrayFile::open(&store)?, &back)?;
    assert_eq!(ArrayFile::open(&back)?.metadata()["format"], "pt");
    assert_eq!(view(&back)?.to_array::<u32>()?.as_slice(), array.as_slice());

    contents.insert("a", &array);
    let clash = SaveOptions::new().save(contents, folder.path().join("b.zarr")).unwrap_err();
    assert!(clash.to_string().contains("both an array and a group"), "{clash}");
    Ok(())
}

#[cfg(target_os = "linux")]
#[test]
fn a_chunk_that_changes_during_a_read_fails_it() -> Outcome {
    use std::path::Path;

    // Each leaves the time of modification as it was, as `cp -p` can.
    let overwrite = |path: &Path| {
        let (mut bytes, time) = (fs::read(path)?, fs::metadata(path)?.modified()?);
        bytes[0] ^= 1;
        fs::write(path, bytes)?;
        fs::File::options().write(true).open(path)?.set_modified(time)
    };
    let replace = |path: &Path| {
        fs::copy(path, path.with_extension("new"))?;
        fs::rename(path.with_extension("new"), path)
    };
    let changes: [fn(&Path) -> std::io::Result<()>; 3] =
        [overwrite, replace, |path| fs::remove_file(path)];
    let layouts = [
        SaveOptions::new().codec(Codec::NONE).chunks([100, 1100]),
        SaveOptions::new().chunks([50, 1100]).shards([100, 1100]),
    ];
    for (layout, change) in layouts.iter().flat_map(|it| changes.map(|change| (it, change))) {
        let folder = tempfile::tempdir()?;
        let [store, output] = ["a.zarr", "a.npy"].map(|name| folder.path().join(name));
        layout.save(&counting(2000, 1100), &store)?;
        let (chunk, once) = (store.join("c/0/0"), std::sync::Once::new());
        let options = SaveOptions::new().memory(4 << 20).progress(move |at| {
            if at.done > at.total / 2 {
                once.call_once(|| change(&chunk).unwrap());
            }
            ControlFlow::Continue(())
        });
        let input = view(&store)?;
        let error = options.save(&input, &output).unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Changed), "{error}");
        assert!(!output.exists());
        // A change between two reads is no error.
        let rest = input.steps(|chain| chain.index(ix![100.., ..]))?.to_array::<u32>()?;
        assert_eq!(rest.as_slice(), &counting(2000, 1100).as_slice()[110_000..]);
    }
    Ok(())
}
