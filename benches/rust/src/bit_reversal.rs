//! The reordering stage of a large radix-2 FFT.

use rayon::prelude::*;
use restride::{Complex, View};

use crate::race::{Contender, RESTRIDE, Scale, Times, race};
use crate::report::{Report, Target};
use crate::{data, plain_copy};

const BITS: usize = 24;
const TABLE: &str = "table gather";
const P3_UTIL: &str = "p3-util";

pub fn run(report: &mut Report) {
    let Some(times) = report.case(&format!("bit reversal: complex64 [2^{BITS}]"), time) else {
        return;
    };
    report.ratio("share of the plain copy", times.lead_over(plain_copy::NAME), None);
    report.ratio("lead over the table gather", times.lead_over(TABLE), Some(Target::AtLeast(3.0)));
    report.ratio("lead over p3-util", times.lead_over(P3_UTIL), Some(Target::AtLeast(1.0)));
}

fn time() -> Times {
    let source = data::source::<Complex<f32>>(1 << BITS);
    let table = data::buffer(source.len(), |at| (at as u32).reverse_bits() >> (32 - BITS));
    let expected = data::buffer(source.len(), |at| source[table[at] as usize]);
    let mut contenders = vec![
        Contender::new(RESTRIDE, &expected, |from, to| {
            View::from(from).digit_reverse([2; BITS], 0).unwrap().copy_to_slice(to).unwrap();
        }),
        Contender::new(TABLE, &expected, |from, to| {
            to.iter_mut().zip(&table).for_each(|(to, &at)| *to = from[at as usize]);
        }),
        Contender::new(TABLE, &expected, |from, to| {
            to.par_iter_mut().zip(&table).for_each(|(to, &at)| *to = from[at as usize]);
        }),
        // It works in place, and is not charged for getting the data there.
        Contender::new(P3_UTIL, &expected, |_, to| p3_util::reverse_slice_index_bits(to))
            .starting_from(&source),
    ];
    contenders.extend(plain_copy::contenders(&source));
    race(Scale::Milliseconds, &source, contenders)
}
