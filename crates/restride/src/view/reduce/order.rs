//! Putting the digits of a reduction's source in the order in which they lie in memory.

#![forbid(unsafe_code)]

use std::cmp::Reverse;

use super::Axes;
use crate::layout::{Dims, Map, Term};
use crate::{Chain, DType, Order, Result};

/// Neighbouring digits that are all reduced, or all kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Group {
    pub len: usize,
    pub reduced: bool,
}

/// A reduction, rearranged so that row-major order is memory order.
pub(crate) struct Sorted {
    pub source: Chain,
    /// The positions of `source`, outermost first. Reduced and kept groups take turns.
    pub groups: Dims<Group>,
    /// Shows results that are packed in the order of `source` in the shape that was asked for.
    pub results: Chain,
}

impl Sorted {
    /// The source has elements, and its results will be packed as `dtype`.
    pub fn new(source: &Chain, axes: &Axes, dtype: DType) -> Result<Self> {
        let (map, reduced) = digits(source, axes);
        let len = |&digit: &usize| map.digits[digit].len;
        let backwards = |&digit: &usize| map.digits[digit].stride < 0 && !map.looks_up(digit);
        let all = 0..map.digits.len();
        let mut order: Dims<usize> = all.clone().collect();
        order.sort_by_key(|&digit| Reverse(step(&map, digit)));

        let mut source = source.clone().reshape(all.clone().map(|d| len(&d)))?;
        for digit in all.clone().filter(backwards) {
            source = source.flip(digit)?;
        }
        let source = source.permute(&order)?;

        // The same steps, undone on the digits that are kept.
        let kept: Dims<usize> = order.iter().copied().filter(|&digit| !reduced[digit]).collect();
        let mut results = Chain::new(dtype, kept.iter().map(len).collect::<Dims<_>>(), Order::C)?;
        for axis in (0..kept.len()).filter(|&axis| backwards(&kept[axis])) {
            results = results.flip(axis)?;
        }
        let places = all.filter_map(|digit| kept.iter().position(|&kept| kept == digit));
        let results = results.permute(places)?.reshape(&axes.shape)?;

        let groups = grouped(order.iter().map(|digit| (len(digit), reduced[*digit])));
        Ok(Self { source, groups, results })
    }
}

/// Joins neighbours that are both reduced or both kept, and drops lengths of one.
fn grouped(axes: impl Iterator<Item = (usize, bool)>) -> Dims<Group> {
    let mut groups = Dims::<Group>::new();
    for (len, reduced) in axes.filter(|&(len, _)| len > 1) {
        match groups.last_mut() {
            Some(last) if last.reduced == reduced => last.len *= len,
            _ => groups.push(Group { len, reduced }),
        }
    }
    groups
}

/// The source's map, cut wherever a reduced axis meets a kept one, and which digits are reduced.
fn digits(source: &Chain, axes: &Axes) -> (Map, Dims<bool>) {
    let axes = source.shape().iter().copied().zip(axes.reduced.iter().copied());
    let groups = grouped(axes);
    let weight = |group: usize| groups[group..].iter().map(|group| group.len).product();
    let weights: Dims<usize> = (0..=groups.len()).map(weight).collect();
    let mut map = source.layout.map().clone();
    map.merge();
    map.cut(&weights);
    let mut reduced = Dims::new();
    for (group, &inner) in groups.iter().zip(&weights[1..]) {
        reduced.resize(map.digit_at(inner), group.reduced);
    }
    (map, reduced)
}

/// About how many bytes one step of a digit moves. A digit that moves none counts as the longest:
/// outermost, it leaves the runs inside it whole.
fn step(map: &Map, digit: usize) -> usize {
    let looked_up = map
        .terms
        .iter()
        .map(|term| term.strides[digit].unsigned_abs().saturating_mul(spacing(map, term)));
    match looked_up.fold(map.digits[digit].stride.unsigned_abs(), usize::saturating_add) {
        0 => usize::MAX,
        bytes => bytes,
    }
}

/// How many bytes apart the values that a term looks up would be, if sorted and evenly spread.
fn spacing(map: &Map, term: &Term) -> usize {
    let spread = term.lookup.bounds().map_or(0, |(least, greatest)| greatest.abs_diff(least));
    let reaches = map.digits.iter().zip(&term.strides);
    let gaps: usize = reaches.map(|(digit, stride)| (digit.len - 1) * stride.unsigned_abs()).sum();
    (spread / gaps.max(1)).max(1).saturating_mul(term.scale.unsigned_abs())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Array, Reduction, View, ix};

    /// The groups, with a minus on the reduced ones, and whether the source is one forward run.
    fn sorted(view: View<'_, u8>, axes: &[usize]) -> (Vec<isize>, bool) {
        let view = view.into_dyn();
        let axes = Axes::new(view.chain(), Reduction::Min, axes).unwrap();
        let Sorted { source, groups, .. } = Sorted::new(view.chain(), &axes, DType::U8).unwrap();
        let signed = |group: &Group| group.len as isize * if group.reduced { -1 } else { 1 };
        let strides = source.reshape([-1]).unwrap().strides();
        (groups.iter().map(signed).collect(), strides == Some((0, vec![1])))
    }

    #[test]
    fn any_view_is_read_in_memory_order() -> Result<()> {
        let array = Array::<u8>::zeros([4, 5, 6])?;
        let t = || array.view();
        assert_eq!(sorted(t().transpose(), &[0]), (vec![20, -6], true));
        assert_eq!(sorted(t().flip(0)?.flip(2)?, &[0, 2]), (vec![-4, 5, -6], true));
        assert_eq!(sorted(t().transpose().reshape([30, 4])?, &[0]), (vec![4, -30], true));
        assert_eq!(sorted(t().index(ix![[3, 0, 1], .., ..])?.transpose(), &[2]).0, [-3, 30]);
        assert_eq!(sorted(t().index(ix![.., .., [5, 0, 1]])?.transpose(), &[0]).0, [20, -3]);
        assert_eq!(sorted(t().roll(2, 1)?.transpose(), &[1]).0, [4, -5, 6]);
        assert_eq!(sorted(t().insert_axis(3)?.broadcast([4, 5, 6, 7])?, &[3]).0, [-7, 120]);
        Ok(())
    }
}
