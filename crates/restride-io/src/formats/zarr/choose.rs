//! The chunks, shards and codec of a new array: what the caller asks, or else what its source has.

use serde_json::Value;

use super::codecs::checksum::Checksum;
use super::codecs::compressor::Compressor;
use super::codecs::filter::Filter;
use super::json::named;
use super::metadata::flattened;
use super::spec::ArraySpec;
use crate::error::ErrorKind;
use crate::formats::catalog::chunked::ChunkedArray;
use crate::formats::codec::{Codec, Family, IN_BLOSC, SHUFFLES};
use crate::limits;

/// The most bytes in a chunk that nobody has chosen. Such a chunk is long enough for a request to
/// an object store, and short enough to decode for one element.
const CHUNK_BYTES: usize = 4 << 20;

/// The sides of a chunk, and of a shard.
pub(super) fn sides(
    spec: &ArraySpec<'_>,
    source: Option<&ChunkedArray>,
    width: usize,
) -> Result<(Vec<usize>, Option<Vec<usize>>), ErrorKind> {
    let shape = spec.shape;
    let follow = |sides: &Vec<usize>| spec.array.follow(sides);
    let (mut chunks, mut shards) = (None, None);
    if let Some(given) = &spec.chunks {
        let own = resolved("chunks", given, shape, &vec![1; shape.len()])?;
        let old = source.and_then(|source| source.sides.as_ref());
        let most = old.map_or(0, |old| volume(old)).max(CHUNK_BYTES / width);
        let start = old.and_then(follow).unwrap_or_else(|| shape.to_vec());
        let open = |axis: usize| given[axis].map_or(start[axis].min(shape[axis]), |_| 1);
        let others = halved(&Vec::from_iter((0..shape.len()).map(open)), most / volume(&own));
        chunks = Some(own.iter().zip(others).map(|(own, other)| own * other).collect());
    } else if let Some((source, old)) =
        source.and_then(|source| Some((source, source.sides.as_ref()?)))
        && let Some(kept) = follow(old)
    {
        let fitted = fitted(&kept, spec, old.iter().product::<usize>().min(CHUNK_BYTES / width));
        let cut = |all: Vec<usize>| {
            (all.iter().zip(&fitted).zip(shape))
                .map(|((&side, &own), &len)| side.min(len.max(1)).next_multiple_of(own))
                .collect()
        };
        shards = source
            .shards
            .as_ref()
            .and_then(follow)
            .map(|all| if fitted == kept { all } else { cut(all) });
        chunks = Some(fitted);
    }
    let chosen = chunks.is_some();
    let mut chunks = chunks.unwrap_or_else(|| halved(shape, CHUNK_BYTES / width));

    if let Some(given) = &spec.shards {
        let divides = |all: &[usize], chunks: &[usize]| {
            all.iter().zip(chunks).all(|(side, &own)| side.is_multiple_of(own))
        };
        let mut all = resolved("shards", given, shape, &chunks)?;
        if spec.chunks.is_none() && !(chosen && divides(&all, &chunks)) {
            let filled = given.iter().zip(&all).map(|(given, &own)| given.or(Some(own)));
            all = resolved("shards", &Vec::from_iter(filled), shape, &vec![1; shape.len()])?;
            chunks = dividing(&all, CHUNK_BYTES / width);
        }
        if !divides(&all, &chunks) {
            return Err(ErrorKind::Unsupported(format!(
                "shards of {all:?} are not a whole number of chunks of {chunks:?}"
            )));
        }
        shards = Some(all);
    }
    // A chunk may be longer than its axis, but its padding is written too.
    if volume(&chunks) / 2 > volume(shape) {
        let bytes = volume(&chunks).saturating_mul(width) as u64;
        limits::check(
            bytes,
            "bytes in a chunk that is larger than the array",
            limits::ZARR_PADDED_BYTES,
        )?;
    }
    Ok((chunks, shards))
}

fn volume(sides: &[usize]) -> usize {
    sides.iter().fold(1, |all: usize, &side| all.saturating_mul(side))
}

/// The caller's sides, in which the largest number stands for the whole axis, in whole `units`. An axis
/// without a side gets one unit.
fn resolved(
    what: &str,
    given: &[Option<usize>],
    shape: &[usize],
    units: &[usize],
) -> Result<Vec<usize>, ErrorKind> {
    let reason = match given.len() {
        count if count != shape.len() => {
            format!("{what} have {count} sides, and the array has shape {shape:?}")
        }
        _ if given.contains(&Some(0)) => format!("{what} cannot have a side of 0"),
        _ => {
            let whole = |axis: usize| shape[axis].max(1).next_multiple_of(units[axis]);
            let side = |(axis, side): (usize, &Option<usize>)| match *side {
                Some(usize::MAX) => whole(axis),
                side => side.unwrap_or(units[axis]),
            };
            return Ok(given.iter().enumerate().map(side).collect());
        }
    };
    Err(ErrorKind::Unsupported(reason))
}

/// A source's sides for what the steps have left of it. Where those took away most of each chunk,
/// as in the time series of one pixel, the other sides grow back towards `elements`.
fn fitted(kept: &[usize], spec: &ArraySpec<'_>, elements: usize) -> Vec<usize> {
    let shape = spec.shape;
    if spec.stored.is_some_and(|stored| volume(stored.shape()) <= volume(shape)) {
        return kept.to_vec();
    }
    let mut sides: Vec<usize> =
        kept.iter().zip(shape).map(|(&side, &len)| side.min(len.max(1))).collect();
    while volume(&sides) <= elements / 8
        && let Some(axis) = (0..shape.len()).rfind(|&axis| sides[axis] < shape[axis])
    {
        sides[axis] = shape[axis].min(2 * sides[axis]);
    }
    sides
}

/// Halves the longest side until there are at most `elements`, so that no way of slicing is slow.
fn halved(shape: &[usize], elements: usize) -> Vec<usize> {
    let mut sides: Vec<usize> = shape.iter().map(|&len| len.max(1)).collect();
    while volume(&sides) > elements.max(1) {
        let longest = sides.iter_mut().rev().max().expect("a scalar has one element");
        *longest = longest.div_ceil(2);
    }
    sides
}

/// Likewise, with sides that divide a shard's.
fn dividing(shard: &[usize], elements: usize) -> Vec<usize> {
    let factor = |side: usize| (2..=side.min(1024)).find(|&factor| side.is_multiple_of(factor));
    let mut sides = shard.to_vec();
    while volume(&sides) > elements
        && let Some(longest) = sides.iter_mut().rev().filter(|side| factor(**side).is_some()).max()
    {
        *longest /= factor(*longest).unwrap_or(1);
    }
    sides
}

/// The compression, and whether a CRC follows it.
pub(super) fn codec(spec: &ArraySpec<'_>, source: Option<&ChunkedArray>) -> (Codec, bool) {
    let old = source.map(|source| flattened(&source.zarr().document["codecs"]));
    let all = || old.iter().flatten();
    let element = source.and_then(|source| source.zarr().format().ok()?.descr.dtype());
    // An array that its filters made smaller would otherwise grow.
    let shrinks = |codec: &&Value| {
        const PROBE: usize = 1 << 30;
        let filter = element.and_then(|element| Filter::of(codec, element));
        filter.is_some_and(|filter| filter.encoded_len(PROBE) < PROBE)
    };
    let compressed = all().find_map(|codec| Some(like(&Compressor::of(codec)?, named(codec).1)));
    let compressed = compressed.or_else(|| all().any(shrinks).then(Codec::default));
    let checked = all().any(|codec| Checksum::of(codec).is_some());
    match (spec.codec, spec.compress) {
        // The zstd and gzip that restride writes have checksums of their own.
        (Some(codec), _) => (codec, checked && matches!(codec.0, Family::Blosc { .. })),
        (None, Some(false)) => (Codec::NONE, false),
        (None, None) if old.is_some() => (compressed.unwrap_or(Codec::NONE), checked),
        (None, _) => (compressed.unwrap_or_default(), checked),
    }
}

/// The nearest codec that version 3 specifies.
fn like(compressor: &Compressor, given: &Value) -> Codec {
    let known =
        |names: &[&'static str], key| names.iter().copied().find(|&name| given[key] == name);
    let (family, level) = match compressor {
        Compressor::Zstd => ("zstd".to_owned(), &given["level"]),
        Compressor::Gzip | Compressor::Zlib => ("gzip".to_owned(), &given["level"]),
        Compressor::Bzip2 | Compressor::Lzma(_) => return Codec::default(),
        Compressor::Lz4 => ("blosc:lz4".to_owned(), &Value::Null),
        Compressor::Blosc => {
            let (name, shuffle) = (known(&IN_BLOSC, "cname"), known(&SHUFFLES, "shuffle"));
            (
                format!("blosc:{}:{}", name.unwrap_or("lz4"), shuffle.unwrap_or("shuffle")),
                &given["clevel"],
            )
        }
    };
    format!("{family}:{level}").parse().or_else(|_| family.parse()).unwrap_or_default()
}
