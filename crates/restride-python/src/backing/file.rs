//! Views that have a file among their sources. Files are read by position and never mapped, so one
//! that shrinks gives an error and no signal.

use std::path::PathBuf;

use pyo3::prelude::*;
use restride::{AnyView, DynViewMut, Index, Reduction};
use restride_io::{FileView, ReadOptions, StoredArray};

use super::downcast;
use crate::error::{OrRaise, file_exception};
use crate::grain;
use crate::interrupt::Watch;
use crate::mappings::Mapping;

/// The view of one array in a file, unless it is a join.
pub fn view(view: &AnyView<'_>) -> PyResult<Option<FileView>> {
    let Some(stored) = view.backing().and_then(downcast::<StoredArray>) else { return Ok(None) };
    stored.view().map_err(file_exception)?.with_chain(view.chain().clone()).map(Some).or_raise()
}

fn reading<T: Send>(
    py: Python<'_>,
    job: impl Send + FnOnce(&ReadOptions) -> restride_io::Result<T>,
) -> PyResult<T> {
    let watch = Watch::of_read(py)?;
    let options = ReadOptions::new().progress(watch.callback());
    watch.run(py, || job(&options))
}

/// Reads into a destination of the view's shape and type, which no source overlaps.
pub fn read(py: Python<'_>, from: &AnyView<'_>, to: &mut DynViewMut<'_>) -> PyResult<()> {
    match view(from)? {
        Some(view) => reading(py, |options| options.read_into(&view, to)),
        None => py.detach(|| from.copy_into(to)).or_raise(),
    }
}

/// Reads straight into an index's table.
pub fn read_index(py: Python<'_>, view: &FileView) -> PyResult<Index> {
    reading(py, |options| options.read_index(view))
}

pub fn reduce(
    py: Python<'_>,
    from: &AnyView<'_>,
    (reduction, axes): (Reduction, &[usize]),
    to: &mut DynViewMut<'_>,
) -> PyResult<()> {
    use crate::error::Raised;
    let mut reduce =
        || from.reduce_by(reduction, axes, to, &mut |slab, to| read(py, slab, to).map_err(Raised));
    match view(from)? {
        Some(view) => Ok(view.stored().while_unchanged(reduce).map_err(file_exception)??),
        None => Ok(reduce()?),
    }
}

/// Checks the CRCs that one read of the whole view would check.
pub fn check_crc(py: Python<'_>, from: &AnyView<'_>) -> PyResult<()> {
    view(from)?.map_or(Ok(()), |view| reading(py, |options| options.check_crc(&view)))
}

/// The shape of the windows that are cheapest to read, and whether a part of one takes as long to
/// decode as all of it.
pub fn window_shape(from: &AnyView<'_>) -> PyResult<(Vec<usize>, bool)> {
    let Some(view) = view(from)? else { return Ok((vec![1; from.rank()], false)) };
    let is_decoded = view.stored().is_compressed() && view.chunks().is_some();
    Ok((grain::of(&view).or_raise()?, is_decoded))
}

pub fn explain(from: &AnyView<'_>) -> PyResult<String> {
    match view(from)? {
        Some(view) => ReadOptions::new().explain(&view).map_err(file_exception),
        None => from.explain().or_raise(),
    }
}

/// The path as it was when the file was opened, since the working directory may change.
pub fn absolute_path(stored: &StoredArray) -> PathBuf {
    std::path::absolute(stored.path()).unwrap_or_else(|_| stored.path().to_owned())
}

/// Whether a mapping is of this file, or of a chunk of this store.
pub fn is_shown_by(stored: &StoredArray, mapping: &Mapping) -> bool {
    // On Btrfs and overlays, a file and its mappings have different device numbers.
    #[cfg(unix)]
    if stored.identity().is_some_and(|(_, inode)| inode == mapping.inode) {
        return true;
    }
    absolute_path(stored).canonicalize().is_ok_and(|path| mapping.path.starts_with(path))
}

/// For a `repr`.
pub fn describe(stored: &StoredArray) -> String {
    let name = stored.name().map(|name| format!(", {name:?}")).unwrap_or_default();
    format!("{}{:?}({:?}{name})", stored.descr(), stored.shape(), stored.path())
}
