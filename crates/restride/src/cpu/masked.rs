//! Assignment where a mask allows it. The other elements are neither read nor written.

use std::slice;

use super::arch::{Vector, with_vector};
use super::moves::{copy_bytes, with_mover};
use super::{Function, Isa};
use crate::plan::Effect;

/// Stores the first source's elements, of this many bytes, where the second's bytes are not zero.
pub(crate) struct Masked(pub usize);

impl Function for Masked {
    fn effect(&self) -> Effect {
        Effect::Update
    }

    unsafe fn run(&self, isa: Isa, [from, mask]: [*const u8; 2], to: *mut u8, count: usize) {
        let width = self.0;
        // SAFETY: the trait's contract. A bit stands for an element on both sides.
        unsafe {
            let (words, rest) = slice::from_raw_parts(mask, count).as_chunks::<64>();
            with_vector!(isa, V => with_mover!(width, mover => {
                for (number, bytes) in words.iter().enumerate() {
                    let (from, to) = (from.add(number * 64 * width), to.add(number * 64 * width));
                    let mut bits = V::non_zero(bytes);
                    if bits == u64::MAX {
                        copy_bytes(from, to, 64 * width);
                        continue;
                    }
                    while bits != 0 {
                        let at = bits.trailing_zeros() as usize * width;
                        mover(from.add(at), to.add(at));
                        bits &= bits - 1;
                    }
                }
            }));
            let done = (count - rest.len()) * width;
            self.one_by_one(from.add(done), rest, to.add(done));
        }
    }

    unsafe fn scatter(
        &self,
        [from, mask]: [*const u8; 2],
        to: *mut u8,
        offsets: &[isize],
        run: usize,
    ) {
        for (number, &offset) in offsets.iter().enumerate() {
            // SAFETY: the trait's contract, run by run.
            unsafe {
                let mask = slice::from_raw_parts(mask.add(number * run), run);
                self.one_by_one(from.add(number * run * self.0), mask, to.wrapping_offset(offset));
            }
        }
    }
}

impl Masked {
    #[inline(always)]
    unsafe fn one_by_one(&self, from: *const u8, mask: &[u8], to: *mut u8) {
        for (at, _) in mask.iter().enumerate().filter(|&(_, &byte)| byte != 0) {
            // SAFETY: both sides have an element for each byte of the mask.
            unsafe { copy_bytes(from.add(at * self.0), to.add(at * self.0), self.0) };
        }
    }
}
