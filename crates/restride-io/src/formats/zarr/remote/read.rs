//! The chunks of an array at a URL. Each takes one request, and a shard one more for its index.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use super::nodes;
use crate::error::ErrorKind;
use crate::formats::catalog::chunked::Version;
use crate::formats::zarr::codecs::invalid;
use crate::formats::zarr::decode::Decoder;
use crate::formats::zarr::format::{ChunkFormat, Keys};
use crate::formats::zarr::json::{self, Node, lengths};
use crate::formats::zarr::metadata::regular_sides;
use crate::formats::zarr::node;
use crate::formats::zarr::read::{KEPT_INDEXES, ZarrChunks};
use crate::formats::zarr::shard::{ShardIndex, Sharding};
use crate::job::Job;
use crate::schedule::grid::Grid;
use crate::store::chunks::{Access, ChunkReader, ChunkSource, Chunking, Readers};
use crate::store::failure::Failure;
use crate::store::remote::{REQUESTS, RequestError, Revision, Span, Url, if_there, side_by_side};
use crate::store::stamp::digest;

/// A chunk that is not encoded is fetched whole up to this size, and beyond it by ranges.
const LARGEST_WHOLE: usize = 64 << 20;
/// The most objects whose versions one read keeps, to notice a change if it comes back to them.
const KEPT_REVISIONS: usize = 1 << 18;

/// Where an array is.
#[derive(Debug)]
pub(in crate::formats::zarr) struct Served {
    pub url: Url,
    /// That of its metadata, unless that came from a consolidated copy.
    pub revision: Option<Revision>,
    /// How it is read. There is none if it cannot be.
    pub chunking: Option<Chunking>,
}

impl Served {
    pub fn new(url: Url, revision: Option<Revision>, format: Option<&ChunkFormat>) -> Self {
        let chunking = format.map(|ChunkFormat { chunking, .. }| {
            let access = match chunking.access {
                Access::Whole { workspace } => {
                    Access::Whole { workspace: workspace.saturating_add(chunking.bytes()) }
                }
                _ if chunking.bytes() <= LARGEST_WHOLE => {
                    Access::Whole { workspace: chunking.bytes() }
                }
                partial => partial,
            };
            Chunking { access, readers: Readers::Many, ..chunking.clone() }
        });
        Self { url, revision, chunking }
    }

    /// Whether the array is still the one that was opened. Metadata that has been written again as it
    /// was belongs to a new array.
    pub fn is_unchanged(&self, array: &ZarrChunks) -> Result<bool, ErrorKind> {
        let name = if array.version == Version::Two { ".zarray" } else { "zarr.json" };
        let Some((bytes, now)) = nodes::file(&self.url.join(name))? else { return Ok(false) };
        if let Some(old) = self.revision.as_ref().filter(|old| now.has_bytes_of(old)) {
            return Ok(self.url.is_http() || now == *old);
        }
        let attributes = Some(json::Object::new());
        let node = Node { file: name, document: json::parse(&bytes, name)?, attributes };
        Ok(array.has_only_grown(node::split(&array.folder, node)?.0))
    }

    /// Copies the chunks as they are, and with them the metadata if that is wanted.
    pub fn copy_files(
        &self,
        (array, with_metadata): (&ZarrChunks, bool),
        to: &Path,
        job: &mut Job<'_>,
    ) -> Result<(), ErrorKind> {
        let grid = lengths(&array.document["shape"]).zip(regular_sides(&array.document));
        let (shape, sides) = grid.ok_or_else(|| array.format().expect_err("it has no grid"))?;
        let keys = Keys::of(&array.document["chunk_key_encoding"])?;
        let counts = Vec::from_iter(shape.iter().zip(sides).map(|(len, side)| len.div_ceil(side)));
        let positions = (!counts.contains(&0)).then(|| Grid::of_elements(&counts).windows());
        let chunks = positions.into_iter().flatten();
        let chunks = chunks.map(|own| keys.key(&Vec::from_iter(own.iter().map(|it| it.start))));
        let metadata = ["zarr.json", ".zarray", ".zattrs"].into_iter().filter(|_| with_metadata);
        let mut names = chunks.chain(metadata.map(str::to_owned)).peekable();
        let copy = |name: String| {
            let Some((bytes, _)) = if_there(self.url.join(&name).get(Span::All, u64::MAX))? else {
                return Ok(());
            };
            fs::create_dir_all(to.join(&name).parent().unwrap_or(to))?;
            Ok::<_, ErrorKind>(fs::write(to.join(name), bytes)?)
        };
        while names.peek().is_some() {
            let batch = names.by_ref().take(16 * REQUESTS).collect();
            side_by_side((batch, REQUESTS / 4), &mut || job.advance(0), copy)?;
        }
        Ok(())
    }
}

/// A shard's index and its length. There are none if the shard is not there.
type Index = Option<(ShardIndex, u64)>;
/// It is locked while its index is fetched.
type Slot = Mutex<Option<Arc<Index>>>;

/// What the threads of one copy share.
pub(in crate::formats::zarr) struct ChunkObjects<'a> {
    url: &'a Url,
    format: &'a ChunkFormat,
    chunking: &'a Chunking,
    /// By a digest of the key. An object that is not there has none.
    revisions: Mutex<HashMap<u64, Option<u64>>>,
    indexes: Mutex<HashMap<String, Arc<Slot>>>,
}

impl<'a> ChunkObjects<'a> {
    pub fn new(served: &'a Served, format: &'a ChunkFormat) -> Self {
        let chunking = served.chunking.as_ref().expect("an array with a format has one");
        Self {
            url: &served.url,
            format,
            chunking,
            revisions: <_>::default(),
            indexes: <_>::default(),
        }
    }

    /// Fetches up to `most` bytes of an object, and gives its length if it is there.
    fn get(
        &self,
        key: &str,
        (span, most): (Span, u64),
        bytes: &mut Vec<u8>,
    ) -> io::Result<Option<u64>> {
        let found = if_there(self.url.join(key).get_into(span, most, bytes))?;
        let now = found
            .as_ref()
            .map(|own| digest((own.len, &own.tag, own.tag.is_none().then_some(own.modified))));
        let mut seen = self.revisions.lock().unwrap_or_else(PoisonError::into_inner);
        if seen.len() == KEPT_REVISIONS {
            seen.clear();
        }
        match *seen.entry(digest(key)).or_insert(now) == now {
            true => Ok(found.map(|revision| revision.len)),
            false => Err(RequestError::changed()),
        }
    }

    fn index(&self, sharding: &Sharding, key: &str) -> io::Result<Arc<Index>> {
        let mut kept = self.indexes.lock().unwrap_or_else(PoisonError::into_inner);
        if !kept.contains_key(key) && kept.len() * (sharding.index_len() + 256) > KEPT_INDEXES {
            kept.clear();
        }
        let slot = kept.entry(key.to_owned()).or_default().clone();
        drop(kept);
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(index) = &*slot {
            return Ok(index.clone());
        }
        let (len, mut bytes) = (sharding.index_len() as u64, Vec::new());
        let span = if sharding.at_start { Span::Range(0..len) } else { Span::Last(len) };
        let index = self.get(key, (span, len), &mut bytes)?.map(|all| {
            let own = bytes.len() as u64;
            io::Result::Ok((sharding.read_index(io::Cursor::new(bytes), own)?, all))
        });
        Ok(slot.insert(index.transpose()?.into()).clone())
    }
}

impl ChunkSource for ChunkObjects<'_> {
    fn chunking(&self) -> &Chunking {
        self.chunking
    }

    fn reader(&self) -> Box<dyn ChunkReader + '_> {
        Box::new(Reader { source: self, encoded: Vec::new(), decoder: Decoder::default() })
    }
}

struct Reader<'a> {
    source: &'a ChunkObjects<'a>,
    encoded: Vec<u8>,
    decoder: Decoder,
}

impl Reader<'_> {
    fn fetch(&mut self, chunk: &[usize], at: u64, bytes: &mut [u8]) -> io::Result<bool> {
        let ChunkFormat { chunking, keys, sharding, decoding, .. } = self.source.format;
        let (position, entry) =
            sharding.as_ref().map_or((chunk.to_vec(), 0), |all| all.locate(chunk));
        let (key, mut extent) = (keys.key(&position), None);
        if let Some(sharding) = sharding {
            let Some((index, len)) = &*self.source.index(sharding, &key)? else { return Ok(false) };
            let Some(own) = sharding.find(index, entry, *len)? else { return Ok(false) };
            extent = Some(own);
        }
        let (start, wanted) = (extent.as_ref().map_or(0, |own| own.start) + at, bytes.len() as u64);
        let span = match &extent {
            _ if !self.source.chunking.is_whole() => Span::Range(start..start + wanted),
            Some(own) if own.is_empty() => return Err(invalid("it is empty")),
            Some(own) => Span::Range(own.clone()),
            None => Span::All,
        };
        // No codec makes a chunk so much larger.
        let most = wanted.saturating_mul(16).saturating_add(1 << 20);
        let Some(len) = self.source.get(&key, (span, most), &mut self.encoded)? else {
            return Ok(false);
        };
        let (has, needs) = (extent.map_or(len, |own| own.end - own.start), chunking.bytes() as u64);
        if chunking.is_whole() {
            decoding.decode(&self.encoded[..], has, &mut self.decoder, bytes)?;
        } else if has == needs && self.encoded.len() == bytes.len() {
            bytes.copy_from_slice(&self.encoded);
        } else {
            return Err(invalid(format!("it has {has} bytes, and its elements take {needs}")));
        }
        Ok(true)
    }
}

impl ChunkReader for Reader<'_> {
    fn read(&mut self, chunk: &[usize], at: usize, bytes: &mut [u8]) -> Result<bool, Failure> {
        self.fetch(chunk, at as u64, bytes)
            .map_err(|error| self.source.format.failure(chunk, error))
    }
}
