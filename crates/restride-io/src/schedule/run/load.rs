//! The first stage: getting what each box needs.

use restride::{Chain, Region, RegionOptions};

use super::monitor::Monitor;
use super::read::{Reader, Requests};
use crate::schedule::grid::{Window, Windows, key};
use crate::schedule::plan::sweep::Sweep;
use crate::schedule::tuning::Tuning;
use crate::store::failure::Result;

/// Hands out windows that cover a sweep, in the order of the sweep's boxes.
pub(crate) trait Loader: Send {
    /// Makes the next window ready, if there is one, with the help of the sweep's input buffer.
    fn load(&mut self, buffer: &mut [u8], monitor: &mut dyn Monitor) -> Result<Option<Loaded>>;
}

/// A window of the output, and how to make it.
pub(crate) struct Loaded {
    pub window: Window,
    /// Makes the window from the source that `Source::view` gives.
    pub chain: Chain,
}

/// The next window whose region has at most `bytes`, which is one element's or more.
pub(super) fn next_region(
    windows: &mut Windows,
    chain: &Chain,
    options: RegionOptions,
    bytes: usize,
) -> Result<Option<(Window, Region)>> {
    while let Some(window) = windows.next() {
        let region = chain.region(&window, options)?;
        if region.bytes() <= bytes {
            return Ok(Some((window, region)));
        }
        windows.halve(window);
    }
    Ok(None)
}

/// Loads nothing: the kernels read the source where it lies.
pub(super) struct MemoryLoader {
    pub chain: Chain,
    pub windows: Windows,
}

impl Loader for MemoryLoader {
    fn load(&mut self, _: &mut [u8], _: &mut dyn Monitor) -> Result<Option<Loaded>> {
        let Some(window) = self.windows.next() else { return Ok(None) };
        Ok(Some(Loaded { chain: self.chain.clone().index(key(&window))?, window }))
    }
}

/// Reads each box's region from a file.
pub(crate) struct FileLoader<'a> {
    reader: Reader<'a>,
    chain: Chain,
    options: RegionOptions,
    windows: Windows,
}

impl<'a> FileLoader<'a> {
    pub fn new(reader: Reader<'a>, chain: Chain, sweep: &Sweep, tuning: &Tuning) -> Self {
        Self { reader, chain, options: sweep.options().gap(tuning.gap), windows: sweep.windows() }
    }
}

impl Loader for FileLoader<'_> {
    fn load(&mut self, buffer: &mut [u8], monitor: &mut dyn Monitor) -> Result<Option<Loaded>> {
        let next = next_region(&mut self.windows, &self.chain, self.options, buffer.len())?;
        let Some((window, region)) = next else { return Ok(None) };
        self.reader.fill(&mut Requests::new(region.runs()), buffer, monitor)?;
        Ok(Some(Loaded { window, chain: region.chain()? }))
    }
}
