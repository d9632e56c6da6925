//! Reading one version of an object by ranges.

use std::io;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::{REQUESTS, RequestError, Revision, Span, Url, side_by_side};
use crate::store::failure::Failure;
use crate::store::storage::Storage;

/// The first request takes so many bytes, which hold most headers.
const FIRST_BLOCK: u64 = 16 << 10;
/// Reading in order doubles the requests up to this.
const LARGEST_BLOCK: u64 = 8 << 20;
/// A long run is cut into requests of between so many bytes, to run side by side.
const PIECES: Range<u64> = 1 << 20..16 << 20;
/// Runs share a request if that adds no more than one part in so many to its bytes.
const WASTE: u64 = 8;
/// If that leaves more requests than this, they go through gaps of up to [`WIDE_GAP`] too.
const MANY_REQUESTS: usize = 4096;
/// So many bytes take about as long to come as a request does that is one of many.
const WIDE_GAP: u64 = 256 << 10;

/// An object as it was when it was opened.
#[derive(Clone, Debug)]
pub(crate) struct Object {
    pub url: Url,
    pub revision: Revision,
}

/// Reads an object, and keeps the block that it fetched last for a reader that goes on from there.
pub(crate) struct ObjectReader {
    pub object: Object,
    block: Mutex<(u64, Vec<u8>)>,
}

impl ObjectReader {
    pub fn open(url: Url) -> io::Result<Self> {
        let (bytes, revision) = match url.get(Span::Range(0..FIRST_BLOCK), FIRST_BLOCK) {
            // An empty object has no range.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => (Vec::new(), url.head()?),
            first => first?,
        };
        Ok(Self { object: Object { url, revision }, block: Mutex::new((0, bytes)) })
    }
}

impl Object {
    pub fn reader(&self) -> ObjectReader {
        ObjectReader { object: self.clone(), block: Mutex::default() }
    }

    /// Whether it is still there as it was. A URL that is signed for reading takes no `HEAD`.
    pub fn is_current(&self) -> bool {
        let now = || self.url.get(Span::Range(0..1), 1).map(|(_, revision)| revision);
        now().or_else(|_| self.url.head()).is_ok_and(|now| now.has_bytes_of(&self.revision))
    }

    /// Fills a buffer with ascending runs, end to end.
    pub fn read_runs(
        &self,
        runs: &[Range<u64>],
        mut buffer: &mut [u8],
        tick: &mut dyn FnMut() -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut tasks = Vec::new();
        for request in requests(runs, buffer.len() as u64) {
            let own;
            let bytes = request.iter().map(|run| run.end - run.start).sum::<u64>();
            (own, buffer) = buffer.split_at_mut(bytes as usize);
            tasks.push((request, own));
        }
        let mut stop = None;
        let tick = &mut || {
            tick().map_err(|failure| stop.insert(failure)).map_err(|_| io::Error::other(""))
        };
        let read = side_by_side((tasks, REQUESTS), tick, |(runs, own)| self.request(&runs, own));
        stop.map_or(read.map(drop).map_err(Failure::Read), Err)
    }

    /// Asks for all from the first run to the last, and keeps the runs.
    fn request(&self, runs: &[Range<u64>], buffer: &mut [u8]) -> io::Result<()> {
        let span = runs[0].start..runs[runs.len() - 1].end;
        let (mut at, mut filled, mut left) = (span.start, 0, runs);
        let outcome = self.url.client()?.get(&self.url, Span::Range(span), &mut |piece, _| {
            let end = at + piece.len() as u64;
            while let Some(run) = left.first().filter(|run| run.start < end) {
                let own =
                    &piece[(run.start.max(at) - at) as usize..(run.end.min(end) - at) as usize];
                buffer[filled..][..own.len()].copy_from_slice(own);
                filled += own.len();
                if run.end > end {
                    break;
                }
                left = &left[1..];
            }
            at = end;
            Ok(())
        });
        match outcome {
            Ok(now) if now.has_bytes_of(&self.revision) && filled == buffer.len() => Ok(()),
            Err(error) if error.kind() != io::ErrorKind::InvalidInput => Err(error),
            _ => Err(RequestError::changed()),
        }
    }
}

/// The runs of each request, for runs of so many bytes in all.
fn requests(runs: &[Range<u64>], bytes: u64) -> Vec<Vec<Range<u64>>> {
    let longest = (bytes / REQUESTS as u64).clamp(PIECES.start, PIECES.end);
    let grouped = |least_gap: u64| {
        let mut all: Vec<Vec<Range<u64>>> = Vec::new();
        let cut = |run: &Range<u64>| {
            let end = run.end;
            run.clone().step_by(longest as usize).map(move |at| at..end.min(at + longest))
        };
        for run in runs.iter().flat_map(cut) {
            let takes = |open: &&mut Vec<Range<u64>>| {
                let gap = run.start.checked_sub(open[open.len() - 1].end);
                gap.is_some_and(|gap| gap <= least_gap.max((run.end - run.start) / WASTE))
                    && run.end - open[0].start <= longest
            };
            match all.last_mut().filter(takes) {
                Some(open) => open.push(run),
                None => all.push(vec![run]),
            }
        }
        all
    };
    Some(grouped(0)).filter(|all| all.len() <= MANY_REQUESTS).unwrap_or_else(|| grouped(WIDE_GAP))
}

impl Storage for ObjectReader {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let left = self.object.revision.len.saturating_sub(offset);
        if left == 0 || buffer.is_empty() {
            return Ok(0);
        }
        let (start, block) = &mut *self.block.lock().unwrap_or_else(PoisonError::into_inner);
        let held = block.len() as u64;
        if !(*start..*start + held).contains(&offset) {
            let goes_on = (*start + held..*start + 2 * held).contains(&offset);
            let len = (buffer.len() as u64).max(if goes_on { 2 * held } else { FIRST_BLOCK });
            let len = len.min(LARGEST_BLOCK).min(left);
            block.clear();
            let mut fetched = vec![0; len as usize];
            let run = offset..offset + len;
            match self.object.read_runs(&[run], &mut fetched, &mut || Ok(())) {
                Err(Failure::Read(error)) => return Err(error),
                _ => (*start, *block) = (offset, fetched),
            }
        }
        let rest = &block[(offset - *start) as usize..];
        let count = rest.len().min(buffer.len());
        buffer[..count].copy_from_slice(&rest[..count]);
        Ok(count)
    }

    fn write_at(&self, _: &[u8], _: u64) -> io::Result<usize> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.object.revision.len)
    }

    fn as_remote(&self) -> Option<&Object> {
        Some(&self.object)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_runs_share_a_request_and_long_ones_take_several() {
        let counts = |runs: &[Range<u64>]| Vec::from_iter(requests(runs, 0).iter().map(Vec::len));
        assert_eq!(counts(&[0..800, 900..1700, 2000..2800]), [2, 1]);
        assert_eq!(counts(&[0..5 << 19, 1 << 30..(1 << 30) + 1]), [1; 4]);
        let sparse = Vec::from_iter((0..5000).map(|row| row * 1024..row * 1024 + 8));
        assert_eq!(counts(&sparse), [1024, 1024, 1024, 1024, 904]);
    }
}
