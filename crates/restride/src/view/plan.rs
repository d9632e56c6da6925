//! A copy that is planned once and run many times.

use std::fmt;
use std::ops::Range;

use super::memory::Memory;
use super::memory::sealed::Read;
use super::{Chain, Destination, DynView, transfer};
use crate::cpu::{self, Buffers};
use crate::internal::{check_assignable, check_bounds, check_dtype, check_shape, check_writable};
use crate::plan::{Effect, Gaps, Job, Schedule, Tactic};
use crate::{DType, Element, Index, Order, Result};

/// A checked copy from one layout to another, ready to run on any buffers that fit.
///
/// Building it needs no data, and printing it shows the kernels and tiles that it will use. That
/// text is for people, and may change. A plan can be shared between threads. Running it on the
/// calling thread allocates nothing, once that thread has its scratch space from a first run.
///
/// ```
/// use restride::{Chain, DType, Order, Plan};
///
/// let chain = Chain::new(DType::U8, [2, 3], Order::C)?.transpose().cast(DType::F32)?;
/// let plan = Plan::new(&chain, Order::C)?;
/// assert_eq!((plan.shape(), plan.dtype()), (&[3, 2][..], DType::F32));
///
/// let mut out = [0f32; 6];
/// plan.run(&[0u8, 1, 2, 3, 4, 5], &mut out)?;
/// assert_eq!(out, [0.0, 3.0, 1.0, 4.0, 2.0, 5.0]);
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone)]
pub struct Plan {
    source: Chain,
    destination: Chain,
    pub(crate) schedule: Schedule,
}

impl Plan {
    /// Plans a copy of a chain's elements to a packed output in the given order.
    pub fn new(chain: &Chain, order: Order) -> Result<Self> {
        Self::between(chain, &Chain::new(chain.dtype(), chain.shape(), order)?)
    }

    /// Plans a copy between two chains of one shape and type. The second must be writable.
    pub fn between(source: &Chain, destination: &Chain) -> Result<Self> {
        check_writable(destination)?;
        check_assignable(destination)?;
        for chain in [source, destination] {
            chain.fetch()?;
            check_bounds(chain, isize::MAX as usize)?;
        }
        check_shape(source.shape(), destination.shape())?;
        check_dtype(source.dtype(), destination.source)?;
        let listed = destination.for_ordered_writes()?;
        let job = Job {
            source: source.input(Gaps::Readable),
            second: None,
            target: &listed.as_ref().unwrap_or(destination).layout,
            target_width: destination.source.size(),
            effect: Effect::Copy,
            whole: 0,
        };
        let schedule = Schedule::new(&job, Tactic::default());
        Ok(Self { source: source.clone(), destination: destination.clone(), schedule })
    }

    /// The shape of the output.
    pub fn shape(&self) -> &[usize] {
        self.source.shape()
    }

    /// The element type of the output.
    pub fn dtype(&self) -> DType {
        self.destination.source
    }

    /// Runs the copy. Each slice has its side's element type, or is `u8` for plain bytes. It is an
    /// error if one is too short.
    pub fn run<S: Element, D: Element>(&self, source: &[S], destination: &mut [D]) -> Result<()> {
        let (from, to) = (Memory::of(source), Memory::of_mut(destination));
        check_buffer::<S>(&self.source, from)?;
        check_buffer::<D>(&self.destination, to)?;
        let buffers = Buffers { source: from.start, second: std::ptr::null(), target: to.start };
        // SAFETY: both layouts are valid for their slices, which are borrowed whole and so do not
        // overlap. The output's bytes are valid for `D`: it is the plan's type, or `u8`.
        unsafe { cpu::run(&self.schedule, buffers, None) };
        Ok(())
    }

    /// Copies one window of the output, given as a range on each axis, to a destination of the
    /// window's shape. With [`ViewMut::split_at`](crate::ViewMut::split_at), this lets your own
    /// scheduler share out the work. It is an error if the window reaches outside the output.
    ///
    /// The window gets tiles of its own, which takes about a microsecond and may allocate.
    pub fn run_window<S: Element>(
        &self,
        source: &[S],
        window: &[Range<usize>],
        destination: &mut impl Destination,
    ) -> Result<()> {
        check_buffer::<S>(&self.source, Memory::of(source))?;
        let key: smallvec::SmallVec<[Index; 6]> = window.iter().cloned().map(Index::from).collect();
        let part = DynView::bind(Memory::of(source), self.source.clone().index(key)?)?;
        transfer::copy(part.operand(), destination.operand_mut())
    }
}

fn check_buffer<T: Element>(chain: &Chain, memory: Memory) -> Result<()> {
    if T::DTYPE != DType::U8 {
        check_dtype(chain.source, T::DTYPE)?;
    }
    memory.check(chain)
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} to {}, shape {:?}", self.source.source, self.dtype(), self.shape())?;
        self.schedule.fmt(f)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
