//! File views, read into memory.

use restride::{Array, Chain, DType, DynView, DynViewMut, Order, ix};
use restride_io::{ArrayFile, ErrorKind, OpenOptions, ReadOptions};

use crate::{Outcome, counting, in_every_form, view};

#[test]
fn steps_on_a_file_give_what_they_give_in_memory() -> Outcome {
    let array = counting(700, 900);
    let bytes: Vec<u8> = array.as_slice().iter().flat_map(|x| x.to_ne_bytes()).collect();
    let chains: [fn(Chain) -> restride::Result<Chain>; 6] = [
        Ok,
        |chain| Ok(chain.transpose()),
        |chain| chain.index(ix![3..5, ..;7]),
        |chain| chain.index(ix![[699, 350, 699], Reverse]),
        |chain| chain.index(ix![698, 17]),
        |chain| chain.index(ix![5..5, ..]),
    ];
    let (_folder, paths) = in_every_form(&array)?;
    for (path, steps) in paths.iter().flat_map(|path| chains.map(|steps| (path, steps))) {
        let view = view(path)?.steps(steps)?;
        let expected = DynView::new(&bytes, view.chain().clone())?.into_typed::<u32>()?.to_vec()?;
        // A deflated member fits the second budget, and not the first.
        for memory in [2 << 20, 64 << 20] {
            let mut found = Array::<u32>::zeros(view.shape())?;
            ReadOptions::new().memory(memory).read_into(&view, &mut found)?;
            assert!(found.as_slice() == expected, "{path:?}, {:?}, {memory}", view.shape());
        }
    }
    Ok(())
}

#[test]
fn a_destination_may_have_any_strides_but_must_fit() -> Outcome {
    let (_folder, [path, ..]) = in_every_form(&counting(2, 3))?;
    let view = view(&path)?;
    let mut found = Array::<u32>::zeros([3, 2])?;
    view.read_into(&mut found.view_mut().transpose())?;
    assert_eq!(found.as_slice(), [0, 3, 1, 4, 2, 5]);

    let mut floats = Array::<f32>::zeros([2, 3])?;
    let mut row = Array::<u32>::zeros([1, 3])?;
    for (outcome, cause) in [
        (view.read_into(&mut found), "[3, 2]"),
        (view.read_into(&mut floats), "float32"),
        (view.read_into(&mut DynViewMut::of(&mut row).take([0, 0], 0)?), "repeat"),
        (view.to_array::<i32>().map(drop), "int32"),
    ] {
        let error = outcome.unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Engine(_)), "{error}");
        assert!(error.to_string().contains(cause), "{error}");
    }
    Ok(())
}

#[test]
fn a_chain_cannot_reach_outside_its_array() -> Outcome {
    let (_folder, [_, path, ..]) = in_every_form(&counting(2, 3))?;
    let view = view(&path)?;
    let longer = Chain::new(DType::U32, [7], Order::C)?;
    assert!(view.with_chain(longer.clone()).is_err());
    assert!(view.clone().steps(|_| Ok::<_, restride::Error>(longer.clone())).is_err());
    assert!(view.with_chain(Chain::strided(DType::U32, [2], [-4], 0)?).is_err());
    let halves = view.with_chain(Chain::new(DType::U16, [12], Order::C)?)?;
    assert_eq!(halves.to_array::<u16>()?.as_slice()[..5], [0, 0, 1, 0, 2]);
    Ok(())
}

#[test]
fn raw_data_is_read_in_its_byte_order() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("probe");
    std::fs::write(&path, [9, 0, 1, 0, 2, 1, 0, 1, 1])?;
    assert!(matches!(ArrayFile::open(&path).unwrap_err().kind(), ErrorKind::UnknownFormat));
    let options = OpenOptions::new().dtype(DType::I16.big_endian()).offset(1);
    let array =
        options.clone().shape([2, -1]).open(&path)?.array(None)?.view()?.to_array::<i16>()?;
    assert_eq!((array.shape(), array.as_slice()), (&[2, 2][..], &[1, 2, 256, 257][..]));
    for shape in [[-1i128, -1], [-2, 1], [0, -1], [1 << 70, 1], [1 << 40, 1 << 40]] {
        assert!(options.clone().shape(shape).open(&path).is_err(), "{shape:?}");
    }
    Ok(())
}

/// Whatever a header says, opening and reading give a result or an error, and never a panic.
#[test]
fn damaged_files_never_panic() -> Outcome {
    let (folder, paths) = in_every_form(&counting(3, 4))?;
    let damaged = folder.path().join("damaged");
    let mut random = fastrand::Rng::with_seed(8);
    let mut refused = 0;
    for path in paths {
        let good = std::fs::read(path)?;
        for len in 0..good.len() {
            std::fs::write(&damaged, &good[..len])?;
            assert!(ArrayFile::open(&damaged).is_err(), "{len} of {} bytes", good.len());
        }
        for _ in 0..500 {
            let mut bytes = good.clone();
            for _ in 0..random.usize(1..4) {
                let byte = [0, 0xff, b'9', random.u8(..)][random.usize(..4)];
                bytes[random.usize(..good.len())] = byte;
            }
            std::fs::write(&damaged, bytes)?;
            refused += usize::from(view(&damaged).and_then(|v| Ok(v.to_array::<u32>()?)).is_err());
        }
    }
    assert!(refused > 1000, "{refused}");
    Ok(())
}
