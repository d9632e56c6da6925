//! `restride convert`.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use restride::Order;
use restride_io::{
    ArrayFile, Codec, Contents, ErrorKind, Format, IndexBudget, ReadOptions, SaveOptions,
    StoredArray,
};

use crate::failure::{Failure, Result};
use crate::input::Input;
use crate::selection::{self, Spared};
use crate::steps::{Selection, Steps};
use crate::values::Sides;
use crate::{progress, terminal, values};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  restride convert hwc.npy chw.npy --transpose 2,0,1 --cast float32 --affine 1/255:0
  restride convert probe.bin probe.npy --dtype int16 --shape -1,384 --transpose 1,0 --memory 512M
  restride convert in.safetensors out.safetensors --only '*.c_*.weight' --transpose 1,0
  restride convert in.zarr out.zarr --transpose 2,0,1 --chunks 1,512,512 --memory 512M")]
pub(crate) struct Convert {
    /// The file to read: .npy, .npz, .safetensors, raw data or a Zarr store
    #[arg(value_name = "IN", value_parser = values::file())]
    input: PathBuf,
    /// The file to write; its extension picks the format
    #[arg(value_name = "OUT", required_unless_present = "explain", value_parser = values::file())]
    output: Option<PathBuf>,
    /// The most memory to use: 512M [default: a quarter of what is free, up to 1G]
    #[arg(long, value_name = "BYTES", allow_hyphen_values = true, value_parser = values::memory)]
    memory: Option<usize>,
    /// Where to keep scratch files [default: beside the output]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    scratch: Option<PathBuf>,
    /// The most threads that copy [default: all cores; up to 4 without a Zarr codec]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = values::threads)]
    threads: Option<NonZero<usize>>,
    /// Print the plan and write nothing
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    steps: Steps,
    /// Take this one array out of the input, or name the one that is written
    #[arg(long, help_heading = MANY)]
    name: Option<String>,
    /// Replace an existing output, or with --name that one array in it
    #[arg(long, help_heading = OUTPUT)]
    force: bool,
    /// The format, whatever the extension: npy, npz, safetensors, raw or zarr
    #[arg(long, help_heading = OUTPUT)]
    format: Option<Format>,
    /// Row-major or column-major
    #[arg(long, help_heading = OUTPUT, value_name = "C|F", default_value = "C")]
    #[arg(value_parser = values::order)]
    order: Order,
    /// Compress all arrays of a .npz or a store [default for .npz: as in the input]
    #[arg(long, help_heading = OUTPUT, overrides_with = "no_compress")]
    compress: bool,
    /// Compress none of them
    #[arg(long, help_heading = OUTPUT)]
    no_compress: bool,
    /// The sides of a chunk; -1 is a whole axis [default: the input's, or up to 4 MiB]
    #[arg(long, help_heading = STORE, value_name = "SIDES", allow_hyphen_values = true)]
    #[arg(value_parser = values::sides)]
    chunks: Option<Sides>,
    /// Keep chunks together in files of these sides
    #[arg(long, help_heading = STORE, value_name = "SIDES", allow_hyphen_values = true)]
    #[arg(value_parser = values::sides)]
    shards: Option<Sides>,
    /// none, zstd[:LEVEL], gzip[:LEVEL] or blosc[:NAME][:LEVEL][:SHUFFLE] [default: the input's, or
    /// zstd]
    #[arg(long, help_heading = STORE, conflicts_with_all = ["compress", "no_compress"])]
    codec: Option<Codec>,
    #[command(flatten)]
    described: Input,
}

// Headings of the help.
pub(crate) const MANY: &str = "Files of many arrays";
const OUTPUT: &str = "Output";
const STORE: &str = "Zarr output";

impl Convert {
    pub fn run(self) -> Result {
        restride::with_threads(self.threads.map_or(0, NonZero::get), || self.convert())
    }

    fn convert(&self) -> Result {
        let mut selections = self.steps.parse()?;
        let asked = match (self.format, &self.output) {
            (None, Some(output)) => Some(Format::from_extension(output)?),
            (format, _) => format,
        };
        let for_store = self.chunks.is_some() || self.shards.is_some() || self.codec.is_some();
        if for_store && asked.is_some_and(|format| format != Format::Zarr) {
            return Err(Failure::usage("--chunks, --shards and --codec need a Zarr output"));
        }
        if self.compress && !matches!(asked, None | Some(Format::Npz | Format::Zarr)) {
            return Err(Failure::usage("--compress needs a .npz or Zarr output"));
        }
        let file = self.described.open(&self.input, self.memory)?;
        let format = asked.unwrap_or(match file.format() {
            own if for_store || own == Format::Zarr => Format::Zarr,
            own if self.name.is_none() && file.has_names() => own,
            _ => Format::Npy,
        });
        if self.name.is_some() && asked.is_some() && !format.has_names() && !file.has_names() {
            return Err(Failure::usage(
                "--name needs a .npz or .safetensors file or a Zarr group on one side",
            ));
        }
        if !format.has_names() {
            // This comes before any fault that the steps would find in the arrays.
            self.one_array(&file)?;
        }

        let reading = IndexBudget::new(self.read_options());
        let mut steps = selections.iter_mut().flat_map(|selection| &mut selection.steps);
        steps.try_for_each(|step| step.load(&reading))?;
        let (contents, spared) = self.contents(&file, &selections)?;
        // The views have what they need of the index files, and the rest is not in the budget.
        drop(selections);
        // The warning waits until the progress bar has gone.
        let (warn, warnings) = mpsc::channel();
        let options = self
            .options(&file, format)
            .on_left_out(move |what| _ = warn.send(format!("warning: {what}")));
        match &self.output {
            Some(output) if !self.explain => progress::save(options, contents, output)?,
            output => {
                let output = output.as_deref().unwrap_or(Path::new("OUT"));
                terminal::print(options.explain(contents, output)?)?;
            }
        }
        spared.notes().chain(warnings.try_iter()).for_each(|line| terminal::complain(&line));
        Ok(())
    }

    fn read_options(&self) -> ReadOptions {
        let mut options = ReadOptions::new();
        if let Some(bytes) = self.memory {
            options = options.memory(bytes);
        }
        if let Some(folder) = &self.scratch {
            options = options.scratch(folder);
        }
        options
    }

    fn options(&self, file: &ArrayFile, format: Format) -> SaveOptions {
        let mut options = SaveOptions::new().format(format).order(self.order).force(self.force);
        // An array that is taken out becomes a store of its own, unless there is a group to join.
        let is_group = |path: &PathBuf| ArrayFile::open(path).is_ok_and(|store| store.has_names());
        let keeps_name =
            || format != Format::Zarr || !file.has_names() || self.output.iter().any(is_group);
        if let Some(name) = self.name.as_deref().filter(|_| keeps_name()) {
            options =
                options.name(if format == Format::Zarr { name.trim_matches('/') } else { name });
        }
        if let Some(Sides(sides)) = &self.chunks {
            options = options.chunks(sides);
        }
        if let Some(Sides(sides)) = &self.shards {
            options = options.shards(sides);
        }
        if let Some(codec) = self.codec {
            options = options.codec(codec);
        }
        if self.compress || self.no_compress {
            options = options.compress(self.compress);
        }
        if let Some(bytes) = self.memory {
            options = options.memory(bytes);
        }
        if let Some(folder) = &self.scratch {
            options = options.scratch(folder);
        }
        options
    }

    fn one_array(&self, file: &ArrayFile) -> Result<StoredArray> {
        let name = self.name.as_deref().filter(|_| file.has_names());
        file.array(name).map_err(|error| match error.kind() {
            ErrorKind::NameNeeded(_) => Failure::from(error).hint("--name picks one"),
            _ => error.into(),
        })
    }

    fn contents(
        &self,
        file: &ArrayFile,
        selections: &[Selection<'_>],
    ) -> Result<(Contents<'static>, Spared)> {
        match selections {
            [only] if only.patterns.is_empty() && (self.name.is_some() || !file.has_names()) => {
                Ok((selection::one(file, &self.one_array(file)?, &only.steps)?, Spared::default()))
            }
            _ => selection::all(file, selections),
        }
    }
}
