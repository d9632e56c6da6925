//! The 8-bit floats, operands that are views, rounding and packing. These run on each instruction set.

use restride::{AnyView, Complex, DType, F8E4M3, F8E5M2, F8E8M0, View, ix};

type Outcome = restride::Result<()>;

/// The value of a magnitude with so many bits of fraction, by the format's definition.
fn value(bits: u8, fraction: i32) -> f32 {
    let (exponent, rest) = (i32::from(bits >> fraction), f32::from(bits % (1 << fraction)));
    let whole = if exponent > 0 { rest + 2f32.powi(fraction) } else { rest };
    whole * 2f32.powi(exponent.max(1) - ((1 << (6 - fraction)) - 1) - fraction)
}

#[test]
fn every_value_and_every_tie_of_the_8_bit_floats() -> Outcome {
    for (dtype, fraction, beyond) in [(DType::F8E4M3, 3, 0x7f), (DType::F8E5M2, 2, 0x7c)] {
        let (mut floats, mut expected) = (Vec::new(), Vec::new());
        for bits in 0..beyond {
            let tie = (value(bits, fraction) + value(bits + 1, fraction)) / 2.0;
            floats.extend([value(bits, fraction), tie.next_down(), tie, -tie.next_up()]);
            expected.extend([bits, bits, bits + bits % 2, (bits + 1) | 0x80]);
        }
        floats.extend([f32::MAX, f32::NEG_INFINITY]);
        expected.extend([beyond, beyond | 0x80]);
        let narrow = AnyView::from(View::from(&floats[..])).cast(dtype)?;
        assert_eq!(narrow.clone().view_as(DType::U8)?.to_array::<u8>()?.as_slice(), expected);
        let exact = narrow.index(ix![..4 * usize::from(beyond)])?.reshape([-1, 4])?.take(0, 1)?;
        let values = Vec::from_iter((0..beyond).map(|bits| value(bits, fraction)));
        assert_eq!(exact.cast(DType::F32)?.to_array::<f32>()?.as_slice(), values);
    }
    assert!(View::scalar(&F8E4M3(0xff)).cast::<f32>().to_vec()?[0].is_nan());
    assert_eq!(View::scalar(&F8E5M2(0xfc)).cast::<f32>().to_vec()?, [f32::NEG_INFINITY]);
    let powers = Vec::from_iter((0..255).map(F8E8M0));
    let expected = Vec::from_iter((-127..128).map(|power| 2f64.powi(power)));
    assert_eq!(View::from(&powers[..]).cast::<f64>().to_vec()?, expected);
    Ok(())
}

#[test]
fn block_scales_follow_a_transposition() -> Outcome {
    let weights = Vec::from_iter((0..150 * 200).map(|at| (at % 251) as f32));
    let scales = Vec::from_iter((1..=3 * 4).map(|at| at as f32));
    let blocks = View::from_slice(&scales, [3, 4])?.repeat(64, 0)?.repeat(64, 1)?;
    let view = AnyView::from(View::from_slice(&weights, [150, 200])?);
    let view = view.affine_by(blocks.index(ix![..150, ..200])?, View::scalar(&1f32))?;
    let at = |row: usize, column: usize| {
        weights[row * 200 + column] * scales[row / 64 * 4 + column / 64] + 1.0
    };
    let expected = Vec::from_iter((0..200 * 150).map(|k| at(k % 150, k / 150)));
    assert_eq!(view.transpose().to_array::<f32>()?.as_slice(), expected);
    Ok(())
}

#[test]
fn floats_are_scaled_rounded_and_clipped_to_bytes() -> Outcome {
    let odd = [f32::NAN, f32::INFINITY, -3e9, 70_000.0, -70_000.0];
    let values = Vec::from_iter(odd.into_iter().chain((-700..700).map(|at| at as f32 / 4.0)));
    let scaled = AnyView::from(View::from(&values[..]))
        .affine_by(View::scalar(&2f32), View::scalar(&1f32))?;
    let each = |rule: fn(f32) -> f32| values.iter().map(move |x| rule(x * 2.0 + 1.0));
    let rounded = scaled.clone().round()?;
    assert!(each(|x| x).map(|x| x as u8).eq(scaled.cast(DType::U8)?.to_array::<u8>()?.into_vec()));
    assert!(
        each(f32::round_ties_even).map(|x| x as i8).eq(rounded
            .clone()
            .cast(DType::I8)?
            .to_array::<i8>()?
            .into_vec())
    );
    let clipped = rounded
        .clip_by(View::scalar(&3f32), View::scalar(&200f32))?
        .cast(DType::U8)?
        .to_array::<u8>()?;
    assert!(
        each(|x| x.round_ties_even().clamp(3.0, 200.0)).map(|x| x as u8).eq(clipped.into_vec())
    );
    Ok(())
}

#[test]
fn packed_fields_are_transposed() -> Outcome {
    const SIDE: usize = 200;
    for bits in [1, 2, 4] {
        let bytes = Vec::from_iter((0..SIDE * SIDE * bits / 8).map(|at| (at * at / 7) as u8));
        let field =
            |bytes: &[u8], at: usize| (bytes[at * bits / 8] >> (at * bits % 8)) % (1 << bits);
        let view = AnyView::from(View::from_slice(&bytes, [SIDE, SIDE * bits / 8])?);
        let turned = view.unpack(bits, true)?.transpose().pack(bits)?.to_array::<u8>()?;
        let is_turned =
            |at| field(turned.as_slice(), at) == field(&bytes, at % SIDE * SIDE + at / SIDE);
        assert!((0..SIDE * SIDE).all(is_turned), "{bits} bits");
    }
    Ok(())
}

#[test]
fn parts_and_fields() -> Outcome {
    let values = [Complex::new(1f32, 2.0), Complex::new(3.0, 4.0)];
    let view = AnyView::from(View::from(&values[..]).flip(0)?);
    assert_eq!(view.clone().real()?.to_array::<f32>()?.as_slice(), [3.0, 1.0]);
    assert_eq!(view.clone().conj()?.imag()?.to_array::<f32>()?.as_slice(), [-4.0, -2.0]);
    assert_eq!(view.clone().field(DType::F32, 4)?.to_array::<f32>()?.as_slice(), [4.0, 2.0]);
    assert!(view.field(DType::F32, 5).is_err());
    Ok(())
}
