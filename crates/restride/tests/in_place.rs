//! Writes that have kernels of their own: shifts within one buffer, masks, and one value for many rows.

use restride::{Array, Chain, DType, DynView, DynViewMut, Order, Result, View, ix};

#[test]
fn a_shift_reads_each_element_before_it_is_written() -> Result<()> {
    let whole = Chain::new(DType::U16, [9, 7, 100], Order::C)?;
    let crop = |[a, b, c]: [usize; 3]| whole.clone().index(ix![a..a + 6, b..b + 5, c..c + 90]);
    let corners = [[0, 0, 0], [0, 0, 1], [0, 2, 0], [3, 0, 10], [1, 1, 0]];
    for (read, written) in corners.iter().flat_map(|a| corners.iter().map(move |b| (*a, *b))) {
        let turned = |corner| crop(corner)?.flip(1).map(Chain::transpose);
        let before: Vec<u16> = (0..6300).collect();
        let mut expected = before.clone();
        let at = |[a, b, c]: [usize; 3], n: usize| {
            (a + n / 450) * 700 + (b + n / 90 % 5) * 100 + c + n % 90
        };
        (0..2700).for_each(|n| expected[at(written, n)] = before[at(read, n)]);

        let mut found = before;
        let origin = found.as_mut_ptr().cast::<u8>();
        // SAFETY: both chains lie in the vector, which nothing else touches meanwhile.
        let (from, mut to) = unsafe {
            (
                DynView::from_raw(origin, turned(read)?),
                DynViewMut::from_raw(origin, turned(written)?)?,
            )
        };
        to.assign(&from)?;
        assert_eq!(found, expected, "{read:?} to {written:?}");
    }
    Ok(())
}

#[test]
fn a_mask_keeps_the_other_elements() -> Result<()> {
    // Whole words of the mask are set, whole words are clear, and others are mixed.
    let mask: Vec<bool> = (0..3000).map(|at| [true, false, at % 3 == 0][at / 200 % 3]).collect();
    let values: Vec<u8> = (0..3000).map(|at| (at % 250) as u8).collect();
    for step in [1, 2] {
        let mut found = Array::<i32>::from_vec(vec![-1; 3000 * step], [3, 1000 * step])?;
        let (from, picked) =
            (View::from_slice(&values, [3, 1000])?, View::from_slice(&mask, [3, 1000])?);
        DynViewMut::of(&mut found).index(ix![.., ..;step])?.assign_where(&from, &picked)?;
        let expected = |at: usize| {
            if at.is_multiple_of(step) && mask[at / step] { values[at / step].into() } else { -1 }
        };
        assert_eq!(found.as_slice(), Vec::from_iter((0..3000 * step).map(expected)));
    }
    Ok(())
}

#[test]
fn one_value_fills_picked_rows_of_any_length() -> Result<()> {
    for len in [2, 5, 16, 17, 33, 3000] {
        let mut found = Array::<u32>::zeros([4, len])?;
        DynViewMut::of(&mut found).take([3, 0, 2], 0)?.assign(&View::scalar(&70_000f64))?;
        let expected = (0..4 * len).map(|at| if at / len == 1 { 0 } else { 70_000 });
        assert_eq!(found.as_slice(), Vec::from_iter(expected));
    }
    Ok(())
}
