//! Reading and writing a file by position.

use std::fs::File;
use std::io;
use std::ops::Range;

use super::remote::object::Object;

/// Bytes that are read and written by position. The methods from `read_cached` on are hints.
pub(crate) trait Storage: Sync {
    /// Reads some bytes, and none only at the end of the file.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// Writes some bytes.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize>;

    /// The bytes that it has.
    fn size(&self) -> io::Result<u64> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// The object that it is, which takes many runs at a time.
    fn as_remote(&self) -> Option<&Object> {
        None
    }

    /// Reads as many bytes as can be had without waiting for a device.
    fn read_cached(&self, _buffer: &mut [u8], _offset: u64) -> usize {
        0
    }

    /// Starts to fetch bytes that will be read soon.
    fn will_need(&self, _range: Range<u64>) {}

    /// Sets space aside. It fails only if writing there would.
    fn reserve(&self, _range: Range<u64>) -> io::Result<()> {
        Ok(())
    }

    /// Starts to send finished bytes to the device. A later sync reports any failure.
    fn write_back(&self, _range: Range<u64>) {}
}

impl dyn Storage + '_ {
    pub(crate) fn read_all(&self, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
        while !buffer.is_empty() {
            let count = uninterrupted(|| self.read_at(buffer, offset))?;
            if count == 0 {
                let reason = format!("the file shrank while it was read: it has no byte {offset}");
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, reason));
            }
            (buffer, offset) = (&mut buffer[count..], offset + count as u64);
        }
        Ok(())
    }

    pub(crate) fn write_all(&self, mut bytes: &[u8], mut offset: u64) -> io::Result<()> {
        while !bytes.is_empty() {
            let count = uninterrupted(|| self.write_at(bytes, offset))?;
            if count == 0 {
                return Err(io::ErrorKind::WriteZero.into());
            }
            (bytes, offset) = (&bytes[count..], offset + count as u64);
        }
        Ok(())
    }
}

fn uninterrupted<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}

impl Storage for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        #[cfg(unix)]
        return std::os::unix::fs::FileExt::read_at(self, buffer, offset);
        #[cfg(windows)]
        return std::os::windows::fs::FileExt::seek_read(self, buffer, offset);
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        #[cfg(unix)]
        return std::os::unix::fs::FileExt::write_at(self, bytes, offset);
        #[cfg(windows)]
        return std::os::windows::fs::FileExt::seek_write(self, bytes, offset);
    }

    #[cfg(target_os = "linux")]
    fn read_cached(&self, buffer: &mut [u8], offset: u64) -> usize {
        use rustix::io::{ReadWriteFlags, preadv2};
        preadv2(self, &mut [io::IoSliceMut::new(buffer)], offset, ReadWriteFlags::NOWAIT)
            .unwrap_or(0)
    }

    #[cfg(target_os = "linux")]
    fn will_need(&self, range: Range<u64>) {
        use rustix::fs::{Advice, fadvise};
        /// Linux cuts each call down to the device's read-ahead, which is this much by default.
        const MOST: u64 = 128 << 10;
        for start in range.clone().step_by(MOST as usize) {
            let len = std::num::NonZero::new(MOST.min(range.end - start));
            let _ = fadvise(self, start, len, Advice::WillNeed);
        }
    }

    #[cfg(target_os = "linux")]
    fn reserve(&self, range: Range<u64>) -> io::Result<()> {
        use rustix::fs::{FallocateFlags, fallocate};
        use rustix::io::Errno;
        match fallocate(self, FallocateFlags::empty(), range.start, range.end - range.start) {
            Err(error @ (Errno::NOSPC | Errno::DQUOT | Errno::FBIG)) => Err(error.into()),
            _ => Ok(()),
        }
    }

    #[cfg(target_os = "linux")]
    fn write_back(&self, range: Range<u64>) {
        use std::os::fd::AsRawFd;
        let (start, len) = (range.start as i64, (range.end - range.start) as i64);
        // SAFETY: the call takes no pointer, and the descriptor is open for as long as `self` is.
        unsafe { libc::sync_file_range(self.as_raw_fd(), start, len, libc::SYNC_FILE_RANGE_WRITE) };
    }
}
