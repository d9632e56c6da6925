//! NumPy's .npz format: a zip archive whose members are .npy files.

mod check;
mod inflated;
pub(crate) mod pass;
mod read;
mod write;

use zip::CompressionMethod;

use self::write::ArchiveWriter;
use super::catalog::listing::{Listing, Opened};
use super::catalog::stored::StoredArray;
use super::driver::{CopyArray, Driver, Publish, SaveRequest, Writer};
use super::output::{Capabilities, OutputArray};
use crate::error::{ErrorKind, Result};
use crate::format::Format;
use crate::job::Job;
use crate::store::output::OutputKind;
use crate::store::storage::Storage;

pub(crate) struct Npz;

impl Driver for Npz {
    fn capabilities(&self) -> Capabilities {
        let plain = Capabilities::default();
        Capabilities { records_order: true, compresses: true, has_other_members: true, ..plain }
    }

    fn has_signature(&self, start: &[u8]) -> bool {
        read::has_signature(start)
    }

    fn list(&self, file: &dyn Storage, len: u64, memory: usize) -> Result<Listing, ErrorKind> {
        read::list(file, len, memory)
    }

    fn writer<'a>(&self, request: &'a SaveRequest<'a>) -> Result<Box<dyn Writer + 'a>> {
        let writer = NpzWriter(request);
        request.for_each(|array| {
            write::check(array.name)?;
            writer
                .copied_member(array)
                .map_or_else(|| array.descr.addressable().map(drop), |_| Ok(()))
        })?;
        Ok(Box::new(writer))
    }
}

struct NpzWriter<'a>(&'a SaveRequest<'a>);

impl NpzWriter<'_> {
    fn deflates(&self, array: &OutputArray<'_>) -> bool {
        self.0
            .compress
            .unwrap_or_else(|| array.inputs().first().is_some_and(StoredArray::is_deflated))
    }

    /// The zip member to copy as it is, if that spares deflating it again or is the only way.
    fn copied_member<'s>(&self, array: &'s OutputArray<'_>) -> Option<(&'s Opened, usize)> {
        let stored = array.item.stored.as_ref().filter(|_| array.item.view.is_none())?;
        let member = stored.entry.member?;
        let is_worth_it = member.deflated && self.deflates(array) || array.descr.dtype().is_none();
        is_worth_it.then_some((&stored.file, member.index))
    }
}

impl Writer for NpzWriter<'_> {
    /// Writing a member in order gives its CRC for nothing. But a large one that is rearranged may
    /// then take more passes over its source than the one that reads the member back.
    fn destination(&self, array: usize) -> Option<OutputKind<'_>> {
        let array =
            Some(&self.0.arrays[array]).filter(|array| self.copied_member(array).is_none())?;
        let is_small = array.byte_len <= self.0.memory as u64 / 8;
        let in_order = self.deflates(array) || is_small || array.is_verbatim();
        Some(if in_order { OutputKind::Stream } else { OutputKind::File })
    }

    fn own_work(&self, number: usize) -> u64 {
        let array = &self.0.arrays[number];
        match self.copied_member(array) {
            Some((file, index)) => file.archive().stored_len(index),
            None if self.destination(number) == Some(OutputKind::File) => array.byte_len,
            None => 0,
        }
    }

    fn describe(&self, array: usize) -> String {
        let is_read_back = self.destination(array) == Some(OutputKind::File);
        if is_read_back { ", read back for its CRC" } else { "" }.to_owned()
    }

    fn write(&self, copy: &CopyArray<'_>, job: &mut Job<'_>) -> Result<Publish<'_>> {
        self.0.write_file(|file| {
            let mut archive = ArchiveWriter::new(file);
            for (number, array) in self.0.arrays.iter().enumerate() {
                if let Some((from, index)) = self.copied_member(array) {
                    archive.copy(from, index, Some(array.name), job)?;
                } else if let Some(to) = self.destination(number) {
                    let method = if self.deflates(array) {
                        CompressionMethod::Deflated
                    } else {
                        CompressionMethod::Stored
                    };
                    archive.add(
                        array,
                        (method, to),
                        |output, job| copy(number, output, job),
                        job,
                    )?;
                }
            }
            if let Some(input) =
                self.0.contents.whole.as_ref().filter(|it| it.format() == Format::Npz)
            {
                archive.copy_others(&input.file, job)?;
            }
            archive.finish().map_err(|kind| job.fault(kind))
        })
    }
}
