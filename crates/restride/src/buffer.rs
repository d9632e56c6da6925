//! Large allocations: fallible, and on huge pages where the system has them.

use crate::{Error, Result};

/// A multiple of every base page size in use.
#[cfg(all(target_os = "linux", not(miri)))]
pub(crate) const PAGE: usize = 64 << 10;

/// An empty vector with room for `len` elements.
pub(crate) fn reserve<T>(len: usize) -> Result<Vec<T>> {
    let mut buffer = Vec::<T>::new();
    let bytes = len.saturating_mul(size_of::<T>());
    buffer.try_reserve_exact(len).map_err(|_| Error::OutOfMemory { bytes })?;
    advise_huge_pages(buffer.as_mut_ptr().cast(), bytes);
    Ok(buffer)
}

/// Faulting in small pages takes several times as long as the copy that fills them.
#[cfg(all(target_os = "linux", not(miri)))]
fn advise_huge_pages(start: *mut u8, bytes: usize) {
    /// The smallest allocation that is sure to hold a whole 2 MiB page.
    const WORTH_ASKING: usize = 4 << 20;
    if bytes >= WORTH_ASKING {
        let skip = start.addr().wrapping_neg() % PAGE;
        let (start, len) = (start.wrapping_add(skip), (bytes - skip) / PAGE * PAGE);
        // SAFETY: the range lies inside the allocation, and this advice changes no contents. A
        // refusal only leaves the pages small.
        unsafe { libc::madvise(start.cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(all(target_os = "linux", not(miri))))]
fn advise_huge_pages(_: *mut u8, _: usize) {}
