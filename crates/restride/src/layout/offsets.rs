//! Evaluating a map: at one position by division, or along a range by addition.

use std::ops::Range;

use super::map::continues;
use super::{Digit, Map};

/// How many offsets are worked out at a time: 2 KiB of them.
const CHUNK: usize = 256;

impl Map {
    /// The offset of one position.
    #[inline]
    pub fn at(&self, position: usize) -> isize {
        let mut offset = self.offset + self.dot(position, |digit| self.digits[digit].stride);
        for term in &self.terms {
            let position = term.start + self.dot(position, |digit| term.strides[digit]);
            offset += term.scale * term.lookup.at(position as usize);
        }
        offset
    }

    /// The sum of each digit of `position` times its stride.
    #[inline]
    pub fn dot(&self, mut position: usize, stride: impl Fn(usize) -> isize) -> isize {
        if self.digits.is_empty() {
            return 0;
        }
        let mut sum = 0;
        for digit in (1..self.digits.len()).rev() {
            let len = self.digits[digit].len;
            sum += (position % len) as isize * stride(digit);
            position /= len;
        }
        sum + position as isize * stride(0)
    }

    /// Writes the offsets of the positions from `start` on. `shift` moves the position in each
    /// term's lookup, for digits that are kept outside this map.
    pub fn offsets(&self, start: usize, shift: impl Fn(usize) -> isize, out: &mut [isize]) {
        if start > 0 || out.is_empty() {
            out.fill(0);
            return self.add_offsets(start, 1, shift, out);
        }
        // What is looked up is the same for each value of the digits outside every lookup.
        let outside = (0..self.digits.len()).take_while(|&digit| !self.looks_up(digit)).count();
        let ((outer, inner), known) = (self.digits.split_at(outside), self.weight(outside));
        let known = known.min(out.len());
        out[0] = self.offset;
        continue_by(inner, 1, &mut out[..known]);
        self.add_looked_up(0, 1, shift, &mut out[..known]);
        continue_by(outer, known, out);
    }

    pub(super) fn add_offsets(
        &self,
        start: usize,
        scale: isize,
        shift: impl Fn(usize) -> isize,
        out: &mut [isize],
    ) {
        self.add_strided(start, scale, out);
        self.add_looked_up(start, scale, shift, out);
    }

    fn add_strided(&self, start: usize, scale: isize, out: &mut [isize]) {
        if self.offset != 0 || self.digits.iter().any(|digit| digit.stride != 0) {
            let stride = |digit: usize| self.digits[digit].stride;
            for_each_run(&self.digits, stride, start, out, |first, step, run| {
                let (mut offset, step) = (scale * (self.offset + first), scale * step);
                for sum in run {
                    *sum += offset;
                    offset = offset.wrapping_add(step);
                }
            });
        }
    }

    fn add_looked_up(
        &self,
        start: usize,
        scale: isize,
        shift: impl Fn(usize) -> isize,
        out: &mut [isize],
    ) {
        for (index, term) in self.terms.iter().enumerate() {
            let (origin, stride) = (term.start + shift(index), |digit: usize| term.strides[digit]);
            for_each_run(&self.digits, stride, start, out, |first, step, run| {
                term.lookup.add_run(origin + first, step, scale * term.scale, run);
            });
        }
    }

    /// Passes on the offsets of a range of positions, a few at a time, with the first's position.
    pub fn for_each_chunk(&self, range: Range<usize>, mut visit: impl FnMut(usize, &mut [isize])) {
        let mut buffer = [0; CHUNK];
        for start in range.clone().step_by(CHUNK) {
            let chunk = &mut buffer[..CHUNK.min(range.end - start)];
            self.offsets(start, |_| 0, chunk);
            visit(start, chunk);
        }
    }
}

/// Goes on from the first `done` offsets by the strides of the digits around them. It doubles what is
/// there, so that every loop is long.
fn continue_by(digits: &[Digit], mut done: usize, out: &mut [isize]) {
    for digit in digits.iter().rev() {
        let (end, mut step) = (out.len().min(done * digit.len), digit.stride);
        while done < end {
            let (known, rest) = out[..end].split_at_mut(done);
            rest.iter_mut().zip(&*known).for_each(|(to, from)| *to = from + step);
            (done, step) = (end.min(2 * done), step.wrapping_mul(2));
        }
    }
}

/// Cuts `out`, which stands for the positions from `start` on, where the step changes.
/// Visits each piece with the sum of digits times strides at its start, and the step inside it.
#[inline]
fn for_each_run(
    digits: &[Digit],
    stride: impl Fn(usize) -> isize,
    start: usize,
    mut out: &mut [isize],
    mut visit: impl FnMut(isize, isize, &mut [isize]),
) {
    let Some((&(mut inner), mut outer)) = digits.split_last() else { return visit(0, 0, out) };
    let step = stride(outer.len());
    while let Some((next, rest)) = outer.split_last()
        && continues(stride(rest.len()), step, inner.len)
    {
        (inner.len, outer) = (inner.len * next.len, rest);
    }
    if outer.is_empty() {
        return visit(start as isize * step, step, out);
    }
    // Every digit has two values or more, so no size has more digits than bits.
    let mut values = [0; usize::BITS as usize];
    let (mut rest, mut skip, mut base) = (start / inner.len, start % inner.len, 0);
    for digit in (0..outer.len()).rev() {
        values[digit] = rest % outer[digit].len;
        base += values[digit] as isize * stride(digit);
        rest /= outer[digit].len;
    }
    while !out.is_empty() {
        let run;
        (run, out) = out.split_at_mut(out.len().min(inner.len - skip));
        visit(base + skip as isize * step, step, run);
        skip = 0;
        for digit in (0..outer.len()).rev() {
            if values[digit] + 1 < outer[digit].len {
                values[digit] += 1;
                base += stride(digit);
                break;
            }
            base -= values[digit] as isize * stride(digit);
            values[digit] = 0;
        }
    }
}
