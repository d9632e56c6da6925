//! Device arrays as indices. They are copied and checked on the device, and stay there.

use std::sync::Arc;

use super::launch::launch;
use super::program::{Program, position_width};
use super::runtime::{Buffer, SharedBuffer};
use super::{DeviceArray, DeviceView, Stream};
use crate::index::Selector;
use crate::layout::{Mask, Table};
use crate::{DType, Error, Index, Result};

/// The phases of `mask.cu`.
#[derive(Clone, Copy)]
enum Phase {
    Pack,
    Sum,
    List,
}

/// This waits for the view's stream, since a step has to know an index's bounds or a mask's count.
/// Only those numbers come to the host, unless the index is then used on the CPU, or a step picks a
/// single entry of it. If fetching it fails, so does whatever needs its entries on the CPU.
impl From<&DeviceView<'_>> for Index {
    fn from(view: &DeviceView<'_>) -> Self {
        let kind = match view.dtype() {
            DType::BOOL => mask(view),
            dtype if dtype.is_integer() => list(view),
            dtype => Err(Error::IndexType { dtype }),
        };
        Self(kind.unwrap_or_else(|error| Selector::Failed(Box::new(error))))
    }
}

/// As for a [`DeviceView`].
impl From<&DeviceArray> for Index {
    fn from(array: &DeviceArray) -> Self {
        Self::from(&array.view())
    }
}

fn list(view: &DeviceView<'_>) -> Result<Selector> {
    let (len, dtype) = (view.size(), view.dtype());
    if len == 0 {
        return Ok(Selector::list(Table::with_capacity(0)?, dtype, view.shape()));
    }
    let entry =
        if dtype.size() < 4 || dtype.native() == DType::I32 { DType::I32 } else { DType::I64 };
    let entries = view.clone().cast(entry)?.to_array()?.buffer;
    let bounds = Buffer::of_slice(&[i64::MAX, i64::MIN], &view.stream)?;
    let program =
        Program::bounds(len, entry.size(), &[entries.address, len as u64, bounds.address]);
    // SAFETY: both buffers are this stream's, and as long as the kernel is told.
    unsafe { launch(&program, &view.stream) }?;
    let [least, greatest] = read_words(&bounds, 0)?.map(|word| word as i64);
    let entries = Arc::new(SharedBuffer::new(entries)?);
    Ok(Selector::list(
        Table::resident(entries, len, entry.size(), (least, greatest)),
        dtype,
        view.shape(),
    ))
}

fn mask(view: &DeviceView<'_>) -> Result<Selector> {
    let len = view.size();
    if len == 0 {
        return Ok(Selector::mask(Mask::with_capacity(0)?, view.shape()));
    }
    // A copy makes each bool 0 or 1.
    let bytes = view.to_array()?;
    let (blocks, counts) = Mask::blocks_of(len);
    let packed = Buffer::zeros(8 * (counts + blocks + 1), &view.stream)?;
    for phase in [Phase::Pack, Phase::Sum] {
        // SAFETY: both buffers are this stream's, and have the lengths for a mask of `len`.
        unsafe { launch(&program(phase, len, packed.address, bytes.address()), &view.stream) }?;
    }
    let [count] = read_words(&packed, counts + blocks)?;
    Ok(Selector::mask(
        Mask::resident(Arc::new(SharedBuffer::new(packed)?), len, count as usize),
        view.shape(),
    ))
}

/// A table of a mask's set positions.
///
/// # Safety
///
/// The mask must be at `address`, and valid in this stream's order.
pub(super) unsafe fn positions(mask: &Mask, address: u64, stream: &Stream) -> Result<Buffer> {
    let table = Buffer::new(mask.count() * position_width(mask.len()), stream)?;
    // SAFETY: the table has an entry for each set bit.
    unsafe { launch(&program(Phase::List, mask.len(), address, table.address), stream) }?;
    Ok(table)
}

/// `other` is the address of the bytes to pack, or of the table to fill.
fn program(phase: Phase, len: usize, mask: u64, other: u64) -> Program {
    let counts = mask + 8 * Mask::blocks_of(len).1 as u64;
    let threads = if matches!(phase, Phase::Sum) { 1 } else { len.div_ceil(64) };
    Program::mask(
        threads,
        position_width(len),
        &[phase as u64, len as u64, mask, counts, other, other],
    )
}

/// Waits for the buffer's stream, and reads eight-byte words from number `first` on.
pub(super) fn read_words<const N: usize>(buffer: &Buffer, first: usize) -> Result<[u64; N]> {
    let bytes = buffer.download(8 * first, 8 * N)?;
    Ok(std::array::from_fn(|word| u64::from_ne_bytes(bytes.as_chunks().0[word])))
}
