//! The first of two passes: sorting the source into the scratch file, box by box.
//!
//! When each box needs tiny runs from all over the source, a group of boxes together still needs
//! long ones. The group's region is read once, in order, a buffer at a time. Every box takes its
//! runs from each buffer and adds them to its own section of the scratch file. A region's runs
//! ascend, so the section ends up as the box's packed region, which one request then loads.
//!
//! The lists of runs would not fit in memory for a gather, so they wait in the scratch file too:
//!
//! ```text
//! list 0 │ list 1 │ … │ section 0 │ section 1 │ …
//! ```

use std::collections::VecDeque;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::ops::Range;

use restride::{Chain, Region};

use super::load::{Loaded, Loader, next_region};
use super::monitor::Monitor;
use super::read::{Reader, Requests};
use crate::schedule::grid::{Grid, Window, Windows, lens, volume};
use crate::schedule::plan::sweep::Sweep;
use crate::schedule::tuning::Tuning;
use crate::store::cursor::Cursor;
use crate::store::failure::{Failure, Result};
use crate::store::storage::Storage;

/// Short runs are gathered into requests of this size, which fits a second-level cache.
const STAGED: usize = 256 << 10;

pub(super) struct SortingLoader<'a> {
    reader: Reader<'a>,
    chain: Chain,
    sweep: &'a Sweep,
    groups: Windows,
    scratch: &'a dyn Storage,
    tuning: &'a Tuning,
    group: Option<Group>,
}

/// The group that is in the scratch file.
struct Group {
    window: Window,
    /// Makes the group from its packed region, which the boxes' runs are counted in.
    chain: Chain,
    /// Those that have not been loaded yet.
    sections: VecDeque<Section>,
}

/// A box on its way through the scratch file.
struct Section {
    /// Within the group.
    window: Window,
    /// Where the runs that are still to come are listed.
    list: Range<u64>,
    /// What is left of the run that was listed last.
    run: Range<usize>,
    /// Where the runs so far have gone.
    bytes: Range<u64>,
}

impl<'a> SortingLoader<'a> {
    pub fn new(
        reader: Reader<'a>,
        chain: Chain,
        sweep: &'a Sweep,
        groups: &Grid,
        scratch: &'a dyn Storage,
        tuning: &'a Tuning,
    ) -> Self {
        Self { reader, chain, sweep, groups: groups.windows(), scratch, tuning, group: None }
    }

    /// Half of a group's work is counted as it is listed, and half as it is sorted.
    fn sort(
        &mut self,
        window: Window,
        buffer: &mut [u8],
        monitor: &mut dyn Monitor,
    ) -> Result<Group> {
        let region = self.chain.region(&window, self.sweep.options().gap(self.tuning.gap))?;
        let mut group = Group { chain: region.chain()?, window, sections: VecDeque::new() };
        let mut work = (volume(&group.window) * self.sweep.width) as u64;
        work -= self.list(&mut group, buffer.len(), monitor)?;

        let (mut requests, mut start) = (Requests::new(region.runs()), 0);
        for fills in (1..=region.bytes().div_ceil(buffer.len()) as u64).rev() {
            let len = self.reader.fill(&mut requests, buffer, monitor)?;
            for section in &mut group.sections {
                monitor.tick(0)?;
                section
                    .take(&buffer[..len], start, fills, self.scratch)
                    .map_err(Failure::Scratch)?;
            }
            monitor.tick(work / fills)?;
            (start, work) = (start + len, work - work / fills);
        }
        Ok(group)
    }

    /// Lists the runs of each box, and gives it an empty section. Returns the work that it counted.
    fn list(&self, group: &mut Group, most: usize, monitor: &mut dyn Monitor) -> Result<u64> {
        let shape = lens(&group.window);
        let sides = self.sweep.boxes.sides.iter().zip(&shape).map(|(&a, &b)| a.min(b)).collect();
        let mut windows = Grid { shape, sides }.windows().in_units(&self.sweep.units);
        let (mut listed, mut packed, mut work) = (0, 0, 0);
        let options = self.sweep.options();
        while let Some((window, region)) = next_region(&mut windows, &group.chain, options, most)? {
            let end = write_list(&region, self.scratch, listed).map_err(Failure::Scratch)?;
            let half = (volume(&window) * self.sweep.width / 2) as u64;
            monitor.tick(half)?;
            let (list, bytes) = (listed..end, packed..packed);
            group.sections.push_back(Section { window, list, run: 0..0, bytes });
            (listed, packed, work) = (end, packed + region.bytes() as u64, work + half);
        }
        for Section { bytes, .. } in &mut group.sections {
            *bytes = bytes.start + listed..bytes.end + listed;
        }
        Ok(work)
    }
}

impl Loader for SortingLoader<'_> {
    fn load(&mut self, buffer: &mut [u8], monitor: &mut dyn Monitor) -> Result<Option<Loaded>> {
        loop {
            if let Some(group) = &mut self.group
                && let Some(Section { mut window, bytes, .. }) = group.sections.pop_front()
            {
                let region = group.chain.region(&window, self.sweep.options())?;
                let (packed, most) = (&mut buffer[..region.bytes()], self.tuning.longest_request);
                for (piece, at) in packed.chunks_mut(most).zip(bytes.step_by(most)) {
                    monitor.tick(0)?;
                    self.scratch.read_all(piece, at).map_err(Failure::Scratch)?;
                }
                for (range, outer) in window.iter_mut().zip(&group.window) {
                    *range = outer.start + range.start..outer.start + range.end;
                }
                return Ok(Some(Loaded { window, chain: region.chain()? }));
            }
            self.group = None;
            let Some(window) = self.groups.next() else { return Ok(None) };
            self.group = Some(self.sort(window, buffer, monitor)?);
        }
    }
}

impl Section {
    /// Adds the runs that lie in `bytes`, which are the group's from `start` on. `fills` buffers
    /// are left, with this one.
    fn take(
        &mut self,
        bytes: &[u8],
        start: usize,
        fills: u64,
        file: &dyn Storage,
    ) -> io::Result<()> {
        let (end, listed) = (start + bytes.len(), self.list.end - self.list.start);
        if self.run.start >= end || (self.run.is_empty() && listed == 0) {
            return Ok(());
        }
        // A little more than this buffer's share of the list, so that one request mostly does.
        let share = (listed / fills + listed / fills / 4).clamp(1 << 10, STAGED as u64);
        let list = Cursor::new(file, self.list.start).take(listed);
        let mut list = BufReader::with_capacity(share as usize, list).take(listed);
        let mut section = BufWriter::with_capacity(STAGED, Cursor::new(file, self.bytes.end));
        while self.run.start < end {
            if !self.run.is_empty() {
                let stop = self.run.end.min(end);
                section.write_all(&bytes[self.run.start - start..stop - start])?;
                self.run.start = stop;
            } else if list.limit() > 0 {
                let first = self.run.end + read_number(&mut list)?;
                self.run = first..first + read_number(&mut list)?;
            } else {
                break;
            }
        }
        section.flush()?;
        (self.list.start, self.bytes.end) =
            (self.list.end - list.limit(), section.get_ref().position());
        Ok(())
    }
}

/// Writes the gap before each run and its length. Returns where the list ends.
fn write_list(region: &Region, file: &dyn Storage, offset: u64) -> io::Result<u64> {
    let mut list = BufWriter::with_capacity(STAGED, Cursor::new(file, offset));
    let mut end = 0;
    for run in region.runs() {
        write_number(&mut list, run.start - end)?;
        write_number(&mut list, run.len())?;
        end = run.end;
    }
    list.flush()?;
    Ok(list.get_ref().position())
}

/// Seven bits to a byte, the lowest first. The top bit says that more follow.
fn write_number(to: &mut impl Write, mut number: usize) -> io::Result<()> {
    while number >= 0x80 {
        to.write_all(&[number as u8 | 0x80])?;
        number >>= 7;
    }
    to.write_all(&[number as u8])
}

fn read_number(from: &mut impl Read) -> io::Result<usize> {
    let (mut number, mut shift, mut byte) = (0, 0, [0x80]);
    while byte[0] >= 0x80 {
        from.read_exact(&mut byte)?;
        number |= usize::from(byte[0] & 0x7f) << shift;
        shift += 7;
    }
    Ok(number)
}
