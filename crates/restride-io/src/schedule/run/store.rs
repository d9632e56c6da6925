//! The last stage: putting each box in its place.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::Scope;

use restride::{Chain, DType, Order, Region, RegionOptions};

use super::buffer::Buffer;
use super::monitor::{Monitor, Relay, receive, spawn};
use crate::schedule::grid::{Grid, Window, volume};
use crate::schedule::plan::sweep::Sweep;
use crate::schedule::tuning::Tuning;
use crate::store::failure::{Failure, Result};
use crate::store::storage::Storage;

/// A kind of destination.
pub(super) trait Storer: Send {
    /// The spare bytes that it needs before those of a buffer.
    fn room(&self) -> usize {
        0
    }

    /// Stores a window, whose elements are in the buffer in row-major order. It may spoil them.
    fn store(
        &mut self,
        window: &Window,
        buffer: &mut Buffer,
        monitor: &mut dyn Monitor,
    ) -> Result<()>;

    /// Follows the last window.
    fn finish(&mut self, _monitor: &mut dyn Monitor) -> Result<()> {
        Ok(())
    }
}

/// Writes windows that follow each other.
pub(super) struct StreamStorer<'a> {
    pub writer: &'a mut (dyn Write + Send),
    pub width: usize,
}

impl Storer for StreamStorer<'_> {
    fn store(
        &mut self,
        window: &Window,
        buffer: &mut Buffer,
        monitor: &mut dyn Monitor,
    ) -> Result<()> {
        /// A compressor takes a few hundredths of a second for this much.
        const PIECE: usize = 1 << 20;
        buffer.bytes()[..volume(window) * self.width].chunks(PIECE).try_for_each(|piece| {
            monitor.tick(0)?;
            self.writer.write_all(piece).map_err(Failure::Write)
        })
    }
}

/// A sweep's place in a file.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub file: &'a dyn Storage,
    pub offset: u64,
    pub sweep: &'a Sweep,
    pub tuning: &'a Tuning,
}

impl Place<'_> {
    fn region(&self, window: &Window) -> Result<Region> {
        let packed =
            Chain::new(DType::opaque(self.sweep.width), &self.sweep.boxes.shape, Order::C)?;
        Ok(packed.region(window, RegionOptions::new())?)
    }

    fn write(&self, bytes: &[u8], at: u64, monitor: &mut dyn Monitor) -> Result<()> {
        let most = self.tuning.longest_request;
        bytes.chunks(most).zip((at..).step_by(most)).try_for_each(|(piece, at)| {
            monitor.tick(0)?;
            self.file.write_all(piece, at).map_err(Failure::Write)
        })
    }

    fn write_back(&self, window: &Window, monitor: &mut dyn Monitor) -> Result<()> {
        let most = self.tuning.longest_request;
        for run in self.region(window)?.runs() {
            for start in run.clone().step_by(most) {
                monitor.tick(0)?;
                let end = run.end.min(start + most);
                self.file.write_back(self.offset + start as u64..self.offset + end as u64);
            }
        }
        Ok(())
    }
}

/// Writes each run of a window where it belongs.
///
/// A write that ends inside a page makes the system handle that page twice, and read it back if it
/// has left the cache by then. So the end of each run past its last page boundary is held as a
/// seam, and goes out in front of the run that continues it in the next box.
pub(super) struct FileStorer<'a> {
    place: Place<'a>,
    /// A page for each run of a box.
    seams: Buffer,
    /// Where each seam belongs.
    held: Vec<Range<u64>>,
    behind: Option<WriteBack<'a>>,
}

impl<'a> FileStorer<'a> {
    pub fn new(place: Place<'a>, behind: Option<WriteBack<'a>>) -> Result<Self> {
        let bytes = place.sweep.buffers.seams;
        let held = vec![0..0; bytes / place.tuning.page];
        Ok(Self { place, seams: Buffer::new(0, bytes)?, held, behind })
    }

    /// Whether the next box continues a window's runs.
    fn is_continued(&self, window: &Window) -> bool {
        let mut axes = window.iter().zip(&self.place.sweep.boxes.shape);
        axes.rfind(|&(range, &len)| range.len() < len).is_some_and(|(range, &len)| range.end < len)
    }
}

impl Storer for FileStorer<'_> {
    fn room(&self) -> usize {
        if self.held.is_empty() { 0 } else { self.place.tuning.page }
    }

    fn store(
        &mut self,
        window: &Window,
        buffer: &mut Buffer,
        monitor: &mut dyn Monitor,
    ) -> Result<()> {
        let (place, page, continued) =
            (self.place, self.place.tuning.page, self.is_continued(window));
        let (bytes, mut next) = buffer.with_room();
        let mut seams = self.held.iter_mut().zip(self.seams.bytes().chunks_mut(page));
        for run in place.region(window)?.runs() {
            let (mut at, mut from) = (place.offset + run.start as u64, next..next + run.len());
            next = from.end;
            if let Some((held, seam)) = seams.next() {
                let waiting = &seam[..(held.end - held.start) as usize];
                if held.end == at {
                    // What lies before this run has been written or held already.
                    (at, from.start) = (held.start, from.start - waiting.len());
                    bytes[from.start..][..waiting.len()].copy_from_slice(waiting);
                } else {
                    place.write(waiting, held.start, monitor)?;
                }
                let end = place.offset + run.end as u64;
                let kept =
                    if continued { ((end % page as u64) as usize).min(from.len()) } else { 0 };
                from.end -= kept;
                seam[..kept].copy_from_slice(&bytes[from.end..next]);
                *held = end - kept as u64..end;
            }
            place.write(&bytes[from], at, monitor)?;
        }
        self.behind.as_ref().map_or(Ok(()), |behind| behind.follow(window, monitor))
    }

    fn finish(&mut self, monitor: &mut dyn Monitor) -> Result<()> {
        for (held, seam) in self.held.iter().zip(self.seams.bytes().chunks(self.place.tuning.page))
        {
            self.place.write(&seam[..(held.end - held.start) as usize], held.start, monitor)?;
        }
        self.behind.as_mut().map_or(Ok(()), |behind| behind.finish(monitor))
    }
}

/// Sends finished output to the device while later boxes are made, so that the sync at the end has
/// little left to do. It waits until boxes have joined up into long runs.
pub(super) struct WriteBack<'a> {
    place: Place<'a>,
    /// Each of these is a whole number of the sweep's boxes.
    batches: Grid,
    /// Starting write-back waits for room in the device's queue, so a long job does it on a thread.
    thread: Option<(Sender<Window>, Receiver<()>)>,
    relay: Arc<Relay>,
}

impl<'a> WriteBack<'a> {
    /// `None` if the sweep is too small to gain.
    pub fn new(scope: &'a Scope<'a, '_>, place: Place<'a>) -> Result<Option<Self>> {
        let mut batches = place.sweep.boxes.clone();
        while batches.run() * place.sweep.width < place.tuning.write_back {
            let Some(axis) = batches.cut_axes().next() else { return Ok(None) };
            batches = batches.doubled(axis);
        }
        let (relay, mut thread) = (Arc::new(Relay::default()), None);
        if batches.count() > 1 {
            let ((to_thread, windows), (alive, ended)) = (mpsc::channel(), mpsc::channel());
            let relay = relay.clone();
            spawn(scope, "sync", move || {
                let _alive: Sender<()> = alive;
                windows.iter().try_for_each(|window| place.write_back(&window, &mut &*relay))
            })?;
            thread = Some((to_thread, ended));
        }
        Ok(Some(Self { place, batches, thread, relay }))
    }

    fn follow(&self, window: &Window, monitor: &mut dyn Monitor) -> Result<()> {
        match (self.batches.ending_with(window), &self.thread) {
            (Some(batch), None) => return self.place.write_back(&batch, monitor),
            (Some(batch), Some((to_thread, _))) => drop(to_thread.send(batch)),
            (None, _) => {}
        }
        Ok(())
    }

    fn finish(&mut self, monitor: &mut dyn Monitor) -> Result<()> {
        let Some((to_thread, ended)) = self.thread.take() else { return Ok(()) };
        drop(to_thread);
        receive(&ended, monitor).map(drop)
    }
}

impl Drop for WriteBack<'_> {
    fn drop(&mut self) {
        self.relay.stop();
    }
}
