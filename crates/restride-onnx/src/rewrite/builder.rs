//! Collects the nodes and constants of a new graph, while the old one is still being read.

use std::collections::{HashMap, HashSet};

use super::variants::Variants;
use super::weights::Weights;
use crate::infer::Facts;
use crate::model::graph::{self, FREE_INITIALIZERS, Names};
use crate::model::{Attribute, Element, Graph, Node, Tensor, Value};
use crate::order::axis_in;

enum Entry {
    /// The node at this index in the old graph, which may hold large weights.
    Kept(usize),
    New(Box<Node>),
}

/// The new graph's nodes, and what it adds to the old one's constants and `value_info`.
#[derive(Default)]
pub(crate) struct Edits {
    nodes: Vec<Entry>,
    initializers: Vec<Tensor>,
    pub(super) values: Vec<Value>,
}

impl Edits {
    /// Changes the graph, and drops what it no longer needs, except the `spare` initializers.
    pub fn apply(self, graph: &mut Graph, version: i64, spare: &HashSet<String>) {
        let nodes = self.nodes.into_iter().map(|entry| match entry {
            Entry::Kept(index) => std::mem::take(&mut graph.nodes[index]),
            Entry::New(node) => *node,
        });
        graph.nodes = nodes.collect();
        graph.initializers.extend(self.initializers);
        graph.values.extend(self.values);
        graph::prune(graph, version, spare);
    }
}

pub(crate) struct Builder<'a> {
    pub(super) facts: &'a Facts<'a>,
    pub(super) names: Names,
    pub(super) edits: Edits,
    pub(super) variants: Variants<'a>,
    pub(super) weights: Weights<'a>,
    /// Small constants by their type, shape and data.
    shared: HashMap<(i32, Vec<i64>, Vec<u8>), String>,
    /// Vectors that are picks from another, so that picks of picks are one Gather.
    picked: HashMap<String, (String, Vec<usize>)>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(facts: &'a Facts<'a>, variants: Variants<'a>) -> Self {
        let (edits, weights, shared, picked) = Default::default();
        Self { facts, names: Names::of(facts.graph), edits, variants, weights, shared, picked }
    }

    pub(super) fn keep(&mut self, index: usize) {
        self.edits.nodes.push(Entry::Kept(index));
    }

    pub fn push(&mut self, node: Node) {
        self.edits.nodes.push(Entry::New(Box::new(node)));
    }

    /// A name that nothing else has.
    pub fn fresh(&mut self, stem: &str) -> String {
        self.names.fresh(stem)
    }

    /// Adds a constant, named after `stem`.
    pub(super) fn constant(&mut self, stem: &str, mut tensor: Tensor) -> String {
        let name = self.names.fresh(stem);
        tensor.set_name(name.clone());
        if self.facts.setting.version < FREE_INITIALIZERS {
            self.push(
                Node::standard("Constant", &[], &name).with(Attribute::of_tensor("value", tensor)),
            );
        } else {
            self.edits.initializers.push(tensor);
        }
        name
    }

    /// The same for a small one with raw data, unless an equal one has been added.
    pub fn shared(&mut self, stem: &str, tensor: Tensor) -> String {
        let key = (tensor.element(), tensor.dims.clone(), tensor.raw().to_vec());
        if let Some(name) = self.shared.get(&key) {
            return name.clone();
        }
        let name = self.constant(stem, tensor);
        self.shared.insert(key, name.clone());
        name
    }

    pub(super) fn ints(&mut self, element: Element, shape: &[usize], values: &[i64]) -> String {
        self.shared("layout_ints", Tensor::of_ints(element, shape, values))
    }

    pub(super) fn list(&mut self, values: &[i64]) -> String {
        self.ints(Element::INT64, &[values.len()], values)
    }

    /// Adds a Squeeze or an Unsqueeze.
    pub fn unit_axes(&mut self, op: &str, input: &str, axes: &[usize], output: &str) {
        let axes: Vec<_> = axes.iter().map(|&axis| axis as i64).collect();
        let node = match self.facts.setting.opset {
            ..13 => Node::standard(op, &[input], output).with(Attribute::of_ints("axes", axes)),
            _ => Node::standard(op, &[input, &self.list(&axes)], output),
        };
        self.push(node);
    }

    /// Defines `output` as these items of a vector, such as a shape.
    pub fn gather(&mut self, vector: &str, mut picks: Vec<usize>, output: &str) {
        let mut vector = vector.to_owned();
        if let Some((source, first)) = self.picked.get(&vector) {
            (vector, picks) = (source.clone(), picks.iter().map(|&pick| first[pick]).collect());
        }
        let indices = self.list(&Vec::from_iter(picks.iter().map(|&pick| pick as i64)));
        self.push(Node::standard("Gather", &[&vector, &indices], output));
        self.picked.insert(output.into(), (vector, picks));
    }

    /// The inputs with which a Gather of the old graph skips one that [`gather`](Self::gather) added.
    pub(super) fn shortcut(&mut self, node: &Node) -> Option<Vec<String>> {
        let (source, picks) = self.picked.get(node.input(0)?).filter(|_| node.is("Gather"))?;
        let indices = self.facts.constant(node.input(1)?)?;
        let moved = (self.facts.values(node.input(1)?)?.iter())
            .map(|index| Some(picks[axis_in(index.known()?, picks.len())?] as i64));
        let (source, moved) = (source.clone(), moved.collect::<Option<Vec<_>>>()?);
        Some(vec![source, self.ints(Element::INT64, &indices.shape()?, &moved)])
    }
}
