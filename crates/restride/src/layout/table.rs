//! A list of integers that knows its bounds.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::resident::{Copies, FETCHED, Resident, fetched};
use super::{Lookup, Map};
use crate::machine::Machine;
use crate::{Result, buffer};

/// Entries take four bytes unless one needs more: reading the table is a good part of a gather.
pub(crate) enum Entries {
    Narrow(Vec<i32>),
    Wide(Vec<i64>),
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    Remote(Box<Remote>),
}

/// Entries that were made on a device.
pub(crate) struct Remote {
    original: Arc<dyn Resident>,
    len: usize,
    /// The bytes of an entry: 4 or 8.
    pub width: usize,
    /// What has to be added to the negative ones.
    pub wrap: usize,
    host: OnceLock<Table>,
}

impl Remote {
    #[cold]
    fn host(&self) -> &Table {
        self.fetch().expect(FETCHED)
    }

    fn fetch(&self) -> Result<&Table> {
        let entry = |bytes: &[u8]| {
            let entry = match *bytes {
                [a, b, c, d] => i32::from_ne_bytes([a, b, c, d]).into(),
                _ => i64::from_ne_bytes(bytes.try_into().expect("an entry has 4 or 8 bytes")),
            };
            if entry < 0 { entry + self.wrap as i64 } else { entry }
        };
        fetched(&self.host, &*self.original, |bytes| {
            let mut table = Table::with_capacity(self.len)?;
            table.extend(bytes.chunks(self.width).map(entry)).map(|()| table)
        })
    }
}

/// Positions or offsets. The bounds come from the stored entries, so they hold even if the
/// caller's array changed while it was read.
pub(crate) struct Table {
    entries: Entries,
    min: i64,
    max: i64,
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub copies: Copies,
    #[cfg(feature = "cuda")]
    alignment: OnceLock<usize>,
}

impl Table {
    pub fn with_capacity(len: usize) -> Result<Self> {
        let entries = Entries::Narrow(buffer::reserve(len)?);
        Ok(Self::new(entries, (i64::MAX, i64::MIN), Copies::default()))
    }

    fn new(entries: Entries, (min, max): (i64, i64), copies: Copies) -> Self {
        Self {
            entries,
            min,
            max,
            copies,
            #[cfg(feature = "cuda")]
            alignment: OnceLock::new(),
        }
    }

    fn of_remote(remote: Remote, bounds: (i64, i64)) -> Self {
        let copies = Copies::of(remote.original.clone());
        Self::new(Entries::Remote(Box::new(remote)), bounds, copies)
    }

    /// The same positions on an axis of `len`, with the negative ones counted from its end.
    pub fn wrapped(self: &Arc<Self>, len: usize) -> Result<Self> {
        if let Entries::Remote(remote) = &self.entries {
            let (original, host) = (remote.original.clone(), OnceLock::new());
            let remote = Remote { original, wrap: len, host, ..**remote };
            return Ok(Self::of_remote(remote, (0, len as i64 - 1)));
        }
        let wrap = |index: isize| if index < 0 { index + len as isize } else { index };
        Self::of_offsets(&self.clone().into_map(), wrap)
    }

    pub(super) fn fetch(&self) -> Result<()> {
        if let Entries::Remote(remote) = &self.entries { remote.fetch().map(drop) } else { Ok(()) }
    }

    pub fn is_resident(&self) -> bool {
        matches!(self.entries, Entries::Remote(_))
    }

    /// The offsets of a map, each changed by `change`.
    pub fn of_offsets(map: &Map, change: impl Fn(isize) -> isize) -> Result<Self> {
        map.fetch()?;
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
            Entries::Remote(remote) => remote.len,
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
            Entries::Remote(remote) => remote.host().at(position),
        }
    }

    /// The entries, if they are on the host and take four bytes each.
    #[inline]
    pub fn narrow(&self) -> Option<&[i32]> {
        if let Entries::Narrow(entries) = &self.entries { Some(entries) } else { None }
    }

    /// The first entry of each row of `len`, and the step along it, if all rows go in that one step.
    /// An index such as `starts[:, None] + arange(len)` does.
    pub(super) fn row_starts(&self, len: usize) -> Option<(Self, isize)> {
        let entries = self.narrow().filter(|entries| len > 1 && entries.len() > len)?;
        let step = entries[1].checked_sub(entries[0])?;
        // With no negative entry, no difference wraps.
        let is_even = |row: &[i32]| {
            row[1..].iter().zip(row).fold(true, |even, (b, a)| even & (b.wrapping_sub(*a) == step))
        };
        (self.min >= 0 && entries.chunks_exact(len).all(is_even)).then_some(())?;
        let mut starts = Self::with_capacity(entries.len() / len).ok()?;
        starts.extend(entries.iter().step_by(len).map(|&entry| entry.into())).ok()?;
        Some((starts, step as isize))
    }

    pub(super) fn add_range(&self, start: usize, scale: isize, out: &mut [isize]) {
        #[inline(always)]
        fn add<E: Copy + Into<i64>>(entries: &[E], scale: isize, out: &mut [isize]) {
            for (sum, &entry) in out.iter_mut().zip(entries) {
                *sum += scale * entry.into() as isize;
            }
        }
        let range = start..start + out.len();
        match &self.entries {
            // Vectors multiply 32-bit numbers into 64 bits in one instruction.
            Entries::Narrow(entries) => match i32::try_from(scale) {
                Ok(scale) if out.len() >= 16 => Machine::current().isa.compiled(
                    #[inline(always)]
                    || add(&entries[range], std::hint::black_box(scale) as isize, out),
                ),
                _ => add(&entries[range], scale, out),
            },
            Entries::Wide(entries) => add(&entries[range], scale, out),
            Entries::Remote(remote) => remote.host().add_range(start, scale, out),
        }
    }

    /// The entries as a map, which is a plain stride if they are evenly spaced.
    pub fn into_map(self: Arc<Self>) -> Map {
        let len = self.len();
        if len == 0 {
            return Map::default();
        }
        if self.is_resident() {
            return match self.bounds() {
                (least, greatest) if least == greatest => Map::line(least as isize, 0, len),
                _ => Map::of_lookup(Lookup::Table(self), len),
            };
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

#[cfg(feature = "cuda")]
impl Table {
    /// `len` entries of `width` bytes on a device, which has found their bounds.
    pub fn resident(
        original: Arc<dyn Resident>,
        len: usize,
        width: usize,
        bounds: (i64, i64),
    ) -> Self {
        Self::of_remote(Remote { original, len, width, wrap: 0, host: OnceLock::new() }, bounds)
    }

    pub fn entries(&self) -> &Entries {
        &self.entries
    }

    /// A power of two that divides every entry.
    pub fn alignment(&self) -> usize {
        *crate::once::get_or_make(&self.alignment, || {
            let bits = match &self.entries {
                Entries::Narrow(entries) => entries.iter().fold(0, |all, entry| all | entry).into(),
                Entries::Wide(entries) => entries.iter().fold(0, |all, entry| all | entry),
                Entries::Remote(_) => 1,
            };
            1 << bits.trailing_zeros().min(16)
        })
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Table({} entries in {}..={})", self.len(), self.min, self.max)
    }
}
