//! The steps that only edit digits. Callers have checked that the axes exist.

use std::ops::Range;

use super::repeats::Repeats;
use super::{Digit, Dims, Layout, Lookup, Map, Order, Place, checked_size};
use crate::{Error, Result};

/// `len` positions, from `start` on and `step` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Progression {
    pub start: usize,
    pub step: isize,
    pub len: usize,
}

impl Progression {
    pub fn of(range: Range<usize>) -> Self {
        Self { start: range.start, step: 1, len: range.len() }
    }

    pub fn reversed(len: usize) -> Self {
        Self { start: len.saturating_sub(1), step: -1, len }
    }

    /// This ascending progression as one progression per digit, innermost first, if it is a box.
    pub(super) fn over(mut self, digits: &[Digit]) -> Option<Dims<Self>> {
        let mut sides = Dims::new();
        for &Digit { len: radix, .. } in digits.iter().rev() {
            let (start, step) = (self.start % radix, self.step as usize);
            let len = if self.len == 1 || step.is_multiple_of(radix) {
                self.step /= radix as isize;
                1
            } else if start + (self.len - 1) * step < radix {
                self.len
            } else if radix.is_multiple_of(step)
                && start < step
                && self.len.is_multiple_of(radix / step)
            {
                self.step = 1;
                radix / step
            } else {
                return None;
            };
            sides.push(Self { start, step: step as isize, len });
            (self.start, self.len) = (self.start / radix, self.len / len);
        }
        Some(sides)
    }
}

/// What [`Layout::repeat`] repeats.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Repeat {
    /// All of it, end to end.
    Axis,
    EachPosition,
}

impl Map {
    /// Keeps some positions of an axis, at least one.
    pub fn slice(&mut self, place: Place, kept: Progression) {
        if kept.len == place.len && (kept.step == 1 || kept.len == 1) {
            return;
        }
        let mut digits = self.digits_of(place);
        if digits.len() > 1 {
            let back = if kept.step < 0 { (kept.len - 1) * kept.step.unsigned_abs() } else { 0 };
            let step = if kept.len > 1 { kept.step.abs() } else { 1 };
            let ascending = Progression { start: kept.start - back, step, len: kept.len };
            if let Some(sides) = ascending.over(&self.digits[digits.clone()]) {
                for (digit, side) in digits.rev().zip(sides) {
                    self.narrow(digit, side.start, side.step, side.len);
                    if kept.step < 0 {
                        self.flip(digit);
                    }
                }
                return self.drop_units();
            }
            self.fuse(digits.clone());
            digits.end = digits.start + 1;
        }
        self.narrow(digits.start, kept.start, kept.step, kept.len);
        self.drop_units();
    }

    /// If an axis is a rolled one, rolls it back and returns by how much.
    fn unroll(&mut self, place: Place) -> usize {
        let found = (0..self.terms.len()).find_map(|index| {
            let term = &self.terms[index];
            let Lookup::Nested(twice) = &term.lookup else { return None };
            let digit = term.strides.iter().position(|&stride| stride != 0)?;
            let rolled = (self.digits[digit].len, self.weight(digit + 1))
                == (place.len, place.inner)
                && self.strides_of(digit).filter(|&stride| stride != 0).eq([1])
                && !term.varies_outside(digit..digit + 1)
                && twice.size() == 2 * place.len
                && twice.digits[0].len == 2
                && !twice.varies_on(0);
            rolled.then(|| (index, Self::clone(twice)))
        });
        let Some((index, mut once)) = found else { return 0 };
        let term = self.terms.remove(index);
        once.remove(0);
        once.scale(term.scale);
        self.add_on(place, once);
        place.len - term.start as usize
    }
}

impl Layout {
    pub fn slice(&mut self, axis: usize, kept: Progression) {
        if kept.len > 0 && !self.is_empty() {
            self.map.slice(self.place(axis), kept);
        } else {
            self.map = Map::default();
        }
        self.shape[axis] = kept.len;
    }

    /// Keeps one position of an axis, and drops the axis.
    pub fn pick(&mut self, axis: usize, position: usize) {
        self.slice(axis, Progression::of(position..position + 1));
        self.splice(axis..axis + 1, &[]);
    }

    /// Replaces adjacent axes, or none, by one that has as many positions.
    pub fn merge_axes(&mut self, axes: Range<usize>) {
        let len = self.shape[axes.clone()].iter().product();
        self.splice(axes, &[len]);
    }

    /// Output axis `k` is input axis `axes[k]`.
    #[inline]
    pub fn permute(&mut self, axes: &[usize]) {
        if is_one_digit_an_axis(&self.shape, &self.map.digits) {
            self.map.reorder(axes);
        } else if !self.is_empty() {
            self.permute_digits(axes);
        }
        if self.marks != 0 {
            let marked = axes.iter().enumerate().filter(|&(_, &axis)| self.is_marked(axis));
            self.marks = marked.map(|(axis, _)| 1u128.unbounded_shl(axis as u32)).sum();
        }
        super::map::reorder(&mut self.shape, axes);
    }

    /// Axes that stay neighbours move as one, so that no digit is cut between them.
    fn permute_digits(&mut self, axes: &[usize]) {
        let weights = self.boundaries(0..self.rank());
        let mut blocks = Dims::<[usize; 2]>::new();
        for &axis in axes.iter().filter(|&&axis| self.shape[axis] > 1) {
            match blocks.last_mut() {
                Some([_, inner]) if *inner == weights[axis] => *inner = weights[axis + 1],
                _ => blocks.push([weights[axis], weights[axis + 1]]),
            }
        }
        self.map.cut(blocks.as_flattened());
        let digits =
            |&[outer, inner]: &[usize; 2]| self.map.digit_at(outer)..self.map.digit_at(inner);
        let order: Dims<usize> = blocks.iter().flat_map(digits).collect();
        self.map.reorder(&order);
    }

    #[inline]
    pub fn reverse_axes(&mut self) {
        let (shape, digits) = (&mut *self.shape, &mut *self.map.digits);
        if self.marks == 0 && self.map.terms.is_empty() && is_one_digit_an_axis(shape, digits) {
            shape.reverse();
            digits.reverse();
        } else {
            self.reverse_by_permuting();
        }
    }

    #[inline(never)]
    fn reverse_by_permuting(&mut self) {
        self.permute(&(0..self.rank()).rev().collect::<Dims<_>>());
    }

    /// Moves the listed axes, in that order, so that the first of them becomes axis `to`.
    pub fn move_axes(&mut self, axes: &[usize], to: usize) {
        let mut order: Dims<usize> = (0..self.rank()).filter(|axis| !axes.contains(axis)).collect();
        order.insert_from_slice(to, axes);
        self.permute(&order);
    }

    /// Reads the elements in `order`, and lays them in that order into a shape of the same size.
    pub fn reshape(&mut self, shape: &[usize], order: Order) {
        let marks = self.marks_after_reshape(shape);
        self.marks = 0;
        if order == Order::F {
            self.reverse_axes();
            self.shape = shape.iter().rev().copied().collect();
            self.reverse_axes();
        } else {
            self.shape = Dims::from_slice(shape);
        }
        self.marks = marks;
    }

    /// An axis that a reshape leaves whole keeps its mark. Neighbours of length one all lie in one
    /// place, and are taken to keep their order.
    fn marks_after_reshape(&self, shape: &[usize]) -> u128 {
        let place =
            |shape: &[usize], axis: usize| (shape[..axis].iter().product::<usize>(), shape[axis]);
        let twins = self.marked().filter_map(|axis| {
            let own = place(&self.shape, axis);
            let earlier = (0..axis).filter(|&other| place(&self.shape, other) == own).count();
            (0..shape.len()).filter(|&twin| place(shape, twin) == own).take(earlier + 1).last()
        });
        twins.fold(0, |marks, twin| marks | 1 << twin)
    }

    /// Repeats axes of length one, and adds axes in front, as NumPy does.
    pub fn broadcast(&mut self, shape: &[usize]) -> Result<()> {
        let fits = |(&from, &to): (&usize, &usize)| from == to || from == 1;
        if shape.len() < self.rank() || !self.shape.iter().rev().zip(shape.iter().rev()).all(fits) {
            return Err(Error::Broadcast { from: self.shape.to_vec(), to: shape.to_vec() });
        }
        checked_size(shape, 1)?;
        self.splice(0..0, &Dims::from_elem(1, shape.len() - self.rank()));
        for (axis, &len) in shape.iter().enumerate() {
            if len != self.shape[axis] {
                if !self.is_empty() {
                    let digits = self.map.digits_of(self.place(axis));
                    self.map.insert(digits.start, len);
                }
                self.splice(axis..axis + 1, &[len]);
                self.repeats = Repeats::Maybe;
            }
        }
        Ok(())
    }

    /// Makes an axis of two positions or more into one digit, and returns that.
    fn fused(&mut self, axis: usize) -> usize {
        let digits = self.map.digits_of(self.place(axis));
        self.map.fuse(digits.clone());
        digits.start
    }

    /// Replaces two axes by a last one, on which the second's position is the first's plus `offset`.
    pub fn diagonal(&mut self, offset: i128, axes: [usize; 2]) {
        let rank = self.rank();
        self.move_axes(&axes, rank - 2);
        let skips = [offset.saturating_neg().max(0), offset.max(0)];
        let left = |side: usize| self.shape[rank - 2 + side] as i128 - skips[side];
        let len = left(0).min(left(1)).max(0) as usize;
        for (axis, skip) in (rank - 2..).zip(skips) {
            self.slice(axis, Progression { start: skip as usize, step: 1, len });
        }
        if len > 1 && !self.is_empty() {
            // One cut for all three boundaries, so that making the last one undoes no other.
            self.map.cut(&self.boundaries(rank - 2..rank));
            let (outer, inner) = (self.fused(rank - 2), self.fused(rank - 1));
            self.map.couple(outer, inner, 1);
            self.map.remove(inner);
            self.map.drop_units();
        }
        self.splice(rank - 2..rank, &[len]);
    }

    /// Runs of `size` neighbours along an axis, whose starts are `step` apart, on a new last axis.
    pub fn windows(&mut self, axis: usize, size: usize, step: usize) -> Result<()> {
        let len = self.shape[axis];
        if size > len {
            let reason = format_args!("axis {axis} has length {len}");
            return Err(Error::invalid(format_args!("window of {size}"), reason));
        }
        if step == 0 {
            return Err(Error::ZeroStep { axis });
        }
        let count = (len - size) / step + 1;
        let mut shape = self.shape.clone();
        shape[axis] = count;
        shape.push(size);
        checked_size(&shape, 1)?;
        if size == 1 {
            self.slice(axis, Progression { start: 0, step: step.min(len) as isize, len: count });
        } else if count == 1 || size == step || size == 0 {
            self.slice(axis, Progression::of(0..count * size));
        } else if !self.is_empty() {
            let digit = self.fused(axis);
            self.map.insert(digit, count);
            self.map.couple(digit, digit + 1, step as isize);
            self.map.digits[digit + 1].len = size;
            if step < size && !matches!(self.repeats, Repeats::Maybe) {
                self.repeats = Repeats::Windows;
            }
        }
        self.splice(axis + 1..axis + 1, &[1]);
        self.splice(axis..axis + 2, &[count, size]);
        self.move_axes(&[axis + 1], self.rank() - 1);
        Ok(())
    }

    /// Makes an axis `times` as long.
    pub fn repeat(&mut self, axis: usize, times: usize, what: Repeat) -> Result<()> {
        let mut shape = self.shape.clone();
        shape[axis] = shape[axis].saturating_mul(times);
        checked_size(&shape, 1)?;
        if times > 1 && !self.is_empty() {
            let digits = self.map.digits_of(self.place(axis));
            self.map.insert(if what == Repeat::Axis { digits.start } else { digits.end }, times);
            self.repeats = Repeats::Maybe;
        }
        self.splice(axis..axis + 1, &[shape[axis]]);
        Ok(())
    }

    /// Moves each element `shift` positions along an axis, and those that fall off to the start.
    pub fn roll(&mut self, axis: usize, shift: i128) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let Place { len, inner } = self.place(axis);
        let earlier = self.map.unroll(Place { len, inner });
        let shift = (shift.rem_euclid(len as i128) as usize + earlier) % len;
        if shift > 0 {
            // A roll is a slice of the axis laid twice end to end.
            checked_size(&self.shape, 2)?;
            let digits = self.map.digits_of(Place { len, inner });
            self.map.insert(digits.start, 2);
            self.map.slice(
                Place { len: 2 * len, inner },
                Progression::of(len - shift..2 * len - shift),
            );
        }
        Ok(())
    }

    /// Splits an axis by `radices`, outermost first, and merges the parts in the opposite order.
    pub fn digit_reverse(&mut self, axis: usize, radices: &[usize]) -> Result<()> {
        let len = self.shape[axis];
        if radices.iter().try_fold(1usize, |product, &radix| product.checked_mul(radix))
            != Some(len)
        {
            return Err(Error::Radices { axis, radices: radices.to_vec(), len });
        }
        if !self.is_empty() {
            let marks = std::mem::take(&mut self.marks);
            let radices: Dims<usize> = radices.iter().copied().filter(|&radix| radix > 1).collect();
            let parts = axis..axis + radices.len();
            self.splice(axis..axis + 1, &radices);
            self.move_axes(&parts.clone().rev().collect::<Dims<_>>(), axis);
            self.merge_axes(parts);
            self.marks = marks;
        }
        Ok(())
    }
}

/// The shape that all of `shapes` broadcast to.
pub(crate) fn broadcast_shapes<'a>(
    shapes: impl Iterator<Item = &'a [usize]>,
) -> Option<Dims<usize>> {
    let mut common = Dims::new();
    for shape in shapes {
        common.insert_from_slice(0, &shape[..shape.len().saturating_sub(common.len())]);
        for (to, &len) in common.iter_mut().rev().zip(shape.iter().rev()) {
            if *to == 1 {
                *to = len;
            } else if len != *to && len != 1 {
                return None;
            }
        }
    }
    Some(common)
}

#[inline]
fn is_one_digit_an_axis(shape: &[usize], digits: &[Digit]) -> bool {
    shape.len() == digits.len() && shape.iter().zip(digits).all(|(&len, digit)| digit.len == len)
}
