//! Planning for `tiles.cu`: whether tiles help, and what becomes of the edges.
//!
//! Tiles are all alike. Where a digit's length is not a multiple of their side, the last tile moves
//! back to overlap its neighbour, and writes some elements again. If that would spoil the
//! alignment, or the destination is read, the ragged edge is cut off as a box of its own.

use super::nest::{is_computed, power_in};
use super::slots::{Geometry, Slots};
use super::{DeviceJob, Effect, Family, Nest, Pass, Planned, SOURCE, TARGET, rows, shape};
use crate::cuda::{THREADS, VECTOR};
use crate::layout::spacing;

/// With two tiles or more in flight on each multiprocessor, this covers the latency of an H100's
/// memory, and a thread's share of it fits its registers.
const TILE_BYTES: usize = 16 << 10;

pub(super) fn plan(nest: &Nest, job: &DeviceJob<'_>) -> Option<Planned> {
    if nest.bytes() < job.limits.worth_tiling || !helps(nest) {
        return None;
    }
    let budgets = (0..).map(|halvings| (TILE_BYTES / nest.widest()) >> halvings);
    budgets.take_while(|&budget| budget >= THREADS).find_map(|budget| {
        let steps = shape::sides(nest, budget);
        let (main, edges) = trim(nest.clone(), &steps, job);
        let slots = Slots::of(&geometry(&main, &steps, budget, job))?;
        Some((Some(Pass { nest: main, family: Family::Tiles(slots), steps }), edges))
    })
}

/// Whether tiles would make longer runs or wider accesses than following the destination does.
fn helps(nest: &Nest) -> bool {
    let aligned = |side: usize| nest.element_alignment(side) == nest.widths[side];
    if !aligned(TARGET) || !aligned(SOURCE) || nest.maps[SOURCE + 1..].iter().any(is_computed) {
        return false;
    }
    let (inner, source) = (nest.inner(), &nest.maps[SOURCE]);
    let dense = shape::dense_digits(nest, SOURCE);
    let inner_is_closest =
        dense.first().is_none_or(|&closest| spacing(source, inner) <= spacing(source, closest));
    if inner_is_closest && nest.len(inner) * nest.widest() >= shape::LONG_RUN {
        // Narrow elements, in rows that each start at another alignment.
        let stored = rows::most_lanes(nest) * nest.widest();
        return stored < 4 && nest.is_run(TARGET) && nest.is_run(SOURCE) && nest.rank() > 1;
    }
    dense.iter().any(|&digit| digit != inner)
}

/// The box that tiles with these sides should cover, and the rest.
fn trim(mut main: Nest, steps: &[usize], job: &DeviceJob<'_>) -> (Nest, Vec<Nest>) {
    let (mut edges, may_cut) = (Vec::new(), job.may_cut(&main));
    let mut cut = |main: &mut Nest, digit: usize| {
        let (len, step) = (main.len(digit), steps[digit]);
        let kept = (len - 1) / step * step;
        edges.push(main.part(digit, kept..len));
        *main = main.part(digit, 0..kept);
    };
    let even = |nest: Nest, (digit, &step): (usize, &usize)| {
        nest.part(digit, 0..nest.len(digit) / step * step)
    };
    let even = steps.iter().enumerate().fold(main.clone(), even);
    for (digit, &step) in steps.iter().enumerate() {
        let ragged = main.len(digit) % step;
        let spoils = |side| {
            power_in((main.stride(side, digit) as usize).wrapping_mul(ragged))
                < even.pitch(side, steps)
        };
        if ragged > 0
            && (job.effect != Effect::Copy || may_cut && (spoils(TARGET) || spoils(SOURCE)))
        {
            cut(&mut main, digit);
        }
    }
    // The very last chunk may end outside the source, as it does when an alpha channel is dropped.
    let outermost = (0..steps.len()).max_by_key(|&digit| main.stride(SOURCE, digit));
    if let Some(digit) = outermost.filter(|&digit| main.len(digit) > steps[digit])
        && may_cut
        && main.pitch(SOURCE, steps) > main.widths[SOURCE]
        && (main.reach(SOURCE).end as usize).next_multiple_of(VECTOR) > job.source_end
    {
        cut(&mut main, digit);
    }
    (main, edges)
}

fn geometry(nest: &Nest, steps: &[usize], budget: usize, job: &DeviceJob<'_>) -> Geometry {
    // Chunks are aligned, so the last may take in bytes after the last element.
    let end = nest.reach(SOURCE).end as usize;
    let mut pitches = [TARGET, SOURCE].map(|side| nest.pitch(side, steps));
    while end.next_multiple_of(pitches[SOURCE]) > job.source_end {
        pitches[SOURCE] /= 2;
    }
    let strides = |digit| nest.maps.iter().flat_map(|map| map.strides_of(digit)).collect();
    let inside = steps.iter().enumerate().filter(|&(_, &side)| side > 1);
    Geometry {
        digits: inside.map(|(digit, &side)| (side, strides(digit))).collect(),
        offsets: [SOURCE, SOURCE + 1, nest.maps.len()].map(|map| nest.first_offset(map)),
        widths: nest.widths,
        skews: [TARGET, SOURCE]
            .map(|side| nest.maps[side].offset.rem_euclid(pitches[side] as isize)),
        pitches,
        budget,
    }
}
