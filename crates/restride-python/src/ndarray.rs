//! The few things that this crate needs of NumPy's C interface, at any rank and dtype.

use std::ffi::c_int;
use std::ptr;

use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API, PyArrayObject_fields};
use numpy::prelude::*;
use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyMemoryView};
use restride::{Chain, Order};

use crate::dtype;
use crate::error::OrRaise;
use crate::lazy::intern;

pub type Array<'py> = Bound<'py, PyUntypedArray>;
pub type Descr<'py> = Bound<'py, PyArrayDescr>;

#[inline]
fn fields(array: &Array<'_>) -> PyArrayObject_fields {
    // SAFETY: the object is a live ndarray, whose struct changes only under the GIL, which we hold.
    unsafe { ptr::read(&raw const (*array.as_array_ptr()).fields) }
}

/// The address of the element at index zero on every axis.
#[inline]
pub fn origin(array: &Array<'_>) -> *mut u8 {
    fields(array).data.cast()
}

#[inline]
fn base<'a, 'py>(array: &'a Array<'py>) -> Option<Borrowed<'a, 'py, PyAny>> {
    // SAFETY: a base is null, or an object that the array keeps alive.
    unsafe { Borrowed::from_ptr_or_opt(array.py(), fields(array).base) }
}

/// The address and the size in bytes of the array that owns an array's memory, or borrows it from
/// something other than an array.
#[inline]
pub fn place(array: &Array<'_>) -> (usize, usize) {
    match base(array).as_deref().and_then(|base| base.cast().ok()) {
        Some(base) => place(base),
        None => (origin(array).addr(), array.len() * array.dtype().itemsize()),
    }
}

/// The object whose memory an array shows, unless NumPy or Python allocated that memory. Only such
/// memory can be a tensor's, or a mapping of a file.
#[inline]
pub fn foreign_owner<'py>(array: &Array<'py>) -> Option<Bound<'py, PyAny>> {
    match base(array) {
        Some(base) => foreign(&base),
        None if fields(array).flags & npyffi::NPY_ARRAY_OWNDATA != 0 => None,
        None => Some(array.clone().into_any()),
    }
}

fn foreign<'py>(owner: &Bound<'py, PyAny>) -> Option<Bound<'py, PyAny>> {
    if let Ok(array) = owner.cast() {
        foreign_owner(array)
    } else if owner.is_instance_of::<PyBytes>() || owner.is_instance_of::<PyByteArray>() {
        None
    } else if owner.is_instance_of::<PyMemoryView>()
        && let Ok(exporter) = owner.getattr(intern!(owner.py(), "obj"))
        && !exporter.is_none()
    {
        foreign(&exporter)
    } else {
        Some(owner.clone())
    }
}

/// Whether two arrays have one dtype object, and the same shape and strides.
#[inline]
pub fn are_laid_out_alike(a: &Array<'_>, b: &Array<'_>) -> bool {
    fields(a).descr == fields(b).descr
        && a.shape().iter().eq(b.shape())
        && a.strides().iter().eq(b.strides())
}

#[inline]
pub fn is_writable(array: &Array<'_>) -> bool {
    fields(array).flags & NPY_ARRAY_WRITEABLE != 0
}

/// An uninitialised array from NumPy's allocator, which asks for huge pages.
pub fn empty<'py>(descr: &Descr<'py>, shape: &[usize], order: Order) -> PyResult<Array<'py>> {
    let flags = if order == Order::F { npyffi::NPY_ARRAY_F_CONTIGUOUS } else { 0 };
    // SAFETY: given no data and no strides, NumPy allocates the one and works out the other.
    unsafe { new(descr, shape, None, ptr::null_mut(), flags) }
}

/// Return an uninitialised array that is aligned as those of PyTorch and JAX are. JAX would copy any
/// other.
#[pyfunction]
pub fn aligned_empty<'py>(
    shape: Vec<usize>,
    dtype: &Descr<'py>,
    is_fortran: bool,
) -> PyResult<Array<'py>> {
    const ALIGNMENT: usize = 64;
    let order = if is_fortran { Order::F } else { Order::C };
    let packed = Chain::new(dtype::element(dtype)?, &shape, order).or_raise()?;
    let bytes = [packed.byte_range().len() + ALIGNMENT];
    let memory = empty(&numpy::dtype::<u8>(dtype.py()), &bytes, Order::C)?;
    let start = origin(&memory).wrapping_add(origin(&memory).addr().wrapping_neg() % ALIGNMENT);
    let (_, strides) = packed.strides().expect("it is packed");
    let region = Region { origin: start, shape: &shape, strides: Some(&strides), writable: true };
    // SAFETY: the packed elements end within the new memory, and they are no references.
    unsafe { over(memory.into_any(), dtype, region) }
}

/// Where the elements of an array lie.
pub struct Region<'a> {
    pub origin: *mut u8,
    pub shape: &'a [usize],
    /// In bytes. `None` stands for row-major order without gaps.
    pub strides: Option<&'a [isize]>,
    pub writable: bool,
}

/// An array on memory that `owner` keeps alive.
///
/// # Safety
///
/// While `owner` lives, the region must be readable, and writable if it says so. Its origin may be
/// null only if it has no elements.
pub unsafe fn over<'py>(
    owner: Bound<'py, PyAny>,
    descr: &Descr<'py>,
    Region { origin, shape, strides, writable }: Region<'_>,
) -> PyResult<Array<'py>> {
    let py = owner.py();
    // A null pointer would ask NumPy to allocate.
    let origin = if origin.is_null() { ptr::dangling_mut() } else { origin };
    let flags = if writable { NPY_ARRAY_WRITEABLE } else { 0 };
    // SAFETY: the caller vouches for the memory. The new array has no base yet, and takes over our
    // reference to the owner.
    unsafe {
        let array = new(descr, shape, strides, origin, flags)?;
        match PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_array_ptr(), owner.into_ptr()) {
            0 => Ok(array),
            _ => Err(PyErr::fetch(py)),
        }
    }
}

/// # Safety
///
/// `data` must be null, with no strides, or valid for the shape and strides while the array lives.
unsafe fn new<'py>(
    descr: &Descr<'py>,
    shape: &[usize],
    strides: Option<&[isize]>,
    data: *mut u8,
    flags: c_int,
) -> PyResult<Array<'py>> {
    assert!(strides.is_none_or(|strides| strides.len() == shape.len()));
    let py = descr.py();
    // SAFETY: NumPy only reads the two lists, for the rank given, and checks the rank and the
    // lengths itself. It takes over the reference to the dtype, and returns an ndarray or null.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            npyffi::get_type_object(py, NpyTypes::PyArray_Type),
            descr.clone().into_dtype_ptr(),
            shape.len() as c_int,
            shape.as_ptr().cast_mut().cast(),
            strides.map_or(ptr::null_mut(), |strides| strides.as_ptr().cast_mut()),
            data.cast(),
            flags,
            ptr::null_mut(),
        );
        Ok(Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked())
    }
}
