//! The compressors, decoding into a buffer that the caller has. So no header in a damaged chunk
//! decides how much memory is taken.

use std::io::{self, BufRead, Read};

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use serde_json::Value;
use zstd::zstd_safe::{self, DCtx, DParameter, InBuffer, OutBuffer};

use super::blosc;
use super::decode::invalid;
use super::json::named;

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

    /// Returns how many bytes it has decoded. It is an error if there are more than fit. Blosc
    /// needs all of `encoded` in its buffer.
    pub fn decode(
        self,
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
            Self::Gzip => inflate(MultiGzDecoder::new(encoded), decoded),
            Self::Zlib => inflate(ZlibDecoder::new(encoded), decoded),
            Self::Blosc => blosc::decompress(encoded.fill_buf()?, decoded)
                .ok_or_else(|| invalid(format!("it is not Blosc data of {} bytes", decoded.len()))),
        }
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

fn inflate(mut decoder: impl Read, decoded: &mut [u8]) -> io::Result<usize> {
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
        _ => Err(invalid(format!("it decodes to more than {len} bytes"))),
    }
}
