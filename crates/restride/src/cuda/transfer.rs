//! Where device views meet the kernels: the last checks, the order of streams, and overlap.

use super::plan::{Bound, DeviceJob, Effect};
use super::runtime::Buffer;
use super::{DeviceArray, DeviceView, Stream, recent, repeats};
use crate::internal::{check_assignable, check_shape};
use crate::{Chain, Error, Order, Result};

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
    [from, to].into_iter().try_for_each(Bound::validate)?;
    let listed =
        to.chain.for_ordered_writes()?.map(|chain| Bound { chain, memory: to.memory.clone() });
    let to = listed.as_ref().unwrap_or(to);
    let distinct = to.chain.layout.is_distinct_on_host();
    if distinct != Some(true)
        && let Some(job) = DeviceJob::new(from, to, effect)
        // SAFETY: the job's layouts are valid for their memory.
        && unsafe { repeats::write(&job, distinct.is_some(), stream) }?
    {
        return Ok(());
    }
    // SAFETY: as above, and no element of the destination is reached twice.
    unsafe { recent::run(from, to, effect, stream) }
}
