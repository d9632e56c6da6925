//! Tensors whose data lies in other files, beside the model.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Component, Path, PathBuf};

use super::{Attribute, Entry, Graph, Model, Sparse, Tensor};
use crate::error::{ErrorKind, Outcome};

/// Runtimes map a tensor of at least a page straight from the file, if it starts on one.
const PAGE: u64 = 4096;

/// Smaller tensors belong in the model, where shape inference can read them.
const SMALLEST_EXTERNAL: usize = 1024;

/// The data files of a model, each known to lie in its folder.
#[derive(Default)]
pub(crate) struct Folder {
    /// The real path and the size of each location that a tensor names.
    files: HashMap<String, (PathBuf, u64)>,
}

impl Folder {
    /// Finds and checks the data of every external tensor of the model at `path`.
    pub fn of(model: &mut Model, path: &Path) -> Outcome<Self> {
        let parent = |path: PathBuf| path.parent().unwrap_or(&path).to_owned();
        let named = fs::canonicalize(parent(std::path::absolute(path)?))?;
        // Download caches keep a model and its data as links into one other folder.
        let real = parent(fs::canonicalize(path)?);
        let mut folder = Self::default();
        for tensor in model.tensors_mut().into_iter().filter(|tensor| tensor.is_external()) {
            let location = tensor.entry("location").unwrap_or_default();
            if !folder.files.contains_key(location) {
                let file = find(location, &named, &real)?;
                folder.files.insert(location.into(), file);
            }
            folder.locate(tensor)?;
        }
        Ok(folder)
    }

    pub fn has_files(&self) -> bool {
        !self.files.is_empty()
    }

    pub fn holds(&self, path: &Path) -> bool {
        fs::canonicalize(path).is_ok_and(|path| self.files.values().any(|file| file.0 == path))
    }

    /// The file, offset and length of a tensor's data.
    fn locate(&self, tensor: &Tensor) -> Outcome<(&Path, u64, u64)> {
        let location = tensor.entry("location").unwrap_or_default();
        let range = self.files.get(location).and_then(|(path, size)| {
            let offset = tensor.entry("offset").map_or(Some(0), |text| text.parse().ok())?;
            let rest = size.checked_sub(offset)?;
            let length = match tensor.entry("length") {
                Some(text) => text.parse().ok()?,
                None => tensor.byte_len().map_or(rest, |length| length as u64),
            };
            (length <= rest).then_some((path.as_path(), offset, length))
        });
        range.ok_or_else(|| {
            let name = tensor.name();
            ErrorKind::Malformed(format!("the data of tensor {name:?} is not within {location:?}"))
        })
    }

    fn copy(&self, tensor: &Tensor, to: &mut impl Write) -> Outcome<u64> {
        let (path, offset, length) = self.locate(tensor)?;
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(offset))?;
        if io::copy(&mut file.take(length), to)? != length {
            return Err(ErrorKind::Malformed(format!("{} was cut short", path.display())));
        }
        Ok(length)
    }

    pub fn read(&self, tensor: &Tensor) -> Outcome<Vec<u8>> {
        let mut bytes = Vec::new();
        self.copy(tensor, &mut bytes).map(|_| bytes)
    }

    /// Moves the external tensors and the large initializers into `file`, whose name is `location`.
    pub fn gather(&self, model: &mut Model, mut file: &File, location: &str) -> Outcome {
        let mut end = 0u64;
        let mut store = |tensor: &mut Tensor| -> Outcome {
            let length = match tensor.is_external() {
                true => self.locate(tensor)?.2,
                false => tensor.raw().len() as u64,
            };
            let offset = end.next_multiple_of(if length < PAGE { 64 } else { PAGE });
            file.write_all(&[0; PAGE as usize][..(offset - end) as usize])?;
            if tensor.is_external() {
                self.copy(tensor, &mut file)?;
            } else {
                file.write_all(&tensor.take_raw())?;
            }
            end = offset + length;
            tensor.point_at(location, offset, length);
            Ok(())
        };
        let external = model.tensors_mut().into_iter().filter(|tensor| tensor.is_external());
        external.into_iter().try_for_each(&mut store)?;
        (model.graph.mut_or_insert_default().initializers.iter_mut())
            .filter(|tensor| !tensor.is_external() && tensor.raw().len() >= SMALLEST_EXTERNAL)
            .try_for_each(store)
    }
}

fn find(location: &str, named: &Path, real: &Path) -> Outcome<(PathBuf, u64)> {
    let refusal = |why| ErrorKind::Malformed(format!("external data {location:?} {why}"));
    let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    let outside = || refusal("lies outside the model's folder");
    if !Path::new(location).components().all(descends) {
        return Err(outside());
    }
    let path = fs::canonicalize(named.join(location)).map_err(|error| {
        io::Error::new(error.kind(), format!("external data {location:?}: {error}"))
    })?;
    if !path.starts_with(named) && !path.starts_with(real) {
        return Err(outside());
    }
    let metadata = fs::metadata(&path)?;
    metadata.is_file().then_some((path, metadata.len())).ok_or_else(|| refusal("is not a file"))
}

impl Tensor {
    const EXTERNAL: i32 = 1;

    pub fn is_external(&self) -> bool {
        self.location() == Self::EXTERNAL
    }

    fn entry(&self, key: &str) -> Option<&str> {
        self.external.iter().rfind(|entry| entry.key() == key).map(Entry::value)
    }

    fn point_at(&mut self, location: &str, offset: u64, length: u64) {
        // A checksum is of the whole of the old file.
        let stale = ["location", "offset", "length", "checksum"];
        self.external.retain(|entry| !stale.contains(&entry.key()));
        let values = [location.to_owned(), offset.to_string(), length.to_string()];
        self.external.extend(stale.into_iter().zip(values).map(|(key, value)| Entry {
            key: Some(key.into()),
            value: Some(value),
            ..Entry::default()
        }));
        self.location = Some(Self::EXTERNAL);
    }
}

impl Model {
    /// Every tensor, however deeply nested.
    fn tensors_mut(&mut self) -> Vec<&mut Tensor> {
        let mut tensors = Vec::new();
        let mut graphs: Vec<&mut Graph> = self.graph.as_mut().into_iter().collect();
        let mut sparse: Vec<&mut Sparse> = Vec::new();
        let mut attributes: Vec<&mut Attribute> = Vec::new();
        for function in &mut self.functions {
            attributes.extend(&mut function.defaults);
            attributes.extend(function.nodes.iter_mut().flat_map(|node| &mut node.attributes));
        }
        loop {
            for attribute in attributes.drain(..) {
                tensors.extend(attribute.tensor.as_mut().into_iter().chain(&mut attribute.tensors));
                sparse.extend(attribute.sparse.as_mut().into_iter().chain(&mut attribute.sparses));
                graphs.extend(attribute.graph.as_mut().into_iter().chain(&mut attribute.graphs));
            }
            let Some(graph) = graphs.pop() else { break };
            tensors.extend(&mut graph.initializers);
            sparse.extend(&mut graph.sparse_initializers);
            attributes.extend(graph.nodes.iter_mut().flat_map(|node| &mut node.attributes));
        }
        for sparse in sparse {
            tensors.extend(sparse.values.as_mut().into_iter().chain(sparse.indices.as_mut()));
        }
        tensors
    }
}
