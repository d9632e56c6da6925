//! The stored arrays that any view reaches, and which of their axes a join's are.

use std::collections::HashSet;

use restride::{AnyView, Backing, Chain, DType, Index, Order, RegionOptions};

use super::axes::{follow_names, follow_sides};
use super::chunked::Names;
use super::listing::Opened;
use super::stored::StoredArray;
use crate::trace::{packed_strides, source_axes};

/// Cutting at the edges of parts makes tables with an entry for each element that an index array or
/// a mask picks. This many keep them to a few MiB.
const CUT_AT_ONCE: usize = 1 << 18;

/// Visits pieces that make up a view: the source of each, its chain, and a chain whose offsets are
/// its row-major positions in the view.
fn for_each_piece<'a, E: From<restride::Error>>(
    view: &AnyView<'a>,
    mut visit: impl FnMut(&(dyn Backing + 'a), Chain, Chain) -> Result<(), E>,
) -> Result<(), E> {
    let mut left = vec![(view.clone(), Chain::new(DType::U8, view.shape(), Order::C)?)];
    while let Some((view, positions)) = left.pop() {
        let is_large =
            view.size() > CUT_AT_ONCE && looks_up(view.chain()) && view.backing().is_none();
        let Some(axis) = view.shape().iter().position(|&len| len > 1).filter(|_| is_large) else {
            view.for_each_piece(&positions, |piece| {
                visit(piece.backing, piece.chain(), piece.companion())
            })?;
            continue;
        };
        let len = view.shape()[axis];
        for half in [len / 2..len, 0..len / 2] {
            left.push((
                view.clone().take(half.clone(), axis)?,
                positions.clone().take(half, axis)?,
            ));
        }
    }
    Ok(())
}

type VisitOrigin<'v, E> = &'v mut dyn FnMut(&dyn Backing, Chain, Chain) -> Result<(), E>;

/// Like [`for_each_piece`], with the pieces that a rule is applied to in place of its results. Their chains
/// tell what is done to the elements, but must not be run.
pub(crate) fn for_each_origin<E: From<restride::Error>>(
    view: &AnyView<'_>,
    visit: VisitOrigin<'_, E>,
) -> Result<(), E> {
    for_each_piece(view, |backing, chain, positions| origins((backing, chain, positions), visit))
}

fn origins<E: From<restride::Error>>(
    (backing, chain, positions): (&dyn Backing, Chain, Chain),
    visit: VisitOrigin<'_, E>,
) -> Result<(), E> {
    match backing.computed().map(|own| own.without_operands(&chain)).transpose()?.flatten() {
        Some(input) => input.for_each_piece(&positions, |piece| {
            origins((piece.backing, piece.chain(), piece.companion()), visit)
        }),
        None => visit(backing, chain, positions),
    }
}

/// Visits what is read for a view: each piece, or what it is computed from.
pub(crate) fn for_each_read<E: From<restride::Error>>(
    view: &AnyView<'_>,
    visit: &mut dyn FnMut(&dyn Backing, Chain) -> Result<(), E>,
) -> Result<(), E> {
    for_each_piece(view, |backing, chain, _| match backing.computed() {
        Some(own) => own.for_each_input(&chain, &mut |input| for_each_read(input, visit)),
        None => visit(backing, chain),
    })
}

/// Whether a chain has index arrays or masks.
pub(crate) fn looks_up(chain: &Chain) -> bool {
    chain.without_element_work().table_bytes() > 0
}

/// The arrays that a view reaches, each once.
pub(crate) fn stored_in(view: &AnyView<'_>) -> restride::Result<Vec<StoredArray>> {
    if view.backing().is_some() || view.is_in_memory() {
        return Ok(view.backing().and_then(StoredArray::of).into_iter().cloned().collect());
    }
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for_each_read(view, &mut |backing, _| {
        found.extend(StoredArray::of(backing).filter(|array| seen.insert(array.key())).cloned());
        restride::Result::Ok(())
    })?;
    // A view of a margin alone, or of no element, still has its array's type and attributes.
    if found.is_empty() {
        found.extend(StoredArray::of(view.first_backing()).cloned());
    }
    Ok(found)
}

/// The open files of some arrays, each once.
pub(crate) fn files_of<'a>(arrays: impl IntoIterator<Item = &'a StoredArray>) -> Vec<&'a Opened> {
    let mut seen = HashSet::new();
    let files = arrays.into_iter().map(|array| &*array.file);
    files.filter(|&file| seen.insert(std::ptr::from_ref(file))).collect()
}

/// The chunked array that has the largest piece of a join. The join takes its chunks and its codec
/// from that, and the names of its axes if all parts have the same.
pub(crate) struct Template {
    pub stored: StoredArray,
    /// The axis of that array that each of the join's runs along.
    origins: Vec<Option<usize>>,
}

impl Template {
    /// `parts` are those [`stored_in`] the view.
    pub fn of(view: &AnyView<'_>, parts: &[StoredArray]) -> restride::Result<Option<Self>> {
        if parts.iter().all(|part| part.store().is_none()) {
            return Ok(None);
        }
        let Some((stored, _, position)) = largest_piece(view, |array| array.store().is_some())?
        else {
            return Ok(None);
        };
        let (shape, own) = (view.shape(), stored.shape());
        let strides = packed_strides(shape, 1);
        let (mut origins, mut still) = (Vec::new(), Vec::new());
        for axis in 0..shape.len() {
            let at = |other: usize| {
                if other == axis {
                    Index::from(..)
                } else {
                    (position / strides[other] % shape[other]).into()
                }
            };
            let line = view.clone().index((0..shape.len()).map(at).collect::<Vec<_>>())?;
            let piece = largest_piece(&line, |array| array.key() == stored.key())?;
            let along = piece
                .map(|(_, chain, _)| chain.without_element_work().reshape([-1]))
                .transpose()?;
            still.extend(
                along.as_ref().is_some_and(|line: &Chain| line.size() == 1).then_some(axis),
            );
            let origin = along.and_then(|line| source_axes(&line, own, line.dtype().size())[0]);
            origins.push(origin.map(|origin| origin.axis));
        }
        // An axis of length 1 shows no movement. It is found if it is the only one left, or in its place.
        let free: Vec<usize> =
            (0..own.len()).filter(|&axis| !origins.contains(&Some(axis))).collect();
        let are_matched = still == free || (still.len(), free.len()) == (1, 1);
        if shape.len() == own.len() && are_matched && free.iter().all(|&axis| own[axis] == 1) {
            still.into_iter().zip(free).for_each(|(axis, origin)| origins[axis] = Some(origin));
        }
        Ok(Some(Self { stored, origins }))
    }

    /// The names of the join's axes, if any has one.
    pub fn names(&self, parts: &[StoredArray]) -> Option<Names> {
        let own = self.stored.dimension_names()?;
        let agree = parts.iter().filter_map(StoredArray::dimension_names).all(|other| other == own);
        Some(follow_names(own, &self.origins))
            .filter(|names| agree && names.iter().any(Option::is_some))
    }

    /// Sides on the array's axes, moved to those of the join, which has this shape. A chunk has one
    /// position of the axis along which the parts are stacked.
    pub fn follow(&self, sides: &[usize], shape: &[usize]) -> Option<Vec<usize>> {
        let is_whole = (0..sides.len()).all(|axis| self.origins.contains(&Some(axis)));
        let len = |(origin, &len): (&Option<usize>, _)| {
            if is_whole && origin.is_none() { 1 } else { len }
        };
        let lens: Vec<usize> = self.origins.iter().zip(shape).map(len).collect();
        follow_sides(sides, &self.origins, &lens)
    }
}

/// The array, the chain and the first position of the largest piece in any of some arrays.
fn largest_piece(
    view: &AnyView<'_>,
    is_wanted: impl Fn(&StoredArray) -> bool,
) -> restride::Result<Option<(StoredArray, Chain, usize)>> {
    let mut largest: Option<(StoredArray, Chain, usize)> = None;
    for_each_origin(view, &mut |backing, chain, positions| {
        let is_larger = largest.as_ref().is_none_or(|(_, best, _)| chain.size() > best.size());
        if let Some(stored) = StoredArray::of(backing).filter(|array| is_larger && is_wanted(array))
        {
            let first = positions.region(&vec![0..1; positions.rank()], RegionOptions::new())?;
            largest = first.runs().next().map(|run| (stored.clone(), chain, run.start));
        }
        restride::Result::Ok(())
    })?;
    Ok(largest)
}
