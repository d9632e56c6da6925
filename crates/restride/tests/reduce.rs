//! Reductions against a naive model, and NumPy's rules for types, NaNs and empty axes.

#[macro_use]
mod support;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use restride::{Array, Chain, Complex, DType, DynView, DynViewMut, Element, Index};
use restride::{Order, Reduction, Result, View, bf16, f16, ix, with_threads};

/// Bits that follow no pattern that a tiling could share.
fn noise(position: usize) -> u32 {
    let mixed = (position as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as u32
}

fn array<T: Element>(shape: &[usize], value: impl Fn(u32) -> T) -> Array<T> {
    let data = (0..shape.iter().product()).map(|position| value(noise(position))).collect();
    Array::from_vec(data, shape).unwrap()
}

fn line<T: Element>(values: &[T]) -> View<'_, T> {
    View::from(values)
}

/// The elements that go into each result, which come in row-major order.
fn gathered<T: Element>(view: &View<'_, T>, axes: &[usize]) -> Vec<Vec<T>> {
    let kept = (0..view.rank()).filter(|axis| !axes.contains(axis));
    let count = axes.iter().map(|&axis| view.shape()[axis]).product();
    let moved = view.clone().permute(kept.chain(axes.iter().copied())).unwrap();
    moved.to_vec().unwrap().chunks(count).map(<[T]>::to_vec).collect()
}

/// Checks all four reductions, on integers and on floats whose sums are exact in any order.
fn check(view: &View<'_, i16>, axes: &[usize]) -> Result<()> {
    let lines = gathered(view, axes);
    let each = |fold: fn(&[i16]) -> i16| lines.iter().map(|line| fold(line)).collect::<Vec<_>>();
    let least = each(|line| *line.iter().min().unwrap());
    let greatest = each(|line| *line.iter().max().unwrap());
    let sum = |line: &Vec<i16>| line.iter().map(|&value| i64::from(value)).sum();
    let sums: Vec<i64> = lines.iter().map(sum).collect();
    let means: Vec<f64> = sums.iter().map(|&sum| sum as f64 / lines[0].len() as f64).collect();

    let case = format!("axes {axes:?} of {:?}", view.chain());
    assert!(view.sum_over(axes)?.as_slice() == sums, "sum over {case}");
    assert!(view.mean_over(axes)?.as_slice() == means, "mean over {case}");
    assert!(view.min_over(axes)?.as_slice() == least, "min over {case}");
    let floats = view.clone().cast::<f32>().max_over(axes)?;
    assert!(floats.view().cast::<i16>().to_vec()? == greatest, "max over {case}");
    Ok(())
}

fn subsets(rank: usize) -> impl Iterator<Item = Vec<usize>> {
    (0..1 << rank).map(move |bits| (0..rank).filter(|axis| bits >> axis & 1 == 1).collect())
}

#[test]
fn shapes_on_both_sides_of_a_tile_agree_with_the_model() -> Result<()> {
    let shapes: [&[usize]; 9] = [
        &[],
        &[70_001],
        &[9001, 3],
        &[3, 9001],
        &[19, 2049],
        &[130, 301],
        &[41, 700, 2],
        &[11, 5, 1500],
        &[9, 250, 4, 3],
    ];
    for shape in shapes {
        let array = array(shape, |bits| bits as i16);
        subsets(shape.len()).try_for_each(|axes| check(&array.view(), &axes))?;
    }
    Ok(())
}

#[test]
fn rows_of_every_short_length_agree_with_the_model() -> Result<()> {
    (1..=300).try_for_each(|len| check(&array(&[3, len], |bits| bits as i16).view(), &[1]))
}

/// One of the steps that change where elements lie, picked by two numbers.
fn step(view: View<'_, i16>, (kind, number): (u8, usize)) -> Result<View<'_, i16>> {
    let (axis, last) = (number % view.rank(), view.rank() - 1);
    let mut shape = view.shape().to_vec();
    let len = shape[axis];
    let picks: Vec<usize> = (0..=number % 7).map(|k| noise(number + k) as usize % len).collect();
    match kind {
        0 => view.move_axis(axis, number / 7 % (last + 1)),
        1 => view.flip(axis),
        2 => view.take(Index::stepped(number % len.min(3).., 2), axis),
        3 => view.take(picks, axis),
        4 => view.take((0..len).map(|k| picks.contains(&k)).collect::<Vec<_>>(), axis),
        5 => view.roll(number, axis),
        6 => {
            shape.swap(axis, last);
            view.reshape(shape)
        }
        _ => {
            shape.insert(axis, 2);
            view.insert_axis(axis)?.broadcast(shape)
        }
    }
}

#[test]
fn random_views_agree_with_the_model() {
    let config = Config { cases: 400, failure_persistence: None, ..Config::default() };
    let rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let shapes = prop::collection::vec(1..14usize, 1..5);
    let steps = prop::collection::vec((0..8u8, 0..1000usize), 0..5);
    let cases = (shapes, steps, any::<u8>());
    let outcome = TestRunner::new_with_rng(config, rng).run(&cases, |(shape, steps, bits)| {
        let array = array(&shape, |bits| bits as i16);
        let view = steps.into_iter().try_fold(array.view(), step)?;
        let axes: Vec<usize> = (0..view.rank()).filter(|axis| bits >> axis & 1 == 1).collect();
        Ok(check(&view, &axes)?)
    });
    outcome.unwrap();
}

#[test]
fn affine_factors_stay_with_their_elements() -> Result<()> {
    let m = View::from_slice(&[1u8, 2, 3, 4, 5, 6], [2, 3])?;
    let scaled = m.flip(1)?.cast::<f32>().affine(&[1.0, 10.0, 100.0], &[0.0], 1)?.transpose();
    assert_eq!(scaled.sum_over([1])?.as_slice(), [9.0, 70.0, 500.0]);
    assert_eq!(scaled.sum_over([0])?.as_slice(), [123.0, 456.0]);
    Ok(())
}

#[test]
fn results_do_not_depend_on_the_threads() -> Result<()> {
    let array = array(&[1_050_000], |bits| bits as i32 as f32);
    for shape in [[1, 350_000, 3], [3, 1, 350_000], [210, 1, 5000], [70, 100, 150]] {
        let view = array.view().reshape(shape)?;
        for axes in subsets(3) {
            let alone = with_threads(1, || view.sum_over(&axes))?;
            for threads in [2, 7] {
                let shared = with_threads(threads, || view.sum_over(&axes))?;
                assert!(shared == alone, "{shape:?} over {axes:?} on {threads} threads");
            }
        }
    }
    Ok(())
}

#[test]
fn float_sums_are_pairwise_along_every_axis() -> Result<()> {
    // Adding a million tenths in order is off by one part in a hundred.
    let tenths = vec![0.1f32; 3_000_000];
    for (shape, axis) in [([1_000_000, 3], 0), ([3, 1_000_000], 1), ([600, 5000], 0)] {
        let exact = f64::from(0.1f32) * shape[axis] as f64;
        for sum in &View::from_slice(&tenths, shape)?.sum_over([axis])? {
            let error = (f64::from(sum) / exact - 1.0).abs();
            assert!(error < 1.5 * f64::from(f32::EPSILON), "{shape:?} is off by {error:e}");
        }
    }
    Ok(())
}

#[test]
fn result_types_are_numpys() -> Result<()> {
    assert_eq!(line(&[true, false, true]).sum()?.as_slice(), [2i64]);
    assert_eq!(line(&[true, false]).mean()?.as_slice(), [0.5f64]);
    assert_eq!(line(&[true, false]).min()?.as_slice(), [false]);
    assert_eq!(line(&[true, false]).max()?.as_slice(), [true]);
    assert_eq!(line(&[-128i8, -128]).sum()?.as_slice(), [-256i64]);
    assert_eq!(line(&[255u8, 255]).sum()?.as_slice(), [510u64]);
    assert_eq!(line(&[u32::MAX, 1]).sum()?.as_slice(), [1u64 << 32]);
    assert_eq!(line(&[i64::MAX, 1]).sum()?.as_slice(), [i64::MIN]);
    assert_eq!(line(&[u64::MAX, 2]).sum()?.as_slice(), [1]);
    assert_eq!(line(&[u64::MAX, 2]).max()?.as_slice(), [u64::MAX]);
    assert_eq!(line(&[i64::MAX, i64::MAX]).mean()?.as_slice(), [i64::MAX as f64]);
    let pair = [Complex::new(1.0f32, 2.0), Complex::new(2.0, -6.0)];
    assert_eq!(line(&pair).mean()?.as_slice(), [Complex::new(1.5, -2.0)]);
    assert_eq!(line(&pair).conj().sum()?.as_slice(), [Complex::new(3.0, 4.0)]);
    assert_eq!(Reduction::Max.dtype(DType::I16.big_endian()), Ok(DType::I16));
    let opaque = DType::opaque(3);
    let sum = Reduction::Sum.dtype(opaque);
    assert_refused!(sum, UnsupportedType { operation: "sum", dtype: opaque });
    Ok(())
}

#[test]
fn short_floats_add_up_in_f32() -> Result<()> {
    let values = [2048.0, 1.0, 1.0, 1.0, 1.0].map(f16::from_f32);
    assert_eq!(line(&values).sum()?.as_slice(), [f16::from_f32(2052.0)]);
    assert_eq!(line(&[f16::MAX; 3]).mean()?.as_slice(), [f16::MAX]);
    let values = [256.0, 1.0, 1.0].map(bf16::from_f32);
    assert_eq!(line(&values).sum()?.as_slice(), [bf16::from_f32(258.0)]);
    assert_eq!(line(&values).min()?.as_slice(), [bf16::ONE]);
    Ok(())
}

#[test]
fn a_nan_wins_wherever_it_is() -> Result<()> {
    for position in 0..3 * 107 {
        let mut m = array(&[3, 107], f64::from);
        m.as_mut_slice()[position] = f64::NAN;
        for (axis, hit) in [(0, position % 107), (1, position / 107)] {
            for extremes in [m.view().min_over([axis])?, m.view().max_over([axis])?] {
                let mut results = extremes.as_slice().iter().enumerate();
                assert!(results.all(|(at, value)| value.is_nan() == (at == hit)), "at {position}");
            }
        }
    }
    Ok(())
}

#[test]
fn one_value_in_a_very_long_row_is_found() -> Result<()> {
    const LEN: usize = 70_001;
    for at in [0, 4095, 4096, 32_767, 32_768, 65_536, LEN - 1] {
        let mut values = vec![1f32; 3 * LEN];
        (values[at], values[LEN + at], values[2 * LEN + at]) = (-2.0, -f32::NAN, 3.0);
        let rows = View::from_slice(&values, [3, LEN])?;
        let bits = |found: &[f32]| Vec::from_iter(found.iter().map(|own| own.to_bits()));
        assert_eq!(bits(rows.min_over([1])?.as_slice()), bits(&[-2.0, f32::NAN, 1.0]));
        assert_eq!(bits(rows.max_over([1])?.as_slice()), bits(&[1.0, f32::NAN, 3.0]));
        let whole = rows.cast::<i16>().to_array()?;
        let ones = LEN as i64 - 1;
        assert_eq!(whole.view().sum_over([1])?.as_slice(), [ones - 2, ones, ones + 3]);
    }
    Ok(())
}

#[test]
fn complex_numbers_compare_lexicographically() -> Result<()> {
    let mut values =
        [(1.0, 9.0), (2.0, -5.0), (1.0, 3.0), (2.0, -4.0)].map(|(re, im)| Complex::new(re, im));
    assert_eq!(line(&values).min()?.as_slice(), [Complex::new(1.0, 3.0)]);
    assert_eq!(line(&values).max()?.as_slice(), [Complex::new(2.0, -4.0)]);
    values[1] = Complex::new(1.5, f64::NAN);
    assert!(line(&values).min()?.as_slice()[0].im.is_nan());
    assert!(line(&values).max()?.as_slice()[0].im.is_nan());
    Ok(())
}

#[test]
fn empty_axes_follow_numpy() -> Result<()> {
    let empty = View::<i32>::from_slice(&[], [2, 0])?;
    assert_eq!(empty.sum_over([1])?.as_slice(), [0, 0]);
    assert!(matches!(empty.mean_over([1])?.as_slice(), [a, b] if a.is_nan() && b.is_nan()));
    assert_eq!(empty.max_over([0])?.shape(), [0]);
    let message = empty.min().unwrap_err().to_string();
    assert_eq!(message, "invalid min: axis 1 is empty, so there is nothing to compare");
    Ok(())
}

#[test]
fn marks_follow_their_axes_and_named_axes_ignore_them() -> Result<()> {
    let m = View::from_slice(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    assert_eq!(m.sum()?, Array::from_vec(vec![21i64], [])?);
    let marked = m.index(ix![Mark, ..])?.transpose();
    assert_eq!(marked.mean()?.as_slice(), [2.5, 3.5, 4.5]);
    assert_eq!(marked.min_over([-2])?.as_slice(), [1, 4]);
    Ok(())
}

#[test]
fn foreign_bytes_are_read_and_written() -> Result<()> {
    let bytes = [9, 0, 1, 0, 2, 1, 0, 0, 4];
    let big = DynView::new(&bytes[1..], Chain::new(DType::U16.big_endian(), [2, 2], Order::C)?)?;
    let mut out = [0; 17];
    let mut sums = DynViewMut::new(&mut out[1..], Chain::new(DType::U64, [2], Order::C)?)?;
    big.reduce_into(Reduction::Sum, [0], &mut sums)?;
    assert_eq!(out[1..], [257u64.to_ne_bytes(), 6u64.to_ne_bytes()].concat());

    let bools = DynView::new(&bytes, Chain::new(DType::BOOL, [9], Order::C)?)?;
    assert_eq!(bools.into_typed::<bool>()?.sum()?.as_slice(), [5]);
    Ok(())
}

#[test]
fn the_least_and_greatest_of_foreign_bools_are_0_or_1() -> Result<()> {
    let bytes = [[9; 100], [0; 100], std::array::from_fn(|at| at as u8 * 2)].concat();
    let bools = DynView::new(&bytes, Chain::new(DType::BOOL, [3, 100], Order::C)?)?;
    for (reduction, expected) in [(Reduction::Min, [1, 0, 0]), (Reduction::Max, [1, 0, 1])] {
        let mut out = [7; 3];
        let mut to = DynViewMut::new(&mut out, Chain::new(DType::BOOL, [3], Order::C)?)?;
        bools.reduce_into(reduction, [1], &mut to)?;
        assert_eq!(out, expected);
    }
    Ok(())
}

#[test]
fn a_destination_may_have_any_layout() -> Result<()> {
    let t = View::from_slice(&[1, 2, 3, 4, 5, 6, 7, 8], [2, 2, 2])?.into_dyn();
    let mut out = Array::<i32>::zeros([3, 2])?;
    t.reduce_into(Reduction::Max, [1], &mut out.view_mut().index(ix![[2, 0], ..])?.transpose())?;
    assert_eq!(out.as_slice(), [4, 8, 0, 0, 3, 7]);
    let mut backwards = out.view_mut().index(ix![1.., Reverse])?;
    t.flip(2)?.reduce_into(Reduction::Min, [0], &mut backwards)?;
    assert_eq!(out.as_slice(), [4, 8, 1, 2, 3, 4]);
    Ok(())
}

#[test]
fn a_destination_may_overlap_the_source() -> Result<()> {
    const LEN: usize = 5000;
    let mut data = vec![1i64; 2 * LEN];
    let start = data.as_mut_ptr().cast::<u8>();
    // SAFETY: both chains lie in the vector, which nothing else touches while the views live.
    let (rows, mut middle) = unsafe {
        let rows = DynView::from_raw(start, Chain::new(DType::I64, [2, LEN], Order::C)?);
        (rows, DynViewMut::from_raw(start.add(4 * LEN), Chain::new(DType::I64, [LEN], Order::C)?)?)
    };
    rows.reduce_into(Reduction::Sum, [0], &mut middle)?;
    assert!(data[LEN / 2..][..LEN] == [2; LEN]);
    Ok(())
}

#[test]
fn bad_requests_are_refused_and_write_nothing() -> Result<()> {
    let m = View::from_slice(&[1, 2, 3, 4, 5, 6], [2, 3])?.into_dyn();
    let mut out = Array::from_vec(vec![7i32; 3], [3])?;
    let mut reduce = |reduction, axes: &[usize]| m.reduce_into(reduction, axes, &mut out);
    assert_refused!(reduce(Reduction::Min, &[2]), AxisOutOfRange { axis: 2, rank: 2 });
    assert_refused!(reduce(Reduction::Min, &[0, 0]), RepeatedAxis { axis: 0 });
    assert_refused!(reduce(Reduction::Min, &[1]), ShapeMismatch { expected: [2], found: [3] });
    let sums = reduce(Reduction::Sum, &[0]);
    assert_refused!(sums, TypeMismatch { expected: DType::I64, found: DType::I32 });
    assert_eq!(out.as_slice(), [7; 3]);
    Ok(())
}
