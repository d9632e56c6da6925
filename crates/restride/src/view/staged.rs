//! Copying a chain that cuts across strides, in two quick copies where one would be slow.
//!
//! After a step such as the reshape in `a.T.reshape(..).T`, a chain picks positions of an **inner**
//! map, and each offset would have to be computed. Instead the chain is cut into slabs whose positions
//! lie close together. That range of the inner map, which is a few boxes of plain strides, is copied
//! to scratch. The slab then selects from the scratch by strides, or by its mask.

#![forbid(unsafe_code)]

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use super::Chain;
use super::memory::Operand;
use super::memory::sealed::Read;
use super::transfer::{Aside, copy_piece, share};
use crate::layout::{Digit, Dims, Layout, Lookup, Map, Mask, Term};
use crate::machine::Machine;
use crate::plan::LINE;
use crate::{Index, Result};

/// Planning the copies of a slab takes about as long as computing this many offsets.
const LEAST_ELEMENTS: usize = 1024;
/// Computing an offset takes at least as long as copying this many bytes, or this many elements.
const BYTES_AN_OFFSET: usize = 32;
const ELEMENTS_AN_OFFSET: usize = 8;
/// The most scratch for a slab, in second-level caches.
const MOST_CACHES: usize = 8;

/// A chain's map, with its one lookup.
struct Cut<'a> {
    map: &'a Map,
    term: &'a Term,
    inner: Arc<Map>,
    /// If there is one, the term gives the number of a set bit, counted from this one, and the bit's
    /// position is that in the inner map.
    mask: Option<(&'a Mask, usize)>,
}

/// A range of each of the map's digits.
type Slab = Dims<[usize; 2]>;

/// Copies between operands that have been checked and are apart, if staging pays. Says whether it did.
pub(super) fn copy(from: Operand<'_>, to: Operand<'_>, whole: usize) -> Result<bool> {
    let (map, width) = (from.chain.layout.map(), from.chain.source.size());
    if map.size() < LEAST_ELEMENTS || width == 0 {
        return Ok(false);
    }
    let Some(cut) = Cut::of(map) else { return Ok(false) };
    let lens: Dims<usize> = map.digits.iter().map(|digit| digit.len).collect();
    let target = to.chain.clone().reshape(&lens)?;
    if target.layout.strides().is_none() || !target.is_distinct() {
        return Ok(false);
    }
    let machine = Machine::current();
    // A slab outgrows the cache if it would otherwise write only a part of each line.
    let most =
        cut.span_of_rows(&target).clamp(machine.l2 / width, MOST_CACHES * machine.l2 / width);
    let Some(slabs) = cut.slabs(most, width) else { return Ok(false) };

    let source = from.chain.clone().reshape(&lens)?;
    let traffic = map.size().saturating_mul(width + target.source.size());
    let threads = (traffic / machine.per_thread).clamp(1, crate::threads());
    share(threads, slabs.len(), &|number| {
        let key = &slabs[number];
        let index = || key.iter().map(|&[start, end]| (start..end).into()).collect::<Vec<Index>>();
        let (mut own, place) = (source.clone().index(index())?, target.clone().index(index())?);
        let [staged, rest] = cut.maps(key, width)?;
        own.layout.set_map(rest);
        let staged = Chain::of(from.chain.source, Layout::of_map(staged, false));
        let scratch = Aside::new(Operand { chain: &staged, ..from })?;
        let from = Operand { chain: &own, memory: scratch.operand().memory };
        copy_piece(from, Operand { chain: &place, ..to }, traffic.max(whole))
    })?;
    Ok(true)
}

/// Whether a map's one term reads consecutive positions, which the planner cuts into boxes by itself.
fn reads_a_range(map: &Map) -> bool {
    let mut merged = map.clone();
    merged.merge();
    is_consecutive(&merged.terms[0])
}

/// Whether a term of the inner map is gone once the planner has cut a range of that into boxes.
fn falls_into_boxes(term: &Term) -> bool {
    matches!(&term.lookup, Lookup::Nested(map) if map.terms.is_empty()) && is_consecutive(term)
}

fn is_consecutive(term: &Term) -> bool {
    term.strides.iter().map(|by| by.unsigned_abs()).sum::<usize>() == 1
}

impl<'a> Cut<'a> {
    fn of(map: &'a Map) -> Option<Self> {
        let [term] = &map.terms[..] else { return None };
        if map.digits.iter().zip(&term.strides).any(|(digit, &by)| digit.stride != 0 && by != 0) {
            return None;
        }
        let (inner, mask) = match &term.lookup {
            Lookup::Nested(_) if reads_a_range(map) => return None,
            Lookup::Nested(inner) => (inner.clone(), None),
            Lookup::Stacked(maps) => {
                let [index, inner] = &**maps;
                let ([Digit { stride: 0, .. }], [picks]) = (&index.digits[..], &index.terms[..])
                else {
                    return None;
                };
                let Lookup::Mask(mask) = &picks.lookup else { return None };
                let is_plain = (index.offset, picks.scale, picks.strides[0]) == (0, 1, 1);
                (is_plain && mask.len() <= inner.size()).then_some(())?;
                (Arc::new(inner.clone()), Some((&**mask, picks.start as usize)))
            }
            Lookup::Table(_) | Lookup::Mask(_) => return None,
        };
        inner.terms.iter().all(falls_into_boxes).then_some(Self { map, term, inner, mask })
    }

    /// The least value that the term looks up in a slab, and one more than the greatest.
    fn looked_up(&self, slab: &Slab) -> Range<usize> {
        let (mut low, mut high) = (self.term.start, self.term.start);
        for (&[start, end], &by) in slab.iter().zip(&self.term.strides) {
            let (first, last) = (start as isize * by, (end - 1) as isize * by);
            (low, high) = (low + first.min(last), high + first.max(last));
        }
        low as usize..high as usize + 1
    }

    /// The range of the inner map that a slab needs. A mask's starts on one of its words.
    fn positions(&self, slab: &Slab) -> Range<usize> {
        let range = self.looked_up(slab);
        self.mask.map_or(range.clone(), |(mask, first)| {
            mask.select(first + range.start) / 64 * 64..mask.select(first + range.end - 1) + 1
        })
    }

    /// The positions of the inner map that it takes to write a few lines in a row, of a destination
    /// whose axes are the map's digits.
    fn span_of_rows(&self, target: &Chain) -> usize {
        let Some(strides) = target.layout.strides() else { return 0 };
        let span = |(stride, by): (&isize, &isize)| {
            (4 * LINE / stride.unsigned_abs().max(1)).saturating_mul(by.unsigned_abs())
        };
        strides.iter().zip(&self.term.strides).map(span).max().unwrap_or(0)
    }

    /// The digits that step through memory, and not through the inner map, the farthest first.
    fn beside(&self) -> Dims<usize> {
        let digits = &self.map.digits;
        let mut own: Dims<usize> = (0..digits.len()).filter(|&it| digits[it].stride != 0).collect();
        own.sort_by_key(|&digit| Reverse(digits[digit].stride.unsigned_abs()));
        own
    }

    /// Whether such a digit's steps are shorter than any in the inner map, as a pixel's channels are.
    fn is_within(&self, digit: usize) -> bool {
        let step = self.map.digits[digit].stride.unsigned_abs();
        self.inner.digits.iter().all(|own| (own.stride * self.term.scale).unsigned_abs() > step)
    }

    /// Slabs that each stage at most so many elements. There are none if they would stage too much
    /// that is not wanted.
    fn slabs(&self, most: usize, width: usize) -> Option<Vec<Slab>> {
        let beside = self.beside();
        let mut moving: Dims<usize> =
            (0..self.map.digits.len()).filter(|&digit| self.term.strides[digit] != 0).collect();
        moving.sort_by_key(|&digit| Reverse(self.term.strides[digit].unsigned_abs()));
        let (within, outside): (Dims<usize>, Dims<usize>) =
            beside.iter().copied().partition(|&it| self.is_within(it));
        let order: Dims<usize> = outside.into_iter().chain(moving).chain(within).collect();

        let excess = (BYTES_AN_OFFSET / width).clamp(2, ELEMENTS_AN_OFFSET);
        let mut allowed = self.map.size().saturating_mul(excess);
        let mut left = vec![self.map.digits.iter().map(|digit| [0, digit.len]).collect::<Slab>()];
        let mut slabs = Vec::new();
        while let Some(mut slab) = left.pop() {
            let len = |digit: usize| slab[digit][1] - slab[digit][0];
            let staged = beside
                .iter()
                .fold(self.positions(&slab).len(), |all, &digit| all.saturating_mul(len(digit)));
            if staged <= most {
                allowed = allowed.checked_sub(staged.max(LEAST_ELEMENTS))?;
                slabs.push(slab);
                continue;
            }
            let digit = order.iter().copied().find(|&digit| len(digit) > 1)?;
            let (middle, mut second) = (slab[digit][0] + len(digit) / 2, slab.clone());
            (slab[digit][1], second[digit][0]) = (middle, middle);
            left.extend([second, slab]);
        }
        Some(slabs)
    }

    /// The map of what a slab stages, in the order of the scratch, and the slab's map of that scratch.
    fn maps(&self, slab: &Slab, width: usize) -> Result<[Map; 2]> {
        let (range, positions) = (self.looked_up(slab), self.positions(slab));
        let mut rest = self.map.clone();
        for (digit, &[start, end]) in slab.iter().enumerate() {
            rest.narrow(digit, start, 1, end - start);
        }
        let term = rest.terms.pop().expect("the map has one");

        let beside = self.beside();
        let place = beside.iter().filter(|&&digit| !self.is_within(digit)).count();
        let mut digits: Dims<Digit> = beside.iter().map(|&digit| rest.digits[digit]).collect();
        digits.insert(place, Digit { len: positions.len(), stride: 0 });
        let strides = (0..digits.len()).map(|digit| isize::from(digit == place)).collect();
        let (lookup, start) = (Lookup::Nested(self.inner.clone()), positions.start as isize);
        let terms = vec![Term { lookup, scale: term.scale, start, strides }];
        let staged = Map { offset: std::mem::take(&mut rest.offset), digits, terms };

        let packed = |digit: usize| (staged.weight(digit + 1) * width) as isize;
        for (number, &digit) in beside.iter().enumerate() {
            rest.digits[digit].stride = packed(number + usize::from(number >= place));
        }
        let (scale, start) = (packed(place), term.start - range.start as isize);
        if let Some((mask, first)) = self.mask {
            let lookup = Lookup::Mask(Arc::new(mask.part(first + range.start, range.len())?));
            rest.terms.push(Term { lookup, scale, start, strides: term.strides });
        } else {
            rest.offset = start * scale;
            rest.digits
                .iter_mut()
                .zip(&term.strides)
                .for_each(|(own, by)| own.stride += by * scale);
        }
        rest.drop_units();
        Ok([staged, rest])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::memory::Memory;
    use crate::{DType, DynView, DynViewMut, Order, ix};

    /// Whether the steps on an array are staged. If so, checks the result against the map's offsets.
    fn is_staged(shape: &[usize], steps: impl Fn(Chain) -> Result<Chain>) -> Result<bool> {
        let whole = Chain::new(DType::U32, shape, Order::C)?;
        let bytes: Vec<u8> = (0..whole.size() as u32).flat_map(u32::to_ne_bytes).collect();
        let chain = steps(whole)?;
        let packed = Chain::new(chain.dtype(), chain.shape(), Order::C)?;
        let mut found = vec![0; packed.byte_range().len()];
        let from = Operand { chain: &chain, memory: Memory::of(&bytes) };
        let to = Operand { chain: &packed, memory: Memory::of_mut(&mut found) };
        let machine = Machine { l2: 32 << 10, per_thread: 1, ..Machine::current() };
        if !machine.pretend(|| copy(from, to, 0))? {
            return Ok(false);
        }
        // The same element work, on elements that are gathered one by one.
        let map = chain.layout.map();
        let gathered: Vec<u8> =
            (0..map.size()).flat_map(|at| (map.at(at) as u32 / 4).to_ne_bytes()).collect();
        let mut work = chain.clone();
        work.layout.set_map(Map::line(0, 4, map.size()));
        let mut expected = vec![0; found.len()];
        DynView::new(&gathered, work)?.copy_into(&mut DynViewMut::new(&mut expected, packed)?)?;
        assert!(found == expected, "{chain:?}");
        Ok(true)
    }

    fn mask(len: usize, one_in: usize) -> Index {
        Vec::from_iter((0..len).map(|at| at * at / 7 % one_in == 0)).into()
    }

    #[test]
    fn close_positions_are_staged() -> Result<()> {
        let turned = |a: Chain| Ok(a.transpose().reshape([125, -1])?.transpose());
        assert!(is_staged(&[300, 200], turned)?);
        assert!(is_staged(&[300, 200], |a| turned(a)?.flip(0)?.flip(1)?.index(ix![3.., 5..;2]))?);
        assert!(is_staged(&[300, 200], |a| a.transpose().reshape([-1])?.index(ix![7..;3]))?);
        assert!(is_staged(&[300, 200], |a| a.transpose().reshape([-1])?.windows_by(50, 31, 0))?);
        assert!(is_staged(&[3, 90, 100, 2], |images| {
            let crops = images.index(ix![..;-1, .., ..81, ..])?;
            crops.reshape([3, 81, 90, 2])?.permute([3, 2, 0, 1])?.broadcast([2, 2, 90, 3, 81])
        })?);
        assert!(is_staged(&[300, 200], |a| {
            let scales = Vec::from_iter((0..125).map(f64::from));
            turned(a)?.cast(DType::F64)?.affine(&scales, &scales, 1)
        })?);
        assert!(is_staged(&[3, 100, 70], |planes| {
            planes.index(ix![.., 3..99, 5..])?.transpose().reshape([3, 96, 65])?.permute([1, 0, 2])
        })?);
        let picked = |a: Chain| a.transpose().flat(mask(60_000, 2));
        assert!(is_staged(&[300, 200], picked)?);
        assert!(is_staged(&[300, 200], |a| picked(a)?.index(ix![100..])?.flip(0))?);
        Ok(())
    }

    #[test]
    fn ranges_and_sparse_positions_are_not() -> Result<()> {
        let line = |a: Chain| a.transpose().reshape([-1]);
        assert!(!is_staged(&[300, 200], |a| line(a)?.index(ix![10..])?.reshape([10, -1]))?);
        assert!(!is_staged(&[900, 200], |a| line(a)?.index(ix![..;41]))?);
        assert!(!is_staged(&[900, 200], |a| a.transpose().flat(mask(180_000, 41)))?);
        Ok(())
    }
}
