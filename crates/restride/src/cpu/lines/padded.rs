//! Transposition of units of 3, 5, 6 and 7 bytes in registers of a whole line.
//!
//! One permute pads a source row's units to a power of two, and another closes them up again.
//! Loads and stores are masked to the units themselves, so edges need neither margin nor overlap.

use crate::cpu::arch::{Avx512, Vector};
use crate::cpu::fill::{Fill, Target};
use crate::cpu::prefetch::Prefetcher;
use crate::cpu::transpose::{padding, transposed};
use crate::plan::LINE;

static PADDINGS: [[[u8; LINE]; 3]; 5] =
    [padding(3), padding(4), padding(5), padding(6), padding(7)];

/// `WIDTH` is the padded unit's, and a lane holds `N` of them.
///
/// # Safety
///
/// As for [`crate::cpu::transpose::fill`], with AVX-512 present.
#[inline(always)]
pub(in crate::cpu) unsafe fn panel<const WIDTH: usize, const N: usize>(
    fill: &Fill<'_>,
    segment: usize,
    target: Target<'_>,
    prefetcher: &mut Prefetcher<'_>,
) {
    let (width, side) = (fill.run_bytes(), LINE / WIDTH);
    let mut pace = prefetcher.clone();
    // SAFETY: the rows of a segment are adjacent units of the source, and each load and store is
    // of a square's own units. A square that is cut short loads its last source row again.
    unsafe {
        let [spread, _, close] = &PADDINGS[width - 3];
        let (spread, close) = (Avx512::load(spread.as_ptr()), Avx512::load(close.as_ptr()));
        for (across, rows) in fill.across.chunks(segment).zip(target.rows.chunks(segment)) {
            for (band, along) in fill.along.chunks(side).enumerate() {
                let start = target.start.wrapping_add(band * side * width);
                for (index, rows) in rows.chunks(side).enumerate() {
                    let source = fill.source.wrapping_offset(across[index * side]);
                    let mut squares = [[spread; N]; 4];
                    for row in 0..N {
                        let mut lines = [spread; 4];
                        for (lane, line) in lines.iter_mut().enumerate() {
                            let from = source
                                .wrapping_offset(along[(lane * N + row).min(along.len() - 1)]);
                            *line = Avx512::load_first(from, rows.len() * width).permute(spread);
                        }
                        for (square, lanes) in
                            squares.iter_mut().zip(Avx512::transpose_lanes(lines))
                        {
                            square[row] = lanes;
                        }
                    }
                    for (index, &square) in squares.iter().enumerate() {
                        for (row, line) in transposed::<Avx512, WIDTH, N>(square).iter().enumerate()
                        {
                            if let Some(&row) = rows.get(index * N + row) {
                                line.permute(close)
                                    .store_first(start.wrapping_offset(row), along.len() * width);
                            }
                        }
                    }
                }
                pace.advance(along.len() * rows.len() * width);
            }
        }
    }
    *prefetcher = pace;
}
