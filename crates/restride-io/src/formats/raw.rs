//! Raw data: elements in C order, of which the caller knows what the file does not say.

use restride::{Chain, Order};

use super::catalog::entry::Entry;
use super::catalog::listing::Listing;
use super::descr::Descr;
use super::driver::{Driver, FlatWriter, SaveRequest, Writer};
use super::output::Capabilities;
use crate::error::{ErrorKind, Result};
use crate::store::storage::Storage;

pub(crate) struct Raw;

impl Driver for Raw {
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    /// Its one array is what the caller says, in [`entry`].
    fn list(&self, _: &dyn Storage, _: u64, _: usize) -> Result<Listing, ErrorKind> {
        Ok(Listing::default())
    }

    fn writer<'a>(&self, request: &'a SaveRequest<'a>) -> Result<Box<dyn Writer + 'a>> {
        request.for_each(|array| array.descr.addressable())?;
        Ok(Box::new(FlatWriter { request, header: Vec::new(), order: vec![0] }))
    }
}

/// The array in a file of `len` bytes. A length of -1 stands for as many as there are.
///
/// An array that is given an offset may be one part of the file. Any other must be all of it, since
/// a shape that is too small is far more often a slip than a wish.
pub(crate) fn entry(
    descr: &Descr,
    shape: &[i128],
    offset: Option<u64>,
    len: u64,
) -> Result<Entry, ErrorKind> {
    let (dtype, start) = (descr.addressable()?, offset.unwrap_or(0));
    let refuse = |reason| Err(ErrorKind::Malformed(reason));
    let Some(held) = len.checked_sub(start) else {
        return refuse(format!("offset {start} lies beyond the file's {len} bytes"));
    };
    let unknown = shape.iter().position(|&len| len == -1);
    let known = |(axis, &len)| if Some(axis) == unknown { Ok(1) } else { usize::try_from(len) };
    let Ok(mut lengths) = shape.iter().enumerate().map(known).collect::<Result<Vec<_>, _>>() else {
        let reason = "expected lengths, of which one may be -1";
        return Err(restride::Error::invalid(format_args!("shape {shape:?}"), reason).into());
    };
    let mut byte_len = (Chain::new(dtype, &lengths, Order::C)?.size() * dtype.size()) as u64;
    let after = if start > 0 { format!(" after offset {start}") } else { String::new() };
    let misfit = |needs| {
        refuse(format!("shape {shape:?} of {descr} needs {needs}, and the file has {held}{after}"))
    };
    match unknown {
        Some(axis) if byte_len > 0 && held.is_multiple_of(byte_len) => {
            lengths[axis] = usize::try_from(held / byte_len).unwrap_or(usize::MAX);
            byte_len = held;
        }
        Some(_) => return misfit(format!("a multiple of {byte_len} bytes")),
        None if byte_len == held || byte_len < held && offset.is_some() => {}
        None => return misfit(format!("{byte_len} bytes")),
    }
    let (descr, order) = (descr.clone(), Order::C);
    Ok(Entry {
        name: None,
        descr,
        shape: lengths,
        order,
        offset: start,
        byte_len,
        member: None,
        store: None,
    })
}
