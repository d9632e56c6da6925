//! Arrays that another library reads, through a `restride._lazy.Source`.

use std::io;
use std::sync::Arc;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use restride::{AnyView, DType};
use restride_io::{LazyArray, Progression, ReadSlices};

use crate::callbacks::ask;
use crate::error::OrRaise;
use crate::lazy::intern;

struct Source {
    object: Py<PyAny>,
    attributes: Vec<(String, String)>,
}

impl ReadSlices for Source {
    /// An exception travels inside the error, and `file_exception` raises it again.
    fn read(&self, slices: &[Progression], take: &mut dyn FnMut(&[u8])) -> io::Result<()> {
        let slices = Vec::from_iter(slices.iter().map(|own| (own.first, own.step, own.count)));
        let read = |py: Python<'_>| {
            let bytes: PyReadonlyArray1<'_, u8> =
                ask(&self.object, intern!(py, "read"), (slices,))?.extract()?;
            take(bytes.as_slice()?);
            PyResult::Ok(())
        };
        Python::try_attach(read).ok_or(io::ErrorKind::BrokenPipe)?.map_err(io::Error::other)
    }

    fn attributes(&self) -> &[(String, String)] {
        &self.attributes
    }
}

pub fn view(source: &Bound<'_, PyAny>, element: DType) -> PyResult<AnyView<'static>> {
    let runs: Vec<Vec<(usize, usize)>> = source.getattr("runs")?.extract()?;
    let (object, attributes) = (source.clone().unbind(), source.getattr("attributes")?.extract()?);
    LazyArray::view(Arc::new(Source { object, attributes }), element, &runs).or_raise()
}
