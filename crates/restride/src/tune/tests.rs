use std::cell::Cell;

use super::search::{IN_CACHE, IN_MEMORY, Rules};
use super::*;
use crate::plan::{Effect, Gaps, Input, Store};
use crate::{Array, Chain, DType, DynViewMut, Order, Result, View, with_threads};

/// The winner of a search whose trials take these times, by their tactic and their number.
fn winner(rules: &'static Rules, time: impl Fn(Tactic, usize) -> f64) -> Tactic {
    let mut search = Search::new(rules, Tactic::default());
    for number in 0..=10 * (rules.changes.len() + 1) {
        match search.next() {
            Next::Trial { tactic, .. } => search.record(tactic, time(tactic, number)),
            Next::Winner(winner) => return winner,
        }
    }
    panic!("the search does not end");
}

#[test]
fn changes_that_gain_add_up() {
    let best = Tactic { row: -2, store: Some(Store::Cached), ..Tactic::default() };
    let time = |tactic: Tactic, _| {
        let stores = if tactic.store == best.store { 0.8 } else { 1.0 };
        let others = if tactic.prefetch.is_some() || tactic.follows_source { 1.3 } else { 1.0 };
        stores * others * (1.0 + 0.1 * f64::from(tactic.row))
    };
    assert_eq!(winner(&IN_MEMORY, time), best);
}

#[test]
fn noise_and_small_gains_change_nothing() {
    let usual = Tactic::default();
    assert_eq!(winner(&IN_MEMORY, |_, number| if number < 2 { 3.0 } else { 1.0 }), usual);
    assert_eq!(winner(&IN_MEMORY, |_, number| if number % 2 == 0 { 3.0 } else { 1.0 }), usual);
    assert_eq!(winner(&IN_MEMORY, |tactic, _| if tactic == usual { 1.0 } else { 0.98 }), usual);
}

#[test]
fn caches_that_warm_up_slowly_favour_no_change() {
    let warming = |_, number: usize| 1.0 + 10.0 / (1 + number) as f64;
    assert_eq!(winner(&IN_CACHE, warming), Tactic::default());
}

#[test]
fn a_trial_that_the_search_has_passed_is_ignored() {
    let mut search = Search::new(&IN_CACHE, Tactic::default());
    let before = search.next();
    let stale = Tactic { row: 1, ..Tactic::default() };
    (0..4).for_each(|_| search.record(stale, 0.0));
    search.skip(stale);
    assert_eq!(search.next(), before);
}

/// A sum shows a slab that is left out, or done twice.
#[test]
fn trials_do_each_element_once() -> Result<()> {
    let values: Vec<u32> = (0..1500 * 1100).collect();
    let source = View::from_slice(&values, [1500, 1100])?.transpose().roll(77, 0)?;
    let (once, mut sums) = (source.to_vec()?, Array::<u32>::zeros([1100, 1500])?);
    let machine = Machine { l2: 64 << 10, cached: 0, trial: 1, ..Machine::current() };
    for times in 1..=3 {
        machine.pretend(|| DynViewMut::of(&mut sums).add(&source))?;
        assert!(sums.as_slice().iter().zip(&once).all(|(&sum, &value)| sum == times * value));
    }
    Ok(())
}

#[test]
fn a_kind_is_timed_until_it_has_a_winner_and_never_with_tuning_off() -> Result<()> {
    let schedules = |side: usize, trial: usize| -> Result<usize> {
        let target = Chain::new(DType::F32, [side, side], Order::C)?;
        let layout = &target.clone().transpose().layout;
        let source = Input { layout, dtype: DType::F32, ops: &[], gaps: Gaps::Readable };
        let (target, effect) = (&target.layout, Effect::Copy);
        let job = Job { source, second: None, target, target_width: 4, effect, whole: 0 };
        let (count, traffic) = (Cell::new(0), Cell::new(0));
        let note = |schedule: &Schedule, _| {
            count.set(count.get() + 1);
            traffic.set(traffic.get() + schedule.traffic());
        };
        let machine = Machine { trial, ..Machine::current() };
        machine.pretend(|| with_threads(1, || run(&job, || false, &note)));
        assert_eq!(traffic.get(), job.traffic());
        Ok(count.get())
    };
    assert_eq!(schedules(9001, usize::MAX)?, 1);
    assert!(schedules(9001, 1 << 20)? > 8);
    (0..3).try_for_each(|_| schedules(9001, 1 << 20).map(drop))?;
    assert_eq!(schedules(9003, 1 << 20)?, 1);
    Ok(())
}
