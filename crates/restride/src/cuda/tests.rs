//! What the oracle does not reach: extreme values, errors, overlap, expressions and huge arrays.

use std::env;

use super::*;

/// A new stream, or `None` where there is no GPU and no stand-in for one.
pub(crate) fn stream() -> Option<Stream> {
    match Stream::new(0) {
        Ok(stream) => Some(stream),
        Err(error) if env::var_os("CI").is_some() => panic!("{error}"),
        Err(error) => {
            eprintln!("skipped, since there is {error}");
            None
        }
    }
}
