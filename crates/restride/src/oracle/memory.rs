//! Buffers at a chosen alignment, or flush against a page that faults when it is touched.

use std::ops::{Deref, DerefMut, Range};

use self::pages::Pages;
use crate::Element;

/// Where a buffer lies.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    /// This many bytes after the start of a cache line.
    PastLine(usize),
    AfterGuard,
    BeforeGuard,
}

/// What surrounds every buffer, so that a stray write shows even where it does not fault.
const CANARY: u8 = 0xa5;
/// More than the widest run of vector stores that a kernel could misplace.
const MARGIN: usize = 256;

pub struct Buffer {
    pages: Pages,
    range: Range<usize>,
}

impl Buffer {
    pub fn new(len: usize, place: Place) -> Self {
        let skip = if let Place::PastLine(skip) = place { MARGIN + skip } else { 0 };
        let mut pages = Pages::new(skip + len + MARGIN);
        let room = pages.bytes().len();
        let start = if let Place::BeforeGuard = place { room - len } else { skip };
        pages.bytes_mut()[start.saturating_sub(MARGIN)..room.min(start + len + MARGIN)]
            .fill(CANARY);
        Self { pages, range: start..start + len }
    }

    /// Whether the bytes on both sides are as they were.
    pub fn is_fenced(&self) -> bool {
        let bytes = self.pages.bytes();
        let before = bytes[..self.range.start].iter().rev().take(MARGIN);
        before.chain(bytes[self.range.end..].iter().take(MARGIN)).all(|&byte| byte == CANARY)
    }

    /// The pages that hold the buffer, and its place in them.
    #[cfg(all(target_os = "linux", target_arch = "x86_64", not(miri)))]
    pub fn in_pages(&mut self) -> (&mut [u8], Range<usize>) {
        (self.pages.bytes_mut(), self.range.clone())
    }

    /// The buffer as elements. It must be aligned for them.
    pub fn typed<T: Element>(&mut self) -> &mut [T] {
        assert!(T::DTYPE != bool::DTYPE, "not every byte is a bool");
        // SAFETY: an element has no padding, and all but `bool` are valid whatever their bits.
        let (before, elements, after) = unsafe { self.align_to_mut() };
        assert!(before.is_empty() && after.is_empty(), "the buffer is not aligned");
        elements
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.pages.bytes()[self.range.clone()]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.pages.bytes_mut()[self.range.clone()]
    }
}

pub fn bytes_of<T: Element>(elements: &[T]) -> &[u8] {
    // SAFETY: an element has no padding, so all of its bytes are initialised.
    unsafe { std::slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(elements)) }
}

#[test]
#[cfg(all(target_os = "linux", not(miri)))]
fn a_guard_starts_at_the_very_next_byte() -> std::io::Result<()> {
    use std::os::fd::AsRawFd;
    let (_reader, writer) = std::io::pipe()?;
    // SAFETY: the system only reads the byte, and answers with an error where a load would fault.
    let readable = |at: *const u8| unsafe { libc::write(writer.as_raw_fd(), at.cast(), 1) } == 1;
    let [after, before] = [Place::AfterGuard, Place::BeforeGuard].map(|it| Buffer::new(100, it));
    let (first, last) = (after.as_ptr(), before.as_ptr().wrapping_add(99));
    assert!(readable(first) && !readable(first.wrapping_sub(1)));
    assert!(readable(last) && !readable(last.wrapping_add(1)));
    Ok(())
}

#[test]
fn a_write_beside_a_buffer_breaks_its_fence() {
    for beside in [MARGIN + 4, MARGIN + 15] {
        let mut buffer = Buffer::new(10, Place::PastLine(5));
        buffer.fill(0);
        assert!(buffer.is_fenced());
        buffer.pages.bytes_mut()[beside] = 0;
        assert!(!buffer.is_fenced());
    }
}

#[cfg(all(target_os = "linux", not(miri)))]
mod pages {
    use std::{ptr, slice};

    /// A multiple of every base page size in use.
    const PAGE: usize = 64 << 10;

    /// Whole pages between two that cannot be read or written.
    pub struct Pages {
        start: *mut u8,
        len: usize,
    }

    impl Pages {
        pub fn new(len: usize) -> Self {
            let len = len.next_multiple_of(PAGE);
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            // SAFETY: the mapping is new, and the pages that are opened lie inside it.
            unsafe {
                let map =
                    libc::mmap(ptr::null_mut(), len + 2 * PAGE, libc::PROT_NONE, flags, -1, 0);
                assert_ne!(map, libc::MAP_FAILED);
                let start = map.byte_add(PAGE);
                assert_eq!(libc::mprotect(start, len, libc::PROT_READ | libc::PROT_WRITE), 0);
                Self { start: start.cast(), len }
            }
        }

        pub fn bytes(&self) -> &[u8] {
            // SAFETY: these pages are open, start out zeroed, and belong to `self`.
            unsafe { slice::from_raw_parts(self.start, self.len) }
        }

        pub fn bytes_mut(&mut self) -> &mut [u8] {
            // SAFETY: as for `bytes`, and `self` is borrowed exclusively.
            unsafe { slice::from_raw_parts_mut(self.start, self.len) }
        }
    }

    impl Drop for Pages {
        fn drop(&mut self) {
            // SAFETY: this is the mapping that `new` made, and nothing borrows it any longer.
            unsafe { libc::munmap(self.start.sub(PAGE).cast(), self.len + 2 * PAGE) };
        }
    }
}

#[cfg(not(all(target_os = "linux", not(miri))))]
mod pages {
    const LINE: usize = 64;

    /// Whole cache lines, with no guards.
    pub struct Pages {
        bytes: Vec<u8>,
        skip: usize,
    }

    impl Pages {
        pub fn new(len: usize) -> Self {
            let mut bytes = vec![0; len.next_multiple_of(LINE) + LINE];
            let skip = bytes.as_ptr().addr().wrapping_neg() % LINE;
            bytes.truncate(skip + len.next_multiple_of(LINE));
            Self { bytes, skip }
        }

        pub fn bytes(&self) -> &[u8] {
            &self.bytes[self.skip..]
        }

        pub fn bytes_mut(&mut self) -> &mut [u8] {
            &mut self.bytes[self.skip..]
        }
    }
}
