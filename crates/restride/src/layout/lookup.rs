//! Functions from position to value that no stride describes.

use std::sync::Arc;

use super::{Map, Mask, Table};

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

    /// The lookup's kind, as a plan prints it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Table(_) => "table",
            Self::Mask(_) => "mask",
            Self::Nested(_) | Self::Stacked(_) => "computed",
        }
    }
}
