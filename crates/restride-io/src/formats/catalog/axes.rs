//! What follows a stored array's axes through a view's steps: their names and their chunks.

use std::sync::Arc;

use restride::internal::{axis_named, check_names};
use restride::{Chain, Error, Index};

use super::chunked::Names;
use super::view::FileView;
use crate::trace::source_axes;

impl FileView {
    /// The stored array's chunks as the view sees them: a side for each of its axes. There are none
    /// if the array has no chunks, or an axis of the view runs along several of the array's.
    pub fn chunks(&self) -> Option<Vec<usize>> {
        let sides = self.follow(self.stored.chunks()?)?;
        Some(sides.iter().zip(self.shape()).map(|(&side, &len)| side.min(len.max(1))).collect())
    }

    /// The name of each axis, if any has one. An axis keeps its name in the store for as long as no
    /// step splits it, or merges it with another.
    ///
    /// [`steps`](Self::steps) follows every axis. A finished chain does not show where its axes of
    /// length 1 came from, so after [`with_chain`](Self::with_chain) two or more of those have none.
    pub fn dimension_names(&self) -> Option<Vec<Option<String>>> {
        let names = self.names.as_deref().map(<[_]>::to_vec).or_else(|| self.traced_names());
        names.filter(|names| names.iter().any(Option::is_some))
    }

    /// The number of the axis that has this [name](Self::dimension_names), for a step to take.
    pub fn axis(&self, name: &str) -> Result<usize, Error> {
        axis_named(&self.dimension_names().unwrap_or_default(), name)
    }

    /// Names the axes, for a Zarr store that the view is saved to. Later steps drop these names, so
    /// it comes last. It is an error unless there is a name or none for each axis.
    pub fn with_dimension_names(
        self,
        names: impl IntoIterator<Item = Option<String>>,
    ) -> Result<Self, Error> {
        let names: Names = names.into_iter().collect();
        if names.len() != self.shape().len() {
            check_names(&names, self.shape().len())?;
        }
        Ok(Self { names: Some(names.into()), ..self })
    }

    fn traced_names(&self) -> Option<Names> {
        Some(follow_names(self.stored.dimension_names()?, &self.known_origins()))
    }

    pub(crate) fn known_origins(&self) -> Vec<Option<usize>> {
        self.origins.as_deref().map_or_else(|| self.traced_origins(), <[_]>::to_vec)
    }

    /// Where this view's axes came from, if the stored ones have names and `steps` made it from
    /// `before`. An axis that shows no movement is found by the mark that it carries through them.
    pub(crate) fn origins_after(
        &self,
        before: &Self,
        steps: &dyn Fn(Chain) -> Option<Chain>,
    ) -> Option<Arc<[Option<usize>]>> {
        self.stored.dimension_names()?;
        let (mut origins, still) = (self.traced_origins(), self.still_axes());
        still.iter().for_each(|&axis| origins[axis] = None);
        let earlier = if still.is_empty() { Vec::new() } else { before.known_origins() };
        let mut marks = vec![0; origins.len()];
        for (own, origin) in earlier.into_iter().enumerate() {
            let entry = |axis| if axis == own { Index::MARK } else { (..).into() };
            let key: Vec<Index> = (0..before.chain.rank()).map(entry).collect();
            if let [axis] = steps(before.chain.clone().index(key).ok()?)?.marked()[..]
                && still.contains(&axis)
            {
                marks[axis] += 1;
                // An axis that several were merged into has no one origin.
                origins[axis] = origin.filter(|_| marks[axis] == 1);
            }
        }
        Some(origins.into())
    }

    /// The stored axis that each of the view's is, with a guess for those that show no movement:
    /// they are taken to be in their places, or else in their old order.
    pub(crate) fn likely_origins(&self) -> Vec<Option<usize>> {
        let (shape, stored, mut origins) =
            (self.shape(), self.stored.shape(), self.known_origins());
        let still = self.still_axes();
        let in_place = |axis: usize| match origins[axis] {
            Some(own) => own == axis,
            None => still.contains(&axis) && shape[axis] <= stored[axis],
        };
        if shape.len() == stored.len() && (0..shape.len()).all(in_place) {
            return (0..shape.len()).map(Some).collect();
        }
        let open: Vec<usize> = still.into_iter().filter(|&axis| origins[axis].is_none()).collect();
        let free: Vec<usize> =
            (0..stored.len()).filter(|&own| !origins.contains(&Some(own))).collect();
        if open.iter().map(|&axis| shape[axis]).eq(free.iter().map(|&own| stored[own])) {
            open.into_iter().zip(free).for_each(|(axis, own)| origins[axis] = Some(own));
        }
        origins
    }

    /// Sides on the stored array's axes, moved to the view's. Any side serves an axis that shows no
    /// movement, so here a guess does no harm.
    pub(crate) fn follow(&self, sides: &[usize]) -> Option<Vec<usize>> {
        follow_sides(sides, &self.likely_origins(), self.shape())
    }

    /// The axes that show no movement: those of length 1, or all in an empty array.
    fn still_axes(&self) -> Vec<usize> {
        let is_still = |axis: &usize| self.shape()[*axis] == 1 || self.chain.size() == 0;
        (0..self.chain.rank()).filter(is_still).collect()
    }

    /// The stored array's axis that each of the view's runs along, as far as the chain shows.
    fn traced_origins(&self) -> Vec<Option<usize>> {
        let (shape, stored) = (self.shape(), self.stored.shape());
        let width = self.stored.descr().dtype().map_or(1, |dtype| dtype.size());
        let traced = source_axes(&self.chain, stored, width).into_iter();
        let mut origins: Vec<_> = traced.map(|along| along.map(|along| along.axis)).collect();

        let open = self.still_axes();
        let free: Vec<usize> =
            (0..stored.len()).filter(|&own| !origins.contains(&Some(own))).collect();
        if open.len() != free.len() {
            return origins;
        }
        for &axis in &open {
            let mut alike = free.iter().filter(|&&own| stored[own] == shape[axis]);
            origins[axis] = match (alike.next(), alike.next()) {
                (Some(&only), None) => Some(only),
                _ => (free.len() == 1).then(|| free[0]),
            };
        }
        origins
    }
}

/// The names of axes that have these origins. Two axes that share an origin have no name.
pub(crate) fn follow_names(names: &[Option<String>], origins: &[Option<usize>]) -> Names {
    let alone = |axis: &usize| origins.iter().filter(|&&other| other == Some(*axis)).count() == 1;
    origins.iter().map(|origin| names[origin.filter(alone)?].clone()).collect()
}

/// Sides on a stored array's axes, moved to the axes of a `shape` that have these origins.
pub(crate) fn follow_sides(
    sides: &[usize],
    origins: &[Option<usize>],
    shape: &[usize],
) -> Option<Vec<usize>> {
    let side = |(axis, origin): (usize, &Option<usize>)| match origin {
        Some(own) if !origins[..axis].contains(origin) => Some(sides[*own]),
        _ => (shape[axis] <= 1).then_some(1),
    };
    origins.iter().enumerate().map(side).collect()
}
