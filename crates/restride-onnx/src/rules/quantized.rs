//! What quantisation forbids.
//!
//! Runtimes fuse groups of nodes into one integer kernel. A Transpose inside such a group would move
//! fewer bytes, and leave the kernel to run on floats. Nor may a rewrite change how a node rounds,
//! if its result is quantised later.

use std::collections::HashSet;

use crate::family::{Family, multiplies, second_operand};
use crate::infer::{Facts, Site};
use crate::model::{Element, Node};

/// Without VNNI, x86 kernels add each two neighbouring products of `uint8` and `int8` in 16 bits,
/// and saturate. Weights up to this size cannot reach that limit.
const LARGEST_SAFE_WEIGHT: u8 = 64;

fn gives_sums(node: &Node) -> bool {
    node.is("MatMulInteger") || node.is("ConvInteger")
}

/// Whether a tensor lies inside a group.
pub(crate) fn is_inner(facts: &Facts<'_>, name: &str) -> bool {
    let Some(writer) = facts.writer(name) else { return false };
    facts.is_fused(name)
        || match writer.op() {
            // onnxruntime quantises again after a Transpose of what it has just dequantised.
            "DequantizeLinear" | "DynamicQuantizeLinear" => true,
            "QuantizeLinear" => facts.readers(name).iter().any(|node| node.is("DequantizeLinear")),
            // Integer sums are converted and scaled inside the kernel.
            "Cast" => writer.input(0).and_then(|name| facts.writer(name)).is_some_and(gives_sums),
            _ => gives_sums(writer),
        }
}

/// Whether a node must add up its terms in the order that it does.
pub(super) fn keeps_order(site: Site<'_>) -> bool {
    if gives_sums(site.node) || (multiplies(site.node) && site.op().starts_with("QLinear")) {
        return may_saturate(site);
    }
    site.facts.rounds_by_layout(site.node)
}

fn may_saturate(site: Site<'_>) -> bool {
    let input = second_operand(site.node);
    let are_small = || {
        let weights = site.constant(input)?.bytes(site.facts.setting.folder).ok()?;
        Some(weights.iter().all(|byte| byte.cast_signed().unsigned_abs() <= LARGEST_SAFE_WEIGHT))
    };
    match site.element(input) {
        Element::UINT8 => false,
        Element::INT8 => are_small() != Some(true),
        _ => true,
    }
}

/// The outputs of the nodes that quantise for a convolution or a pool, and so must take channels
/// where it does.
pub(super) fn around_windows<'a>(facts: &Facts<'a>) -> HashSet<&'a str> {
    let source = |node: &Node| facts.writer(node.input(0)?);
    let readers = |node: &'a Node| {
        let name = node.output(0);
        let all = name.map_or(&[][..], |name| facts.readers(name)).iter().copied();
        all.filter(move |reader| reader.input(0) == name)
    };
    let mut pending = Vec::new();
    for node in &facts.graph.nodes {
        if matches!(Family::of(node), Family::Conv | Family::Pool | Family::GlobalPool) {
            let feeds =
                |node: &&Node| node.is("DequantizeLinear") || node.is("DynamicQuantizeLinear");
            pending.extend(source(node).filter(feeds));
            let activations = readers(node).filter(|node| node.is("Relu") || node.is("Clip"));
            let after = readers(node).chain(activations.flat_map(readers));
            pending.extend(after.filter(|node| node.is("QuantizeLinear")));
        }
    }
    let mut found = HashSet::new();
    while let Some(node) = pending.pop() {
        if !node.output(0).is_some_and(|name| found.insert(name)) {
            continue;
        }
        if node.is("QuantizeLinear") {
            pending.extend(readers(node).filter(|node| node.is("DequantizeLinear")));
        } else if node.is("DequantizeLinear") {
            pending.extend(source(node).filter(|node| node.is("QuantizeLinear")));
        }
    }
    found
}
