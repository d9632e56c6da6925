//! The loops of a reduction, on one tile at a time.
//!
//! They spell out the order in which values combine, so every instruction set gives the same bits.
//! No value passes through more than a few steps beyond those of a balanced tree.

use std::hint::black_box;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::{ptr, slice};

use super::Isa;
use super::moves::Unaligned;
use crate::Element;
use crate::element::Primitive;

/// The values of a long row that are in flight at once: four 256-bit vectors of `f32`.
const WIDE: usize = 32;
/// The same for a short row, or the end of a long one.
const NARROW: usize = 8;
/// The values that a lane takes one after another. It bounds the rounding error: NumPy's take 16.
pub(crate) const DEPTH: usize = 8;

/// A way to combine two values into one.
pub(crate) trait Operator<A> {
    /// Whether the compiler knows that order does not matter, and so vectorises a plain loop.
    const REORDERS: bool;

    fn combine(a: A, b: A) -> A;
}

/// An axis of a tile: `len` steps of `inner` values each. It repeats to the end of the tile.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub len: usize,
    pub inner: usize,
}

/// One operator's loops from one type of input, given as bytes, to values of type `A`.
pub(crate) struct Loops<A> {
    /// The input as it is.
    pub load: fn(&[u8]) -> Vec<A>,
    /// Combines the input into as many values, one each.
    pub merge: fn(Isa, &[u8], &mut [A]),
    /// Combines the input along an axis, into the start of a slice that has room for all the input.
    /// For one long row, room for one value in [`DEPTH`] will do.
    pub collapse: fn(Isa, &[u8], Span, &mut [A]),
}

impl<A: Element> Loops<A> {
    pub fn new<I: Element + Into<A>, O: Operator<A>>() -> Self {
        Self { load: load::<I, A>, merge: merge::<I, A, O>, collapse: collapse::<I, A, O> }
    }
}

impl<I: Element> Unaligned<I> {
    #[inline(always)]
    fn all(bytes: &[u8]) -> &[Self] {
        const { assert!(!matches!(I::DTYPE.kind(), Primitive::Bool), "not every byte is a bool") };
        // SAFETY: `Self` has an alignment of one, and any bits are an element other than a bool.
        unsafe { slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len() / size_of::<I>()) }
    }

    #[inline(always)]
    fn get<A>(self) -> A
    where
        I: Into<A>,
    {
        { self.0 }.into()
    }
}

pub(crate) fn bytes_of<A: Element>(values: &[A]) -> &[u8] {
    // SAFETY: an element has no padding, so all of its bytes are initialised.
    unsafe { slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

fn load<I: Element + Into<A>, A>(input: &[u8]) -> Vec<A> {
    Unaligned::<I>::all(input).iter().map(|value| value.get()).collect()
}

fn merge<I: Element + Into<A>, A: Copy, O: Operator<A>>(isa: Isa, input: &[u8], out: &mut [A]) {
    isa.compiled(
        #[inline(always)]
        || combine_each::<I, A, O>(Unaligned::all(input), out),
    );
}

fn collapse<I: Element + Into<A>, A: Copy, O: Operator<A>>(
    isa: Isa,
    input: &[u8],
    Span { len, inner }: Span,
    out: &mut [A],
) {
    let input = Unaligned::<I>::all(input);
    isa.compiled(
        #[inline(always)]
        || match (len, inner) {
            (2, 1) => short_rows::<I, A, O, 2>(input, out),
            (3, 1) => short_rows::<I, A, O, 3>(input, out),
            (4, 1) => short_rows::<I, A, O, 4>(input, out),
            (_, 1) => {
                for (number, row) in input.chunks_exact(len).enumerate() {
                    long_row::<I, A, O>(row, &mut out[number..]);
                }
            }
            _ => {
                for (number, rows) in input.chunks_exact(len * inner).enumerate() {
                    columns::<I, A, O>(rows, Span { len, inner }, &mut out[number * inner..]);
                }
            }
        },
    );
}

/// With the length known, the compiler vectorises across rows.
#[inline(always)]
fn short_rows<I: Element + Into<A>, A, O: Operator<A>, const LEN: usize>(
    input: &[Unaligned<I>],
    out: &mut [A],
) {
    for (to, row) in out.iter_mut().zip(input.as_chunks::<LEN>().0) {
        *to = in_order::<I, A, O>(row);
    }
}

/// Leaves the result in `out[0]`, and works in the start of `out`.
#[inline(always)]
fn long_row<I: Element + Into<A>, A: Copy, O: Operator<A>>(row: &[Unaligned<I>], out: &mut [A]) {
    if O::REORDERS || row.len() < NARROW {
        out[0] = in_order::<I, A, O>(row);
        return;
    }
    let (wide, rest) = row.as_chunks::<WIDE>();
    let (narrow, rest) = rest.as_chunks::<NARROW>();
    let mut lanes: [A; NARROW];
    if wide.is_empty() {
        lanes = in_lanes::<I, A, O, NARROW>(narrow);
    } else {
        for (to, piece) in out.as_chunks_mut().0.iter_mut().zip(wide.chunks(DEPTH)) {
            *to = in_lanes::<I, A, O, WIDE>(piece);
        }
        halve::<A, O>(out, Span { len: wide.len().div_ceil(DEPTH), inner: WIDE });
        halve::<A, O>(out, Span { len: WIDE / NARROW, inner: NARROW });
        lanes = out.as_chunks().0[0];
        for group in narrow {
            combine_each::<I, A, O>(group, &mut lanes);
        }
    }
    // If it sees the lanes meet, the compiler narrows every vector above to the last step's two.
    black_box(&mut lanes);
    halve::<A, O>(&mut lanes, Span { len: NARROW, inner: 1 });
    out[0] = match rest {
        [] => lanes[0],
        _ => O::combine(lanes[0], in_order::<I, A, O>(rest)),
    };
}

#[inline(always)]
fn combine_each<I: Element + Into<A>, A: Copy, O: Operator<A>>(
    input: &[Unaligned<I>],
    out: &mut [A],
) {
    for (to, value) in out.iter_mut().zip(input) {
        *to = O::combine(*to, value.get());
    }
}

#[inline(always)]
fn in_order<I: Element + Into<A>, A, O: Operator<A>>(row: &[Unaligned<I>]) -> A {
    let mut total = row[0].get();
    for value in &row[1..] {
        total = O::combine(total, value.get());
    }
    total
}

#[inline(always)]
fn in_lanes<I: Element + Into<A>, A: Copy, O: Operator<A>, const LANES: usize>(
    groups: &[[Unaligned<I>; LANES]],
) -> [A; LANES] {
    let mut lanes = [groups[0][0].get(); LANES];
    for (lane, value) in lanes.iter_mut().zip(&groups[0]) {
        *lane = value.get();
    }
    for group in &groups[1..] {
        combine_each::<I, A, O>(group, &mut lanes);
    }
    lanes
}

/// Combines rows into the first row of `out`. The first halving reads them from the input.
#[inline(always)]
fn columns<I: Element + Into<A>, A: Copy, O: Operator<A>>(
    rows: &[Unaligned<I>],
    Span { len, inner }: Span,
    out: &mut [A],
) {
    let len = len.div_ceil(2);
    let (low, high) = rows.split_at(len * inner);
    for ((to, a), b) in out.iter_mut().zip(low).zip(high) {
        *to = O::combine(a.get(), b.get());
    }
    for (to, middle) in out[high.len()..].iter_mut().zip(&low[high.len()..]) {
        *to = middle.get();
    }
    halve::<A, O>(out, Span { len, inner });
}

/// Lays the second half of the rows on the first until one is left. That is a balanced tree, and
/// its loops are long however short a row is.
#[inline(always)]
fn halve<A: Copy, O: Operator<A>>(rows: &mut [A], Span { mut len, inner }: Span) {
    while len > 1 {
        let (low, high) = rows[..len * inner].split_at_mut(len.div_ceil(2) * inner);
        for (to, value) in low.iter_mut().zip(high) {
            *to = O::combine(*to, *value);
        }
        len = len.div_ceil(2);
    }
}

/// Room for results, which may be unaligned, and which threads fill side by side.
pub(crate) struct Results<'a, A> {
    start: *mut A,
    len: usize,
    borrow: PhantomData<&'a mut [MaybeUninit<A>]>,
}

// SAFETY: the only access is `write`, whose callers keep to positions of their own.
unsafe impl<A: Element> Sync for Results<'_, A> {}

impl<A: Element> Results<'_, A> {
    /// # Safety
    ///
    /// There must be room for `len` values at `start`, which nothing else touches while this lives.
    pub unsafe fn new(start: *mut u8, len: usize) -> Self {
        Self { start: start.cast(), len, borrow: PhantomData }
    }

    /// # Safety
    ///
    /// No other thread may write the same positions.
    pub unsafe fn write(&self, position: usize, values: &[A]) {
        assert!(position <= self.len && values.len() <= self.len - position);
        let bytes = bytes_of(values);
        // SAFETY: the positions lie in the room, and are the caller's alone.
        unsafe {
            ptr::copy_nonoverlapping(bytes.as_ptr(), self.start.add(position).cast(), bytes.len())
        };
    }
}
