//! A lazy view of an array in a file, and reading it into memory.

use std::sync::{Arc, OnceLock};

use restride::{Array, Chain, DType, Destination, DynViewMut, Element};

use crate::job::{Job, Resources, Size, resource_options};
use crate::open::while_unchanged;
use crate::schedule::{self, Output, OutputKind};
use crate::transfer::{Origin, Transfer};
use crate::{Result, StoredArray};

/// A [`Chain`] bound to an array in a file. It holds no data.
///
/// Reading or saving it reads just the parts of the file that the steps select, in bounded memory.
/// Nothing is mapped, so this is safe whatever happens to the file: one that shrinks or is
/// rewritten gives [`ErrorKind::Changed`](crate::ErrorKind::Changed).
#[derive(Clone, Debug)]
pub struct FileView {
    pub(crate) stored: StoredArray,
    pub(crate) chain: Chain,
    /// What the caller says that the axes are named.
    pub(crate) names: Option<Arc<[Option<String>]>>,
}

impl FileView {
    /// The array that the view reads.
    pub fn stored(&self) -> &StoredArray {
        &self.stored
    }

    /// The steps so far. The chain's byte 0 is the first of the array's elements.
    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.chain.shape()
    }

    /// The type of the elements that come out.
    pub fn dtype(&self) -> DType {
        self.chain.dtype()
    }

    /// Applies steps to the chain.
    pub fn steps<E: From<restride::Error>>(
        self,
        steps: impl FnOnce(Chain) -> Result<Chain, E>,
    ) -> Result<Self, E> {
        Ok(Self::bind(self.stored, steps(self.chain)?)?)
    }

    /// Another chain on the same array. It is an error if the chain reaches outside it.
    pub fn with_chain(&self, chain: Chain) -> Result<Self, restride::Error> {
        Self::bind(self.stored.clone(), chain)
    }

    fn bind(stored: StoredArray, chain: Chain) -> Result<Self, restride::Error> {
        let (reach, len) = (chain.byte_range(), stored.byte_len() as usize);
        if !reach.is_empty() && (reach.start < 0 || reach.end as usize > len) {
            return Err(restride::Error::OutOfBounds { start: reach.start, end: reach.end, len });
        }
        Ok(Self { stored, chain, names: None })
    }

    /// Reads the elements into a destination of the same shape and type, with the default
    /// [`ReadOptions`].
    pub fn read_into(&self, destination: &mut impl Destination) -> Result<()> {
        ReadOptions::new().read_into(self, destination)
    }

    /// Reads the elements into a new array. Their type must be `T`, in either byte order.
    pub fn to_array<T: Element>(&self) -> Result<Array<T>> {
        let fault = |error| self.stored.fault(error);
        let (expected, found) = (T::DTYPE, self.dtype());
        if found.native() != expected {
            return Err(fault(restride::Error::TypeMismatch { expected, found }));
        }
        let native = self.clone().steps(|chain| chain.cast(expected)).map_err(fault)?;
        let mut array = Array::zeros(self.shape()).map_err(fault)?;
        native.read_into(&mut array)?;
        Ok(array)
    }
}

/// How to read a [`FileView`] into memory. The budget does not count the destination.
#[derive(Clone, Debug, Default)]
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
        let transfer = self.plan(view)?;
        let size = Size { bytes: transfer.byte_len(), work: transfer.work() };
        let scratch = std::env::temp_dir();
        let mut job = Job::new(&self.resources, view.stored.path(), &scratch, size);
        while_unchanged(&[&view.stored.file], || {
            transfer.run(Output::Memory(destination), &mut job)?;
            job.finish()
        })
    }

    /// The boxes, passes and bytes that reading would take. The text is for people, and may change.
    pub fn explain(&self, view: &FileView) -> Result<String> {
        Ok(self.plan(view)?.to_string())
    }

    fn plan<'a>(&self, view: &'a FileView) -> Result<Transfer<'a>> {
        // Asking the system takes longer than a small read.
        static DEFAULT: OnceLock<usize> = OnceLock::new();
        let default = || *DEFAULT.get_or_init(schedule::default_memory) + view.chain.table_bytes();
        let origin = Origin::File(&view.stored, view.chain.clone());
        Transfer::new(origin, OutputKind::Memory, self.resources.memory.unwrap_or_else(default))
            .map_err(|kind| view.stored.fault(kind))
    }
}

fn check_destination(view: &FileView, destination: &DynViewMut<'_>) -> restride::Result<()> {
    if view.shape() != destination.shape() {
        let (expected, found) = (view.shape().to_vec(), destination.shape().to_vec());
        Err(restride::Error::ShapeMismatch { expected, found })
    } else if view.dtype() != destination.dtype() {
        Err(restride::Error::TypeMismatch { expected: view.dtype(), found: destination.dtype() })
    } else if !destination.chain().is_distinct() {
        Err(restride::Error::ReadOnly {
            reason: "its indices repeat, and a file is read in any order",
        })
    } else {
        Ok(())
    }
}
