//! `restride._native`, the extension module of the Python package.
//!
//! Every source becomes a NumPy array as it enters, with no copy, so that one kind of object keeps
//! memory alive. A [`View`](view::View) is that array and a chain. What runs on every call is here;
//! the rarer conversions, which mostly ask NumPy or PyTorch, are in the package's private modules.
//!
//! The doc comments of `#[pymethods]` and `#[pyfunction]`s are Python's docstrings, and the
//! Python tests run their examples.

#![allow(unexpected_cfgs, reason = "`#[pymethods]` names systems that only newer compilers know")]

mod args;
mod dlpack;
mod dtype;
mod error;
mod history;
mod join;
mod key;
mod ndarray;
mod threads;
mod view;

/// Calls a function of a Python module, which is looked up once per call site.
macro_rules! call {
    ($py:expr, $module:literal, $name:literal $(, $arg:expr)+) => {{
        static FUNCTION: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
        FUNCTION.import($py, $module, $name).and_then(|function| function.call1(($($arg,)+)))
    }};
}
use call;

#[pyo3::pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        join::{concatenate, stack},
        threads::{get_threads, set_threads},
        view::{Indexer, View, ascontiguousarray, copyto, view_of},
    };

    #[pymodule_export]
    #[expect(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    /// Run the `restride` command, whose name is the first argument, and return its exit status.
    #[pyfunction]
    fn run_command(py: Python<'_>, args: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| restride_cli::run(args))
    }

    /// Without NumPy, the first use of its C interface would panic.
    #[pymodule_init]
    fn init(py: Python<'_>) -> PyResult<()> {
        py.import("numpy").map(drop)
    }
}
