//! Running a reduction: tiles combine in a fixed tree, and threads take whole branches of it.

use std::mem;
use std::ops::Range;
use std::sync::OnceLock;

use super::order::Sorted;
use super::rules::Rule;
use super::tiling::Tiling;
use super::{Reduction, Request};
use crate::cpu::fold::{DEPTH, Results, Span, bytes_of};
use crate::cpu::{self, Reader};
use crate::layout::Map;
use crate::machine::{Isa, Machine};
use crate::view::memory::sealed::Read;
use crate::view::memory::{Memory, Operand};
use crate::view::transfer;
use crate::{Chain, DynView, Element, Result, View, buffer};

/// The bytes of a tile's values: half of a small first-level cache. It is the same on every
/// machine, since it decides the order in which floats add.
const TILE: usize = 16 << 10;
/// The tiles that combine one after another into a leaf of the tree.
const LEAF: usize = DEPTH;
/// The pieces of work that each thread should have, for all to finish at about the same time.
const PIECES_PER_THREAD: usize = 8;

/// Writes every element of `to`, which has the shape and type of the request's results.
pub(super) fn run<A: Element + Default>(
    request: &Request<'_>,
    rule: &Rule<A>,
    to: Operand<'_>,
) -> Result<()> {
    if request.source.size() == 0 {
        let mut nothing = [A::default()];
        (rule.finish)(&mut nothing, 0);
        return transfer::assign(View::scalar(&nothing[0]).into_dyn(), to);
    }
    let Sorted { source, groups, results } =
        Sorted::new(&request.source.chain, &request.axes, A::DTYPE)?;
    let mut source = DynView { chain: source, ..*request.source };
    if matches!(request.reduction, Reduction::Min | Reduction::Max) {
        source = source.with_bools_as_bytes();
    }
    let source = source.cast(rule.input)?;
    let machine = Machine::current();
    let bytes = source.size().saturating_mul(source.chain.source.size());
    let threads = (bytes / machine.per_thread).clamp(1, crate::threads());
    let tiling = Tiling::new(&groups, TILE / size_of::<A>());
    let (reader, count) = (source.reader(), request.axes.count);
    let reducer =
        Reducer { packed: reader.packed(), reader, rule, tiling, count, isa: machine.isa };

    let len = results.size();
    to.check()?;
    if let Some(offset) = lies_in(&results, to.chain)
        && !source.operand().may_overlap(&to)
    {
        // SAFETY: the destination's elements are exactly the packed results from `offset` on. They
        // lie in its memory, which is borrowed for writing and which the source does not reach.
        reducer.run(threads, &unsafe { Results::new(to.memory.start.offset(offset), len) });
        return Ok(());
    }
    let mut packed = buffer::reserve::<A>(len)?;
    let memory = Memory::of_mut(&mut packed.spare_capacity_mut()[..len]);
    // SAFETY: the memory has room for `len` results, and nothing else uses it until they are in.
    reducer.run(threads, &unsafe { Results::new(memory.start, len) });
    transfer::copy(Operand { chain: &results.cast(to.chain.source)?, memory }, to)
}

/// The offset at which packed results would be the very elements of a destination, if there is one.
fn lies_in(results: &Chain, to: &Chain) -> Option<isize> {
    let [ours, theirs] = [results, to].map(|chain| {
        let mut map = Map::clone(chain.layout.map());
        map.merge();
        map
    });
    let plain = ours.terms.is_empty() && theirs.terms.is_empty();
    let alike = plain && results.source == to.source && ours.digits == theirs.digits;
    alike.then(|| theirs.offset - ours.offset)
}

struct Reducer<'a, A> {
    reader: Reader<'a>,
    /// The source, if it needs no reading.
    packed: Option<&'a [u8]>,
    rule: &'a Rule<A>,
    tiling: Tiling,
    /// How many elements go into each result.
    count: usize,
    isa: Isa,
}

/// One thread's room for a tile as it is read, and as it collapses.
struct Scratch<A> {
    input: Vec<u8>,
    collapsed: [Vec<A>; 2],
}

impl<A: Element + Default> Reducer<'_, A> {
    fn run(&self, threads: usize, results: &Results<'_, A>) {
        let (piles, leaves) = (self.tiling.piles(), self.tiling.height().div_ceil(LEAF));
        let finish = |pile: usize, mut totals: Vec<A>| {
            (self.rule.finish)(&mut totals, self.count);
            // SAFETY: each pile is finished once, and no two piles share a result.
            unsafe { results.write(self.tiling.first_result(pile), &totals) };
        };
        let wanted = if threads > 1 { (threads * PIECES_PER_THREAD).div_ceil(piles) } else { 1 };
        // A run of leaves is a branch of the tree if it is aligned to a power of two.
        let branch = leaves.div_ceil(wanted).next_power_of_two();
        let branches = leaves.div_ceil(branch);
        if branches == 1 {
            return cpu::share(threads, piles, &|piles| {
                let mut scratch = self.scratch();
                piles.for_each(|pile| finish(pile, self.branch(pile, 0..leaves, &mut scratch)));
            });
        }
        let mut partials = vec![OnceLock::new(); piles * branches];
        cpu::share(threads, partials.len(), &|pieces| {
            let mut scratch = self.scratch();
            for piece in pieces {
                let (pile, first) = (piece / branches, piece % branches * branch);
                let leaves = first..leaves.min(first + branch);
                partials[piece].get_or_init(|| self.branch(pile, leaves, &mut scratch));
            }
        });
        for (pile, partials) in partials.chunks_mut(branches).enumerate() {
            let mut take = |branch: usize| partials[branch].take().expect("every branch has run");
            finish(pile, self.tree(0..branches, &mut take));
        }
    }

    fn scratch(&self) -> Scratch<A> {
        let Tiling { len, ref spans, .. } = self.tiling;
        let room = |pass: usize| vec![A::default(); if pass < spans.len() { len } else { 0 }];
        let read = if self.packed.is_some() { 0 } else { len * self.rule.input.size() };
        Scratch { input: vec![0; read], collapsed: [room(0), room(1)] }
    }

    /// Combines some partial results pairwise. The left half is always a power of two.
    fn tree(&self, range: Range<usize>, partial: &mut dyn FnMut(usize) -> Vec<A>) -> Vec<A> {
        if range.len() == 1 {
            return partial(range.start);
        }
        let middle = range.start + range.len().next_power_of_two() / 2;
        let mut totals = self.tree(range.start..middle, partial);
        let others = self.tree(middle..range.end, partial);
        (self.rule.on_partials.merge)(self.isa, bytes_of(&others), &mut totals);
        totals
    }

    fn branch(&self, pile: usize, leaves: Range<usize>, scratch: &mut Scratch<A>) -> Vec<A> {
        // Starting on a tile takes half as long as collapsing it.
        let is_one_row = self.rule.is_exact && self.tiling.piles_are_rows();
        self.tree(leaves, &mut |leaf| {
            let tiles = leaf * LEAF..self.tiling.height().min((leaf + 1) * LEAF);
            if let Some(all) = self.packed.filter(|_| is_one_row) {
                let row = self.tiling.tile(pile, tiles.start).start
                    ..self.tiling.tile(pile, tiles.end - 1).end;
                let (width, room) = (self.rule.input.size(), &mut scratch.collapsed[0]);
                let (values, span) =
                    (&all[row.start * width..row.end * width], Span { len: row.len(), inner: 1 });
                (self.rule.on_input.collapse)(self.isa, values, span, room);
                return vec![room[0]];
            }
            let mut totals = Vec::new();
            for tile in tiles {
                self.absorb(self.tiling.tile(pile, tile), scratch, &mut totals);
            }
            totals
        })
    }

    /// Collapses a tile, and combines it with the totals so far, if there are any.
    fn absorb(&self, tile: Range<usize>, scratch: &mut Scratch<A>, totals: &mut Vec<A>) {
        let Scratch { input, collapsed: [first, second] } = scratch;
        let (mut next, mut last) = (first, second);
        let (mut loops, mut len) = (&self.rule.on_input, tile.len());
        let width = self.rule.input.size();
        let mut values = match self.packed {
            Some(all) => &all[tile.start * width..tile.end * width],
            None => self.reader.bytes(tile.start, &mut input[..len * width]),
        };
        for span in &self.tiling.spans {
            // A tile that ends early has less of its outermost group.
            let span = Span { len: span.len.min(len / span.inner), ..*span };
            (loops.collapse)(self.isa, values, span, next);
            mem::swap(&mut last, &mut next);
            (loops, len) = (&self.rule.on_partials, len / span.len);
            values = bytes_of(&last[..len]);
        }
        if totals.is_empty() {
            *totals = (loops.load)(values);
        } else {
            (loops.merge)(self.isa, values, totals);
        }
    }
}
