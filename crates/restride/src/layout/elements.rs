//! Changing what counts as one element, along the last axis.

use super::{Layout, Repeats, checked_size};
use crate::Result;

impl Layout {
    /// Makes one element of each `count` in a row, if those lie end to end. Says whether they do. Each has
    /// `width` bytes, and `count` divides the last axis.
    pub fn merge_elements(&mut self, count: usize, width: usize) -> bool {
        if count == 1 {
            return true;
        }
        if !self.is_empty() {
            self.map.merge();
            let last = self.map.digits.len() - 1;
            let digit = self.map.digits[last];
            if digit.stride != width as isize
                || !digit.len.is_multiple_of(count)
                || self.map.looks_up(last)
            {
                return false;
            }
            // Elements that were the same or apart may now overlap in part.
            self.repeats = if self.is_distinct() { Repeats::Never } else { Repeats::Maybe };
            self.map.narrow(last, 0, count as isize, digit.len / count);
            self.map.drop_units();
        }
        *self.shape.last_mut().expect("it has a last axis") /= count;
        true
    }

    /// Makes `count` elements of each, of `width` bytes, from its byte `first` on. They lie within it.
    pub fn split_elements(&mut self, first: usize, count: usize, width: usize) -> Result<()> {
        if let Some(len) = self.shape.last_mut() {
            *len = len.saturating_mul(count);
        }
        if checked_size(&self.shape, 1)? > 0 {
            self.map.offset += first as isize;
            let last = self.map.digits.len();
            self.map.insert(last, count);
            self.map.digits.get_mut(last).into_iter().for_each(|it| it.stride = width as isize);
        }
        Ok(())
    }
}
