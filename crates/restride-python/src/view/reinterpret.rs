//! The steps that give the bytes of elements another meaning.

use numpy::prelude::*;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;
use restride::{AnyView, Step};

use super::View;
use crate::error::{OrRaise, exception_on};
use crate::ndarray::Descr;
use crate::{args, dtype};

impl View {
    /// This view after a step that gives numbers of another type.
    fn retyped(&self, py: Python<'_>, step: Step) -> PyResult<Self> {
        let view = self.step(py, step)?;
        if view.any.dtype() == self.any.dtype() {
            return Ok(view);
        }
        Ok(Self { descr: dtype::of_number(py, view.any.dtype())?.unbind(), ..view })
    }

    /// The field of each record. One that is an array adds its axes.
    pub(super) fn field(&self, name: &Bound<'_, PyString>) -> PyResult<Self> {
        let py = name.py();
        let found = self.descr(py).get_field(name.to_str()?);
        let (own, offset) =
            found.map_err(|_| PyValueError::new_err(format!("no field of name {name}")))?;
        let field = (*self.any).clone().field(dtype::element(&own)?, offset).or_raise()?;
        let text = format!("[{}]", name.repr()?);
        self.after_call(spread(field, &own)?, &own.base(), text, "[]", [name])
    }
}

/// Makes axes of elements whose dtype is an array, such as `("f4", (3,))`.
fn spread(view: AnyView<'static>, descr: &Descr<'_>) -> PyResult<AnyView<'static>> {
    if !descr.has_subarray() {
        return Ok(view);
    }
    let (shape, element) =
        ([view.shape(), &descr.shape()].concat(), dtype::element(&descr.base())?);
    view.insert_axis(-1).and_then(|view| view.view_as(element)?.reshape(shape)).or_raise()
}

#[pymethods]
impl View {
    /// Take the bytes of the elements for another dtype.
    ///
    /// If the sizes differ, the last axis grows or shrinks, as in NumPy. Here it need not be contiguous.
    ///
    /// >>> rs.view(np.array([[1, 2], [0, 0]], np.uint8)).T.view("<u2").copy()
    /// array([[1],
    ///        [2]], dtype=uint16)
    #[pyo3(signature = (dtype = None))]
    fn view(&self, py: Python<'_>, dtype: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        let Some(mut to) = dtype.map(dtype::parse).transpose()? else {
            return Ok(self.clone_ref(py));
        };
        if to.itemsize() == 0 && to.kind() == b'V' && !to.has_fields() {
            to = numpy::PyArrayDescr::new(py, format!("V{}", self.itemsize()))?;
        }
        let any = (*self.any).clone().view_as(dtype::element(&to)?);
        let any = spread(any.map_err(|error| exception_on(self.descr(py), error))?, &to)?;
        self.after_call(any, &to.base(), format!(".view({})", dtype::label(&to)), "view", [&to])
    }

    /// The real parts.
    #[getter]
    fn real(&self, py: Python<'_>) -> PyResult<Self> {
        self.retyped(py, Step::Real)
    }

    /// The imaginary parts, which are zeros if the elements are not complex.
    #[getter]
    fn imag(&self, py: Python<'_>) -> PyResult<Self> {
        self.retyped(py, Step::Imag)
    }

    #[setter(real)]
    fn set_real(&self, value: &Bound<'_, PyAny>) -> PyResult<()> {
        self.real(value.py())?.assign(value)
    }

    #[setter(imag)]
    fn set_imag(&self, value: &Bound<'_, PyAny>) -> PyResult<()> {
        self.imag(value.py())?.assign(value)
    }

    /// Split integers into fields of 1, 2 or 4 bits, the lowest first. The last axis grows.
    ///
    /// The fields become uint8, or int8 if they are `signed`.
    ///
    /// >>> rs.view(np.array([0x21, 0xF3], np.uint8)).unpack(4, signed=True).copy()
    /// array([ 1,  2,  3, -1], dtype=int8)
    #[pyo3(signature = (bits, *, signed = false))]
    fn unpack(
        &self,
        py: Python<'_>,
        bits: isize,
        #[pyo3(from_py_with = args::flag)] signed: bool,
    ) -> PyResult<Self> {
        self.retyped(py, Step::Unpack { bits: args::length(bits, "bits")?, signed })
    }

    /// Pack the low 1, 2 or 4 bits of integers or bools into uint8, the lowest first.
    ///
    /// The last axis shrinks, and must fill whole bytes.
    ///
    /// >>> rs.view(np.array([1, 2, 3, -1])).pack(4).tobytes().hex()
    /// '21f3'
    fn pack(&self, py: Python<'_>, bits: isize) -> PyResult<Self> {
        self.retyped(py, Step::Pack(args::length(bits, "bits")?))
    }
}
