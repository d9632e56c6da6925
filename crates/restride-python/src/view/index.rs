//! Selecting and assigning by a key, under each of the three sets of rules.

use numpy::PyArrayDescrMethods;
use pyo3::basic::CompareOp;
use pyo3::exceptions::{PyIndexError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use restride::{DType, Index, Step};

use super::View;
use crate::call;
use crate::key::{self, Item, Rules};
use crate::lazy::intern;

type Object<'py> = PyResult<Bound<'py, PyAny>>;

impl View {
    /// What a key selects, as a live view even if that is one element.
    pub(super) fn select(&self, key: &Bound<'_, PyAny>, rules: Rules) -> PyResult<Self> {
        if let Some(key) = self.by_axis(key, rules)? {
            return self.select(&key, Rules::Outer);
        }
        match self.field_in(key, rules) {
            Some(name) => self.field(name),
            None => self.select_by(key.py(), &key::items(key)?, rules),
        }
    }

    /// The tuple that a dict of axes stands for. Each of its items acts on its own axis.
    #[inline]
    fn by_axis<'py>(
        &self,
        key: &Bound<'py, PyAny>,
        rules: Rules,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (py, is_dict) =
            (key.py(), key.is_instance_of::<PyDict>() && !matches!(rules, Rules::Flat));
        is_dict
            .then(|| call!(py, "restride._convert", "key_by_axis", key, self.clone_ref(py)))
            .transpose()
    }

    #[inline]
    fn field_in<'k, 'py>(
        &self,
        key: &'k Bound<'py, PyAny>,
        rules: Rules,
    ) -> Option<&'k Bound<'py, PyString>> {
        let has_fields = self.any.dtype().is_opaque()
            && matches!(rules, Rules::NumPy)
            && self.descr(key.py()).has_fields();
        has_fields.then(|| key.cast().ok())?
    }

    /// What a subscript gives. As in NumPy, that is the element's value if integers alone pick it,
    /// so that a swap reads both elements before it writes either.
    fn get<'py>(&self, key: &Bound<'py, PyAny>, rules: Rules) -> Object<'py> {
        if let Some(key) = self.by_axis(key, rules)? {
            return self.get(&key, Rules::Outer);
        }
        if let Some(name) = self.field_in(key, rules) {
            return Ok(Bound::new(key.py(), self.field(name)?)?.into_any());
        }
        let (py, items) = (key.py(), key::items(key)?);
        let view = self.select_by(py, &items, rules)?;
        if view.any.rank() == 0 && !items.iter().any(|item| matches!(item, Item::Rest)) {
            return view.to_element(py);
        }
        Ok(Bound::new(py, view)?.into_any())
    }

    /// Refuses a key that PyTorch reads as a mask, and NumPy as positions.
    fn check_unambiguous(&self, py: Python<'_>, items: &[Item]) -> PyResult<()> {
        let is_torchs = |view: &Self| match view.lender(py)? {
            Some(lender) => lender.bind(py).getattr(intern!(py, "masks_with_uint8"))?.is_truthy(),
            None => Ok(false),
        };
        for item in items {
            if let (Item::Array(array), Some(DType::U8)) = (item, item.dtype())
                && is_torchs(array)?
                && is_torchs(self)?
            {
                return Err(PyTypeError::new_err(
                    "a torch.uint8 index is a mask to PyTorch and positions to NumPy: \
                     use index.bool() or index.long()",
                ));
            }
        }
        Ok(())
    }

    fn select_by(&self, py: Python<'_>, items: &[Item], rules: Rules) -> PyResult<Self> {
        self.check_unambiguous(py, items)?;
        let mut key: Vec<Index> = Vec::with_capacity(items.len());
        items.iter().try_for_each(|item| item.to_index(py, self).map(|index| key.push(index)))?;
        let step = match rules {
            Rules::NumPy => Step::Index(key),
            Rules::Outer => Step::Oindex(key),
            Rules::Flat if matches!(items, [_] | [_, Item::Rest]) => Step::Flat(key.swap_remove(0)),
            Rules::Flat => {
                let message = format!("flat takes one index, not {}", key.len());
                return Err(PyIndexError::new_err(message));
            }
        };
        self.step(py, step)
    }
}

#[pymethods]
impl View {
    fn __getitem__<'py>(&self, key: &Bound<'py, PyAny>) -> Object<'py> {
        self.get(key, Rules::NumPy)
    }

    fn __setitem__(&self, key: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> PyResult<()> {
        self.select(key, Rules::NumPy)?.assign(value)
    }

    fn __delitem__(&self, _key: &Bound<'_, PyAny>) -> PyResult<()> {
        Err(PyValueError::new_err("cannot delete the elements of a view"))
    }

    fn __iter__<'py>(slf: &Bound<'py, Self>) -> Object<'py> {
        let positions = call!(slf.py(), "builtins", "range", slf.len()?)?;
        call!(slf.py(), "builtins", "map", slf.getattr("__getitem__")?, positions)
    }

    fn __reversed__<'py>(slf: &Bound<'py, Self>) -> Object<'py> {
        Self::__iter__(slf.call_method1("flip", (0,))?.cast()?)
    }

    /// Outer indexing: each list or mask acts on its own axis, and axes never move.
    ///
    /// >>> rs.view(np.arange(12).reshape(3, 4)).oindex[[0, 2], [0, 1, 3]].copy()
    /// array([[ 0,  1,  3],
    ///        [ 8,  9, 11]])
    #[getter]
    fn oindex(slf: Py<Self>) -> Indexer {
        Indexer { view: slf, rules: Rules::Outer }
    }

    /// Indexing by position in row-major order. The result has the key's shape.
    ///
    /// >>> rs.view(np.arange(12).reshape(3, 4)).T.flat[[[0, 1], [2, 3]]].copy()
    /// array([[0, 4],
    ///        [8, 1]])
    #[getter]
    fn flat(slf: Py<Self>) -> Indexer {
        Indexer { view: slf, rules: Rules::Flat }
    }
}

/// What `View.oindex` and `View.flat` return. Subscript it to select or to assign.
#[pyclass(frozen, mapping, module = "restride")]
pub struct Indexer {
    view: Py<View>,
    rules: Rules,
}

impl Indexer {
    /// The elements in row-major order, which only `flat` stands for.
    fn flattened<'py>(&self, py: Python<'py>) -> Object<'py> {
        match self.rules {
            Rules::Flat => self.view.bind(py).call_method1("reshape", (-1,)),
            _ => Err(PyTypeError::new_err("oindex has no elements until it is given a key")),
        }
    }
}

#[pymethods]
impl Indexer {
    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        self.flattened(py)?.len()
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> Object<'py> {
        self.flattened(py)?.call_method0("__iter__")
    }

    /// Return the elements of `flat` as a NumPy array with one axis.
    #[pyo3(signature = (*args, **keywords), text_signature = "($self, dtype=None, copy=None)")]
    fn __array__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> Object<'py> {
        self.flattened(args.py())?.call_method("__array__", args, keywords)
    }

    /// Without this, `v.flat == 0` would quietly compare identities.
    fn __richcmp__<'py>(&self, other: &Bound<'py, PyAny>, op: CompareOp) -> Object<'py> {
        self.flattened(other.py())?.rich_compare(other, op)
    }

    fn __getitem__<'py>(&self, key: &Bound<'py, PyAny>) -> Object<'py> {
        self.view.get().get(key, self.rules)
    }

    fn __setitem__(&self, key: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> PyResult<()> {
        self.view.get().select(key, self.rules)?.assign(value)
    }

    fn __delitem__(&self, key: &Bound<'_, PyAny>) -> PyResult<()> {
        self.view.get().__delitem__(key)
    }
}
