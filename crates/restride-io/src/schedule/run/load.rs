//! The first stage: getting what each box needs.

use restride::{Chain, DynView, Region, RegionOptions};

use super::read::{Reader, Requests};
use super::watch::Pulse;
use crate::schedule::failure::Result;
use crate::schedule::grid::{Window, Windows, key};
use crate::schedule::plan::Part;
use crate::schedule::tuning::Tuning;

/// A kind of source. It hands out windows that cover its part, in the order of the part's boxes.
pub(super) trait Loader<'a>: Send {
    /// Makes the next window ready, if there is one, with the help of the part's input buffer.
    fn load(&mut self, buffer: &mut [u8], pulse: &mut dyn Pulse) -> Result<Option<Loaded<'a>>>;
}

/// A window of the output, and how to make it.
pub(super) struct Loaded<'a> {
    pub window: Window,
    pub source: Source<'a>,
}

pub(super) enum Source<'a> {
    /// By this chain, from the buffer.
    Packed(Chain),
    View(DynView<'a>),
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

/// Loads nothing: the kernels read a view where it lies.
pub(super) struct ViewLoader<'a> {
    view: DynView<'a>,
    windows: Windows,
}

impl<'a> ViewLoader<'a> {
    pub fn new(view: &DynView<'a>, part: &Part) -> Result<Self> {
        let view = view.clone().reshape(part.boxes.shape.iter().copied())?;
        Ok(Self { view, windows: part.windows() })
    }
}

impl<'a> Loader<'a> for ViewLoader<'a> {
    fn load(&mut self, _: &mut [u8], _: &mut dyn Pulse) -> Result<Option<Loaded<'a>>> {
        let Some(window) = self.windows.next() else { return Ok(None) };
        Ok(Some(Loaded { source: Source::View(self.view.clone().index(key(&window))?), window }))
    }
}

/// Reads each box's region from a file.
pub(super) struct FileLoader<'a> {
    reader: Reader<'a>,
    chain: Chain,
    options: RegionOptions,
    windows: Windows,
}

impl<'a> FileLoader<'a> {
    pub fn new(reader: Reader<'a>, chain: Chain, part: &Part, tuning: &Tuning) -> Self {
        Self { reader, chain, options: part.options().gap(tuning.gap), windows: part.windows() }
    }
}

impl<'a> Loader<'a> for FileLoader<'a> {
    fn load(&mut self, buffer: &mut [u8], pulse: &mut dyn Pulse) -> Result<Option<Loaded<'a>>> {
        let next = next_region(&mut self.windows, &self.chain, self.options, buffer.len())?;
        let Some((window, region)) = next else { return Ok(None) };
        self.reader.fill(&mut Requests::new(region.runs()), buffer, pulse)?;
        Ok(Some(Loaded { window, source: Source::Packed(region.chain()?) }))
    }
}
