//! Tables and masks that lie in a device's memory.
//!
//! Steps need only a table's length and bounds, and a mask's count, so one that was made on a
//! device stays there. Whatever needs its entries on the host calls [`Map::fetch`] first, since
//! that can fail and reading an entry cannot.

#![cfg_attr(not(feature = "cuda"), allow(dead_code))]

use std::any::Any;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::{Lookup, Map};
use crate::Result;
use crate::once::get_or_try_make;

/// Bytes in a device's memory that never change.
pub(crate) trait Resident: Any + Send + Sync {
    fn fetch(&self) -> Result<Vec<u8>>;
}

/// The copies of something that devices hold. They are freed with it.
#[derive(Default)]
pub(crate) struct Copies(Mutex<Vec<Arc<dyn Resident>>>);

impl Copies {
    pub fn of(original: Arc<dyn Resident>) -> Self {
        Self(Mutex::new(vec![original]))
    }

    /// The copy that is `wanted`, which is made if there is none.
    pub fn find_or<R: Resident>(
        &self,
        wanted: impl Fn(&R) -> bool,
        make: impl FnOnce() -> Result<R>,
    ) -> Result<Arc<R>> {
        let mut copies = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let typed =
            |copy: &Arc<dyn Resident>| (copy.clone() as Arc<dyn Any + Send + Sync>).downcast().ok();
        if let Some(copy) = copies.iter().filter_map(typed).find(|copy| wanted(copy)) {
            return Ok(copy);
        }
        let copy = Arc::new(make()?);
        copies.push(copy.clone());
        Ok(copy)
    }
}

/// Why reading an entry of something resident does not fail.
pub(super) const FETCHED: &str = "an index is fetched from its device before it is read";

/// The host's copy of `original`, which is fetched and built unless it is there. A failure is not
/// kept, since the host may have room later.
pub(super) fn fetched<'a, T>(
    host: &'a OnceLock<T>,
    original: &dyn Resident,
    build: impl FnOnce(&[u8]) -> Result<T>,
) -> Result<&'a T> {
    get_or_try_make(host, || build(&original.fetch()?))
}

impl Lookup {
    /// Brings to the host whatever of this lies on a device.
    pub fn fetch(&self) -> Result<()> {
        match self {
            Self::Table(table) => table.fetch(),
            Self::Mask(mask) => mask.fetch().map(drop),
            Self::Nested(map) => map.fetch(),
            Self::Stacked(maps) => maps.iter().try_for_each(Map::fetch),
        }
    }
}

impl Map {
    /// Like [`Lookup::fetch`], for every lookup.
    #[inline]
    pub fn fetch(&self) -> Result<()> {
        self.terms.iter().try_for_each(|term| term.lookup.fetch())
    }

    /// Whether this or a nested map has a lookup that is `wanted`.
    pub fn has_lookup(&self, wanted: &impl Fn(&Lookup) -> bool) -> bool {
        self.terms.iter().any(|term| {
            wanted(&term.lookup)
                || match &term.lookup {
                    Lookup::Table(_) | Lookup::Mask(_) => false,
                    Lookup::Nested(map) => map.has_lookup(wanted),
                    Lookup::Stacked(maps) => maps.iter().any(|map| map.has_lookup(wanted)),
                }
        })
    }

    /// Whether evaluating this on the host would fetch something from a device.
    pub fn is_resident(&self) -> bool {
        self.has_lookup(&|lookup| match lookup {
            Lookup::Table(table) => table.is_resident(),
            Lookup::Mask(mask) => mask.is_resident(),
            Lookup::Nested(_) | Lookup::Stacked(_) => false,
        })
    }
}

#[cfg(all(test, feature = "cuda"))]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;
    use crate::index::Selector;
    use crate::layout::{Mask, Table};
    use crate::{Array, Chain, DType, DynView, Error, Index, Order, Plan, RegionOptions, View};

    const LOST: Error = Error::Cuda { call: "cuMemcpyDtoH", reason: String::new() };

    struct Device {
        words: Vec<u64>,
        lost: AtomicBool,
    }

    impl Resident for Device {
        fn fetch(&self) -> Result<Vec<u8>> {
            match self.lost.load(Ordering::Relaxed) {
                true => Err(LOST),
                false => Ok(self.words.iter().flat_map(|word| word.to_ne_bytes()).collect()),
            }
        }
    }

    /// Positions 0, 1 and 3 of an axis of four, as a list and as a mask, each on a lost device.
    fn indices() -> [(Index, Arc<Device>); 2] {
        let [list, mask] = [vec![0, 1, 3], vec![0b1011]]
            .map(|words| Arc::new(Device { words, lost: true.into() }));
        [
            (
                Index(Selector::list(
                    Table::resident(list.clone(), 3, 8, (0, 3)),
                    DType::I64,
                    &[3],
                )),
                list,
            ),
            (Index(Selector::mask(Mask::resident(mask.clone(), 4, 3), &[4])), mask),
        ]
    }

    #[test]
    fn an_index_that_cannot_be_fetched_is_an_error() -> Result<()> {
        let bytes = [5u8, 6, 7, 8];
        for (index, device) in indices() {
            let view = View::from(&bytes[..]);
            let mut array = Array::<u8>::zeros([4])?;
            assert_eq!(view.clone().take(&index, 0).err(), Some(LOST));
            assert_eq!(array.view_mut().take(&index, 0).err(), Some(LOST));
            assert_eq!(
                array.view_mut().index_assign([index.clone()], &View::scalar(&1)),
                Err(LOST)
            );

            let chain = Chain::new(DType::U8, [4], Order::C)?.take(&index, 0)?;
            let one = chain.clone().take(2, 0)?;
            let whole: Vec<_> = chain.shape().iter().map(|&len| 0..len).collect();
            assert_eq!(DynView::new(&bytes, chain.clone()).err(), Some(LOST));
            assert_eq!(DynView::new(&bytes, one.clone()).err(), Some(LOST));
            assert_eq!(Plan::new(&chain, Order::C).err(), Some(LOST));
            assert_eq!(chain.region(&whole, RegionOptions::new()).err(), Some(LOST));

            // Only the factors still look the index up.
            let scaled = View::scalar(&1f32).broadcast([4])?.affine(&[1, 2, 3, 4], &[0], 0)?;
            assert_eq!(scaled.take(&index, 0).err(), Some(LOST));

            device.lost.store(false, Ordering::Relaxed);
            assert_eq!(DynView::new(&bytes, one)?.into_typed::<u8>()?.to_vec()?, [8]);
            assert_eq!(view.take(&index, 0)?.to_vec()?, [5, 6, 8]);
        }
        Ok(())
    }
}
