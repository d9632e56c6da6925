//! What follows a stored array's axes through a view's steps: their names and their chunks.

use restride::Error;

use super::Names;
use crate::FileView;
use crate::schedule::courses;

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
    /// A chain does not show where its axes of length 1 came from. They are named only if there is
    /// just one, or the axes are all in their old places.
    pub fn dimension_names(&self) -> Option<Vec<Option<String>>> {
        let names = self.names.as_deref().map(<[_]>::to_vec).or_else(|| self.traced_names());
        names.filter(|names| names.iter().any(Option::is_some))
    }

    /// Names the axes, for a Zarr store that the view is saved to. Later steps drop these names. It
    /// is an error unless there is a name or none for each axis.
    pub fn with_dimension_names(
        self,
        names: impl IntoIterator<Item = Option<String>>,
    ) -> Result<Self, Error> {
        let names: Names = names.into_iter().collect();
        if names.len() != self.shape().len() {
            let reason = format!("{} given for rank {}", names.len(), self.shape().len());
            return Err(Error::Invalid { what: "dimension names".to_owned(), reason });
        }
        Ok(Self { names: Some(names.into()), ..self })
    }

    fn traced_names(&self) -> Option<Names> {
        let (names, origins) = (self.stored.dimension_names()?, self.origins());
        let alone =
            |axis: &usize| origins.iter().filter(|&&other| other == Some(*axis)).count() == 1;
        Some(origins.iter().map(|origin| names[origin.filter(alone)?].clone()).collect())
    }

    /// Sides on the stored array's axes, moved to the view's.
    pub(super) fn follow(&self, sides: &[usize]) -> Option<Vec<usize>> {
        let origins = self.origins();
        let side = |(axis, origin): (usize, &Option<usize>)| match origin {
            Some(own) if !origins[..axis].contains(origin) => Some(sides[*own]),
            _ => (self.shape()[axis] <= 1).then_some(1),
        };
        origins.iter().enumerate().map(side).collect()
    }

    /// The stored array's axis that each of the view's runs along.
    fn origins(&self) -> Vec<Option<usize>> {
        let (shape, stored) = (self.shape(), self.stored.shape());
        let width = self.stored.descr().dtype().map_or(1, |dtype| dtype.size());
        let traced = courses(&self.chain, stored, width).into_iter();
        let mut origins: Vec<_> = traced.map(|course| course.map(|course| course.axis)).collect();

        // The axes that show no movement are those of length 1, or all in an empty array.
        let still = |axis: &usize| shape[*axis] == 1 || self.chain.size() == 0;
        let open: Vec<usize> = (0..shape.len()).filter(still).collect();
        let free: Vec<usize> =
            (0..stored.len()).filter(|&own| !origins.contains(&Some(own))).collect();
        if open.len() != free.len() {
            return origins;
        }
        let in_place =
            |axis: usize| origins[axis].map_or(shape[axis] <= stored[axis], |own| own == axis);
        let unmoved = shape.len() == stored.len() && (0..shape.len()).all(in_place);
        for &axis in &open {
            let mut alike = free.iter().filter(|&&own| stored[own] == shape[axis]);
            origins[axis] = match (alike.next(), alike.next()) {
                _ if unmoved => Some(axis),
                (Some(&only), None) => Some(only),
                _ => (free.len() == 1).then(|| free[0]),
            };
        }
        origins
    }
}
