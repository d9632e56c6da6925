//! What views and arrays look like as text.

use restride::{Array, Complex, Result, View, ix};

fn counting(shape: &[usize]) -> Array<usize> {
    Array::from_vec((0..shape.iter().product()).collect(), shape).unwrap()
}

#[test]
fn axes_nest_and_columns_align() {
    assert_eq!(counting(&[]).to_string(), "0");
    assert_eq!(counting(&[3]).to_string(), "[0 1 2]");
    assert_eq!(counting(&[3, 0]).to_string(), "[]");
    let expected = "\
[[[ 0  1  2]
  [ 3  4  5]]

 [[ 6  7  8]
  [ 9 10 11]]]";
    assert_eq!(counting(&[2, 2, 3]).to_string(), expected);
}

#[test]
fn debug_adds_the_kind_the_shape_and_the_type() -> Result<()> {
    let mut m = Array::from_vec(vec![1.0f32, -2.5, 3.0, 4.0], [2, 2])?;
    let expected = "\
View([[ 1.0,  3.0],
      [-2.5,  4.0]], shape=[2, 2], dtype=float32)";
    assert_eq!(format!("{:?}", m.view().transpose()), expected);
    let row = m.view_mut().index(ix![1, ..])?;
    assert_eq!(format!("{row:?}"), "ViewMut([3.0, 4.0], shape=[2], dtype=float32)");
    assert_eq!(format!("{:?}", row.view().iter()), "Iter { len: 2, .. }");
    assert_eq!(format!("{:?}", row.into_dyn()), "DynViewMut { shape: [2], dtype: float32, .. }");
    assert_eq!(
        format!("{:?}", m.view().into_dyn()),
        "DynView { shape: [2, 2], dtype: float32, .. }"
    );
    let pixels = Array::from_vec(vec![[1u8, 2, 3]], [1])?;
    assert_eq!(format!("{pixels:?}"), "Array([[1, 2, 3]], shape=[1], dtype=V3)");
    Ok(())
}

#[test]
fn width_and_precision_apply_to_each_element() {
    let floats = View::from(&[0.126, 10.0][..]);
    assert_eq!(format!("{floats:.2}"), "[ 0.13 10.00]");
    assert_eq!(format!("{floats:6.1?}"), "View([   0.1,   10.0], shape=[2], dtype=float64)");
    assert_eq!(format!("{:.1}", View::scalar(&Complex::new(1.0, -0.26))), "1.0-0.3i");
    assert_eq!(format!("{:.1}", View::from(&[true, false][..])), "[ true false]");
}

#[test]
fn a_long_row_wraps() {
    let expected = "\
[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23
 24 25]";
    assert_eq!(counting(&[26]).to_string(), expected);
}

#[test]
fn a_large_array_is_elided() {
    assert!(!counting(&[1000]).to_string().contains("..."));
    assert_eq!(counting(&[1001]).to_string(), "[   0    1    2 ...  998  999 1000]");
    let expected = "\
[[   0    1]
 [   2    3]
 [   4    5]
 ...
 [1994 1995]
 [1996 1997]
 [1998 1999]]";
    assert_eq!(counting(&[1000, 2]).to_string(), expected);
}

#[test]
fn an_array_too_large_to_read_prints_in_bounded_space() -> Result<()> {
    assert_eq!(View::scalar(&7u8).broadcast([usize::MAX / 2])?.to_string(), "[7 7 7 ... 7 7 7]");
    let mut shape = [1; 64];
    shape[..usize::BITS as usize - 2].fill(2);
    let text = View::scalar(&7u8).broadcast(shape)?.to_string();
    assert_eq!(text.matches('7').count(), 512);
    assert_eq!(text.matches('[').count(), text.matches(']').count());
    assert!(text.len() < 64 << 10, "{} bytes", text.len());
    Ok(())
}

#[test]
fn an_element_may_be_wider_than_any_padding() {
    let text = format!("{:?}", View::scalar(&[1u8; 30_000]));
    assert_eq!(text.matches('1').count(), 30_000);
}
