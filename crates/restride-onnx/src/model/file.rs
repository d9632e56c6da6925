//! Reading and writing a model's file.

use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use protobuf::Message;
use restride_io::{IfExists, PendingFile};

use super::{Folder, Model};
use crate::error::{ErrorKind, Outcome, Result};

/// The opsets whose operators the rules were checked against.
const OPSETS: RangeInclusive<i64> = 9..=29;

/// No reader of protocol buffers takes a larger message.
const LARGEST: u64 = i32::MAX as u64;

impl Model {
    pub(crate) fn load(path: &Path) -> Outcome<(Self, Folder)> {
        let no_model = |why: &str| ErrorKind::Malformed(format!("not an ONNX model: {why}"));
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(no_model("it is not a regular file"));
        }
        if metadata.len() > LARGEST {
            return Err(no_model("it is over 2 GiB"));
        }
        let mut model = Self::parse_from_bytes(&fs::read(path)?)
            .map_err(|error| no_model(&format!("it is damaged or of another format ({error})")))?;
        if model.graph.is_none() {
            return Err(no_model("it has no graph"));
        }
        if !model.training.is_empty() {
            return Err(ErrorKind::Unsupported(
                "models with training graphs are not supported".into(),
            ));
        }
        let folder = Folder::of(&mut model, path)?;
        Ok((model, folder))
    }

    /// The version of the standard operators.
    pub(crate) fn opset(&self) -> Outcome<i64> {
        let standard = self.opsets.iter().filter(|opset| matches!(opset.domain(), "" | "ai.onnx"));
        let version = standard.map(|opset| opset.version()).max().ok_or_else(|| {
            ErrorKind::Malformed("the model imports no opset of the standard operators".into())
        })?;
        if !OPSETS.contains(&version) {
            let (first, last) = OPSETS.into_inner();
            return Err(ErrorKind::Unsupported(format!(
                "opset {version} is not supported, only {first} to {last}; \
                 onnx.version_converter changes a model's opset"
            )));
        }
        Ok(version)
    }
}

/// The files of a new model, which appear only once all are complete.
pub(crate) struct Output {
    model: Part,
    data: Option<Part>,
}

struct Part {
    path: PathBuf,
    pending: PendingFile,
}

impl Output {
    pub fn create(path: &Path, source: &Folder, force: bool) -> Result<Self> {
        let create = |path: PathBuf| {
            if source.holds(&path) {
                let reason = "it holds the data of the model being read; choose another name";
                return Err(ErrorKind::Unsupported(reason.into()).at(&path));
            }
            let if_exists = if force { IfExists::Replace } else { IfExists::Fail };
            let pending = PendingFile::create(&path, if_exists).map_err(|e| ours(e).at(&path))?;
            Ok(Part { path, pending })
        };
        let model = create(path.into())?;
        let data = source.has_files().then(|| create(path.with_added_extension("data")));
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
        (self.data.into_iter().chain([self.model]))
            .try_for_each(|part| part.pending.commit().map_err(|error| ours(error).at(&part.path)))
    }
}

impl Part {
    fn fill(&self, write: impl FnOnce(&fs::File) -> Outcome) -> Result<()> {
        let file = self.pending.file();
        write(file).and_then(|()| Ok(file.sync_all()?)).map_err(|kind| kind.at(&self.path))
    }
}

fn ours(error: restride_io::ErrorKind) -> ErrorKind {
    match error {
        restride_io::ErrorKind::Io(error) => ErrorKind::Io(error),
        restride_io::ErrorKind::Exists => ErrorKind::Exists,
        other => ErrorKind::Unsupported(other.to_string()),
    }
}
