//! Copying any view to an output: where the formats and the scheduler meet.
//!
//! | file | job |
//! |---|---|
//! | `scheduled` | a planned copy, and that of a view in memory or of another library's array |
//! | `stored` | one array of a file, with what a zip member needs around the scheduler |
//! | `scan` | the look for missing elements that may have to come first |
//! | `join`, `join_cost` | a view of many sources |

mod join;
mod join_cost;
mod scan;
pub(crate) mod scheduled;
pub(crate) mod stored;

use restride::AnyView;

use self::join::JoinTransfer;
pub(crate) use self::join_cost::is_strided;
use self::scheduled::{LazyTransfer, MemoryTransfer, Transfer};
use crate::error::ErrorKind;
use crate::formats::catalog::stored::StoredArray;
use crate::formats::missing::Markers;
use crate::lazy::LazyArray;
use crate::store::output::OutputKind;

/// Plans a copy within `memory` bytes. `parts` has the arrays in files that the view reaches.
pub(crate) fn plan<'a>(
    (view, parts): (AnyView<'a>, &'a [StoredArray]),
    markers: Markers,
    to: OutputKind<'_>,
    memory: usize,
) -> Result<Box<dyn Transfer + 'a>, ErrorKind> {
    if let Some(stored) = view.backing().and_then(StoredArray::of) {
        return scan::plan(stored, view.chain(), markers, to, memory);
    }
    if view.backing().and_then(LazyArray::of).is_some() {
        return Ok(Box::new(LazyTransfer::new(view, to, memory)?));
    }
    Ok(match view.is_in_memory() {
        true => Box::new(MemoryTransfer::new(view, to, memory)?),
        false => Box::new(JoinTransfer::new((view, parts), markers, to, memory)?),
    })
}
