//! Joining views. Each part is written straight to its place in the result.

use super::memory::Operand;
use super::memory::sealed::Read;
use super::{Array, Destination, DynView, Source, View, transfer};
use crate::internal::{axis_in, check_distinct, check_shape};
use crate::{Element, Error, Integer, Result};

/// Joins views along an axis that they have, into a new array.
///
/// ```
/// use restride::{View, concatenate};
///
/// let m = View::from_slice(&[1, 2, 3, 4], [2, 2])?;
/// let wide = concatenate(&[m.clone(), m.transpose()], 1)?;
/// assert_eq!(wide.as_slice(), [1, 2, 1, 3, 3, 4, 2, 4]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn concatenate<T: Element>(parts: &[View<'_, T>], axis: impl Integer) -> Result<Array<T>> {
    Joined::new(parts.iter().map(DynView::of).collect(), axis)?.to_array()
}

/// Joins views of one shape along a new axis, into a new array.
///
/// ```
/// let (left, right) = (restride::View::from(&[1, 2][..]), restride::View::from(&[3, 4][..]));
/// assert_eq!(restride::stack(&[left, right], -1)?.as_slice(), [1, 3, 2, 4]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn stack<T: Element>(parts: &[View<'_, T>], axis: impl Integer) -> Result<Array<T>> {
    Joined::stacked(parts, axis)?.to_array()
}

/// Like [`concatenate`], into a destination, to whose type the parts are cast. On an error nothing
/// has been written.
pub fn concatenate_into(
    parts: &[impl Source],
    axis: impl Integer,
    destination: &mut impl Destination,
) -> Result<()> {
    Joined::new(parts.iter().map(DynView::of).collect(), axis)?.write(destination.operand_mut())
}

/// Like [`stack`], into a destination, to whose type the parts are cast. On an error nothing has
/// been written.
pub fn stack_into(
    parts: &[impl Source],
    axis: impl Integer,
    destination: &mut impl Destination,
) -> Result<()> {
    Joined::stacked(parts, axis)?.write(destination.operand_mut())
}

/// Parts that are known to fit together.
struct Joined<'a> {
    parts: Vec<DynView<'a>>,
    axis: usize,
    shape: Vec<usize>,
}

impl<'a> Joined<'a> {
    fn new(parts: Vec<DynView<'a>>, axis: impl Integer) -> Result<Self> {
        let first = parts.first().ok_or_else(|| Error::invalid("list of parts", "it is empty"))?;
        let axis = axis_in(axis, first.rank())?;
        let (mut shape, mut total) = (first.shape().to_vec(), 0usize);
        for part in &parts {
            shape[axis] = part.shape().get(axis).copied().unwrap_or(shape[axis]);
            check_shape(&shape, part.shape())?;
            total = total.saturating_add(shape[axis]);
        }
        shape[axis] = total;
        Ok(Self { parts, axis, shape })
    }

    fn stacked(parts: &'a [impl Source], axis: impl Integer) -> Result<Self> {
        let part = |part: &'a _| {
            check_shape(parts[0].operand().chain.shape(), Read::operand(part).chain.shape())?;
            DynView::of(part).insert_axis(axis)
        };
        Self::new(parts.iter().map(part).collect::<Result<_>>()?, axis)
    }

    fn to_array<T: Element>(&self) -> Result<Array<T>> {
        // SAFETY: the parts cover the shape, and writing them reads none of the destination.
        unsafe { Array::written_by(&self.shape, |to| self.write(to)) }
    }

    fn write(&self, to: Operand<'_>) -> Result<()> {
        check_shape(&self.shape, to.chain.shape())?;
        to.check()?;
        self.parts.iter().try_for_each(|part| part.operand().check())?;
        check_distinct(to.chain)?;
        let cast = |part: &DynView<'a>| part.clone().cast(to.chain.source);
        let parts: Vec<_> = self.parts.iter().map(cast).collect::<Result<_>>()?;
        // A part that overlaps the destination could be changed by the writing of any other.
        let overlapping = |part: &DynView<'_>| part.operand().may_overlap(&to);
        let aside = |part| overlapping(part).then(|| transfer::Aside::new(Read::operand(part)));
        let aside: Vec<_> =
            parts.iter().map(|part| aside(part).transpose()).collect::<Result<_>>()?;
        let mut start = 0;
        for (part, aside) in parts.iter().zip(&aside) {
            let end = start + part.shape()[self.axis];
            let chain = &to.chain.clone().take(start..end, self.axis)?;
            let from = aside.as_ref().map_or(part.operand(), Read::operand);
            transfer::copy(from, Operand { chain, ..to })?;
            start = end;
        }
        Ok(())
    }
}
