//! Reading a view of a file into memory.

use std::sync::OnceLock;

use restride::internal::{check_distinct, check_dtype, check_shape};
use restride::{Destination, DynViewMut};

use crate::job::{Job, Resources, resource_options};
use crate::missing::{Guarded, Markers, Reading};
use crate::schedule::{self, Output, OutputKind};
use crate::transfer::Origin;
use crate::{FileView, Result};

/// How to read a [`FileView`] into memory. The budget does not count the destination.
///
/// ```
/// use restride::{Array, View};
/// use restride_io::{ArrayFile, ReadOptions, SaveOptions};
///
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("a.npy");
/// SaveOptions::new().save(&View::from_slice(&[1u8, 2, 3, 4, 5, 6], [2, 3])?, &path)?;
/// let columns = ArrayFile::open(&path)?.array(None)?.view()?.steps(|c| c.permute([1, 0]))?;
/// let mut out = Array::<u8>::zeros([3, 2])?;
/// ReadOptions::new().memory(16 << 20).read_into(&columns, &mut out)?;
/// assert_eq!(out.as_slice(), [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ReadOptions {
    pub(crate) resources: Resources,
}

impl ReadOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    resource_options!("By default it is the system's temporary folder.");

    /// Reads the elements into a destination of the same shape and type, whose indices do not
    /// repeat. After an error, it may have been written in part.
    pub fn read_into(&self, view: &FileView, destination: &mut impl Destination) -> Result<()> {
        let destination = DynViewMut::of(destination);
        check_destination(view, &destination).map_err(|error| view.stored.fault(error))?;
        let guarded = Guarded::new(view, Markers::Undeclared);
        let reading = self.plan(view, &guarded)?;
        let size = reading.size();
        let scratch = std::env::temp_dir();
        let mut job = Job::new(&self.resources, view.stored.path(), &scratch, size);
        view.stored.file.while_unchanged(size.work, || {
            reading.run(Output::Memory(destination), &mut job)?;
            job.finish()
        })
    }

    /// Checks the CRC that one read of all of a view would check. It is for a caller that shares the
    /// view out among processes, none of which reads enough of it for that.
    #[doc(hidden)]
    pub fn check_crc(&self, view: &FileView) -> Result<()> {
        let origin = Origin::File(&view.stored, view.chain.clone());
        match origin.is_check_due() {
            true => view.stored.check_crc(&self.resources),
            false => Ok(()),
        }
    }

    /// The boxes, passes and bytes that reading would take. The text is for people, and may change.
    pub fn explain(&self, view: &FileView) -> Result<String> {
        let guarded = Guarded::new(view, Markers::Undeclared);
        Ok(self.plan(view, &guarded)?.to_string())
    }

    fn plan<'a>(&self, view: &'a FileView, guarded: &'a Guarded<'a>) -> Result<Reading<'a>> {
        // Asking the system takes longer than a small read.
        static DEFAULT: OnceLock<usize> = OnceLock::new();
        let default = || *DEFAULT.get_or_init(schedule::default_memory) + view.chain.table_bytes();
        let memory = self.resources.memory.unwrap_or_else(default);
        guarded.plan(OutputKind::Memory, memory).map_err(|kind| view.stored.fault(kind))
    }
}

fn check_destination(view: &FileView, destination: &DynViewMut<'_>) -> restride::Result<()> {
    check_shape(view.shape(), destination.shape())?;
    check_dtype(view.dtype(), destination.dtype())?;
    check_distinct(destination.chain())
}
