//! The kernels of [`converting`](crate::cpu::converting) for AVX-512, which take any alignment.

use std::arch::x86_64::*;

use half::f16;

use super::writer::{Head, Writer};
use crate::DType;
use crate::cpu::arch::Avx512;
use crate::cpu::converting::{Kernel, Row};
use crate::cpu::operands::{Part, parts};
use crate::cpu::prefetch::Prefetcher;
use crate::cpu::stream::Stretch;
use crate::element::{Primitive, Stage};
use crate::machine::Isa;
use crate::plan::{Conversion, LINE};

/// The lines between two reports to the prefetcher.
const STRIP: usize = 4;

pub(in crate::cpu) fn kernel(step: &Conversion) -> Option<Kernel> {
    Some(match *step {
        Conversion::Affine32(DType::U8, _) => affine::<u8>,
        Conversion::Affine32(DType::U16, _) => affine::<u16>,
        Conversion::Affine32(DType::I16, _) => affine::<i16>,
        Conversion::Affine32(..) => affine::<f32>,
        Conversion::Plain(Stage::Conj(DType::C64)) => plain::<Conj<1>>,
        Conversion::Plain(Stage::Conj(_)) => plain::<Conj<2>>,
        Conversion::Plain(Stage::Cast(from, to)) => match (from.kind(), to.kind()) {
            (Primitive::U8, Primitive::F32) => plain::<u8>,
            (Primitive::I8, Primitive::F32) => plain::<i8>,
            (Primitive::U16, Primitive::F32) => plain::<u16>,
            (Primitive::I16, Primitive::F32) => plain::<i16>,
            (Primitive::I32, Primitive::F32) => plain::<i32>,
            (Primitive::F16, Primitive::F32) => plain::<f16>,
            (Primitive::F64, Primitive::F32) => plain::<f64>,
            (Primitive::F32, Primitive::F16) => plain::<ToHalves>,
            (Primitive::F32, Primitive::F64) => plain::<ToDoubles>,
            (Primitive::F32, Primitive::C64) => plain::<ToComplex>,
            _ => return None,
        },
        _ => return None,
    })
}

/// A way to make a line of results. A type of number makes float32s from its own elements.
trait Rule {
    /// The bytes of the source that make a line.
    const SOURCE: usize;

    /// Makes the first `bytes` of a line, which are whole elements, and reads no more than they need.
    unsafe fn make(from: *const u8, bytes: usize) -> __m512;
}

struct ToHalves;
struct ToDoubles;
struct ToComplex;
/// Conjugates elements of so many 64-bit words.
struct Conj<const WORDS: usize>;

/// Each rule is given its source as two registers, and uses as much of them as it said.
macro_rules! rules {
    ($($rule:ty, $source:literal: |$low:ident, $high:pat_param| $made:expr;)*) => {$(
        impl Rule for $rule {
            const SOURCE: usize = $source;

            #[inline(always)]
            unsafe fn make(from: *const u8, bytes: usize) -> __m512 {
                let needed = bytes * Self::SOURCE / LINE;
                // SAFETY: the trait's contract. The loads are masked to the bytes needed.
                unsafe {
                    let $low = Avx512::load_first(from, needed.min(LINE)).0;
                    let $high = Avx512::load_first(from.wrapping_add(LINE), needed.saturating_sub(LINE)).0;
                    $made
                }
            }
        }
    )*};
}

const NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;

rules! {
    u8, 16: |x, _| _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm512_castsi512_si128(x)));
    i8, 16: |x, _| _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm512_castsi512_si128(x)));
    u16, 32: |x, _| _mm512_cvtepi32_ps(_mm512_cvtepu16_epi32(_mm512_castsi512_si256(x)));
    i16, 32: |x, _| _mm512_cvtepi32_ps(_mm512_cvtepi16_epi32(_mm512_castsi512_si256(x)));
    i32, 64: |x, _| _mm512_cvtepi32_ps(x);
    f16, 32: |x, _| _mm512_cvtph_ps(_mm512_castsi512_si256(x));
    f32, 64: |x, _| _mm512_castsi512_ps(x);
    f64, 128: |x, y| joined(
        _mm256_castps_si256(_mm512_cvtpd_ps(_mm512_castsi512_pd(x))),
        _mm256_castps_si256(_mm512_cvtpd_ps(_mm512_castsi512_pd(y))),
    );
    ToHalves, 128: |x, y| joined(
        _mm512_cvtps_ph::<NEAREST>(_mm512_castsi512_ps(x)),
        _mm512_cvtps_ph::<NEAREST>(_mm512_castsi512_ps(y)),
    );
    ToDoubles, 32: |x, _| _mm512_castpd_ps(_mm512_cvtps_pd(_mm256_castsi256_ps(_mm512_castsi512_si256(x))));
    ToComplex, 32: |x, _| _mm512_castsi512_ps(_mm512_cvtepu32_epi64(_mm512_castsi512_si256(x)));
    Conj<1>, 64: |x, _| _mm512_castsi512_ps(_mm512_xor_si512(x, _mm512_set1_epi64(i64::MIN)));
    Conj<2>, 64: |x, _| _mm512_castsi512_ps(_mm512_xor_si512(x, _mm512_set4_epi64(i64::MIN, 0, i64::MIN, 0)));
}

#[inline(always)]
unsafe fn joined(low: __m256i, high: __m256i) -> __m512 {
    // SAFETY: the caller runs on AVX-512.
    unsafe { _mm512_castsi512_ps(_mm512_inserti64x4::<1>(_mm512_castsi256_si512(low), high)) }
}

unsafe fn plain<R: Rule>(row: Row<'_, '_>) {
    let Stretch { from, len, .. } = row.stretch;
    // SAFETY: the kernel's contract.
    unsafe {
        row.with_output(
            #[inline(always)]
            |out| {
                out.write::<R>(
                    from,
                    len,
                    #[inline(always)]
                    |made, _, _| made,
                )
            },
        )
    }
}

unsafe fn affine<R: Rule>(row: Row<'_, '_>) {
    const WIDTH: usize = size_of::<f32>();
    let Conversion::Affine32(_, spread) = row.step else {
        unreachable!("the kernel is the step's")
    };
    let (from, parts) =
        (row.stretch.from, parts::<f32>(spread, row.position, row.stretch.len / WIDTH));
    // SAFETY: the parts make up the stretch, and each has factors for all of its elements.
    unsafe {
        row.with_output(
            #[inline(always)]
            |out| {
                for (range, part) in parts {
                    let (from, len) =
                        (from.add(range.start * WIDTH * R::SOURCE / LINE), range.len() * WIDTH);
                    match part {
                        Part::Same(scale, offset) => out.write::<R>(
                            from,
                            len,
                            #[inline(always)]
                            |x, _, _| {
                                _mm512_add_ps(
                                    _mm512_mul_ps(x, _mm512_set1_ps(scale)),
                                    _mm512_set1_ps(offset),
                                )
                            },
                        ),
                        Part::Each(scales, offsets) => out.write::<R>(
                            from,
                            len,
                            #[inline(always)]
                            |x, at, bytes| {
                                let scales = f32::make(scales.as_ptr().cast::<u8>().add(at), bytes);
                                let offsets =
                                    f32::make(offsets.as_ptr().cast::<u8>().add(at), bytes);
                                _mm512_add_ps(_mm512_mul_ps(x, scales), offsets)
                            },
                        ),
                    }
                }
            },
        )
    }
}

impl<'p> Row<'_, 'p> {
    /// `write` must write the whole stretch.
    #[inline(always)]
    unsafe fn with_output(self, write: impl FnOnce(&mut Output<'p>)) {
        let Self { isa, stretch: Stretch { to, row, .. }, seams, prefetcher, .. } = self;
        let Isa::Avx512(present) = isa else { unreachable!("the kernel was chosen for AVX-512") };
        present.run(
            #[inline(always)]
            // SAFETY: the stretch is the caller's, and is a line or more.
            || unsafe {
                let mut head = Head::uninit();
                let writer = Writer::open(seams, row, to, &raw mut head);
                let mut out = Output { writer, pace: prefetcher.clone() };
                write(&mut out);
                out.writer.close(seams, row);
                *prefetcher = out.pace;
            },
        );
    }
}

struct Output<'p> {
    writer: Writer,
    pace: Prefetcher<'p>,
}

impl Output<'_> {
    /// Writes the next `len` bytes. `then` is given each line's worth or less, how many bytes came
    /// before it, and how many it has.
    #[inline(always)]
    unsafe fn write<R: Rule>(
        &mut self,
        mut from: *const u8,
        len: usize,
        then: impl Fn(__m512, usize, usize) -> __m512,
    ) {
        let mut done = 0;
        // SAFETY: `from` holds the source of these bytes, which are the stretch's next ones.
        unsafe {
            while done + LINE <= len {
                let lines = ((len - done) / LINE).min(STRIP);
                for _ in 0..lines {
                    let made = then(R::make(from, LINE), done, LINE);
                    self.writer.write(Avx512(_mm512_castps_si512(made)));
                    (from, done) = (from.add(R::SOURCE), done + LINE);
                }
                self.pace.advance(lines * LINE);
            }
            if let rest @ 1.. = len - done {
                let made = then(R::make(from, rest), done, rest);
                self.writer.write_first(Avx512(_mm512_castps_si512(made)), rest);
            }
        }
    }
}
