//! Opening a sharded checkpoint as one file.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use crate::budget;
use crate::error::{ErrorKind, Quoted};
use crate::format::Format;
use crate::formats::catalog::file::ArrayFile;
use crate::formats::catalog::listing::{Headers, Listing, Opened};
use crate::formats::safetensors::index;
use crate::store::input::InputFile;
use crate::store::lock::is_at;
use crate::store::stamp::Stamp;

/// Opens every shard of the index at `path`, and checks that the two agree. Messages call it all `name`.
pub(super) fn open(
    [path, name]: [&Path; 2],
    memory: usize,
    open_shard: impl Fn(&Path) -> Result<Arc<Opened>, ErrorKind>,
) -> Result<ArrayFile, ErrorKind> {
    let file = File::open(path)?;
    let (stamp, map) = (Stamp::of(&file)?, index::read(&file)?);
    let mut listed = BTreeMap::<&str, Vec<&str>>::new();
    map.iter().for_each(|(array, shard)| listed.entry(shard).or_default().push(array));

    let (mut all, mut owners) = (Listing::default(), HashMap::with_capacity(map.len()));
    let opened = listed.into_iter().try_for_each(|(shard, arrays)| {
        let part = format!("shard {}", Quoted(shard));
        let malformed = |reason: String| Err(ErrorKind::Malformed(reason).within(&part));
        let own = open_shard(&path.with_file_name(shard)).map_err(|kind| match kind {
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
    });
    // A writer takes the index away before it touches a shard.
    if !is_at(&file, path) {
        return Err(ErrorKind::Changed);
    }
    opened?;
    let input = InputFile::new([name, &std::path::absolute(name)?], (file, false), stamp, None);
    let file = Arc::new(Opened::new(input, Headers::new(Format::Safetensors, all)?.into()));
    let entries = file.entries.clone();
    Ok(ArrayFile { file, entries, shards: owners.into(), arrays: Arc::default(), dtype: None })
}
