//! Layouts whose lengths and strides are compile-time constants, for the small blocks inside a
//! kernel.
//!
//! A descriptor is a type. It nests one [`Packed`] or [`Strided`] for each axis, outermost first,
//! to any rank. [`for_each`] over two of them compiles to plain nested loops with constant
//! bounds: there is no plan, no allocation and no bounds check on each element.
//!
//! ```
//! use restride::descriptor::{Packed, Strided, for_each};
//!
//! type Tile = Strided<2, 4, Packed<3>>; // 2×3, in rows that start 4 elements apart
//! type Columns = Strided<2, 1, Strided<3, 2>>; // 2×3, column-major
//!
//! let image = [1u8, 2, 3, 0, 4, 5, 6, 0];
//! let mut block = [0.0; 6];
//! for_each::<Tile, Columns, _, _>(&image, &mut block, |src, dst| *dst = f32::from(*src))?;
//! assert_eq!(block, [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
//! # Ok::<(), restride::Error>(())
//! ```

use std::marker::PhantomData;

use self::sealed::Nest;
use crate::{Error, Result};

/// A layout that is known at compile time: a [`Packed`] or [`Strided`] axis, or `()` for the
/// single element inside the last axis.
pub trait Descriptor: sealed::Nest {
    /// The lengths without the strides, as a packed descriptor.
    type Shape: Descriptor;

    /// How many elements a slice needs to hold this layout, gaps included. A span that overflows
    /// an `isize` fails to compile.
    const SPAN: usize;
}

/// An axis of length `LEN`, along which blocks of `Inner` follow each other with no gap.
///
/// `Packed<2, Packed<3>>` is a row-major 2×3 matrix.
#[derive(Clone, Copy, Debug)]
pub struct Packed<const LEN: usize, Inner = ()>(PhantomData<Inner>);

/// An axis of length `LEN`, along which blocks of `Inner` lie `STRIDE` elements apart.
///
/// A stride of zero broadcasts. A negative one flips the axis: its last block comes first in the
/// slice, so every layout lies in `0..SPAN`.
#[derive(Clone, Copy, Debug)]
pub struct Strided<const LEN: usize, const STRIDE: isize, Inner = ()>(PhantomData<Inner>);

/// Calls `f(&src, &mut dst)` at each position, in row-major order, with `src` laid out as `Src`
/// and `dst` as `Dst`.
///
/// `Dst` may reach an element more than once, so a stride of zero accumulates:
///
/// ```
/// # use restride::descriptor::{Packed, Strided, for_each};
/// type Matrix = Packed<2, Packed<3>>;
/// type RowSums = Packed<2, Strided<3, 0>>;
/// let mut sums = [0; 2];
/// for_each::<Matrix, RowSums, _, _>(&[1, 2, 3, 4, 5, 6], &mut sums, |src, dst| *dst += src)?;
/// assert_eq!(sums, [6, 15]);
/// # Ok::<(), restride::Error>(())
/// ```
///
/// Descriptors whose lengths differ do not compile:
///
/// ```compile_fail,E0271
/// # use restride::descriptor::{Packed, Strided, for_each};
/// type Matrix = Packed<2, Packed<3>>;
/// type RowSums = Packed<2, Strided<4, 0>>;
/// let mut sums = [0; 2];
/// for_each::<Matrix, RowSums, _, _>(&[1, 2, 3, 4, 5, 6], &mut sums, |src, dst| *dst += src)?;
/// # Ok::<(), restride::Error>(())
/// ```
///
/// # Errors
///
/// If a slice is shorter than its descriptor's [`SPAN`](Descriptor::SPAN). `f` is then not called.
#[inline(always)]
pub fn for_each<Src, Dst, T, U>(
    src: &[T],
    dst: &mut [U],
    mut f: impl FnMut(&T, &mut U),
) -> Result<()>
where
    Src: Descriptor,
    Dst: Descriptor<Shape = Src::Shape>,
{
    if src.len() < Src::SPAN {
        return Err(too_short("source", src.len(), Src::SPAN));
    }
    if dst.len() < Dst::SPAN {
        return Err(too_short("destination", dst.len(), Dst::SPAN));
    }
    // Without elements there is no span for the outer axes to stay within.
    if Src::SPAN > 0 {
        Src::visit::<Dst, T, U>(&src[..Src::SPAN], &mut dst[..Dst::SPAN], &mut f);
    }
    Ok(())
}

#[cold]
fn too_short(side: &str, len: usize, span: usize) -> Error {
    Error::invalid(side, format_args!("its descriptor spans {span} elements, but it has {len}"))
}

mod sealed {
    use super::Descriptor;

    /// The outermost axis of a descriptor, and what lies inside it.
    pub trait Nest {
        type Inner: Descriptor;
        const LEN: usize;
        const STRIDE: isize;

        /// Where the block at `position` starts. Incrementing an offset instead gains nothing: with
        /// constant strides, the compiler turns these products into constants or additions itself.
        #[inline(always)]
        fn start(position: usize) -> usize {
            let steps = if Self::STRIDE < 0 { Self::LEN - 1 - position } else { position };
            steps * Self::STRIDE.unsigned_abs()
        }

        /// Visits two blocks of one shape, each a slice of exactly its span. Narrowing the slices
        /// at every axis leaves each bounds check with one loop counter and constants, which the
        /// compiler can decide.
        #[inline(always)]
        fn visit<Dst: Nest, T, U>(src: &[T], dst: &mut [U], f: &mut impl FnMut(&T, &mut U)) {
            for position in 0..Self::LEN {
                let src = &src[Self::start(position)..][..Self::Inner::SPAN];
                let dst = &mut dst[Dst::start(position)..][..Dst::Inner::SPAN];
                Self::Inner::visit::<Dst::Inner, T, U>(src, dst, f);
            }
        }
    }
}

const fn span<Axis: Nest>() -> usize {
    if Axis::LEN == 0 || Axis::Inner::SPAN == 0 {
        return 0;
    }
    let last = (Axis::LEN - 1).saturating_mul(Axis::STRIDE.unsigned_abs());
    let span = last.saturating_add(Axis::Inner::SPAN);
    assert!(span <= isize::MAX as usize, "the descriptor is too large to address");
    span
}

impl Descriptor for () {
    type Shape = ();
    const SPAN: usize = 1;
}

impl Nest for () {
    type Inner = ();
    const LEN: usize = 1;
    const STRIDE: isize = 0;

    #[inline(always)]
    fn visit<Dst: Nest, T, U>(src: &[T], dst: &mut [U], f: &mut impl FnMut(&T, &mut U)) {
        f(&src[0], &mut dst[0]);
    }
}

impl<const LEN: usize, Inner: Descriptor> Descriptor for Packed<LEN, Inner> {
    type Shape = Packed<LEN, Inner::Shape>;
    const SPAN: usize = span::<Self>();
}

impl<const LEN: usize, Inner: Descriptor> Nest for Packed<LEN, Inner> {
    type Inner = Inner;
    const LEN: usize = LEN;
    const STRIDE: isize = Inner::SPAN as isize;
}

impl<const LEN: usize, const STRIDE: isize, Inner: Descriptor> Descriptor
    for Strided<LEN, STRIDE, Inner>
{
    type Shape = Packed<LEN, Inner::Shape>;
    const SPAN: usize = span::<Self>();
}

impl<const LEN: usize, const STRIDE: isize, Inner: Descriptor> Nest
    for Strided<LEN, STRIDE, Inner>
{
    type Inner = Inner;
    const LEN: usize = LEN;
    const STRIDE: isize = STRIDE;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Order, cursor::Cursor};

    /// The source and destination offsets, in the order visited, on slices of exactly the spans.
    fn visits<Src: Descriptor, Dst: Descriptor<Shape = Src::Shape>>() -> Vec<[isize; 2]> {
        let src = Vec::from_iter(0..Src::SPAN as isize);
        let mut dst = Vec::from_iter(0..Dst::SPAN as isize);
        let mut visits = Vec::new();
        for_each::<Src, Dst, _, _>(&src, &mut dst, |src, dst| visits.push([*src, *dst])).unwrap();
        visits
    }

    #[test]
    fn permutes_a_block() {
        type Src = Packed<2, Packed<3, Packed<4, Packed<4>>>>;
        type Dst = Strided<2, 48, Strided<3, 1, Strided<4, 12, Strided<4, 3>>>>;
        let cursor = Cursor::new([2, 3, 4, 4], [[48, 16, 4, 1], [48, 1, 12, 3]], Order::C).unwrap();
        assert_eq!(visits::<Src, Dst>(), Vec::from_iter(cursor));
        assert_eq!([Src::SPAN, Dst::SPAN], [96; 2]);
    }

    #[test]
    fn mixes_packed_and_strided_axes_at_rank_seven() {
        type Inner = Packed<2, Packed<3, Packed<2>>>;
        type Src = Packed<2, Strided<3, 30, Packed<1, Strided<2, 13, Inner>>>>;
        type Dst = Strided<2, 0, Packed<3, Strided<1, 999, Packed<2, Inner>>>>;
        let strides = [[85, 30, 25, 13, 6, 2, 1], [0, 24, 999, 12, 6, 2, 1]];
        let cursor = Cursor::new([2, 3, 1, 2, 2, 3, 2], strides, Order::C).unwrap();
        assert_eq!(visits::<Src, Dst>(), Vec::from_iter(cursor));
        assert_eq!([Src::SPAN, Dst::SPAN], [170, 72]);
    }

    #[test]
    fn negative_strides_flip() {
        let visits = visits::<Strided<2, -3, Packed<2>>, Packed<2, Strided<2, -1>>>();
        assert_eq!(visits, [[3, 1], [4, 0], [0, 3], [1, 2]]);
    }

    #[test]
    fn visits_one_element_or_none() {
        assert_eq!(visits::<(), ()>(), [[0, 0]]);
        assert!(visits::<Strided<3, 5, Packed<0>>, Packed<3, Strided<0, -1>>>().is_empty());
    }

    #[test]
    fn short_slices_are_errors() {
        let refusal = |src: &[u8], dst: &mut [u8]| {
            let result = for_each::<Packed<3>, Strided<3, 2>, _, _>(src, dst, |_, _| panic!());
            result.unwrap_err().to_string()
        };
        let source = "invalid source: its descriptor spans 3 elements, but it has 2";
        assert_eq!(refusal(&[0; 2], &mut [0; 5]), source);
        let destination = "invalid destination: its descriptor spans 5 elements, but it has 4";
        assert_eq!(refusal(&[0; 3], &mut [0; 4]), destination);
    }
}
