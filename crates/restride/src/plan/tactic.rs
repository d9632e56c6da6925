//! The choices of a plan that are best settled by timing.

use super::Store;

/// How a plan departs from the planner's own estimates. The default departs from none. Every tactic
/// gives the same results, and one that does not suit a job is ignored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tactic {
    /// The destination's pages have yet to be faulted in. The system clears each at its first write,
    /// which leaves it in the cache, so a job that writes in order should not stream.
    pub is_fresh: bool,
    pub store: Option<Store>,
    /// Whether the source is requested before it is read.
    pub prefetch: Option<bool>,
    /// How many times to double the length of a tile's rows. A negative number halves it.
    pub row: i8,
    /// A transposition's panels are one line of the source wide, so that few rows are written at once.
    pub narrow_panels: bool,
    /// Tiles follow the source's rows to their ends first, and not the destination's.
    pub follows_source: bool,
    /// Units move one by one in this order, if the planner has found no good use for registers.
    pub by_units: Option<Order>,
}

/// The order in which a panel's units are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Rows,
    Columns,
}

impl Tactic {
    /// The length of a row, given the planner's estimate.
    pub(super) fn row_len(self, estimate: usize) -> usize {
        match self.row {
            0.. => estimate << self.row,
            _ => estimate.div_ceil(1 << -self.row),
        }
    }
}
