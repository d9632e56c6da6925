//! An array in a file. It is read with positioned reads and never mapped, so a file that shrinks
//! gives an error and no signal.

use std::fmt::{self, Display};
use std::path::PathBuf;

use pyo3::prelude::*;
use restride::{Chain, DynViewMut, Index};
use restride_io::{FileView, ReadOptions};

use crate::error::{OrRaise, file_exception};
use crate::grain;
use crate::interrupt::Watch;
use crate::mappings::Mapping;
use crate::step::Commas;

pub struct InFile {
    /// The array as it was opened.
    pub whole: FileView,
    /// Absolute, since the working directory may change. Errors name the file as the caller did.
    pub path: PathBuf,
    /// The `restride._pickling.Recipe` by which another process opens the whole array.
    pub opening: Py<PyAny>,
}

impl InFile {
    pub fn view(&self, chain: Chain) -> PyResult<FileView> {
        self.whole.with_chain(chain).or_raise()
    }

    /// Reads what `chain` selects into a destination of its shape and type.
    pub fn read(&self, py: Python<'_>, chain: Chain, to: &mut DynViewMut<'_>) -> PyResult<()> {
        self.reading(py, chain, |options, view| options.read_into(view, to))
    }

    /// Reads what `chain` selects straight into an index's table.
    pub fn read_index(&self, py: Python<'_>, chain: Chain) -> PyResult<Index> {
        self.reading(py, chain, ReadOptions::read_index)
    }

    pub fn reading<T: Send>(
        &self,
        py: Python<'_>,
        chain: Chain,
        job: impl Send + FnOnce(&ReadOptions, &FileView) -> restride_io::Result<T>,
    ) -> PyResult<T> {
        let (view, watch) = (self.view(chain)?, Watch::of_read(py)?);
        let options = ReadOptions::new().progress(watch.callback());
        watch.run(py, || job(&options, &view))
    }

    /// The shape of the windows of `chain` that are cheapest to read, and whether a part of one
    /// takes as long to decode as all of it.
    pub fn grain(&self, chain: &Chain) -> PyResult<(Vec<usize>, bool)> {
        let view = self.view(chain.clone())?;
        let is_decoded = view.stored().is_compressed() && view.chunks().is_some();
        Ok((grain::of(&view).or_raise()?, is_decoded))
    }

    /// Whether a mapping is of this file, or of a chunk of this store.
    pub fn is_shown_by(&self, mapping: &Mapping) -> bool {
        // On Btrfs and overlays, a file and its mappings have different device numbers.
        #[cfg(unix)]
        if self.whole.stored().identity().is_some_and(|(_, inode)| inode == mapping.inode) {
            return true;
        }
        self.path.canonicalize().is_ok_and(|path| mapping.path.starts_with(path))
    }

    pub fn explain(&self, chain: Chain) -> PyResult<String> {
        ReadOptions::new().explain(&self.view(chain)?).map_err(file_exception)
    }
}

impl Display for InFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stored = self.whole.stored();
        write!(f, "{}[{}](", stored.descr(), Commas(stored.shape()))?;
        match stored.name() {
            Some(name) => write!(f, "{:?}, {name:?})", stored.path()),
            None => write!(f, "{:?})", stored.path()),
        }
    }
}
