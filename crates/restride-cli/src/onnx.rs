//! `restride onnx`.

use std::collections::HashSet;
use std::path::PathBuf;

use restride::Permutation;
use restride_onnx::{ErrorKind, Optimizer};

use crate::failure::{Failure, Result};
use crate::terminal::{self, escaped};
use crate::values;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  restride onnx model.onnx lean.onnx
  restride onnx model.onnx nhwc.onnx --channels-last --input-layout image=0,2,3,1")]
pub(crate) struct Onnx {
    /// The model to read
    #[arg(value_name = "IN", value_parser = values::file())]
    input: PathBuf,
    /// The model to write; external data goes to OUT.data
    #[arg(value_name = "OUT", value_parser = values::file())]
    output: PathBuf,
    /// Make convolutions and pools channels-last, as functions with standard bodies
    #[arg(long)]
    channels_last: bool,
    /// Change an input: with image=0,2,3,1 callers pass old.transpose(0,2,3,1)
    #[arg(long, value_name = "NAME=PERM", value_parser = layout)]
    input_layout: Vec<(String, Permutation)>,
    /// Change an output: with y=0,2,1 callers get old.transpose(0,2,1)
    #[arg(long, value_name = "NAME=PERM", value_parser = layout)]
    output_layout: Vec<(String, Permutation)>,
    /// Count bytes at this shape of an input of IN; dynamic axes stay dynamic
    #[arg(long, value_name = "NAME=SHAPE", value_parser = shape)]
    input_shape: Vec<(String, Vec<usize>)>,
    /// Print the report as JSON, for scripts
    #[arg(long)]
    json: bool,
    /// Replace OUT if it exists, and external data that only it reads
    #[arg(long)]
    force: bool,
}

impl Onnx {
    pub fn run(self) -> Result {
        let mut optimizer = Optimizer::new().channels_last(self.channels_last).force(self.force);
        for (name, layout) in once_each("--input-layout", self.input_layout)? {
            optimizer = optimizer.input_layout(name, layout);
        }
        for (name, layout) in once_each("--output-layout", self.output_layout)? {
            optimizer = optimizer.output_layout(name, layout);
        }
        for (name, shape) in once_each("--input-shape", self.input_shape)? {
            optimizer = optimizer.input_shape(name, shape);
        }
        let report = optimizer.optimize(&self.input, &self.output)?;
        if self.json {
            return terminal::print(terminal::escaped_json(&report.to_json()));
        }
        terminal::print(report.to_string().lines().map(escaped).collect::<Vec<_>>().join("\n"))
    }
}

impl From<restride_onnx::Error> for Failure {
    fn from(error: restride_onnx::Error) -> Self {
        match error.kind() {
            ErrorKind::Exists => Self::exists(error),
            _ => Self::failed(error),
        }
    }
}

fn once_each<T>(option: &str, given: Vec<(String, T)>) -> Result<Vec<(String, T)>> {
    let mut seen = HashSet::new();
    if let Some((name, _)) = given.iter().find(|(name, _)| !seen.insert(name)) {
        return Err(Failure::usage(format_args!("{option} is given twice for {name:?}")));
    }
    Ok(given)
}

/// A tensor's name may hold `=` itself.
fn named(text: &str) -> Result<(&str, &str), String> {
    text.rsplit_once('=').ok_or_else(|| "expected a tensor's name, '=' and a list".into())
}

fn layout(text: &str) -> Result<(String, Permutation), String> {
    let (name, axes) = named(text)?;
    let axes = values::list(axes, values::axis).map_err(|failure| failure.to_string())?;
    Ok((name.into(), Permutation::new(axes).map_err(|error| error.to_string())?))
}

fn shape(text: &str) -> Result<(String, Vec<usize>), String> {
    let (name, shape) = named(text)?;
    let lengths = values::list(shape, values::length);
    Ok((name.into(), lengths.map_err(|_| "expected a shape, such as 1,3,224,224")?))
}
