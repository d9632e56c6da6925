//! What `restride.onnx` calls.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use restride_onnx::{ErrorKind, Optimizer};

use crate::args;
use crate::error::{exists_exception, io_exception};

/// A list of numbers for some of a model's inputs or outputs.
type ByName = BTreeMap<String, Vec<isize>>;

/// Optimise a model, and return the report as JSON and as text.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
pub fn optimize_onnx(
    py: Python<'_>,
    #[pyo3(from_py_with = args::path)] src: PathBuf,
    #[pyo3(from_py_with = args::path)] dst: PathBuf,
    channels_last: bool,
    input_layout: ByName,
    output_layout: ByName,
    input_shape: ByName,
    force: bool,
) -> PyResult<(String, String)> {
    let mut optimizer = Optimizer::new().channels_last(channels_last).force(force);
    for (name, layout) in input_layout {
        optimizer = optimizer.input_layout(name, layout);
    }
    for (name, layout) in output_layout {
        optimizer = optimizer.output_layout(name, layout);
    }
    for (name, shape) in input_shape {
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
