//! One sweep over a grid of boxes: what it allocates, and what it moves.

use std::ops::AddAssign;

use restride::RegionOptions;

use crate::schedule::grid::{Grid, Windows};

/// The threads that work on chunks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Workers {
    pub count: usize,
    /// How many read the source's chunks.
    pub readers: usize,
    /// The most bytes that one takes at a time of a chunk that is not encoded.
    pub piece: usize,
}

/// A stretch of the output, and its boxes.
#[derive(Clone, Debug)]
pub(crate) struct Sweep {
    /// Over the sweep's [`Chain::natural_shape`], or over a shape that shows the chunks' axes.
    pub boxes: Grid,
    /// The sides of the output's chunks, if they are written whole.
    pub units: Vec<usize>,
    pub workers: Workers,
    /// If set, a first pass sorts the source of each group into the scratch file, box by box.
    pub groups: Option<Grid>,
    /// The bytes of an element of the output.
    pub width: usize,
    pub buffers: Buffers,
    pub traffic: Traffic,
    /// If the sweep reads nearly all that it spans: how many bytes it reads between one run and the
    /// run that follows it in the source.
    pub revisit: Option<u64>,
    /// In the units of [`Tuning`].
    pub cost: f64,
}

/// The bytes that a sweep allocates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Buffers {
    /// For a box's region. A box whose region is larger runs in halves.
    pub input: usize,
    pub output: usize,
    /// How many of each there are: two where the stages overlap.
    pub copies: usize,
    /// For the ends of runs that wait for the next box.
    pub seams: usize,
    /// For the lists of one region.
    pub lists: usize,
    /// For a region's runs, to sort them into chunks.
    pub runs: usize,
    /// For the chunks and the codecs of all workers.
    pub workers: usize,
}

/// What a sweep moves. It is exact for strides, and otherwise estimated from a few boxes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Traffic {
    pub source: Runs,
    /// Written once and read once.
    pub scratch: Runs,
    pub output: Runs,
    /// The chunks that go through a codec.
    pub decoded: u64,
    pub encoded: u64,
}

/// Contiguous stretches of a file, each of which takes a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Runs {
    pub count: u64,
    pub bytes: u64,
}

impl Sweep {
    pub fn size(&self) -> usize {
        self.boxes.shape.iter().product()
    }

    /// The bytes of the output.
    pub fn bytes(&self) -> u64 {
        (self.size() * self.width) as u64
    }

    pub fn passes(&self) -> u64 {
        1 + u64::from(self.groups.is_some())
    }

    pub fn windows(&self) -> Windows {
        self.boxes.windows().in_units(&self.units)
    }

    /// For regions that must keep to this sweep's buffers.
    pub fn options(&self) -> RegionOptions {
        RegionOptions::new().memory(self.buffers.lists)
    }
}

impl Buffers {
    /// Regions whose lists are alive at once: a group's, a box's, and the last box's chain.
    pub const LISTS: usize = 3;

    pub fn total(&self) -> usize {
        let boxes = self.input.saturating_add(self.output).saturating_mul(self.copies);
        let others = [self.seams, Self::LISTS * self.lists, self.runs, self.workers];
        others.into_iter().fold(boxes, usize::saturating_add)
    }
}

impl AddAssign for Runs {
    fn add_assign(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

impl Runs {
    pub fn cost(self, request: usize) -> f64 {
        self.count as f64 * request as f64 + self.bytes as f64
    }
}
