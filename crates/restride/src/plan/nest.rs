//! Shrinking a job to its fewest digits, in the order of the destination's memory.

use crate::layout::{Dims, Map, join_digits, refine, sort_digits, spacing};

/// The destination's map and the source's, over the same digits.
#[derive(Clone)]
pub(super) struct Nest {
    pub dst: Map,
    pub src: Map,
}

impl Nest {
    /// Afterwards each operand map takes the same positions as the nest, but has digits of its own:
    /// factors that change from channel to channel do not stop pixels from merging into one run.
    pub fn simplified(mut dst: Map, mut src: Map, operand_maps: &mut [Map], ordered: bool) -> Self {
        let mut maps: Dims<&mut Map> =
            [&mut dst, &mut src].into_iter().chain(operand_maps.iter_mut()).collect();
        refine(&mut maps);
        if !ordered {
            sort_digits(&mut maps, |_, _| false);
        }
        join_digits(&mut maps[..2]);
        drop(maps);
        operand_maps.iter_mut().for_each(Map::merge);
        Self { dst, src }
    }

    pub fn rank(&self) -> usize {
        self.dst.digits.len()
    }

    pub fn len(&self, digit: usize) -> usize {
        self.dst.digits[digit].len
    }

    pub fn size_of(&self, digits: &[usize]) -> usize {
        digits.iter().map(|&digit| self.len(digit)).product()
    }

    /// The digit's stride in the source, if that is all there is to it.
    pub fn src_stride(&self, digit: usize) -> Option<isize> {
        (!self.src.looks_up(digit)).then_some(self.src.digits[digit].stride)
    }

    /// The digit's stride in the destination, if that is all there is to it.
    pub fn dst_stride(&self, digit: usize) -> Option<isize> {
        (!self.dst.looks_up(digit)).then_some(self.dst.digits[digit].stride)
    }

    /// The least spacing in the source of any digit but `run`, leaving out those that broadcast.
    pub fn nearest_besides(&self, run: Option<usize>) -> Option<usize> {
        let others = (0..self.rank()).filter(|&digit| Some(digit) != run);
        others.map(|digit| spacing(&self.src, digit)).filter(|&apart| apart > 0).min()
    }

    /// Whether some lookup depends on both `digit` and one of `others`. Then their offsets cannot
    /// come from separate tables.
    pub fn ties(&self, digit: usize, others: &[usize]) -> bool {
        let mut terms = self.dst.terms.iter().chain(&self.src.terms);
        terms.any(|term| term.strides[digit] != 0 && others.iter().any(|&d| term.strides[d] != 0))
    }
}
