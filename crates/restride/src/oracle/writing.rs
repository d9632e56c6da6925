//! Every way to write through a view.

use super::case::{Case, random_numeric};
use super::compare;
use super::dice::Dice;
use super::key::Ix;
use super::memory::Buffer;
use super::model::Model;
use super::report::{Report, Verdict};
use super::scalar::Number;
use super::step::{Step, Stepping};
use super::storage::{Contents, Freedom, Storage, with_type};
use crate::{DType, DynView, DynViewMut};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Write {
    Assign,
    Add,
}

/// Assigns or adds a source that may need a broadcast and a cast.
pub fn check(case: &Case, dice: &mut Dice, report: &mut Report) -> Verdict {
    check_by(case, dice, report, |write, from, source, target, report| {
        let source = DynView::new(source, from.chain()?)?;
        let mut view = DynViewMut::new(target, case.storage.chain()?)?.steps(&case.steps)?;
        report.plan(source.clone().steps(&fitting(case))?.chain(), view.chain());
        match write {
            Write::Assign => view.assign(&source)?,
            Write::Add => view.add(&source)?,
        }
        Ok(())
    })
}

/// A way to write through the case's view, if there is one.
pub fn draw(case: &Case, dice: &mut Dice) -> Option<Write> {
    let adds = (dice.one_in(3) || case.slides()) && !case.dtype.is_opaque();
    if adds { Some(Write::Add) } else { (!case.slides()).then_some(Write::Assign) }
}

pub fn fitting(case: &Case) -> [Step; 2] {
    [Step::Cast(case.dtype), Step::Broadcast(case.shape.clone())]
}

/// The same, where `run` writes a source, from its storage and buffer, to the case's buffer.
pub fn check_by(
    case: &Case,
    dice: &mut Dice,
    report: &mut Report,
    run: impl FnOnce(Write, &Storage, &Buffer, &mut Buffer, &mut Report) -> Verdict,
) -> Verdict {
    let dtype = case.dtype;
    let Some(write) = draw(case, dice) else { return Ok(()) };
    let from = random_source(case, dice);
    report.note(format_args!("{write:?} from {from}"));

    let computes = write == Write::Add || from.dtype != dtype;
    let contents = if computes { Contents::Numbers } else { Contents::Bits };
    let (source, mut target) = (from.buffer(contents, dice), case.storage.buffer(contents, dice));
    let before = target.to_vec();
    let places = Model::read(&case.storage, &target).steps(&case.steps);
    let values = Model::read(&from, &source).steps(&fitting(case));

    compare::shapes(
        &places,
        DynView::new(&target, case.storage.chain()?)?.steps(&case.steps)?.shape(),
    )?;
    run(write, &from, &source, &mut target, report)?;
    compare::written(&outcome(write, places, &values, &before), before, &target)
}

/// Copies between two selections of one array that overlap in some way.
pub fn check_within(case: &Case, dice: &mut Dice, report: &mut Report) -> Verdict {
    // The steps were drawn for the stored shape, so the source is disturbed without changing that.
    let (shape, mut from, mut to) = (&case.storage.shape, case.steps.clone(), case.steps.clone());
    if !shape.is_empty() {
        let axis = dice.below(shape.len());
        let moves = [Step::Roll(dice.signed(shape[axis]), axis), Step::Flip(axis)];
        from.splice(0..0, moves.into_iter().filter(|_| dice.one_in(2)));
    }
    let axis = dice.below(case.shape.len());
    if let Some(&len @ 2..) = case.shape.get(axis) {
        let kept = len - dice.below(len.min(4));
        for steps in [&mut from, &mut to] {
            steps.push(Step::Take(Ix::every(1, dice.below(len - kept + 1), kept), axis));
        }
    }
    report.note(format_args!("copied within, from {from:?}\nto {to:?}"));

    let mut buffer = case.storage.buffer(Contents::Bits, dice);
    let (before, whole) = (buffer.to_vec(), Model::read(&case.storage, &buffer));
    with_type!(case.dtype, T => {
        let mut view = case.storage.view_mut::<T>(&mut buffer)?;
        view.copy_within(|view| view.steps(&from), |view| view.steps(&to))?;
    }; u8, u32, [u32; 3]);
    let (places, values) = (whole.clone().steps(&to), whole.steps(&from));
    compare::written(&outcome(Write::Assign, places, &values, &before), before, &buffer)
}

pub fn random_source(case: &Case, dice: &mut Dice) -> Storage {
    let (mut dtype, mut shape) = (case.dtype, case.shape.clone());
    if dice.one_in(3) && !dtype.is_opaque() {
        dtype = random_numeric(dice, |from| case.dtype.is_complex() || !from.is_complex());
    }
    if dice.one_in(3) {
        shape.drain(..dice.below(shape.len() + 1));
        shape.iter_mut().for_each(|len| *len = dice.pick(&[*len, 1]));
    }
    Storage::random(dtype, &shape, Freedom::Any, dice)
}

/// What `places` hold after `values` go to them one at a time, in row-major order.
pub fn outcome(write: Write, mut places: Model, values: &Model, before: &[u8]) -> Model {
    let (dtype, width, mut buffer) = (places.dtype, places.dtype.size(), before.to_vec());
    for (&at, value) in places.origins.iter().zip(values.elements()) {
        let place = &mut buffer[at..at + width];
        match write {
            Write::Assign => place.copy_from_slice(value),
            Write::Add => sum(dtype, place, value).write(dtype, place),
        }
    }
    for (&at, element) in places.origins.iter().zip(places.bytes.chunks_mut(width)) {
        element.copy_from_slice(&buffer[at..at + width]);
    }
    Model { computed: values.computed || write == Write::Add, ..places }
}

/// An `f64` has over twice the bits of the narrower floats, so its sum rounds as theirs would.
fn sum(dtype: DType, a: &[u8], b: &[u8]) -> Number {
    match (Number::read(dtype, a), Number::read(dtype, b)) {
        (Number::Integer(a), Number::Integer(b)) => Number::Integer(a + b),
        (Number::Float(a, ai), Number::Float(b, bi)) => Number::Float(a + b, ai + bi),
        _ => unreachable!("both have one type"),
    }
}
