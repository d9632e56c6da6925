//! Writing a checkpoint as a folder of shards.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::index::{self, Place};
use super::shard;
use crate::error::{ErrorKind, Result};
use crate::formats::catalog::parts::files_of;
use crate::formats::driver::{CopyArray, FlatWriter, Publish, SaveRequest, Writer};
use crate::job::Job;
use crate::limits::SAFETENSORS_HEADER_BYTES;
use crate::store::file_set::FileSet;
use crate::store::output::OutputKind;
use crate::store::pending::{IfExists, folder_of};
use crate::store::remote::stage::{Stage, upload};
use crate::store::remote::{Span, When};

pub(super) struct Shards<'a> {
    request: &'a SaveRequest<'a>,
    place: Place,
    /// Each with its file's name.
    shards: Vec<(String, FlatWriter<'a>)>,
    /// The number of each array's shard.
    homes: Vec<usize>,
}

impl<'a> Shards<'a> {
    pub fn new(request: &'a SaveRequest<'a>, most_bytes: u64) -> Result<Self> {
        let inputs = files_of(request.arrays.iter().flat_map(|array| array.inputs()));
        let inputs = Vec::from_iter(inputs.iter().map(|file| &*file.input.absolute));
        let place = Place::new(request.path, &inputs).map_err(|error| request.fault(error))?;
        let groups = split(request.arrays.iter().map(|array| array.byte_len), most_bytes);
        // Some releases of `transformers` refuse a file that does not name its framework.
        let mut metadata = request.contents.metadata.clone();
        metadata.entry("format".into()).or_insert_with(|| "pt".into());
        let (mut shards, mut homes) = (Vec::new(), vec![0; request.arrays.len()]);
        for (number, group) in groups.iter().enumerate() {
            group.iter().for_each(|&array| homes[array] = number);
            shards.push((
                place.shard(number, groups.len()),
                shard(request, group.clone(), &metadata)?,
            ));
        }
        Ok(Self { request, place, shards, homes })
    }

    fn index(&self) -> String {
        let arrays = self.request.arrays.iter().zip(&self.homes);
        let map: BTreeMap<_, _> =
            arrays.map(|(array, &home)| (array.name, &*self.shards[home].0)).collect();
        index::text(&map, self.request.arrays.iter().map(|array| array.byte_len).sum())
    }

    /// Puts the folder's index in a stage, and an empty file for each of its .safetensors files.
    fn mirror(&self, stage: &Stage) -> Result<(), ErrorKind> {
        let folder = stage.url_of(&self.place.folder);
        for (name, _) in folder.client()?.list(&folder, false)?.objects {
            let url = folder.join(&name);
            if name == self.place.index {
                stage.mirror(&url, &url.get(Span::All, SAFETENSORS_HEADER_BYTES)?.0)?;
            } else if name.ends_with(".safetensors") {
                stage.mirror(&url, &[])?;
            }
        }
        Ok(())
    }

    /// Uploads the shards and then the index, in place of the `old` files. The old index goes first.
    fn upload(&self, stage: &Stage, old: &[String], job: &mut Job<'_>) -> Result<(), ErrorKind> {
        let folder = stage.url_of(&self.place.folder);
        let (client, index) = (folder.client()?, &self.place.index);
        let names = self.shards.iter().map(|(name, _)| name);
        let new = Vec::from_iter(names.chain(Some(index).filter(|_| self.shards.len() > 1)));
        let when = if old.is_empty() { When::Absent } else { When::Always };
        let mut sent = Vec::new();
        let mut replace = || {
            client.delete(old.iter().filter(|&name| name == index).map(|it| folder.join(it)))?;
            for name in &new {
                let url = folder.join(name);
                upload((&self.place.folder.join(name), &url), when, &mut || job.advance(0))?;
                sent.push(url);
            }
            let retired = old.iter().filter(|name| !new.contains(name));
            Ok::<_, ErrorKind>(client.delete(retired.map(|name| folder.join(name)))?)
        };
        replace().map_err(|kind| {
            if old.is_empty() {
                _ = client.delete(sent);
                return kind;
            }
            stage.keep();
            let kept = self.place.folder.display();
            io::Error::other(format!(
                "{kind}; the old checkpoint may be gone, and the new one is in {kept}"
            ))
            .into()
        })
    }

    /// The files that must make way, or an error if they may not.
    fn retired(&self) -> Result<Vec<String>, ErrorKind> {
        let mut old = self.place.old_files()?;
        old.retain(|name| self.place.folder.join(name).symlink_metadata().is_ok());
        match self.request.if_exists {
            IfExists::Fail if !old.is_empty() => Err(ErrorKind::Exists),
            _ => Ok(old),
        }
    }
}

/// The numbers of the arrays in each shard, by the rule of `huggingface_hub`: arrays fill a shard in their
/// order, and one that is too large has its own. There is a shard even for no arrays.
fn split(sizes: impl Iterator<Item = u64>, most: u64) -> Vec<Vec<usize>> {
    let (mut shards, mut open, mut held) = (Vec::new(), Vec::new(), 0u64);
    for (number, size) in sizes.enumerate() {
        if size > most {
            shards.push(vec![number]);
            continue;
        }
        if held.saturating_add(size) > most {
            shards.push(std::mem::take(&mut open));
            held = 0;
        }
        open.push(number);
        held += size;
    }
    if !open.is_empty() || shards.is_empty() {
        shards.push(open);
    }
    shards
}

impl Writer for Shards<'_> {
    fn destination(&self, _: usize) -> Option<OutputKind<'_>> {
        Some(OutputKind::File)
    }

    fn describe(&self, array: usize) -> String {
        format!(", in {}", self.shards[self.homes[array]].0)
    }

    fn folder(&self, _: &Path) -> io::Result<PathBuf> {
        let own = &self.place.folder;
        Ok(if own.is_dir() { own } else { folder_of(own) }.into())
    }

    fn write(&self, copy: &CopyArray<'_>, job: &mut Job<'_>) -> Result<Publish<'_>> {
        let failed = |kind: ErrorKind| self.request.fault(kind);
        let mirrored = self.request.stage.map(|stage| self.mirror(stage));
        mirrored.transpose().map_err(failed)?;
        let mut files = FileSet::create(&self.place.folder).map_err(failed)?;
        // This only spares the work. It is asked again under the folder's lock.
        let old = self.retired().map_err(failed)?;
        files.take_access_of(
            old.iter().map(|name| self.place.folder.join(name)).rfind(|it| it.is_file()),
        );
        for (name, shard) in &self.shards {
            shard.fill(files.add(name).map_err(failed)?, copy, job)?;
        }
        if self.shards.len() > 1 {
            let mut file = files.add(&self.place.index).map_err(failed)?;
            file.write_all(self.index().as_bytes()).map_err(|error| failed(error.into()))?;
        }
        Ok(Box::new(move |job| {
            files.sync(job).map_err(failed)?;
            job.finish()?;
            files.commit(job, || self.retired()).map_err(failed)?;
            let uploaded = self.request.stage.map(|stage| self.upload(stage, &old, job));
            uploaded.transpose().map(|_| true).map_err(failed)
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arrays_fill_shards_in_their_order() {
        let of = |sizes: &[u64]| split(sizes.iter().copied(), 10);
        assert_eq!(of(&[6, 4, 1, 30, 9, 1]), [vec![0, 1], vec![3], vec![2, 4], vec![5]]);
        assert_eq!(of(&[30]), [[0]]);
        assert_eq!(of(&[]), [[0; 0]]);
    }
}
