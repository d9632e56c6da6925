//! Conversions to and from `ndarray` share memory, and refuse what `ndarray` cannot hold.

#![cfg(feature = "ndarray")]

use std::thread;

use ndarray::{Array2, ArrayD, ArrayView1, ArrayView2, ArrayViewD, ArrayViewMut2, Axis, IxDyn};
use ndarray::{array, s};
use restride::{Array, Chain, DType, DynView, Element, Error, Order, Result, View, ViewMut, ix};

fn matrix() -> Array2<i32> {
    Array2::from_shape_vec((3, 4), (0..12).collect()).unwrap()
}

fn refusal<T: Element>(view: View<'_, T>) -> String {
    ArrayViewD::try_from(view).err().expect("the view is refused").to_string()
}

#[test]
fn views_go_there_and_back_in_place() -> Result<()> {
    let m = matrix();
    let row = m.row(1);
    let originals = [
        m.view(),
        m.t(),
        m.slice(s![..;-1, 1..;2]),
        m.slice(s![1..2, ..;-3]),
        row.broadcast((2, 4)).unwrap(),
    ];
    for original in originals {
        let view = View::from(original);
        assert_eq!(view.shape(), original.shape());
        assert_eq!(view.to_vec()?, original.iter().copied().collect::<Vec<_>>());
        let back = ArrayView2::try_from(view)?;
        assert_eq!((back, back.as_ptr()), (original, original.as_ptr()));
    }
    Ok(())
}

#[test]
fn writes_go_through_both_ways() -> Result<()> {
    let mut m = matrix();
    let mut view = ViewMut::from(m.slice_mut(s![..;-2, ..]));
    view.view_mut().index(ix![0, [0, 3]])?.fill(-1)?;
    ArrayViewMut2::try_from(view.flip(1)?.transpose())?[[0, 1]] = -2;
    assert_eq!(m, array![[0, 1, 2, -2], [4, 5, 6, 7], [-1, 9, 10, -1]]);
    Ok(())
}

#[test]
fn interleaved_parts_work_side_by_side() {
    let mut m = Array2::from_shape_fn((64, 2), |(row, _)| row as u8);
    let (left, right) = m.view_mut().split_at(Axis(1), 1);
    let (left, mut right) = (ViewMut::from(left), ViewMut::from(right));
    thread::scope(|scope| {
        scope.spawn(|| right.fill(200).unwrap());
        assert_eq!(left.view().to_vec().unwrap(), (0..64).collect::<Vec<u8>>());
    });
    assert_eq!(m.column(1), ArrayView1::from(&[200; 64]));
}

#[test]
fn empty_views_and_scalars_convert() -> Result<()> {
    let mut m = matrix();
    let empty = ViewMut::from(m.slice_mut(s![..;-1, 2..2]));
    assert_eq!(ArrayView2::try_from(empty.view())?.dim(), (3, 0));
    assert_eq!(ArrayViewMut2::try_from(empty)?.dim(), (3, 0));
    assert_eq!(ArrayViewD::try_from(View::scalar(&5))?, ndarray::arr0(5).into_dyn());
    Ok(())
}

#[test]
fn owned_arrays_keep_their_buffer() -> Result<()> {
    let m = matrix();
    let start = m.as_ptr();
    let ours = Array::try_from(m.slice_move(s![..2, ..]))?;
    assert_eq!((ours.shape(), ours.as_slice().as_ptr()), (&[2, 4][..], start));
    let theirs = ArrayD::from(ours);
    assert_eq!(theirs.as_ptr(), start);
    assert_eq!(theirs, array![[0, 1, 2, 3], [4, 5, 6, 7]].into_dyn());
    for other in [matrix().reversed_axes(), matrix().slice_move(s![1.., ..])] {
        assert_eq!(ArrayD::from(Array::try_from(other.clone())?), other.into_dyn());
    }
    Ok(())
}

#[test]
fn what_strides_cannot_say_is_refused() -> Result<()> {
    let m = matrix();
    let view = || View::from(m.view());
    assert!(refusal(view().cast::<f32>()).contains("cast"));
    assert!(refusal(view().index(ix![.., [0, 3, 1]])?).contains("no strides"));
    assert!(refusal(view().transpose().reshape([12])?).contains("no strides"));
    assert!(ArrayView1::try_from(view()).unwrap_err().to_string().contains("rank 2, not 1"));
    let tall = ArrayD::<u8>::zeros(IxDyn(&[1; 65]));
    assert!(matches!(View::try_from(tall.view()), Err(Error::RankTooHigh { rank: 65, .. })));
    Ok(())
}

#[test]
fn foreign_bytes_that_no_reference_may_point_at_are_refused() -> Result<()> {
    #[repr(align(2))]
    struct Aligned([u8; 6]);
    let bytes = &Aligned([1, 0, 0, 2, 1, 0]).0;
    let at =
        |dtype, stride, offset| DynView::new(bytes, Chain::strided(dtype, [2], [stride], offset)?);

    assert!(refusal(at(DType::U16, 2, 1)?.into_typed::<u16>()?).contains("not aligned"));
    assert!(refusal(at(DType::U16, 3, 0)?.into_typed::<u16>()?).contains("whole elements"));
    assert!(refusal(at(DType::BOOL, 3, 0)?.into_typed::<bool>()?).contains("neither 0 nor 1"));
    assert_eq!(
        ArrayView1::try_from(at(DType::BOOL, -2, 4)?.into_typed::<bool>()?)?,
        array![true, false]
    );
    // SAFETY: the chain covers exactly the bytes, which nothing writes.
    let raw = unsafe { DynView::from_raw(bytes.as_ptr(), Chain::new(DType::U8, [6], Order::C)?) };
    assert!(refusal(raw.into_typed::<u8>()?).contains("raw pointer"));
    Ok(())
}
