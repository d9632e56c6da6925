//! Functions that take the place of a plain store: the caller's closures, and addition.
//!
//! The tile loops know no element type. They reach a closure through [`Function`] once per stretch
//! of elements, and the loop over that stretch is compiled with the closure inside it.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::slice;

use half::{bf16, f16};
use num_complex::Complex;

use super::Isa;
use super::moves::Unaligned;
use super::prefetch::{RUNS_AHEAD, for_each_scattered, is_scattered, prefetch_span};
use crate::element::Primitive;
use crate::element::cast::{Cast, Flag};
use crate::plan::Effect;
use crate::{DType, Element, F8E4M3, F8E5M2};

/// A function of one or two sources' elements and the destination's.
///
/// In both methods, the sources are packed, at any alignment, and hold valid values of the
/// function's types. The destination's elements are apart from them, aligned for its type, and
/// valid unless the effect is `Produce`.
pub(crate) trait Function: Sync {
    fn effect(&self) -> Effect;

    /// Applies it to `count` packed elements.
    unsafe fn run(&self, isa: Isa, from: [*const u8; 2], to: *mut u8, count: usize);

    /// Applies it, in order, to runs of `run` elements at `to + offsets[i]`.
    unsafe fn scatter(&self, from: [*const u8; 2], to: *mut u8, offsets: &[isize], run: usize);
}

struct Each<A, B, U, F> {
    f: F,
    effect: Effect,
    types: PhantomData<fn(A, B, U)>,
}

impl<A: Copy, B: Copy, U, F: Fn(A, B, &mut U)> Each<A, B, U, F> {
    /// Applies the function to `count` elements, after skipping `skip` of the sources'.
    #[inline(always)]
    unsafe fn stretch(&self, [a, b]: [*const u8; 2], skip: usize, to: *mut u8, count: usize) {
        // SAFETY: the trait's contract.
        let (a, b, to) = unsafe {
            (
                slice::from_raw_parts(a.cast::<Unaligned<A>>().add(skip), count),
                slice::from_raw_parts(b.cast::<Unaligned<B>>().add(skip), count),
                slice::from_raw_parts_mut(to.cast::<U>(), count),
            )
        };
        for ((a, b), to) in a.iter().zip(b).zip(to) {
            (self.f)(a.0, b.0, to);
        }
    }
}

impl<A: Copy, B: Copy, U, F: Fn(A, B, &mut U) + Sync> Function for Each<A, B, U, F> {
    fn effect(&self) -> Effect {
        self.effect
    }

    unsafe fn run(&self, isa: Isa, from: [*const u8; 2], to: *mut u8, count: usize) {
        // SAFETY: the trait's contract.
        isa.compiled(
            #[inline(always)]
            || unsafe { self.stretch(from, 0, to, count) },
        );
    }

    unsafe fn scatter(&self, from: [*const u8; 2], to: *mut u8, offsets: &[isize], run: usize) {
        // SAFETY: the trait's contract, run by run.
        unsafe {
            match run {
                1 => for_each_scattered(to, offsets, |index, to| self.stretch(from, index, to, 1)),
                _ => {
                    let ahead = offsets.get(RUNS_AHEAD / 2..).filter(|_| is_scattered(offsets));
                    for (index, &offset) in offsets.iter().enumerate() {
                        if let Some(&ahead) = ahead.and_then(|ahead| ahead.get(index)) {
                            prefetch_span(to.wrapping_offset(ahead), run * size_of::<U>());
                        }
                        self.stretch(from, index * run, to.wrapping_offset(offset), run);
                    }
                }
            }
        }
    }
}

/// The type of a second source that is not there.
type Nothing = [u8; 0];

/// Changes the destination's elements in place.
pub(crate) fn updating<A: Element, B: Element, U: Element>(
    f: impl Fn(A, B, &mut U) + Sync,
) -> impl Function {
    Each { f, effect: Effect::Update, types: PhantomData }
}

/// Writes the destination's elements without reading them.
pub(crate) fn producing<A: Element, U: Element>(f: impl Fn(A) -> U + Sync) -> impl Function {
    let f = move |a: A, _: Nothing, to: &mut MaybeUninit<U>| *to = MaybeUninit::new(f(a));
    Each { f, effect: Effect::Produce, types: PhantomData }
}

/// Adds native elements to a destination of this type, in its byte order and at any alignment.
pub(crate) fn addition(dtype: DType) -> Option<Box<dyn Function>> {
    /// `PART` is the bytes of each number in an element.
    fn of<T: Copy + 'static, const PART: usize>(
        dtype: DType,
        add: impl Fn(T, T) -> T + Sync + 'static,
    ) -> Box<dyn Function> {
        let swap = |mut value: T| {
            // SAFETY: these are number types, for which any bytes are valid.
            let bytes =
                unsafe { slice::from_raw_parts_mut((&raw mut value).cast::<u8>(), size_of::<T>()) };
            bytes.as_chunks_mut::<PART>().0.iter_mut().for_each(|number| number.reverse());
            value
        };
        let (effect, types) = (Effect::Update, PhantomData);
        if dtype.is_native() {
            Box::new(Each {
                f: move |a, _: Nothing, to: &mut Unaligned<T>| to.0 = add(to.0, a),
                effect,
                types,
            })
        } else {
            Box::new(Each {
                f: move |a, _: Nothing, to: &mut Unaligned<T>| to.0 = swap(add(swap(to.0), a)),
                effect,
                types,
            })
        }
    }
    fn in_f32<T: Cast<f32>>(a: T, b: T) -> T
    where
        f32: Cast<T>,
    {
        (a.cast() + b.cast()).cast()
    }
    Some(match dtype.kind() {
        Primitive::Bool => of::<Flag, 1>(dtype, |a, b| Flag(a.0 | b.0).cast()),
        Primitive::I8 | Primitive::U8 => of::<_, 1>(dtype, u8::wrapping_add),
        Primitive::I16 | Primitive::U16 => of::<_, 2>(dtype, u16::wrapping_add),
        Primitive::I32 | Primitive::U32 => of::<_, 4>(dtype, u32::wrapping_add),
        Primitive::I64 | Primitive::U64 => of::<_, 8>(dtype, u64::wrapping_add),
        Primitive::F8E4M3 => of::<F8E4M3, 1>(dtype, in_f32),
        Primitive::F8E5M2 => of::<F8E5M2, 1>(dtype, in_f32),
        Primitive::F16 => of::<f16, 2>(dtype, in_f32),
        Primitive::BF16 => of::<bf16, 2>(dtype, in_f32),
        Primitive::F32 => of::<f32, 4>(dtype, |a, b| a + b),
        Primitive::F64 => of::<f64, 8>(dtype, |a, b| a + b),
        Primitive::C64 => of::<Complex<f32>, 4>(dtype, |a, b| a + b),
        Primitive::C128 => of::<Complex<f64>, 8>(dtype, |a, b| a + b),
        Primitive::F8E8M0 | Primitive::Opaque => return None,
    })
}
