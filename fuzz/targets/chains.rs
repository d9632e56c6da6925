//! Random chains against the library's own oracle, with the fuzzer's bytes as the dice.

#![no_main]

// The oracle names the library's public items as `crate::…`.
use restride::*;

#[path = "../../crates/restride/src/oracle"]
#[allow(dead_code, reason = "the library's tests use the rest")]
mod oracle {
    pub mod aim;
    pub mod case;
    mod chains;
    mod compare;
    pub mod dice;
    pub mod extremes;
    pub mod families;
    mod key;
    mod memory;
    mod model;
    mod picks;
    pub mod reading;
    pub mod report;
    mod scalar;
    mod step;
    mod storage;
    pub mod writing;
}

use oracle::aim::Aim;
use oracle::case::Use;
use oracle::dice::Dice;
use oracle::report::{Report, Verdict};
use oracle::{extremes, families, reading, writing};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut report = Report::new();
    if let Err(problem) = with_threads(1, || check(bytes, &mut report)) {
        panic!("{report}PROBLEM: {problem}");
    }
});

/// Each step has bytes of its own, so that a mutation of one leaves the others as they were.
fn check(bytes: &[u8], report: &mut Report) -> Verdict {
    let Some((&[kind, size], rest)) = bytes.split_first_chunk() else { return Ok(()) };
    if kind % 4 == 3 {
        return extremes::check(&mut dice(rest), report);
    }
    let usage = [Use::Read, Use::Write, Use::Borrow][usize::from(kind % 4)];
    // A large case takes as long as a hundred small ones.
    let large = size == u8::MAX && usage != Use::Borrow;
    let aim = if large { Aim::large(families::any, usage) } else { Aim::small(usage) };
    let mut parts = rest.chunks(16).map(dice);
    let [mut start, mut dice] = [(); 2].map(|()| parts.next().unwrap_or_else(|| dice(&[])));
    let case = aim.draw(&mut start, parts.take(2 * aim.most_steps()).collect());
    report.note(&case);
    match usage {
        Use::Read => reading::check(&case, &mut dice, report),
        Use::Write => writing::check(&case, &mut dice, report),
        Use::Borrow => writing::check_within(&case, &mut dice, report),
    }
}

fn dice(bytes: &[u8]) -> Dice {
    let rolls = bytes.iter().rev().map(|&byte| u16::from_le_bytes([byte; 2])).collect();
    Dice::new(rolls, bytes.last().map_or(0, |&byte| byte.into()))
}
