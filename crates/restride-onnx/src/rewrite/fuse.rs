//! Makes one Transpose of two that have only reshapes between them.
//!
//! Layouts move whole axes, and so stop at a Reshape that both splits and merges, as where an image
//! is cut into patches. Both Transposes still only reorder the digits of an element's position, if
//! the shapes on either side of the Reshape have their edges between the same digits.

use std::collections::HashSet;

use restride::{MAX_RANK, Permutation};

use super::builder::{Builder, Edits};
use super::variants::Variants;
use crate::family::Family;
use crate::infer::{Dim, Facts, Site};
use crate::model::{Attribute, Node};
use crate::order::{arranged, listing};
use crate::rules::target;

/// `None` if there is no such pair. A longer run of Transposes halves each time.
pub(crate) fn pairs<'a>(facts: &'a Facts<'a>) -> Option<Edits> {
    let mut replaced = HashSet::new();
    let found = facts.graph.nodes.iter().map(|node| {
        let first =
            first_of_pair(facts, node).filter(|first| !replaced.contains(&first.outputs[0]))?;
        let fused = Fused::of(facts.site(first), facts.site(node))?;
        replaced.insert(&node.outputs[0]);
        Some(fused)
    });
    let found: Vec<_> = found.collect();
    let mut builder = (!replaced.is_empty()).then(|| Builder::new(facts, Variants::default()))?;
    for (index, fused) in found.into_iter().enumerate() {
        match fused {
            Some(fused) => fused.build(&mut builder, &facts.graph.nodes[index]),
            None => builder.keep(index),
        }
    }
    Some(builder.edits)
}

/// The Transpose whose result is reshaped for this one, and for nothing else.
fn first_of_pair<'a>(facts: &Facts<'a>, second: &'a Node) -> Option<&'a Node> {
    let mut node = Some(second).filter(|node| node.is("Transpose") && node.outputs.len() == 1)?;
    loop {
        let name = node.input(0)?;
        node = facts
            .writer(name)
            .filter(|_| facts.readers(name).len() == 1 && !facts.is_result(name))?;
        match Family::of(node) {
            Family::Transpose if !facts.holds(node) && !facts.holds(second) => return Some(node),
            Family::Reshape | Family::Squeeze | Family::Unsqueeze => {}
            _ => return None,
        }
    }
}

/// A digit's length, and its axis in each of two shapes.
type Digit = (Dim, [usize; 2]);

/// The fewest digits that make up each axis of both shapes, outermost first.
fn common_digits(shapes: [&[Dim]; 2]) -> Option<Vec<Digit>> {
    let [mut left, mut right] = shapes.map(|shape| {
        Vec::from_iter(shape.iter().cloned().enumerate().filter(|(_, dim)| !dim.is(1)).rev())
    });
    let mut digits = Vec::new();
    while let (Some(a), Some(b)) = (left.last(), right.last()) {
        let length = if a.1.divided(&b.1).is_some() { b.1.clone() } else { a.1.clone() };
        digits.push((length.clone(), [a.0, b.0]));
        for rest in [&mut left, &mut right] {
            let (axis, whole) = rest.pop()?;
            rest.extend(Some((axis, whole.divided(&length)?)).filter(|inner| !inner.1.is(1)));
        }
    }
    (left.is_empty() && right.is_empty() && digits.len() <= MAX_RANK).then_some(digits)
}

struct Fused<'a> {
    source: &'a str,
    /// The targets of the Reshapes before and after, where those change the shape.
    targets: [Option<Vec<i64>>; 2],
    perm: Permutation,
}

impl<'a> Fused<'a> {
    fn of(first: Site<'a>, second: Site<'a>) -> Option<Self> {
        let (source, result) = (first.shape(0)?, second.output_shape()?);
        let digits = common_digits([first.output_shape()?, second.shape(0)?])?;
        let order = |side: usize, axes: Permutation| -> Vec<_> {
            let (digits, all) = (&digits, 0..digits.len());
            let of_axis = |axis| all.clone().filter(move |&digit| digits[digit].1[side] == axis);
            axes.into_iter().flat_map(of_axis).collect()
        };
        let (stored, wanted) = (order(0, first.perm()?.inverse()), order(1, second.perm()?));
        // Digits that stay next to each other move as one.
        let places = arranged(listing(wanted), &Vec::from_iter(listing(stored.clone()).inverse()));
        let runs: Vec<_> = places.chunk_by(|a, b| a + 1 == *b).collect();
        let length =
            |run: &&[usize]| Dim::product(run.iter().map(|&place| &digits[stored[place]].0));
        let after: Vec<_> = runs.iter().map(length).collect();
        let mut back = Vec::from_iter(0..runs.len());
        back.sort_unstable_by_key(|&run| runs[run][0]);
        let back = listing(back);
        let target = |from: &[Dim], to: &[Dim]| match from == to {
            true => Some(None),
            false => target::constant(from, to).map(Some),
        };
        let targets = [target(source, &arranged(back, &after))?, target(&after, result)?];
        Some(Self { source: first.node.input(0)?, targets, perm: back.inverse() })
    }

    fn build(self, builder: &mut Builder<'_>, second: &Node) {
        let [before, after] = self.targets.map(|target| {
            target.map(|target| Node::standard("Reshape", &["", &builder.list(&target)], ""))
        });
        let perm = Attribute::of_ints("perm", self.perm.into_iter().map(|axis| axis as i64));
        let transpose = (!self.perm.is_identity()).then(|| second.clone().with(perm));
        let mut nodes = Vec::from_iter([before, transpose, after].into_iter().flatten());
        if nodes.is_empty() {
            nodes.push(Node::standard("Identity", &[""], ""));
        }
        let (mut name, result, count) = (self.source.to_owned(), &second.outputs[0], nodes.len());
        for (index, mut node) in nodes.into_iter().enumerate() {
            node.inputs[0] = name;
            name = match index + 1 == count {
                true => result.clone(),
                false => builder.names.fresh(&format!("{result}_digits")),
            };
            node.outputs[0].clone_from(&name);
            builder.push(node);
        }
    }
}
