//! The main pass: states the graph to the solver, and builds the graph that its answer describes.

use std::collections::{HashMap, HashSet};

use restride::Permutation;

use super::Editor;
use super::builder::{Builder, Edits};
use super::variants::Variants;
use crate::error::Outcome;
use crate::family::second_operand;
use crate::infer::Facts;
use crate::model::Node;
use crate::order::{identity, position};
use crate::rules::{Form, Port, Rule, layout_of, quantized};
use crate::solver::{Operator, Pin, Problem, Tensor};

pub(crate) fn choose<'a>(facts: &'a Facts<'a>) -> Outcome<Edits> {
    let (graph, variants) = (facts.graph, Variants::of(facts));
    let mut rules: Vec<_> = Rule::of_all(facts).into_iter().enumerate().collect();
    rules.retain(|(index, _)| !variants.absorbs(&graph.nodes[*index]));

    let mut statement = Statement::new(facts, &variants);
    rules.iter().for_each(|(index, rule)| statement.add_node(&graph.nodes[*index], rule));
    statement.add_interface();
    let labels = statement.problem.solve();
    let wanted = statement.wanted(&labels);

    let mut builder = Builder::new(facts, variants);
    for ((index, rule), label) in rules.iter().zip(labels) {
        build(&mut builder, *index, rule, label, &wanted)?;
    }
    let defined: HashSet<_> = graph.definitions().collect();
    graph
        .results()
        .filter(|name| defined.contains(name))
        .try_for_each(|name| builder.restore(name))?;
    Ok(builder.edits)
}

/// The graph as the solver sees it. Constants are left out, since any layout of them is free.
struct Statement<'s, 'a> {
    facts: &'a Facts<'a>,
    variants: &'s Variants<'a>,
    problem: Problem<'s>,
    roots: HashMap<&'a str, usize>,
}

impl<'s, 'a> Statement<'s, 'a> {
    fn new(facts: &'a Facts<'a>, variants: &'s Variants<'a>) -> Self {
        Self { facts, variants, problem: Problem::default(), roots: HashMap::new() }
    }

    fn pin(&mut self, name: &'a str, port: &Port) -> Option<Pin> {
        let facts = self.facts;
        let (root, view) = self.variants.view(facts, name);
        if matches!(port, Port::Free) || view.rank() < 2 || facts.constant(root).is_some() {
            return None;
        }
        let tensor = *self.roots.entry(root).or_insert_with(|| {
            self.problem.tensors.push(Tensor {
                bytes: facts.bytes(root),
                units: facts.units(root),
                joined: quantized::is_inner(facts, root),
            });
            self.problem.tensors.len() - 1
        });
        let frame = |axis| port.frames().map_or(0, |frames| frames[axis]);
        Some(Pin { tensor, axes: view.into_iter().zip((0..view.rank()).map(frame)).collect() })
    }

    fn add_node(&mut self, node: &'a Node, rule: &'s Rule<'a>) {
        let inputs =
            (0..node.inputs.len()).filter_map(|at| Some((node.input(at)?, rule.input(at))));
        let outputs =
            (0..node.outputs.len()).filter_map(|at| Some((node.output(at)?, rule.output(at))));
        let captures = node.captures().into_iter().map(|name| (name, &Port::Fixed));
        let ports = inputs.chain(outputs).chain(captures);
        let pins = ports.filter_map(|(name, port)| self.pin(name, port)).collect();
        let (price, hint) = (Box::new(&rule.price), Box::new(&rule.hint));
        self.problem.operators.push(Operator { start: rule.start, pins, price, hint });
    }

    fn add_interface(&mut self) {
        let names = self.facts.graph.sources().chain(self.facts.graph.results());
        let pins = names.filter_map(|name| self.pin(name, &Port::Fixed)).collect();
        let (price, hint) = (Box::new(|_| Some(0)), Box::new(|_| Vec::new()));
        self.problem.operators.push(Operator { start: identity(1), pins, price, hint });
    }

    /// The variants that the new graph will have.
    fn wanted(self, labels: &[Permutation]) -> Wanted<'a> {
        let names: HashMap<_, _> =
            self.roots.into_iter().map(|(name, index)| (index, name)).collect();
        let mut wanted = Wanted::new();
        for (operator, &label) in self.problem.operators.iter().zip(labels) {
            wanted.extend(operator.pins.iter().map(|pin| (names[&pin.tensor], pin.layout(label))));
        }
        wanted
    }
}

type Wanted<'a> = HashSet<(&'a str, Permutation)>;

/// Adds the node at `index` of the old graph, with its frame in the order `label`.
fn build<'a>(
    builder: &mut Builder<'a>,
    index: usize,
    rule: &Rule<'a>,
    label: Permutation,
    wanted: &Wanted<'a>,
) -> Outcome {
    let facts = builder.facts;
    let old = &facts.graph.nodes[index];
    old.captures().into_iter().try_for_each(|name| builder.restore(name))?;
    let layout = |builder: &Builder<'a>, name: &'a str, port: &Port| {
        let view = builder.variants.view(facts, name);
        match port {
            Port::Axes(frames) | Port::Broadcast(frames) if frames.len() > 1 => {
                layout_of(frames, label)
            }
            Port::Free if !wanted.contains(&view) => builder.written_layout(name),
            _ => identity(view.1.rank()),
        }
    };

    let digits = builder.digits_for(old);
    let (mut inputs, mut input_layouts) = (old.inputs.clone(), Vec::new());
    for (at, name) in old.inputs.iter().enumerate() {
        let port = if name.is_empty() { &Port::Fixed } else { rule.input(at) };
        input_layouts.push(layout(builder, name, port));
        inputs[at] = match &digits {
            _ if name.is_empty() => continue,
            Some((digits, Form::Merged(_))) if at == second_operand(old) => {
                builder.reordered(name, input_layouts[at], digits.clone())?
            }
            _ => builder.fetch(name, input_layouts[at], &gaps(port, label))?,
        };
    }
    if let Some((sum, form)) = rule.sum.as_ref().and_then(|sum| Some((sum, sum.form(label)?))) {
        builder.reorder(sum, form);
        if let (Form::Widened(_), Some(conv)) = (form, sum.widened_user()) {
            builder.bypass(&conv.inputs[0], inputs.swap_remove(0));
            return Ok(());
        }
    }
    let inputs = builder.shortcut(old).unwrap_or(inputs);
    let (mut outputs, mut output_layout) = (old.outputs.clone(), identity(0));
    for (at, name) in old.outputs.iter().enumerate().rev().filter(|(_, name)| !name.is_empty()) {
        output_layout = layout(builder, name, rule.output(at));
        outputs[at] = builder.define(name, output_layout);
    }

    let as_it_was = label.is_identity() && input_layouts.iter().all(Permutation::is_identity);
    if as_it_was && inputs == old.inputs && outputs == old.outputs {
        builder.keep(index);
        return Ok(());
    }
    let (node, old) = (Node { inputs, outputs, ..old.clone() }, facts.site(old));
    let mut editor =
        Editor { builder, node, label, old, input_layouts, output_layout, finished: false };
    if let Some((digits, Form::Widened(_))) = &digits {
        editor.widen(digits)?;
    } else if !as_it_was {
        (rule.edit)(&mut editor)?;
    }
    editor.finish();
    Ok(())
}

/// Where an operand of lower rank needs new axes of length 1 to broadcast as it did.
fn gaps(port: &Port, label: Permutation) -> Vec<usize> {
    let Port::Broadcast(frames) = port else { return Vec::new() };
    let first = frames.iter().map(|&frame| position(label, frame)).min().unwrap_or(0);
    let rest = label.into_iter().skip(first).enumerate();
    rest.filter(|(_, frame)| !frames.contains(frame)).map(|(at, _)| at).collect()
}
