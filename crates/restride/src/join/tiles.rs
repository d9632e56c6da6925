//! Copying from a join of many small pieces, one cache-sized tile of the result at a time.
//!
//! If the chain only selects, each piece of a tile goes straight to its place, and pieces that share a
//! cache line find it in the cache. If the chain also transposes or converts, the tile is **staged**:
//! its pieces are copied as they are into scratch, in the join's own order, and one plan, which is the
//! same for every tile, takes that to the destination. So no piece needs a plan of its own.

use std::cmp::Reverse;

use super::copy::{finished, put};
use super::cut::{Companion, Cutter, Piece, assemble, bundle};
use super::{AnyView, Base, Join};
use crate::layout::{Bundle, Dims, Layout, Map, spacing};
use crate::loan::{Kept, lend};
use crate::machine::Machine;
use crate::view::memory::{Memory, Operand};
use crate::view::transfer::{self, share};
use crate::{Chain, Result, cpu};

/// Cutting out and copying a small piece takes about as long as moving this many bytes.
const PIECE_COST: usize = 2 << 10;
/// Likewise for a part that is one run.
const RUN_COST: usize = 128;
/// The tiles that each thread should have, for all to finish at about the same time.
const TILES_PER_THREAD: usize = 4;

thread_local! {
    static STAGED: Kept<Vec<u8>> = const { Kept::new(None) };
}

/// # Safety
///
/// The destination must be valid, of the view's shape and type, without repeats, and apart from every
/// source. Those must be in memory.
pub(super) unsafe fn copy(
    view: &AnyView<'_>,
    join: &Join<'_>,
    to: Operand<'_>,
    traffic: usize,
) -> Result<()> {
    let machine = Machine::current();
    let each = if join.runs.is_empty() { PIECE_COST } else { RUN_COST };
    let cost = traffic.saturating_add(join.sources_for(view.size()).saturating_mul(each));
    let threads = (cost / machine.per_thread).clamp(1, crate::threads());
    let each = if threads > 1 { view.size() / (threads * TILES_PER_THREAD) } else { usize::MAX };
    let most = (machine.l2 / 2 / join.dtype.size()).min(each).max(1);

    let (mut maps, _) = bundle(&view.chain, to.chain);
    maps.cut_at_axes(view.shape());
    let [target, source] = [&maps[0], maps.subject()].map(nearest_first);
    let is_staged = !view.chain.ops.is_empty() || source != target;
    let tiling = Tiling::new(&maps, [&source, &target], most);

    share(threads, tiling.count(), &|number| {
        let mut tile = tiling.tile(&maps, number);
        if !is_staged {
            // SAFETY: the caller's contract, and tiles have no element in common.
            return unsafe { fill(view, &mut tile, to.memory, traffic) };
        }
        let mut outcome = Ok(());
        lend(&STAGED, |scratch| outcome = stage(view, &tile, &source, scratch, (to, traffic)));
        outcome
    })
}

/// Copies the elements at the last map's positions, without the view's own element work, to the first
/// map's offsets, as a part of a job of so much `traffic`.
///
/// # Safety
///
/// As for [`put`].
unsafe fn fill(
    view: &AnyView<'_>,
    maps: &mut Bundle,
    memory: Memory,
    traffic: usize,
) -> Result<()> {
    if let Base::Join(join) = &view.base
        // SAFETY: the caller's contract.
        && unsafe { join.copy_runs(maps, memory) }
    {
        return Ok(());
    }
    let (dtype, is_cold) = (view.chain.source, traffic > Machine::current().l2);
    let mut put = |piece: &Piece<'_, '_, '_>| {
        if is_cold {
            fetch_if_backwards(piece);
        }
        // SAFETY: the caller's contract.
        unsafe { put(piece, memory, 0) }
    };
    let mut cutter = Cutter::new(Companion { dtype, ops: &[], is_distinct: true }, &mut put);
    finished(cutter.cut(&view.base, dtype, (&[], 0), maps))
}

/// A piece is planned as if it were in the cache, and the processor does not foresee reads that run
/// backwards through each row, as those of a flipped image do.
fn fetch_if_backwards(piece: &Piece<'_, '_, '_>) {
    let (map, width) = (piece.maps.subject(), piece.dtype.size());
    if map.digits.iter().any(|digit| digit.stride < 0)
        && let Some((own, (low, high))) = piece.backing.memory().zip(map.bounds())
        && high.abs_diff(low) < 2 * piece.size() * width
    {
        cpu::prefetch_span(own.start().wrapping_offset(low), high.abs_diff(low));
    }
}

/// `order` has the digits that move through the source, the nearest first.
fn stage(
    view: &AnyView<'_>,
    tile: &Bundle,
    order: &[usize],
    scratch: &mut Vec<u8>,
    (to, traffic): (Operand<'_>, usize),
) -> Result<()> {
    let dtype = view.chain.source;
    let (staged, once) = staged(tile, order, dtype.size());
    let bytes = once[0].size() * dtype.size();
    if scratch.len() < bytes {
        scratch.resize(bytes, 0);
    }
    let memory = Memory::of_mut(scratch);
    // SAFETY: the scratch is this thread's own, and packed.
    unsafe { fill(view, &mut Bundle::new(once.into()), memory, traffic) }?;

    let work = [(&view.chain.ops[..], &tile[1..])].into_iter();
    let from = assemble(dtype, Layout::of_map(staged, false), work);
    let place = Chain::of(to.chain.source, Layout::of_map(tile[0].clone(), true));
    transfer::copy_piece(Operand { chain: &from, memory }, Operand { chain: &place, ..to }, traffic)
}

/// Where a tile's elements, of `width` bytes, lie in scratch that has them in the `order` of their positions.
/// Then that map and the positions again, without what a broadcast repeats.
pub(super) fn staged(tile: &Bundle, order: &[usize], width: usize) -> (Map, [Map; 2]) {
    let (positions, mut bytes) = (tile.subject(), width);
    let mut staged = Map::weighted_sum(tile.digits(), 0, [].into_iter());
    for &digit in order {
        staged.digits[digit].stride = bytes as isize;
        bytes *= staged.digits[digit].len;
        if positions.digits[digit].stride < 0 {
            staged.flip(digit);
        }
    }
    let mut once = [staged.clone(), positions.clone()];
    for map in &mut once {
        map.reorder(&order.iter().rev().copied().collect::<Dims<_>>());
        map.drop_units();
    }
    (staged, once)
}

/// A bundle's positions, cut into boxes.
pub(super) struct Tiling {
    sides: Dims<usize>,
    counts: Dims<usize>,
}

impl Tiling {
    /// Boxes of up to `most` elements, which are long in two orders of the digits.
    pub fn new(maps: &Bundle, orders: [&[usize]; 2], most: usize) -> Self {
        let sides = sides(maps, orders, most);
        let counts = maps.digits().iter().zip(&sides).map(|(d, &side)| d.len.div_ceil(side));
        Self { counts: counts.collect(), sides }
    }

    pub fn count(&self) -> usize {
        self.counts.iter().product()
    }

    pub fn tile(&self, maps: &Bundle, mut number: usize) -> Bundle {
        let mut tile = maps.clone();
        for (digit, (&count, &side)) in self.counts.iter().zip(&self.sides).enumerate().rev() {
            let (start, len) = (number % count * side, maps.digits()[digit].len);
            tile.iter_mut().for_each(|map| map.narrow(digit, start, 1, side.min(len - start)));
            number /= count;
        }
        tile
    }
}

/// The digits on which a map varies, from the most closely spaced.
pub(super) fn nearest_first(map: &Map) -> Dims<usize> {
    let mut order: Dims<usize> =
        (0..map.digits.len()).filter(|&digit| map.varies_on(digit)).collect();
    order.sort_by_key(|&digit| (spacing(map, digit), Reverse(digit)));
    order
}

/// The sides of a tile of up to `most` elements, grown on whichever side has the shorter runs.
fn sides(maps: &Bundle, orders: [&[usize]; 2], most: usize) -> Dims<usize> {
    let lens: Dims<usize> = maps.digits().iter().map(|digit| digit.len).collect();
    let mut sides = Dims::from_elem(1, lens.len());
    loop {
        let run_and_next = |order: &[usize]| {
            let cut = order.iter().position(|&digit| sides[digit] < lens[digit])?;
            Some((order[..=cut].iter().map(|&digit| sides[digit]).product::<usize>(), order[cut]))
        };
        let Some((_, digit)) = orders.into_iter().filter_map(run_and_next).min() else { break };
        let room = most / (sides.iter().product::<usize>() / sides[digit]);
        let side = lens[digit].min(sides[digit] * 2).min(room);
        if side <= sides[digit] {
            break;
        }
        sides[digit] = side;
    }
    // Tiles of one size share their plan.
    sides.iter_mut().zip(&lens).for_each(|(side, len)| *side = len.div_ceil(len.div_ceil(*side)));
    sides
}
