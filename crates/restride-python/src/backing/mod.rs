//! Where a view's elements lie.

mod device;
mod file;
pub mod host;

use std::sync::Arc;

use pyo3::intern;
use pyo3::prelude::*;

pub use self::device::{Claim, OnDevice};
pub use self::file::InFile;
pub use self::host::OnHost;
use crate::callbacks::{ask, call};
use crate::ndarray;

/// What a view's chain counts its bytes in. Steps never look at it.
pub enum Backing {
    Host(OnHost),
    File(Arc<InFile>),
    Device(Arc<OnDevice>),
}

impl Backing {
    #[inline]
    pub fn clone_ref(&self, py: Python<'_>) -> Self {
        match self {
            Self::Host(host) => Self::Host(host.clone_ref(py)),
            Self::File(file) => Self::File(Arc::clone(file)),
            Self::Device(device) => Self::Device(Arc::clone(device)),
        }
    }

    /// The `restride._sources.Lender` of memory that is not a plain NumPy array's.
    #[inline]
    pub fn lender(&self) -> Option<&Py<PyAny>> {
        match self {
            Self::Host(host) => host.lender.as_ref(),
            Self::File(_) => None,
            Self::Device(device) => Some(&device.lender),
        }
    }

    /// Tells the owner of the memory that it has been written to, which autograd has to know.
    #[inline]
    pub fn note_write(&self, py: Python<'_>) -> PyResult<()> {
        if let Some(lender) = self.lender() {
            ask(lender, intern!(py, "note_write"), ())?;
        } else if let Self::Host(host) = self
            && let Some(owner) = ndarray::foreign_owner(host.array.bind(py))
        {
            call!(py, "restride._sources", "note_write", owner)?;
        }
        Ok(())
    }

    /// The source, for a `repr`.
    pub fn describe(&self, py: Python<'_>) -> String {
        match self {
            Self::Host(host) => host.describe(py),
            Self::File(file) => file.to_string(),
            Self::Device(device) => device.to_string(),
        }
    }

    /// Where the elements are, for an error.
    pub fn place(&self) -> String {
        match self {
            Self::Host(_) => "on the CPU".into(),
            Self::File(_) => "in a file".into(),
            Self::Device(device) => format!("on cuda:{}", device.ordinal),
        }
    }
}
