//! The CPU back end: runs a schedule on raw buffers.
//!
//! Nothing here checks bounds. The contract of every entry point is that each layout has passed
//! `Layout::validate` for its buffer, that the source does not overlap the destination, and that
//! the destination's elements may be written. A schedule then names only those elements.

mod arch;
mod block;
mod compress;
mod convert;
#[cfg(target_arch = "x86_64")]
mod converting;
mod fill;
pub(crate) mod fold;
mod function;
mod gather;
mod indices;
#[cfg(target_arch = "x86_64")]
mod lines;
mod masked;
mod moves;
mod operands;
mod pages;
mod panels;
mod picks;
mod pool;
mod prefetch;
mod quantise;
mod reader;
mod scatter;
mod scratch;
mod shuffle;
mod small;
mod stepped;
mod store;
mod stream;
mod tables;
#[cfg(test)]
mod tactic_tests;
#[cfg(test)]
mod tests;
mod tiles;
mod tiny;
mod transpose;
mod unplanned;

pub(crate) use self::function::{Function, addition, producing, updating};
pub(crate) use self::indices::{extend_mask, extend_table};
pub(crate) use self::masked::Masked;
pub(crate) use self::moves::fill_run;
pub(crate) use self::pages::{fault_in_small_pages, is_untouched};
pub(crate) use self::pool::share;
pub(crate) use self::prefetch::prefetch_span;
pub(crate) use self::reader::Reader;
pub(crate) use self::small::{copy_run, copy_side_by_side, copy_small};
pub(crate) use self::tiny::{copy_tiny, is_tiny};
pub(crate) use self::unplanned::{copy_shifted, copy_unplanned, may_go_unplanned};
use crate::machine::Isa;
use crate::plan::Schedule;

/// Where offset zero of each of a job's layouts lies.
#[derive(Clone, Copy)]
pub(crate) struct Buffers {
    pub source: *const u8,
    pub second: *const u8,
    pub target: *mut u8,
}

// SAFETY: threads only read the sources, and each writes its own tiles of the target.
unsafe impl Sync for Buffers {}

/// Runs a schedule.
///
/// # Safety
///
/// The buffers must meet the module's contract for the job that was planned. The function must be
/// there if the job has one, and must take the job's element types.
pub(crate) unsafe fn run(schedule: &Schedule, buffers: Buffers, function: Option<&dyn Function>) {
    let (machine, buffers) = (schedule.machine, &buffers);
    for pass in &schedule.passes {
        let worth = if pass.ordered { 1 } else { pass.traffic() / machine.per_thread };
        let threads = if worth > 1 { worth.min(crate::threads()) } else { 1 };
        share(threads, pass.tiles(), &|range| {
            // SAFETY: the caller's contract. Tiles that run at once have distinct elements, since
            // a pass that might repeat one is ordered.
            unsafe { tiles::run(pass, machine.isa, *buffers, function, range) }
        });
    }
}
