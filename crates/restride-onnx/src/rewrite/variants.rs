//! Tensors in the layouts that their readers want.
//!
//! The output of a Transpose is no tensor of its own here, but a **view** of a **root**: of a tensor
//! that something else defines. A **variant** is a root in one layout, and is made when it is first
//! read. A name of the old graph is only ever given to a variant with the very same contents.

use std::collections::{HashMap, HashSet};

use restride::Permutation;

use super::builder::Builder;
use crate::error::Outcome;
use crate::infer::{Dim, Facts};
use crate::model::{Attribute, Graph, Node, Value};
use crate::order::{arranged, compose, identity, memory_order};
use crate::rules::target;

#[derive(Default)]
pub(super) struct Variants<'a> {
    /// The root and the layout of each Transpose's output.
    views: HashMap<&'a str, (&'a str, Permutation)>,
    /// The old name of a root in a layout.
    old_names: HashMap<(&'a str, Permutation), &'a str>,
    declared: HashMap<&'a str, &'a Value>,
    /// The variants so far. The first of each root is the one that its writer gives.
    made: HashMap<&'a str, Vec<(Permutation, String)>>,
    /// The old names that an Identity defines.
    restored: HashSet<&'a str>,
}

impl<'a> Variants<'a> {
    pub fn of(facts: &'a Facts<'a>) -> Self {
        let (graph, mut variants) = (facts.graph, Self::default());
        for node in
            graph.nodes.iter().filter(|node| node.is("Transpose") && node.outputs.len() == 1)
        {
            if let (Some(perm), Some(output)) = (facts.site(node).perm(), node.output(0))
                && !facts.holds(node)
                && facts.shape(output).is_some_and(|shape| shape.len() == perm.rank())
            {
                let (root, view) = variants.view(facts, &node.inputs[0]);
                variants.views.insert(output, (root, compose(view, perm)));
            }
        }
        // A subgraph may define a name that its parent defines only later, so that must not come sooner.
        let inner: HashSet<_> = graph.nested().skip(1).flat_map(Graph::definitions).collect();
        // A result comes first, which spares it an Identity.
        for name in graph.results().chain(graph.definitions()) {
            let (root, view) = variants.view(facts, name);
            if root == name || !inner.contains(name) {
                variants.old_names.entry((root, view)).or_insert(name);
            }
        }
        variants.declared = graph.values.iter().map(|value| (value.name(), value)).collect();
        variants
    }

    /// Whether a node is a Transpose that only defines a view.
    pub fn absorbs(&self, node: &Node) -> bool {
        node.output(0).is_some_and(|name| self.views.contains_key(name))
    }

    /// The root of a tensor, and the layout of the root that it is. An unknown rank counts as 0.
    pub fn view(&self, facts: &Facts<'_>, name: &'a str) -> (&'a str, Permutation) {
        let itself = || (name, identity(facts.shape(name).map_or(0, <[_]>::len)));
        self.views.get(name).copied().unwrap_or_else(itself)
    }
}

impl<'a> Builder<'a> {
    fn name_for(&mut self, root: &'a str, layout: Permutation) -> String {
        if let Some(&name) = self.variants.old_names.get(&(root, layout))
            && !self.weights.carriers.contains(root)
        {
            return name.into();
        }
        let name = self.names.fresh(&stem(root, layout));
        if let Some(mut value) = self.variants.declared.get(root).copied().cloned() {
            value.set_name(name.clone());
            if let Some(shape) = value.shape_mut() {
                let Ok(lengths) = layout.apply(&shape.lengths) else { return name };
                shape.lengths = lengths;
            }
            self.edits.values.push(value);
        }
        name
    }

    /// Names the output of a node that gives `root` in this layout.
    pub(super) fn define(&mut self, root: &'a str, layout: Permutation) -> String {
        if self.facts.constant(root).is_some() {
            return root.into();
        }
        let name = self.name_for(root, layout);
        self.variants.made.insert(root, vec![(layout, name.clone())]);
        name
    }

    /// Has the readers of a tensor of the old graph read another, and leaves its root undefined.
    pub(super) fn bypass(&mut self, name: &'a str, other: String) {
        let (root, view) = self.variants.view(self.facts, name);
        self.variants.made.insert(root, vec![(view, other)]);
    }

    /// The layout in which a tensor of the old graph exists anyway.
    pub(super) fn written_layout(&self, name: &'a str) -> Permutation {
        let (root, view) = self.variants.view(self.facts, name);
        let written = self.variants.made.get(root).map_or(identity(view.rank()), |made| made[0].0);
        compose(view.inverse(), written)
    }

    /// A tensor of the old graph in a layout, with new axes of length 1 at these positions.
    pub(super) fn fetch(
        &mut self,
        name: &'a str,
        layout: Permutation,
        added: &[usize],
    ) -> Outcome<String> {
        let (root, view) = self.variants.view(self.facts, name);
        let layout = compose(view, layout);
        if self.facts.constant(root).is_some() {
            return self.fold(root, layout, added);
        }
        let variant = self.variant(root, layout);
        if added.is_empty() {
            return Ok(variant);
        }
        let output = self.names.fresh(&variant);
        self.unit_axes("Unsqueeze", &variant, added, &output);
        Ok(output)
    }

    /// A tensor of the old graph as it was, under whatever name.
    pub fn original(&mut self, name: &str) -> Outcome<String> {
        let Some((&name, &(_, view))) = self.variants.views.get_key_value(name) else {
            let Some((&root, made)) = self.variants.made.get_key_value(name) else {
                return Ok(name.into());
            };
            return self.fetch(root, identity(made[0].0.rank()), &[]);
        };
        self.fetch(name, identity(view.rank()), &[])
    }

    /// Makes sure that a tensor of the old graph exists under its own name.
    pub(super) fn restore(&mut self, name: &'a str) -> Outcome {
        let found = self.original(name)?;
        if found != name && self.variants.restored.insert(name) {
            self.push(Node::standard("Identity", &[&found], name));
        }
        Ok(())
    }

    fn variant(&mut self, root: &'a str, layout: Permutation) -> String {
        // A root that no node has defined is an input of the graph.
        let source = || vec![(identity(layout.rank()), root.to_owned())];
        let made = self.variants.made.entry(root).or_insert_with(source);
        if let Some((_, name)) = made.iter().find(|variant| variant.0 == layout) {
            return name.clone();
        }
        let shape = self.facts.shape(root).unwrap_or_default();
        let units = self.facts.units(root);
        let order = |layout| memory_order(layout, units);
        let alike = made.iter().find(|variant| order(variant.0) == order(layout));
        let (from, input) = alike.unwrap_or(&made[0]).clone();
        let name = self.name_for(root, layout);
        // Where a Transpose defined this name, the new node inherits its name and its metadata.
        let old = self.facts.writer(&name).filter(|node| node.is("Transpose"));
        let inherit = |node: Node| match old {
            Some(old) => {
                Node { name: old.name.clone(), special_fields: old.special_fields.clone(), ..node }
            }
            None => node,
        };
        let (before, after) = (arranged(from, shape), arranged(layout, shape));
        if order(from) != order(layout) {
            let perm = compose(from.inverse(), layout).into_iter().map(|axis| axis as i64);
            let mut node = old.cloned().unwrap_or_else(|| Node::standard("Transpose", &[], &name));
            node.inputs = vec![input];
            self.push(node.with(Attribute::of_ints("perm", perm)));
        } else if let Some(target) = target::constant(&before, &after) {
            let target = self.list(&target);
            self.push(inherit(Node::standard("Reshape", &[&input, &target], &name)));
        } else {
            let unit_axes =
                |shape: &[Dim]| Vec::from_iter((0..shape.len()).filter(|&a| shape[a].is(1)));
            let squeezed = self.names.fresh(&format!("{name}_squeezed"));
            self.unit_axes("Squeeze", &input, &unit_axes(&before), &squeezed);
            self.unit_axes("Unsqueeze", &squeezed, &unit_axes(&after), &name);
        }
        self.variants.made.entry(root).or_default().push((layout, name.clone()));
        name
    }
}

/// Such as `x_0231`.
pub(super) fn stem(root: &str, layout: Permutation) -> String {
    format!("{root}_{}", layout.to_string().replace(',', ""))
}
