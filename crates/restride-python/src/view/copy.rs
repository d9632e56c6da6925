//! Running a view's steps, into a fresh array or the caller's.

use numpy::prelude::*;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use restride::{Order, Plan, Step};

use super::{Update, View};
use crate::backing::{file, write_array};
use crate::callbacks::ask;
use crate::error::OrRaise;
use crate::lazy::intern;
use crate::ndarray::{self, Array, Descr};
use crate::{args, call, dtype, threads};

impl View {
    /// Copies to the caller's `out`, which must have the same shape and dtype, and returns it.
    #[inline]
    pub(super) fn copy_to_out<'py>(&self, out: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        match out.cast_exact() {
            Ok(array) if self.any.is_in_memory() && ndarray::foreign_owner(array).is_none() => {
                self.copy_to_array(array)?;
            }
            _ => self.copy_to(&Self::of_out(&out)?, out.py())?,
        }
        Ok(out)
    }

    #[inline(never)]
    fn copy_to(&self, out: &Self, py: Python<'_>) -> PyResult<()> {
        self.check_out_dtype(out.descr(py))?;
        out.check_shape(self.any.shape())?;
        out.receive(py, self)
    }

    /// The path of most copies, on which the array never becomes a view.
    fn copy_to_array(&self, array: &Array<'_>) -> PyResult<()> {
        self.check_out_dtype(&array.dtype())?;
        // SAFETY: the array's elements have just been found to be of this type.
        let mut to = unsafe { write_array(array, self.any.dtype()) }?;
        self.copy_to_host(array.py(), &mut to)
    }

    #[inline]
    fn check_out_dtype(&self, theirs: &Descr<'_>) -> PyResult<()> {
        let (ours, element) = (self.descr(theirs.py()), self.any.dtype());
        if (ours.is(theirs) && !element.is_opaque())
            || (dtype::element(theirs)? == element && self.converts_to(theirs, element))
        {
            return Ok(());
        }
        let (theirs, ours) = (dtype::label(theirs), dtype::label(ours));
        let message = format!("out has dtype {theirs}, not the view's {ours}: use astype first");
        Err(PyTypeError::new_err(message))
    }

    pub fn check_shape(&self, expected: &[usize]) -> PyResult<()> {
        restride::internal::check_shape(expected, self.any.shape()).or_raise()
    }

    /// A copy as a NumPy array, whatever the source.
    #[inline]
    fn to_numpy_in<'py>(&self, py: Python<'py>, order: Order) -> PyResult<Array<'py>> {
        let array = ndarray::empty(self.descr(py), self.any.shape(), order)?;
        if self.any.backing().is_some() {
            return self.copy_to_array(&array).map(|()| array);
        }
        self.check(py)?;
        self.copy_to_new(py, &Self::of_array(&array)?).map(|()| array)
    }

    pub(super) fn to_numpy<'py>(&self, py: Python<'py>) -> PyResult<Array<'py>> {
        self.to_numpy_in(py, Order::C)
    }

    /// A copy as an array of the same kind as this view's source, with a gradient if that has one.
    #[inline]
    pub fn copy_in<'py>(&self, py: Python<'py>, order: Order) -> PyResult<Bound<'py, PyAny>> {
        if self.is_tracked() {
            return self.copy_as(py, order, None, None);
        }
        self.copy_by(py, self.lender(py)?, order)
    }

    /// A copy as the `like` and the `device` of `copy` ask for.
    #[inline(never)]
    fn copy_as<'py>(
        &self,
        py: Python<'py>,
        order: Order,
        like: Option<&Bound<'py, PyAny>>,
        device: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (own, is_tracked) = (self.lender(py)?, self.is_tracked());
        let maker = call!(py, "restride._makers", "choose", own, like, device, is_tracked)?;
        if is_tracked {
            let view = self.clone_ref(py);
            return call!(py, "restride._autograd", "copy", view, maker, order == Order::F);
        }
        self._copy_by(py, maker.extract()?, order == Order::F)
    }

    /// A copy in an array that a `restride._sources.Lender` makes, or else NumPy.
    #[inline]
    fn copy_by<'py>(
        &self,
        py: Python<'py>,
        maker: Option<&Py<PyAny>>,
        order: Order,
    ) -> PyResult<Bound<'py, PyAny>> {
        if maker.is_none() {
            return self.to_numpy_in(py, order).map(Bound::into_any);
        }
        Self::made_by(maker, self.descr(py), self.any.shape(), order, |new| {
            self.check_out_dtype(new.descr(py))?;
            self.check(py)?;
            self.copy_to_new(py, new)
        })
    }

    /// A new array of the same kind as this view's source, all of which `fill` must write.
    pub fn fresh<'py>(
        &self,
        descr: &Descr<'py>,
        shape: &[usize],
        order: Order,
        fill: impl FnOnce(&Self) -> PyResult<()>,
    ) -> PyResult<Bound<'py, PyAny>> {
        Self::made_by(self.lender(descr.py())?, descr, shape, order, fill)
    }

    fn made_by<'py>(
        maker: Option<&Py<PyAny>>,
        descr: &Descr<'py>,
        shape: &[usize],
        order: Order,
        fill: impl FnOnce(&Self) -> PyResult<()>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = descr.py();
        let Some(lender) = maker else {
            let array = ndarray::empty(descr, shape, order)?;
            fill(&Self::of_array(&array)?)?;
            return Ok(array.into_any());
        };
        let order = if order == Order::F { "F" } else { "C" };
        let array = ask(lender, intern!(py, "empty"), (shape, descr, order))?;
        let view = Self::of(&array)?;
        view.check_shape(shape)?;
        fill(&view)?;
        ask(lender, intern!(py, "adopt"), (array,))
    }
}

#[pymethods]
impl View {
    /// Run all the steps in one pass, and return the result.
    ///
    /// `out` must have the view's shape and dtype. It may have any strides, be a view itself,
    /// overlap the source, and lie on another device. Without it, the result is a new array in the
    /// given order: a PyTorch tensor, a CuPy array or a JAX array if the source is one, and else a
    /// NumPy array. It has a gradient if a source requires grad.
    ///
    /// `like` asks for another kind: "torch", "numpy", "cupy", or that of an array. `device` is
    /// "cpu", "cuda" or such as "cuda:1". On a GPU the work is queued on the current stream.
    /// `memory` limits the buffers for reading files, and `threads` the threads of this call.
    ///
    /// >>> out = np.empty((3, 2), int)
    /// >>> rs.view(np.arange(6).reshape(2, 3)).T.copy(out=out)
    /// array([[0, 3],
    ///        [1, 4],
    ///        [2, 5]])
    #[pyo3(signature = (
        out = None, order = "C", *, like = None, device = None, memory = None, threads = None
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn copy<'py>(
        &self,
        py: Python<'py>,
        out: Option<Bound<'py, PyAny>>,
        #[pyo3(from_py_with = args::order_name)] order: &str,
        like: Option<&Bound<'py, PyAny>>,
        device: Option<&Bound<'py, PyAny>>,
        memory: Option<&Bound<'py, PyAny>>,
        threads: Option<isize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let order = self.order(order)?;
        let copy = || match (out, like.or(device)) {
            (Some(out), None) => self.copy_to_out(out),
            (None, None) => self.copy_in(py, order),
            (None, Some(_)) => self.copy_as(py, order, like, device),
            _ => Err(PyTypeError::new_err("give out, or like and device, but not both")),
        };
        restride::with_threads(threads::count(threads)?, || match memory {
            Some(memory) => file::with_memory(args::bytes(memory, "memory")?, copy),
            None => copy(),
        })
    }

    /// A copy with no gradient, in an array from a maker that `restride._makers` has chosen.
    fn _copy_by<'py>(
        &self,
        py: Python<'py>,
        maker: Option<Py<PyAny>>,
        is_fortran: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.copy_by(py, maker.as_ref(), if is_fortran { Order::F } else { Order::C })
    }

    /// Export a copy through DLPack, as `torch.from_dlpack` asks. With `copy=False`, export the same
    /// memory, where `np.asarray(view, copy=False)` can share it.
    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        slf: &Bound<'py, Self>,
        stream: Option<&Bound<'py, PyAny>>,
        max_version: Option<&Bound<'py, PyAny>>,
        dl_device: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        call!(slf.py(), "restride._export", "capsule", slf, stream, max_version, dl_device, copy)
    }

    /// Return DLPack's type of device, which is 1 for the CPU and 2 for CUDA, and its number.
    fn __dlpack_device__(&self) -> (u8, usize) {
        self.ordinal().map_or((1, 0), |ordinal| (2, ordinal))
    }

    /// Describe the reads, kernels and tiles that `copy` would use. The text is for people, and may
    /// change.
    #[pyo3(signature = (order = "C"))]
    fn explain(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = args::order_name)] order: &str,
    ) -> PyResult<String> {
        let order = self.order(order)?;
        let rows =
            self.part(py, |chain| Ok(if order == Order::F { chain.transpose() } else { chain }))?;
        if self.is_plain() {
            Ok(Plan::new(self.chain(), order).or_raise()?.to_string())
        } else if self.has_files() {
            file::explain(&rows.any)
        } else if self.any.backing().is_some() {
            rows.on_device(py, |view| view.explain())
        } else {
            rows.any.explain().or_raise()
        }
    }

    /// Return a copy as a NumPy array. With `copy=False`, return one on the same memory, which is
    /// possible only while strides can describe the view, and never for a PyTorch tensor, a file
    /// or a GPU's memory.
    #[pyo3(signature = (dtype = None, copy = None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Array<'py>> {
        // A cast that the library does not have is left to NumPy, which checks what it gets.
        let cast = dtype.map(dtype::parse).transpose()?.and_then(|to| self.cast(&to).ok());
        let view = cast.as_ref().unwrap_or(self);
        if copy != Some(false) {
            return view.to_numpy(py);
        }
        let refusal = || PyValueError::new_err("this view cannot be a NumPy array without a copy");
        view.as_strided(py)?.ok_or_else(refusal)
    }
}

/// Return `a` in row-major order without gaps, with at least one axis, as NumPy's function does.
///
/// An array that is already so is returned as it is, while a view is always copied. A PyTorch
/// tensor gives a PyTorch tensor.
///
/// >>> rs.ascontiguousarray(np.arange(6).reshape(2, 3).T, np.float32).strides
/// (8, 4)
#[pyfunction]
#[pyo3(signature = (a, dtype = None))]
pub fn ascontiguousarray<'py>(
    a: &Bound<'py, PyAny>,
    dtype: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, dtype) = (a.py(), dtype.map(dtype::parse).transpose()?);
    let a = if View::is_array(a)? {
        a
    } else {
        &call!(py, "restride._convert", "as_array", a, &dtype)?
    };
    let view = View::of(a)?;
    if let Some(dtype) = &dtype
        && dtype::is_unsized(dtype)?
    {
        // The length or the unit may depend on the values.
        let array = a.cast().cloned().or_else(|_| view.to_numpy(py))?;
        return call!(py, "numpy", "ascontiguousarray", array, dtype);
    }
    let dtype = dtype.as_ref().unwrap_or(view.descr(py));
    if !a.is_instance_of::<View>() && view.descr(py).is_equiv_to(dtype) && view.is_packed(Order::C)
    {
        if a.is_instance_of::<numpy::PyUntypedArray>() {
            return call!(py, "numpy", "ascontiguousarray", a);
        } else if view.any.rank() > 0 {
            return Ok(a.clone());
        }
    }
    let shape = if view.any.rank() > 0 { view.any.shape() } else { &[1] };
    let values = view.clone_ref(py).castable_to(dtype)?;
    if values.is_tracked() {
        let shape = shape.iter().map(|&len| len as isize).collect();
        let flat = values.cast(dtype)?.step(py, Step::Reshape { shape, order: Order::C })?;
        return flat.copy_in(py, Order::C);
    }
    view.fresh(dtype, shape, Order::C, |out| out.update(py, &values, Update::Assign))
}
