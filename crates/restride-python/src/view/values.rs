//! A view as Python values. Since `v[1, 2]` is still a view, it has to convert as a scalar does.

use pyo3::basic::CompareOp;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use restride::Order;

use super::View;
use crate::{args, call};

type Object<'py> = PyResult<Bound<'py, PyAny>>;

impl View {
    /// The only element, as an array for NumPy to convert. A view of more is not read only to be
    /// refused: two elements stand in for it, and NumPy raises its own error.
    fn to_scalar<'py>(&self, py: Python<'py>) -> Object<'py> {
        match self.chain.size() {
            0 | 1 => self.to_numpy(py).map(Bound::into_any),
            _ => call!(py, "numpy", "zeros", 2, self.descr(py)),
        }
    }
}

#[pymethods]
impl View {
    /// Return the only element, or the one at a flat or full index, as a Python scalar.
    ///
    /// >>> rs.view(np.arange(6).reshape(2, 3)).T[2, 1].item()
    /// 5
    #[pyo3(signature = (*args))]
    fn item<'py>(slf: &Bound<'py, Self>, args: &Bound<'py, PyTuple>) -> Object<'py> {
        let element = match args.len() {
            0 => slf.clone().into_any(),
            1 if !args.get_item(0)?.is_instance_of::<PyTuple>() => {
                slf.getattr("flat")?.get_item(args)?
            }
            1 => slf.get_item(args.get_item(0)?)?,
            _ => slf.get_item(args)?,
        };
        element.cast::<Self>()?.get().to_scalar(slf.py())?.call_method0("item")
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
        let order = if args::order(order, &self.chain)? == Order::F { "F" } else { "C" };
        self.to_numpy(py)?.call_method1("tobytes", (order,))
    }

    // Without this, `bytes(v)` would take each element for one byte.
    fn __bytes__<'py>(&self, py: Python<'py>) -> Object<'py> {
        self.tobytes(py, "C")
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
        if self.chain.rank() > 0 {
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
