//! The steps that rearrange axes, under NumPy's names and signatures.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use restride::{Chain, Order, Step};

use super::View;
use super::dims::{Axes, Axis};
use crate::args::{self, Ints};
use crate::error::exception;

impl View {
    fn reshaped(&self, py: Python<'_>, shape: Vec<isize>, order: &str) -> PyResult<Self> {
        if order.eq_ignore_ascii_case("K") {
            return Err(PyValueError::new_err("order K is not allowed for a reshape"));
        }
        self.step(py, Step::Reshape { shape, order: self.order(order)? })
    }

    /// `A` and `K` ask for the order that the view already has, and get C if it has neither.
    #[inline]
    pub(super) fn order(&self, order: &str) -> PyResult<Order> {
        match order {
            "C" | "c" => Ok(Order::C),
            "F" | "f" => Ok(Order::F),
            "A" | "a" | "K" | "k" => {
                let fortran = self.is_packed(Order::F) && !self.is_packed(Order::C);
                Ok(if fortran { Order::F } else { Order::C })
            }
            _ => Err(PyValueError::new_err(format!("order must be C, F, A or K, not {order:?}"))),
        }
    }

    /// Whether the elements already follow each other without gaps, in this order.
    pub(super) fn is_packed(&self, order: Order) -> bool {
        let strides = |chain: &Chain| chain.strides().map(|(_, strides)| strides);
        let packed = Chain::new(self.any.dtype(), self.any.shape(), order);
        self.any.backing().is_some() && packed.is_ok_and(|it| strides(&it) == strides(self.chain()))
    }
}

#[pymethods]
impl View {
    /// The view with its axes in reverse order.
    #[getter(T)]
    fn reversed(&self, py: Python<'_>) -> PyResult<Self> {
        let any = (*self.any).clone().transpose();
        let names = self.names_after(|| Step::Transpose(None), any.shape());
        Ok(self.with(py, (self.history.then_reversed(), names), any))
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
        // This is the path of a tiny copy, on which a list of names would show.
        let numbers = self.names.is_none().then(|| Ints::spread(axes));
        let axes = match numbers {
            Some(Ok(numbers)) => numbers,
            Some(Err(error)) => {
                return Axes::spread(axes).and_then(|it| self.axes(it)).and(Err(error));
            }
            None => self.axes(Axes::spread(axes)?)?,
        };
        match (*self.any).clone().permute(&*axes) {
            Ok(any) => {
                let names = self.names_after(|| Step::Transpose(Some(axes.to_vec())), any.shape());
                Ok(self.with(py, (self.history.then_permuted(&axes), names), any))
            }
            // Where an axis is out of range, that is the error that NumPy reports.
            Err(error) => Err(axes.axes(self.any.rank()).err().unwrap_or_else(|| exception(error))),
        }
    }

    /// Exchange two axes.
    #[pyo3(signature = (axis1, axis2))]
    fn swapaxes(&self, py: Python<'_>, axis1: Axis, axis2: Axis) -> PyResult<Self> {
        self.step(py, Step::SwapAxes(self.axis(axis1)?, self.axis(axis2)?))
    }

    /// Move an axis, or several, to new positions. The others keep their order.
    ///
    /// >>> rs.view(np.empty((2, 3, 4))).moveaxis(-1, 0).shape
    /// (4, 2, 3)
    fn moveaxis(&self, py: Python<'_>, source: Axes, destination: Axes) -> PyResult<Self> {
        self.step(
            py,
            Step::MoveAxis {
                from: self.axes(source)?.to_vec(),
                to: self.axes(destination)?.to_vec(),
            },
        )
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
        self.reshaped(py, Ints::spread(shape)?.to_vec(), order)
    }

    /// Give the elements one axis. Unlike NumPy's, this never copies.
    #[pyo3(signature = (order = "C"))]
    fn ravel(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = args::order_name)] order: &str,
    ) -> PyResult<Self> {
        self.reshaped(py, vec![-1], if order.eq_ignore_ascii_case("K") { "A" } else { order })
    }

    /// Add axes of length one, at these places in the result.
    fn expand_dims(&self, py: Python<'_>, axis: Ints) -> PyResult<Self> {
        self.step(py, Step::ExpandDims(axis.to_vec()))
    }

    /// Remove axes of length one: those named, or all of them.
    #[pyo3(signature = (axis = None))]
    fn squeeze(&self, py: Python<'_>, axis: Option<Axes>) -> PyResult<Self> {
        self.step(py, Step::Squeeze(self.axes_if(axis)?))
    }

    /// Reverse the positions along an axis, several, or all of them.
    ///
    /// >>> rs.view(np.arange(6).reshape(2, 3)).flip(1).copy()
    /// array([[2, 1, 0],
    ///        [5, 4, 3]])
    #[pyo3(signature = (axis = None))]
    fn flip(&self, py: Python<'_>, axis: Option<Axes>) -> PyResult<Self> {
        self.step(py, Step::Flip(self.axes_if(axis)?))
    }

    /// Rotate by `k` quarter turns, from the first of two axes towards the second.
    ///
    /// >>> rs.view(np.array([[1, 2], [3, 4]])).rot90().copy()
    /// array([[2, 4],
    ///        [1, 3]])
    #[pyo3(signature = (k = 1, axes = None), text_signature = "($self, k=1, axes=(0, 1))")]
    fn rot90(&self, py: Python<'_>, k: isize, axes: Option<Axes>) -> PyResult<Self> {
        let axes = self.axes_if(axes)?.map_or(Ok([0, 1]), TryInto::try_into);
        let axes = axes.map_err(|_| PyValueError::new_err("rot90 needs two axes"))?;
        self.step(py, Step::Rot90 { turns: k, axes })
    }

    /// Move the zero frequency of a Fourier transform to the middle of these axes, or of all.
    ///
    /// >>> rs.view(np.array([0, 1, 2, -2, -1])).fftshift().copy()
    /// array([-2, -1,  0,  1,  2])
    #[pyo3(signature = (axes = None))]
    fn fftshift(&self, py: Python<'_>, axes: Option<Axes>) -> PyResult<Self> {
        self.step(py, Step::FftShift(self.axes_if(axes)?))
    }

    /// Undo `fftshift`.
    #[pyo3(signature = (axes = None))]
    fn ifftshift(&self, py: Python<'_>, axes: Option<Axes>) -> PyResult<Self> {
        self.step(py, Step::IfftShift(self.axes_if(axes)?))
    }

    /// Move the elements `shift` positions along an axis. Those that fall off come round.
    ///
    /// Both arguments may be sequences. With no axis, the elements roll in row-major order.
    ///
    /// >>> rs.view(np.arange(5)).roll(2).copy()
    /// array([3, 4, 0, 1, 2])
    #[pyo3(signature = (shift, axis = None))]
    fn roll(&self, py: Python<'_>, shift: Ints, axis: Option<Axes>) -> PyResult<Self> {
        self.step(py, Step::Roll { shifts: shift.to_vec(), axes: self.axes_if(axis)? })
    }

    /// Repeat axes of length one, and add axes in front, to reach `shape`.
    fn broadcast_to(&self, py: Python<'_>, shape: Ints) -> PyResult<Self> {
        self.step(py, Step::Broadcast(shape.lengths("a length")?))
    }

    /// Replace two axes by their diagonal, as a last axis. Unlike NumPy's, it can be written to.
    ///
    /// >>> rs.view(np.arange(9).reshape(3, 3)).diagonal(1).copy()
    /// array([1, 5])
    #[pyo3(signature = (offset = 0, axis1 = Axis::At(0), axis2 = Axis::At(1)), text_signature = "($self, offset=0, axis1=0, axis2=1)")]
    fn diagonal(&self, py: Python<'_>, offset: isize, axis1: Axis, axis2: Axis) -> PyResult<Self> {
        self.step(py, Step::Diagonal { offset, axes: [self.axis(axis1)?, self.axis(axis2)?] })
    }

    /// Slide a window along an axis, `step` positions at a time. That axis counts the windows, and a
    /// new last one runs through each.
    ///
    /// Each argument may be a tuple, for several axes, which are by default the last ones. Windows that
    /// do not overlap are writable, and `add` through any is overlap-add.
    ///
    /// >>> rs.view(np.arange(5)).windows(3, step=2).copy()
    /// array([[0, 1, 2],
    ///        [2, 3, 4]])
    #[pyo3(signature = (size, axis = None, *, step = None), text_signature = "($self, size, axis=-1, *, step=1)")]
    fn windows(
        &self,
        py: Python<'_>,
        size: Ints,
        axis: Option<Axes>,
        step: Option<Ints>,
    ) -> PyResult<Self> {
        let sizes = size.lengths("the window's size")?;
        let axes = self.axes_if(axis)?.unwrap_or_else(|| (-(sizes.len() as isize)..0).collect());
        let steps = step.map_or(Ok(vec![1]), |step| step.lengths("the windows' step"))?;
        self.step(py, Step::Windows { sizes, axes, steps })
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
        let size = |(name, len): (Bound<'_, PyAny>, Bound<'_, PyAny>)| {
            let name: String = name.extract()?;
            args::length(len.extract()?, &name).map(|len| (name, len))
        };
        let sizes = sizes.into_iter().flatten().map(size).collect::<PyResult<_>>()?;
        self.step(py, Step::Rearrange { pattern: pattern.to_owned(), sizes })
    }

    /// Reorder an axis for a mixed-radix FFT, with no table.
    ///
    /// It gathers by `arange(n).reshape(radices).T.ravel()`, so all radices 2 is bit reversal.
    ///
    /// >>> rs.view(np.arange(8)).digit_reverse([2, 2, 2]).copy()
    /// array([0, 4, 2, 6, 1, 5, 3, 7])
    #[pyo3(signature = (radices, axis = Axis::At(-1)), text_signature = "($self, radices, axis=-1)")]
    fn digit_reverse(&self, py: Python<'_>, radices: Ints, axis: Axis) -> PyResult<Self> {
        self.step(
            py,
            Step::DigitReverse { radices: radices.lengths("a radix")?, axis: self.axis(axis)? },
        )
    }
}
