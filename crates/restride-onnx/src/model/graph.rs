//! Who defines and who reads each name of a graph.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use super::{Graph, Length, Node, Shape, Value};
use crate::error::{ErrorKind, Outcome};

/// The first IR version in which an initializer need not be an input. From then on, one that is an
/// input is only a default, and no constant.
pub(crate) const FREE_INITIALIZERS: i64 = 4;

impl Value {
    pub fn lengths(&self) -> Option<&[Length]> {
        self.kind.tensor.shape.as_ref().map(|shape| &shape.lengths[..])
    }

    pub fn shape_mut(&mut self) -> Option<&mut Shape> {
        self.kind.as_mut()?.tensor.as_mut()?.shape.as_mut()
    }
}

impl Length {
    /// Exporters write a dynamic axis as a name, as nothing, or as -1.
    pub fn known(&self) -> Option<i64> {
        self.value.filter(|&length| length > 0)
    }
}

impl Graph {
    /// The names that no node defines.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        (self.inputs.iter().map(|value| value.name()))
            .chain(self.initializers.iter().map(|tensor| tensor.name()))
            .chain(self.sparse_initializers.iter().map(|sparse| sparse.values.name()))
    }

    pub fn definitions(&self) -> impl Iterator<Item = &str> {
        self.sources().chain(self.nodes.iter().flat_map(Node::writes))
    }

    /// This graph, and then all those inside it.
    pub fn nested(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let graph = pending.pop()?;
            pending.extend(graph.nodes.iter().flat_map(Node::subgraphs));
            Some(graph)
        })
    }

    /// The names that must keep their meaning, whatever the nodes read.
    pub fn results(&self) -> impl Iterator<Item = &str> {
        let annotated = self.annotations.iter().flat_map(|annotation| {
            annotation.parameters.iter().map(|entry| entry.value()).chain([annotation.tensor()])
        });
        self.outputs.iter().map(|value| value.name()).chain(annotated)
    }

    /// Makes every reader of the outer name `from` read `to`.
    pub fn redirect(&mut self, from: &str, to: &str) {
        for node in &mut self.nodes {
            node.inputs.iter_mut().filter(|name| *name == from).for_each(|name| *name = to.into());
            for graph in node.subgraphs_mut() {
                if graph.definitions().all(|name| name != from) {
                    graph.redirect(from, to);
                    let outputs = graph.outputs.iter_mut().filter(|value| value.name() == from);
                    outputs.for_each(|value| value.set_name(to.into()));
                }
            }
        }
    }
}

impl Node {
    pub fn writes(&self) -> impl Iterator<Item = &str> {
        (0..self.outputs.len()).filter_map(|index| self.output(index))
    }

    /// The outer names that its subgraphs read.
    pub fn captures(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for graph in self.subgraphs() {
            let own: HashSet<_> = graph.definitions().collect();
            let outputs = graph.outputs.iter().map(|value| value.name());
            let read = graph.nodes.iter().flat_map(Node::reads).chain(outputs);
            names.extend(read.filter(|name| !own.contains(name)));
        }
        names
    }

    pub fn reads(&self) -> impl Iterator<Item = &str> {
        (0..self.inputs.len()).filter_map(|index| self.input(index)).chain(self.captures())
    }
}

/// Puts each node after those that it reads from, and leaves a sorted graph as it is.
pub(crate) fn sort(graph: &mut Graph) -> Outcome {
    let malformed = |reason| Err(ErrorKind::Malformed(reason));
    let mut writers: HashMap<_, _> = graph.sources().map(|name| (name, None)).collect();
    for (index, node) in graph.nodes.iter().enumerate() {
        if let Some(name) = node.writes().find(|name| writers.insert(name, Some(index)).is_some()) {
            return malformed(format!("tensor {name:?} is defined twice"));
        }
    }
    if let Some(value) = graph.outputs.iter().find(|value| !writers.contains_key(value.name())) {
        return malformed(format!("nothing defines the output {:?}", value.name()));
    }
    let count = graph.nodes.len();
    let (mut waits, mut readers) = (vec![0; count], vec![Vec::new(); count]);
    for (index, node) in graph.nodes.iter().enumerate() {
        for name in node.reads() {
            let Some(&writer) = writers.get(name) else {
                return malformed(format!(
                    "{} reads {name:?}, which nothing defines",
                    node.label()
                ));
            };
            if let Some(writer) = writer {
                waits[index] += 1;
                readers[writer].push(index);
            }
        }
    }
    let mut ready: BinaryHeap<_> = (0..count).filter(|&i| waits[i] == 0).map(Reverse).collect();
    let mut order = Vec::new();
    while let Some(Reverse(index)) = ready.pop() {
        order.push(index);
        for &reader in &readers[index] {
            waits[reader] -= 1;
            ready.extend((waits[reader] == 0).then_some(Reverse(reader)));
        }
    }
    if let Some(mut index) = waits.iter().position(|&waits| waits > 0) {
        // Every waiting node reads another, so a walk of this length ends on the cycle itself.
        for _ in 0..count {
            let mut writers = graph.nodes[index].reads().filter_map(|name| writers[name]);
            index = writers.find(|&writer| waits[writer] > 0).unwrap_or(index);
        }
        return malformed(format!("the graph has a cycle through {}", graph.nodes[index].label()));
    }
    graph.nodes = order.into_iter().map(|index| std::mem::take(&mut graph.nodes[index])).collect();
    Ok(())
}

pub(crate) fn unread_initializers(graph: &Graph) -> HashSet<String> {
    let read: HashSet<_> = graph.nodes.iter().flat_map(Node::reads).collect();
    let names = graph.initializers.iter().map(|tensor| tensor.name());
    names.filter(|name| !read.contains(name)).map(String::from).collect()
}

/// Removes from a sorted graph what no result depends on, except the `spare` initializers.
pub(crate) fn prune(graph: &mut Graph, version: i64, spare: &HashSet<String>) {
    let mut live: HashSet<String> = graph.results().map(String::from).collect();
    graph.nodes.reverse();
    graph.nodes.retain(|node| {
        // An operator of another domain may be there for its side effects.
        let needed = !node.is_standard() || node.writes().any(|name| live.contains(name));
        if needed {
            live.extend(node.reads().chain(node.writes()).map(String::from));
        }
        needed
    });
    graph.nodes.reverse();
    live.extend(spare.iter().cloned());
    if version < FREE_INITIALIZERS {
        let constants: HashSet<_> = graph.initializers.iter().map(|tensor| tensor.name()).collect();
        graph
            .inputs
            .retain(|value| live.contains(value.name()) || !constants.contains(value.name()));
    }
    live.extend(graph.inputs.iter().map(|value| value.name().into()));
    graph.initializers.retain(|tensor| live.contains(tensor.name()));
    let defined: HashSet<String> = graph.definitions().map(String::from).collect();
    graph.values.retain(|value| defined.contains(value.name()));
}

/// A source of names that clash with none in a graph or its subgraphs.
pub(crate) struct Names {
    taken: HashSet<String>,
    /// For each stem, how many numbered names have been tried.
    tried: HashMap<String, usize>,
}

impl Names {
    pub fn of(graph: &Graph) -> Self {
        let mut taken = HashSet::new();
        for graph in graph.nested() {
            let described = graph.values.iter().map(|value| value.name());
            let nodes = graph.nodes.iter().map(|node| node.name());
            taken.extend(graph.definitions().chain(described).chain(nodes).map(String::from));
        }
        Self { taken, tried: HashMap::new() }
    }

    pub fn fresh(&mut self, stem: &str) -> String {
        let tried = self.tried.entry(stem.into()).or_default();
        loop {
            let name = if *tried == 0 { stem.into() } else { format!("{stem}_{tried}") };
            *tried += 1;
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }
}
