//! Permutations of axes, and the one place that validates them.

use std::str::FromStr;
use std::{fmt, iter, ops::Range};

use super::check_rank;
use crate::integer::{axis_in, wrap};
use crate::{Error, Integer, MAX_RANK, Result};

/// A reordering of axes, with the meaning of NumPy's `transpose`: output axis `k` is input axis
/// `p[k]`.
///
/// It iterates over those input axes, so it can be given wherever a list of axes is taken. It
/// prints and parses as a list with commas, and holds no heap memory.
///
/// ```
/// use restride::Permutation;
///
/// let to_planar = Permutation::from_layouts("NHWC", "NCHW")?;
/// assert_eq!(to_planar, Permutation::new([0, 3, 1, 2])?);
/// assert_eq!(to_planar.apply(&[8, 480, 640, 3])?, [8, 3, 480, 640]);
/// assert_eq!(to_planar.inverse().to_string(), "0,2,3,1");
/// assert!(to_planar.then("0,2,3,1".parse()?)?.is_identity());
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Permutation {
    rank: u8,
    /// Entries from `rank` on map to themselves, so equal permutations have equal bytes.
    axes: [u8; MAX_RANK],
}

const IDENTITY: [u8; MAX_RANK] = {
    let mut axes = [0; MAX_RANK];
    let mut axis = 0;
    while axis < MAX_RANK {
        axes[axis] = axis as u8;
        axis += 1;
    }
    axes
};

const _: () = assert!(MAX_RANK <= u64::BITS as usize, "a set of axes is kept in one u64");

impl Permutation {
    /// The permutation that lists these input axes, of a rank equal to their count. Negative axes
    /// count from the end.
    ///
    /// # Errors
    ///
    /// If an axis is repeated or out of range, or there are more than [`MAX_RANK`].
    #[inline]
    pub fn new(axes: impl IntoIterator<Item: Integer>) -> Result<Self> {
        Self::validate(axes, None)
    }

    /// As [`new`](Self::new), where the count must also be `rank`.
    #[inline]
    pub(crate) fn of_rank(axes: impl IntoIterator<Item: Integer>, rank: usize) -> Result<Self> {
        Self::validate(axes, Some(rank))
    }

    #[inline]
    fn validate(axes: impl IntoIterator<Item: Integer>, rank: Option<usize>) -> Result<Self> {
        use crate::integer::sealed::Widen;

        // Negative axes mean nothing until the count is known, and an error quotes the axes as
        // they were given, so they are first set aside. Any valid axis fits an `i8`.
        let mut rest = axes.into_iter().map(Widen::widen);
        let mut given = [0; MAX_RANK];
        let mut count = 0;
        while let Some(axis) = rest.next() {
            let (Some(slot), Ok(narrow)) = (given.get_mut(count), i8::try_from(axis)) else {
                return Err(refusal(&given[..count], iter::once(axis).chain(rest), rank));
            };
            *slot = narrow;
            count += 1;
        }

        let given = &given[..count];
        let mut axes = IDENTITY;
        let mut seen = 0u64;
        for (slot, &axis) in axes.iter_mut().zip(given) {
            let Some(axis) = wrap(axis.into(), count) else { break };
            seen |= 1 << axis;
            *slot = axis as u8;
        }
        // Only `count` distinct axes in range set the lowest `count` bits.
        if seen.trailing_ones() as usize != count || rank.is_some_and(|rank| rank != count) {
            return Err(refusal(given, iter::empty(), rank));
        }
        Ok(Self { rank: count as u8, axes })
    }

    /// The permutation that leaves each of `rank` axes in its place.
    ///
    /// # Errors
    ///
    /// If `rank` is above [`MAX_RANK`].
    pub fn identity(rank: usize) -> Result<Self> {
        check_rank(rank)?;
        Ok(Self { rank: rank as u8, axes: IDENTITY })
    }

    /// The permutation that turns layout `from` into layout `to`, where each character names an
    /// axis, as in `NHWC` and `NCHW`. Case matters.
    ///
    /// # Errors
    ///
    /// Unless both hold the same characters, once each and no more than [`MAX_RANK`].
    pub fn from_layouts(from: &str, to: &str) -> Result<Self> {
        let rank = from.chars().count();
        check_rank(rank)?;
        let axes = to.chars().map(|name| from.chars().take_while(|&other| other != name).count());
        Self::of_rank(axes, rank).map_err(|_| {
            let what = format_args!("layouts {from:?} and {to:?}");
            Error::invalid(what, "both must name the same axes, each exactly once")
        })
    }

    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.rank.into()
    }

    /// Whether every axis stays in its place.
    #[inline]
    pub fn is_identity(&self) -> bool {
        self.axes == IDENTITY
    }

    /// The permutation that undoes this one.
    #[inline]
    #[must_use]
    pub fn inverse(&self) -> Self {
        let mut axes = IDENTITY;
        for (output, input) in self.into_iter().enumerate() {
            axes[input] = output as u8;
        }
        Self { rank: self.rank, axes }
    }

    /// The one permutation that does what this one, followed by `next`, does.
    ///
    /// ```
    /// # use restride::Permutation;
    /// let both = Permutation::new([0, 3, 1, 2])?.then(Permutation::new([0, 2, 1, 3])?)?;
    /// assert_eq!(both, Permutation::new([0, 1, 3, 2])?);
    /// # Ok::<(), restride::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the ranks differ. [`extended`](Self::extended) makes them agree.
    pub fn then(&self, next: Self) -> Result<Self> {
        next.expect_rank(self.rank())?;
        Ok(Self { rank: self.rank, axes: next.axes.map(|axis| self.axes[usize::from(axis)]) })
    }

    /// This permutation on the leading axes of `rank`, with the others left in place.
    ///
    /// ```
    /// # use restride::Permutation;
    /// assert_eq!(Permutation::new([1, 0])?.extended(4)?, Permutation::new([1, 0, 2, 3])?);
    /// # Ok::<(), restride::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `rank` is below the present rank, or above [`MAX_RANK`].
    pub fn extended(&self, rank: usize) -> Result<Self> {
        if rank < self.rank() {
            let reason = format_args!("permutation {self} already has {} axes", self.rank);
            return Err(Error::invalid(format_args!("rank {rank} to extend to"), reason));
        }
        Ok(Self { axes: self.axes, ..Self::identity(rank)? })
    }

    /// Reorders a shape, or any other list with one item per axis.
    ///
    /// # Errors
    ///
    /// If the number of items is not the rank.
    pub fn apply<T: Clone>(&self, items: &[T]) -> Result<Vec<T>> {
        self.expect_rank(items.len())?;
        Ok(self.into_iter().map(|axis| items[axis].clone()).collect())
    }

    /// The output axis at which input `axis` ends up. A negative axis counts from the end.
    ///
    /// ```
    /// # use restride::Permutation;
    /// let channels = Permutation::from_layouts("NHWC", "NCHW")?.apply_to_axis(-1)?;
    /// assert_eq!(channels, 1);
    /// # Ok::<(), restride::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `axis` is out of range.
    pub fn apply_to_axis(&self, axis: impl Integer) -> Result<usize> {
        Ok(self.inverse().axes[axis_in(axis, self.rank())?].into())
    }

    fn expect_rank(&self, rank: usize) -> Result<()> {
        if rank == self.rank() {
            return Ok(());
        }
        let axes = self.into_iter().map(|axis| axis as i128).collect();
        Err(Error::NotAPermutation { axes, rank })
    }
}

/// The error for the axes in `head` and then `tail`. The tail may be endless, so it is read only
/// until the list is known to be too long for any rank.
#[cold]
fn refusal(head: &[i8], tail: impl Iterator<Item = i128>, rank: Option<usize>) -> Error {
    let mut given = head.iter().map(|&axis| i128::from(axis)).chain(tail);
    let axes: Vec<_> = given.by_ref().take(MAX_RANK + 1).collect();
    match rank {
        None if axes.len() > MAX_RANK => {
            Error::RankTooHigh { rank: axes.len().saturating_add(given.size_hint().0) }
        }
        _ => Error::NotAPermutation { rank: rank.unwrap_or(axes.len()), axes },
    }
}

impl FromStr for Permutation {
    type Err = Error;

    /// Parses axes separated by commas, such as `0,3,1,2` or `-1, 0`. No axes at all is rank 0.
    fn from_str(text: &str) -> Result<Self> {
        let axis = |word: &str| {
            word.trim().parse::<i128>().map_err(|_| {
                let reason = format_args!("{word:?} is not an axis; write it like 2,0,1");
                Error::invalid(format_args!("permutation {text:?}"), reason)
            })
        };
        Self::new(text.trim().split_terminator(',').map(axis).collect::<Result<Vec<_>>>()?)
    }
}

impl fmt::Display for Permutation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes: Vec<_> = self.into_iter().map(|axis| axis.to_string()).collect();
        f.pad(&axes.join(","))
    }
}

impl fmt::Debug for Permutation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Permutation({self})")
    }
}

/// The input axes of a [`Permutation`], in the order of the output.
#[derive(Clone, Debug)]
pub struct PermutationIter {
    axes: [u8; MAX_RANK],
    outputs: Range<usize>,
}

impl Iterator for PermutationIter {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        self.outputs.next().map(|output| self.axes[output].into())
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.outputs.size_hint()
    }
}

impl DoubleEndedIterator for PermutationIter {
    #[inline]
    fn next_back(&mut self) -> Option<usize> {
        self.outputs.next_back().map(|output| self.axes[output].into())
    }
}

impl ExactSizeIterator for PermutationIter {}

impl iter::FusedIterator for PermutationIter {}

impl IntoIterator for Permutation {
    type Item = usize;
    type IntoIter = PermutationIter;

    #[inline]
    fn into_iter(self) -> PermutationIter {
        PermutationIter { axes: self.axes, outputs: 0..self.rank() }
    }
}

impl IntoIterator for &Permutation {
    type Item = usize;
    type IntoIter = PermutationIter;

    #[inline]
    fn into_iter(self) -> PermutationIter {
        (*self).into_iter()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parsed(text: &str) -> Permutation {
        text.parse().unwrap()
    }

    #[test]
    fn known_values() {
        assert_eq!(parsed("0,3,1,2").inverse(), parsed("0,2,3,1"));
        assert_eq!(parsed("0,3,1,2").then(parsed("0,2,1,3")), Ok(parsed("0,1,3,2")));
        assert_eq!(parsed("1,0").extended(4), Ok(parsed("1,0,2,3")));
        assert_eq!(Permutation::from_layouts("NHWC", "NCHW"), Ok(parsed("0,3,1,2")));
        assert_eq!(Vec::from_iter(parsed(" -1, 0 ,-2 ")), [2, 0, 1]);
        assert_eq!(Vec::from_iter(parsed("2,0,1").into_iter().rev()), [1, 0, 2]);
        assert_eq!(Permutation::identity(0), Ok(parsed("")));
        assert_ne!(parsed("1,0"), parsed("1,0,2"));
    }

    #[test]
    fn bad_axes_are_quoted_as_given() {
        let lists: [&[i128]; 6] =
            [&[0, 0], &[1, -1], &[0, 2], &[-3, 0], &[1, 256, 2], &[0, i128::MIN]];
        for axes in lists {
            let error = Error::NotAPermutation { axes: axes.to_vec(), rank: axes.len() };
            assert_eq!(Permutation::new(axes), Err(error));
        }
    }

    #[test]
    fn ranks_must_agree() {
        let swap = parsed("1,0");
        let error = |rank| Error::NotAPermutation { axes: vec![1, 0], rank };
        assert_eq!(Permutation::of_rank([1, 0], 2), Ok(swap));
        assert_eq!(Permutation::of_rank([1, 0], 1), Err(error(1)));
        assert_eq!(Permutation::of_rank([1, 0], 3), Err(error(3)));
        assert_eq!(parsed("0,1,2").then(swap), Err(error(3)));
        assert_eq!(swap.apply(&[4, 5, 6]), Err(error(3)));
        assert_eq!(swap.apply_to_axis(2), Err(Error::AxisOutOfRange { axis: 2, rank: 2 }));
        assert!(matches!(swap.extended(1), Err(Error::Invalid { .. })));
    }

    #[test]
    fn the_rank_is_limited() {
        assert_eq!(Permutation::new((0..MAX_RANK).rev()).map(|p| p.rank()), Ok(MAX_RANK));
        let error = |rank| Err(Error::RankTooHigh { rank });
        assert_eq!(Permutation::new(0..65), error(65));
        assert_eq!(Permutation::new(0..1000), error(1000));
        assert_eq!(Permutation::new(0u64..), error(usize::MAX));
        assert_eq!(Permutation::identity(65), error(65));
        assert_eq!(parsed("0").extended(256), error(256));
    }

    #[test]
    fn bad_text_is_refused() {
        for text in ["1,,0", ",", "1 0", "a", "0.0"] {
            assert!(matches!(text.parse::<Permutation>(), Err(Error::Invalid { .. })), "{text}");
        }
        for (from, to) in [("HW", "WC"), ("HW", "H"), ("HW", "HH"), ("HH", "HH"), ("H", "HW")] {
            assert!(matches!(Permutation::from_layouts(from, to), Err(Error::Invalid { .. })));
        }
    }

    fn of_one_rank() -> impl Strategy<Value = [Permutation; 3]> {
        prop_oneof![0..6usize, 0..=MAX_RANK].prop_flat_map(|rank| {
            let shuffled = Just(Vec::from_iter(0..rank)).prop_shuffle();
            prop::array::uniform3(shuffled.prop_map(|axes| Permutation::new(axes).unwrap()))
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(0),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn permutations_form_a_group([p, q, r] in of_one_rank()) {
            let identity = Permutation::identity(p.rank())?;
            prop_assert_eq!(p.then(q)?.then(r)?, p.then(q.then(r)?)?);
            prop_assert_eq!([p.then(identity)?, identity.then(p)?], [p; 2]);
            prop_assert_eq!([p.then(p.inverse())?, p.inverse().then(p)?], [identity; 2]);
            prop_assert_eq!(p.is_identity(), p.into_iter().is_sorted());
        }

        #[test]
        fn composing_equals_permuting_twice([p, q, _] in of_one_rank()) {
            let shape = Vec::from_iter(100..100 + p.rank());
            let once = p.apply(&shape)?;
            prop_assert_eq!(p.then(q)?.apply(&shape)?, q.apply(&once)?);
            for (axis, &len) in shape.iter().enumerate() {
                prop_assert_eq!(once[p.apply_to_axis(axis)?], len);
            }
        }

        #[test]
        fn printing_then_parsing_changes_nothing([p, _, _] in of_one_rank()) {
            prop_assert_eq!(p.to_string().parse(), Ok(p));
        }
    }
}
