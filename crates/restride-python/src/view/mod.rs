//! The `View` class: what it holds, and what it tells of itself.

mod add;
mod assign;
mod bind;
mod copy;
mod elements;
mod index;
mod operators;
mod overlap;
mod reduce;
mod save;
mod send;
mod slabs;
mod steps;
mod take;
mod transfer;
mod values;

use numpy::PyArrayDescr;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use restride::Chain;

pub use self::assign::copyto;
pub use self::bind::view_of;
pub use self::copy::ascontiguousarray;
pub use self::index::Indexer;
pub use self::transfer::Update;
use crate::backing::Backing;
use crate::error::{exception, exception_on};
use crate::history::History;
use crate::ndarray::Descr;
use crate::step::Step;

/// A lazy, live view of an array. Make one with `view` or `open`.
///
/// Each step returns a new view and moves no data. `copy` then runs all the steps in one pass.
///
/// >>> bgr = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
/// >>> v = rs.view(bgr).flip(2).transpose(2, 0, 1).astype("float32")
/// >>> v
/// <restride.View (3, 2, 2) float32: uint8[2, 2, 3].flip(2).transpose(2, 0, 1).astype(float32)>
/// >>> v[0].copy()
/// array([[ 2.,  5.],
///        [ 8., 11.]], dtype=float32)
#[pyclass(frozen, module = "restride")]
pub struct View {
    backing: Backing,
    /// The backing's own layout, and then only steps, so it reaches nothing but the backing. It
    /// is boxed because a view is moved many times on its way to Python, which shows in a tiny call.
    chain: Box<Chain>,
    /// The chain's element type as NumPy knows it, which says more of an opaque one.
    descr: Py<PyArrayDescr>,
    history: History,
}

impl View {
    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    pub fn backing(&self) -> &Backing {
        &self.backing
    }

    pub fn descr<'py>(&self, py: Python<'py>) -> &Descr<'py> {
        self.descr.bind(py)
    }

    /// This view after one more step. `take` must do to a chain just what the call `step` does.
    #[inline]
    fn step(
        &self,
        py: Python<'_>,
        step: Step<'_>,
        take: impl FnOnce(Chain) -> restride::Result<Chain>,
    ) -> PyResult<Self> {
        match take(self.chain().clone()) {
            Ok(chain) => Ok(self.with(py, self.history.then(py, step)?, chain)),
            Err(error) => Err(exception_on(self.descr(py), error)),
        }
    }

    /// This view after steps of our own. It has no history, and must not reach the caller.
    pub fn part(
        &self,
        py: Python<'_>,
        take: impl FnOnce(Chain) -> restride::Result<Chain>,
    ) -> PyResult<Self> {
        Ok(self.with(py, History::EMPTY, take(self.chain().clone()).map_err(exception)?))
    }

    /// Like [`Self::step`], given this view's history and chain with the step already taken.
    #[inline]
    fn with(&self, py: Python<'_>, history: History, chain: Chain) -> Self {
        Self {
            chain: Box::new(chain),
            backing: self.backing.clone_ref(py),
            descr: self.descr.clone_ref(py),
            history,
        }
    }

    pub fn clone_ref(&self, py: Python<'_>) -> Self {
        Self {
            backing: self.backing.clone_ref(py),
            chain: self.chain.clone(),
            descr: self.descr.clone_ref(py),
            history: self.history.clone(),
        }
    }
}

#[pymethods]
impl View {
    /// The length of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.chain.shape())
    }

    /// The NumPy dtype of the elements that come out.
    #[getter]
    fn dtype(&self) -> &Py<PyArrayDescr> {
        &self.descr
    }

    /// The number of axes.
    #[getter]
    fn ndim(&self) -> usize {
        self.chain.rank()
    }

    /// The number of elements.
    #[getter]
    fn size(&self) -> usize {
        self.chain.size()
    }

    /// The bytes of one element.
    #[getter]
    fn itemsize(&self) -> usize {
        self.chain.dtype().size()
    }

    /// The bytes that a copy would take.
    #[getter]
    fn nbytes(&self) -> u128 {
        self.size() as u128 * self.itemsize() as u128
    }

    fn __len__(&self) -> PyResult<usize> {
        let first = self.chain.shape().first().copied();
        first.ok_or_else(|| PyTypeError::new_err("a 0-d view has no length"))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let (shape, dtype, source) = (self.shape(py)?, self.descr(py), self.backing.describe(py));
        Ok(format!("<restride.View {shape} {dtype}: {source}{}>", self.history))
    }
}
