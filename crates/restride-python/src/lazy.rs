//! Python objects that are looked up once.
//!
//! PyO3's own cells release the GIL while they are locked for filling. Another thread may fork just then,
//! and its child would wait for ever. So `clippy.toml` bans them here.

use numpy::PyArrayDescrMethods;
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};

/// An interned string.
macro_rules! intern {
    ($py:expr, $text:literal) => {{
        static TEXT: std::sync::OnceLock<Py<pyo3::types::PyString>> = std::sync::OnceLock::new();
        let py = $py;
        let make = || pyo3::types::PyString::intern(py, $text).unbind();
        restride::internal::get_or_make(&TEXT, make).bind(py)
    }};
}

/// An attribute of a module.
macro_rules! import {
    ($py:expr, $module:literal, $name:literal) => {{
        static VALUE: std::sync::OnceLock<Py<PyAny>> = std::sync::OnceLock::new();
        let py = $py;
        let make = || py.import($module)?.getattr($name).map(Bound::unbind);
        restride::internal::get_or_try_make(&VALUE, make).map(|value| value.bind(py))
    }};
}

pub(crate) use {import, intern};

/// Fills the cells inside PyO3 and rust-numpy that our calls reach, before any call can be under way.
pub fn fill_the_libraries_cells(py: Python<'_>) -> PyResult<()> {
    // Without NumPy, the first use of its C interface would panic.
    let numpy = py.import("numpy")?;
    numpy::dtype::<u8>(py).itemsize();
    let kind = numpy.getattr("bool_")?.cast_into::<PyType>()?;
    // A NumPy bool is told by its type's names.
    kind.call0()?.extract::<bool>()?;
    kind.fully_qualified_name()?;
    _ = PyTuple::empty(py).try_iter()?.size_hint();
    std::path::Path::new("").into_pyobject(py)?;
    // An argument of the wrong type gets a note on its error.
    _ = wrap_pyfunction!(crate::threads::set_threads, py)?.call1(("",));
    Ok(())
}
