//! Reading a model's file.

use std::fs;
use std::path::Path;

use protobuf::Message;

use super::{Folder, Model};
use crate::error::{ErrorKind, Outcome};

/// No reader of protocol buffers takes a larger message.
pub(super) const LARGEST: u64 = i32::MAX as u64;

impl Model {
    /// A model that can be optimised, and its data files.
    pub(crate) fn load(path: &Path) -> Outcome<(Self, Folder)> {
        let mut model = Self::read(path)?;
        if !model.training.is_empty() {
            return Err(ErrorKind::Unsupported(
                "models with training graphs are not supported; clear the model's training_info"
                    .into(),
            ));
        }
        let folder = Folder::of(&mut model, path)?;
        Ok((model, folder))
    }

    pub(super) fn read(path: &Path) -> Outcome<Self> {
        let no_model = |why: &str| ErrorKind::Malformed(format!("not an ONNX model: {why}"));
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(no_model("it is not a regular file"));
        }
        if metadata.len() > LARGEST {
            return Err(no_model("it is over 2 GiB"));
        }
        let model = Self::parse_from_bytes(&fs::read(path)?)
            .map_err(|error| no_model(&format!("it is damaged or of another format ({error})")))?;
        if model.graph.is_none() {
            return Err(no_model("it has no graph"));
        }
        Ok(model)
    }
}
