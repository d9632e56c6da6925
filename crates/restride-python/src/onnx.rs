//! What `restride.onnx` calls.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use restride::Permutation;
use restride_onnx::{ErrorKind, Optimizer};

use crate::error::{OrRaise, exists_exception, io_exception};

/// The keyword arguments of `restride.onnx.optimize`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    channels_last: bool,
    input_layout: BTreeMap<String, Vec<i64>>,
    output_layout: BTreeMap<String, Vec<i64>>,
    input_shape: BTreeMap<String, Vec<usize>>,
    force: bool,
}

/// Optimise a model, and return the report as JSON and as text.
#[pyfunction]
pub fn optimize_onnx(
    py: Python<'_>,
    src: PathBuf,
    dst: PathBuf,
    options: Options,
) -> PyResult<(String, String)> {
    let mut optimizer = Optimizer::new();
    optimizer.channels_last(options.channels_last).force(options.force);
    for (name, layout) in options.input_layout {
        optimizer.input_layout(name, Permutation::new(layout).or_raise()?);
    }
    for (name, layout) in options.output_layout {
        optimizer.output_layout(name, Permutation::new(layout).or_raise()?);
    }
    for (name, shape) in options.input_shape {
        optimizer.input_shape(name, shape);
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
