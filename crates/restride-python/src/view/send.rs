//! A view on its way to other processes: as a pickle, or as a Dask array.

use std::ffi::OsString;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use restride_io::{LazyArray, StoredArray};

use super::View;
use crate::backing::{self, downcast, file};
use crate::error::Raised;
use crate::history::Taken;
use crate::{call, calls, threads};

type Object<'py> = PyResult<Bound<'py, PyAny>>;

impl View {
    /// The `restride._pickling.Recipe` of a view that has a file among its sources. One of the host's
    /// memory has none.
    fn recipe<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        if self.ordinal().is_some() {
            let place = backing::place(self.any.first_backing());
            let message =
                format!("a view {place} cannot be pickled or given to Dask: use its copy()");
            return Err(PyTypeError::new_err(message));
        }
        let Some((start, steps)) = self.history.record() else { return Ok(None) };
        // Backwards, since only a call tells which dtype the steps before it had.
        let (mut descr, mut calls) = (self.descr(py), Vec::new());
        for taken in steps.into_iter().rev() {
            calls.push(match taken {
                Taken::Step(step) => calls::of(step, descr)?,
                Taken::Call(call) => {
                    descr = call.before.bind(py);
                    (call.name, &call.arguments, PyDict::new(py)).into_bound_py_any(py)?
                }
            });
        }
        calls.reverse();
        call!(py, "restride._pickling", "recipe", start, calls).map(Some)
    }
}

#[pymethods]
impl View {
    /// Return a Dask array in which each task reads one window of this view, in one pass.
    ///
    /// `chunks` takes all that Dask's does. Sizes that are left to "auto", or given in bytes, are
    /// whole chunks of a Zarr store, and long runs of any other file. Each task uses at most
    /// `threads` threads, since Dask already runs a task on every core. The chunks are NumPy arrays.
    ///
    /// Workers open a file by its absolute path, and raise `OSError` if it has changed since
    /// `open`. For a URL they use their own credentials. It needs Dask: `pip install 'restride[dask]'`.
    ///
    /// >>> np.save("counts.npy", np.arange(24).reshape(6, 4))
    /// >>> turned = rs.open("counts.npy").T.astype("float32").to_dask((2, 3))
    /// >>> turned.chunks
    /// ((2, 2), (3, 3))
    /// >>> turned.mean(axis=1).compute()
    /// array([10., 11., 12., 13.], dtype=float32)
    #[pyo3(
        signature = (chunks = None, *, threads = Some(1)),
        text_signature = "($self, chunks='auto', *, threads=1)"
    )]
    fn to_dask<'py>(
        slf: &Bound<'py, Self>,
        chunks: Option<&Bound<'py, PyAny>>,
        threads: Option<isize>,
    ) -> Object<'py> {
        let (py, view) = (slf.py(), slf.get());
        threads::count(threads)?;
        let recipe = view.recipe(py)?;
        if recipe.is_none() {
            return call!(py, "restride._dask", "of_memory", slf, chunks, threads);
        }
        let (grain, is_decoded) = file::window_shape(&view.any)?;
        call!(py, "restride._dask", "of_file", slf, chunks, threads, recipe, grain, is_decoded)
    }

    /// Checks the CRC that one read of the whole view would check.
    fn _check_crc(&self, py: Python<'_>) -> PyResult<()> {
        file::check_crc(py, &self.any)
    }

    /// The absolute path of each file that the view reaches, and the name of the array in it.
    fn _files(&self) -> PyResult<Vec<(OsString, Option<String>)>> {
        let mut files = Vec::new();
        self.any.for_each_backing(|backing| {
            files.extend(downcast::<StoredArray>(backing).map(|stored| {
                (file::absolute_path(stored).into_os_string(), stored.name().map(str::to_owned))
            }));
            Ok::<_, Raised>(())
        })?;
        Ok(files)
    }

    /// Whether it reaches an array that another library reads.
    fn _has_lazy_arrays(&self) -> PyResult<bool> {
        let mut has = false;
        self.any.for_each_backing(|backing| {
            has |= LazyArray::of(backing).is_some();
            Ok::<_, Raised>(())
        })?;
        Ok(has)
    }

    /// What tells the object at a URL that the view reads from another of its name.
    fn _remote_version(&self) -> Option<String> {
        downcast::<StoredArray>(self.any.first_backing())?.remote_version()
    }

    /// Lengths that the view can be reshaped to, each with whether its elements repeat along it.
    fn _repeats(&self) -> Vec<(usize, bool)> {
        self.chain().repeating_digits()
    }

    fn _recipe<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.recipe(py)
    }

    /// A view of a file pickles as its path and steps, one of a lazy array as that array and its steps,
    /// and one of memory as its elements.
    fn __reduce__<'py>(slf: &Bound<'py, Self>) -> Object<'py> {
        call!(slf.py(), "restride._pickling", "reduce", slf, slf.get().recipe(slf.py())?)
    }

    // By default Dask would hash the pickle, which stays the same when a chunk is rewritten.
    fn __dask_tokenize__<'py>(slf: &Bound<'py, Self>) -> Object<'py> {
        call!(slf.py(), "restride._dask", "token", slf, slf.get().recipe(slf.py())?)
    }

    // A view never changes, so `copy.copy` need not read it.
    fn __copy__(slf: Py<Self>) -> Py<Self> {
        slf
    }
}
