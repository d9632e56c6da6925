//! Copies so small that nested loops finish before a plan could be made.

use super::moves::{copy, for_each_strided};
use crate::DType;
use crate::layout::{Digit, Layout};
use crate::plan::Input;

/// Planning takes about as long as moving this many elements one by one.
const MOST_ELEMENTS: usize = 2048;
/// A call of `memcpy` takes about as long as moving this many.
const LONG_ROW: usize = 16;

/// Whether a source is small, and has only strides.
#[inline(always)]
pub(crate) fn is_tiny(source: Input<'_>) -> bool {
    source.ops.is_empty()
        && source.dtype != DType::BOOL
        && source.layout.map().terms.is_empty()
        && (1..=MOST_ELEMENTS).contains(&source.layout.size())
}

/// Copies a tiny source's elements of `width` bytes, in row-major order, unless the target needs a
/// plan. Says whether it did. Without a target's layout, they are packed from `to` on.
///
/// # Safety
///
/// The buffers must meet the module's contract, for a destination of the source's type.
#[inline(always)]
pub(crate) unsafe fn copy_tiny(
    source: Input<'_>,
    width: usize,
    from: *const u8,
    target: Option<&Layout>,
    mut to: *mut u8,
) -> bool {
    let (src, mut dst_digits) = (source.layout.map(), None);
    if let Some(dst) = target.map(Layout::map) {
        let packed = dst.digits.iter().rev().try_fold(width as isize, |bytes, digit| {
            (digit.stride == bytes).then(|| bytes * digit.len as isize)
        });
        // A packed destination takes the source's digits, whatever its own are.
        dst_digits = match packed {
            _ if !dst.terms.is_empty() => return false,
            Some(_) => None,
            None if src.has_digits_of(dst) => Some(&dst.digits[..]),
            None => return false,
        };
        to = to.wrapping_offset(dst.offset);
    }
    let from = from.wrapping_offset(src.offset);
    // SAFETY: the walk visits the offsets of the two layouts and no others.
    unsafe {
        match width {
            1 => walk::<1>(&src.digits, dst_digits, from, to),
            2 => walk::<2>(&src.digits, dst_digits, from, to),
            4 => walk::<4>(&src.digits, dst_digits, from, to),
            8 => walk::<8>(&src.digits, dst_digits, from, to),
            16 => walk::<16>(&src.digits, dst_digits, from, to),
            _ => return false,
        };
    }
    true
}

/// Without digits of its own, the destination is packed. Returns the number of elements.
unsafe fn walk<const WIDTH: usize>(
    src: &[Digit],
    dst: Option<&[Digit]>,
    from: *const u8,
    to: *mut u8,
) -> usize {
    let dst_stride = |digit: usize, packed: usize| {
        dst.and_then(|dst| dst.get(digit)).map_or((packed * WIDTH) as isize, |digit| digit.stride)
    };
    const ONE: Digit = Digit { len: 1, stride: 0 };
    let (rows, columns, [row_stride, column_stride]) = match *src {
        [] => (ONE, ONE, [0, 0]),
        [columns] => (ONE, columns, [0, dst_stride(0, 1)]),
        [rows, columns] => (rows, columns, [dst_stride(0, columns.len), dst_stride(1, 1)]),
        [outer, ref inner @ ..] => {
            let mut size = 0;
            for index in 0..outer.len as isize {
                let (from, to) = (
                    from.wrapping_offset(index * outer.stride),
                    to.wrapping_offset(index * dst_stride(0, size)),
                );
                // SAFETY: the caller's contract, one digit further in.
                size = unsafe { walk::<WIDTH>(inner, dst.map(|dst| &dst[1..]), from, to) };
            }
            return size * outer.len;
        }
    };
    for row in 0..rows.len as isize {
        let (from, to) =
            (from.wrapping_offset(row * rows.stride), to.wrapping_offset(row * row_stride));
        if columns.len >= LONG_ROW && [columns.stride, column_stride] == [WIDTH as isize; 2] {
            // SAFETY: the row is contiguous on both sides.
            unsafe { to.copy_from_nonoverlapping(from, columns.len * WIDTH) };
            continue;
        }
        for_each_strided((from, columns.stride), (to, column_stride), columns.len, |from, to| {
            // SAFETY: these are one element's offsets on the two sides.
            unsafe { copy::<WIDTH>(from, to) }
        });
    }
    rows.len * columns.len
}
