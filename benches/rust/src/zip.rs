//! The caller's own function, over a matrix and a transposed one.

use ndarray::{ArrayView2, ArrayViewMut2, Zip};
use restride::{View, ViewMut};

use crate::data;
use crate::race::{Contender, RESTRIDE, Scale, Times, race};
use crate::report::{Report, Target};

const SIDE: usize = 4096;
const SHAPE: [usize; 2] = [SIDE; 2];
const NDARRAY: &str = "ndarray";

pub fn run(report: &mut Report) {
    let Some(times) = report.case(&format!("zip: b += a.T, float32 {SHAPE:?}"), time) else {
        return;
    };
    report.ratio("lead over ndarray's Zip", times.lead_over(NDARRAY), Some(Target::AtLeast(3.0)));
}

fn time() -> Times {
    let source = data::source::<f32>(SIDE * SIDE);
    let start = data::buffer(source.len(), |at| (at % 1009) as f32);
    let expected =
        data::buffer(source.len(), |at| start[at] + source[at % SIDE * SIDE + at / SIDE]);
    let contenders = [
        Contender::new(RESTRIDE, &expected, |from, to| {
            let from = View::from_slice(from, SHAPE).unwrap().transpose();
            from.zip(&mut ViewMut::from_slice(to, SHAPE).unwrap(), |a, b| *b += a).unwrap();
        }),
        Contender::new(NDARRAY, &expected, |from, to| {
            let (from, to) = ndarray_views(from, to);
            Zip::from(to).and(from).for_each(|b, a| *b += a);
        }),
        Contender::new(NDARRAY, &expected, |from, to| {
            let (from, to) = ndarray_views(from, to);
            Zip::from(to).and(from).par_for_each(|b, a| *b += a);
        }),
    ];
    race(Scale::Milliseconds, &source, contenders.map(|each| each.starting_from(&start)).into())
}

fn ndarray_views<'a>(
    from: &'a [f32],
    to: &'a mut [f32],
) -> (ArrayView2<'a, f32>, ArrayViewMut2<'a, f32>) {
    let from = ArrayView2::from_shape(SHAPE, from).unwrap().reversed_axes();
    (from, ArrayViewMut2::from_shape(SHAPE, to).unwrap())
}
