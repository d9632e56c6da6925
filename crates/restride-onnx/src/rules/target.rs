//! The target of a Reshape in a new layout. It must give the old shape in the new order on every run
//! on which the old Reshape succeeds, also where a dynamic length is 0.

use restride::Permutation;

use crate::error::Outcome;
use crate::infer::{Dim, Place, Site};
use crate::model::{Attribute, Element, Node};
use crate::order::{arranged, position};
use crate::rewrite::Editor;

/// The first opset in which a 0 in a target can be a length.
const ALLOW_ZERO: i64 = 14;

/// The ways to state the new shape, from the fewest nodes to the most.
pub(super) enum Target {
    Constant(Vec<i64>),
    /// The node becomes a Flatten at this axis.
    Flatten(usize),
    /// The old target in the new order.
    Reordered,
    /// A constant target that keeps each dynamic axis, which axes of length 1 bring to one position
    /// in both shapes. They are `added` to the input, and `dropped` from the output.
    Aligned {
        added: Vec<usize>,
        target: Vec<i64>,
        dropped: Vec<usize>,
    },
    /// The old target in the new order, once each 0 in it is replaced by the length that it stood for. If one of those
    /// may be 0 in turn, the Reshape needs `allowzero`.
    Resolved {
        allow_zero: bool,
    },
}

impl Target {
    /// For these layouts of the input and the output. `None` if the opset has no way to state it.
    pub fn of(site: Site<'_>, input: Permutation, output: Permutation) -> Option<Self> {
        let (old_from, old_to) = (site.shape(0)?, site.output_shape()?);
        let (from, to) = (arranged(input, old_from), arranged(output, old_to));
        let is_reshape = site.node.is("Reshape");
        // A -1 divides by the other lengths, so the old Reshape fails if any of them is 0.
        let others = site.rest_axis().map(|rest| {
            Dim::product(old_to.iter().enumerate().filter(|own| own.0 != rest).map(|own| own.1))
        });
        if !site.copies_zeros() && others.as_ref().is_some_and(|all| all.known().is_none()) {
            // With `allowzero`, runtimes have rules of their own for that case.
            return Some(Self::Reordered);
        }
        let nonzero = others.clone().unwrap_or(1.into());
        if let Some(target) = constant_given(&from, &to, &nonzero) {
            return Some(Self::Constant(target));
        }
        let flattens = |&at: &usize| to == [Dim::product(&from[..at]), Dim::product(&from[at..])];
        if let Some(axis) = (0..=from.len()).find(flattens) {
            return Some(Self::Flatten(axis));
        }
        // An item means the same in its new place if it is no 0, or copies a 0 there.
        let means_the_same = |(at, axis): (usize, usize)| {
            site.values(1).and_then(|values| values.get(axis)).is_some_and(|value| {
                let copies_zero = from.get(at).is_some_and(|dim| dim.is_zero_with(value));
                value.is(-1) || (*value == to[at] && (nonzero.is_zero_with(value) || copies_zero))
            })
        };
        if !is_reshape || site.count(Place::Input(1)) != Some(to.len()) {
            None
        } else if !site.copies_zeros() || output.into_iter().enumerate().all(means_the_same) {
            Some(Self::Reordered)
        } else if let Some(aligned) = Self::aligned(&from, &to) {
            Some(aligned)
        } else {
            let allow_zero = others.is_none();
            let can_state = !from.is_empty() && (!allow_zero || site.opset() >= ALLOW_ZERO);
            can_state.then_some(Self::Resolved { allow_zero })
        }
    }

    /// `None` unless both shapes have the same dynamic axes in the same order.
    fn aligned(from: &[Dim], to: &[Dim]) -> Option<Self> {
        let dynamic = |shape: &[Dim]| {
            Vec::from_iter((0..shape.len()).filter(|&axis| shape[axis].known().is_none()))
        };
        let (inputs, outputs) = (dynamic(from), dynamic(to));
        if !inputs.iter().map(|&axis| &from[axis]).eq(outputs.iter().map(|&axis| &to[axis])) {
            return None;
        }
        let (mut added, mut dropped) = (Vec::new(), Vec::new());
        for (input, output) in inputs.into_iter().zip(outputs) {
            let (input, output) = (input + added.len(), output + dropped.len());
            added.extend(input..output);
            dropped.extend(output..input);
        }
        let mut target: Vec<_> = to.iter().map(|dim| dim.known().unwrap_or(0)).collect();
        dropped.iter().for_each(|&axis| target.insert(axis, 1));
        Some(Self::Aligned { added, target, dropped })
    }

    pub fn set(self, editor: &mut Editor<'_, '_>) -> Outcome {
        let (place, output) = (Place::Input(1), editor.output_layout());
        match self {
            Self::Constant(target) => {
                editor.node.set_op("Reshape".into());
                editor.node.attributes.clear();
                return editor.set_ints(place, &target);
            }
            Self::Reordered => return editor.pick(place, output.into_iter()),
            Self::Flatten(axis) => {
                editor.node.set_op("Flatten".into());
                editor.node.inputs.truncate(1);
                editor.node.attributes = vec![Attribute::of_int("axis", axis as i64)];
            }
            Self::Aligned { added, target, dropped } => {
                if !added.is_empty() {
                    let input = editor.builder.fresh(&editor.node.inputs[0]);
                    editor.builder.unit_axes("Unsqueeze", &editor.node.inputs[0], &added, &input);
                    editor.node.inputs[0] = input;
                }
                Self::Constant(target).set(editor)?;
                if !dropped.is_empty() {
                    let (aligned, result) = editor.divert("aligned");
                    editor.finish().unit_axes("Squeeze", &aligned, &dropped, &result);
                }
            }
            Self::Resolved { allow_zero } => {
                editor.node.inputs[1] = resolve(editor)?;
                if allow_zero {
                    editor.node.set(Attribute::of_int("allowzero", 1));
                }
            }
        }
        Ok(())
    }
}

/// Adds the nodes that compute the target with its zeros replaced, and returns its name.
fn resolve(editor: &mut Editor<'_, '_>) -> Outcome<String> {
    let (input, output) = (editor.input_layout(0), editor.output_layout());
    editor.pick(Place::Input(1), output.into_iter())?;
    let (builder, node) = (&mut *editor.builder, &editor.node);
    let [shape, copied, given, target] = ["shape", "copied", "given", "target"]
        .map(|suffix| builder.fresh(&format!("{}_{suffix}", node.outputs[0])));
    // A 0 past the input's last axis was an error, so any length serves there.
    let picks = output.into_iter().map(|axis| position(input, axis.min(input.rank() - 1)));
    builder.push(Node::standard("Shape", &[&node.inputs[0]], &shape));
    builder.gather(&shape, picks.collect(), &copied);
    let to_bool = Attribute::of_int("to", Element::BOOL.0.into());
    builder.push(Node::standard("Cast", &[&node.inputs[1]], &given).with(to_bool));
    builder.push(Node::standard("Where", &[&given, &node.inputs[1], &copied], &target));
    Ok(target)
}

/// A constant target for a Reshape between two shapes, where 0 keeps an axis and -1 takes the rest.
pub(crate) fn constant(from: &[Dim], to: &[Dim]) -> Option<Vec<i64>> {
    constant_given(from, to, &1.into())
}

fn constant_given(from: &[Dim], to: &[Dim], nonzero: &Dim) -> Option<Vec<i64>> {
    let lengths = to.iter().enumerate().map(|(axis, dim)| match dim.known() {
        Some(0) => None,
        None if from.get(axis) == Some(dim) => Some(0),
        length => length.or(Some(-1)),
    });
    let lengths: Vec<_> = lengths.collect::<Option<_>>()?;
    // The rest cannot be worked out beside a kept axis that is empty.
    let mut kept = to.iter().zip(&lengths).filter(|(_, length)| **length == 0);
    match lengths.iter().filter(|&&length| length == -1).count() {
        0 => Some(lengths),
        1 if kept.all(|(dim, _)| nonzero.is_zero_with(dim)) => Some(lengths),
        _ => None,
    }
}
