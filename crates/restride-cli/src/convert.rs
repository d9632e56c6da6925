//! `restride convert`.

use std::collections::HashMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use restride::{Chain, DType, Order};
use restride_io::{
    ArrayFile, Contents, ErrorKind, FileView, Format, ReadOptions, SaveOptions, StoredArray,
};

use crate::failure::{Failure, Result};
use crate::input::Input;
use crate::steps::{Step, Steps};
use crate::{progress, terminal, values};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  restride convert hwc.npy chw.npy --transpose 2,0,1 --cast float32 --affine 1/255:0
  restride convert probe.bin probe.npy --dtype int16 --shape -1,384 --transpose 1,0 --memory 512M
  restride convert in.safetensors out.safetensors --only '*.c_*.weight' --transpose 1,0")]
pub(crate) struct Convert {
    /// The file to read: .npy, .npz, .safetensors or raw data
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
    /// The output's format, whatever its extension: npy, npz, safetensors or raw
    #[arg(long, value_parser = values::format)]
    format: Option<Format>,
    /// Deflate the arrays of a .npz output [default: those that were deflated]
    #[arg(long, overrides_with = "no_compress")]
    compress: bool,
    /// Deflate none of them
    #[arg(long)]
    no_compress: bool,
    /// The most memory to use, such as 512M [default: from the machine's and the cgroup's limits]
    #[arg(long, value_name = "BYTES", allow_hyphen_values = true, value_parser = values::memory)]
    memory: Option<usize>,
    /// Where to keep scratch files [default: beside the output]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    scratch: Option<PathBuf>,
    /// The most threads to copy on [default: all cores, up to 4]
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
        let file = self.described.open(&self.input, self.memory)?;
        let one_array = self.name.is_some() || !file.format().has_names();
        let format = asked.unwrap_or(if one_array { Format::Npy } else { file.format() });
        if self.name.is_some()
            && asked.is_some()
            && !format.has_names()
            && !file.format().has_names()
        {
            return Err(Failure::usage("--name needs a .npz or .safetensors file on one side"));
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
        let options = self.options(format);
        match &self.output {
            Some(output) if !self.explain => progress::save(options, contents, output)?,
            output => {
                let output = output.as_deref().unwrap_or(Path::new("OUT"));
                terminal::print(options.explain(contents, output)?)?;
            }
        }
        if let Some(what) = left_out(&file, format).filter(|_| self.name.is_none()) {
            terminal::complain(&format!("warning: .{} has no place for {what}", format.name()));
        }
        Ok(())
    }

    fn read_options(&self) -> ReadOptions {
        let mut options = ReadOptions::new();
        if let Some(bytes) = self.memory {
            options.memory(bytes);
        }
        if let Some(folder) = &self.scratch {
            options.scratch(folder);
        }
        options
    }

    fn options(&self, format: Format) -> SaveOptions {
        let mut options = SaveOptions::new();
        options.format(format).order(self.order).force(self.force);
        if let Some(name) = &self.name {
            options.name(name);
        }
        if self.compress || self.no_compress {
            options.compress(self.compress);
        }
        if let Some(bytes) = self.memory {
            options.memory(bytes);
        }
        if let Some(folder) = &self.scratch {
            options.scratch(folder);
        }
        options
    }

    fn one_array(&self, file: &ArrayFile) -> Result<StoredArray> {
        let name = self.name.as_deref().filter(|_| file.format().has_names());
        file.array(name).map_err(|error| match error.kind() {
            ErrorKind::NameNeeded(_) => Failure::from(error).hint("--name picks one"),
            _ => error.into(),
        })
    }

    fn contents(&self, file: &ArrayFile, steps: &[Step<'_>]) -> Result<Contents<'static>> {
        // Elements of less than a byte have no view, and need none if there are no steps.
        let stays = |array: &StoredArray| {
            let sub_byte = file.format() == Format::Safetensors && array.descr().dtype().is_none();
            sub_byte && steps.is_empty()
        };
        let mut viewer = Viewer { steps, with_tables: HashMap::new() };
        let selected = match &self.only[..] {
            [] if self.name.is_some() || !file.format().has_names() => {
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
    with_tables: HashMap<(DType, Vec<usize>, Order), Chain>,
}

impl Viewer<'_> {
    fn view(&mut self, array: &StoredArray) -> Result<FileView> {
        let view = array.view()?;
        let kind = (view.dtype(), array.shape().to_vec(), array.order());
        if let Some(chain) = self.with_tables.get(&kind) {
            return Ok(view.with_chain(chain.clone())?);
        }
        let all = |chain| self.steps.iter().try_fold(chain, |chain, step| step.apply(chain));
        let view = view.steps(all).map_err(|failure| match array.name() {
            Some(name) => failure.within(format_args!("array {name:?}")),
            None => failure,
        })?;
        if view.chain().table_bytes() > 0 {
            self.with_tables.insert(kind, view.chain().clone());
        }
        Ok(view)
    }
}

/// What a file has beside its arrays, if another format cannot keep it.
fn left_out(file: &ArrayFile, format: Format) -> Option<String> {
    const SHOWN: usize = 3;
    let (what, names): (_, Vec<&str>) = match file.format() {
        same if same == format => return None,
        Format::Npz => ("members that are not arrays", file.other_members().collect()),
        _ => ("metadata", file.metadata().keys().map(String::as_str).collect()),
    };
    let quoted = names.iter().take(SHOWN).map(|name| format!("{:?}", format!("{name:.80}")));
    let more = match names.len() {
        0 => return None,
        1..=SHOWN => String::new(),
        count => format!(" and {} more", count - SHOWN),
    };
    Some(format!("{what}; left out: {}{more}", quoted.collect::<Vec<_>>().join(", ")))
}
