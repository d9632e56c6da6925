//! Operators that name axes, or take a list with an item for each.

use super::{Port, Rule};
use crate::family::parts;
use crate::infer::{Place, Site};
use crate::order::{axis_in, position};

/// An operator with an `axis` attribute, whose first `inputs` and all outputs share their axes.
pub(super) fn on_axis(site: Site<'_>, default: i64, inputs: usize) -> Option<Rule<'_>> {
    let axis = site.axis(default)?;
    let mut rule = Rule::through(site)?;
    rule.inputs = vec![Port::whole(site.rank(0)?); inputs];
    Some(rule.edited(move |editor| editor.move_axis(axis)))
}

pub(super) fn concat(site: Site<'_>) -> Option<Rule<'_>> {
    let rank = site.output_shape()?.len();
    let axis = axis_in(site.node.int("axis", 0), rank)?;
    let mut inputs = vec![Port::Fixed; site.node.inputs.len()];
    parts(site.node).for_each(|input| inputs[input] = Port::whole(rank));
    Some(
        Rule::new(rank, inputs, vec![Port::whole(rank)])
            .edited(move |editor| editor.move_axis(axis)),
    )
}

pub(super) fn along(site: Site<'_>) -> Option<Rule<'_>> {
    if site.op() == "LpNormalization" {
        return on_axis(site, -1, 1);
    }
    let [axis] = site.ints(Place::Input(1))?[..] else { return None };
    let axis = axis_in(axis, site.rank(0)?)?;
    Some(Rule::through(site)?.edited(move |editor| {
        let moved = position(editor.label, axis) as i64;
        editor.set_tensor(1, site.element(1), &[], &[moved])
    }))
}

pub(super) fn softmax(site: Site<'_>) -> Option<Rule<'_>> {
    if site.opset() < 13 {
        // All axes from `axis` on are one row. Only Hardmax, which takes the first of equal
        // elements, depends on their order.
        let axis = site.axis(1)?;
        let stays = move |(at, from): (usize, usize)| match site.op() {
            "Hardmax" => from == at,
            _ => from >= axis,
        };
        let rule = Rule::through(site)?;
        return Some(rule.only(move |label| label.into_iter().enumerate().skip(axis).all(stays)));
    }
    // On any axis but the last, runtimes transpose there and back inside the kernel. The price is
    // just under those two copies, so the axis moves only when two Transposes go.
    let (axis, last) = (site.axis(-1)?, site.rank(0)? - 1);
    let hidden = if axis == last { site.traffic() / 8 * 7 } else { 0 };
    let rule = on_axis(site, -1, 1)?;
    Some(rule.priced(move |label| Some(if position(label, axis) == last { 0 } else { hidden })))
}

fn reducing<'a>(site: Site<'a>, axes: &[usize]) -> Option<Rule<'a>> {
    let rank = site.rank(0)?;
    let dropped = if site.node.int("keepdims", 1) == 0 { axes } else { &[] };
    Some(Rule::new(rank, vec![Port::whole(rank)], vec![Port::without(rank, dropped)]))
}

pub(super) fn reduce(site: Site<'_>) -> Option<Rule<'_>> {
    let (place, axes) = site.reduced()?;
    let rule = reducing(site, &axes)?;
    if axes.is_empty() || axes.len() == site.rank(0)? {
        return Some(rule);
    }
    Some(rule.edited(move |editor| editor.move_axis_set(place, &axes)))
}

pub(super) fn arg_reduce(site: Site<'_>) -> Option<Rule<'_>> {
    let axis = site.axis(0)?;
    Some(reducing(site, &[axis])?.edited(move |editor| editor.move_axis(axis)))
}

pub(super) fn layer_norm(site: Site<'_>) -> Option<Rule<'_>> {
    let (axis, rank) = (site.axis(-1)?, site.rank(0)?);
    for input in (1..3).filter(|&input| site.node.input(input).is_some()) {
        site.rank(input).filter(|&own| own <= rank - axis)?;
    }
    Some(Rule::through(site)?.only(move |label| label.into_iter().skip(axis).eq(axis..rank)))
}

pub(super) fn slice(site: Site<'_>) -> Option<Rule<'_>> {
    let (place, axes) = site.sliced()?;
    Some(Rule::through(site)?.edited(move |editor| match place {
        Place::Attribute(_) => editor.move_axes(place, &axes),
        // All the indices of a Slice have one type.
        Place::Input(input) => {
            editor.set_tensor(input, site.element(1), &[axes.len()], &editor.moved(&axes))
        }
    }))
    .filter(|_| site.opset() < 10 || site.element(1).size().is_some())
}

pub(super) fn pad(site: Site<'_>) -> Option<Rule<'_>> {
    let (rule, rank) = (Rule::through(site)?, site.rank(0)?);
    if site.has(Place::Input(3)) {
        let axes = site.axes(Place::Input(3))?;
        return Some(rule.edited(move |editor| editor.move_axes(Place::Input(3), &axes)));
    }
    let place = site.place("pads", 11, 1);
    site.count(place).filter(|&count| count == 2 * rank)?;
    Some(rule.edited(move |editor| {
        let before = editor.label.into_iter();
        editor.pick(place, before.chain(editor.label.into_iter().map(|axis| rank + axis)))
    }))
}

pub(super) fn tile(site: Site<'_>) -> Option<Rule<'_>> {
    site.count(Place::Input(1)).filter(|&count| Some(count) == site.rank(0))?;
    let rule = Rule::through(site)?;
    Some(rule.edited(|editor| editor.pick(Place::Input(1), editor.label.into_iter())))
}

pub(super) fn gather(site: Site<'_>) -> Option<Rule<'_>> {
    let (axis, rank, index_rank) = (site.axis(0)?, site.rank(0)?, site.rank(1)?);
    let output = (0..axis).chain(vec![axis; index_rank]).chain(axis + 1..rank).collect();
    let rule = Rule::new(rank, vec![Port::whole(rank)], vec![Port::Axes(output)]);
    // A gather of rows that became one of single elements would be a Transpose by another name.
    let takes_rows = index_rank > 0 && axis != rank - 1;
    let rule = rule.only(move |label| !takes_rows || position(label, axis) != rank - 1);
    Some(rule.edited(move |editor| editor.move_axis(axis)))
}
