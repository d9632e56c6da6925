//! Every cast, against the oracle's scalar reference and against results worked out by hand.

#[path = "../src/oracle/scalar.rs"]
mod scalar;

#[macro_use]
mod support;

use restride::{Chain, Complex, DType, DynView, DynViewMut, Element, Order, View, bf16, f16};

use self::scalar::{NUMERIC, Number};

/// Longer than the widest unrolled loop, and a multiple of no vector's length.
const BODY_AND_TAIL: usize = 131;

fn line(dtype: DType, len: usize) -> Chain {
    Chain::new(dtype, [len], Order::C).unwrap()
}

/// Checks the cast of packed elements against the reference.
fn check(source: &[u8], from: DType, to: DType) {
    let len = source.len() / from.size();
    let expected = scalar::cast(source, from, to);
    let mut found: Vec<u8> = expected.iter().map(|byte| !byte).collect();
    let view = DynView::new(source, line(from, len)).unwrap().cast(to).unwrap();
    view.copy_into(&mut DynViewMut::new(&mut found, line(to, len)).unwrap()).unwrap();
    let results = expected.chunks(to.size()).zip(found.chunks(to.size()));
    for (at, (value, (expected, found))) in source.chunks(from.size()).zip(results).enumerate() {
        assert!(
            scalar::agree(to, expected, found),
            "{from} {:?} to {to}, at {at} of {len}: expected {expected:02x?}, found {found:02x?}",
            Number::read(from, value),
        );
    }
}

fn targets(from: DType) -> impl Iterator<Item = DType> {
    NUMERIC.into_iter().filter(move |to| to.is_complex() || !from.is_complex())
}

/// The limits of every type, the ties of every float format, and their neighbours, as `dtype`.
fn edge_values(dtype: DType) -> Vec<u8> {
    let mut integers = vec![0, 3, 100, 65_504, 65_520];
    let mut floats =
        vec![0.0, 0.1, 0.5, 1.5, 2.5, 255.9, 65_520.0, f64::MAX, f64::INFINITY, f64::NAN];
    // The bits of precision of each float, and so the place of half of its last bit.
    let precisions = [8, 11, 24, 53];
    for power in [0, 7, 8, 11, 15, 16, 24, 25, 30, 31, 32, 53, 54, 62, 63, 64] {
        integers.push(1i128 << power);
        for half in precisions.map(|bits| (1i128 << power) >> bits) {
            integers.extend([half, 3 * half, -half / 2].map(|part| (1 << power) + part));
        }
    }
    for power in [-1022, -150, -149, -134, -133, -126, -25, -24, -14, 0, 127, 128] {
        for half in precisions.map(|bits| 0.5f64.powi(bits)) {
            floats.extend(
                [0.0, half, 3.0 * half, -half / 2.0].map(|part| (1.0 + part) * 2f64.powi(power)),
            );
        }
    }
    floats.extend(integers.iter().map(|&value| value as f64));

    let mut numbers = Vec::new();
    if dtype.is_float() || dtype.is_complex() {
        // One step of each of the two wide floats.
        let near = |x: f64| {
            [
                x,
                x.next_up(),
                x.next_down(),
                (x as f32).next_up().into(),
                (x as f32).next_down().into(),
            ]
        };
        let values = floats.into_iter().flat_map(near).flat_map(|x| [x, -x]);
        numbers.extend(values.map(|x| Number::Float(x, -x / 2.0)));
    } else {
        let values = integers.into_iter().flat_map(|x| [x - 1, x, x + 1]).flat_map(|x| [x, -x]);
        numbers.extend(values.map(Number::Integer));
    }
    let mut bytes = vec![0; numbers.len() * dtype.size()];
    numbers.iter().zip(bytes.chunks_mut(dtype.size())).for_each(|(x, bytes)| x.write(dtype, bytes));
    bytes
}

/// The casts of some values, which must be the same in a vector loop's body and in its tail.
fn cast<T: Element, U: Element + PartialEq, const N: usize>(values: [T; N]) -> [U; N] {
    values.map(|value| {
        let copies = [value; BODY_AND_TAIL];
        let results = View::from(&copies[..]).cast::<U>().to_vec().unwrap();
        assert!(results.iter().all(|result| *result == results[0]));
        results[0]
    })
}

#[test]
fn every_cast_matches_the_reference_on_edge_values() {
    for from in NUMERIC {
        let values = edge_values(from);
        for to in targets(from) {
            check(&values, from, to);
            // In threes, every value goes through the tail.
            values.chunks(3 * from.size()).for_each(|few| check(few, from, to));
        }
    }
}

#[test]
fn every_length_is_cast_to_its_end() {
    for from in NUMERIC {
        let mut values = vec![0; BODY_AND_TAIL * from.size()];
        for (value, bytes) in (1..).zip(values.chunks_mut(from.size())) {
            Number::Integer(value).write(from, bytes);
        }
        for to in targets(from) {
            (0..=BODY_AND_TAIL).for_each(|len| check(&values[..len * from.size()], from, to));
        }
    }
}

#[test]
fn every_value_of_the_narrow_types_matches_the_reference() {
    let words: Vec<u8> = (0..=u16::MAX).flat_map(u16::to_ne_bytes).collect();
    let bytes: Vec<u8> = (0..=u8::MAX).collect();
    for from in NUMERIC.into_iter().filter(|dtype| dtype.size() <= 2) {
        targets(from)
            .for_each(|to| check(if from.size() == 2 { &words } else { &bytes }, from, to));
    }
}

#[test]
fn either_side_may_be_byte_swapped() {
    let orders = |dtype: DType| [dtype.little_endian(), dtype.big_endian()];
    for from in NUMERIC.into_iter().flat_map(orders) {
        let values = edge_values(from);
        targets(from).flat_map(orders).for_each(|to| check(&values, from, to));
    }
    let one =
        DynView::new(&[0x3f, 0xf0, 0, 0, 0, 0, 0, 0], line(DType::F64.big_endian(), 1)).unwrap();
    assert_eq!(one.clone().into_typed::<f64>().unwrap().to_vec().unwrap(), [1.0]);

    let mut bytes = [0xff; 8];
    DynViewMut::new(&mut bytes, line(DType::C64.big_endian(), 1)).unwrap().assign(&one).unwrap();
    assert_eq!(bytes, [0x3f, 0x80, 0, 0, 0, 0, 0, 0]);
}

#[test]
fn every_tie_of_the_16_bit_floats_rounds_once() {
    for to in [DType::F16, DType::BF16] {
        let value = |bits: u16| match Number::read(to, &bits.to_ne_bytes()) {
            Number::Float(value, _) => value,
            Number::Integer(_) => unreachable!("{to} is a float"),
        };
        let ties = (0..u16::MAX).map(|bits| (value(bits) + value(bits + 1)) / 2.0);
        let doubles = ties.clone().flat_map(|tie| [tie.next_down(), tie, tie.next_up()]);
        check(&doubles.flat_map(f64::to_ne_bytes).collect::<Vec<_>>(), DType::F64, to);
        let singles =
            ties.map(|tie| tie as f32).flat_map(|tie| [tie.next_down(), tie, tie.next_up()]);
        check(&singles.flat_map(f32::to_ne_bytes).collect::<Vec<_>>(), DType::F32, to);
    }
}

/// Each middle value lies just past a tie. Going through `f32` would land on the tie, and go down.
#[test]
fn wide_values_round_once_to_16_bit_floats() {
    let past = |tie: f64| [tie, tie.next_up(), -tie.next_up()];
    assert_eq!(cast(past(1.0 + 1.0 / 2048.0)).map(f16::to_bits), [0x3c00, 0x3c01, 0xbc01]);
    assert_eq!(cast(past(1.0 + 1.0 / 256.0)).map(bf16::to_bits), [0x3f80, 0x3f81, 0xbf81]);
    assert_eq!(cast(past(1.0 / f64::from(1 << 25))).map(f16::to_bits), [0, 1, 0x8001]);

    let tie = 1i32 << 30 | 1 << 22;
    assert_eq!(cast([tie, tie + 1, -tie - 1]).map(bf16::to_bits), [0x4e80, 0x4e81, 0xce81]);
    let tie = 1i64 << 62 | 1 << 54;
    assert_eq!(cast([tie, tie + 1, -tie - 1]).map(bf16::to_bits), [0x5e80, 0x5e81, 0xde81]);
    let tie = 1u64 << 63 | 1 << 55;
    assert_eq!(cast([tie, tie + 1, u64::MAX]).map(bf16::to_bits), [0x5f00, 0x5f01, 0x5f80]);

    assert_eq!(cast::<_, f16, _>([65_520f64.next_down(), 65_520.0]), [f16::MAX, f16::INFINITY]);
    assert_eq!(
        cast::<_, f16, _>([65_519i64, 65_520, i64::MIN]),
        [f16::MAX, f16::INFINITY, f16::NEG_INFINITY]
    );
}

#[test]
fn doubles_round_once_at_both_ends_of_f32() {
    let powers = (-152..-120).chain(126..130).map(|power| 2f64.powi(power));
    let ties = powers.flat_map(|power| (256..512).map(move |at| power * f64::from(at) / 256.0));
    let near = ties.flat_map(|tie| [tie.next_down(), tie, -tie.next_up()]);
    let bytes = Vec::from_iter(near.flat_map(f64::to_ne_bytes));
    check(&bytes, DType::F64, DType::BF16);
    check(&bytes, DType::F64, DType::F16);
}

#[test]
fn floats_saturate_and_nan_is_zero() {
    let values = [f32::NAN, f32::NEG_INFINITY, -300.0, -1.9, 1.9, 300.0, 3e9, f32::INFINITY];
    assert_eq!(cast::<_, u8, _>(values), [0, 0, 0, 0, 1, 255, 255, 255]);
    assert_eq!(cast::<_, i8, _>(values), [0, -128, -128, -1, 1, 127, 127, 127]);
    assert_eq!(cast::<_, i32, _>(values), [0, i32::MIN, -300, -1, 1, 300, i32::MAX, i32::MAX]);
    assert_eq!(cast::<_, u32, _>(values), [0, 0, 0, 0, 1, 300, 3_000_000_000, u32::MAX]);
    assert_eq!(cast::<_, i64, _>([f64::NAN, 1e19, -1e19]), [0, i64::MAX, i64::MIN]);
    assert_eq!(cast::<_, i16, _>([f16::NAN, f16::MAX, f16::MIN]), [0, i16::MAX, i16::MIN]);
    assert_eq!(cast::<_, bool, _>([f64::NAN, -0.0, 5e-324]), [true, false, true]);
}

#[test]
fn one_huge_float_among_many_small_ones_becomes_its_own_integer() {
    let powers = (49..=64).map(|power| 2f64.powi(power));
    let near = powers.flat_map(|power| [power.next_down(), power, power.next_up(), power - 0.5]);
    for odd in near.flat_map(|value| [value, -value]).chain([f64::NAN, -0.75]) {
        let mut values = Vec::from_iter((0..1000).map(|at| f64::from(at - 500) * 1.3));
        values[300] = odd;
        let wide = Vec::from_iter(values.iter().flat_map(|value| value.to_ne_bytes()));
        let narrow = Vec::from_iter(values.iter().flat_map(|&it| (it as f32).to_ne_bytes()));
        check(&wide, DType::F64, DType::I64);
        check(&narrow, DType::F32, DType::I64);
    }
}

#[test]
fn integers_wrap() {
    assert_eq!(cast::<i32, u8, _>([-1, 256, 300]), [255, 0, 44]);
    assert_eq!(cast::<i8, u64, _>([-1]), [u64::MAX]);
    assert_eq!(cast::<u16, bool, _>([0, 256]), [false, true]);
}

#[test]
fn a_nan_with_only_low_payload_bits_stays_a_nan() {
    let nans = [f32::from_bits(0x7f80_0001); BODY_AND_TAIL];
    assert!(View::from(&nans[..]).cast::<f16>().to_vec().unwrap().iter().all(|x| x.is_nan()));
    assert!(View::from(&nans[..]).cast::<bf16>().to_vec().unwrap().iter().all(|x| x.is_nan()));
}

#[test]
fn any_foreign_byte_but_zero_is_true() {
    let flags = DynView::new(&[0, 1, 2, 128, 255], line(DType::BOOL, 5)).unwrap();
    let mut bytes = [9; 5];
    flags.copy_into(&mut DynViewMut::new(&mut bytes, line(DType::BOOL, 5)).unwrap()).unwrap();
    assert_eq!(bytes, [0, 1, 1, 1, 1]);
    let floats = flags.into_typed::<bool>().unwrap().cast::<f32>();
    assert_eq!(floats.to_vec().unwrap(), [0.0, 1.0, 1.0, 1.0, 1.0]);
}

#[test]
fn reals_widen_to_complex_but_not_back() {
    assert_eq!(cast::<i16, Complex<f32>, _>([-2]), [Complex::new(-2.0, 0.0)]);
    for (from, to) in
        [(DType::C64, DType::F32), (DType::opaque(4), DType::F32), (DType::U8, DType::opaque(1))]
    {
        assert_refused!(line(from, 1).cast(to), Cast { from: from, to: to });
    }
}

#[test]
fn a_lossy_cast_is_never_merged_away() {
    let values = View::from(&[300.7f32, 2049.0][..]);
    assert_eq!(values.clone().cast::<u8>().cast::<f32>().to_vec().unwrap(), [255.0, 255.0]);
    assert_eq!(values.cast::<f16>().cast::<f32>().to_vec().unwrap(), [300.75, 2048.0]);
}
