//! The folder of a checkpoint, as `transformers` and `huggingface_hub` have it: `model.safetensors`, or
//! shards and an index, in JSON, that names the shard of each tensor.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};

use crate::error::{ErrorKind, Quoted};
use crate::limits;
use crate::store::cursor::read_up_to;
use crate::store::storage::Storage;

const EXTENSION: &str = ".safetensors";
const INDEX: &str = ".safetensors.index.json";
const STEM: &str = "model";
/// What to try in a folder that cannot be listed.
pub(crate) const USUAL_STARTS: [&str; 2] = ["model.safetensors", "model.safetensors.index.json"];

/// The shard of each tensor, as a path within the index's folder.
pub(crate) type WeightMap = BTreeMap<String, String>;

/// Whether a path is named as an index is. That of a variant ends in `.index.fp16.json`.
pub(crate) fn is_index(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.contains(".safetensors.index.") && name.ends_with(".json")
}

/// Whether a file is named as a shard is: `model-00001-of-00003.safetensors`. Gives the `model`.
fn stem_of_shard(name: &str) -> Option<&str> {
    let (start, count) = name.strip_suffix(EXTENSION)?.rsplit_once("-of-")?;
    let (stem, number) = start.rsplit_once('-')?;
    [number, count].iter().all(|text| text.parse::<u32>().is_ok()).then_some(stem)
}

fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().into_string().ok()));
    let mut names: Vec<String> =
        names.filter_map(io::Result::transpose).collect::<io::Result<_>>()?;
    names.sort_unstable();
    Ok(names)
}

/// The file from which a folder's checkpoint is read: an index, or its one .safetensors file.
pub(crate) fn start_in(folder: &Path) -> Result<Option<PathBuf>, ErrorKind> {
    Ok(start_among(names_in(folder)?)?.map(|name| folder.join(name)))
}

/// Likewise, among the names in a folder.
pub(crate) fn start_among(mut names: Vec<String>) -> Result<Option<String>, ErrorKind> {
    // macOS leaves files such as `._model.safetensors` on foreign file systems.
    names.retain(|name| !name.starts_with('.'));
    let such = |rule: &dyn Fn(&str) -> bool| Vec::from_iter(names.iter().filter(|it| rule(it)));
    let is_whole = |name: &str| name.ends_with(EXTENSION) && stem_of_shard(name).is_none();
    let choices = [
        such(&|name| name.strip_prefix(STEM) == Some(EXTENSION)),
        such(&|name| name.strip_prefix(STEM) == Some(INDEX)),
        such(&|name| is_index(name.as_ref())),
    ];
    let (shards, wholes) = (such(&|name| stem_of_shard(name).is_some()), such(&is_whole));
    let pickles = such(&|name| name.starts_with("pytorch_model") && name.ends_with(".bin"));
    let reason = match (choices.iter().find(|it| !it.is_empty()), &shards[..], &wholes[..]) {
        (None, [shard, ..], _) => format!("it has the shard {}, and no index", Quoted(shard)),
        (None, [], []) => match pickles.first() {
            Some(pickle) => return Ok(Some((*pickle).clone())),
            None => return Ok(None),
        },
        (found, ..) => match &found.unwrap_or(&wholes)[..] {
            [only] => return Ok(Some((*only).clone())),
            many => format!(
                "it has both {} and {}: name the one to read",
                Quoted(many[0]),
                Quoted(many[1])
            ),
        },
    };
    Err(ErrorKind::Unsupported(reason))
}

/// Reads an index. None of its shards' paths leads out of its folder, unless by a link that is there.
pub(crate) fn read(file: &dyn Storage) -> Result<WeightMap, ErrorKind> {
    limits::check(file.size()?, "bytes of index", limits::SAFETENSORS_HEADER_BYTES)?;
    let bytes = read_up_to(file, 0, limits::SAFETENSORS_HEADER_BYTES)?;
    let malformed =
        |reason: &dyn std::fmt::Display| ErrorKind::Malformed(format!("bad index: {reason:.400}"));
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let mut index: Value = serde_json::from_slice(text).map_err(|error| malformed(&error))?;
    let map = index.get_mut("weight_map").ok_or_else(|| malformed(&"it has no weight_map"))?;
    let map: WeightMap =
        serde_json::from_value(map.take()).map_err(|error| malformed(&error.to_string()))?;
    limits::check(map.len() as u64, "arrays", limits::ARRAYS)?;
    let stays = |part: Component<'_>| matches!(part, Component::Normal(_) | Component::CurDir);
    match map.values().find(|shard| shard.is_empty() || !Path::new(shard).components().all(stays)) {
        Some(shard) => {
            Err(malformed(&format!("the shard {} is not in the index's folder", Quoted(shard))))
        }
        None => Ok(map),
    }
}

/// The text of an index. `bytes` are those of all the tensors.
pub(crate) fn text(map: &BTreeMap<&str, &str>, bytes: u64) -> String {
    format!("{:#}\n", json!({"metadata": {"total_size": bytes}, "weight_map": map}))
}

/// Where a checkpoint is written.
pub(crate) struct Place {
    pub folder: PathBuf,
    pub index: String,
    stem: String,
}

impl Place {
    /// The path is the folder, or the index in it. `inputs` are the files that the tensors are read from.
    /// If they are all in that folder, its checkpoint keeps its name.
    pub fn new(path: &Path, inputs: &[&Path]) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let is_inside = |input: &&Path| {
            let folders = [input.parent().unwrap_or(input), &path].map(Path::canonicalize);
            matches!(folders, [Ok(own), Ok(target)] if own == target)
        };
        let start = if is_index(&path) {
            Some(path.clone())
        } else if !inputs.is_empty() && inputs.iter().all(is_inside) {
            start_in(&path).ok().flatten()
        } else {
            None
        };
        let named = start.as_deref().and_then(|start| {
            let name = start.file_name()?.to_str()?;
            let (stem, index) = match name.split_once(".safetensors.index") {
                Some((stem, end)) => (format!("{stem}{}", end.strip_suffix(".json")?), name.into()),
                None => name
                    .strip_suffix(EXTENSION)
                    .map(|stem| (stem.into(), format!("{stem}{INDEX}")))?,
            };
            Some(Self { folder: start.parent()?.into(), index, stem })
        });
        Ok(named.unwrap_or_else(|| Self {
            folder: path,
            index: format!("{STEM}{INDEX}"),
            stem: STEM.into(),
        }))
    }

    /// The name of a shard, counted from 0. The only one needs no index.
    pub fn shard(&self, number: usize, count: usize) -> String {
        match count {
            1 => format!("{}{EXTENSION}", self.stem),
            _ => format!("{}-{:05}-of-{count:05}{EXTENSION}", self.stem, number + 1),
        }
    }

    /// The files that the checkpoint now in the folder may have. Those that readers start from come first.
    pub fn old_files(&self) -> io::Result<Vec<String>> {
        let index = self.folder.join(&self.index);
        let listed = index.is_file().then(|| read(&File::open(index).ok()?).ok()).flatten();
        let listed: BTreeSet<_> = listed
            .iter()
            .flat_map(|map| map.values().map(|it| it.trim_start_matches("./")))
            .collect();
        // A damaged index must not take other kinds of file with it, or those of other folders.
        let mut shards = names_in(&self.folder)?;
        shards.retain(|name| name.ends_with(EXTENSION) && *name != self.shard(0, 1));
        shards.retain(|name| listed.contains(&**name) || stem_of_shard(name) == Some(&self.stem));
        Ok([vec![self.index.clone(), self.shard(0, 1)], shards].concat())
    }
}
