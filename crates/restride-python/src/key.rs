//! Python's subscripts as the library's indices. What they select is the library's business.

use numpy::PyUntypedArray;
use numpy::prelude::*;
use pyo3::exceptions::PyIndexError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyEllipsis, PyInt, PySlice, PyTuple};
use restride::internal::check_index_type;
use restride::{DType, Index};
use smallvec::SmallVec;

use crate::call;
use crate::error::exception_on;
use crate::view::View;

/// How the items of a key work together.
#[derive(Clone, Copy)]
pub enum Rules {
    NumPy,
    Outer,
    Flat,
}

/// One item of a subscript.
pub enum Item {
    At(isize),
    /// An end that was left out is `isize::MAX` or `isize::MIN`, or else a start of zero.
    Slice {
        start: isize,
        stop: isize,
        step: isize,
    },
    NewAxis,
    Rest,
    Array(Box<View>),
}

/// The items of `key`, which is one item or a tuple of them.
pub fn items(key: &Bound<'_, PyAny>) -> PyResult<SmallVec<[Item; 4]>> {
    match key.cast::<PyTuple>() {
        Ok(tuple) => tuple.iter().map(|item| Item::of(&item)).collect(),
        Err(_) => Ok(smallvec::smallvec![Item::of(key)?]),
    }
}

impl Item {
    pub fn of(item: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Ok(slice) = item.cast::<PySlice>() {
            Self::of_slice(slice)
        } else if item.is_none() {
            Ok(Self::NewAxis)
        } else if item.is_instance_of::<PyEllipsis>() {
            Ok(Self::Rest)
        } else {
            Self::of_positions(item)
        }
    }

    /// An integer, or an array of integers or bools.
    pub fn of_positions(item: &Bound<'_, PyAny>) -> PyResult<Self> {
        let is_index_array =
            |array: &Bound<'_, PyUntypedArray>| b"biu".contains(&array.dtype().kind());
        let ready = item.is_exact_instance_of::<PyInt>()
            || item.cast().is_ok_and(is_index_array)
            || item.is_instance_of::<View>();
        let item =
            if ready { item } else { &call!(item.py(), "restride._convert", "index", item)? };
        if item.is_instance_of::<PyInt>() {
            let too_large = |_| PyIndexError::new_err("the index is too large for any axis");
            item.extract().map(Self::At).map_err(too_large)
        } else {
            let array = View::of(item)?;
            check_index_type(array.chain().dtype())
                .map_err(|error| exception_on(array.descr(item.py()), error))?;
            Ok(Self::Array(Box::new(array)))
        }
    }

    fn of_slice(slice: &Bound<'_, PySlice>) -> PyResult<Self> {
        let (mut start, mut stop, mut step) = (0, 0, 0);
        // SAFETY: the object is a slice, and the three pointers are to live integers.
        match unsafe { ffi::PySlice_Unpack(slice.as_ptr(), &mut start, &mut stop, &mut step) } {
            0 => Ok(Self::Slice { start, stop, step }),
            _ => Err(PyErr::fetch(slice.py())),
        }
    }

    /// The type of an array's elements.
    pub fn dtype(&self) -> Option<DType> {
        if let Self::Array(view) = self { Some(view.chain().dtype()) } else { None }
    }

    /// As an index of `view`. An array is read here, once: on the host, or on the view's device.
    pub fn to_index(&self, py: Python<'_>, view: &View) -> PyResult<Index> {
        Ok(match *self {
            Self::At(position) => position.into(),
            Self::Slice { start, stop, step } => {
                let (first, last) =
                    if step > 0 { (0, isize::MAX) } else { (isize::MAX, isize::MIN) };
                Index::slice(
                    (start != first).then_some(start),
                    (stop != last).then_some(stop),
                    step,
                )
            }
            Self::NewAxis => Index::NEW_AXIS,
            Self::Rest => Index::REST,
            Self::Array(ref array) => {
                if array.ordinal().is_some() {
                    view.check_beside(array, "its index")?;
                }
                array.to_index(py)?
            }
        })
    }
}
