//! NArray's index language, case by case, with literal results.
//!
//! `v` is 0..6, `m` is 0..12 as 3×4, and `t` is 0..24 as 2×3×4.

#[macro_use]
mod support;

use std::thread;

use restride::{Array, Chain, DType, DynView, DynViewMut, Element, Error, Index, Order, Result};
use restride::{View, ViewMut, concatenate, concatenate_into, ix, stack, stack_into};

static COUNTING: [i32; 24] =
    [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23];

fn counting(shape: &[usize]) -> View<'static, i32> {
    View::from_slice(&COUNTING[..shape.iter().product()], shape).unwrap()
}

fn v() -> View<'static, i32> {
    counting(&[6])
}

fn m() -> View<'static, i32> {
    counting(&[3, 4])
}

fn t() -> View<'static, i32> {
    counting(&[2, 3, 4])
}

fn array<T: Element>(shape: &[usize], values: &[T]) -> Array<T> {
    Array::from_vec(values.to_vec(), shape).unwrap()
}

/// Checks a view's shape, and its elements both as copied and as iterated.
#[track_caller]
fn is(view: Result<View<'_, i32>>, shape: &[usize], values: &[i32]) {
    let view = view.unwrap();
    assert_eq!(view.to_array().unwrap(), array(shape, values));
    assert_eq!(view.iter().collect::<Vec<_>>(), values);
}

#[track_caller]
fn is_line(view: Result<View<'_, i32>>, values: &[i32]) {
    is(view, &[values.len()], values);
}

/// The elements of a copy of `view`, once `write` has changed it.
#[track_caller]
fn after(view: View<'_, i32>, write: impl FnOnce(ViewMut<'_, i32>) -> Result<()>) -> Vec<i32> {
    let mut array = view.to_array().unwrap();
    write(array.view_mut()).unwrap();
    array.into_vec()
}

mod as_in_narray {
    use super::*;

    #[test]
    fn an_integer_drops_its_axis() {
        is_line(m().index(ix![2, ..]), &[8, 9, 10, 11]);
        is(v().index(ix![-1]), &[], &[5]);
        assert_refused!(v().index(ix![6]), IndexOutOfRange { axis: 0, index: 6, len: 6 });
    }

    #[test]
    fn a_range_comes_with_or_without_its_end() {
        is_line(v().index(ix![1..=3]), &[1, 2, 3]);
        is_line(v().index(ix![1..-1]), &[1, 2, 3, 4]);
        is_line(v().index(ix![4..=1]), &[]);
    }

    #[test]
    fn an_end_out_of_range_is_not_clamped() {
        assert_refused!(v().index(ix![2..=9]), RangeOutOfBounds { axis: 0, end: 9, len: 6 });
        assert_refused!(v().index(ix![-9..=2]), RangeOutOfBounds { axis: 0, end: -9, len: 6 });
    }

    #[test]
    fn going_down_the_high_end_comes_first() {
        is_line(v().index(ix![0..=-1;2]), &[0, 2, 4]);
        is_line(v().index(ix![4..=1;-1]), &[4, 3, 2, 1]);
        is_line(v().index(ix![-1..=0;-2]), &[5, 3, 1]);
    }

    #[test]
    fn reverse_turns_an_axis_round() {
        is(m().index(ix![Reverse, ..]), &[3, 4], &[8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3]);
    }

    #[test]
    fn a_list_has_any_order_repeats_and_negatives() {
        is_line(v().index(ix![[4, -1, 4]]), &[4, 5, 4]);
        is_line(v().index(ix![array(&[3], &[4i8, -1, 4])]), &[4, 5, 4]);
        is_line(v().index(ix![vec![4usize, 5, 4]]), &[4, 5, 4]);
        assert_refused!(v().index(ix![[6]]), IndexOutOfRange { axis: 0, index: 6, len: 6 });
        is_line(v().index(ix![[0; 0]]), &[]);
    }

    #[test]
    fn lists_cross() {
        is(m().index(ix![[0, 2], [0, 1, 3]]), &[2, 3], &[0, 1, 3, 8, 9, 11]);
    }

    #[test]
    fn axes_never_move() {
        is(t().index(ix![1, .., [0, 3]]), &[3, 2], &[12, 15, 16, 19, 20, 23]);
    }

    #[test]
    fn at_pairs_lists_point_by_point() {
        is_line(m().at(ix![[0, 2], [1, 3]]), &[1, 11]);
        is(m().at(ix![array(&[2, 1], &[2, 0]), [1, 3, 0]]), &[2, 3], &[9, 11, 8, 1, 3, 0]);
    }

    #[test]
    fn a_mask_on_one_axis_lists_its_set_positions() {
        is(
            m().index(ix![[true, false, true], [false, true, false, true]]),
            &[2, 2],
            &[1, 3, 9, 11],
        );
    }

    #[test]
    fn a_whole_mask_goes_in_the_order_of_the_view() -> Result<()> {
        let mt = m().transpose();
        is_line(mt.clone().index(ix![mt.map(|value| value > 6)?]), &[8, 9, 10, 7, 11]);
        Ok(())
    }

    #[test]
    fn flat_takes_any_index() {
        is_line(m().flat(1..=2), &[1, 2]);
        is(m().transpose().flat(1), &[], &[4]);
        is_line(m().flat(Index::REVERSE), &[11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0]);
    }

    #[test]
    fn flat_gives_the_shape_of_an_index_array() {
        is(m().flat(array(&[2, 2], &[0, 1, 2, 0])), &[2, 2], &[0, 1, 2, 0]);
    }

    #[test]
    fn a_new_axis_has_length_one() {
        is(v().index(ix![.., NewAxis]), &[6, 1], &[0, 1, 2, 3, 4, 5]);
    }

    #[test]
    fn rest_stands_for_whole_axes_once() {
        is(t().index(ix![Rest, 1]), &[2, 3], &[1, 5, 9, 13, 17, 21]);
        assert_eq!(t().index(ix![Rest, 0, Rest]).unwrap_err(), Error::RepeatedRest);
    }

    #[test]
    fn without_rest_the_count_must_match() {
        assert_refused!(t().index(ix![1, 2]), IndexCount { given: 2, rank: 3 });
        assert_refused!(m().index(ix![0, 0, 0]), IndexCount { given: 3, rank: 2 });
        // NArray would flatten here. That takes `flat`.
        assert_refused!(m().index(ix![5]), IndexCount { given: 1, rank: 2 });
    }

    #[test]
    fn slice_keeps_integer_axes() {
        is(m().slice(ix![1, 2]), &[1, 1], &[6]);
    }

    #[test]
    fn a_mark_picks_the_axis_of_a_reduction() -> Result<()> {
        assert_eq!(m().index(ix![Mark, ..])?.sum()?, array(&[4], &[12, 15, 18, 21]));
        assert_eq!(m().index(ix![.., Mark])?.max()?, array(&[3], &[3, 7, 11]));
        Ok(())
    }

    #[test]
    fn views_of_views_fold_into_one() -> Result<()> {
        is(m().index(ix![[2, 0], ..])?.index(ix![Reverse, [3, 0]]), &[2, 2], &[3, 0, 11, 8]);
        Ok(())
    }

    #[test]
    fn assignment_goes_through_any_view() {
        let crossed = after(m(), |m| m.index(ix![[0, 2], [1, 3]])?.fill(-1));
        assert_eq!(crossed, [0, -1, 2, -1, 4, 5, 6, 7, 8, -1, 10, -1]);
        let masked = after(v(), |to| to.index(ix![v().map(|value| value > 3)?])?.fill(-1));
        assert_eq!(masked, [0, 1, 2, 3, -1, -1]);
        let row = array(&[3], &[-1.5, -2.5, -3.5]);
        let cast = after(m(), |m| m.index(ix![1.., [3, 0, 1]])?.assign(&row));
        assert_eq!(cast, [0, 1, 2, 3, -2, -3, 6, -1, -2, -3, 10, -1]);
    }

    #[test]
    fn the_last_of_repeated_positions_wins() {
        let written = after(v(), |mut v| v.index_assign(ix![[1, 1]], &array(&[2], &[7, 8])));
        assert_eq!(written, [0, 8, 2, 3, 4, 5]);
    }
}

mod unlike_narray {
    use super::*;

    #[test]
    fn empty_ranges_and_arrays_are_no_error() {
        is_line(v().index(ix![0..0]), &[]);
        is_line(v().index(ix![6..6]), &[]);
        is_line(v().index(ix![2..2;2]), &[]);
        is_line(counting(&[0]).index(ix![..]), &[]);
        is(counting(&[0, 3]).index(ix![Reverse, [2, 0]]), &[0, 2], &[]);
    }

    #[test]
    fn a_range_going_down_stops_where_it_says() {
        is_line(v().index(ix![4..1;-1]), &[4, 3, 2]);
        is_line(v().index(ix![4..;-1]), &[4, 3, 2, 1, 0]);
    }

    /// A fractional integer or step does not compile, which the manual's tests show.
    #[test]
    fn fractional_indices_are_not_accepted() {
        assert_refused!(v().index(ix![[1.5]]), IndexType { dtype: DType::F64 });
    }

    #[test]
    fn an_overlapping_source_is_read_first() {
        let shift =
            |mut v: ViewMut<'_, i32>| v.copy_within(|v| v.index(ix![..-1]), |v| v.index(ix![1..]));
        assert_eq!(after(v(), shift), [0, 0, 1, 2, 3, 4]);
    }

    #[test]
    fn an_index_array_of_any_rank_assigns() {
        let positions = array(&[2, 2], &[5, 0, 2, 3]);
        let written =
            after(v(), |v| v.flat(&positions)?.assign(&array(&[2, 2], &[-1, -2, -3, -4])));
        assert_eq!(written, [-2, 1, -3, -4, 4, -1]);
    }

    #[test]
    #[cfg(target_pointer_width = "64")]
    fn a_whole_range_may_pass_two_to_the_31() -> Result<()> {
        const LEN: usize = (1 << 31) + 10;
        let long = v().flat(..2)?.broadcast([LEN / 2, 2])?.reshape([LEN])?.index(ix![0..=-1])?;
        assert_eq!(long.shape(), [LEN]);
        is_line(long.index(ix![LEN - 3..]), &[1, 0, 1]);
        Ok(())
    }

    /// Every back end runs a chain, so none can be handed a bad position.
    #[test]
    fn an_index_array_is_checked_before_there_is_data() -> Result<()> {
        let chain = Chain::new(DType::F32, [6], Order::C)?;
        assert_refused!(chain.index(ix![[0, 7, 1]]), IndexOutOfRange { axis: 0, index: 7, len: 6 });
        Ok(())
    }
}

mod bad_input {
    use super::*;

    #[test]
    fn a_position_is_named_with_its_axis_and_what_is_allowed() {
        let cases = [
            (t().index(ix![0, 3, 0]), 1, 3, 3),
            (t().index(ix![Rest, -5]), 2, -5, 4),
            (t().index(ix![.., [0, -4], ..]), 1, -4, 3),
            (t().index(ix![[u64::MAX], Rest]), 0, u64::MAX.into(), 2),
            (t().index(ix![i128::MIN, Rest]), 0, i128::MIN, 2),
            (t().slice(ix![0, 0, 4]), 2, 4, 4),
            (t().at(ix![[0], [1], [4]]), 2, 4, 4),
            (t().take([1, 3], -2), 1, 3, 3),
            (m().take_along_axis(array(&[3, 1], &[0, 4, 0]), 1), 1, 4, 4),
        ];
        for (result, axis, index, len) in cases {
            assert_refused!(result, IndexOutOfRange { axis: axis, index: index, len: len });
        }
        assert_refused!(
            t().index(ix![.., 3..=0;-1, ..]),
            RangeOutOfBounds { axis: 1, end: 3, len: 3 }
        );
        assert_eq!(
            t().index(ix![NewAxis, 0, .., 1..5]).unwrap_err().to_string(),
            "range end 5 lies outside axis 2 of length 4 (allowed: -4 to 3, or 4 as an open end)"
        );
        assert_eq!(
            t().flat(24).unwrap_err().to_string(),
            "flat index 24 is out of range for 24 elements (allowed: -24 to 23)"
        );
        assert_eq!(
            m().index(ix![0, 4]).unwrap_err().to_string(),
            "index 4 is out of range for axis 1 of length 4 (allowed: -4 to 3)"
        );
    }

    #[test]
    fn each_other_fault_has_its_own_error() {
        assert_refused!(m().index(ix![.., ..;0]), ZeroStep { axis: 1 });
        let masked = m().index(ix![.., [true, false]]);
        assert_refused!(masked, MaskShape { axis: 1, mask: [2], shape: [4] });
        assert_refused!(m().at(ix![[0, 1], [0, 1, 2]]), IndexShapes { shapes: [[2], [3]] });
        assert_refused!(m().flip(-3), AxisOutOfRange { axis: -3, rank: 2 });
        assert_refused!(m().diagonal(0, 1, -1), RepeatedAxis { axis: 1 });
        assert_refused!(m().reshape([5, -1]), Reshape { from: [3, 4], to: [5, -1] });
        assert_refused!(m().broadcast([3, 8]), Broadcast { from: [3, 4], to: [3, 8] });
        assert_refused!(m().digit_reverse([2, 3], 1), Radices { axis: 1, radices: [2, 3], len: 4 });
        let tall = View::scalar(&0).index(vec![Index::NEW_AXIS; 65]);
        assert_refused!(tall, RankTooHigh { rank: 65 });
        assert!(m().squeeze(1).unwrap_err().to_string().contains("axis 1 has length 4"));
        assert!(m().windows(4, 0).unwrap_err().to_string().contains("axis 0 has length 3"));
    }

    #[test]
    fn a_failed_assignment_leaves_the_target_untouched() {
        let (pair, complex) =
            (array(&[2], &[-1, -2]), array(&[], &[restride::Complex::new(1.0, 0.0)]));
        let untouched = after(v(), |mut v| {
            assert_refused!(
                v.index_assign(ix![[0, 6]], &pair),
                IndexOutOfRange { axis: 0, index: 6, len: 6 }
            );
            assert_refused!(
                v.index_add(ix![[0, -7]], &pair),
                IndexOutOfRange { axis: 0, index: -7, len: 6 }
            );
            assert_refused!(v.assign(&pair), Broadcast { from: [2], to: [6] });
            assert_refused!(v.assign(&complex), Cast { from: DType::C128, to: DType::I32 });
            assert!(matches!(v.view_mut().index(ix![[1, 1]]), Err(Error::ReadOnly { .. })));
            assert!(v.copy_within(|v| v.index(ix![..2]), |v| v.index(ix![3..])).is_err());
            let parts = [DynView::of(&pair), DynView::of(&complex).broadcast([4])?];
            assert!(matches!(concatenate_into(&parts, 0, &mut v), Err(Error::Cast { .. })));
            Ok(())
        });
        assert_eq!(untouched, [0, 1, 2, 3, 4, 5]);
    }
}

mod more_views {
    use super::*;

    #[test]
    fn roll_brings_the_end_round() {
        is_line(v().roll(2, 0), &[4, 5, 0, 1, 2, 3]);
        is_line(v().roll(-7, 0), &[1, 2, 3, 4, 5, 0]);
        is(m().roll(1, -1), &[3, 4], &[3, 0, 1, 2, 7, 4, 5, 6, 11, 8, 9, 10]);
        assert_eq!(after(v(), |to| to.roll(2, 0)?.assign(&v())), [2, 3, 4, 5, 0, 1]);
    }

    #[test]
    fn a_diagonal_goes_last() {
        is_line(m().diagonal(1, 0, 1), &[1, 6, 11]);
        is_line(m().diagonal(-1, 0, 1), &[4, 9]);
        is_line(m().diagonal(4, 0, 1), &[]);
        is(t().diagonal(0, 0, 2), &[3, 2], &[0, 13, 4, 17, 8, 21]);
    }

    #[test]
    fn windows_go_last() {
        is(v().windows(4, 0), &[3, 4], &[0, 1, 2, 3, 1, 2, 3, 4, 2, 3, 4, 5]);
        is(counting(&[3, 2]).windows(2, 0), &[2, 2, 2], &[0, 2, 1, 3, 2, 4, 3, 5]);
    }

    #[test]
    fn axes_squeeze_move_and_swap() {
        is(counting(&[2, 1, 3]).squeeze(1), &[2, 3], &[0, 1, 2, 3, 4, 5]);
        is(
            counting(&[2, 2, 3]).move_axis(-1, 0),
            &[3, 2, 2],
            &[0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11],
        );
        is(
            counting(&[2, 2, 3]).swap_axes(-1, 0),
            &[3, 2, 2],
            &[0, 6, 3, 9, 1, 7, 4, 10, 2, 8, 5, 11],
        );
    }

    #[test]
    fn rearrange_splits_reorders_and_merges() {
        let patches = m().rearrange("h (w p) -> w (h p)", &[("p", 2)]);
        is(patches, &[2, 6], &[0, 1, 4, 5, 8, 9, 2, 3, 6, 7, 10, 11]);
        is(counting(&[2, 3]).rearrange("... c -> c 1 ...", &[]), &[3, 1, 2], &[0, 3, 1, 4, 2, 5]);
    }

    #[test]
    fn digit_reversal_follows_its_radices() {
        is_line(v().digit_reverse([2, 3], 0), &[0, 3, 1, 4, 2, 5]);
        is_line(v().digit_reverse([3, 2], 0), &[0, 2, 4, 1, 3, 5]);
    }

    #[test]
    fn take_along_axis_has_positions_for_each_line() {
        is(
            m().take_along_axis(array(&[3, 2], &[3, 0, 1, 1, -1, 2]), 1),
            &[3, 2],
            &[3, 0, 5, 5, 11, 10],
        );
        is(m().take_along_axis(array(&[1, 4], &[2, 0, 1, 0]), 0), &[1, 4], &[8, 1, 6, 3]);
    }

    #[test]
    fn parts_concatenate_and_stack() -> Result<()> {
        let parts = [counting(&[2, 2]).transpose(), m().index(ix![1.., [3]])?];
        assert_eq!(concatenate(&parts, -1)?, array(&[2, 3], &[0, 2, 7, 1, 3, 11]));
        assert_refused!(stack(&parts, 0), PartShape { part: 1, axis: None });

        let rows = [v().flat(..2)?, v().flat([5, 3])?];
        assert_eq!(stack(&rows, 1)?, array(&[2, 2], &[0, 5, 1, 3]));
        let mut floats = Array::<f32>::zeros([2, 2])?;
        stack_into(&rows, 0, &mut floats)?;
        assert_eq!(floats.as_slice(), [0.0, 1.0, 5.0, 3.0]);
        Ok(())
    }
}

mod access {
    use super::*;

    #[test]
    fn add_at_accumulates_repeats() {
        let added = after(v(), |mut v| v.index_add(ix![[1, 4, 1]], &array(&[3], &[10, 20, 30])));
        assert_eq!(added, [0, 41, 2, 3, 24, 5]);
        let points = after(counting(&[2, 2]), |mut m| {
            DynViewMut::of(&mut m).at(ix![[0, 1, 0], [1, 0, 1]])?.add(&View::scalar(&10))
        });
        assert_eq!(points, [0, 21, 12, 3]);
    }

    #[test]
    fn the_parts_of_a_split_go_to_threads() {
        let filled = after(m(), |m| {
            let (mut left, mut right) = m.index(ix![1.., [3, 0, 2]])?.split_at(1, 1)?;
            thread::scope(|scope| {
                let other = scope.spawn(move || left.fill(-1));
                right.fill(-2).and(other.join().unwrap())
            })
        });
        assert_eq!(filled, [0, 1, 2, 3, -2, 5, -2, -1, -2, 9, -2, -1]);
        let mut data = [0; 3];
        let parts = ViewMut::from_slice(&mut data, [3]).unwrap().split_at(4, 0);
        assert_refused!(parts, RangeOutOfBounds { axis: 0, end: 4, len: 3 });
    }

    #[test]
    fn copy_within_transposes_in_place() {
        let turned =
            after(counting(&[3, 3]), |mut m| m.copy_within(|m| Ok(m.transpose()), |m| Ok(m)));
        assert_eq!(turned, [0, 3, 6, 1, 4, 7, 2, 5, 8]);
    }

    #[test]
    fn an_iterator_skips_and_knows_its_length() -> Result<()> {
        let mut elements = m().transpose().broadcast([20, 4, 3])?.into_iter();
        assert_eq!((elements.len(), elements.next()), (240, Some(0)));
        assert_eq!((elements.nth(3), elements.nth(200), elements.len()), (Some(5), Some(4), 34));
        assert_eq!((elements.nth(34), elements.next()), (None, None));
        Ok(())
    }

    #[test]
    fn single_elements_are_read_and_written() {
        assert_eq!(t().get([1, -1, 2]), Ok(22));
        assert_eq!(m().transpose().cast::<f32>().get([3, 1]), Ok(7.0));
        assert_refused!(m().get([0, 4]), IndexOutOfRange { axis: 1, index: 4, len: 4 });
        assert_refused!(m().get([0]), IndexCount { given: 1, rank: 2 });
        let written = after(v(), |v| v.flip(0)?.get_mut([1]).map(|element| *element = -1));
        assert_eq!(written, [0, 1, 2, 3, -1, 5]);
    }
}

/// Inputs on which other array libraries have gone wrong.
mod pitfalls {
    use super::*;

    #[test]
    fn a_bgr_pixel_is_normalised_to_rgb() -> Result<()> {
        let (mean, deviation) = ([1.0, 2.0, 3.0], [1.0, 2.0, 7.0]);
        let scale = deviation.map(|deviation: f64| deviation.recip());
        let offset = [0, 1, 2].map(|channel| -mean[channel] * scale[channel]);
        let rgb =
            View::from(&[10u8, 20, 30][..]).flip(0)?.cast::<f32>().affine(&scale, &offset, 0)?;
        for (found, expected) in rgb.to_vec()?.into_iter().zip([29.0, 9.0, 1.0]) {
            assert!((found - expected).abs() < 1e-6, "{found} is not {expected}");
        }
        Ok(())
    }

    #[test]
    fn channels_are_pulled_apart() -> Result<()> {
        let samples = View::from_slice(&[0i16, 1, 2, 3, 4, 5], [3, 2])?;
        assert_eq!(samples.transpose().to_vec()?, [0, 2, 4, 1, 3, 5]);
        Ok(())
    }

    #[test]
    fn reversing_28_axes_is_bit_reversal() -> Result<()> {
        // Each element is its row plus its column in a square of 2^14, so that little memory does.
        let sums: Vec<u32> = (0..1 << 15).collect();
        let square = View::from_strides(&sums, [1 << 14; 2], [1, 1], 0)?;
        let reversed = square.reshape([2; 28])?.transpose().reshape([-1])?;
        let start = 0x0abc_def0u32;
        let source = |position: u32| position.reverse_bits() >> 4;
        let expected: Vec<u32> =
            (start..start + 4096).map(source).map(|at| (at >> 14) + at % (1 << 14)).collect();
        assert_eq!(reversed.flat(start..start + 4096)?.to_vec()?, expected);
        Ok(())
    }

    #[test]
    #[cfg(target_pointer_width = "64")]
    fn positions_may_pass_two_to_the_32() -> Result<()> {
        let diagonals: Vec<u32> = (0..3 << 16).collect();
        let square = View::from_strides(&diagonals, [1 << 16; 2], [2, 1], 0)?.transpose();
        assert_eq!(square.size(), 1 << 32);
        assert_eq!(square.get([-1, -1])?, 196_605);
        assert_eq!(square.index(ix![[0, -1], [0, -1]])?.to_vec()?, [0, 131_070, 65_535, 196_605]);
        Ok(())
    }

    #[test]
    fn a_size_that_wraps_to_four_is_an_overflow() {
        let shape = vec![2, 2, 5, 5581, 8681, 49477, 384_773];
        assert_refused!(Array::<u8>::zeros(&shape), Overflow { shape: shape });
        assert_refused!(View::from_slice(&[0u8; 4], &shape), Overflow { shape: shape });
        assert_refused!(View::scalar(&0u8).broadcast(&shape), Overflow { shape: shape });
        assert!(matches!(counting(&[4]).reshape(&shape), Err(Error::Reshape { .. })));
    }

    #[test]
    fn a_shift_smears_nothing() {
        let x = View::from(&[4, 3, 4, 6, 5, 0, 0, 0][..]);
        let shifted = after(x, |mut x| x.copy_within(|x| x.flat(2..5), |x| x.flat(3..6)));
        assert_eq!(shifted, [4, 3, 4, 4, 6, 5, 0, 0]);
    }

    #[test]
    fn a_negative_step_is_a_view() -> Result<()> {
        let odd = counting(&[10]).index(ix![..;-2])?;
        assert_eq!(odd.chain().strides(), Some((36, vec![-8])));
        is_line(Ok(odd), &[9, 7, 5, 3, 1]);
        Ok(())
    }

    #[test]
    fn only_numpys_rules_move_an_axis() {
        let key = ix![1, .., [0, 1]];
        is(counting(&[4, 3, 2]).numpy_index(&key), &[2, 3], &[6, 8, 10, 7, 9, 11]);
        is(counting(&[4, 3, 2]).oindex(&key), &[3, 2], &[6, 7, 8, 9, 10, 11]);
    }

    #[test]
    fn a_big_endian_one_is_one() -> Result<()> {
        let bytes = 1f64.to_be_bytes();
        let view = DynView::new(&bytes, Chain::new(DType::F64.big_endian(), [1], Order::C)?)?;
        assert_eq!(view.into_typed::<f64>()?.to_vec()?, [1.0]);
        Ok(())
    }
}
