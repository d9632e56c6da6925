//! NumPy's .npy format: a magic string, a version, a Python dictionary, and then the elements.

#![forbid(unsafe_code)]

pub(crate) mod header;
#[cfg(test)]
mod tests;

use std::io::{BufReader, Read};

use restride::Chain;

use self::header::{Header, MAGIC};
use super::catalog::entry::Entry;
use super::catalog::listing::Listing;
use super::driver::{Driver, FlatWriter, SaveRequest, Writer};
use super::output::{Capabilities, OutputArray};
use crate::error::{ErrorKind, Result};
use crate::store::cursor::Cursor;
use crate::store::storage::Storage;

pub(crate) struct Npy;

impl Driver for Npy {
    fn capabilities(&self) -> Capabilities {
        Capabilities { records_order: true, ..Capabilities::default() }
    }

    fn has_signature(&self, start: &[u8]) -> bool {
        start.starts_with(MAGIC)
    }

    fn list(&self, file: &dyn Storage, len: u64, _: usize) -> Result<Listing, ErrorKind> {
        let entry = entry(&mut BufReader::new(Cursor::new(file, 0)), len)?;
        entry.descr.addressable()?;
        Ok(Listing { entries: vec![entry], ..Listing::default() })
    }

    fn writer<'a>(&self, request: &'a SaveRequest<'a>) -> Result<Box<dyn Writer + 'a>> {
        let header =
            request.for_each(|array| array.descr.addressable().and(header(array)))?.concat();
        Ok(Box::new(FlatWriter { request, header, order: vec![0] }))
    }
}

/// The bytes that come before an array's elements.
pub(crate) fn header(array: &OutputArray<'_>) -> Result<Vec<u8>, ErrorKind> {
    Header { descr: array.descr.clone(), shape: array.shape.to_vec(), order: array.order }
        .to_bytes()
}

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
