//! The GPU's planner: from layouts to kernel launches, as plain data. It needs no device.
//!
//! A job is one launch, unless it is cut into boxes: a roll has two, and a large job sheds a ragged
//! edge where that lets the rest move as 16-byte vectors. Offsets here are device addresses, so a
//! map's alignment is the memory's.

#![forbid(unsafe_code)]

mod banks;
mod check;
mod limits;
mod nest;
mod print;
mod rows;
mod shape;
mod slots;
#[cfg(test)]
mod tests;
mod tiles;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use self::limits::Limits;
pub(super) use self::nest::{Nest, SOURCE, TARGET};
pub(super) use self::slots::Slots;
use super::Sizes;
use crate::element::{Stage, lower};
use crate::layout::{Dims, Lookup, Map, Mask, into_boxes};
use crate::{Chain, DType};

/// A chain, and the addresses that it is bound to. Its byte 0 is the first of them.
#[derive(Clone)]
pub(super) struct Bound {
    pub chain: Chain,
    pub memory: Range<u64>,
}

impl Bound {
    pub fn validate(&self) -> crate::Result<()> {
        crate::internal::check_bounds(&self.chain, (self.memory.end - self.memory.start) as usize)
    }
}

/// How the destination gets its values.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect<'a> {
    Copy,
    Add,
    Expression(&'a str, Sizes),
}

/// What is to be done, apart from how.
pub(super) struct DeviceJob<'a> {
    pub source: DType,
    pub stages: Vec<Stage>,
    pub target: DType,
    pub effect: Effect<'a>,
    /// The destination's map, the source's, and those that pick factors.
    maps: Vec<Map>,
    /// Where the source's memory ends. Anything before may be read to fill an aligned vector, since
    /// CUDA's allocations start on one.
    source_end: usize,
    /// Whether any digits of the destination may bring elements together.
    has_windows: bool,
    pub limits: Limits,
}

/// One launch.
pub(super) struct Pass {
    pub nest: Nest,
    pub family: Family,
    /// How many values of each digit a thread, or a tile, takes at once.
    pub steps: Dims<usize>,
}

pub(super) enum Family {
    /// `rows.cu`, with the innermost digit's step as its lanes.
    Rows,
    /// `tiles.cu`.
    Tiles(Arc<Slots>),
    /// `compress.cu`, for the lookup number `term` of map number `map`.
    Compress { map: usize, term: usize, mask: Arc<Mask> },
    /// `ordered.cu`, on this many points.
    Ordered { points: usize },
    /// `merged.cu`, on this many points.
    Merged { points: usize, merge: Merge },
    /// `reduce.cu`, on this many threads. A mean's results are of floats of `part` bytes, and else that is 0.
    Reduce { threads: usize, part: usize },
}

/// What `merged.cu` does with the points at one place.
#[derive(Clone, Copy)]
pub(super) enum Merge {
    Last,
    Atomic,
    Sums,
}

/// The elements that a thread of `reduce.cu` combines.
pub(super) const FAN: usize = 32;

impl<'a> DeviceJob<'a> {
    /// The chains have one shape, and have been checked against their memory. `None` if there is
    /// nothing to write.
    pub fn new(from: &Bound, to: &Bound, effect: Effect<'a>) -> Option<Self> {
        if to.chain.size() == 0 || to.chain.source.size() == 0 {
            return None;
        }
        let placed = |bound: &Bound| {
            let mut map = bound.chain.layout.map().clone();
            map.offset += bound.memory.start as isize;
            map
        };
        let mut operand_maps = Vec::new();
        let stages = lower(from.chain.source, &from.chain.ops, &mut operand_maps);
        let has_operands = |stage: &Stage| match stage {
            Stage::With { operands, map } => check::lies_below(&operand_maps[*map], operands.len()),
            _ => true,
        };
        assert!(stages.iter().all(has_operands), "steps keep to the operands that they are given");
        let maps: Vec<Map> = [placed(to), placed(from)].into_iter().chain(operand_maps).collect();
        assert!(maps.iter().all(check::stays_in_lookups), "steps keep inside their lookups");
        Some(Self {
            source: from.chain.source,
            stages,
            target: to.chain.source,
            effect,
            maps,
            source_end: from.memory.end as usize,
            has_windows: to.chain.layout.has_overlapping_windows(),
            limits: Limits::current(),
        })
    }

    /// Whether bytes go to the destination as they are.
    pub fn is_plain(&self) -> bool {
        self.stages.is_empty() && self.effect == Effect::Copy
    }

    /// The launches for a destination that reaches no element twice.
    pub fn passes(&self) -> Vec<Pass> {
        let mut passes = Vec::new();
        for maps in into_boxes(self.maps.clone()) {
            let mut nest = self.nest(maps);
            nest.sort(|_, _| false);
            self.plan(nest, &mut passes);
        }
        passes
    }

    /// The launch for any destination, which keeps to row-major order where positions repeat.
    pub fn ordered_pass(&self) -> Pass {
        // Apart from windows, strides that overlap are not writable.
        let repeats = |target: &Map, digit| {
            self.has_windows || target.looks_up(digit) || !target.varies_on(digit)
        };
        let mut nest = self.nest(self.maps.clone());
        nest.sort(repeats);
        if self.is_plain() {
            nest.widen();
        }
        let outer = (0..nest.rank()).filter(|&digit| repeats(&nest.maps[TARGET], digit));
        let points = outer.map(|digit| nest.len(digit)).product();
        Pass::by_element(nest, Family::Ordered { points })
    }

    /// The launch for any destination, if the result does not depend on the order of additions.
    pub fn merged_pass(&self) -> Option<Pass> {
        let pass = self.ordered_pass();
        let width = self.target.size();
        let has_atomics =
            width >= 4 && self.target.is_native() && pass.nest.element_alignment(TARGET) == width;
        let (points, merge) = match self.effect {
            Effect::Copy => (pass.points(), Merge::Last),
            Effect::Add if self.target.is_integer() => {
                (pass.count(), if has_atomics { Merge::Atomic } else { Merge::Sums })
            }
            _ => return None,
        };
        Some(Pass { family: Family::Merged { points, merge }, ..pass })
    }

    /// A launch that sees the elements in row-major order.
    pub fn pass_in_order(&self, family: Family) -> Pass {
        Pass::by_element(self.nest(self.maps.clone()), family)
    }

    fn nest(&self, maps: Vec<Map>) -> Nest {
        let nest = Nest::new(maps, [self.target.size(), self.source.size()]);
        if self.is_plain() { nest.into_bytes() } else { nest }
    }

    fn plan(&self, mut nest: Nest, passes: &mut Vec<Pass>) {
        nest.tidy();
        if self.is_plain() {
            nest.widen();
        }
        if let Some(family) = compress(&nest) {
            return passes.push(Pass::by_element(nest, family));
        }
        let (pass, rest) = tiles::plan(&nest, self).unwrap_or_else(|| rows::plan(nest, self));
        passes.extend(pass);
        rest.into_iter().for_each(|nest| self.plan(nest, passes));
    }

    /// Whether another launch costs little beside this much work.
    fn may_cut(&self, nest: &Nest) -> bool {
        nest.bytes() >= self.limits.worth_cutting
    }
}

/// A pass, unless the nest has only been cut, and the boxes that are left to plan.
type Planned = (Option<Pass>, Vec<Nest>);

impl Pass {
    fn by_element(nest: Nest, family: Family) -> Self {
        Self { steps: Dims::from_elem(1, nest.rank()), nest, family }
    }

    /// The vectors, tiles or elements that it moves.
    pub fn count(&self) -> usize {
        self.steps
            .iter()
            .enumerate()
            .map(|(digit, &step)| self.nest.len(digit).div_ceil(step))
            .product()
    }

    /// The values of the digits that may repeat a position.
    pub fn points(&self) -> usize {
        match self.family {
            Family::Ordered { points } | Family::Merged { points, .. } => points,
            _ => self.count(),
        }
    }

    /// The elements that one store writes.
    pub fn lanes(&self) -> usize {
        match &self.family {
            Family::Tiles(slots) => slots.lanes,
            _ => self.steps[self.nest.inner()],
        }
    }

    /// The bytes of each access to the destination or to the source.
    pub fn access(&self, side: usize) -> usize {
        let nest = &self.nest;
        match &self.family {
            Family::Tiles(slots) if side == SOURCE => slots.chunk,
            Family::Tiles(slots) => slots.lanes * nest.widths[TARGET],
            _ if nest.is_run(side) => {
                nest.alignment(side, &self.steps).min(self.lanes() * nest.widths[side])
            }
            _ => nest.element_alignment(side),
        }
    }

    /// Whether 32 bits are enough for every position and offset.
    pub fn is_narrow(&self, limits: &Limits) -> bool {
        let too_long = |lookup: &Lookup| {
            let len = match lookup {
                Lookup::Table(table) => table.len(),
                Lookup::Mask(mask) => mask.len(),
                Lookup::Nested(map) => map.size(),
                Lookup::Stacked(maps) => maps[0].size().max(maps[1].size()),
            };
            len >= limits.narrow
        };
        let maps = &self.nest.maps;
        maps[TARGET].size() < limits.narrow
            && [TARGET, SOURCE].iter().all(|&side| self.nest.reach(side).len() / 2 < limits.narrow)
            && !maps.iter().any(|map| map.has_lookup(&too_long))
    }
}

/// A line of elements that a mask picks, if enough of its bits are set to be worth reading them
/// all.
fn compress(nest: &Nest) -> Option<Family> {
    const SPARSEST: usize = 32;
    let maps = if nest.rank() == 1 { &nest.maps[..=SOURCE] } else { &[] };
    maps.iter().enumerate().find_map(|(map, own)| {
        own.terms.iter().enumerate().find_map(|(term, own)| match &own.lookup {
            Lookup::Mask(mask) if own.strides == [1] && nest.len(0) >= mask.len() / SPARSEST => {
                Some(Family::Compress { map, term, mask: mask.clone() })
            }
            _ => None,
        })
    })
}
