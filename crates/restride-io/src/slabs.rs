//! Streaming a view to a writer in bounded memory.
//!
//! The output is cut into slabs: boxes that follow each other in row-major order. The engine copies
//! one slab into a buffer while another thread writes the one before.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::{panic, thread};

use restride::{Array, Chain, DynView, DynViewMut, Index, Order};

use crate::ErrorKind;

/// A transposition reads runs as long as a slab has rows. At this size, each run is still eight
/// cache lines when a float32 matrix has 65,536 rows.
pub(crate) const SLAB_BYTES: usize = 32 << 20;
/// One to fill and one to write.
const BUFFERS: usize = 2;

/// Writes the elements in row-major order.
pub(crate) fn write(
    view: &DynView<'_>,
    slab_bytes: usize,
    writer: &mut (impl Write + Send),
) -> Result<(), ErrorKind> {
    if view.size() == 0 || view.dtype().size() == 0 {
        return Ok(());
    }
    let (send_full, full) = mpsc::channel::<(Array<u8>, usize)>();
    let (send_empty, empty) = mpsc::channel();
    thread::scope(|scope| {
        let writing = thread::Builder::new().spawn_scoped(scope, move || -> io::Result<()> {
            for (buffer, len) in full {
                writer.write_all(&buffer.as_slice()[..len])?;
                // The last buffers are not wanted back.
                let _ = send_empty.send(buffer);
            }
            Ok(())
        })?;
        // Copies start on this thread, so that they keep to its `restride::with_threads`.
        let filled = fill(view, slab_bytes, empty, send_full);
        writing.join().unwrap_or_else(|payload| panic::resume_unwind(payload))?;
        Ok(filled?)
    })
}

/// Copies each slab and sends it with its length. Stops early if the writer has hung up.
fn fill(
    view: &DynView<'_>,
    slab_bytes: usize,
    empty: Receiver<Array<u8>>,
    full: Sender<(Array<u8>, usize)>,
) -> restride::Result<()> {
    let width = view.dtype().size();
    let view = if view.rank() == 0 { view.clone().insert_axis(0)? } else { view.clone() };
    let slabs = Slabs::new(view.shape(), (slab_bytes / width).max(1));
    for (number, key) in slabs.keys().enumerate() {
        let mut buffer = if number < BUFFERS {
            Array::zeros([slabs.largest() * width])?
        } else {
            let Ok(buffer) = empty.recv() else { break };
            buffer
        };
        let slab = view.clone().oindex(key)?;
        let packed = Chain::new(slab.dtype(), slab.shape(), Order::C)?;
        slab.copy_into(&mut DynViewMut::new(buffer.as_mut_slice(), packed)?)?;
        if full.send((buffer, slab.size() * width)).is_err() {
            break;
        }
    }
    Ok(())
}

/// Each slab has one position on the axes before `axis`, up to `rows` positions on it, and all of
/// the axes after it.
struct Slabs<'a> {
    shape: &'a [usize],
    axis: usize,
    rows: usize,
}

impl<'a> Slabs<'a> {
    /// Slabs of at most `budget` elements, for a shape that has axes and elements.
    fn new(shape: &'a [usize], budget: usize) -> Self {
        let (mut axis, mut fit) = (shape.len() - 1, budget);
        while axis > 0 && shape[axis] <= fit {
            fit /= shape[axis];
            axis -= 1;
        }
        // A power of two keeps the cuts off the middle of the source's cache lines and of tiles.
        let rows = if shape[axis] <= fit { shape[axis] } else { 1 << fit.ilog2() };
        Self { shape, axis, rows }
    }

    /// The elements in a full slab.
    fn largest(&self) -> usize {
        self.rows * self.shape[self.axis + 1..].iter().product::<usize>()
    }

    fn keys(&self) -> impl Iterator<Item = Vec<Index>> {
        let (outer, len) = (&self.shape[..self.axis], self.shape[self.axis]);
        let per_line = len.div_ceil(self.rows);
        (0..outer.iter().product::<usize>() * per_line).map(move |number| {
            let (mut line, start) = (number / per_line, number % per_line * self.rows);
            let mut key = vec![Index::from(start..len.min(start + self.rows))];
            for &len in outer.iter().rev() {
                key.push(Index::from(line % len));
                line /= len;
            }
            key.reverse();
            key
        })
    }
}

#[cfg(test)]
mod tests {
    use restride::{DType, View, ix};

    use super::*;

    /// Keeps each write apart.
    #[derive(Default)]
    struct Writes(Vec<Vec<u8>>);

    impl Write for Writes {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.push(bytes.to_vec());
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn slabs_of_any_size_make_up_the_whole_and_keep_to_the_budget() -> restride::Result<()> {
        let data: Vec<u16> = (0..210).collect();
        let base = View::from_slice(&data, [2, 3, 5, 7])?;
        for view in [
            base.clone().transpose(),
            base.clone().permute([2, 0, 3, 1])?.reshape([6, 35])?,
            base.clone().index(ix![.., [2, 0, 2], [true, false, true, true, false], Reverse])?,
            base.index(ix![1, 2, 3, 4])?,
        ] {
            let whole: Vec<u8> = view.to_vec()?.iter().flat_map(|x| x.to_ne_bytes()).collect();
            for budget in 1..=whole.len() + 1 {
                let mut writes = Writes::default();
                write(&DynView::of(&view), budget, &mut writes).unwrap();
                assert_eq!(writes.0.concat(), whole, "{:?} by {budget}", view.shape());
                assert!(writes.0.iter().all(|slab| slab.len() <= budget.max(2)));
                assert_eq!(writes.0.len() == 1, budget.max(2) >= whole.len());
            }
        }
        Ok(())
    }

    #[test]
    fn a_failed_write_ends_the_copy() -> restride::Result<()> {
        let endless = Chain::new(DType::U8, [], Order::C)?.broadcast([usize::MAX >> 2])?;
        let outcome = write(&DynView::new(&[0], endless)?, 16, &mut &mut [0; 100][..]);
        let Err(ErrorKind::Io(error)) = outcome else { panic!("{outcome:?}") };
        assert_eq!(error.kind(), io::ErrorKind::WriteZero);
        Ok(())
    }
}
