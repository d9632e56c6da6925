//! `open` and `info`, and element types as files describe them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use numpy::prelude::*;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use restride::Order;
use restride_io::{FileView, OpenOptions, StorageOptions, StoredArray, is_url};

use crate::args::{self, Ints};
use crate::error::{OrRaise, file_exception};
use crate::history::{History, Start};
use crate::ndarray::Descr;
use crate::view::View;
use crate::{call, dtype};

/// A dtype as a file would describe it.
pub fn describe(descr: &Descr<'_>) -> PyResult<restride_io::Descr> {
    let element = dtype::element(descr)?;
    if !element.is_opaque() {
        return Ok(element.into());
    }
    let text: String = call!(descr.py(), "restride._files", "describe", descr)?.extract()?;
    match text.parse() {
        // No format has a name for some of the 8-bit floats.
        Err(_) if text.starts_with("float8_") => Ok(element.into()),
        parsed => parsed.or_raise(),
    }
}

/// The dtype of a stored array, unless its elements are pickled or smaller than a byte.
pub fn dtype_of<'py>(py: Python<'py>, array: &StoredArray) -> PyResult<Option<Descr<'py>>> {
    let stored = array.descr();
    let Some(element) = stored.dtype() else { return Ok(None) };
    if !element.is_opaque() {
        return dtype::of_number(py, element).map(Some);
    }
    let (name, literal, size) = (stored.to_string(), stored.numpy(), element.size());
    let descr: Descr =
        call!(py, "restride._files", "dtype_of", name, literal, size)?.cast_into()?;
    if descr.itemsize() != size || descr.has_subarray() || dtype::element(&descr)? != element {
        return Err(PyTypeError::new_err(format!("NumPy has no dtype for the file's {stored}")));
    }
    Ok(Some(descr))
}

/// Return a lazy, read-only view of an array in a file. Only the file's header is read, and views
/// of one file share that and its descriptor.
///
/// The file may be .npy, .npz, .safetensors, or the folder of a Zarr store or a checkpoint, and `name` may be left
/// out where it holds one array. Any other file is raw elements of `dtype`, from byte `offset` on.
/// Their `shape` may have one -1, and is flat by default. Without an `offset`, it must cover the
/// whole file. `dtype` also says what opaque elements are, such as bfloat16 in .npy.
///
/// The path may be a URL: s3://, gs://, az:// or https://. `storage_options` takes the keys of Rust's
/// `object_store`, and `anon=True` for a public bucket. Credentials may be in the environment too.
///
/// >>> np.save("frames.npy", np.arange(24).reshape(4, 3, 2))
/// >>> rs.open("frames.npy")[-1].T.copy()
/// array([[18, 20, 22],
///        [19, 21, 23]])
#[pyfunction]
#[pyo3(signature = (path, name = None, *, dtype = None, shape = None, offset = None, storage_options = None))]
pub fn open(
    py: Python<'_>,
    #[pyo3(from_py_with = args::path)] path: PathBuf,
    name: Option<&str>,
    dtype: Option<&Bound<'_, PyAny>>,
    shape: Option<Ints>,
    offset: Option<isize>,
    storage_options: Option<&Bound<'_, PyAny>>,
) -> PyResult<View> {
    let storage = args::storage(storage_options)?;
    let mut options = OpenOptions::new().storage(storage.clone());
    let asked = dtype.map(dtype::parse).transpose()?;
    if let Some(asked) = &asked {
        options = options.dtype(describe(asked)?);
    }
    if let Some(shape) = &shape {
        options = options.shape(shape.iter());
    }
    if let Some(offset) = offset {
        options = options.offset(args::length(offset, "offset")? as u64);
    }
    // A file that is replaced between these two lines is later taken to have changed.
    let mut stamp = stamp(py, &path)?;
    let opened = py.detach(|| options.open_array(&path, name)?.view()).map_err(file_exception)?;
    if opened.stored().path() != path {
        // The array is in a shard, which is what a pickle will open.
        stamp = py.None().into_bound(py);
    }
    view_of(opened, asked, (shape, offset), (&stamp, &storage))
}

/// The `restride._pickling.Stamp` of a file. A folder has none.
pub fn stamp<'py>(py: Python<'py>, path: &Path) -> PyResult<Bound<'py, PyAny>> {
    call!(py, "restride._pickling", "stamp_before_opening", path.as_os_str())
}

/// The view of an array that `open` gives for these arguments. `stamp` is that of the path that was opened.
pub fn view_of<'py>(
    opened: FileView,
    asked: Option<Descr<'py>>,
    (shape, offset): (Option<Ints>, Option<isize>),
    (stamp, storage): (&Bound<'py, PyAny>, &StorageOptions),
) -> PyResult<View> {
    let py = stamp.py();
    let descr = match asked.clone() {
        // The caller's dtype says at least as much of opaque elements as the file can.
        Some(asked) if opened.dtype().is_opaque() && dtype::element(&asked)? == opened.dtype() => {
            asked
        }
        _ => dtype_of(py, opened.stored())?.expect("an array with a view has an element type"),
    };
    let (path, stored) = (opened.stored().absolute_path(), opened.stored());
    let shape = shape.map(|shape| PyTuple::new(py, &*shape)).transpose()?;
    let arguments = (stored.name(), asked, shape, offset);
    // The recipe itself is made only for a pickle.
    let opening = match stamp.is_none() {
        _ if is_url(path) => {
            let (name, asked, shape, offset) = arguments;
            let public = Some(BTreeMap::from_iter(storage.public())).filter(|all| !all.is_empty());
            let arguments = (name, asked, shape, offset, public);
            (path.as_os_str(), arguments, stored.remote_version()).into_py_any(py)?
        }
        true => call!(py, "restride._pickling", "opening", path.as_os_str(), arguments)?.unbind(),
        false => (path.as_os_str(), arguments, stamp).into_py_any(py)?,
    };
    let names = stored.dimension_names().map(<[_]>::to_vec);
    Ok(View::new(opened.into(), descr)
        .with_names(names)
        .with_history(History::start(None, Start { recipe: Some(opening), origin: None })))
}

/// List the arrays in an .npy, .npz or .safetensors file, a checkpoint or a Zarr store, from its headers alone.
///
/// >>> np.savez("model.npz", weight=np.ones((3, 2), "f4"), step=7)
/// >>> [(array.name, array.shape, array.nbytes) for array in rs.info("model.npz")]
/// [('weight', (3, 2), 24), ('step', (), 8)]
#[pyfunction]
#[pyo3(signature = (path, *, storage_options = None))]
pub fn info<'py>(
    py: Python<'py>,
    #[pyo3(from_py_with = args::path)] path: PathBuf,
    storage_options: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let options = OpenOptions::new().storage(args::storage(storage_options)?);
    let file = py.detach(|| options.open(&path)).map_err(file_exception)?;
    let arrays: Vec<_> =
        file.arrays().iter().map(|array| array_info(py, array)).collect::<PyResult<_>>()?;
    let fields = PyDict::new(py);
    fields.set_item("format", file.format().name())?;
    fields.set_item("arrays", arrays)?;
    fields.set_item("metadata", file.metadata())?;
    fields.set_item("other_members", Vec::from_iter(file.other_members()))?;
    fields.set_item("attributes", attributes(py, file.attributes())?)?;
    py.import("restride._info")?.call_method("FileInfo", (), Some(&fields))
}

fn array_info<'py>(py: Python<'py>, array: &StoredArray) -> PyResult<Bound<'py, PyAny>> {
    let tuple = |sides: Option<&[usize]>| sides.map(|sides| PyTuple::new(py, sides)).transpose();
    let names = array.dimension_names().map(|names| PyTuple::new(py, names)).transpose()?;
    let fields = PyDict::new(py);
    fields.set_item("name", array.name())?;
    fields.set_item("shape", PyTuple::new(py, array.shape())?)?;
    // One array that NumPy cannot describe does not hide the others.
    fields.set_item("dtype", dtype_of(py, array).ok().flatten())?;
    fields.set_item("type_name", array.descr().to_string())?;
    fields.set_item("order", if array.order() == Order::F { "F" } else { "C" })?;
    fields.set_item("nbytes", array.byte_len())?;
    fields.set_item("compressed", array.is_compressed())?;
    fields.set_item("chunks", tuple(array.chunks())?)?;
    fields.set_item("shards", tuple(array.shards())?)?;
    fields.set_item("codecs", PyTuple::new(py, array.codecs())?)?;
    fields.set_item("dimension_names", names)?;
    fields.set_item("attributes", attributes(py, array.attributes())?)?;
    py.import("restride._info")?.call_method("ArrayInfo", (), Some(&fields))
}

fn attributes<'py>(py: Python<'py>, json: Option<&str>) -> PyResult<Bound<'py, PyAny>> {
    call!(py, "json", "loads", json.unwrap_or("{}"))
}
