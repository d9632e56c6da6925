//! What is asked of a new array.

use restride::Order;

use crate::formats::catalog::chunked::{Names, Version};
use crate::formats::catalog::stored::StoredArray;
use crate::formats::codec::ChunkOptions;
use crate::formats::descr::Descr;
use crate::formats::driver::SaveRequest;
use crate::formats::output::OutputArray;

pub(super) struct ArraySpec<'a> {
    pub array: &'a OutputArray<'a>,
    pub descr: &'a Descr,
    pub shape: &'a [usize],
    pub order: Order,
    /// The array whose chunks and codec are the defaults.
    pub stored: Option<&'a StoredArray>,
    pub names: Option<Names>,
    pub version: Version,
    pub chunking: ChunkOptions,
    pub compress: Option<bool>,
}

impl<'a> ArraySpec<'a> {
    pub fn new(array: &'a OutputArray<'a>, request: &SaveRequest<'_>, version: Version) -> Self {
        // Among many arrays, those that are saved as they are keep their chunks.
        let chunking = match request.arrays.len() == 1 || array.item.view.is_some() {
            true => request.chunking.clone(),
            false => ChunkOptions { codec: request.chunking.codec, ..ChunkOptions::default() },
        };
        let OutputArray { ref descr, shape, order, .. } = *array;
        let (stored, names, compress) = (array.template(), array.names(), request.compress);
        Self { array, descr, shape, order, stored, names, version, chunking, compress }
    }
}
