//! The steps that change values. Each makes a view read-only.

use pyo3::prelude::*;
use restride::Step;

use super::View;
use crate::ndarray::Descr;
use crate::{args, call, dtype};

impl View {
    /// This view as another dtype.
    pub fn cast(&self, to: &Descr<'_>) -> PyResult<Self> {
        let (py, element) = (to.py(), dtype::element(to)?);
        if !self.converts_to(to, element) {
            return Err(dtype::no_cast(self.descr(py), to));
        }
        let view = match element.is_opaque() {
            true => self.clone_ref(py),
            false => self.step(py, Step::Cast(element))?,
        };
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

    #[inline]
    pub(super) fn converts_to(&self, to: &Descr<'_>, element: restride::DType) -> bool {
        dtype::converts((self.descr(to.py()), self.any.dtype()), (to, element))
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
            self.order(order)?;
        }
        let to = dtype::parse_for(dtype, [self.descr(dtype.py())])?;
        dtype::check_cast(self.descr(to.py()), &to, casting)?;
        self.cast(&to)
    }

    /// Negate the imaginary parts. Real elements stay as they are.
    pub(super) fn conj(&self, py: Python<'_>) -> PyResult<Self> {
        self.step(py, Step::Conj)
    }

    /// Round to so many decimals as the elements are copied, and a half to even, as `np.round` does.
    ///
    /// >>> rs.view(np.array([0.5, 1.5, -2.7])).round().copy()
    /// array([ 0.,  2., -3.])
    #[pyo3(signature = (decimals = 0))]
    fn round(&self, py: Python<'_>, decimals: i32) -> PyResult<Self> {
        self.step(py, Step::Round(decimals))
    }
}
