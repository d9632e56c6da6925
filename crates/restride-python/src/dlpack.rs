//! Takes in a DLPack capsule, versioned (1.x) or legacy, or looks at a tensor through the C interface.
//! The capsules that views give out are NumPy's, relabelled here.

use std::ffi::{CStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use numpy::prelude::*;
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
pub use restride::internal::dlpack::DataType;
use restride::internal::dlpack::{HOST_DEVICES, Tensor};
use restride::{Chain, DType, MAX_RANK};

use crate::args::Dims;
use crate::dtype;
use crate::ndarray::{self, Array, Descr, Region};

/// `DLManagedTensor`.
#[repr(C)]
struct Legacy {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// `DLManagedTensorVersioned`. Another major version keeps only the fields before `flags`.
#[repr(C)]
struct Versioned {
    major: u32,
    minor: u32,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    tensor: Tensor,
}

/// `DLPackExchangeAPI`, as far as it is used.
#[repr(C)]
struct ExchangeApi {
    major: u32,
    minor: u32,
    earlier: *const c_void,
    unused: [*const c_void; 3],
    look_at: Option<LookAt>,
}

type LookAt = unsafe extern "C" fn(*mut ffi::PyObject, *mut Tensor) -> c_int;

/// A library's way to describe its tensors without a capsule.
pub struct Exchange(LookAt);

/// Where the elements of a tensor on the CPU lie, until Python code next runs.
pub struct Seen<'a> {
    pub origin: *mut u8,
    pub dtype: DataType,
    pub shape: &'a [i64],
    /// In elements.
    pub strides: &'a [i64],
}

impl Exchange {
    /// From the `__dlpack_c_exchange_api__` of a type, if that is of a known version.
    pub fn new(capsule: &Bound<'_, PyAny>) -> Option<Self> {
        let pointer =
            capsule.cast::<PyCapsule>().ok()?.pointer_checked(Some(c"dlpack_exchange_api"));
        let api = pointer.ok()?.cast::<ExchangeApi>().as_ptr();
        // SAFETY: the capsule's name promises this struct, whose version comes first, and which lasts as
        // long as the process.
        unsafe { ((*api).major == 1).then(|| (*api).look_at)?.map(Self) }
    }

    /// There is none if the library refuses. The tensor must be of the type that has this interface.
    pub fn look_at<'a>(&self, tensor: &'a Bound<'_, PyAny>) -> Option<Seen<'a>> {
        let mut seen = MaybeUninit::uninit();
        // SAFETY: the function takes a tensor of its library and a struct to fill, with the GIL held.
        if unsafe { self.0(tensor.as_ptr(), seen.as_mut_ptr()) } != 0 {
            PyErr::take(tensor.py());
            return None;
        }
        // SAFETY: it has filled the struct.
        let seen: Tensor = unsafe { seen.assume_init() };
        // SAFETY: the lists have one value for each axis, and last as long as the tensor.
        let (shape, strides) = unsafe { (seen.list(seen.shape)?, seen.list(seen.strides)?) };
        let is_on_host = HOST_DEVICES.contains(&seen.device_type);
        is_on_host.then_some(Seen { origin: seen.origin(), dtype: seen.dtype, shape, strides })
    }
}

impl Seen<'_> {
    /// Its layout, with its byte 0 at the origin.
    pub fn chain(&self, element: DType) -> Option<Chain> {
        let bytes =
            |&stride: &i64| isize::try_from(stride).ok()?.checked_mul(element.size() as isize);
        let shape: Dims<usize> =
            self.shape.iter().map(|&len| len.try_into().ok()).collect::<Option<_>>()?;
        let strides: Dims<isize> = self.strides.iter().map(bytes).collect::<Option<_>>()?;
        Chain::strided(element, shape, strides, 0).ok()
    }
}

const READ_ONLY: u64 = 1 << 0;
const IS_COPIED: u64 = 1 << 1;

/// `kDLCUDA` and `kDLCUDAManaged`.
const CUDA_DEVICES: [i32; 2] = [2, 13];

/// A tensor that has left its capsule, and is given back to its producer on drop.
pub struct Managed(Abi);

#[derive(Clone, Copy)]
enum Abi {
    Legacy(NonNull<Legacy>),
    Versioned(NonNull<Versioned>),
}

// SAFETY: DLPack lets any thread call the deleter, and nothing else is done with a shared tensor.
unsafe impl Send for Managed {}
// SAFETY: as for `Send`.
unsafe impl Sync for Managed {}

impl Drop for Managed {
    fn drop(&mut self) {
        // SAFETY: we own the tensor, so its deleter has not run, and will not run again.
        unsafe {
            match self.0 {
                Abi::Legacy(it) => (*it.as_ptr()).deleter.map(|delete| delete(it.as_ptr())),
                Abi::Versioned(it) => (*it.as_ptr()).deleter.map(|delete| delete(it.as_ptr())),
            };
        }
    }
}

/// The base of an imported array.
#[pyclass(frozen, module = "restride._native", name = "DLPackTensor")]
struct Owner(#[expect(dead_code, reason = "it is here to be dropped")] Option<Managed>);

/// A tensor's memory, and where its elements lie in it.
pub struct Lent<'py> {
    /// There is none if the lender itself keeps the memory alive.
    pub tensor: Option<Managed>,
    pub descr: Descr<'py>,
    pub origin: *mut u8,
    pub shape: Vec<usize>,
    /// In bytes. `None` stands for row-major order without gaps.
    pub strides: Option<Vec<isize>>,
    pub writable: bool,
}

/// What a lender says of its tensor, apart from the capsule.
pub struct Terms {
    /// The CUDA device that it was exported for, or `None` for the host.
    pub ordinal: Option<usize>,
    /// A versioned capsule has a flag for this.
    pub legacy_is_writable: bool,
    /// In bytes, where the capsule's own cannot be trusted.
    pub strides: Option<Vec<isize>>,
}

impl<'py> Lent<'py> {
    /// From the address, the shape, the strides, the dtype and whether it is writable.
    pub fn described(fields: &Bound<'py, PyAny>) -> PyResult<Self> {
        let (address, shape, strides, descr, writable) = fields.extract()?;
        let origin = std::ptr::without_provenance_mut(address);
        Ok(Self { tensor: None, descr, origin, shape, strides, writable })
    }

    /// # Safety
    ///
    /// The tensor must have been imported for the host.
    pub unsafe fn into_array(self) -> PyResult<Array<'py>> {
        let Self { tensor, descr, origin, shape, strides, writable } = self;
        let region = Region { origin, shape: &shape, strides: strides.as_deref(), writable };
        let owner = Bound::new(descr.py(), Owner(tensor))?.into_any();
        // SAFETY: the producer keeps this memory valid until the deleter runs, as the owner is dropped.
        unsafe { ndarray::over(owner, &descr, region) }
    }
}

/// Consumes the capsule, which must be on the device that the terms name.
pub fn import<'py>(capsule: &Bound<'py, PyCapsule>, terms: Terms) -> PyResult<Lent<'py>> {
    let py = capsule.py();
    let managed = Managed(if capsule.is_valid_checked(Some(c"dltensor_versioned")) {
        Abi::Versioned(take(capsule, c"dltensor_versioned", c"used_dltensor_versioned")?)
    } else {
        Abi::Legacy(take(capsule, c"dltensor", c"used_dltensor")?)
    });
    // SAFETY: the capsule's name promises this struct, which lives until `managed` is dropped. No
    // field past the deleter is read before the version is known.
    let (tensor, writable) = unsafe {
        match managed.0 {
            Abi::Legacy(it) => (&it.as_ref().tensor, terms.legacy_is_writable),
            Abi::Versioned(it) => match (*it.as_ptr()).major {
                // A write to a copy would never reach the source.
                1 => (&it.as_ref().tensor, it.as_ref().flags & (READ_ONLY | IS_COPIED) == 0),
                major => return Err(refusal(format!("it is of version {major}, not 1"))),
            },
        }
    };
    let (kind, id) = (tensor.device_type, tensor.device_id);
    let (is_there, device) = match terms.ordinal {
        None => (HOST_DEVICES.contains(&kind), "the CPU".into()),
        Some(ordinal) => (
            CUDA_DEVICES.contains(&kind) && id.try_into() == Ok(ordinal),
            format!("cuda:{ordinal}"),
        ),
    };
    if !is_there {
        return Err(refusal(format!("its device, number {id} of type {kind}, is not {device}")));
    }
    let descr = descr(py, tensor.dtype)?;
    let shape: Vec<usize> = list(tensor, tensor.shape, "shape", |len| len.try_into().ok())?;
    let in_bytes = |stride| isize::try_from(stride).ok()?.checked_mul(descr.itemsize() as isize);
    let strides = match terms.strides {
        None if !tensor.strides.is_null() => {
            Some(list(tensor, tensor.strides, "strides", in_bytes)?)
        }
        given => given,
    };
    if tensor.data.is_null() && !shape.contains(&0) {
        return Err(refusal("it has no data".into()));
    }
    let origin = tensor.origin();
    Ok(Lent { tensor: Some(managed), descr, origin, shape, strides, writable })
}

/// Gives an unused capsule the element type of this name, if that is one that NumPy cannot export, and
/// tells its consumer whether it is a copy.
#[pyfunction]
pub fn relabel(capsule: &Bound<'_, PyCapsule>, name: &str, is_copy: bool) -> PyResult<()> {
    let small = SMALL_FLOATS.iter().position(|own| *own == name).map(|at| at as u8 + 7);
    let code = if name == "bfloat16" { Some(4) } else { small };
    // SAFETY: the capsule's name promises the struct, and no consumer has seen it yet.
    let tensor = unsafe {
        if capsule.is_valid_checked(Some(c"dltensor")) {
            &mut capsule.pointer_checked(Some(c"dltensor"))?.cast::<Legacy>().as_mut().tensor
        } else {
            let own =
                capsule.pointer_checked(Some(c"dltensor_versioned"))?.cast::<Versioned>().as_mut();
            own.flags |= if is_copy { IS_COPIED } else { 0 };
            &mut own.tensor
        }
    };
    tensor.dtype.code = code.unwrap_or(tensor.dtype.code);
    Ok(())
}

/// Renames the capsule, which makes it our duty to delete what it holds.
fn take<T>(
    capsule: &Bound<'_, PyCapsule>,
    name: &CStr,
    used: &'static CStr,
) -> PyResult<NonNull<T>> {
    let pointer = capsule
        .pointer_checked(Some(name))
        .map_err(|_| refusal("its capsule holds no unused tensor".into()))?;
    // SAFETY: this is a valid capsule, and the new name outlives it.
    match unsafe { ffi::PyCapsule_SetName(capsule.as_ptr(), used.as_ptr()) } {
        0 => Ok(pointer.cast()),
        _ => Err(PyErr::fetch(capsule.py())),
    }
}

/// Converts `list`, which is this tensor's shape or its strides.
fn list<T>(
    tensor: &Tensor,
    list: *const i64,
    name: &str,
    convert: impl Fn(i64) -> Option<T>,
) -> PyResult<Vec<T>> {
    let bad_rank = || refusal(format!("its rank is {}, not 0 to {MAX_RANK}", tensor.rank));
    if tensor.rank > MAX_RANK as i32 {
        return Err(bad_rank());
    }
    // SAFETY: the producer gives one value per axis, for as long as the tensor lives.
    let values = unsafe { tensor.list(list) }.ok_or_else(bad_rank)?;
    let converted: Option<_> = values.iter().map(|&value| convert(value)).collect();
    converted.ok_or_else(|| refusal(format!("it has the {name} {values:?}")))
}

/// The types from code 7 on, whose names already hold their width.
const SMALL_FLOATS: [&str; 11] = [
    "float8_e3m4",
    "float8_e4m3",
    "float8_e4m3b11fnuz",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
    "float6_e2m3fn",
    "float6_e3m2fn",
    "float4_e2m1fn",
];

pub fn descr(py: Python<'_>, given: DataType) -> PyResult<Descr<'_>> {
    let DataType { code, bits, lanes } = given;
    let mut name = match code {
        0 => format!("int{bits}"),
        1 => format!("uint{bits}"),
        2 => format!("float{bits}"),
        4 => format!("bfloat{bits}"),
        5 => format!("complex{bits}"),
        6 => "bool".into(),
        7..=17 => SMALL_FLOATS[usize::from(code - 7)].into(),
        _ => return Err(refusal(format!("its element type is unknown: {given:?}"))),
    };
    if lanes != 1 {
        name += &format!("_x{lanes}");
    }
    match usize::from(bits) * usize::from(lanes) {
        bits if bits > 0 && bits.is_multiple_of(8) => dtype::named(py, &name, bits / 8),
        _ => Err(refusal(format!("its {name} elements are not whole bytes"))),
    }
}

fn refusal(reason: String) -> PyErr {
    PyBufferError::new_err(format!("cannot view this DLPack tensor: {reason}"))
}
