//! Arithmetic and NumPy's functions on a view.
//!
//! The in-place operators write through it. Without them, `v += x` would fall back on `v + x`, bind
//! the name to a new array, and leave the source as it was.

#![allow(unsafe_op_in_unsafe_fn, reason = "PyO3's own code sets it off inside `macro_rules`")]

use numpy::PyUntypedArray;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use restride::Order;

use super::View;
use crate::call;

impl View {
    /// Applies a method of NumPy's arrays to a copy.
    fn compute<'py>(
        &self,
        name: &str,
        operands: Bound<'py, PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.to_numpy(operands.py())?.call_method1(name, operands)
    }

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
    (in_place: $($in_place:ident)*; binary: $($binary:ident)*; unary: $($unary:ident)*; power: $($power:ident)*;) => {
        #[pymethods]
        impl View {
            $(fn $in_place(&self, other: &Bound<'_, PyAny>) -> PyResult<()> {
                self.operate(stringify!($in_place), other)
            })*

            fn __ipow__(
                &self,
                other: &Bound<'_, PyAny>,
                _modulus: Option<&Bound<'_, PyAny>>,
            ) -> PyResult<()> {
                self.operate("__ipow__", other)
            }

            $(fn $binary<'py>(&self, other: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
                self.compute(stringify!($binary), PyTuple::new(other.py(), [other])?)
            })*

            $(fn $unary<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
                self.compute(stringify!($unary), PyTuple::empty(py))
            })*

            $(fn $power<'py>(
                &self,
                other: &Bound<'py, PyAny>,
                modulus: &Bound<'py, PyAny>,
            ) -> PyResult<Bound<'py, PyAny>> {
                self.compute(stringify!($power), PyTuple::new(other.py(), [other, modulus])?)
            })*
        }
    };
}

operators! {
    in_place:
        __iadd__ __isub__ __imul__ __imatmul__ __itruediv__ __ifloordiv__ __imod__
        __iand__ __ior__ __ixor__ __ilshift__ __irshift__;
    binary:
        __add__ __sub__ __mul__ __matmul__ __truediv__ __floordiv__ __mod__ __divmod__
        __and__ __or__ __xor__ __lshift__ __rshift__
        __radd__ __rsub__ __rmul__ __rmatmul__ __rtruediv__ __rfloordiv__ __rmod__ __rdivmod__
        __rand__ __ror__ __rxor__ __rlshift__ __rrshift__;
    unary: __neg__ __pos__ __abs__ __invert__;
    power: __pow__ __rpow__;
}

#[pymethods]
impl View {
    /// Whether the elements lie end to end in this order.
    fn _is_packed(&self, order: &str) -> PyResult<bool> {
        Ok(self.is_packed(self.order(order)?))
    }

    /// Keep lazy those of NumPy's functions that give a view, and run the joining ones in one pass.
    fn __array_function__<'py>(
        &self,
        func: &Bound<'py, PyAny>,
        types: &Bound<'py, PyAny>,
        args: &Bound<'py, PyAny>,
        kwargs: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        call!(func.py(), "restride._functions", "dispatch", func, types, args, kwargs)
    }
}
