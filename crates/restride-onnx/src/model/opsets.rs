//! The version of the standard operators that a model imports.

use std::ops::RangeInclusive;

use super::{Model, Node, Opset};
use crate::error::{ErrorKind, Outcome};

/// The opsets whose operators the rules were checked against.
const OPSETS: RangeInclusive<i64> = 9..=29;

/// What a model that imports no standard operators gets, if it gains some. Runtimes all have it.
const WIDESPREAD: i64 = 13;

impl Opset {
    pub(crate) fn of(domain: &str, version: i64) -> Self {
        Self { domain: Some(domain.into()), version: Some(version), ..Self::default() }
    }

    fn is_standard(&self) -> bool {
        matches!(self.domain(), "" | "ai.onnx")
    }
}

/// Of several imports, onnxruntime goes by the last.
fn standard(opsets: &[Opset]) -> Option<i64> {
    opsets.iter().rfind(|opset| opset.is_standard()).map(Opset::version)
}

impl Model {
    /// Imports the standard operators, so that the graph may gain some, unless it has them already.
    pub(crate) fn import_standard(&mut self) {
        let uses_them = self.graph.nested().any(|graph| graph.nodes.iter().any(Node::is_standard));
        if standard(&self.opsets).is_none() && !uses_them {
            // A model's imports must agree with those of its functions.
            let own = self.functions.iter().filter_map(|function| standard(&function.opsets)).max();
            self.opsets.push(Opset::of("", own.unwrap_or(WIDESPREAD)));
        }
    }

    /// The version of the main graph's standard operators. Each import of them is set to it, since
    /// readers differ on which of several counts.
    pub(crate) fn settle_opset(&mut self) -> Outcome<i64> {
        if !self.graph.nodes.iter().any(Node::is_standard) {
            // Nothing in such a graph depends on the version.
            return Ok(WIDESPREAD);
        }
        let version = standard(&self.opsets).ok_or_else(|| {
            ErrorKind::Malformed(
                "the model has standard operators, but imports no opset of them; \
                 add one to its opset_import"
                    .into(),
            )
        })?;
        if !OPSETS.contains(&version) {
            let (first, last) = OPSETS.into_inner();
            return Err(ErrorKind::Unsupported(format!(
                "opset {version} is not supported, only {first} to {last}; \
                 onnx.version_converter changes a model's opset"
            )));
        }
        let imports = self.opsets.iter_mut().filter(|opset| opset.is_standard());
        imports.for_each(|opset| opset.set_version(version));
        Ok(version)
    }
}
