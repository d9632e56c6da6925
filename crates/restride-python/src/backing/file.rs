//! Views that have a file among their sources. Files are read by position and never mapped, so one
//! that shrinks gives an error and no signal.

use std::cell::Cell;
use std::path::PathBuf;

use pyo3::prelude::*;
use restride::{AnyView, Chain, DynViewMut, Index, Reduction};
use restride_io::{ReadOptions, ReadWindow, StoredArray};

use crate::error::{OrRaise, file_exception};

use crate::interrupt::Watch;
use crate::mappings::Mapping;

thread_local! {
    static MEMORY: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Gives the reads that a job makes on this thread a budget.
pub fn with_memory<T>(memory: usize, job: impl FnOnce() -> T) -> T {
    let outer = MEMORY.replace(Some(memory));
    let outcome = job();
    MEMORY.set(outer);
    outcome
}

fn reading<T: Send>(
    py: Python<'_>,
    job: impl Send + FnOnce(&ReadOptions) -> restride_io::Result<T>,
) -> PyResult<T> {
    let watch = Watch::of_read(py)?;
    let options = ReadOptions::new().progress(watch.callback());
    let options = MEMORY.get().into_iter().fold(options, ReadOptions::memory);
    watch.run(py, || job(&options))
}

/// Reads into a destination of the view's shape and type, which no source overlaps.
pub fn read(py: Python<'_>, from: &AnyView<'_>, to: &mut DynViewMut<'_>) -> PyResult<()> {
    // It ends too soon to need a watch for signals.
    if restride_io::may_be_small(from)
        && py.detach(|| restride_io::read_if_small(from, to)).is_some()
    {
        return Ok(());
    }
    reading(py, |options| options.read_into(from, to))
}

/// Reads box by box, and gives each to `take` with its part of `places`.
pub fn read_boxes(
    py: Python<'_>,
    from: &AnyView<'_>,
    places: &Chain,
    mut take: impl Send + FnMut(&AnyView<'_>, Chain) -> restride::Result<()>,
) -> PyResult<()> {
    reading(py, |options| options.read_boxes(from, places, &mut take))
}

/// Reads straight into an index's table.
pub fn read_index(py: Python<'_>, from: &AnyView<'_>) -> PyResult<Index> {
    reading(py, |options| options.read_index(from))
}

pub fn reduce(
    py: Python<'_>,
    from: &AnyView<'_>,
    (reduction, axes): (Reduction, &[usize]),
    to: &mut DynViewMut<'_>,
) -> PyResult<()> {
    reading(py, |options| options.reduce_into(from, reduction, axes, to))
}

/// Checks the CRCs that one read of the whole view would check.
pub fn check_crc(py: Python<'_>, from: &AnyView<'_>) -> PyResult<()> {
    reading(py, |options| options.check_crc(from))
}

/// The shape of the windows that are cheapest to read, and whether a part of one takes as long to
/// decode as all of it.
pub fn window_shape(from: &AnyView<'_>) -> PyResult<(Vec<usize>, bool)> {
    ReadWindow::of(from).map(|window| (window.shape, window.is_decoded_whole)).or_raise()
}

pub fn explain(from: &AnyView<'_>) -> PyResult<String> {
    ReadOptions::new().explain(from).map_err(file_exception)
}

/// The path as it was when the file was opened, since the working directory may change.
pub fn absolute_path(stored: &StoredArray) -> PathBuf {
    stored.absolute_path().to_owned()
}

/// Whether a mapping is of this file, or of a chunk of this store.
pub fn is_shown_by(stored: &StoredArray, mapping: &Mapping) -> bool {
    // On Btrfs and overlays, a file and its mappings have different device numbers.
    #[cfg(unix)]
    if stored.identity().is_some_and(|(_, inode)| inode == mapping.inode) {
        return true;
    }
    stored.absolute_path().canonicalize().is_ok_and(|path| mapping.path.starts_with(path))
}

/// For a `repr`.
pub fn describe(stored: &StoredArray) -> String {
    let name = stored.name().map(|name| format!(", {name:?}")).unwrap_or_default();
    format!("{}{:?}({:?}{name})", stored.descr(), stored.shape(), stored.path())
}
