//! Running a save that has been checked and laid out: a transfer for each array, within one budget.

use std::fmt::Write as _;

use restride::Chain;

use super::read_ahead::ReadAhead;
use crate::error::{ErrorKind, Quoted, Result};
use crate::formats::catalog::listing::Opened;
use crate::formats::driver::{SaveRequest, Writer};
use crate::formats::missing::Markers;
use crate::formats::output::OutputArray;
use crate::job::{Job, Resources, Size};
use crate::schedule::memory::default_memory;
use crate::store::input::while_unchanged;
use crate::store::output::Output;
use crate::transfer::scheduled::Transfer;
use crate::{budget, transfer};

pub(super) struct Budget {
    pub memory: usize,
    /// The bytes in lists of arrays, and in the tables of all arrays.
    held: u64,
}

impl Budget {
    pub fn new(arrays: &[OutputArray<'_>], inputs: &[&Opened], given: Option<usize>) -> Self {
        let chains = || arrays.iter().filter_map(|array| Some(array.item.view.as_ref()?.chain()));
        let listed: usize = inputs.iter().map(|input| input.array_count).sum();
        let more = arrays.len().saturating_sub(listed) + chains().count();
        let lists = inputs.iter().map(|input| input.footprint).sum::<u64>()
            + more as u64 * budget::BYTES_PER_ARRAY;
        let tables = Chain::table_bytes_of(chains());
        // Only a budget that the caller gives is a reason to refuse what is in memory already.
        let default = || default_memory() + budget::counted(lists) + tables;
        Self { memory: given.unwrap_or_else(default), held: lists + tables as u64 }
    }
}

pub(super) struct SaveRun<'a> {
    pub request: &'a SaveRequest<'a>,
    pub writer: &'a dyn Writer,
    pub markers: Markers,
    pub inputs: Vec<&'a Opened>,
    pub budget: Budget,
    pub resources: &'a Resources,
}

impl<'a> SaveRun<'a> {
    pub fn explain(&self) -> Result<String> {
        let (mut text, mut untouched, arrays) = (String::new(), (0, 0), self.request.arrays);
        for (number, array) in arrays.iter().enumerate() {
            let Some(transfer) = self.plan(number)?.filter(|_| array.item.view.is_some()) else {
                untouched = (untouched.0 + 1, untouched.1 + array.byte_len);
                continue;
            };
            if arrays.len() > 1 {
                _ = writeln!(text, "array {}", Quoted(array.name));
            }
            let (descr, shape, stored) = (&array.descr, array.shape, self.writer.describe(number));
            _ = write!(text, "{descr:.80}, shape {shape:?}{stored}\n{transfer}");
        }
        if let (count @ 1.., bytes) = untouched {
            _ = writeln!(text, "arrays copied as they are: {count}, of {bytes} bytes");
        }
        Ok(text)
    }

    /// Saves all, or nothing if the request's precondition no longer holds. Says which.
    pub fn save(&self) -> Result<bool> {
        let (request, mut size, mut last) = (self.request, Size::default(), None);
        for (number, array) in request.arrays.iter().enumerate() {
            // There may be too many plans to keep, so all but the last are made twice.
            last = self.plan(number)?;
            let work = last.as_ref().map_or(0, |transfer| transfer.work());
            size.work = size.work.saturating_add(work).saturating_add(self.writer.own_work(number));
            size.bytes = size.bytes.saturating_add(array.byte_len);
        }
        if let Some(scratch) = self.resources.scratch.as_ref().filter(|folder| !folder.is_dir()) {
            let reason = "there is no such folder for scratch files".to_owned();
            return Err(ErrorKind::Unsupported(reason).at(scratch));
        }
        let folder = self.writer.folder(request.path).map_err(|error| request.fault(error))?;
        let mut job = Job::new(self.resources, request.path, &folder, size);
        let ahead = ReadAhead::new(request.arrays);
        let copy = |number: usize, output: Output<'_>, job: &mut Job<'_>| {
            ahead.reach(number);
            let again = if number + 1 < request.arrays.len() { self.plan(number)? } else { None };
            again.as_ref().or(last.as_ref()).expect("the array has a destination").run(output, job)
        };
        let files: Vec<_> = self.inputs.iter().map(|opened| &opened.input).collect();
        let publish = while_unchanged(&files, u64::MAX, || self.writer.write(&copy, &mut job))?;
        publish(&mut job)
    }

    /// Plans an array's copy, in the memory that the lists and the other arrays leave. There is none
    /// if the writer copies it itself.
    fn plan(&self, number: usize) -> Result<Option<Box<dyn Transfer + 'a>>> {
        let Some(to) = self.writer.destination(number) else { return Ok(None) };
        let (request, Budget { memory, held }) = (self.request, &self.budget);
        let array = &request.arrays[number];
        // The scheduler counts the array's own tables.
        let held =
            held - array.item.view.as_ref().map_or(0, |view| view.chain().table_bytes()) as u64;
        let left = budget::left(*memory, held).map_err(|kind| request.fault(kind))?;
        let plan = |view| transfer::plan((view, array.inputs()), self.markers, to, left);
        array.elements().and_then(plan).map(Some).map_err(|kind| match kind {
            ErrorKind::Budget { needed, .. } => request.fault(ErrorKind::Budget {
                needed: needed + budget::counted(held),
                given: *memory,
            }),
            _ => {
                request.fault(kind).in_array(Some(array.name).filter(|_| request.arrays.len() > 1))
            }
        })
    }
}
