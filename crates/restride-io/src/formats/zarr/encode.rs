//! From a chunk's elements to its bytes in its file.

use std::borrow::Cow;
use std::io::{self, Write};

use serde_json::{Value, json};
use zstd::zstd_safe::zstd_sys::ZSTD_EndDirective::ZSTD_e_end;
use zstd::zstd_safe::{self, CCtx, CParameter, InBuffer, OutBuffer};

use super::decode::STREAMED;
use super::library;
use super::library::BytesCodec;
use super::metadata::unusable;
use crate::error::ErrorKind;
use crate::formats::codec::{Codec, Family};

pub(super) struct Encoding {
    /// The codecs that follow `bytes` in the metadata.
    pub codecs: Vec<Value>,
    /// The level, if the first of them is zstd.
    zstd: Option<i32>,
    others: Vec<BytesCodec>,
}

/// What a thread keeps from chunk to chunk.
#[derive(Default)]
pub(super) struct Encoder {
    streamed: Vec<u8>,
    zstd: Option<CCtx<'static>>,
}

impl Encoding {
    /// For elements of `width` bytes.
    pub fn new(codec: Codec, with_crc: bool, width: usize) -> Result<Self, ErrorKind> {
        let named = |name, given| Some(json!({"name": name, "configuration": given}));
        let compressor = match codec.0 {
            Family::None => None,
            // Without its checksum, zstd decodes most damage as other numbers.
            Family::Zstd(level) => named("zstd", json!({"level": level, "checksum": true})),
            Family::Gzip(level) => named("gzip", json!({"level": level})),
            Family::Blosc { name, level, shuffle } => named(
                "blosc",
                json!({"cname": name, "clevel": level, "shuffle": shuffle, "typesize": width, "blocksize": 0}),
            ),
        };
        let codecs: Vec<Value> =
            compressor.into_iter().chain(with_crc.then(|| json!({"name": "crc32c"}))).collect();
        let zstd = if let Family::Zstd(level) = codec.0 { Some(level) } else { None };
        let others: Option<_> =
            codecs[usize::from(zstd.is_some())..].iter().map(library::bytes_codec).collect();
        Ok(Self { others: others.ok_or_else(|| unusable(&codecs))?, zstd, codecs })
    }

    /// The most memory that encoding so many bytes takes beside them.
    pub fn workspace(&self, bytes: usize) -> usize {
        // The window and the tables of each level, which shrink to suit a short input.
        let (most, per_byte) = match self.zstd {
            None => (0, 0),
            Some(..=3) => (4 << 20, 8),
            Some(..=9) => (16 << 20, 16),
            Some(..=19) => (96 << 20, 40),
            Some(_) => (800 << 20, 40),
        };
        // A vector that grows may have twice its length.
        let copies = bytes.saturating_mul(2 * self.others.len());
        copies.saturating_add(most.min(bytes.saturating_mul(per_byte)) + STREAMED.min(bytes))
    }

    pub fn encode(
        &self,
        bytes: &[u8],
        encoder: &mut Encoder,
        output: &mut dyn Write,
    ) -> io::Result<()> {
        let mut bytes = Cow::Borrowed(bytes);
        if let Some(level) = self.zstd {
            if self.others.is_empty() {
                return encoder.zstd(level, &bytes, output);
            }
            let mut compressed = Vec::new();
            encoder.zstd(level, &bytes, &mut compressed)?;
            bytes = compressed.into();
        }
        for codec in &self.others {
            bytes = codec.encode(bytes, library::options()?).map_err(io::Error::other)?;
        }
        output.write_all(&bytes)
    }
}

impl Encoder {
    fn zstd(&mut self, level: i32, bytes: &[u8], output: &mut dyn Write) -> io::Result<()> {
        let failed = |code| io::Error::other(format!("zstd: {}", zstd_safe::get_error_name(code)));
        let context =
            self.zstd.take().or_else(CCtx::try_create).ok_or(io::ErrorKind::OutOfMemory)?;
        let context = self.zstd.insert(context);
        context.set_parameter(CParameter::CompressionLevel(level)).map_err(failed)?;
        context.set_parameter(CParameter::ChecksumFlag(true)).map_err(failed)?;
        self.streamed.resize(STREAMED.min(zstd_safe::compress_bound(bytes.len())), 0);
        // All the input comes with the first call, so the frame states its size, as readers expect.
        let mut input = InBuffer::around(bytes);
        loop {
            let mut piece = OutBuffer::around(&mut self.streamed[..]);
            let left =
                context.compress_stream2(&mut piece, &mut input, ZSTD_e_end).map_err(failed)?;
            output.write_all(piece.as_slice())?;
            if left == 0 {
                return Ok(());
            }
        }
    }
}
