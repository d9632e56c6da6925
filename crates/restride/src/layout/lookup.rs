//! Functions from position to value that no stride describes.

use std::sync::Arc;

use super::{Map, Mask, Table};
use crate::Result;

/// What a [`Term`](super::Term) looks its value up in.
#[derive(Clone, Debug)]
pub(crate) enum Lookup {
    Table(Arc<Table>),
    /// Where each set bit lies.
    Mask(Arc<Mask>),
    /// The offsets of digits that a step cut across.
    Nested(Arc<Map>),
    /// The second map's offset at the position that the first one gives.
    Stacked(Arc<[Map; 2]>),
}

impl Lookup {
    pub fn at(&self, position: usize) -> isize {
        match self {
            Self::Table(table) => table.at(position),
            Self::Mask(mask) => mask.select(position) as isize,
            Self::Nested(map) => map.at(position),
            Self::Stacked(maps) => maps[1].at(maps[0].at(position) as usize),
        }
    }

    /// Adds `scale` times the values at `start`, `start + step` and so on to `out`.
    pub(super) fn add_run(&self, start: isize, step: isize, scale: isize, out: &mut [isize]) {
        match step {
            1 => self.add_range(start as usize, scale, out),
            0 => {
                let value = scale * self.at(start as usize);
                out.iter_mut().for_each(|sum| *sum += value);
            }
            -1 => {
                out.reverse();
                self.add_range(start as usize + 1 - out.len(), scale, out);
                out.reverse();
            }
            _ => {
                for (index, sum) in out.iter_mut().enumerate() {
                    *sum += scale * self.at((start + index as isize * step) as usize);
                }
            }
        }
    }

    fn add_range(&self, start: usize, scale: isize, out: &mut [isize]) {
        match self {
            Self::Table(table) => table.add_range(start, scale, out),
            Self::Mask(mask) => mask.add_range(start, scale, out),
            Self::Nested(map) => map.add_offsets(start, scale, |_| 0, out),
            Self::Stacked(maps) => maps[0].for_each_chunk(start..start + out.len(), |at, chunk| {
                for (sum, &position) in out[at - start..].iter_mut().zip(chunk.iter()) {
                    *sum += scale * maps[1].at(position as usize);
                }
            }),
        }
    }

    fn depth(&self) -> usize {
        let of = |map: &Map| map.terms.iter().map(|term| term.lookup.depth()).max().unwrap_or(0);
        match self {
            Self::Table(_) | Self::Mask(_) => 0,
            Self::Nested(map) => 1 + of(map),
            Self::Stacked(maps) => 1 + of(&maps[0]).max(of(&maps[1])),
        }
    }

    /// Turns a deeply nested lookup into a table, so that no chain is long enough to overflow the
    /// stack, or to make each offset slower without end.
    pub(super) fn limit_depth(&mut self) -> Result<()> {
        const DEEPEST: usize = 24;
        if self.depth() <= DEEPEST {
            return Ok(());
        }
        self.fetch()?;
        let table = match &*self {
            Self::Stacked(maps) => Table::of_offsets(&maps[0], |at| maps[1].at(at as usize))?,
            Self::Nested(map) => Table::of_offsets(map, |offset| offset)?,
            Self::Table(_) | Self::Mask(_) => return Ok(()),
        };
        *self = Self::Table(Arc::new(table));
        Ok(())
    }

    /// The lookup's kind, as a plan prints it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Table(_) => "table",
            Self::Mask(_) => "mask",
            Self::Nested(_) | Self::Stacked(_) => "computed",
        }
    }
}
