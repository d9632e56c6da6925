//! Draws cases and machines, shrinks a failure, and reports it.

use std::env;
use std::error::Error;
use std::fmt::Display;
use std::io::{Write, stderr};
use std::panic::{AssertUnwindSafe, catch_unwind};

use proptest::collection::vec;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

use super::case::{Case, Use, random_dtype};
use super::chains;
use super::dice::Dice;
use super::families::Family;
use crate::cpu::Isa;
use crate::machine::Machine;
use crate::{Chain, Plan, with_threads};

/// A refusal by the library, or a difference from the model.
pub type Verdict = Result<(), Box<dyn Error>>;

/// The kind of case to draw.
#[derive(Clone, Copy)]
pub struct Aim {
    family: Option<Family>,
    usage: Use,
}

impl Aim {
    pub fn small(usage: Use) -> Self {
        Self { family: None, usage }
    }

    pub fn large(family: Family, usage: Use) -> Self {
        Self { family: Some(family), usage }
    }

    fn draw(self, dice: &mut Dice, steps: Vec<Dice>) -> Case {
        let dtype = random_dtype(self.usage, dice);
        let Some(family) = self.family else {
            let mut case = Case::new(dtype, chains::shape(1500, dice), self.usage, 6000, dice);
            steps.into_iter().for_each(|mut dice| chains::extend(&mut case, &mut dice));
            return case;
        };
        let budget = dice.pick(&[300, 3000, 20_000, 20_000, 70_000, 300_000]);
        let budget = budget.min((2 << 20) / dtype.size());
        let (shape, aimed) = family(budget, dice);
        let mut case = Case::new(dtype, shape, self.usage, 4 * budget, dice);
        for step in aimed {
            let count = case.steps.len();
            case.push(step);
            // The later steps were drawn for the shape that this one leaves.
            if case.steps.len() == count {
                break;
            }
        }
        // Any other step would lead away from the family, so most of these are element work.
        for mut dice in steps {
            match dice.below(6) {
                0..3 => {}
                3 | 4 => {
                    let work = chains::work(&case.shape, case.dtype, &mut dice);
                    work.into_iter().for_each(|step| case.push(step));
                }
                _ => chains::extend(&mut case, &mut dice),
            }
        }
        case
    }
}

/// What a check has set out to do, for the message if it fails.
pub struct Report {
    text: String,
    trace: bool,
}

impl Report {
    pub fn note(&mut self, line: impl Display) {
        let line = format!("{line}\n");
        if self.trace {
            // The test harness holds back what `eprint!` writes, and a fault would lose it.
            stderr().write_all(line.as_bytes()).expect("the trace can be written");
        }
        self.text += &line;
    }

    pub fn plan(&mut self, source: &Chain, destination: &Chain) {
        match Plan::between(source, destination) {
            Ok(plan) => self.note(format_args!("plan of a copy: {}", plan.to_string().trim_end())),
            Err(error) => self.note(format_args!("no plan: {error}")),
        }
    }
}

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
    let steps = vec(Dice::strategy(12), if aim.family.is_some() { 0..=2 } else { 0..=7 });
    let dice = (steps, Dice::strategy(24), Dice::strategy(6), Dice::strategy(16));
    let trace = env::var_os("ORACLE_TRACE").is_some();

    let outcome = TestRunner::new(config).run(&dice, |(steps, mut start, mut host, mut dice)| {
        let case = aim.draw(&mut start, steps);
        let (machine, threads) = (random_machine(&mut host), host.pick(&[1, 3]));
        let mut report = Report { text: String::new(), trace };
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
        Err(TestCaseError::fail(format!("{}PROBLEM: {problem}", report.text)))
    });
    if let Err(TestError::Fail(reason, _) | TestError::Abort(reason)) = outcome {
        panic!("the simplest failure with ORACLE_SEED={seed}:{reason}");
    }
}

/// Small caches make small tiles, and a `cached` of zero makes every job stream and prefetch.
fn random_machine(dice: &mut Dice) -> Machine {
    let isa = dice.pick(&[Isa::Portable, Isa::best().narrow(), Isa::best()]);
    let caches = [(32, 512), (48, 2048), (16, 256), (4, 32), (2, 16), (1, 8), (1, 8)];
    let (l1, l2) = dice.pick(&caches);
    let (cached, per_thread) = (dice.pick(&[24 << 20, 0]), dice.pick(&[512 << 10, 1, 1]));
    Machine { isa, l1: l1 << 10, l2: l2 << 10, cached, per_thread }
}
