//! Saving a view as a file.

use std::io::Write;
use std::path::Path;

use restride::{DynView, Order, Source};

use crate::pending::{IfExists, PendingFile};
use crate::{Descr, ErrorKind, Format, Result, npy, slabs};

/// How to save a view. By default: in the format of the path's extension, in C order, and never
/// over an existing file.
#[derive(Clone, Debug, Default)]
pub struct SaveOptions {
    format: Option<Format>,
    order: Order,
    descr: Option<Descr>,
    if_exists: IfExists,
}

impl SaveOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes this format, whatever the path's extension.
    pub fn format(&mut self, format: Format) -> &mut Self {
        self.format = Some(format);
        self
    }

    /// The order of the elements in the file.
    pub fn order(&mut self, order: Order) -> &mut Self {
        self.order = order;
        self
    }

    /// What the view's opaque elements are. Without it, they are saved as plain bytes.
    pub fn descr(&mut self, descr: Descr) -> &mut Self {
        self.descr = Some(descr);
        self
    }

    /// Whether to replace an existing file, which may be the one that the view maps. The new file
    /// takes the old one's permissions, and a symbolic link is followed.
    pub fn force(&mut self, force: bool) -> &mut Self {
        self.if_exists = if force { IfExists::Replace } else { IfExists::Fail };
        self
    }

    /// Saves a view or an array.
    ///
    /// It is written beside `path`, synced and then renamed, so `path` never names part of a file,
    /// and an error leaves nothing behind. The copy takes two buffers of up to 32 MiB, or of one
    /// element if that is more.
    pub fn save(&self, source: &impl Source, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let Format::Npy = self.format.map_or_else(|| Format::from_extension(path), Ok)?;
        self.save_npy(DynView::of(source), path).map_err(|kind| kind.at(path))
    }

    fn save_npy(&self, view: DynView<'_>, path: &Path) -> Result<(), ErrorKind> {
        let descr = self.descr.clone().unwrap_or_else(|| Descr::of(view.dtype()));
        if self.descr.is_some() && descr.dtype() != view.dtype() {
            let (expected, found) = (descr.dtype(), view.dtype());
            return Err(restride::Error::TypeMismatch { expected, found }.into());
        }
        let header = npy::Header { descr, shape: view.shape().to_vec(), order: self.order };
        let mut pending = PendingFile::create(path, self.if_exists)?;
        pending.file().write_all(&header.to_bytes())?;
        let view = if self.order == Order::F { view.transpose() } else { view };
        slabs::write(&view, slabs::SLAB_BYTES, pending.file())?;
        pending.commit()
    }
}
