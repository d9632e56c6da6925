//! Whether a write would change what is being read.
//!
//! The library sees overlap by addresses. But one byte of a file may be at several addresses, and
//! be read through a descriptor too. So a job whose destination shares a file with a source is run
//! through a temporary.

use std::io;
use std::ops::Range;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use super::View;
use crate::backing::{Backing, OnHost};
use crate::call;
use crate::mappings::Mappings;

impl View {
    /// Whether the two have addresses in common. The host and the devices share one address space.
    pub fn overlaps(&self, py: Python<'_>, other: &Self) -> PyResult<bool> {
        let (ours, theirs) = (self.addresses(py)?, other.addresses(py)?);
        Ok(ours.start < theirs.end && theirs.start < ours.end)
    }

    fn addresses(&self, py: Python<'_>) -> PyResult<Range<u64>> {
        let origin = match &self.backing {
            Backing::Host(host) => host.origin(py)?.addr() as u64,
            Backing::File(_) => return Ok(0..0),
            Backing::Device(device) => device.origin,
        };
        let Range { start, end } = self.chain.byte_range();
        Ok(origin.wrapping_add_signed(start as i64)..origin.wrapping_add_signed(end as i64))
    }

    /// Whether writing to this view may change any of the sources by way of a mapped file.
    #[inline]
    pub fn may_share_a_file(&self, py: Python<'_>, sources: &[Self]) -> PyResult<bool> {
        let Backing::Host(host) = &self.backing else { return Ok(false) };
        let Some(owner) = host.mapping_owner(py)? else { return Ok(false) };
        let mut suspects = Vec::new();
        for source in sources {
            let is_suspect = match &source.backing {
                // One owner has one mapping, in which addresses tell of any overlap.
                Backing::Host(it) => it.mapping_owner(py)?.is_some_and(|other| !other.is(&owner)),
                Backing::File(_) => true,
                Backing::Device(_) => false,
            };
            suspects.extend(is_suspect.then_some(source));
        }
        if suspects.is_empty() || self.nbytes() <= Mappings::cost() as u128 {
            return Ok(!suspects.is_empty());
        }
        let spans: Vec<_> = suspects.iter().map(|it| it.addresses(py)).collect::<PyResult<_>>()?;
        ask_the_kernel(&self.addresses(py)?, &suspects, &spans)
            .or_else(|_| ask_numpy(py, host, &suspects))
    }
}

fn ask_the_kernel(to: &Range<u64>, sources: &[&View], spans: &[Range<u64>]) -> io::Result<bool> {
    let mut mappings = Mappings::open()?;
    for written in mappings.within(to)?.iter().filter(|mapping| mapping.is_shared) {
        for (source, span) in sources.iter().zip(spans) {
            let is_reached = match &source.backing {
                Backing::File(file) => file.is_shown_by(written),
                _ => mappings.within(span)?.iter().any(|read| read.meets(written)),
            };
            if is_reached {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Where the system does not tell, only an `np.memmap` is known to be of another file.
fn ask_numpy(py: Python<'_>, to: &OnHost, sources: &[&View]) -> PyResult<bool> {
    let describe = |source: &&View| match &source.backing {
        Backing::File(file) => file.path.as_path().into_py_any(py),
        Backing::Host(host) => (&host.array).into_py_any(py),
        Backing::Device(_) => unreachable!("a device's memory shows no file"),
    };
    let sources: Vec<_> = sources.iter().map(describe).collect::<PyResult<_>>()?;
    call!(py, "restride._memory", "may_share_a_file", &to.array, sources)?.is_truthy()
}
