//! Times restride beside the fastest plain copy and other Rust crates.
//!
//! ```text
//! cargo run --release -p restride-bench [filter]
//! ```
//!
//! It runs the cases whose names contain the filter. Contenders write to the same preallocated
//! buffer and take turns, and each one's answer is checked. A peer that can be used in several ways
//! is credited with its best. All get as many threads as restride, which `RESTRIDE_THREADS` sets.

mod bit_reversal;
mod data;
mod descriptors;
mod heap;
mod plain_copy;
mod race;
mod report;
mod scaling;
mod tiny;
mod transposition;
mod zip;

use std::process::ExitCode;

use self::report::Report;

fn main() -> ExitCode {
    let threads = restride::threads();
    rayon::ThreadPoolBuilder::new().num_threads(threads).build_global().expect("threads can start");
    println!("{threads} threads");
    if cfg!(debug_assertions) {
        println!(
            "This build only checks the answers. For times that mean something, add --release."
        );
    }

    let mut report = Report::new(std::env::args().nth(1).unwrap_or_default());
    for group in
        [transposition::run, bit_reversal::run, zip::run, descriptors::run, tiny::run, scaling::run]
    {
        group(&mut report);
    }
    report.finish()
}
