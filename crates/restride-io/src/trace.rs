//! Which axis of the source each axis of a chain runs along.
//!
//! This looks at a few elements, so it works through index arrays too. It only ever guides a choice.

use std::cmp::Reverse;
use std::ops::Range;

use restride::internal::gcd;
use restride::{Chain, RegionOptions};

/// So many positions of an axis are looked at, beside its first two.
const PROBES: usize = 7;

/// The axis of the source that an axis of a chain runs along.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SourceAxis {
    pub axis: usize,
    /// The positions between its first two elements.
    pub step: usize,
}

impl SourceAxis {
    /// The fewest positions along it that span a whole number of chunks with these sides.
    pub fn aligned_side(self, sides: &[usize]) -> usize {
        sides[self.axis] / gcd(sides[self.axis], self.step)
    }
}

/// For each axis of a chain, the axis of a row-major source that it runs along, if there is just one.
pub(crate) fn source_axes(
    chain: &Chain,
    source: &[usize],
    width: usize,
) -> Vec<Option<SourceAxis>> {
    let packed = packed_strides(source, width);
    let along = |(axis, &len): (usize, &usize)| {
        let position = |at| {
            let offset = offset_along(chain, axis, at)?;
            let own =
                |(stride, len): (&usize, &usize)| offset.checked_div(*stride)?.checked_rem(*len);
            packed.iter().zip(source).map(own).collect::<Option<Vec<_>>>()
        };
        let (first, second) = (position(0)?, position(1)?);
        let mut moved = None;
        for at in (0..PROBES).map(|probe| len - 1 - (len - 1) / PROBES * probe).chain([1]) {
            let other = position(at)?;
            for own in (0..source.len()).filter(|&own| other[own] != first[own]) {
                if moved.replace(own).is_some_and(|before| before != own) {
                    return None;
                }
            }
        }
        moved.map(|axis| SourceAxis { axis, step: first[axis].abs_diff(second[axis]).max(1) })
    };
    chain.shape().iter().enumerate().map(along).collect()
}

/// The chain's natural shape, cut further where an axis runs on from one of the source's into the
/// next. A box of it is then a box of the source.
pub(crate) fn split_shape(
    chain: &Chain,
    source: &[usize],
    width: usize,
) -> restride::Result<Vec<usize>> {
    let natural = chain.natural_shape();
    let chain = chain.clone().reshape(natural.iter().copied())?;
    let packed = packed_strides(source, width);
    let mut shape = Vec::new();
    for (axis, &(mut len)) in natural.iter().enumerate().rev() {
        let mut stride = stride_along(&chain, axis).unwrap_or(0);
        for &outer in packed.iter().rev() {
            let turn = outer.checked_div(stride).unwrap_or(0);
            if (2..len).contains(&turn) && turn * stride == outer && len.is_multiple_of(turn) {
                shape.push(turn);
                (len, stride) = (len / turn, outer);
            }
        }
        shape.push(len);
    }
    shape.reverse();
    Ok(if shape.len() <= restride::MAX_RANK { shape } else { natural })
}

/// The chain's axes, from the one that takes the longest steps through the source to the shortest.
pub(crate) fn source_order(chain: &Chain) -> Vec<usize> {
    let mut axes: Vec<usize> = (0..chain.rank()).collect();
    axes.sort_by_cached_key(|&axis| stride_along(chain, axis).map(Reverse));
    axes
}

/// The distance between the first two elements of an axis, if it has two.
fn stride_along(chain: &Chain, axis: usize) -> Option<usize> {
    Some(offset_along(chain, axis, 0)?.abs_diff(offset_along(chain, axis, 1)?))
}

/// The offset of the element that is at `at` on one axis, and first on the others.
fn offset_along(chain: &Chain, axis: usize, at: usize) -> Option<usize> {
    let range = |own| if own == axis { at..at + 1 } else { 0..1 };
    let window: Vec<Range<usize>> = (0..chain.rank()).map(range).collect();
    if window.iter().zip(chain.shape()).any(|(range, &len)| range.end > len) {
        return None;
    }
    Some(chain.region(&window, RegionOptions::new()).ok()?.runs().next()?.start)
}

/// The strides of a shape in row-major order.
pub(crate) fn packed_strides(shape: &[usize], width: usize) -> Vec<usize> {
    let mut strides = vec![width; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis].saturating_mul(shape[axis]);
    }
    strides
}

pub(crate) fn lcm(a: usize, b: usize) -> usize {
    (a / gcd(a, b)).saturating_mul(b)
}

/// The window that covers a shape.
pub(crate) fn all_of(shape: &[usize]) -> Vec<Range<usize>> {
    shape.iter().map(|&len| 0..len).collect()
}

/// The bytes of the elements that come out of a chain.
pub(crate) fn byte_len(chain: &Chain) -> u64 {
    (chain.size() as u64).saturating_mul(chain.dtype().size() as u64)
}
