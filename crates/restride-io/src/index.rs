//! A file as an index array or a mask.

use std::io::{self, Read};
use std::{panic, thread};

use restride::{DType, Index};

use crate::job::{Job, Size};
use crate::open::while_unchanged;
use crate::schedule::{Output, OutputKind};
use crate::transfer::{Origin, Transfer};
use crate::{ErrorKind, FileView, ReadOptions, Result};

/// For reading, and how far an index may exceed the budget. Both fit in the margin above one.
const MEMORY: usize = 16 << 20;

impl ReadOptions {
    /// Reads integers as an index array, or bools as a mask. The elements are never in memory as a
    /// whole, so a mask takes just its one bit for each. An index that cannot fit a given
    /// [`memory`](Self::memory) is refused before it is read. One with negative positions must fit
    /// twice, since a step counts them from the end in a copy.
    pub fn read_index(&self, view: &FileView) -> Result<Index> {
        let (dtype, stored) = (view.dtype(), &view.stored);
        restride::internal::check_index_type(dtype).map_err(|error| stored.fault(error))?;
        let size = view.chain.size();
        let least = if dtype == DType::BOOL { size / 8 } else { size.saturating_mul(4) };
        let given = self.resources.memory.unwrap_or(usize::MAX);
        let fits = move |tables: usize| match least.saturating_mul(tables) {
            needed if needed.saturating_sub(MEMORY) > given => {
                Err(ErrorKind::Budget { needed, given })
            }
            _ => Ok(()),
        };
        fits(1).map_err(|kind| stored.fault(kind))?;

        let origin = Origin::File(stored, view.chain.clone());
        let plan = |memory| Transfer::new(origin.clone(), OutputKind::Stream, memory);
        let transfer = plan(MEMORY).or_else(|kind| match kind {
            ErrorKind::Budget { needed, .. } => plan(needed + MEMORY),
            other => Err(other),
        });
        let transfer = transfer.map_err(|kind| stored.fault(kind))?;
        let size = Size { bytes: transfer.byte_len(), work: transfer.work() };
        let scratch = std::env::temp_dir();
        let mut job = Job::new(&self.resources, stored.path(), &scratch, size);

        // The transfer pushes bytes and the index pulls them, so each needs a thread.
        let (mut reader, mut writer) = io::pipe().map_err(|error| stored.fault(error))?;
        let pull = move || {
            let fill = |_, bytes: &mut [u8]| {
                reader.read_exact(bytes)?;
                fits(2).or_else(|kind| if has_negative(bytes, dtype) { Err(kind) } else { Ok(()) })
            };
            let index = Index::from_chunks(dtype, view.shape(), fill);
            // Writing to a closed pipe raises a signal.
            io::copy(&mut reader, &mut io::sink())?;
            index
        };
        thread::scope(|scope| {
            let pulling = thread::Builder::new().spawn_scoped(scope, pull);
            let pulling = pulling.map_err(|error| stored.fault(error))?;
            let push = move || transfer.run(Output::Stream(&mut writer), &mut job);
            let pushed = while_unchanged(&[&stored.file], push);
            let index = pulling.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
            pushed.and(index.map_err(|kind| stored.fault(kind)))
        })
    }
}

fn has_negative(elements: &[u8], dtype: DType) -> bool {
    let signed = [DType::I8, DType::I16, DType::I32, DType::I64].contains(&dtype.native());
    let top = if dtype == dtype.little_endian() { dtype.size() - 1 } else { 0 };
    signed && elements.chunks_exact(dtype.size()).any(|element| element[top] >= 0x80)
}
