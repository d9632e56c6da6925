//! Cutting a chain over a join into pieces over plain sources.
//!
//! The walk carries a [`Bundle`]: the maps of a companion chain, such as the destination's, then
//! those that pick operands, and last the offsets in the source at hand. At a join those are
//! positions. They are partitioned among the parts, moved out of any margins, and looked up in the
//! part's layout, which gives offsets in the part's own source. Time grows with the parts that are
//! touched, and not with those that there are.

#![forbid(unsafe_code)]

use smallvec::SmallVec;

use super::pad::{Margins, Side};
use super::{AnyView, Backing, Base, Join, Pad, Part};
use crate::element::Op;
use crate::internal::check_shape;
use crate::layout::{Bundle, Dims, Flow, Halt, Layout, Map};
use crate::{Chain, DType, Error, Result};

/// So few sources are listed without asking which of them a chain reaches.
const FEW_SOURCES: usize = 8;

/// Element work, and the number in the bundle of the first map that picks its operands.
type Work<'v> = (&'v [Op], usize);

/// Elements of one source, and those of a companion chain at the same positions.
pub struct Piece<'p, 'v, 'a> {
    /// Where the elements lie.
    pub backing: &'v (dyn Backing + 'a),
    pub(super) dtype: DType,
    pub(super) maps: &'p Bundle,
    /// The outermost comes first.
    pub(super) work: &'p [Work<'v>],
    companion: Companion<'p>,
}

/// What is known of the chain whose maps come first in the bundle.
#[derive(Clone, Copy)]
pub(super) struct Companion<'c> {
    pub dtype: DType,
    pub ops: &'c [Op],
    pub is_distinct: bool,
}

impl Piece<'_, '_, '_> {
    /// The number of elements.
    pub fn size(&self) -> usize {
        self.maps[0].size()
    }

    /// Selects the elements from the source, and does all the element work on them.
    pub fn chain(&self) -> Chain {
        let work = self.work.iter().rev().map(|&(ops, first)| (ops, &self.maps[first..]));
        assemble(self.dtype, Layout::of_map(self.maps.subject().clone(), false), work)
    }

    /// The same positions of the companion. It has the shape of [`chain`](Self::chain).
    pub fn companion(&self) -> Chain {
        let Companion { dtype, ops, is_distinct } = self.companion;
        let layout = Layout::of_map(self.maps[0].clone(), is_distinct);
        assemble(dtype, layout, [(ops, &self.maps[1..])].into_iter())
    }
}

/// A chain with the element work of several, each with the maps that pick its operands.
pub(super) fn assemble<'w>(
    dtype: DType,
    layout: Layout,
    work: impl Iterator<Item = (&'w [Op], &'w [Map])>,
) -> Chain {
    let mut chain = Chain::of(dtype, layout);
    for (ops, maps) in work {
        let mut maps = maps.iter().map(|map| Layout::of_map(map.clone(), false));
        chain
            .ops
            .extend(ops.iter().map(|op| op.renumbered(|| maps.next().expect("each has a map"))));
    }
    chain
}

pub(super) type VisitPiece<'f, 'v, 'a> = &'f mut dyn FnMut(&Piece<'_, 'v, 'a>) -> Flow;

pub(super) struct Cutter<'f, 'v, 'a> {
    work: SmallVec<[Work<'v>; 4]>,
    companion: Companion<'f>,
    visit: VisitPiece<'f, 'v, 'a>,
}

impl<'f, 'v, 'a> Cutter<'f, 'v, 'a> {
    pub fn new(companion: Companion<'f>, visit: VisitPiece<'f, 'v, 'a>) -> Self {
        Self { work: SmallVec::new(), companion, visit }
    }

    /// Visits the pieces of a bundle whose last map is of offsets in `base`.
    #[inline]
    pub fn cut(
        &mut self,
        base: &'v Base<'a>,
        dtype: DType,
        work: Work<'v>,
        maps: &mut Bundle,
    ) -> Flow {
        let levels = self.work.len();
        if !work.0.is_empty() {
            self.work.push(work);
        }
        let flow = match base {
            Base::One(backing) => self.emit(&**backing, dtype, maps),
            Base::Computed(own) => self.emit(&**own, dtype, maps),
            Base::Join(join) => maps.unnested(&mut |maps| self.among_parts(join, maps)),
        };
        self.work.truncate(levels);
        flow
    }

    #[inline]
    fn emit(&mut self, backing: &'v (dyn Backing + 'a), dtype: DType, maps: &Bundle) -> Flow {
        (self.visit)(&Piece { backing, dtype, maps, work: &self.work, companion: self.companion })
    }

    fn among_parts(&mut self, join: &'v Join<'a>, maps: &mut Bundle) -> Flow {
        if let [only] = &join.parts[..] {
            return self.in_place_of(join, only, maps);
        }
        let (kept, radices) = (maps.len() - 1, [join.rows, join.ends[join.ends.len() - 1]]);
        maps.unravel(&radices[usize::from(join.rows == 1)..], &mut |maps| {
            maps.partition(maps.len() - 1, &join.ends, &mut |maps, number| {
                let range = join.range(number);
                let weighted = maps[kept..].iter().rev().zip([1, range.len() as isize]);
                let own = Map::weighted_sum(maps.digits(), -(range.start as isize), weighted);
                let part = &join.parts[number];
                maps.replacing(kept, (Vec::new(), own), |maps| self.in_place_of(join, part, maps))
            })
        })
    }

    /// The last map is of positions in the part's place, margins included.
    #[inline]
    fn in_place_of(&mut self, join: &'v Join<'a>, part: &'v Part<'a>, maps: &mut Bundle) -> Flow {
        let Some(margins) = &join.layouts[part.layout].margins else {
            return self.inside(join, part, maps);
        };
        let mut place = Place { join, part, margins, kept: maps.len() - 1, sides: Dims::new() };
        maps.unravel(&margins.lens, &mut |maps| self.on_sides(&mut place, maps))
    }

    /// Cuts the next axis at the edges of the part.
    fn on_sides(&mut self, place: &mut Place<'v, 'a>, maps: &mut Bundle) -> Flow {
        let Place { join, part, margins, kept, .. } = *place;
        let axis = place.sides.len();
        let Some(ends) = margins.ends.get(axis) else {
            let own = place.positions(maps);
            return maps.replacing(kept, (Vec::new(), own), |maps| self.inside(join, part, maps));
        };
        maps.partition(kept + axis, ends, &mut |maps, side| {
            let side = [Side::Before, Side::Inside, Side::After][side];
            if let (Pad::Constant(value), Side::Before | Side::After) = (&join.pad, side) {
                let zero = Map::weighted_sum(maps.digits(), 0, [].into_iter());
                return maps
                    .replacing(kept, (Vec::new(), zero), |it| self.emit(value, join.dtype, it));
            }
            place.sides.push(side);
            let flow = self.on_sides(place, maps);
            place.sides.pop();
            flow
        })
    }

    /// The last map is of row-major positions in the part.
    #[inline]
    fn inside(&mut self, join: &'v Join<'a>, part: &'v Part<'a>, maps: &mut Bundle) -> Flow {
        let (chain, kept) = (&join.layouts[part.layout].chain, maps.len() - 1);
        let radices: Dims<usize> =
            chain.layout.map().digits.iter().map(|digit| digit.len).collect();
        maps.unravel(&radices, &mut |maps| {
            let composed = |map: &Map| map.at_coordinates(maps.digits(), &maps[kept..]);
            let mut offsets = composed(chain.layout.map());
            offsets.offset += part.shift;
            let factors = chain.maps().skip(1).map(composed).collect();
            maps.replacing(kept, (factors, offsets), |maps| {
                self.cut(&part.base, chain.source, (&chain.ops, kept), maps)
            })
        })
    }
}

/// A part with margins, while its axes are cut one after the other.
struct Place<'v, 'a> {
    join: &'v Join<'a>,
    part: &'v Part<'a>,
    margins: &'v Margins,
    /// The number in the bundle of the first axis's coordinate.
    kept: usize,
    /// Which side of each axis that has been cut the piece is on.
    sides: Dims<Side>,
}

impl Place<'_, '_> {
    /// The positions in the part that are shown at the bundle's coordinates.
    fn positions(&self, maps: &Bundle) -> Map {
        let (mut factors, mut offset, mut weight) = (Dims::from_elem(0, self.sides.len()), 0, 1);
        for (axis, &[start, end, _]) in self.margins.ends.iter().enumerate().rev() {
            let (sign, shift) = self.join.pad.reflection(end - start, self.sides[axis]);
            factors[axis] = sign * weight;
            offset += (shift - sign * start as isize) * weight;
            weight *= (end - start) as isize;
        }
        Map::weighted_sum(maps.digits(), offset, maps[self.kept..].iter().zip(factors))
    }
}

/// The bundle of a chain and a companion of its shape, which has elements, and the number in it of
/// the first map that picks the chain's operands.
pub(super) fn bundle(chain: &Chain, companion: &Chain) -> (Bundle, usize) {
    let mut maps: Vec<Map> = companion.maps().cloned().collect();
    let first = maps.len();
    maps.extend(chain.maps().skip(1).chain([chain.layout.map()]).cloned());
    (Bundle::new(maps), first)
}

/// Runs a walk whose callback has errors of its own.
pub(super) fn walk<E: From<Error>>(
    run: impl FnOnce(&mut dyn FnMut(Result<(), E>) -> Flow) -> Flow,
) -> Result<(), E> {
    let mut failure = None;
    let flow = run(&mut |outcome| {
        outcome.map_err(|error| {
            failure = Some(error);
            Halt::Stopped
        })
    });
    match flow {
        Err(Halt::Failed(error)) => Err((*error).into()),
        _ => failure.map_or(Ok(()), Err),
    }
}

impl<'a> AnyView<'a> {
    /// Cuts the view into pieces that each have one source, and a companion chain of its shape alike.
    /// Together the pieces hold each position once. A view of one source is one piece. The companion's
    /// pieces are writable if it is, and has no index arrays.
    #[doc(hidden)]
    pub fn for_each_piece<'v, E: From<Error>>(
        &'v self,
        companion: &Chain,
        mut visit: impl FnMut(&Piece<'_, 'v, 'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        check_shape(self.shape(), companion.shape())?;
        let is_distinct = companion.layout.is_known_distinct();
        let known = Companion { dtype: companion.source, ops: &companion.ops, is_distinct };
        walk(|note| self.cut(companion, known, &mut |piece| note(visit(piece))))
    }

    pub(super) fn cut<'f, 'v>(
        &'v self,
        companion: &Chain,
        known: Companion<'f>,
        visit: VisitPiece<'f, 'v, 'a>,
    ) -> Flow {
        if self.size() == 0 {
            return Ok(());
        }
        let (mut maps, first) = bundle(&self.chain, companion);
        Cutter::new(known, visit).cut(
            &self.base,
            self.chain.source,
            (&self.chain.ops, first),
            &mut maps,
        )
    }

    /// Visits every source that the view reaches, and perhaps others and some twice, in time that
    /// does not exceed a copy's.
    #[doc(hidden)]
    pub fn for_each_backing<'v, E: From<Error>>(
        &'v self,
        mut visit: impl FnMut(&'v (dyn Backing + 'a)) -> Result<(), E>,
    ) -> Result<(), E> {
        walk(|note| reached(&self.base, &self.chain, 0, &mut |backing| note(visit(backing))))
    }
}

fn reached<'v, 'a>(
    base: &'v Base<'a>,
    chain: &Chain,
    shift: isize,
    visit: &mut dyn FnMut(&'v (dyn Backing + 'a)) -> Flow,
) -> Flow {
    let join = match base {
        Base::One(backing) => return visit(&**backing),
        Base::Join(join) => join,
        Base::Computed(own) => return own.inputs().try_for_each(|join| all_of(join, visit)),
    };
    let (size, sources) = (chain.size(), join.totals.sources);
    if sources <= FEW_SOURCES || join.totals.computes || size >= sources.max(join.size() / 2) {
        return all_of(join, visit);
    }
    if size == 0 {
        return Ok(());
    }
    let mut positions = chain.layout.map().clone();
    positions.offset += shift;
    let unused = Companion { dtype: chain.source, ops: &[], is_distinct: false };
    let mut maps = Bundle::new(vec![Map::line(0, 0, size), positions]);
    Cutter::new(unused, &mut |piece| visit(piece.backing)).cut(
        base,
        chain.source,
        (&[], 0),
        &mut maps,
    )
}

fn all_of<'v, 'a>(
    join: &'v Join<'a>,
    visit: &mut dyn FnMut(&'v (dyn Backing + 'a)) -> Flow,
) -> Flow {
    let each = |part: &'v Part<'a>| {
        reached(&part.base, &join.layouts[part.layout].chain, part.shift, visit)
    };
    join.parts.iter().try_for_each(each)
}
