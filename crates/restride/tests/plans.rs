//! Plans: built from layouts alone, run on many buffers, in windows and from many threads.

#[macro_use]
mod support;

use std::ops::Range;
use std::thread;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use restride::{Array, Chain, DType, Error, Order, Plan, ViewMut, ix};

type Outcome = restride::Result<()>;

const ROWS: usize = 150;
const COLUMNS: usize = 211;
const SIZE: usize = ROWS * COLUMNS;

fn matrix() -> Chain {
    Chain::new(DType::U32, [ROWS, COLUMNS], Order::C).unwrap()
}

fn transposition() -> Plan {
    Plan::new(&matrix().transpose(), Order::C).unwrap()
}

/// A matrix that counts up from `first`, and its transpose.
fn counting(first: usize) -> [Vec<u32>; 2] {
    let value = |at: usize| (first + at) as u32;
    let transposed = (0..SIZE).map(|at| value(at % ROWS * COLUMNS + at / ROWS));
    [(0..SIZE).map(value).collect(), transposed.collect()]
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_plan_needs_no_data() -> Outcome {
    let petabytes = Chain::new(DType::U8, [1 << 24, 1 << 24, 3], Order::C)?;
    let chain = petabytes.index(ix![..;2, .., Reverse])?.permute([2, 0, 1])?.cast(DType::F16)?;
    let plan = Plan::new(&chain, Order::C)?;
    assert_eq!((plan.shape(), plan.dtype()), (&[3, 1 << 23, 1 << 24][..], DType::F16));
    assert!(plan.to_string().starts_with("uint8 to float16"), "{plan}");
    Ok(())
}

#[test]
fn layouts_that_do_not_fit_are_refused() -> Outcome {
    let refusal = |to: Chain| Plan::between(&matrix(), &to).unwrap_err();
    assert!(matches!(refusal(matrix().transpose()), Error::ShapeMismatch { .. }));
    let floats = Chain::new(DType::F32, [ROWS, COLUMNS], Order::C)?;
    assert!(matches!(refusal(floats.clone()), Error::TypeMismatch { .. }));
    assert!(matches!(refusal(floats.cast(DType::U32)?), Error::ReadOnly { .. }));
    let one_row = Chain::strided(DType::U32, [ROWS, COLUMNS], [0, 4], 0)?;
    assert!(matches!(refusal(one_row), Error::ReadOnly { .. }));
    Ok(())
}

#[test]
fn the_output_may_have_any_layout() -> Outcome {
    let chain = Chain::new(DType::U8, [2, 3], Order::C)?;
    let mut output = [9u8; 8];
    Plan::new(&chain, Order::F)?.run(&[0u8, 1, 2, 3, 4, 5], &mut output)?;
    assert_eq!(output, [0, 3, 1, 4, 2, 5, 9, 9]);

    let (upside_down, mut output) = (Chain::strided(DType::U8, [2, 3], [-4, 1], 4)?, [9u8; 8]);
    Plan::between(&chain, &upside_down)?.run(&[0u8, 1, 2, 3, 4, 5], &mut output)?;
    assert_eq!(output, [3, 4, 5, 9, 0, 1, 2, 9]);
    Ok(())
}

/// A plan cannot depend on where its buffers lie, so these lie at every byte of a cache line.
#[test]
fn one_plan_runs_on_many_buffers() -> Outcome {
    let plan = transposition();
    for skip in 0..64 {
        let [source, expected] = counting(skip).map(|values| {
            [vec![0; skip], values.into_iter().flat_map(u32::to_ne_bytes).collect()].concat()
        });
        let mut output = vec![0u8; expected.len()];
        plan.run(&source[skip..], &mut output[skip..])?;
        assert!(output == expected, "at byte {skip}");
    }
    Ok(())
}

#[test]
fn a_buffer_that_does_not_fit_is_refused_before_any_write() {
    let (plan, source, mut output) = (transposition(), vec![1u32; SIZE], vec![0u32; SIZE]);
    for short in [plan.run(&source[1..], &mut output), plan.run(&source, &mut output[1..])] {
        assert_refused!(short, OutOfBounds { start: 0, end: 4 * SIZE as isize, len: 4 * SIZE - 4 });
    }
    assert!(matches!(plan.run(&vec![1f32; SIZE], &mut output), Err(Error::TypeMismatch { .. })));
    assert!(matches!(plan.run(&source, &mut vec![0i32; SIZE]), Err(Error::TypeMismatch { .. })));
    assert!(output.iter().all(|&value| value == 0));
}

#[test]
fn a_window_that_does_not_fit_is_refused_before_any_write() -> Outcome {
    let (plan, source, mut output) =
        (transposition(), vec![1u32; SIZE], Array::<u32>::zeros([2, 2])?);
    let mut refusal =
        |source, window: &[_]| plan.run_window(source, window, &mut output).unwrap_err();
    let outside = refusal(&source[..], &[0..2, ROWS - 1..ROWS + 1]);
    const END: i128 = ROWS as i128 + 1;
    assert!(matches!(outside, Error::RangeOutOfBounds { axis: 1, end: END, len: ROWS, .. }));
    assert!(matches!(refusal(&source, &[0..2, 0..2, 0..1]), Error::IndexCount { .. }));
    assert!(matches!(refusal(&source, &[0..2, 0..3]), Error::ShapeMismatch { .. }));
    assert!(matches!(refusal(&source[1..], &[0..2, 0..2]), Error::OutOfBounds { .. }));
    assert_eq!(output.as_slice(), [0; 4]);
    Ok(())
}

/// Cuts a window at random, `depth` times over, and its destination with it. Parts may be empty.
fn partition<'a>(
    window: Vec<Range<usize>>,
    output: ViewMut<'a, f64>,
    depth: usize,
    rng: &mut TestRunner,
) -> Vec<(Vec<Range<usize>>, ViewMut<'a, f64>)> {
    if depth == 0 {
        return vec![(window, output)];
    }
    let mut below = |count: usize| (0..count).new_tree(rng).unwrap().current();
    let axis = below(window.len());
    let cut = below(window[axis].len() + 1);
    let (mut first, mut second) = (window.clone(), window);
    first[axis].end = first[axis].start + cut;
    second[axis].start += cut;
    let (before, after) = output.split_at(cut, axis).unwrap();
    let mut parts = partition(first, before, depth - 1, rng);
    parts.extend(partition(second, after, depth - 1, rng));
    parts
}

#[test]
fn any_partition_into_windows_gives_the_whole_result() -> Outcome {
    let scales: Vec<f64> = (0..COLUMNS).map(|column| column as f64).collect();
    let rows: Vec<usize> = (0..200).map(|at| at * at % ROWS).collect();
    let mask: Vec<bool> = (0..SIZE).map(|at| at % 7 < 3).collect();
    let floats = matrix().cast(DType::F64)?;
    let chains = [
        floats.clone().transpose(),
        floats.clone().affine(&scales, &[1.0], 1)?.flip(1)?.transpose(),
        floats.clone().transpose().reshape([ROWS, COLUMNS])?,
        floats.clone().digit_reverse([5, 5, 3, 2], 0)?.roll(70, 1)?,
        floats.clone().take(rows, 0)?.windows(3, 1)?,
        floats.transpose().flat(mask)?,
    ];
    let [source, _] = counting(1);
    let mut rng = TestRunner::deterministic();
    for chain in chains {
        let plan = Plan::new(&chain, Order::C)?;
        let mut whole = vec![0.0; chain.size()];
        plan.run(&source, &mut whole)?;
        for depth in [0, 1, 1, 2, 2, 3, 3, 5, 7] {
            let mut pieced = Array::zeros(plan.shape())?;
            let everything = plan.shape().iter().map(|&len| 0..len).collect();
            for (window, mut part) in partition(everything, pieced.view_mut(), depth, &mut rng) {
                plan.run_window(&source, &window, &mut part)?;
            }
            assert!(pieced.as_slice() == whole, "{depth} cuts deep in {plan}");
        }
    }
    Ok(())
}

#[test]
fn many_threads_share_one_plan() {
    let plan = &transposition();
    thread::scope(|scope| {
        for thread in 0..8 {
            scope.spawn(move || {
                let [source, expected] = counting(thread * SIZE);
                for _ in 0..20 {
                    let mut output = vec![0u32; SIZE];
                    plan.run(&source, &mut output).unwrap();
                    assert!(output == expected);
                }
            });
        }
    });
}

#[test]
fn threads_fill_windows_that_share_cache_lines() -> Outcome {
    let (plan, [source, expected]) = (&transposition(), &counting(1));
    let mut output = Array::<u32>::zeros(plan.shape())?;
    let mut rest = output.view_mut();
    thread::scope(|scope| {
        for start in (0..ROWS).step_by(25) {
            let (mut part, after) = rest.split_at(25, 1).unwrap();
            let window = [0..COLUMNS, start..start + 25];
            scope.spawn(move || plan.run_window(source, &window, &mut part).unwrap());
            rest = after;
        }
    });
    assert!(output.as_slice() == expected);
    Ok(())
}

/// Each copy follows one that differs in a single thing, and so finds that one's plan at hand.
#[test]
fn a_copy_is_not_misled_by_those_before_it() -> Outcome {
    let data: Vec<u8> = (0..3 * SIZE).map(|at| (at % 251) as u8).collect();
    for _ in 0..2 {
        for (image, axis, scales, offset) in [
            (0, 0, [2.0, 3.0], 0.0),
            (2, 0, [2.0, 3.0], 0.0),
            (2, 1, [2.0, 3.0], 0.0),
            (1, 1, [2.0, -3.0], 0.0),
            (1, 1, [2.0, -3.0], -0.0),
        ] {
            let images = restride::View::from_slice(&data[..3 * 4 * 5000], [3, 2, 2, 5000])?;
            let floats = images.index(ix![image, Rest])?.cast::<f32>();
            let found = floats.affine(&scales, &[offset], axis)?.to_vec()?;
            for (at, found) in found.into_iter().enumerate() {
                let scale: f32 = scales[[at / 10_000, at / 5000 % 2][axis]];
                let expected = f32::from(data[image * 20_000 + at]) * scale + offset;
                assert_eq!(found.to_bits(), expected.to_bits(), "image {image}, element {at}");
            }
        }
    }
    Ok(())
}
