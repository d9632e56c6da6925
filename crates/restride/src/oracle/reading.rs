//! Every way to read a view.

use super::case::Case;
use super::compare;
use super::dice::Dice;
use super::memory::{Buffer, bytes_of};
use super::model::Model;
use super::report::{Report, Verdict};
use super::scalar::Number;
use super::step::{Step, Stepping};
use super::storage::{Contents, Freedom, Storage, with_type};
use crate::{Chain, DType, DynView, DynViewMut, Element, Order, Plan, Result, View, ViewMut};

pub fn check(case: &Case, dice: &mut Dice, report: &mut Report) -> Verdict {
    check_against(case, &case.steps, dice, report)
}

/// Checks that the case gives what the model does after `steps`.
pub fn check_against(case: &Case, steps: &[Step], dice: &mut Dice, report: &mut Report) -> Verdict {
    let storage = &case.storage;
    let mut buffer = storage.buffer(case.contents(), dice);
    let model = Model::read(storage, &buffer).steps(steps);
    let is_slice = storage.freedom == Freedom::Aligned && storage.dtype.is_native();
    if is_slice && storage.dtype != DType::BOOL && dice.one_in(2) {
        report.note("as part of a split, which may not read between its elements");
        return with_type!(storage.dtype, T => {
            let part = as_part(storage.view_mut::<T>(&mut buffer)?)?;
            read(DynView::of(&part).steps(&case.steps)?, model, dice, report)
        });
    }
    let view = DynView::new(&buffer, storage.chain()?)?.steps(&case.steps)?;
    if dice.one_in(8) {
        report.note("by a Plan");
        return copy(&view, model, dice, report, |to, target| {
            Plan::between(view.chain(), &to.chain()?)?.run(&buffer[..], &mut target[..])
        });
    }
    read(view, model, dice, report)
}

/// The same elements, as the first part of a split whose second part is empty.
fn as_part<T: Element>(view: ViewMut<'_, T>) -> Result<ViewMut<'_, T>> {
    match view.shape().first() {
        Some(&len) => Ok(view.split_at(len, 0)?.0),
        None => Ok(view),
    }
}

fn read(view: DynView<'_>, model: Model, dice: &mut Dice, report: &mut Report) -> Verdict {
    if dice.one_in(3) {
        compare::shapes(&model, view.shape())?;
        let model = model.step(&Step::Cast(view.dtype().native()));
        return with_type!(view.dtype(), T => read_typed(&view.into_typed::<T>()?, &model, dice, report));
    }
    copy(&view, model, dice, report, |to, target| {
        view.copy_into(&mut DynViewMut::new(target, to.chain()?)?)
    })
}

/// Checks a copy to a random destination.
fn copy(
    view: &DynView<'_>,
    model: Model,
    dice: &mut Dice,
    report: &mut Report,
    run: impl FnOnce(&Storage, &mut Buffer) -> Result<()>,
) -> Verdict {
    compare::shapes(&model, view.shape())?;
    let to = Storage::random(model.dtype, &model.shape, Freedom::Distinct, dice);
    report.note(format_args!("copied to {to}"));
    report.plan(view.chain(), &to.chain()?);
    let mut target = to.buffer(Contents::Bits, dice);
    let before = target.to_vec();
    run(&to, &mut target)?;
    compare::written(&Model { origins: to.origins(), ..model }, before, &target)
}

#[derive(Clone, Copy, Debug)]
enum Reader {
    ToArray,
    Iter,
    Map,
    Zip,
    Zip3,
}

fn read_typed<T: Element>(
    view: &View<'_, T>,
    model: &Model,
    dice: &mut Dice,
    report: &mut Report,
) -> Verdict {
    let reader =
        dice.pick(&[Reader::ToArray, Reader::Iter, Reader::Map, Reader::Zip, Reader::Zip3]);
    report.note(format_args!("read by {reader:?}"));
    report.plan(view.chain(), &Chain::new(T::DTYPE, view.shape(), Order::C)?);
    let digest = |element: &T| digest(T::DTYPE, bytes_of(std::slice::from_ref(element)));
    let elements = match reader {
        Reader::ToArray => view.to_array()?.into_vec(),
        Reader::Iter => view.iter().collect(),
        Reader::Map => view.map(|element| element)?.into_vec(),
        Reader::Zip => {
            return zip(model, dice, report, &|_, to| {
                view.zip(to, |a, to| *to = blend(digest(a), 0, *to)).map(|()| Operands::Two)
            });
        }
        Reader::Zip3 => {
            return zip(model, dice, report, &|other, to| {
                let f = |a: &T, b: &u16, to: &mut u32| *to = blend(digest(a), *b, *to);
                view.zip3(other, to, f).map(|()| Operands::Three)
            });
        }
    };
    compare::elements(model, bytes_of(&elements))
}

#[derive(PartialEq)]
enum Operands {
    Two,
    Three,
}

type Zip<'a> = dyn Fn(&View<'_, u16>, &mut ViewMut<'_, u32>) -> Result<Operands> + 'a;

/// Checks a function that blends the model's elements, and perhaps a second source, into a third.
fn zip(model: &Model, dice: &mut Dice, report: &mut Report, run: &Zip<'_>) -> Verdict {
    let to = Storage::random(DType::U32, &model.shape, Freedom::Aligned, dice);
    let other = Storage::random(DType::U16, &model.shape, Freedom::Any, dice);
    report.note(format_args!("into {to}\nwith, as any second source, {other}"));
    let (mut target, second) =
        (to.buffer(Contents::Bits, dice), other.buffer(Contents::Bits, dice));
    let (before, mut expected) = (target.to_vec(), Model::read(&to, &target));
    let second_view = DynView::new(&second, other.chain()?)?.into_typed()?;
    let operands = run(&second_view, &mut to.view_mut(&mut target)?)?;

    let second = Model::read(&other, &second).bytes;
    let sources = model.elements().zip(second.as_chunks().0);
    for ((a, b), to) in sources.zip(expected.bytes.as_chunks_mut().0) {
        let b = if operands == Operands::Three { u16::from_ne_bytes(*b) } else { 0 };
        *to = blend(digest(model.dtype, a), b, u32::from_ne_bytes(*to)).to_ne_bytes();
    }
    compare::written(&expected, before, &target)
}

/// Depends on all three, so it shows an element that is visited twice or not at all.
fn blend(a: u32, b: u16, to: u32) -> u32 {
    to.wrapping_mul(3).wrapping_add(a).wrapping_add(u32::from(b) << 7)
}

/// A hash of an element, which is the same for every NaN.
fn digest(dtype: DType, bytes: &[u8]) -> u32 {
    if (dtype.is_float() || dtype.is_complex())
        && let Number::Float(re, im) = Number::read(dtype, bytes)
        && (re.is_nan() || im.is_nan())
    {
        return 1;
    }
    bytes.iter().fold(1, |hash, &byte| hash.wrapping_mul(257).wrapping_add(byte.into()))
}
