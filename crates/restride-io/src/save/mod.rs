//! Saving views as a file.

#![forbid(unsafe_code)]

mod container;
mod left_out;
pub(crate) mod options;
mod read_ahead;
mod run;

use std::path::Path;

use restride::Order;

use self::container::Container;
use self::left_out::LeftOut;
use self::options::{SaveOptions, Warn};
use self::run::{Budget, SaveRun};
use crate::error::{ErrorKind, Quoted, Result};
use crate::format::Format;
use crate::formats::catalog::parts::files_of;
use crate::formats::codec::ChunkOptions;
use crate::formats::contents::{Contents, Labels};
use crate::formats::dataset::Relations;
use crate::formats::driver::{Precondition, SaveRequest};
use crate::formats::missing::Markers;
use crate::formats::output::{Capabilities, OutputArray};
use crate::formats::table;
use crate::limits;
use crate::open::options::OpenOptions;
use crate::store::pending::IfExists;
use crate::store::remote::Url;
use crate::store::remote::stage::Stage;

impl SaveOptions {
    /// Saves a view or an array in memory, a [`FileView`](crate::FileView), an
    /// [`AnyView`](restride::AnyView), a whole [`ArrayFile`](crate::ArrayFile), or any [`Contents`].
    ///
    /// The file is written beside `path`, synced and then renamed, so `path` never names part of a
    /// file, and an error leaves nothing behind. For a URL it is written to the scratch folder, and uploaded.
    pub fn save<'a>(
        &self,
        contents: impl Into<Contents<'a>>,
        path: impl AsRef<Path>,
    ) -> Result<()> {
        let contents = contents.into();
        // Each round that is lost is one that another writer to the same file has won.
        while self
            .with_run(&contents, path.as_ref(), |run| Ok(run.save()?.then_some(())))?
            .is_none()
        {}
        Ok(())
    }

    /// The boxes, passes and bytes that saving would take. It makes the same checks on the arrays,
    /// and writes no file. The text is for people, and may change.
    pub fn explain<'a>(
        &self,
        contents: impl Into<Contents<'a>>,
        path: impl AsRef<Path>,
    ) -> Result<String> {
        let text = self.with_run(&contents.into(), path.as_ref(), |run| run.explain().map(Some))?;
        Ok(text.unwrap_or_default())
    }

    /// Checks and lays out a save, and has `act` run or explain it. That gives nothing if it must be
    /// done again.
    fn with_run<T>(
        &self,
        contents: &Contents<'_>,
        path: &Path,
        act: impl Fn(&SaveRun<'_>) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let format = Format::of_output(path, self.format, self.max_shard_size.is_some())?;
        let staged = |url| Stage::new(url, self.resources.scratch.as_deref());
        let stage = Url::of(path, &self.storage).and_then(|url| url.map(staged).transpose());
        match stage.map_err(|kind| kind.at(path))? {
            Some(stage) => {
                (self.lay_out(contents, ([&stage.path(), path], Some(&stage)), format, act))
                    .map_err(|error| error.renamed(&stage.path(), path))
            }
            None => self.lay_out(contents, ([path; 2], None), format, act),
        }
    }

    /// `path` is what is written, and stands for the `output` if that is a URL.
    fn lay_out<T>(
        &self,
        contents: &Contents<'_>,
        ([path, output], stage): ([&Path; 2], Option<&Stage>),
        format: Format,
        act: impl Fn(&SaveRun<'_>) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let (driver, failed) = (table::driver(format), |kind: ErrorKind| kind.at(path));
        let can = driver.capabilities();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let name = self.name.as_deref().unwrap_or(&stem);
        let replaces = self.if_exists == IfExists::Replace;

        // A store takes a new array as it is, and one file must be written anew around it.
        let rewrites = replaces && self.name.is_some() && format.has_names() && !can.is_chunked;
        if rewrites && contents.lone().is_some() && self.max_shard_size.is_some() {
            let reason = "one array cannot be replaced among shards; save all the arrays";
            return Err(failed(ErrorKind::Unsupported(reason.into())));
        }
        let member = contents.lone().filter(|_| rewrites);
        let opening = OpenOptions::new().storage(self.storage.clone());
        let opening = self.resources.memory.into_iter().fold(opening, OpenOptions::memory);
        let container = member.map(|_| Container::open(&opening, output, format)).transpose()?;
        let merged = member
            .zip(container.as_ref())
            .and_then(|(array, file)| file.with(name, array, contents));
        let keeps_others = merged.is_some();
        let all = merged.or_else(|| contents.with_text_attributes().filter(|_| can.has_metadata));
        let all = all.as_ref().unwrap_or(contents);

        self.check(all, name, format).map_err(failed)?;
        let arrays =
            self.arrays(all, name, can).map_err(|(own, kind)| failed(kind).in_array(own))?;
        if arrays
            .iter()
            .try_fold(0, |sum: i64, array| sum.checked_add_unsigned(array.byte_len))
            .is_none()
        {
            let reason = "the arrays are too large for any file".to_owned();
            return Err(failed(ErrorKind::Unsupported(reason)));
        }
        let mut inputs = files_of(arrays.iter().flat_map(OutputArray::inputs));
        let whole = all.whole.as_ref().map(|whole| &*whole.file).filter(|_| can.has_other_members);
        inputs.extend(whole.filter(|&whole| !inputs.iter().any(|&own| std::ptr::eq(own, whole))));
        let budget = Budget::new(&arrays, &inputs, self.resources.memory);
        let is_as_found = || container.as_ref().is_none_or(|file| file.is_as_found(path));
        let request = SaveRequest {
            path,
            if_exists: self.if_exists,
            contents: all,
            arrays: &arrays,
            name: self.name.as_deref(),
            chunking: &self.chunking,
            compress: self.compress,
            max_shard_size: self.max_shard_size,
            memory: budget.memory,
            precondition: container.as_ref().map(|file| match stage {
                Some(_) => Precondition::Remote(file.revision()),
                None => Precondition::Local(&is_as_found),
            }),
            stage,
        };
        let writer = driver.writer(&request)?;
        // The writer of a store has checked this among its other rules for groups.
        if let Some(group) = all.group().filter(|_| !can.is_chunked) {
            let members: Vec<_> = arrays.iter().map(OutputArray::as_member).collect();
            Relations::of(group).check_aligned(&members, all.moved.as_ref()).map_err(failed)?;
        }

        let joins = arrays.iter().filter(|array| array.inputs().len() > 1 && !can.is_chunked);
        for (array, view) in joins.filter_map(|array| Some((array, array.join()?))) {
            if let Some(store) = array.inputs().iter().find(|part| part.store().is_some()) {
                table::driver(store.file.format).check_join(view).map_err(failed)?;
            }
        }

        let own = arrays.iter().filter(|array| !keeps_others || array.name == name);
        let own: Vec<_> = own.flat_map(OutputArray::inputs).collect();
        let mut left_out = LeftOut::new(contents, &own, &all.metadata, format).map_err(failed)?;
        for view in arrays.iter().filter(|_| !can.is_chunked).filter_map(OutputArray::join) {
            let names = crate::lazy::LazyArray::attributes_in(view);
            left_out.add("attributes", names.map_err(|error| failed(error.into()))?);
        }
        left_out.add("attributes in which the parts of a join differ", writer.conflicts());
        if replaces {
            let is_alone = contents.lone().is_some() && !keeps_others;
            left_out.check_in_place(&own, path, is_alone).map_err(failed)?;
        }
        let markers = if can.is_chunked { Markers::Declared } else { Markers::Undeclared };
        let (request, writer, resources) = (&request, &*writer, &self.resources);
        let outcome = act(&SaveRun { request, writer, markers, inputs, budget, resources })?;
        if let Some(Warn(warn)) =
            self.warn.as_ref().filter(|_| outcome.is_some() && !left_out.is_empty())
        {
            warn(&left_out.to_string());
        }
        Ok(outcome)
    }

    /// `name` is for an array that has none. A failure comes with its array's own name.
    fn arrays<'a>(
        &self,
        contents: &'a Contents<'a>,
        name: &'a str,
        format: Capabilities,
    ) -> Result<Vec<OutputArray<'a>>, (Option<&'a str>, ErrorKind)> {
        let mut arrays = Vec::with_capacity(contents.items.len());
        for (own, item) in &contents.items {
            let (own, asked) = (own.as_deref(), (self.order, self.descr.as_ref()));
            arrays.push(
                OutputArray::new(own.unwrap_or(name), item, format, asked)
                    .map_err(|kind| (own, kind))?,
            );
        }
        Ok(arrays)
    }

    /// Refuses options and numbers of arrays that the format has no place for.
    fn check(&self, contents: &Contents<'_>, name: &str, format: Format) -> Result<(), ErrorKind> {
        let (count, can) = (contents.items.len(), table::driver(format).capabilities());
        limits::check(count as u64, "arrays", limits::ARRAYS)?;
        let labels = || contents.items.iter().filter_map(|(_, item)| item.labels.as_deref());
        let has_labels = || labels().any(Labels::needs_a_store);
        let one_array = || format!("a .{format} file holds one array, and there are {count}");
        let reason = match count {
            0 if !format.has_names() => one_array(),
            2.. if !format.has_names() => return Err(ErrorKind::NameNeeded(one_array())),
            _ if contents.items.first().is_some_and(|item| item.0.is_none())
                && contents.has(name) =>
            {
                format!("two arrays would be named {}", Quoted(name))
            }
            _ if self.max_shard_size.is_some() && format != Format::Safetensors => {
                "only a checkpoint of .safetensors files has a largest shard".to_owned()
            }
            _ if self.max_shard_size == Some(0) => {
                "the largest shard must have a byte or more".to_owned()
            }
            _ if can.has_fixed_layout && self.order == Order::F => {
                format!("a .{format} file is always in C order")
            }
            _ if !can.compresses && self.compress == Some(true) => {
                "only a .npz file or a Zarr store can be compressed".to_owned()
            }
            _ if !can.is_chunked && self.chunking != ChunkOptions::default() => {
                "only a Zarr store has chunks, shards, a codec or a version".to_owned()
            }
            _ if !can.is_chunked && (!contents.attributes.is_empty() || has_labels()) => {
                "only a Zarr store has attributes or a fill value".to_owned()
            }
            _ if self.compress.is_some() && self.chunking.codec.is_some() => {
                "a codec says whether to compress, so `compress` cannot be given too".to_owned()
            }
            _ => return Ok(()),
        };
        Err(ErrorKind::Unsupported(reason))
    }
}
