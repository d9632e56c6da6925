//! Opening a file: its headers first, and an array's data only when asked.

#![forbid(unsafe_code)]

mod checkpoint;
pub(crate) mod options;
mod remote;
mod shared;
