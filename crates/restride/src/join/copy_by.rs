//! Copying with the caller's own way to read each source.

#![forbid(unsafe_code)]

use super::{AnyView, Backing};
use crate::internal::{check_assignable, check_distinct, check_dtype};
use crate::view::memory::Operand;
use crate::{Chain, Destination, DynViewMut, Error, Result};

impl<'a> AnyView<'a> {
    /// Has `read` copy each piece of the view to its place in a destination of the same shape and
    /// type, which reaches no element twice.
    #[doc(hidden)]
    pub fn copy_by<E: From<Error>>(
        &self,
        destination: &mut impl Destination,
        mut read: impl FnMut(&(dyn Backing + 'a), Chain, DynViewMut<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let Operand { chain, memory } = destination.operand_mut();
        check_dtype(self.dtype(), chain.source)?;
        check_assignable(chain)?;
        check_distinct(chain)?;
        self.for_each_piece(chain, |piece| {
            let place = piece.companion();
            read(piece.backing, piece.chain(), DynViewMut::on(Operand { chain: &place, memory }))
        })
    }
}
