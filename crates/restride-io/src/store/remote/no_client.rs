//! The client of a build without the feature `remote`, which says so.

use std::io;
use std::sync::Arc;

use super::url::Service;
use super::{Listed, RequestError, Revision, Span, Url, When};

pub(crate) enum Client {}

impl Client {
    pub(super) fn of(_: &Arc<Service>) -> io::Result<Arc<Self>> {
        let reason = "URLs need the Cargo feature `remote`, which this build lacks";
        Err(RequestError::io(io::ErrorKind::Unsupported, reason))
    }

    pub fn get(
        &self,
        _: &Url,
        _: Span,
        _: &mut dyn FnMut(&[u8], u64) -> io::Result<()>,
    ) -> io::Result<Revision> {
        match *self {}
    }

    pub fn head(&self, _: &Url) -> io::Result<Revision> {
        match *self {}
    }

    pub fn list(&self, _: &Url, _: bool) -> io::Result<Listed> {
        match *self {}
    }

    pub fn put(&self, _: &Url, _: Vec<u8>, _: When<'_>) -> io::Result<()> {
        match *self {}
    }

    pub fn put_in_parts<E>(
        &self,
        _: &Url,
        _: &mut dyn FnMut() -> Result<Option<Vec<u8>>, E>,
        _: &dyn Fn() -> Result<(), E>,
    ) -> Result<(), E> {
        match *self {}
    }

    pub fn delete(&self, _: impl IntoIterator<Item = Url>) -> io::Result<()> {
        match *self {}
    }
}
