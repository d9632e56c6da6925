//! Every way that the command can fail, as one line and an exit status.

use std::fmt::Display;

use clap::error::{ContextKind, ErrorKind as ClapKind};
use restride_io::ErrorKind;

use crate::terminal;

pub(crate) type Result<T = (), E = Failure> = std::result::Result<T, E>;

/// For a word that may be the rest of a value.
pub(crate) const SPLIT_VALUE: &str =
    "tip: write a list as 2,0,1, and quote a value with spaces or *";

#[derive(Debug)]
pub(crate) struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    /// The command made sense, but could not be done on these files.
    pub fn failed(message: impl Display) -> Self {
        Self { status: 1, message: message.to_string() }
    }

    /// The command is wrong, whatever the files hold.
    pub fn usage(message: impl Display) -> Self {
        Self { status: 2, message: message.to_string() }
    }

    /// The output is there already.
    pub fn exists(message: impl Display) -> Self {
        Self::failed(message).hint("--force replaces it")
    }

    pub fn within(self, context: impl Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// Adds what the user can do about it.
    pub fn hint(self, hint: &str) -> Self {
        Self { message: format!("{}; {hint}", self.message), ..self }
    }

    /// Prints the line, and gives the exit status.
    pub fn report(self) -> u8 {
        terminal::complain(&self.message);
        self.status
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<restride::Error> for Failure {
    fn from(error: restride::Error) -> Self {
        Self::failed(error)
    }
}

impl From<restride_io::Error> for Failure {
    fn from(error: restride_io::Error) -> Self {
        match error.kind() {
            ErrorKind::Exists => Self::exists(error),
            ErrorKind::Budget { .. } => Self::failed(error).hint("--memory sets the budget"),
            ErrorKind::UnknownExtension => Self::usage(error)
                .hint("or give --format, or --max-shard-size for a checkpoint's folder"),
            _ => Self::failed(error),
        }
    }
}

impl From<clap::Error> for Failure {
    /// Keeps clap's cause and its tips, and drops the usage that follows them.
    fn from(mut error: clap::Error) -> Self {
        let tip = (error.kind() == ClapKind::UnknownArgument).then(|| {
            // This one says to put `--` in front, which is seldom what was meant.
            error.remove(ContextKind::Suggested);
            tip_for_stray(&error.get(ContextKind::InvalidArg)?.to_string())
        });
        let text = error.to_string();
        let paragraphs: Vec<String> = (text.trim_start_matches("error: ").split("\n\n"))
            .take_while(|text| !text.starts_with("Usage:") && !text.starts_with("For more"))
            .map(|text| text.lines().map(str::trim).collect::<Vec<_>>().join(" "))
            .chain(tip.flatten().map(String::from))
            .collect();
        Self::usage(format_args!("{} (see --help)", paragraphs.join("; ")))
    }
}

/// A stray word is most often the rest of a value that the shell has split, as in `--flip 0 1`.
fn tip_for_stray(word: &str) -> Option<&'static str> {
    let is_flag = word.starts_with('-') && !word[1..].starts_with(|c: char| c.is_ascii_digit());
    (!is_flag).then_some(SPLIT_VALUE)
}
