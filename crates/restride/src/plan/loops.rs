//! Ordering the loops around a tile, and sorting every offset into the loop or table that gives it.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::choose::Choice;
use super::nest::{Nest, spacing};
use super::tile::{Extent, Tile};
use super::{Context, Effect, Family, Footprint, Group, LINE, Pass, Pipeline, Second, Side, Store};
use crate::layout::{Digit, Dims, Map, Term};

/// What an outer digit counts.
#[derive(Clone, Copy)]
enum Counts<'a> {
    Digit(usize),
    Pieces(&'a Extent),
}

pub(super) fn pass(
    mut nest: Nest,
    choice: Choice,
    context: &Context<'_>,
    pipeline: Pipeline,
    second: Option<Box<Second>>,
) -> Pass {
    let tile = Tile::new(&nest, &choice, context);
    let (outer, across_counter) = outer_loops(&nest, &choice, &tile, context);
    let mut positions = (second.is_some() || pipeline.follows_positions()).then(|| {
        let weight = |digit: usize| nest.dst.weight(digit + 1) as isize;
        let digits =
            (0..nest.rank()).map(|digit| Digit { len: nest.len(digit), stride: weight(digit) });
        Map { digits: digits.collect(), ..Map::default() }
    });
    if let Family::Transpose { .. } = choice.family {
        // Rows may come in any order, so they come in the source's.
        for &digit in &choice.across {
            if nest.src.digits[digit].stride < 0 {
                [&mut nest.src, &mut nest.dst]
                    .into_iter()
                    .chain(&mut positions)
                    .for_each(|map| map.flip(digit));
            }
        }
    }
    let footprint = Footprint::new(&nest, &choice, &tile, context);
    // These parts of the source's offsets are built into the family.
    nest.src.terms.retain(|term| choice.own_digits().all(|digit| term.strides[digit] == 0));
    choice.planes.iter().for_each(|&digit| nest.src.digits[digit].stride = 0);

    let group = |extent: &Extent, counter: usize| Group {
        src: side(&nest.src, extent, &outer),
        dst: side(&nest.dst, extent, &outer),
        split: extent.split,
        counter,
    };
    Pass {
        store: store(&choice, context),
        widths: context.widths,
        pipeline,
        second,
        ordered: context.ordered,
        cell: nest.size_of(&choice.cell),
        run: tile.run.split,
        along: group(&tile.along, outer.len() - 2),
        across: group(&tile.across, across_counter),
        outer_src: outer_map(&nest.src, &tile, &outer),
        outer_dst: outer_map(&nest.dst, &tile, &outer),
        positions: positions.map(|map| {
            Box::new((outer_map(&map, &tile, &outer), side(&map, &tile.across, &outer)))
        }),
        panel: tile.panel,
        footprint,
        family: choice.family,
    }
}

fn store(choice: &Choice, context: &Context<'_>) -> Store {
    let streams = context.traffic > context.machine.cached
        && context.machine.isa.streams()
        && context.effect != Effect::Update
        && !context.ordered
        && choice.contiguous >= 4 * LINE;
    match (choice.scattered, streams) {
        (true, _) => Store::Scattered,
        (false, true) => Store::Streaming,
        (false, false) => Store::Cached,
    }
}

/// The outer digits, outermost first, and which of them counts the pieces across.
///
/// Tiles follow the destination's rows to their ends first, so that each takes up the cache lines
/// that the last one left unfinished. Then they go on to whichever neighbour is nearest.
fn outer_loops<'a>(
    nest: &Nest,
    choice: &Choice,
    tile: &'a Tile,
    context: &Context<'_>,
) -> (SmallVec<[Counts<'a>; 9]>, usize) {
    let placed = |digit: &usize| {
        choice.own_digits().any(|own| own == *digit)
            || choice.along.contains(digit)
            || tile.across.digits.contains(digit)
    };
    let mut rest: Dims<usize> = (0..nest.rank()).filter(|digit| !placed(digit)).collect();
    if !context.ordered {
        rest.sort_by_key(|&digit| {
            Reverse(spacing(&nest.dst, digit).min(spacing(&nest.src, digit)))
        });
    }
    let mut outer: SmallVec<_> = rest.iter().copied().map(Counts::Digit).collect();
    outer.push(Counts::Pieces(&tile.across));
    outer.extend(choice.along[tile.along.digits.len()..].iter().rev().copied().map(Counts::Digit));
    outer.extend([Counts::Pieces(&tile.along), Counts::Pieces(&tile.run)]);
    (outer, rest.len())
}

fn varies(term: &Term, extent: &Extent) -> bool {
    extent.digits.iter().any(|&digit| term.strides[digit] != 0)
}

fn outer_strides(term: &Term, outer: &[Counts<'_>]) -> Vec<isize> {
    outer
        .iter()
        .map(|counts| if let Counts::Digit(digit) = *counts { term.strides[digit] } else { 0 })
        .collect()
}

/// The part of a map that varies inside a group.
fn side(map: &Map, extent: &Extent, outer: &[Counts<'_>]) -> Side {
    let mut side = Side::default();
    side.map.digits.extend(extent.digits.iter().rev().map(|&digit| map.digits[digit]));
    for term in map.terms.iter().filter(|term| varies(term, extent)) {
        let strides = extent.digits.iter().rev().map(|&digit| term.strides[digit]).collect();
        side.map.terms.push(Term { strides, lookup: term.lookup.clone(), ..*term });
        side.shifts.push(outer_strides(term, outer));
    }
    side
}

/// The part of a map that varies only from tile to tile.
fn outer_map(map: &Map, tile: &Tile, outer: &[Counts<'_>]) -> Map {
    let digit = |counts: &Counts<'_>| match *counts {
        Counts::Digit(digit) => map.digits[digit],
        Counts::Pieces(extent) => {
            let stride = match extent.digits.split_last() {
                Some((&cut, inner)) if extent.split.count > 1 && !map.looks_up(cut) => {
                    let inner: usize = inner.iter().map(|&digit| map.digits[digit].len).product();
                    map.digits[cut].stride * (extent.split.step / inner) as isize
                }
                _ => 0,
            };
            Digit { len: extent.split.count, stride }
        }
    };
    let terms =
        map.terms.iter().filter(|term| !varies(term, &tile.along) && !varies(term, &tile.across));
    let term = |term: &Term| Term {
        strides: outer_strides(term, outer),
        lookup: term.lookup.clone(),
        ..*term
    };
    Map {
        offset: map.offset,
        digits: outer.iter().map(digit).collect(),
        terms: terms.map(term).collect(),
    }
}
