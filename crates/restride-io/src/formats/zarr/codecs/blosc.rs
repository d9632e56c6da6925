//! Blosc's decoder, into a buffer that the caller has.

use blosc_src::{blosc_cbuffer_validate, blosc_decompress_ctx};

/// Returns how many bytes `encoded` held, if it is sound and they fit `decoded`.
pub(super) fn decompress(encoded: &[u8], decoded: &mut [u8]) -> Option<usize> {
    let mut len = 0;
    // SAFETY: the call reads within the length that it is given, and writes only `len`.
    let status =
        unsafe { blosc_cbuffer_validate(encoded.as_ptr().cast(), encoded.len(), &mut len) };
    if status != 0 || len > decoded.len() {
        return None;
    }
    // SAFETY: the header's own length has just been found to be that of `encoded`, which is what
    // Blosc asks before it decodes untrusted data. It writes at most `len` bytes, which fit, and with a
    // context of its own and one thread it shares no state.
    let written = unsafe {
        blosc_decompress_ctx(encoded.as_ptr().cast(), decoded.as_mut_ptr().cast(), len, 1)
    };
    (usize::try_from(written) == Ok(len)).then_some(len)
}
