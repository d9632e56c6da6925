//! A list of integers that knows its bounds.

use std::fmt;
use std::sync::Arc;

use super::{Lookup, Map};
use crate::{Result, buffer};

/// Entries take four bytes unless one needs more: reading the table is a good part of a gather.
enum Entries {
    Narrow(Vec<i32>),
    Wide(Vec<i64>),
}

/// Positions or offsets. The bounds come from the stored entries, so they hold even if the
/// caller's array changed while it was read.
pub(crate) struct Table {
    entries: Entries,
    min: i64,
    max: i64,
}

impl Table {
    pub fn with_capacity(len: usize) -> Result<Self> {
        Ok(Self { entries: Entries::Narrow(buffer::reserve(len)?), min: i64::MAX, max: i64::MIN })
    }

    /// The offsets of a map, each changed by `change`.
    pub fn of_offsets(map: &Map, change: impl Fn(isize) -> isize) -> Result<Self> {
        let mut table = Self::with_capacity(map.size())?;
        let mut outcome = Ok(());
        map.for_each_chunk(0..map.size(), |_, chunk| {
            chunk.iter_mut().for_each(|offset| *offset = change(*offset));
            if outcome.is_ok() {
                outcome = table.extend(chunk.iter().map(|&offset| offset as i64));
            }
        });
        outcome.map(|()| table)
    }

    /// Appends values, within the capacity. They are read twice, so pass a cache's worth at a time.
    #[inline(always)]
    pub fn extend(&mut self, values: impl Iterator<Item = i64> + Clone) -> Result<()> {
        if let Entries::Narrow(narrow) = &mut self.entries {
            let start = narrow.len();
            let mut spill = 0;
            narrow.extend(values.clone().map(|value| {
                spill |= (value as u64).wrapping_add(1 << 31);
                value as i32
            }));
            if spill >> 32 == 0 {
                let bounds = (i32::MAX, i32::MIN);
                let (min, max) =
                    narrow[start..].iter().fold(bounds, |(lo, hi), &v| (lo.min(v), hi.max(v)));
                (self.min, self.max) = (self.min.min(min.into()), self.max.max(max.into()));
                return Ok(());
            }
            let mut wide = buffer::reserve(narrow.capacity())?;
            wide.extend(narrow[..start].iter().map(|&value| i64::from(value)));
            self.entries = Entries::Wide(wide);
        }
        if let Entries::Wide(wide) = &mut self.entries {
            let start = wide.len();
            wide.extend(values);
            for &value in &wide[start..] {
                (self.min, self.max) = (self.min.min(value), self.max.max(value));
            }
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        match &self.entries {
            Entries::Narrow(entries) => entries.len(),
            Entries::Wide(entries) => entries.len(),
        }
    }

    /// The least and the greatest entry of a table that is not empty.
    pub fn bounds(&self) -> (i64, i64) {
        (self.min, self.max)
    }

    #[inline]
    pub fn at(&self, position: usize) -> isize {
        match &self.entries {
            Entries::Narrow(entries) => entries[position] as isize,
            Entries::Wide(entries) => entries[position] as isize,
        }
    }

    pub(super) fn add_range(&self, start: usize, scale: isize, out: &mut [isize]) {
        fn add<E: Copy + Into<i64>>(entries: &[E], scale: isize, out: &mut [isize]) {
            for (sum, &entry) in out.iter_mut().zip(entries) {
                *sum += scale * entry.into() as isize;
            }
        }
        let range = start..start + out.len();
        match &self.entries {
            Entries::Narrow(entries) => add(&entries[range], scale, out),
            Entries::Wide(entries) => add(&entries[range], scale, out),
        }
    }

    /// The entries as a map, which is a plain stride if they are evenly spaced.
    pub fn into_map(self: Arc<Self>) -> Map {
        let len = self.len();
        if len == 0 {
            return Map::default();
        }
        let gap = |position: usize| self.at(position).checked_sub(self.at(position - 1));
        let stride = if len > 1 { gap(1) } else { Some(0) };
        match stride {
            Some(stride) if (2..len).all(|position| gap(position) == Some(stride)) => {
                Map::line(self.at(0), stride, len)
            }
            _ => Map::of_lookup(Lookup::Table(self), len),
        }
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Table({} entries in {}..={})", self.len(), self.min, self.max)
    }
}
