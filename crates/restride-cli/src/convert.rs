//! `restride convert`.

use std::collections::{BTreeSet, HashMap};
use std::num::NonZero;
use std::path::{Path, PathBuf};

use restride::{DType, Order};
use restride_io::{
    ArrayFile, Codec, Contents, ErrorKind, FileView, Format, ReadOptions, SaveOptions, StoredArray,
};

use crate::failure::{Failure, Result};
use crate::input::Input;
use crate::steps::{Step, Steps};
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
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The file to write; its extension picks the format
    #[arg(value_name = "OUT", required_unless_present = "explain")]
    output: Option<PathBuf>,
    /// Apply the steps to the arrays that match, and copy the others as they are; can repeat
    #[arg(long, value_name = "GLOB", conflicts_with = "name")]
    only: Vec<String>,
    /// Take this one array out of a file of many, or name the one that is written into such a file
    #[arg(long)]
    name: Option<String>,
    /// The output's order: row-major or column-major
    #[arg(long, value_name = "C|F", default_value = "C", value_parser = values::order)]
    order: Order,
    /// The output's format, whatever its extension: npy, npz, safetensors, raw or zarr
    #[arg(long)]
    format: Option<Format>,
    /// Deflate the arrays of a .npz output [default: those that were deflated]
    #[arg(long, overrides_with = "no_compress")]
    compress: bool,
    /// Deflate none of them
    #[arg(long)]
    no_compress: bool,
    /// The chunks of a Zarr output; -1 is a whole axis [default: the input's, or up to 4 MiB]
    #[arg(long, value_name = "SIDES", allow_hyphen_values = true, value_parser = values::sides)]
    chunks: Option<Sides>,
    /// Keep a Zarr output's chunks together in files of these sides
    #[arg(long, value_name = "SIDES", allow_hyphen_values = true, value_parser = values::sides)]
    shards: Option<Sides>,
    /// A Zarr output's compression: none, zstd[:LEVEL], gzip[:LEVEL] or blosc[:NAME][:LEVEL]
    /// [default: the input's, or zstd]
    #[arg(long, conflicts_with_all = ["compress", "no_compress"])]
    codec: Option<Codec>,
    /// The most memory to use, such as 512M [default: from the machine's and the cgroup's limits]
    #[arg(long, value_name = "BYTES", allow_hyphen_values = true, value_parser = values::memory)]
    memory: Option<usize>,
    /// Where to keep scratch files [default: beside the output]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    scratch: Option<PathBuf>,
    /// The most threads to copy on [default: all cores; up to 4 without a Zarr codec]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = values::threads)]
    threads: Option<NonZero<usize>>,
    /// Print the plan and write nothing
    #[arg(long)]
    explain: bool,
    /// Replace an existing output
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    steps: Steps,
    #[command(flatten)]
    described: Input,
}

impl Convert {
    pub fn run(self) -> Result {
        restride::with_threads(self.threads.map_or(0, NonZero::get), || self.convert())
    }

    fn convert(&self) -> Result {
        let mut steps = self.steps.parse()?;
        let asked = match (self.format, &self.output) {
            (None, Some(output)) => Some(Format::from_extension(output)?),
            (format, _) => format,
        };
        let for_store = self.chunks.is_some() || self.shards.is_some() || self.codec.is_some();
        if for_store && asked.is_some_and(|format| format != Format::Zarr) {
            return Err(Failure::usage("--chunks, --shards and --codec need a Zarr output"));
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

        let reading = self.read_options();
        steps.iter_mut().try_for_each(|step| step.load(&reading))?;
        let contents = self.contents(&file, &steps)?;
        // The views have what they need of the index files, and the rest is not in the budget.
        drop(steps);
        let options = self.options(&file, format);
        match &self.output {
            Some(output) if !self.explain => progress::save(options, contents, output)?,
            output => {
                let output = output.as_deref().unwrap_or(Path::new("OUT"));
                terminal::print(options.explain(contents, output)?)?;
            }
        }
        if let Some(what) = left_out(&file, format, self.name.as_deref()) {
            terminal::complain(&format!("warning: .{} has no place for {what}", format.name()));
        }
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

    fn contents(&self, file: &ArrayFile, steps: &[Step<'_>]) -> Result<Contents<'static>> {
        // Elements of less than a byte, and Zarr's strings, have no view. They need none if there
        // are no steps.
        let copies_any = matches!(file.format(), Format::Safetensors | Format::Zarr);
        let stays =
            |array: &StoredArray| copies_any && array.descr().dtype().is_none() && steps.is_empty();
        let mut viewer = Viewer { steps, with_tables: HashMap::new() };
        let selected = match &self.only[..] {
            [] if self.name.is_some() || !file.has_names() => {
                let array = self.one_array(file)?;
                return Ok(if stays(&array) {
                    (&array).into()
                } else {
                    (&viewer.view(&array)?).into()
                });
            }
            [] => file.arrays().iter().collect(),
            patterns => file.matching(patterns)?,
        };
        let mut contents = Contents::from(file);
        for array in selected.into_iter().filter(|array| !stays(array)) {
            let view = viewer.view(array).map_err(|failure| match file.arrays().len() {
                1 => failure,
                _ => failure.hint("--only picks the arrays for the steps"),
            })?;
            contents.insert(array.name().unwrap_or_default(), &view);
        }
        Ok(contents)
    }
}

/// Applies the steps to one array after another.
struct Viewer<'a> {
    steps: &'a [Step<'a>],
    /// A step may make a table of its own for an array, so arrays that are alike share a chain.
    with_tables: HashMap<Likeness, FileView>,
}

type Likeness = (DType, Vec<usize>, Order, Option<Vec<Option<String>>>);

impl Viewer<'_> {
    fn view(&mut self, array: &StoredArray) -> Result<FileView> {
        let view = array.view()?;
        let kind = (view.dtype(), array.shape().to_vec(), array.order(), view.dimension_names());
        if let Some(alike) = self.with_tables.get(&kind) {
            let names = alike.dimension_names().unwrap_or_else(|| vec![None; alike.shape().len()]);
            return Ok(view.with_chain(alike.chain().clone())?.with_dimension_names(names)?);
        }
        let apply = |chain| self.steps.iter().try_fold(chain, |chain, step| step.apply(chain));
        let view = view.steps(apply).map_err(|failure| match array.name() {
            Some(name) => failure.within(format_args!("array {name:?}")),
            None => failure,
        })?;
        if view.chain().table_bytes() > 0 {
            self.with_tables.insert(kind, view.clone());
        }
        Ok(view)
    }
}

/// What a file has beside its arrays, if another format cannot keep it.
fn left_out(file: &ArrayFile, format: Format, name: Option<&str>) -> Option<String> {
    const SHOWN: usize = 3;
    let (what, names): (_, Vec<String>) = match file.format() {
        same if same == format || name.is_some() && file.has_names() => return None,
        Format::Npz => {
            ("members that are not arrays", file.other_members().map(str::to_owned).collect())
        }
        Format::Zarr => {
            let all = file
                .attributes()
                .into_iter()
                .chain(file.arrays().iter().filter_map(StoredArray::attributes));
            let objects =
                all.filter_map(|text| serde_json::from_str::<serde_json::Map<_, _>>(text).ok());
            let mut keys: BTreeSet<String> = objects.flatten().map(|(key, _)| key).collect();
            keys.retain(|key| format != Format::Safetensors || !file.metadata().contains_key(key));
            ("attributes", keys.into_iter().collect())
        }
        _ if format == Format::Zarr => return None,
        _ => ("metadata", file.metadata().keys().cloned().collect()),
    };
    let quoted = names.iter().take(SHOWN).map(|name| format!("{:?}", format!("{name:.80}")));
    let more = match names.len() {
        0 => return None,
        1..=SHOWN => String::new(),
        count => format!(" and {} more", count - SHOWN),
    };
    Some(format!("{what}; left out: {}{more}", quoted.collect::<Vec<_>>().join(", ")))
}
