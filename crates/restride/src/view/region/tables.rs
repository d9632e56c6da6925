//! The memory that a chain keeps alive.

use std::collections::HashSet;
use std::sync::Arc;

use super::Chain;
use crate::element::Op;
use crate::layout::{Lookup, Map};

impl Chain {
    /// About how many bytes this chain holds in index tables, masks and operands. Its clones
    /// share them.
    #[doc(hidden)]
    pub fn table_bytes(&self) -> usize {
        Self::table_bytes_of([self])
    }

    /// The [`table_bytes`](Self::table_bytes) of many chains, with what they share counted once.
    #[doc(hidden)]
    pub fn table_bytes_of<'a>(chains: impl IntoIterator<Item = &'a Self>) -> usize {
        let mut tally = Tally::default();
        for chain in chains {
            chain.layout.maps().for_each(|map| tally.map(map));
            for (operands, layout) in chain.ops.iter().filter_map(Op::operands) {
                operands.lists.iter().for_each(|list| _ = tally.add(list, list.bytes().len()));
                layout.maps().for_each(|map| tally.map(map));
            }
        }
        tally.bytes
    }
}

#[derive(Default)]
struct Tally {
    seen: HashSet<*const ()>,
    bytes: usize,
}

impl Tally {
    /// Returns whether the item is new.
    fn add<T>(&mut self, item: &Arc<T>, bytes: usize) -> bool {
        let new = self.seen.insert(Arc::as_ptr(item).cast());
        self.bytes += if new { bytes } else { 0 };
        new
    }

    fn map(&mut self, map: &Map) {
        for term in &map.terms {
            let inner: &[Map] = match &term.lookup {
                Lookup::Table(table) => {
                    let (least, greatest) = table.bounds();
                    let narrow = i32::try_from(least).and(i32::try_from(greatest)).is_ok();
                    self.add(table, table.len() * if narrow { 4 } else { 8 });
                    &[]
                }
                Lookup::Mask(mask) => {
                    // A bit for each position, and a count for each cache line of them.
                    self.add(mask, mask.len().div_ceil(64) * 9);
                    &[]
                }
                Lookup::Nested(map) if self.add(map, 0) => std::slice::from_ref(map),
                Lookup::Stacked(maps) if self.add(maps, 0) => &maps[..],
                Lookup::Nested(_) | Lookup::Stacked(_) => &[],
            };
            inner.iter().for_each(|map| self.map(map));
        }
    }
}
