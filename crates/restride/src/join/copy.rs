//! Copying from a join.
//!
//! A few large pieces run as ordinary copies, straight to their places. Many small ones, or ones
//! that share the destination's cache lines, go [tile by tile](super::tiles).

use super::cut::{Companion, Piece};
use super::{AnyView, Backing, Base, Join, tiles};
use crate::internal::{check_assignable, check_dtype, check_shape};
use crate::layout::{Flow, Halt, Map, join_digits, sort_digits};
use crate::machine::Machine;
use crate::plan::{LINE, PAGE};
use crate::view::memory::sealed::Read;
use crate::view::memory::{Memory, Operand};
use crate::view::transfer::{self, Aside, share};
use crate::{Chain, DType, DynViewMut, Error, Order, Plan, Result, cpu};

/// The margins of a padded array are this many pieces or fewer, whatever their size.
const FEW_PIECES: usize = 32;
/// Pieces that write less than this in a row share too many cache lines with each other.
const SHORT_RUN: usize = 4 * LINE;

impl AnyView<'_> {
    /// Copies to a destination of the same shape and type, which may overlap any source.
    pub(super) fn copy_to(&self, to: Operand<'_>) -> Result<()> {
        if !matches!(self.base, Base::One(_))
            && (!to.chain.is_distinct() || self.may_overlap(&to)?)
        {
            check_shape(self.shape(), to.chain.shape())?;
            return transfer::copy(self.aside()?.operand(), to);
        }
        // SAFETY: a join has been found to be apart from a destination without repeats.
        unsafe { self.copy_apart(to) }
    }

    pub(super) fn may_overlap(&self, other: &Operand<'_>) -> Result<bool> {
        let mut found = false;
        self.for_each_backing(|backing| {
            found |= backing.memory().is_some_and(|own| other.may_lie_in(own.memory));
            Ok::<_, Error>(())
        })?;
        Ok(found)
    }

    /// A copy in new memory.
    pub(super) fn aside(&self) -> Result<Aside> {
        Aside::written_by(self.dtype(), self.shape(), |to| {
            if !self.is_in_memory() {
                // SAFETY: the memory is the new copy's, and a source's own `read` may look at it.
                unsafe { to.memory.start.write_bytes(0, to.memory.len) };
            }
            // SAFETY: the memory is new, and packed.
            unsafe { self.copy_apart(to) }
        })
    }

    /// # Safety
    ///
    /// If this is a view of a join, no source may overlap the destination, and that must reach no
    /// element twice. Unless every source is in memory, the destination must be initialised.
    pub(super) unsafe fn copy_apart(&self, to: Operand<'_>) -> Result<()> {
        check_shape(self.shape(), to.chain.shape())?;
        check_dtype(self.dtype(), to.chain.source)?;
        check_assignable(to.chain)?;
        let join = match &self.base {
            Base::Join(join) => join,
            Base::Computed(own) => return own.read(&self.chain, &mut DynViewMut::on(to)),
            Base::One(own) => {
                return match own.memory() {
                    Some(own) => {
                        transfer::copy(Operand { chain: &self.chain, memory: own.memory }, to)
                    }
                    None => own.read(&self.chain, &mut DynViewMut::on(to)),
                };
            }
        };
        to.check()?;
        if self.size() == 0 || self.dtype().size() == 0 {
            return Ok(());
        }
        let traffic = self.traffic(join);
        let places = Companion { dtype: to.chain.source, ops: &[], is_distinct: true };
        if !join.totals.in_memory || join.totals.computes {
            // SAFETY: the caller's contract.
            let mut put = |piece: &Piece<'_, '_, '_>| unsafe { put(piece, to.memory, traffic) };
            return finished(self.cut(to.chain, places, &mut put));
        }
        match self.large_pieces(join, to.chain, traffic)? {
            Some(pieces) => copy_large(pieces, to.memory, traffic),
            // SAFETY: the caller's contract.
            None => unsafe { tiles::copy(self, join, to, traffic) },
        }
    }

    /// How a join in memory would be copied to a new array. The text is for people, and may change.
    #[doc(hidden)]
    pub fn explain(&self) -> Result<String> {
        let (to, mut count) = (Chain::new(self.dtype(), self.shape(), Order::C)?, 0);
        self.for_each_piece(&to, |_| {
            count += 1;
            Ok::<_, Error>(())
        })?;
        let pieces = match &self.base {
            Base::Join(join) if self.is_in_memory() && !join.totals.computes && count > 0 => {
                self.large_pieces(join, &to, self.traffic(join))?
            }
            Base::Computed(_) => return Ok("tile by tile, by way of scratch in the cache\n".into()),
            _ => return Ok(format!("pieces: {count}, each copied on its own\n")),
        };
        let Some(pieces) = pieces else {
            return Ok(format!("pieces: {count}, copied tile by tile\n"));
        };
        let largest = pieces.iter().max_by_key(|piece| piece.to.size()).expect("there is one");
        let plan = Plan::between(&largest.from, &largest.to)?;
        Ok(format!("pieces: {count}, each with a plan of its own; the largest:\n{plan}"))
    }

    /// The bytes that a copy reads and writes.
    fn traffic(&self, join: &Join<'_>) -> usize {
        self.size().saturating_mul(join.dtype.size() + self.dtype().size())
    }

    /// All the pieces, unless they are too small or too thin to be worth a plan each.
    fn large_pieces(
        &self,
        join: &Join<'_>,
        to: &Chain,
        traffic: usize,
    ) -> Result<Option<Vec<Large>>> {
        let per_piece = 2 * Machine::current().per_thread;
        let most = FEW_PIECES + traffic / per_piece;
        // No plan beats copying run after run while the caches hold the job, or if the runs are short.
        let are_short = join.row_len() * join.dtype.size() < PAGE * join.parts.len();
        let are_runs =
            (traffic < Machine::current().cached || are_short) && self.is_runs_of(join, to);
        if traffic < per_piece || are_runs || join.sources_for(self.size()) > most {
            return Ok(None);
        }
        let short = SHORT_RUN.min(run_bytes(to.layout.map(), to.source));
        let (mut pieces, mut thin) = (Vec::new(), 0);
        let places = Companion { dtype: to.source, ops: &[], is_distinct: true };
        let flow = self.cut(to, places, &mut |piece| {
            // A run costs a whole line, however short it is.
            let run = run_bytes(&piece.maps[0], to.source);
            thin += if run < short { piece.size() * (LINE / run.max(1)).max(1) } else { 0 };
            if pieces.len() == most || thin > self.size() / 8 {
                return Err(Halt::Stopped);
            }
            let memory = piece.backing.memory().expect("the join is in memory").memory;
            pieces.push(Large { from: piece.chain(), memory, to: piece.companion() });
            Ok(())
        });
        match flow {
            Err(Halt::Stopped) => Ok(None),
            flow => finished(flow).map(|()| Some(pieces)),
        }
    }
}

impl Join<'_> {
    /// About how many sources so many of its elements lie in, if they lie together.
    pub(super) fn sources_for(&self, elements: usize) -> usize {
        let share = (elements as f64 / self.size() as f64).min(1.0);
        (self.totals.sources as f64 * share) as usize
    }
}

/// The bytes of a destination that lie together.
fn run_bytes(map: &Map, dtype: DType) -> usize {
    let mut own = [map.clone()];
    own[0].drop_units();
    sort_digits(&mut own, |_, _| false);
    join_digits(&mut own);
    let [own] = own;
    let is_run =
        |&inner: &usize| own.digits[inner].stride == dtype.size() as isize && !own.looks_up(inner);
    own.digits.len().checked_sub(1).filter(is_run).map_or(1, |inner| own.digits[inner].len)
        * dtype.size()
}

struct Large {
    from: Chain,
    memory: Memory,
    to: Chain,
}

/// Pieces that can keep every thread busy run in turn, and the threads share the others out.
fn copy_large(mut pieces: Vec<Large>, memory: Memory, traffic: usize) -> Result<()> {
    let copy = |Large { from, memory: source, to }: &Large| {
        let from = Operand { chain: from, memory: *source };
        transfer::copy_piece(from, Operand { chain: to, memory }, traffic)
    };
    let own = |piece: &Large| piece.to.size() * (piece.from.source.size() + piece.to.source.size());
    let (per_thread, threads) = (Machine::current().per_thread, crate::threads());
    pieces.extract_if(.., |it| own(it) >= 2 * per_thread * threads).try_for_each(|it| copy(&it))?;
    let worth = pieces.iter().map(own).sum::<usize>() / per_thread;
    match &pieces[..] {
        [only] => copy(only),
        _ => share(worth.min(threads), pieces.len(), &|number| copy(&pieces[number])),
    }
}

/// The outcome of a walk whose callback never asks to stop.
pub(super) fn finished(flow: Flow) -> Result<()> {
    match flow {
        Err(Halt::Failed(error)) => Err(*error),
        _ => Ok(()),
    }
}

/// Copies a piece to its companion's place in `memory`, as a part of a job of so much `traffic`.
///
/// # Safety
///
/// The companion's elements must be distinct and apart from the source. They must be initialised if
/// that is not in memory, and no other thread may touch them.
#[inline]
pub(super) unsafe fn put(piece: &Piece<'_, '_, '_>, memory: Memory, traffic: usize) -> Flow {
    let source = piece.backing.memory().map(|own| own.memory);
    if let Some(source) = source.filter(|_| piece.work.is_empty()) {
        let (from, to, width) = (piece.maps.subject(), &piece.maps[0], piece.dtype.size());
        if from.lies_in(width, source.len) && to.lies_in(width, memory.len) {
            // SAFETY: both maps are valid for their memory, and the caller vouches for the rest.
            if unsafe { cpu::copy_small(piece.dtype, (source.start, from), (memory.start, to)) } {
                return Ok(());
            }
        }
    }
    let (from, to) = (&piece.chain(), Operand { chain: &piece.companion(), memory });
    Ok(match source {
        Some(memory) => transfer::copy_piece(Operand { chain: from, memory }, to, traffic),
        None => piece.backing.read(from, &mut DynViewMut::on(to)),
    }?)
}
