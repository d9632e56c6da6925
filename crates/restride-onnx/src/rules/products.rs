//! Matrix products.
//!
//! Weights stay on the side where they are, since runtimes pack them once for that side. Attention
//! can be written with fewer Transposes by swapping them, and it then runs slower.

use super::{Port, Rule, quantized};
use crate::family::second_operand;
use crate::infer::Site;
use crate::model::{Attribute, Element};
use crate::order::{listing, position};

pub(super) fn product(site: Site<'_>) -> Option<Rule<'_>> {
    let has_gemm =
        site.opset() >= 11 && [Element::FLOAT, Element::DOUBLE].contains(&site.element(0));
    // Input 0 of an integer product may have a scale or a zero point for each row.
    let per_row = (if site.op() == "QLinearMatMul" { 1..3 } else { 2..3 })
        .filter(|&input| site.node.input(input).is_some())
        .any(|input| site.shape(input).is_none_or(|shape| shape.iter().any(|dim| !dim.is(1))));
    match (site.op(), site.rank(0)?, site.rank(second_operand(site.node))?) {
        ("MatMul" | "MatMulInteger" | "QLinearMatMul", rank @ 3.., 2) if !per_row => {
            // Only whole rows change places, so each sum keeps its order.
            Some(Rule::through(site)?.only(move |label| position(label, rank - 1) == rank - 1))
        }
        _ if quantized::keeps_order(site) => None,
        ("Gemm", 2, 2) => Some(matrices(site)),
        ("MatMul", 2, 2) if has_gemm => Some(matrices(site)),
        ("MatMul", rank @ 2..restride::MAX_RANK, other) if rank == other => {
            Some(stacks(site, rank - 2))
        }
        _ => None,
    }
}

/// Whether `AB` may become `BᵀAᵀ`.
fn may_swap(site: Site<'_>) -> bool {
    site.node.inputs.len() == 2 && !site.node.inputs.iter().any(|name| site.facts.is_weight(name))
}

/// Gemm takes either layout of each factor.
fn matrices(site: Site<'_>) -> Rule<'_> {
    let [a, b, result] = [0, 2, 4].map(|first| Port::Axes(vec![first, first + 1]));
    let may_swap = may_swap(site);
    let rule = Rule::new(6, vec![a, b], vec![result]);
    rule.only(move |label| may_swap || position(label, 4) < position(label, 5)).edited(
        move |editor| {
            let mut transposed = [(0, "transA"), (1, "transB")].map(|(input, name)| {
                (site.node.int(name, 0) != 0) == editor.input_layout(input).is_identity()
            });
            if !editor.output_layout().is_identity() {
                editor.node.inputs.swap(0, 1);
                transposed = [!transposed[1], !transposed[0]];
            }
            editor.node.set_op("Gemm".into());
            editor.node.set(Attribute::of_int("transA", transposed[0].into()));
            editor.node.set(Attribute::of_int("transB", transposed[1].into()));
            Ok(())
        },
    )
}

/// The frame is the outer axes and then `M, K, N`. Its order `N, K, M` is the swapped product.
fn stacks(site: Site<'_>, outer: usize) -> Rule<'_> {
    let [m, k, n] = [outer, outer + 1, outer + 2];
    let [a, b, result] =
        [[m, k], [k, n], [m, n]].map(|own| Port::Axes((0..outer).chain(own).collect()));
    let may_swap = may_swap(site);
    let rule = Rule::new(outer + 3, vec![a, b], vec![result]).only(move |label| {
        let inner = || label.into_iter().skip(outer);
        inner().eq([m, k, n]) || (may_swap && inner().eq([n, k, m]))
    });
    rule.hinted(listing((0..outer).chain([n, k, m]))).edited(move |editor| {
        if position(editor.label, n) == outer {
            editor.node.inputs.swap(0, 1);
        }
        Ok(())
    })
}
