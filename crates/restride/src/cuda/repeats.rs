//! Writing through indices that may repeat a position, with the result of going in row-major order.
//!
//! | write | how |
//! |---|---|
//! | assignment | a hash table finds the last point at each place |
//! | `add` of integers | atomic additions: in place at 4 and 8 bytes, and else in a hash table |
//! | any other, where the order shows in the result | the points are sorted |

use super::launch::launch;
use super::plan::{DeviceJob, Family, Merge, Pass, TARGET};
use super::program::Program;
use super::runtime::Buffer;
use super::{Stream, index};
use crate::Result;

/// The phases of `ordered.cu`.
enum Phase {
    Mark,
    List,
    Write,
}

/// Does a job, unless it turns out to repeat no position. Says whether it did. `is_known` says that it does
/// repeat one.
///
/// # Safety
///
/// The job's memory must be valid in this stream's order.
pub(super) unsafe fn write(job: &DeviceJob<'_>, is_known: bool, stream: &Stream) -> Result<bool> {
    let ordered = Launcher { job, pass: job.ordered_pass(), stream };
    let merged = job.merged_pass().map(|pass| Launcher { job, pass, stream });
    let is_atomic =
        |it: &Launcher<'_>| matches!(it.pass.family, Family::Merged { merge: Merge::Atomic, .. });
    // SAFETY: the caller's contract.
    unsafe {
        let must_ask =
            !is_known && !merged.as_ref().is_some_and(is_atomic) && stream.graph()?.is_none();
        if must_ask && !ordered.finds_repeats()? {
            return Ok(false);
        }
        merged.map_or_else(|| ordered.sort(), |merged| merged.merge()).map(|()| true)
    }
}

/// Its methods need the job's memory to be valid.
struct Launcher<'a> {
    job: &'a DeviceJob<'a>,
    pass: Pass,
    stream: &'a Stream,
}

impl Launcher<'_> {
    /// How many places there can be for points, which are at least this many bytes apart if they differ.
    fn places(&self, granule: usize) -> usize {
        self.pass.nest.reach(TARGET).len().div_ceil(granule)
    }

    fn granule(&self) -> usize {
        let nest = &self.pass.nest;
        let is_row = nest.is_run(TARGET) && self.pass.points() < self.pass.count();
        nest.widths[TARGET] * if is_row { nest.len(nest.inner()) } else { 1 }
    }

    /// Waits for the answer, which lets a job without repeats run at full speed and with no table.
    unsafe fn finds_repeats(&self) -> Result<bool> {
        let granule = self.granule();
        let marks = Buffer::zeros(8 + self.places(granule) / 32 * 4, self.stream)?;
        // SAFETY: after the first word, there is a bit for each granule.
        unsafe { self.launch(&[Phase::Mark as u64, 0, marks.address, granule as u64]) }?;
        index::read_words(&marks, 0).map(|[first]| first as u32 != 0)
    }

    unsafe fn merge(&self) -> Result<()> {
        if let Family::Merged { merge: Merge::Atomic, .. } = self.pass.family {
            // SAFETY: it uses no table.
            return unsafe { self.launch(&[0; 3]) };
        }
        // At most half of the slots fill, which keeps searches short.
        let bits =
            (2 * self.pass.points().min(self.places(self.granule()))).next_power_of_two().ilog2();
        let table = Buffer::zeros(16 << bits, self.stream)?;
        // SAFETY: the table is empty, and has more slots than there are places.
        (0..2).try_for_each(|phase| unsafe { self.launch(&[phase, table.address, bits.into()]) })
    }

    unsafe fn sort(&self) -> Result<()> {
        let points = self.pass.points();
        let list = Buffer::new(points.saturating_mul(16), self.stream)?;
        // SAFETY: the list has room for every point, and the first launch fills it.
        unsafe {
            self.launch(&[Phase::List as u64, list.address, 0, 0])?;
            for power in 0..points.next_power_of_two().ilog2() {
                // Two sorted runs merge by a comparison with the mirror image, and then by halves.
                let halves = (0..power).rev().map(|power| 1 << power);
                for flipped in [(2 << power) - 1].into_iter().chain(halves) {
                    launch(
                        &Program::sort(points, &[list.address, points as u64, flipped]),
                        self.stream,
                    )?;
                }
            }
            self.launch(&[Phase::Write as u64, list.address, 0, 0])
        }
    }

    unsafe fn launch(&self, arguments: &[u64]) -> Result<()> {
        // SAFETY: the callers above vouch for the arguments.
        unsafe { launch(&Program::of_pass(self.job, &self.pass, arguments), self.stream) }
    }
}
