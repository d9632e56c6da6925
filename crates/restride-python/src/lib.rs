//! `restride._native`, the extension module of the Python package.
//!
//! A [`View`](view::View) wraps the library's `AnyView`, whose sources are in [`backing`]. Its methods
//! translate their arguments to the library's `Step`. What runs on every call is here; the rarer
//! conversions, which mostly ask NumPy, PyTorch or CuPy, are in the package's private modules.
//!
//! The doc comments of `#[pymethods]` and `#[pyfunction]`s are Python's docstrings, and the
//! Python tests run their examples.

#![allow(unexpected_cfgs, reason = "`#[pymethods]` names systems that only newer compilers know")]

mod args;
mod backing;
mod callbacks;
mod calls;
mod dlpack;
mod dtype;
mod error;
mod files;
mod history;
mod interrupt;
mod join;
mod key;
mod lazy;
mod many;
mod mappings;
mod ndarray;
mod onnx;
mod threads;
mod view;

use callbacks::call;

#[pyo3::pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        backing::device_of,
        dlpack::relabel,
        files::{info, open},
        join::{concatenate, stack},
        many::{ArrayFile, save},
        ndarray::aligned_empty,
        onnx::optimize_onnx,
        threads::{get_threads, set_threads},
        view::{Indexer, Selection, View, ascontiguousarray, copyto, view_of},
    };

    #[pymodule_export]
    #[expect(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    /// Run the `restride` command, whose name is the first argument, and return its exit status.
    #[pyfunction]
    fn run_command(py: Python<'_>, args: Vec<std::ffi::OsString>) -> u8 {
        restride_io::share_one_heap();
        py.detach(|| restride_cli::run(args))
    }

    /// Ask for huge pages on a large allocation that is still to be written.
    #[pyfunction]
    fn advise_huge_pages(address: usize, bytes: usize) {
        restride::internal::advise_huge_pages(std::ptr::without_provenance_mut(address), bytes);
    }

    /// The outline of an einops pattern for an array of this rank.
    #[pyfunction]
    fn parse_pattern(
        pattern: &str,
        sized: Vec<String>,
        rank: usize,
    ) -> PyResult<restride::internal::Outline> {
        let sized = Vec::from_iter(sized.iter().map(String::as_str));
        restride::internal::outline(pattern, &sized, rank).map_err(crate::error::exception)
    }

    #[pymodule_init]
    fn init(py: Python<'_>) -> PyResult<()> {
        restride::cuda::on_out_of_memory(crate::backing::release_caches);
        crate::lazy::fill_the_libraries_cells(py)
    }
}
