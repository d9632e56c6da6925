//! Sums, extremes and means on the device, in rounds of `reduce.cu`.

use super::launch::launch;
use super::plan::{Bound, DeviceJob, Effect, FAN, Family};
use super::program::Program;
use super::runtime::Buffer;
use super::{DeviceArray, DeviceView, DeviceViewMut, Sizes};
use crate::internal::{check_dtype, check_shape};
use crate::layout::Dims;
use crate::view::reduce::Axes;
use crate::view::reduce::order::Sorted;
use crate::{Chain, Complex, DType, Integer, Order, Reduction, Result, View};

/// The threads of a warp, whose loads the hardware joins.
const WARP: usize = 32;

impl DeviceView<'_> {
    /// Reduces `axes`, by the rules of [`DynView::reduce_into`](crate::DynView::reduce_into). Floats add in
    /// a fixed order, which is not the CPU's.
    ///
    /// ```no_run
    /// use restride::cuda::{DeviceArray, Stream};
    /// use restride::{DType, Reduction};
    ///
    /// let stream = Stream::new(0)?;
    /// let frames = DeviceArray::zeros(DType::U8, [100, 48, 64], &stream)?;
    /// let mut mean = DeviceArray::zeros(DType::F64, [48, 64], &stream)?;
    /// frames.view().reduce_into(Reduction::Mean, [0], &mut mean.view_mut())?;
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn reduce_into(
        &self,
        reduction: Reduction,
        axes: impl IntoIterator<Item: Integer>,
        destination: &mut DeviceViewMut<'_>,
    ) -> Result<()> {
        let (axes, dtype) =
            (Axes::new(self.chain(), reduction, axes)?, reduction.dtype(self.dtype())?);
        check_shape(&axes.shape, destination.shape())?;
        check_dtype(dtype, destination.dtype())?;
        if self.size() == 0 {
            let part = if reduction == Reduction::Mean { f64::NAN } else { 0.0 };
            let (both, stream) = (Complex::new(part, part), destination.stream());
            let nothing = match dtype.is_complex() {
                true => DeviceArray::from_host(&View::scalar(&both), stream),
                false => DeviceArray::from_host(&View::scalar(&part), stream),
            };
            return destination.assign(&nothing?.view());
        }

        let Sorted { source, groups, results } = Sorted::new(self.chain(), &axes, dtype.widened())?;
        let mut kept_first: Dims<usize> = (0..groups.len()).collect();
        kept_first.sort_by_key(|&group| groups[group].reduced);
        let rows = source.reshape(groups.iter().map(|group| group.len))?.permute(kept_first)?;
        let rows = rows.reshape([results.size(), axes.count])?.cast(dtype.widened())?;
        let rounds = Rounds {
            reduction,
            count: axes.count,
            is_along: groups.last().is_some_and(|it| it.reduced),
        };
        let bound = Bound { chain: rows, memory: self.bound.memory.clone() };
        let mut partials = rounds.run(&DeviceView { bound, ..self.clone() })?;
        while partials.shape()[1] > 1 {
            partials = rounds.run(&partials.view())?;
        }
        partials.chain = results;
        destination.assign(&partials.view())
    }
}

pub(super) struct Rounds {
    pub reduction: Reduction,
    /// How many elements go into each result.
    pub count: usize,
    /// Whether neighbours in memory lie along a row.
    pub is_along: bool,
}

impl Rounds {
    /// Shortens each row of a matrix.
    fn run(&self, rows: &DeviceView<'_>) -> Result<DeviceArray> {
        rows.bound.validate()?;
        let shape = [rows.shape()[0], self.spread(rows.shape()[1]).1];
        let chain =
            Chain::new(rows.dtype(), shape, if self.is_along { Order::C } else { Order::F })?;
        let buffer = Buffer::new(chain.byte_range().len(), &rows.stream)?;
        // SAFETY: the view's memory is valid on its stream, and the buffer has room for every result.
        unsafe { launch(&self.program(&rows.bound, buffer.address)?, &rows.stream) }?;
        Ok(DeviceArray { buffer, chain })
    }

    /// How many threads read a row side by side, and how many results it leaves.
    fn spread(&self, length: usize) -> (usize, usize) {
        let lanes = if self.is_along { length.div_ceil(FAN).min(WARP) } else { 1 };
        (lanes, length / (FAN * lanes) * lanes + (length % (FAN * lanes)).min(lanes))
    }

    /// The round that packs its results at this address.
    pub fn program(&self, from: &Bound, results: u64) -> Result<Program> {
        let (dtype, &[rows, length]) = (from.chain.dtype(), from.chain.shape()) else {
            unreachable!("it is a matrix")
        };
        let effect = match self.reduction {
            Reduction::Sum | Reduction::Mean => Effect::Add,
            Reduction::Min => Effect::Expression("dst = least(dst, src)", Sizes::Arguments),
            Reduction::Max => Effect::Expression("dst = greatest(dst, src)", Sizes::Arguments),
        };
        let chain = Chain::strided(dtype, [rows, length], [0, 0], 0)?;
        let to = Bound { chain, memory: results..results + dtype.size() as u64 };
        let job = DeviceJob::new(from, &to, effect).expect("it has elements");
        let (lanes, partials) = self.spread(length);
        let divided = dtype.part().or(Some(dtype)).filter(|_| self.reduction == Reduction::Mean);
        let family =
            Family::Reduce { threads: rows * partials, part: divided.map_or(0, DType::size) };
        let divisor = if partials == 1 { self.count as f64 } else { 1.0 };
        let [rows, length, lanes, partials] =
            [rows, length, lanes * usize::from(self.is_along), partials].map(|n| n as u64);
        Ok(Program::of_pass(
            &job,
            &job.pass_in_order(family),
            &[rows, length, lanes, partials, divisor.to_bits()],
        ))
    }
}
