//! Where views meet the kernels: the last checks, and overlap between source and destination.

use std::mem::MaybeUninit;
use std::sync::OnceLock;

use super::memory::sealed::Read;
use super::memory::{Access, Memory, Operand};
use super::{Chain, DynView, staged};
use crate::cpu::{self, Buffers, Function};
use crate::internal::{check_assignable, check_dtype, check_shape};
use crate::plan::{Effect, Gaps, Input, Job};
use crate::{DType, Element, Error, Order, Result, buffer, tune, with_threads};

/// Copies between operands of one shape and type.
#[inline]
pub(crate) fn copy(from: Operand<'_>, to: Operand<'_>) -> Result<()> {
    copy_piece(from, to, 0)
}

/// Like [`copy`], for a piece of a job that reads and writes `whole` bytes.
#[inline]
pub(crate) fn copy_piece(from: Operand<'_>, to: Operand<'_>, whole: usize) -> Result<()> {
    check_assignable(to.chain)?;
    check_shape(from.chain.shape(), to.chain.shape())?;
    check_dtype(from.chain.dtype(), to.chain.source)?;
    if let Some(chain) = &to.chain.for_ordered_writes()? {
        return copy_piece(from, Operand { chain, ..to }, whole);
    }
    if from.may_overlap(&to) {
        return if shift(from, to)? { Ok(()) } else { copy(Aside::new(from)?.operand(), to) };
    }
    from.check()?;
    to.check()?;
    let (source, width, target) = (input(from), from.chain.source.size(), Some(&to.chain.layout));
    // SAFETY: both layouts are valid for their memory, agree in shape and type, and do not overlap.
    let done = cpu::is_tiny(source)
        && unsafe { cpu::copy_tiny(source, width, from.memory.start, target, to.memory.start) };
    let maps = [from, to].map(|own| own.chain.layout.map());
    if !(done || cpu::may_go_unplanned(maps, width) && copy_without_one_plan(from, to, whole)?) {
        run(&[from], to, None, whole);
    }
    Ok(())
}

/// Copies between operands that have been checked and are apart, if there is a faster way than one
/// plan. Says whether it did.
fn copy_without_one_plan(from: Operand<'_>, to: Operand<'_>, whole: usize) -> Result<bool> {
    let maps = [from, to].map(|own| own.chain.layout.map());
    let buffers =
        Buffers { source: from.memory.start, second: std::ptr::null(), target: to.memory.start };
    // SAFETY: both layouts are valid for their memory, agree in shape and type, and do not overlap.
    // The destination can be assigned to.
    let done = from.chain.ops.is_empty()
        && from.chain.size() > 0
        && unsafe { cpu::copy_unplanned(to.chain.source, maps, buffers, whole) };
    Ok(done || staged::copy(from, to, whole)?)
}

/// Copies in place, if the two differ only in where they start. Says whether it did.
fn shift(from: Operand<'_>, to: Operand<'_>) -> Result<bool> {
    let (source, target) = (from.chain, to.chain);
    let is_plain = source.ops.is_empty() && target.ops.is_empty();
    let moves_bytes = is_plain && source.source != DType::BOOL && source.size() > 0;
    if !moves_bytes || (source.source, source.shape()) != (target.source, target.shape()) {
        return Ok(false);
    }
    from.check()?;
    to.check()?;
    let (from, to) = (
        (from.memory.start.cast_const(), source.layout.map()),
        (to.memory.start, target.layout.map()),
    );
    // SAFETY: both layouts are valid for their memory, and agree in shape and type.
    Ok(unsafe { cpu::copy_shifted(source.source.size(), from, to) })
}

/// Copies to a slice, if the source is tiny and of the slice's size and type. Says whether it did.
/// This saves making a layout for the slice, which takes as long as such a copy.
#[inline(always)]
pub(super) fn copy_if_tiny<T: Element>(from: Operand<'_>, to: &mut [T]) -> Result<bool> {
    let source = input(from);
    let fits = source.dtype == T::DTYPE && source.layout.size() == to.len();
    if !fits || from.memory.aliased || !cpu::is_tiny(source) {
        return Ok(false);
    }
    from.check()?;
    // SAFETY: the layout is valid for its memory, which is borrowed and so apart from the slice.
    // The slice has room for its elements.
    Ok(unsafe {
        cpu::copy_tiny(source, size_of::<T>(), from.memory.start, None, to.as_mut_ptr().cast())
    })
}

/// Writes a source, broadcast and cast to fit.
pub(super) fn assign(from: DynView<'_>, to: Operand<'_>) -> Result<()> {
    if from.operand().may_overlap(&to) && shift(from.operand(), to)? {
        return Ok(());
    }
    let write = |from: Operand<'_>| copy(from, to);
    match short_rows(to.chain).filter(|_| from.size() == 1 && from.rank() <= to.chain.rank()) {
        // Copies of one row of the value go run by run, where a broadcast would go element by element.
        Some(row) => {
            let row = DynView { chain: from.chain.fitted(to.chain.source, row)?, ..from };
            fitted(DynView::of(&Aside::new(row.operand())?), to, to.chain.source, &write)
        }
        None => fitted(from, to, to.chain.source, &write),
    }
}

/// The shape of a destination's rows, if they are short runs that an index array or a mask picks.
fn short_rows(to: &Chain) -> Option<&[usize]> {
    /// A row of this many bytes stays in the first-level cache.
    const LONGEST: usize = 8 << 10;
    let (map, width) = (to.layout.map(), to.source.size());
    let inner = (0..map.digits.len()).rev().take_while(|&digit| {
        !map.looks_up(digit) && map.digits[digit].stride == (map.weight(digit + 1) * width) as isize
    });
    let run = map.weight(inner.last().filter(|_| !map.terms.is_empty())?);
    let rows = (1..to.rank()).map(|axis| &to.shape()[axis..]);
    rows.into_iter().find(|row| row.iter().product::<usize>() == run && run * width <= LONGEST)
}

/// Like [`assign`], only where a mask of the destination's shape is true.
pub(super) fn assign_where(from: DynView<'_>, mask: DynView<'_>, to: Operand<'_>) -> Result<()> {
    check_assignable(to.chain)?;
    check_dtype(DType::BOOL, mask.dtype())?;
    let (mask, masked) = (mask.with_bools_as_bytes(), cpu::Masked(to.chain.source.size()));
    fitted(from, to, to.chain.source, &|from| apply(&[from, mask.operand()], to, &masked))
}

/// Adds a source, broadcast and cast to fit.
pub(crate) fn add(from: DynView<'_>, to: Operand<'_>) -> Result<()> {
    let dtype = to.chain.source;
    let sum = cpu::addition(dtype).ok_or(Error::UnsupportedType { operation: "add", dtype })?;
    fitted(from, to, dtype.native(), &|from| apply(&[from], to, &*sum))
}

fn fitted(
    from: DynView<'_>,
    to: Operand<'_>,
    dtype: DType,
    write: &dyn Fn(Operand<'_>) -> Result<()>,
) -> Result<()> {
    let broadcast = DynView { chain: from.chain.clone().fitted(dtype, to.chain.shape())?, ..from };
    if from.operand().may_overlap(&to) {
        // Set aside the source as it is, which may be far smaller than its broadcast.
        return fitted(DynView::of(&Aside::new(from.operand())?), to, dtype, write);
    }
    write(broadcast.operand())
}

/// Runs a function over one or two sources and a destination, which have the types it expects.
pub(super) fn apply(from: &[Operand<'_>], to: Operand<'_>, function: &dyn Function) -> Result<()> {
    for (index, operand) in from.iter().enumerate() {
        check_shape(operand.chain.shape(), to.chain.shape())?;
        if operand.may_overlap(&to) {
            let aside = Aside::new(*operand)?;
            let mut from = from.to_vec();
            from[index] = aside.operand();
            return apply(&from, to, function);
        }
        operand.check()?;
    }
    to.check()?;
    run(from, to, Some(function), 0);
    Ok(())
}

/// Plans and runs. The operands have been checked.
#[inline(never)]
fn run(from: &[Operand<'_>], to: Operand<'_>, function: Option<&dyn Function>, whole: usize) {
    let job = Job {
        source: input(from[0]),
        second: from.get(1).copied().map(input),
        target: &to.chain.layout,
        target_width: to.chain.source.size(),
        effect: function.map_or(Effect::Copy, Function::effect),
        whole,
    };
    let is_fresh = || {
        let bytes = to.chain.byte_range();
        let at = |offset: isize| to.memory.start.wrapping_offset(offset);
        let is_all_written = job.effect != Effect::Update
            && to.chain.is_distinct()
            && bytes.len() == to.chain.size() * job.target_width;
        cpu::is_untouched(at(bytes.start.midpoint(bytes.end)))
            && !(is_all_written && cpu::fault_in_small_pages(at(bytes.start), bytes.len()))
    };
    tune::run(&job, is_fresh, &|schedule, shift| {
        let buffers = Buffers {
            source: from[0].memory.start.wrapping_offset(shift.source),
            second: from.get(1).map_or(std::ptr::null(), |second| second.memory.start),
            target: to.memory.start.wrapping_offset(shift.target),
        };
        // SAFETY: each layout is valid for its memory, so the schedule's are for the shifted
        // buffers. No source overlaps the target, and the types are the ones that the job and the
        // function expect.
        unsafe { cpu::run(schedule, buffers, function) };
    });
}

/// Does each item of some work on one of so many threads, and gives the first failure.
pub(crate) fn share(
    threads: usize,
    items: usize,
    work: &(dyn Fn(usize) -> Result<()> + Sync),
) -> Result<()> {
    let failure = OnceLock::new();
    cpu::share(threads, items, &|mut numbers| {
        if let Err(error) = with_threads(1, || numbers.try_for_each(work)) {
            _ = failure.set(error);
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

#[inline]
pub(super) fn input(Operand { chain, memory }: Operand<'_>) -> Input<'_> {
    chain.input(if memory.access == Access::Whole { Gaps::Readable } else { Gaps::Forbidden })
}

impl DynView<'_> {
    /// For readers to which any byte but zero is true, so that plain bools need not become 0 or 1 first.
    pub(super) fn with_bools_as_bytes(mut self) -> Self {
        if self.chain.source == DType::BOOL && self.chain.ops.is_empty() {
            self.chain.source = DType::U8;
        }
        self
    }
}

impl Chain {
    /// The source of an assignment, as the destination needs it.
    pub(crate) fn fitted(mut self, dtype: DType, shape: &[usize]) -> Result<Self> {
        // As in NumPy, leading axes of length one that the destination lacks do not count.
        while self.rank() > shape.len() && self.shape()[0] == 1 {
            self = self.squeeze(0)?;
        }
        self.cast(dtype)?.broadcast(shape)
    }

    #[inline]
    pub(super) fn input(&self, gaps: Gaps) -> Input<'_> {
        Input { layout: &self.layout, dtype: self.source, ops: &self.ops, gaps }
    }
}

/// A copy of a source that is about to be overwritten.
pub(crate) struct Aside {
    chain: Chain,
    bytes: Vec<MaybeUninit<u8>>,
}

impl Aside {
    #[cold]
    pub fn new(from: Operand<'_>) -> Result<Self> {
        Self::written_by(from.chain.dtype(), from.chain.shape(), |to| copy(from, to))
    }

    /// `write` must give every element its value, or fail.
    pub fn written_by(
        dtype: DType,
        shape: &[usize],
        write: impl FnOnce(Operand<'_>) -> Result<()>,
    ) -> Result<Self> {
        let chain = Chain::new(dtype, shape, Order::C)?;
        let len = chain.byte_range().len();
        let mut bytes = buffer::reserve(len)?;
        bytes.resize_with(len, MaybeUninit::uninit);
        write(Operand { chain: &chain, memory: Memory::of_mut(&mut bytes) })?;
        Ok(Self { chain, bytes })
    }
}

impl Read for Aside {
    fn operand(&self) -> Operand<'_> {
        Operand { chain: &self.chain, memory: Memory::of(&self.bytes) }
    }
}
