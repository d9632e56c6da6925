//! The source's cache lines that a tile reads, so that they can be fetched a tile ahead.

use super::choose::Choice;
use super::nest::Nest;
use super::tile::{Extent, Tile};
use super::{Context, Family, LINE, PAGE};
use crate::layout::spacing;
use crate::layout::{Digit, Dims, Lookup, Map, Term};

/// How many places of a gather the kernels look at, to tell whether they are scattered.
pub(crate) const SAMPLED: usize = 8;

/// Stretches of `span` bytes, each starting `low` bytes from one of the rows' offsets. It is a
/// hint, and may cover more or less than the tile.
#[derive(Clone, Debug)]
pub(crate) struct Footprint {
    pub rows: Rows,
    pub low: isize,
    pub span: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Rows {
    /// The same for every tile.
    Fixed(Map),
    /// The tile's own table of offsets along.
    Along,
    /// The tile's own table of offsets across.
    Across,
}

/// Whether a lookup leads all over more memory than the second-level cache holds.
fn is_far(term: &Term, context: &Context) -> bool {
    let (least, greatest) = term.lookup.bounds().unwrap_or_default();
    !matches!(term.lookup, Lookup::Mask(_))
        && greatest.abs_diff(least).saturating_mul(term.scale.unsigned_abs()) > context.machine.l2
}

/// Whether a gather should request its runs a few ahead, as suits short ones that lie far apart.
pub(super) fn looks_ahead(nest: &Nest, choice: &Choice, tile: &Tile, context: &Context) -> bool {
    let along = &tile.along.digits;
    let changes_often = |term: &Term| {
        let first = along.iter().position(|&digit| term.strides[digit] != 0);
        first.is_some_and(|first| nest.size_of(&along[..first]) < SAMPLED)
    };
    matches!(choice.family, Family::Gather)
        && tile.run.split.len * context.widths.source < LINE
        && context.tactic.prefetch != Some(false)
        && nest.src.terms.iter().any(|term| changes_often(term) && is_far(term, context))
}

impl Footprint {
    pub const COUNT: usize = 4;

    /// The number of a tile's footprint, from whether it is the last piece along, and across. Those
    /// have sizes of their own, and a line that is not prefetched stalls the kernel.
    #[inline]
    pub fn number(is_last: [bool; 2]) -> usize {
        usize::from(is_last[0]) + 2 * usize::from(is_last[1])
    }

    /// One for each number, or none.
    pub(super) fn of_tiles(
        nest: &Nest,
        choice: &Choice,
        tile: &Tile,
        context: &Context,
    ) -> Vec<Self> {
        let of = |number: usize| {
            let mut tile = tile.clone();
            for (bit, Extent { split, .. }) in [(1, &mut tile.along), (2, &mut tile.across)] {
                if number & bit != 0 {
                    split.step = split.piece(split.count - 1).len();
                }
            }
            Self::new(nest, choice, &tile, context)
        };
        let Some(inner) = Self::new(nest, choice, tile, context) else { return Vec::new() };
        let edges = (1..Self::COUNT).map(|number| of(number).unwrap_or_else(|| inner.clone()));
        [inner.clone()].into_iter().chain(edges).collect()
    }

    fn new(nest: &Nest, choice: &Choice, tile: &Tile, context: &Context) -> Option<Self> {
        // The processor's own prefetcher is the faster on one long stream that is read at an even
        // pace, and stops if the lines are there already.
        let long = if context.streams() { context.machine.l2 / 8 } else { PAGE / 2 };
        let one_stream = matches!(choice.family, Family::Direct)
            && tile.run.split.len * context.widths.source >= long;
        // Prefetching from the last cache costs more than it saves. A few rows of a large source are
        // not likely to be there.
        let is_near = || {
            let (low, high) = nest.src.bounds().unwrap_or_default();
            matches!(choice.family, Family::Transpose { .. })
                || high.abs_diff(low) <= context.machine.cached / 2
        };
        let are_long_rows = context.traffic < context.machine.cached
            && nest.src.terms.is_empty()
            && tile.run.split.len * context.widths.source >= PAGE / 4;
        let is_needless = one_stream
            || are_long_rows
            || (context.fits_the_last_cache() && is_near())
            || context.traffic <= context.machine.l2.min(context.machine.cached);
        if !context.tactic.prefetch.unwrap_or(!is_needless)
            || matches!(choice.family, Family::Compress { .. })
            || looks_ahead(nest, choice, tile, context)
        {
            return None;
        }
        let mut inside: Dims<(usize, usize)> =
            choice.cell.iter().map(|&digit| (digit, nest.len(digit))).collect();
        for extent in [&tile.run, &tile.along, &tile.across] {
            inside.extend(extent.digits.iter().map(|&digit| (digit, extent.len_of(nest, digit))));
        }

        let (mut rows, mut low, mut span) = (None, 0, context.widths.source);
        let mut tabled: &[usize] = &[];
        let mut scattered_reads = false;
        // A transposition's table along lists its source rows exactly, however its edges move.
        let listed = matches!(choice.family, Family::Transpose { .. })
            && tile.across.digits.len() <= choice.across.len()
            && tile.along.digits.iter().all(|&digit| {
                let span = tile.across.split.step * spacing(&nest.src, choice.across[0]);
                spacing(&nest.src, digit) >= span + LINE
            });
        if listed {
            (rows, tabled, scattered_reads) = (Some(Rows::Along), &tile.along.digits, true);
        }
        // A lookup is dense if the tile reads a good part of all that it reaches.
        let mut dense = Dims::new();
        for term in &nest.src.terms {
            let varying = || inside.iter().filter(|&&(digit, _)| term.strides[digit] != 0);
            let Some(&(digit, _)) = varying().next() else { continue };
            let (least, greatest) = term.lookup.bounds()?;
            let (first, last) = (least * term.scale, greatest * term.scale);
            let (reach, count) =
                (first.abs_diff(last), varying().map(|&(_, len)| len).product::<usize>());
            if reach <= (count * LINE).min(context.machine.l2 / 4) {
                dense.push((digit, first.min(last), reach));
            } else if rows.is_none() {
                scattered_reads = matches!(term.lookup, Lookup::Table(_)) && is_far(term, context);
                (rows, tabled) = match tile.along.digits.contains(&digit) {
                    true => (Some(Rows::Along), &tile.along.digits[..]),
                    false => (Some(Rows::Across), &tile.across.digits[..]),
                };
            }
        }
        dense.retain(|(digit, ..)| !tabled.contains(digit));
        for &(_, least, reach) in &dense {
            low += least;
            span += reach;
        }

        let strided = inside.iter().filter(|(digit, _)| !tabled.contains(digit));
        let mut digits: Dims<Digit> =
            strided.map(|&(digit, len)| Digit { len, ..nest.src.digits[digit] }).collect();
        digits.sort_unstable_by_key(|digit| digit.stride.unsigned_abs());
        let mut apart = Map::default();
        for Digit { len, stride } in digits {
            let reach = stride * (len - 1) as isize;
            if stride.unsigned_abs() < span + LINE {
                low += reach.min(0);
                span += reach.unsigned_abs();
            } else {
                apart.digits.insert(0, Digit { len, stride });
            }
        }
        let count = match rows {
            Some(Rows::Along) => tile.along.split.step,
            Some(_) => tile.across.split.step,
            None => apart.size(),
        };
        match rows {
            // So many lines would not stay, and their list would be large.
            _ if !dense.is_empty() && count.saturating_mul(span) > 2 * context.machine.l2 => None,
            // The processor finds ascending and nearby elements by itself.
            Some(_) if span < LINE && !scattered_reads => None,
            rows => Some(Self { rows: rows.unwrap_or(Rows::Fixed(apart)), low, span }),
        }
    }
}
