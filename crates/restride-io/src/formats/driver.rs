//! What a format provides. A driver knows headers and where elements go, and moves no elements.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::catalog::entry::Entry;
use super::catalog::file::ArrayFile;
use super::catalog::listing::Listing;
use super::codec::ChunkOptions;
use super::contents::Contents;
use super::output::{Capabilities, OutputArray};
use crate::error::{Error, ErrorKind, Result};
use crate::job::Job;
use crate::store::lock::FolderLock;
use crate::store::output::{Output, OutputKind};
use crate::store::pending::{IfExists, PendingFile, folder_for, sync};
use crate::store::remote::stage::{Stage, check_absent, upload};
use crate::store::remote::{Revision, Url, When};
use crate::store::storage::Storage;

/// A format in one file has `has_signature` and `list`, and one in a folder the five after those.
pub(crate) trait Driver: Sync {
    fn capabilities(&self) -> Capabilities;

    /// Checks that the format can hold the arrays, and lays them out. It writes nothing yet.
    fn writer<'a>(&self, request: &'a SaveRequest<'a>) -> Result<Box<dyn Writer + 'a>>;

    /// Refuses to put a join of this format's arrays into a file that keeps no attributes, if the
    /// numbers of its parts mean different things.
    fn check_join(&self, _view: &restride::AnyView<'_>) -> Result<(), ErrorKind> {
        Ok(())
    }

    /// Whether a file that starts so is of this format, whatever its name.
    fn has_signature(&self, _start: &[u8]) -> bool {
        false
    }

    /// Whether a file of this length, with this format's extension and no signature, may be one.
    fn may_start_with(&self, _start: &[u8], _len: u64) -> bool {
        false
    }

    /// Reads the headers of a file of this length, unless so much memory cannot hold them.
    fn list(&self, _file: &dyn Storage, _len: u64, _memory: usize) -> Result<Listing, ErrorKind> {
        Err(ErrorKind::UnknownFormat)
    }

    /// Likewise for a folder, whose path is absolute and without links.
    fn list_folder(&self, _folder: &Path, _memory: usize) -> Result<Listing, ErrorKind> {
        Err(ErrorKind::UnknownFormat)
    }

    /// Likewise for what is at a URL, if that is of this format. It may list `only` one array.
    fn list_url(
        &self,
        _url: &Url,
        _only: Option<&str>,
        _memory: usize,
    ) -> Result<Option<Listing>, ErrorKind> {
        Ok(None)
    }

    /// What a folder says of itself, without its arrays.
    fn list_root(&self, folder: &Path) -> Result<Listing, ErrorKind> {
        self.list_folder(folder, usize::MAX)
    }

    /// One array of a folder, found without listing the others.
    fn find(&self, _folder: &Path, _name: Option<&str>) -> Option<Entry> {
        None
    }

    /// The paths of what a folder holds beside its arrays and their metadata.
    fn side_files(&self, _file: &ArrayFile) -> Result<Vec<PathBuf>, ErrorKind> {
        Ok(Vec::new())
    }
}

/// A file that is to be written.
pub(crate) struct SaveRequest<'a> {
    pub path: &'a Path,
    pub if_exists: IfExists,
    pub contents: &'a Contents<'a>,
    /// One for each item of the contents.
    pub arrays: &'a [OutputArray<'a>],
    /// The name that the caller gave a lone array.
    pub name: Option<&'a str>,
    pub chunking: &'a ChunkOptions,
    pub compress: Option<bool>,
    pub max_shard_size: Option<u64>,
    pub memory: usize,
    /// If set, the file at `path` is replaced only while this holds.
    pub precondition: Option<Precondition<'a>>,
    /// If set, the output is a URL, for which `path` stands.
    pub stage: Option<&'a Stage>,
}

/// That no other writer has replaced a file since it was read.
#[derive(Clone, Copy)]
pub(crate) enum Precondition<'a> {
    Local(&'a dyn Fn() -> bool),
    /// The object that was there, if one was.
    Remote(Option<&'a Revision>),
}

/// Writes the elements of the array with some number to an output of its [`Writer::destination`].
pub(crate) type CopyArray<'a> = dyn Fn(usize, Output<'_>, &mut Job<'_>) -> Result<()> + 'a;

/// Syncs what has been written, and gives it its name. It says false if the precondition failed.
/// Dropping it removes what has been written.
pub(crate) type Publish<'a> = Box<dyn FnOnce(&mut Job<'_>) -> Result<bool> + 'a>;

/// A file that has been laid out. Arrays go by their numbers in the request.
pub(crate) trait Writer {
    /// Where an array's elements go. There is none if the writer copies it without decoding it.
    fn destination(&self, array: usize) -> Option<OutputKind<'_>>;

    /// The bytes of an array that the writer handles itself, and reports as progress.
    fn own_work(&self, _array: usize) -> u64 {
        0
    }

    /// How an array is stored, to follow its type and shape in an explanation.
    fn describe(&self, _array: usize) -> String {
        String::new()
    }

    /// The attributes that are left out because the parts of a join differ in them.
    fn conflicts(&self) -> Vec<String> {
        Vec::new()
    }

    /// The folder that the output at this path will lie in.
    fn folder(&self, path: &Path) -> io::Result<PathBuf> {
        folder_for(path)
    }

    fn write(&self, copy: &CopyArray<'_>, job: &mut Job<'_>) -> Result<Publish<'_>>;
}

impl SaveRequest<'_> {
    /// Does something for each array, and names the array in a failure.
    pub fn for_each<T>(
        &self,
        mut each: impl FnMut(&OutputArray<'_>) -> Result<T, ErrorKind>,
    ) -> Result<Vec<T>> {
        let names = self.contents.items.iter().map(|(name, _)| name.as_deref());
        let named = |(array, name)| each(array).map_err(|kind| self.fault(kind).in_array(name));
        self.arrays.iter().zip(names).map(named).collect()
    }

    pub fn fault(&self, kind: impl Into<ErrorKind>) -> Error {
        kind.into().at(self.path)
    }

    /// [`Writer::write`] for a format in one file, whose bytes `fill` writes.
    pub fn write_file(&self, fill: impl FnOnce(&File) -> Result<()>) -> Result<Publish<'_>> {
        let failed = |kind: ErrorKind| self.fault(kind);
        if let Some(stage) = self.stage {
            return self.write_object(stage, fill);
        }
        let pending = PendingFile::create(self.path, self.if_exists).map_err(failed)?;
        fill(pending.file())?;
        Ok(Box::new(move |job| {
            sync(pending.file()).map_err(|error| self.fault(error))?;
            job.finish()?;
            let lock = self.precondition.map(|_| FolderLock::acquire(pending.folder(), job));
            let _lock = lock.transpose().map_err(failed)?;
            if matches!(self.precondition, Some(Precondition::Local(holds)) if !holds()) {
                return Ok(false);
            }
            pending.commit().map(|()| true).map_err(failed)
        }))
    }

    fn write_object<'s>(
        &'s self,
        stage: &'s Stage,
        fill: impl FnOnce(&File) -> Result<()>,
    ) -> Result<Publish<'s>> {
        let when = match (self.precondition, self.if_exists) {
            (Some(Precondition::Remote(old)), _) => old.map_or(When::Absent, When::Still),
            (_, IfExists::Replace) => When::Always,
            (_, IfExists::Fail) => {
                check_absent(&stage.url).map(|()| When::Absent).map_err(|kind| self.fault(kind))?
            }
        };
        let file = File::options().read(true).write(true).create_new(true).open(self.path);
        fill(&file.map_err(|error| self.fault(error))?)?;
        Ok(Box::new(move |job| {
            job.finish()?;
            match upload((self.path, &stage.url), when, &mut || job.advance(0)) {
                Err(ErrorKind::Exists) if self.precondition.is_some() => Ok(false),
                outcome => outcome.map(|()| true).map_err(|kind| self.fault(kind)),
            }
        }))
    }
}

/// The writer of a file that is a header, and then arrays end to end.
pub(crate) struct FlatWriter<'a> {
    pub request: &'a SaveRequest<'a>,
    pub header: Vec<u8>,
    /// The numbers of the arrays, in the file's order.
    pub order: Vec<usize>,
}

impl Writer for FlatWriter<'_> {
    fn destination(&self, _: usize) -> Option<OutputKind<'_>> {
        Some(OutputKind::File)
    }

    fn write(&self, copy: &CopyArray<'_>, job: &mut Job<'_>) -> Result<Publish<'_>> {
        self.request.write_file(|file| self.fill(file, copy, job))
    }
}

impl FlatWriter<'_> {
    /// Writes it all to an empty file.
    pub fn fill(&self, mut file: &File, copy: &CopyArray<'_>, job: &mut Job<'_>) -> Result<()> {
        file.write_all(&self.header).map_err(|error| job.fault(error))?;
        let mut offset = self.header.len() as u64;
        for &array in &self.order {
            copy(array, Output::File { file, offset }, job)?;
            offset += self.request.arrays[array].byte_len;
        }
        Ok(())
    }
}
