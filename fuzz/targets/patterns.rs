//! `rearrange` patterns. One that is taken must be undone by the same pattern read backwards.

#![no_main]

use restride::{Chain, DType, Order, View};

const SHAPES: [&[usize]; 6] = [&[], &[24], &[4, 6], &[2, 1, 12], &[2, 3, 2, 2], &[1, 2, 1, 3, 4]];
const SIZES: [usize; 8] = [1, 2, 3, 4, 6, 0, 1 << 32, usize::MAX];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&[shape, p, q], text)) = bytes.split_first_chunk() else { return };
    let Ok(pattern) = str::from_utf8(text) else { return };
    let given = [("p", p), ("q", q)].into_iter().filter(|(name, _)| pattern.contains(name));
    let sizes: Vec<_> = given.map(|(name, at)| (name, SIZES[usize::from(at) % 8])).collect();

    for shape in [[0, 1 << 31, 1 << 31], [1 << 20, 6, 1 << 40]] {
        let chain = Chain::new(DType::U8, shape, Order::C).unwrap();
        let size = chain.size();
        assert!(chain.rearrange(pattern, &sizes).map_or(true, |chain| chain.size() == size));
    }

    let shape = SHAPES[usize::from(shape) % SHAPES.len()];
    let data: Vec<u8> = (0..shape.iter().product::<usize>() as u8).collect();
    let array = View::from_slice(&data, shape).unwrap();
    let Ok(rearranged) = array.rearrange(pattern, &sizes) else { return };
    let mut elements = rearranged.to_vec().unwrap();
    elements.sort_unstable();
    assert_eq!(elements, data);

    // The way back may need sizes that the way there did not, and is then refused.
    let (left, right) = pattern.split_once("->").unwrap();
    if let Ok(back) = rearranged.rearrange(&format!("{right} -> {left}"), &sizes) {
        assert_eq!((back.shape(), back.to_vec().unwrap()), (shape, data.clone()));
    }
});
