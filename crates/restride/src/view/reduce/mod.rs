//! Sums, extremes and means over some axes of a view.
//!
//! `order` puts the view's digits in memory order, `tiling` cuts that order into tiles, and `run`
//! combines the tiles in a tree whose shape does not depend on the threads. `rules` says what each
//! reduction does to each type, and `typed` is the face that [`View`](super::View) shows.
//! `slabs` reduces joins and files a part at a time.

pub(crate) mod order;
mod rules;
mod run;
mod slabs;
mod tiling;
mod typed;

pub use self::typed::Number;
use super::memory::Operand;
use super::{Destination, DynView};
use crate::element::Primitive;
use crate::internal::{axes_in, check_dtype, check_shape};
use crate::layout::Dims;
use crate::{Chain, DType, Error, Integer, Result};

/// A way to combine the elements along some axes into one, with NumPy's rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// The total, and zero for no elements. Integers and bools add in 64 bits, and wrap. Floats add
    /// pairwise along every axis, the narrower ones in `f32`.
    Sum,
    /// The least element, or a NaN if there is one. Complex numbers compare by their real parts
    /// first. It is an error if there are no elements to compare.
    Min,
    /// The greatest element, by the rules of `Min`.
    Max,
    /// The total over the count, and NaN for no elements. Integers and bools add in `f64`.
    Mean,
}

impl Reduction {
    /// The type of the results, in this machine's byte order. An opaque type has none.
    ///
    /// ```
    /// use restride::{DType, Reduction};
    ///
    /// assert_eq!(Reduction::Sum.dtype(DType::U8)?, DType::U64);
    /// assert_eq!(Reduction::Mean.dtype(DType::U8)?, DType::F64);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn dtype(self, input: DType) -> Result<DType> {
        use Primitive::*;
        Ok(match (self, input.kind()) {
            (_, F8E8M0 | Opaque) => {
                return Err(Error::UnsupportedType { operation: self.name(), dtype: input });
            }
            (Self::Sum, Bool | I8 | I16 | I32) => DType::I64,
            (Self::Sum, U8 | U16 | U32) => DType::U64,
            (Self::Mean, kind) if kind == Bool || input.is_integer() => DType::F64,
            _ => input.native(),
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Min => "min",
            Self::Max => "max",
            Self::Mean => "mean",
        }
    }
}

impl DynView<'_> {
    /// Reduces `axes`, into a destination that has this view's shape without them and the type that
    /// [`Reduction::dtype`] gives. An empty list reduces nothing.
    ///
    /// The source is read once, in memory order, and the results do not depend on the number of
    /// threads. On an error nothing has been written.
    ///
    /// ```
    /// use restride::{Array, Reduction, View};
    ///
    /// let m = View::from_slice(&[1u8, 2, 3, 4, 5, 6], [2, 3])?.into_dyn();
    /// let mut sums = Array::<u64>::zeros([3])?;
    /// m.reduce_into(Reduction::Sum, [0], &mut sums)?;
    /// assert_eq!(sums.as_slice(), [5, 7, 9]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn reduce_into(
        &self,
        reduction: Reduction,
        axes: impl IntoIterator<Item: Integer>,
        destination: &mut impl Destination,
    ) -> Result<()> {
        Request::new(self, reduction, axes)?.write(destination.operand_mut())
    }
}

/// The axes of a reduction, once they have been checked.
pub(crate) struct Axes {
    /// Whether each axis of the source is reduced.
    reduced: Dims<bool>,
    /// The shape of the results.
    pub shape: Dims<usize>,
    /// How many elements go into each result.
    pub count: usize,
}

impl Axes {
    pub fn new(
        source: &Chain,
        reduction: Reduction,
        axes: impl IntoIterator<Item: Integer>,
    ) -> Result<Self> {
        let (mut reduced, mut count) = (Dims::from_elem(false, source.rank()), 1);
        for axis in axes_in::<Dims<_>>(axes, source.rank())? {
            reduced[axis] = true;
            count *= source.shape()[axis];
            if count == 0 && matches!(reduction, Reduction::Min | Reduction::Max) {
                let reason = format_args!("axis {axis} is empty, so there is nothing to compare");
                return Err(Error::invalid(reduction.name(), reason));
            }
        }
        let kept = source.shape().iter().zip(&reduced).filter(|&(_, &reduced)| !reduced);
        let shape = kept.map(|(&len, _)| len).collect();
        Ok(Self { reduced, shape, count })
    }
}

struct Request<'a> {
    source: &'a DynView<'a>,
    reduction: Reduction,
    axes: Axes,
}

impl<'a> Request<'a> {
    fn new(
        source: &'a DynView<'a>,
        reduction: Reduction,
        axes: impl IntoIterator<Item: Integer>,
    ) -> Result<Self> {
        Ok(Self { source, reduction, axes: Axes::new(&source.chain, reduction, axes)? })
    }

    /// Writes every element of `to`, and reads none.
    fn write(&self, to: Operand<'_>) -> Result<()> {
        let dtype = self.reduction.dtype(self.source.dtype())?;
        check_shape(&self.axes.shape, to.chain.shape())?;
        check_dtype(dtype, to.chain.source)?;
        self.source.chain.fetch()?;
        rules::dispatch(self, to)
    }
}
