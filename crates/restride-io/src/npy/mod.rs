//! NumPy's .npy format: a magic string, a version, a Python dictionary, and then the elements.

#![forbid(unsafe_code)]

mod descr;
mod header;
mod literal;
#[cfg(feature = "zarr")]
mod record;
#[cfg(test)]
mod tests;

use std::io::Read;

use restride::Chain;

pub(crate) use self::descr::{code_of, parse_descr};
pub(crate) use self::header::{ALIGNMENT, Header, MAGIC};
#[cfg(feature = "zarr")]
pub(crate) use self::record::{Field, fields, record};
use crate::ErrorKind;
use crate::open::Entry;

/// The array of a file or a zip member of `len` bytes.
pub(crate) fn entry(reader: &mut impl Read, len: u64) -> Result<Entry, ErrorKind> {
    let (Header { descr, shape, order }, offset) = Header::read(reader)?;
    let held = len.saturating_sub(offset);
    let byte_len = match descr.dtype() {
        Some(dtype) => (Chain::new(dtype, &shape, order)?.size() * dtype.size()) as u64,
        // A pickle takes the rest.
        None => held,
    };
    if held < byte_len {
        return Err(ErrorKind::Malformed(format!(
            "truncated: shape {shape:?} of {:.80} needs {byte_len} bytes of data, and the file \
             has {held}",
            descr,
        )));
    }
    Ok(Entry { name: None, descr, shape, order, offset, byte_len, member: None, store: None })
}
