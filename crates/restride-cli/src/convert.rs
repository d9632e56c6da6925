//! `restride convert`.

use std::collections::HashSet;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use restride::Order;
use restride_io::{
    ArrayFile, Codec, Contents, ErrorKind, Format, IndexBudget, OpenOptions, ReadOptions,
    SaveOptions, StoredArray, shown,
};

use crate::failure::{Failure, Result, SPLIT_VALUE};
use crate::input::Input;
use crate::names::Names;
use crate::selection::{self, Notes};
use crate::sources::Sources;
use crate::steps::{Join, MANY, Selection, Steps};
use crate::values::{Dims, Sides};
use crate::{progress, terminal, values};

#[derive(clap::Args)]
#[command(
    override_usage = "restride convert IN... OUT [--concatenate AXIS | --stack AXIS] [STEPS] [OPTIONS]"
)]
#[command(after_help = "Examples:
  restride convert hwc.npy chw.npy --transpose 2,0,1 --cast float32 --affine 1/255:0
  restride convert probe.bin probe.npy --dtype int16 --shape -1,384 --transpose 1,0 --memory 512M
  restride convert day*.npy year.npy --stack 0 --pad 0:0,8:8,8:8 --pad-mode edge
  restride convert in.safetensors out.safetensors --only '*.c_*.weight' --transpose 1,0
  restride convert model/ half/ --cast bfloat16 --rename 'transformer.*=model.*' --max-shard-size 5GB
  restride convert in.zarr out.zarr --transpose 2,0,1 --chunks 1,512,512 --memory 512M
  restride convert s3://bucket/era.zarr series.zarr --index lon=10:50 --chunks time=-1,lat=32,lon=32")]
pub(crate) struct Convert {
    /// The files to read (.npy, .npz, .safetensors, checkpoint folders, raw data or Zarr stores), and then the file to
    /// write, whose extension picks the format
    #[arg(value_name = "IN... OUT", required = true, value_parser = values::file())]
    paths: Vec<PathBuf>,
    /// The most memory to use: 512M [default: a quarter of what is free, up to 1G]
    #[arg(long, value_name = "BYTES", allow_hyphen_values = true, value_parser = values::memory)]
    memory: Option<usize>,
    /// Where to keep scratch files [default: beside the output]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    scratch: Option<PathBuf>,
    /// The most threads that copy [default: all cores; up to 4 without a Zarr codec]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = values::threads)]
    threads: Option<NonZero<usize>>,
    /// Name the axes of the input, for the steps and a Zarr output: time,y,x
    #[arg(long, value_name = "NAMES", value_parser = values::dims)]
    dims: Option<Dims>,
    /// Print the plan and write nothing
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    steps: Steps,
    /// Take this one array out of the input, or name the one that is written
    #[arg(long, help_heading = MANY)]
    name: Option<String>,
    #[command(flatten)]
    names: Names,
    /// Replace an existing output, or with --name that one array in it
    #[arg(long, help_heading = OUTPUT)]
    force: bool,
    /// The format, whatever the extension: npy, npz, safetensors, raw or zarr
    #[arg(long, help_heading = OUTPUT)]
    format: Option<Format>,
    /// Make OUT a folder of .safetensors shards of at most this size, with their index: 5GB
    #[arg(long, help_heading = OUTPUT, value_name = "BYTES", allow_hyphen_values = true)]
    #[arg(value_parser = values::memory)]
    max_shard_size: Option<usize>,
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
    /// The sides of a chunk, as 1,512,512 or time=-1,y=32; -1 is a whole axis [default: the input's, or up to 4 MiB]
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
    /// The version of Zarr [default: 3, unless the input or the group around the output needs 2]
    #[arg(long, help_heading = STORE, value_name = "2|3", value_parser = clap::value_parser!(u8).range(2..=3))]
    zarr_format: Option<u8>,
    #[command(flatten)]
    described: Input,
}

// Headings of the help.

const OUTPUT: &str = "Output";
const STORE: &str = "Zarr output";

impl Convert {
    pub fn run(self) -> Result {
        restride::with_threads(self.threads.map_or(0, NonZero::get), || self.convert())
    }

    /// The inputs and the output, which only `--explain` of one input can do without.
    fn split_paths(&self, joins: bool) -> Result<(&[PathBuf], Option<&Path>)> {
        match &self.paths[..] {
            [_] if self.explain && !joins => Ok((&self.paths, None)),
            [inputs @ .., output] if inputs.len() == 1 || joins && !inputs.is_empty() => {
                Ok((inputs, Some(output)))
            }
            [_, _, stray, ..] => Err(Failure::usage(format_args!(
                "unexpected argument '{}': several inputs need --concatenate or --stack; {SPLIT_VALUE}",
                shown(stray).display()
            ))),
            _ => Err(Failure::usage("<OUT>, the file to write, was not provided (see --help)")),
        }
    }

    fn convert(&self) -> Result {
        let (mut selections, join) = (self.steps.parse()?, self.steps.join()?);
        let (inputs, output) = self.split_paths(join.is_some())?;
        let asked = match (self.format, output) {
            (asked, Some(output)) => {
                Some(Format::of_output(output, asked, self.max_shard_size.is_some())?)
            }
            (format, _) => format,
        };
        let for_store = self.chunks.is_some()
            || self.shards.is_some()
            || self.codec.is_some()
            || self.zarr_format.is_some();
        if for_store && asked.is_some_and(|format| format != Format::Zarr) {
            return Err(Failure::usage(
                "--chunks, --shards, --codec and --zarr-format need a Zarr output",
            ));
        }
        if self.max_shard_size.is_some() && asked != Some(Format::Safetensors) {
            return Err(Failure::usage("--max-shard-size needs a .safetensors output"));
        }
        if self.compress && !matches!(asked, None | Some(Format::Npz | Format::Zarr)) {
            return Err(Failure::usage("--compress needs a .npz or Zarr output"));
        }
        if let Some(output) = output.filter(|path| {
            let is_taken = path.exists() && self.max_shard_size.is_none();
            inputs.len() > 1 && !self.force && self.name.is_none() && !self.explain && is_taken
        }) {
            // A glob without an output after it makes its last file the output.
            let failure = Failure::failed(format_args!("{}: the file exists", output.display()));
            return Err(failure.hint(
                "if it is an input, name an output after it, and if not, --force replaces it",
            ));
        }
        let files = inputs.iter().map(|path| self.described.open(path, self.memory));
        let dims = self.dims.clone().map(|Dims(names)| names);
        let sources = Sources { files: files.collect::<Result<_>>()?, join, dims };
        sources.check_dims()?;
        let file = sources.first();
        let format = asked.unwrap_or(match file.format() {
            own if for_store || own == Format::Zarr => Format::Zarr,
            own if self.name.is_none() && file.has_names() => own,
            _ => Format::Npy,
        });
        if self.name.is_some()
            && asked.is_some()
            && !format.has_names()
            && !sources.files.iter().any(ArrayFile::has_names)
        {
            return Err(Failure::usage(
                "--name needs a .npz or .safetensors file or a Zarr group on one side",
            ));
        }
        if !format.has_names() {
            // This comes before any fault that the steps would find in the arrays.
            self.one_array(file)?;
        }

        let (reading, opening) = (IndexBudget::new(self.read_options()), self.described.opening()?);
        let mut steps = selections.iter_mut().flat_map(|selection| &mut selection.steps);
        steps.try_for_each(|step| step.load(&reading, &opening))?;
        let excluded = self.names.excluded(&sources.files)?;
        let (mut contents, mut notes) = self.contents(&sources, &selections, &excluded, format)?;
        let is_many = self.name.is_none() && file.arrays().len() > 1;
        if is_many && inputs.len() == 1 && matches!(sources.join, Some(Join::Concatenate(_))) {
            notes.add("--concatenate joins files, and there is one; join its arrays in Python");
        }
        if is_many
            && !for_store
            && selections.iter().all(|it| it.steps.is_empty() && !it.patterns.is_empty())
            && !selections.is_empty()
            && sources.join.is_none()
        {
            notes.add(
                "--only selects for steps, and all arrays are copied; --exclude leaves some out",
            );
        }
        let (known, mut steps) =
            (sources.all_names(), selections.iter().flat_map(|own| &own.steps));
        steps.try_for_each(|step| step.check_met(&known))?;
        self.names.apply(&mut contents, &excluded)?;
        // The views have what they need of the index files, and the rest is not in the budget.
        drop(selections);
        // The warning waits until the progress bar has gone.
        let (warn, warnings) = mpsc::channel();
        let options = self
            .options(file, output, format)?
            .on_left_out(move |what| _ = warn.send(format!("warning: {what}")));
        match output {
            Some(output) if !self.explain => progress::save(options, contents, output)?,
            output => {
                let output = output.unwrap_or(Path::new("OUT"));
                terminal::print(options.explain(contents, output)?)?;
            }
        }
        notes.lines().chain(warnings.try_iter()).for_each(|line| terminal::complain(&line));
        sources.warning().into_iter().for_each(terminal::complain);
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

    fn options(
        &self,
        file: &ArrayFile,
        output: Option<&Path>,
        format: Format,
    ) -> Result<SaveOptions> {
        let storage = self.described.storage()?;
        let mut options = SaveOptions::new()
            .format(format)
            .order(self.order)
            .force(self.force)
            .storage(storage.clone());
        // An array that is taken out becomes a store of its own, unless there is a group to join.
        let is_group = |path: &Path| {
            OpenOptions::new()
                .storage(storage.clone())
                .open(path)
                .is_ok_and(|store| store.has_names())
        };
        let keeps_name =
            || format != Format::Zarr || !file.has_names() || output.is_some_and(is_group);
        if let Some(name) = self.name.as_deref().filter(|_| keeps_name()) {
            options =
                options.name(if format == Format::Zarr { name.trim_matches('/') } else { name });
        }
        options = match self.chunks.clone() {
            Some(Sides::InOrder(sides)) => options.chunks(sides),
            Some(Sides::ByName(sides)) => options.chunks_by_name(sides),
            None => options,
        };
        options = match self.shards.clone() {
            Some(Sides::InOrder(sides)) => options.shards(sides),
            Some(Sides::ByName(sides)) => options.shards_by_name(sides),
            None => options,
        };
        if let Some(version) = self.zarr_format {
            options = options.zarr_format(version);
        }
        if let Some(bytes) = self.max_shard_size {
            options = options.max_shard_size(bytes as u64);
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
        Ok(options)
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
        sources: &Sources,
        selections: &[Selection<'_>],
        excluded: &HashSet<&str>,
        format: Format,
    ) -> Result<(Contents<'static>, Notes)> {
        let is_lone = self.name.is_some()
            || !sources.have_names()
            || sources.join.is_some() && !format.has_names();
        match selections {
            [only] if only.patterns.is_empty() && is_lone => {
                let parts: Vec<_> =
                    sources.files.iter().map(|file| self.one_array(file)).collect::<Result<_>>()?;
                Ok((selection::one(sources, &parts, &only.steps)?, Notes::default()))
            }
            _ => selection::all(sources, selections, excluded),
        }
    }
}
