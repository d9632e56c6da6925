//! From a chunk's bytes in its file to its elements.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};
use std::num::NonZero;

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use serde_json::Value;
use zarrs::array::{ArrayToBytesCodecTraits, BytesRepresentation, CodecChain, DataType, FillValue};
use zstd::zstd_safe::{self, DCtx, DParameter, InBuffer, OutBuffer};

use super::format::{SHARDING, flattened, unknown, unusable};
use super::json::named;
use super::library::{self, BytesCodec};
use super::{blosc, element};
use crate::ErrorKind;
use crate::schedule::Access;

/// Compressed bytes go to and from a file by this much, which stays in a second-level cache.
pub(super) const STREAMED: usize = 256 << 10;

#[derive(Debug)]
pub(super) enum Decoding {
    /// Packed elements, then perhaps a compressor, and then other codecs on bytes.
    Bytes(Option<Compressor>, Vec<BytesCodec>),
    /// Shards in shards, or shards that are compressed as a whole.
    Chain { chain: Box<CodecChain>, sides: Vec<NonZero<u64>>, data_type: DataType, fill: FillValue },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Compressor {
    Zstd,
    Gzip,
    Zlib,
    Blosc,
}

impl Compressor {
    pub fn of(codec: &Value) -> Option<Self> {
        match named(codec).0.trim_start_matches("numcodecs.") {
            "zstd" => Some(Self::Zstd),
            "gzip" => Some(Self::Gzip),
            "zlib" => Some(Self::Zlib),
            "blosc" => Some(Self::Blosc),
            _ => None,
        }
    }
}

/// What a thread keeps from chunk to chunk.
#[derive(Default)]
pub(super) struct Decoder {
    encoded: Vec<u8>,
    zstd: Option<DCtx<'static>>,
}

impl Decoding {
    pub fn new(
        codecs: &[Value],
        sides: &[usize],
        data_type: &Value,
        fill: &[u8],
    ) -> Result<Self, ErrorKind> {
        if let [first, rest @ ..] = codecs
            && let ("bytes" | "endian", _) = named(first)
        {
            let compressor = rest.first().and_then(Compressor::of);
            let rest = &rest[usize::from(compressor.is_some())..];
            let others: Option<_> = rest.iter().map(library::bytes_codec).collect();
            return Ok(Self::Bytes(compressor, others.ok_or_else(|| unusable(rest))?));
        }
        // Codecs that compute elements need not round as the writer's library does.
        let moves_bytes = |codec: &&Value| {
            [SHARDING, "bytes", "crc32c"].contains(&named(codec).0)
                || Compressor::of(codec).is_some()
        };
        if let Some(other) = flattened(&codecs.into()).into_iter().find(|codec| !moves_bytes(codec))
        {
            return Err(unknown("codec", named(other).0));
        }
        library::on_one_thread(|| {
            let chain = || {
                let all: Vec<_> = codecs.iter().map(library::metadata).collect::<Option<_>>()?;
                Some(Self::Chain {
                    chain: CodecChain::from_metadata(&all).ok()?.into(),
                    sides: sides
                        .iter()
                        .map(|&side| NonZero::new(side as u64))
                        .collect::<Option<_>>()?,
                    data_type: element::library_type(data_type)?,
                    fill: FillValue::new(fill.to_vec()),
                })
            };
            chain().ok_or_else(|| unusable(codecs))
        })?
    }

    /// For chunks of so many bytes.
    pub fn access(&self, bytes: usize) -> Access {
        let copies = match self {
            Self::Bytes(None, others) if others.is_empty() => return Access::Partial,
            Self::Bytes(_, others) if !others.is_empty() => 1 + others.len().min(2),
            Self::Bytes(compressor, _) => usize::from(*compressor == Some(Compressor::Blosc)),
            Self::Chain { .. } => 4,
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
        if let Self::Bytes(Some(compressor), others) = self
            && others.is_empty()
            && *compressor != Compressor::Blosc
        {
            let file = BufReader::with_capacity(STREAMED.min(len as usize).max(1), file);
            return compressor.decode(file, zstd, decoded);
        }
        // No codec adds this much, even to noise in many small shards.
        if len / 4 > decoded.len() as u64 + STREAMED as u64 {
            return Err(invalid(format!("it has {len} bytes, far more than its elements")));
        }
        encoded.reserve_exact((len as usize).saturating_sub(encoded.len()));
        encoded.resize(len as usize, 0);
        file.read_exact(encoded)?;
        let mut bytes = Cow::Borrowed(&encoded[..]);
        match self {
            Self::Bytes(compressor, others) => {
                for codec in others.iter().rev() {
                    let size = BytesRepresentation::UnboundedSize;
                    bytes = codec.decode(bytes, &size, library::options()?).map_err(invalid)?;
                }
                if let Some(compressor) = compressor {
                    return compressor.decode(&bytes[..], zstd, decoded);
                }
            }
            Self::Chain { chain, sides, data_type, fill } => {
                let options = library::options()?;
                let elements = library::on_one_thread(|| {
                    chain.decode(bytes, sides, data_type, fill, options)
                })?;
                bytes = elements.map_err(invalid)?.into_fixed().map_err(invalid)?;
            }
        }
        if bytes.len() != decoded.len() {
            return Err(wrong_size(decoded));
        }
        decoded.copy_from_slice(&bytes);
        Ok(())
    }
}

impl Compressor {
    fn decode(
        self,
        mut encoded: impl BufRead,
        zstd: &mut Option<DCtx<'static>>,
        decoded: &mut [u8],
    ) -> io::Result<()> {
        match self {
            Self::Zstd => {
                let context =
                    zstd.take().or_else(DCtx::try_create).ok_or(io::ErrorKind::OutOfMemory)?;
                unzstd(zstd.insert(context), encoded, decoded)
            }
            Self::Gzip => inflate(MultiGzDecoder::new(encoded), decoded),
            Self::Zlib => inflate(ZlibDecoder::new(encoded), decoded),
            Self::Blosc if blosc::decompress(encoded.fill_buf()?, decoded) => Ok(()),
            Self::Blosc => Err(invalid(format!("it is not Blosc data of {} bytes", decoded.len()))),
        }
    }
}

fn unzstd(context: &mut DCtx<'_>, mut encoded: impl BufRead, decoded: &mut [u8]) -> io::Result<()> {
    let failed = |code| invalid(format!("zstd: {}", zstd_safe::get_error_name(code)));
    context.reset(zstd_safe::ResetDirective::SessionOnly).map_err(failed)?;
    // The output is then the window too, which saves its memory and a copy.
    context.set_parameter(DParameter::StableOutBuffer(true)).map_err(failed)?;
    context.set_parameter(DParameter::WindowLogMax(usize::BITS.min(32) - 1)).map_err(failed)?;
    let (mut output, mut in_frame) = (OutBuffer::around(&mut *decoded), true);
    while let bytes @ [_, ..] = encoded.fill_buf()? {
        let mut input = InBuffer::around(bytes);
        in_frame = context.decompress_stream(&mut output, &mut input).map_err(failed)? != 0;
        let used = input.pos();
        encoded.consume(used);
    }
    match output.pos() {
        _ if in_frame => Err(invalid("it is cut short")),
        len if len != decoded.len() => Err(wrong_size(decoded)),
        _ => Ok(()),
    }
}

fn inflate(mut decoder: impl Read, decoded: &mut [u8]) -> io::Result<()> {
    decoder.read_exact(decoded)?;
    // Meeting the end checks the checksum.
    if decoder.read(&mut [0])? == 0 { Ok(()) } else { Err(wrong_size(decoded)) }
}

fn wrong_size(decoded: &[u8]) -> io::Error {
    invalid(format!("it does not decode to {} bytes", decoded.len()))
}

pub(super) fn invalid(reason: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason.to_string())
}
