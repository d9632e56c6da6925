//! Reading a few bytes of a flat file, for which a schedule would take longer than the read.

use restride::{AnyView, DynView, DynViewMut, RegionOptions};

use crate::formats::catalog::stored::StoredArray;
use crate::store::storage::Storage;
use crate::trace::{all_of, byte_len};

const MOST_BYTES: u64 = 64 << 10;
const MOST_RUNS: usize = 8;

fn small_source<'v>(view: &'v AnyView<'_>) -> Option<&'v StoredArray> {
    let is_small = byte_len(view.chain()).max(view.size() as u64) <= MOST_BYTES;
    view.backing()
        .and_then(StoredArray::of)
        .filter(|stored| is_small && stored.is_bare() && stored.file.input.object.is_none())
}

/// Whether [`read_if_small`] may take a view, at a glance.
pub fn may_be_small(view: &AnyView<'_>) -> bool {
    small_source(view).is_some()
}

/// Reads a view into a destination of its shape and type, if the view is small and its file has not changed.
/// Gives `None` if anything is amiss, and [`ReadOptions`](crate::ReadOptions) then finds out what.
pub fn read_if_small(view: &AnyView<'_>, to: &mut DynViewMut<'_>) -> Option<()> {
    let (stored, chain) = (small_source(view).filter(|_| to.chain().is_distinct())?, view.chain());
    let region = chain.region(&all_of(chain.shape()), RegionOptions::new()).ok()?;
    if region.runs().len() > MOST_RUNS || region.bytes() as u64 > MOST_BYTES {
        return None;
    }
    let mut bytes = vec![0; region.bytes()];
    stored.file.input.if_unchanged(|file| {
        region.runs().try_fold(&mut bytes[..], |rest, run| {
            let (own, rest) = rest.split_at_mut(run.len());
            <dyn Storage>::read_all(file, own, stored.entry.offset + run.start as u64)
                .ok()
                .map(|()| rest)
        })?;
        Some(())
    })?;
    DynView::new(&bytes, region.chain().ok()?).ok()?.copy_into(to).ok()
}
