//! Static descriptors against hand-written loops, on a 2×3×4×4 block from NCHW to NHWC.

use restride::descriptor::{Packed, Strided, for_each};

use crate::data;
use crate::race::{Contender, RESTRIDE, Scale, Times, race};
use crate::report::{Report, Target};

type Planar = Packed<2, Packed<3, Packed<4, Packed<4>>>>;
type Interleaved = Strided<2, 48, Strided<3, 1, Strided<4, 12, Strided<4, 3>>>>;

const SIZE: usize = 2 * 3 * 4 * 4;
const MULTIPLYING: &str = "loops, offsets by multiplication";
const INCREMENTING: &str = "loops, offsets by increment";

pub fn run(report: &mut Report) {
    let Some(times) = report.case("descriptors: NCHW to NHWC, float32 [2, 3, 4, 4]", time) else {
        return;
    };
    let lead = times.lead_over(MULTIPLYING).min(times.lead_over(INCREMENTING));
    report.ratio("time over the better loops'", lead.recip(), Some(Target::AtMost(1.1)));
}

fn time() -> Times {
    let source = data::source::<f32>(SIZE);
    let expected = data::buffer(SIZE, |at| source[at / 48 * 48 + at % 3 * 16 + at % 48 / 3]);
    let contenders = vec![
        Contender::new(RESTRIDE, &expected, by_descriptor),
        Contender::new(MULTIPLYING, &expected, by_multiplication),
        Contender::new(INCREMENTING, &expected, by_increment),
    ];
    race(Scale::Nanoseconds, &source, contenders)
}

/// Hand-written loops, with offsets by multiplication.
#[inline(never)]
fn by_multiplication(src: &[f32], dst: &mut [f32]) {
    let (src, dst) = (&src[..SIZE], &mut dst[..SIZE]);
    for n in 0..2 {
        for c in 0..3 {
            for h in 0..4 {
                for w in 0..4 {
                    dst[n * 48 + c + h * 12 + w * 3] = src[n * 48 + c * 16 + h * 4 + w];
                }
            }
        }
    }
}

/// Hand-written loops, with offsets by increment: the scheme that `for_each` does not use.
#[inline(never)]
fn by_increment(src: &[f32], dst: &mut [f32]) {
    /// Runs `body` `len` times, and adds the strides to the offsets after each.
    #[inline(always)]
    fn axis(len: usize, strides: [usize; 2], mut at: [usize; 2], mut body: impl FnMut([usize; 2])) {
        for _ in 0..len {
            body(at);
            at = [at[0] + strides[0], at[1] + strides[1]];
        }
    }

    let (src, dst) = (&src[..SIZE], &mut dst[..SIZE]);
    axis(2, [48, 48], [0, 0], |at| {
        axis(3, [16, 1], at, |at| {
            axis(4, [4, 12], at, |at| axis(4, [1, 3], at, |[from, to]| dst[to] = src[from]));
        });
    });
}

#[inline(never)]
fn by_descriptor(src: &[f32], dst: &mut [f32]) {
    for_each::<Planar, Interleaved, _, _>(src, dst, |src, dst| *dst = *src).unwrap();
}
