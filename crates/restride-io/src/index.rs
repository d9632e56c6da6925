//! A file as an index array or a mask.

use std::cell::Cell;
use std::io::{self, Read};
use std::path::PathBuf;
use std::rc::Rc;
use std::{panic, thread};

use restride::{Chain, DType, Index};

use crate::budget;
use crate::error::{ErrorKind, Result};
use crate::formats::catalog::view::FileView;
use crate::formats::contents::Item;
use crate::job::Job;
use crate::read::{ReadOptions, Reading};
use crate::store::output::{Output, OutputKind};

/// For reading, and how far an index may exceed the budget. Both fit in the margin above one.
const MEMORY: usize = 16 << 20;

impl ReadOptions {
    /// Reads integers as an index array, or bools as a mask. The elements are never in memory as a
    /// whole, so a mask takes just its one bit for each. An index that cannot fit a given
    /// [`memory`](Self::memory) is refused before it is read. One with negative positions must fit
    /// twice, since a step counts them from the end in a copy.
    pub fn read_index<'a>(&self, view: impl Into<Item<'a>>) -> Result<Index> {
        Ok(self.read_index_beside(view.into(), 0)?.0)
    }

    /// Reads an index for a budget of which other tables hold `held` bytes.
    fn read_index_beside(&self, view: Item<'_>, held: usize) -> Result<(Index, IndexCost)> {
        let input = &Reading::of(view)?;
        let (view, dtype) = (&input.view, input.view.dtype());
        restride::internal::check_index_type(dtype).map_err(|error| input.fault(error))?;
        let size = view.size();
        let least = if dtype == DType::BOOL { size / 64 * 9 } else { size.saturating_mul(4) };
        let given = self.resources.memory.unwrap_or(usize::MAX);
        let fits = move |found: Entries| {
            let needed = least.saturating_mul(found.peak()).saturating_add(held);
            match needed.saturating_sub(MEMORY) > given {
                true => Err(ErrorKind::Budget { needed, given }),
                false => Ok(()),
            }
        };
        fits(Entries::default()).map_err(|kind| input.fault(kind))?;

        let plan = |memory| input.plan(view, OutputKind::Stream, memory);
        let transfer = plan(MEMORY).or_else(|error| match *error.kind() {
            ErrorKind::Budget { needed, .. } => plan(needed + MEMORY),
            _ => Err(error),
        })?;

        let work = transfer.work();

        // The transfer pushes bytes and the index pulls them, so each needs a thread.
        let (mut reader, mut writer) = io::pipe().map_err(|error| input.fault(error))?;
        let pull = move || {
            let mut found = Entries::default();
            let fill = |_, bytes: &mut [u8]| {
                reader.read_exact(bytes)?;
                if given < usize::MAX {
                    found.add(bytes, dtype);
                }
                fits(found)
            };
            let index = Index::from_chunks(dtype, view.shape(), fill);
            // Writing to a closed pipe raises a signal.
            io::copy(&mut reader, &mut io::sink())?;
            let (path, bytes) = (input.path().to_owned(), least << u8::from(found.wide));
            index.map(|index| (index, IndexCost { path, bytes, has_negative: found.negative }))
        };
        thread::scope(|scope| {
            let pulling = thread::Builder::new().spawn_scoped(scope, pull);
            let pulling = pulling.map_err(|error| input.fault(error))?;
            let push = move |job: &mut Job<'_>| transfer.run(Output::Stream(&mut writer), job);
            let pushed = input.run(self, work, push);
            let index = pulling.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
            pushed.and(index.map_err(|kind| input.fault(kind)))
        })
    }
}

/// What an index has among its entries that makes its table take more memory.
#[derive(Clone, Copy, Default)]
struct Entries {
    negative: bool,
    /// Whether one does not fit 32 bits, so that all take 64.
    wide: bool,
}

impl Entries {
    fn add(&mut self, elements: &[u8], dtype: DType) {
        let signed = [DType::I8, DType::I16, DType::I32, DType::I64].contains(&dtype.native());
        let (size, little) = (dtype.size(), dtype == dtype.little_endian());
        for element in elements.chunks_exact(size).filter(|_| signed || size >= 4) {
            let byte = |weight: usize| element[if little { weight } else { size - 1 - weight }];
            let negative = signed && byte(size - 1) >= 0x80;
            let sign = if negative { 0xff } else { 0 };
            self.negative |= negative;
            self.wide |=
                size >= 4 && (byte(3) ^ sign >= 0x80 || (4..size).any(|at| byte(at) != sign));
        }
    }

    /// The most memory that the index takes, in tables of 32 bits. Such a table is widened into a
    /// new one, and a step counts negative positions from the end in a copy.
    fn peak(self) -> usize {
        match (self.wide, self.negative) {
            (false, false) => 1,
            (false, true) => 2,
            (true, false) => 3,
            (true, true) => 4,
        }
    }
}

/// One budget for all the index files of a job, and for the tables that its steps make from them.
/// Clones share it.
#[derive(Clone, Debug)]
pub struct IndexBudget {
    options: ReadOptions,
    held: Rc<Cell<Held>>,
}

/// Bytes in tables.
#[derive(Clone, Copy, Debug, Default)]
struct Held {
    /// Those of the files, and those that were made for earlier arrays.
    lasting: usize,
    /// Those that the last step made, which the next one for the same array replaces.
    latest: usize,
}

/// The table of an index file.
#[derive(Debug)]
pub struct IndexCost {
    path: PathBuf,
    bytes: usize,
    has_negative: bool,
}

impl IndexBudget {
    /// The budget is that of the options.
    pub fn new(options: ReadOptions) -> Self {
        Self { options, held: Rc::default() }
    }

    /// As [`ReadOptions::read_index`], in what the indices before it have left of the budget.
    pub fn read(&self, view: &FileView) -> Result<(Index, IndexCost)> {
        let held = self.held.get();
        let (index, cost) = self.options.read_index_beside(view.into(), held.lasting)?;
        self.held.set(Held { lasting: held.lasting + cost.bytes, ..held });
        Ok((index, cost))
    }

    /// Refuses a step with these indices on a chain if the tables that it makes would not fit. It
    /// makes one for an index with negative positions, and may for any on a chain that has tables.
    pub fn admit(&self, indices: &[IndexCost], chain: &Chain) -> Result<()> {
        let (Some(given), Some(first)) = (self.options.resources.memory, indices.first()) else {
            return Ok(());
        };
        let mut held = self.held.get();
        let has_tables = chain.without_element_work().table_bytes() > 0;
        if !has_tables {
            held.lasting += std::mem::take(&mut held.latest);
        }
        let copied = indices.iter().filter(|index| has_tables || index.has_negative);
        let made: usize = copied.map(|index| index.bytes).sum();
        let needed = held.lasting + held.latest + made;
        if budget::counted(needed as u64) > given {
            return Err(ErrorKind::Budget { needed, given }.at(&first.path));
        }
        self.held.set(Held { latest: made, ..held });
        Ok(())
    }
}
