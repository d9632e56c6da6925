//! Operators that treat every axis alike.

use super::{Port, Rule};
use crate::infer::{Place, Site};
use crate::model::Element;
use crate::order::{arranged, position};

pub(super) fn unary(site: Site<'_>) -> Option<Rule<'_>> {
    let mut rule = Rule::through(site)?;
    match site.op() {
        // In training, a seed fixes which positions are dropped.
        "Dropout" if site.node.input(2).is_some() && site.ints(Place::Input(2))? != [0] => {
            return None;
        }
        // From opset 19, an unknown type may be one that Cast takes and Transpose does not.
        "Cast" | "CastLike" if site.opset() >= 19 && site.element(0) == Element::UNKNOWN => {
            return None;
        }
        "CastLike" => rule.inputs.push(Port::Free),
        "DynamicQuantizeLinear" => rule.outputs.truncate(1),
        _ => {}
    }
    Some(rule)
}

/// The port of an input that broadcasts to `rank` axes.
fn operand(site: Site<'_>, input: usize, rank: usize) -> Option<Port> {
    let shape = site.shape(input)?;
    let first = rank.checked_sub(shape.len())?;
    let is_scalar = shape.iter().all(|dim| dim.is(1));
    Some(if is_scalar { Port::Free } else { Port::Broadcast((first..rank).collect()) })
}

pub(super) fn broadcast(site: Site<'_>) -> Option<Rule<'_>> {
    let rank = site.output_shape()?.len();
    let inputs = (0..site.node.inputs.len()).map(|input| operand(site, input, rank));
    Some(Rule::new(rank, inputs.collect::<Option<_>>()?, vec![Port::whole(rank)]))
}

pub(super) fn quantize(site: Site<'_>) -> Option<Rule<'_>> {
    // Either side may be of a type that no Transpose takes.
    if [site.element(0), site.facts.element(site.node.output(0)?)].contains(&Element::UNKNOWN) {
        return None;
    }
    let mut rule = Rule::through(site)?;
    if site.node.int("block_size", 0) != 0 {
        rule.inputs = vec![Port::whole(site.rank(0)?); 3];
    } else if site.opset() < 13 || site.shape(1)?.is_empty() || site.axis(1).is_none() {
        // There is one scale for the whole tensor.
        return site.shape(1)?.iter().all(|dim| dim.is(1)).then_some(rule);
    }
    let axis = site.axis(1)?;
    Some(rule.edited(move |editor| editor.move_axis(axis)))
}

pub(super) fn expand(site: Site<'_>) -> Option<Rule<'_>> {
    let (rank, place) = (site.output_shape()?.len(), Place::Input(1));
    let rule = Rule::new(rank, vec![operand(site, 0, rank)?], vec![Port::whole(rank)]);
    if site.count(place)? == rank {
        return Some(rule.edited(move |editor| editor.pick(place, editor.label.into_iter())));
    }
    let given = site.ints(place)?;
    let target = [vec![1; rank.checked_sub(given.len())?], given].concat();
    Some(rule.edited(move |editor| editor.set_ints(place, &arranged(editor.label, &target))))
}

pub(super) fn fill(site: Site<'_>) -> Option<Rule<'_>> {
    let rank = site.count(Place::Input(0))?;
    let rule = Rule::new(rank, Vec::new(), vec![Port::whole(rank)]);
    Some(rule.edited(|editor| editor.pick(Place::Input(0), editor.label.into_iter())))
}

/// Shape and Size read no element, so they never ask for a copy.
pub(super) fn measure(site: Site<'_>) -> Option<Rule<'_>> {
    let rule = Rule::new(1, vec![Port::Free], Vec::new());
    if site.op() == "Size" {
        return Some(rule);
    }
    let axes = site.measured()?;
    Some(rule.edited(move |editor| {
        let layout = editor.input_layout(0);
        editor.node.attributes.clear();
        let result = editor.divert("all");
        let picks = axes.clone().map(|axis| position(layout, axis)).collect();
        editor.finish().gather(&result.0, picks, &result.1);
        Ok(())
    }))
}
