//! Reading runs of a file, whether or not they are in the page cache.
//!
//! Short reads that each wait for the device would leave it mostly idle, and the system's own
//! read-ahead sees no pattern in them. So reads first ask only for what is cached. From the first
//! miss on, the runs that follow are announced well before they are read.

use std::collections::VecDeque;
use std::iter;
use std::ops::Range;

use restride::Chain;

use super::monitor::Monitor;
use crate::schedule::memory::free_memory;
use crate::schedule::plan::sweep::Sweep;
use crate::schedule::tuning::Tuning;
use crate::store::failure::{Failure, Result};
use crate::store::storage::Storage;

/// Runs, which can be taken a piece at a time.
pub(crate) struct Requests<I> {
    rest: Range<usize>,
    runs: I,
}

impl<I: Iterator<Item = Range<usize>>> Requests<I> {
    pub fn new(runs: I) -> Self {
        Self { rest: 0..0, runs }
    }

    fn take(&mut self, most: usize) -> Option<Range<usize>> {
        if self.rest.is_empty() {
            self.rest = self.runs.next()?;
        }
        let piece = self.rest.start..self.rest.start + self.rest.len().min(most);
        self.rest.start = piece.end;
        Some(piece).filter(|piece| !piece.is_empty())
    }
}

/// The announcements since a miss.
struct Ahead<I> {
    /// Those that have not been announced.
    runs: I,
    /// The end and the size of each announcement that reading has not passed.
    pending: VecDeque<(u64, usize)>,
    /// The sum of those sizes.
    bytes: usize,
    /// Where the last announcement ended.
    end: u64,
}

pub(crate) struct Reader<'a> {
    file: &'a dyn Storage,
    offset: u64,
    /// The bytes of the file that the sweep reaches.
    span: Range<u64>,
    sweep: &'a Sweep,
    tuning: &'a Tuning,
    /// What announced runs are widened to. It is worked out at the first miss.
    block: Option<u64>,
}

impl<'a> Reader<'a> {
    pub fn new(
        file: &'a dyn Storage,
        offset: u64,
        chain: &Chain,
        sweep: &'a Sweep,
        tuning: &'a Tuning,
    ) -> Self {
        let Range { start, end } = chain.byte_range();
        let span = offset + start as u64..offset + end as u64;
        Self { file, offset, span, sweep, tuning, block: None }
    }

    /// Reads runs end to end until they or the buffer run out. Returns the bytes read.
    pub fn fill<I: Iterator<Item = Range<usize>> + Clone>(
        &mut self,
        requests: &mut Requests<I>,
        buffer: &mut [u8],
        monitor: &mut dyn Monitor,
    ) -> Result<usize> {
        let (mut filled, mut ahead) = (0, None);
        let longest = self.tuning.longest_request;
        if let Some(object) = self.file.as_remote() {
            let runs = iter::from_fn(|| {
                let run = requests.take(buffer.len() - filled)?;
                filled += run.len();
                Some(self.offset + run.start as u64..self.offset + run.end as u64)
            });
            let runs = Vec::from_iter(runs);
            object.read_runs(&runs, &mut buffer[..filled], &mut || monitor.tick(0))?;
            return Ok(filled);
        }
        while let Some(run) = requests.take(longest.min(buffer.len() - filled)) {
            monitor.tick(0)?;
            let (mut target, mut at) = (&mut buffer[filled..][..run.len()], run.start);
            filled += run.len();
            if ahead.is_none() && run.len() < self.tuning.long_read {
                let cached = self.file.read_cached(target, self.offset + at as u64);
                (target, at) = (&mut target[cached..], at + cached);
                if !target.is_empty() {
                    let runs = iter::once(at..requests.rest.end).chain(requests.runs.clone());
                    ahead = Some(Ahead { runs, pending: VecDeque::new(), bytes: 0, end: 0 });
                }
            }
            let at = self.offset + at as u64;
            if let Some(ahead) = &mut ahead {
                self.announce(ahead, at, monitor)?;
            }
            self.file.read_all(target, at).map_err(Failure::Read)?;
        }
        Ok(filled)
    }

    /// Keeps the announcements their distance ahead of the read at `at`.
    fn announce(
        &mut self,
        ahead: &mut Ahead<impl Iterator<Item = Range<usize>>>,
        at: u64,
        monitor: &mut dyn Monitor,
    ) -> Result<()> {
        while let Some((_, bytes)) = ahead.pending.pop_front_if(|&mut (end, _)| end <= at) {
            ahead.bytes -= bytes;
        }
        while ahead.bytes < self.tuning.read_ahead
            && let Some(run) = ahead.runs.next()
        {
            monitor.tick(0)?;
            let (block, first) = (self.block(), self.offset + run.start as u64);
            let end = first + run.len().min(self.tuning.long_read) as u64;
            let start = (first - first % block).max(self.span.start).max(ahead.end);
            let end = end.next_multiple_of(block).min(self.span.end);
            if start < end {
                self.file.will_need(start..end);
                let bytes = ((end - start) as usize).max(self.tuning.page);
                ahead.pending.push_back((end, bytes));
                (ahead.bytes, ahead.end) = (ahead.bytes + bytes, end);
            }
        }
        Ok(())
    }

    /// Later boxes want the bytes beside each run. Fetching them now makes for long requests to the
    /// device, as long as they stay in the page cache until then.
    fn block(&mut self) -> u64 {
        *self.block.get_or_insert_with(|| {
            let Some(revisit) = self.sweep.revisit else { return 1 };
            // The other half is for the output.
            let cache = free_memory() / 2;
            let (widest, source) = (self.tuning.widest_read as u64, self.sweep.traffic.source);
            if self.span.end - self.span.start <= cache {
                return widest;
            }
            match cache / revisit.max(1) {
                ..4 => 1,
                // A run that crosses the edge of a block brings in two.
                times => {
                    1 << (source.bytes / source.count).saturating_mul(times / 2).min(widest).ilog2()
                }
            }
        })
    }
}
