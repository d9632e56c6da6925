//! Copies between the host and a device.
//!
//! They go through pinned memory a piece at a time, so the host fills or empties one piece while another
//! is on its way, and neither side holds a second copy of the whole. Pieces follow the order of the
//! host's memory, which leaves any transposition to the GPU.

use super::plan::Bound;
use super::runtime::{Buffer, Download, PIECE};
use super::{DeviceArray, DeviceView, DeviceViewMut, Stream};
use crate::internal::{check_assignable, check_dtype, check_shape};
use crate::layout::Dims;
use crate::{AnyView, Chain, Destination, DynView, DynViewMut, Index, Order, Result};

impl DeviceViewMut<'_> {
    /// Copies the elements of any view that is not on this GPU, of the same shape and type. The source has
    /// been read when this returns, but the upload may still be running.
    ///
    /// ```no_run
    /// use restride::cuda::{DeviceArray, Stream};
    /// use restride::{DType, View};
    ///
    /// let weights = vec![0.5f32; 4096 * 1024];
    /// let shard = View::from_slice(&weights, [4096, 1024])?.take(..512, 1)?.transpose();
    /// let mut out = DeviceArray::zeros(DType::F32, [512, 4096], &Stream::new(0)?)?;
    /// out.view_mut().copy_from_host(shard)?;
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn copy_from_host<'s>(&mut self, source: impl Into<AnyView<'s>>) -> Result<()> {
        let source = source.into();
        check_copy(source.chain(), self.chain())?;
        self.stream().refuse_capture("a copy from the host")?;
        let order = order_of_pieces(source.chain(), self.chain());
        let (source, mut whole) = (source.permute(&order)?, self.view_mut().permute(&order)?);
        for_each_piece(source.chain(), &mut |key| {
            let (from, mut to) = (source.clone().index(key)?, whole.view_mut().index(key)?);
            let chain = Chain::new(from.dtype(), from.shape(), Order::C)?;
            let (len, stream) = (chain.byte_range().len(), to.stream());
            let fill =
                |bytes: &mut [u8]| from.copy_into(&mut DynViewMut::new(bytes, chain.clone())?);
            if let Some(address) = run_of(&to.0.bound) {
                // SAFETY: these bytes are the piece's elements, which are ours to write.
                return unsafe { stream.upload(address, len, fill) };
            }
            // SAFETY: these are the new buffer's bytes.
            let buffer = Buffer::filled(len, stream, |new| unsafe {
                stream.upload(new.address, len, fill)
            })?;
            DeviceArray { buffer, chain }.view().copy_into(&mut to)
        })
    }
}

impl DeviceView<'_> {
    /// Copies the elements to a destination on the host, of the same shape and type, and waits.
    pub fn copy_to_host(&self, destination: &mut impl Destination) -> Result<()> {
        let whole = DynViewMut::of(destination);
        check_copy(self.chain(), whole.chain())?;
        self.stream.refuse_capture("a copy to the host")?;
        let order = order_of_pieces(whole.chain(), whole.chain());
        let (source, mut whole) = (self.clone().permute(&order)?, whole.permute(&order)?);
        let mut land = |(download, key): (Download, Vec<Index>)| {
            let mut to = DynViewMut::of(&mut whole).index(key)?;
            DynView::new(download.bytes()?, Chain::new(to.dtype(), to.shape(), Order::C)?)?
                .copy_into(&mut to)
        };
        let mut on_its_way = None;
        for_each_piece(source.chain(), &mut |key| {
            let next = (download(&source.clone().index(key)?)?, key.to_vec());
            on_its_way.replace(next).map_or(Ok(()), &mut land)
        })?;
        on_its_way.map_or(Ok(()), land)
    }
}

impl DeviceArray {
    /// A copy of any view or array on the host. The source has been read when this returns, but the
    /// upload may still be running. A CUDA graph keeps the values that it had at the capture.
    pub fn from_host(source: &impl crate::Source, stream: &Stream) -> Result<Self> {
        let view = DynView::of(source);
        let chain = Chain::new(view.dtype(), view.shape(), Order::C)?;
        let buffer = Buffer::filled(chain.byte_range().len(), stream, |new| {
            // SAFETY: the chain covers the new buffer, which is of that stream.
            unsafe { DeviceViewMut::from_raw(new.address, chain.clone(), &new.stream) }?
                .copy_from_host(view)
        })?;
        Ok(Self { buffer, chain })
    }
}

fn check_copy(from: &Chain, to: &Chain) -> Result<()> {
    check_shape(from.shape(), to.shape())?;
    check_dtype(from.dtype(), to.dtype())?;
    check_assignable(to)
}

/// Starts to download the elements of a piece, in row-major order.
fn download(piece: &DeviceView<'_>) -> Result<Download> {
    let len = piece.size() * piece.dtype().size();
    if let Some(address) = run_of(&piece.bound) {
        // SAFETY: these bytes are the view's elements.
        return unsafe { piece.stream.download(address, len) };
    }
    let packed = piece.to_array()?;
    // SAFETY: these are the array's bytes, and it is freed in the stream's order.
    unsafe { piece.stream.download(packed.address(), len) }
}

/// The address of the elements, if they lie end to end in row-major order and need no work.
fn run_of(Bound { chain, memory }: &Bound) -> Option<u64> {
    let (offset, strides) = chain.strides()?;
    let (_, packed) = Chain::new(chain.dtype(), chain.shape(), Order::C).ok()?.strides()?;
    (strides == packed).then(|| memory.start.wrapping_add_signed(offset as i64))
}

/// The axes in the order of the host's memory. They stay as they are for a single piece, which then needs
/// no kernel, and where the last write to a position has to win.
fn order_of_pieces(host: &Chain, to: &Chain) -> Dims<usize> {
    let is_large = host.size().saturating_mul(host.dtype().size()) > PIECE;
    match is_large && to.layout.is_distinct_on_host() == Some(true) {
        true => host.layout.memory_order(),
        false => (0..host.rank()).collect(),
    }
}

/// Visits, in row-major order, the keys of boxes that each have a piece's bytes or one element.
fn for_each_piece(chain: &Chain, visit: &mut dyn FnMut(&[Index]) -> Result<()>) -> Result<()> {
    fn cut(
        shape: &[usize],
        most: usize,
        key: &mut Vec<Index>,
        visit: &mut dyn FnMut(&[Index]) -> Result<()>,
    ) -> Result<()> {
        let [len, inner @ ..] = shape else { return visit(key) };
        let step = (most / inner.iter().product::<usize>()).max(1);
        (0..*len).step_by(step).try_for_each(|start| {
            key.push((start..(*len).min(start + step)).into());
            let outcome = cut(inner, most, key, visit);
            key.pop();
            outcome
        })
    }

    match PIECE.checked_div(chain.dtype().size()) {
        Some(most) if chain.size() > 0 => cut(chain.shape(), most, &mut Vec::new(), visit),
        _ => Ok(()),
    }
}
