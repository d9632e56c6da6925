//! What must stay as it is for a quantised model to give the same results.
//!
//! Quantisation turns a difference in the last bit into one of a whole step, which later layers
//! spread. So whatever is quantised later must be computed by the same kernels, in the same order.
//! A runtime picks its kernels by which nodes are next to each other, and they round differently:
//! onnxruntime runs DequantizeLinear and MatMul as MatMulNBits, which quantises the other factor in
//! blocks along the summed axis, and it makes one scale of the two in Q, DQ, Q, DQ.
//! It also pushes Transposes through reductions, so those around one that is quantised later stay. And
//! x86 kernels without VNNI saturate on pairs of terms, so `int8` weights beyond ±64 keep their order.

use std::collections::{HashMap, HashSet};

use super::{Channels, Dim, Facts, Site};
use crate::family::{Family, multiplies};
use crate::model::{Element, Node};

#[derive(Default)]
pub(super) struct Quantization<'a> {
    /// The tensors whose Transposes, or lack of them, decide which kernels a runtime picks.
    fused: HashSet<&'a str>,
    /// The tensors that must not change by a bit.
    exact: HashSet<&'a str>,
}

impl Facts<'_> {
    /// Whether a new Transpose of this tensor could change which kernels a runtime picks.
    pub fn is_fused(&self, name: &str) -> bool {
        self.quantization.fused.contains(name)
    }

    /// Whether to remove this Transpose could change that. Channels last asks for other kernels.
    pub fn holds(&self, transpose: &Node) -> bool {
        self.setting.channels == Channels::First
            && transpose.writes().any(|name| self.is_fused(name))
    }

    /// Whether a node's result must not change by a bit, and might in another layout.
    pub fn rounds_by_layout(&self, node: &Node) -> bool {
        self.quantization.rounds_by_layout(Site { facts: self, node })
    }
}

/// Whether a node, or one in its subgraphs, quantises or has quantised operands.
pub(crate) fn quantizes(node: &Node) -> bool {
    let by_name = |node: &Node| {
        let op = node.op();
        op.contains("uantize") || op.contains("NBits") || matches!(op, "QAttention" | "QMoE")
    };
    let inner = node.subgraphs().flat_map(|graph| graph.nested()).flat_map(|graph| &graph.nodes);
    [node].into_iter().chain(inner).any(by_name)
}

// onnxruntime has operators of these names in a domain of its own too.

fn is_quantize(node: &Node) -> bool {
    matches!(node.op(), "QuantizeLinear" | "DynamicQuantizeLinear")
}

fn is_dequantize(node: &Node) -> bool {
    node.op() == "DequantizeLinear"
}

/// Whether a runtime may fuse across this node, by dropping it or moving quantisation past it.
fn passes(node: &Node) -> bool {
    use Family::{Expand, Reshape, Slice, Squeeze, Transpose, Unsqueeze};
    matches!(Family::of(node), Expand | Reshape | Slice | Squeeze | Transpose | Unsqueeze)
        || ["Cast", "Clip", "Dropout", "Identity", "MaxPool", "Relu"].iter().any(|op| node.is(op))
}

/// Whether a runtime may make this node the scale or the bias of a product before it.
fn scales(facts: &Facts<'_>, node: &Node) -> bool {
    let is_vector = |name| facts.shape(name).is_some_and(|shape| shape.len() <= 1);
    let is_factor = |name| facts.is_weight(name) || is_vector(name);
    node.is("Add")
        || (["BatchNormalization", "Div", "Mul", "Sub"].iter().any(|op| node.is(op))
            && node.reads().any(is_factor))
}

/// Whether a node with a layout rule combines several elements of an input, in an order that may
/// depend on the layout and change how it rounds.
fn adds_up(site: Site<'_>) -> bool {
    let has_two_terms = || {
        let (shape, (_, axes)) = (site.shape(0)?, site.reduced()?);
        Some(Dim::product(axes.iter().map(|&axis| &shape[axis])).known()? <= 2)
    };
    match (Family::of(site.node), site.op()) {
        (_, "Hardmax" | "GlobalMaxPool" | "MaxPool" | "ReduceMax" | "ReduceMin") => false,
        (_, "ReduceMean" | "ReduceSum") => has_two_terms() != Some(true),
        (Family::Resize, _) => site.node.text("mode").is_some_and(|mode| mode != "nearest"),
        (Family::Along | Family::ChannelNorm | Family::Reduce | Family::Softmax, _) => true,
        (Family::Pool | Family::GlobalPool, _) => true,
        _ => multiplies(site.node),
    }
}

impl<'a> Quantization<'a> {
    fn is_exact(&self, node: &Node) -> bool {
        node.writes().any(|name| self.exact.contains(name))
    }

    fn rounds_by_layout(&self, site: Site<'_>) -> bool {
        self.is_exact(site.node) && adds_up(site)
    }

    pub fn of(facts: &Facts<'a>) -> Self {
        if !facts.setting.functions_quantize && !facts.graph.nodes.iter().any(quantizes) {
            return Self::default();
        }
        let mut search = Search { facts, origins: HashMap::new(), found: Self::default() };
        for node in &facts.graph.nodes {
            let origin = if passes(node) { search.origin(node, 0) } else { Some(node) };
            search.origins.extend(node.output(0).zip(origin));
        }
        search.find_exact();
        search.find_kernels();
        search.find_pairs();
        search.find_reductions();
        search.found
    }
}

struct Search<'f, 'a> {
    facts: &'f Facts<'a>,
    /// For each tensor, the nearest node before it that does not [pass](passes).
    origins: HashMap<&'a str, &'a Node>,
    found: Quantization<'a>,
}

impl<'a> Search<'_, 'a> {
    fn origin(&self, node: &Node, input: usize) -> Option<&'a Node> {
        self.origins.get(node.input(input)?).copied()
    }

    /// The inputs of a node whose origins pass a test.
    fn inputs_from(&self, node: &Node, test: impl Fn(&Node) -> bool) -> Vec<usize> {
        (0..node.inputs.len()).filter(|&at| self.origin(node, at).is_some_and(&test)).collect()
    }

    fn is_dequantized(&self, node: &Node) -> bool {
        !self.inputs_from(node, is_dequantize).is_empty()
    }

    /// Marks the way from an input of a node back to its origin.
    fn fuse(&mut self, node: &'a Node, input: usize) {
        let mut next = node.input(input);
        while let Some(name) = next.filter(|name| self.found.fused.insert(name)) {
            next = self.facts.writer(name).filter(|node| passes(node)).and_then(|n| n.input(0));
        }
    }

    fn find_exact(&mut self) {
        for node in self.facts.graph.nodes.iter().rev() {
            let rounds = (quantizes(node) && !is_dequantize(node))
                || (multiplies(node) && self.is_dequantized(node))
                || (self.facts.setting.functions_quantize && !node.is_standard());
            let exact = &mut self.found.exact;
            if rounds {
                exact.extend(node.writes());
            }
            let reads_elements = !matches!(Family::of(node), Family::Shape | Family::Size);
            if reads_elements && node.writes().any(|name| exact.contains(name)) {
                exact.extend(node.reads());
            }
        }
    }

    /// Finds the nodes that fuse with the quantisation around them, or with a scale and a bias.
    fn find_kernels(&mut self) {
        let mut products = HashSet::new();
        let mut quantized = HashSet::new();
        for node in &self.facts.graph.nodes {
            let is_product = |node: &Node| node.output(0).is_some_and(|n| products.contains(n));
            let mut inputs = Vec::new();
            if multiplies(node) {
                inputs =
                    self.inputs_from(node, |n| is_dequantize(n) || n.is("DynamicQuantizeLinear"));
                products.extend(node.output(0));
            } else if scales(self.facts, node) && self.found.is_exact(node) {
                inputs = self.inputs_from(node, is_product);
                products.extend(node.output(0).filter(|_| !inputs.is_empty()));
            } else if let Some(kernel) = self.origin(node, 0).filter(|_| is_quantize(node))
                && (self.is_dequantized(kernel) || (is_product(kernel) && !multiplies(kernel)))
                && !is_quantize(kernel)
            {
                inputs.push(0);
                // A node with many inputs may be quantised many times.
                if quantized.insert(kernel.output(0)) {
                    let operands = self.inputs_from(kernel, is_dequantize);
                    operands.into_iter().for_each(|input| self.fuse(kernel, input));
                }
            }
            inputs.into_iter().for_each(|input| self.fuse(node, input));
        }
    }

    /// Finds what matters in each run of quantisations and dequantisations: all of it if its scales
    /// differ, and otherwise the pairs next to a kernel, whose integer type a runtime may change.
    fn find_pairs(&mut self) {
        let converts = |node: &&Node| is_quantize(node) || is_dequantize(node);
        let (mut runs, mut mixed, mut links) = (HashMap::new(), HashSet::new(), Vec::new());
        for node in self.facts.graph.nodes.iter().filter(converts) {
            let Some(before) = self.origin(node, 0).filter(converts) else { continue };
            let run = runs.get(&before.output(0)).copied().unwrap_or(before.output(0));
            runs.insert(node.output(0), run);
            if is_quantize(node) && !self.have_one_scale(before, node) {
                mixed.insert(run);
            }
            links.push((run, before, node));
        }
        for (run, before, node) in links {
            let is_fused = |name: Option<&str>| name.is_some_and(|n| self.found.fused.contains(n));
            let by_kernel = is_fused(before.input(0)) || is_fused(node.output(0));
            if mixed.contains(&run) || (is_dequantize(node) && by_kernel) {
                self.fuse(node, 0);
            }
        }
    }

    /// A runtime may push a Transpose through a reduction, which then sums in another order. Whether
    /// it does depends on all the Transposes that no convolution, pool or product parts from it.
    fn find_reductions(&mut self) {
        let (facts, mut seen, mut visited) = (self.facts, HashSet::new(), HashSet::new());
        let mut pending: Vec<_> = (facts.graph.nodes.iter())
            .filter(|node| Family::of(node) == Family::Reduce)
            .filter(|node| self.found.rounds_by_layout(Site { facts, node }))
            .collect();
        while let Some(node) = pending.pop() {
            let parts = multiplies(node)
                || matches!(Family::of(node), Family::Pool | Family::Shape | Family::Size);
            if parts || !visited.insert(node.output(0)) {
                continue;
            }
            for name in node.reads().chain(node.writes()) {
                let has_layout = facts.shape(name).is_none_or(|shape| shape.len() > 1);
                if has_layout && !facts.is_weight(name) && seen.insert(name) {
                    pending.extend(facts.readers(name).iter().copied().chain(facts.writer(name)));
                }
            }
        }
        self.found.fused.extend(seen);
    }

    /// Whether both nodes have the same scale and zero point, for the whole tensor.
    fn have_one_scale(&self, a: &Node, b: &Node) -> bool {
        let facts = self.facts;
        let value = |name| -> Option<(Element, _)> {
            let tensor = facts.constant(name)?;
            Some((tensor.kind(), tensor.bytes(facts.setting.folder).ok()?))
        };
        let is_scalar = |name| facts.shape(name).is_some_and(|all| all.iter().all(|dim| dim.is(1)));
        (1..3).all(|input| match (a.input(input), b.input(input)) {
            (Some(a), Some(b)) => {
                is_scalar(a) && (a == b || value(a).is_some_and(|own| Some(own) == value(b)))
            }
            (a, b) => a == b,
        })
    }
}
