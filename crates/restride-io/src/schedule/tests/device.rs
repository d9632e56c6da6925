//! A file in memory that logs its requests, and can be cold, slow or full.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use crate::store::storage::Storage;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Read,
    Write,
    WillNeed,
    Reserve,
    WriteBack,
}

#[derive(Default)]
pub struct State {
    pub bytes: Vec<u8>,
    pub log: Vec<(Request, Range<usize>)>,
    /// Nothing is cached.
    pub cold: bool,
    /// Writes beyond this fail.
    pub capacity: Option<usize>,
    /// The time that a read or a write takes.
    pub delay: Duration,
    /// Reads and writes stop short after this many bytes.
    pub most: Option<usize>,
}

#[derive(Clone, Default)]
pub struct Device(Arc<Mutex<State>>);

impl Device {
    pub fn holding(bytes: Vec<u8>) -> Self {
        Self(Arc::new(Mutex::new(State { bytes, ..State::default() })))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.state().bytes.clone()
    }

    pub fn requests(&self, kind: Request) -> Vec<Range<usize>> {
        let state = self.state();
        state.log.iter().filter(|entry| entry.0 == kind).map(|entry| entry.1.clone()).collect()
    }

    /// The number of requests of one kind, and their bytes.
    pub fn total(&self, kind: Request) -> (usize, usize) {
        let requests = self.requests(kind);
        (requests.len(), requests.iter().map(Range::len).sum())
    }

    fn hint(&self, kind: Request, range: Range<u64>) {
        self.state().log.push((kind, range.start as usize..range.end as usize));
    }
}

impl State {
    fn transfer(&mut self, kind: Request, offset: u64, len: usize) -> Range<usize> {
        std::thread::sleep(self.delay);
        let range = offset as usize..offset as usize + len.min(self.most.unwrap_or(len));
        self.log.push((kind, range.clone()));
        range
    }
}

impl Storage for Device {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut state = self.state();
        let len = buffer.len().min(state.bytes.len().saturating_sub(offset as usize));
        let range = state.transfer(Request::Read, offset, len);
        buffer[..range.len()].copy_from_slice(state.bytes.get(range.clone()).unwrap_or_default());
        Ok(range.len())
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        let mut state = self.state();
        let range = state.transfer(Request::Write, offset, bytes.len());
        if state.capacity.is_some_and(|capacity| range.end > capacity) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let len = state.bytes.len().max(range.end);
        state.bytes.resize(len, 0);
        state.bytes[range.clone()].copy_from_slice(&bytes[..range.len()]);
        Ok(range.len())
    }

    fn read_cached(&self, buffer: &mut [u8], offset: u64) -> usize {
        if self.state().cold { 0 } else { self.read_at(buffer, offset).unwrap() }
    }

    fn will_need(&self, range: Range<u64>) {
        self.hint(Request::WillNeed, range);
    }

    fn reserve(&self, range: Range<u64>) -> io::Result<()> {
        self.hint(Request::Reserve, range);
        Ok(())
    }

    fn write_back(&self, range: Range<u64>) {
        self.hint(Request::WriteBack, range);
    }
}
