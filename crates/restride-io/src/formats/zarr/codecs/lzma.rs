//! LZMA, in the three formats of Python's `lzma` module.

use std::io::{self, Read};

use lzma_rust2::filter::delta::DeltaReader;
use lzma_rust2::{DICT_SIZE_MAX, DICT_SIZE_MIN, Lzma2Reader, LzmaReader, XzReader};
use serde_json::Value;

use crate::formats::zarr::metadata::list;

/// The numbers by which the module names the filters of a raw stream.
const DELTA: u64 = 0x03;
const LZMA1: u64 = 0x4000_0000_0000_0001;
const LZMA2: u64 = 0x21;

#[derive(Debug)]
pub(in crate::formats::zarr) enum Lzma {
    Xz,
    /// The format of .lzma files.
    Alone,
    /// A stream without a header, which the metadata describes instead.
    Raw {
        /// The distances of the delta filters in front of the compressor.
        distances: Vec<usize>,
        /// `lc`, `lp` and `pb` of LZMA1. LZMA2 has them in its stream.
        properties: Option<[u32; 3]>,
    },
}

impl Lzma {
    pub fn of(given: &Value) -> Option<Self> {
        let setting =
            |object: &Value, key, default| object.get(key).map_or(Some(default), Value::as_u64);
        let (last, others) = match setting(given, "format", 1)? {
            1 => return Some(Self::Xz),
            2 => return Some(Self::Alone),
            // liblzma allows four filters.
            3 => list(&given["filters"]).split_last().filter(|(_, others)| others.len() < 4)?,
            _ => return None,
        };
        let distance = |filter: &Value| {
            let distance = setting(filter, "dist", 1).filter(|bytes| (1..=256).contains(bytes))?;
            (filter["id"] == DELTA).then_some(distance as usize)
        };
        let bits = |key, default| Some(setting(last, key, default).filter(|&n| n <= 4)? as u32);
        let properties = match last["id"].as_u64()? {
            LZMA1 => Some([bits("lc", 3)?, bits("lp", 0)?, bits("pb", 2)?]),
            LZMA2 => None,
            _ => return None,
        };
        Some(Self::Raw {
            distances: others.iter().map(distance).collect::<Option<_>>()?,
            properties,
        })
    }

    /// The dictionary doubles as the output grows, whatever size a header states. The tables of
    /// probabilities take up to 6 MiB.
    pub fn workspace(bytes: usize) -> usize {
        bytes.saturating_mul(2).saturating_add(7 << 20)
    }

    /// A reader of the decoded bytes, of which there should be at most `most`.
    pub fn reader<'a>(
        &self,
        encoded: &'a mut dyn Read,
        most: usize,
    ) -> io::Result<Box<dyn Read + 'a>> {
        let (distances, properties) = match self {
            Self::Xz => return Ok(Box::new(XzReader::new(encoded, true))),
            Self::Alone => {
                return Ok(Box::new(LzmaReader::new_mem_limit(encoded, u32::MAX, None)?));
            }
            Self::Raw { distances, properties } => (distances, *properties),
        };
        // No match reaches further back than the output is long.
        let dictionary =
            u32::try_from(most).unwrap_or(u32::MAX).clamp(DICT_SIZE_MIN, DICT_SIZE_MAX);
        let reader: Box<dyn Read> = match properties {
            Some([lc, lp, pb]) => {
                Box::new(LzmaReader::new(encoded, u64::MAX, lc, lp, pb, dictionary, None)?)
            }
            None => Box::new(Lzma2Reader::new(encoded, dictionary, None)),
        };
        Ok(distances
            .iter()
            .rfold(reader, |inner, &distance| Box::new(DeltaReader::new(inner, distance))))
    }
}
