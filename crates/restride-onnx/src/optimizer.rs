//! The options, and the order of the passes.

use std::collections::BTreeMap;
use std::path::Path;

use restride::{Integer, Permutation};

use crate::error::{ErrorKind, Outcome, Result};
use crate::infer::{Channels, Facts, Setting, quantizes};
use crate::model::{Folder, Model, Output, graph};
use crate::report::{Report, Totals};
use crate::rewrite::{functions, fuse, interface, layouts};

/// How to optimise a model. By default its inputs and outputs stay as they are.
///
/// ```no_run
/// let report = restride_onnx::Optimizer::new()
///     .channels_last(true)
///     .input_layout("image", [0, 2, 3, 1])
///     .input_shape("image", [1, 3, 480, 640])
///     .optimize("model.onnx", "nhwc.onnx")?;
/// for transpose in &report.remaining {
///     println!("{} stays: {}", transpose.output, transpose.reason);
/// }
/// # Ok::<(), restride_onnx::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Optimizer {
    channels: Channels,
    input_layouts: Layouts,
    output_layouts: Layouts,
    input_shapes: BTreeMap<String, Vec<usize>>,
    force: bool,
}

/// New layouts by name. One that is no permutation is reported by [`Optimizer::optimize`].
type Layouts = BTreeMap<String, restride::Result<Permutation>>;

fn checked<'a>(role: &str, layouts: &'a Layouts) -> Outcome<Vec<(&'a str, Permutation)>> {
    let all = layouts.iter().map(|(name, layout)| match layout {
        Ok(layout) => Ok((name.as_str(), *layout)),
        Err(error) => Err(ErrorKind::BadOption(format!("the layout of {role} {name:?}: {error}"))),
    });
    all.collect()
}

impl Optimizer {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes convolutions and pools channels-last operators. They become model-local functions with
    /// standard bodies, which any runtime can run and an accelerator's compiler can match.
    pub fn channels_last(self, channels_last: bool) -> Self {
        Self { channels: if channels_last { Channels::Last } else { Channels::First }, ..self }
    }

    /// Changes the input of this name, so that callers pass `old.transpose(axes)`.
    pub fn input_layout(
        mut self,
        name: impl Into<String>,
        axes: impl IntoIterator<Item: Integer>,
    ) -> Self {
        self.input_layouts.insert(name.into(), Permutation::new(axes));
        self
    }

    /// Changes the output of this name, so that callers get `old.transpose(axes)`.
    pub fn output_layout(
        mut self,
        name: impl Into<String>,
        axes: impl IntoIterator<Item: Integer>,
    ) -> Self {
        self.output_layouts.insert(name.into(), Permutation::new(axes));
        self
    }

    /// A typical shape of an input of the original model, at which bytes are counted. Its dynamic
    /// axes stay dynamic.
    pub fn input_shape(mut self, name: impl Into<String>, shape: impl AsRef<[usize]>) -> Self {
        self.input_shapes.insert(name.into(), shape.as_ref().to_vec());
        self
    }

    /// Allows the output to replace a file.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Reads the model at `source`, and writes the optimised one at `destination`. External data
    /// goes beside it, into one file with `.data` added to the name, or `.1.data` and so on if that
    /// file is not the replaced model's alone.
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
        let (source, destination) = (source.as_ref(), destination.as_ref());
        if let Some(url) = [source, destination].into_iter().find(|it| restride_io::is_url(it)) {
            let reason = "a model must be a local file".to_owned();
            return Err(crate::ErrorKind::Unsupported(reason).at(&restride_io::shown(url)));
        }
        let (mut model, folder) = Model::load(source).map_err(|kind| kind.at(source))?;
        let output = Output::create(destination, &folder, self.force)?;
        let report = self.rewrite(&mut model, &folder).map_err(|kind| kind.at(source))?;
        output.write(model, &folder)?;
        Ok(report)
    }

    fn rewrite(&self, model: &mut Model, folder: &Folder) -> Outcome<Report> {
        let inputs = checked("input", &self.input_layouts)?;
        let outputs = checked("output", &self.output_layouts)?;
        let opset = model.settle_opset()?;
        if self.channels == Channels::Last {
            functions::allow(model);
        }
        let version = model.ir_version();
        let mut setting = Setting {
            opset,
            version,
            folder,
            shapes: self.input_shapes.clone(),
            channels: self.channels,
            functions_quantize: model.functions.iter().flat_map(|own| &own.nodes).any(quantizes),
        };
        if !inputs.is_empty() || !outputs.is_empty() {
            model.import_standard();
        }
        let graph = model.graph.mut_or_insert_default();
        graph::sort(graph)?;
        interface::check_shapes(graph, &setting.shapes)?;
        let before = {
            let facts = Facts::infer(graph, &setting);
            let mut layouts = inputs.iter().chain(&outputs);
            layouts.try_for_each(|&(name, layout)| interface::check_rank(&facts, name, layout))?;
            Totals::of(&facts)
        };
        let spare = graph::unread_initializers(graph);

        for (name, layout) in inputs {
            interface::transpose_input(graph, name, layout)?;
            if let Some(shape) = setting.shapes.get_mut(name) {
                *shape = layout.apply(shape).unwrap_or_default();
            }
        }
        for (name, layout) in outputs {
            interface::transpose_output(graph, name, layout)?;
        }
        // A new interface can bring a graph its first standard operators.
        setting.opset = model.settle_opset()?;
        let graph = model.graph.mut_or_insert_default();
        let edits = layouts::choose(&Facts::infer(graph, &setting))?;
        edits.apply(graph, version, &spare);

        let report = loop {
            let facts = Facts::infer(graph, &setting);
            let Some(edits) = fuse::pairs(&facts) else { break Report::new(before, &facts) };
            drop(facts);
            edits.apply(graph, version, &spare);
        };
        functions::define(model, setting.opset);
        Ok(report)
    }
}
