//! Writing through a join, which is possible if each of its elements has memory of its own.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use super::cut::Piece;
use super::{AnyView, Base, Constant, Join};
use crate::internal::{check_assignable, check_writable};
use crate::layout::Layout;
use crate::once::get_or_try_make;
use crate::view::memory::Operand;
use crate::view::memory::sealed::Read;
use crate::view::transfer;
use crate::{Chain, DynView, Error, Region, RegionOptions, Result};

const PADDED: &str = "it has padding";
const CONVERTED: &str = "a part has another element type, or element work";
const COMPUTED: &str = "its elements are computed from others";
const NOT_MEMORY: &str = "a part is not in memory";
const OVERLAPS: &str = "its parts overlap, or repeat their elements";

/// What becomes of a value that is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Update {
    Assign,
    Add,
}

impl AnyView<'_> {
    /// Refuses a view whose steps or parts rule out writing. It does not ask whether the sources'
    /// owners allow it. The first call on a join takes time for all its parts.
    #[doc(hidden)]
    pub fn check_writable(&self) -> Result<()> {
        check_writable(&self.chain)?;
        let reason = match &self.base {
            Base::One(own) => own.address().is_none().then_some(NOT_MEMORY),
            Base::Computed(_) => Some(COMPUTED),
            Base::Join(join) => *get_or_try_make(&join.read_only, || read_only(join))?,
        };
        reason.map_or(Ok(()), |reason| Err(Error::ReadOnly { reason }))
    }

    /// Cuts a writable view, and a chain of values in its shape, into pairs of a piece to write and
    /// its values. Writing them in this order gives the result of writing the whole.
    #[doc(hidden)]
    pub fn for_each_write<E: From<Error>>(
        &self,
        values: &Chain,
        mut write: impl FnMut(&dyn super::Backing, Chain, Chain) -> Result<(), E>,
    ) -> Result<(), E> {
        if let Some(chain) = self.chain.for_ordered_writes()? {
            return AnyView { chain, base: self.base.clone() }.for_each_write(values, write);
        }
        let repeats = self.chain.layout.repeats_of_pieces();
        self.for_each_piece(values, |piece| {
            let mut place = piece.chain();
            place.layout.set_repeats(&repeats);
            write(piece.backing, place, piece.companion())
        })
    }

    /// # Safety
    ///
    /// The view must have passed [`Self::check_writable`], and its elements must be ours to write.
    pub(super) unsafe fn update(&self, value: &AnyView<'_>, update: Update) -> Result<()> {
        let dtype = self.chain.source;
        let dtype = if update == Update::Add { dtype.native() } else { dtype };
        match update {
            Update::Assign => check_assignable(&self.chain)?,
            Update::Add if !dtype.takes_results() => {
                return Err(Error::UnsupportedType { operation: "add", dtype });
            }
            Update::Add => {}
        }
        if !self.is_in_memory() {
            return Err(Error::ReadOnly { reason: NOT_MEMORY });
        }
        // Whether the value fits is known before any of it is read.
        value.chain.clone().fitted(dtype, self.shape())?;
        let aside;
        let value = match value.as_dyn() {
            Some(value) if !self.may_overlap(&value.operand())? => value,
            _ => {
                aside = value.aside()?;
                DynView::of(&aside)
            }
        };
        let Operand { chain, memory: source } = value.operand();
        self.for_each_write(
            &chain.clone().fitted(dtype, self.shape())?,
            |backing, place, values| {
                let memory = backing.memory().expect("the join is in memory").memory;
                let (from, to) =
                    (Operand { chain: &values, memory: source }, Operand { chain: &place, memory });
                match update {
                    Update::Assign => transfer::copy(from, to),
                    Update::Add => transfer::add(DynView::on(from), to),
                }
            },
        )
    }
}

/// Why a join cannot be written to, if it cannot.
fn read_only(join: &Arc<Join<'_>>) -> Result<Option<&'static str>> {
    let whole = AnyView { chain: join.whole(), base: Base::Join(join.clone()) };
    let unused = whole.chain.clone();
    let mut spans: Vec<(Range<usize>, usize)> = Vec::new();
    let listed = whole.for_each_piece(&unused, |piece| {
        spans.push((addresses(piece).map_err(|reason| Error::ReadOnly { reason })?, spans.len()));
        Ok(())
    });
    match listed {
        Err(Error::ReadOnly { reason }) => return Ok(Some(reason)),
        outcome => outcome?,
    }

    // Pieces that lie among each other, as columns do, are compared run by run.
    spans.sort_unstable_by_key(|(span, _)| span.start);
    let (mut mingled, mut reach) = (vec![false; spans.len()], 0);
    for (place, (span, number)) in spans.iter().enumerate() {
        let meets_next = spans.get(place + 1).is_some_and(|(next, _)| next.start < span.end);
        (mingled[*number], reach) = (span.start < reach || meets_next, reach.max(span.end));
    }
    if !mingled.contains(&true) {
        return Ok(None);
    }
    let (mut regions, mut mingled) = (Vec::new(), mingled.into_iter());
    whole.for_each_piece(&unused, |piece| {
        if mingled.next() == Some(true) {
            let chain = piece.chain();
            let all: Vec<_> = chain.shape().iter().map(|&len| 0..len).collect();
            let origin = piece.backing.address().expect("each piece has been found to have one");
            regions.push((origin, chain.region(&all, RegionOptions::new())?));
        }
        Ok::<_, Error>(())
    })?;
    Ok(meet(&regions).then_some(OVERLAPS))
}

/// The addresses between which a piece lies, if it could be written to on its own.
fn addresses(piece: &Piece<'_, '_, '_>) -> Result<Range<usize>, &'static str> {
    if piece.backing.as_any().is_some_and(|source| source.is::<Constant>()) {
        return Err(PADDED);
    }
    if piece.backing.computed().is_some() {
        return Err(COMPUTED);
    }
    if !piece.work.is_empty() {
        return Err(CONVERTED);
    }
    let origin = piece.backing.address().ok_or(NOT_MEMORY)?;
    let layout = Layout::of_map(piece.maps.subject().clone(), false);
    let reach =
        layout.reach(piece.dtype.size()).ok().filter(|_| layout.is_spread(piece.dtype.size()));
    let reach = reach.ok_or(OVERLAPS)?;
    Ok(origin.wrapping_add_signed(reach.start)..origin.wrapping_add_signed(reach.end))
}

/// Whether any two regions, each from its own origin, have a byte in common.
fn meet(regions: &[(usize, Region)]) -> bool {
    let mut runs: Vec<_> = regions.iter().map(|(_, region)| region.runs()).collect();
    let count = runs.len();
    let mut next = |number: usize| {
        let (origin, run) = (regions[number].0, runs[number].next()?);
        Some(Reverse((origin + run.start, origin + run.end, number)))
    };
    let mut heads: BinaryHeap<_> = (0..count).filter_map(&mut next).collect();
    let mut reach = 0;
    while let Some(Reverse((start, end, number))) = heads.pop() {
        if start < reach {
            return true;
        }
        reach = end;
        heads.extend(next(number));
    }
    false
}
