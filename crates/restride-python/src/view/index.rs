//! Selecting and assigning by a key, under each of the three sets of rules, and `take`.

use pyo3::exceptions::{PyIndexError, PyNotImplementedError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use restride::{Chain, DType, Error, Index};
use smallvec::SmallVec;

use super::View;
use crate::error::exception;
use crate::key::{self, Item, Rules};
use crate::step::{Arg, Step};
use crate::{args, call, dtype};

impl View {
    pub(super) fn select(&self, key: &Bound<'_, PyAny>, rules: Rules) -> PyResult<Self> {
        let (py, items) = (key.py(), key::items(key)?);
        let key: SmallVec<[Index; 4]> =
            items.iter().map(|item| item.to_index(py, self)).collect::<PyResult<_>>()?;
        let select: fn(Chain, &[Index]) -> _ = match rules {
            Rules::NumPy => |chain, key| chain.numpy_index(key),
            Rules::Outer => |chain, key| chain.oindex(key),
            Rules::Flat if key.len() == 1 => |chain, key| chain.flat(&key[0]),
            Rules::Flat => {
                let message = format!("flat takes one index, not {}", key.len());
                return Err(PyIndexError::new_err(message));
            }
        };
        let chain = select(self.chain().clone(), &key).map_err(|error| match error {
            Error::RankTooHigh { .. } => PyIndexError::new_err(error.to_string()),
            error => exception(error),
        })?;
        Ok(self.with(py, self.history.then(py, Step::Subscript(rules, &items, &key))?, chain))
    }

    /// Selects on one axis, or among all elements in row-major order.
    fn select_on(
        &self,
        py: Python<'_>,
        name: &'static str,
        item: &Item,
        axis: Option<isize>,
        select: impl FnOnce(Chain, Index, isize) -> restride::Result<Chain>,
    ) -> PyResult<Self> {
        let index = item.to_index(py, self)?;
        let args = [Arg::Index(item, &index), axis.map_or(Arg::None, Arg::Int)];
        self.step(py, Step::Call(name, &args), |chain| match axis {
            Some(axis) => select(chain, index.clone(), axis),
            None => select(chain.reshape([-1])?, index.clone(), 0),
        })
    }
}

#[pymethods]
impl View {
    fn __getitem__(&self, key: &Bound<'_, PyAny>) -> PyResult<Self> {
        self.select(key, Rules::NumPy)
    }

    fn __setitem__(&self, key: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> PyResult<()> {
        self.select(key, Rules::NumPy)?.assign(value)
    }

    fn __delitem__(&self, _key: &Bound<'_, PyAny>) -> PyResult<()> {
        Err(PyValueError::new_err("cannot delete the elements of a view"))
    }

    fn __iter__<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let positions = call!(slf.py(), "builtins", "range", slf.len()?)?;
        call!(slf.py(), "builtins", "map", slf.getattr("__getitem__")?, positions)
    }

    fn __reversed__<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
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

    /// Select positions along an axis, or among all elements if there is none.
    ///
    /// `mode` says what becomes of a position that is out of range: "raise", "wrap" or "clip".
    /// With `out`, the elements are copied there at once, and `out` is returned.
    ///
    /// >>> rs.view(np.arange(6).reshape(3, 2)).take([2, 0], axis=0).copy()
    /// array([[4, 5],
    ///        [0, 1]])
    #[pyo3(signature = (indices, axis = None, out = None, mode = "raise"))]
    fn take<'py>(
        &self,
        indices: &Bound<'py, PyAny>,
        axis: Option<isize>,
        out: Option<Bound<'py, PyAny>>,
        mode: &str,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = indices.py();
        let mut item = Item::of_positions(indices).map_err(|error| {
            if !error.is_instance_of::<PyIndexError>(py) {
                return error;
            }
            PyTypeError::new_err("take needs indices that are integers of up to 64 bits")
        })?;
        if mode != "raise" {
            if matches!(&item, Item::Array(array) if array.ordinal().is_some()) {
                let message = format!("indices on a GPU need the mode 'raise', not '{mode}'");
                return Err(PyNotImplementedError::new_err(message));
            }
            let len = match axis {
                Some(axis) => self.chain.shape()[args::axis(axis, self.chain.rank())?],
                None => self.chain.size(),
            };
            item = Item::of(&call!(py, "restride._convert", "in_range", indices, len, mode)?)?;
        }
        // To `take`, bools are the positions 0 and 1.
        if let (Item::Array(bools), Some(DType::BOOL)) = (&item, item.dtype()) {
            item = Item::Array(Box::new(bools.cast(&dtype::named(py, "uint8", 1)?)?));
        }
        let view = self.select_on(py, "take", &item, axis, Chain::take)?;
        match out {
            Some(out) => view.copy_to_out(out),
            None => Ok(Bound::new(py, view)?.into_any()),
        }
    }

    /// Select along an axis by an array of the same rank, which holds its own positions for each
    /// line along that axis.
    ///
    /// >>> a = np.array([[3, 1, 2], [9, 8, 7]])
    /// >>> rs.view(a).take_along_axis(a.argsort(1), 1).copy()
    /// array([[1, 2, 3],
    ///        [7, 8, 9]])
    #[pyo3(signature = (indices, axis = Some(-1)), text_signature = "($self, indices, axis=-1)")]
    fn take_along_axis(&self, indices: &Bound<'_, PyAny>, axis: Option<isize>) -> PyResult<Self> {
        let item = Item::of_positions(indices)?;
        if item.dtype() == Some(DType::BOOL) {
            return Err(PyIndexError::new_err("take_along_axis needs integer indices, not bools"));
        }
        self.select_on(indices.py(), "take_along_axis", &item, axis, Chain::take_along_axis)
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
    fn flattened<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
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

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.flattened(py)?.call_method0("__iter__")
    }

    /// Return the elements of `flat` as a NumPy array with one axis.
    #[pyo3(signature = (*args, **keywords), text_signature = "($self, dtype=None, copy=None)")]
    fn __array__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.flattened(args.py())?.call_method("__array__", args, keywords)
    }

    fn __getitem__(&self, key: &Bound<'_, PyAny>) -> PyResult<View> {
        self.view.get().select(key, self.rules)
    }

    fn __setitem__(&self, key: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> PyResult<()> {
        self.__getitem__(key)?.assign(value)
    }

    fn __delitem__(&self, key: &Bound<'_, PyAny>) -> PyResult<()> {
        self.view.get().__delitem__(key)
    }
}
