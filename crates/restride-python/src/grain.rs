//! The shape of the smallest window of a chain that is worth reading from a flat file.

use restride::{Chain, RegionOptions};

/// Requests of this many bytes keep a disk or a network file system busy.
const LONG_RUN: usize = 256 << 10;
/// Storage is read in pages, so a shorter gap saves nothing, and a run costs at least this.
const PAGE: usize = 4 << 10;

/// Starts from one element, and doubles whichever axis leaves the least to read for each.
pub fn of(chain: &Chain) -> restride::Result<Vec<usize>> {
    let cost = |sides: &[usize]| {
        let window: Vec<_> = sides.iter().map(|&side| 0..side).collect();
        let region = chain.region(&window, RegionOptions::new().gap(PAGE))?;
        let bytes = region.bytes() as f64 + (region.runs().len() * PAGE) as f64;
        restride::Result::Ok(bytes / sides.iter().product::<usize>() as f64)
    };
    let mut sides = vec![1; chain.rank()];
    let wanted = chain.size().min(LONG_RUN / chain.dtype().size().max(1));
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
