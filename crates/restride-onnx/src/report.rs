//! What an optimisation did, counted on the graphs themselves.

use std::collections::{HashSet, VecDeque};
use std::fmt;

use serde_json::json;

use crate::family::Family;
use crate::infer::Facts;
use crate::model::Node;
use crate::rules;

/// The Transposes of a model's main graph, before and after. It prints as a table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The model as it was read.
    pub before: Totals,
    /// The model as it was written.
    pub after: Totals,
    /// The Transposes that stay, in the order of the graph.
    pub remaining: Vec<Remaining>,
}

/// The size of a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// Nodes of every kind.
    pub nodes: usize,
    /// Transpose nodes.
    pub transposes: usize,
    /// The bytes that they write in one run, at the typical shapes.
    pub bytes: u64,
}

/// A Transpose that stays.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Remaining {
    /// The tensor that it writes.
    pub output: String,
    /// Its `perm`, which is empty if it reverses an unknown number of axes.
    pub perm: Vec<i64>,
    /// The bytes that it writes, at the typical shapes.
    pub bytes: u64,
    /// The nearest things before and after it that hold their layouts, in words.
    pub reason: String,
}

fn transposes<'a>(facts: &Facts<'a>) -> impl Iterator<Item = (&'a Node, &'a str)> {
    let nodes = facts.graph.nodes.iter().filter(|node| node.is("Transpose"));
    nodes.map(|node| (node, node.output(0).unwrap_or_default()))
}

impl Totals {
    pub(crate) fn of(facts: &Facts<'_>) -> Self {
        let bytes = transposes(facts).map(|(_, output)| facts.bytes(output)[0]);
        Self {
            nodes: facts.graph.nodes.len(),
            transposes: transposes(facts).count(),
            bytes: bytes.fold(0, u64::saturating_add),
        }
    }
}

impl Report {
    pub(crate) fn new(before: Totals, facts: &Facts<'_>) -> Self {
        let remaining = transposes(facts).map(|(node, output)| Remaining {
            output: output.into(),
            perm: node.ints("perm").unwrap_or_default().into(),
            bytes: facts.bytes(output)[0],
            reason: format!(
                "after {}; before {}",
                upstream(facts, node),
                downstream(facts, output)
            ),
        });
        Self { before, after: Totals::of(facts), remaining: remaining.collect() }
    }

    /// The report as one JSON object, whose keys are the names of the fields.
    pub fn to_json(&self) -> String {
        let [before, after] = [self.before, self.after].map(|totals| {
            json!({ "nodes": totals.nodes, "transposes": totals.transposes, "bytes": totals.bytes })
        });
        let remaining = self.remaining.iter().map(|Remaining { output, perm, bytes, reason }| {
            json!({ "output": output, "perm": perm, "bytes": bytes, "reason": reason })
        });
        json!({ "before": before, "after": after, "remaining": Vec::from_iter(remaining) })
            .to_string()
    }
}

fn limit(facts: &Facts<'_>, node: &Node) -> Option<String> {
    rules::limit(facts.site(node)).map(|limit| format!("{}, which {limit}", node.label()))
}

/// The first thing that `visit` finds, breadth first. It also lists where to look next.
fn nearest<'a>(
    start: &'a str,
    visit: impl Fn(&'a str, &mut Vec<&'a str>) -> Option<String>,
) -> String {
    let (mut seen, mut queue) = (HashSet::from([start]), VecDeque::from([start]));
    while let Some(name) = queue.pop_front() {
        let mut next = Vec::new();
        if let Some(found) = visit(name, &mut next) {
            return found;
        }
        queue.extend(next.into_iter().filter(|name| seen.insert(name)));
    }
    "small tensors, where a copy costs least".into()
}

fn upstream<'a>(facts: &'a Facts<'a>, transpose: &'a Node) -> String {
    nearest(transpose.input(0).unwrap_or_default(), |name, next| {
        let Some(node) = facts.writer(name) else { return Some(format!("the input {name:?}")) };
        let has_layout = |name: &&str| {
            facts.constant(name).is_none() && facts.shape(name).is_none_or(|shape| shape.len() > 1)
        };
        next.extend(node.reads().filter(has_layout));
        limit(facts, node)
    })
}

fn downstream<'a>(facts: &'a Facts<'a>, output: &'a str) -> String {
    nearest(output, |name, next| {
        if facts.graph.results().any(|result| result == name) {
            return Some(format!("the output {name:?}"));
        }
        let reads_data = |node: &&&Node| !matches!(Family::of(node), Family::Shape | Family::Size);
        facts.readers(name).iter().filter(reads_data).find_map(|node| {
            next.extend(node.writes());
            limit(facts, node)
        })
    })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kib = |bytes: u64| bytes as f64 / 1024.0;
        write!(f, "{:6} {:>8} {:>11} {:>12}", "", "nodes", "Transposes", "KiB moved")?;
        for (name, Totals { nodes, transposes, bytes }) in
            [("before", self.before), ("after", self.after)]
        {
            write!(f, "\n{name:6} {nodes:8} {transposes:11} {:12.1}", kib(bytes))?;
        }
        for Remaining { output, perm, bytes, reason } in &self.remaining {
            write!(f, "\n\n{output:?} stays: perm {perm:?}, {:.1} KiB\n  {reason}", kib(*bytes))?;
        }
        Ok(())
    }
}
