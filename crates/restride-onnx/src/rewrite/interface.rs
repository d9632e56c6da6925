//! Changes the layout of a model's inputs and outputs, by Transposes for the solver to absorb.

use std::collections::BTreeMap;

use restride::Permutation;

use crate::error::{ErrorKind, Outcome};
use crate::infer::Facts;
use crate::model::graph::Names;
use crate::model::{Graph, Node, Value};

pub(crate) fn check_shapes(graph: &Graph, shapes: &BTreeMap<String, Vec<usize>>) -> Outcome {
    for (name, shape) in shapes {
        let input = &graph.inputs[find(graph, &graph.inputs, "input", name)?];
        let Some(lengths) = input.lengths() else { continue };
        let mut pairs = lengths.iter().zip(shape);
        if lengths.len() != shape.len()
            || pairs.any(|(length, &given)| length.known().is_some_and(|n| n as usize != given))
        {
            let show = |length: Option<i64>| length.map_or("?".into(), |length| length.to_string());
            let own: Vec<_> = lengths.iter().map(|length| show(length.known())).collect();
            let reason = format!("input {name:?} has shape [{}], not {shape:?}", own.join(", "));
            return Err(ErrorKind::BadOption(reason));
        }
    }
    Ok(())
}

/// Checks a new layout of an input or an output against its rank, which need not be declared.
pub(crate) fn check_rank(facts: &Facts<'_>, name: &str, layout: Permutation) -> Outcome {
    match facts.shape(name).map(<[_]>::len) {
        Some(rank) if rank != layout.rank() => Err(other_rank(name, rank, layout)),
        _ => Ok(()),
    }
}

fn other_rank(name: &str, rank: usize, layout: Permutation) -> ErrorKind {
    ErrorKind::BadOption(format!("{name:?} has {rank} axes, so {layout} is no layout of it"))
}

pub(crate) fn transpose_input(graph: &mut Graph, name: &str, layout: Permutation) -> Outcome {
    let index = find(graph, &graph.inputs, "input", name)?;
    if graph.sources().filter(|&source| source == name).count() > 1 {
        return Err(ErrorKind::BadOption(format!("input {name:?} has a default value")));
    }
    if graph.outputs.iter().any(|output| output.name() == name) {
        return Err(ErrorKind::BadOption(format!("input {name:?} is also an output")));
    }
    permute(&mut graph.inputs[index], layout)?;
    let inner = rename_inside(graph, name);
    graph.nodes.insert(0, Node::transpose(name, layout.inverse(), &inner));
    Ok(())
}

pub(crate) fn transpose_output(graph: &mut Graph, name: &str, layout: Permutation) -> Outcome {
    find(graph, &graph.outputs, "output", name)?;
    if graph.sources().any(|source| source == name) {
        return Err(ErrorKind::BadOption(format!(
            "output {name:?} is also an input or a constant"
        )));
    }
    let mut outputs = graph.outputs.iter_mut().filter(|output| output.name() == name);
    outputs.try_for_each(|output| permute(output, layout))?;
    let inner = rename_inside(graph, name);
    let written = graph.nodes.iter_mut().flat_map(|node| &mut node.outputs);
    written.filter(|output| *output == name).for_each(|output| output.clone_from(&inner));
    graph.nodes.push(Node::transpose(&inner, layout, name));
    Ok(())
}

fn find(graph: &Graph, values: &[Value], role: &str, name: &str) -> Outcome<usize> {
    values.iter().position(|value| value.name() == name).ok_or_else(|| {
        let is_weight =
            |name: &&str| graph.initializers.iter().any(|tensor| tensor.name() == *name);
        let names: Vec<_> =
            values.iter().map(Value::name).filter(|name| !is_weight(name)).collect();
        ErrorKind::BadOption(format!("there is no {role} {name:?}, only {names:?}"))
    })
}

fn permute(value: &mut Value, layout: Permutation) -> Outcome {
    let name = value.name().to_owned();
    if value.kind.tensor.is_none() {
        return Err(ErrorKind::BadOption(format!("{name:?} is not a tensor")));
    }
    if let Some(shape) = value.shape_mut() {
        let rank = shape.lengths.len();
        shape.lengths =
            layout.apply(&shape.lengths).map_err(|_| other_rank(&name, rank, layout))?;
    }
    Ok(())
}

/// Gives the tensor in its old layout a new name, for everything in the graph that reads it.
fn rename_inside(graph: &mut Graph, name: &str) -> String {
    let inner = Names::of(graph).fresh(&format!("{name}_inner"));
    graph.redirect(name, &inner);
    let described = graph.values.iter_mut().filter(|value| value.name() == name);
    described.for_each(|value| value.set_name(inner.clone()));
    inner
}
