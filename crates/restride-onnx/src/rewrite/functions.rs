//! Channels-last operators, as model-local functions.
//!
//! A call such as `Conv_2d_3` has the attributes and the three inputs of a Conv with two spatial
//! axes. Its first input and its output are channels-last, and its weights are as Conv takes them.

use std::collections::{BTreeMap, HashSet};

use crate::family::{CHANNELS_LAST, wrapped_op};
use crate::model::graph::FREE_INITIALIZERS;
use crate::model::{Function, Model, Node, Opset};
use crate::order::channels_last;

/// The first IR version with model-local functions.
const LOCAL_FUNCTIONS: i64 = 8;

/// Raises the model's IR version to one that has functions, and keeps its constants constant.
pub(crate) fn allow(model: &mut Model) {
    if model.ir_version() < FREE_INITIALIZERS {
        let mut graphs = vec![model.graph.mut_or_insert_default()];
        while let Some(graph) = graphs.pop() {
            let constants: HashSet<_> =
                graph.initializers.iter().map(|tensor| tensor.name()).collect();
            graph.inputs.retain(|input| !constants.contains(input.name()));
            graphs.extend(graph.nodes.iter_mut().flat_map(Node::subgraphs_mut));
        }
    }
    model.set_ir_version(model.ir_version().max(LOCAL_FUNCTIONS));
}

/// Turns a standard node into a call. Only a MaxPool has a second output.
pub(crate) fn call(node: &mut Node, rank: usize) {
    while node.inputs.pop_if(|name| name.is_empty()).is_some() {}
    while node.outputs.pop_if(|name| name.is_empty()).is_some() {}
    let indices = if node.outputs.len() > 1 { "_indices" } else { "" };
    node.set_op(format!("{}_{}d_{}{indices}", node.op(), rank - 2, node.inputs.len()));
    node.set_domain(CHANNELS_LAST.into());
}

/// Defines the function of each call in the graph.
pub(crate) fn define(model: &mut Model, opset: i64) {
    let mut functions: BTreeMap<&str, Function> = BTreeMap::new();
    for call in &model.graph.nodes {
        let Some(empty) = function_for(call, opset) else { continue };
        let function = functions.entry(call.op()).or_insert(empty);
        for attribute in &call.attributes {
            if function.nodes[1].attribute(attribute.name()).is_none() {
                function.attribute_names.push(attribute.name().into());
                function.nodes[1].set(attribute.as_reference());
            }
        }
    }
    if !functions.is_empty() && model.opsets.iter().all(|opset| opset.domain() != CHANNELS_LAST) {
        model.opsets.push(Opset::of(CHANNELS_LAST, 1));
    }
    model
        .functions
        .retain(|old| old.domain() != CHANNELS_LAST || !functions.contains_key(old.name()));
    model.functions.extend(functions.into_values());
}

/// The function, without attributes.
fn function_for(call: &Node, opset: i64) -> Option<Function> {
    let op = wrapped_op(call)?;
    let spatial: usize = call.op().split('_').nth(1)?.strip_suffix('d')?.parse().ok()?;
    let layout = (spatial <= restride::MAX_RANK - 2).then(|| channels_last(spatial + 2))?;
    let operands: Vec<_> = (1..call.inputs.len()).map(|index| format!("operand_{index}")).collect();
    let mut standard = Node::standard(op, &["x_first"], "y_first");
    standard.inputs.extend_from_slice(&operands);
    let mut outputs = vec!["y".into()];
    let mut nodes = vec![
        Node::transpose("x", layout.inverse(), "x_first"),
        standard,
        Node::transpose("y_first", layout, "y"),
    ];
    if call.outputs.len() > 1 {
        outputs.push("indices".into());
        nodes[1].outputs.push("indices_first".into());
        nodes.push(Node::transpose("indices_first", layout, "indices"));
    }
    Some(Function {
        name: call.op.clone(),
        domain: call.domain.clone(),
        inputs: [vec!["x".into()], operands].concat(),
        outputs,
        nodes,
        opsets: vec![Opset::of("", opset)],
        ..Function::default()
    })
}
