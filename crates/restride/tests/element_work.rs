//! Digit reversal, conjugation, affine and user functions, on results worked out by hand.

#[macro_use]
mod support;

use std::panic::catch_unwind;

use restride::{Array, Complex, Element, Error, View, ViewMut, bf16, f16, ix, radix, with_threads};

type Outcome = restride::Result<()>;

/// Longer than the widest unrolled loop, and a multiple of no vector's length.
const BODY_AND_TAIL: usize = 131;

fn arange(shape: &[usize]) -> Array<usize> {
    Array::from_vec((0..shape.iter().product()).collect(), shape).unwrap()
}

#[test]
fn digit_reversal_gathers_by_the_transposed_arange() -> Outcome {
    assert_eq!(arange(&[6]).view().digit_reverse([2, 3], 0)?.to_vec()?, [0, 3, 1, 4, 2, 5]);
    assert_eq!(arange(&[6]).view().digit_reverse([3, 2], 0)?.to_vec()?, [0, 2, 4, 1, 3, 5]);
    assert_eq!(
        arange(&[4, 2]).view().digit_reverse([2, 2], 0)?.to_vec()?,
        [0, 1, 4, 5, 2, 3, 6, 7]
    );
    Ok(())
}

#[test]
fn radices_of_two_reverse_the_bits() -> Outcome {
    const BITS: usize = 17;
    let reversed = arange(&[1 << BITS]).view().digit_reverse([2; BITS], 0)?.to_vec()?;
    let flip = |at: usize| at.reverse_bits() >> (usize::BITS as usize - BITS);
    assert!(reversed.into_iter().eq((0..1 << BITS).map(flip)));
    Ok(())
}

#[test]
fn the_reversed_radices_are_the_inverse() -> Outcome {
    let rows = arange(&[3, 360]);
    let there = rows.view().digit_reverse([8, 5, 3, 3], -1)?;
    let table = radix::digit_reversal(&[8, 5, 3, 3])?;
    assert_eq!(there.to_vec()?, rows.view().take(table, 1)?.to_vec()?);
    for there in [there.to_array()?.view(), there] {
        assert_eq!(there.digit_reverse([3, 3, 5, 8], -1)?.to_vec()?, rows.as_slice());
    }
    Ok(())
}

#[test]
fn radices_must_multiply_to_the_length() {
    let rows = arange(&[2, 6]);
    for radices in [vec![], vec![2, 2], vec![6, 0], vec![usize::MAX / 2 + 4, 2]] {
        let reversed = rows.view().digit_reverse(&radices, 1);
        assert_refused!(reversed, Radices { axis: 1, radices: radices, len: 6 });
    }
}

#[test]
fn conj_negates_imaginary_parts_only() -> Outcome {
    let values = [Complex::new(1.0f32, 2.0), Complex::new(-3.0, -4.0)];
    let view = View::from(&values[..]);
    let conjugates = [Complex::new(-3.0, 4.0), Complex::new(1.0, -2.0)];
    assert_eq!(view.clone().conj().flip(0)?.cast::<Complex<f64>>().to_vec()?, conjugates);
    assert_eq!(view.conj().conj().to_vec()?, values);
    assert_eq!(View::from(&[1, -2][..]).conj().to_vec()?, [1, -2]);
    Ok(())
}

#[test]
fn widening_and_conj_keep_their_order() -> Outcome {
    let parts =
        |view: View<'_, Complex<f32>>| view.get([0]).map(|z| [z.re, z.im].map(f32::to_bits));
    let real = View::from(&[5u8][..]);
    assert_eq!(parts(real.clone().conj().cast())?, [5.0, 0.0].map(f32::to_bits));
    assert_eq!(parts(real.cast().conj())?, [5.0, -0.0].map(f32::to_bits));
    Ok(())
}

/// `x * scale + offset`, which must be the same in a vector loop's body and in its tail.
fn affine<T: Element + PartialEq>(x: T, scale: f64, offset: f64) -> T {
    let copies = [x; BODY_AND_TAIL];
    let results = View::from(&copies[..]).affine(&[scale], &[offset], 0).unwrap().to_vec().unwrap();
    assert!(results.iter().all(|result| *result == results[0]));
    results[0]
}

/// (1 + ε)(1 − ε) rounds to 1. A fused multiply-add would leave −ε².
#[test]
fn affine_rounds_the_product_before_it_adds() {
    assert_eq!(affine(1.0 + f32::EPSILON, (1.0 - f32::EPSILON).into(), -1.0), 0.0);
    assert_eq!(affine(1.0 + f64::EPSILON, 1.0 - f64::EPSILON, -1.0), 0.0);
}

#[test]
fn affine_factors_take_the_type_of_the_elements() {
    let scale = 1.0 + 1.0 / f64::from(1 << 30);
    assert_eq!(affine(1.0f32, scale, -1.0), 0.0);
    assert_eq!(affine(1.0f64, scale, -1.0), scale - 1.0);
}

/// Neither 16-bit float can hold this scale, or the product of the largest `f16` and two.
#[test]
fn affine_on_16_bit_floats_works_in_f32() {
    let small = 1.0 / 4096.0;
    assert_eq!(affine(f16::ONE, 1.0 + small, -1.0), f16::from_f64(small));
    assert_eq!(affine(bf16::ONE, 1.0 + small, -1.0), bf16::from_f64(small));
    assert_eq!(affine(f16::MAX, 2.0, -65_504.0), f16::MAX);
}

#[test]
fn factors_follow_their_axis_through_later_steps() -> Outcome {
    let ones = View::from_slice(&[1.0f32; 6], [2, 3])?;
    let view = ones.affine(&[1.0, 2.0, 3.0], &[0.5], 1)?.affine(&[1.0], &[0.0, 10.0], 0)?;
    assert_eq!(view.clone().transpose().reshape([6])?.to_vec()?, [1.5, 11.5, 2.5, 12.5, 3.5, 13.5]);
    assert_eq!(view.index(ix![1, [2, 2, 0]])?.to_vec()?, [13.5, 13.5, 11.5]);
    Ok(())
}

#[test]
fn affine_needs_floats_and_factors_of_the_right_length() -> Outcome {
    let view = View::from_slice(&[0.0f32; 6], [2, 3])?;
    for (scales, offsets, given) in [(2, 3, 2), (1, 4, 4), (0, 1, 0)] {
        let scaled = view.clone().affine(&vec![1.0; scales], &vec![0.0; offsets], -1);
        assert_refused!(scaled, Factors { axis: 1, given: given, len: 3 });
    }
    let scaled = view.cast::<u8>().affine(&[1.0], &[0.0], 0);
    assert_refused!(scaled, UnsupportedType { operation: "affine", dtype: restride::DType::U8 });
    Ok(())
}

#[test]
fn a_bgr_frame_becomes_a_normalised_rgb_tensor() -> Outcome {
    let (height, width) = (37, 53);
    let frame = [10u8, 20, 30].repeat(height * width);
    let (mean, deviation) = ([1.0, 2.0, 3.0], [1.0, 2.0, 7.0]);
    let scale = deviation.map(|deviation: f64| 1.0 / deviation);
    let offset = [0, 1, 2].map(|channel| -mean[channel] * scale[channel]);
    let planes = View::from_slice(&frame, [height, width, 3])?.flip(2)?.permute([2, 0, 1])?;

    let singles = planes.clone().cast::<f32>().affine(&scale, &offset, 0)?.to_vec()?;
    let halves = planes.cast::<f16>().affine(&scale, &offset, 0)?.to_vec()?;
    let expected = [29.0, 9.0, 1.0].map(|value| vec![value; height * width]).concat();
    assert!(singles.iter().zip(&expected).all(|(found, expected)| (found - expected).abs() < 1e-6));
    assert!(halves.into_iter().map(f16::to_f32).eq(expected));
    Ok(())
}

#[test]
fn axpby_scales_both_sides() -> Outcome {
    let x = View::from_slice(&[1.0, 2.0, 3.0, 4.0], [2, 2])?.transpose();
    let mut y = [10.0, 20.0, 30.0, 40.0];
    x.axpby(2.0, 0.5, &mut ViewMut::from_slice(&mut y, [2, 2])?)?;
    assert_eq!(y, [7.0, 16.0, 19.0, 28.0]);
    Ok(())
}

#[test]
fn axpby_with_a_beta_of_zero_ignores_the_destination() -> Outcome {
    let x = View::from_slice(&[1.0, 2.0, 3.0, 4.0], [2, 2])?.transpose();
    let mut y = [f64::NAN, f64::INFINITY, f64::NAN, 1.0];
    x.axpby(2.0, 0.0, &mut ViewMut::from_slice(&mut y, [2, 2])?)?;
    assert_eq!(y, [2.0, 6.0, 4.0, 8.0]);
    Ok(())
}

#[test]
fn zip_refuses_another_shape_and_writes_nothing() -> Outcome {
    let mut target = arange(&[3, 2]);
    let error = arange(&[2, 3]).view().zip(&mut target.view_mut(), |_, to| *to = 9).err();
    assert!(matches!(error, Some(Error::ShapeMismatch { .. })), "{error:?}");
    assert_eq!(target.as_slice(), [0, 1, 2, 3, 4, 5]);
    Ok(())
}

#[test]
fn a_panic_in_a_function_reaches_the_caller_and_leaves_the_library_usable() -> Outcome {
    // Enough bytes for several threads.
    const SIDE: usize = 700;
    let matrix = arange(&[SIDE, SIDE]);
    let transposed = |at: usize| at % SIDE * SIDE + at / SIDE;
    for threads in [1, 3] {
        for fatal in [0, SIDE * SIDE / 2, SIDE * SIDE - 1] {
            let f = |x: usize| if x == fatal { std::panic::panic_any(x) } else { x };
            let map = || with_threads(threads, || matrix.view().transpose().map(f).is_ok());
            let panic = catch_unwind(std::panic::AssertUnwindSafe(map)).unwrap_err();
            assert_eq!(panic.downcast_ref(), Some(&fatal));

            let after = with_threads(threads, || matrix.view().transpose().map(|x| x + 1))?;
            assert!(after.into_vec().into_iter().eq((0..SIDE * SIDE).map(|at| transposed(at) + 1)));
        }
    }
    Ok(())
}

/// The outer call holds this thread's scratch space while the inner one needs some.
#[test]
fn a_function_may_itself_copy() -> Outcome {
    let (outer, inner) = (arange(&[90, 70]), arange(&[80, 100]));
    let corner = || inner.view().transpose().cast::<f64>().to_vec().unwrap()[1] as usize;
    let found =
        outer.view().transpose().map(|x| if x % 500 == 0 { x + corner() - 100 } else { x })?;
    assert_eq!(found.into_vec(), outer.view().transpose().to_vec()?);
    Ok(())
}

#[test]
fn affine_steps_have_a_limit() -> Outcome {
    let mut view = View::from_slice(&[0f32], [1])?;
    for _ in 0..1024 {
        view = view.affine(&[1.0], &[1.0], 0)?;
    }
    assert_eq!(view.to_vec()?, [1024.0]);
    let refusal = view.affine(&[1.0], &[1.0], 0).unwrap_err().to_string();
    assert!(refusal.contains("at most 1024"), "{refusal}");
    Ok(())
}
