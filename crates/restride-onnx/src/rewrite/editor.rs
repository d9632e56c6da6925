//! The edits that a rule makes to one node.

use restride::Permutation;

use super::builder::Builder;
use crate::error::Outcome;
use crate::infer::{Place, Site};
use crate::model::{Attribute, Element, Node, Tensor};
use crate::order::position;

/// A node whose inputs and outputs already name tensors in their new layouts.
pub(crate) struct Editor<'b, 'a> {
    pub builder: &'b mut Builder<'a>,
    pub node: Node,
    /// The order of the rule's frame.
    pub label: Permutation,
    pub(super) old: Site<'a>,
    pub(super) input_layouts: Vec<Permutation>,
    pub(super) output_layout: Permutation,
    pub(super) finished: bool,
}

impl<'a> Editor<'_, 'a> {
    pub fn input_layout(&self, index: usize) -> Permutation {
        self.input_layouts[index]
    }

    pub fn output_layout(&self) -> Permutation {
        self.output_layout
    }

    /// Adds the node to the graph, so that others can follow it.
    pub fn finish(&mut self) -> &mut Builder<'a> {
        if !std::mem::replace(&mut self.finished, true) {
            self.builder.push(std::mem::take(&mut self.node));
        }
        self.builder
    }

    /// Gives the node a new output. Returns its name, and the one that a later node must define.
    pub fn divert(&mut self, suffix: &str) -> (String, String) {
        let name = self.builder.names.fresh(&format!("{}_{suffix}", self.node.outputs[0]));
        (name.clone(), std::mem::replace(&mut self.node.outputs[0], name))
    }

    pub fn set_tensor(
        &mut self,
        input: usize,
        element: Element,
        shape: &[usize],
        values: &[i64],
    ) -> Outcome {
        self.node.set_input(input, self.builder.ints(element, shape, values));
        Ok(())
    }

    pub fn set_ints(&mut self, place: Place, values: &[i64]) -> Outcome {
        match place {
            Place::Attribute(name) => self.node.set(Attribute::of_ints(name, values.to_vec())),
            Place::Input(input) => self.node.set_input(input, self.builder.list(values)),
        }
        Ok(())
    }

    /// Where these axes of the frame now lie.
    pub fn moved(&self, axes: &[usize]) -> Vec<i64> {
        axes.iter().map(|&axis| position(self.label, axis) as i64).collect()
    }

    /// Points the attribute `axis` at where this axis of the frame now lies.
    pub fn move_axis(&mut self, axis: usize) -> Outcome {
        self.node.set(Attribute::of_int("axis", position(self.label, axis) as i64));
        Ok(())
    }

    /// The same for a list of axes, whose order other lists follow.
    pub fn move_axes(&mut self, place: Place, axes: &[usize]) -> Outcome {
        self.set_ints(place, &self.moved(axes))
    }

    /// The same for a list whose order means nothing. Some runtimes want it sorted.
    pub fn move_axis_set(&mut self, place: Place, axes: &[usize]) -> Outcome {
        let mut moved = self.moved(axes);
        moved.sort_unstable();
        self.set_ints(place, &moved)
    }

    /// Replaces a list, if the node has it, by these of its items. The rule has checked its length.
    pub fn pick(&mut self, place: Place, picks: impl Iterator<Item = usize>) -> Outcome {
        if let Some(list) = self.old.ints(place) {
            return self.set_ints(place, &Vec::from_iter(picks.map(|pick| list[pick])));
        }
        let Place::Input(input) = place else { return Ok(()) };
        let old = &self.node.inputs[input];
        self.node.inputs[input] = if let Some(list) = self.old.floats(input) {
            let values: Vec<_> = picks.map(|pick| list[pick]).collect();
            self.builder.shared(old, Tensor::of_floats(&[values.len()], values))
        } else {
            let name = self.builder.names.fresh(old);
            self.builder.gather(old, picks.collect(), &name);
            name
        };
        Ok(())
    }
}
