//! Element work on contiguous elements, at any alignment.

use std::mem::MaybeUninit;

use half::{bf16, f16};
use num_complex::Complex;

use super::Isa;
use super::arch::{Vector, with_vector};
use super::operands::{affine, apply, clip};
use super::quantise::quantise;
use crate::element::cast::{Cast, Flag, Odd, small_whole};
use crate::element::{Primitive, Rule, Stage, Word};
use crate::plan::{Conversion, LINE, Spread};
use crate::{DType, F8E4M3, F8E5M2, F8E8M0};

/// The bytes that pass from one step to the next at a time. Both buffers stay in the first cache.
const CHUNK: usize = 4096;

#[repr(C, align(64))]
struct Between([MaybeUninit<u8>; CHUNK]);

/// Takes `count` elements, of which the first is at `position`, through one step or more.
///
/// # Safety
///
/// `from` must hold the elements in the first step's type. `to` must have room for them in the
/// last's, apart from `from`.
pub(super) unsafe fn convert(
    isa: Isa,
    steps: &[Conversion],
    from: *const u8,
    to: *mut u8,
    count: usize,
    position: usize,
) {
    let (last, earlier) = steps.split_last().expect("there is a step");
    // SAFETY: each step reads what the one before it wrote, and a chunk fits between any two.
    unsafe {
        let Some(widest) = earlier.iter().map(|step| step.output().size()).max() else {
            let head = before_a_line(last, from, to, count);
            if head > 0 {
                run_step(isa, last, from, to, head, position);
            }
            let (from, to) =
                (from.add(head * last.input().size()), to.add(head * last.output().size()));
            return run_step(isa, last, from, to, count - head, position + head);
        };
        let mut between = [const { Between([MaybeUninit::uninit(); CHUNK]) }; 2];
        let between = between.each_mut().map(|buffer| buffer.0.as_mut_ptr().cast::<u8>());
        for done in (0..count).step_by(CHUNK / widest) {
            let (count, position) = ((count - done).min(CHUNK / widest), position + done);
            let mut from = from.add(done * earlier[0].input().size());
            for (index, step) in earlier.iter().enumerate() {
                run_step(isa, step, from, between[index % 2], count, position);
                from = between[index % 2];
            }
            run_step(isa, last, from, to.add(done * last.output().size()), count, position);
        }
    }
}

/// The elements of a long run before its wider side meets a cache line. Vectors that cross from one
/// line to the next take twice as long.
fn before_a_line(step: &Conversion, from: *const u8, to: *const u8, count: usize) -> usize {
    let (read, written) = (step.input().size(), step.output().size());
    let (start, width) = if read > written { (from, read) } else { (to, written) };
    if count * width < CHUNK { 0 } else { start.addr().wrapping_neg() % LINE / width }
}

/// A run of elements to convert. Every function that takes one has the contract of [`convert`].
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub isa: Isa,
    pub from: *const u8,
    pub to: *mut u8,
    pub count: usize,
}

unsafe fn run_step(
    isa: Isa,
    step: &Conversion,
    from: *const u8,
    to: *mut u8,
    count: usize,
    position: usize,
) {
    let run = Run { isa, from, to, count };
    // SAFETY: each arm names the types that its step takes and gives.
    unsafe {
        match *step {
            Conversion::Affine32(from, ref spread) => match from {
                DType::U8 => apply::<u8, f32>(run, spread, position, affine),
                DType::U16 => apply::<u16, f32>(run, spread, position, affine),
                DType::I16 => apply::<i16, f32>(run, spread, position, affine),
                _ => apply::<f32, f32>(run, spread, position, affine),
            },
            Conversion::Quantise { ref affine, rounds, to } => {
                quantise(run, affine.as_ref().map(|spread| (spread, position)), rounds, to)
            }
            Conversion::With(rule, ref spread) => with_operands(run, rule, spread, position),
            Conversion::Plain(Stage::Round(dtype)) => {
                let part = dtype.part().unwrap_or(dtype);
                let run = Run { count: count * (dtype.size() / part.size()), ..run };
                match part {
                    DType::F32 => run.map(f32::round_ties_even),
                    _ => run.map(f64::round_ties_even),
                }
            }
            Conversion::Plain(Stage::Unpack { bits, signed }) => match bits.word() {
                DType::U16 => run.unpack::<u16>(signed),
                DType::U32 => run.unpack::<u32>(signed),
                _ => run.unpack::<u64>(signed),
            },
            Conversion::Plain(Stage::Pack(bits)) => match bits.word() {
                DType::U16 => run.map(u16::pack),
                DType::U32 => run.map(u32::pack),
                _ => run.map(u64::pack),
            },
            Conversion::Plain(Stage::Cast(from, to)) => cast(run, from.kind(), to.kind()),
            Conversion::Plain(Stage::RoundToOdd(from)) => match from.kind() {
                Primitive::I32 => run.cast::<i32, Odd>(),
                Primitive::U32 => run.cast::<u32, Odd>(),
                Primitive::I64 => run.cast::<i64, Odd>(),
                Primitive::U64 => run.cast::<u64, Odd>(),
                _ => run.cast::<f64, Odd>(),
            },
            // Flipping the sign's bit, unlike arithmetic, leaves a NaN's payload alone.
            Conversion::Plain(Stage::Conj(DType::C64)) => {
                run.map(|[re, im]: [u32; 2]| [re, im ^ 1 << 31])
            }
            Conversion::Plain(Stage::Conj(_)) => run.map(|[re, im]: [u64; 2]| [re, im ^ 1 << 63]),
            Conversion::Plain(Stage::NanFor(DType::F32, number)) => {
                run.map(move |x: f32| if x == number as f32 { f32::NAN } else { x })
            }
            Conversion::Plain(Stage::NanFor(_, number)) => {
                run.map(move |x: f64| if x == number { f64::NAN } else { x })
            }
            Conversion::Plain(Stage::Swap(dtype)) => {
                let parts = if dtype.is_complex() { 2 } else { 1 };
                let run = Run { count: count * parts, ..run };
                match dtype.size() / parts {
                    2 => run.map(u16::swap_bytes),
                    4 => run.map(u32::swap_bytes),
                    _ => run.map(u64::swap_bytes),
                }
            }
            Conversion::Plain(Stage::With { .. }) => unreachable!("it is a step of its own"),
        }
    }
}

unsafe fn with_operands(run: Run, rule: Rule, spread: &Spread, position: usize) {
    macro_rules! clipped {
        ($($kind:ident $type:ty),*) => {
            match spread.dtype() {
                $(DType::$kind => apply::<$type, $type>(run, spread, position, clip),)*
                _ => unreachable!("no other type is clipped"),
            }
        };
    }
    // SAFETY: each arm names the type of the operands, which is that of the elements.
    unsafe {
        match (rule, spread.dtype()) {
            (Rule::Affine, DType::F32) => apply::<f32, f32>(run, spread, position, affine),
            (Rule::Affine, _) => apply::<f64, f64>(run, spread, position, affine),
            (Rule::Divide, DType::F32) => {
                apply::<f32, f32>(run, spread, position, |x, by, _| x / by)
            }
            (Rule::Divide, _) => apply::<f64, f64>(run, spread, position, |x, by, _| x / by),
            (Rule::Clip, _) => clipped!(
                I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64
            ),
        }
    }
}

unsafe fn cast(run: Run, from: Primitive, to: Primitive) {
    macro_rules! between {
        ($($kind:ident $type:ty),*; $targets:tt) => {
            match from {
                $(Primitive::$kind => between!(@from $type, $targets),)*
                _ => unreachable!("no such cast is ever lowered"),
            }
        };
        (@from $from:ty, [$($kind:ident $type:ty),*]) => {
            match to {
                $(Primitive::$kind => run.cast::<$from, $type>(),)*
                _ => unreachable!("no such cast is ever lowered"),
            }
        };
    }
    // SAFETY: each arm names the types of its two kinds.
    unsafe {
        match (from, to) {
            (Primitive::F16, _) => {
                with_vector!(run.isa, V => run.by_eights::<f16, f32>(#[inline(always)] |from, to| V::widen_halves(from, to)))
            }
            (_, Primitive::F16) => {
                with_vector!(run.isa, V => run.by_eights::<f32, f16>(#[inline(always)] |from, to| V::narrow_halves(from, to)))
            }
            (Primitive::F32, Primitive::I64) => run.truncate::<f32>(),
            (Primitive::F64, Primitive::I64) => run.truncate::<f64>(),
            (Primitive::BF16, _) => run.cast::<bf16, f32>(),
            (_, Primitive::BF16) => run.cast::<f32, bf16>(),
            (Primitive::F8E4M3, _) => run.cast::<F8E4M3, f32>(),
            (_, Primitive::F8E4M3) => run.cast::<f32, F8E4M3>(),
            (Primitive::F8E5M2, _) => run.cast::<F8E5M2, f32>(),
            (_, Primitive::F8E5M2) => run.cast::<f32, F8E5M2>(),
            (Primitive::F8E8M0, _) => run.cast::<F8E8M0, f32>(),
            (Primitive::C64, _) => run.cast::<Complex<f32>, Complex<f64>>(),
            (Primitive::C128, _) => run.cast::<Complex<f64>, Complex<f32>>(),
            _ => between!(
                Bool Flag, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64;
                [Bool Flag, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64,
                 C64 Complex<f32>, C128 Complex<f64>]
            ),
        }
    }
}

impl Run {
    unsafe fn cast<S: Cast<D>, D>(self) {
        // SAFETY: the caller's contract.
        unsafe { self.map(S::cast) }
    }

    unsafe fn unpack<W: Word>(self, signed: bool) {
        // SAFETY: the caller's contract.
        unsafe {
            if signed { self.map(|byte| W::unpack(byte).signed()) } else { self.map(W::unpack) }
        }
    }

    #[inline(always)]
    unsafe fn map<S, D>(self, rule: impl Fn(S) -> D) {
        // SAFETY: the caller's contract.
        self.isa.compiled_widest(
            #[inline(always)]
            move || unsafe {
                self.each(
                    #[inline(always)]
                    |_, value| rule(value),
                )
            },
        );
    }

    /// Casts floats to `i64`. Few processors have a vector instruction for that, but a sum does it
    /// for all numbers that are not huge.
    unsafe fn truncate<S: Cast<i64> + Into<f64>>(self) {
        const GROUP: usize = 256;
        for done in (0..self.count).step_by(GROUP) {
            let part = self.part::<S, i64>(done, GROUP.min(self.count - done));
            let (from, to) = (part.from.cast::<S>(), part.to.cast::<i64>());
            // SAFETY: the caller's contract, for a part of the run.
            unsafe {
                let are_small = self.isa.compiled(
                    #[inline(always)]
                    || {
                        (0..part.count).fold(true, |are_small, at| {
                            let (whole, is_small) =
                                small_whole(from.add(at).read_unaligned().into());
                            to.add(at).write_unaligned(whole);
                            are_small & is_small
                        })
                    },
                );
                if !are_small {
                    part.cast::<S, i64>();
                }
            }
        }
    }

    /// The loop itself, which takes on its caller's instruction set.
    #[inline(always)]
    pub unsafe fn each<S, D>(self, rule: impl Fn(usize, S) -> D) {
        let (from, to) = (self.from.cast::<S>(), self.to.cast::<D>());
        for index in 0..self.count {
            // SAFETY: both hold `count` elements of these types.
            unsafe { to.add(index).write_unaligned(rule(index, from.add(index).read_unaligned())) };
        }
    }

    /// The part of the run from element `skip` on, `count` long.
    #[inline(always)]
    pub fn part<S, D>(self, skip: usize, count: usize) -> Self {
        let (from, to) = (
            self.from.wrapping_add(skip * size_of::<S>()),
            self.to.wrapping_add(skip * size_of::<D>()),
        );
        Self { from, to, count, ..self }
    }

    #[inline(always)]
    unsafe fn by_eights<S: Cast<D>, D>(self, eight: impl Fn(*const u8, *mut u8)) {
        for index in 0..self.count / 8 {
            let part = self.part::<S, D>(8 * index, 8);
            eight(part.from, part.to);
        }
        // SAFETY: these are the run's last elements.
        unsafe {
            self.part::<S, D>(self.count / 8 * 8, self.count % 8).each(|_, value: S| value.cast())
        };
    }
}
