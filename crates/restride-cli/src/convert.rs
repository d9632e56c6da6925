//! `restride convert`.

use std::num::NonZero;
use std::path::PathBuf;

use restride::{DType, Index, Order, Plan};
use restride_io::{ArrayFile, Format, MappedArray, SaveOptions, StoredArray};

use crate::failure::{Failure, Result};
use crate::steps::Steps;
use crate::{terminal, values};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  restride convert hwc.npy chw.npy \
                        --transpose 2,0,1 --cast float32 --affine 1/255:0")]
pub(crate) struct Convert {
    /// The file to read
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The file to write; its extension picks the format
    #[arg(value_name = "OUT", required_unless_present = "explain")]
    output: Option<PathBuf>,
    /// What the input's opaque elements are, such as bfloat16 for <V2
    #[arg(long, value_name = "TYPE")]
    dtype: Option<DType>,
    /// The output's order: row-major or column-major
    #[arg(long, value_name = "C|F", default_value = "C", value_parser = values::order)]
    order: Order,
    /// The output's format, whatever its extension: npy
    #[arg(long, value_parser = values::format)]
    format: Option<Format>,
    /// The most threads to copy on [default: all cores]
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
}

impl Convert {
    pub fn run(self) -> Result {
        restride::with_threads(self.threads.map_or(0, NonZero::get), || self.convert())
    }

    fn convert(&self) -> Result {
        let steps = self.steps.parse()?;
        let mut options = SaveOptions::new();
        options.order(self.order).force(self.force);
        if let Some(output) = &self.output {
            options.format(self.format.map_or_else(|| Format::from_extension(output), Ok)?);
        }

        let mut stored = ArrayFile::open(&self.input)?.into_array()?;
        if let Some(dtype) = self.dtype {
            stored =
                stored.with_dtype(dtype).map_err(|error| Failure::from(error).within("--dtype"))?;
        }
        if let Some(descr) = stored.descr() {
            options.descr(descr.clone());
        }
        let mapped = map(&stored)?;
        let view =
            steps.iter().try_fold(mapped.view(), |view, step| step.apply(view, load_index))?;

        match &self.output {
            Some(output) if !self.explain => Ok(options.save(&view, output)?),
            _ => terminal::print(Plan::new(view.chain(), self.order)?),
        }
    }
}

fn load_index(path: &str) -> Result<Index> {
    Ok(Index::from(&map(&ArrayFile::open(path)?.into_array()?)?.view()))
}

fn map(stored: &StoredArray) -> Result<MappedArray> {
    // SAFETY: this process never writes to an existing file, but only renames over one. The manual
    // asks that no other process change an input while the command runs.
    Ok(unsafe { stored.map() }?)
}
