//! The options, and the order of the passes.

use std::collections::BTreeMap;
use std::path::Path;

use restride::Permutation;

use crate::error::{Outcome, Result};
use crate::infer::{Facts, Setting};
use crate::model::{Folder, Model, Output, graph};
use crate::report::{Report, Totals};
use crate::rewrite::{functions, fuse, interface, layouts};
use crate::rules::Channels;

/// How to optimise a model. By default its inputs and outputs stay as they are.
#[derive(Clone, Debug, Default)]
pub struct Optimizer {
    channels: Channels,
    input_layouts: BTreeMap<String, Permutation>,
    output_layouts: BTreeMap<String, Permutation>,
    input_shapes: BTreeMap<String, Vec<usize>>,
    force: bool,
}

impl Optimizer {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes convolutions and pools channels-last operators. They become model-local functions with
    /// standard bodies, which any runtime can run and an accelerator's compiler can match.
    pub fn channels_last(&mut self, channels_last: bool) -> &mut Self {
        self.channels = if channels_last { Channels::Last } else { Channels::First };
        self
    }

    /// Changes an input, so that callers pass `old.transpose(layout)`.
    pub fn input_layout(&mut self, name: impl Into<String>, layout: Permutation) -> &mut Self {
        self.input_layouts.insert(name.into(), layout);
        self
    }

    /// Changes an output, so that callers get `old.transpose(layout)`.
    pub fn output_layout(&mut self, name: impl Into<String>, layout: Permutation) -> &mut Self {
        self.output_layouts.insert(name.into(), layout);
        self
    }

    /// A typical shape of an input of the original model, at which bytes are counted. Its dynamic
    /// axes stay dynamic.
    pub fn input_shape(
        &mut self,
        name: impl Into<String>,
        shape: impl AsRef<[usize]>,
    ) -> &mut Self {
        self.input_shapes.insert(name.into(), shape.as_ref().to_vec());
        self
    }

    /// Allows the output to replace a file.
    pub fn force(&mut self, force: bool) -> &mut Self {
        self.force = force;
        self
    }

    /// Reads the model at `source`, and writes the optimised one at `destination`. External data
    /// goes beside it, into one file with `.data` added to the name.
    ///
    /// # Errors
    ///
    /// If the model is damaged, an option does not fit it, or a file cannot be read or written.
    /// There is then no output.
    pub fn optimize(
        &self,
        source: impl AsRef<Path>,
        destination: impl AsRef<Path>,
    ) -> Result<Report> {
        let source = source.as_ref();
        let (mut model, folder) = Model::load(source).map_err(|kind| kind.at(source))?;
        let output = Output::create(destination.as_ref(), &folder, self.force)?;
        let report = self.rewrite(&mut model, &folder).map_err(|kind| kind.at(source))?;
        output.write(model, &folder)?;
        Ok(report)
    }

    fn rewrite(&self, model: &mut Model, folder: &Folder) -> Outcome<Report> {
        let opset = model.opset()?;
        if self.channels == Channels::Last {
            functions::allow(model);
        }
        let version = model.ir_version();
        let mut setting = Setting { opset, version, folder, shapes: self.input_shapes.clone() };
        let graph = model.graph.mut_or_insert_default();
        graph::sort(graph)?;
        interface::check_shapes(graph, &setting.shapes)?;
        let before = {
            let facts = Facts::infer(graph, &setting);
            let mut layouts = self.input_layouts.iter().chain(&self.output_layouts);
            layouts.try_for_each(|(name, &layout)| interface::check_rank(&facts, name, layout))?;
            Totals::of(&facts)
        };
        let spare = graph::unread_initializers(graph);

        for (name, &layout) in &self.input_layouts {
            interface::transpose_input(graph, name, layout)?;
            if let Some(shape) = setting.shapes.get_mut(name) {
                *shape = layout.apply(shape).unwrap_or_default();
            }
        }
        for (name, &layout) in &self.output_layouts {
            interface::transpose_output(graph, name, layout)?;
        }
        let edits = layouts::choose(&Facts::infer(graph, &setting), self.channels)?;
        edits.apply(graph, version, &spare);

        let report = loop {
            let facts = Facts::infer(graph, &setting);
            let Some(edits) = fuse::pairs(&facts) else { break Report::new(before, &facts) };
            drop(facts);
            edits.apply(graph, version, &spare);
        };
        functions::define(model, opset);
        Ok(report)
    }
}
