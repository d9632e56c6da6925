//! Element work with operands, such as `x * scale + offset`, with a cast in the same loop.

use std::ops::{Add, Mul, Range};

use super::convert::Run;
use crate::Element;
use crate::element::cast::Cast;
use crate::plan::{Spread, Turns};

/// The elements whose operands are gathered at a time.
const GATHERED: usize = 256;

/// The operands of some consecutive elements.
pub(super) enum Part<'a, F> {
    Same(F, F),
    Each(&'a [F], &'a [F]),
}

/// Cuts `count` elements, of which the first is at `position`, into parts.
#[inline(always)]
pub(super) fn parts<F: Element>(
    spread: &Spread,
    position: usize,
    count: usize,
) -> impl Iterator<Item = (Range<usize>, Part<'_, F>)> {
    let (mut done, [a, b]) = (0, spread.lists::<F>());
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let (at, left) = (position + done, count - done);
            let each = |first: usize, len: usize| {
                let len = len.min(left);
                (len, Part::Each(&a[first..][..len], &b[first..][..len]))
            };
            let same = |number: isize| Part::Same(a[number as usize], b[number as usize]);
            let (len, part) = match &spread.turns {
                _ if left == 0 => return None,
                Turns::Runs(map, len) => (left.min(len - at % len), same(map.at(at / len))),
                Turns::Rows(map, len) => each(map.at(at / len) as usize + at % len, len - at % len),
                Turns::Cycle => each(at % a.len(), a.len() - at % a.len()),
                Turns::Any(map) => (1, same(map.at(at))),
            };
            done += len;
            Some((done - len..done, part))
        },
    )
}

/// Rust never fuses the two operations, so each rounds, on every instruction set.
#[inline(always)]
pub(super) fn affine<F: Add<Output = F> + Mul<Output = F>>(x: F, scale: F, offset: F) -> F {
    x * scale + offset
}

#[inline(always)]
pub(super) fn clip<F: Copy + PartialOrd>(x: F, low: F, high: F) -> F {
    #[expect(clippy::eq_op, reason = "only a NaN differs from itself")]
    let is_nan = |bound: F| bound != bound;
    let x = if (x < low) | is_nan(low) { low } else { x };
    if (x > high) | is_nan(high) { high } else { x }
}

/// # Safety
///
/// The run must hold elements of type `S`, and have room for as many of type `F`.
pub(super) unsafe fn apply<S: Cast<F>, F: Element>(
    run: Run,
    spread: &Spread,
    position: usize,
    rule: impl Fn(F, F, F) -> F,
) {
    let apply = |run: Run, part: Part<'_, F>| {
        run.isa.compiled_widest(
            #[inline(always)]
            // SAFETY: each part lies inside the run, and has operands for all of its elements.
            || unsafe {
                match part {
                    Part::Same(a, b) => run.each(|_, x: S| rule(x.cast(), a, b)),
                    Part::Each(a, b) => {
                        run.each(|k, x: S| rule(x.cast(), *a.get_unchecked(k), *b.get_unchecked(k)))
                    }
                }
            },
        )
    };
    let Turns::Any(map) = &spread.turns else {
        for (range, part) in parts(spread, position, run.count) {
            apply(run.part::<S, F>(range.start, range.len()), part);
        }
        return;
    };
    let [a, b] = spread.lists::<F>();
    let (mut numbers, mut firsts, mut seconds) =
        ([0; GATHERED], [a[0]; GATHERED], [b[0]; GATHERED]);
    for done in (0..run.count).step_by(GATHERED) {
        let numbers = &mut numbers[..GATHERED.min(run.count - done)];
        map.offsets(position + done, |_| 0, numbers);
        for ((first, second), &number) in firsts.iter_mut().zip(&mut seconds).zip(&*numbers) {
            (*first, *second) = (a[number as usize], b[number as usize]);
        }
        apply(run.part::<S, F>(done, numbers.len()), Part::Each(&firsts, &seconds));
    }
}
