//! A stored array and the steps on it.

use std::collections::HashSet;
use std::fmt;

use super::dice::Dice;
use super::model;
use super::picks::{Picks, crossed_shape};
use super::scalar::NUMERIC;
use super::step::Step;
use super::storage::{Contents, Freedom, OPAQUE_SIZES, Storage};
use crate::{DType, MAX_RANK};

/// What a case is for, which limits its storage and its steps.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    /// A `DynViewMut`, whose indices may repeat.
    Write,
    /// A `ViewMut` of one of [`BORROWED`], which reaches no element twice.
    Borrow,
}

/// A narrow, a common and an opaque type. Each one costs a copy of every step's code.
const BORROWED: [DType; 3] = [DType::U8, DType::U32, DType::opaque(12)];

#[derive(Clone)]
pub struct Case {
    pub storage: Storage,
    pub steps: Vec<Step>,
    /// The shape and the type after the steps.
    pub shape: Vec<usize>,
    pub dtype: DType,
    usage: Use,
    /// The most elements that a step may leave.
    limit: usize,
}

impl Case {
    pub fn new(dtype: DType, shape: Vec<usize>, usage: Use, limit: usize, dice: &mut Dice) -> Self {
        let freedom = match usage {
            Use::Read => dice.pick(&[Freedom::Any, Freedom::Any, Freedom::Aligned]),
            Use::Write => Freedom::Distinct,
            Use::Borrow => Freedom::Aligned,
        };
        let storage = Storage::random(dtype, &shape, freedom, dice);
        Self { storage, steps: Vec::new(), shape, dtype, usage, limit }
    }

    /// Adds a step, unless it does not suit the case's use or leaves too large an array.
    pub fn push(&mut self, step: Step) {
        if self.usage != Use::Read && !step.is_selecting() {
            return;
        }
        let Some(parts) = model::parts(&self.shape, &step) else { return };
        let shape = crossed_shape(&parts);
        let bulk = shape.iter().try_fold(1usize, |bulk, &len| bulk.checked_mul(len.max(1)));
        let repeats = |part: &Picks| {
            part.positions.iter().collect::<HashSet<_>>().len() < part.positions.len()
        };
        if shape.len() > MAX_RANK
            || bulk.is_none_or(|bulk| bulk > self.limit)
            || (self.usage == Use::Borrow && (step.slides() || parts.iter().any(repeats)))
        {
            return;
        }
        if let Step::Cast(dtype) = step {
            self.dtype = dtype;
        }
        self.shape = shape;
        self.steps.push(step);
    }

    /// Whether it has windows that may overlap.
    pub fn slides(&self) -> bool {
        self.steps.iter().any(Step::slides)
    }

    pub fn contents(&self) -> Contents {
        if self.steps.iter().any(Step::is_work) { Contents::Numbers } else { Contents::Bits }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "array: {}", self.storage)?;
        self.steps.iter().try_for_each(|step| write!(f, "\n    {step:?}"))
    }
}

pub fn random_dtype(usage: Use, dice: &mut Dice) -> DType {
    match dice.below(8) {
        _ if usage == Use::Borrow => dice.pick(&BORROWED),
        // One of each width that has kernels of its own, and more of the narrow ones.
        0..4 => dice.pick(&[0, 0, 1, 1, 2, 2, 3, 4].map(|at| NUMERIC[at])),
        4..6 => random_numeric(dice, |_| true),
        _ => DType::opaque(dice.pick(&OPAQUE_SIZES)),
    }
}

/// A numeric type that is `wanted`, in either byte order.
pub fn random_numeric(dice: &mut Dice, wanted: impl Fn(&DType) -> bool) -> DType {
    let dtype = dice.pick(&NUMERIC.into_iter().filter(wanted).collect::<Vec<_>>());
    if dice.one_in(4) { dtype.big_endian() } else { dtype }
}
