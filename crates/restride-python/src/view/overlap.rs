//! Whether a write would change what is being read.
//!
//! The library sees overlap by addresses. But one byte of a file may be at several addresses, and
//! be read through a descriptor too. So a job whose destination shares a file with a source is run
//! through a temporary.

use std::io;
use std::ops::Range;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use restride::Backing;
use restride_io::StoredArray;

use super::View;
use crate::backing::{downcast, file, owner};
use crate::call;
use crate::error::Raised;
use crate::mappings::Mappings;

/// A source that may be a file, or a mapping of one.
struct Suspect<'a, 'py> {
    backing: &'a dyn Backing,
    /// The object that holds its memory, and the addresses that the view may reach.
    memory: Option<(Bound<'py, PyAny>, Range<u64>)>,
}

impl View {
    fn suspects<'py>(&self, py: Python<'py>) -> PyResult<Vec<Suspect<'_, 'py>>> {
        let mut suspects = Vec::new();
        self.any.for_each_backing(|backing| {
            if let Some((own, bytes)) = owner(backing).zip(backing.memory()) {
                let reach = if self.is_plain() {
                    self.chain().byte_range()
                } else {
                    0..bytes.len() as isize
                };
                let at = |offset| bytes.start().addr().wrapping_add_signed(offset) as u64;
                let memory = own.mapping_owner(py)?.map(|it| (it, at(reach.start)..at(reach.end)));
                suspects.extend(memory.is_some().then_some(Suspect { backing, memory }));
            } else if downcast::<StoredArray>(backing).is_some() {
                suspects.push(Suspect { backing, memory: None });
            }
            Ok::<_, Raised>(())
        })?;
        Ok(suspects)
    }

    /// Whether writing to this view may change a source by way of a mapped file.
    pub fn may_share_a_file(&self, py: Python<'_>, source: &Self) -> PyResult<bool> {
        let written = self.suspects(py)?;
        if written.is_empty() {
            return Ok(false);
        }
        let mut read = source.suspects(py)?;
        // One owner has one mapping, in which addresses tell of any overlap.
        let holder = |suspect: &Suspect<'_, '_>| suspect.memory.as_ref().map(|(it, _)| it.as_ptr());
        read.retain(|own| written.iter().any(|other| holder(other) != holder(own)));
        // Asking takes time for each pair, and a temporary for each byte.
        let cost = Mappings::cost() as u128 * written.len() as u128 * read.len() as u128;
        if read.is_empty() || self.nbytes() <= cost {
            return Ok(!read.is_empty());
        }
        ask_the_kernel(&written, &read).or_else(|_| ask_numpy(py, &written, &read))
    }
}

fn ask_the_kernel(written: &[Suspect<'_, '_>], read: &[Suspect<'_, '_>]) -> io::Result<bool> {
    let mut mappings = Mappings::open()?;
    for (_, addresses) in written.iter().filter_map(|suspect| suspect.memory.as_ref()) {
        for shared in mappings.within(addresses)?.iter().filter(|mapping| mapping.is_shared) {
            for Suspect { backing, memory } in read {
                let is_reached = match memory {
                    Some((_, span)) => mappings.within(span)?.iter().any(|own| own.meets(shared)),
                    None => downcast(*backing).is_some_and(|own| file::is_shown_by(own, shared)),
                };
                if is_reached {
                    return Ok(true);
                }
            }
        }
    }
    Ok(false)
}

/// Where the system does not tell, only an `np.memmap` is known to be of another file.
fn ask_numpy(
    py: Python<'_>,
    written: &[Suspect<'_, '_>],
    read: &[Suspect<'_, '_>],
) -> PyResult<bool> {
    let describe = |suspect: &Suspect<'_, '_>| match owner(suspect.backing) {
        Some(own) => own.object().into_py_any(py),
        None => downcast(suspect.backing).map(file::absolute_path).into_py_any(py),
    };
    let all =
        |suspects: &[Suspect<'_, '_>]| suspects.iter().map(describe).collect::<PyResult<Vec<_>>>();
    call!(py, "restride._memory", "may_share_a_file", all(written)?, all(read)?)?.is_truthy()
}
