//! Short copies, with the choice of instructions made once for many of them.

use std::mem::MaybeUninit;

use super::Isa;

/// A value in a buffer that may not be aligned.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(super) struct Unaligned<T>(pub T);

/// Copies `N` bytes, which need not be initialised.
#[inline(always)]
pub(super) unsafe fn copy<const N: usize>(from: *const u8, to: *mut u8) {
    // SAFETY: the caller's pointers are valid for `N` bytes, and the type has no alignment.
    unsafe { to.cast::<MaybeUninit<[u8; N]>>().write(from.cast::<MaybeUninit<[u8; N]>>().read()) }
}

/// Copies `N` to `2 * N` bytes as two moves that may overlap.
#[inline(always)]
pub(super) unsafe fn copy_ends<const N: usize>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: both moves lie inside the caller's `len` bytes.
    unsafe {
        copy::<N>(from, to);
        copy::<N>(from.add(len - N), to.add(len - N));
    }
}

/// From this many bytes on, `memcpy` pays for its call: it may write whole lines without reading them.
const LONG_FOR_MEMCPY: usize = 2048;

/// Copies more than 64 bytes.
#[inline(always)]
pub(super) unsafe fn copy_long(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: every move lies inside the caller's `len` bytes.
    unsafe {
        if len >= LONG_FOR_MEMCPY {
            return to.copy_from_nonoverlapping(from, len);
        }
        // The halves go in order, since stores that return to an earlier line run at half the speed.
        let line = |at: usize| copy_ends::<32>(from.add(at), to.add(at), 64);
        if len <= 128 {
            line(0);
            return line(len - 64);
        }
        // After the first move, stores are aligned.
        copy::<32>(from, to);
        let mut done = 32 - to.addr() % 32;
        while done + 64 < len {
            line(done);
            done += 64;
        }
        line(len - 64);
    }
}

/// Evaluates an expression with `$mover(from, to)` as the quickest way to copy `$len` bytes, so
/// that the choice is made once and not for every run. Calling the mover is unsafe.
macro_rules! with_mover {
    ($len:expr, $mover:ident => $body:expr) => {{
        let len: usize = $len;
        with_mover!(@arms len, $mover, $body,
            0 => copy::<0>(); 1 => copy::<1>(); 2 => copy::<2>(); 3 => copy_ends::<2>(3);
            4 => copy::<4>(); 5..8 => copy_ends::<4>(len); 8 => copy::<8>();
            9..16 => copy_ends::<8>(len); 16 => copy::<16>(); 17..32 => copy_ends::<16>(len);
            32 => copy::<32>(); 33..=64 => copy_ends::<32>(len); _ => copy_long::<>(len))
    }};
    (@arms $len:ident, $mover:ident, $body:expr, $($lens:pat => $copy:ident::<$($n:literal)?>($($arg:expr)?));*) => {
        match $len {$(
            $lens => {
                let $mover = |from: *const u8, to: *mut u8| $crate::cpu::moves::$copy::<$($n)?>(from, to $(, $arg)?);
                $body
            }
        )*}
    };
}

/// Evaluates an expression with `$width` as a constant, for the widths that masks have kernels for.
macro_rules! with_width {
    ($len:expr, $width:ident => $body:expr) => {
        match $len {
            1 => with_width!(@ 1, $width, $body),
            2 => with_width!(@ 2, $width, $body),
            4 => with_width!(@ 4, $width, $body),
            8 => with_width!(@ 8, $width, $body),
            _ => unreachable!("other widths go by a table"),
        }
    };
    (@ $value:literal, $width:ident, $body:expr) => {{
        const $width: usize = $value;
        $body
    }};
}

pub(super) use {with_mover, with_width};

/// Copies `len` bytes.
///
/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline(always)]
pub(super) unsafe fn copy_bytes(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the mover touches only those bytes.
    unsafe { with_mover!(len, mover => mover(from, to)) }
}

/// Like [`copy_bytes`], and makes each byte 0 or 1.
#[inline(always)]
pub(super) unsafe fn copy_bools(from: *const u8, to: *mut u8, len: usize) {
    const GROUP: usize = 32;
    // A closure would not be inlined, and so miss the caller's instruction set.
    #[inline(always)]
    unsafe fn group(from: *const u8, to: *mut u8, at: usize) {
        // SAFETY: the caller has so many bytes on both sides.
        unsafe {
            let mut bytes = from.add(at).cast::<[u8; GROUP]>().read();
            for byte in &mut bytes {
                *byte = (*byte).min(1);
            }
            to.add(at).cast::<[u8; GROUP]>().write(bytes);
        }
    }
    // SAFETY: every move lies inside the caller's `len` bytes.
    unsafe {
        if len < GROUP {
            return (0..len).for_each(|at| *to.add(at) = (*from.add(at)).min(1));
        }
        // After the first move, stores are aligned.
        group(from, to, 0);
        let mut done = GROUP - to.addr() % GROUP;
        while done + GROUP < len {
            group(from, to, done);
            done += GROUP;
        }
        group(from, to, len - GROUP);
    }
}

/// Repeats a cell over `len` bytes, which are a whole number of them and one at least.
///
/// # Safety
///
/// The cell must be readable, and have a byte at least. The bytes must be writable, and apart from it.
#[inline(always)]
pub(crate) unsafe fn fill_run(from: *const u8, cell: usize, to: *mut u8, len: usize) {
    const PATTERN: usize = 32;
    // SAFETY: the caller's contract. Each copy takes bytes that have been written.
    unsafe {
        if let Some(byte) = repeated_byte(from, cell) {
            return to.write_bytes(byte, len);
        }
        let pattern = match cell {
            _ if len < PATTERN => None,
            2 => Some(repeated::<2, PATTERN>(from)),
            4 => Some(repeated::<4, PATTERN>(from)),
            8 => Some(repeated::<8, PATTERN>(from)),
            16 => Some(repeated::<16, PATTERN>(from)),
            _ => None,
        };
        if let Some(pattern) = pattern {
            let store = |at: usize| to.add(at).cast::<[u8; PATTERN]>().write(pattern);
            // Between the first store and the last, all are as aligned as whole cells can be.
            let skew = (to.addr().wrapping_neg() % PATTERN) & !(cell - 1);
            store(0);
            for number in 0..(len - skew) / PATTERN {
                store(skew + number * PATTERN);
            }
            return store(len - PATTERN);
        }
        copy_bytes(from, to, cell);
        let mut done = cell;
        while done < len {
            let more = done.min(len - done);
            copy_bytes(to, to.add(done), more);
            done += more;
        }
    }
}

/// The cell must be readable.
#[inline(always)]
unsafe fn repeated<const CELL: usize, const LEN: usize>(cell: *const u8) -> [u8; LEN] {
    let mut pattern = [0; LEN];
    // SAFETY: the caller's contract.
    pattern.as_chunks_mut::<CELL>().0.fill(unsafe { cell.cast::<[u8; CELL]>().read() });
    pattern
}

/// The byte that a cell consists of, as zero and -1 do.
///
/// # Safety
///
/// The cell must be readable, and have a byte at least.
#[inline]
pub(super) unsafe fn repeated_byte(cell: *const u8, len: usize) -> Option<u8> {
    // SAFETY: the caller's contract.
    let bytes = unsafe { std::slice::from_raw_parts(cell, len) };
    bytes.iter().all(|&byte| byte == bytes[0]).then(|| bytes[0])
}

/// Copies `count` runs of `len` bytes, in order. Each side is its first run and its stride.
///
/// # Safety
///
/// As for [`copy_bytes`], run by run.
pub(super) unsafe fn copy_strided(
    isa: Isa,
    from: (*const u8, isize),
    to: (*mut u8, isize),
    len: usize,
    count: usize,
) {
    isa.compiled(
        #[inline(always)]
        // SAFETY: the mover touches only one run on each side.
        move || unsafe {
            // With one stride known, the loop has half the arithmetic.
            match len {
                1 | 2 | 4 | 8 if from.1 == len as isize => with_width!(len, WIDTH => {
                    let from = (from.0, WIDTH as isize);
                    for_each_strided(from, to, count, |from, to| copy::<WIDTH>(from, to))
                }),
                _ => with_mover!(len, mover => for_each_strided(from, to, count, mover)),
            }
        },
    );
}

/// Visits `count` pairs of places, four at a time and then singly. That costs less to set up than
/// the compiler's own unrolling.
#[inline(always)]
pub(super) fn for_each_strided(
    (mut from, from_stride): (*const u8, isize),
    (mut to, to_stride): (*mut u8, isize),
    mut count: usize,
    visit: impl Fn(*const u8, *mut u8),
) {
    let nth = |from: *const u8, to: *mut u8, n: isize| {
        (
            from.wrapping_offset(n.wrapping_mul(from_stride)),
            to.wrapping_offset(n.wrapping_mul(to_stride)),
        )
    };
    while count >= 4 {
        for n in 0..4 {
            let (from, to) = nth(from, to, n);
            visit(from, to);
        }
        ((from, to), count) = (nth(from, to, 4), count - 4);
    }
    for n in (0..3).take_while(|&n| n < count as isize) {
        let (from, to) = nth(from, to, n);
        visit(from, to);
    }
}
