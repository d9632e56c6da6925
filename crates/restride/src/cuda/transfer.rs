//! Where device views meet the kernels: the last checks, the order of streams, overlap and repeats.

use super::launch::launch;
use super::plan::{Bound, DeviceJob, Effect, Family, Pass, TARGET};
use super::program::Program;
use super::runtime::Buffer;
use super::{DeviceArray, DeviceView, Stream, index};
use crate::internal::{check_assignable, check_shape};
use crate::{Chain, Error, Order, Result};

/// The phases of `ordered.cu`.
enum Phase {
    Mark,
    List,
    Write,
}

/// Writes a source to a destination, on the destination's stream. `fit` gives the source the
/// destination's shape, and the type that the effect needs.
///
/// # Safety
///
/// The destination's elements must be writable, and an expression must be sound.
pub(super) unsafe fn write(
    from: &DeviceView<'_>,
    to: &DeviceView<'_>,
    effect: Effect<'_>,
    fit: impl Fn(Chain) -> Result<Chain>,
) -> Result<()> {
    if from.stream.device() != to.stream.device() {
        let (from, to) = (from.stream.device(), to.stream.device());
        let reason = format_args!("it is on GPU {from}, and the destination on GPU {to}");
        return Err(Error::invalid("source", reason));
    }
    if effect == Effect::Copy {
        check_assignable(to.chain())?;
    }
    let fitted = |source: &Bound| {
        let chain = fit(source.chain.clone())?;
        check_shape(chain.shape(), to.chain().shape())
            .map(|()| Bound { chain, memory: source.memory.clone() })
    };
    let source = fitted(&from.bound)?;
    to.stream.wait_for(&from.stream)?;
    // SAFETY: the stream has waited for the source, and nothing that is read is written.
    let outcome = unsafe {
        if meet(&source, &to.bound) {
            // The source is set aside as it is, which may be far smaller than its broadcast.
            packed(&from.bound, &to.stream)
                .and_then(|aside| run(&fitted(&aside.view().bound)?, &to.bound, effect, &to.stream))
        } else {
            run(&source, &to.bound, effect, &to.stream)
        }
    };
    // Whoever next writes or frees the source does so on its stream.
    outcome.and(from.stream.wait_for(&to.stream))
}

/// A new array of a source's elements.
///
/// # Safety
///
/// The source must be readable in this stream's order.
pub(super) unsafe fn packed(from: &Bound, stream: &Stream) -> Result<DeviceArray> {
    let chain = Chain::new(from.chain.dtype(), from.chain.shape(), Order::C)?;
    let array = DeviceArray { buffer: Buffer::new(chain.byte_range().len(), stream)?, chain };
    // SAFETY: the array is new, and has the source's shape and type.
    unsafe { run(from, &array.view().bound, Effect::Copy, stream) }?;
    Ok(array)
}

pub(super) fn meet(a: &Bound, b: &Bound) -> bool {
    let [a, b] = [a, b].map(|bound| {
        let reach = bound.chain.byte_range();
        [reach.start, reach.end].map(|offset| bound.memory.start.wrapping_add_signed(offset as i64))
    });
    a[0] < b[1] && b[0] < a[1]
}

/// # Safety
///
/// Both memories must be valid in this stream's order, and the elements must not overlap. The
/// chains must have one shape, and the types that the effect needs.
unsafe fn run(from: &Bound, to: &Bound, effect: Effect<'_>, stream: &Stream) -> Result<()> {
    for Bound { chain, memory } in [from, to] {
        chain.layout.validate(chain.source.size(), (memory.end - memory.start) as usize)?;
    }
    let listed =
        to.chain.for_ordered_writes()?.map(|chain| Bound { chain, memory: to.memory.clone() });
    let to = listed.as_ref().unwrap_or(to);
    let Some(job) = DeviceJob::new(from, to, effect) else { return Ok(()) };
    let distinct = to.chain.layout.is_distinct_on_host();
    if distinct != Some(true) {
        let ordered = Ordered { job: &job, pass: job.ordered_pass(), stream };
        // SAFETY: the job's layouts are valid for their memory.
        unsafe {
            if distinct == Some(false) || ordered.finds_repeats()? {
                return ordered.write();
            }
        }
    }
    // SAFETY: as above, and no element of the destination is reached twice.
    job.passes()
        .iter()
        .try_for_each(|pass| unsafe { launch(&Program::of_pass(&job, pass, &[]), stream) })
}

/// A job whose destination may repeat a position. Its methods need the job's memory to be valid.
struct Ordered<'a> {
    job: &'a DeviceJob<'a>,
    pass: Pass,
    stream: &'a Stream,
}

impl Ordered<'_> {
    /// Waits for the answer, which costs far less than sorting when there is no need to.
    unsafe fn finds_repeats(&self) -> Result<bool> {
        // Points that differ are at least a run apart.
        let nest = &self.pass.nest;
        let granule =
            nest.widths[TARGET] * if nest.is_run(TARGET) { nest.len(nest.inner()) } else { 1 };
        let marks = Buffer::zeros(8 + nest.reach(TARGET).len() / granule / 32 * 4, self.stream)?;
        // SAFETY: after the first word, there is a bit for each granule.
        unsafe { self.launch([Phase::Mark as u64, 0, marks.address, granule as u64]) }?;
        index::read_words(&marks, 0).map(|[first]| first as u32 != 0)
    }

    unsafe fn write(&self) -> Result<()> {
        let Family::Ordered { points } = self.pass.family else {
            unreachable!("it was planned so")
        };
        let list = Buffer::new(points.saturating_mul(16), self.stream)?;
        // SAFETY: the list has room for every point, and the first launch fills it.
        unsafe {
            self.launch([Phase::List as u64, list.address, 0, 0])?;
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
            self.launch([Phase::Write as u64, list.address, 0, 0])
        }
    }

    unsafe fn launch(&self, arguments: [u64; 4]) -> Result<()> {
        // SAFETY: the callers above vouch for the arguments.
        unsafe { launch(&Program::of_pass(self.job, &self.pass, &arguments), self.stream) }
    }
}
