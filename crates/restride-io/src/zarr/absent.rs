//! Stands in for the stores in a build without them. No value of these types can exist.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use super::{Outline, Root};
use crate::job::Job;
use crate::open::Listing;
use crate::pending::IfExists;
use crate::schedule::{ChunkSink, ChunkSource, Chunking};
use crate::{ErrorKind, Result};

fn absent<T>() -> Result<T, ErrorKind> {
    let reason = "Zarr stores need the Cargo feature `zarr`, which this build lacks";
    Err(ErrorKind::Unsupported(reason.to_owned()))
}

pub(crate) fn list(_: &Path, _: usize) -> Result<(File, Listing), ErrorKind> {
    absent()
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

pub(crate) enum NewStore {}

impl NewStore {
    pub fn check<'a>(_: impl Iterator<Item = &'a str>) -> Result<(), ErrorKind> {
        absent()
    }

    pub fn create(
        _: &Path,
        _: IfExists,
        _: Root<'_>,
        _: &BTreeMap<String, String>,
    ) -> Result<Self, ErrorKind> {
        absent()
    }

    pub fn folder(&self) -> &Path {
        match *self {}
    }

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
