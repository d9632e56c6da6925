//! Filling a panel: the choice of kernel, and what every kernel is given.

use std::ops::Range;

use super::prefetch::Prefetcher;
use super::{Isa, compress, gather, picks, shuffle, stepped, transpose};
use crate::plan::{Family, Pass};

/// The source of a panel. Run `j` of row `i` starts at `source + across[i] + along[j]`.
pub(super) struct Fill<'a> {
    pub pass: &'a Pass,
    pub source: *const u8,
    /// See [`Pass::readable_end`].
    pub readable_end: Option<*const u8>,
    pub across: &'a [isize],
    pub along: &'a [isize],
    /// With `along`, an address in each source line that the next panel is the first to read.
    pub upcoming: Option<*const u8>,
    /// The cells of the run that this tile holds. `source` is at the first, unless a mask picks it.
    pub cells: Range<usize>,
    /// The number of a row's first run in its tile.
    pub first_run: usize,
    /// The entries of a row's runs in the table of [`Family::Picks`].
    pub picks: Range<usize>,
}

/// Where a panel goes. Row `i` starts at `start + rows[i]`, and has its runs packed.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub start: *mut u8,
    pub rows: &'a [isize],
}

impl Fill<'_> {
    #[inline]
    pub fn cell_bytes(&self) -> usize {
        self.pass.cell * self.pass.widths.source
    }

    #[inline]
    pub fn run_bytes(&self) -> usize {
        self.cells.len() * self.cell_bytes()
    }

    /// Calls `each` with the source and the target of every run.
    #[inline(always)]
    pub fn for_each_run(&self, target: Target<'_>, mut each: impl FnMut(*const u8, *mut u8)) {
        let bytes = self.run_bytes();
        for (&across, &row) in self.across.iter().zip(target.rows) {
            let (from, to) =
                (self.source.wrapping_offset(across), target.start.wrapping_offset(row));
            for (index, &along) in self.along.iter().enumerate() {
                each(from.wrapping_offset(along), to.wrapping_add(index * bytes));
            }
        }
    }

    /// Writes exactly the bytes of the target's rows.
    ///
    /// # Safety
    ///
    /// The runs must be a panel of the pass, in a source that meets the module's contract. The
    /// target must have a row for each, writable and apart from the source.
    #[inline]
    pub unsafe fn run(&self, isa: Isa, target: Target<'_>, prefetcher: &mut Prefetcher<'_>) {
        debug_assert_eq!(self.across.len(), target.rows.len());
        // SAFETY: each kernel has this contract, and the planner has seen to its family's needs.
        unsafe {
            match &self.pass.family {
                Family::Transpose { segment, packer: Some(packer) } => {
                    stepped::fill(isa, self, *segment, packer, target, prefetcher)
                }
                Family::Transpose { segment, packer: None } => {
                    transpose::fill(isa, self, *segment, target, prefetcher)
                }
                Family::Shuffle(plan) => {
                    shuffle::fill(isa, self, plan, target, shuffle::Stores::Plain, prefetcher)
                }
                Family::Compress { mask, first } => compress::fill(isa, self, mask, *first, target),
                Family::Picks(own) => picks::fill(self, own, target, prefetcher),
                Family::Tiles => gather::columns(isa, self, target, prefetcher),
                Family::Stretches(own) => gather::stretches(isa, self, own, target, prefetcher),
                Family::Repeat => gather::repeat(isa, self, target),
                Family::Gather | Family::Direct | Family::DirectRows => {
                    gather::fill(isa, self, target, prefetcher)
                }
            }
        }
    }
}
