//! Cutting a nest into tiles and panels that fit the caches.

use super::choose::{Choice, PAGE};
use super::nest::Nest;
use super::{Context, Effect, Family, LINE, Split, Store};
use crate::layout::Dims;
use crate::layout::spacing;
use crate::machine::Machine;

/// The most entries in a tile's table of offsets: 64 KiB of them.
const LONGEST_TABLE: usize = 8192;
/// A table of so many entries stays in the first-level cache.
const SHORT_TABLE: usize = 1024;
/// Longer tiles gain no more, and are harder to share between threads.
const LONGEST_TILE: usize = 128 << 10;

/// The digits of a group that go inside a tile, innermost first. The last may be cut into pieces.
#[derive(Clone)]
pub(super) struct Extent {
    pub digits: Dims<usize>,
    pub split: Split,
}

impl Extent {
    /// Takes digits until they have about `target` positions. A digit that is cut on its own is cut
    /// at multiples of `granule`.
    fn new(nest: &Nest, candidates: &[usize], target: usize, granule: usize) -> Self {
        let (mut digits, mut inner) = (Dims::new(), 1);
        for &digit in candidates {
            let (len, piece) = (nest.len(digit), (target + inner / 2) / inner);
            if piece < 2 {
                break;
            }
            digits.push(digit);
            let even = len.div_ceil(Split::by(len, piece).count);
            let granule = granule >> inner.trailing_zeros().min(granule.ilog2());
            let split = Split::by(
                len,
                even.next_multiple_of(if piece >= 2 * granule { granule } else { 1 }),
            );
            if split.count > 1 {
                return Self {
                    digits,
                    split: Split { len: len * inner, step: split.step * inner, ..split },
                };
            }
            inner *= len;
        }
        Self { digits, split: Split::whole(inner) }
    }

    /// The positions of `digit` in one tile.
    pub fn len_of(&self, nest: &Nest, digit: usize) -> usize {
        match self.digits.split_last() {
            Some((&last, inner)) if last == digit => self.split.step / nest.size_of(inner),
            _ => nest.len(digit),
        }
    }

    /// How many digits a panel of at most `rows` can hold whole, if `next` is among them and is not
    /// the first already. Otherwise zero.
    fn to_resort(&self, nest: &Nest, next: usize, rows: usize) -> usize {
        let uncut = self.digits.len() - usize::from(self.split.count > 1);
        let held =
            (1..=uncut).take_while(|&count| nest.size_of(&self.digits[..count]) <= rows).count();
        if self.digits[..held].iter().skip(1).any(|&digit| digit == next) { held } else { 0 }
    }

    fn holds_all(&self, candidates: &[usize]) -> bool {
        self.digits.len() == candidates.len() && self.split.count == 1
    }
}

/// The shape of a tile.
#[derive(Clone)]
pub(super) struct Tile {
    pub run: Extent,
    pub along: Extent,
    pub across: Extent,
    /// The rows of a panel, and the runs in each of them.
    pub panel: [usize; 2],
    /// How many of the digits across a panel always holds whole, if putting those in the
    /// destination's order makes rows adjoin there.
    pub resorted: usize,
    /// The bytes of the destination that a panel writes in one stretch, at least.
    pub stretch: usize,
    /// The digit that follows a row in the destination, if rows are whole.
    pub next: Option<usize>,
}

/// What a family would like, counted in runs.
struct Aim {
    tile: usize,
    row: usize,
    /// A panel's rows are a multiple of this.
    rows: usize,
}

impl Aim {
    /// `run_bytes` is the most that a run takes anywhere, for all of a shuffle's planes.
    fn new(nest: &Nest, choice: &Choice, context: &Context, run: usize, run_bytes: usize) -> Self {
        let Machine { l2, .. } = context.machine;
        let (panel, rows) = (panel_bytes(context) / run_bytes, nest.size_of(&choice.across));
        let reused = choice.along.first().filter(|&&digit| is_reused(nest, digit));
        match choice.family {
            // A panel is whole cache lines of the source wide. A row is sixteen of the destination long,
            // unless that would take more source rows than the second-level cache is sure to keep.
            Family::Transpose { .. } | Family::Tiles => {
                let apart = spacing(&nest.src, choice.across[0]);
                // With no software prefetch, the processor's own needs a few lines in a row. And
                // units of odd widths end inside a line, which the next panel reads again.
                let wide = context.fits_the_last_cache()
                    && matches!(choice.family, Family::Transpose { .. })
                    || !apart.is_power_of_two();
                let lines = if wide && !context.tactic.narrow_panels { 4 } else { 1 };
                let row = (16 * LINE / (run * context.widths.target).max(1)).min(256);
                let (tile, row) = (3 * l2 / 16 / apart, row.max(panel / rows).max(32));
                let Some(picked) = choice.across.iter().position(|&digit| nest.src.looks_up(digit))
                else {
                    let rows = (lines * LINE / apart.next_power_of_two()).max(4);
                    return Self { tile, row, rows };
                };
                // Picks come back to a source line in any order, so a tile takes as many as it can,
                // with room for a row that comes out a little longer than is asked for.
                let picks = nest.size_of(&choice.across[..=picked]).min(LONGEST_TABLE);
                let row = (tile / picks).min(row).max((2 * LINE).div_ceil(run_bytes));
                Self { tile: tile.max(row * picks * 5 / 4), row, rows: 4 }
            }
            Family::Gather | Family::Shuffle(_) if rows > 1 => {
                // A run with a gap after it brings up to a line more into the cache.
                let read = match (&choice.family, nest.nearest_besides(choice.run)) {
                    (Family::Gather, Some(apart)) => apart.clamp(run_bytes, run_bytes + LINE),
                    _ => run_bytes,
                };
                let tile = l2 / 8 / read;
                // Then a row of narrow runs would leave no room for other rows.
                let least =
                    (8 * LINE / run_bytes).min(if read > run_bytes { 2 * LINE } else { 8 * LINE });
                Self { tile, row: (tile / rows.min(PAGE.div_ceil(read))).max(least), rows: 1 }
            }
            // Offsets that must be looked up are worth using for row after row.
            Family::Gather
                if reused.is_some_and(|&digit| nest.len(digit) * run_bytes >= 8 * LINE) =>
            {
                Self { tile: 0, row: nest.len(choice.along[0]).min(l2 / 16 / run_bytes), rows: 1 }
            }
            _ => {
                // A gather cuts a long row into panels.
                let may_be_long = matches!(choice.family, Family::Gather);
                let long = (may_be_long || needs_no_panel(choice, context))
                    .then(|| (long_tile(context) / run_bytes).min(SHORT_TABLE));
                let row = long.unwrap_or(0).max(panel * 2);
                Self { tile: row, row, rows: 1 }
            }
        }
    }
}

/// A panel shares the first-level cache with its converted form, the source and the tables.
fn panel_bytes(context: &Context) -> usize {
    context.machine.l1 / 4
}

/// The bytes of a tile that is read and written in order. Starting a tile takes as long as moving 8 KB
/// within the last cache, but memory is slower, and there a short tile keeps the prefetches close.
fn long_tile(context: &Context) -> usize {
    match context.streams() || context.traffic >= context.machine.cached {
        true => context.tactic.row_len(2 * panel_bytes(context)),
        false => LONGEST_TILE.min(context.machine.l2 / 4),
    }
}

/// Whether elements go straight from the source to the destination, in one sweep.
fn needs_no_panel(choice: &Choice, context: &Context) -> bool {
    match &choice.family {
        Family::Direct | Family::DirectRows => {
            let converts_in_place =
                !context.streams() && !choice.scattered && context.effect == Effect::Copy;
            context.second_width == 0
                && context.effect != Effect::Produce
                && (!context.converts || converts_in_place)
        }
        Family::Shuffle(shuffle) if shuffle.networks.sweeps() > 1 => false,
        _ => fills_in_place(choice, context) && choice.across.is_empty(),
    }
}

/// Whether a kernel fills the destination itself.
fn fills_in_place(choice: &Choice, context: &Context) -> bool {
    let is_staged = context.tactic.store == Some(Store::Staged);
    context.is_plain() && !context.streams() && !choice.scattered && !is_staged
}

impl Tile {
    pub fn new(nest: &Nest, choice: &Choice, context: &Context) -> Self {
        let (cell, planes) = (nest.size_of(&choice.cell), nest.size_of(&choice.planes));
        let (cell_bytes, panel_bytes) = (cell * context.widest() * planes, panel_bytes(context));
        let long_run = context.machine.l2 / 16 / cell_bytes;
        let long = if needs_no_panel(choice, context) { long_tile(context) } else { 0 };
        let cells = match &choice.family {
            // These move their run as one unit.
            Family::Transpose { .. } | Family::Tiles | Family::Stretches(_) => usize::MAX / 4,
            _ if choice.scattered => usize::MAX / 4,
            Family::Direct if context.is_plain() || !context.streams() => long_run,
            Family::Repeat if context.is_plain() && !context.streams() => long_run,
            // Cells that lie far apart share their lines with other rows, so a tile needs many.
            Family::Shuffle(shuffle)
                if !choice.across.is_empty() && shuffle.stride.unsigned_abs() > 2 * cell_bytes =>
            {
                (16 * LINE * planes / cell_bytes).max(4 * shuffle.cells)
            }
            // These take longer to start on a run, so they get longer ones, unless several
            // networks must each find the source still in cache. Whole registers mostly pass the
            // panel by, and element work gains more from a long run than from the first cache.
            Family::Shuffle(shuffle) => {
                let bytes = match shuffle.networks.sweeps() {
                    1 if shuffle.is_whole || !context.is_plain() => context.machine.l2 / 16,
                    1 => 2 * panel_bytes,
                    _ => panel_bytes,
                };
                (bytes / cell_bytes).max(4 * shuffle.cells)
            }
            Family::Compress { .. } => 2 * panel_bytes / cell_bytes,
            _ => panel_bytes / cell_bytes,
        };
        let run =
            Extent::new(nest, choice.run.as_slice(), cells.max(long / cell_bytes).max(4), LINE);
        let run_bytes = run.split.step * cell_bytes;

        let mut aim = Aim::new(nest, choice, context, run.split.step, run_bytes);
        if !choice.across.is_empty() {
            aim.row = context.tactic.row_len(aim.row);
        }
        let row = if run.split.count > 1 { 1 } else { aim.row.min(LONGEST_TABLE) };
        let along =
            Extent::new(nest, &choice.along, row, LINE.div_ceil(run_bytes.next_power_of_two()));
        let row_bytes = along.split.step * run_bytes;
        let least = if aim.rows > 1 { 4 * aim.rows } else { 1 };
        let rows = (aim.tile / along.split.step).clamp(least, LONGEST_TABLE);
        let mut across = Extent::new(nest, &choice.across, rows, aim.rows);
        let whole_rows = run.split.count == 1 && along.holds_all(&choice.along);
        // The digit that follows a whole row in the destination.
        let in_rows = choice.cell.iter().chain(&choice.run).chain(&choice.along);
        let next = in_rows.min().and_then(|digit| digit.checked_sub(1));
        let resorted = match next {
            Some(next) if whole_rows && planes == 1 => {
                across.to_resort(nest, next, 2 * panel_bytes / row_bytes)
            }
            _ => 0,
        };
        let mut granule =
            if resorted > 0 { nest.size_of(&across.digits[..resorted]) } else { aim.rows };

        // A tile that is still small takes in more digits, as further rows.
        if whole_rows
            && across.holds_all(&choice.across)
            && across.split.len * row_bytes <= panel_bytes.max(long / 2)
        {
            granule = across.split.len;
            let all: Dims<usize> =
                choice.across.iter().copied().chain(spare_digits(nest, choice, context)).collect();
            let rows = (4 * panel_bytes / row_bytes).min(LONGEST_TABLE);
            let rows = rows.max((long / row_bytes).min(SHORT_TABLE));
            across = Extent::new(nest, &all, rows.max(granule), 1);
        }
        let rows = (panel_bytes / row_bytes / granule).max(aim.rows.div_ceil(granule)) * granule;
        let Split { len, step, count } = across.split;
        across.split = Split { len: len * planes, step: step * planes, count };
        across.digits.insert_from_slice(0, &choice.planes);

        // A transposition takes its rows in the source's order, and descending rows do not join.
        let ascends = |digit: usize| {
            !matches!(choice.family, Family::Transpose { .. }) || nest.src.digits[digit].stride > 0
        };
        let follows = resorted > 0 || across.digits.first().copied() == next;
        let adjoins = !whole_rows || (follows && next.is_none_or(ascends));
        let stretch = if adjoins {
            choice.contiguous
        } else {
            along.split.len * run.split.len * cell * context.widths.target
        };
        let panel = match choice.family {
            Family::Direct if !fills_in_place(choice, context) => [1, 1],
            Family::DirectRows if !context.is_plain() => [1, along.split.len],
            _ if long > 0 && resorted == 0 => [across.split.len, along.split.len],
            // The table of offsets takes up to eight times the room that the runs do.
            Family::Gather if resorted == 0 && row_bytes > panel_bytes => {
                [1, (panel_bytes / (run_bytes + size_of::<isize>())).max(1)]
            }
            _ => [rows * planes, along.split.len],
        };
        Self { run, along, across, panel, resorted, stretch, next: next.filter(|_| whole_rows) }
    }
}

/// Whether a digit has lookups in the source that are the same for every other digit's value.
fn is_reused(nest: &Nest, digit: usize) -> bool {
    let outer: Dims<usize> = (0..digit).collect();
    nest.src.looks_up(digit) && !outer.is_empty() && !nest.ties(digit, &outer)
}

/// The digits that have no role yet and could pick rows, innermost first.
fn spare_digits(nest: &Nest, choice: &Choice, context: &Context) -> Dims<usize> {
    let roles =
        [&choice.cell, choice.run.as_slice(), &choice.along, &choice.planes, &choice.across];
    let spare =
        (0..nest.rank()).rev().filter(|digit| !roles.iter().any(|role| role.contains(digit)));
    let free = |&digit: &usize| !nest.ties(digit, &choice.along);
    if context.ordered { spare.take_while(free).collect() } else { spare.filter(free).collect() }
}
