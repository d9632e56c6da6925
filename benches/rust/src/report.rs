//! Choosing cases, and printing their times and ratios beside the targets.

use std::process::ExitCode;

use crate::race::Times;

/// What a ratio should be.
#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

pub struct Report {
    filter: String,
    /// The names that the filter turned down.
    skipped: Vec<String>,
    cases: usize,
    met: usize,
    missed: usize,
}

impl Report {
    pub fn new(filter: String) -> Self {
        Self { filter, skipped: Vec::new(), cases: 0, met: 0, missed: 0 }
    }

    /// Runs and prints a case, if the filter lets it through.
    pub fn case(&mut self, name: &str, run: impl FnOnce() -> Times) -> Option<Times> {
        if !name.contains(&self.filter) {
            self.skipped.push(name.to_owned());
            return None;
        }
        println!("\n{name}");
        self.cases += 1;
        let times = run();
        for (contender, seconds) in times.iter() {
            let (unit, scale) = if seconds < 1e-5 { ("ns", 1e9) } else { ("ms", 1e3) };
            println!("  {contender:<32}{:>9.2} {unit}", seconds * scale);
        }
        Some(times)
    }

    pub fn ratio(&mut self, what: &str, ratio: f64, target: Option<Target>) {
        let (met, words, bound) = match target {
            None => return println!("  {what:<32}{ratio:>9.2}"),
            Some(Target::AtLeast(bound)) => (ratio >= bound, "at least", bound),
            Some(Target::AtMost(bound)) => (ratio <= bound, "at most", bound),
        };
        *(if met { &mut self.met } else { &mut self.missed }) += 1;
        let verdict = if met { "met" } else { "MISSED" };
        println!("  {what:<32}{ratio:>9.2}     target: {words} {bound}, {verdict}");
    }

    /// A missed target is no failure, since times vary. A filter that matches nothing is one.
    pub fn finish(self) -> ExitCode {
        if self.cases == 0 {
            eprintln!(
                "no case's name contains {:?}:\n  {}",
                self.filter,
                self.skipped.join("\n  ")
            );
            return ExitCode::from(2);
        }
        println!("\n{} of {} targets met", self.met, self.met + self.missed);
        ExitCode::SUCCESS
    }
}

pub fn geometric_mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(f64::ln).sum::<f64>() / count).exp()
}
