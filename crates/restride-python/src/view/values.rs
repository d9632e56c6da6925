//! A view as Python values. One of a single element converts as a NumPy array of one does.

use std::ffi::c_int;

use numpy::prelude::*;
use pyo3::basic::CompareOp;
use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use restride::Order;

use super::View;
use crate::key::Rules;
use crate::ndarray::Array;
use crate::{args, call};

type Object<'py> = PyResult<Bound<'py, PyAny>>;

impl View {
    /// The value of a 0-d view: a NumPy scalar, or a 0-d tensor if the source is a tensor.
    pub(super) fn to_element<'py>(&self, py: Python<'py>) -> Object<'py> {
        let copy = self.copy_in(py, Order::C)?;
        let Ok(array): Result<&Array, _> = copy.cast() else { return Ok(copy) };
        if array.dtype().has_fields() {
            // NumPy's `a[0]["x"] = 1` writes to `a`. Here it must fail, and not write to the copy.
            array.call_method1("setflags", (false,))?;
        }
        array.get_item(())
    }

    /// The only element, as an array for NumPy to convert. A view of more is not read only to be
    /// refused: two elements stand in for it, and NumPy raises its own error.
    fn to_scalar<'py>(&self, py: Python<'py>) -> Object<'py> {
        match self.any.size() {
            0 | 1 => self.to_numpy(py).map(Bound::into_any),
            _ => call!(py, "numpy", "zeros", 2, self.descr(py)),
        }
    }
}

#[pymethods]
impl View {
    /// Return the only element, or the one at a flat or full index, as a Python scalar.
    ///
    /// >>> rs.view(np.arange(6).reshape(2, 3)).T.item(2, 1)
    /// 5
    #[pyo3(signature = (*args))]
    fn item<'py>(&self, args: &Bound<'py, PyTuple>) -> Object<'py> {
        let element = match args.len() {
            0 => self.clone_ref(args.py()),
            1 if !args.get_item(0)?.is_instance_of::<PyTuple>() => {
                self.select(args, Rules::Flat)?
            }
            1 => self.select(&args.get_item(0)?, Rules::NumPy)?,
            _ => self.select(args, Rules::NumPy)?,
        };
        element.to_scalar(args.py())?.call_method0("item")
    }

    /// Return the elements as nested lists of Python scalars.
    fn tolist<'py>(&self, py: Python<'py>) -> Object<'py> {
        self.to_numpy(py)?.call_method0("tolist")
    }

    /// Return the bytes of a copy in this order.
    #[pyo3(signature = (order = "C"))]
    fn tobytes<'py>(
        &self,
        py: Python<'py>,
        #[pyo3(from_py_with = args::order_name)] order: &str,
    ) -> Object<'py> {
        let order = if self.order(order)? == Order::F { "F" } else { "C" };
        self.to_numpy(py)?.call_method1("tobytes", (order,))
    }

    // Without this, `bytes(v)` would take each element for one byte.
    fn __bytes__<'py>(&self, py: Python<'py>) -> Object<'py> {
        self.tobytes(py, "C")
    }

    // Without this, `bytearray(v)` would take each element for one byte. Those who only try for a
    // buffer, as NumPy does, expect a `TypeError`.
    unsafe fn __getbuffer__(&self, buffer: *mut ffi::Py_buffer, _flags: c_int) -> PyResult<()> {
        // SAFETY: Python passes null or a struct to fill, whose owner is to be null on an error.
        if let Some(buffer) = unsafe { buffer.as_mut() } {
            buffer.obj = std::ptr::null_mut();
        }
        Err(PyTypeError::new_err("a view is not a buffer: use its tobytes() or copy()"))
    }

    fn __bool__(&self, py: Python<'_>) -> PyResult<bool> {
        self.to_scalar(py)?.is_truthy()
    }

    fn __int__<'py>(&self, py: Python<'py>) -> Object<'py> {
        self.to_scalar(py)?.call_method0("__int__")
    }

    fn __float__<'py>(&self, py: Python<'py>) -> Object<'py> {
        self.to_scalar(py)?.call_method0("__float__")
    }

    fn __complex__<'py>(&self, py: Python<'py>) -> Object<'py> {
        self.to_scalar(py)?.call_method0("__complex__")
    }

    fn __index__<'py>(&self, py: Python<'py>) -> Object<'py> {
        // NumPy tries this on every index, so not even one element is read only to be refused.
        if self.any.rank() > 0 {
            return Err(PyTypeError::new_err("only a 0-d view can be an integer"));
        }
        self.to_scalar(py)?.call_method0("__index__")
    }

    fn __format__<'py>(slf: &Bound<'py, Self>, spec: &str) -> Object<'py> {
        if spec.is_empty() {
            return Ok(slf.repr()?.into_any());
        }
        slf.get().to_scalar(slf.py())?.call_method1("__format__", (spec,))
    }

    fn __contains__(&self, value: &Bound<'_, PyAny>) -> PyResult<bool> {
        self.to_numpy(value.py())?.contains(value)
    }

    /// Without this, `v == 0` would quietly compare identities.
    fn __richcmp__<'py>(&self, other: &Bound<'py, PyAny>, op: CompareOp) -> Object<'py> {
        self.to_numpy(other.py())?.rich_compare(other, op)
    }
}
