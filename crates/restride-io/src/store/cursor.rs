//! A position of one's own in a file, so that threads can share it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use super::storage::Storage;

pub(crate) struct Cursor<'f, F: ?Sized = File> {
    file: &'f F,
    position: u64,
}

impl<'f, F: ?Sized> Cursor<'f, F> {
    pub fn new(file: &'f F, position: u64) -> Self {
        Self { file, position }
    }

    pub fn position(&self) -> u64 {
        self.position
    }
}

impl<F: Storage + ?Sized> Read for Cursor<'_, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.position).inspect(|&count| self.position += count as u64)
    }
}

impl<F: Storage + ?Sized> Write for Cursor<'_, F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_at(bytes, self.position).inspect(|&count| self.position += count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<F: Storage + ?Sized> Seek for Cursor<'_, F> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(by) => self.position.checked_add_signed(by),
            SeekFrom::End(by) => self.file.size()?.checked_add_signed(by),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// Up to `len` bytes from `position` on. It allocates only for those that are there.
pub(crate) fn read_up_to(file: &dyn Storage, position: u64, len: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    Cursor::new(file, position).take(len).read_to_end(&mut bytes)?;
    Ok(bytes)
}
