//! Padding: a join of one part, whose margins hold a constant or show the part again.

use std::fmt;
use std::str::FromStr;

use smallvec::SmallVec;

use super::{AnyView, Constant, Join};
use crate::layout::{Dims, check_shape};
use crate::{Error, Result};

/// What the margins of a padded view hold. The modes and their names are NumPy's.
///
/// | mode | `1 2 3`, padded by two on each side |
/// |---|---|
/// | `Constant` | `0 0 1 2 3 0 0` |
/// | `Edge` | `1 1 1 2 3 3 3` |
/// | `Reflect` | `3 2 1 2 3 2 1` |
/// | `Symmetric` | `2 1 1 2 3 3 2` |
/// | `Wrap` | `2 3 1 2 3 1 2` |
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the table covers them")]
pub enum Pad {
    Constant(Constant),
    Edge,
    Reflect,
    Symmetric,
    Wrap,
}

impl Pad {
    /// Margins of zeros.
    pub const ZERO: Self = Self::Constant(Constant::ZERO);

    /// The mode's name: `reflect`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Constant(_) => "constant",
            Self::Edge => "edge",
            Self::Reflect => "reflect",
            Self::Symmetric => "symmetric",
            Self::Wrap => "wrap",
        }
    }

    /// For a margin on one side of an axis of `len`: the `sign` and the `shift` by which its
    /// position `x`, counted from the part's start, shows the part's position `sign * x + shift`.
    #[inline]
    pub(super) fn reflection(&self, len: usize, side: Side) -> (isize, isize) {
        let len = len as isize;
        match (self, side) {
            (_, Side::Inside) | (Self::Constant(_), _) => (1, 0),
            (Self::Edge, Side::Before) => (0, 0),
            (Self::Edge, Side::After) => (0, len - 1),
            (Self::Reflect, _) if len == 1 => (0, 0),
            (Self::Reflect, Side::Before) => (-1, 0),
            (Self::Reflect, Side::After) => (-1, 2 * len - 2),
            (Self::Symmetric, Side::Before) => (-1, -1),
            (Self::Symmetric, Side::After) => (-1, 2 * len - 1),
            (Self::Wrap, Side::Before) => (1, len),
            (Self::Wrap, Side::After) => (1, -len),
        }
    }

    /// The widest margin that shows each element at most once, and after how many positions wider
    /// ones repeat. There are none if one rule covers any width.
    fn period(&self, len: usize) -> Option<(usize, usize)> {
        match self {
            Self::Reflect if len > 1 => Some((len - 1, 2 * len - 2)),
            Self::Symmetric => Some((len, 2 * len)),
            Self::Wrap => Some((len, len)),
            _ => None,
        }
    }
}

/// A constant is zero.
impl FromStr for Pad {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let all = [Self::ZERO, Self::Edge, Self::Reflect, Self::Symmetric, Self::Wrap];
        all.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(text.trim())).ok_or_else(
            || {
                let reason = "expected constant, edge, reflect, symmetric or wrap";
                Error::invalid(format_args!("pad mode {text:?}"), reason)
            },
        )
    }
}

impl fmt::Display for Pad {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Before,
    Inside,
    After,
}

/// Where a part lies in its place. Neighbouring axes without margins count as one.
pub(super) struct Margins {
    /// The length of each axis of the place.
    pub lens: Dims<usize>,
    /// For each, where the margin before the part, the part and the margin after it end.
    pub ends: SmallVec<[[usize; 3]; 3]>,
}

impl Margins {
    /// From the part's length and the widths of the margins on each axis, in the join's order.
    pub fn new(axes: impl Iterator<Item = (usize, [usize; 2])>) -> Option<Self> {
        let is_bare = |&[before, inside, all]: &[usize; 3]| before == 0 && inside == all;
        let mut ends = SmallVec::<[[usize; 3]; 3]>::new();
        for (len, [before, after]) in axes {
            let own = [before, before + len, before + len + after];
            match ends.last_mut() {
                _ if own == [0, 1, 1] => {}
                Some(last) if is_bare(last) && is_bare(&own) => {
                    *last = [0, last[1] * len, last[1] * len];
                }
                _ => ends.push(own),
            }
        }
        let lens = ends.iter().map(|ends| ends[2]).collect();
        (!ends.iter().all(is_bare)).then_some(Self { lens, ends })
    }
}

impl<'a> AnyView<'a> {
    /// Adds margins: `[before, after]` for each axis, or one such pair for all. They may be wider
    /// than the view. A padded view is read-only.
    ///
    /// ```
    /// use restride::{Pad, View};
    ///
    /// let row = View::from_slice(&[1u8, 2, 3], [3])?;
    /// let mirrored = row.clone().pad([[2, 1]], Pad::Reflect)?;
    /// assert_eq!(mirrored.to_array::<u8>()?.as_slice(), [3, 2, 1, 2, 3, 2]);
    /// let filled = row.pad([[0, 2]], Pad::Constant(9.into()))?;
    /// assert_eq!(filled.to_array::<u8>()?.as_slice(), [1, 2, 3, 9, 9]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn pad(mut self, widths: impl AsRef<[[usize; 2]]>, mode: Pad) -> Result<Self> {
        let (given, rank) = (widths.as_ref(), self.rank());
        if given.len() != rank && given.len() != 1 {
            let reason = format_args!("{} given for rank {rank}", given.len());
            return Err(Error::invalid("pad widths", reason));
        }
        let mut widths: Dims<[usize; 2]> = given.iter().copied().cycle().take(rank).collect();
        let padded = |(len, [before, after]): (&usize, &[usize; 2])| {
            len.saturating_add(*before).saturating_add(*after)
        };
        let shape: Dims<usize> = self.shape().iter().zip(&widths).map(padded).collect();
        check_shape(&shape, 1)?;
        let mode = match mode {
            Pad::Constant(value) => Pad::Constant(value.fitted(self.dtype())?),
            mode => mode,
        };
        for (axis, own) in widths.iter_mut().enumerate().filter(|(_, own)| **own != [0, 0]) {
            let len = self.shape()[axis];
            if len == 0 && !matches!(mode, Pad::Constant(_)) {
                let reason = format_args!("axis {axis} is empty, so only a constant can extend it");
                return Err(Error::invalid(format_args!("pad mode {mode}"), reason));
            }
            if let Some((widest, period)) = mode.period(len)
                && own[0].max(own[1]) > widest
            {
                self = self.periodic(axis, std::mem::take(own), period, &mode)?;
            }
        }
        if widths.iter().all(|own| *own == [0, 0]) {
            return Ok(self);
        }

        let order = self.chain.layout.memory_order();
        let margins = Margins::new(order.iter().map(|&axis| (self.shape()[axis], widths[axis])));
        Ok(Join::of_one(self, shape, order, margins, mode)?.into_view())
    }

    /// Pads one axis by margins that show the view several times: one period, tiled and sliced.
    fn periodic(
        self,
        axis: usize,
        [before, after]: [usize; 2],
        period: usize,
        mode: &Pad,
    ) -> Result<Self> {
        let len = self.shape()[axis];
        let mut widths = Dims::from_elem([0, 0], self.rank());
        widths[axis][1] = period - len;
        let start = before.next_multiple_of(period) - before;
        let end = start + before + len + after;
        let mut times = Dims::from_elem(1, self.rank());
        times[axis] = end.div_ceil(period);
        self.pad(widths, mode.clone())?.tile(times)?.take(start..end, axis)
    }
}
