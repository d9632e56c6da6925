//! The in-place operators, which write through a view.
//!
//! Without them, `v += array` would fall back on the array's `__radd__`, bind the name to a new
//! array, and leave the source as it was.

use numpy::PyUntypedArray;
use pyo3::prelude::*;
use restride::Order;

use super::View;
use crate::call;

impl View {
    /// Applies a function of Python's `operator` module to a copy, and assigns the result. NumPy
    /// computes it on the host, and the source's own library on a device.
    fn operate(&self, name: &str, other: &Bound<'_, PyAny>) -> PyResult<()> {
        let py = other.py();
        self.check_writable(py)?;
        let copy = |view: &Self| match view.ordinal() {
            None => view.to_numpy(py).map(Bound::into_any),
            Some(_) => view.copy_in(py, Order::C),
        };
        let other = if self.ordinal().is_none() && other.is_exact_instance_of::<PyUntypedArray>() {
            other.clone()
        } else if Self::is_array(other)? {
            copy(&self.array_operand(other)?)?
        } else {
            call!(py, "restride._convert", "checked", other)?
        };
        self.assign(&py.import("operator")?.call_method1(name, (copy(self)?, other))?)
    }
}

macro_rules! operators {
    ($($name:ident)*) => {
        #[pymethods]
        impl View {
            $(fn $name(&self, other: &Bound<'_, PyAny>) -> PyResult<()> {
                self.operate(stringify!($name), other)
            })*

            fn __ipow__(
                &self,
                other: &Bound<'_, PyAny>,
                _modulus: Option<&Bound<'_, PyAny>>,
            ) -> PyResult<()> {
                self.operate("__ipow__", other)
            }
        }
    };
}

operators! {
    __iadd__ __isub__ __imul__ __imatmul__ __itruediv__ __ifloordiv__ __imod__
    __iand__ __ior__ __ixor__ __ilshift__ __irshift__
}
