//! The compressors.

use std::io::{self, BufRead, Read};

use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use serde_json::Value;
use zstd::zstd_safe::{self, DCtx, DParameter, InBuffer, OutBuffer};

use super::lzma::Lzma;
use super::{blosc, identified, invalid, too_long};

#[derive(Debug)]
pub(in crate::formats::zarr) enum Compressor {
    Zstd,
    Gzip,
    Zlib,
    Blosc,
    Lz4,
    Bzip2,
    Lzma(Lzma),
}

impl Compressor {
    pub fn of(codec: &Value) -> Option<Self> {
        match identified(codec) {
            ("zstd", _) => Some(Self::Zstd),
            ("gzip", _) => Some(Self::Gzip),
            ("zlib", _) => Some(Self::Zlib),
            ("blosc", _) => Some(Self::Blosc),
            ("lz4", _) => Some(Self::Lz4),
            ("bz2", _) => Some(Self::Bzip2),
            ("lzma", given) => Lzma::of(given).map(Self::Lzma),
            _ => None,
        }
    }

    /// Whether it can take its input piece by piece. The others need all of it in the buffer of
    /// their reader.
    pub fn streams(&self) -> bool {
        !matches!(self, Self::Blosc | Self::Lz4)
    }

    /// The memory that it takes for itself to decode so many bytes, where that is much.
    pub fn workspace(&self, bytes: usize) -> usize {
        match self {
            // It has four bytes for each in a block, and a block has up to 900 kB.
            Self::Bzip2 => 4 << 20,
            Self::Lzma(_) => Lzma::workspace(bytes),
            _ => 0,
        }
    }

    /// Returns how many bytes it has decoded. It is an error if there are more than fit.
    pub fn decode(
        &self,
        mut encoded: impl BufRead,
        zstd: &mut Option<DCtx<'static>>,
        decoded: &mut [u8],
    ) -> io::Result<usize> {
        match self {
            Self::Zstd => {
                let context =
                    zstd.take().or_else(DCtx::try_create).ok_or(io::ErrorKind::OutOfMemory)?;
                unzstd(zstd.insert(context), encoded, decoded)
            }
            Self::Gzip => drain(MultiGzDecoder::new(encoded), decoded),
            Self::Zlib => drain(ZlibDecoder::new(encoded), decoded),
            Self::Blosc => blosc::decompress(encoded.fill_buf()?, decoded)
                .ok_or_else(|| invalid(format!("it is not Blosc data of {} bytes", decoded.len()))),
            Self::Lz4 => unlz4(encoded.fill_buf()?, decoded),
            Self::Bzip2 => drain(MultiBzDecoder::new(encoded), decoded),
            Self::Lzma(format) => drain(format.reader(&mut encoded, decoded.len())?, decoded),
        }
    }
}

/// numcodecs writes the decoded length, and then one LZ4 block.
fn unlz4(encoded: &[u8], decoded: &mut [u8]) -> io::Result<usize> {
    let (&len, block) = encoded.split_first_chunk().ok_or_else(|| invalid("it is cut short"))?;
    let (len, most) = (u32::from_le_bytes(len) as usize, decoded.len());
    let decoded = decoded.get_mut(..len).ok_or_else(|| too_long(most))?;
    match lz4_flex::block::decompress_into(block, decoded) {
        Ok(written) if written == len => Ok(len),
        Ok(_) => Err(invalid("it is cut short")),
        Err(error) => Err(invalid(format!("LZ4: {error}"))),
    }
}

fn unzstd(
    context: &mut DCtx<'_>,
    mut encoded: impl BufRead,
    decoded: &mut [u8],
) -> io::Result<usize> {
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
    if in_frame { Err(invalid("it is cut short")) } else { Ok(output.pos()) }
}

fn drain(mut decoder: impl Read, decoded: &mut [u8]) -> io::Result<usize> {
    let mut len = 0;
    while len < decoded.len() {
        match decoder.read(&mut decoded[len..]) {
            Ok(0) => return Ok(len),
            Ok(count) => len += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    // Meeting the end checks the checksum.
    match decoder.read(&mut [0])? {
        0 => Ok(len),
        _ => Err(too_long(len)),
    }
}
