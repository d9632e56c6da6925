//! What `restride.onnx` calls.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use restride_onnx::{ErrorKind, Optimizer};

use crate::args;
use crate::error::{exists_exception, io_exception};

/// The keyword arguments of `restride.onnx.optimize`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    channels_last: bool,
    input_layout: BTreeMap<String, Vec<isize>>,
    output_layout: BTreeMap<String, Vec<isize>>,
    input_shape: BTreeMap<String, Vec<isize>>,
    force: bool,
}

/// Optimise a model, and return the report as JSON and as text.
#[pyfunction]
pub fn optimize_onnx(
    py: Python<'_>,
    #[pyo3(from_py_with = args::path)] src: PathBuf,
    #[pyo3(from_py_with = args::path)] dst: PathBuf,
    options: Options,
) -> PyResult<(String, String)> {
    let mut optimizer = Optimizer::new().channels_last(options.channels_last).force(options.force);
    for (name, layout) in options.input_layout {
        optimizer = optimizer.input_layout(name, layout);
    }
    for (name, layout) in options.output_layout {
        optimizer = optimizer.output_layout(name, layout);
    }
    for (name, shape) in options.input_shape {
        let lengths = shape.into_iter().map(|len| args::length(len, "a length of input_shape"));
        optimizer = optimizer.input_shape(name, lengths.collect::<PyResult<Vec<_>>>()?);
    }
    match py.detach(|| optimizer.optimize(src, dst)) {
        Ok(report) => Ok((report.to_json(), report.to_string())),
        Err(error) => Err(match error.kind() {
            ErrorKind::Io(cause) => io_exception(cause, error.path(), error.to_string()),
            ErrorKind::Exists => exists_exception(error.path()),
            _ => PyValueError::new_err(error.to_string()),
        }),
    }
}
