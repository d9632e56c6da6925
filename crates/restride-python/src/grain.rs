//! The shape of the smallest window of a view that is worth reading from its file.

use restride::{Chain, RegionOptions};
use restride_io::FileView;

/// Requests of this many bytes keep a disk or a network file system busy.
const LONG_RUN: usize = 256 << 10;
/// Storage is read in pages, so a shorter gap saves nothing, and a run costs at least this.
const PAGE: usize = 4 << 10;
/// The most bytes in a window that only stands in for a store's chunks: twice Dask's default size.
const LARGEST_SLAB: usize = 256 << 20;
/// The memory for searching index arrays, which keeps each estimate to some milliseconds.
const SEARCH: usize = 2 << 20;

pub fn of(view: &FileView) -> restride::Result<Vec<usize>> {
    let elements = |bytes: usize| bytes / view.dtype().size().max(1);
    let Some(chunks) = view.stored().chunks() else {
        return in_long_runs(view.chain(), elements(LONG_RUN));
    };
    view.chunks().map(Ok).unwrap_or_else(|| {
        // The steps hide the store's axes, but a long enough run is made of whole chunks.
        let mut axes = chunks.iter().zip(view.stored().shape()).skip_while(|(side, _)| **side == 1);
        let first = axes.next().map_or(1, |(side, len)| *side.min(len));
        let slab = axes.fold(first, |slab, (_, len)| slab.saturating_mul(*len));
        in_long_runs(view.chain(), slab.min(elements(LARGEST_SLAB)))
    })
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
