//! The options that say what an input does not say itself.

use std::path::Path;

use restride_io::{ArrayFile, Descr, ErrorKind, OpenOptions};

use crate::failure::{Failure, Result};
use crate::values::{self, Shape};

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
}

impl Input {
    pub fn open(&self, path: &Path, memory: Option<usize>) -> Result<ArrayFile> {
        let mut options = OpenOptions::new();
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
