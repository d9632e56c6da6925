//! One value, as the source of a margin.

use std::fmt;
use std::str::FromStr;

use smallvec::SmallVec;

use super::{Backing, HostBytes};
use crate::{Chain, Complex, DType, DynView, DynViewMut, Element, Error, Order, Result, View};

/// A value to fill with. Any [`Element`] converts into one, and so does text such as `-1`, `0.5`,
/// `nan` or `true`.
///
/// It takes the type of the elements that it stands beside. A float type may round it, but a type
/// that has no such value, as `u8` has none for -1 or 0.5, is an error.
#[derive(Clone, Debug, PartialEq)]
pub struct Constant {
    dtype: DType,
    bytes: SmallVec<[u8; 16]>,
}

impl Constant {
    /// Zero, whose bytes are all zero in any type.
    pub const ZERO: Self = Self { dtype: DType::opaque(0), bytes: SmallVec::new_const() };

    /// An element of any type, from its bytes.
    pub fn new(dtype: DType, bytes: &[u8]) -> Result<Self> {
        if bytes.len() != dtype.size() {
            return Err(Error::invalid(
                "constant",
                format_args!("{} bytes of {dtype}", bytes.len()),
            ));
        }
        Ok(Self { dtype, bytes: bytes.into() })
    }

    /// The element's type and its bytes. [`ZERO`](Self::ZERO) has none.
    pub fn element(&self) -> Option<(DType, &[u8])> {
        (!self.bytes.is_empty()).then_some((self.dtype, &self.bytes))
    }

    fn cast(&self, dtype: DType) -> Result<Self> {
        let scalar = |dtype| Chain::new(dtype, [], Order::C);
        let mut bytes = SmallVec::from_elem(0, dtype.size());
        if !self.bytes.is_empty() {
            let own = DynView::new(&self.bytes, scalar(self.dtype)?)?.cast(dtype)?;
            own.copy_into(&mut DynViewMut::new(&mut bytes, scalar(dtype)?)?)?;
        }
        Ok(Self { dtype, bytes })
    }

    fn get<T: Element>(&self) -> Option<T> {
        let own = DynView::new(&self.bytes, Chain::new(self.dtype, [], Order::C).ok()?).ok()?;
        own.cast(T::DTYPE).ok()?.into_typed().ok()?.get([0usize; 0]).ok()
    }

    /// Its value, if that is a whole number.
    fn integer(&self) -> Option<i128> {
        match self.dtype.native() {
            DType::U64 => self.get::<u64>().map(i128::from),
            float if float.is_float() => {
                self.get::<f64>().filter(|value| value.fract() == 0.0).map(|value| value as i128)
            }
            _ => self.get::<i64>().map(i128::from),
        }
    }

    /// The value as a bound on elements of a type, unless it limits none. `none` is the infinity on its side.
    pub(crate) fn as_bound(&self, dtype: DType, none: f64) -> Result<Option<Self>> {
        let own = if self.bytes.is_empty() { self.cast(dtype)? } else { self.clone() };
        if dtype.is_float() {
            return own.cast(dtype).map(Some);
        }
        let (value, farthest) = (own.cast(DType::F64)?.get::<f64>(), Self::from(none).cast(dtype)?);
        let is_beyond =
            |(own, farthest): (i128, i128)| (own > farthest) == (none > 0.0) && own != farthest;
        if value == Some(none) || own.integer().zip(farthest.integer()).is_some_and(is_beyond) {
            return Ok(None);
        }
        let misfit =
            |_| Error::invalid("clip", format_args!("{dtype} cannot hold the bound {self}"));
        own.fitted(dtype).map(Some).map_err(misfit)
    }

    /// The same value as an element of another type.
    pub(super) fn fitted(self, dtype: DType) -> Result<Self> {
        if self.dtype == dtype {
            return Ok(self);
        }
        let fitted = self.cast(dtype)?;
        let is_finite = |own: &Self| own.get::<Complex<f64>>().is_some_and(Complex::is_finite);
        let fits = match dtype.is_float() || dtype.is_complex() {
            _ if self.bytes.is_empty() => true,
            true => is_finite(&fitted) || !is_finite(&self),
            false => self.integer().is_some() && self.integer() == fitted.integer(),
        };
        let misfit = || Error::invalid("fill value", format_args!("{dtype} cannot hold {self}"));
        if fits { Ok(fitted) } else { Err(misfit()) }
    }
}

impl<T: Element> From<T> for Constant {
    fn from(value: T) -> Self {
        let mut bytes = SmallVec::from_elem(0, size_of::<T>());
        let to = Chain::new(T::DTYPE, [], Order::C).and_then(|it| DynViewMut::new(&mut bytes, it));
        to.and_then(|mut to| View::scalar(&value).copy_into(&mut to)).expect("it is one element");
        Self { dtype: T::DTYPE, bytes }
    }
}

impl FromStr for Constant {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let word = text.trim().to_ascii_lowercase();
        (word.parse::<i64>().map(Self::from).ok())
            .or_else(|| word.parse::<u64>().map(Self::from).ok())
            .or_else(|| word.parse::<f64>().map(Self::from).ok())
            .or_else(|| word.parse::<bool>().map(Self::from).ok())
            .ok_or_else(|| {
                let reason = "expected a number, such as 0, -1, 0.5 or nan";
                Error::invalid(format_args!("fill value {text:?}"), reason)
            })
    }
}

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.dtype.is_float(), self.integer(), self.get::<Complex<f64>>()) {
            _ if self.bytes.is_empty() => f.write_str("0"),
            (false, Some(integer), _) => integer.fmt(f),
            (true, _, Some(number)) => write!(f, "{:?}", number.re),
            (_, _, Some(number)) => write!(f, "{}{:+}j", number.re, number.im),
            _ => write!(f, "b'{}'", self.bytes.escape_ascii()),
        }
    }
}

impl Backing for Constant {
    #[inline]
    fn memory(&self) -> Option<HostBytes<'_>> {
        Some(HostBytes::of(&self.bytes))
    }

    fn as_any(&self) -> Option<&dyn std::any::Any> {
        Some(self)
    }
}
