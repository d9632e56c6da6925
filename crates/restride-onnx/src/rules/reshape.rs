//! Operators that change the shape alone.
//!
//! A reshape keeps each element's position, and only groups that position's digits into other axes.
//! Where the input and the output both have an edge between two digits, the parts on either side of
//! it can change places. Those parts are the frame. The engine's layouts cut digits the same way,
//! but only between numbers, and the lengths here may be symbols.

use restride::MAX_RANK;

use super::{Port, Rule, layout_of};
use crate::infer::{Dim, Place, Site};
use crate::order::arranged;

/// The axis of the frame for each axis of a reshape's input and of its output.
#[derive(Clone)]
pub(super) struct Groups {
    pub input: Vec<usize>,
    pub output: Vec<usize>,
    pub count: usize,
}

impl Groups {
    pub fn of(site: Site<'_>) -> Option<Self> {
        let (mut from, mut to) = (site.shape(0)?, site.output_shape()?);
        if from.iter().chain(to).any(|dim| dim.is(0)) {
            return None;
        }
        let mut groups = Self { input: Vec::new(), output: Vec::new(), count: 0 };
        let starts_with_unit = |shape: &[Dim]| shape.first().is_some_and(|dim| dim.is(1));
        while !from.is_empty() || !to.is_empty() {
            let (taken, given) = match (starts_with_unit(from), starts_with_unit(to)) {
                (true, _) => (1, 0),
                (_, true) => (0, 1),
                _ => first_edge(from, to)?,
            };
            groups.input.extend(vec![groups.count; taken]);
            groups.output.extend(vec![groups.count; given]);
            groups.count += 1;
            (from, to) = (&from[taken..], &to[given..]);
        }
        Some(groups).filter(|groups| groups.count <= MAX_RANK)
    }
}

/// The fewest leading axes of two shapes of one size that surely hold equally many elements.
fn first_edge(from: &[Dim], to: &[Dim]) -> Option<(usize, usize)> {
    let splits = |shape: &[Dim]| -> Vec<_> {
        let at = |edge| (edge, Dim::product(&shape[..edge]), Dim::product(&shape[edge..]));
        (1..=shape.len()).map(at).collect()
    };
    let (from, to) = (splits(from), splits(to));
    from.iter().find_map(|a| to.iter().find(|b| a.1 == b.1 || a.2 == b.2).map(|b| (a.0, b.0)))
}

/// Whether a Reshape does more than add and drop axes of length 1.
pub(super) fn regroups(site: Site<'_>) -> bool {
    let shared = |frames: &[usize]| frames.windows(2).any(|pair| pair[0] == pair[1]);
    Groups::of(site).is_some_and(|groups| shared(&groups.input) || shared(&groups.output))
}

/// A constant target for a Reshape between two shapes, where 0 keeps an axis and -1 takes the rest.
fn target(from: &[Dim], to: &[Dim]) -> Option<Vec<i64>> {
    let lengths = to.iter().enumerate().map(|(axis, dim)| match dim.known() {
        Some(0) => None,
        None if from.get(axis) == Some(dim) => Some(0),
        length => length.or(Some(-1)),
    });
    let lengths: Vec<_> = lengths.collect::<Option<_>>()?;
    (lengths.iter().filter(|&&length| length == -1).count() <= 1).then_some(lengths)
}

/// The same, unless it both keeps an axis and takes the rest, which fails if the kept axis is empty.
pub(crate) fn unambiguous_target(from: &[Dim], to: &[Dim]) -> Option<Vec<i64>> {
    target(from, to).filter(|target| !(target.contains(&0) && target.contains(&-1)))
}

pub(super) fn reshape(site: Site<'_>) -> Option<Rule<'_>> {
    on_frame(site, Groups::of(site)?)
}

pub(super) fn on_frame(site: Site<'_>, groups: Groups) -> Option<Rule<'_>> {
    let Groups { input, output, count } = groups;
    let (from, to) = (site.shape(0)?, site.output_shape()?);
    let rule = Rule::new(count, vec![Port::Axes(input.clone())], vec![Port::Axes(output.clone())]);
    let constant = move |label| {
        target(&arranged(layout_of(&input, label), from), &arranged(layout_of(&output, label), to))
    };
    // A computed target can be reordered, unless a 0 in it refers to a position in the input.
    let reorderable = site.values(1).is_some_and(|values| {
        values.iter().all(|value| value.is(-1) || (value.is_length() && !value.is(0)))
    });
    let can_have = constant.clone();
    let rule =
        rule.only(move |label| label.is_identity() || reorderable || can_have(label).is_some());
    Some(rule.edited(move |editor| {
        let Some(target) = constant(editor.label) else {
            return editor.pick(Place::Input(1), editor.output_layout().into_iter());
        };
        editor.node.set_op("Reshape".into());
        editor.node.attributes.clear();
        editor.set_ints(Place::Input(1), &target)
    }))
}

pub(super) fn squeeze(site: Site<'_>) -> Option<Rule<'_>> {
    let (rank, axes) = (site.rank(0)?, site.squeezed().filter(|axes| !axes.is_empty())?);
    let rule = Rule::new(rank, vec![Port::whole(rank)], vec![Port::without(rank, &axes)]);
    Some(rule.edited(move |editor| editor.move_axis_set(site.unit_axes(), &axes)))
}

pub(super) fn unsqueeze(site: Site<'_>) -> Option<Rule<'_>> {
    let (rank, axes) = (site.output_shape()?.len(), site.unsqueezed()?);
    let rule = Rule::new(rank, vec![Port::without(rank, &axes)], vec![Port::whole(rank)]);
    Some(rule.edited(move |editor| editor.move_axis_set(site.unit_axes(), &axes)))
}
