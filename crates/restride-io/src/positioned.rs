//! A reader with a position of its own, so that threads can share one open file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

pub(crate) struct ReaderAt<'f> {
    file: &'f File,
    position: u64,
}

impl<'f> ReaderAt<'f> {
    pub fn new(file: &'f File, position: u64) -> Self {
        Self { file, position }
    }
}

impl Read for ReaderAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(self.file, buffer, self.position)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(self.file, buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for ReaderAt<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(by) => self.position.checked_add_signed(by),
            SeekFrom::End(by) => self.file.metadata()?.len().checked_add_signed(by),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// Up to `len` bytes from `position` on. It allocates only for those that are there.
pub(crate) fn read_up_to(file: &File, position: u64, len: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ReaderAt::new(file, position).take(len).read_to_end(&mut bytes)?;
    Ok(bytes)
}
