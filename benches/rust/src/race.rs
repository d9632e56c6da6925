//! Timing contenders on equal terms.

use std::hint::black_box;
use std::time::Instant;

use crate::data::{self, Value};

pub const RESTRIDE: &str = "restride";

type Run<'a, T> = Box<dyn FnMut(&[T], &mut [T]) + 'a>;

/// One way to get from the source to an answer.
pub struct Contender<'a, T> {
    /// Contenders of one name are ways to use one peer.
    name: &'static str,
    expected: &'a [T],
    /// What the output must hold beforehand, if it is read.
    start: Option<&'a [T]>,
    run: Run<'a, T>,
}

impl<'a, T> Contender<'a, T> {
    pub fn new(
        name: &'static str,
        expected: &'a [T],
        run: impl FnMut(&[T], &mut [T]) + 'a,
    ) -> Self {
        Self { name, expected, start: None, run: Box::new(run) }
    }

    /// Has the output filled with `start` before each run, off the clock.
    pub fn starting_from(self, start: &'a [T]) -> Self {
        Self { start: Some(start), ..self }
    }
}

/// The best time for one call under each name, in seconds.
#[derive(Default)]
pub struct Times(Vec<(&'static str, f64)>);

impl Times {
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, f64)> {
        self.0.iter().copied()
    }

    /// How many times as fast as `peer` restride is.
    pub fn lead_over(&self, peer: &str) -> f64 {
        let time = |name| self.iter().find(|entry| entry.0 == name).expect("it took part").1;
        time(peer) / time(RESTRIDE)
    }

    pub fn record(&mut self, name: &'static str, seconds: f64) {
        match self.0.iter_mut().find(|entry| entry.0 == name) {
            Some((_, best)) => *best = best.min(seconds),
            None => self.0.push((name, seconds)),
        }
    }
}

/// How long one call takes.
#[derive(Clone, Copy)]
pub enum Scale {
    Milliseconds,
    /// Too short for the clock, so calls are timed in batches.
    Nanoseconds,
}

/// Times the contenders, and panics if one gives a wrong answer.
pub fn race<T: Value>(scale: Scale, source: &[T], mut contenders: Vec<Contender<'_, T>>) -> Times {
    let (rounds, calls) = match scale {
        _ if cfg!(debug_assertions) => (1, 1),
        Scale::Milliseconds => (7, 1),
        Scale::Nanoseconds => (50, 10_000),
    };
    let mut output = data::buffer(source.len(), |_| T::default());
    let mut times = Times::default();
    // They take turns, so that a change of clock speed or load reaches them all.
    for _ in 0..rounds {
        for Contender { name, expected, start, run } in &mut contenders {
            // This erases the last answer, and leaves the caches the same for everyone.
            match start {
                Some(start) => output.copy_from_slice(start),
                None => output.fill(T::default()),
            }
            let clock = Instant::now();
            for _ in 0..calls {
                run(black_box(source), black_box(&mut output));
            }
            times.record(name, clock.elapsed().as_secs_f64() / f64::from(calls));
            assert!(output == *expected, "{name} gave a wrong answer");
        }
    }
    times
}
