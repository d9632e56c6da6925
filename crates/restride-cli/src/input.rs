//! The options that say what an input does not say itself.

use std::path::Path;

use restride_io::{ArrayFile, Descr, ErrorKind, OpenOptions, StorageOptions};

use crate::failure::{Failure, Result};
use crate::values::{self, Shape};

const URLS: &str = "URLs (s3://, gs://, az://, https://; credentials come from the environment)";

#[derive(clap::Args)]
#[command(next_help_heading = "Raw input")]
pub(crate) struct Input {
    /// The type of raw elements, or what opaque ones are, such as bfloat16 for <V2
    #[arg(long, value_name = "TYPE")]
    dtype: Option<Descr>,
    /// The shape of raw data; one length may be -1: -1,384 [default: -1]
    #[arg(long, requires = "dtype", allow_hyphen_values = true, value_parser = values::shape)]
    shape: Option<Shape>,
    /// The bytes before raw data, which then need not reach the end of the file
    #[arg(long, value_name = "BYTES", requires = "dtype", allow_negative_numbers = true)]
    #[arg(value_parser = restride_io::parse_bytes)]
    offset: Option<u64>,
    /// For the inputs and the output, with a key of the crate object_store: endpoint=https://…
    #[arg(long, value_name = "KEY=VALUE", help_heading = URLS)]
    storage_option: Vec<String>,
    /// Read the inputs from a public bucket, with no credentials
    #[arg(long, help_heading = URLS)]
    anon: bool,
}

impl Input {
    /// For the output. clap does not parse these, since its errors would show a secret.
    pub fn storage(&self) -> Result<StorageOptions> {
        self.storage_option.iter().try_fold(StorageOptions::new(), |all, option| {
            let pair = option.split_once('=').map(|(key, value)| all.set(key, value.trim()));
            pair.ok_or_else(|| {
                Failure::usage("--storage-option expects KEY=VALUE, as in region=eu-west-1")
            })
        })
    }

    /// How to reach an input.
    pub fn opening(&self) -> Result<OpenOptions> {
        let storage = self.storage()?;
        Ok(OpenOptions::new().storage(if self.anon {
            storage.set("anon", "true")
        } else {
            storage
        }))
    }

    pub fn open(&self, path: &Path, memory: Option<usize>) -> Result<ArrayFile> {
        let mut options = self.opening()?;
        if let Some(bytes) = memory {
            options = options.memory(bytes);
        }
        if let Some(dtype) = &self.dtype {
            options = options.dtype(dtype.clone());
        }
        if let Some(Shape(shape)) = &self.shape {
            options = options.shape(shape.iter().copied());
        }
        if let Some(offset) = self.offset {
            options = options.offset(offset);
        }
        options.open(path).map_err(|error| match error.kind() {
            ErrorKind::UnknownFormat => Failure::from(error).hint("give --dtype and --shape"),
            _ => error.into(),
        })
    }
}
