//! The `View` class: what it holds, and what it tells of itself.

mod add;
mod assign;
mod autograd;
mod bind;
mod copy;
mod dims;
mod elements;
mod extend;
mod index;
mod operands;
mod operators;
mod overlap;
mod reduce;
mod reinterpret;
mod save;
mod send;
mod steps;
mod take;
mod transfer;
mod values;

use std::sync::Arc;

use numpy::PyArrayDescr;
use pyo3::exceptions::{PyIndexError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use restride::internal::Names;
use restride::{AnyView, Chain, Error, MAX_RANK, Step};

pub use self::assign::copyto;
pub use self::autograd::Selection;
pub use self::bind::view_of;
pub use self::copy::ascontiguousarray;
pub use self::dims::Axis;
pub use self::index::Indexer;
pub use self::save::Saving;
pub use self::transfer::Update;
use crate::backing;
use crate::error::{exception, exception_on};
use crate::history::{Call, History};
use crate::ndarray::Descr;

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
    /// It is boxed because a view is moved many times on its way to Python, which shows in a tiny call.
    any: Box<AnyView<'static>>,
    /// The element type as NumPy knows it, which says more of an opaque one.
    descr: Py<PyArrayDescr>,
    history: History,
    names: Option<Arc<Names>>,
}

impl View {
    /// `descr` must be the dtype of the view's elements.
    #[inline]
    pub fn new(any: AnyView<'static>, descr: Descr<'_>) -> Self {
        Self { any: Box::new(any), descr: descr.unbind(), history: History::Empty, names: None }
    }

    pub fn with_history(self, history: History) -> Self {
        Self { history, ..self }
    }

    #[inline]
    pub fn any(&self) -> &AnyView<'static> {
        &self.any
    }

    #[inline]
    pub fn chain(&self) -> &Chain {
        self.any.chain()
    }

    pub fn descr<'py>(&self, py: Python<'py>) -> &Descr<'py> {
        self.descr.bind(py)
    }

    /// This view after one more step.
    #[inline]
    fn step(&self, py: Python<'_>, step: Step) -> PyResult<Self> {
        match (*self.any).clone().apply(&step) {
            Ok(any) => {
                let names = self.names_after(|| &step, any.shape());
                Ok(self.with(py, (self.history.then(step), names), any))
            }
            Err(Error::RankTooHigh { .. })
                if matches!(step, Step::Index(_) | Step::Oindex(_) | Step::Flat(_)) =>
            {
                Err(PyIndexError::new_err(format!(
                    "the result would have more than {MAX_RANK} axes"
                )))
            }
            Err(error) => Err(exception_on(self.descr(py), error)),
        }
    }

    /// The view that a public call has made of this one, where no [`Step`] can stand for that call.
    fn after_call<'py>(
        &self,
        any: AnyView<'static>,
        descr: &Descr<'py>,
        text: String,
        name: &'static str,
        arguments: impl IntoIterator<Item: IntoPyObject<'py>, IntoIter: ExactSizeIterator>,
    ) -> PyResult<Self> {
        let py = descr.py();
        let arguments = PyTuple::new(py, arguments)?.unbind();
        let call = Call { text, name, arguments, before: self.descr.clone_ref(py) };
        // Operands may broadcast the view, which adds axes in front. A field adds them at the end.
        let added = vec![None; any.rank().saturating_sub(self.any.rank())];
        let names = self.names().map(|own| match name {
            "[]" | "view" => [own, &added].concat(),
            _ => [&added, own].concat(),
        });
        Ok(Self::new(any, descr.clone())
            .with_names(names)
            .with_history(self.history.then_call(call)))
    }

    /// This view after steps of our own. It has no history, and must not reach a user.
    pub fn part(
        &self,
        py: Python<'_>,
        take: impl FnOnce(Chain) -> restride::Result<Chain>,
    ) -> PyResult<Self> {
        Ok(self.with(py, (History::Empty, None), self.any.steps(take).map_err(exception)?))
    }

    /// Like [`Self::step`], given this view's history, names and elements with the step already taken.
    #[inline]
    fn with(
        &self,
        py: Python<'_>,
        (history, names): (History, Option<Arc<Names>>),
        any: AnyView<'static>,
    ) -> Self {
        Self { any: Box::new(any), descr: self.descr.clone_ref(py), history, names }
    }

    pub fn clone_ref(&self, py: Python<'_>) -> Self {
        self.with(py, (self.history.clone(), self.names.clone()), (*self.any).clone())
    }
}

#[pymethods]
impl View {
    /// The length of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.any.shape())
    }

    /// The NumPy dtype of the elements that come out.
    #[getter]
    fn dtype(&self) -> &Py<PyArrayDescr> {
        &self.descr
    }

    /// The number of axes.
    #[getter]
    fn ndim(&self) -> usize {
        self.any.rank()
    }

    /// The number of elements.
    #[getter]
    fn size(&self) -> usize {
        self.any.size()
    }

    /// The bytes of one element.
    #[getter]
    fn itemsize(&self) -> usize {
        self.any.dtype().size()
    }

    /// The bytes that a copy would take.
    #[getter]
    fn nbytes(&self) -> u128 {
        self.size() as u128 * self.itemsize() as u128
    }

    fn __len__(&self) -> PyResult<usize> {
        let first = self.any.shape().first().copied();
        first.ok_or_else(|| PyTypeError::new_err("a 0-d view has no length"))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let (shape, dtype) = (self.shape(py)?, self.descr(py));
        let source = match self.history.names_source() {
            true => String::new(),
            false => backing::describe(self.any.first_backing(), py)?,
        };
        Ok(format!("<restride.View {shape} {dtype}: {source}{}>", self.history))
    }
}
