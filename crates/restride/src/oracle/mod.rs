//! The oracle: random chains of steps, compared at every coordinate with a naive eager model.
//!
//! A [`Case`](case::Case) is a stored array and the steps on it. `chains` draws small cases from
//! every step, and `families` draws large ones that aim at one kernel family each. `reading` and
//! `writing` then use a case in every way that the API offers, on a pretended machine, and hold the
//! result against `model`, which shares no code with the library. `cuda` does so on a GPU.
//! `joins` puts a tree of joins and pads in the place of the stored array.
//! `extremes` has a lazy model for arrays too large to store, and `gaps` watches for stores that
//! leave no trace. The fuzz target `chains` takes its dice to the same checks.
//!
//! Runs are seeded, so a failure repeats. To search further:
//!
//! | variable | effect |
//! |---|---|
//! | `PROPTEST_CASES` | the number of cases in each test |
//! | `ORACLE_SEED` | other cases |
//! | `ORACLE_TRACE` | prints each case before it runs, which names the one that hits a guard page |

mod aim;
mod case;
mod chains;
mod compare;
#[cfg(feature = "cuda")]
mod cuda;
mod dice;
mod extremes;
mod families;
#[cfg(all(target_os = "linux", target_arch = "x86_64", not(miri)))]
mod gaps;
mod joins;
mod key;
mod memory;
mod model;
mod picks;
mod reading;
mod report;
mod runner;
mod scalar;
mod step;
mod storage;
mod writing;

use self::aim::Aim;
use self::case::Use;
use self::runner::search;
#[cfg(feature = "cuda")]
pub(crate) use self::scalar::{NUMERIC, agree};
use self::step::Step;
use crate::Permutation;

/// Small cases are cheap, and it takes many to meet each pair of steps on awkward shapes.
const SMALL: u32 = 6000;

#[test]
fn reading_through_any_chain() {
    search(SMALL, Aim::small(Use::Read), reading::check);
}

#[test]
fn writing_through_any_chain() {
    search(SMALL, Aim::small(Use::Write), writing::check);
}

#[test]
fn reading_through_joins_and_pads() {
    search(SMALL, Aim::small(Use::Read), joins::read);
}

#[test]
fn writing_through_joins() {
    search(SMALL / 2, Aim::small(Use::Write), joins::write);
}

#[test]
fn copying_within_reads_the_source_first() {
    search(SMALL / 4, Aim::small(Use::Borrow), writing::check_within);
}

#[test]
fn chains_with_extreme_lengths_strides_and_steps() {
    // These draw their own array, and leave the case aside.
    search(SMALL, Aim::small(Use::Read), |_, dice, report| extremes::check(dice, report));
}

#[test]
fn composing_two_permutations_equals_permuting_twice() {
    search(SMALL / 10, Aim::small(Use::Read), |case, dice, report| {
        let [first, second] = [(); 2].map(|()| dice.permutation(case.shape.len()));
        let both = Permutation::new(&first)?.then(Permutation::new(&second)?)?;
        let (mut twice, mut once) = (case.clone(), case.clone());
        twice.steps.extend([Step::Permute(first), Step::Permute(second)]);
        once.steps.push(Step::Permute(both.into_iter().collect()));
        reading::check_against(&once, &twice.steps, dice, report)
    });
}

macro_rules! family_tests {
    ($($family:ident: $cases:literal,)*) => {$(
        mod $family {
            use super::*;

            #[test]
            fn reading() {
                search($cases, Aim::large(families::$family, Use::Read), reading::check);
            }

            #[test]
            fn joined() {
                search(30, Aim::large(families::$family, Use::Read), joins::read);
                search(10, Aim::large(families::$family, Use::Write), joins::write);
            }

            #[test]
            fn writing() {
                search($cases / 2, Aim::large(families::$family, Use::Write), writing::check);
            }
        }
    )*};
}

// The kernels for channels, pixels and masks need a packed destination and a narrow element, which
// fewer cases have.
family_tests! {
    matrices: 120,
    tensors: 100,
    tiny_axes: 80,
    channels: 300,
    pixels: 300,
    runs: 100,
    tables: 120,
    masks: 300,
    broadcasts: 80,
    ranges: 100,
}
