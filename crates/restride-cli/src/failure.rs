//! Every way that the command can fail, as one line and an exit status.

use std::fmt::Display;

use restride_io::ErrorKind;

use crate::terminal;

pub(crate) type Result<T = (), E = Failure> = std::result::Result<T, E>;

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
            ErrorKind::Exists => Self::failed(error).hint("--force replaces it"),
            ErrorKind::Budget { .. } => Self::failed(error).hint("--memory sets the budget"),
            ErrorKind::UnknownExtension => Self::usage(error).hint("or give --format"),
            _ => Self::failed(error),
        }
    }
}

impl From<clap::Error> for Failure {
    /// Keeps clap's cause and its tips, and drops the usage that follows them.
    fn from(error: clap::Error) -> Self {
        let text = error.to_string();
        let paragraphs: Vec<String> = (text.trim_start_matches("error: ").split("\n\n"))
            .take_while(|text| !text.starts_with("Usage:") && !text.starts_with("For more"))
            .map(|text| text.lines().map(str::trim).collect::<Vec<_>>().join(" "))
            .collect();
        Self::usage(format_args!("{} (see --help)", paragraphs.join("; ")))
    }
}
