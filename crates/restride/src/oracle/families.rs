//! Large cases that aim at one kernel family each, with sizes past one tile and ragged edges.
//!
//! A family gives a shape of about `budget` elements at most, and the steps to take on it.

use super::chains::{list, mask, reshape};
use super::dice::Dice;
use super::key::{Ix, Rules};
use super::picks::size;
use super::step::Step;
use crate::Order;

pub type Family = fn(usize, &mut Dice) -> (Vec<usize>, Vec<Step>);

/// One of the families below.
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64", not(miri))), allow(dead_code))]
pub fn any(budget: usize, dice: &mut Dice) -> (Vec<usize>, Vec<Step>) {
    let all: [Family; _] =
        [matrices, tensors, tiny_axes, channels, pixels, runs, tables, masks, broadcasts, ranges];
    dice.pick(&all)(budget, dice)
}

/// Transpositions of two long axes, or of a long and a short one.
pub fn matrices(budget: usize, dice: &mut Dice) -> (Vec<usize>, Vec<Step>) {
    let batch = dice.pick(&[1, 1, 1, 2, 3]);
    let shape = [vec![batch], sides(2, budget / batch, dice)].concat();
    let steps = vec![crop_and_flip(&shape, dice), Step::SwapAxes(1, 2)];
    (shape, steps)
}

/// Any permutation of three to six axes.
pub fn tensors(budget: usize, dice: &mut Dice) -> (Vec<usize>, Vec<Step>) {
    let shape = sides(dice.within(3..=6), budget, dice);
    let steps = vec![crop_and_flip(&shape, dice), Step::Permute(dice.permutation(shape.len()))];
    (shape, steps)
}

/// Many axes of length 2 to 4, as qubits or as the digits of one axis.
pub fn tiny_axes(budget: usize, dice: &mut Dice) -> (Vec<usize>, Vec<Step>) {
    let (longest, mut bulk) = (dice.within(2..=4), dice.bulk());
    let mut lens = Vec::new();
    while size(&lens) * longest <= budget {
        lens.push(bulk.within(2..=longest));
    }
    let (rank, flip) = (lens.len(), Step::Flip(dice.below(lens.len())));
    match dice.below(5) {
        0 => (lens, vec![Step::Transpose]),
        1 => (vec![size(&lens)], vec![Step::DigitReverse(lens, 0)]),
        2 => {
            let (axis, mut shape) = (dice.below(2), vec![size(&lens[..2]); 2]);
            shape[axis] = size(&lens[2..]);
            (shape, vec![Step::DigitReverse(lens[2..].to_vec(), axis)])
        }
        3 => (lens, vec![Step::Permute(dice.permutation(rank))]),
        _ => (lens, vec![flip, Step::Permute(dice.permutation(rank))]),
    }
}

/// Interleaving and deinterleaving, with the channels flipped or picked.
pub fn channels(budget: usize, dice: &mut Dice) -> (Vec<usize>, Vec<Step>) {
    let count = channel_count(dice);
    let (from, to) = dice.pick(&[(2, 0), (0, 2), (2, 1), (1, 2)]);
    let mut shape = sides(2, budget / count, dice);
    shape.insert(from, count);
    let choice = Step::Take(channel_choice(count, dice), from);
    let first = if dice.one_in(2) { crop_and_flip(&shape, dice) } else { choice };
    (shape, vec![first, Step::MoveAxis(from, to)])
}

/// Pixels that stay pixels: other channels, mirrored rows, and every other one.
pub fn pixels(budget: usize, dice: &mut Dice) -> (Vec<usize>, Vec<Step>) {
    let count = if dice.one_in(4) { 1 } else { channel_count(dice) };
    let shape = [sides(2, budget / count, dice), vec![count]].concat();
    let mut stepped = |steps| Ix::Slice(None, None, dice.pick(steps));
    let mut key = vec![stepped(&[1, 1, 1, -1, 2]), stepped(&[1, 1, 1, -1, -1, 2, 2, -2, 3, 4])];
    key.push(if dice.one_in(8) { Ix::At(-1) } else { channel_choice(count, dice) });
    (shape, vec![Step::Key(Rules::Index, key)])
}

/// An inner run that both sides share, short or long, under outer axes in any order.
pub fn runs(budget: usize, dice: &mut Dice) -> (Vec<usize>, Vec<Step>) {
    let longest = dice.pick(&[8, 40, 300, budget]).min(budget);
    let (run, outer) = (dice.within(2..=longest), dice.within(1..=3));
    let shape = [sides(outer, budget / run, dice), vec![run]].concat();
    let order = [dice.permutation(outer), vec![outer]].concat();
    let steps = vec![crop_and_flip(&shape, dice), Step::Permute(order)];
    (shape, steps)
}

/// Tables of rows, of columns, of both, of points and of single elements.
pub fn tables(budget: usize, dice: &mut Dice) -> (Vec<usize>, Vec<Step>) {
    let shape = sides(dice.within(2..=3), budget, dice);
    let (axis, last) = (dice.below(shape.len()), shape.len() - 1);
    let table = |len, dice: &mut Dice| list(vec![dice.within(1..=len + len / 4)], len, dice);
    let step = match dice.below(8) {
        0..3 => Step::Take(table(shape[axis], dice), axis),
        3 => Step::Flat(table(size(&shape), dice)),
        4 => Step::Take(list(sides(2, shape[axis], dice), shape[axis], dice), axis),
        5 => Step::TakeAlongAxis(list(shape.clone(), shape[axis], dice), axis),
        6 => {
            Step::Key(Rules::Index, vec![table(shape[0], dice), Ix::Rest, table(shape[last], dice)])
        }
        _ => {
            let count = dice.within(1..=size(&shape[..2]));
            let key = shape[..2].iter().map(|&len| list(vec![count], len, dice));
            Step::Key(Rules::NumPy, key.collect())
        }
    };
    (shape, [step].into_iter().chain(dice.one_in(3).then_some(Step::Transpose)).collect())
}

/// Masks over the whole shape, or over some of its axes.
pub fn masks(budget: usize, dice: &mut Dice) -> (Vec<usize>, Vec<Step>) {
    let shape = sides(dice.within(1..=3), budget, dice);
    let (mut seen, mut steps) = (shape.clone(), Vec::new());
    if dice.one_in(4) {
        seen.reverse();
        steps.push(Step::Transpose);
    }
    let start = if dice.one_in(2) { dice.below(seen.len()) } else { 0 };
    let end = if dice.one_in(2) { dice.within(start + 1..=seen.len()) } else { seen.len() };
    let key = [vec![Ix::ALL; start], vec![mask(&seen[start..end], dice)]].concat();
    steps.push(Step::Key(Rules::Oindex, key));
    (shape, steps)
}

/// Fills, repeated rows and columns, and sliding windows.
pub fn broadcasts(budget: usize, dice: &mut Dice) -> (Vec<usize>, Vec<Step>) {
    let full = sides(dice.within(1..=4), budget, dice);
    let (axis, order) = (dice.below(full.len()), dice.permutation(full.len()));
    if dice.one_in(4) {
        let window = dice.within(1..=full[axis].min(4));
        return (full, vec![Step::Windows(window, 1, axis)]);
    }
    let shape = full.iter().map(|&len| dice.pick(&[len, 1])).collect();
    let permute = dice.one_in(3).then_some(Step::Permute(order));
    (shape, [Step::Broadcast(full)].into_iter().chain(permute).collect())
}

/// Rolls, reshapes and long ranges that cut across digits.
pub fn ranges(budget: usize, dice: &mut Dice) -> (Vec<usize>, Vec<Step>) {
    let shape = sides(dice.within(1..=4), budget, dice);
    let (rank, size) = (shape.len(), size(&shape));
    let mut steps = vec![Step::Permute(dice.permutation(rank))];
    let start = dice.below(size / 2);
    let range = Ix::every(dice.pick(&[1, 1, 1, 2, 3]), start, dice.within(64..=size.max(64)));
    match dice.below(6) {
        5 => {
            let (axis, shift) = (rank - 1 - dice.below(rank.min(2)), dice.signed(300));
            steps = vec![Step::Roll(dice.signed(3), 0), Step::Roll(shift, axis)];
        }
        0 => steps.push(Step::Flat(range)),
        1 => steps.extend([Step::Flat(range), Step::Flip(0)]),
        2 => steps.extend([reshape(&shape, dice), Step::Transpose]),
        3 => steps.extend([Step::Reshape(vec![size], Order::C), Step::Roll(dice.signed(size), 0)]),
        _ => steps.extend([(); 2].map(|()| Step::Roll(dice.signed(300), dice.below(rank)))),
    }
    (shape, steps)
}

/// `rank` lengths whose product is at most `budget`: ragged, round, or next to round.
fn sides(rank: usize, mut budget: usize, dice: &mut Dice) -> Vec<usize> {
    let mut sides = Vec::new();
    for left in (1..=rank).rev() {
        let fair = (budget as f64).powf(1.0 / left as f64) as usize;
        let aim = if left == 1 { fair } else { fair * dice.pick(&[8, 8, 8, 3, 20, 1, 64]) / 8 };
        let round = 1 << aim.max(1).ilog2();
        let ragged = dice.within(aim / 2..=aim);
        let side =
            dice.pick(&[round, round + 1, round - 1, ragged, ragged]).clamp(1, budget.max(1));
        sides.push(side);
        budget /= side;
    }
    sides.rotate_left(dice.below(rank));
    sides
}

/// Trims and flips a few of the axes, or none.
fn crop_and_flip(shape: &[usize], dice: &mut Dice) -> Step {
    let rarity = dice.pick(&[1000, 4, 2]);
    let ix = |&len: &usize| {
        if !dice.one_in(rarity) {
            return Ix::ALL;
        }
        let [front, back] = [(); 2].map(|()| dice.below(len.div_ceil(3).min(12)) as isize);
        match dice.one_in(2) {
            false => Ix::Slice(Some(front), Some(len as isize - back), 1),
            true => Ix::Slice(Some(-1 - back), Some(front - 1 - len as isize), -1),
        }
    };
    Step::Key(Rules::Index, shape.iter().map(ix).collect())
}

fn channel_count(dice: &mut Dice) -> usize {
    if dice.one_in(2) { dice.within(2..=17) } else { dice.within(2..=4) }
}

fn channel_choice(count: usize, dice: &mut Dice) -> Ix {
    match dice.below(5) {
        0 | 1 => Ix::ALL,
        2 => Ix::Slice(None, None, -1),
        3 => Ix::every(1, dice.below(count), dice.within(1..=count)),
        _ => list(vec![dice.within(1..=count + 1)], count, dice),
    }
}
