//! Operators that change the shape alone.
//!
//! A reshape keeps each element's position, and only groups that position's digits into other axes.
//! Where the input and the output both have an edge between two digits, the parts on either side of
//! it can change places. Those parts are the frame. The engine's layouts cut digits the same way,
//! but only between numbers, and the lengths here may be symbols.

use restride::MAX_RANK;

use super::target::Target;
use super::{Port, Rule, layout_of};
use crate::infer::{Dim, Site};

/// The axis of the frame for each axis of a reshape's input and of its output.
#[derive(Clone)]
pub(super) struct Groups {
    pub input: Vec<usize>,
    pub output: Vec<usize>,
    pub count: usize,
}

impl Groups {
    pub fn of(site: Site<'_>) -> Option<Self> {
        // An empty tensor has no elements to keep in order, so only its new target matters.
        let filled = site.node.is("Reshape").then(|| site.reshaped_if_filled()).flatten();
        let to = site.output_shape()?;
        let (mut from, mut to) = (site.shape(0)?, filled.as_deref().unwrap_or(to));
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

pub(super) fn reshape(site: Site<'_>) -> Option<Rule<'_>> {
    on_frame(site, Groups::of(site)?)
}

pub(super) fn on_frame(site: Site<'_>, groups: Groups) -> Option<Rule<'_>> {
    let Groups { input, output, count } = groups;
    let rule = Rule::new(count, vec![Port::Axes(input.clone())], vec![Port::Axes(output.clone())]);
    let target = move |label| Target::of(site, layout_of(&input, label), layout_of(&output, label));
    let can_have = target.clone();
    let rule = rule.only(move |label| label.is_identity() || can_have(label).is_some());
    Some(
        rule.edited(move |editor| target(editor.label).map_or(Ok(()), |target| target.set(editor))),
    )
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
