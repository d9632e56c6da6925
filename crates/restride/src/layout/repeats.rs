//! Whether a layout reaches some byte twice, which decides whether threads may write through it.

use std::cmp::Reverse;
use std::sync::Arc;

use super::{Digit, Dims, Layout, Lookup, Map, Table};
use crate::{Result, buffer};

/// Older indices are searched and let go, so that a long chain does not keep every table alive.
const MOST_UNSEARCHED: usize = 4;

/// What is known of repeats. Only a write asks, so index arrays are not searched before then.
#[derive(Clone, Debug)]
pub(crate) enum Repeats {
    Never,
    /// Only where one of these maps, of the positions that a step picked, has a repeated value.
    IfPicked(Arc<Vec<Map>>),
    /// An index has repeated a position.
    Picked,
    /// Windows may overlap. Any two elements are the same one, or have no byte in common.
    Windows,
    /// Strides may overlap.
    Maybe,
}

impl Repeats {
    /// Strides are sure to be free of repeats if each clears all that the smaller ones reach.
    pub fn of_strides(digits: &[Digit], width: usize) -> Self {
        let clear = |outermost_first: &[Digit]| {
            let step = |reach: usize, digit: &Digit| {
                let stride = digit.stride.unsigned_abs();
                (stride >= reach).then(|| reach + stride * (digit.len - 1))
            };
            outermost_first.iter().rev().try_fold(width, step).is_some()
        };
        let sorted = || {
            let mut digits = Dims::from_slice(digits);
            digits.sort_unstable_by_key(|digit| Reverse(digit.stride.unsigned_abs()));
            digits
        };
        if clear(digits) || clear(&sorted()) { Self::Never } else { Self::Maybe }
    }

    /// Takes on the repeats of an index.
    pub fn inherit(&mut self, index: &Self) {
        match index {
            Self::Never => {}
            Self::IfPicked(maps) => maps.iter().for_each(|map| self.unless_distinct(map.clone())),
            _ if matches!(self, Self::Maybe) => {}
            Self::Picked if matches!(self, Self::Windows) => {}
            Self::Picked | Self::Windows | Self::Maybe => *self = index.clone(),
        }
    }

    pub fn unless_distinct(&mut self, picked: Map) {
        match self {
            Self::Never => *self = Self::IfPicked(Arc::new(vec![picked])),
            Self::IfPicked(maps) => {
                let maps = Arc::make_mut(maps);
                maps.push(picked);
                // Searching an index that is on a device would fetch it.
                if maps.len() > MOST_UNSEARCHED
                    && !maps[0].is_resident()
                    && all_differ(&maps.remove(0)) != Some(true)
                {
                    *self = Self::Picked;
                }
            }
            Self::Picked | Self::Windows | Self::Maybe => {}
        }
    }
}

impl Layout {
    /// The map, and the indices that are kept in case a write asks about repeats.
    pub fn maps(&self) -> impl Iterator<Item = &Map> {
        let picked = if let Repeats::IfPicked(maps) = &self.repeats { &maps[..] } else { &[] };
        std::iter::once(&self.map).chain(picked)
    }

    /// Whether each element is sure to have bytes of its own.
    #[inline]
    pub fn is_distinct(&self) -> bool {
        match &self.repeats {
            Repeats::Never => true,
            _ if self.size() <= 1 => true,
            Repeats::IfPicked(maps) => maps.iter().all(|map| all_differ(map).unwrap_or(false)),
            // A search would take memory in proportion to an axis.
            Repeats::Windows if self.map.terms.is_empty() => are_nested(&self.map),
            Repeats::Windows => all_differ(&self.map).unwrap_or(false),
            Repeats::Picked | Repeats::Maybe => false,
        }
    }

    /// Like [`Self::is_distinct`], if that takes no search.
    #[inline]
    pub fn is_known_distinct(&self) -> bool {
        matches!(self.repeats, Repeats::Never)
    }

    /// Whether elements of `width` bytes are apart, judged by the offsets alone.
    pub fn is_spread(&self, width: usize) -> bool {
        if !self.map.terms.is_empty() {
            return all_differ(&self.map).unwrap_or(false);
        }
        // Strides that interleave, as a cut across digits may leave them, take a search.
        let has_room =
            || self.reach(width).is_ok_and(|all| all.len() / width.max(1) >= self.size());
        matches!(Repeats::of_strides(&self.map.digits, width), Repeats::Never)
            || has_room() && are_apart(&self.map, width) == Some(true)
    }

    /// Whether windows may reach an element twice. Only `add` can write through such a layout.
    #[inline]
    pub fn has_overlapping_windows(&self) -> bool {
        matches!(self.repeats, Repeats::Windows) && !self.is_distinct()
    }

    /// The same elements by a table of their offsets, if the last write to each would not win otherwise.
    /// Writers keep to row-major order where tables repeat a position, but not where strides do.
    #[inline]
    pub fn for_ordered_writes(&self) -> Result<Option<Self>> {
        if !self.has_strided_picks || self.is_distinct() {
            return Ok(None);
        }
        let table = Lookup::Table(Arc::new(Table::of_offsets(&self.map, |offset| offset)?));
        let mut listed = Self::new(&self.shape, Map::of_lookup(table, self.size()));
        listed.repeats = self.repeats_of_pieces();
        Ok(Some(listed))
    }

    /// What holds of any selection from this layout's positions.
    pub fn repeats_of_pieces(&self) -> Repeats {
        match self.repeats {
            _ if self.is_distinct() => Repeats::Never,
            Repeats::IfPicked(_) => Repeats::Picked,
            ref others => others.clone(),
        }
    }

    /// For a selection from a layout that is known to be so.
    #[cfg(feature = "cuda")]
    pub fn assume_distinct(&mut self) {
        self.repeats = Repeats::Never;
    }

    pub fn take_windows_for_picks(&mut self) {
        if matches!(self.repeats, Repeats::Windows) {
            self.repeats = Repeats::Picked;
        }
    }

    pub fn set_repeats(&mut self, repeats: &Repeats) {
        self.repeats = repeats.clone();
    }

    /// Like [`Self::is_distinct`], unless finding out would fetch an index from a device.
    #[cfg(feature = "cuda")]
    pub fn is_distinct_on_host(&self) -> Option<bool> {
        let remote =
            matches!(&self.repeats, Repeats::IfPicked(maps) if maps.iter().any(Map::is_resident));
        (!remote).then(|| self.is_distinct())
    }

    /// Whether strides, and not only indices, may bring two elements together.
    #[inline]
    pub fn overlaps(&self) -> bool {
        matches!(self.repeats, Repeats::Maybe) && self.size() > 1
    }

    /// Like [`Self::is_distinct`], and spares later calls the search.
    #[inline]
    pub fn settle_repeats(&mut self) -> bool {
        let distinct = self.is_distinct();
        if distinct {
            self.repeats = Repeats::Never;
        }
        distinct
    }
}

fn are_nested(map: &Map) -> bool {
    matches!(Repeats::of_strides(&map.digits, 1), Repeats::Never)
}

/// Whether a map's offsets all differ. `None` if there is no memory, or no device, to find out.
fn all_differ(map: &Map) -> Option<bool> {
    if map.terms.is_empty() && are_nested(map) {
        return Some(true);
    }
    map.fetch().ok()?;
    let (size, (low, high)) = (map.size(), map.bounds()?);
    let words = high.abs_diff(low) / 64 + 1;
    if size > words * 64 {
        return Some(false);
    }
    // A bit for each value or a sorted list, whichever is smaller.
    if words <= size {
        let mut seen = buffer::reserve(words).ok()?;
        seen.resize(words, 0u64);
        let mut twice = 0;
        map.for_each_chunk(0..size, |_, chunk| {
            for value in chunk.iter().map(|value| value.abs_diff(low)) {
                twice |= seen[value / 64] & 1 << (value % 64);
                seen[value / 64] |= 1 << (value % 64);
            }
        });
        Some(twice == 0)
    } else {
        are_apart(map, 1)
    }
}

/// Whether any two of a map's offsets differ by `width` or more. `None` if there is no memory to sort them.
fn are_apart(map: &Map, width: usize) -> Option<bool> {
    let mut values = buffer::reserve(map.size()).ok()?;
    map.for_each_chunk(0..map.size(), |_, chunk| values.extend_from_slice(chunk));
    values.sort_unstable();
    Some(values.windows(2).all(|pair| pair[0].abs_diff(pair[1]) >= width))
}
