//! The kernels that need registers of a whole cache line, with masks and byte permutes: AVX-512.

pub(super) mod convert;
pub(super) mod padded;
mod runs;
pub(super) mod shuffle;
mod writer;

use super::block::Block;
use super::fill::Fill;
use super::prefetch::Prefetcher;
use super::stream::Seams;
use crate::machine::HasAvx512;
use crate::plan::{Family, Networks};

/// Streams a panel from where it lies.
///
/// # Safety
///
/// As for [`Fill::run`], for a pass with `Shortcut::Lines`, and with the block's rows as the target.
/// The seams must be finished while those are still writable.
pub(super) unsafe fn stream(
    present: HasAvx512,
    fill: &Fill<'_>,
    block: &Block<'_>,
    seams: &mut Seams,
    prefetcher: &mut Prefetcher<'_>,
) {
    // SAFETY: the caller's contract. The shortcut is only for the runs and networks that these take.
    unsafe {
        if let Family::Shuffle(plan) = &fill.pass.family
            && let Networks::Lines(networks) = &plan.networks
        {
            shuffle::stream(present, fill, (plan, &networks[0]), block, seams, prefetcher);
        } else {
            runs::stream(present, fill, block, seams, prefetcher);
        }
    }
}
