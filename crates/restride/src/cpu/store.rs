//! The second half of a panel's way: element work, the caller's function, and the destination.

use super::arch::with_vector;
use super::block::{Block, Joins};
use super::convert::convert;
use super::fill::Fill;
use super::moves::copy_bytes;
use super::prefetch::{Prefetcher, STRIP, copy_looking_ahead, prefetch_span};
use super::reader::read_into;
use super::scatter::Runs;
use super::scratch::StoreScratch;
use super::{Function, Isa};
#[cfg(target_arch = "x86_64")]
use super::{converting, lines};
use crate::plan::{Conversion, Family, LANE, Pass, Places, Shortcut, Store};

/// Takes the panels of a range of tiles to the destination. Dropping it completes the writes.
pub(super) struct Storer<'a> {
    pass: &'a Pass,
    isa: Isa,
    second: *const u8,
    function: Option<&'a dyn Function>,
    scratch: &'a mut StoreScratch,
    /// The kernel that streams the last step's results as it makes them, if it has one.
    #[cfg(target_arch = "x86_64")]
    streamer: Option<converting::Kernel>,
}

impl<'a> Storer<'a> {
    pub fn new(
        pass: &'a Pass,
        isa: Isa,
        second: *const u8,
        function: Option<&'a dyn Function>,
        scratch: &'a mut StoreScratch,
    ) -> Self {
        if pass.store == Store::Streaming {
            scratch.seams.start(pass.across.split.longest() + pass.across.lead, pass.resumes);
        }
        Self {
            pass,
            isa,
            second,
            function,
            scratch,
            #[cfg(target_arch = "x86_64")]
            streamer: pass
                .pipeline
                .steps
                .last()
                .filter(|_| function.is_none())
                .and_then(|step| converting::kernel(isa, step)),
        }
    }

    /// Whether there is nothing to do between filling and storing, so that a kernel can fill the
    /// destination itself.
    #[inline]
    pub fn takes_fills(&self) -> bool {
        self.pass.store == Store::Cached && !self.pass.converts() && self.function.is_none()
    }

    /// Whether a shuffle can stream this block's runs itself, a lane at a time.
    #[inline]
    pub fn takes_lanes(&self, block: &Block<'_>, run_bytes: usize) -> bool {
        let on_a_lane =
            |&row: &isize| block.target.wrapping_offset(row).addr().is_multiple_of(LANE);
        self.pass.shortcut == Some(Shortcut::Lanes)
            && block.rows.iter().all(on_a_lane)
            && (run_bytes.is_multiple_of(LANE)
                || run_bytes == block.row_len * self.pass.widths.target)
    }

    /// Streams a panel from where it lies, for a pass with [`Shortcut::Lines`].
    ///
    /// # Safety
    ///
    /// As for [`Fill::run`] and [`Self::store`].
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    pub unsafe fn stream_lines(
        &mut self,
        fill: &Fill<'_>,
        block: &Block<'_>,
        prefetcher: &mut Prefetcher<'_>,
    ) {
        match self.isa {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the caller's contract, and the storer finishes the seams as it is dropped.
            Isa::Avx512(present) => unsafe {
                lines::stream(present, fill, block, &mut self.scratch.seams, prefetcher)
            },
            _ => unreachable!("only registers of a whole line have this shortcut"),
        }
    }

    /// The bytes of progress that the kernels report for each element.
    #[inline]
    pub fn progress_per_element(&self) -> usize {
        let direct = matches!(self.pass.family, Family::Direct | Family::DirectRows);
        match (self.takes_fills() || self.pass.shortcut.is_some(), direct) {
            (true, _) => self.pass.widths.source,
            (false, true) => self.pass.widths.target,
            (false, false) => self.pass.widths.source + self.pass.widths.target,
        }
    }

    /// Like [`Self::store`], for a single row that has no margins.
    ///
    /// # Safety
    ///
    /// As for [`Self::store`].
    pub unsafe fn store_from_source(
        &mut self,
        data: *const u8,
        block: &Block<'_>,
        prefetcher: &mut Prefetcher<'_>,
    ) {
        // SAFETY: only streaming reads a margin, and with work to do it reads a scratch panel's.
        unsafe {
            if self.pass.store != Store::Streaming
                || self.pass.converts()
                || self.function.is_some()
            {
                return self.store(data, block, prefetcher);
            }
            let stretch = block.stretch(data, &(0..1), block.row_len * self.pass.widths.target);
            let seams = &mut self.scratch.seams;
            with_vector!(self.isa, V => {
                let mut pace = prefetcher.clone();
                seams.stream_exact::<V>(stretch, &mut pace);
                *prefetcher = pace;
            });
        }
    }

    /// Scatters rows that start at `source + rows[i]`.
    ///
    /// # Safety
    ///
    /// As for [`Self::store`], row by row. With element work or a function, there must be only one.
    pub unsafe fn scatter_from_source(
        &mut self,
        source: *const u8,
        rows: &[isize],
        block: &Block<'_>,
        prefetcher: &mut Prefetcher<'_>,
    ) {
        // SAFETY: the caller's contract.
        unsafe {
            if self.pass.converts() || self.function.is_some() {
                return self.scatter(source.wrapping_offset(rows[0]), block, prefetcher);
            }
            for (&read, &written) in rows.iter().zip(block.rows) {
                let to = block.target.wrapping_offset(written);
                self.scatter_row([source.wrapping_offset(read); 2], to, block, prefetcher);
            }
        }
    }

    /// Stores a panel.
    ///
    /// # Safety
    ///
    /// `data` must hold the block's rows, packed, in the source's type. If they are streamed as they
    /// are, it must have a scratch panel's margins.
    /// The block must be part of a tile of the pass, on buffers that meet the module's contract and
    /// outlive the storer.
    pub unsafe fn store(
        &mut self,
        data: *const u8,
        block: &Block<'_>,
        prefetcher: &mut Prefetcher<'_>,
    ) {
        // SAFETY: the caller's contract.
        unsafe {
            match self.pass.store {
                Store::Streaming => self.stream(data, block, prefetcher),
                Store::Cached | Store::Staged => self.store_cached(data, block, prefetcher),
                Store::Scattered => self.scatter(data, block, prefetcher),
            }
        }
    }

    /// The panel after its element work.
    unsafe fn converted(&mut self, data: *const u8, block: &Block<'_>) -> *const u8 {
        // SAFETY: the caller's contract.
        unsafe { self.after(&self.pass.pipeline.steps, data, block) }
    }

    /// The panel after the first steps of its element work.
    unsafe fn after(
        &mut self,
        steps: &[Conversion],
        data: *const u8,
        block: &Block<'_>,
    ) -> *const u8 {
        let Some(last) = steps.last() else { return data };
        let (source, converted) = (self.pass.widths.source, last.output().size());
        let count = block.rows.len() * block.row_len;
        let to = self.scratch.converted.of(count * converted);
        let at_once = if block.positions.is_empty() { count } else { block.row_len };
        for (row, done) in (0..count).step_by(at_once).enumerate() {
            // SAFETY: both panels hold `count` elements.
            unsafe {
                let (from, to) = (data.add(done * source), to.add(done * converted));
                convert(self.isa, steps, from, to, at_once, block.position_of(row));
            }
        }
        to
    }

    /// The function's operands for the rows from `row` on: the panel's, and any second source's.
    unsafe fn operands(
        &mut self,
        data: *const u8,
        block: &Block<'_>,
        row: usize,
    ) -> [*const u8; 2] {
        let first = data.wrapping_add(row * block.row_len * self.pass.widths.converted);
        let Some(second) = &self.pass.second else { return [first; 2] };
        let width = second.pipeline.steps.last().map_or(second.width, |step| step.output().size());
        let room = self.scratch.other.of(block.row_len * width);
        let positions = block.position_of(row)..block.position_of(row) + block.row_len;
        // SAFETY: a row has consecutive positions, and there is room for them.
        [first, unsafe { read_into(self.isa, second, self.second, positions, room) }]
    }

    unsafe fn stream(
        &mut self,
        data: *const u8,
        block: &Block<'_>,
        prefetcher: &mut Prefetcher<'_>,
    ) {
        let row_bytes = block.row_len * self.pass.widths.target;
        // SAFETY: every panel here has its margins, and the rows are the destination's.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if self.stream_while_converting(data, block, prefetcher) {
                return;
            }
            let mut data = self.converted(data, block);
            if let Some(function) = self.function {
                let made = self.scratch.other.of(block.rows.len() * row_bytes);
                function.run(self.isa, [data; 2], made, block.rows.len() * block.row_len);
                data = made;
            }
            let seams = &mut self.scratch.seams;
            with_vector!(self.isa, V => {
                let mut pace = prefetcher.clone();
                for rows in block.stretches(row_bytes, Joins::All) {
                    let stretch = block.stretch(data.add(rows.start * row_bytes), &rows, row_bytes);
                    seams.stream::<V>(stretch, &mut pace);
                }
                *prefetcher = pace;
            });
        }
    }

    /// Streams the panel, if the last step has a kernel that does so. Says whether it did.
    #[cfg(target_arch = "x86_64")]
    unsafe fn stream_while_converting(
        &mut self,
        data: *const u8,
        block: &Block<'_>,
        prefetcher: &mut Prefetcher<'_>,
    ) -> bool {
        let (pass, row_bytes) = (self.pass, block.row_len * self.pass.widths.target);
        let (Some(kernel), Some((step, earlier))) =
            (self.streamer, pass.pipeline.steps.split_last())
        else {
            return false;
        };
        let is_aligned =
            |&row: &isize| block.target.wrapping_offset(row).addr() & (pass.widths.target - 1) == 0;
        // Shorter rows are quicker to convert all at once.
        if row_bytes < 4 * crate::plan::LINE
            || (matches!(self.isa, Isa::Avx2(_)) && !block.rows.iter().all(is_aligned))
        {
            return false;
        }
        // SAFETY: the panel holds the rows, which are the destination's.
        unsafe {
            let (data, pitch) =
                (self.after(earlier, data, block), block.row_len * step.input().size());
            for rows in block.stretches(row_bytes, Joins::Alike) {
                let stretch = block.stretch(data.add(rows.start * pitch), &rows, row_bytes);
                let (position, seams) = (block.position_of(rows.start), &mut self.scratch.seams);
                kernel(converting::Row {
                    isa: self.isa,
                    step,
                    stretch,
                    position,
                    seams,
                    prefetcher,
                });
            }
        }
        true
    }

    unsafe fn store_cached(
        &mut self,
        data: *const u8,
        block: &Block<'_>,
        prefetcher: &mut Prefetcher<'_>,
    ) {
        let (pass, widths) = (self.pass, self.pass.widths);
        let row_bytes = block.row_len * widths.target;
        // SAFETY: the rows are the destination's, and the panels hold as many elements.
        unsafe {
            // Without a function, the element work writes the destination itself.
            let data = if self.function.is_some() { self.converted(data, block) } else { data };
            for rows in block.stretches(row_bytes, Joins::Alike) {
                let row = rows.start;
                let (to, count) =
                    (block.target.wrapping_offset(block.rows[row]), rows.len() * block.row_len);
                let is_one_of_many = pass.across.split.len > 1 && rows.len() == 1;
                if is_one_of_many && !pass.footprints.is_empty() {
                    // The next tile continues this row, and there are too many rows for the
                    // processor to notice.
                    prefetch_span(to.wrapping_add(row_bytes), row_bytes);
                }
                if let Some(function) = self.function {
                    prefetcher.advance(count * widths.target);
                    function.run(self.isa, self.operands(data, block, row), to, count);
                    continue;
                }
                let from = data.wrapping_add(row * block.row_len * widths.source);
                let looks_ahead = pass.store == Store::Staged && !is_one_of_many;
                let strip = if looks_ahead { (STRIP / widths.target).max(1) } else { count };
                for done in (0..count).step_by(strip) {
                    let (from, to) = (from.add(done * widths.source), to.add(done * widths.target));
                    let count = strip.min(count - done);
                    let bytes = count * widths.target;
                    prefetcher.advance(bytes);
                    if pass.converts() {
                        if looks_ahead {
                            prefetch_span(to.wrapping_add(2 * STRIP), bytes);
                        }
                        let position = block.position_of(row) + done;
                        convert(self.isa, &pass.pipeline.steps, from, to, count, position);
                    } else {
                        self.isa.compiled(
                            #[inline(always)]
                            || match looks_ahead {
                                true => copy_looking_ahead(from, to, bytes),
                                false => copy_bytes(from, to, bytes),
                            },
                        );
                    }
                }
            }
        }
    }

    unsafe fn scatter(
        &mut self,
        data: *const u8,
        block: &Block<'_>,
        prefetcher: &mut Prefetcher<'_>,
    ) {
        // SAFETY: the runs are the destination's, and the panel holds as many elements.
        unsafe {
            let data = self.converted(data, block);
            for (row, &offset) in block.rows.iter().enumerate() {
                let from = self.operands(data, block, row);
                self.scatter_row(from, block.target.wrapping_offset(offset), block, prefetcher);
            }
        }
    }

    #[inline]
    unsafe fn scatter_row(
        &self,
        from: [*const u8; 2],
        to: *mut u8,
        block: &Block<'_>,
        prefetcher: &mut Prefetcher<'_>,
    ) {
        let (width, run) = (self.pass.widths.target, self.pass.run.len);
        let runs =
            Runs { isa: self.isa, from: from[0], len: run * width, count: block.row_len / run };
        // SAFETY: the operands hold a row of the block, and `to` is where that row starts.
        unsafe {
            match (self.function, &self.pass.places) {
                (Some(function), _) => function.scatter(from, to, block.runs, run),
                (None, Places::Table) => runs.by_table(to, block.runs),
                (None, Places::Stride(stride)) => runs.by_stride(to, *stride),
                (None, Places::Mask { mask, first }) => {
                    runs.by_mask(to, mask, first + block.first_run)
                }
            }
        }
        prefetcher.advance(block.row_len * width);
    }
}

impl Drop for Storer<'_> {
    /// This runs even if the caller's function panics, so no streamed line is left unfenced.
    fn drop(&mut self) {
        if self.pass.store == Store::Streaming {
            let seams = &mut self.scratch.seams;
            // SAFETY: what is held back came from `store`, whose buffers outlive the storer.
            with_vector!(self.isa, V => unsafe { seams.finish::<V>() });
        }
    }
}
