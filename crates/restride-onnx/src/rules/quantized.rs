//! The groups of nodes that runtimes fuse into one integer kernel. A Transpose inside such a group
//! would move fewer bytes, and leave the kernel to run on floats.

use std::collections::HashSet;

use crate::family::Family;
use crate::infer::Facts;
use crate::model::Node;

fn multiplies(node: &Node) -> bool {
    matches!(Family::of(node), Family::Conv | Family::MatMul | Family::Gemm)
}

fn gives_sums(node: &Node) -> bool {
    node.is("MatMulInteger") || node.is("ConvInteger")
}

/// Whether a tensor lies inside a group.
pub(crate) fn is_inner(facts: &Facts<'_>, name: &str) -> bool {
    let Some(writer) = facts.writer(name).filter(|node| node.is_standard()) else { return false };
    let read_by = |test: fn(&Node) -> bool| facts.readers(name).iter().any(|node| test(node));
    match writer.op() {
        "DynamicQuantizeLinear" => true,
        "QuantizeLinear" => read_by(|node| node.is("DequantizeLinear")),
        "DequantizeLinear" => read_by(multiplies),
        // Integer sums are converted and scaled inside the kernel.
        "Cast" => writer.input(0).and_then(|name| facts.writer(name)).is_some_and(gives_sums),
        _ => {
            gives_sums(writer) || (multiplies(writer) && read_by(|node| node.is("QuantizeLinear")))
        }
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
