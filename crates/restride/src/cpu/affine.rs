//! `x * scale + offset`, with a cast in the same loop.

use std::ops::{Add, Mul, Range};

use super::convert::Run;
use crate::element::cast::Cast;
use crate::plan::Spread;

/// The factors of some consecutive elements.
pub(super) enum Part<'a, F> {
    Same(F, F),
    Each(&'a [F], &'a [F]),
}

/// Cuts `count` elements, of which the first is at `position`, into parts.
#[inline(always)]
pub(super) fn parts<F: Copy>(
    spread: &Spread<F>,
    position: usize,
    count: usize,
) -> impl Iterator<Item = (Range<usize>, Part<'_, F>)> {
    let mut done = 0;
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let (at, left) = (position + done, count - done);
            let (len, part) = match &spread.runs {
                _ if left == 0 => return None,
                Some((map, same)) => {
                    let number = map.at(at) as usize;
                    let part = Part::Same(spread.scales[number], spread.offsets[number]);
                    (left.min(same - at % same), part)
                }
                None => {
                    let phase = at % spread.scales.len();
                    let len = left.min(spread.scales.len() - phase);
                    (
                        len,
                        Part::Each(&spread.scales[phase..][..len], &spread.offsets[phase..][..len]),
                    )
                }
            };
            done += len;
            Some((done - len..done, part))
        },
    )
}

/// # Safety
///
/// The run must hold elements of type `S`, and have room for as many of type `F`.
pub(super) unsafe fn apply<S: Cast<F>, F>(run: Run, spread: &Spread<F>, position: usize)
where
    F: Copy + Add<Output = F> + Mul<Output = F>,
{
    // Rust never fuses the two operations, so each rounds, on every instruction set.
    run.isa.compiled_widest(
        #[inline(always)]
        // SAFETY: each part lies inside the run, and has factors for all of its elements.
        || unsafe {
            for (range, part) in parts(spread, position, run.count) {
                let run = run.part::<S, F>(range.start, range.len());
                match part {
                    Part::Same(scale, offset) => run.each(|_, x: S| x.cast() * scale + offset),
                    Part::Each(scales, offsets) => run.each(|k, x: S| {
                        x.cast() * *scales.get_unchecked(k) + *offsets.get_unchecked(k)
                    }),
                }
            }
        },
    );
}
