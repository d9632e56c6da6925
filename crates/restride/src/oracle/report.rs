//! What a check tells of itself.

use std::env;
use std::error::Error;
use std::fmt::{self, Display};
use std::io::{Write, stderr};

use crate::{Chain, Plan};

/// A refusal by the library, or a difference from the model.
pub type Verdict = Result<(), Box<dyn Error>>;

/// What a check has set out to do, for the message if it fails.
pub struct Report {
    text: String,
    trace: bool,
}

impl Report {
    pub fn new() -> Self {
        Self { text: String::new(), trace: env::var_os("ORACLE_TRACE").is_some() }
    }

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

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
