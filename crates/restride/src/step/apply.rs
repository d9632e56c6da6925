//! What each step does, in terms of the methods that every view has.

use std::iter;

use super::Step;
use crate::internal::{axes_in, axis_in};
use crate::layout::{Dims, check_rank};
use crate::{AnyView, Chain, DType, Error, Index, Result};

/// From this many repeats of each position on, a part of a join takes less memory than its entries in
/// a table.
const WORTH_A_PART: usize = 128;

impl Chain {
    /// Takes a step. It is an error if that [needs a view](Step::needs_a_view).
    #[inline]
    pub fn apply(self, step: &Step) -> Result<Self> {
        // These two are most of all steps, and show in a tiny copy.
        match step {
            Step::Index(key) => self.numpy_index(key),
            Step::Transpose(Some(axes)) => self.permute(axes),
            Step::Transpose(None) => Ok(self.transpose()),
            _ => self.apply_other(step),
        }
    }

    fn apply_other(self, step: &Step) -> Result<Self> {
        let rank = self.rank();
        let or_all = |axes: &Option<Vec<isize>>| match axes {
            Some(axes) => axes_in::<Dims<_>>(axes, rank),
            None => Ok((0..rank).collect()),
        };
        match step {
            Step::Index(_) | Step::Transpose(_) => self.apply(step),
            Step::Oindex(key) => self.oindex(key),
            Step::Flat(index) => self.flat(index),
            Step::Take { index, axis } => self.flat_without(*axis)?.take(index, axis.unwrap_or(0)),
            Step::TakeAlongAxis { index, axis } => {
                self.flat_without(*axis)?.take_along_axis(index, axis.unwrap_or(0))
            }
            Step::SwapAxes(a, b) => self.swap_axes(a, b),
            Step::MoveAxis { from, to } => self.move_axes(from, to),
            Step::Reshape { shape, order } => self.reshape_in(shape, *order),
            Step::Squeeze(named) => {
                let mut axes = or_all(named)?;
                axes.retain(|&mut axis| named.is_some() || self.shape()[axis] == 1);
                axes.sort_unstable();
                axes.iter().rev().try_fold(self, Self::squeeze)
            }
            Step::ExpandDims(places) => {
                check_rank(rank + places.len())?;
                let mut places: Dims<usize> = axes_in(places, rank + places.len())?;
                places.sort_unstable();
                places.iter().try_fold(self, Self::insert_axis)
            }
            Step::Flip(axes) => or_all(axes)?.iter().try_fold(self, Self::flip),
            Step::Roll { shifts, axes: None } => {
                let (shape, total) = (self.shape().to_vec(), shifts.iter().map(|&by| by as i128));
                self.reshape([-1])?.roll(total.sum::<i128>(), 0)?.reshape(shape)
            }
            Step::Roll { shifts, axes: Some(axes) } => {
                let count = common_len("roll", "shifts and axes", [shifts.len(), axes.len()])?;
                let mut rolls = shifts.iter().cycle().zip(axes.iter().cycle()).take(count);
                rolls.try_fold(self, |chain, (shift, axis)| chain.roll(shift, axis))
            }
            Step::Rot90 { turns, axes: [a, b] } => self.rot90(turns, a, b),
            Step::FftShift(axes) | Step::IfftShift(axes) => {
                let shift =
                    if let Step::FftShift(_) = step { Self::fftshift } else { Self::ifftshift };
                // As in NumPy, an axis that is named twice is shifted twice.
                axes.clone()
                    .unwrap_or_else(|| (0..rank as isize).collect())
                    .into_iter()
                    .try_fold(self, shift)
            }
            Step::Diagonal { offset, axes: [a, b] } => self.diagonal(offset, a, b),
            Step::Rearrange { pattern, sizes } => {
                let sizes: Dims<_> = sizes.iter().map(|(name, len)| (&**name, *len)).collect();
                self.rearrange(pattern, &sizes)
            }
            Step::DigitReverse { radices, axis } => self.digit_reverse(radices, axis),
            Step::Broadcast(shape) => self.broadcast(shape),
            Step::Windows { sizes, axes, steps } => {
                if [sizes.len(), steps.len()].iter().any(|&len| len != 1 && len != axes.len()) {
                    let reason =
                        "give an axis for each size and each step, or one size or step for all";
                    return Err(Error::invalid("windows", reason));
                }
                let mut each = axes.iter().zip(sizes.iter().cycle().zip(steps.iter().cycle()));
                each.try_fold(self, |chain, (axis, (&size, &step))| {
                    chain.windows_by(size, step, axis_in(axis, rank)?)
                })
            }
            Step::Tile(times) => self.tile(times),
            Step::Repeat { counts, axis } => {
                let (chain, axis) = (self.flat_without(*axis)?, axis.unwrap_or(0));
                match counts[..] {
                    [count] => chain.repeat(count, axis),
                    _ => chain.repeat_each(counts, axis),
                }
            }
            Step::Pad { .. }
            | Step::View(_)
            | Step::Real
            | Step::Imag
            | Step::Unpack { .. }
            | Step::Pack(_) => {
                Err(Error::invalid(step.call().name, "a chain has no source for it; a view has"))
            }
            Step::Clip { min, max } => self.clip(min.clone(), max.clone()),
            Step::Round(decimals) => self.round_to(*decimals),
            Step::Cast(dtype) => self.cast(*dtype),
            Step::Conj => self.conj(),
            Step::Affine { scales, offsets, axis } => {
                if axis.is_none() && (scales.len(), offsets.len()) != (1, 1) {
                    return Err(Error::invalid(
                        "affine",
                        "it needs an axis, unless its factors are scalars",
                    ));
                }
                self.affine(scales, offsets, axis.unwrap_or(0))
            }
        }
    }

    /// With no axis, NumPy's functions work on the elements in row-major order.
    fn flat_without(self, axis: Option<isize>) -> Result<Self> {
        if axis.is_some() { Ok(self) } else { self.reshape([-1]) }
    }

    fn move_axes(self, from: &[isize], to: &[isize]) -> Result<Self> {
        let rank = self.rank();
        let (from, to): (Dims<usize>, Dims<usize>) = (axes_in(from, rank)?, axes_in(to, rank)?);
        if from.len() != to.len() {
            return Err(Error::invalid(
                "moveaxis",
                "source and destination must name as many axes",
            ));
        }
        let mut others = (0..rank).filter(|axis| !from.contains(axis));
        let moved = |place| to.iter().position(|&to| to == place).map(|which| from[which]);
        self.permute((0..rank).filter_map(|place| moved(place).or_else(|| others.next())))
    }

    /// The length of an axis after each position has been repeated by its own count.
    fn repeated_len(&self, counts: &[usize], axis: isize) -> Result<usize> {
        let axis = axis_in(axis, self.rank())?;
        let len = self.shape()[axis];
        if counts.len() != len {
            let reason =
                format_args!("{} counts given for axis {axis} of length {len}", counts.len());
            return Err(Error::invalid("repeat", reason));
        }
        Ok(counts.iter().copied().fold(0, usize::saturating_add))
    }

    fn repeat_each(self, counts: &[usize], axis: isize) -> Result<Self> {
        let total = self.repeated_len(counts, axis)?;
        let mut positions =
            (0..).zip(counts).flat_map(|(at, &count)| iter::repeat_n::<i64>(at, count));
        let index = Index::from_chunks(DType::I64, [total], |_, bytes| {
            let entries = bytes.as_chunks_mut().0.iter_mut();
            entries.zip(&mut positions).for_each(|(entry, at)| *entry = at.to_ne_bytes());
            Ok::<_, Error>(())
        })?;
        self.take(index, axis)
    }
}

/// The length that lists broadcast to.
fn common_len(step: &str, lists: &str, lens: [usize; 2]) -> Result<usize> {
    match lens {
        [1, len] | [len, 1] => Ok(len),
        [a, b] if a == b => Ok(a),
        _ => Err(Error::invalid(step, format_args!("its {lists} do not broadcast together"))),
    }
}

impl AnyView<'_> {
    /// Takes a step.
    #[inline]
    pub fn apply(self, step: &Step) -> Result<Self> {
        match step {
            Step::Pad { widths, mode } => self.pad(widths, mode.clone()),
            Step::View(dtype) => self.view_as(*dtype),
            Step::Real => self.real(),
            Step::Imag => self.imag(),
            Step::Unpack { bits, signed } => self.unpack(*bits, *signed),
            Step::Pack(bits) => self.pack(*bits),
            Step::Repeat { counts, axis } if counts.len() > 1 => {
                let (view, axis) =
                    (self.with_chain(|it| it.flat_without(*axis))?, axis.unwrap_or(0));
                if view.chain().repeated_len(counts, axis)? / counts.len() < WORTH_A_PART {
                    return view.with_chain(|chain| chain.repeat_each(counts, axis));
                }
                let part = |(at, &count): (usize, _)| {
                    view.clone().take(at..=at, axis)?.repeat(count, axis)
                };
                Self::concatenate(
                    counts.iter().enumerate().map(part).collect::<Result<Vec<_>>>()?,
                    axis,
                )
            }
            _ => self.with_chain(|chain| chain.apply(step)),
        }
    }
}
