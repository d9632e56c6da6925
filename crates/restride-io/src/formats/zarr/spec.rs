//! What is asked of a new array.

use std::collections::{BTreeSet, HashSet};

use restride::Order;
use restride::internal::axis_named;

use crate::error::ErrorKind;
use crate::formats::catalog::chunked::{Names, Version};
use crate::formats::catalog::stored::StoredArray;
use crate::formats::codec::{ChunkOptions, Codec, Sides};
use crate::formats::dataset::Member;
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
    /// The sides that the caller asks for, on those axes that have one.
    pub chunks: Option<Vec<Option<usize>>>,
    pub shards: Option<Vec<Option<usize>>>,
    pub codec: Option<Codec>,
    pub compress: Option<bool>,
}

impl<'a> ArraySpec<'a> {
    /// `ranks` are those of the request's arrays that take sides in order.
    pub fn new(
        array: &'a OutputArray<'a>,
        request: &SaveRequest<'_>,
        (version, ranks): (Version, &HashSet<usize>),
    ) -> Self {
        let OutputArray { ref descr, shape, order, .. } = *array;
        let (stored, names, compress) = (array.template(), array.names(), request.compress);
        let own = |sides: &Option<Sides>| match sides.as_ref()? {
            Sides::InOrder(sides) => {
                // Sides that suit no array are an error.
                let suit = sides.len() == shape.len() || !ranks.contains(&sides.len());
                (suit && takes_sides(array, request))
                    .then(|| sides.iter().copied().map(Some).collect())
            }
            Sides::ByName(sides) => {
                let side = |(name, &len): (&Option<String>, &usize)| {
                    let &(_, side) = sides.iter().rfind(|own| Some(&own.0) == name.as_ref())?;
                    Some(if side >= len.max(1) { usize::MAX } else { side })
                };
                let own = Vec::from_iter(names.as_ref()?.iter().zip(shape).map(side));
                own.iter().any(Option::is_some).then_some(own)
            }
        };
        let ChunkOptions { chunks, shards, codec, .. } = request.chunking;
        let (chunks, shards, codec) = (own(chunks), own(shards), *codec);
        Self { array, descr, shape, order, stored, names, version, chunks, shards, codec, compress }
    }
}

/// Among many arrays, those that are saved as they are keep their chunks.
pub(super) fn takes_sides(array: &OutputArray<'_>, request: &SaveRequest<'_>) -> bool {
    request.arrays.len() == 1 || array.item.view.is_some()
}

/// Refuses a side for an axis that no array has.
pub(super) fn check_named_sides(
    options: &ChunkOptions,
    members: &[Member<'_>],
) -> Result<(), ErrorKind> {
    for sides in [&options.chunks, &options.shards] {
        let Some(Sides::ByName(sides)) = sides else { continue };
        let known: BTreeSet<_> =
            members.iter().flat_map(|own| own.names.iter().flatten()).collect();
        let known = Vec::from_iter(known.into_iter().cloned());
        sides.iter().try_for_each(|(name, _)| axis_named(&known, name).map(drop))?;
    }
    Ok(())
}
