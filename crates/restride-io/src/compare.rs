//! Whether two stored arrays hold the same.

use restride::{Chain, DynViewMut, Order};

use crate::error::Result;
use crate::formats::catalog::stored::StoredArray;

const SLAB_BYTES: usize = 8 << 20;

impl StoredArray {
    /// Whether another array has the same shape, type and bits, and the same units and packing. Arrays
    /// that cannot be decoded are the same only if their chunks are.
    #[doc(hidden)]
    pub fn has_same_elements(&self, other: &Self) -> Result<bool> {
        let meaning = |array: &Self| {
            ["units", "calendar", "scale_factor", "add_offset"]
                .map(|key| array.store()?.attributes.values.get(key).cloned())
        };
        if (self.shape(), self.descr(), meaning(self))
            != (other.shape(), other.descr(), meaning(other))
        {
            return Ok(false);
        }
        let views = match (self.view(), other.view(), self.store().zip(other.store())) {
            (Err(_), _, Some((own, other))) => return Ok(own.chunks.has_same_files(other)),
            (own, other, _) => [own?, other?],
        };
        let (dtype, size) = (views[0].dtype(), views[0].chain().size());
        let step = (SLAB_BYTES / dtype.size().max(1)).max(1);
        for start in (0..size).step_by(step) {
            let range = start..size.min(start + step);
            let [own, other] = views.each_ref().map(|view| -> Result<_> {
                let mut bytes = vec![0; range.len() * dtype.size()];
                let mut to =
                    DynViewMut::new(&mut bytes, Chain::new(dtype, [range.len()], Order::C)?)?;
                view.with_chain(view.chain().clone().flat(range.clone())?)?.read_into(&mut to)?;
                Ok(bytes)
            });
            if own? != other? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
