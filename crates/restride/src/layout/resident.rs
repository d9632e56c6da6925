//! Tables and masks that lie in a device's memory.
//!
//! Steps need only a table's length and bounds, and a mask's count, so one that was made on a
//! device stays there. The host fetches it the first time that something here asks for an entry.

#![cfg_attr(not(feature = "cuda"), allow(dead_code))]

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Lookup, Map};
use crate::Result;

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

/// Entries are asked for where there is no way to report a lost device, and a guess would be worse.
pub(super) fn fetched<T>(original: &dyn Resident, build: impl FnOnce(&[u8]) -> Result<T>) -> T {
    let built = original.fetch().and_then(|bytes| build(&bytes));
    built.unwrap_or_else(|error| panic!("cannot fetch an index from its device: {error}"))
}

impl Map {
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
