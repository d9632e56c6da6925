//! A read-only view of device memory.

use std::fmt;
use std::marker::PhantomData;

use super::plan::{Bound, DeviceJob, Effect};
use super::{DeviceArray, DeviceViewMut, Stream, transfer};
use crate::Chain;
use crate::internal::{check_dtype, check_shape};
use crate::view::element_steps::element_steps;
use crate::view::forward::accessors;
use crate::view::steps::prelude::*;

/// A [`Chain`] bound to a GPU's memory, and to the stream in whose order that memory is valid.
///
/// Work runs on the destination's stream. If the source has another, each waits for the other, so
/// the result is as if there were one. A source may overlap its destination, and is then read
/// first.
#[derive(Clone)]
pub struct DeviceView<'a> {
    pub(super) bound: Bound,
    pub(super) stream: Stream,
    pub(super) borrow: PhantomData<&'a [u8]>,
}

/// How the kernel of a [`zip`](DeviceView::zip) learns its lengths and strides.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Sizes {
    /// At its launch, so that one kernel serves many shapes.
    #[default]
    Arguments,
    /// As it is compiled, which folds the index arithmetic. Each new shape is compiled anew.
    Constants,
}

impl DeviceView<'_> {
    /// Binds a chain to device memory that restride does not own, with the chain's byte 0 at
    /// `origin`. The chain may reach below it. Kernels may read, and ignore, the bytes between the
    /// elements, and those from the multiple of 16 before the first.
    ///
    /// # Safety
    ///
    /// All of [`Chain::byte_range`] must be memory of one allocation that the stream's device can
    /// read. It must stay so, and nothing may write the elements out of the stream's order, until
    /// the stream has done the work that this view gives it.
    ///
    /// # Examples
    ///
    /// ```no_run
    /// use restride::cuda::{DeviceView, DeviceViewMut, Stream};
    /// use restride::{Chain, DType, Order};
    ///
    /// # let (cuda_stream, pixels, planes) = (0, 0, 0);
    /// let from = Chain::new(DType::U8, [480, 640, 3], Order::C)?;
    /// let to = Chain::new(DType::F32, [3, 480, 640], Order::C)?;
    /// // SAFETY: the caller's stream and its two allocations of these sizes outlive the copy.
    /// unsafe {
    ///     let stream = Stream::from_raw(0, cuda_stream)?;
    ///     let image = DeviceView::from_raw(pixels, from, &stream).permute([2, 0, 1])?;
    ///     DeviceViewMut::from_raw(planes, to, &stream)?.assign(&image)?;
    /// }
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub unsafe fn from_raw(origin: u64, mut chain: Chain, stream: &Stream) -> Self {
        let reach = chain.byte_range();
        chain.layout.rebase(reach.start);
        let [start, end] = [reach.start, reach.end].map(|at| origin.wrapping_add_signed(at as i64));
        Self {
            bound: Bound { chain, memory: start..end },
            stream: stream.clone(),
            borrow: PhantomData,
        }
    }

    /// The steps so far, without the memory.
    pub fn chain(&self) -> &Chain {
        &self.bound.chain
    }

    /// The stream in whose order its memory is valid.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    accessors!();

    /// A new row-major array of the elements, on this view's stream.
    pub fn to_array(&self) -> Result<DeviceArray> {
        // SAFETY: a view's memory is valid on its stream.
        unsafe { transfer::packed(&self.bound, &self.stream) }
    }

    /// Copies the elements to a destination of the same shape and type, in one pass.
    pub fn copy_into(&self, destination: &mut DeviceViewMut<'_>) -> Result<()> {
        check_shape(self.shape(), destination.shape())?;
        check_dtype(self.dtype(), destination.dtype())?;
        // SAFETY: the destination is writable.
        unsafe { transfer::write(self, &destination.0, Effect::Copy, Ok) }
    }

    /// Runs an expression of CUDA C, such as `dst = fmaxf(dst, 2 * src)`, at every coordinate of
    /// two views of one shape. Where the destination repeats a position, it runs in row-major
    /// order.
    ///
    /// `src` and `dst` have the C types of the elements, except that 16-bit floats are `float`,
    /// and complex numbers have `re`, `im`, `+`, `-` and `*`. If the expression does not compile,
    /// the error has the compiler's words.
    ///
    /// # Safety
    ///
    /// The expression is code that runs on the GPU, and must have no undefined behaviour.
    ///
    /// # Examples
    ///
    /// ```no_run
    /// use restride::DType;
    /// use restride::cuda::{DeviceArray, Sizes, Stream};
    ///
    /// let stream = Stream::new(0)?;
    /// let a = DeviceArray::zeros(DType::F16, [300, 200], &stream)?;
    /// let mut b = DeviceArray::zeros(DType::F32, [200, 300], &stream)?;
    /// // SAFETY: the expression is plain arithmetic.
    /// unsafe { a.view().transpose().zip(&mut b.view_mut(), "dst += 2 * src", Sizes::Arguments) }?;
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub unsafe fn zip(
        &self,
        destination: &mut DeviceViewMut<'_>,
        expression: &str,
        sizes: Sizes,
    ) -> Result<()> {
        if let Some(dtype) =
            [self.dtype(), destination.dtype()].into_iter().find(|dtype| !dtype.takes_results())
        {
            return Err(Error::UnsupportedType { operation: "an expression", dtype });
        }
        let native = |chain: Chain| chain.cast(self.dtype().native());
        // SAFETY: the destination is writable, and the caller vouches for the expression.
        unsafe {
            transfer::write(self, &destination.0, Effect::Expression(expression, sizes), native)
        }
    }

    /// The kernels that [`to_array`](Self::to_array) would launch. The text is for people, and may
    /// change.
    pub fn explain(&self) -> Result<String> {
        let chain = Chain::new(self.dtype(), self.shape(), Order::C)?;
        let to = Bound { memory: 0..chain.byte_range().end as u64, chain };
        let job = DeviceJob::new(&self.bound, &to, Effect::Copy).map(|job| job.to_string());
        let (source, shape) = (self.chain().source, self.shape());
        Ok(format!("{source} to {}, shape {shape:?}\n{}", self.dtype(), job.unwrap_or_default()))
    }

    selecting_steps!();
    repeating_steps!();
    element_steps!();

    fn with_chain(mut self, change: impl FnOnce(Chain) -> Result<Chain>) -> Result<Self> {
        self.bound.chain = change(self.bound.chain)?;
        Ok(self)
    }

    pub(super) fn edit(mut self, change: impl FnOnce(&mut Chain) -> Result<()>) -> Result<Self> {
        change(&mut self.bound.chain)?;
        Ok(self)
    }

    pub(super) fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{name}({}, shape {:?}, {:?})", self.dtype(), self.shape(), self.stream)
    }
}

impl fmt::Debug for DeviceView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe("DeviceView", f)
    }
}
