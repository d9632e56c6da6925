//! What `restride._autograd` needs of a view: its steps in stages, and the adjoint of those that
//! select.

use numpy::PyArrayDescr;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyInt;
use restride::internal::Adjoint;
use restride::{DType, Order, Step};

use super::{Update, View};
use crate::error::OrRaise;
use crate::history::{History, Origin, Start, Taken};
use crate::ndarray::Descr;
use crate::{call, calls, dtype};

type Object<'py> = Bound<'py, PyAny>;

/// A run of selecting steps, pads and casts, on an array of some shape and dtype.
#[pyclass(frozen, module = "restride._native")]
pub struct Selection {
    steps: restride::internal::Selection,
    descr: Py<PyArrayDescr>,
}

#[pymethods]
impl Selection {
    /// A new array with each of the values added at the place that the steps take it from.
    fn scatter<'py>(&self, py: Python<'py>, values: &View) -> PyResult<Object<'py>> {
        let Adjoint { shares, adds, covers } = self.steps.adjoint(values.chain()).or_raise()?;
        let (descr, shape) = (self.descr.bind(py), self.steps.shapes()[0]);
        let own = dtype::element(descr)?;
        let wide = || dtype::of_number(py, own.widened());
        // Sums of narrow floats are rounded once.
        let is_widened = adds && own.widened() != own;
        let made = values.fresh(
            &if is_widened { wide()? } else { descr.clone() },
            shape,
            Order::C,
            |to| {
                if !covers {
                    to.assign(&PyInt::new(py, 0))?;
                }
                shares.iter().try_for_each(|share| {
                    let mut from = values.part(py, |_| Ok(share.values.clone()))?;
                    if share.summed > 0 {
                        from = View::of(&from.sum_of_first(share.summed, wide()?)?)?;
                    }
                    let places = to.part(py, |_| Ok(share.places(to.any.dtype())))?;
                    places.update(py, &from, if adds { Update::Add } else { Update::Assign })
                })
            },
        )?;
        if is_widened { View::of(&made)?.cast(descr)?.copy_in(py, Order::C) } else { Ok(made) }
    }

    /// The adjoint of `scatter`, as a view.
    fn gather(&self, py: Python<'_>, view: &View) -> PyResult<View> {
        let mut steps = self.steps.steps().iter();
        steps.try_fold(view.clone_ref(py), |view, step| view.step(py, step.clone()))
    }
}

/// Groups steps into a `Selection` for each run that has one adjoint, and `(name, arguments)` for each
/// of the others.
struct Stages<'py> {
    done: Vec<Object<'py>>,
    open: Option<Selection>,
    /// After the steps that are done.
    shape: Vec<usize>,
    /// After all the steps so far.
    descr: Descr<'py>,
}

fn no_gradient(step: impl std::fmt::Display) -> PyErr {
    PyRuntimeError::new_err(format!(
        "{step} has no gradient, and the tensor requires grad: view tensor.detach(), or copy under \
         torch.no_grad()"
    ))
}

fn has_gradient(element: DType) -> bool {
    !element.is_integer() && element != DType::BOOL
}

impl<'py> Stages<'py> {
    fn selection(&mut self) -> PyResult<&mut restride::internal::Selection> {
        if self.open.is_none() {
            let steps = restride::internal::Selection::new(&self.shape).or_raise()?;
            self.open = Some(Selection { steps, descr: self.descr.clone().unbind() });
        }
        Ok(&mut self.open.as_mut().expect("it has just been opened").steps)
    }

    fn close(&mut self) -> PyResult<()> {
        if let Some(selection) = self.open.take() {
            self.shape = selection.steps.shapes()[1].to_vec();
            self.done.push(selection.into_bound_py_any(self.descr.py())?);
        }
        Ok(())
    }

    fn push(&mut self, name: &str, arguments: impl IntoPyObject<'py>) -> PyResult<()> {
        self.close()?;
        self.done.push((name, arguments).into_bound_py_any(self.descr.py())?);
        Ok(())
    }

    fn take(&mut self, taken: &Taken) -> PyResult<()> {
        let (py, element) = (self.descr.py(), dtype::element(&self.descr)?);
        let step = match taken {
            Taken::Step(step) => step,
            Taken::Call(call) if call.name == "affine" => {
                return self.push(call.name, call.arguments.bind(py).clone());
            }
            Taken::Call(_) => return Err(no_gradient(taken)),
        };
        match (step, element.part()) {
            _ if step.selects() => self.selection()?.push(step).or_raise()?,
            (Step::Cast(to), _) if has_gradient(*to) => {
                self.selection()?;
                if to.is_complex() && !element.is_complex() {
                    self.push("complex", ())?;
                }
                self.descr = dtype::of_number(py, to.native())?;
            }
            (Step::Conj | Step::Real, None) => {}
            (Step::Real | Step::Imag, Some(part)) => {
                self.push(step.call().name, ())?;
                self.descr = dtype::of_number(py, part)?;
            }
            (Step::Conj | Step::Affine { .. }, _) => {
                self.push(step.call().name, calls::of(step, &self.descr)?.get_item(1)?)?;
            }
            _ => return Err(no_gradient(taken)),
        }
        Ok(())
    }
}

impl View {
    /// Whether a copy of it may have a gradient.
    #[inline]
    pub fn is_tracked(&self) -> bool {
        self.history.is_tracked()
    }

    /// For a view that has no steps yet. `object` is a `Leaf` or a `Join` of `restride._autograd`.
    pub fn origin(&self, object: Object<'_>) -> Box<Origin> {
        let (shape, descr) = (self.any.shape().to_vec(), self.descr.clone_ref(object.py()));
        Box::new(Origin { object: object.unbind(), shape, descr })
    }

    /// This view, which is all of a tensor that requires grad.
    pub(super) fn tracking(self, tensor: &Object<'_>) -> PyResult<Self> {
        let origin = Some(self.origin(call!(tensor.py(), "restride._autograd", "Leaf", tensor)?));
        Ok(self.with_history(History::start(None, Start { recipe: None, origin })))
    }
}

#[pymethods]
impl View {
    /// Whether a source required grad when the view was made.
    #[getter]
    fn _is_tracked(&self) -> bool {
        self.is_tracked()
    }

    /// Raises unless the view may be read, with no gradient.
    fn _check(&self, py: Python<'_>) -> PyResult<()> {
        self.check(py)
    }

    /// The origin of a tracked view, and its stages.
    fn _tape<'py>(&self, py: Python<'py>) -> PyResult<Option<(&Py<PyAny>, Vec<Object<'py>>)>> {
        let Some((Origin { object, shape, descr }, steps)) = self.history.tape() else {
            return Ok(None);
        };
        let descr = descr.bind(py).clone();
        if !has_gradient(dtype::element(&descr)?) {
            return Err(no_gradient(format_args!("a cast to {descr}")));
        }
        let mut stages = Stages { done: Vec::new(), open: None, shape: shape.clone(), descr };
        steps.into_iter().try_for_each(|taken| stages.take(taken))?;
        stages.close()?;
        Ok(Some((object, stages.done)))
    }
}
