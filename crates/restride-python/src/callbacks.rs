//! Calls from the extension into Python.
//!
//! Inside a function that `torch.compile` runs, it compiles every Python frame that starts, and puts
//! its own NumPy in place of the real one, which makes 44 of a 300 that does not fit a byte. So once
//! the compiler is loaded, it is told to leave the package's private modules alone.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::lazy::{import, intern};

/// Calls a function of a Python module, which is looked up once per call site.
macro_rules! call {
    ($py:expr, $module:literal, $name:literal $(, $arg:expr)*) => {{
        crate::callbacks::keep_from_compiler($py)
            .and_then(|()| crate::lazy::import!($py, $module, $name))
            .and_then(|function| function.call1(($($arg,)*)))
    }};
}
pub(crate) use call;

/// Calls a method of a `restride._sources.Lender`.
#[inline]
pub fn ask<'py>(
    lender: &Py<PyAny>,
    method: &Bound<'py, PyString>,
    args: impl PyCallArgs<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    keep_from_compiler(method.py())?;
    lender.bind(method.py()).call_method1(method, args)
}

pub fn keep_from_compiler(py: Python<'_>) -> PyResult<()> {
    static IS_TOLD: AtomicBool = AtomicBool::new(false);

    if !IS_TOLD.load(Relaxed)
        && import!(py, "sys", "modules")?
            .cast::<PyDict>()?
            .contains(intern!(py, "torch._dynamo.trace_rules"))?
    {
        IS_TOLD.store(true, Relaxed);
        py.import("restride._tensors")?.call_method0("keep_from_compiler")?;
    }
    Ok(())
}
