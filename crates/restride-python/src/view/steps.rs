//! The steps that rearrange axes, under NumPy's names and signatures.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use restride::{Chain, Order};

use super::View;
use crate::args::{self, Dims, Ints};
use crate::error::exception;
use crate::step::{Arg, Step};

#[pymethods]
impl View {
    /// The view with its axes in reverse order.
    #[getter(T)]
    fn reversed(&self, py: Python<'_>) -> PyResult<Self> {
        Ok(self.with(py, self.history.then_reversed(py)?, self.chain().clone().transpose()))
    }

    /// Reorder the axes: axis `k` of the result is axis `axes[k]`. By default, reverse them.
    ///
    /// >>> rs.view(np.empty((2, 3, 4))).transpose(2, 0, 1).shape
    /// (4, 2, 3)
    #[pyo3(signature = (*axes))]
    fn transpose(&self, py: Python<'_>, axes: &Bound<'_, PyTuple>) -> PyResult<Self> {
        if axes.is_empty() || (axes.len() == 1 && axes.get_borrowed_item(0)?.is_none()) {
            return self.reversed(py);
        }
        let axes = Ints::spread(axes)?;
        match self.chain().clone().permute(&*axes) {
            Ok(chain) => Ok(self.with(py, self.history.then_permuted(py, &axes)?, chain)),
            // Where an axis is out of range, that is the error that NumPy reports.
            Err(error) => {
                Err(axes.axes(self.chain.rank()).err().unwrap_or_else(|| exception(error)))
            }
        }
    }

    /// Exchange two axes.
    #[pyo3(signature = (axis1, axis2))]
    fn swapaxes(&self, py: Python<'_>, axis1: isize, axis2: isize) -> PyResult<Self> {
        let step = Step::Call("swapaxes", &[Arg::Int(axis1), Arg::Int(axis2)]);
        self.step(py, step, |chain| chain.swap_axes(axis1, axis2))
    }

    /// Move an axis, or several, to new positions. The others keep their order.
    ///
    /// >>> rs.view(np.empty((2, 3, 4))).moveaxis(-1, 0).shape
    /// (4, 2, 3)
    fn moveaxis(&self, py: Python<'_>, source: Ints, destination: Ints) -> PyResult<Self> {
        let rank = self.chain.rank();
        let (from, to) = (source.axes(rank)?, destination.axes(rank)?);
        if from.len() != to.len() {
            return Err(PyValueError::new_err("source and destination must name as many axes"));
        }
        let mut others = (0..rank).filter(|axis| !from.contains(axis));
        let moved = |place| to.iter().position(|&to| to == place).map(|which| from[which]);
        let axes = (0..rank).filter_map(|place| moved(place).or_else(|| others.next()));
        let step = Step::Call("moveaxis", &[Arg::Ints(&source), Arg::Ints(&destination)]);
        self.step(py, step, |chain| chain.permute(axes))
    }

    /// Give the elements another shape, in which one length may be -1.
    ///
    /// Unlike NumPy's, this never copies, whatever steps came before.
    ///
    /// >>> rs.view(np.arange(6)).reshape(2, 3).T.reshape(-1).copy()
    /// array([0, 3, 1, 4, 2, 5])
    #[pyo3(signature = (*shape, order = "C"))]
    fn reshape(
        &self,
        py: Python<'_>,
        shape: &Bound<'_, PyTuple>,
        #[pyo3(from_py_with = args::order_name)] order: &str,
    ) -> PyResult<Self> {
        if shape.is_empty() {
            return Err(PyTypeError::new_err("reshape needs a shape"));
        }
        if order.eq_ignore_ascii_case("K") {
            return Err(PyValueError::new_err("order K is not allowed for a reshape"));
        }
        let (shape, order) = (Ints::spread(shape)?, args::order(order, &self.chain)?);
        let args = [Arg::Spread(&shape), Arg::Keyword("order", &Arg::Text("F"))];
        let step = Step::Call("reshape", &args[..1 + usize::from(order == Order::F)]);
        self.step(py, step, |chain| chain.reshape_in(&*shape, order))
    }

    /// Remove axes of length one: those named, or all of them.
    #[pyo3(signature = (axis = None))]
    fn squeeze(&self, py: Python<'_>, axis: Option<Ints>) -> PyResult<Self> {
        let shape = self.chain.shape();
        let mut axes = args::axes_or_all(axis.as_ref(), shape.len())?;
        axes.retain(|&mut each| axis.is_some() || shape[each] == 1);
        axes.sort_unstable();
        let step = Step::Call("squeeze", &[Arg::Lengths(&axes)]);
        self.step(py, step, |chain| axes.iter().rev().try_fold(chain, Chain::squeeze))
    }

    /// Reverse the positions along an axis, several, or all of them.
    ///
    /// >>> rs.view(np.arange(6).reshape(2, 3)).flip(1).copy()
    /// array([[2, 1, 0],
    ///        [5, 4, 3]])
    #[pyo3(signature = (axis = None))]
    fn flip(&self, py: Python<'_>, axis: Option<Ints>) -> PyResult<Self> {
        let axes = args::axes_or_all(axis.as_ref(), self.chain.rank())?;
        let step = Step::Call("flip", &[Arg::Lengths(&axes)]);
        self.step(py, step, |chain| axes.iter().try_fold(chain, Chain::flip))
    }

    /// Move the elements `shift` positions along an axis. Those that fall off come round.
    ///
    /// Both arguments may be sequences. With no axis, the elements roll in row-major order.
    ///
    /// >>> rs.view(np.arange(5)).roll(2).copy()
    /// array([3, 4, 0, 1, 2])
    #[pyo3(signature = (shift, axis = None))]
    fn roll(&self, py: Python<'_>, shift: Ints, axis: Option<Ints>) -> PyResult<Self> {
        let Some(axes) = axis else {
            let total: i128 = shift.iter().map(|&shift| shift as i128).sum();
            return self.step(py, Step::Call("roll", &[Arg::Ints(&shift)]), |chain| {
                chain.reshape([-1])?.roll(total, 0)?.reshape(self.chain.shape())
            });
        };
        let count = if shift.len() == 1 { axes.len() } else { shift.len() };
        if axes.len() != count && axes.len() != 1 {
            return Err(PyValueError::new_err("shift and axis do not broadcast together"));
        }
        let mut rolls = shift.iter().cycle().zip(axes.iter().cycle()).take(count);
        let step = Step::Call("roll", &[Arg::Ints(&shift), Arg::Ints(&axes)]);
        self.step(py, step, |chain| {
            rolls.try_fold(chain, |chain, (shift, axis)| chain.roll(shift, axis))
        })
    }

    /// Repeat axes of length one, and add axes in front, to reach `shape`.
    fn broadcast_to(&self, py: Python<'_>, shape: Ints) -> PyResult<Self> {
        let shape = shape.lengths("a length")?;
        let step = Step::Call("broadcast_to", &[Arg::Lengths(&shape)]);
        self.step(py, step, |chain| chain.broadcast(&shape))
    }

    /// Replace two axes by their diagonal, as a last axis. Unlike NumPy's, it can be written to.
    ///
    /// >>> rs.view(np.arange(9).reshape(3, 3)).diagonal(1).copy()
    /// array([1, 5])
    #[pyo3(signature = (offset = 0, axis1 = 0, axis2 = 1))]
    fn diagonal(
        &self,
        py: Python<'_>,
        offset: isize,
        axis1: isize,
        axis2: isize,
    ) -> PyResult<Self> {
        let step = Step::Call("diagonal", &[Arg::Int(offset), Arg::Int(axis1), Arg::Int(axis2)]);
        self.step(py, step, |chain| chain.diagonal(offset, axis1, axis2))
    }

    /// Slide a window along an axis. That axis counts the windows, and a new last one runs
    /// through each.
    ///
    /// >>> rs.view(np.arange(4)).windows(3).copy()
    /// array([[0, 1, 2],
    ///        [1, 2, 3]])
    #[pyo3(signature = (size, axis = -1), text_signature = "($self, size, axis=-1)")]
    fn windows(&self, py: Python<'_>, size: isize, axis: isize) -> PyResult<Self> {
        let step = Step::Call("windows", &[Arg::Int(size), Arg::Int(axis)]);
        let size = args::length(size, "the window's size")?;
        self.step(py, step, |chain| chain.windows(size, axis))
    }

    /// Split, reorder and merge axes by an einops pattern. Keywords give the lengths that it
    /// leaves open.
    ///
    /// >>> rs.view(np.empty((8, 4, 6, 3))).rearrange("b (h p) w c -> b h w (p c)", p=2).shape
    /// (8, 2, 6, 6)
    #[pyo3(signature = (pattern, /, **sizes))]
    fn rearrange(
        &self,
        py: Python<'_>,
        pattern: &str,
        sizes: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let given: Dims<_> = sizes.into_iter().flatten().collect();
        let mut sizes = Dims::new();
        for (name, len) in &given {
            let name: &str = name.extract()?;
            sizes.push((name, args::length(len.extract()?, name)?));
        }
        let lengths: Dims<_> = sizes.iter().map(|&(_, len)| Arg::Int(len as isize)).collect();
        let keywords = sizes.iter().zip(&lengths).map(|(&(name, _), len)| Arg::Keyword(name, len));
        let args: Dims<_> = std::iter::once(Arg::Text(pattern)).chain(keywords).collect();
        let step = Step::Call("rearrange", &args);
        self.step(py, step, |chain| chain.rearrange(pattern, &sizes))
    }

    /// Reorder an axis for a mixed-radix FFT, with no table.
    ///
    /// It gathers by `arange(n).reshape(radices).T.ravel()`, so all radices 2 is bit reversal.
    ///
    /// >>> rs.view(np.arange(8)).digit_reverse([2, 2, 2]).copy()
    /// array([0, 4, 2, 6, 1, 5, 3, 7])
    #[pyo3(signature = (radices, axis = -1), text_signature = "($self, radices, axis=-1)")]
    fn digit_reverse(&self, py: Python<'_>, radices: Ints, axis: isize) -> PyResult<Self> {
        let radices = radices.lengths("a radix")?;
        let step = Step::Call("digit_reverse", &[Arg::Lengths(&radices), Arg::Int(axis)]);
        self.step(py, step, |chain| chain.digit_reverse(&radices, axis))
    }
}
