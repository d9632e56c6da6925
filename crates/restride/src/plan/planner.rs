//! A job in its simplest form, from which schedules are made: for all of it, or slab by slab.

use std::ops::Range;

use smallvec::SmallVec;

use super::nest::Nest;
use super::{
    Context, Job, LINE, PAGE, Pass, Pipeline, Schedule, Second, Split, Store, Tactic, Widths,
    choose, loops, stretches,
};
use crate::element::{Stage, lower, output_of};
use crate::layout::{Layout, Lookup, Map, Place, Progression, into_boxes_around, spacing};
use crate::machine::Machine;

pub(crate) struct Planner<'a> {
    job: &'a Job<'a>,
    machine: Machine,
    stages: Vec<Stage>,
    /// The operand map that addresses the second operand, and its stages.
    second: Option<(usize, Vec<Stage>)>,
    ordered: bool,
    /// Most jobs have one part, and a roll has one for each box.
    parts: SmallVec<[Part; 1]>,
}

/// What one pass moves.
#[derive(Clone)]
struct Part {
    nest: Nest,
    /// The maps of the other operands, such as affine factors. They must see the elements in whatever
    /// order the plan moves them.
    operand_maps: Vec<Map>,
}

/// A way to cut a job, along one digit of its largest part.
#[derive(Clone, Copy)]
pub(crate) struct Slabs {
    part: usize,
    digit: usize,
    split: Split,
}

impl Slabs {
    pub fn count(self) -> usize {
        self.split.count
    }
}

impl<'a> Planner<'a> {
    #[inline]
    pub fn new(job: &'a Job<'a>) -> Self {
        let mut operand_maps = Vec::new();
        let stages = lower(job.source.dtype, job.source.ops, &mut operand_maps);
        let second = job.second.map(|second| {
            let stages = lower(second.dtype, second.ops, &mut operand_maps);
            operand_maps.push(second.layout.map().clone());
            (operand_maps.len() - 1, stages)
        });
        let (machine, ordered) = (Machine::current(), must_keep_order(job.target));
        let mut planner = Self { job, machine, stages, second, ordered, parts: SmallVec::new() };
        if job.target.is_empty() || (job.target_width == 0 && job.effect == super::Effect::Copy) {
            return planner;
        }
        let mut push = |dst, src, mut operand_maps: Vec<Map>| {
            let nest = Nest::simplified(dst, src, &mut operand_maps, ordered);
            planner.parts.push(Part { nest, operand_maps });
        };
        let (dst, src) = (job.target.map().clone(), job.source.layout.map().clone());
        if ordered || [&dst, &src].into_iter().chain(&operand_maps).all(|it| it.terms.is_empty()) {
            push(dst, src, operand_maps);
        } else {
            let is_nested = src.terms.iter().any(|term| matches!(term.lookup, Lookup::Nested(_)));
            let roll = is_nested.then(|| {
                let nest = Nest::simplified(dst.clone(), src.clone(), &mut [], ordered);
                stretches::roll_of_rows(&nest, job.source.dtype.size(), job.target_width)
            });
            let maps = [dst, src].into_iter().chain(operand_maps).collect();
            for mut maps in into_boxes_around(maps, roll.flatten().as_ref()) {
                push(maps.remove(0), maps.remove(0), maps);
            }
        }
        planner
    }

    #[inline]
    pub fn into_schedule(mut self, tactic: Tactic) -> Schedule {
        let parts = std::mem::take(&mut self.parts);
        self.schedule(parts.into_iter(), tactic)
    }

    /// Slabs of about so many elements, or larger if they would otherwise touch only short stretches of
    /// memory. Run in turn, they keep the order of a job that has one.
    pub fn slabs(&self, elements: usize) -> Slabs {
        let largest = self.parts.iter().enumerate().max_by_key(|(_, part)| part.nest.dst.size());
        let Some((part, Part { nest, .. })) = largest else {
            return Slabs { part: 0, digit: 0, split: Split::whole(1) };
        };
        let cut = |digit: usize| {
            // A source that is broadcast along the digit has no stretch to cut.
            let sides = [&nest.dst, &nest.src].map(|map| spacing(map, digit));
            let apart = sides.into_iter().filter(|&apart| apart > 0).min().unwrap_or(1);
            let len = nest.len(digit);
            let step = elements.div_ceil(nest.dst.size() / len).max((PAGE / 2).div_ceil(apart));
            let granule = LINE >> apart.trailing_zeros().min(LINE.ilog2());
            Slabs { part, digit, split: Split::by(len, step.min(len).next_multiple_of(granule)) }
        };
        // Of the digits that give about the most slabs, the outermost leaves the destination whole.
        let digits = (0..nest.rank()).take(if self.ordered { 1 } else { usize::MAX });
        let best = digits.map(cut).rev().max_by_key(|slabs| slabs.count().ilog2());
        best.unwrap_or(Slabs { part, digit: 0, split: Split::whole(1) })
    }

    /// The schedule of some slabs. The job's other parts go with the last slab.
    pub fn of_slabs(&self, slabs: Slabs, numbers: Range<usize>, tactic: Tactic) -> Schedule {
        let Slabs { part: cut, digit, split } = slabs;
        let kept = split.piece(numbers.start).start..split.piece(numbers.end - 1).end;
        let parts = self.parts.iter().enumerate();
        let parts = parts.filter(|&(number, _)| number == cut || kept.end == split.len);
        let narrowed = |(number, part): (usize, &Part)| {
            let mut part = part.clone();
            if number == cut && kept.len() < split.len {
                let Part { nest: Nest { dst, src }, operand_maps } = &mut part;
                let place = Place { len: split.len, inner: dst.weight(digit + 1) };
                for map in operand_maps.iter_mut() {
                    map.slice(place, Progression::of(kept.clone()));
                }
                for map in [dst, src] {
                    map.narrow(digit, kept.start, 1, kept.len());
                    map.drop_units();
                }
            }
            part
        };
        self.schedule(parts.map(narrowed), tactic)
    }

    #[inline]
    fn schedule(&self, parts: impl Iterator<Item = Part>, tactic: Tactic) -> Schedule {
        let job = self.job;
        let converted = output_of(job.source.dtype, &self.stages).size();
        let second = job.second.zip(self.second.as_ref());
        let context = Context {
            machine: self.machine,
            tactic,
            widths: Widths { source: job.source.dtype.size(), converted, target: job.target_width },
            second_width: second
                .map_or(0, |(own, (_, stages))| output_of(own.dtype, stages).size()),
            gaps: job.source.gaps,
            source_end: job.source.layout.reach(job.source.dtype.size()).ok().map(|it| it.end),
            effect: job.effect,
            ordered: self.ordered,
            traffic: job.traffic().max(job.whole),
            converts: !self.stages.is_empty(),
        };
        let pass = |Part { nest, operand_maps }| -> Pass {
            let pipeline = Pipeline::new(&self.stages, &operand_maps);
            let second = second.map(|(own, (number, stages))| {
                let (map, pipeline) =
                    (operand_maps[*number].clone(), Pipeline::new(stages, &operand_maps));
                Box::new(Second { map, width: own.dtype.size(), pipeline })
            });
            let choice = choose::choose(&nest, &context);
            let store = (tactic.is_fresh && choice.across.is_empty()).then_some(Store::Cached);
            let tactic = Tactic { store: tactic.store.or(store), ..tactic };
            loops::pass(nest, choice, &Context { tactic, ..context }, pipeline, second)
        };
        Schedule { machine: self.machine, passes: parts.map(pass).collect() }
    }
}

/// Whether a destination may repeat a position. Index arrays are searched for repeats only where
/// each index stands for several elements: otherwise the search takes as long as the writing.
fn must_keep_order(target: &Layout) -> bool {
    const LEAST_AN_INDEX: usize = 4;
    let indices: usize = target.maps().skip(1).map(Map::size).sum();
    indices > target.size() / LEAST_AN_INDEX || !target.is_distinct()
}
