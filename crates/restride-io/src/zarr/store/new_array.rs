//! An array that is about to be written: its metadata, and how its chunks are made.

use std::fmt;
use std::sync::Arc;

use restride::{Chain, Order};
use serde_json::{Value, json};

use super::encode::Encoding;
use super::format::{self, ChunkFormat};
use super::json::named;
use super::shard::Sharding;
use super::{choose, conventions, element};
use crate::schedule::{Access, Chunking};
use crate::zarr::{Array, Codec, Names, Outline};
use crate::{Descr, ErrorKind, limits};

pub(crate) struct NewArray {
    pub(super) document: Value,
    pub(super) content: Content,
}

pub(super) enum Content {
    Made(Box<Recipe>),
    /// Strings and the like cannot be rearranged, but their files can be copied.
    Copied(Arc<Array>),
}

pub(super) struct Recipe {
    /// In column-major order, its axes are the array's reversed.
    pub chunking: Chunking,
    pub order: Order,
    pub sharding: Option<Sharding>,
    pub encoding: Encoding,
    codec: Codec,
}

impl NewArray {
    pub fn new(outline: &Outline<'_>) -> Result<Self, ErrorKind> {
        let Outline { descr, shape, order, stored, view, .. } = *outline;
        let source = stored.and_then(|stored| stored.entry.store.as_ref());
        let (Some(data_type), Some(dtype)) = (element::data_type(descr), descr.dtype()) else {
            // A type of version 2 that has no name in version 3 is left without a fill value.
            let whole = source
                .filter(|source| view.is_none() && !source.chunks.document["fill_value"].is_null());
            let source = whole.ok_or_else(|| descr.no_place_in("Zarr"))?;
            let mut document = source.chunks.document.clone();
            document["attributes"] = source.attributes.values.clone().into();
            return Ok(Self { document, content: Content::Copied(source.clone()) });
        };
        limits::check(dtype.size() as u64, "bytes in an element", limits::ZARR_ELEMENT_BYTES)?;
        let source = source.map(|source| &**source);
        let (mut sides, shards) = choose::sides(outline, source, dtype.size())?;
        let bytes = Chain::new(dtype, &sides, Order::C)?.size() * dtype.size();
        let (codec, with_crc) = choose::codec(outline, source);
        let encoding = Encoding::new(codec, with_crc, dtype.size())?;
        let old = source.map(|source| source.chunks.format()).transpose()?;
        let (fill, fill_value) = fill(old, descr).ok_or_else(|| descr.no_place_in("Zarr"))?;

        let reversed =
            (order == Order::F && shape.len() > 1).then(|| format::reversing_codec(shape.len()));
        let packed =
            reversed.into_iter().chain([format::bytes_codec(element::is_big_endian(descr))]);
        let mut codecs: Vec<Value> = packed.chain(encoding.codecs.iter().cloned()).collect();
        let mut sharding = None;
        if let Some(shards) = &shards {
            codecs = vec![Sharding::codec(&sides, codecs)];
            sharding =
                Some(Sharding::read(named(&codecs[0]).1, shards, &Vec::from_iter(0..shape.len()))?);
        }
        let keys = json!({"name": "default", "configuration": {"separator": "/"}});
        let grid = json!(shards.as_ref().unwrap_or(&sides));
        let mut document =
            format::document(&json!(shape), data_type, &grid, keys, fill_value, codecs);
        let mut attributes =
            source.map(|source| source.attributes.values.clone()).unwrap_or_default();
        let is_float =
            |descr: &Descr| descr.dtype().map(|dtype| (dtype.is_float(), dtype.is_complex()));
        if old.is_some_and(|old| is_float(&old.descr) != is_float(descr)) {
            conventions::recode_missing(&mut attributes, dtype);
        }
        document["attributes"] = attributes.into();
        if let Some(names) = names(outline) {
            document["dimension_names"] = json!(names);
        }

        let access = match (&encoding.codecs[..], &sharding) {
            ([], None) => Access::Partial,
            // A shard takes a chunk once its length is known.
            (_, sharding) => {
                let held = if sharding.is_some() { bytes.saturating_mul(2) } else { 0 };
                Access::Whole { workspace: encoding.workspace(bytes).saturating_add(held) }
            }
        };
        let mut shape = shape.to_vec();
        if order == Order::F {
            shape.reverse();
            sides.reverse();
        }
        let recipe = Recipe {
            chunking: Chunking::new(&shape, &sides, fill, access),
            order,
            sharding,
            encoding,
            codec,
        };
        Ok(Self { document, content: Content::Made(recipe.into()) })
    }

    /// There is none if the array's files are copied.
    pub fn chunking(&self) -> Option<&Chunking> {
        if let Content::Made(recipe) = &self.content { Some(&recipe.chunking) } else { None }
    }
}

/// The source's fill value as the new type has it, or else zero.
fn fill(old: Option<&ChunkFormat>, descr: &Descr) -> Option<(Vec<u8>, Value)> {
    let dtype = descr.dtype()?;
    let kept = old.and_then(|old| element::cast(&old.chunking.fill, old.descr.dtype()?, dtype));
    // Readers get what the text says, so a chunk is left out only if it has just those bits.
    let settled = |bytes: Vec<u8>| {
        let value = element::fill_value(&bytes, descr)?;
        Some((element::fill_bytes(&value, descr)?, value))
    };
    kept.and_then(settled).or_else(|| settled(vec![0; dtype.size()]))
}

fn names(outline: &Outline<'_>) -> Option<Names> {
    match outline.view {
        // A scalar's empty list tells xarray that it is a variable.
        Some(view) if !outline.shape.is_empty() => view.dimension_names(),
        _ => outline.stored?.dimension_names().map(|names| names[..outline.shape.len()].to_vec()),
    }
}

impl fmt::Display for NewArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Content::Made(recipe) = &self.content else { return Ok(()) };
        let grid = format::regular_sides(&self.document).unwrap_or_default();
        match &recipe.sharding {
            Some(sharding) => {
                write!(f, "chunks {:?} in shards {grid:?}", sharding.chunk_sides(&grid))?
            }
            None => write!(f, "chunks {grid:?}")?,
        }
        write!(f, ", codec {}", recipe.codec)
    }
}
