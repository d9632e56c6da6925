//! Checking one index against the axis that it lands on.

use std::ops::Bound;
use std::sync::Arc;

use super::{Index, Selector};
use crate::integer::position_in;
use crate::layout::{Layout, Progression, Table};
use crate::{Error, Result};

/// Valid positions on one axis.
pub(super) enum Selection {
    One(usize),
    Even(Progression),
    Listed(Box<Layout>),
}

impl Selection {
    pub fn into_index(self) -> Layout {
        match self {
            Self::One(position) => {
                let mut index = Layout::of_progression(Progression::of(position..position + 1));
                index.pick(0, 0);
                index
            }
            Self::Even(positions) => Layout::of_progression(positions),
            Self::Listed(index) => *index,
        }
    }
}

impl Index {
    /// The positions that this index selects among `lens`: the lengths of the axes that it covers,
    /// from `axis` on, taken as one.
    pub(super) fn resolve(&self, axis: usize, lens: &[usize]) -> Result<Selection> {
        let len = lens.iter().product();
        let listed = |index| Selection::Listed(Box::new(index));
        match &self.0 {
            Selector::At(index) | Selector::Beyond(index) => {
                position_in(*index, axis, len).map(Selection::One)
            }
            Selector::Range { step: 0, .. } | Selector::Slice { step: 0, .. } => {
                Err(Error::ZeroStep { axis })
            }
            &Selector::Range { start, end, step } => {
                let positions = range(start, end, step, len as i128);
                positions.map(Selection::Even).map_err(|end| Error::RangeOutOfBounds {
                    axis,
                    end,
                    len,
                })
            }
            &Selector::Slice { start, stop, step } => {
                Ok(Selection::Even(slice(start, stop, step, len as i128)))
            }
            Selector::List { table, shape } => {
                Ok(listed(Layout::of_table(wrapped(table, axis, len)?, shape)))
            }
            Selector::Mask { mask, shape } if **shape == *lens => {
                Ok(listed(Layout::of_mask(mask.clone())))
            }
            Selector::Mask { shape, .. } => {
                Err(Error::MaskShape { axis, mask: shape.to_vec(), shape: lens.to_vec() })
            }
            Selector::NewAxis | Selector::Rest | Selector::Mark => {
                Ok(Selection::Even(Progression::of(0..len)))
            }
            Selector::Failed(error) => Err(Error::clone(error)),
        }
    }
}

/// The positions from `start` up to, or down to, just short of `stop`.
fn between(start: i128, stop: i128, step: i128) -> Progression {
    let distance = ((stop - start) * step.signum()).max(0) as u128;
    match distance.div_ceil(step.unsigned_abs()) as usize {
        0 => Progression::of(0..0),
        1 => Progression::of(start as usize..start as usize + 1),
        len => Progression { start: start as usize, step: step as isize, len },
    }
}

/// NArray's rule. The error is the end that lies outside the axis.
fn range(
    start: Option<i128>,
    end: Bound<i128>,
    step: i128,
    len: i128,
) -> Result<Progression, i128> {
    // The places just outside the axis, in the direction of travel.
    let (before, after) = if step > 0 { (-1, len) } else { (len, -1) };
    let place = |given: i128, outside: &[i128]| {
        let place = if given < 0 { given + len } else { given };
        let on_empty_axis = len == 0 && (place == 0 || place == -1);
        let allowed = (0..len).contains(&place) || outside.contains(&place) || on_empty_axis;
        if allowed { Ok(place) } else { Err(given) }
    };
    let first = start.map_or(Ok(before + step.signum()), |start| place(start, &[len]))?;
    let stop = match end {
        Bound::Unbounded => after,
        Bound::Excluded(end) => place(end, &[len, after])?,
        Bound::Included(end) => place(end, &[])? + step.signum(),
    };
    let positions = between(first, if len == 0 { first } else { stop }, step);
    if positions.len > 0 && first == len { Err(len) } else { Ok(positions) }
}

/// Python's rule.
fn slice(start: Option<isize>, stop: Option<isize>, step: isize, len: i128) -> Progression {
    let (low, high) = if step > 0 { (0, len) } else { (-1, len - 1) };
    let (first, last) = if step > 0 { (low, high) } else { (high, low) };
    let clamp = |end: isize| (end as i128 + if end < 0 { len } else { 0 }).clamp(low, high);
    between(start.map_or(first, clamp), stop.map_or(last, clamp), step as i128)
}

/// A list's positions, checked, with negatives counted from the end.
fn wrapped(table: &Arc<Table>, axis: usize, len: usize) -> Result<Arc<Table>> {
    if table.len() > 0 {
        let (least, greatest) = table.bounds();
        position_in(greatest.into(), axis, len)?;
        position_in(least.into(), axis, len)?;
        if least < 0 {
            return table.wrapped(len).map(Arc::new);
        }
    }
    Ok(table.clone())
}
