//! Permutations that are valid by construction, so that building them cannot fail.

use restride::Permutation;

/// The permutation that lists these axes, which are known to be each axis once.
pub(crate) fn listing(axes: impl IntoIterator<Item = usize>) -> Permutation {
    Permutation::new(axes).expect("each axis is listed once")
}

/// The identity, for a rank that inference has accepted.
pub(crate) fn identity(rank: usize) -> Permutation {
    listing(0..rank)
}

/// One permutation and then another of the same rank.
pub(crate) fn compose(first: Permutation, second: Permutation) -> Permutation {
    first.then(second).expect("both are layouts of one tensor")
}

/// From `N, C, spatial…` to `N, spatial…, C`, for a rank of at least 2.
pub(crate) fn channels_last(rank: usize) -> Permutation {
    listing([0].into_iter().chain(2..rank).chain([1]))
}

/// Where `axis` lies in a layout that has it.
pub(crate) fn position(layout: Permutation, axis: usize) -> usize {
    layout.apply_to_axis(axis).expect("the axis is in range")
}

/// One item per axis, in the order of a layout.
pub(crate) fn arranged<T: Clone>(layout: Permutation, items: &[T]) -> Vec<T> {
    layout.into_iter().map(|axis| items[axis].clone()).collect()
}

/// An axis that may count from the end.
pub(crate) fn axis_in(axis: i64, rank: usize) -> Option<usize> {
    let axis = if axis < 0 { axis + rank as i64 } else { axis };
    usize::try_from(axis).ok().filter(|&axis| axis < rank)
}

/// Distinct axes that may count from the end.
pub(crate) fn axes_in(axes: &[i64], rank: usize) -> Option<Vec<usize>> {
    let mut found = Vec::new();
    for &axis in axes {
        found.push(axis_in(axis, rank).filter(|axis| !found.contains(axis))?);
    }
    Some(found)
}

/// The layout with its unit axes, a set of bits, moved to the front. Two layouts hold the same bytes
/// in the same order exactly when this is the same for both.
pub(crate) fn memory_order(layout: Permutation, units: u64) -> Permutation {
    if units == 0 {
        return layout;
    }
    let is_unit = |axis: &usize| units >> axis & 1 == 1;
    let moving = layout.into_iter().filter(|axis| !is_unit(axis));
    listing((0..layout.rank()).filter(is_unit).chain(moving))
}
