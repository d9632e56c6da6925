//! A shape, cut into boxes.

use std::ops::Range;

use restride::Index;

/// A range on each axis.
pub(crate) type Window = Vec<Range<usize>>;

/// Samples tell the last box on an axis from the others on this many axes at most.
const MOST_RAGGED_AXES: usize = 3;

/// Boxes of equal sides that cover a shape. The last one on each axis may be shorter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Grid {
    pub shape: Vec<usize>,
    pub sides: Vec<usize>,
}

impl Grid {
    /// A box for each element.
    pub fn of_elements(shape: &[usize]) -> Self {
        Self { shape: shape.to_vec(), sides: vec![1; shape.len()] }
    }

    /// One box.
    pub fn whole(shape: &[usize]) -> Self {
        Self { shape: shape.to_vec(), sides: shape.to_vec() }
    }

    /// Boxes that are each one run, of up to `most` elements.
    pub fn of_runs(shape: &[usize], mut most: usize) -> Self {
        let mut grid = Self::whole(shape);
        for side in grid.sides.iter_mut().rev() {
            (*side, most) = (most.clamp(1, *side), most / *side);
        }
        grid
    }

    /// The number of boxes along each axis.
    pub fn counts(&self) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator {
        self.shape.iter().zip(&self.sides).map(|(len, &side)| len.div_ceil(side))
    }

    pub fn count(&self) -> usize {
        self.counts().product()
    }

    /// The elements in a full box.
    pub fn volume(&self) -> usize {
        self.sides.iter().product()
    }

    /// The axes that are cut, the innermost first.
    pub fn cut_axes(&self) -> impl Iterator<Item = usize> {
        (0..self.shape.len()).rev().filter(|&axis| self.sides[axis] < self.shape[axis])
    }

    /// The elements of a full box that follow each other in row-major order.
    pub fn run(&self) -> usize {
        self.sides[self.cut_axes().next().unwrap_or(0)..].iter().product()
    }

    /// This grid with another side on one axis, but no longer than the axis.
    pub fn with_side(&self, axis: usize, side: usize) -> Self {
        let mut grid = self.clone();
        grid.sides[axis] = side.min(self.shape[axis]);
        grid
    }

    pub fn doubled(&self, axis: usize) -> Self {
        self.with_side(axis, self.sides[axis].saturating_mul(2))
    }

    /// The box that has the given number along each axis.
    pub fn at(&self, number: impl Fn(usize) -> usize) -> Window {
        let range = |axis: usize| {
            let start = number(axis) * self.sides[axis];
            start..self.shape[axis].min(start + self.sides[axis])
        };
        (0..self.shape.len()).map(range).collect()
    }

    /// The boxes in row-major order.
    pub fn windows(&self) -> Windows {
        Windows {
            grid: self.clone(),
            numbers: 0..self.count(),
            halves: Vec::new(),
            units: Vec::new(),
        }
    }

    /// A box of each size, with the number of boxes that it stands for.
    pub fn samples(&self) -> impl Iterator<Item = (Window, usize)> {
        let counts: Vec<usize> = self.counts().collect();
        let ragged = |&axis: &usize| !self.shape[axis].is_multiple_of(self.sides[axis]);
        let mut ragged: Vec<usize> = self.cut_axes().filter(ragged).collect();
        ragged.sort_by_key(|&axis| counts[axis]);
        ragged.truncate(MOST_RAGGED_AXES);
        (0..1usize << ragged.len()).map(move |lasts| {
            let choice = |axis: usize| match ragged.iter().position(|&other| other == axis) {
                Some(bit) if lasts >> bit & 1 == 1 => (counts[axis] - 1, 1),
                Some(_) => ((counts[axis] - 1) / 2, counts[axis] - 1),
                None => ((counts[axis] - 1) / 2, counts[axis]),
            };
            (self.at(|axis| choice(axis).0), (0..counts.len()).map(|axis| choice(axis).1).product())
        })
    }

    /// The box whose last element is also the window's, if there is one.
    pub fn ending_with(&self, window: &Window) -> Option<Window> {
        let found = self.at(|axis| (window[axis].end - 1) / self.sides[axis]);
        found.iter().zip(window).all(|(a, b)| a.end == b.end).then_some(found)
    }
}

/// A grid's boxes, any of which can be put back in halves.
pub(crate) struct Windows {
    grid: Grid,
    numbers: Range<usize>,
    halves: Vec<Window>,
    units: Vec<usize>,
}

impl Windows {
    /// Halves keep to multiples of these sides, until they are down to one such box.
    pub fn in_units(self, units: &[usize]) -> Self {
        Self { units: units.to_vec(), ..self }
    }

    /// Makes the halves of a window, of two elements or more, come next. Without units, they keep
    /// its elements in row-major order.
    pub fn halve(&mut self, mut window: Window) {
        let wider = |(axis, unit): &(usize, usize)| window[*axis].len() > *unit;
        let elements = (0..window.len()).map(|axis| (axis, 1));
        let mut cuts = self.units.iter().copied().enumerate().chain(elements);
        let (axis, unit) = cuts.find(wider).expect("it has two elements");
        let mut second = window.clone();
        window[axis].end = window[axis].start + window[axis].len().div_ceil(2 * unit) * unit;
        second[axis].start = window[axis].end;
        self.halves.extend([second, window]);
    }
}

impl Iterator for Windows {
    type Item = Window;

    fn next(&mut self) -> Option<Window> {
        self.halves.pop().or_else(|| {
            let mut number = self.numbers.next()?;
            let mut numbers: Vec<usize> = self.grid.counts().collect();
            for count in numbers.iter_mut().rev() {
                (*count, number) = (number % *count, number / *count);
            }
            Some(self.grid.at(|axis| numbers[axis]))
        })
    }
}

pub(crate) fn lens(window: &Window) -> Vec<usize> {
    window.iter().map(Range::len).collect()
}

pub(crate) fn volume(window: &Window) -> usize {
    window.iter().map(Range::len).product()
}

pub(crate) fn key(window: &Window) -> Vec<Index> {
    window.iter().cloned().map(Index::from).collect()
}
