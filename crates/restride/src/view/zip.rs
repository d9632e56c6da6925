//! The caller's own function on every element, with the planner's tiling and threads.

use std::ops::{Add, Mul};

use super::memory::sealed::{Read, Write};
use super::{Array, View, ViewMut, transfer};
use crate::cpu::{producing, updating};
use crate::{Element, Result};

impl<T: Element> View<'_, T> {
    /// A new array of `f` of each element.
    ///
    /// Like the other functions here, `f` runs on several threads and in no set order, inside loops
    /// over contiguous runs that the compiler can vectorise. If it panics, so does the call.
    ///
    /// ```
    /// let m = restride::View::from_slice(&[1, 2, 3, 4], [2, 2])?;
    /// assert_eq!(m.transpose().map(|x| x > 2)?.as_slice(), [false, true, false, true]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn map<U: Element>(&self, f: impl Fn(T) -> U + Sync) -> Result<Array<U>> {
        let function = producing(f);
        // SAFETY: a producing function writes every element, and reads none of the destination.
        unsafe {
            Array::written_by(self.shape(), |to| transfer::apply(&[self.operand()], to, &function))
        }
    }

    /// Calls `f(&source, &mut destination)` at every coordinate of two views of one shape.
    ///
    /// ```
    /// use restride::{Array, View};
    ///
    /// let a = View::from_slice(&[1, 2, 3, 4], [2, 2])?;
    /// let mut sum = a.to_array()?;
    /// a.transpose().zip(&mut sum.view_mut(), |a, sum| *sum += a)?;
    /// assert_eq!(sum.as_slice(), [2, 5, 5, 8]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn zip<U: Element>(
        &self,
        destination: &mut ViewMut<'_, U>,
        f: impl Fn(&T, &mut U) + Sync,
    ) -> Result<()> {
        let function = updating(move |a: T, _: [u8; 0], to: &mut U| f(&a, to));
        transfer::apply(&[self.operand()], destination.operand_mut(), &function)
    }

    /// Calls `f(&source, &other, &mut destination)` at every coordinate of three views of one shape.
    pub fn zip3<B: Element, U: Element>(
        &self,
        other: &View<'_, B>,
        destination: &mut ViewMut<'_, U>,
        f: impl Fn(&T, &B, &mut U) + Sync,
    ) -> Result<()> {
        // The tiles follow the first source, so that is the one that has more need of them.
        let (this, other, to) = (self.operand(), other.operand(), destination.operand_mut());
        if this.chain.layout.runs_with(&to.chain.layout) {
            transfer::apply(&[other, this], to, &updating(|b: B, a: T, to: &mut U| f(&a, &b, to)))
        } else {
            transfer::apply(&[this, other], to, &updating(|a: T, b: B, to: &mut U| f(&a, &b, to)))
        }
    }

    /// Computes `destination = alpha * self + beta * destination`, on real or complex floats. If
    /// `beta` is zero the destination is not read, so a NaN in it does not spread.
    pub fn axpby(&self, alpha: T, beta: T, destination: &mut ViewMut<'_, T>) -> Result<()>
    where
        T: Add<Output = T> + Mul<Output = T> + PartialEq + Default,
    {
        const { assert!(T::DTYPE.is_float() || T::DTYPE.is_complex(), "axpby needs floats") };
        if beta == T::default() {
            let function = producing(move |x: T| alpha * x);
            transfer::apply(&[self.operand()], destination.operand_mut(), &function)
        } else {
            self.zip(destination, move |&x, y| *y = alpha * x + beta * *y)
        }
    }
}
