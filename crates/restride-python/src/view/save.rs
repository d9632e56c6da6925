//! Writing a view to a file.

use std::path::{Path, PathBuf};
use std::sync::mpsc;

use numpy::PyArrayDescrMethods;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use restride::Chain;
use restride_io::{Contents, Format, Item, SaveOptions, StoredArray, shown};

use super::View;
use super::dims::WITH_DIMS;
use crate::backing::{Claims, downcast};
use crate::error::{OrRaise, file_exception};
use crate::history::Taken;
use crate::interrupt::Watch;
use crate::{args, call, dtype, files};

/// The keywords that saving one array shares with saving many.
#[derive(Clone, Copy)]
pub struct Saving<'a, 'py> {
    pub memory: Option<&'a Bound<'py, PyAny>>,
    pub force: bool,
    pub format: Option<&'a str>,
    pub compress: Option<bool>,
    pub codec: Option<&'a str>,
    pub scratch: Option<&'a Bound<'py, PyAny>>,
    pub zarr_format: Option<u8>,
    pub storage_options: Option<&'a Bound<'py, PyAny>>,
}

impl Saving<'_, '_> {
    pub fn run(
        self,
        py: Python<'_>,
        mut options: SaveOptions,
        contents: Contents<'_>,
        path: &Path,
    ) -> PyResult<()> {
        if let Some(format) = self.format {
            options = options.format(format.parse().or_raise()?);
        }
        if let Some(memory) = self.memory {
            options = options.memory(args::bytes(memory, "memory")?);
        }
        if let Some(compress) = self.compress {
            options = options.compress(compress);
        }
        if let Some(codec) = self.codec {
            options = options.codec(codec.parse().or_raise()?);
        }
        if let Some(scratch) = self.scratch {
            options = options.scratch(args::path(scratch)?);
        }
        if let Some(version) = self.zarr_format {
            options = options.zarr_format(version);
        }
        options = options.storage(args::storage(self.storage_options)?);
        let (watch, (warn, warnings)) = (Watch::new(py)?, mpsc::channel());
        let options = options.force(self.force).progress(watch.callback());
        let options = options.on_left_out(move |what| _ = warn.send(what.to_owned()));
        watch.run(py, || options.save(contents, path))?;
        warnings.try_iter().try_for_each(|what| {
            call!(py, "warnings", "warn", format!("{}: {what}", shown(path).display())).map(drop)
        })
    }
}

impl View {
    /// What is saved. The dimension names of one array in a store follow its steps.
    pub fn to_save(&self, py: Python<'_>) -> PyResult<Item<'static>> {
        if self.ordinal().is_some() {
            Claims::settle(py, &self.any)?;
        }
        self.check(py)?;
        let stored = self.any.backing().and_then(downcast::<StoredArray>);
        let item = match stored.zip(self.history.record()) {
            Some((stored, (_, taken))) => {
                // The steps are taken again only to see where they carry a mark. Any others that leave
                // a view of a store move no axis.
                let steps = taken.iter().filter_map(|taken| match taken {
                    Taken::Step(step) if !step.needs_a_view() => Some(step),
                    _ => None,
                });
                let steps = |start: Chain| match start.marked().is_empty() {
                    true => Ok(self.chain().clone()),
                    false => steps.clone().try_fold(start, Chain::apply),
                };
                Item::from(&stored.view().map_err(file_exception)?.steps(steps).or_raise()?)
            }
            None => Item::from(self.any()),
        };
        // The library traces the axes of one array in a store, also where a reshape is undone.
        let is_named =
            |taken: &&Taken| matches!(taken, Taken::Call(call) if call.name == WITH_DIMS);
        let is_traced =
            stored.is_some() && self.history.record().is_some_and(|it| !it.1.iter().any(is_named));
        let names = self.names().filter(|_| !is_traced).map(<[_]>::to_vec);
        let item = names.into_iter().fold(item, Item::dimension_names);
        if !self.any.dtype().is_opaque() {
            return Ok(item);
        }
        // A file says more of its own opaque elements than their dtype does.
        let own = stored.and_then(|stored| files::dtype_of(py, stored).ok()?);
        let is_own = own.is_some_and(|own| own.is_equiv_to(self.descr(py)));
        Ok(if is_own { item } else { item.descr(files::describe(self.descr(py))?) })
    }
}

#[pymethods]
impl View {
    /// Run all the steps, and write the result to a file, which may be larger than memory.
    ///
    /// The extension picks the format, unless `format` does: "npy", "npz", "safetensors", "zarr" or
    /// "raw". `name` is the array's name in .npz and .safetensors, and by default the file's stem.
    /// `memory` limits the buffers, in bytes or as text such as "512M", and a job that needs two
    /// passes keeps a file in the folder `scratch`, by default beside the output. `order` is that
    /// of the elements in the file. `compress` deflates an .npz, and gives or denies a store its
    /// default codec.
    ///
    /// A Zarr store is the array itself, or with a `name` a group that holds it. `chunks` and
    /// `shards` are a length for each axis, one for all, or a dict of some axes' lengths, where -1 or None
    /// is a whole axis. `attributes` are added to the source's, `fill_value` stands for chunks that are
    /// not written, and `zarr_format` is 2 or 3. The path may be a URL, as for `open`.
    /// `codec` is "none", "zstd", "gzip" or "blosc", with a level as in "zstd:9". The defaults are
    /// the source store's, or else zstd on chunks of about 4 MiB.
    ///
    /// The file appears only once it is whole, and replaces an older one only with `force`.
    /// With `force` and a `name`, the other arrays of a file stay. After an error or Ctrl-C, nothing
    /// is left behind. A warning names any attributes or metadata that the format has no place for.
    ///
    /// >>> rs.view(np.arange(6).reshape(2, 3)).T.save("turned.npy")
    /// >>> np.load("turned.npy")
    /// array([[0, 3],
    ///        [1, 4],
    ///        [2, 5]])
    #[pyo3(signature = (
        path, name = None, *, order = "C", chunks = None, memory = None, force = false,
        format = None, compress = None, codec = None, shards = None, scratch = None,
        attributes = None, fill_value = None, zarr_format = None, storage_options = None
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn save<'py>(
        &self,
        py: Python<'py>,
        #[pyo3(from_py_with = args::path)] path: PathBuf,
        name: Option<&str>,
        #[pyo3(from_py_with = args::order_name)] order: &str,
        chunks: Option<&Bound<'py, PyAny>>,
        memory: Option<&Bound<'py, PyAny>>,
        #[pyo3(from_py_with = args::flag)] force: bool,
        format: Option<&str>,
        compress: Option<bool>,
        codec: Option<&str>,
        shards: Option<&Bound<'py, PyAny>>,
        scratch: Option<&Bound<'py, PyAny>>,
        attributes: Option<&Bound<'py, PyAny>>,
        fill_value: Option<&Bound<'py, PyAny>>,
        zarr_format: Option<u8>,
        storage_options: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<()> {
        let mut options = SaveOptions::new().order(self.order(order)?);
        if let Some(name) = name {
            let format = match format {
                Some(format) => format.parse().or_raise()?,
                None => Format::from_extension(&path).map_err(file_exception)?,
            };
            if !format.has_names() {
                let message = format!("name must be None: the {format} format has no names");
                return Err(PyValueError::new_err(message));
            }
            options = options.name(name);
        }
        let sides = |name: &str, given| -> PyResult<Sides> {
            call!(py, "restride._convert", "sides", name, given, self.clone_ref(py))?.extract()
        };
        options = match chunks.map(|given| sides("chunks", given)).transpose()? {
            Some(Sides::InOrder(sides)) => options.chunks(sides),
            Some(Sides::ByName(sides)) => options.chunks_by_name(sides),
            None => options,
        };
        options = match shards.map(|given| sides("shards", given)).transpose()? {
            Some(Sides::InOrder(sides)) => options.shards(sides),
            Some(Sides::ByName(sides)) => options.shards_by_name(sides),
            None => options,
        };
        let mut item = self.to_save(py)?;
        if let Some(given) = attributes {
            item = item.attributes(
                call!(py, "restride._convert", "json_text", given)?.extract::<String>()?,
            );
        }
        if let Some(value) = fill_value {
            item = item.fill_value(dtype::constant(value, self.descr(py))?);
        }
        let saving = Saving {
            memory,
            force,
            format,
            compress,
            codec,
            scratch,
            zarr_format,
            storage_options,
        };
        saving.run(py, options, item.into(), &path)
    }
}

#[derive(FromPyObject)]
enum Sides {
    InOrder(Vec<usize>),
    ByName(Vec<(String, usize)>),
}
