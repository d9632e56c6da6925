//! A node's operands and attributes, read one way for every opset.

use restride::Permutation;

use super::{Dim, Facts};
use crate::model::{Element, Node, Tensor};
use crate::order::{axes_in, axis_in, listing};

/// Where a node keeps a list of integers. Many moved from an attribute to an input at some opset.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Place {
    Attribute(&'static str),
    Input(usize),
}

/// A node, with what is known of its tensors.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub facts: &'a Facts<'a>,
    pub node: &'a Node,
}

impl<'a> Site<'a> {
    pub fn opset(self) -> i64 {
        self.facts.setting.opset
    }

    pub fn op(self) -> &'a str {
        self.node.op()
    }

    pub fn shape(self, input: usize) -> Option<&'a [Dim]> {
        self.facts.shape(self.node.input(input)?)
    }

    pub fn rank(self, input: usize) -> Option<usize> {
        self.shape(input).map(<[_]>::len)
    }

    pub fn output_shape(self) -> Option<&'a [Dim]> {
        self.facts.shape(self.node.output(0)?)
    }

    pub fn element(self, input: usize) -> Element {
        self.node.input(input).map(|name| self.facts.element(name)).unwrap_or_default()
    }

    pub fn values(self, input: usize) -> Option<&'a [Dim]> {
        self.facts.values(self.node.input(input)?)
    }

    pub fn constant(self, input: usize) -> Option<&'a Tensor> {
        self.facts.constant(self.node.input(input)?)
    }

    pub fn floats(self, input: usize) -> Option<Vec<f32>> {
        self.constant(input)?.to_floats(self.facts.setting.folder)
    }

    /// The typical bytes of input 0 and output 0 together.
    pub fn traffic(self) -> u64 {
        let names = self.node.input(0).into_iter().chain(self.node.output(0));
        names.map(|name| self.facts.bytes(name)[0]).sum()
    }

    /// An attribute before opset `since`, and an input from then on.
    pub fn place(self, attribute: &'static str, since: i64, input: usize) -> Place {
        if self.opset() < since { Place::Attribute(attribute) } else { Place::Input(input) }
    }

    pub fn has(self, place: Place) -> bool {
        match place {
            Place::Attribute(name) => self.node.attribute(name).is_some(),
            Place::Input(index) => self.node.input(index).is_some(),
        }
    }

    pub fn dims(self, place: Place) -> Option<Vec<Dim>> {
        match place {
            Place::Attribute(name) => {
                Some(self.node.ints(name)?.iter().map(|&v| v.into()).collect())
            }
            Place::Input(index) => self.values(index).map(<[_]>::to_vec),
        }
    }

    pub fn ints(self, place: Place) -> Option<Vec<i64>> {
        self.dims(place)?.iter().map(Dim::known).collect()
    }

    /// The length of a list, which may be known when its values are not.
    pub fn count(self, place: Place) -> Option<usize> {
        match place {
            Place::Attribute(name) => self.node.ints(name).map(<[_]>::len),
            Place::Input(index) => match self.shape(index)? {
                [length] => {
                    usize::try_from(length.known()?).ok().filter(|&n| n <= super::MOST_VALUES)
                }
                _ => None,
            },
        }
    }

    /// The attribute `axis`, as an axis of input 0.
    pub fn axis(self, default: i64) -> Option<usize> {
        axis_in(self.node.int("axis", default), self.rank(0)?)
    }

    /// Axes of input 0, which are all of them if the list is left out.
    pub fn axes(self, place: Place) -> Option<Vec<usize>> {
        let rank = self.rank(0)?;
        if self.has(place) { axes_in(&self.ints(place)?, rank) } else { Some((0..rank).collect()) }
    }

    /// What a Transpose does. Without `perm` it reverses the axes.
    pub fn perm(self) -> Option<Permutation> {
        let rank = self.rank(0)?;
        match self.node.ints("perm") {
            None => Some(listing((0..rank).rev())),
            Some(perm) if perm.len() != rank || perm.iter().any(|&axis| axis < 0) => None,
            Some(perm) => Permutation::new(perm.iter().copied()).ok(),
        }
    }

    /// Where a reduction lists its axes, and those that it reduces.
    pub fn reduced(self) -> Option<(Place, Vec<usize>)> {
        let place = self.place("axes", if self.op() == "ReduceSum" { 13 } else { 18 }, 1);
        if self.has(place) && self.count(place) != Some(0) {
            return Some((place, self.axes(place)?));
        }
        let all = self.node.int("noop_with_empty_axes", 0) == 0;
        Some((place, (0..self.rank(0)?).filter(|_| all).collect()))
    }

    /// Where a Squeeze or an Unsqueeze lists its axes.
    pub fn unit_axes(self) -> Place {
        self.place("axes", 13, 1)
    }

    /// The axes of its input that a Squeeze drops.
    pub fn squeezed(self) -> Option<Vec<usize>> {
        if self.has(self.unit_axes()) {
            // Runtimes differ on what an empty list means.
            return self.axes(self.unit_axes()).filter(|axes| !axes.is_empty());
        }
        let lengths = super::numbers(self.shape(0)?)?;
        Some((0..lengths.len()).filter(|&axis| lengths[axis] == 1).collect())
    }

    /// The axes of its output that an Unsqueeze adds.
    pub fn unsqueezed(self) -> Option<Vec<usize>> {
        let axes = self.ints(self.unit_axes())?;
        axes_in(&axes, self.rank(0)? + axes.len())
    }

    /// Where a Slice lists its axes, and those axes.
    pub fn sliced(self) -> Option<(Place, Vec<usize>)> {
        let place = self.place("axes", 10, 3);
        let mut axes = self.axes(place)?;
        if !self.has(place) {
            axes.truncate(self.count(self.place("starts", 10, 1))?);
        }
        Some((place, axes))
    }

    /// The input with a Resize's scales or sizes, whichever is given.
    pub fn resize_target(self) -> usize {
        match self.opset() {
            ..11 => 1,
            _ if self.node.input(3).is_some() && self.count(Place::Input(3)) != Some(0) => 3,
            _ => 2,
        }
    }

    /// The axes of its input whose lengths a Shape gives.
    pub fn measured(self) -> Option<std::ops::Range<usize>> {
        let rank = self.rank(0)? as i64;
        let clamp = |end: i64| (if end < 0 { end + rank } else { end }).clamp(0, rank) as usize;
        let start = clamp(self.node.int("start", 0));
        Some(start..clamp(self.node.int("end", rank)).max(start))
    }
}
