//! Which positions of each stored axis a view has, and in which order.

use restride::{Chain, Index, RegionOptions};

use super::view::FileView;
use crate::trace::packed_strides;

/// Positions on one axis. Equal lists are equal values.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Positions {
    Even { first: usize, step: isize, len: usize },
    Uneven(Vec<usize>),
}

impl Positions {
    /// Those of an axis that is left as it is.
    pub fn all(len: usize) -> Self {
        Self::even(0, 1, len)
    }

    fn even(first: usize, step: isize, len: usize) -> Self {
        Self::Even {
            first: if len == 0 { 0 } else { first },
            step: if len > 1 { step } else { 1 },
            len,
        }
    }

    fn of(list: Vec<usize>) -> Self {
        let step = |pair: &[usize]| pair[1].wrapping_sub(pair[0]) as isize;
        let first_step = list.windows(2).next().map_or(1, step);
        match list.windows(2).all(|pair| step(pair) == first_step) {
            true => Self::even(list.first().copied().unwrap_or(0), first_step, list.len()),
            false => Self::Uneven(list),
        }
    }

    pub fn to_vec(&self) -> Vec<usize> {
        match *self {
            Self::Even { first, step, len } => {
                (0..len).map(|k| first.wrapping_add_signed(step * k as isize)).collect()
            }
            Self::Uneven(ref list) => list.clone(),
        }
    }
}

impl FileView {
    /// The positions that the view has of a stored Zarr array's axis. An axis that an index has
    /// removed has one. There are none if the axis is split, merged or picked along with another.
    pub(crate) fn positions(&self, stored_axis: usize) -> Option<Positions> {
        let (origins, shape) = (self.known_origins(), self.shape());
        let mut own = (0..shape.len()).filter(|&axis| origins[axis] == Some(stored_axis));
        let axis = match (own.next(), own.next()) {
            (Some(axis), None) => Some(axis),
            (None, _) if origins.iter().zip(shape).all(|(o, &len)| o.is_some() || len == 1) => None,
            _ => return None,
        };
        if self.chain.size() == 0 {
            // No element can be out of place, so only the length counts.
            return Some(Positions::all(axis.map_or(1, |axis| shape[axis])));
        }
        // Index arrays may pick other positions in other lines, so two opposite lines must agree.
        let [first, last] = [0, -1].map(|at| self.positions_on_line(stored_axis, axis, at));
        first.filter(|first| Some(first) == last.as_ref())
    }

    /// Those along the view's `axis`, with all its other axes at position `at`.
    fn positions_on_line(
        &self,
        stored_axis: usize,
        axis: Option<usize>,
        at: isize,
    ) -> Option<Positions> {
        let layout = self.chain.without_element_work();
        let entry = |own| if Some(own) == axis { Index::from(..) } else { Index::from(at) };
        let key: Vec<Index> = (0..layout.rank()).map(entry).collect();
        let line: Chain = layout.index(key).ok()?.reshape([-1]).ok()?;
        let stored = self.stored.shape();
        let stride = packed_strides(stored, line.dtype().size())[stored_axis];
        let position = |offset: usize| offset.checked_div(stride)?.checked_rem(stored[stored_axis]);
        if let Some((offset, strides)) = line.strides() {
            let step = strides[0].checked_div(stride as isize)?;
            return Some(Positions::even(position(offset as usize)?, step, line.size()));
        }
        let at = |k: usize| {
            let region =
                line.region(std::slice::from_ref(&(k..k + 1)), RegionOptions::new()).ok()?;
            position(region.runs().next()?.start)
        };
        (0..line.size()).map(at).collect::<Option<_>>().map(Positions::of)
    }
}
