//! All the maps of a job, over the same digits.
//!
//! A kernel works out every offset from one division of the position, so unlike on the CPU the maps
//! that pick factors share the digits too. Nothing here evaluates a lookup, which may be on a
//! device.

use std::ops::Range;

use crate::cuda::VECTOR;
use crate::layout::{Digit, Dims, Lookup, Map, join_digits, refine, sort_digits};

/// The numbers of the first two maps.
pub(crate) const TARGET: usize = 0;
pub(crate) const SOURCE: usize = 1;

/// It has a digit at least, which has length one if there is a single element.
#[derive(Clone)]
pub(crate) struct Nest {
    pub maps: Vec<Map>,
    /// The bytes of an element in the destination and in the source.
    pub widths: [usize; 2],
}

impl Nest {
    pub fn new(mut maps: Vec<Map>, widths: [usize; 2]) -> Self {
        refine(&mut maps.iter_mut().collect::<Dims<_>>());
        let mut nest = Self { maps, widths };
        nest.tidy();
        nest
    }

    pub fn rank(&self) -> usize {
        self.maps[TARGET].digits.len()
    }

    pub fn inner(&self) -> usize {
        self.rank() - 1
    }

    pub fn len(&self, digit: usize) -> usize {
        self.maps[TARGET].digits[digit].len
    }

    pub fn widest(&self) -> usize {
        self.widths[TARGET].max(self.widths[SOURCE])
    }

    /// The bytes of the larger side.
    pub fn bytes(&self) -> usize {
        self.maps[TARGET].size().saturating_mul(self.widest())
    }

    pub fn stride(&self, side: usize, digit: usize) -> isize {
        self.maps[side].digits[digit].stride
    }

    /// Whether the innermost digit steps from one element to the next in memory.
    pub fn is_run(&self, side: usize) -> bool {
        let inner = self.inner();
        self.stride(side, inner) == self.widths[side] as isize && !self.maps[side].looks_up(inner)
    }

    /// The number of the first linear offset of a map: each has one, and one more for each lookup.
    pub fn first_offset(&self, map: usize) -> usize {
        self.maps[..map].iter().map(|map| 1 + map.terms.len()).sum()
    }

    /// Addresses that hold one side's elements, from a multiple of a vector on.
    pub fn reach(&self, side: usize) -> Range<isize> {
        let (low, high) = self.maps[side].bounds().expect("the layout has been validated");
        low & -(VECTOR as isize)..high + self.widths[side] as isize
    }

    /// The same bytes, each as an element. A copy then needs no kernel for odd widths.
    pub fn into_bytes(mut self) -> Self {
        let (rank, width) = (self.rank(), self.widths[TARGET]);
        if width > 1 {
            for map in &mut self.maps {
                map.insert(rank, width);
                map.digits[rank].stride = 1;
            }
        }
        self.widths = [1, 1];
        self.tidy();
        self
    }

    /// Makes the elements of a copy as wide as the run that both sides share, and alignment, allow.
    pub fn widen(&mut self) {
        if !self.is_run(TARGET) || !self.is_run(SOURCE) {
            return;
        }
        let (inner, width) = (self.inner(), self.widths[TARGET]);
        let mut steps = Dims::from_elem(1, self.rank());
        steps[inner] = self.len(inner);
        let sides = [TARGET, SOURCE].map(|side| self.alignment(side, &steps));
        let factor = power_in(self.len(inner) * width).min(sides[0]).min(sides[1]) / width;
        if factor > 1 {
            let len = self.len(inner) / factor;
            self.maps.iter_mut().for_each(|map| map.narrow(inner, 0, factor as isize, len));
            self.widths = [factor * width; 2];
            self.tidy();
        }
    }

    /// Puts the digits in the order of the destination's memory. Those that are `kept` go first,
    /// in the order and direction that they have.
    pub fn sort(&mut self, kept: impl Fn(&Map, usize) -> bool) {
        sort_digits(&mut self.maps, kept);
        self.tidy();
    }

    /// The box in which a digit has only these values.
    pub fn part(&self, digit: usize, values: Range<usize>) -> Self {
        let mut part = self.clone();
        part.maps.iter_mut().for_each(|map| map.narrow(digit, values.start, 1, values.len()));
        part
    }

    /// Drops the digits of length one, and joins those that act as one in every map.
    pub fn tidy(&mut self) {
        for digit in (0..self.rank()).rev() {
            if self.len(digit) == 1 {
                self.maps.iter_mut().for_each(|map| map.remove(digit));
            }
        }
        join_digits(&mut self.maps);
        if self.rank() == 0 {
            for map in &mut self.maps {
                map.digits.push(Digit { len: 1, stride: 0 });
                map.terms.iter_mut().for_each(|term| term.strides.push(0));
            }
        }
    }

    /// A power of two, at most a vector, that divides the address wherever each digit is a multiple
    /// of its step, or one step short of its end.
    pub fn alignment(&self, side: usize, steps: &[usize]) -> usize {
        self.pitch(side, steps).min(power_in(self.maps[side].offset as usize))
    }

    /// The same, for the distances between those addresses.
    pub fn pitch(&self, side: usize, steps: &[usize]) -> usize {
        pitch(&self.maps[side], |digit| steps[digit])
    }

    /// The widest access that suits every element.
    pub fn element_alignment(&self, side: usize) -> usize {
        alignment(&self.maps[side]).min(self.widths[side])
    }
}

/// The greatest power of two, up to a vector, that divides a number.
pub(super) fn power_in(number: usize) -> usize {
    1 << (number | VECTOR).trailing_zeros()
}

fn alignment(map: &Map) -> usize {
    pitch(map, |_| 1).min(power_in(map.offset as usize))
}

fn pitch(map: &Map, step: impl Fn(usize) -> usize) -> usize {
    let moves = map.digits.iter().enumerate().filter(|&(digit, own)| step(digit) < own.len);
    let moves =
        moves.map(|(digit, own)| power_in(own.stride as usize) * power_in(step(digit) | own.len));
    let lookups = map.terms.iter().map(|term| {
        let scale = power_in(term.scale as usize);
        match &term.lookup {
            _ if scale == VECTOR => scale,
            Lookup::Table(table) => scale * table.alignment(),
            Lookup::Mask(_) => scale,
            Lookup::Nested(map) => scale * alignment(map),
            Lookup::Stacked(maps) => scale * alignment(&maps[1]),
        }
    });
    moves.chain(lookups).fold(VECTOR, usize::min)
}

/// Whether a map has lookups that take divisions, and so are too long to repeat for each lane.
pub(super) fn is_computed(map: &Map) -> bool {
    map.has_lookup(&|lookup| matches!(lookup, Lookup::Nested(_) | Lookup::Stacked(_)))
}
