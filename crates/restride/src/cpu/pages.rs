//! A destination whose pages have yet to be faulted in, as those of a new array do.

#[cfg(all(target_os = "linux", not(miri)))]
use crate::buffer::PAGE;

/// Whether the page at an address has yet to be faulted in. The system then clears it at the first
/// write, which leaves it in the cache.
#[cfg(all(target_os = "linux", not(miri)))]
pub(crate) fn is_untouched(address: *mut u8) -> bool {
    let (page, mut state) = (address.wrapping_sub(address.addr() % PAGE), 1);
    // SAFETY: the call asks about one page, so it writes one byte. It fails where nothing is mapped.
    unsafe { libc::mincore(page.cast(), 1, &mut state) };
    state & 1 == 0
}

#[cfg(not(all(target_os = "linux", not(miri))))]
pub(crate) fn is_untouched(_: *mut u8) -> bool {
    false
}

/// Faults in the pages of a stretch that is about to be written, if they are small. One call for many of them
/// takes little more than half as long as a fault for each. Says whether it did.
#[cfg(all(target_os = "linux", not(miri)))]
pub(crate) fn fault_in_small_pages(start: *mut u8, bytes: usize) -> bool {
    /// A huge page, and what a thread takes at a time.
    const PIECE: usize = 2 << 20;
    /// The pages of a larger mapped file might be written back before their turn comes.
    const MOST: usize = 1 << 30;
    let skip = start.addr().wrapping_neg() % PIECE;
    let pieces = bytes.saturating_sub(skip) / PIECE;
    let first = start.wrapping_add(skip).expose_provenance();
    let place = |offset: usize| std::ptr::with_exposed_provenance_mut::<u8>(first + offset);
    // SAFETY: the pages lie inside the stretch, and the call changes none of their contents.
    let fault_in = |offset: usize, len: usize| unsafe {
        libc::madvise(place(offset).cast(), len, libc::MADV_POPULATE_WRITE) == 0
    };
    // An emulator may accept the call and do nothing.
    let works = pieces > 0 && bytes <= MOST && fault_in(0, PAGE) && !is_untouched(place(0));
    let are_small = works && is_untouched(place(PIECE - PAGE));
    if are_small {
        super::share(crate::threads(), pieces, &|own| {
            fault_in(own.start * PIECE, own.len() * PIECE);
        });
    }
    are_small
}

#[cfg(not(all(target_os = "linux", not(miri))))]
pub(crate) fn fault_in_small_pages(_: *mut u8, _: usize) -> bool {
    false
}

#[cfg(all(test, target_os = "linux", not(miri)))]
mod tests {
    use super::*;

    #[test]
    fn small_pages_are_faulted_in_and_keep_their_contents() {
        // An allocation of this size has a mapping of its own.
        let mut zeros = vec![0u8; 64 << 20];
        let (start, len) = (zeros.as_mut_ptr(), zeros.len());
        let page = start.wrapping_add(start.addr().wrapping_neg() % PAGE);
        // SAFETY: the range is whole pages of the vector, and the advice changes none of their contents.
        unsafe { libc::madvise(page.cast(), len - PAGE, libc::MADV_NOHUGEPAGE) };
        zeros[40 << 20] = 7;
        let start = zeros.as_mut_ptr();
        // Some allocators clear memory themselves, and Linux before 5.14 refuses the call.
        let was_untouched = is_untouched(start.wrapping_add(len / 2));
        let is_done = fault_in_small_pages(start, len);
        assert_eq!(is_untouched(start.wrapping_add(len / 2)), was_untouched && !is_done);
        assert_eq!(zeros[40 << 20], 7);
    }
}
