//! Joins: lazy as methods of `View`, and copied at once as `concatenate` and `stack`.

use std::sync::Arc;

use numpy::prelude::*;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString, PyTuple};
use restride::internal::{Names, Parts, check_names, common_names};
use restride::{AnyView, Constant, Order};

use crate::backing::{OfArray, Tensors, downcast};
use crate::error::OrRaise;
use crate::history::{History, Origin, Start};
use crate::ndarray::Descr;
use crate::view::{Axis, Update, View};
use crate::{args, call, dtype};

type Object<'py> = Bound<'py, PyAny>;

#[derive(Clone, Copy)]
enum Join<'a, 'py> {
    /// With no axis, the parts are flattened.
    Concatenate(Option<&'a Axis>),
    /// A name is that of the new axis, which comes first.
    Stack(&'a Axis, Option<&'a Object<'py>>),
}

/// The parts of a join, as they are taken in. There may be a million, so those that are laid out like
/// the one before never become a `View`.
struct Intake<'py> {
    parts: Parts<'static>,
    first: Option<View>,
    /// The last part, if it was a plain array.
    array: Option<View>,
    tensors: Option<Tensors<'py>>,
    /// The parts' dtypes, without repeats.
    descrs: Vec<Descr<'py>>,
    flattens: bool,
    /// Whether the join is copied at once, so that its sources are checked here and not again.
    is_eager: bool,
    /// Whether a part that came as a view may have a gradient.
    has_grad: bool,
    /// The parts' names for their axes, without repeats.
    names: Vec<Names>,
}

impl<'py> Intake<'py> {
    fn new(objects: &Bound<'py, PyTuple>, join: Join<'_, '_>, is_eager: bool) -> PyResult<Self> {
        let first = objects.iter().next();
        let first =
            first.ok_or_else(|| PyValueError::new_err("need at least one array to join"))?;
        let mut intake = Self {
            parts: Parts::with_capacity(objects.len()),
            first: None,
            array: None,
            tensors: if first.is_instance_of::<View>() { None } else { Tensors::like(&first)? },
            descrs: Vec::new(),
            flattens: matches!(join, Join::Concatenate(None)),
            is_eager,
            has_grad: false,
            names: Vec::new(),
        };
        objects.iter_borrowed().try_for_each(|object| intake.take(&object))?;
        Ok(intake)
    }

    #[inline]
    fn take(&mut self, object: &Object<'py>) -> PyResult<()> {
        let py = object.py();
        if let Ok(array) = object.cast_exact() {
            let last =
                self.array.as_ref().and_then(|last| downcast::<OfArray>(last.any().backing()?));
            if let Some(own) = last.and_then(|last| last.alike(array)) {
                self.parts.push_like_last(Arc::new(own));
                return Ok(());
            }
            self.tensors.iter_mut().for_each(Tensors::forget);
            let view = View::of_array(array)?;
            self.push(py, &view)?;
            self.array = Some(view);
            return Ok(());
        }
        self.array = None;
        if let Some(tensors) = &mut self.tensors
            && let Some((own, chain)) = tensors.take(object)?
        {
            let Some(chain) = chain else {
                self.parts.push_like_last(Arc::new(own));
                return Ok(());
            };
            let view = View::new(AnyView::new(Arc::new(own), chain), tensors.descr().clone());
            return self.push(py, &view);
        }
        let made;
        let view = match object.cast::<View>() {
            Ok(view) => view.get(),
            Err(_) => {
                made = View::of_values(object)?;
                &made
            }
        };
        self.has_grad |= view.is_tracked();
        if self.is_eager && !view.is_tracked() {
            view.check(py)?;
        }
        self.push(py, view)
    }

    fn push(&mut self, py: Python<'py>, view: &View) -> PyResult<()> {
        self.first.get_or_insert_with(|| view.clone_ref(py)).check_beside(view, "another")?;
        let is_new = |names: &&[_]| !self.flattens && !self.names.iter().any(|own| own == names);
        self.names.extend(view.names().filter(is_new).map(<[_]>::to_vec));
        let descr = view.descr(py);
        if !self.descrs.iter().any(|known| known.is(descr) || known.is_equiv_to(descr)) {
            self.descrs.push(descr.clone());
        }
        match self.flattens {
            true => self.parts.push(&view.any().clone().reshape([-1]).or_raise()?),
            false => self.parts.push(view.any()),
        }
        Ok(())
    }

    fn is_tracked(&self) -> bool {
        self.has_grad || self.tensors.as_ref().is_some_and(|tensors| tensors.has_grad)
    }

    /// The dtype that NumPy would give the result.
    fn common_descr(&self) -> PyResult<Descr<'py>> {
        match &self.descrs[..] {
            [only] if dtype::element(only).is_ok_and(|it| it.is_native() && !it.is_opaque()) => {
                Ok(only.clone())
            }
            all => Ok(call!(all[0].py(), "restride._dtypes", "common", all)?.cast_into()?),
        }
    }

    /// A dtype among the parts' that the library cannot cast to this one.
    fn misfit(&self, to: &Descr<'py>) -> PyResult<Option<&Descr<'py>>> {
        let element = dtype::element(to)?;
        for from in &self.descrs {
            if !dtype::converts((from, dtype::element(from)?), (to, element)) {
                return Ok(Some(from));
            }
        }
        Ok(None)
    }

    /// The joined view, and the number of its axis.
    fn join(self, join: Join<'_, 'py>, descr: &Descr<'py>) -> PyResult<(View, Option<isize>)> {
        let element = Some(dtype::element(descr)?);
        let common = common_names(self.names.iter().map(Vec::as_slice));
        let (joined, axis, names) = match join {
            Join::Concatenate(None) => (self.parts.concatenate(0, element), None, None),
            Join::Concatenate(Some(&Axis::At(axis))) => {
                (self.parts.concatenate(axis, element), Some(axis), common.ok().flatten())
            }
            Join::Concatenate(Some(named)) => {
                let names = common.or_raise()?.unwrap_or_default();
                let axis = named.among(&names)?;
                (self.parts.concatenate(axis, element), Some(axis), Some(names))
            }
            Join::Stack(given, fill) => {
                let fill: Option<Constant> =
                    fill.map(|it| dtype::constant(it, descr)).transpose()?;
                let (axis, name, names) = match given {
                    &Axis::At(axis) => (axis, None, common.ok().flatten()),
                    Axis::Named(name) => (0, Some(name.to_string()), common.or_raise()?),
                };
                let joined = self.parts.stack(axis, element, fill).or_raise()?;
                let (rank, is_named) = (joined.rank(), name.is_some());
                let mut names = names.or_else(|| is_named.then(|| vec![None; rank - 1]));
                if let Some(names) = &mut names {
                    names.insert(args::axis(axis, rank)?, name);
                    is_named.then(|| check_names(names, rank)).transpose().or_raise()?;
                }
                (Ok(joined), Some(axis), names)
            }
        };
        Ok((View::new(joined.or_raise()?, descr.clone()).with_names(names), axis))
    }
}

/// The parts, in a tuple that no code of the caller's can change meanwhile.
fn sequence<'py>(parts: &Object<'py>) -> PyResult<Bound<'py, PyTuple>> {
    if let Ok(list) = parts.cast::<PyList>() {
        return Ok(list.to_tuple());
    }
    let all: Vec<_> = parts.try_iter()?.take(parts.len()?).collect::<PyResult<_>>()?;
    PyTuple::new(parts.py(), all)
}

impl<'a, 'py> Join<'a, 'py> {
    /// The name of the method, and its fill.
    fn call(self) -> (&'static str, Option<&'a Object<'py>>) {
        match self {
            Self::Concatenate(_) => ("concatenate", None),
            Self::Stack(_, fill) => ("stack", fill),
        }
    }

    fn origin(
        self,
        (joined, axis): &(View, Option<isize>),
        parts: &Bound<'py, PyTuple>,
    ) -> PyResult<Box<Origin>> {
        let (name, _) = self.call();
        Ok(joined.origin(call!(parts.py(), "restride._autograd", "Join", name, *axis, parts)?))
    }

    fn lazy(self, parts: &Object<'py>) -> PyResult<View> {
        let py = parts.py();
        let objects = if parts.len().is_ok() {
            sequence(parts)
        } else {
            sequence(&call!(py, "builtins", "list", parts)?)
        }?;
        if let Ok(first) = objects.get_borrowed_item(0)
            && first.is_exact_instance_of::<PyString>()
        {
            return Err(PyTypeError::new_err(
                "part 0 is text: to join files, give rs.open(path) of each",
            ));
        }
        let intake = Intake::new(&objects, self, false)?;
        let descr = intake.common_descr()?;
        if let Some(from) = intake.misfit(&descr)? {
            return Err(dtype::no_cast(from, &descr));
        }
        let is_tracked = intake.is_tracked();
        let joined = intake.join(self, &descr)?;
        let origin = is_tracked.then(|| self.origin(&joined, &objects)).transpose()?;
        let ((view, axis), (name, fill)) = (joined, self.call());
        let shown = axis.map_or_else(|| "None".into(), |axis| axis.to_string());
        let text = format!("{name}({} parts, axis={shown})", objects.len());
        let recipe = || {
            let fill = fill.map(|fill| call!(py, "restride._convert", "scalar", fill, &descr));
            let axis = match self {
                Self::Stack(Axis::Named(new), _) => new.into_bound_py_any(py)?,
                _ => axis.into_bound_py_any(py)?,
            };
            call!(py, "restride._pickling", "joining", name, &objects, axis, fill.transpose()?)
        };
        let recipe = view.has_files().then(recipe).transpose()?.map(Bound::unbind);
        Ok(view.with_history(History::start(Some(text), Start { recipe, origin })))
    }

    fn eager(
        self,
        arrays: &Object<'py>,
        out: Option<Object<'py>>,
        dtype: Option<&Object<'py>>,
        casting: &str,
    ) -> PyResult<Object<'py>> {
        let (py, objects) = (arrays.py(), sequence(arrays)?);
        let mut intake = Intake::new(&objects, self, true)?;
        let to = out.as_ref().map(View::of_out).transpose()?;
        let descr = match (&to, dtype) {
            (Some(_), Some(_)) => return Err(PyTypeError::new_err("give out or dtype, not both")),
            (Some(to), None) => to.descr(py).clone(),
            (None, Some(dtype)) => dtype::parse_for(dtype, &intake.descrs)?,
            (None, None) => intake.common_descr()?,
        };
        intake.descrs.iter().try_for_each(|from| dtype::check_cast(from, &descr, casting))?;
        let first = intake.first.take().expect("there is a part");
        if intake.misfit(&descr)?.is_some() {
            let converted = |part| View::of_values(&part)?.castable_to(&descr);
            let parts: Vec<View> = objects.iter().map(converted).collect::<PyResult<_>>()?;
            intake = Intake::new(&PyTuple::new(py, parts)?, self, true)?;
        }
        let is_tracked = intake.is_tracked();
        let joined = intake.join(self, &descr)?;
        let origin = (is_tracked && out.is_none()).then(|| self.origin(&joined, &objects));
        let (joined, _) = joined;
        let Some((out, to)) = out.zip(to) else {
            if let Some(origin) = origin {
                let start = Start { recipe: None, origin: Some(origin?) };
                return joined.with_history(History::start(None, start)).copy_in(py, Order::C);
            }
            return first
                .fresh(&descr, joined.any().shape(), Order::C, |new| joined.copy_to_new(py, new));
        };
        to.check_shape(joined.any().shape())?;
        to.update(py, &joined, Update::Assign).map(|()| out)
    }
}

#[pymethods]
impl View {
    /// Return a lazy view of parts joined along an axis that they have, or flattened if it is `None`.
    ///
    /// Parts may be arrays, tensors or views, of memory or of files, or all on one GPU. The dtype
    /// follows NumPy's rules. The join is writable if its parts are, and do not overlap.
    ///
    /// >>> a, b = np.arange(4).reshape(2, 2), np.array([[8, 9]])
    /// >>> rs.View.concatenate([a, b]).T[:, ::2].copy()
    /// array([[0, 8],
    ///        [1, 9]])
    #[staticmethod]
    #[pyo3(signature = (parts, axis = Some(Axis::At(0))), text_signature = "(parts, axis=0)")]
    fn concatenate(parts: &Object<'_>, axis: Option<Axis>) -> PyResult<Self> {
        Join::Concatenate(axis.as_ref()).lazy(parts)
    }

    /// Return a lazy view of parts joined along a new axis, by the rules of `View.concatenate`.
    ///
    /// With a `fill`, their lengths may differ, and each is padded at its ends to the longest.
    /// An `axis` that is a name gives a first axis of that name.
    ///
    /// >>> rs.View.stack([np.array([5, 6, 7]), np.array([8])], fill=-1).copy()
    /// array([[ 5,  6,  7],
    ///        [ 8, -1, -1]])
    #[staticmethod]
    #[pyo3(signature = (parts, axis = Axis::At(0), *, fill = None), text_signature = "(parts, axis=0, *, fill=None)")]
    fn stack<'py>(parts: &Object<'py>, axis: Axis, fill: Option<&Object<'py>>) -> PyResult<Self> {
        Join::Stack(&axis, fill).lazy(parts)
    }

    /// Return a lazy view of nested lists of parts, joined as by `np.block`.
    ///
    /// >>> one, zero = np.ones((1, 2), int), np.zeros((1, 1), int)
    /// >>> rs.View.block([[one, zero], [zero, one]]).copy()
    /// array([[1, 1, 0],
    ///        [0, 1, 1]])
    #[staticmethod]
    fn block<'py>(nested_lists: &Object<'py>) -> PyResult<Object<'py>> {
        call!(nested_lists.py(), "restride._block", "block", nested_lists)
    }
}

/// Join arrays or views along an axis that they have, or flattened if it is `None`.
///
/// The dtype follows NumPy's rules, and the result is the same kind of array as the first source.
///
/// >>> v = rs.view(np.arange(4).reshape(2, 2))
/// >>> rs.concatenate([v, v.T], axis=1)
/// array([[0, 1, 0, 2],
///        [2, 3, 1, 3]])
#[pyfunction]
#[pyo3(
    signature = (arrays, /, axis = Some(Axis::At(0)), out = None, *, dtype = None, casting = "same_kind"),
    text_signature = "(arrays, /, axis=0, out=None, *, dtype=None, casting='same_kind')"
)]
pub fn concatenate<'py>(
    arrays: &Object<'py>,
    axis: Option<Axis>,
    out: Option<Object<'py>>,
    dtype: Option<&Object<'py>>,
    casting: &str,
) -> PyResult<Object<'py>> {
    Join::Concatenate(axis.as_ref()).eager(arrays, out, dtype, casting)
}

/// Join arrays or views of one shape along a new axis.
///
/// The dtype follows NumPy's rules, and the result is the same kind of array as the first source.
///
/// >>> v = rs.view(np.arange(3))
/// >>> rs.stack([v, v.flip()])
/// array([[0, 1, 2],
///        [2, 1, 0]])
#[pyfunction]
#[pyo3(signature = (arrays, axis = Axis::At(0), out = None, *, dtype = None, casting = "same_kind"), text_signature = "(arrays, axis=0, out=None, *, dtype=None, casting='same_kind')")]
pub fn stack<'py>(
    arrays: &Object<'py>,
    axis: Axis,
    out: Option<Object<'py>>,
    dtype: Option<&Object<'py>>,
    casting: &str,
) -> PyResult<Object<'py>> {
    Join::Stack(&axis, None).eager(arrays, out, dtype, casting)
}
