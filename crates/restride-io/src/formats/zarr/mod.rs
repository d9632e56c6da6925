//! Zarr stores, of versions 2 and 3.
//!
//! | file | job |
//! |---|---|
//! | `json`, `node`, `list` | finding a store's arrays and groups |
//! | `metadata`, `version2`, `element`, `format` | what an array's metadata means |
//! | `read`, `versions`, `decode`, `codecs`, `shard` | its chunks, for the scheduler |
//! | `spec`, `choose`, `new_array`, `downgrade` | the chunks, codec and metadata of a new array |
//! | `conventions` | the attributes that follow its steps |
//! | `write`, `encode` | its chunks, from the scheduler |
//! | `plan`, `membership`, `replace` | where a new store goes, and whether it may |
//! | `new_store`, `documents`, `side_files` | its nodes, their metadata, and its other files |
//! | `pending` | a folder that appears only when it is complete |
//! | `remote` | stores at a URL |
//!
//! The `zarrs` crate checks metadata, and knows fill values and codecs. Its codecs return a new
//! vector of whatever size the data asks for, so chunks are decoded without it, mostly
//! straight into the scheduler's buffers.

mod choose;
mod codecs;
mod conventions;
mod decode;
mod documents;
mod downgrade;
mod element;
mod encode;
mod format;
mod json;
mod labels;
mod library;
mod list;
mod membership;
mod metadata;
mod new_array;
mod new_store;
mod node;
mod pending;
mod plan;
mod read;
mod remote;
mod replace;
mod shard;
mod side_files;
mod spec;
mod version2;
mod versions;
mod write;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use self::new_array::NewArray;
use self::plan::{Root, StorePlan};
use self::remote::mirror::Mirror;
use self::remote::upload::Upload;
use self::spec::ArraySpec;
use self::write::SendFile;
use super::catalog::entry::Entry;
use super::catalog::file::ArrayFile;
use super::catalog::listing::Listing;
use super::dataset::{Member, Relations};
use super::driver::{CopyArray, Driver, Publish, SaveRequest, Writer};
use super::output::{Capabilities, OutputArray};
use crate::error::{ErrorKind, Result};
use crate::job::Job;
use crate::store::output::{Output, OutputKind};
use crate::store::remote::Url;

pub(crate) struct Zarr;

impl Driver for Zarr {
    fn capabilities(&self) -> Capabilities {
        Capabilities { compresses: true, is_chunked: true, ..Capabilities::default() }
    }

    fn list_folder(&self, folder: &Path, memory: usize) -> Result<Listing, ErrorKind> {
        list::list(folder, memory)
    }

    fn list_url(
        &self,
        url: &Url,
        only: Option<&str>,
        memory: usize,
    ) -> Result<Option<Listing>, ErrorKind> {
        remote::nodes::list(url, only, memory)
    }

    fn list_root(&self, folder: &Path) -> Result<Listing, ErrorKind> {
        list::list_root(folder)
    }

    fn find(&self, folder: &Path, name: Option<&str>) -> Option<Entry> {
        list::find(folder, name)
    }

    fn check_join(&self, view: &restride::AnyView<'_>) -> Result<(), ErrorKind> {
        conventions::join::check_meanings(view)
    }

    fn side_files(&self, file: &ArrayFile) -> Result<Vec<PathBuf>, ErrorKind> {
        side_files::side_files(file)
    }

    fn writer<'a>(&self, request: &'a SaveRequest<'a>) -> Result<Box<dyn Writer + 'a>> {
        let (contents, failed) = (request.contents, |kind: ErrorKind| request.fault(kind));
        let root = match (contents.lone(), request.name) {
            (Some(_), None) => Root::Array,
            (Some(_), Some(name)) => Root::Holding(name),
            (None, _) => Root::Group(contents.whole.as_ref()),
        };
        let names = request.arrays.iter().map(|array| array.name).collect();
        let sources = request.arrays.iter().flat_map(OutputArray::inputs);
        let name = request.name.filter(|_| contents.lone().is_some());
        let mirror = request.stage.map(|stage| {
            plan::check_names(name.as_slice(), true)?;
            Mirror::new(stage, name, request.if_exists)
        });
        let mirror = mirror.transpose().map_err(failed)?;
        let parsed = |(path, text): (&String, &String)| Ok((path.clone(), json::attributes(text)?));
        let given =
            contents.attributes.iter().map(parsed).collect::<Result<_, _>>().map_err(failed)?;
        let asked = (request.if_exists, request.chunking.zarr_format);
        let mut plan =
            StorePlan::new(request.path, root, asked, given, names, sources).map_err(failed)?;
        let sided = request.arrays.iter().filter(|array| spec::takes_sides(array, request));
        let ranks = sided.map(|array| array.shape.len()).collect();
        let arrays = request.for_each(|array| {
            NewArray::new(&ArraySpec::new(array, request, (plan.version(), &ranks)))
        })?;
        let members: Vec<_> = request.arrays.iter().map(OutputArray::as_member).collect();
        spec::check_named_sides(request.chunking, &members).map_err(failed)?;
        let relations = contents.group().map(Relations::of);
        relations
            .iter()
            .try_for_each(|all| all.check_aligned(&members, contents.moved.as_ref()))
            .map_err(failed)?;
        // An array that is taken out of a group has attributes of its own.
        let is_taken_out = contents.lone().is_some()
            && request.arrays[0].inputs().iter().any(|array| array.file.groups.is_some());
        let none = BTreeMap::new();
        plan.describe(&members, if is_taken_out { &none } else { &contents.metadata })
            .map_err(failed)?;
        relations.iter().try_for_each(|all| all.check_datasets(&members)).map_err(failed)?;
        Ok(Box::new(StoreWriter { plan, members, arrays, mirror }))
    }
}

struct StoreWriter<'a> {
    plan: StorePlan<'a>,
    members: Vec<Member<'a>>,
    arrays: Vec<NewArray>,
    mirror: Option<Mirror<'a>>,
}

impl Writer for StoreWriter<'_> {
    fn destination(&self, array: usize) -> Option<OutputKind<'_>> {
        self.arrays[array].chunking().map(OutputKind::Chunks)
    }

    fn describe(&self, array: usize) -> String {
        format!(", {}", self.arrays[array])
    }

    fn conflicts(&self) -> Vec<String> {
        self.arrays.iter().flat_map(|array| array.conflicts.clone()).collect()
    }

    fn folder(&self, _: &Path) -> io::Result<PathBuf> {
        Ok(self.plan.folder().to_owned())
    }

    fn write(&self, copy: &CopyArray<'_>, job: &mut Job<'_>) -> Result<Publish<'_>> {
        let mut store = self.plan.create(&self.members, job).map_err(|kind| job.fault(kind))?;
        let upload = self.mirror.as_ref().map(Upload::begin).transpose();
        let upload = upload.map_err(|kind| job.fault(kind))?;
        let mut add_all = |send: Option<&SendFile<'_>>| {
            let mut all = self.members.iter().zip(&self.arrays).enumerate();
            all.try_for_each(|(number, (member, array))| {
                store.add(member.name, array, job, send, |sink, job| {
                    copy(number, Output::Chunks(sink), job)
                })
            })
        };
        match upload.as_ref().filter(|upload| upload.streams()) {
            Some(upload) => {
                upload.sending(|send| add_all(Some(send))).map_err(|kind| job.fault(kind))??
            }
            None => add_all(None)?,
        }
        Ok(Box::new(move |job| store.commit(upload, job).map(|()| true)))
    }
}
