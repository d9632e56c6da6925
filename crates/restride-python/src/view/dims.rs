//! The names of a view's axes, and the arguments that take a name for an axis.

use std::borrow::Borrow;
use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyString, PyTuple};
use restride::internal::{Names, axis_named, check_names};
use restride::{MAX_RANK, Step};

use super::View;
use crate::args::{self, Ints};
use crate::error::OrRaise;

/// The name of the call in a history.
pub const WITH_DIMS: &str = "with_dims";

/// An axis, by its number or its name.
#[derive(Clone)]
pub enum Axis {
    At(isize),
    Named(Box<str>),
}

impl Axis {
    /// Its number among axes that have these names.
    pub fn among(&self, names: &[Option<String>]) -> PyResult<isize> {
        match self {
            Self::At(axis) => Ok(*axis),
            Self::Named(name) => axis_named(names, name).map(|axis| axis as isize).or_raise(),
        }
    }
}

impl<'py> FromPyObject<'_, 'py> for Axis {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        match object.cast::<PyString>() {
            Ok(name) => Ok(Self::Named(name.to_str()?.into())),
            Err(_) => object.extract().map(Self::At),
        }
    }
}

/// One axis, or a sequence of them.
pub struct Axes(args::Dims<Axis>);

impl Axes {
    /// From `f("y", 0)` or `f(("y", 0))`.
    pub fn spread(args: &Bound<'_, PyTuple>) -> PyResult<Self> {
        if args.len() == 1 { args.get_borrowed_item(0)?.extract() } else { args.extract() }
    }
}

impl<'py> FromPyObject<'_, 'py> for Axes {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let is_one = object.is_instance_of::<PyInt>() || object.is_instance_of::<PyString>();
        let Some(Ok(items)) = (!is_one).then(|| object.try_iter()) else {
            return Ok(Self([object.extract()?].into_iter().collect()));
        };
        let axes =
            Self(items.take(MAX_RANK + 1).map(|item| item?.extract()).collect::<PyResult<_>>()?);
        if axes.0.len() > MAX_RANK {
            return Err(PyValueError::new_err(format!("more than {MAX_RANK} integers given")));
        }
        Ok(axes)
    }
}

impl View {
    /// There is no list if it has never had names.
    pub fn names(&self) -> Option<&[Option<String>]> {
        self.names.as_deref().map(Vec::as_slice)
    }

    pub fn with_names(self, names: Option<Names>) -> Self {
        Self { names: names.map(Arc::new), ..self }
    }

    /// The names once a step has given this shape.
    #[inline]
    pub(super) fn names_after<S: Borrow<Step>>(
        &self,
        step: impl FnOnce() -> S,
        shape: &[usize],
    ) -> Option<Arc<Names>> {
        let names = self.names()?;
        Some(step().borrow().names_after(names, [self.any.shape(), shape]).into())
    }

    pub(super) fn axis(&self, axis: Axis) -> PyResult<isize> {
        axis.among(self.names().unwrap_or_default())
    }

    pub(super) fn axis_if(&self, axis: Option<Axis>) -> PyResult<Option<isize>> {
        axis.map(|axis| self.axis(axis)).transpose()
    }

    pub(super) fn axes(&self, axes: Axes) -> PyResult<Ints> {
        axes.0.into_iter().map(|axis| self.axis(axis)).collect::<PyResult<_>>().map(Ints)
    }

    pub(super) fn axes_if(&self, axes: Option<Axes>) -> PyResult<Option<Vec<isize>>> {
        axes.map(|axes| Ok(self.axes(axes)?.to_vec())).transpose()
    }
}

#[pymethods]
impl View {
    /// The name of each axis, or None for one that has none.
    ///
    /// Names come from a Zarr store, an xarray, netCDF4 or h5py array, or `with_dims`. They follow their
    /// axes through the steps, and serve wherever an axis does.
    #[getter]
    fn dims<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, (0..self.any.rank()).map(|axis| self.names()?.get(axis)?.as_deref()))
    }

    /// Name the axes. A Zarr store that the view is saved to gets the names.
    ///
    /// >>> v = rs.view(np.zeros((10, 4, 6))).with_dims("time", "y", "x")
    /// >>> series = v[{"x": slice(2)}].flip("y").transpose("y", "x", "time")
    /// >>> series.dims, series.shape
    /// (('y', 'x', 'time'), (4, 2, 10))
    #[pyo3(signature = (*dims))]
    fn with_dims(&self, dims: &Bound<'_, PyTuple>) -> PyResult<Self> {
        let py = dims.py();
        let names: Names = dims.extract().or_else(|error| match dims.len() {
            1 => dims.get_borrowed_item(0)?.extract(),
            _ => Err(error),
        })?;
        check_names(&names, self.any.rank()).or_raise()?;
        let text = format!(".{WITH_DIMS}{}", PyTuple::new(py, &names)?.repr()?);
        let view = self.after_call((*self.any).clone(), self.descr(py), text, WITH_DIMS, &names)?;
        Ok(view.with_names(Some(names)))
    }

    /// The number of an axis, counted from the first.
    fn _axis(&self, axis: Axis) -> PyResult<usize> {
        args::axis(self.axis(axis)?, self.any.rank())
    }
}
