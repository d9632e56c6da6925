//! Any codec that is read.

use restride::DType;
use serde_json::Value;

use super::checksum::Checksum;
use super::compressor::Compressor;
use super::filter::Filter;
use super::unsupported;
use crate::error::ErrorKind;

#[derive(Debug)]
pub(in crate::formats::zarr) enum Stage {
    Compressor(Compressor),
    Filter(Filter),
    Checksum(Checksum),
}

impl Stage {
    /// `element` is the array's type, which a filter takes if it names none.
    pub fn of(codec: &Value, element: DType) -> Result<Self, ErrorKind> {
        let stage = (Compressor::of(codec).map(Self::Compressor))
            .or_else(|| Checksum::of(codec).map(Self::Checksum))
            .or_else(|| Filter::of(codec, element).map(Self::Filter));
        stage.ok_or_else(|| unsupported(codec))
    }

    /// The most bytes that so many are encoded in.
    pub fn most_encoded(&self, bytes: usize) -> usize {
        match self {
            // No compressor adds this much, even to noise.
            Self::Compressor(_) => bytes.saturating_add(bytes / 8 + (1 << 10)),
            Self::Filter(filter) => filter.encoded_len(bytes),
            Self::Checksum(_) => bytes.saturating_add(Checksum::BYTES),
        }
    }
}
