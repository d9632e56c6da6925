//! Reductions whose types are known at compile time.

use half::{bf16, f16};
use num_complex::Complex;

use super::{Reduction, Request};
use crate::layout::Dims;
use crate::{Array, Element, Integer, Result, View};

/// An element that can be reduced: any but an opaque one. Its result types are NumPy's.
pub trait Number: Element {
    /// The type of a sum: `i64` for bools and signed integers, `u64` for unsigned ones, and else
    /// the type itself.
    type Sum: Element;
    /// The type of a mean: `f64` for bools and integers, and else the type itself.
    type Mean: Element;
}

macro_rules! numbers {
    ($($($type:ty),* => $sum:ty, $mean:ty;)*) => {$($(
        impl Number for $type {
            type Sum = $sum;
            type Mean = $mean;
        }
    )*)*};
}

numbers! {
    bool, i8, i16, i32, i64, isize => i64, f64;
    u8, u16, u32, u64, usize => u64, f64;
    f16, bf16, f32, f64, Complex<f32>, Complex<f64> => Self, Self;
}

/// Reductions read the source once, in memory order, and their results do not depend on the number
/// of threads. [`Reduction`] has the rules for each.
impl<T: Number> View<'_, T> {
    /// The sums over the marked axes, or over all if none is marked.
    ///
    /// ```
    /// use restride::{View, ix};
    ///
    /// let m = View::from_slice(&[1u8, 2, 3, 4, 5, 6], [2, 3])?;
    /// assert_eq!(m.sum()?.as_slice(), [21u64]);
    /// assert_eq!(m.sum_over([-1])?.as_slice(), [6, 15]);
    /// assert_eq!(m.index(ix![Mark, 1..])?.sum()?.as_slice(), [7, 9]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn sum(&self) -> Result<Array<T::Sum>> {
        self.sum_over(self.marked_or_all())
    }

    /// The least elements over the marked axes, or over all if none is marked.
    pub fn min(&self) -> Result<Array<T>> {
        self.min_over(self.marked_or_all())
    }

    /// The greatest elements over the marked axes, or over all if none is marked.
    pub fn max(&self) -> Result<Array<T>> {
        self.max_over(self.marked_or_all())
    }

    /// The means over the marked axes, or over all if none is marked.
    pub fn mean(&self) -> Result<Array<T::Mean>> {
        self.mean_over(self.marked_or_all())
    }

    /// The sums over exactly these axes, whichever are marked.
    pub fn sum_over(&self, axes: impl IntoIterator<Item: Integer>) -> Result<Array<T::Sum>> {
        Request::new(&self.inner, Reduction::Sum, axes)?.to_array()
    }

    /// The least elements over exactly these axes, whichever are marked.
    pub fn min_over(&self, axes: impl IntoIterator<Item: Integer>) -> Result<Array<T>> {
        Request::new(&self.inner, Reduction::Min, axes)?.to_array()
    }

    /// The greatest elements over exactly these axes, whichever are marked.
    pub fn max_over(&self, axes: impl IntoIterator<Item: Integer>) -> Result<Array<T>> {
        Request::new(&self.inner, Reduction::Max, axes)?.to_array()
    }

    /// The means over exactly these axes, whichever are marked.
    pub fn mean_over(&self, axes: impl IntoIterator<Item: Integer>) -> Result<Array<T::Mean>> {
        Request::new(&self.inner, Reduction::Mean, axes)?.to_array()
    }

    fn marked_or_all(&self) -> Dims<usize> {
        let marked: Dims<usize> = self.chain().layout.marked().collect();
        if marked.is_empty() { (0..self.rank()).collect() } else { marked }
    }
}

impl Request<'_> {
    fn to_array<R: Element>(&self) -> Result<Array<R>> {
        // SAFETY: `write` checks the type, writes every element and reads none.
        unsafe { Array::written_by(&self.axes.shape, |to| self.write(to)) }
    }
}
