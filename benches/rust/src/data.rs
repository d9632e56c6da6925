//! The buffers that contenders work on.

use restride::{Complex, Element};

/// An element that every contender can move.
pub trait Value: Element + Default + PartialEq {
    /// A value made from 24 bits, which any float here holds exactly.
    fn from_bits(bits: u32) -> Self;
}

macro_rules! values {
    ($($type:ty => |$bits:ident| $value:expr,)*) => {$(
        impl Value for $type {
            fn from_bits($bits: u32) -> Self {
                $value
            }
        }
    )*};
}

values! {
    u8 => |bits| bits as u8,
    u16 => |bits| bits as u16,
    f32 => |bits| bits as f32,
    f64 => |bits| bits.into(),
    Complex<f32> => |bits| Complex::new(bits as f32, -(bits as f32)),
    Complex<f64> => |bits| Complex::new(bits.into(), -f64::from(bits)),
}

/// Values with no short period, so that a misplaced row or tile shows.
pub fn source<T: Value>(len: usize) -> Vec<T> {
    buffer(len, |at| {
        T::from_bits(((at as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as u32)
    })
}

/// A vector as the allocator aligns it, on huge pages where the system has them, all faulted in.
pub fn buffer<T>(len: usize, value: impl FnMut(usize) -> T) -> Vec<T> {
    let mut buffer = Vec::<T>::with_capacity(len);
    advise_huge_pages(buffer.as_mut_ptr().cast(), len * size_of::<T>());
    buffer.extend((0..len).map(value));
    buffer
}

#[cfg(target_os = "linux")]
fn advise_huge_pages(start: *mut u8, bytes: usize) {
    /// A multiple of every base page size in use.
    const PAGE: usize = 64 << 10;
    let skip = start.addr().wrapping_neg() % PAGE;
    if let Some(rest) = bytes.checked_sub(skip) {
        // SAFETY: the range lies inside the allocation, and this advice changes no contents.
        unsafe { libc::madvise(start.add(skip).cast(), rest / PAGE * PAGE, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages(_: *mut u8, _: usize) {}
