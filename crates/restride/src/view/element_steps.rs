//! The steps that change values. Each makes a view read-only.

use std::sync::Arc;

use super::{Chain, View};
use crate::element::{Factors, Op, can_cast};
use crate::integer::axis_in;
use crate::layout::{Dims, Layout};
use crate::{DType, Element, Error, Integer, Order, Result};

/// The most affine steps in a chain. Every later step moves the factors of each, so without a limit
/// the time to build a chain would grow with the square of its length.
const MOST_AFFINE_STEPS: usize = 1024;

/// A step that changes values, as restride's other crates see it.
#[derive(Clone, Copy, Debug)]
pub enum ElementStep<'a> {
    /// A cast to this type.
    Cast(DType),
    /// An affine step. The lists have one length, which is 1 if all elements are treated alike.
    Affine {
        /// What the elements are multiplied by.
        scales: &'a [f64],
        /// What is added then.
        offsets: &'a [f64],
    },
    /// Any other step.
    Other,
}

impl Chain {
    /// Converts the elements, to NumPy's values wherever NumPy defines them.
    ///
    /// Integers wrap. A float becomes an integer by truncation, saturating, with NaN as zero.
    /// Floats round once, to nearest even. Complex to real is an error.
    pub fn cast(mut self, dtype: DType) -> Result<Self> {
        let from = self.dtype();
        if !can_cast(from, dtype) {
            return Err(Error::Cast { from, to: dtype });
        }
        if from != dtype {
            self.ops.push(Op::Cast(dtype));
        }
        Ok(self)
    }

    /// Negates the imaginary parts. Real elements stay as they are.
    pub fn conj(mut self) -> Result<Self> {
        let dtype = self.dtype();
        if dtype.is_opaque() {
            return Err(Error::UnsupportedType { operation: "conj", dtype });
        }
        if dtype.is_complex() {
            self.ops.push(Op::Conj);
        }
        Ok(self)
    }

    /// Computes `x * scale + offset` on floats. Each list has one value, or one per position of
    /// `axis`, and follows that axis through later steps.
    ///
    /// It multiplies, rounds, adds and rounds, as NumPy does, with the factors in the elements'
    /// type. For 16-bit floats the factors and the arithmetic are `f32`, rounded once at the end.
    /// A chain has at most 1,024 such steps.
    pub fn affine<F: Copy + Into<f64>>(
        mut self,
        scale: &[F],
        offset: &[F],
        axis: impl Integer,
    ) -> Result<Self> {
        let dtype = self.dtype();
        if !dtype.is_float() {
            return Err(Error::UnsupportedType { operation: "affine", dtype });
        }
        if self.layouts_mut().count() > MOST_AFFINE_STEPS {
            let reason = format!("a chain has at most {MOST_AFFINE_STEPS} of them; copy it first");
            return Err(Error::invalid("affine step", reason));
        }
        // An array of rank 0 has no axis to name, and takes one factor as a line of one does.
        let axis = axis_in(axis, self.rank().max(1))?;
        let len = self.shape().get(axis).copied().unwrap_or(1);
        if let Some(given) = [scale.len(), offset.len()].into_iter().find(|&n| n != 1 && n != len) {
            return Err(Error::Factors { axis, given, len });
        }
        let count = if scale.len() == 1 { offset.len() } else { scale.len() };
        let shape: Dims<usize> =
            (0..self.rank()).map(|k| if k == axis { count } else { 1 }).collect();
        let mut numbers = Layout::packed(&shape, 1, Order::C)?;
        numbers.broadcast(self.shape())?;
        let spread = |values: &[F]| values.iter().cycle().take(count).map(|&v| v.into()).collect();
        let factors = Factors { scales: spread(scale), offsets: spread(offset) };
        self.ops.push(Op::Affine(Arc::new(factors), Box::new(numbers)));
        Ok(self)
    }

    /// The steps that change values, in order.
    #[doc(hidden)]
    pub fn element_steps(&self) -> impl Iterator<Item = ElementStep<'_>> {
        self.ops.iter().map(|op| match op {
            Op::Cast(dtype) => ElementStep::Cast(*dtype),
            Op::Affine(factors, _) => {
                ElementStep::Affine { scales: &factors.scales, offsets: &factors.offsets }
            }
            Op::Conj | Op::NanFor(_) => ElementStep::Other,
        })
    }

    /// This chain, with NaN wherever the source has one of `numbers`, which its type must hold.
    /// All other elements come out as before.
    ///
    /// There is no such chain if a step would lose a NaN, or if no float tells one of the numbers
    /// from its neighbours.
    #[doc(hidden)]
    pub fn with_nan_for(&self, numbers: &[f64]) -> Option<Self> {
        let first = match self.ops.first() {
            Some(Op::Cast(dtype)) => *dtype,
            _ => self.source,
        };
        let has_nan = |dtype: DType| dtype.is_float() || dtype.is_complex();
        let loses_nan = |op: &Op| matches!(op, Op::Cast(dtype) if !has_nan(*dtype));
        if !has_nan(first) || self.ops.iter().any(loses_nan) {
            return None;
        }
        let below = |digits: u32| numbers.iter().all(|n| n.abs() < (1u64 << digits) as f64);
        // The comparison takes place in a float that holds every value of the source. None does
        // for 64-bit integers, which must be rounded just as the chain's first cast rounds them.
        let compared = match (self.source.native(), first.native()) {
            (DType::I64 | DType::U64, DType::F32) if below(f32::MANTISSA_DIGITS) => DType::F32,
            (DType::I64 | DType::U64, DType::F64) if below(f64::MANTISSA_DIGITS) => DType::F64,
            (DType::I64 | DType::U64 | DType::C64 | DType::C128, _) => return None,
            (DType::I32 | DType::U32 | DType::F64, _) => DType::F64,
            _ => DType::F32,
        };
        let mut ops = vec![Op::Cast(compared)];
        ops.extend(numbers.iter().map(|&number| Op::NanFor(number)));
        ops.push(Op::Cast(first));
        ops.extend(self.ops.iter().cloned());
        Some(Self { ops, ..self.without_element_work() })
    }
}

/// These steps on a view whose type is known at run time. It needs a `with_chain` that replaces
/// its chain.
macro_rules! element_steps {
    () => {
        /// Converts the elements, by the rules of [`Chain::cast`].
        pub fn cast(self, dtype: $crate::DType) -> Result<Self> {
            self.with_chain(|chain| chain.cast(dtype))
        }

        /// Negates the imaginary parts. Real elements stay as they are.
        pub fn conj(self) -> Result<Self> {
            self.with_chain(Chain::conj)
        }

        /// Computes `x * scale + offset` on floats, by the rules of [`Chain::affine`].
        pub fn affine<F: Copy + Into<f64>>(
            self,
            scale: &[F],
            offset: &[F],
            axis: impl Integer,
        ) -> Result<Self> {
            self.with_chain(|chain| chain.affine(scale, offset, axis))
        }
    };
}

pub(crate) use element_steps;

impl<'a, T: Element> View<'a, T> {
    /// Converts the elements, by the rules of [`Chain::cast`]. A cast that is not defined does not
    /// compile:
    ///
    /// ```compile_fail,E0080
    /// let data = [restride::Complex::new(1.0f32, 2.0)];
    /// restride::View::from(&data[..]).cast::<f32>();
    /// ```
    pub fn cast<U: Element>(self) -> View<'a, U> {
        const { assert!(can_cast(T::DTYPE, U::DTYPE), "this cast is not defined") };
        View::wrap(self.inner.cast(U::DTYPE).expect("the cast was checked as it compiled"))
    }

    /// Negates the imaginary parts. Real elements stay as they are.
    pub fn conj(self) -> Self {
        const { assert!(!T::DTYPE.is_opaque(), "an opaque element has no conjugate") };
        Self::wrap(self.inner.conj().expect("the type was checked as it compiled"))
    }

    /// Computes `x * scale + offset` on floats, by the rules of [`Chain::affine`].
    ///
    /// ```
    /// let bgr = restride::View::from_slice(&[10u8, 20, 30], [1, 1, 3])?;
    /// let tensor = bgr.flip(2)?.permute([2, 0, 1])?.cast::<f32>();
    /// let tensor = tensor.affine(&[1.0, 0.5, 0.25], &[-1.0], 0)?;
    /// assert_eq!(tensor.to_vec()?, [29.0, 9.0, 1.5]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn affine<F: Copy + Into<f64>>(
        self,
        scale: &[F],
        offset: &[F],
        axis: impl Integer,
    ) -> Result<Self> {
        self.inner.affine(scale, offset, axis).map(Self::wrap)
    }
}
