//! Reading an array so that its missing elements stay missing. `formats/missing.rs` has the rules.

use std::fmt;
use std::io::{self, Write};

use restride::Chain;

use super::scheduled::Transfer;
use super::stored::StoredTransfer;
use crate::error::{ErrorKind, Result};
use crate::formats::catalog::stored::StoredArray;
use crate::formats::missing::{Guard, Markers};
use crate::job::Job;
use crate::store::output::{Output, OutputKind};

/// Plans the copy of what a chain makes of an array.
pub(super) fn plan(
    stored: &StoredArray,
    chain: &Chain,
    markers: Markers,
    to: OutputKind<'_>,
    memory: usize,
) -> Result<Box<dyn Transfer>, ErrorKind> {
    let guard = Guard::new(chain, stored.store(), markers);
    let copy = StoredTransfer::new(stored, &guard.chain, to, memory)?;
    let Some(words) = guard.to_scan()? else { return Ok(Box::new(copy)) };
    let scan = StoredTransfer::new(stored, &words, OutputKind::Stream, memory)?;
    Ok(Box::new(Scanned { stored: stored.clone(), guard, scan, copy }))
}

/// A pass that reads the selected elements, and fails at the first that the chain would spoil. The
/// copy follows it.
struct Scanned {
    stored: StoredArray,
    guard: Guard,
    scan: StoredTransfer,
    copy: StoredTransfer,
}

impl Transfer for Scanned {
    fn work(&self) -> u64 {
        self.scan.work().saturating_add(self.copy.work())
    }

    fn run(&self, output: Output<'_>, job: &mut Job<'_>) -> Result<()> {
        let mut inspector = Inspector { guard: &self.guard, rest: Vec::new(), refusal: None };
        let outcome = self.scan.run(Output::Stream(&mut inspector), job);
        let refuse = |reason| Err(self.stored.fault(ErrorKind::Unsupported(reason)));
        inspector.refusal.map_or(outcome, refuse)?;
        self.copy.run(output, job)
    }
}

impl fmt::Display for Scanned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "read the elements once before, to look for missing ones\n{}", self.copy)
    }
}

/// So many bytes and their casts stay in the second-level cache.
const PIECE: usize = 64 << 10;

/// Takes the elements of [`Guard::to_scan`].
struct Inspector<'a> {
    guard: &'a Guard,
    /// The bytes that have not been looked at.
    rest: Vec<u8>,
    refusal: Option<String>,
}

impl Write for Inspector<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(PIECE);
        self.rest.extend_from_slice(&bytes[..taken]);
        self.refusal = self.guard.fault_in(self.rest.as_chunks().0);
        self.rest.drain(..self.rest.len() / 8 * 8);
        if self.refusal.is_some() { Err(io::ErrorKind::InvalidData.into()) } else { Ok(taken) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
