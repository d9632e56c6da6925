//! NumPy's dtypes as the library's element types, and back.

use std::ffi::c_int;

use numpy::npyffi::NPY_TYPES;
use numpy::prelude::*;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use restride::{Constant, DType};

use crate::call;
use crate::error::OrRaise;
use crate::ndarray::Descr;

/// The element type of a dtype. It is opaque for all that the library has no arithmetic for.
#[inline]
pub fn element(descr: &Descr<'_>) -> PyResult<DType> {
    // Other packages' dtypes borrow these kinds, so only NumPy's own are taken at their word.
    let builtin = (0..=NPY_TYPES::NPY_HALF as c_int).contains(&descr.num());
    let native = match (descr.kind(), descr.itemsize()) {
        _ if !builtin => unusual(descr)?,
        (b'b', 1) => DType::BOOL,
        (b'i', 1) => DType::I8,
        (b'i', 2) => DType::I16,
        (b'i', 4) => DType::I32,
        (b'i', 8) => DType::I64,
        (b'u', 1) => DType::U8,
        (b'u', 2) => DType::U16,
        (b'u', 4) => DType::U32,
        (b'u', 8) => DType::U64,
        (b'f', 2) => DType::F16,
        (b'f', 4) => DType::F32,
        (b'f', 8) => DType::F64,
        (b'c', 8) => DType::C64,
        (b'c', 16) => DType::C128,
        _ => unusual(descr)?,
    };
    Ok(match descr.byteorder() {
        b'<' => native.little_endian(),
        b'>' => native.big_endian(),
        _ => native,
    })
}

fn unusual(descr: &Descr<'_>) -> PyResult<DType> {
    if descr.has_object() {
        let message = format!("dtype {descr} holds objects, which cannot be moved as plain bytes");
        return Err(PyTypeError::new_err(message));
    }
    let opaque = DType::opaque(descr.itemsize());
    if descr.itemsize() > 2 || descr.has_subarray() {
        return Ok(opaque);
    }
    // NumPy lacks the floats of 8 bits, and bfloat16.
    let name = call!(descr.py(), "restride._dtypes", "name", descr)?;
    let named = name.extract::<&str>()?.parse::<DType>().ok();
    Ok(named.filter(|own| own.is_float() && own.size() == opaque.size()).unwrap_or(opaque))
}

/// The dtype of this name and size. There is one even if NumPy has never heard of the name.
pub fn named<'py>(py: Python<'py>, name: &str, size: usize) -> PyResult<Descr<'py>> {
    Ok(call!(py, "restride._dtypes", "named", name, size)?.cast_into()?)
}

/// What a message calls a dtype.
pub fn label(descr: &Descr<'_>) -> String {
    let label = call!(descr.py(), "restride._dtypes", "label", descr);
    label.map_or_else(|_| descr.to_string(), |label| label.to_string())
}

/// The dtype of a number.
pub fn of_number(py: Python<'_>, element: DType) -> PyResult<Descr<'_>> {
    let native = named(py, &element.native().to_string(), element.size())?;
    if element.is_native() {
        Ok(native)
    } else {
        Ok(native.call_method0("newbyteorder")?.cast_into()?)
    }
}

/// Whether the library may be asked for a cast between two dtypes, each with its element type. It knows
/// opaque types only by their size, and would relabel `datetime64[s]` as `datetime64[D]`.
#[inline]
pub fn converts(from: (&Descr<'_>, DType), to: (&Descr<'_>, DType)) -> bool {
    (!from.1.is_opaque() && !to.1.is_opaque()) || from.0.is_equiv_to(to.0)
}

#[cold]
pub fn no_cast(from: &Descr<'_>, to: &Descr<'_>) -> PyErr {
    let reason = "only bools, integers, complex numbers and the common floats of 8 to 64 bits cast";
    PyTypeError::new_err(format!("cannot cast {} to {}: {reason}", label(from), label(to)))
}

#[inline]
pub fn is_number(value: &Bound<'_, PyAny>) -> bool {
    value.is_exact_instance_of::<PyInt>() || value.is_exact_instance_of::<PyFloat>()
}

/// The element that assigning a scalar to an array of this dtype would write.
pub fn constant(value: &Bound<'_, PyAny>, descr: &Descr<'_>) -> PyResult<Constant> {
    // Every type of number holds these.
    if let Some(small @ 0..=127) =
        value.cast_exact::<PyInt>().ok().and_then(|it| it.extract::<i64>().ok())
        && b"iufc".contains(&descr.kind())
        && !element(descr)?.is_opaque()
    {
        return Ok(small.into());
    }
    let array = call!(value.py(), "restride._convert", "scalar", value, descr)?;
    let bytes = array.call_method0("tobytes")?;
    Constant::new(element(array.getattr("dtype")?.cast()?)?, bytes.extract()?).or_raise()
}

/// The dtype that an argument stands for.
pub fn parse<'py>(dtype: &Bound<'py, PyAny>) -> PyResult<Descr<'py>> {
    let py = dtype.py();
    // rust-numpy's quicker way panics on `None`.
    if !dtype.is_none()
        && let Ok(descr) = numpy::PyArrayDescr::new(py, dtype)
    {
        return Ok(descr);
    }
    Ok(call!(py, "restride._dtypes", "parse", dtype)?.cast_into()?)
}

/// Refuses a cast that NumPy's rule of this name does not allow.
pub fn check_cast(from: &Descr<'_>, to: &Descr<'_>, casting: &str) -> PyResult<()> {
    if casting == "unsafe" || (casting == "same_kind" && from.is(to)) {
        return Ok(());
    }
    call!(from.py(), "restride._dtypes", "check_cast", from, to, casting).map(drop)
}

/// Whether a dtype leaves its length or its unit of time open, as `U` and `M8` do.
pub fn is_unsized(descr: &Descr<'_>) -> PyResult<bool> {
    Ok(element(descr)?.is_opaque()
        && call!(descr.py(), "restride._dtypes", "is_unsized", descr)?.is_truthy()?)
}

/// The dtype that an argument stands for, where it is to hold values of these dtypes.
pub fn parse_for<'a, 'py: 'a>(
    dtype: &Bound<'py, PyAny>,
    sources: impl IntoIterator<Item = &'a Descr<'py>>,
) -> PyResult<Descr<'py>> {
    let descr = parse(dtype)?;
    if !is_unsized(&descr)? {
        return Ok(descr);
    }
    let sources = Vec::from_iter(sources);
    Ok(call!(dtype.py(), "restride._dtypes", "sized", descr, sources)?.cast_into()?)
}
