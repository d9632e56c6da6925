//! The driver for Zarr in a build without the feature `zarr`, which says so.

use std::path::Path;

use super::catalog::listing::Listing;
use super::driver::{Driver, SaveRequest, Writer};
use super::output::Capabilities;
use crate::error::{ErrorKind, Result};
use crate::format::Format;
use crate::store::remote::Url;

pub(crate) struct Zarr;

fn absent() -> ErrorKind {
    ErrorKind::Unsupported(
        "Zarr stores need the Cargo feature `zarr`, which this build lacks".into(),
    )
}

impl Driver for Zarr {
    fn capabilities(&self) -> Capabilities {
        Capabilities { compresses: true, is_chunked: true, ..Capabilities::default() }
    }

    fn writer<'a>(&self, request: &'a SaveRequest<'a>) -> Result<Box<dyn Writer + 'a>> {
        Err(request.fault(absent()))
    }

    fn list_url(&self, url: &Url, _: Option<&str>, _: usize) -> Result<Option<Listing>, ErrorKind> {
        if Format::from_extension(url.path()).is_ok() { Err(absent()) } else { Ok(None) }
    }

    fn list_folder(&self, _: &Path, _: usize) -> Result<Listing, ErrorKind> {
        Err(absent())
    }
}
