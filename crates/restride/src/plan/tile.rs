//! Cutting a nest into tiles and panels that fit the caches.

use super::choose::{Choice, LONG};
use super::nest::Nest;
use super::{Context, Family, LINE, Split};
use crate::layout::Dims;

/// The most entries in a tile's table of offsets: 64 KiB of them.
const LONGEST_TABLE: usize = 8192;

/// The digits of a group that go inside a tile, innermost first. The last may be cut into pieces.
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

    fn holds_all(&self, candidates: &[usize]) -> bool {
        self.digits.len() == candidates.len() && self.split.count == 1
    }
}

/// The shape of a tile.
pub(super) struct Tile {
    pub run: Extent,
    pub along: Extent,
    pub across: Extent,
    pub panel: [usize; 2],
}

pub(crate) fn knob(name: &str, default: usize) -> usize {
    static ON: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| std::env::var_os("K_ON").is_some());
    if !*ON {
        return default;
    }
    std::env::var(name).ok().and_then(|v| v.parse().ok()).unwrap_or(default)
}

impl Tile {
    pub fn new(nest: &Nest, choice: &Choice, context: &Context<'_>) -> Self {
        let (machine, source) = (context.machine, context.widths.source.max(1));
        let cell = nest.size_of(&choice.cell);
        let planes = nest.size_of(&choice.planes);
        let cell_bytes = cell * context.widest() * planes;
        let panel_bytes = machine.l1 / knob("panel", 4);

        let (longest_run, block) = match &choice.family {
            Family::Direct if context.is_plain() => (machine.l2 / knob("direct", 16), 1),
            Family::Shuffle(shuffle) => (machine.l1 * 4 / knob("srun", 16), 4 * shuffle.cells),
            _ => (machine.l1 * 4 / knob("run", 16), 1),
        };
        // A transposed or scattered run is one unit, and is never cut.
        let whole = choice.scattered || matches!(choice.family, Family::Transpose { .. });
        let cells = if whole { usize::MAX / 4 } else { (longest_run / cell_bytes).max(4 * block) };
        let run = Extent::new(nest, choice.run.as_slice(), cells, LINE);
        let run_bytes = run.split.step * cell_bytes;

        // Sizes from here on count runs.
        let rows = nest.size_of(&choice.across);
        let reused = choice
            .along
            .first()
            .filter(|&&digit| is_reused(nest, digit))
            .map_or(0, |&digit| nest.len(digit));
        let (volume, row, least_rows) = match choice.family {
            Family::Transpose { .. } => {
                let unit = run.split.len * source;
                let least_rows = (knob("pw", LINE) / unit.next_power_of_two()).max(4);
                let row = (knob("row", LONG / 2) / (run.split.len * context.widths.target.max(1)))
                    .min(knob("maxrow", 256));
                let row = row.max(panel_bytes / (run_bytes * rows)).max(32);
                (machine.l2 / knob("tile", 8) / unit, row, least_rows)
            }
            Family::Gather | Family::Shuffle(_) if rows > 1 => {
                let volume = machine.l2 / knob("gtile", 32) / run_bytes;
                let wanted = rows.min(LONG.div_ceil(run_bytes));
                (volume, (volume / wanted).max(LONG / 2 / run_bytes), 1)
            }
            // Offsets that must be looked up are worth using for row after row.
            Family::Gather if reused * run_bytes >= LONG / 2 => {
                (0, reused.min(machine.l2 / 16 / run_bytes), 1)
            }
            _ => (panel_bytes / run_bytes, panel_bytes / run_bytes, 1),
        };
        let row = if run.split.count > 1 { 1 } else { row.min(LONGEST_TABLE) };
        let along =
            Extent::new(nest, &choice.along, row, (LINE / run_bytes.next_power_of_two()).max(1));
        let row_bytes = along.split.step * run_bytes;
        let wanted = (volume / along.split.step).clamp(4 * least_rows - 3, LONGEST_TABLE);
        let mut across = Extent::new(nest, &choice.across, wanted, least_rows.max(1));
        let mut panel_rows = (panel_bytes / row_bytes / least_rows).max(1) * least_rows;

        // A tile that is still small takes in more digits, as further rows.
        let complete = run.split.count == 1 && along.holds_all(&choice.along);
        if complete
            && across.holds_all(&choice.across)
            && across.split.len * row_bytes <= panel_bytes
        {
            let segment = across.split.len;
            let more = spare_digits(nest, choice, context);
            let all: Dims<usize> = choice.across.iter().copied().chain(more).collect();
            let wanted = (knob("batch", 4) * panel_bytes / row_bytes).min(LONGEST_TABLE);
            across = Extent::new(nest, &all, wanted.max(segment), 1);
            panel_rows = (panel_bytes / row_bytes / segment).max(1) * segment;
        }
        if !choice.planes.is_empty() {
            across.digits.insert_from_slice(0, &choice.planes);
            across.split = Split {
                len: across.split.len * planes,
                step: across.split.step * planes,
                ..across.split
            };
        }
        let panel = match choice.family {
            Family::Gather if row_bytes > panel_bytes / knob("gp", 4) => {
                [1, (panel_bytes / knob("gp", 4) / run_bytes).max(1)]
            }
            Family::Direct => [1, 1],
            Family::DirectRows => [1, along.split.longest()],
            _ => [panel_rows * planes, along.split.longest()],
        };
        Self { run, along, across, panel }
    }
}

/// Whether a digit has lookups in the source that are the same for every other digit's value.
fn is_reused(nest: &Nest, digit: usize) -> bool {
    let outer: Dims<usize> = (0..digit).collect();
    nest.src.looks_up(digit) && !outer.is_empty() && !nest.ties(digit, &outer)
}

/// The digits that have no role yet and could pick rows, innermost first.
fn spare_digits(nest: &Nest, choice: &Choice, context: &Context<'_>) -> Dims<usize> {
    let roles =
        [&choice.cell, choice.run.as_slice(), &choice.along, &choice.planes, &choice.across];
    let spare =
        (0..nest.rank()).rev().filter(|digit| !roles.iter().any(|role| role.contains(digit)));
    let free = |&digit: &usize| !nest.ties(digit, &choice.along);
    if context.ordered { spare.take_while(free).collect() } else { spare.filter(free).collect() }
}
