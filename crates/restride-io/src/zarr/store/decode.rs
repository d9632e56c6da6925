//! From a chunk's bytes in its file to its elements.

use std::borrow::Cow;
use std::io::{self, BufReader, Read};

use restride::{Chain, DType, DynView, DynViewMut, Index, Order};
use serde_json::Value;
use zarrs::array::BytesRepresentation;
use zstd::zstd_safe::DCtx;

use super::decompress::Compressor;
use super::format::{SHARDING, bad, list, unknown, unusable};
use super::json::named;
use super::library::{self, BytesCodec};
use super::shard::Sharding;
use crate::ErrorKind;
use crate::schedule::Access;

/// Compressed bytes go to and from a file by this much, which stays in a second-level cache.
pub(super) const STREAMED: usize = 256 << 10;

#[derive(Debug)]
pub(super) struct Decoding {
    content: Content,
    /// The codecs on bytes that follow, in the order of encoding.
    layers: Vec<Layer>,
}

#[derive(Debug)]
enum Content {
    /// Packed elements, and the compressor that comes right after them.
    Packed(Option<Compressor>),
    Shard(Box<Shard>),
}

#[derive(Debug)]
enum Layer {
    /// With the most bytes that it can have been given.
    Compressor(Compressor, usize),
    /// A checksum or a shuffle, whose output is no longer than its input.
    Other(BytesCodec),
}

/// A shard that is decoded as a whole, since it is compressed so or holds shards itself.
#[derive(Debug)]
struct Shard {
    sharding: Sharding,
    sides: Vec<usize>,
    fill: Vec<u8>,
    inner: Decoding,
}

/// What a thread keeps from chunk to chunk.
#[derive(Default)]
pub(super) struct Decoder {
    encoded: Vec<u8>,
    zstd: Option<DCtx<'static>>,
}

impl Decoding {
    /// For chunks of these sides, whose bytes can be counted. `fill` is one element.
    pub fn new(codecs: &[Value], sides: &[usize], fill: &[u8]) -> Result<Self, ErrorKind> {
        let (first, mut rest) = codecs.split_first().ok_or_else(|| unusable(codecs))?;
        let mut most = sides.iter().product::<usize>() * fill.len();
        let content = match named(first) {
            ("bytes" | "endian", _) => {
                let compressor = rest.first().and_then(Compressor::of);
                if compressor.is_some() {
                    (rest, most) = (&rest[1..], most_compressed(most));
                }
                Content::Packed(compressor)
            }
            (SHARDING, given) => {
                let sharding = Sharding::read(given, sides, &Vec::from_iter(0..sides.len()))?;
                let inner = Self::new(list(&given["codecs"]), &sharding.chunk_sides(sides), fill)?;
                most = most_encoded(most);
                Content::Shard(
                    Shard { sharding, sides: sides.into(), fill: fill.into(), inner }.into(),
                )
            }
            ("", _) => return Err(bad("codec", first)),
            // Codecs that compute elements need not round as the writer's library does.
            (other, _) => return Err(unknown("codec", other)),
        };
        let layer = |codec| {
            let given = most;
            most = most_compressed(most);
            let compressor = Compressor::of(codec).map(|known| Layer::Compressor(known, given));
            compressor.or_else(|| library::bytes_codec(codec).map(Layer::Other))
        };
        let layers: Option<_> = rest.iter().map(layer).collect();
        Ok(Self { content, layers: layers.ok_or_else(|| unusable(rest))? })
    }

    /// For chunks of so many bytes.
    pub fn access(&self, bytes: usize) -> Access {
        let copies = match (&self.content, self.layers.len()) {
            (Content::Packed(None), 0) => return Access::Partial,
            (Content::Packed(compressor), 0) => usize::from(*compressor == Some(Compressor::Blosc)),
            (Content::Packed(_), layers) => 1 + layers.min(2),
            (Content::Shard(_), 0) => 4,
            (Content::Shard(_), _) => 7,
        };
        // A decompressor's own state takes less than the bytes that are streamed to it.
        Access::Whole {
            workspace: bytes.saturating_mul(copies).saturating_add(2 * STREAMED.min(bytes)),
        }
    }

    /// Decodes `len` bytes, which must fill `decoded` exactly. Bad data is never an error of the
    /// operating system.
    pub fn decode(
        &self,
        mut file: impl Read,
        len: u64,
        decoder: &mut Decoder,
        decoded: &mut [u8],
    ) -> io::Result<()> {
        let Decoder { encoded, zstd } = decoder;
        if let (Content::Packed(Some(compressor)), []) = (&self.content, &self.layers[..])
            && *compressor != Compressor::Blosc
        {
            let file = BufReader::with_capacity(STREAMED.min(len as usize).max(1), file);
            return check_len(compressor.decode(file, zstd, decoded)?, decoded);
        }
        if len > most_encoded(decoded.len()) as u64 {
            return Err(invalid(format!("it has {len} bytes, far more than its elements")));
        }
        encoded.reserve_exact((len as usize).saturating_sub(encoded.len()));
        encoded.resize(len as usize, 0);
        file.read_exact(encoded)?;
        self.decode_bytes(encoded, zstd, decoded)
    }

    fn decode_bytes(
        &self,
        encoded: &[u8],
        zstd: &mut Option<DCtx<'static>>,
        decoded: &mut [u8],
    ) -> io::Result<()> {
        let mut bytes = Cow::Borrowed(encoded);
        for layer in self.layers.iter().rev() {
            bytes = match layer {
                // A shuffle would divide their length by whatever width the metadata states.
                _ if bytes.is_empty() => return Err(invalid("it is cut short")),
                Layer::Compressor(compressor, most) => {
                    let mut inner = vec![0; *most];
                    let len = compressor.decode(&bytes[..], zstd, &mut inner)?;
                    inner.truncate(len);
                    inner.into()
                }
                Layer::Other(codec) => {
                    let size = BytesRepresentation::UnboundedSize;
                    codec.decode(bytes, &size, library::options()?).map_err(invalid)?
                }
            };
        }
        match &self.content {
            Content::Packed(Some(compressor)) => {
                check_len(compressor.decode(&bytes[..], zstd, decoded)?, decoded)
            }
            Content::Packed(None) => {
                check_len(bytes.len(), decoded).map(|()| decoded.copy_from_slice(&bytes))
            }
            Content::Shard(shard) => shard.decode(&bytes, zstd, decoded),
        }
    }
}

impl Shard {
    fn decode(
        &self,
        bytes: &[u8],
        zstd: &mut Option<DCtx<'static>>,
        decoded: &mut [u8],
    ) -> io::Result<()> {
        let (sharding, len) = (&self.sharding, bytes.len() as u64);
        let index = sharding.read_index(io::Cursor::new(bytes), len)?;
        let sides = sharding.chunk_sides(&self.sides);
        let mut chunk = vec![0; sides.iter().product::<usize>() * self.fill.len()];
        for entry in 0..sharding.counts.iter().product() {
            match sharding.find(&index, entry, len)? {
                Some(own) => {
                    let own = &bytes[own.start as usize..own.end as usize];
                    self.inner.decode_bytes(own, zstd, &mut chunk)?;
                }
                None => {
                    chunk.chunks_mut(self.fill.len()).for_each(|it| it.copy_from_slice(&self.fill))
                }
            }
            self.place(entry, &sides, &chunk, decoded).map_err(invalid)?;
        }
        Ok(())
    }

    /// Copies the chunk of this entry, which has these sides, to its place in the decoded shard.
    fn place(
        &self,
        mut entry: usize,
        sides: &[usize],
        chunk: &[u8],
        decoded: &mut [u8],
    ) -> restride::Result<()> {
        let mut key = Vec::new();
        for (side, count) in sides.iter().zip(&self.sharding.counts).rev() {
            let start = entry % count * side;
            key.insert(0, Index::from(start..start + side));
            entry /= count;
        }
        let packed = |sides: &[usize]| Chain::new(DType::opaque(self.fill.len()), sides, Order::C);
        let mut place = DynViewMut::new(decoded, packed(&self.sides)?.index(key)?)?;
        DynView::new(chunk, packed(sides)?)?.copy_into(&mut place)
    }
}

/// No one codec adds this much, even to noise.
fn most_compressed(bytes: usize) -> usize {
    bytes.saturating_add(bytes / 8 + (1 << 10))
}

/// Nor do all of them together, even in many small shards.
fn most_encoded(bytes: usize) -> usize {
    bytes.saturating_add(STREAMED).saturating_mul(4)
}

fn check_len(len: usize, decoded: &[u8]) -> io::Result<()> {
    if len == decoded.len() {
        return Ok(());
    }
    Err(invalid(format!("it does not decode to {} bytes", decoded.len())))
}

pub(super) fn invalid(reason: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason.to_string())
}
