//! The steps that change values. Each makes a view read-only.

use super::operands::{Listed, everywhere};
use super::{Chain, View};
use crate::buffer::Numbers;
use crate::element::{Op, Rule, can_cast};
use crate::integer::axis_in;
use crate::layout::{Dims, Layout};
use crate::{Constant, DType, DynView, Element, Error, Integer, Order, Result};

/// A step that changes values, as restride's other crates see it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ElementStep {
    /// A cast to this type.
    Cast(DType),
    /// An affine step, with its scale and its offset if all elements have the same.
    Affine(Option<[f64; 2]>),
    /// Any other step that changes real numbers, such as a clip.
    Nonlinear,
    /// A step that leaves them as they are, or makes missing ones NaN.
    Other,
}

impl Chain {
    /// Converts the elements, to NumPy's values wherever NumPy defines them.
    ///
    /// Integers wrap. A float becomes an integer by truncation, saturating, with NaN as zero.
    /// Floats round once, to nearest even. Complex to real is an error. Beyond its largest value,
    /// `float8_e4m3fn` gives NaN, and the other floats infinity.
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
    /// type. For floats of 8 and 16 bits the factors and the arithmetic are `f32`, rounded once at the end.
    /// A chain has at most 1,024 such steps.
    pub fn affine<F: Copy + Into<f64>>(
        self,
        scale: &[F],
        offset: &[F],
        axis: impl Integer,
    ) -> Result<Self> {
        let dtype = Rule::Affine.computed_in(self.dtype())?;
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
        let listed = |values: &[F], numbers| {
            let values: Dims<f64> = values.iter().cycle().take(count).map(|&v| v.into()).collect();
            Listed::of_floats(&values, dtype, numbers)
        };
        self.with_operands(
            Rule::Affine,
            [listed(scale, numbers.clone())?, listed(offset, numbers)?],
        )
    }

    /// Limits real numbers to a range, as NumPy's `clip` does: `min(max(x, min), max)`. A NaN stays one.
    ///
    /// A bound of integers must be a whole number. One that lies beyond their type limits nothing.
    pub fn clip(self, min: Option<Constant>, max: Option<Constant>) -> Result<Self> {
        let dtype = Rule::Clip.computed_in(self.dtype())?;
        let listed = |bound: Option<Constant>, none: f64| {
            let bound = bound.map(|bound| bound.as_bound(dtype, none)).transpose()?.flatten();
            let Some((own, bytes)) = bound.as_ref().and_then(Constant::element) else {
                return Listed::of_float(none, dtype, self.shape());
            };
            let list = Numbers::copied(DynView::new(bytes, Self::new(own, [], Order::C)?)?)?;
            Listed::new(list, everywhere(self.shape())?)
        };
        let [least, most] = Rule::Clip.neutral();
        let bounds = [listed(min, least)?, listed(max, most)?];
        self.with_operands(Rule::Clip, bounds)
    }

    /// Rounds floats to the nearest whole number, and a half to the even one. Integers stay as they are.
    pub fn round(self) -> Result<Self> {
        self.round_to(0)
    }

    /// Rounds to so many decimals, which may be negative, as NumPy's `round` does: it scales by a power of
    /// ten, rounds, and scales back. Complex numbers take only zero decimals.
    pub fn round_to(self, decimals: i32) -> Result<Self> {
        let dtype = self.dtype();
        let is_whole = dtype.is_integer() || dtype == DType::BOOL;
        match decimals {
            _ if !dtype.takes_results() => {
                return Err(Error::UnsupportedType { operation: "round", dtype });
            }
            _ if dtype.is_complex() && decimals != 0 => {
                return Err(Error::UnsupportedType { operation: "rounding to decimals", dtype });
            }
            0.. if is_whole => return Ok(self),
            _ if is_whole => return self.cast(DType::F64)?.round_to(decimals)?.cast(dtype),
            0 => return Ok(self.then(Op::Round)),
            _ => {}
        }
        // NumPy multiplies the power out in float64, and rounds it to the elements' type.
        let power = (0..decimals.unsigned_abs().min(400)).fold(1.0, |power, _| power * 10.0);
        let power = View::<f64>::scalar(&power).into_dyn().cast(dtype)?.cast(DType::F64)?;
        let power = power.into_typed::<f64>()?.get([0usize; 0])?;
        let by = |chain: Self, rule: Rule| {
            let [a, b] = [power, rule.neutral()[1]]
                .map(|it| Listed::of_float(it, dtype.widened(), chain.shape()));
            chain.with_operands(rule, [a?, b?])
        };
        let [there, back] =
            if decimals > 0 { [Rule::Affine, Rule::Divide] } else { [Rule::Divide, Rule::Affine] };
        by(by(self, there)?.then(Op::Round), back)
    }

    /// The steps that change values, in order.
    #[doc(hidden)]
    pub fn element_steps(&self) -> impl Iterator<Item = ElementStep> {
        self.ops.iter().map(|op| match op {
            Op::Cast(dtype) => ElementStep::Cast(*dtype),
            Op::With(operands, _) if operands.rule == Rule::Affine => {
                ElementStep::Affine(operands.uniform)
            }
            Op::With(..) | Op::Round | Op::Unpack { .. } | Op::Pack(_) => ElementStep::Nonlinear,
            Op::Conj | Op::NanFor(_) => ElementStep::Other,
        })
    }

    /// This chain, followed by another's element work. There is none if that differs from position to
    /// position, or takes another type than this gives, unless it starts with a cast.
    #[doc(hidden)]
    pub fn with_work_of(mut self, other: &Self) -> Option<Self> {
        let starts_alike = self.dtype().native() == other.source.native();
        if !starts_alike && other.ops.first().is_some_and(|op| !matches!(op, Op::Cast(_))) {
            return None;
        }
        let numbers = everywhere(self.shape()).ok()?;
        for op in &other.ops {
            self = match op {
                Op::Cast(dtype) => self.cast(*dtype).ok()?,
                _ if op.operands().is_some_and(|(own, _)| own.uniform.is_none()) => return None,
                _ => self.then(op.renumbered(|| numbers.clone())),
            };
        }
        Some(self)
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

        /// Limits real numbers to a range, by the rules of [`Chain::clip`].
        pub fn clip(
            self,
            min: Option<$crate::Constant>,
            max: Option<$crate::Constant>,
        ) -> Result<Self> {
            self.with_chain(|chain| chain.clip(min, max))
        }

        /// Rounds floats to the nearest whole number, and a half to the even one.
        pub fn round(self) -> Result<Self> {
            self.with_chain(Chain::round)
        }

        /// Rounds to so many decimals, by the rules of [`Chain::round_to`].
        pub fn round_to(self, decimals: i32) -> Result<Self> {
            self.with_chain(|chain| chain.round_to(decimals))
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

    /// Limits real numbers to a range, by the rules of [`Chain::clip`].
    ///
    /// ```
    /// let levels = restride::View::from(&[-0.7f32, 2.5, 300.0][..]);
    /// assert_eq!(levels.round()?.clip(0.0, 255.0)?.cast::<u8>().to_vec()?, [0, 2, 255]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn clip(self, min: T, max: T) -> Result<Self> {
        self.inner.clip(Some(min.into()), Some(max.into())).map(Self::wrap)
    }

    /// Rounds floats to the nearest whole number, and a half to the even one.
    pub fn round(self) -> Result<Self> {
        self.inner.round().map(Self::wrap)
    }

    /// Rounds to so many decimals, by the rules of [`Chain::round_to`].
    pub fn round_to(self, decimals: i32) -> Result<Self> {
        self.inner.round_to(decimals).map(Self::wrap)
    }
}
