//! Opening a sharded checkpoint as one file.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use crate::budget;
use crate::error::{ErrorKind, Quoted};
use crate::format::Format;
use crate::formats::catalog::file::ArrayFile;
use crate::formats::catalog::listing::{Headers, Listing, Opened};
use crate::formats::safetensors::index::{self, WeightMap};
use crate::store::input::InputFile;
use crate::store::lock::is_at;
use crate::store::stamp::Stamp;

/// Opens every shard of the index at `path`, and checks that the two agree. Messages call it all `name`.
pub(super) fn open(
    [path, name]: [&Path; 2],
    memory: usize,
    open_shard: impl Fn(&Path) -> Result<Arc<Opened>, ErrorKind>,
) -> Result<ArrayFile, ErrorKind> {
    let file = Arc::new(File::open(path)?);
    let (stamp, map) = (Stamp::of(&file)?, index::read(&*file)?);
    let opened = shards(&map).into_iter().map(|shard| open_shard(&path.with_file_name(shard)));
    let names = [name, &std::path::absolute(name)?];
    let input = InputFile::new(names, (file.clone(), false), stamp, None);
    let opened = of_shards(&map, opened, input, memory);
    // A writer takes the index away before it touches a shard.
    if is_at(&file, path) { opened } else { Err(ErrorKind::Changed) }
}

/// The shards that an index names, in order.
pub(super) fn shards(map: &WeightMap) -> Vec<&str> {
    BTreeSet::from_iter(map.values().map(String::as_str)).into_iter().collect()
}

/// The checkpoint of those shards, if they agree with the index.
pub(super) fn of_shards(
    map: &WeightMap,
    opened: impl IntoIterator<Item = Result<Arc<Opened>, ErrorKind>>,
    input: InputFile,
    memory: usize,
) -> Result<ArrayFile, ErrorKind> {
    let mut listed = BTreeMap::<&str, Vec<&str>>::new();
    map.iter().for_each(|(array, shard)| listed.entry(shard).or_default().push(array));
    let (mut all, mut owners) = (Listing::default(), HashMap::with_capacity(map.len()));
    listed.into_iter().zip(opened).try_for_each(|((shard, arrays), own)| {
        let part = format!("shard {}", Quoted(shard));
        let malformed = |reason: String| Err(ErrorKind::Malformed(reason).within(&part));
        let own = own.map_err(|kind| match kind {
            ErrorKind::Io(error) => io::Error::new(error.kind(), format!("{part}: {error}")).into(),
            kind => kind.within(&part),
        })?;
        if own.format != Format::Safetensors {
            return malformed("it is not a .safetensors file".into());
        }
        if let Some(array) = arrays.iter().find(|array| own.entries.find(Some(array)).is_err()) {
            return malformed(format!("it lacks {}, which the index puts there", Quoted(array)));
        }
        for entry in own.entries.all() {
            let array = entry.name.as_deref().unwrap_or_default();
            if map.get(array).is_none_or(|home| home != shard) {
                return malformed(format!(
                    "it has {}, which the index does not put there",
                    Quoted(array)
                ));
            }
            owners.insert(array.to_owned(), own.clone());
            all.entries.push((**entry).clone());
        }
        for (key, text) in &own.metadata {
            all.metadata.entry(key.clone()).or_insert_with(|| text.clone());
        }
        all.footprint += own.footprint;
        budget::left(memory, all.footprint).map(drop)
    })?;
    let file = Arc::new(Opened::new(input, Headers::new(Format::Safetensors, all)?.into()));
    let entries = file.entries.clone();
    Ok(ArrayFile { file, entries, shards: owners.into(), arrays: Arc::default(), dtype: None })
}
