//! Writing an archive, one member after another.

use std::fs::File;
use std::io::{self, BufReader, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::check::PIECE;
use super::pass::pump;
use super::read::SUFFIX;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::catalog::listing::Opened;
use crate::formats::npy;
use crate::formats::npy::header::ALIGNMENT;
use crate::formats::output::OutputArray;
use crate::job::{Job, Metered};
use crate::store::archive::kind_of;
use crate::store::cursor::Cursor;
use crate::store::output::{Output, OutputKind};

/// Members from this size on get Zip64 fields. Deflate may grow data, but by far less than a sixteenth.
const LARGE: u64 = (u32::MAX - u32::MAX / 16) as u64;

/// Refuses a name that would not come back as it is.
pub(crate) fn check(name: &str) -> Result<(), ErrorKind> {
    let reason = if name.contains('\0') {
        "a name in a .npz file cannot hold a NUL"
    } else if name.len() + SUFFIX.len() > u16::MAX.into() {
        "a name in a .npz file cannot be longer than 65531 bytes"
    } else {
        return Ok(());
    };
    Err(ErrorKind::Unsupported(reason.to_owned()))
}

pub(crate) struct ArchiveWriter<'f> {
    /// Declared first, so that it is dropped first.
    _abandon: Abandon,
    zip: ZipWriter<Sink<'f>>,
    file: &'f File,
}

impl<'f> ArchiveWriter<'f> {
    pub fn new(file: &'f File) -> Self {
        let abandoned = Arc::new(AtomicBool::new(false));
        let zip = ZipWriter::new(Sink { file, abandoned: abandoned.clone() });
        Self { _abandon: Abandon(abandoned), zip, file }
    }

    /// Adds an array, whose elements `copy` writes to an output of the kind `to`.
    pub fn add(
        &mut self,
        array: &OutputArray<'_>,
        (method, to): (CompressionMethod, OutputKind<'_>),
        copy: impl FnOnce(Output<'_>, &mut Job<'_>) -> Result<()>,
        job: &mut Job<'_>,
    ) -> Result<()> {
        let (name, header) = (array.name, &npy::header(array).map_err(|kind| job.fault(kind))?);
        let len = header.len() as u64 + array.byte_len;
        let mut options =
            SimpleFileOptions::DEFAULT.compression_method(method).large_file(len >= LARGE);
        if method == CompressionMethod::Stored {
            options = options.with_alignment(ALIGNMENT as u16);
        }
        self.zip
            .start_file(format!("{name}{SUFFIX}"), options)
            .map_err(|error| job.fault(kind_of(error)))?;
        self.zip.write_all(header).map_err(|error| job.fault(error))?;
        if to == OutputKind::Stream {
            return copy(Output::Stream(&mut self.zip), job);
        }

        // The data goes past the zip writer, out of order, and is read back for its CRC.
        let mut file = self.file;
        let offset = file.stream_position().map_err(|error| job.fault(error))?;
        copy(Output::File { file, offset }, job)?;
        let mut crc = crc32fast::Hasher::new();
        crc.update(header);
        let path = job.output;
        let unread = |error| ErrorKind::Io(error).at(path);
        pump(&mut Cursor::new(file, offset), array.byte_len, job, unread, |bytes| {
            crc.update(bytes);
            Ok(())
        })?;
        file.seek(SeekFrom::Start(offset + array.byte_len)).map_err(unread)?;
        // SAFETY: a member is open, and these are the length and the CRC of its bytes in the file.
        unsafe { self.zip.set_file_metadata(len, crc.finalize()) }
            .map_err(|error| job.fault(kind_of(error)))
    }

    /// Checks a member of another archive and copies its bytes, under a new name if one is given.
    pub fn copy(
        &mut self,
        from: &Opened,
        index: usize,
        name: Option<&str>,
        job: &mut Job<'_>,
    ) -> Result<()> {
        let file = from.input.storage()?;
        from.check_member(&*file, index, job)
            .map_err(|kind| from.archive().blame(index, kind).at(&from.input.path))?;
        let output = job.output;
        let source = Metered { reader: Cursor::new(&*file, 0), job, failure: None };
        let mut reader = BufReader::with_capacity(PIECE / 16, source);
        let mut archive = from.archive().reader(&mut reader);
        let member =
            archive.by_index_raw(index).map_err(|error| kind_of(error).at(&from.input.path))?;
        let copied = match name {
            Some(name) => self.zip.raw_copy_file_rename(member, format!("{name}{SUFFIX}")),
            None => self.zip.raw_copy_file(member),
        };
        copied.map_err(|error| -> Error {
            match reader.into_inner().failure {
                Some(kind) => kind.at(&from.input.path),
                None => kind_of(error).at(output),
            }
        })
    }

    /// Copies all that an archive has beside its arrays.
    pub fn copy_others(&mut self, from: &Opened, job: &mut Job<'_>) -> Result<()> {
        from.others().iter().try_for_each(|other| self.copy(from, other.index, None, job))?;
        self.zip
            .set_raw_comment(from.archive().comment.clone())
            .map_err(|error| job.fault(kind_of(error)))
    }

    pub fn finish(self) -> Result<(), ErrorKind> {
        self.zip.finish().map(drop).map_err(kind_of)
    }
}

/// The file, until it is given up. A zip writer that is dropped tries to finish its archive, and
/// prints a complaint if it cannot, so from then on writes only pretend to succeed.
struct Sink<'f> {
    file: &'f File,
    abandoned: Arc<AtomicBool>,
}

struct Abandon(Arc<AtomicBool>);

impl Drop for Abandon {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

impl Write for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.abandoned.load(Relaxed) {
            self.file.seek_relative(bytes.len() as i64)?;
        } else {
            self.file.write_all(bytes).inspect_err(|_| self.abandoned.store(true, Relaxed))?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Sink<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}
