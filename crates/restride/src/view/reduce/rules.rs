//! What each reduction does to each type: what it reads, what it adds up in, and how.

#![forbid(unsafe_code)]

use num_complex::Complex;

use super::run::run;
use super::{Reduction, Request};
use crate::cpu::fold::{Loops, Operator};
use crate::element::Primitive;
use crate::view::memory::Operand;
use crate::{DType, Element, Result};

/// A reduction whose partial results have type `A`.
pub(super) struct Rule<A> {
    /// What the source is cast to as it is read.
    pub input: DType,
    pub on_input: Loops<A>,
    pub on_partials: Loops<A>,
    /// Turns the totals of so many elements into results.
    pub finish: fn(&mut [A], usize),
    /// Whether nothing is rounded, so that values may combine in any order.
    pub is_exact: bool,
}

impl<A: Element> Rule<A> {
    fn new<I: Element + Into<A>, O: Operator<A>>() -> Self {
        let (on_input, on_partials) = (Loops::new::<I, O>(), Loops::new::<A, O>());
        let is_exact = O::REORDERS;
        Self { input: I::DTYPE, on_input, on_partials, finish: |_, _| {}, is_exact }
    }

    fn of_extremes<O: Operator<A>>() -> Self
    where
        A: Extreme,
    {
        let finish = |found: &mut [A], _| found.iter_mut().for_each(|own| *own = own.usual());
        Self { finish, is_exact: true, ..Self::new::<A, O>() }
    }
}

/// Runs a request by the rule for its type.
pub(super) fn dispatch(request: &Request<'_>, to: Operand<'_>) -> Result<()> {
    macro_rules! rules {
        ($($kind:pat => $own:ty, $sum:ty, $mean_input:ty => $mean:ty;)*) => {
            match (request.source.dtype().kind(), request.reduction) {
                $(
                    ($kind, Reduction::Min) => run(request, &Rule::<$own>::of_extremes::<Min>(), to),
                    ($kind, Reduction::Max) => run(request, &Rule::<$own>::of_extremes::<Max>(), to),
                    ($kind, Reduction::Sum) => run(request, &Rule::<$sum>::new::<$own, Add>(), to),
                    ($kind, Reduction::Mean) => {
                        let sum = Rule::<$mean>::new::<$mean_input, Add>();
                        run(request, &Rule { finish: divide, ..sum }, to)
                    }
                )*
                (Primitive::F8E8M0 | Primitive::Opaque, _) => unreachable!("it has no type of result"),
            }
        };
    }
    rules! {
        // kind => read as, summed in, read for a mean as => averaged in
        Primitive::Bool => u8, i64, u8 => f64;
        Primitive::I8 => i8, i64, i8 => f64;
        Primitive::I16 => i16, i64, i16 => f64;
        Primitive::I32 => i32, i64, i32 => f64;
        Primitive::I64 => i64, i64, f64 => f64;
        Primitive::U8 => u8, u64, u8 => f64;
        Primitive::U16 => u16, u64, u16 => f64;
        Primitive::U32 => u32, u64, u32 => f64;
        Primitive::U64 => u64, u64, f64 => f64;
        Primitive::F8E4M3 | Primitive::F8E5M2 | Primitive::F16 | Primitive::BF16 | Primitive::F32 => f32, f32, f32 => f32;
        Primitive::F64 => f64, f64, f64 => f64;
        Primitive::C64 => Complex<f32>, Complex<f32>, Complex<f32> => Complex<f32>;
        Primitive::C128 => Complex<f64>, Complex<f64>, Complex<f64> => Complex<f64>;
    }
}

struct Add;
struct Min;
struct Max;

macro_rules! operator {
    ($operator:ty, [$($type:ty),*], |$a:ident, $b:ident| $rule:expr) => {$(
        impl Operator<$type> for $operator {
            const REORDERS: bool = <$type>::DTYPE.is_integer();

            #[inline(always)]
            fn combine($a: $type, $b: $type) -> $type {
                $rule
            }
        }
    )*};
}

operator!(Add, [i64, u64], |a, b| a.wrapping_add(b));
operator!(Add, [f32, f64, Complex<f32>, Complex<f64>], |a, b| a + b);
operator!(Min, [i8, i16, i32, i64, u8, u16, u32, u64], |a, b| a.min(b));
operator!(Max, [i8, i16, i32, i64, u8, u16, u32, u64], |a, b| a.max(b));
// A NaN in `a` stays, since no comparison with it holds, and one in `b` sets every bit. That takes
// three vector instructions, where a choice between the two would compile to a slow masked store.
operator!(Min, [f32, f64], |a, b| (if b < a { b } else { a }).spoilt_by(b));
operator!(Max, [f32, f64], |a, b| (if b > a { b } else { a }).spoilt_by(b));
operator!(Min, [Complex<f32>, Complex<f64>], |a, b| {
    if a.is_nan() || (!b.is_nan() && (a.re, a.im) < (b.re, b.im)) { a } else { b }
});
operator!(Max, [Complex<f32>, Complex<f64>], |a, b| {
    if a.is_nan() || (!b.is_nan() && (a.re, a.im) > (b.re, b.im)) { a } else { b }
});

/// A least or greatest value.
trait Extreme: Copy {
    /// A NaN of some kind, if the other is one.
    #[inline(always)]
    fn spoilt_by(self, _: Self) -> Self {
        self
    }

    /// The same, or the usual NaN for any other.
    fn usual(self) -> Self {
        self
    }
}

macro_rules! extreme {
    ($($float:ty: $bits:ty),*; $($other:ty),*) => {
        $(impl Extreme for $float {
            #[inline(always)]
            fn spoilt_by(self, other: Self) -> Self {
                Self::from_bits(self.to_bits() | <$bits>::from(other.is_nan()).wrapping_neg())
            }

            fn usual(self) -> Self {
                if self.is_nan() { Self::NAN } else { self }
            }
        })*
        $(impl Extreme for $other {})*
    };
}

extreme!(f32: u32, f64: u64; i8, i16, i32, i64, u8, u16, u32, u64, Complex<f32>, Complex<f64>);

/// A total that can become a mean. The division is in `f64`, since `f32` cannot hold every count.
trait Total: Copy {
    fn over(self, count: f64) -> Self;
}

impl Total for f32 {
    fn over(self, count: f64) -> Self {
        (f64::from(self) / count) as f32
    }
}

impl Total for f64 {
    fn over(self, count: f64) -> Self {
        self / count
    }
}

impl<F: Total> Total for Complex<F> {
    fn over(self, count: f64) -> Self {
        Self::new(self.re.over(count), self.im.over(count))
    }
}

fn divide<A: Total>(totals: &mut [A], count: usize) {
    totals.iter_mut().for_each(|total| *total = total.over(count as f64));
}
