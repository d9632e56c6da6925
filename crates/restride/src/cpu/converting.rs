//! The commonest last steps of element work, streamed out a line at a time as they are computed.
//!
//! Converting into a panel and then streaming that leaves memory idle for half of the time. These
//! kernels need only a destination that is aligned to its elements. AVX-512 has its own, in `lines`.

use std::mem::MaybeUninit;

use half::{bf16, f16};

use super::arch::{Avx2, Vector};
use super::operands::{Part, parts};
use super::prefetch::Prefetcher;
use super::scratch::Line;
use super::stream::{Seams, Stretch, stream_line};
use crate::DType;
use crate::element::cast::Cast;
use crate::element::{Primitive, Stage};
use crate::machine::{HasAvx2, Isa};
use crate::plan::{Conversion, LINE};

/// A stretch to convert and stream. Its length is the destination's, and is a line or more.
pub(super) struct Row<'a, 'p> {
    pub isa: Isa,
    pub step: &'a Conversion,
    pub stretch: Stretch,
    pub position: usize,
    pub seams: &'a mut Seams,
    pub prefetcher: &'a mut Prefetcher<'p>,
}

/// Its contract is that of [`Seams::stream`], for a source of the step's input type with no margins,
/// and the instruction set that it was chosen for.
pub(super) type Kernel = unsafe fn(Row<'_, '_>);

pub(super) fn kernel(isa: Isa, step: &Conversion) -> Option<Kernel> {
    match isa {
        Isa::Portable => return None,
        Isa::Avx512(_) => return super::lines::convert::kernel(step),
        Isa::Avx2(_) => {}
    }
    Some(match *step {
        Conversion::Affine32(DType::U8, _) => affine::<u8>,
        Conversion::Affine32(DType::U16, _) => affine::<u16>,
        Conversion::Affine32(DType::I16, _) => affine::<i16>,
        Conversion::Affine32(..) => affine::<f32>,
        Conversion::Plain(Stage::Cast(from, to)) => match (from.kind(), to.kind()) {
            (Primitive::U8, Primitive::F32) => cast::<u8, f32>,
            (Primitive::I8, Primitive::F32) => cast::<i8, f32>,
            (Primitive::U16, Primitive::F32) => cast::<u16, f32>,
            (Primitive::I16, Primitive::F32) => cast::<i16, f32>,
            (Primitive::I32, Primitive::F32) => cast::<i32, f32>,
            (Primitive::F64, Primitive::F32) => cast::<f64, f32>,
            (Primitive::F32, Primitive::F64) => cast::<f32, f64>,
            (Primitive::F32, Primitive::BF16) => cast::<f32, bf16>,
            (Primitive::F16, Primitive::F32) => by_eights::<f16, f32>,
            (Primitive::F32, Primitive::F16) => by_eights::<f32, f16>,
            _ => return None,
        },
        _ => return None,
    })
}

fn avx2(isa: Isa) -> HasAvx2 {
    let Isa::Avx2(present) = isa else { unreachable!("the kernel was chosen for AVX2") };
    present
}

unsafe fn cast<S: Cast<D>, D>(Row { isa, stretch, seams, prefetcher, .. }: Row<'_, '_>) {
    avx2(isa).run(
        #[inline(always)]
        // SAFETY: the kernel's contract.
        || unsafe { stream_each(seams, stretch, prefetcher, |_, x: S| -> D { x.cast() }) },
    );
}

/// One of the types is float16, and the other float32.
unsafe fn by_eights<S, D>(Row { isa, stretch, seams, prefetcher, .. }: Row<'_, '_>) {
    avx2(isa).run(
        #[inline(always)]
        // SAFETY: the kernel's contract, and a line holds a whole number of eights.
        || unsafe {
            stream::<D>(
                seams,
                stretch,
                prefetcher,
                #[inline(always)]
                |first, line| {
                    for at in (0..LINE / size_of::<D>()).step_by(8) {
                        let from = stretch.from.add((first + at) * size_of::<S>());
                        match line.add(at * size_of::<D>()) {
                            to if size_of::<S>() == 2 => Avx2::widen_halves(from, to),
                            to => Avx2::narrow_halves(from, to),
                        }
                    }
                },
            )
        },
    );
}

unsafe fn affine<S: Cast<f32>>(row: Row<'_, '_>) {
    const WIDTH: usize = size_of::<f32>();
    let Row { isa, step, stretch, position, seams, prefetcher } = row;
    let Conversion::Affine32(_, spread) = step else { unreachable!("the kernel is the step's") };
    avx2(isa).run(
        #[inline(always)]
        // SAFETY: the parts make up the stretch, and each has factors for all of its elements.
        || unsafe {
            for (range, part) in parts::<f32>(spread, position, stretch.len / WIDTH) {
                let own = Stretch {
                    from: stretch.from.add(range.start * size_of::<S>()),
                    to: stretch.to.add(range.start * WIDTH),
                    len: range.len() * WIDTH,
                    row: stretch.row,
                };
                match part {
                    Part::Same(scale, offset) => {
                        stream_each(seams, own, prefetcher, |_, x: S| x.cast() * scale + offset)
                    }
                    Part::Each(scales, offsets) => {
                        stream_each(seams, own, prefetcher, |k, x: S| {
                            x.cast() * *scales.get_unchecked(k) + *offsets.get_unchecked(k)
                        })
                    }
                }
            }
        },
    );
}

/// Streams what a rule makes of each element and its number. The stretch may have any length.
#[inline(always)]
unsafe fn stream_each<S, D>(
    seams: &mut Seams,
    stretch: Stretch,
    prefetcher: &mut Prefetcher<'_>,
    rule: impl Fn(usize, S) -> D,
) {
    // SAFETY: only the stretch's elements are asked for, and `to` has room for them.
    unsafe {
        let make = |first: usize, count: usize, to: *mut u8| {
            for k in 0..count {
                let x = stretch.from.cast::<S>().add(first + k).read_unaligned();
                to.cast::<D>().add(k).write_unaligned(rule(first + k, x));
            }
        };
        if stretch.len < LINE {
            return make(0, stretch.len / size_of::<D>(), stretch.to);
        }
        stream::<D>(
            seams,
            stretch,
            prefetcher,
            #[inline(always)]
            |first, line| make(first, LINE / size_of::<D>(), line),
        );
    }
}

/// Streams a stretch of a line or more. `make` writes the line's worth that starts at an element.
#[inline(always)]
unsafe fn stream<D>(
    seams: &mut Seams,
    stretch: Stretch,
    prefetcher: &mut Prefetcher<'_>,
    make: impl Fn(usize, *mut u8),
) {
    let mut ends = MaybeUninit::<[Line; 4]>::zeroed();
    let (ends, mut pace) = (ends.as_mut_ptr().cast::<u8>(), prefetcher.clone());
    make(0, ends.wrapping_add(LINE));
    make((stretch.len - LINE) / size_of::<D>(), ends.wrapping_add(2 * LINE));
    // SAFETY: the two middle lines hold the stretch's ends, and the outer two are their margins. The
    // destination's lines start on elements.
    unsafe {
        seams.stream_with_ends::<Avx2>(
            stretch,
            [ends.add(LINE), ends.add(3 * LINE)],
            &mut pace,
            #[inline(always)]
            |at| {
                let mut line = MaybeUninit::<Line>::uninit();
                make(at / size_of::<D>(), line.as_mut_ptr().cast());
                stream_line::<Avx2>(line.as_ptr().cast(), stretch.to.add(at));
            },
        );
    }
    *prefetcher = pace;
}
