//! The shapes of operators that have no layout rule. The rules of the nodes after them need ranks.

use super::dim::ANY_LENGTH;
use super::{Dim, Site, guessed_shape};
use crate::model::{Element, Length, Value};
use crate::order::axis_in;

pub(super) fn element(site: Site<'_>, output: usize) -> Element {
    match site.op() {
        "OneHot" => site.element(2),
        "NonMaxSuppression" => Element::INT64,
        "If" | "Loop" | "Scan" => declared(site, output)
            .next()
            .map_or(Element::UNKNOWN, |value| Element(value.kind.tensor.element())),
        _ => site.element(0),
    }
}

pub(super) fn shape(site: Site<'_>, output: usize) -> Option<Vec<Dim>> {
    let (node, name) = (site.node, site.node.output(output)?);
    let unknown = |axis: usize| Dim::symbol((name, axis), ANY_LENGTH);
    Some(match site.op() {
        "Einsum" => einsum(site)?,
        "GridSample" => {
            let (_, spatial) = site.shape(1)?.get(1..)?.split_last()?;
            [site.shape(0)?.get(..2)?, spatial].concat()
        }
        "RoiAlign" => {
            let [height, width] = ["output_height", "output_width"].map(|name| node.int(name, 1));
            let (regions, channels) = (site.shape(1)?.first()?, site.shape(0)?.get(1)?);
            vec![regions.clone(), channels.clone(), height.into(), width.into()]
        }
        "OneHot" => {
            let mut shape = site.shape(0)?.to_vec();
            let axis = axis_in(node.int("axis", -1), shape.len() + 1)?;
            let depth = site.values(1).and_then(<[_]>::first).filter(|depth| depth.is_length());
            shape.insert(axis, depth.cloned().unwrap_or_else(|| unknown(axis)));
            shape
        }
        "NonMaxSuppression" => vec![unknown(0), 3.into()],
        _ => guessed_shape(name, &declared_lengths(site, output)?),
    })
}

/// What each subgraph says of the result that becomes this output.
fn declared(site: Site<'_>, output: usize) -> impl Iterator<Item = &Value> {
    // A Loop's body gives its condition first.
    let index = output + usize::from(site.op() == "Loop");
    site.node.subgraphs().filter_map(move |graph| graph.outputs.get(index))
}

fn declared_lengths(site: Site<'_>, output: usize) -> Option<Vec<Length>> {
    let mut all = declared(site, output).map(Value::lengths);
    // Some tools write an empty shape where they mean an unknown one.
    let lengths = all.next()?.filter(|lengths| !lengths.is_empty())?;
    all.try_for_each(|other| (other?.len() == lengths.len()).then_some(()))?;
    let inputs = site.node.inputs.len();
    let (first, states) = match site.op() {
        "Loop" => (2, inputs.checked_sub(2)?),
        "Scan" => (0, inputs.checked_sub(site.node.int("num_scan_inputs", 0).try_into().ok()?)?),
        _ => return Some(lengths.into()),
    };
    // A state may be left as it came. The other outputs stack a result of each step.
    match output < states {
        true => (site.rank(first + output)? == lengths.len()).then(|| lengths.into()),
        false => Some([&[Length::default()], lengths].concat()),
    }
}

/// Only for an equation that spells out its result, and has no ellipsis.
fn einsum(site: Site<'_>) -> Option<Vec<Dim>> {
    let equation = site.node.text("equation").filter(|text| !text.contains('.'))?.replace(' ', "");
    let (terms, result) = equation.split_once("->")?;
    let length = |letter: char| {
        let mut length = Dim::from(1);
        for (input, term) in terms.split(',').enumerate() {
            if let Some(axis) = term.find(letter) {
                length = length.broadcast(site.shape(input)?.get(axis)?);
            }
        }
        Some(length)
    };
    result.chars().map(length).collect()
}
