//! A file as an index array or a mask.

use std::io::{self, Read};
use std::{panic, thread};

use restride::{DType, Index};

use crate::job::{Job, Resources, Size};
use crate::open::while_unchanged;
use crate::schedule::{Output, OutputKind};
use crate::transfer::{Origin, Transfer};
use crate::{ErrorKind, FileView, Result};

/// For reading. An index is loaded before a budget applies, so this fits in the margin above one.
const MEMORY: usize = 16 << 20;

impl FileView {
    /// Reads integers as an index array, or bools as a mask. The elements are never in memory as a
    /// whole, so a mask takes just its one bit for each.
    pub fn to_index(&self) -> Result<Index> {
        let (dtype, stored) = (self.dtype(), &self.stored);
        if !dtype.is_integer() && dtype != DType::BOOL {
            return Err(stored.fault(restride::Error::IndexType { dtype }));
        }
        let origin = Origin::File(stored, self.chain.clone());
        let plan = |memory| Transfer::new(origin.clone(), OutputKind::Stream, memory);
        let transfer = plan(MEMORY).or_else(|kind| match kind {
            ErrorKind::Budget { needed, .. } => plan(needed + MEMORY),
            other => Err(other),
        });
        let transfer = transfer.map_err(|kind| stored.fault(kind))?;
        let (resources, scratch) = (Resources::default(), std::env::temp_dir());
        let mut job = Job::new(&resources, stored.path(), &scratch, Size::default());

        // The transfer pushes bytes and the index pulls them, so each needs a thread.
        let (mut reader, mut writer) = io::pipe().map_err(|error| stored.fault(error))?;
        let pull = move || {
            let fill = |_, bytes: &mut [u8]| reader.read_exact(bytes).map_err(ErrorKind::from);
            let index = Index::from_chunks(dtype, self.shape(), fill);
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
