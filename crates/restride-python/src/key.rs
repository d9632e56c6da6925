//! Python's subscripts as the library's indices. What they select is the library's business.

use std::fmt::{self, Display};

use numpy::PyUntypedArray;
use numpy::prelude::*;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyEllipsis, PyInt, PySlice, PyTuple};
use pyo3::{IntoPyObjectExt, ffi};
use restride::internal::check_index_type;
use restride::{DType, Index};
use smallvec::SmallVec;

use crate::error::exception_on;
use crate::step::Commas;
use crate::view::View;
use crate::{call, dtype};

/// How the items of a key work together.
#[derive(Clone, Copy)]
pub enum Rules {
    NumPy,
    Outer,
    Flat,
}

impl Rules {
    /// The attribute of a view that is subscripted, unless the view itself is.
    pub fn attribute(self) -> Option<&'static str> {
        match self {
            Self::NumPy => None,
            Self::Outer => Some("oindex"),
            Self::Flat => Some("flat"),
        }
    }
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
            Self::Slice { start, stop, step } => Index::slice(Some(start), Some(stop), step),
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

    /// As an object that stands for the same `index` for good.
    pub fn value(&self, py: Python<'_>, index: &Index) -> PyResult<Py<PyAny>> {
        match *self {
            Self::At(position) => position.into_py_any(py),
            Self::Slice { start, stop, step } => {
                let (start, stop, step) = written(start, stop, step);
                Ok(py.get_type::<PySlice>().call1((start, stop, step))?.unbind())
            }
            Self::NewAxis => Ok(py.None()),
            Self::Rest => Ok(py.Ellipsis()),
            Self::Array(ref array) => {
                let (dtype, shape) = (array.chain().dtype(), array.chain().shape().to_vec());
                Table { index: index.clone(), dtype, shape }.into_py_any(py)
            }
        }
    }
}

/// The parts of a slice, but for those that could have been left out.
fn written(
    start: isize,
    stop: isize,
    step: isize,
) -> (Option<isize>, Option<isize>, Option<isize>) {
    let (first, last) = if step > 0 { (0, isize::MAX) } else { (isize::MAX, isize::MIN) };
    let unless = |part, usual| (part != usual).then_some(part);
    (unless(start, first), unless(stop, last), unless(step, 1))
}

/// An index array or a mask as its step read it. It shares the chain's table, and is called to
/// make a NumPy array of that.
#[pyclass(frozen, module = "restride._native")]
struct Table {
    index: Index,
    dtype: DType,
    shape: Vec<usize>,
}

#[pymethods]
impl Table {
    fn __call__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let (size, width) = (self.shape.iter().product::<usize>(), self.dtype.size());
        let bytes = PyByteArray::new_with(py, size * width, |bytes| {
            let mut places = bytes.chunks_exact_mut(width);
            self.index.for_each_entry(|entry| {
                let place = places.next().expect("an index has its array's size");
                place.copy_from_slice(&entry.to_le_bytes()[..width]);
            });
            Ok(())
        })?;
        let dtype = dtype::of_number(py, self.dtype.native())?;
        let dtype = dtype.call_method1("newbyteorder", ("<",))?;
        call!(py, "numpy", "ndarray", &self.shape, dtype, bytes)
    }
}

impl Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::At(position) => position.fmt(f),
            Self::Slice { start, stop, step } => {
                let (start, stop, step) = written(start, stop, step);
                start.map_or(Ok(()), |start| start.fmt(f))?;
                f.write_str(":")?;
                stop.map_or(Ok(()), |stop| stop.fmt(f))?;
                step.map_or(Ok(()), |step| write!(f, ":{step}"))
            }
            Self::NewAxis => f.write_str("None"),
            Self::Rest => f.write_str("..."),
            Self::Array(ref view) => {
                write!(f, "{}[{}]", view.chain().dtype(), Commas(view.chain().shape()))
            }
        }
    }
}
