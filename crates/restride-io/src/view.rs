//! Arrays in files as sources of the engine's views.

use std::any::Any;
use std::sync::Arc;

use restride::internal::check_dtype;
use restride::{AnyView, Array, Backing, Chain, Destination, DynViewMut, Element};

use crate::error::Result;
use crate::formats::catalog::stored::StoredArray;
use crate::formats::catalog::view::FileView;
use crate::read::ReadOptions;

impl FileView {
    /// Reads the elements into a destination of the same shape and type, with the default
    /// [`ReadOptions`].
    pub fn read_into(&self, destination: &mut impl Destination) -> Result<()> {
        ReadOptions::new().read_into(self, destination)
    }

    /// Reads the elements into a new array. Their type must be `T`, in either byte order.
    pub fn to_array<T: Element>(&self) -> Result<Array<T>> {
        let fault = |error| self.stored.fault(error);
        check_dtype(T::DTYPE, self.dtype().native()).map_err(fault)?;
        let native = self.chain.clone().cast(T::DTYPE).and_then(|chain| self.with_chain(chain));
        let native = native.map_err(fault)?;
        let mut array = Array::zeros(self.shape()).map_err(fault)?;
        native.read_into(&mut array)?;
        Ok(array)
    }
}

impl Backing for StoredArray {
    fn read(&self, chain: &Chain, to: &mut DynViewMut<'_>) -> restride::Result<()> {
        let view = self.view().map_err(restride::Error::read)?.with_chain(chain.clone())?;
        view.read_into(to).map_err(restride::Error::read)
    }

    fn name(&self) -> Option<String> {
        let path = self.path().display();
        Some(self.name().map_or_else(|| path.to_string(), |name| format!("{name:?} in {path}")))
    }

    fn is_flat(&self) -> bool {
        self.store().is_none()
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl From<FileView> for AnyView<'_> {
    fn from(view: FileView) -> Self {
        Self::new(Arc::new(view.stored), view.chain)
    }
}
