//! Reduces a view of a file in slabs, so that it may be larger than memory.
//!
//! The view is halved until a part fits. Halves of a reduced axis are combined afterwards, which
//! keeps sums pairwise. Until the end, the results have every axis of the view.

use numpy::prelude::*;
use pyo3::prelude::*;
use restride::{Chain, DType, Order, Reduction};

use super::View;
use crate::backing::Backing;
use crate::error::{OrRaise, file_exception};
use crate::history::History;
use crate::ndarray::{self, Array};
use crate::{call, dtype};

/// The bytes that are read at a time: enough to keep requests long and every core busy.
const SLAB: usize = 32 << 20;

impl View {
    pub(super) fn fits_a_slab(&self) -> bool {
        self.chain.size() <= SLAB / self.chain.dtype().size().max(1)
    }

    /// The results in at least their final precision, with each reduced axis of length one.
    pub(super) fn reduce_in_slabs<'py>(
        &self,
        py: Python<'py>,
        reduction: Reduction,
        axes: &[usize],
    ) -> PyResult<Array<'py>> {
        let result = reduction.dtype(self.chain.dtype()).or_raise()?;
        let element = if [DType::F16, DType::BF16].contains(&result) { DType::F32 } else { result };
        let each = if reduction == Reduction::Mean { Reduction::Sum } else { reduction };
        let shape = self.reduced_shape(axes, Some(1));
        let results = ndarray::empty(&dtype::of_number(py, element)?, &shape, Order::C)?;
        let reduce = || self.reduce_halves(each, axes, &results);
        match &self.backing {
            Backing::File(file) => {
                file.whole.stored().while_unchanged(reduce).map_err(file_exception)??
            }
            _ => reduce()?,
        }
        if reduction == Reduction::Mean {
            call!(py, "restride._slabs", "divide", &results, self.chain.size() / results.len())?;
        }
        Ok(results)
    }

    fn reduce_halves(&self, reduction: Reduction, axes: &[usize], to: &Array<'_>) -> PyResult<()> {
        let py = to.py();
        if self.fits_a_slab() {
            let slab = self.on_host(py)?.cast(&to.dtype())?;
            slab.reduce_to(py, reduction, axes, &Self::of_array(to)?)?;
            return py.check_signals();
        }
        let (axis, halves) = halves(&self.chain).or_raise()?;
        let cut = halves[0].shape()[axis];
        let [first, second] = halves.map(|half| self.with(py, History::EMPTY, half));
        if !axes.contains(&axis) {
            let parts = call!(py, "numpy", "split", to, [cut], axis)?;
            first.reduce_halves(reduction, axes, parts.get_item(0)?.cast()?)?;
            return second.reduce_halves(reduction, axes, parts.get_item(1)?.cast()?);
        }
        first.reduce_halves(reduction, axes, to)?;
        let other = ndarray::empty(&to.dtype(), to.shape(), Order::C)?;
        second.reduce_halves(reduction, axes, &other)?;
        let ufunc = match reduction {
            Reduction::Min => "minimum",
            Reduction::Max => "maximum",
            _ => "add",
        };
        call!(py, "restride._slabs", "combine", ufunc, to, other).map(drop)
    }
}

/// Cuts the axis whose halves span the fewest bytes of the file, so that reads stay long. Where
/// tables hide that, it is the first axis that can be cut.
fn halves(chain: &Chain) -> restride::Result<(usize, [Chain; 2])> {
    let cut = |(axis, &len): (usize, &usize)| {
        let part = |range| chain.clone().take(range, axis);
        Ok((axis, [part(0..len / 2)?, part(len / 2..len)?]))
    };
    let long = chain.shape().iter().enumerate().filter(|&(_, &len)| len > 1);
    let cuts: Vec<_> = long.map(cut).collect::<restride::Result<_>>()?;
    let span = |halves: &[Chain; 2]| halves[0].byte_range().len() + halves[1].byte_range().len();
    let best = cuts.into_iter().min_by_key(|(_, halves)| span(halves));
    Ok(best.expect("more numbers than fit a slab have an axis of two or more"))
}
