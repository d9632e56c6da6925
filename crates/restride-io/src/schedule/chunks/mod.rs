//! Which chunks a region needs, and which bytes of each.

pub(crate) mod blocks;
pub(crate) mod scratch;
pub(crate) mod selection;
