//! The fixed cost of a copy: building, planning and running a 4×4 transposition.

use std::hint::black_box;

use restride::View;

use crate::data;
use crate::race::{Contender, RESTRIDE, Scale, Times, race};
use crate::report::{Report, Target};

const SIDE: usize = 4;
const NAIVE: &str = "naive loop";

pub fn run(report: &mut Report) {
    let Some(times) = report.case("tiny: plan and run, float32 [4, 4]", time) else { return };
    report.ratio(
        "time over the naive loop's",
        times.lead_over(NAIVE).recip(),
        Some(Target::AtMost(5.0)),
    );
}

fn time() -> Times {
    let source = data::source::<f32>(SIDE * SIDE);
    let expected = data::buffer(source.len(), |at| source[at % SIDE * SIDE + at / SIDE]);
    let contenders = vec![
        Contender::new(RESTRIDE, &expected, |from, to| {
            let view = View::from_slice(from, black_box([SIDE; 2])).unwrap();
            view.transpose().copy_to_slice(to).unwrap();
        }),
        Contender::new(NAIVE, &expected, |from, to| {
            let [rows, columns] = black_box([SIDE; 2]);
            for column in 0..columns {
                for row in 0..rows {
                    to[column * rows + row] = from[row * columns + column];
                }
            }
        }),
    ];
    race(Scale::Nanoseconds, &source, contenders)
}
