//! Random shapes, and a random valid step of any kind for a given shape.

use std::ops::Bound;

use super::case::{Case, random_numeric};
use super::dice::Dice;
use super::key::{Ix, Rules};
use super::picks::size;
use super::step::{Factors, Pattern, Step};
use crate::{DType, MAX_RANK, Order};

/// A shape of at most `limit` elements, now and then empty or of the highest rank.
pub fn shape(limit: usize, dice: &mut Dice) -> Vec<usize> {
    let rank = dice.pick(&[0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 6, 7, 9, 33, MAX_RANK]);
    let mut shape = vec![1; rank];
    for axis in dice.bulk().permutation(rank).into_iter().take(9) {
        let len = match rank {
            _ if dice.one_in(60) => 0,
            ..=3 => dice.pick(&[1, 2, 3, 4, 5, 6, 6, 7, 8, 9, 12, 16, 17, 30, 70]),
            _ => dice.pick(&[1, 2, 2, 3, 4, 6]),
        };
        let bulk: usize = shape.iter().map(|&len: &usize| len.max(1)).product();
        shape[axis] = len.min(limit / bulk);
    }
    shape
}

/// Adds a step of any kind, unless the kind that is drawn does not apply.
pub fn extend(case: &mut Case, dice: &mut Dice) {
    if let Some(step) = step(&case.shape, case.dtype, dice) {
        case.push(step);
    }
}

fn step(shape: &[usize], dtype: DType, dice: &mut Dice) -> Option<Step> {
    let rank = shape.len();
    let (kind, a, b) = (dice.below(39), dice.below(rank), dice.below(rank));
    let len = shape.get(a).copied();
    Some(match kind {
        0 => Step::Transpose,
        1 => len.map(|_| Step::Flip(a))?,
        2 => len.map(|_| Step::SwapAxes(a, b))?,
        3 => len.map(|_| Step::MoveAxis(a, b))?,
        4..7 => Step::Permute(dice.permutation(rank)),
        7 => Step::InsertAxis(dice.below(rank + 1)),
        8 => Step::Squeeze((a..rank).chain(0..a).find(|&axis| shape[axis] == 1)?),
        9..13 => reshape(shape, dice),
        13 | 14 => Step::Roll(dice.signed(2 * len?), a),
        15 => (a != b).then(|| Step::Diagonal(dice.signed(3), a, b))?,
        16 | 31 => Step::Windows(dice.below(len? + 1), dice.pick(&[1, 1, 2, 3, 7]), a),
        17 => broadcast(shape, dice),
        18 => {
            let count = dice.within(1..=4);
            Step::DigitReverse(dice.factors(len?, count), a)
        }
        19 => (rank <= 9 && size(shape) > 0).then(|| rearrange(shape, dice))?,
        20 | 21 => Step::Take(index(len.map(|_| &shape[a..=a])?, dice), a),
        22 | 23 => Step::Flat(match rank {
            1.. if dice.one_in(5) => mask(shape, dice),
            _ => index(&[size(shape)], dice),
        }),
        24..30 => {
            use Rules::*;
            let rules = dice.pick(&[Index, Index, Slice, Oindex, NumPy, NumPy, NumPy, At]);
            Step::Key(rules, key(shape, rules, dice))
        }
        30 => {
            let len = len.filter(|&len| len > 0)?;
            let mut lens: Vec<usize> = shape.iter().map(|&len| dice.pick(&[len, len, 1])).collect();
            lens[a] = dice.within(1..=4);
            Step::TakeAlongAxis(list(lens, len, dice), a)
        }
        32 => Step::Tile(
            (0..dice.below(rank.min(3) + 2)).map(|_| dice.pick(&[1, 2, 2, 3, 0])).collect(),
        ),
        33 => len.map(|_| Step::Repeat(dice.pick(&[2, 2, 3, 1, 0, 16]), a))?,
        34 => (a != b).then(|| Step::Rot90(dice.signed(5), a, b))?,
        35 => len.map(|_| Step::FftShift(a))?,
        _ => work(shape, dtype, dice)?,
    })
}

/// A step that changes values, if the type has any.
pub fn work(shape: &[usize], dtype: DType, dice: &mut Dice) -> Option<Step> {
    if dtype.is_opaque() {
        return None;
    }
    Some(if dtype.is_float() && dice.one_in(2) {
        let axis = dice.below(shape.len());
        let counts = [1, shape.get(axis).copied().unwrap_or(1)];
        Step::Affine(Factors { scales: dice.pick(&counts), offsets: dice.pick(&counts) }, axis)
    } else if dice.one_in(if dtype.is_complex() { 2 } else { 20 }) {
        Step::Conj
    } else {
        let floats = dice.one_in(2);
        Step::Cast(random_numeric(dice, |to| match dtype.is_complex() {
            true => to.is_complex(),
            false => to.is_float() || !floats,
        }))
    })
}

/// Deals the prime factors out afresh, so the new axes mostly cut across the old ones.
pub fn reshape(shape: &[usize], dice: &mut Dice) -> Step {
    let (rank, order) = (dice.below(5), dice.pick(&[Order::C, Order::C, Order::F]));
    let scalar = rank == 0 && size(shape) == 1;
    Step::Reshape(if scalar { Vec::new() } else { dice.factors(size(shape), rank.max(1)) }, order)
}

fn broadcast(shape: &[usize], dice: &mut Dice) -> Step {
    let padded = [&vec![1; dice.below(3)], shape].concat();
    let stretch = |len| if len == 1 { dice.pick(&[1, 1, 2, 2, 3, 3, 5, 9, 0]) } else { len };
    Step::Broadcast(padded.into_iter().map(stretch).collect())
}

fn rearrange(shape: &[usize], dice: &mut Dice) -> Step {
    let (mut lens, mut left, mut right) = (Vec::new(), Vec::new(), Vec::<Vec<usize>>::new());
    for &len in shape {
        let count = dice.within(1..=3);
        left.push((lens.len()..lens.len() + count).collect());
        lens.extend(dice.factors(len, count));
    }
    for name in dice.permutation(lens.len()) {
        match right.last_mut() {
            Some(group) if dice.one_in(2) => group.push(name),
            _ => right.push(vec![name]),
        }
    }
    if dice.one_in(6) {
        right.insert(dice.below(right.len() + 1), Vec::new());
    }
    Step::Rearrange(Pattern { lens, left, right })
}

fn key(shape: &[usize], rules: Rules, dice: &mut Dice) -> Vec<Ix> {
    let points: Vec<usize> = (0..dice.pick(&[1, 1, 2, 3])).map(|_| dice.within(1..=4)).collect();
    let (mut key, mut left, mut may_rest) = (Vec::new(), shape, rules != Rules::At);
    while !left.is_empty() {
        let ix = match dice.below(12) {
            _ if rules == Rules::At => paired(left, &points, dice),
            0..3 => Ix::ALL,
            3 => Ix::NewAxis,
            4 => Ix::Mark,
            5 if may_rest => {
                (left, may_rest) = (&left[dice.below(left.len() + 1)..], false);
                Ix::Rest
            }
            6 if may_rest && matches!(rules, Rules::Oindex | Rules::NumPy) => break,
            7 | 8 => range(left[0], dice),
            _ if rules == Rules::NumPy => paired(left, &points, dice),
            _ => index(left, dice),
        };
        left = &left[ix.covers()..];
        key.push(ix);
    }
    key
}

/// An index for the first of `lens`, or a mask over the first few.
fn index(lens: &[usize], dice: &mut Dice) -> Ix {
    let len = lens[0];
    match dice.below(8) {
        0 if len > 0 => Ix::At(position(len, dice)),
        0..4 => range(len, dice),
        4 | 5 => list(vec![dice.below(2 * len + 1).min(40)], len, dice),
        6 if len > 0 => list((0..dice.below(4)).map(|_| dice.within(1..=3)).collect(), len, dice),
        _ => mask(&lens[..dice.within(1..=lens.len().min(3))], dice),
    }
}

/// Like [`index`], for one whose shape broadcasts to `points`.
fn paired(lens: &[usize], points: &[usize], dice: &mut Dice) -> Ix {
    let (covered, count) = (&lens[..dice.within(1..=lens.len().min(2))], points[points.len() - 1]);
    match dice.below(6) {
        _ if lens[0] == 0 => Ix::List(vec![0], Vec::new()),
        0 => Ix::At(position(lens[0], dice)),
        1 if count <= lens[0] => Ix::every(1, dice.below(lens[0] - count + 1), count),
        2 if count <= size(covered) => {
            let order = dice.bulk().permutation(size(covered));
            Ix::Mask(covered.to_vec(), order.into_iter().map(|rank| rank < count).collect())
        }
        _ => {
            let suffix = &points[dice.below(points.len())..];
            list(suffix.iter().map(|&len| dice.pick(&[len, len, 1])).collect(), lens[0], dice)
        }
    }
}

/// A position on an axis that has some, counted from either end.
fn position(len: usize, dice: &mut Dice) -> isize {
    dice.below(len) as isize - if dice.one_in(3) { len as isize } else { 0 }
}

fn range(len: usize, dice: &mut Dice) -> Ix {
    let step = dice.pick(&[1, 1, 1, -1, -1, 2, -2, 3, -3, 4, 7]);
    if len == 0 || dice.one_in(4) {
        let [start, stop] = [(); 2].map(|()| dice.one_in(2).then(|| dice.signed(len + 2)));
        return Ix::Slice(start, stop, step);
    }
    // Ends that face the wrong way leave nothing for later steps to work on, so they are rare.
    let mut ends = [position(len, dice), position(len, dice)];
    ends.sort_by_key(|end| end.rem_euclid(len as isize) * step);
    if dice.one_in(30) {
        ends.reverse();
    }
    let [start, end] = ends;
    let end = match dice.below(6) {
        0 | 1 => Bound::Unbounded,
        2 if step > 0 => Bound::Excluded(len as isize),
        3 => Bound::Excluded(end),
        _ => Bound::Included(end),
    };
    Ix::Range(dice.pick(&[None, Some(start), Some(start)]), end, step)
}

/// Positions on an axis of `len`: any, evenly spaced, without repeats, or in runs.
pub fn list(shape: Vec<usize>, len: usize, dice: &mut Dice) -> Ix {
    let (count, style, mut bulk) = (size(&shape), dice.below(6), dice.bulk());
    let (start, step) = (bulk.below(len), bulk.within(1..=9));
    let positions: Vec<isize> = match style {
        0 => (0..count).map(|k| ((start + k * (step % 3)) % len) as isize).collect(),
        1 => (0..count).map(|k| ((k / step * start + k % step) % len) as isize).collect(),
        2 | 3 => bulk.permutation(len).into_iter().cycle().take(count).map(|at| at as _).collect(),
        4 => (0..count).map(|_| bulk.below(len) as isize).collect(),
        _ => (0..count).map(|_| position(len, &mut bulk)).collect(),
    };
    Ix::List(shape, positions)
}

/// A mask of any density, whose bits may come in runs that fill whole words.
pub fn mask(shape: &[usize], dice: &mut Dice) -> Ix {
    let percent = dice.pick(&[100, 50, 50, 50, 80, 20, 99, 2, 0]);
    let (run, mut bulk) = (dice.pick(&[1, 1, 1, 3, 150]), dice.bulk());
    let runs: Vec<bool> =
        (0..size(shape).div_ceil(run)).map(|_| bulk.below(100) < percent).collect();
    Ix::Mask(shape.to_vec(), (0..size(shape)).map(|at| runs[at / run]).collect())
}
