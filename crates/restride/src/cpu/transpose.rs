//! Transposition in registers.
//!
//! A lane holds `N` units of one source row, and `N` lanes make a square. Zipping the first half of
//! the lanes with the second, log2(N) times over, transposes it. A register of two lanes does two
//! squares at once, one above the other, so that each result is stored whole. No shuffle crosses
//! lanes. A ragged edge is covered by a last square that overlaps its neighbour.

use super::arch::{Vector, with_vector};
use super::fill::{Fill, Target};
use super::prefetch::Prefetcher;
use super::{Isa, gather};
use crate::plan::register_tile;

/// # Safety
///
/// As for [`Fill::run`]. In each group of `segment` rows, a row's units follow the last row's.
pub(super) unsafe fn fill(
    isa: Isa,
    fill: &Fill<'_>,
    segment: usize,
    target: Target<'_>,
    prefetcher: &mut Prefetcher<'_>,
) {
    let width = fill.run_bytes();
    let side = register_tile(width).unwrap_or(usize::MAX);
    let segment = segment.min(fill.across.len());
    // SAFETY: the caller's contract, and a square fits in both directions.
    unsafe {
        match width {
            _ if segment < side || fill.along.len() < side => {
                gather::fill(isa, fill, target, prefetcher)
            }
            1 => with_vector!(isa, V => panel::<V, 1, 16>(fill, segment, target, prefetcher)),
            2 => with_vector!(isa, V => panel::<V, 2, 8>(fill, segment, target, prefetcher)),
            4 => with_vector!(isa, V => panel::<V, 4, 4>(fill, segment, target, prefetcher)),
            8 => with_vector!(isa, V => panel::<V, 8, 2>(fill, segment, target, prefetcher)),
            _ => with_vector!(isa, V => panel::<V, 16, 1>(fill, segment, target, prefetcher)),
        }
    }
}

#[inline(always)]
unsafe fn panel<V: Vector, const WIDTH: usize, const N: usize>(
    fill: &Fill<'_>,
    segment: usize,
    target: Target<'_>,
    prefetcher: &mut Prefetcher<'_>,
) {
    assert!(
        fill.across.len().is_multiple_of(segment),
        "a panel holds whole segments, or part of one"
    );
    let mut pace = prefetcher.clone();
    for (across, rows) in fill.across.chunks(segment).zip(target.rows.chunks(segment)) {
        let (source, target) = (fill.source.wrapping_offset(across[0]), Target { rows, ..target });
        // SAFETY: the rows of a segment are adjacent units of the source.
        unsafe {
            if fill.along.len() >= N * V::LANES {
                squares::<V, WIDTH, N>(source, fill.along, target, &mut pace);
            } else {
                squares::<V::Lane, WIDTH, N>(source, fill.along, target, &mut pace);
            }
        }
    }
    *prefetcher = pace;
}

/// Unit `i` from `source + along[j]` on goes to unit `j` of the target's row `i`.
#[inline(always)]
unsafe fn squares<V: Vector, const WIDTH: usize, const N: usize>(
    source: *const u8,
    along: &[isize],
    target: Target<'_>,
    prefetcher: &mut Prefetcher<'_>,
) {
    let (height, breadth) = (N * V::LANES, target.rows.len());
    let mut y = 0;
    while y < along.len() {
        y = y.min(along.len() - height);
        // SAFETY: both edges are pulled back inside the tables, so every lane is `N` units of the
        // panel, and every store is `height` units of a row.
        unsafe {
            let mut starts = [[source; 2]; N];
            for (row, starts) in starts.iter_mut().enumerate() {
                starts[0] = source.wrapping_offset(*along.get_unchecked(y + row));
                starts[1] = source.wrapping_offset(*along.get_unchecked(y + height - N + row));
            }
            let to = target.start.wrapping_add(y * WIDTH);
            let mut x = 0;
            while x < breadth {
                x = x.min(breadth - N);
                let mut lanes =
                    [V::load_lanes(starts[0][0].add(x * WIDTH), starts[0][1].add(x * WIDTH)); N];
                for row in 1..N {
                    lanes[row] =
                        V::load_lanes(starts[row][0].add(x * WIDTH), starts[row][1].add(x * WIDTH));
                }
                let lanes = transposed::<V, WIDTH, N>(lanes);
                for (row, lane) in lanes.iter().enumerate() {
                    lane.store(to.wrapping_offset(*target.rows.get_unchecked(x + row)));
                }
                x += N;
            }
        }
        prefetcher.advance(height * breadth * WIDTH);
        y += height;
    }
}

#[inline(always)]
unsafe fn transposed<V: Vector, const WIDTH: usize, const N: usize>(mut lanes: [V; N]) -> [V; N] {
    // Written out, because the compiler will not unroll four rounds of sixteen by itself.
    macro_rules! rounds {
        ($($side:literal)*) => {$(
            if N >= $side {
                let before = lanes;
                for pair in 0..N / 2 {
                    // SAFETY: the caller runs on `V`'s instruction set.
                    [lanes[2 * pair], lanes[2 * pair + 1]] = unsafe { before[pair].zip::<WIDTH>(before[pair + N / 2]) };
                }
            }
        )*};
    }
    rounds!(2 4 8 16);
    lanes
}
