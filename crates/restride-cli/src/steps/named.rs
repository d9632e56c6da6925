//! Steps that name their axes. Each array of a group has those in other places, or not at all.
//!
//! Until an array is known, a name stands in a [`Step`] as a number that no axis can have.

use std::cell::{Cell, RefCell};

use restride::Step;
use restride::internal::{axis_in, axis_named};

use crate::failure::Result;
use crate::values;

/// What the first name stands as.
const FIRST: isize = isize::MIN;

/// The axes in one flag's value.
#[derive(Default)]
pub(super) struct Mentions {
    /// Each with whether some array has had it.
    names: RefCell<Vec<(String, bool)>>,
    has_numbers: Cell<bool>,
}

/// One of the steps that a flag stands for.
#[derive(Clone)]
pub(super) struct Part {
    pub step: Step,
    /// The axis of a pad that has margins on only one.
    pub only: Option<isize>,
}

impl Mentions {
    /// An axis as it was typed.
    pub fn axis(&self, text: &str) -> Result<isize> {
        if !values::is_name(text) {
            return values::axis(text).inspect(|_| self.has_numbers.set(true));
        }
        let (mut all, name) = (self.names.borrow_mut(), text.trim());
        let place = all.iter().position(|(own, _)| own == name).unwrap_or(all.len());
        if place == all.len() {
            all.push((name.to_owned(), false));
        }
        Ok(FIRST + place as isize)
    }

    pub fn names(&self) -> Vec<String> {
        self.names.borrow().iter().map(|(name, _)| name.clone()).collect()
    }

    pub fn has_numbers(&self) -> bool {
        self.has_numbers.get()
    }

    /// A name that no array has had.
    pub fn unmet(&self) -> Option<String> {
        self.names.borrow().iter().find(|(_, is_met)| !is_met).map(|(name, _)| name.clone())
    }

    /// The step for an array whose axes have these names. There is none if it passes over the array.
    pub fn resolve(&self, part: &Part, names: &[Option<String>]) -> Result<Option<Step>> {
        let (mut all, mut step) = (self.names.borrow_mut(), part.step.clone());
        if all.is_empty() && part.only.is_none() {
            return Ok(Some(step));
        }
        let mut numbers = Vec::new();
        for (name, is_met) in all.iter_mut() {
            let is_here = names.iter().flatten().any(|own| own == name);
            *is_met |= is_here;
            numbers.push(is_here.then(|| axis_named(names, name)).transpose()?);
        }
        // Says whether the array has the axis.
        let find = |axis: &mut isize| match numbers.get(axis.abs_diff(FIRST)) {
            Some(number) => number.inspect(|&own| *axis = own as isize).is_some(),
            None => true,
        };
        let applies = match &mut step {
            Step::Take { axis: Some(axis), .. }
            | Step::TakeAlongAxis { axis: Some(axis), .. }
            | Step::Repeat { axis: Some(axis), .. }
            | Step::Affine { axis: Some(axis), .. }
            | Step::DigitReverse { axis, .. } => find(axis),
            Step::SwapAxes(a, b)
            | Step::Rot90 { axes: [a, b], .. }
            | Step::Diagonal { axes: [a, b], .. } => find(a) && find(b),
            Step::Flip(Some(axes))
            | Step::FftShift(Some(axes))
            | Step::IfftShift(Some(axes))
            | Step::Squeeze(Some(axes)) => keep_found(axes, find).contains(&true),
            Step::Roll { shifts, axes: Some(axes) } => {
                let found = keep_found(axes, find);
                keep_those(shifts, &found);
                found.contains(&true)
            }
            Step::Windows { sizes, axes, steps } => {
                let found = keep_found(axes, find);
                [sizes, steps].into_iter().for_each(|list| keep_those(list, &found));
                found.contains(&true)
            }
            Step::MoveAxis { from, to } => {
                let found = keep_found(from, find);
                keep_those(to, &found);
                // An array may have too few axes for the place that is meant for the others.
                let fits = |axis: &mut isize| find(axis) && axis_in(*axis, names.len()).is_ok();
                found.contains(&true) && to.iter_mut().all(fits)
            }
            Step::Transpose(Some(axes)) => {
                keep_found(axes, find);
                let own: Vec<usize> = restride::internal::axes_in(&*axes, names.len())?;
                let mut moved = own.iter();
                let source =
                    |axis| if own.contains(&axis) { *moved.next().unwrap_or(&axis) } else { axis };
                *axes = (0..names.len()).map(source).map(|axis| axis as isize).collect();
                !axes.is_sorted()
            }
            Step::Pad { widths, .. } => {
                let mut axis = part.only.unwrap_or_default();
                find(&mut axis) && {
                    let own = std::mem::replace(widths, vec![[0; 2]; names.len()]);
                    widths[axis_in(axis, names.len())?] = own[0];
                    true
                }
            }
            _ => true,
        };
        Ok(applies.then_some(step))
    }
}

/// Keeps the axes that an array has, and says which those were.
fn keep_found(axes: &mut Vec<isize>, find: impl Fn(&mut isize) -> bool) -> Vec<bool> {
    let found = Vec::from_iter(axes.iter_mut().map(find));
    keep_those(axes, &found);
    found
}

/// A list of another length than the axes' is left as it is: it serves all, or is an error.
fn keep_those<T>(list: &mut Vec<T>, found: &[bool]) {
    if list.len() == found.len() {
        let mut found = found.iter();
        list.retain(|_| found.next() == Some(&true));
    }
}
