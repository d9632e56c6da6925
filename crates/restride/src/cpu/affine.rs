//! `x * scale + offset`, with a cast in the same loop.

use std::ops::{Add, Mul};

use super::convert::Run;
use crate::element::cast::Cast;
use crate::plan::Spread;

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
        || {
            let mut done = 0;
            while done < run.count {
                let (at, left) = (position + done, run.count - done);
                let count;
                if let Some((map, same)) = &spread.runs {
                    let number = map.at(at) as usize;
                    let (scale, offset) = (spread.scales[number], spread.offsets[number]);
                    count = left.min(same - at % same);
                    // SAFETY: the part lies inside the run.
                    unsafe {
                        run.part::<S, F>(done, count).each(|_, x: S| x.cast() * scale + offset)
                    };
                } else {
                    let phase = at % spread.scales.len();
                    count = left.min(spread.scales.len() - phase);
                    let (scales, offsets) =
                        (&spread.scales[phase..][..count], &spread.offsets[phase..][..count]);
                    // SAFETY: the part lies inside the run.
                    unsafe {
                        run.part::<S, F>(done, count)
                            .each(|k, x: S| x.cast() * scales[k] + offsets[k])
                    };
                }
                done += count;
            }
        },
    );
}
