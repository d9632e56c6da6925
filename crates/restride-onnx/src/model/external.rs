//! Tensors whose data lies in other files, beside the model.

use std::collections::{HashMap, HashSet};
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
    /// The initializers that the model holds itself. They stay there, since a runtime's shape
    /// inference may need their values, and reads no external data.
    inline: HashSet<String>,
}

impl Folder {
    /// Finds and checks the data of every external tensor of the model at `path`.
    pub fn of(model: &mut Model, path: &Path) -> Outcome<Self> {
        let (named, real) = folders_of(path)?;
        let mut folder = Self::default();
        for tensor in model.external_tensors() {
            let location = tensor.file_name();
            if !folder.files.contains_key(location) {
                let file = find(location, &named, &real)?;
                folder.files.insert(location.into(), file);
            }
            folder.locate(tensor)?;
        }
        let inline = model.graph.initializers.iter().filter(|tensor| !tensor.is_external());
        folder.inline = inline.map(|tensor| tensor.name().into()).collect();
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
        let (name, location) = (tensor.name(), tensor.file_name());
        let outside = || {
            ErrorKind::Malformed(format!("the data of tensor {name:?} is not within {location:?}"))
        };
        let number =
            |key| tensor.entry(key).map_or(Ok(0), str::parse::<u64>).map_err(|_| outside());
        // To onnxruntime, a length of 0 is one that is left out.
        let length = match (number("length")?, tensor.raw_len().map(|length| length as u64)) {
            (0, None) => {
                return Err(ErrorKind::Unsupported(format!(
                    "the external data of tensor {name:?} has no length, and none follows from \
                     element type {} and shape {:?}; load and save the model with onnx to add it",
                    tensor.element(),
                    tensor.dims
                )));
            }
            (0, Some(length)) | (length, None) => length,
            (stated, Some(length)) if stated == length => length,
            (stated, Some(length)) => {
                return Err(ErrorKind::Malformed(format!(
                    "tensor {name:?} has {stated} bytes of external data, but its type and shape \
                     need {length}"
                )));
            }
        };
        let (offset, (path, size)) =
            (number("offset")?, self.files.get(location).ok_or_else(outside)?);
        let fits = size.checked_sub(offset).is_some_and(|rest| length <= rest);
        fits.then_some((path.as_path(), offset, length)).ok_or_else(outside)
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

    /// Moves the external tensors and the large new initializers into `file`, named `location`.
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
        model.external_tensors().try_for_each(&mut store)?;
        (model.graph.mut_or_insert_default().initializers.iter_mut())
            .filter(|tensor| !tensor.is_external() && !self.inline.contains(tensor.name()))
            .filter(|tensor| tensor.raw().len() >= SMALLEST_EXTERNAL)
            .try_for_each(store)
    }
}

/// The folder in which a model is named, and the one that holds it. They differ if it is a link.
pub(super) fn folders_of(model: &Path) -> io::Result<(PathBuf, PathBuf)> {
    let parent = |path: &Path| fs::canonicalize(path.parent().unwrap_or(path));
    Ok((parent(&std::path::absolute(model)?)?, parent(&end_of_links(model)?)?))
}

/// Where a path leads, even if no file is there yet.
pub(super) fn end_of_links(path: &Path) -> io::Result<PathBuf> {
    /// Linux follows no more links than this, so a loop ends in its error when the path is opened.
    const MOST_LINKS: usize = 40;
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let Ok(next) = fs::read_link(&path) else { break };
        path.pop();
        path.push(next);
    }
    Ok(path)
}

fn find(location: &str, named: &Path, real: &Path) -> Outcome<(PathBuf, u64)> {
    let refusal = |why| ErrorKind::Malformed(format!("external data {location:?} {why}"));
    let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    let outside = || refusal("lies outside the model's folder");
    if !Path::new(location).components().all(descends) {
        return Err(outside());
    }
    // Download caches keep a model and its data as links into one other folder.
    let path = fs::canonicalize(named.join(location));
    let path = path.or_else(|_| fs::canonicalize(real.join(location))).map_err(|error| {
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

    /// The file that holds the data, relative to the model's folder.
    pub(super) fn file_name(&self) -> &str {
        self.entry("location").unwrap_or_default()
    }

    fn point_at(&mut self, location: &str, offset: u64, length: u64) {
        let keys = ["location", "offset", "length"];
        // These describe the old file. onnxruntime's `prepacked_0` and so on hold offsets into it.
        let is_stale = |key: &str| {
            keys.contains(&key)
                || matches!(key, "checksum" | "basepath")
                || key.starts_with("prepacked")
        };
        self.external.retain(|entry| !is_stale(entry.key()));
        let values = [location.to_owned(), offset.to_string(), length.to_string()];
        self.external.extend(keys.into_iter().zip(values).map(|(key, value)| Entry {
            key: Some(key.into()),
            value: Some(value),
            ..Entry::default()
        }));
        self.location = Some(Self::EXTERNAL);
    }
}

impl Model {
    /// Every tensor with external data, however deeply nested.
    pub(super) fn external_tensors(&mut self) -> impl Iterator<Item = &mut Tensor> {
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
        tensors.into_iter().filter(|tensor| tensor.is_external())
    }
}
