//! Ordering the loops around a tile, and sorting every offset into the loop or table that gives it.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::choose::{Choice, PAGE, is_dense};
use super::footprint::looks_ahead;
use super::nest::Nest;
use super::tile::{Extent, Tile};
use super::{
    Context, Effect, Family, Footprint, Gaps, Group, LANE, LINE, Networks, Pass, PassId, Picks,
    Pipeline, Places, Rows, Second, Shortcut, Side, Store,
};
use crate::layout::spacing;
use crate::layout::{Digit, Dims, Lookup, Map, Term};

/// What an outer digit counts.
#[derive(Clone, Copy)]
enum Counts<'a> {
    Digit(usize),
    Pieces(&'a Extent),
}

pub(super) fn pass(
    mut nest: Nest,
    mut choice: Choice,
    context: &Context,
    pipeline: Pipeline,
    second: Option<Box<Second>>,
) -> Pass {
    let tile = Tile::new(&nest, &choice, context);
    let (outer, [along_counter, across_counter]) = outer_loops(&nest, &choice, &tile, context);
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
    let footprints = Footprint::of_tiles(&nest, &choice, &tile, context);
    let looks_ahead = looks_ahead(&nest, &choice, &tile, context);
    if matches!(choice.family, Family::Gather)
        && footprints.iter().all(|footprint| !matches!(footprint.rows, Rows::Along))
        && let Some(picks) =
            Picks::take_from(&mut nest, &tile, tile.run.split.len * context.widths.source)
    {
        let mut picks = Box::new(picks);
        picks.first = outer_map(&picks.first, &tile, &outer);
        choice.family = Family::Picks(picks);
    }
    // These parts of the source's offsets are built into the family.
    nest.src.terms.retain(|term| choice.own_digits().all(|digit| term.strides[digit] == 0));
    choice.planes.iter().for_each(|&digit| nest.src.digits[digit].stride = 0);

    let store = store(&nest, &choice, &tile, context);
    let mut stored = tile.across.clone();
    let resorted = (store == Store::Streaming && tile.resorted > 0)
        .then(|| Box::new(resort(&nest, &mut stored.digits[..tile.resorted])));
    let group = |read: &Extent, written: &Extent, counter: usize, lead: usize| Group {
        src: side(&nest.src, read, &outer),
        dst: side(&nest.dst, written, &outer),
        split: read.split,
        counter,
        lead,
    };
    let [lead_along, lead_across] = leads(&nest, &choice, &tile, context, footprints.first());
    let along = group(&tile.along, &tile.along, along_counter, lead_along);
    Pass {
        id: PassId::new(),
        places: places(&along.dst, tile.run.split.len * context.widths.target, context),
        shortcut: (store == Store::Streaming && context.is_plain() && resorted.is_none())
            .then(|| shortcut(&choice, &tile, &nest, context))
            .flatten(),
        store,
        resorted,
        resumes: tile.next.and_then(|next| resumes(&nest, &stored.digits, next)).unwrap_or(0),
        widths: context.widths,
        pipeline,
        second,
        ordered: context.ordered,
        readable_end: context.source_end.filter(|_| context.gaps == Gaps::Readable),
        cell: nest.size_of(&choice.cell),
        run: tile.run.split,
        along,
        across: group(&tile.across, &stored, across_counter, lead_across),
        outer_src: outer_map(&nest.src, &tile, &outer),
        outer_dst: outer_map(&nest.dst, &tile, &outer),
        positions: positions
            .map(|map| Box::new((outer_map(&map, &tile, &outer), side(&map, &stored, &outer)))),
        panel: tile.panel,
        footprints,
        looks_ahead,
        family: choice.family,
    }
}

/// Puts digits in the destination's order. Returns each position's new number, by its old one.
fn resort(nest: &Nest, digits: &mut [usize]) -> Map {
    let weight = |digit: usize| -> usize {
        digits.iter().filter(|&&inner| inner > digit).map(|&inner| nest.len(inner)).product()
    };
    let place = |&digit: &usize| Digit { len: nest.len(digit), stride: weight(digit) as isize };
    let numbers = Map { digits: digits.iter().rev().map(place).collect(), ..Map::default() };
    digits.sort_unstable_by_key(|&digit| Reverse(digit));
    numbers
}

/// The rows between one that starts a stretch and the one that goes on with it.
fn resumes(nest: &Nest, across: &[usize], next: usize) -> Option<usize> {
    let adjoining = across.iter().zip((0..=next).rev()).take_while(|&(&digit, next)| digit == next);
    let next = next.checked_sub(adjoining.count())?;
    Some(nest.size_of(&across[..across.iter().position(|&digit| digit == next)?]))
}

/// Whether a group's positions all lie a multiple of `bytes` apart.
fn apart_by(map: &Map, extent: &Extent, bytes: usize) -> bool {
    let apart = |&digit: &usize| {
        let mut terms = map.terms.iter().filter(|term| term.strides[digit] != 0);
        map.digits[digit].stride % bytes as isize == 0
            && terms.all(|term| term.scale % bytes as isize == 0)
    };
    extent.digits.iter().all(apart)
}

/// Where a transposition's rows all sit alike in their cache lines, moving the edges between tiles
/// onto a line leaves no seams in the destination, and no line of the source to be read twice.
/// Returns how many positions that can take along and across, or zero.
fn leads(
    nest: &Nest,
    choice: &Choice,
    tile: &Tile,
    context: &Context,
    footprint: Option<&Footprint>,
) -> [usize; 2] {
    let Family::Transpose { segment, ref packer } = choice.family else { return [0; 2] };
    if choice.scattered || footprint.is_some_and(|footprint| !matches!(footprint.rows, Rows::Along))
    {
        return [0; 2];
    }
    // `moved` is contiguous in `map`, by units of `width`, and `other` picks the rows there.
    let lead = |moved: &Extent, other: &Extent, map: &Map, width: usize| {
        let (unit, split) = (tile.run.split.len * width, moved.split);
        let lead = LINE.checked_div(unit).unwrap_or(0);
        let movable = split.count > 1
            && moved
                .digits
                .iter()
                .all(|&digit| !nest.src.looks_up(digit) && !nest.dst.looks_up(digit))
            && split.piece(split.count - 1).len() >= 2 * lead
            && split.longest() + lead <= split.len;
        let alike = unit.is_power_of_two() && (split.step * unit).is_multiple_of(LINE);
        if movable && alike && apart_by(map, other, LINE) { lead } else { 0 }
    };
    let one_segment = tile.across.split.len <= segment && tile.resorted == 0 && packer.is_none();
    let across = || lead(&tile.across, &tile.along, &nest.src, context.widths.source);
    [
        lead(&tile.along, &tile.across, &nest.dst, context.widths.target),
        if one_segment { across() } else { 0 },
    ]
}

fn shortcut(choice: &Choice, tile: &Tile, nest: &Nest, context: &Context) -> Option<Shortcut> {
    let cell = nest.size_of(&choice.cell) * context.widths.source;
    let run = tile.run.split.len * cell;
    // Short runs that end anywhere in their lines would make each branch a guess.
    let regular = |piece: usize| run >= 8 * piece || (run >= piece && run.is_multiple_of(piece));
    match &choice.family {
        Family::Gather => {
            let joins = context.machine.isa.masks_lines() && tile.run.split.count == 1;
            (joins && regular(LINE)).then_some(Shortcut::Lines)
        }
        Family::Shuffle(shuffle) if matches!(shuffle.networks, Networks::Lines(_)) => {
            let block = shuffle.cells * cell;
            let whole = shuffle.is_whole && (block == LINE || shuffle.planes == 1);
            let long = run.saturating_mul(tile.along.split.step) >= 4 * LINE;
            (whole && long && regular(block)).then_some(Shortcut::Lines)
        }
        _ => writes_in_order(choice, tile, nest, context).then_some(Shortcut::Lanes),
    }
}

/// Whether a shuffle makes long rows in a single sweep, and without a ragged end to every run.
fn writes_in_order(choice: &Choice, tile: &Tile, nest: &Nest, context: &Context) -> bool {
    let Family::Shuffle(shuffle) = &choice.family else { return false };
    let run = tile.run.split.len;
    let long = |cells: usize| {
        cells.saturating_mul(nest.size_of(&choice.cell) * context.widths.target) >= PAGE / 2
    };
    // Unfinished lines at the same place in their pages are flushed in pieces, at half the speed.
    let apart_in_a_page = |&digit: &usize| {
        let stride = nest.dst.digits[digit].stride.unsigned_abs();
        (1..nest.len(digit))
            .all(|plane| (4 * LINE..PAGE - 4 * LINE).contains(&(plane * stride % PAGE)))
    };
    let by_lines = shuffle.cells * nest.size_of(&choice.cell) * context.widths.target == LANE
        && choice.planes.iter().all(|&digit| nest.dst.digits[digit].stride % LINE as isize == 0);
    shuffle.networks.sweeps() == 1
        && (by_lines || choice.planes.iter().all(apart_in_a_page))
        && (long(run)
            || (run.is_multiple_of(2 * shuffle.cells) && long(run * tile.along.split.step)))
}

fn store(nest: &Nest, choice: &Choice, tile: &Tile, context: &Context) -> Store {
    // The first-level cache keeps about eight lines that are a page apart.
    let is_crowded = || {
        matches!(choice.family, Family::Transpose { .. })
            && context.traffic > 2 * context.machine.l2
            && tile.panel[0] > 8
            && apart_by(&nest.dst, &tile.across, PAGE / 2)
    };
    match context.tactic.store {
        _ if choice.scattered => Store::Scattered,
        _ if context.streams() && choice.contiguous >= 4 * LINE && tile.stretch >= 2 * LINE => {
            Store::Streaming
        }
        Some(store @ (Store::Cached | Store::Staged)) => store,
        _ if is_crowded() => Store::Staged,
        _ => Store::Cached,
    }
}

/// A plain stride or a mask needs no table, unless a function is to be called at each place.
fn places(along: &Side, run_bytes: usize, context: &Context) -> Places {
    match (&along.map.digits[..], &along.map.terms[..]) {
        _ if context.effect != Effect::Copy => Places::Table,
        // The processor does not find lines that are far apart by itself.
        ([digit], []) if digit.stride.unsigned_abs() < PAGE => Places::Stride(digit.stride),
        (
            [Digit { stride: 0, .. }],
            [Term { lookup: Lookup::Mask(mask), scale, start, strides }],
        ) if matches!(run_bytes, 1 | 2 | 4 | 8)
            && *scale == run_bytes as isize
            && strides[0] == 1
            && along.shifts[0].iter().all(|&shift| shift == 0)
            && is_dense(mask, run_bytes) =>
        {
            Places::Mask { mask: mask.clone(), first: *start as usize }
        }
        _ => Places::Table,
    }
}

/// The outer digits, outermost first, and which of them count the pieces along and across.
///
/// Tiles follow the destination's rows to their ends first, so that each takes up the cache lines
/// that the last one left unfinished. Then they go on to whichever neighbour is nearest.
fn outer_loops<'a>(
    nest: &Nest,
    choice: &Choice,
    tile: &'a Tile,
    context: &Context,
) -> (SmallVec<[Counts<'a>; 9]>, [usize; 2]) {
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
    let [along, across] = [outer.len() - 2, rest.len()];
    if context.tactic.follows_source && !context.ordered {
        outer[across..=along].rotate_left(1);
        return (outer, [along - 1, along]);
    }
    (outer, [along, across])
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
