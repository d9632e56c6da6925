//! Reading a few bytes of a flat file, for which a schedule would take longer than the read.

use restride::{AnyView, DynView, DynViewMut, RegionOptions};

use crate::formats::catalog::stored::StoredArray;
use crate::store::storage::Storage;
use crate::trace::byte_len;

const MOST_BYTES: u64 = 64 << 10;
const MOST_RUNS: usize = 8;

/// Reads a view into a destination of its shape and type, if the view is small and its file has not changed.
/// Gives `None` if anything is amiss, and [`ReadOptions`](crate::ReadOptions) then finds out what.
pub fn read_if_small(view: &AnyView<'_>, to: &mut DynViewMut<'_>) -> Option<()> {
    let (stored, chain) = (view.backing().and_then(StoredArray::of)?, view.chain());
    let is_flat = stored.entry.member.is_none() && stored.store().is_none();
    if !is_flat
        || byte_len(chain) > MOST_BYTES
        || chain.size() as u64 > MOST_BYTES
        || !to.chain().is_distinct()
    {
        return None;
    }
    let whole: Vec<_> = chain.shape().iter().map(|&len| 0..len).collect();
    let region = chain.region(&whole, RegionOptions::new()).ok()?;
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
