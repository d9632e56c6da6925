//! Arguments in the forms that NumPy takes them.

use std::ops::Deref;
use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList, PyString, PyTuple};
use restride::MAX_RANK;
use restride::internal::{axes_in, axis_in};
use restride_io::StorageOptions;
use smallvec::{SmallVec, smallvec};

use crate::call;
use crate::error::OrRaise;

/// One value per axis, off the heap for the ranks that most arrays have.
pub type Dims<T> = SmallVec<[T; 8]>;

/// An integer or a sequence of integers: axes, a shape or shifts.
pub struct Ints(pub Dims<isize>);

impl Ints {
    /// From `f(1, 0)` or `f((1, 0))`.
    #[inline]
    pub fn spread(args: &Bound<'_, PyTuple>) -> PyResult<Self> {
        match args.len() {
            1 => args.get_borrowed_item(0)?.extract(),
            _ => Self::collect(args.iter().map(Ok)),
        }
    }

    #[inline]
    fn collect<'py>(items: impl Iterator<Item = PyResult<Bound<'py, PyAny>>>) -> PyResult<Self> {
        let mut ints = Dims::new();
        for item in items {
            if ints.len() == MAX_RANK {
                return Err(PyValueError::new_err(format!("more than {MAX_RANK} integers given")));
            }
            ints.push(item?.extract()?);
        }
        Ok(Self(ints))
    }

    /// As axes of an array of this rank, none of them twice.
    pub fn axes(&self, rank: usize) -> PyResult<Dims<usize>> {
        axes_in(&self.0, rank).or_raise()
    }

    /// As lengths, which `name` calls for.
    pub fn lengths(&self, name: &str) -> PyResult<Vec<usize>> {
        self.iter().map(|&len| length(len, name)).collect()
    }
}

impl Deref for Ints {
    type Target = [isize];

    fn deref(&self) -> &[isize] {
        &self.0
    }
}

impl<'py> FromPyObject<'_, 'py> for Ints {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if let Ok(tuple) = object.cast::<PyTuple>() {
            Self::collect(tuple.iter().map(Ok))
        } else if !object.is_instance_of::<PyInt>()
            && let Ok(items) = object.try_iter()
        {
            Self::collect(items)
        } else {
            Ok(Self(smallvec![object.extract()?]))
        }
    }
}

/// The axes named, or all of them for `None`.
pub fn axes_or_all(axes: Option<&Ints>, rank: usize) -> PyResult<Dims<usize>> {
    axes.map_or_else(|| Ok((0..rank).collect()), |axes| axes.axes(rank))
}

pub fn axis(axis: isize, rank: usize) -> PyResult<usize> {
    axis_in(axis, rank).or_raise()
}

pub fn length(len: isize, name: &str) -> PyResult<usize> {
    len.try_into().map_err(|_| PyValueError::new_err(format!("{name} cannot be negative: {len}")))
}

/// An `order` argument, in which `None` stands for C.
#[inline]
pub fn order_name<'a>(order: &'a Bound<'_, PyAny>) -> PyResult<&'a str> {
    if order.is_none() { Ok("C") } else { order.cast::<PyString>()?.to_str() }
}

/// A flag, which may be given as a number.
pub fn flag(flag: &Bound<'_, PyAny>) -> PyResult<bool> {
    flag.extract().or_else(|_| flag.extract::<isize>().map(|number| number != 0))
}

/// A path in any form that Python's `open` takes, but for a descriptor.
pub fn path(path: &Bound<'_, PyAny>) -> PyResult<PathBuf> {
    call!(path.py(), "os", "fsdecode", path)?.extract()
}

/// The options for a URL. No error shows a value.
pub fn storage(given: Option<&Bound<'_, PyAny>>) -> PyResult<StorageOptions> {
    let Some(given) = given else { return Ok(StorageOptions::new()) };
    let pairs: Vec<(String, String)> =
        call!(given.py(), "restride._convert", "storage", given)?.extract()?;
    Ok(pairs.into_iter().fold(StorageOptions::new(), |all, (key, value)| all.set(&key, value)))
}

/// An argument for which `None` is not the same as leaving it out.
pub fn given<'a, 'py>(value: &'a Bound<'py, PyAny>) -> PyResult<Option<&'a Bound<'py, PyAny>>> {
    Ok(Some(value))
}

/// A size, given as a number or as text.
pub fn bytes(given: &Bound<'_, PyAny>, name: &str) -> PyResult<usize> {
    match given.extract::<&str>() {
        Ok(text) => Ok(restride_io::parse_bytes(text).or_raise()?.try_into().unwrap_or(usize::MAX)),
        Err(_) => length(given.extract()?, name),
    }
}

/// The items of a tuple or a list, if each converts.
pub fn items<T>(
    object: &Bound<'_, PyAny>,
    convert: impl Fn(&Bound<'_, PyAny>) -> Option<T>,
) -> Option<Vec<T>> {
    match object.cast::<PyTuple>() {
        Ok(tuple) => tuple.iter_borrowed().map(|item| convert(&item)).collect(),
        Err(_) => object.cast::<PyList>().ok()?.iter().map(|item| convert(&item)).collect(),
    }
}
