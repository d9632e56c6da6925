//! Reading a view's elements by their positions, for the jobs that have no tiles of their own.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::{ptr, slice};

use super::Isa;
use super::convert::convert;
use super::gather::gather;
use super::moves::copy_strided;
use crate::element::{lower, output_of};
use crate::layout::Digit;
use crate::machine::Machine;
use crate::plan::{Input, LINE, Pipeline, Second};
use crate::{DType, Element};

/// A source that can be read at any range of row-major positions.
#[derive(Clone)]
pub(crate) struct Reader<'a> {
    isa: Isa,
    source: Second,
    start: *const u8,
    size: usize,
    dtype: DType,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: it stands for a `&'a [u8]`.
unsafe impl Send for Reader<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Reader<'_> {}

impl<'a> Reader<'a> {
    /// # Safety
    ///
    /// The input's layout must be valid for memory at `start` that stays readable for `'a`.
    pub unsafe fn new(input: Input<'_>, start: *const u8) -> Self {
        let mut operand_maps = Vec::new();
        let stages = lower(input.dtype, input.ops, &mut operand_maps);
        let mut map = input.layout.map().clone();
        operand_maps.iter_mut().chain([&mut map]).for_each(|map| map.merge());
        let size = input.layout.size();
        let pipeline =
            if size > 0 { Pipeline::new(&stages, &operand_maps) } else { Pipeline::default() };
        let dtype = output_of(input.dtype, &stages);
        let source = Second { map, width: input.dtype.size(), pipeline };
        Self { isa: Machine::current().isa, source, start, size, dtype, borrow: PhantomData }
    }

    /// The elements from position `start` on, as many as `buffer` has room for. They are in the
    /// buffer, or where they already lie packed in the source.
    pub fn bytes<'b>(&'b self, start: usize, buffer: &'b mut [u8]) -> &'b [u8] {
        let count = buffer.len().checked_div(self.dtype.size()).unwrap_or(0);
        // SAFETY: the buffer has room, and either place holds that many initialised bytes.
        unsafe {
            slice::from_raw_parts(
                self.fetch(start, count, buffer.as_mut_ptr()),
                count * self.dtype.size(),
            )
        }
    }

    /// All the elements, if they lie packed in the source as they are to be read.
    pub fn packed(&self) -> Option<&'a [u8]> {
        let Second { map, width, pipeline } = &self.source;
        let is_packed = map.digits[..] == [Digit { len: self.size, stride: *width as isize }]
            && map.terms.is_empty()
            && pipeline.steps.is_empty();
        let start = self.start.wrapping_offset(map.offset);
        // SAFETY: these bytes are the layout's elements.
        is_packed.then(|| unsafe { slice::from_raw_parts(start, self.size * width) })
    }

    /// Replaces a vector's contents by `count` elements from position `start` on.
    pub fn read<T: Element>(&self, start: usize, count: usize, values: &mut Vec<T>) {
        values.clear();
        values.reserve(count);
        // SAFETY: the room was reserved, and is filled before it counts.
        unsafe {
            self.write(start, count, values.as_mut_ptr());
            values.set_len(count);
        }
    }

    pub fn one<T: Element>(&self, position: usize) -> T {
        let mut value = MaybeUninit::uninit();
        // SAFETY: there is room for one, and it is filled.
        unsafe {
            self.write(position, 1, value.as_mut_ptr());
            value.assume_init()
        }
    }

    /// Writes valid values, since element work leaves every bool 0 or 1.
    unsafe fn write<T: Element>(&self, start: usize, count: usize, to: *mut T) {
        assert_eq!(T::DTYPE, self.dtype.native());
        // SAFETY: the caller has room for `count` elements of this size.
        unsafe {
            let from = self.fetch(start, count, to.cast());
            if from != to.cast_const().cast() {
                ptr::copy_nonoverlapping(from, to.cast(), count * size_of::<T>());
            }
        }
    }

    unsafe fn fetch(&self, start: usize, count: usize, room: *mut u8) -> *const u8 {
        assert!(start <= self.size && count <= self.size - start, "positions lie inside the view");
        if count == 0 {
            return room;
        }
        // SAFETY: the positions are the layout's, and the caller has the room.
        unsafe { read_into(self.isa, &self.source, self.start, start..start + count, room) }
    }
}

/// The bytes that are gathered for element work at a time.
const CHUNK: usize = 4096;

/// Returns the elements at some positions, at least one, packed: in `room`, or in the source.
///
/// # Safety
///
/// The source's map must be valid for `start` at those positions, and `room` must hold the result.
pub(super) unsafe fn read_into(
    isa: Isa,
    source: &Second,
    start: *const u8,
    positions: Range<usize>,
    room: *mut u8,
) -> *const u8 {
    // SAFETY: the caller's contract. A chunk fits the buffer.
    unsafe {
        let Some(last) = source.pipeline.steps.last() else {
            return read_raw(isa, source, start, positions, room);
        };
        let (mut raw, each) = ([MaybeUninit::<u8>::uninit(); CHUNK], CHUNK / source.width);
        for first in positions.clone().step_by(each) {
            let chunk = first..positions.end.min(first + each);
            let from = read_raw(isa, source, start, chunk.clone(), raw.as_mut_ptr().cast());
            let to = room.add((first - positions.start) * last.output().size());
            convert(isa, &source.pipeline.steps, from, to, chunk.len(), first);
        }
        room
    }
}

/// Like [`read_into`], before any element work.
unsafe fn read_raw(
    isa: Isa,
    source: &Second,
    start: *const u8,
    positions: Range<usize>,
    room: *mut u8,
) -> *const u8 {
    let (map, width) = (&source.map, source.width);
    let Digit { len: run, stride } = match map.digits.last() {
        Some(&digit) if !map.looks_up(map.digits.len() - 1) => digit,
        _ => Digit { len: 1, stride: width as isize },
    };
    let packed = stride == width as isize;
    if packed && positions.start % run + positions.len() <= run || positions.len() == 1 {
        return start.wrapping_offset(map.at(positions.start));
    }
    let place = |position: usize| room.wrapping_add((position - positions.start) * width);
    if run * if packed { width } else { 2 } >= LINE {
        let mut position = positions.start;
        while position < positions.end {
            let count = (run - position % run).min(positions.end - position);
            // SAFETY: these elements are a stride apart in the source, and have their place in the room.
            unsafe {
                let (from, to) = (start.offset(map.at(position)), place(position));
                match packed {
                    true => ptr::copy_nonoverlapping(from, to, count * width),
                    false => copy_strided(isa, (from, stride), (to, width as isize), width, count),
                }
            };
            position += count;
        }
    } else {
        // SAFETY: the offsets are the source's, and the chunk has its place in the room.
        map.for_each_chunk(positions.clone(), |first, offsets| unsafe {
            gather(start, offsets, width, place(first))
        });
    }
    room
}
