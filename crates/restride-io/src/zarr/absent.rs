//! Stands in for the stores in a build without them. No value of these types can exist.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use restride::DType;

use super::dataset::Member;
use super::{Array, Outline, Root, Version};
use crate::job::Job;
use crate::number::Number;
use crate::open::{Entry, Listing};
use crate::pending::IfExists;
use crate::schedule::{ChunkSink, ChunkSource, Chunking};
use crate::{ArrayFile, ErrorKind, Result, StoredArray};

fn absent<T>() -> Result<T, ErrorKind> {
    let reason = "Zarr stores need the Cargo feature `zarr`, which this build lacks";
    Err(ErrorKind::Unsupported(reason.to_owned()))
}

pub(crate) fn list(_: &Path, _: usize) -> Result<Listing, ErrorKind> {
    absent()
}

pub(crate) fn list_root(_: &Path) -> Result<Listing, ErrorKind> {
    absent()
}

pub(crate) fn find(_: &Path, _: Option<&str>) -> Option<Entry> {
    None
}

pub(crate) fn markers(array: &Array, _: DType) -> Option<Vec<Number>> {
    match array.chunks {}
}

pub(crate) fn side_files(_: &ArrayFile) -> Result<Vec<PathBuf>, ErrorKind> {
    Ok(Vec::new())
}

#[derive(Debug)]
pub(crate) enum Chunks {}

impl Chunks {
    pub fn chunking(&self) -> Result<&Chunking, ErrorKind> {
        match *self {}
    }

    pub fn is_compressed(&self) -> bool {
        match *self {}
    }

    pub fn read(
        &self,
        _: &crate::StoredArray,
        _: impl FnOnce(&dyn ChunkSource) -> Result<()>,
    ) -> Result<()> {
        match *self {}
    }
}

pub(crate) enum NewArray {}

impl NewArray {
    pub fn new(_: &Outline<'_>) -> Result<Self, ErrorKind> {
        absent()
    }

    pub fn chunking(&self) -> Option<&Chunking> {
        match *self {}
    }
}

impl std::fmt::Display for NewArray {
    fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {}
    }
}

pub(crate) struct StorePlan<'a>(Infallible, PhantomData<&'a ()>);

impl<'a> StorePlan<'a> {
    pub fn new<'s>(
        _: &Path,
        _: Root<'a>,
        _: IfExists,
        _: Vec<&str>,
        _: impl Iterator<Item = &'s StoredArray>,
    ) -> Result<Self, ErrorKind> {
        absent()
    }

    pub fn version(&self) -> Version {
        match self.0 {}
    }

    pub fn describe(
        &mut self,
        _: &[Member<'_>],
        _: &BTreeMap<String, String>,
    ) -> Result<(), ErrorKind> {
        match self.0 {}
    }

    pub fn folder(&self) -> &Path {
        match self.0 {}
    }

    pub fn create(&self, _: &[Member<'_>], _: &mut Job<'_>) -> Result<NewStore, ErrorKind> {
        match self.0 {}
    }
}

pub(crate) enum NewStore {}

impl NewStore {
    pub fn add(
        &mut self,
        _: &str,
        _: &NewArray,
        _: &mut Job<'_>,
        _: impl FnOnce(&dyn ChunkSink, &mut Job<'_>) -> Result<()>,
    ) -> Result<()> {
        match *self {}
    }

    pub fn commit(self, _: &mut Job<'_>) -> Result<()> {
        match self {}
    }
}
