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

/// Text from a file or an argument, unable to break the line or to steer the terminal.
pub(crate) fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for next in text.chars() {
        if next.is_control() {
            safe.extend(next.escape_default());
        } else {
            safe.push(next);
        }
    }
    safe
}
