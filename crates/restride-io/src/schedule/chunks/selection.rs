//! Regions that are a slice on each axis of the source, which is what most chains read.

use restride::Chain;

use crate::store::chunks::{Chunking, Progression};
use crate::trace::packed_strides;

impl Progression {
    pub(crate) fn last(self) -> usize {
        self.first + self.step * (self.count - 1)
    }

    /// How many chunks of this side it touches.
    pub(crate) fn chunks(self, side: usize) -> usize {
        self.count.min(self.last() / side - self.first / side + 1)
    }

    /// How many of its positions lie in the first chunk that it touches.
    pub(crate) fn in_first_chunk(self, side: usize) -> usize {
        self.count.min((side - self.first % side).div_ceil(self.step))
    }

    /// The first `count` positions, and the others.
    pub(crate) fn split(self, count: usize) -> [Self; 2] {
        let first = self.first + count * self.step;
        [Self { count, ..self }, Self { first, count: self.count - count, ..self }]
    }
}

/// A progression for each axis of the source. In row-major order, its elements are a packed region.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::schedule) struct Selection(pub Vec<Progression>);

impl Selection {
    /// The elements that a chain reads, if they are such a product. The chain is not empty.
    pub fn of(chain: &Chain, source: &Chunking) -> Option<Self> {
        let (chain, width) = (chain.without_element_work(), source.width());
        let shape = chain.natural_shape();
        let (_, strides) = chain.clone().reshape(shape.iter().copied()).ok()?.strides()?;
        let low = usize::try_from(chain.byte_range().start).ok()?;
        if chain.dtype().size() != width || !low.is_multiple_of(width) {
            return None;
        }
        let packed = packed_strides(&source.shape, width);
        let start = |(stride, len)| Progression { first: low / stride % len, step: 1, count: 1 };
        let mut axes: Vec<_> = packed.iter().zip(&source.shape).map(start).collect();

        for (mut stride, mut len) in merged(&strides, &shape) {
            while len > 1 {
                let axis = packed.iter().position(|&own| own <= stride)?;
                let (step, whole) = (stride / packed[axis], source.shape[axis]);
                let own = &mut axes[axis];
                let room = (whole - own.first).div_ceil(step);
                // A digit that runs past the end of its axis must go on evenly in the next turn.
                let fits = len <= room || room * step == whole && len.is_multiple_of(room);
                if own.count > 1 || !stride.is_multiple_of(packed[axis]) || !fits || step >= whole {
                    return None;
                }
                (own.step, own.count) = (step, len.min(room));
                (stride, len) = (stride * own.count, len / own.count);
            }
        }
        Some(Self(axes))
    }

    pub fn counts(&self) -> Vec<usize> {
        self.0.iter().map(|axis| axis.count).collect()
    }

    /// The chunk that holds the first element.
    pub fn chunk(&self, source: &Chunking) -> Vec<usize> {
        self.0.iter().zip(&source.sides).map(|(axis, side)| axis.first / side).collect()
    }

    /// How many chunks it touches.
    pub fn chunks(&self, source: &Chunking) -> usize {
        self.0.iter().zip(&source.sides).map(|(axis, &side)| axis.chunks(side)).product()
    }

    /// Where the first element lies in its decoded chunk, and the strides to the others there.
    pub fn in_chunk(&self, source: &Chunking) -> (usize, Vec<isize>) {
        let axes = || self.0.iter().zip(&source.strides);
        let offsets = axes().zip(&source.sides).map(|((own, by), side)| own.first % side * by);
        let stride = |(own, by): (&Progression, _)| if own.count > 1 { own.step * by } else { 0 };
        (offsets.sum(), axes().map(stride).map(|stride| stride as isize).collect())
    }
}

/// The size of each stride and its length, the smallest first, with those joined that move as one.
fn merged(strides: &[isize], shape: &[usize]) -> Vec<(usize, usize)> {
    let digits = strides.iter().map(|stride| stride.unsigned_abs()).zip(shape.iter().copied());
    let mut digits: Vec<_> = digits.filter(|&(stride, _)| stride > 0).collect();
    digits.sort_unstable();
    digits.dedup_by(|&mut (stride, len), (inner, count)| {
        // Sliding windows overlap, and join too.
        let joins = stride.is_multiple_of(*inner) && stride / *inner <= *count;
        if joins {
            *count += stride / *inner * (len - 1);
        }
        joins
    });
    digits
}
