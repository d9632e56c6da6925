//! Taking in index arrays and masks, which for a short row is a good part of a gather's time.

use super::arch::{Vector, with_vector};
use crate::Result;
use crate::layout::{Mask, Table};
use crate::machine::Machine;

/// Appends native 64-bit integers to a table.
pub(crate) fn extend_table(table: &mut Table, bytes: &[u8]) -> Result<()> {
    let values = bytes.as_chunks().0.iter().map(|&bytes| i64::from_ne_bytes(bytes));
    Machine::current().isa.compiled(
        #[inline(always)]
        || table.extend(values),
    )
}

/// Appends a bit for each byte to a mask.
pub(crate) fn extend_mask(mask: &mut Mask, bytes: &[u8]) {
    // SAFETY: the instruction set is present.
    with_vector!(Machine::current().isa, V => mask.extend(bytes, #[inline(always)] |bytes| unsafe { V::non_zero(bytes) }));
}
