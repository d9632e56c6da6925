//! Printing that is safe on a terminal and in a pipe.

use std::fmt::Display;
use std::io::{self, Write};

use crate::failure::{Failure, Result};

/// Prints text that ends in one newline. A reader that has seen enough, as `head` has when it
/// closes the pipe, is no failure.
pub(crate) fn print(text: impl Display) -> Result {
    let mut out = io::stdout().lock();
    match writeln!(out, "{}", text.to_string().trim_end()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::failed(error).within("standard output"))
        }
        _ => Ok(()),
    }
}

/// Prints one line on standard error. If that is closed, there is no one left to tell.
pub(crate) fn complain(message: &str) {
    let _ = writeln!(io::stderr(), "restride: {}", escaped(&restride_io::with_urls_shown(message)));
}

/// Text from a file or an argument, unable to break the line or to steer the terminal.
pub(crate) fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for next in text.chars() {
        if steers(next) {
            safe.extend(next.escape_default());
        } else {
            safe.push(next);
        }
    }
    safe
}

/// The same for JSON text, in which such characters can only stand in strings.
pub(crate) fn escaped_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for next in json.chars() {
        if steers(next) {
            safe.push_str(&format!("\\u{:04x}", u32::from(next)));
        } else {
            safe.push(next);
        }
    }
    safe
}

/// Control characters, line separators, and the marks that turn the direction of text.
fn steers(next: char) -> bool {
    next.is_control() || matches!(next, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
