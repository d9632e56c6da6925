//! The C interface. `include/restride.h` is its reference, and has each function's contract.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use restride::internal::check_index_type;
use restride::internal::dlpack::{HOST_DEVICES, Tensor};
use restride::{Chain, DynView, DynViewMut, Error, Index, MAX_RANK, Order, Result};

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Gives 0, or keeps the text of the failure and gives -1.
fn status(job: impl FnOnce() -> Result<()>) -> c_int {
    let text = match catch_unwind(AssertUnwindSafe(job)) {
        Ok(Ok(())) => return 0,
        Ok(Err(error)) => error.to_string(),
        Err(_) => "a fault in restride, which it has printed to standard error".to_owned(),
    };
    // A thread that is ending has no place for the text.
    _ = LAST_ERROR.try_with(|last| last.replace(CString::new(text).unwrap_or_default()));
    -1
}

fn check_shape(role: &str, found: &[usize], needed: &[usize]) -> Result<()> {
    let reason = || format!("its shape is {found:?}, and must be {needed:?}");
    if found == needed { Ok(()) } else { Err(Error::invalid(role, reason())) }
}

/// A tensor's first element and its layout. Errors call it by its `role`.
///
/// # Safety
///
/// The pointer is null, or to a tensor whose shape, and strides if it has them, have one value per axis.
unsafe fn layout<'t>(tensor: *const Tensor, role: &str) -> Result<(&'t Tensor, *mut u8, Chain)> {
    let refuse = |reason: &str| Error::invalid(role, reason);
    // SAFETY: by the contract.
    let tensor = unsafe { tensor.as_ref() }.ok_or_else(|| refuse("it is null"))?;
    if !HOST_DEVICES.contains(&tensor.device_type) {
        return Err(refuse("it is not in the CPU's memory"));
    }
    let dtype = tensor.dtype.element().ok_or_else(|| refuse("its elements are not whole bytes"))?;
    if !usize::try_from(tensor.rank).is_ok_and(|rank| rank <= MAX_RANK) {
        return Err(refuse("its number of axes is negative or too large"));
    }
    // SAFETY: by the contract.
    let (shape, strides) = unsafe { (tensor.list(tensor.shape), tensor.list(tensor.strides)) };
    let shape = shape.ok_or_else(|| refuse("its shape is null"))?;
    let shape: Option<Vec<usize>> = shape.iter().map(|&len| len.try_into().ok()).collect();
    let shape = shape.ok_or_else(|| refuse("it has a negative length"))?;
    let bytes = |&stride: &i64| isize::try_from(stride).ok()?.checked_mul(dtype.size() as isize);
    let chain = match strides.map(|all| all.iter().map(bytes).collect()) {
        Some(Some::<Vec<isize>>(strides)) => Chain::strided(dtype, shape, strides, 0)?,
        Some(None) => return Err(refuse("it has a stride that is too large")),
        None => Chain::new(dtype, shape, Order::C)?,
    };
    if tensor.data.is_null() && chain.size() > 0 {
        return Err(refuse("its data is null"));
    }
    Ok((tensor, tensor.origin(), chain))
}

/// A source, and a destination whose type it can be cast to.
///
/// # Safety
///
/// As for [`layout`], and the source's memory may be read and the destination's written.
unsafe fn pair<'t>(
    from: *const Tensor,
    to: *const Tensor,
) -> Result<(DynView<'t>, DynViewMut<'t>)> {
    // SAFETY: by the contract.
    let ((from, source, reads), (to, target, writes)) =
        unsafe { (layout(from, "source")?, layout(to, "destination")?) };
    // The engine knows only the size of an opaque element.
    if from.dtype != to.dtype && (reads.dtype().is_opaque() || writes.dtype().is_opaque()) {
        return Err(Error::invalid("types", "they differ, and one of them cannot be cast"));
    }
    // SAFETY: the chains are the tensors' own layouts. Such views may overlap.
    unsafe { Ok((DynView::from_raw(source, reads), DynViewMut::from_raw(target, writes)?)) }
}

/// # Safety
///
/// As for [`layout`], and its memory may be read.
unsafe fn index(positions: *const Tensor) -> Result<Index> {
    // SAFETY: by the contract.
    let (_, origin, chain) = unsafe { layout(positions, "indices") }?;
    check_index_type(chain.dtype())?;
    // SAFETY: the chain is the tensor's own layout.
    Ok(Index::from(&unsafe { DynView::from_raw(origin, chain) }))
}

/// # Safety
///
/// See the header.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_copy(from: *const Tensor, to: *const Tensor) -> c_int {
    status(|| {
        // SAFETY: the header asks this of the caller.
        let (from, mut to) = unsafe { pair(from, to) }?;
        check_shape("destination", to.shape(), from.shape())?;
        to.assign(&from)
    })
}

/// # Safety
///
/// See the header.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_gather(
    from: *const Tensor,
    axis: i32,
    indices: *const Tensor,
    to: *const Tensor,
) -> c_int {
    status(|| {
        // SAFETY: the header asks this of the caller.
        let ((from, mut to), index) = unsafe { (pair(from, to)?, index(indices)?) };
        let picked = from.take(index, axis)?;
        check_shape("destination", to.shape(), picked.shape())?;
        to.assign(&picked)
    })
}

/// # Safety
///
/// See the header.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_scatter(
    from: *const Tensor,
    axis: i32,
    indices: *const Tensor,
    to: *const Tensor,
) -> c_int {
    status(|| {
        // SAFETY: the header asks this of the caller.
        let ((from, to), index) = unsafe { (pair(from, to)?, index(indices)?) };
        let mut places = to.take(index, axis)?;
        check_shape("source", from.shape(), places.shape())?;
        places.assign(&from)
    })
}

/// See the header.
#[unsafe(no_mangle)]
pub extern "C" fn restride_set_threads(threads: usize) {
    restride::set_threads(threads);
}

/// See the header.
#[unsafe(no_mangle)]
pub extern "C" fn restride_threads() -> usize {
    restride::threads()
}

/// See the header.
#[unsafe(no_mangle)]
pub extern "C" fn restride_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}
