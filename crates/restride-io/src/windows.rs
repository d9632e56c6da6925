//! The smallest window of a view that is worth reading from its files, for those who share a view
//! out among tasks.

use restride::internal::longest_runs;
use restride::{AnyView, Chain, RegionOptions};

use crate::edges::chunk_edges;
use crate::formats::catalog::parts::{Template, stored_in};
use crate::formats::catalog::stored::StoredArray;
use crate::formats::catalog::view::FileView;
use crate::lazy::LazyArray;

/// Requests of this many bytes keep a disk or a network file system busy.
const LONG_RUN: usize = 256 << 10;
/// Storage is read in pages, so a shorter gap saves nothing, and a run costs at least this.
const PAGE: usize = 4 << 10;
/// The most bytes in a window that only stands in for a store's chunks: twice Dask's default size.
const LARGEST_SLAB: usize = 256 << 20;
/// The memory for searching index arrays, which keeps each estimate to some milliseconds.
const SEARCH: usize = 2 << 20;

/// The windows of a view that are cheapest to read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReadWindow {
    /// A side for each axis of the view.
    pub shape: Vec<usize>,
    /// Whether a part of a window takes as long to decode as all of it.
    pub is_decoded_whole: bool,
}

impl ReadWindow {
    /// Whole chunks of a store, and long runs of any other file.
    pub fn of(view: &AnyView<'_>) -> restride::Result<Self> {
        let elements = |bytes: usize| bytes / view.dtype().size().max(1);
        if LazyArray::of(view.first_backing()).is_some() && view.size() > 0 {
            let shape = longest_runs(&chunk_edges(view)?, view.shape()).collect();
            return Ok(Self { shape, is_decoded_whole: true });
        }
        let (stored, sides) = match view.backing() {
            Some(backing) => {
                let stored = StoredArray::of(backing).cloned();
                let own = stored.clone().map(|stored| FileView {
                    stored,
                    chain: view.chain().clone(),
                    names: None,
                    origins: None,
                });
                (stored, own.and_then(|own| own.chunks()))
            }
            None => {
                let template = Template::of(view, &stored_in(view)?)?;
                let sides =
                    template.as_ref().and_then(|it| it.follow(it.stored.chunks()?, view.shape()));
                (template.map(|template| template.stored), sides)
            }
        };
        if let Some((stored, sides)) = stored.as_ref().zip(sides) {
            let shape =
                sides.iter().zip(view.shape()).map(|(&side, &len)| side.min(len.max(1))).collect();
            return Ok(Self { shape, is_decoded_whole: stored.is_compressed() });
        }
        // Where the steps hide a store's axes, a long enough run is still made of whole chunks.
        let slab = stored.and_then(|stored| Some(slab(stored.chunks()?, stored.shape())));
        let wanted = slab.map_or(elements(LONG_RUN), |slab| slab.min(elements(LARGEST_SLAB)));
        Ok(Self { shape: in_long_runs(&view.chain_on_bytes(), wanted)?, is_decoded_whole: false })
    }
}

/// The elements in the shortest run of an array that is made of whole chunks.
fn slab(chunks: &[usize], shape: &[usize]) -> usize {
    let mut axes = chunks.iter().zip(shape).skip_while(|(side, _)| **side == 1);
    let first = axes.next().map_or(1, |(side, len)| *side.min(len));
    axes.fold(first, |slab, (_, len)| slab.saturating_mul(*len))
}

/// Starts from one element, and doubles whichever axis leaves the least to read for each.
fn in_long_runs(chain: &Chain, elements: usize) -> restride::Result<Vec<usize>> {
    let cost = |sides: &[usize]| {
        let window: Vec<_> = sides.iter().map(|&side| 0..side).collect();
        let region = chain.region(&window, RegionOptions::new().gap(PAGE).memory(SEARCH))?;
        let bytes = region.bytes() as f64 + (region.runs().len() * PAGE) as f64;
        restride::Result::Ok(bytes / sides.iter().product::<usize>() as f64)
    };
    let mut sides = vec![1; chain.rank()];
    let wanted = chain.size().min(elements);
    while sides.iter().product::<usize>() < wanted {
        let mut best = (f64::INFINITY, Vec::new());
        for (axis, &len) in chain.shape().iter().enumerate() {
            if sides[axis] < len {
                let mut grown = sides.clone();
                grown[axis] = len.min(2 * sides[axis]);
                let cost = cost(&grown)?;
                if cost <= best.0 {
                    best = (cost, grown);
                }
            }
        }
        sides = best.1;
    }
    Ok(sides)
}
