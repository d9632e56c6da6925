//! Draws cases and machines, shrinks a failure, and reports it.

use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};

use proptest::collection::vec;
use proptest::prelude::{Strategy, any};
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

use super::aim::Aim;
use super::case::Case;
use super::dice::Dice;
use super::report::{Report, Verdict};
use crate::machine::Isa;
use crate::machine::Machine;
use crate::with_threads;

/// Runs `check` on this many cases, and panics with the simplest failure that it can find.
pub fn search(cases: u32, aim: Aim, check: impl Fn(&Case, &mut Dice, &mut Report) -> Verdict) {
    let number = |name| env::var(name).ok().map(|text| text.parse::<u32>().expect(name));
    // Tests that shared a seed would all draw the same types and machines.
    let name = std::thread::current().name().unwrap_or_default().to_owned();
    let seed = number("ORACLE_SEED").unwrap_or(0);
    let mix = |seed: u64, byte| seed.wrapping_mul(257).wrapping_add(u64::from(byte));
    let config = Config {
        cases: number("PROPTEST_CASES").unwrap_or(if cfg!(miri) { 2 } else { cases }),
        rng_seed: RngSeed::Fixed(name.bytes().fold(seed.into(), mix)),
        failure_persistence: None,
        max_shrink_iters: 4000,
        max_shrink_time: 15_000,
        ..Config::default()
    };
    let steps = vec(dice(12), 0..=aim.most_steps());
    let all = (steps, dice(24), dice(6), dice(16));

    let outcome = TestRunner::new(config).run(&all, |(steps, mut start, mut host, mut dice)| {
        let case = aim.draw(&mut start, steps);
        let (machine, threads) = (random_machine(&mut host), host.pick(&[1, 3]));
        let mut report = Report::new();
        report.note(format_args!("\n{case}\non {threads} threads of {machine:?}"));
        let run = AssertUnwindSafe(|| check(&case, &mut dice, &mut report));
        let problem = match machine.pretend(|| with_threads(threads, || catch_unwind(run))) {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error)) => error.to_string(),
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                format!("panic: {}", text.or(panic.downcast_ref().copied()).unwrap_or("?"))
            }
        };
        Err(TestCaseError::fail(format!("{report}PROBLEM: {problem}")))
    });
    if let Err(TestError::Fail(reason, _) | TestError::Abort(reason)) = outcome {
        panic!("the simplest failure with ORACLE_SEED={seed}:{reason}");
    }
}

fn dice(rolls: usize) -> impl Strategy<Value = Dice> {
    (vec(any::<u16>(), rolls), any::<u64>().no_shrink())
        .prop_map(|(rolls, seed)| Dice::new(rolls, seed))
}

/// Small caches make small tiles, and a `cached` of zero makes every job stream and prefetch.
pub fn random_machine(dice: &mut Dice) -> Machine {
    let isa = dice.pick(&[Isa::Portable, Isa::best().narrow(), Isa::best()]);
    let caches = [(32, 512), (48, 2048), (16, 256), (4, 32), (2, 16), (1, 8), (1, 8)];
    let (l1, l2) = dice.pick(&caches);
    let (cached, per_thread) = (dice.pick(&[24 << 20, 0]), dice.pick(&[512 << 10, 1, 1]));
    Machine { isa, l1: l1 << 10, l2: l2 << 10, cached, per_thread, trial: usize::MAX }
}
