//! Writing a model and its data file, without harm to any file that was not named.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use protobuf::Message;
use restride_io::{IfExists, PendingFile};

use super::external::{end_of_links, folders_of};
use super::file::LARGEST;
use super::{Folder, Model};
use crate::error::{ErrorKind, Outcome, Result};

/// The files of a new model, which appear only once all are complete.
pub(crate) struct Output {
    model: Part,
    data: Option<Part>,
}

struct Part {
    path: PathBuf,
    if_exists: IfExists,
    pending: PendingFile,
}

impl Output {
    pub fn create(path: &Path, source: &Folder, force: bool) -> Result<Self> {
        spare_source(path, source)?;
        let model = Part::create(path, if force { IfExists::Replace } else { IfExists::Fail })?;
        let data = source.has_files().then(|| data_part(path, source));
        Ok(Self { model, data: data.transpose()? })
    }

    pub fn write(self, mut model: Model, source: &Folder) -> Result<()> {
        if let Some(data) = &self.data {
            data.fill(|file| {
                let name = data.path.file_name().and_then(|name| name.to_str());
                let reason = "a model can only refer to a file whose name is UTF-8";
                source.gather(&mut model, file, name.ok_or(ErrorKind::Unsupported(reason.into()))?)
            })?;
        }
        self.model.fill(|mut file| {
            if model.compute_size() > LARGEST {
                let reason = "the result is over 2 GiB; save the input with external data first";
                return Err(ErrorKind::Unsupported(reason.into()));
            }
            model.write_to_writer(&mut file).map_err(|error| ErrorKind::Io(error.into()))
        })?;
        if self.data.as_ref().is_some_and(|data| data.if_exists == IfExists::Replace) {
            // Two files cannot be replaced at once, and the old model would run on the new data.
            let path = &self.model.path;
            let removed = end_of_links(path).and_then(fs::remove_file);
            removed.map_err(|error| ErrorKind::Io(error).at(path))?;
        }
        (self.data.into_iter().chain([self.model]))
            .try_for_each(|part| part.pending.commit().map_err(|error| ours(error).at(&part.path)))
    }
}

impl Part {
    fn create(path: &Path, if_exists: IfExists) -> Result<Self> {
        let pending = PendingFile::create(path, if_exists).map_err(|error| ours(error).at(path))?;
        Ok(Self { path: path.into(), if_exists, pending })
    }

    fn fill(&self, write: impl FnOnce(&File) -> Outcome) -> Result<()> {
        let file = self.pending.file();
        write(file).and_then(|()| Ok(restride_io::sync(file)?)).map_err(|kind| kind.at(&self.path))
    }
}

fn spare_source(path: &Path, source: &Folder) -> Result<()> {
    let reason = "it holds the data of the model being read; choose another name";
    if source.holds(path) { Err(ErrorKind::Unsupported(reason.into()).at(path)) } else { Ok(()) }
}

/// The data file of the model at `path`. It lies beside the model itself, under the first of the
/// names `NAME.data`, `NAME.1.data` and so on that is free, or that only the old model there reads.
fn data_part(path: &Path, source: &Folder) -> Result<Part> {
    let failed = |error| ErrorKind::Io(error).at(path);
    let (named, real) = folders_of(path).map_err(failed)?;
    let model = real.join(end_of_links(path).map_err(failed)?.file_name().unwrap_or_default());
    let old = locations(&model);
    let mut data = model.with_added_extension("data");
    spare_source(&data, source)?;
    for number in 1.. {
        // A runtime that is given a link looks for the data beside the link.
        let beside_link = named.join(data.file_name().unwrap_or_default());
        let is_free = |path: &Path| fs::symlink_metadata(path).is_err();
        if is_free(&data) && is_free(&beside_link) {
            break;
        }
        if reads(&old, &real, &data)
            && (is_free(&beside_link) || leads_to(&beside_link, &data))
            && !source.holds(&data)
            && !has_other_reader(&real, &data, &model).map_err(failed)?
        {
            return Part::create(&data, IfExists::Replace);
        }
        data = model.with_added_extension(format!("{number}.data"));
    }
    if named != real && old.iter().any(|location| named.join(location).exists()) {
        let reason = format!(
            "it is a link with its data beside it, and would no longer load; \
             remove the link, or write to {}",
            model.display()
        );
        return Err(ErrorKind::Unsupported(reason).at(path));
    }
    Part::create(&data, IfExists::Fail)
}

/// The data files that a model names. A file that is no model names none.
fn locations(model: &Path) -> HashSet<String> {
    let Ok(mut model) = Model::read(model) else { return HashSet::new() };
    model.external_tensors().map(|tensor| tensor.file_name().into()).collect()
}

/// Never true if `file` is itself a link, so that what a link leads to is never replaced.
fn leads_to(path: &Path, file: &Path) -> bool {
    fs::canonicalize(path).is_ok_and(|path| path == file)
}

fn reads(locations: &HashSet<String>, folder: &Path, data: &Path) -> bool {
    locations.iter().any(|location| leads_to(&folder.join(location), data))
}

/// Whether a model in `folder` other than `model` reads `data`, as a copy of that model does.
fn has_other_reader(folder: &Path, data: &Path, model: &Path) -> std::io::Result<bool> {
    // Writers put the IR version first, so its tag spares parsing most other files.
    let starts_as_model = |path: &Path| {
        let mut tag = [0];
        File::open(path).and_then(|mut file| file.read_exact(&mut tag)).is_ok() && tag == [8]
    };
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_file()
            && !leads_to(&path, model)
            && starts_as_model(&path)
            && reads(&locations(&path), folder, data)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn ours(error: restride_io::ErrorKind) -> ErrorKind {
    match error {
        restride_io::ErrorKind::Io(error) => ErrorKind::Io(error),
        restride_io::ErrorKind::Exists => ErrorKind::Exists,
        other => ErrorKind::Unsupported(other.to_string()),
    }
}
