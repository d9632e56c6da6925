//! Reading and reducing a view that has files among its sources.

use std::path::Path;
use std::sync::OnceLock;

use restride::internal::{check_distinct, check_dtype, check_shape, get_or_make};
use restride::{AnyView, Chain, Destination, DynViewMut, Integer, Reduction};

use crate::edges::chunk_edges;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::catalog::parts::{files_of, for_each_read, stored_in};
use crate::formats::catalog::stored::StoredArray;
use crate::formats::contents::Item;
use crate::formats::missing::Markers;
use crate::job::{Job, Resources, Size, resource_options};
use crate::schedule::memory::default_memory;
use crate::small_read::read_if_small;
use crate::store::input::while_unchanged;
use crate::store::output::{Output, OutputKind};
use crate::trace::byte_len;
use crate::transfer;
use crate::transfer::scheduled::Transfer;
use crate::transfer::stored::is_check_due;

/// How to read a [`FileView`](crate::FileView), or any [`AnyView`] such as a join of files, into memory.
/// The budget does not count the destination.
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
    pub fn read_into<'a>(
        &self,
        view: impl Into<Item<'a>>,
        destination: &mut impl Destination,
    ) -> Result<()> {
        let (input, mut destination) = (Reading::of(view.into())?, DynViewMut::of(destination));
        check_destination(&input.view, &destination).map_err(|error| input.fault(error))?;
        let is_plain = self.resources.progress.is_none() && self.resources.memory.is_none();
        if is_plain && read_if_small(&input.view, &mut destination).is_some() {
            return Ok(());
        }
        let transfer = input.plan(&input.view, OutputKind::Memory, self.memory_for(&input.view))?;
        input.run(self, transfer.work(), |job| transfer.run(Output::Memory(destination), job))
    }

    /// Reads the elements box by box, in no set order, for a destination that is not in memory. `take`
    /// gets each box, and the same positions of `places`, while the next box is being read.
    #[doc(hidden)]
    pub fn read_boxes<'a>(
        &self,
        view: impl Into<Item<'a>>,
        places: &Chain,
        take: &mut dyn FnMut(&AnyView<'_>, Chain) -> restride::Result<()>,
    ) -> Result<()> {
        let input = Reading::of(view.into())?;
        check_shape(input.view.shape(), places.shape()).map_err(|error| input.fault(error))?;
        let transfer = input.plan(&input.view, OutputKind::Boxes, self.memory_for(&input.view))?;
        input.run(self, transfer.work(), |job| transfer.run(Output::Boxes { places, take }, job))
    }

    /// Reduces `axes`, by the rules of [`DynView::reduce_into`](restride::DynView::reduce_into). The
    /// view is read 32 MiB or one chunk at a time, which is part of the margin above the budget.
    ///
    /// ```
    /// use restride::{AnyView, Array, Reduction, View};
    /// use restride_io::{ArrayFile, ReadOptions, SaveOptions};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let mut days = Vec::new();
    /// for (name, values) in [("monday.npy", [1f32, 2.0]), ("tuesday.npy", [3.0, 6.0])] {
    ///     let path = folder.path().join(name);
    ///     SaveOptions::new().save(&View::from(&values[..]), &path)?;
    ///     days.push(ArrayFile::open(&path)?.array(None)?.view()?);
    /// }
    /// let mut mean = Array::<f32>::zeros([2])?;
    /// ReadOptions::new().reduce_into(&AnyView::stack(days, 0)?, Reduction::Mean, [0], &mut mean)?;
    /// assert_eq!(mean.as_slice(), [2.0, 4.0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn reduce_into<'a>(
        &self,
        view: impl Into<Item<'a>>,
        reduction: Reduction,
        axes: impl IntoIterator<Item: Integer>,
        destination: &mut impl Destination,
    ) -> Result<()> {
        let input = Reading::of(view.into())?;
        let memory = self.memory_for(&input.view);
        let is_one_slab = byte_len(input.view.chain()) <= 4 << 20;
        let edges = if is_one_slab { Vec::new() } else { chunk_edges(&input.view)? };
        input.run(self, byte_len(input.view.chain()), |job| {
            input.view.reduce_by(
                reduction,
                axes,
                destination,
                (&edges, memory / 2),
                &mut |slab, to| {
                    let transfer = input.plan(slab, OutputKind::Memory, memory)?;
                    let size = Size { bytes: byte_len(slab.chain()), work: transfer.work() };
                    let mut own =
                        Job::nested([job.output, job.scratch], size, |bytes| job.poll(bytes));
                    transfer.run(Output::Memory(DynViewMut::of(to)), &mut own)
                },
            )
        })
    }

    /// Checks the CRCs that one read of all of a view would check. It is for a caller that shares the
    /// view out among processes, none of which reads enough of it for that.
    #[doc(hidden)]
    pub fn check_crc<'a>(&self, view: impl Into<Item<'a>>) -> Result<()> {
        let input = Reading::of(view.into())?;
        if input.parts.iter().all(|part| part.entry.member.is_none()) {
            return Ok(());
        }
        input.run(self, byte_len(input.view.chain()), |job| {
            for_each_read(&input.view, &mut |backing, chain| {
                let due = StoredArray::of(backing).filter(|stored| is_check_due(stored, &chain));
                due.map_or(Ok(()), |stored| stored.check_crc(job))
            })
        })
    }

    /// The boxes, passes and bytes that reading would take. The text is for people, and may change.
    pub fn explain<'a>(&self, view: impl Into<Item<'a>>) -> Result<String> {
        let input = Reading::of(view.into())?;
        Ok(input.plan(&input.view, OutputKind::Memory, self.memory_for(&input.view))?.to_string())
    }

    fn memory_for(&self, view: &AnyView<'_>) -> usize {
        // Asking the system takes longer than a small read.
        static DEFAULT: OnceLock<usize> = OnceLock::new();
        let default = || *get_or_make(&DEFAULT, default_memory) + view.chain().table_bytes();
        self.resources.memory.unwrap_or_else(default)
    }
}

fn check_destination(view: &AnyView<'_>, destination: &DynViewMut<'_>) -> restride::Result<()> {
    check_shape(view.shape(), destination.shape())?;
    check_dtype(view.dtype(), destination.dtype())?;
    check_distinct(destination.chain())
}

/// A view that is being read, and the arrays in files that it reaches.
pub(crate) struct Reading<'a> {
    pub view: AnyView<'a>,
    parts: Vec<StoredArray>,
}

impl<'a> Reading<'a> {
    pub fn of(item: Item<'a>) -> Result<Self> {
        let view = item.into_view()?;
        Ok(Self { parts: stored_in(&view)?, view })
    }

    /// The file that a failure of the whole is blamed on. A join of several has none.
    pub fn path(&self) -> &Path {
        if let [only] = &self.parts[..] { only.path() } else { Path::new("") }
    }

    pub fn fault(&self, kind: impl Into<ErrorKind>) -> Error {
        if let [only] = &self.parts[..] { only.fault(kind) } else { kind.into().at(self.path()) }
    }

    /// Plans the copy of the view, or of some of it.
    pub fn plan(
        &self,
        some: &AnyView<'a>,
        to: OutputKind<'_>,
        memory: usize,
    ) -> Result<Box<dyn Transfer + '_>> {
        transfer::plan((some.clone(), &self.parts), Markers::Undeclared, to, memory)
            .map_err(|kind| self.fault(kind))
    }

    /// Does a job that reports so much `work`, and fails if one of the files changes meanwhile.
    pub fn run(
        &self,
        options: &ReadOptions,
        work: u64,
        read: impl FnOnce(&mut Job<'_>) -> Result<()>,
    ) -> Result<()> {
        let (size, scratch) =
            (Size { bytes: byte_len(self.view.chain()), work }, std::env::temp_dir());
        let mut job = Job::new(&options.resources, self.path(), &scratch, size);
        let files: Vec<_> = files_of(&self.parts).into_iter().map(|opened| &opened.input).collect();
        while_unchanged(&files, work / files.len().max(1) as u64, || {
            read(&mut job)?;
            job.finish()
        })
    }
}
