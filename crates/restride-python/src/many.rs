//! Files of many arrays: what `open_all` holds, and `save`.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use pyo3::exceptions::{PyKeyError, PyValueError};
use pyo3::prelude::*;
use restride_io::{Contents, Format, Item, OpenOptions, SaveOptions, StorageOptions, shown};

use crate::error::{OrRaise, file_exception};
use crate::view::{Saving, View};
use crate::{args, call, files};

type Object<'py> = Bound<'py, PyAny>;
/// Arrays by name, each with the text of any attributes.
type Named<'py> = Vec<(String, Object<'py>, Option<String>)>;
type Texts = BTreeMap<String, String>;

/// An open file of named arrays, which `restride.Arrays` makes a mapping of.
#[pyclass(frozen, module = "restride._native")]
pub struct ArrayFile {
    file: restride_io::ArrayFile,
    /// The `restride._pickling.Stamp` of each file that has arrays, from when it was opened.
    stamps: HashMap<PathBuf, Py<PyAny>>,
    storage: StorageOptions,
}

#[pymethods]
impl ArrayFile {
    #[new]
    #[pyo3(signature = (path, storage_options = None))]
    fn new(
        py: Python<'_>,
        #[pyo3(from_py_with = args::path)] path: PathBuf,
        storage_options: Option<&Object<'_>>,
    ) -> PyResult<Self> {
        let storage = args::storage(storage_options)?;
        let options = OpenOptions::new().storage(storage.clone());
        let file = py.detach(|| options.open(&path)).map_err(file_exception)?;
        if !file.has_names() {
            let message =
                format!("{}: it holds one array, without a name: use open", shown(&path).display());
            return Err(PyValueError::new_err(message));
        }
        let mut paths: Vec<&Path> =
            file.arrays().iter().map(|array| array.absolute_path()).collect();
        paths.dedup_by_key(|path| path.as_os_str().as_encoded_bytes().as_ptr());
        let stamp = |path: &Path| Ok((path.to_owned(), files::stamp(py, path)?.unbind()));
        Ok(Self { stamps: paths.into_iter().map(stamp).collect::<PyResult<_>>()?, file, storage })
    }

    fn names(&self) -> Vec<Option<&str>> {
        self.file.arrays().iter().map(|array| array.name()).collect()
    }

    fn metadata(&self) -> &BTreeMap<String, String> {
        self.file.metadata()
    }

    /// The view of the array that has this place among the names.
    fn view(&self, py: Python<'_>, place: usize) -> PyResult<View> {
        let array = self.file.arrays().get(place).ok_or_else(|| PyKeyError::new_err(place))?;
        let stamp = self.stamps[array.absolute_path()].bind(py);
        files::view_of(
            array.view().map_err(file_exception)?,
            None,
            (None, None),
            (stamp, &self.storage),
        )
    }
}

/// Write named arrays to one .safetensors or .npz file, a Zarr group, or a folder of shards.
///
/// `arrays` maps names to views, arrays or tensors. They are written one after the other within one
/// `memory` budget, so all of them together may be larger than memory. `metadata` maps text to text.
/// What `open_all` returned is saved with all that its file holds, and any other mapping with no more
/// than it is given. A file that is saved over from its own views keeps all but its old arrays.
///
/// For a Zarr store, `arrays` may be an xarray Dataset, DataArray or DataTree, which xarray reads back as
/// it was. `chunks` and `shards` map the names of axes to lengths, and `attributes` are the group's.
///
/// With `max_shard_size`, in bytes or as text such as "5GB", `path` is a folder that gets a checkpoint
/// as `transformers` reads it. Its other files stay. The other keywords are as in `View.save`.
///
/// The output appears only once it is whole, and replaces an older one only with `force`.
///
/// >>> w = rs.view(np.arange(6, dtype="f4").reshape(2, 3))
/// >>> rs.save("turned.safetensors", {"w": w.T.astype("float16"), "step": np.array(7)})
/// >>> {name: v.shape for name, v in rs.open_all("turned.safetensors").items()}
/// {'step': (), 'w': (3, 2)}
#[pyfunction]
#[pyo3(signature = (
    path, arrays, *, metadata = None, max_shard_size = None, memory = None, force = false,
    format = None, compress = None, codec = None, scratch = None, chunks = None, shards = None,
    attributes = None, zarr_format = None, storage_options = None
))]
#[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
pub fn save<'py>(
    py: Python<'py>,
    #[pyo3(from_py_with = args::path)] path: PathBuf,
    arrays: &Object<'py>,
    metadata: Option<&Object<'py>>,
    max_shard_size: Option<&Object<'py>>,
    memory: Option<&Object<'py>>,
    #[pyo3(from_py_with = args::flag)] force: bool,
    format: Option<&str>,
    compress: Option<bool>,
    codec: Option<&str>,
    scratch: Option<&Object<'py>>,
    chunks: Option<&Object<'py>>,
    shards: Option<&Object<'py>>,
    attributes: Option<&Object<'py>>,
    zarr_format: Option<u8>,
    storage_options: Option<&Object<'py>>,
) -> PyResult<()> {
    let mut options = SaveOptions::new();
    if let Some(size) = max_shard_size {
        options = options.max_shard_size(args::bytes(size, "max_shard_size")? as u64);
    }
    let sides = |name: &str, given| -> PyResult<Vec<(String, usize)>> {
        call!(py, "restride._convert", "sides_by_name", name, given)?.extract()
    };
    if let Some(chunks) = chunks {
        options = options.chunks_by_name(sides("chunks", chunks)?);
    }
    if let Some(shards) = shards {
        options = options.shards_by_name(sides("shards", shards)?);
    }
    let asked = format.map(str::parse).transpose().or_raise()?;
    let is_store = asked.or_else(|| Format::from_extension(&path).ok()) == Some(Format::Zarr);
    let saving =
        Saving { memory, force, format, compress, codec, scratch, zarr_format, storage_options };
    let save = |arrays: &Object<'py>| {
        let replaced = force.then(|| {
            (path.as_os_str(), shown(&path).into_owned().into_os_string(), storage_options)
        });
        let parts = call!(
            py,
            "restride._arrays",
            "to_save",
            arrays,
            metadata,
            (attributes, is_store),
            replaced
        )?;
        saving.run(py, options.clone(), contents(&parts)?, &path)
    };
    let manager = call!(py, "restride._arrays", "reading", arrays, is_store)?;
    manager.call_method0("__enter__")?;
    let outcome = save(arrays).or_else(|error| {
        match call!(py, "restride._arrays", "again", error.value(py))? {
            again if again.is_none() => Err(error),
            again => save(&again),
        }
    });
    manager.call_method1("__exit__", (py.None(), py.None(), py.None())).and(outcome)
}

/// From what `restride._arrays.to_save` gives.
fn contents(parts: &Object<'_>) -> PyResult<Contents<'static>> {
    let py = parts.py();
    let (whole, named, metadata, groups): (
        Option<Bound<'_, ArrayFile>>,
        Named<'_>,
        Option<Texts>,
        Texts,
    ) = parts.extract()?;
    let mut contents = whole.map_or_else(Contents::new, |whole| Contents::from(&whole.get().file));
    if !named.is_empty() {
        contents.rename(|_| None).or_raise()?;
    }
    for (name, value, attributes) in named {
        let item = View::of_values(&value).and_then(|view| view.to_save(py));
        let item = item.inspect_err(|error| {
            _ = error.value(py).call_method1("add_note", (format!("in the array {name:?}"),))
        })?;
        contents.insert(name, attributes.into_iter().fold(item, Item::attributes));
    }
    if let Some(metadata) = metadata {
        *contents.metadata_mut() = metadata;
    }
    groups.into_iter().for_each(|(path, text)| _ = contents.attributes(path, text));
    Ok(contents)
}
