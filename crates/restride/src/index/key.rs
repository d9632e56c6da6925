//! Applying a key, a list of indices, to a layout.

use std::ops::Range;

use smallvec::SmallVec;

use super::resolve::Selection;
use super::{Index, Selector};
use crate::layout::{Layout, Order, Progression, check_rank};
use crate::{Error, Result};

/// How the indices of a key work together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rules {
    /// NArray's: each index acts on its own axis, and together they cover every axis.
    Outer,
    /// As `Outer`, but an integer leaves an axis of length one.
    OuterKeepingAxes,
    /// As `Outer`, but trailing axes may be left out.
    OuterPrefix,
    /// NumPy's: arrays pair up point by point, and trailing axes may be left out.
    NumPy,
}

/// An index of a key, checked against the axes that it covers.
struct Item<'k> {
    index: &'k Index,
    axes: Range<usize>,
    selection: Selection,
}

pub(crate) fn apply(layout: &mut Layout, key: &[Index], rules: Rules) -> Result<()> {
    let complete = matches!(rules, Rules::Outer | Rules::OuterKeepingAxes);
    let items = resolve(layout.shape(), key, complete)?;
    let pairs = rules == Rules::NumPy && key.iter().any(Index::is_array);
    let is_paired =
        |index: &Index| pairs && (index.is_array() || matches!(index.0, Selector::At(_)));

    // The axes before `axis` are the output's; those from it on are still the input's.
    let mut axis = 0;
    let (mut paired_axes, mut paired) = (Vec::new(), Vec::new());
    for Item { index, axes, selection } in items {
        if matches!(index.0, Selector::Rest) {
            axis += axes.len();
            continue;
        }
        if axes.len() != 1 {
            layout.merge_axes(axis..axis + axes.len());
        }
        axis += match selection {
            selection if is_paired(index) => {
                paired_axes.push(axis);
                paired.push(selection.into_index());
                1
            }
            Selection::One(position) if rules == Rules::OuterKeepingAxes => {
                layout.slice(axis, Progression::of(position..position + 1));
                1
            }
            Selection::One(position) => {
                layout.pick(axis, position);
                0
            }
            Selection::Even(positions) => {
                layout.slice(axis, positions);
                1
            }
            Selection::Listed(list) => {
                layout.gather(axis, std::slice::from_ref(&list))?;
                list.rank()
            }
        };
        if matches!(index.0, Selector::Mark) {
            layout.mark(axis - 1);
        }
    }
    if pairs {
        // The points take the place of their indices if those stand together, and else go first.
        let mut after =
            key.iter().skip_while(|index| !is_paired(index)).skip_while(|index| is_paired(index));
        let first = if after.any(is_paired) { 0 } else { paired_axes[0] };
        layout.move_axes(&paired_axes, first);
        layout.gather(first, &paired)?;
    }
    Ok(())
}

/// Indexes every axis point by point, with ranges standing for lists.
pub(crate) fn at(layout: &mut Layout, key: &[Index]) -> Result<()> {
    if key
        .iter()
        .any(|index| matches!(index.0, Selector::NewAxis | Selector::Rest | Selector::Mark))
    {
        return Err(Error::invalid(
            "key for `at`",
            "it takes only integers, ranges, lists and masks",
        ));
    }
    let items = resolve(layout.shape(), key, true)?;
    let mut indices = Vec::with_capacity(items.len());
    for (axis, item) in items.into_iter().enumerate() {
        layout.merge_axes(axis..axis + item.axes.len());
        indices.push(item.selection.into_index());
    }
    layout.gather(0, &indices)
}

/// Indexes the elements in row-major order. A mask is flat, or has the layout's shape.
pub(crate) fn flat(layout: &mut Layout, index: &Index) -> Result<()> {
    if index.covers() <= 1 {
        layout.reshape(&[layout.size()], Order::C);
    }
    apply(layout, std::slice::from_ref(index), Rules::OuterPrefix).map_err(
        |error| match error {
            Error::IndexOutOfRange { index, len, .. } => {
                Error::FlatIndexOutOfRange { index, size: len }
            }
            error => error,
        },
    )?;
    if index.covers() > 1 && layout.rank() > 1 {
        return Err(Error::invalid("flat mask", "it must have one axis, or all of the view's"));
    }
    Ok(())
}

pub(crate) fn take(layout: &mut Layout, index: &Index, axis: usize) -> Result<()> {
    let mut key = SmallVec::<[Index; 2]>::from_elem(Index::from(..), axis);
    key.push(index.clone());
    apply(layout, &key, Rules::OuterPrefix)
}

pub(crate) fn take_along_axis(layout: &mut Layout, index: &Index, axis: usize) -> Result<()> {
    if matches!(index.0, Selector::Mask { .. }) {
        return Err(Error::invalid(
            "index for `take_along_axis`",
            "it must hold integers, not bools",
        ));
    }
    let index = index.resolve(axis, &layout.shape()[axis..=axis])?.into_index();
    layout.gather_along(axis, &index)
}

/// Finds the axes of each index, and checks it against them.
fn resolve<'k>(
    shape: &[usize],
    key: &'k [Index],
    complete: bool,
) -> Result<SmallVec<[Item<'k>; 4]>> {
    let (mut given, mut rests) = (0, 0);
    for index in key {
        given += index.covers();
        match &index.0 {
            Selector::Rest => rests += 1,
            Selector::Failed(error) => return Err(Error::clone(error)),
            _ => {}
        }
    }
    if rests > 1 {
        return Err(Error::RepeatedRest);
    }
    let rank = shape.len();
    if given > rank || (given < rank && complete && rests == 0) {
        return Err(Error::IndexCount { given, rank });
    }
    // An index that covers no axis adds one, so a key this long is refused before any work.
    check_rank(key.iter().filter(|index| matches!(index.0, Selector::NewAxis)).count())?;
    let mut end = 0;
    key.iter()
        .map(|index| {
            let start = end;
            end += if matches!(index.0, Selector::Rest) { rank - given } else { index.covers() };
            Ok(Item {
                index,
                axes: start..end,
                selection: index.resolve(start, &shape[start..end])?,
            })
        })
        .collect()
}
