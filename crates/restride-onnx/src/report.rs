//! What an optimisation did, counted on the graphs themselves.

use std::collections::HashMap;
use std::fmt;

use serde_json::json;

use crate::family::Family;
use crate::infer::Facts;
use crate::model::Node;
use crate::rules;

/// The Transposes of a model's main graph, before and after. It prints as a table, which is for
/// people and may change.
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
    /// The nearest things before and after it that hold their layouts, in words that may change.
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
        let causes = Causes::of(facts);
        let remaining = transposes(facts).map(|(node, output)| Remaining {
            output: output.into(),
            perm: node.ints("perm").unwrap_or_default().into(),
            bytes: facts.bytes(output)[0],
            reason: format!(
                "after {}; before {}",
                causes.before(node.input(0).unwrap_or_default()).1,
                causes.after(output).1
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

/// Something that holds its layout.
#[derive(Clone, Copy)]
enum Cause<'a> {
    Input(&'a str),
    Output(&'a str),
    Node(&'a Node, &'static str),
    Nothing,
}

/// A cause, and how many nodes away it is.
type Found<'a> = (usize, Cause<'a>);

const NOT_FOUND: Found<'_> = (usize::MAX, Cause::Nothing);

/// The nearest cause before and after each tensor, found in one pass each way.
struct Causes<'a> {
    before: HashMap<&'a str, Found<'a>>,
    after: HashMap<&'a str, Found<'a>>,
}

impl<'a> Causes<'a> {
    fn of(facts: &Facts<'a>) -> Self {
        let results = facts.graph.results().map(|name| (name, (0, Cause::Output(name))));
        let mut causes = Self { before: HashMap::new(), after: results.collect() };
        let nodes = &facts.graph.nodes;
        let limits: Vec<_> = nodes.iter().map(|node| rules::limit(facts.site(node))).collect();
        let through = |index: usize, beyond: &mut dyn Iterator<Item = Found<'a>>| {
            if let Some(limit) = limits[index] {
                return (1, Cause::Node(&nodes[index], limit));
            }
            let (distance, cause) = beyond.min_by_key(|found| found.0).unwrap_or(NOT_FOUND);
            (distance.saturating_add(1), cause)
        };
        let has_layout = |name: &&str| {
            !facts.is_weight(name) && facts.shape(name).is_none_or(|shape| shape.len() > 1)
        };
        for (index, node) in nodes.iter().enumerate() {
            let found =
                through(index, &mut node.reads().filter(has_layout).map(|n| causes.before(n)));
            causes.before.extend(node.writes().map(|name| (name, found)));
        }
        for (index, node) in nodes.iter().enumerate().rev() {
            if !matches!(Family::of(node), Family::Shape | Family::Size) {
                let found = through(index, &mut node.writes().map(|name| causes.after(name)));
                for name in node.reads() {
                    if found.0 <= causes.after(name).0 {
                        causes.after.insert(name, found);
                    }
                }
            }
        }
        causes
    }

    fn before(&self, name: &'a str) -> Found<'a> {
        self.before.get(name).copied().unwrap_or((0, Cause::Input(name)))
    }

    fn after(&self, name: &str) -> Found<'a> {
        self.after.get(name).copied().unwrap_or(NOT_FOUND)
    }
}

impl fmt::Display for Cause<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(name) => write!(f, "the input {name:?}"),
            Self::Output(name) => write!(f, "the output {name:?}"),
            Self::Node(node, limit) => write!(f, "{}, which {limit}", node.label()),
            Self::Nothing => f.write_str("small tensors, where a copy costs least"),
        }
    }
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
