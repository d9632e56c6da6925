//! Shards: files of many chunks, with an index of where each one lies.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use serde_json::{Value, json};

use super::codecs::checksum::Checksum;
use super::codecs::{invalid, unsupported};
use super::json::{lengths, named};
use super::metadata::{SHARDING, bad, bytes_codec, is_big_endian, list};
use crate::error::ErrorKind;
use crate::limits;

/// An offset and a length.
const ENTRY_BYTES: usize = 16;
/// Both numbers of a chunk that is not there.
const ABSENT: u64 = u64::MAX;

#[derive(Debug)]
pub(super) struct Sharding {
    /// The chunks of a shard along each axis.
    pub counts: Vec<usize>,
    /// The index's axes, from the outermost on.
    order: Vec<usize>,
    pub at_start: bool,
    big_endian: bool,
    checksums: Vec<Checksum>,
    encoded_len: u64,
}

/// A shard's index, decoded.
pub(super) struct ShardIndex(Vec<u8>);

impl Sharding {
    /// `order` is how earlier codecs have transposed the shard.
    pub fn read(given: &Value, sides: &[usize], order: &[usize]) -> Result<Self, ErrorKind> {
        let divides = |inner: &Vec<usize>| {
            inner.len() == order.len()
                && order.iter().zip(inner).all(|(&axis, &own)| sides[axis].is_multiple_of(own))
        };
        let inner = lengths(&given["chunk_shape"]).filter(divides);
        let inner = inner.ok_or_else(|| bad("chunk shape in a shard", &given["chunk_shape"]))?;
        let mut counts = sides.to_vec();
        order.iter().zip(inner).for_each(|(&axis, own)| counts[axis] /= own);
        let chunks = counts.iter().fold(1, |all: u64, &count| all.saturating_mul(count as u64));
        limits::check(chunks, "chunks in a shard", limits::ZARR_SHARD_CHUNKS)?;

        let no_index = || bad("codecs of a shard's index", &given["index_codecs"]);
        let (first, rest) = list(&given["index_codecs"]).split_first().ok_or_else(no_index)?;
        if named(first).0 != "bytes" {
            return Err(no_index());
        }
        let checksum = |codec| Checksum::of(codec).ok_or_else(|| unsupported(codec));
        let checksums: Vec<_> = rest.iter().map(checksum).collect::<Result<_, _>>()?;
        let encoded_len = chunks * ENTRY_BYTES as u64 + (checksums.len() * Checksum::BYTES) as u64;
        let at_start = match &given["index_location"] {
            place if place.is_null() || place == "start" || place == "end" => place == "start",
            place => return Err(bad("location of a shard's index", place)),
        };
        let big_endian = is_big_endian(first)?;
        Ok(Self { counts, order: order.to_vec(), at_start, big_endian, checksums, encoded_len })
    }

    /// The codec for shards of these chunks, which have those codecs.
    pub fn codec(sides: &[usize], codecs: Vec<Value>) -> Value {
        let index_codecs = [bytes_codec(false), json!({"name": "crc32c"})];
        json!({"name": SHARDING, "configuration": {
            "chunk_shape": sides, "codecs": codecs, "index_codecs": index_codecs, "index_location": "end",
        }})
    }

    pub fn chunk_sides(&self, shard: &[usize]) -> Vec<usize> {
        shard.iter().zip(&self.counts).map(|(side, count)| side / count).collect()
    }

    /// The shard that holds a chunk, and the chunk's entry in its index.
    pub fn locate(&self, chunk: &[usize]) -> (Vec<usize>, usize) {
        let shard = chunk.iter().zip(&self.counts).map(|(own, count)| own / count).collect();
        let inner =
            |entry, &axis: &usize| entry * self.counts[axis] + chunk[axis] % self.counts[axis];
        (shard, self.order.iter().fold(0, inner))
    }

    /// The bytes of an index in its file.
    pub fn index_len(&self) -> usize {
        self.encoded_len as usize
    }

    pub fn read_index(&self, mut shard: impl Read + Seek, len: u64) -> io::Result<ShardIndex> {
        let rest = len
            .checked_sub(self.encoded_len)
            .ok_or_else(|| invalid("its shard is too short for an index"))?;
        let mut bytes = vec![0; self.index_len()];
        shard.seek(SeekFrom::Start(if self.at_start { 0 } else { rest }))?;
        shard.read_exact(&mut bytes)?;
        for checksum in self.checksums.iter().rev() {
            let covered = checksum.verify(&bytes);
            let covered =
                covered.map_err(|error| invalid(format!("its shard's index: {error}")))?;
            bytes.truncate(covered.end);
            bytes.drain(..covered.start);
        }
        Ok(ShardIndex(bytes))
    }

    /// Where a chunk lies in a shard of `len` bytes, if it is there.
    pub fn find(
        &self,
        index: &ShardIndex,
        entry: usize,
        len: u64,
    ) -> io::Result<Option<Range<u64>>> {
        let read = if self.big_endian { u64::from_be_bytes } else { u64::from_le_bytes };
        let numbers = index.0.as_chunks().0;
        match (read(numbers[2 * entry]), read(numbers[2 * entry + 1])) {
            (ABSENT, ABSENT) => Ok(None),
            (start, own) if start.saturating_add(own) <= len => Ok(Some(start..start + own)),
            _ => Err(invalid("it lies beyond the end of its shard")),
        }
    }

    /// An index without chunks, for a shard of [`Self::codec`].
    pub fn new_index(&self) -> ShardIndex {
        ShardIndex(vec![0xff; self.counts.iter().product::<usize>() * ENTRY_BYTES])
    }

    pub fn encode_index(&self, ShardIndex(mut bytes): ShardIndex) -> io::Result<Vec<u8>> {
        self.checksums.iter().for_each(|checksum| checksum.add_to(&mut bytes));
        Ok(bytes)
    }
}

impl ShardIndex {
    pub fn set(&mut self, entry: usize, start: u64, len: u64) {
        self.0.as_chunks_mut().0[2 * entry..][..2]
            .copy_from_slice(&[start, len].map(u64::to_le_bytes));
    }
}
