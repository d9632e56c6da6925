//! NumPy's .npz format: a zip archive whose members are .npy files.

mod check;
mod inflated;
mod pass;
mod read;
mod write;

use std::io;

use zip::result::ZipError;

pub(crate) use self::inflated::Inflated;
pub(crate) use self::pass::Pass;
pub(crate) use self::read::{Archive, Member, Other, has_signature, list};
pub(crate) use self::write::{Writer, check};
use crate::ErrorKind;

const SUFFIX: &str = ".npy";

/// It is no `From`, which would tie the public API to one release of the `zip` crate.
fn kind_of(error: ZipError) -> ErrorKind {
    match error {
        ZipError::Io(error) => damage(error),
        ZipError::InvalidArchive(reason) => {
            ErrorKind::Malformed(format!("truncated or damaged zip archive: {reason}"))
        }
        other => ErrorKind::Unsupported(other.to_string()),
    }
}

/// The zip reader reports a bad checksum or a bad deflate stream as if the system had failed.
fn damage(error: io::Error) -> ErrorKind {
    match error.raw_os_error() {
        Some(_) => ErrorKind::Io(error),
        None => ErrorKind::Malformed(format!("damaged zip member: {error}")),
    }
}
