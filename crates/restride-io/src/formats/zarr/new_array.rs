//! An array that is about to be written: its metadata, and how its chunks are made.

use std::fmt;
use std::sync::Arc;

use restride::{AnyView, Chain, Constant, DType, DynView, DynViewMut, Order, Pad};
use serde_json::{Value, json};

use super::conventions::{DIMENSIONS, join, markers, values};
use super::encode::Encoding;
use super::format::{ChunkFormat, Keys};
use super::json::{Object, named};
use super::shard::Sharding;
use super::spec::ArraySpec;
use super::{choose, downgrade, element, metadata};
use crate::error::ErrorKind;
use crate::formats::catalog::chunked::{ChunkedArray, Version};
use crate::formats::catalog::stored::StoredArray;
use crate::formats::codec::Codec;
use crate::formats::descr::Descr;
use crate::formats::missing::{Guard, Markers};
use crate::limits;
use crate::store::chunks::{Access, Chunking};

pub(crate) struct NewArray {
    pub(super) document: Value,
    pub(super) content: Content,
    /// The attributes that are left out because the parts of a join differ in them.
    pub(super) conflicts: Vec<String>,
}

pub(super) enum Content {
    Made(Box<ChunkLayout>),
    /// The chunks of an array that cannot be decoded are copied, under metadata of another version.
    Chunks(Arc<ChunkedArray>),
    /// Likewise, and its metadata files are copied too.
    Files(Arc<ChunkedArray>),
}

pub(super) struct ChunkLayout {
    /// In column-major order, its axes are the array's reversed.
    pub chunking: Chunking,
    pub order: Order,
    pub keys: Keys,
    pub sharding: Option<Sharding>,
    pub encoding: Encoding,
    /// Without a fill value, which only version 2 can lack, every chunk must be written.
    pub has_fill_value: bool,
    codec: Codec,
    sides: (Vec<usize>, Option<Vec<usize>>),
}

/// Whether an array's chunks can be decoded and encoded again.
fn can_be_made(stored: &StoredArray, source: &ChunkedArray) -> bool {
    source.zarr().format().is_ok() && element::data_type(stored.descr()).is_some()
}

/// Strings of any length have the same chunks in both versions.
fn is_text(source: &ChunkedArray) -> bool {
    source.zarr().document["data_type"] == "string"
}

/// Whether an array can only be copied as it is, and is of version 2.
pub(super) fn needs_version_2(stored: &StoredArray) -> bool {
    stored.store().is_some_and(|source| {
        !can_be_made(stored, source) && !is_text(source) && source.zarr().version == Version::Two
    })
}

impl NewArray {
    pub(super) fn new(spec: &ArraySpec<'_>) -> Result<Self, ErrorKind> {
        let ArraySpec { descr, shape, order, stored, version, .. } = *spec;
        let source = stored.and_then(|stored| stored.entry.store.as_ref());
        if let Some((stored, source)) = stored.zip(source)
            && spec.array.is_unchanged()
            && !can_be_made(stored, source)
        {
            if spec.array.item.labels.as_ref().is_some_and(|own| own.needs_a_store()) {
                let reason =
                    "it can only be copied as it is, with no other attributes or fill value";
                return Err(ErrorKind::Unsupported(reason.to_owned()));
            }
            return Self::copied(source, version);
        }
        let no_place = || descr.no_place_in("Zarr");
        let (data_type, dtype) =
            element::data_type(descr).zip(descr.dtype()).ok_or_else(no_place)?;
        limits::check(dtype.size() as u64, "bytes in an element", limits::ZARR_ELEMENT_BYTES)?;
        let source = source.map(|source| &**source);
        let (sides, shards) = choose::sides(spec, source, dtype.size())?;
        let bytes = Chain::new(dtype, &sides, Order::C)?.size() * dtype.size();
        let (codec, with_crc) = choose::codec(spec, source);
        let encoding = Encoding::new(codec, with_crc, dtype.size())?;

        let guard = spec
            .array
            .file_view
            .as_ref()
            .map(|view| Guard::new(&view.chain, source, Markers::Declared));
        let (mut attributes, conflicts) = match spec.array.join() {
            Some(view) => join::attributes(view, spec.array.inputs(), spec.names.is_some())?,
            None => (attributes(spec, source, guard.as_ref())?, Vec::new()),
        };
        let labels = spec.array.item.labels.as_deref();
        if let Some(text) = labels.and_then(|labels| labels.attributes.as_deref()) {
            let mut given = super::json::attributes(text)?;
            let marker = given.get(markers::MISSING).and_then(|own| markers::missing(own, dtype));
            given.extend(marker.map(|marker| (markers::MISSING.to_owned(), marker)));
            attributes.extend(given);
        }
        if labels.is_some_and(|labels| labels.names.is_some())
            && attributes.contains_key(DIMENSIONS)
        {
            match spec.names.as_ref().filter(|names| names.iter().all(Option::is_some)) {
                Some(names) => attributes.insert(DIMENSIONS.to_owned(), json!(names)),
                None if spec.names.is_some() => attributes.shift_remove(DIMENSIONS),
                None => None,
            };
        }
        let old = source.map(|source| source.zarr().format()).transpose()?;
        let mut fill = followed_fill(guard.as_ref(), old, dtype);
        if source.is_none() && version == Version::Three {
            // Chunks in which all is missing then take no room.
            fill = markers::fill_marker(&mut attributes.clone(), dtype);
        }
        let mut has_fill_value = true;
        if version == Version::Two {
            let own = downgrade::fill(spec, source, &mut attributes, fill.take());
            (has_fill_value, fill) = (own.is_some(), own);
        }
        if let Some(given) = labels.and_then(|labels| labels.fill.as_ref()) {
            let given = element_of(given, dtype)?;
            let is_marked = version == Version::Two && spec.names.is_some() && has_fill_value;
            if is_marked && !dtype.is_opaque() && fill.as_ref().is_some_and(|own| *own != given) {
                let reason = "in Zarr version 2 the fill value marks missing elements, so it cannot \
                              differ from the attribute _FillValue";
                return Err(ErrorKind::Unsupported(reason.to_owned()));
            }
            (has_fill_value, fill) = (true, Some(given));
        }
        let (fill, fill_value) = settled(fill, descr, dtype).ok_or_else(no_place)?;

        let reversed =
            (order == Order::F && shape.len() > 1).then(|| metadata::reversing_codec(shape.len()));
        let packed =
            reversed.into_iter().chain([metadata::bytes_codec(element::is_big_endian(descr))]);
        let mut codecs: Vec<Value> = packed.chain(encoding.codecs.iter().cloned()).collect();
        let mut sharding = None;
        if let Some(shards) = &shards {
            codecs = vec![Sharding::codec(&sides, codecs)];
            sharding =
                Some(Sharding::read(named(&codecs[0]).1, shards, &Vec::from_iter(0..shape.len()))?);
        }
        let keys = if version == Version::Two { "v2" } else { "default" };
        let keys = json!({"name": keys, "configuration": {"separator": "/"}});
        let grid = json!(shards.as_ref().unwrap_or(&sides));
        let fill_value = if has_fill_value { fill_value } else { Value::Null };
        let mut document =
            metadata::document(&json!(shape), data_type, &grid, keys.clone(), fill_value, codecs);
        document["attributes"] = attributes.into();
        if let Some(names) = &spec.names {
            document["dimension_names"] = json!(names);
        }
        if version == Version::Two {
            document = downgrade::document(&document, descr, source)?;
        }

        let access = match (&encoding.codecs[..], &sharding) {
            ([], None) => Access::Partial,
            // A shard takes a chunk once its length is known.
            (_, sharding) => {
                let held = if sharding.is_some() { bytes.saturating_mul(2) } else { 0 };
                Access::Whole { workspace: encoding.workspace(bytes).saturating_add(held) }
            }
        };
        let (mut walked_shape, mut walked_sides) = (shape.to_vec(), sides.clone());
        if order == Order::F {
            walked_shape.reverse();
            walked_sides.reverse();
        }
        let layout = ChunkLayout {
            chunking: Chunking::new(&walked_shape, &walked_sides, fill, access),
            order,
            keys: Keys::of(&keys)?,
            sharding,
            encoding,
            has_fill_value,
            codec,
            sides: (sides, shards),
        };
        Ok(Self { document, content: Content::Made(layout.into()), conflicts })
    }

    fn copied(source: &Arc<ChunkedArray>, version: Version) -> Result<Self, ErrorKind> {
        let mut document = source.zarr().document.clone();
        // Metadata that cannot be read has no version to suit.
        let content = if document.is_null() || source.zarr().version == version {
            Content::Files(source.clone())
        } else if version == Version::Three && is_text(source) {
            document["attributes"] = source.attributes.values.clone().into();
            Content::Chunks(source.clone())
        } else {
            let reason = "it can only be copied as it is, to a group of its own version of Zarr";
            return Err(ErrorKind::Unsupported(reason.to_owned()));
        };
        Ok(Self { document, content, conflicts: Vec::new() })
    }

    /// There is none if the array's files are copied.
    pub fn chunking(&self) -> Option<&Chunking> {
        if let Content::Made(layout) = &self.content { Some(&layout.chunking) } else { None }
    }
}

/// The source's attributes, made true of the new array.
fn attributes(
    spec: &ArraySpec<'_>,
    source: Option<&ChunkedArray>,
    guard: Option<&Guard>,
) -> Result<Object, ErrorKind> {
    let mut attributes = source.map(|source| source.attributes.values.clone()).unwrap_or_default();
    if let Some((view, guard)) = spec.array.file_view.as_ref().zip(guard) {
        values::follow_values(&mut attributes, &view.chain, guard.marked)?;
        // Some writers of version 3 name the axes as version 2 does, or in both ways.
        let old = attributes.get(DIMENSIONS).and_then(Value::as_array);
        if let Some(old) = old.filter(|old| old.len() == view.stored.shape().len()) {
            let name = |origin: &Option<usize>| Some(old[(*origin)?].clone());
            match view.likely_origins().iter().map(name).collect() {
                Some(new) => attributes.insert(DIMENSIONS.to_owned(), new),
                None => attributes.shift_remove(DIMENSIONS),
            };
        }
    }
    Ok(attributes)
}

/// What the steps make of the source's fill value, so that what was never written stays so.
fn followed_fill(
    guard: Option<&Guard>,
    old: Option<&ChunkFormat>,
    dtype: DType,
) -> Option<Vec<u8>> {
    let (fill, from) = (&old?.chunking.fill, old?.descr.dtype()?);
    let made = guard.and_then(|guard| guard.element(fill));
    made.or_else(|| element::cast(fill, from, dtype))
}

/// A constant as an element of this type, by the rules for the margin of a pad.
fn element_of(value: &Constant, dtype: DType) -> restride::Result<Vec<u8>> {
    let (none, mut bytes) = (Chain::new(dtype, [0], Order::C)?, vec![0; dtype.size()]);
    let margin =
        AnyView::from(DynView::new(&[], none)?).pad([[1, 0]], Pad::Constant(value.clone()));
    margin?.copy_into(&mut DynViewMut::new(&mut bytes, Chain::new(dtype, [1], Order::C)?)?)?;
    Ok(bytes)
}

/// The bytes and the text of a fill value, or else of zero. Readers get what the text says, so a
/// chunk is left out only if it has just those bits.
fn settled(fill: Option<Vec<u8>>, descr: &Descr, dtype: DType) -> Option<(Vec<u8>, Value)> {
    let settle = |bytes: Vec<u8>| {
        let value = element::fill_value(&bytes, descr)?;
        Some((element::fill_bytes(&value, descr)?, value))
    };
    fill.and_then(settle).or_else(|| settle(vec![0; dtype.size()]))
}

impl fmt::Display for NewArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Content::Made(layout) = &self.content else { return Ok(()) };
        write!(f, "chunks {:?}", layout.sides.0)?;
        if let Some(shards) = &layout.sides.1 {
            write!(f, " in shards {shards:?}")?;
        }
        write!(f, ", codec {}", layout.codec)
    }
}
