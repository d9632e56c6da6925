//! Transposition in registers.
//!
//! A lane holds `N` units of one source row, and `N` lanes make a square. Zipping the first half of
//! the lanes with the second, log2(N) times over, transposes it. A register of several lanes does
//! as many squares, one above the other, so that each result is stored whole. No zip crosses
//! lanes. A ragged edge is covered by a last square that overlaps its neighbour.
//!
//! Units of 3, 5, 6 and 7 bytes, such as RGB pixels, are padded to a power of two as they are loaded.

use std::mem::MaybeUninit;

use super::arch::{IN_A_LINE, Vector, prefetch, with_vector};
use super::fill::{Fill, Target};
use super::prefetch::Prefetcher;
use super::{Isa, gather};
use crate::plan::{LANE, LINE, MARGIN, PAGE, square_side};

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
    let segment = segment.min(fill.across.len());
    let is_flat =
        width.is_power_of_two() && fill.along.len() * width < 2 * LANE && segment * width >= LINE;
    // A register of a whole line needs as many source rows as that has units. So many rows at about
    // the same place in their pages push each other's prefetched lines out.
    let crowded = |pair: &[isize]| (pair[1].abs_diff(pair[0]) + LANE) % PAGE <= 2 * LANE;
    let crowded = width <= 4 && prefetcher.is_busy() && fill.along.get(..2).is_some_and(crowded);
    let isa =
        if is_flat || (fill.along.len() * width >= LINE && !crowded) { isa } else { isa.narrow() };
    macro_rules! in_registers {
        ($width:literal, true) => {
            match isa {
                #[cfg(target_arch = "x86_64")]
                Isa::Avx512(present) => present.run(
                    #[inline(always)]
                    || super::lines::padded::panel::<$width, { LANE / $width }>(fill, segment, target, prefetcher),
                ),
                _ => with_vector!(isa, V => panel::<V, $width, { LANE / $width }, true>(fill, segment, target, prefetcher)),
            }
        };
        ($width:literal, false) => {
            match is_flat {
                true => with_vector!(widest isa, V => flat::<V, $width, { LANE / $width }>(fill, segment, target, prefetcher)),
                false => with_vector!(widest isa, V => panel::<V, $width, { LANE / $width }, false>(fill, segment, target, prefetcher)),
            }
        };
    }
    // SAFETY: the caller's contract, and a square fits in both directions.
    unsafe {
        match width {
            _ if segment.min(fill.along.len()) < square_side(width) => {
                gather::fill(isa, fill, target, prefetcher)
            }
            1 => in_registers!(1, false),
            2 => in_registers!(2, false),
            3 => in_registers!(4, true),
            4 => in_registers!(4, false),
            5..8 => in_registers!(8, true),
            8 => in_registers!(8, false),
            16 => in_registers!(16, false),
            _ => gather::fill(isa, fill, target, prefetcher),
        }
    }
}

#[inline(always)]
unsafe fn panel<V: Vector, const WIDTH: usize, const N: usize, const PADDED: bool>(
    fill: &Fill<'_>,
    segment: usize,
    target: Target<'_>,
    prefetcher: &mut Prefetcher<'_>,
) {
    assert!(
        fill.across.len().is_multiple_of(segment),
        "a panel holds whole segments, or part of one"
    );
    let width = if PADDED { fill.run_bytes() } else { WIDTH };
    let (along, margin) = fill.along.split_at(fill.along.len() - if PADDED { MARGIN } else { 0 });
    let mut pace = prefetcher.clone();
    let mut next = fill.upcoming.filter(|_| pace.is_busy());
    for (across, rows) in fill.across.chunks(segment).zip(target.rows.chunks(segment)) {
        let (source, target) = (fill.source.wrapping_offset(across[0]), Target { rows, ..target });
        let upcoming = next.take();
        // SAFETY: the rows of a segment are adjacent units of the source. Padded units spill only
        // into the margin, which is written after them.
        unsafe {
            if V::BYTES == LINE || along.len() >= N * V::LANES {
                squares::<V, WIDTH, N, PADDED>(source, along, target, width, upcoming, &mut pace);
            } else {
                squares::<V::Lane, WIDTH, N, PADDED>(
                    source, along, target, width, upcoming, &mut pace,
                );
            }
            for (x, &row) in rows.iter().enumerate().filter(|_| PADDED) {
                let to = target.start.wrapping_offset(row).wrapping_add(along.len() * width);
                gather::gather(source.wrapping_add(x * width), margin, width, to);
            }
        }
    }
    *prefetcher = pace;
}

/// Like [`panel`], for rows shorter than two lanes. Its squares lie side by side instead, and
/// each lane is stored on its own. A segment must fill a register.
#[inline(always)]
unsafe fn flat<V: Vector, const WIDTH: usize, const N: usize>(
    fill: &Fill<'_>,
    segment: usize,
    target: Target<'_>,
    prefetcher: &mut Prefetcher<'_>,
) {
    let (along, breadth, mut pace) = (fill.along, N * V::LANES, prefetcher.clone());
    for (across, rows) in fill.across.chunks(segment).zip(target.rows.chunks(segment)) {
        for x in (0..rows.len()).step_by(breadth).map(|x| x.min(rows.len() - breadth)) {
            let (source, rows) = (fill.source.wrapping_offset(across[x]), &rows[x..x + breadth]);
            for y in (0..along.len()).step_by(N).map(|y| y.min(along.len() - N)) {
                let (along, start) = (&along[y..y + N], target.start.wrapping_add(y * WIDTH));
                // SAFETY: the rows of a segment are adjacent units of the source, and both edges
                // are pulled back inside the panel.
                unsafe {
                    let mut square = [V::load(source.wrapping_offset(along[0])); N];
                    for row in 1..N {
                        square[row] = V::load(source.wrapping_offset(along[row]));
                    }
                    for (row, lanes) in transposed::<V, WIDTH, N>(square).iter().enumerate() {
                        lanes.store_lanes(|lane| start.wrapping_offset(rows[lane * N + row]));
                    }
                }
            }
            pace.advance(breadth * along.len() * WIDTH);
        }
    }
    *prefetcher = pace;
}

/// The picks that spread units of `width` bytes to a power of two, and those that close them up.
pub(super) const fn padding<const BYTES: usize>(width: usize) -> [[u8; BYTES]; 3] {
    let (padded, mut picks, mut byte) = (width.next_power_of_two(), [[0; BYTES]; 3], 0);
    while byte < BYTES / padded * width {
        let spread = byte / width * padded + byte % width;
        picks[0][spread] = byte as u8;
        // The same, for a register that ends with the last unit.
        picks[1][spread] = (byte + BYTES - BYTES / padded * width) as u8;
        picks[2][byte] = spread as u8;
        byte += 1;
    }
    picks
}

static PADDINGS: [[[u8; LANE]; 3]; 5] =
    [padding(3), padding(4), padding(5), padding(6), padding(7)];

/// Unit `i` from `source + along[j]` on goes to unit `j` of the target's row `i`.
#[inline(always)]
unsafe fn squares<V: Vector, const WIDTH: usize, const N: usize, const PADDED: bool>(
    source: *const u8,
    along: &[isize],
    target: Target<'_>,
    width: usize,
    upcoming: Option<*const u8>,
    prefetcher: &mut Prefetcher<'_>,
) {
    let (height, breadth) = (N * V::LANES, target.rows.len());
    // Where rows are long and start alike, a short first step aligns the stores that follow.
    let first = target.start.wrapping_offset(target.rows[0]).addr();
    let alike = (target.rows[breadth - 1] - target.rows[breadth.saturating_sub(2)])
        % V::BYTES as isize
        == 0;
    let mut skew =
        if !PADDED && alike && along.len() >= 8 * height { first % V::BYTES / WIDTH } else { 0 };
    let mut y = 0;
    while y < along.len() {
        y = y.min(along.len() - height);
        let start = target.start.wrapping_add(y * width);
        // SAFETY: both edges are pulled back inside the tables.
        unsafe {
            let band = Band {
                source,
                along: along.get_unchecked(y..y + height),
                target: Target { start, ..target },
                width,
            };
            let mut x = 0;
            while x + N < breadth && IN_A_LINE * N <= breadth {
                x = x.min(breadth - IN_A_LINE * N);
                band.squares::<V, WIDTH, N, PADDED, IN_A_LINE>(x);
                x += IN_A_LINE * N;
            }
            while x < breadth {
                band.squares::<V, WIDTH, N, PADDED, 1>(x.min(breadth - N));
                x += N;
            }
        }
        if let Some(beyond) = upcoming {
            // The next panel's lines were fetched a tile ago, and may have been pushed out since.
            along[y..y + height].iter().for_each(|&row| prefetch(beyond.wrapping_offset(row)));
        }
        prefetcher.advance(height * breadth * width);
        y += if y + height == along.len() { height } else { height - std::mem::take(&mut skew) };
    }
}

/// As many source rows as a register has units, and where the first of them goes.
struct Band<'a> {
    source: *const u8,
    along: &'a [isize],
    target: Target<'a>,
    width: usize,
}

impl Band<'_> {
    /// Transposes `COUNT` squares side by side, from unit `x` on.
    ///
    /// It loads all that it needs of one source row before the next. Rows a power of two apart push
    /// each other out of the first-level cache, so a line would not last until a second visit.
    #[inline(always)]
    unsafe fn squares<
        V: Vector,
        const WIDTH: usize,
        const N: usize,
        const PADDED: bool,
        const COUNT: usize,
    >(
        &self,
        x: usize,
    ) {
        let (width, rows) = (self.width, self.target.rows);
        let [spread, spread_last, close] =
            PADDINGS[if PADDED { width - 3 } else { 0 }].each_ref().map(|picks| picks.as_ptr());
        // SAFETY: the caller's squares lie inside the panel. A padded lane that would reach past
        // the panel's last unit is loaded so that it ends there.
        unsafe {
            let mut squares = [[MaybeUninit::<V>::uninit(); N]; COUNT];
            for row in 0..N {
                let line = |lane: usize| {
                    self.source.wrapping_offset(*self.along.get_unchecked(lane * N + row))
                };
                if COUNT == IN_A_LINE && (N >= 8 || V::BYTES == LINE) {
                    // So many squares wait in memory, and whole registers get there fastest.
                    let lanes = V::load_lines(|lane| line(lane).add(x * WIDTH));
                    for (square, lanes) in squares.iter_mut().zip(lanes) {
                        square[row].write(lanes);
                    }
                    continue;
                }
                for (index, square) in squares.iter_mut().enumerate() {
                    let x = x + index * N;
                    let last = PADDED && x * width + LANE > rows.len() * width;
                    let (at, spread) = if last {
                        ((x + N) * width - LANE, spread_last)
                    } else {
                        (x * width, spread)
                    };
                    let lanes = V::load_lanes(|lane| line(lane).add(at));
                    square[row].write(if PADDED {
                        lanes.shuffle(V::load_lanes(|_| spread))
                    } else {
                        lanes
                    });
                }
            }
            for (index, square) in squares.iter().enumerate() {
                let square = transposed::<V, WIDTH, N>(square.as_ptr().cast::<[V; N]>().read());
                for (row, lanes) in square.iter().enumerate() {
                    let to =
                        self.target.start.wrapping_offset(*rows.get_unchecked(x + index * N + row));
                    if PADDED {
                        lanes
                            .shuffle(V::load_lanes(|_| close))
                            .store_lanes(|lane| to.wrapping_add(lane * N * width));
                    } else {
                        lanes.store(to);
                    }
                }
            }
        }
    }
}

#[inline(always)]
pub(super) unsafe fn transposed<V: Vector, const WIDTH: usize, const N: usize>(
    mut lanes: [V; N],
) -> [V; N] {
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
