//! Writing a view to a file.

use std::path::PathBuf;
use std::sync::mpsc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use restride::Chain;
use restride_io::{Format, Item, SaveOptions, StoredArray};

use super::View;
use crate::backing::downcast;
use crate::error::{OrRaise, file_exception};
use crate::interrupt::Watch;
use crate::{args, call, files};

impl View {
    /// What is saved. The dimension names of one array in a store follow its steps.
    fn to_save(&self) -> PyResult<Item<'_>> {
        let stored = self.any.backing().and_then(downcast::<StoredArray>);
        let Some((stored, (_, steps))) = stored.zip(self.history.record()) else {
            return Ok(Item::from(self.any()));
        };
        // The steps are taken again only to see where they carry a mark.
        let steps = |start: Chain| match start.marked().is_empty() {
            true => Ok(self.chain().clone()),
            false => steps.iter().copied().try_fold(start, Chain::apply),
        };
        Ok(Item::from(&stored.view().map_err(file_exception)?.steps(steps).or_raise()?))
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
    /// `shards` are a length for each axis or one for all, where -1 or None is a whole axis.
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
        format = None, compress = None, codec = None, shards = None, scratch = None
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn save(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = args::path)] path: PathBuf,
        name: Option<&str>,
        #[pyo3(from_py_with = args::order_name)] order: &str,
        chunks: Option<&Bound<'_, PyAny>>,
        memory: Option<&Bound<'_, PyAny>>,
        #[pyo3(from_py_with = args::flag)] force: bool,
        format: Option<&str>,
        compress: Option<bool>,
        codec: Option<&str>,
        shards: Option<&Bound<'_, PyAny>>,
        scratch: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let format = match format {
            Some(format) => format.parse().or_raise()?,
            None => Format::from_extension(&path).map_err(file_exception)?,
        };
        let (order, watch) = (self.order(order)?, Watch::new(py)?);
        let mut options =
            SaveOptions::new().format(format).order(order).force(force).progress(watch.callback());
        if let Some(name) = name {
            if !format.has_names() {
                let message = format!("name must be None: the {format} format has no names");
                return Err(PyValueError::new_err(message));
            }
            options = options.name(name);
        }
        if let Some(memory) = memory {
            options = options.memory(bytes(memory)?);
        }
        if let Some(compress) = compress {
            options = options.compress(compress);
        }
        let sides = |name: &str, given| -> PyResult<Vec<usize>> {
            call!(py, "restride._convert", "sides", name, given, self.any.rank())?.extract()
        };
        if let Some(chunks) = chunks {
            options = options.chunks(sides("chunks", chunks)?);
        }
        if let Some(shards) = shards {
            options = options.shards(sides("shards", shards)?);
        }
        if let Some(codec) = codec {
            options = options.codec(codec.parse().or_raise()?);
        }
        if let Some(scratch) = scratch {
            options = options.scratch(args::path(scratch)?);
        }

        // One array in a file knows what its opaque elements are.
        let is_stored = self.any.backing().and_then(downcast::<StoredArray>).is_some();
        if self.any.dtype().is_opaque() && !is_stored {
            options = options.descr(files::describe(self.descr(py))?);
        }
        let from_device = self.ordinal().map(|_| self.on_host(py)).transpose()?;
        let view = from_device.as_ref().unwrap_or(self);
        view.check(py)?;
        let (item, (warn, warnings)) = (view.to_save()?, mpsc::channel());
        let options = options.on_left_out(move |what| _ = warn.send(what.to_owned()));
        watch.run(py, || options.save(item, &path))?;
        warnings.try_iter().try_for_each(|what| {
            call!(py, "warnings", "warn", format!("{}: {what}", path.display())).map(drop)
        })
    }
}

/// A size, given as a number or as text.
fn bytes(given: &Bound<'_, PyAny>) -> PyResult<usize> {
    match given.extract::<&str>() {
        Ok(text) => Ok(restride_io::parse_bytes(text).or_raise()?.try_into().unwrap_or(usize::MAX)),
        Err(_) => args::length(given.extract()?, "memory"),
    }
}
