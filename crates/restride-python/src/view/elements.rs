//! The steps that change values. Each makes a view read-only.

use numpy::prelude::*;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use restride::Chain;

use super::View;
use crate::ndarray::Descr;
use crate::step::{Arg, Step};
use crate::{args, call, dtype};

impl View {
    /// This view as another dtype.
    pub fn cast(&self, to: &Descr<'_>) -> PyResult<Self> {
        let (py, element) = (to.py(), dtype::element(to)?);
        if !self.converts_to(to, element) {
            let (from, to) = (dtype::label(self.descr(py)), dtype::label(to));
            let reason =
                "only bools, integers, and floats and complex numbers of 16 to 64 bits cast";
            return Err(PyTypeError::new_err(format!("cannot cast {from} to {to}: {reason}")));
        }
        let step = Step::Call("astype", &[Arg::Type(to, element)]);
        let view = self.step(py, step, |chain| chain.cast(element))?;
        Ok(Self { descr: to.clone().unbind(), ..view })
    }

    /// This view, if the library can cast it to `to`, and else a copy that NumPy has converted.
    #[inline]
    pub fn castable_to(self, to: &Descr<'_>) -> PyResult<Self> {
        if self.converts_to(to, dtype::element(to)?) {
            return Ok(self);
        }
        if self.ordinal().is_some() {
            // This raises, since a conversion by NumPy would be a trip through the host.
            return self.cast(to);
        }
        Self::of(&call!(to.py(), "restride._convert", "assigned", self.to_numpy(to.py())?, to)?)
    }

    /// Whether the library may be asked for this cast. It knows opaque types only by their size,
    /// and would take seconds for days.
    #[inline]
    pub(super) fn converts_to(&self, to: &Descr<'_>, element: restride::DType) -> bool {
        let numbers = !self.chain.dtype().is_opaque() && !element.is_opaque();
        numbers || self.descr(to.py()).is_equiv_to(to)
    }
}

#[pymethods]
impl View {
    /// Convert the elements as they are copied, to NumPy's values wherever it defines them.
    ///
    /// A float saturates on its way to an integer, with NaN as 0, and complex to real is an error.
    /// `order`, `subok` and `copy` have no effect, since nothing is allocated yet.
    ///
    /// >>> rs.view(np.array([1.9, -1.0, 300.0])).astype(np.uint8).copy()
    /// array([  1,   0, 255], dtype=uint8)
    #[pyo3(signature = (dtype, order = "K", casting = "unsafe", subok = true, copy = true))]
    fn astype(
        &self,
        dtype: &Bound<'_, PyAny>,
        #[pyo3(from_py_with = args::order_name)] order: &str,
        casting: &str,
        #[expect(unused_variables)] subok: bool,
        #[expect(unused_variables)] copy: bool,
    ) -> PyResult<Self> {
        if order != "K" {
            args::order(order, &self.chain)?;
        }
        let to = dtype::parse_for(dtype, [self.descr(dtype.py())])?;
        dtype::check_cast(self.descr(to.py()), &to, casting)?;
        self.cast(&to)
    }

    /// Negate the imaginary parts. Real elements stay as they are.
    pub(super) fn conj(&self, py: Python<'_>) -> PyResult<Self> {
        self.step(py, Step::Call("conj", &[]), Chain::conj)
    }

    /// Compute `x * scale + offset` on floats, in their own precision, as they are copied.
    ///
    /// Each factor is a number, or has one value per position of `axis`.
    ///
    /// >>> rs.view(np.ones((2, 2))).affine([2, 3], -1, axis=1).copy()
    /// array([[1., 2.],
    ///        [1., 2.]])
    #[pyo3(signature = (scale, offset, axis = None))]
    fn affine(
        &self,
        py: Python<'_>,
        scale: &Bound<'_, PyAny>,
        offset: &Bound<'_, PyAny>,
        axis: Option<isize>,
    ) -> PyResult<Self> {
        let (scale, offset) = (factors(scale)?, factors(offset)?);
        if axis.is_none() && (scale.len(), offset.len()) != (1, 1) {
            return Err(PyValueError::new_err(
                "affine needs an axis, unless its factors are scalars",
            ));
        }
        let on = axis.unwrap_or(0);
        let args = [Arg::Factors(&scale), Arg::Factors(&offset), Arg::Int(on)];
        let step = Step::Call("affine", &args[..2 + usize::from(axis.is_some())]);
        self.step(py, step, |chain| chain.affine(&scale, &offset, on))
    }
}

fn factors(given: &Bound<'_, PyAny>) -> PyResult<Vec<f64>> {
    let py = given.py();
    let given = if View::is_array(given)? {
        View::of(given)?.to_numpy(py)?.into_any()
    } else {
        given.clone()
    };
    call!(py, "restride._convert", "factors", given)?.extract()
}
