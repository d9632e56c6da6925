//! Reductions, with NumPy's signatures and result types.

use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;
use restride::{DType, Order, Reduction};

use super::dims::Axes;
use super::{Update, View};
use crate::args::{self, Dims};
use crate::backing::{Claims, file};
use crate::error::{OrRaise, exception_on};
use crate::ndarray::{self, Descr};
use crate::{call, dtype, threads};

type Object<'py> = Bound<'py, PyAny>;

/// The arguments that NumPy's reductions share.
struct Options<'py> {
    axis: Option<Axes>,
    dtype: Option<Object<'py>>,
    out: Option<Object<'py>>,
    keepdims: bool,
}

impl View {
    fn result_type(&self, py: Python<'_>, reduction: Reduction) -> PyResult<DType> {
        reduction.dtype(self.any.dtype()).map_err(|error| exception_on(self.descr(py), error))
    }

    /// The type to add in, if `out` calls for a wider one than the result would have.
    fn accumulator<'py>(
        &self,
        reduction: Reduction,
        out: &Descr<'py>,
    ) -> PyResult<Option<Descr<'py>>> {
        let (py, element) = (out.py(), self.result_type(out.py(), reduction)?);
        if !matches!(reduction, Reduction::Sum | Reduction::Mean) || element == dtype::element(out)?
        {
            return Ok(None);
        }
        let result = dtype::of_number(py, element)?;
        Ok(call!(py, "restride._dtypes", "accumulator", result, out)?.cast_into().ok())
    }

    /// Reduces into a view of the results' type, with or without the reduced axes.
    fn reduce_to(
        &self,
        py: Python<'_>,
        reduction: Reduction,
        axes: &[usize],
        to: &Self,
    ) -> PyResult<()> {
        if self.ordinal().is_some() {
            return self.reduce_on_device(py, reduction, axes, to);
        }
        if !to.is_plain() || to.may_share_a_file(py, self)? {
            let aside = Self::of_array(&ndarray::empty(to.descr(py), to.any.shape(), Order::C)?)?;
            self.reduce_to(py, reduction, axes, &aside)?;
            return to.update(py, &aside, Update::Assign);
        }
        let mut results = to.write(py)?.reshape(self.reduced_shape(axes, None)).or_raise()?;
        self.check(py)?;
        if self.has_files() {
            file::reduce(py, &self.any, (reduction, axes), &mut results)?;
        } else {
            let job = || self.any.reduce_into(reduction, axes, &mut results);
            threads::run(py, self.chain(), job).or_raise()?;
        }
        to.note_write(py)
    }

    fn reduce_on_device(
        &self,
        py: Python<'_>,
        reduction: Reduction,
        axes: &[usize],
        to: &Self,
    ) -> PyResult<()> {
        let Some(own) = to.any.backing().filter(|_| to.ordinal() == self.ordinal()) else {
            let fill = |aside: &Self| self.reduce_on_device(py, reduction, axes, aside);
            let aside = self.fresh(to.descr(py), to.any.shape(), Order::C, fill)?;
            return to.update(py, &Self::of(&aside)?, Update::Assign);
        };
        to.check_writable(py)?;
        let mut claims = Claims::default();
        [self, to].iter().try_for_each(|view| claims.add(py, &view.any))?;
        let places = to.chain().clone().reshape(self.reduced_shape(axes, None)).or_raise()?;
        // SAFETY: these are the elements of `to`, whose owner allows writes.
        let mut results = unsafe { claims.write(own, places) }.or_raise()?;
        claims.run(py, || {
            claims.with(&self.any, |from| from.reduce_into(reduction, axes, &mut results))
        })?;
        to.note_write(py)
    }

    /// The sum over so many leading axes, in this type.
    pub(super) fn sum_of_first<'py>(
        &self,
        count: usize,
        descr: Descr<'py>,
    ) -> PyResult<Object<'py>> {
        let (py, axes) = (descr.py(), Vec::from_iter(0..count));
        let input = self.cast(&descr)?;
        let fill = |to: &Self| input.reduce_to(py, Reduction::Sum, &axes, to);
        self.fresh(&descr, &self.any.shape()[count..], Order::C, fill)
    }

    /// The shape with each of `axes` dropped, or of the length `reduced`.
    fn reduced_shape(&self, axes: &[usize], reduced: Option<usize>) -> Dims<usize> {
        let len = |(axis, &len)| if axes.contains(&axis) { reduced } else { Some(len) };
        self.any.shape().iter().enumerate().filter_map(len).collect()
    }

    fn reduce<'py>(
        &self,
        py: Python<'py>,
        reduction: Reduction,
        Options { axis, dtype, out, keepdims }: Options<'py>,
    ) -> PyResult<Object<'py>> {
        let axis = axis.map(|axes| self.axes(axes)).transpose()?;
        let axes = args::axes_or_all(axis.as_ref(), self.any.rank())?;
        let asked = dtype.as_ref().map(dtype::parse).transpose()?;
        let out = out.map(|out| Self::of_out(&out).map(|to| (out, to))).transpose()?;
        let wider = match (&asked, &out) {
            (None, Some((_, to))) => self.accumulator(reduction, to.descr(py))?,
            _ => None,
        };
        let input = &self.cast(asked.as_ref().or(wider.as_ref()).unwrap_or(self.descr(py)))?;
        let element = input.result_type(py, reduction)?;
        let descr = dtype::of_number(py, element)?;
        if reduction == Reduction::Mean && axes.iter().any(|&axis| self.any.shape()[axis] == 0) {
            PyErr::warn(py, &py.get_type::<PyRuntimeWarning>(), c"Mean of empty slice", 1)?;
        }

        let shape = self.reduced_shape(&axes, keepdims.then_some(1));
        let fill = |to: &Self| input.reduce_to(py, reduction, &axes, to);
        // The library widens small integers, and `out` may have any type: both call for a cast.
        let fill_as = |to: &Self| {
            if to.any.dtype() == element {
                return fill(to);
            }
            let results = Self::of(&self.fresh(&descr, &shape, Order::C, fill)?)?;
            to.update(py, &results.castable_to(to.descr(py))?, Update::Assign)
        };
        if let Some((out, to)) = out {
            to.check_shape(&shape)?;
            return fill_as(&to).map(|()| out);
        }
        let result = self.fresh(asked.as_ref().unwrap_or(&descr), &shape, Order::C, fill_as)?;
        let is_scalar = shape.is_empty() && result.is_instance_of::<numpy::PyUntypedArray>();
        if is_scalar { result.get_item(()) } else { Ok(result) }
    }
}

#[pymethods]
impl View {
    /// Sum over an axis, several, or all of them, without copying the view first.
    ///
    /// >>> rs.view(np.arange(6).reshape(2, 3))[:, ::2].sum(axis=1)
    /// array([2, 8])
    #[pyo3(signature = (axis = None, dtype = None, out = None, keepdims = false))]
    fn sum<'py>(
        &self,
        py: Python<'py>,
        axis: Option<Axes>,
        dtype: Option<Object<'py>>,
        out: Option<Object<'py>>,
        #[pyo3(from_py_with = args::flag)] keepdims: bool,
    ) -> PyResult<Object<'py>> {
        self.reduce(py, Reduction::Sum, Options { axis, dtype, out, keepdims })
    }

    /// Average over an axis, several, or all of them. Integers give float64.
    #[pyo3(signature = (axis = None, dtype = None, out = None, keepdims = false))]
    fn mean<'py>(
        &self,
        py: Python<'py>,
        axis: Option<Axes>,
        dtype: Option<Object<'py>>,
        out: Option<Object<'py>>,
        #[pyo3(from_py_with = args::flag)] keepdims: bool,
    ) -> PyResult<Object<'py>> {
        self.reduce(py, Reduction::Mean, Options { axis, dtype, out, keepdims })
    }

    /// Find the least element over an axis, several, or all of them. A NaN wins.
    #[pyo3(signature = (axis = None, out = None, keepdims = false))]
    fn min<'py>(
        &self,
        py: Python<'py>,
        axis: Option<Axes>,
        out: Option<Object<'py>>,
        #[pyo3(from_py_with = args::flag)] keepdims: bool,
    ) -> PyResult<Object<'py>> {
        self.reduce(py, Reduction::Min, Options { axis, dtype: None, out, keepdims })
    }

    /// Find the greatest element over an axis, several, or all of them. A NaN wins.
    #[pyo3(signature = (axis = None, out = None, keepdims = false))]
    fn max<'py>(
        &self,
        py: Python<'py>,
        axis: Option<Axes>,
        out: Option<Object<'py>>,
        #[pyo3(from_py_with = args::flag)] keepdims: bool,
    ) -> PyResult<Object<'py>> {
        self.reduce(py, Reduction::Max, Options { axis, dtype: None, out, keepdims })
    }
}
