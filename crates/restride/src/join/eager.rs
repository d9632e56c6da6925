//! Joining views and copying the result at once.

use super::{AnyView, Parts};
use crate::internal::check_distinct;
use crate::{Array, DType, Destination, Element, Integer, Result, Source, View};

/// Joins views along an axis that they have, into a new array. [`AnyView::concatenate`] is lazy.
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
    AnyView::concatenate(parts, axis)?.to_array()
}

/// Joins views of one shape along a new axis, into a new array. [`AnyView::stack`] is lazy.
///
/// ```
/// let (left, right) = (restride::View::from(&[1, 2][..]), restride::View::from(&[3, 4][..]));
/// assert_eq!(restride::stack(&[left, right], -1)?.as_slice(), [1, 3, 2, 4]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn stack<T: Element>(parts: &[View<'_, T>], axis: impl Integer) -> Result<Array<T>> {
    AnyView::stack(parts, axis)?.to_array()
}

/// Like [`concatenate`], into a destination, to whose type the parts are cast. On an error nothing
/// has been written.
pub fn concatenate_into(
    parts: &[impl Source],
    axis: impl Integer,
    destination: &mut impl Destination,
) -> Result<()> {
    write(destination, |dtype| Parts::from_iter(parts).concatenate(axis, Some(dtype)))
}

/// Like [`stack`], into a destination, to whose type the parts are cast. On an error nothing has
/// been written.
pub fn stack_into(
    parts: &[impl Source],
    axis: impl Integer,
    destination: &mut impl Destination,
) -> Result<()> {
    write(destination, |dtype| Parts::from_iter(parts).stack(axis, Some(dtype), None))
}

fn write<'a>(
    to: &mut impl Destination,
    join: impl FnOnce(DType) -> Result<AnyView<'a>>,
) -> Result<()> {
    let to = to.operand_mut();
    let joined = join(to.chain.source)?;
    check_distinct(to.chain)?;
    joined.copy_to(to)
}
