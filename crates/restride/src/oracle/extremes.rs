//! Chains whose lengths, strides and steps lie at the ends of their types.
//!
//! Such an array cannot be stored, so the model here is lazy: a function from coordinates to an
//! offset, in arithmetic that cannot overflow. A step may be refused. One that is taken must be
//! right wherever it is sampled, and nothing may panic.

use std::rc::Rc;

use super::dice::Dice;
use super::memory::{Buffer, Place};
use super::report::{Report, Verdict};
use crate::{Chain, DType, DynView, DynViewMut, Index, Order, Plan, RegionOptions, Result};

const LONGEST: usize = isize::MAX as usize;
/// Chains that reach no further than this are also bound to memory and copied.
const STORED: usize = 1 << 12;
/// The most elements that are copied.
const COPIED: usize = 200;

type Point = Vec<i128>;
/// Where a step's output lies in its input.
type Back = Box<dyn Fn(Point) -> Point>;

pub fn check(dice: &mut Dice, report: &mut Report) -> Verdict {
    let dtype = dice.pick(&[DType::U8, DType::U32, DType::opaque(3), DType::C128]);
    let (rank, mut room, mut offset) = (dice.within(1..=4), LONGEST, 0usize);
    let (mut shape, mut strides) = (Vec::new(), Vec::new());
    let stored = dice.one_in(2);
    for _ in 0..rank {
        let len = mostly_within(room, dice);
        room /= len.max(1);
        // With its share of the reach for each axis, an array comes close to the longest.
        let (share, steps) = (if stored { STORED / 2 } else { LONGEST } / rank, len.max(2) - 1);
        let stride = mostly_within(share / steps, dice);
        let backwards = dice.one_in(3);
        offset = offset.saturating_add(if backwards { stride.saturating_mul(steps) } else { 0 });
        shape.push(len);
        strides.push((stride as isize).wrapping_mul(if backwards { -1 } else { 1 }));
    }
    let offset = if dice.one_in(12) { length(dice) } else { offset };
    report.note(format_args!("{dtype} {shape:?}, strides {strides:?} from byte {offset}"));
    let Ok(mut chain) = Chain::strided(dtype, &shape, &strides, offset) else { return Ok(()) };
    let mut model: Rc<dyn Fn(Point) -> i128> = Rc::new(move |point| {
        offset as i128 + point.iter().zip(&strides).map(|(x, &by)| x * by as i128).sum::<i128>()
    });

    for _ in 0..dice.below(9) {
        let Ok((next, back)) = step(chain.clone(), dice, report) else { continue };
        chain = next;
        model = Rc::new(move |point| model(back(point)));
    }
    let expected = |position: usize| model(unravel(position as i128, chain.shape()));
    let (size, reach) = (chain.size(), chain.byte_range());
    for position in [0, size.saturating_sub(1), dice.below(size)].into_iter().take(size) {
        let found = chain.clone().flat(position)?.byte_range().start;
        if found as i128 != expected(position) || !reach.contains(&found) {
            Err(format!("element {position} is at {found}, not {}", expected(position)))?;
        }
    }
    if let Ok(plan) = Plan::new(&chain, dice.pick(&[Order::C, Order::F])) {
        report.note(plan);
    }
    let corner: Vec<_> = chain.shape().iter().map(|&len| len.saturating_sub(2)..len).collect();
    if let Ok(region) = chain.region(&corner, RegionOptions::new()) {
        report.note(format_args!("{region:?}, {:?}", region.chain().map(|chain| chain.size())));
    }

    let mut source = Buffer::new(STORED, dice.pick(&[Place::AfterGuard, Place::BeforeGuard]));
    source.fill_with(|| dice.bits() as u8);
    let Ok(view) = DynView::new(&source, chain.clone()) else { return Ok(()) };
    let (count, width) = (size.min(COPIED), dtype.size());
    let first = dice.below(size - count + 1);
    let view = if size > count { view.flat(first..first + count)? } else { view };
    // An empty array's other lengths may be too much for a packed one.
    let Ok(packed) = Chain::new(dtype, view.shape(), Order::C) else { return Ok(()) };
    let mut target = Buffer::new(count * width, Place::BeforeGuard);
    view.copy_into(&mut DynViewMut::new(&mut target, packed)?)?;
    for (position, element) in (first..).zip(target.chunks(width)) {
        if *element != source[expected(position) as usize..][..width] {
            Err(format!("element {position} was copied from the wrong place"))?;
        }
    }
    Ok(())
}

fn length(dice: &mut Dice) -> usize {
    let power = 1usize << dice.pick(&[8, 16, 20, 30, 31, 32, 33, 59, 60, 61, 62, 63]);
    let small = dice.within(2..=6);
    dice.pick(&[small, small, small, small, 1, 0, 70, power, power, power - 1, !0 / small, !0])
}

/// A length that is seldom more than `most`.
fn mostly_within(most: usize, dice: &mut Dice) -> usize {
    let len = length(dice);
    if dice.one_in(20) { len } else { len.min(most) }
}

/// A length that nearly always divides `whole`.
fn divisor(whole: usize, dice: &mut Dice) -> usize {
    let (mut a, mut b) = (length(dice), if dice.one_in(20) { 0 } else { whole });
    while b > 0 {
        (a, b) = (b, a % b);
    }
    a
}

fn signed(dice: &mut Dice) -> isize {
    (length(dice) as isize).wrapping_mul(dice.pick(&[1, -1]))
}

fn unravel(mut position: i128, shape: &[usize]) -> Point {
    let mut point = vec![0; shape.len()];
    for (x, &len) in point.iter_mut().zip(shape).rev() {
        (position, *x) = (position / len as i128, position % len as i128);
    }
    point
}

fn ravel(point: &[i128], shape: &[usize]) -> i128 {
    point.iter().zip(shape).fold(0, |position, (x, &len)| position * len as i128 + x)
}

/// Takes any step, with arguments that may well not fit.
fn step(chain: Chain, dice: &mut Dice, report: &mut Report) -> Result<(Chain, Back)> {
    let shape = chain.shape().to_vec();
    let (rank, axis) = (shape.len(), dice.below(shape.len()));
    let len = shape.get(axis).map_or(1, |&len| len as i128);
    let along = |back: Box<dyn Fn(i128) -> i128>| -> Back {
        Box::new(move |mut point| {
            point[axis] = back(point[axis]);
            point
        })
    };
    let mut note = |what: String| report.note(format_args!("{shape:?}, axis {axis}: {what}"));
    Ok(match dice.below(11) {
        0 | 1 => {
            let (start, step) = (signed(dice), signed(dice));
            let start = dice.pick(&[step.signum(), start % len.max(1) as isize, start]);
            let step = dice.pick(&[step.signum(), step.signum(), step]);
            note(format!("slice {start}::{step}"));
            let first = (start as i128 + if start < 0 { len } else { 0 }).max(0);
            let first = if step < 0 { first.min(len - 1) } else { first };
            let back = along(Box::new(move |x| first + x * step as i128));
            (chain.take(Index::slice(Some(start), None, step), axis)?, back)
        }
        2 => {
            let shift = signed(dice);
            note(format!("roll {shift}"));
            (
                chain.roll(shift, axis)?,
                along(Box::new(move |x| (x - shift as i128).rem_euclid(len))),
            )
        }
        3 => {
            let count = dice.pick(&[1, 2, 3, 5, 80]);
            let list: Vec<i64> = (0..count).map(|_| dice.below(len as usize) as i64).collect();
            let list =
                [list, vec![if dice.one_in(10) { signed(dice) as i64 } else { -1 }]].concat();
            note(format!("take {list:?}"));
            let taken = chain.take(&list, axis)?;
            (taken, along(Box::new(move |x| i128::from(list[x as usize]).rem_euclid(len))))
        }
        4 => {
            let radix = divisor(len as usize, dice);
            let rest = (len as usize).checked_div(radix).unwrap_or(usize::MAX);
            note(format!("digit_reverse [{radix}, {rest}]"));
            let reversed = chain.digit_reverse([radix, rest], axis)?;
            let (radix, rest) = (radix as i128, rest as i128);
            (reversed, along(Box::new(move |x| x % radix * rest + x / radix)))
        }
        5 => {
            let order = dice.permutation(rank);
            note(format!("permute {order:?}"));
            let permuted = chain.permute(&order)?;
            let home = move |old| order.iter().position(|&axis| axis == old).expect("it is whole");
            (permuted, Box::new(move |point| (0..rank).map(|old| point[home(old)]).collect()))
        }
        6 | 7 => {
            let first = divisor(chain.size(), dice);
            let mut lens = vec![first as i128, divisor(chain.size() / first.max(1), dice) as i128];
            lens.truncate(dice.below(3));
            lens.insert(dice.below(lens.len() + 1), -1);
            note(format!("reshape {lens:?}"));
            let reshaped = chain.reshape(lens)?;
            let new = reshaped.shape().to_vec();
            (reshaped, Box::new(move |point| unravel(ravel(&point, &new), &shape)))
        }
        8 => {
            let count = mostly_within(LONGEST / chain.size().max(1), dice);
            note(format!("broadcast {count} times"));
            (
                chain.broadcast([&[count], &shape[..]].concat())?,
                Box::new(|point| point[1..].to_vec()),
            )
        }
        9 => {
            let size = mostly_within(len as usize, dice);
            let size = dice.pick(&[size, (len as usize).wrapping_sub(size)]);
            note(format!("windows of {size}"));
            let back = move |mut point: Point| {
                point[axis] += point[rank];
                point[..rank].to_vec()
            };
            (chain.windows(size, axis)?, Box::new(back))
        }
        _ => {
            let offset = dice.pick(&[0, 1, -1, 2]) * mostly_within(len as usize / 2, dice) as i128;
            note(format!("diagonal {offset} of the first two axes"));
            let back = move |point: Point| {
                let (x, rest) = point.split_last().expect("the diagonal is the last axis");
                [&[x + (-offset).max(0), x + offset.max(0)], rest].concat()
            };
            (chain.diagonal(offset, 0, 1)?, Box::new(back))
        }
    })
}
