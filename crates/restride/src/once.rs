//! Values that are made at their first use, with no lock held meanwhile.
//!
//! A forked child has only the thread that forked. It would wait for ever on a cell that another thread
//! was still filling, as `OnceLock::get_or_init` and `LazyLock` do. Here threads that come at once each
//! make the value, and the first to finish stores it.

use std::sync::OnceLock;

/// The cell's value, which is made unless it is there.
#[inline]
pub fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    let Ok(value) = get_or_try_make(cell, || Ok::<_, std::convert::Infallible>(make()));
    value
}

/// Like [`get_or_make`]. A failure is not kept.
#[inline]
pub fn get_or_try_make<T, E>(
    cell: &OnceLock<T>,
    make: impl FnOnce() -> Result<T, E>,
) -> Result<&T, E> {
    #[cold]
    fn fill<T, E>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        make().map(|made| cell.get_or_init(|| made))
    }
    cell.get().map_or_else(|| fill(cell, make), Ok)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_can_be_filled_while_its_value_is_being_made() {
        let cell = OnceLock::new();
        assert_eq!(*get_or_make(&cell, || *get_or_make(&cell, || 1) + 1), 1);
    }

    #[test]
    fn a_failure_is_not_kept() {
        let cell = OnceLock::new();
        assert_eq!(get_or_try_make(&cell, || Err("no room")), Err("no room"));
        assert_eq!(get_or_try_make(&cell, || Ok::<_, ()>(2)), Ok(&2));
    }
}
