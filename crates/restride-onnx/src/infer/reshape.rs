//! The shape that a Reshape gives.
//!
//! Unless `allowzero` is set, a 0 in the target stands for the input's length at that position. That
//! holds for a computed length too, so an empty input can get another shape than the target spells.

use super::shapes::without;
use super::{Dim, Place, Site, unknown_shape};

impl Site<'_> {
    /// Whether a 0 in the target stands for a length of the input.
    pub fn copies_zeros(self) -> bool {
        self.node.int("allowzero", 0) == 0
    }

    /// The axis whose length the target leaves to be worked out, with a -1.
    pub fn rest_axis(self) -> Option<usize> {
        self.values(1)?.iter().position(|length| length.is(-1))
    }

    /// The shape on every run that succeeds.
    pub(super) fn reshaped(self) -> Option<Vec<Dim>> {
        self.reshaped_given(&Dim::from(1))
    }

    /// The shape on the runs on which the input has elements.
    pub fn reshaped_if_filled(self) -> Option<Vec<Dim>> {
        self.reshaped_given(&Dim::product(self.shape(0)?))
    }

    fn reshaped_given(self, nonzero: &Dim) -> Option<Vec<Dim>> {
        let name = self.node.output(0)?;
        let Some(target) = self.values(1) else {
            return Some(unknown_shape(name, self.count(Place::Input(1))?));
        };
        let (input, mut shape) = (self.shape(0), unknown_shape(name, target.len()));
        for (axis, length) in target.iter().enumerate() {
            if length.is(0) && self.copies_zeros() {
                if let Some(input) = input {
                    shape[axis] = input.get(axis)?.clone();
                }
            } else if length.is_length()
                && (!self.copies_zeros()
                    || nonzero.is_zero_with(length)
                    || input.is_some_and(|input| is_literal(input, target, axis)))
            {
                shape[axis] = length.clone();
            } else if length.known().is_none() {
                // It may turn out to be 0 or -1.
                shape[axis] = Dim::symbol((name, axis), length.guesses());
            }
        }
        if let (Some(rest), Some(input)) = (self.rest_axis(), input) {
            shape[rest] = Dim::product(input).over(&Dim::product(&without(&shape, &[rest])));
        }
        Some(shape)
    }
}

/// Whether a computed length of the target is the output's whenever the Reshape succeeds.
fn is_literal(input: &[Dim], target: &[Dim], axis: usize) -> bool {
    let length = &target[axis];
    // With these, a 0 that copied a longer axis would give an empty input a filled output.
    let others_are_filled =
        || without(target, &[axis]).iter().all(|other| other.known().is_some_and(|n| n > 0));
    input.get(axis).is_none_or(|copied| copied.is_zero_with(length))
        || (Dim::product(input).is_zero_with(length) && others_are_filled())
}
