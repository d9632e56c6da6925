use super::*;

/// The coordinates of a flat index, each from its own division.
fn divided<const N: usize>(shape: [usize; N], index: usize, order: Order) -> [usize; N] {
    std::array::from_fn(|axis| {
        let faster = match order {
            Order::C => &shape[axis + 1..],
            Order::F => &shape[..axis],
        };
        index / faster.iter().product::<usize>() % shape[axis]
    })
}

fn multiplied<const N: usize>(strides: [isize; N], coordinates: [usize; N]) -> isize {
    let sum: i128 = (0..N).map(|axis| strides[axis] as i128 * coordinates[axis] as i128).sum();
    sum.try_into().unwrap()
}

/// Checks every position from `start` on, in both orders, with both cursors and the functions.
fn walk<const N: usize, const K: usize>(shape: [usize; N], strides: [[isize; N]; K], start: usize) {
    let size = shape.iter().product();
    for order in [Order::C, Order::F] {
        let mut constant = Cursor::new(shape, strides, order).unwrap();
        let slices = strides.each_ref().map(|strides| &strides[..]);
        let mut dynamic = Cursor::new(&shape[..], slices, order).unwrap();
        if start > 0 {
            constant.seek(start).unwrap();
            dynamic.seek(start).unwrap();
        }
        for index in start..size {
            let coordinates = divided(shape, index, order);
            let offsets = strides.map(|strides| multiplied(strides, coordinates));

            assert_eq!([constant.flat_index(), dynamic.flat_index()], [index; 2]);
            assert_eq!([constant.len(), dynamic.len()], [size - index; 2]);
            assert_eq!(
                [constant.coordinates(), dynamic.coordinates()],
                [Some(&coordinates[..]); 2]
            );
            assert_eq!([constant.next(), dynamic.next()], [Some(offsets); 2]);

            let mut unravelled = [usize::MAX; N];
            unravel(&shape, index, order, &mut unravelled).unwrap();
            assert_eq!(unravelled, coordinates);
            assert_eq!(ravel(&shape, &coordinates, order), Ok(index));
            assert_eq!(
                slices.map(|strides| offset(&shape, strides, &coordinates)),
                offsets.map(Ok)
            );
        }
        assert_eq!([constant.coordinates(), dynamic.coordinates()], [None; 2]);
        assert_eq!([constant.next(), dynamic.next()], [None; 2]);
    }
}

#[test]
fn starts_in_the_middle() {
    walk([3, 5, 7, 8, 9], [[2520, 504, 72, 9, 1]], 131);
}

#[test]
fn zips_differently_padded_layouts() {
    walk([3, 5, 7, 8], [[400, 75, 10, 1], [1024, 128, 16, 2]], 0);
}

#[test]
fn zips_flipped_and_broadcast_layouts_from_every_start() {
    for start in 0..=24 {
        walk([2, 1, 3, 4], [[-12, 99, 4, -1], [0, 0, 1, 0], [1, 2, 2, 6]], start);
    }
}

#[test]
fn walks_degenerate_shapes() {
    walk([], [[]], 0);
    walk([3, 0, 2], [[isize::MAX, 2, 1]], 0);
    walk([2, 3], [], 0);
    walk([1; MAX_RANK], [[7; MAX_RANK]], 0);
    assert_eq!(Cursor::new([usize::MAX, 2, 0], [[1; 3]], Order::C).unwrap().next(), None);
}

#[test]
fn reaches_the_extreme_offsets() {
    walk([2, 2], [[isize::MAX, isize::MIN], [isize::MIN, isize::MAX]], 0);
}

#[test]
fn seeks_and_skips_without_walking() {
    let long = isize::MAX as usize / 2;
    let mut cursor = Cursor::new([long, 2], [[1, -1]], Order::C).unwrap();
    assert_eq!(cursor.nth(2 * long - 2), Some([long as isize - 1]));
    assert_eq!(cursor.nth(usize::MAX), None);
    cursor.seek(1).unwrap();
    let (index, size) = (2 * long as i128 + 1, 2 * long);
    assert_eq!(cursor.seek(size + 1), Err(Error::FlatIndexOutOfRange { index, size }));
    assert_eq!(cursor.nth(3), Some([2]));
}

#[test]
fn bad_positions_are_errors() {
    let outside = Error::IndexOutOfRange { axis: 1, index: 5, len: 5 };
    assert_eq!(ravel(&[3, 5], &[0, 5], Order::C), Err(outside.clone()));
    assert_eq!(offset(&[3, 5], &[5, 1], &[0, 5]), Err(outside));

    let count = Error::IndexCount { given: 1, rank: 2 };
    assert_eq!(ravel(&[3, 5], &[0], Order::C), Err(count.clone()));
    assert_eq!(unravel(&[3, 5], 0, Order::C, &mut [0]), Err(count));

    for (shape, size) in [([3, 5], 15), ([3, 0], 0)] {
        let error = Error::FlatIndexOutOfRange { index: size as i128, size };
        assert_eq!(unravel(&shape, size, Order::F, &mut [0; 2]), Err(error));
    }
}

#[test]
fn bad_layouts_are_errors() {
    let refusal =
        |shape: &[usize], strides: &[isize]| Cursor::new(shape, [strides], Order::C).err();
    assert_eq!(refusal(&[1; 65], &[1; 65]), Some(Error::RankTooHigh { rank: 65 }));
    assert!(matches!(refusal(&[3, 5], &[1]), Some(Error::Invalid { .. })));

    let huge = isize::MAX as usize;
    let overflow = |shape: [usize; 2]| Some(Error::Overflow { shape: shape.to_vec() });
    assert_eq!(refusal(&[huge, 2], &[0, 0]), overflow([huge, 2]));
    assert_eq!(ravel(&[huge, 3], &[huge - 1, 0], Order::C).err(), overflow([huge, 3]));
    for strides in [[isize::MAX, 0], [1, isize::MAX], [-1, isize::MIN]] {
        assert_eq!(refusal(&[3, 2], &strides), overflow([3, 2]));
        assert_eq!(offset(&[3, 2], &strides, &[2, 1]).err(), overflow([3, 2]));
    }
}
