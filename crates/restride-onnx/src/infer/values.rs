//! The values of small integer tensors, such as shapes and pads, whose elements may be symbols.
//!
//! Operators that only move elements run on the engine, over the elements' positions.

use restride::View;

use super::shapes::{bounds, span};
use super::{Dim, MOST_VALUES, Place, Site, numbers};
use crate::family::Family;
use crate::model::Element;
use crate::order::axis_in;

/// The values of output 0, whose shape is known.
pub(super) fn of(site: Site<'_>, element: Element, shape: &[usize]) -> Option<Vec<Dim>> {
    let size = shape.iter().try_fold(1usize, |size, &length| size.checked_mul(length))?;
    let integer = [Element::INT64, Element::INT32, Element::BOOL].contains(&element);
    if !integer || size > MOST_VALUES || shape.iter().any(|&length| length > MOST_VALUES) {
        return None;
    }
    let values = match Family::of(site.node) {
        Family::Shape => site.shape(0)?[site.measured()?].to_vec(),
        Family::Size => vec![Dim::product(site.shape(0)?)],
        Family::Reshape | Family::Squeeze | Family::Unsqueeze => site.values(0)?.to_vec(),
        Family::Unary if site.op() == "Cast" && element == Element::BOOL => {
            let truth = |value| Dim::derive("bool", [value], |[value]| Some((value != 0).into()));
            site.values(0)?.iter().map(truth).collect()
        }
        Family::Unary if site.op() == "Cast" => site.values(0)?.to_vec(),
        Family::Fill => {
            let value = site.node.attribute("value")?.tensor.to_ints(site.facts.setting.folder)?;
            vec![(*value.first()?).into(); size]
        }
        Family::Expand => moved(site, 0, |view| view.broadcast(shape).ok())?,
        Family::Transpose => moved(site, 0, |view| view.permute(site.perm()?).ok())?,
        Family::Gather => {
            let axis = site.axis(0)?;
            let length = usize::try_from(site.shape(0)?[axis].known()?).ok()?;
            let picks = site.values(1)?.iter().map(|index| axis_in(index.known()?, length));
            let picks: Vec<_> = picks.collect::<Option<_>>()?;
            moved(site, 0, |view| view.take(picks, axis).ok())?
        }
        Family::Slice => moved(site, 0, |view| slice(site, view))?,
        Family::Concat if site.node.is_standard() => {
            let rows: usize = shape[..site.axis(0)?].iter().product();
            // A part that is unknown says nothing against the others.
            let unknown = |input| {
                let (name, count) = (site.node.input(input)?, site.count(Place::Input(input))?);
                Some((0..count).map(|index| Dim::unknown((name, "value", index))).collect())
            };
            let parts = (0..site.node.inputs.len())
                .map(|input| site.dims(Place::Input(input)).or_else(|| unknown(input)));
            let parts: Vec<_> = parts.collect::<Option<_>>()?;
            let row =
                |row| parts.iter().flat_map(move |p| &p[p.len() / rows * row..][..p.len() / rows]);
            (0..rows).flat_map(row).cloned().collect()
        }
        Family::Broadcast => {
            let operands = (0..site.node.inputs.len())
                .map(|input| moved(site, input, |view| view.broadcast(shape).ok()));
            let operands: Vec<_> = operands.collect::<Option<_>>()?;
            let at = |at: usize| operands.iter().map(|values| &values[at]).collect::<Vec<_>>();
            (0..size).map(|index| combine(site.op(), &at(index))).collect::<Option<_>>()?
        }
        _ => return None,
    };
    let fits = |value: &Dim| {
        element == Element::INT64 || value.known().is_none_or(|value| i32::try_from(value).is_ok())
    };
    (values.len() == size && values.iter().all(fits)).then_some(values)
}

/// An input's values after some steps.
fn moved(
    site: Site<'_>,
    input: usize,
    steps: impl for<'v> FnOnce(View<'v, u8>) -> Option<View<'v, u8>>,
) -> Option<Vec<Dim>> {
    const _: () = assert!(MOST_VALUES <= 256, "a position is one byte");
    let values = site.values(input)?;
    let positions: Vec<_> = (0..values.len()).map(|position| position as u8).collect();
    let view = steps(View::from_slice(&positions, numbers(site.shape(input)?)?).ok()?)?;
    Some(view.iter().map(|position| values[usize::from(position)].clone()).collect())
}

fn slice<'v>(site: Site<'_>, mut view: View<'v, u8>) -> Option<View<'v, u8>> {
    for (index, axis) in site.sliced()?.1.into_iter().enumerate() {
        let (start, end, step) = bounds(site, index)?;
        let (first, count) = span(view.shape()[axis] as i64, start.known()?, end.known()?, step)?;
        let picks: Vec<_> = (0..count).map(|taken| first + taken * step).collect();
        view = view.take(picks, axis).ok()?;
    }
    Some(view)
}

fn combine(op: &str, operands: &[&Dim]) -> Option<Dim> {
    let differ = |a: &Dim, b: &Dim| a.is_length() && b.known().is_some_and(|b| b < 0);
    Some(match (op, operands) {
        ("Add", [a, b]) => a.plus(b),
        ("Sub", [a, b]) => a.minus(b),
        ("Mul", [a, b]) => a.times(b),
        ("Div", [a, b]) => a.over(b),
        ("Mod", [a, b]) if a.is_length() && b.is_length() => {
            Dim::derive("%", [a, b], |[a, b]| a.checked_rem(b))
        }
        ("Max", [a, b]) => Dim::derive_signed("max", [a, b], |[a, b]| Some(a.max(b))),
        ("Min", [a, b]) => Dim::derive_signed("min", [a, b], |[a, b]| Some(a.min(b))),
        ("Equal", [a, b]) if a == b => 1.into(),
        ("Equal", [a, b]) if differ(a, b) || differ(b, a) => 0.into(),
        ("Equal", [a, b]) => Dim::derive("==", [a, b], |[a, b]| Some((a == b).into())),
        ("Where", [test, a, b]) if test.is(0) || a == b => (*b).clone(),
        ("Where", [test, a, _]) if test.known().is_some() => (*a).clone(),
        ("Where", [test, a, b]) => {
            let choose = |[test, a, b]: [i64; 3]| Some(if test == 0 { b } else { a });
            Dim::derive_signed("where", [test, a, b], choose)
        }
        _ => return None,
    })
}
