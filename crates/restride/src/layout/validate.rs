//! The one proof that a layout stays inside a buffer.
//!
//! It bounds each part of an offset on its own, with checked arithmetic, and trusts no step. Lookups
//! index their own storage with bounds checks, so only their values need bounding here.

use std::ops::Range;

use super::{Layout, Lookup, Map};
use crate::{Error, Result};

impl Layout {
    /// Checks that every element, of `width` bytes, lies in a buffer of `len` bytes.
    #[inline]
    pub fn validate(&self, width: usize, len: usize) -> Result<()> {
        let Range { start, end } = self.reach(width)?;
        if start >= 0 && end as usize <= len {
            Ok(())
        } else {
            Err(Error::OutOfBounds { start, end, len })
        }
    }

    /// A range of bytes that holds every element. Its length fits an `isize`.
    #[inline]
    pub fn reach(&self, width: usize) -> Result<Range<isize>> {
        if self.is_empty() {
            return Ok(0..0);
        }
        let reach = self.map.bounds().and_then(|(low, high)| {
            let end = high.checked_add_unsigned(width)?;
            end.checked_sub(low).map(|_| low..end)
        });
        reach.ok_or_else(|| super::overflow(&self.shape))
    }
}

impl Map {
    /// Whether every element, of `width` bytes, lies in a buffer of `len` bytes.
    #[inline]
    pub fn lies_in(&self, width: usize, len: usize) -> bool {
        let room = len.checked_sub(width);
        self.bounds().zip(room).is_some_and(|((low, high), room)| low >= 0 && high as usize <= room)
    }

    /// Offsets at or below the least, and at or above the greatest.
    #[inline]
    pub fn bounds(&self) -> Option<(isize, isize)> {
        let (mut low, mut high) = (self.offset, self.offset);
        let mut widen = |first: isize, last: isize| {
            (low, high) = (low.checked_add(first.min(last))?, high.checked_add(first.max(last))?);
            Some(())
        };
        for digit in &self.digits {
            widen(0, digit.stride.checked_mul(isize::try_from(digit.len - 1).ok()?)?)?;
        }
        for term in &self.terms {
            let (least, greatest) = term.lookup.bounds()?;
            widen(least.checked_mul(term.scale)?, greatest.checked_mul(term.scale)?)?;
        }
        Some((low, high))
    }
}

impl Lookup {
    pub fn bounds(&self) -> Option<(isize, isize)> {
        match self {
            Self::Table(table) => {
                let (least, greatest) = table.bounds();
                Some((least.try_into().ok()?, greatest.try_into().ok()?))
            }
            Self::Mask(mask) => Some((0, isize::try_from(mask.len()).ok()? - 1)),
            Self::Nested(map) => map.bounds(),
            Self::Stacked(maps) => maps[1].bounds(),
        }
    }
}
