//! Picking a kernel family, and the digits that it works on.

use super::nest::Nest;
use super::{Context, Effect, Family, Gaps, LANE, LINE, Order, Packer, shuffle, stretches};
use crate::layout::{Dims, Lookup, Mask, spacing};
use crate::machine::Isa;

/// A stretch of memory this long is written about as fast as a longer one.
const LONG: usize = 16 * LINE;

/// So many places along one stride are worth a row of their own.
const LONG_STRIDE: usize = 24;

/// A transposition's row of so few units takes longer to place than to move.
const FEW_UNITS: usize = 12;

/// Reading gains from stretches up to the smallest page, where the processor's prefetcher stops.
pub(crate) const PAGE: usize = 4096;

/// The most rows of the source that can be read side by side, a few bytes of each in turn.
pub(super) const MOST_STREAMS: usize = 16;

/// The units at the end of a row that a lane of padded units may spill into.
pub(crate) const MARGIN: usize = 2;

/// The fewest units each way that can be transposed in registers.
#[inline]
pub(crate) fn square_side(width: usize) -> usize {
    LANE / width.next_power_of_two() + if width.is_power_of_two() { 0 } else { MARGIN }
}

/// A family, and the role of each digit in it. Lists of digits run from the innermost out.
#[derive(Clone)]
pub(super) struct Choice {
    pub family: Family,
    /// The digits inside a cell, which a kernel handles as one.
    pub cell: Dims<usize>,
    pub run: Option<usize>,
    /// The digits that may continue the run. Those that do not fit in a tile loop just outside it.
    pub along: Dims<usize>,
    /// The digits whose rows a shuffle makes together.
    pub planes: Dims<usize>,
    pub across: Dims<usize>,
    /// Rows are not contiguous in the destination.
    pub scattered: bool,
    /// The bytes of the destination that lie together.
    pub contiguous: usize,
}

impl Choice {
    /// Rows end where the line meets a digit that picks them.
    fn with_rows(mut self, across: Dims<usize>) -> Self {
        let end = self.along.iter().position(|digit| across.contains(digit));
        self.along.truncate(end.unwrap_or(self.along.len()));
        Self { across, ..self }
    }

    /// The digits whose offsets the family works out itself.
    pub fn own_digits(&self) -> impl Iterator<Item = usize> + '_ {
        self.cell.iter().chain(&self.run).chain(&self.planes).copied()
    }
}

/// The fewest units each way that can be transposed in registers, for the widths that can be.
fn register_tile(width: usize, isa: Isa) -> Option<usize> {
    let padded = matches!(width, 3 | 5..8) && isa.shuffles();
    (matches!(width, 1 | 2 | 4 | 8 | 16) || padded).then(|| square_side(width))
}

/// Whether a mask picks about a cell of each line. Below that, finding each set bit is faster than
/// going through them all.
pub(super) fn is_dense(mask: &Mask, cell_bytes: usize) -> bool {
    mask.count() >= mask.len() / LINE * cell_bytes.max(4)
}

pub(super) fn choose(nest: &Nest, context: &Context) -> Choice {
    let (source, target) = (context.widths.source, context.widths.target);
    // The innermost digits, as far as they are contiguous in the destination.
    let mut line = Dims::new();
    let mut bytes = target;
    for digit in (0..nest.rank()).rev() {
        if nest.dst_stride(digit) != Some(bytes as isize) {
            break;
        }
        line.push(digit);
        bytes *= nest.len(digit);
    }
    let shared =
        line.first().copied().filter(|&digit| nest.src_stride(digit) == Some(source as isize));
    let unit = shared.map_or(1, |digit| nest.len(digit));
    // A function is called once for all the runs of a scattered row, and requests their places ahead.
    let updates_picks = context.effect == Effect::Update
        && context.second_width == 0
        && !nest.dst.terms.is_empty()
        && unit * target == bytes;
    let is_short = bytes < if updates_picks { LONG / 2 } else { LINE };
    let scattered = is_short && line.len() < nest.rank();
    if scattered {
        line = (0..nest.rank()).rev().collect();
        // A row of one long stride is stored faster than a longer one that needs a table of places.
        let first = usize::from(shared.is_some());
        if context.effect == Effect::Copy
            && nest.len(line[first]) >= LONG_STRIDE
            && nest.dst_stride(line[first]).is_some_and(|stride| stride.unsigned_abs() < LINE)
        {
            line.truncate(first + 1);
        }
    }
    let chooser = Chooser {
        nest,
        context,
        shared,
        line: &line[usize::from(shared.is_some())..],
        unit_bytes: unit * source,
        unit_widest: unit.saturating_mul(context.widest()),
        scattered,
        contiguous: bytes,
    };
    chooser
        .direct()
        .or_else(|| chooser.along_one_digit())
        .or_else(|| chooser.stretches())
        .or_else(|| {
            let choice = chooser.in_registers().or_else(|| chooser.stepped())?;
            (context.tactic.by_units.is_none() || chooser.is_beyond_doubt(&choice))
                .then_some(choice)
        })
        .unwrap_or_else(|| chooser.gather())
}

pub(super) struct Chooser<'a> {
    pub nest: &'a Nest,
    pub context: &'a Context,
    /// The innermost digit, if it is contiguous on both sides. Its elements move as one unit.
    pub shared: Option<usize>,
    /// The digits that may go along, after the shared one.
    pub line: &'a [usize],
    pub unit_bytes: usize,
    unit_widest: usize,
    scattered: bool,
    contiguous: usize,
}

impl Chooser<'_> {
    /// A choice whose run is the shared digit.
    fn of_units(&self, family: Family) -> Choice {
        Choice {
            family,
            cell: Dims::new(),
            run: self.shared,
            along: Dims::from_slice(self.line),
            planes: Dims::new(),
            across: Dims::new(),
            scattered: self.scattered,
            contiguous: self.contiguous,
        }
    }

    /// A choice whose run is `line[run]`, with the digits inside it as the cell.
    pub fn of_cells(&self, family: Family, run: usize, planes: Dims<usize>) -> Choice {
        let cell = self.shared.iter().chain(&self.line[..run]).copied().collect();
        let rest = self.line[run + 1..].iter().copied();
        let along = rest.take_while(|digit| !planes.contains(digit)).collect();
        Choice { cell, run: Some(self.line[run]), along, planes, ..self.of_units(family) }
    }

    fn direct(&self) -> Option<Choice> {
        if self.scattered {
            let follows = |&count: &usize| {
                let bytes = self.nest.size_of(&self.line[..count]).saturating_mul(self.unit_bytes);
                self.nest
                    .src_stride(self.line[count])
                    .is_some_and(|stride| usize::try_from(stride) == Ok(bytes))
            };
            let packed = &self.line[..(0..self.line.len()).take_while(follows).count()];
            let long = packed.len() == self.line.len() || self.nest.size_of(packed) >= LINE;
            return long.then(|| Choice {
                along: Dims::from_slice(packed),
                ..self.of_units(Family::DirectRows)
            });
        }
        // Plain runs gain from a panel, which joins them into whole lines, until they are very long.
        let long = if self.context.is_plain() { 8 * LONG } else { LONG };
        (self.unit_bytes >= long).then(|| self.of_units(Family::Direct))
    }

    /// The families that need only the first digit after the shared one.
    fn along_one_digit(&self) -> Option<Choice> {
        let &digit = self.line.first().filter(|_| !self.scattered && self.unit_bytes < LINE)?;
        if self.nest.src.digits[digit].stride != 0
            || self.nest.len(digit).saturating_mul(self.unit_bytes) < 2 * LINE
        {
            return None;
        }
        let mut terms = self.nest.src.terms.iter().filter(|term| term.strides[digit] != 0);
        let family = match (terms.next(), terms.next()) {
            (None, _) => Family::Repeat,
            (Some(term), None) => {
                let Lookup::Mask(mask) = &term.lookup else { return None };
                let fits = term.strides[digit] == 1
                    && !term.varies_outside(digit..digit + 1)
                    && term.scale == self.unit_bytes as isize
                    && matches!(self.unit_bytes, 1 | 2 | 4 | 8)
                    && self.context.gaps == Gaps::Readable
                    && self.context.machine.isa.shuffles()
                    && is_dense(mask, self.unit_bytes);
                fits.then(|| Family::Compress { mask: mask.clone(), first: term.start as usize })?
            }
            _ => return None,
        };
        Some(self.of_cells(family, 0, Dims::new()))
    }

    fn stretches(&self) -> Option<Choice> {
        let &digit = self.line.first().filter(|_| !self.scattered)?;
        let family = Family::Stretches(stretches::find(self.nest, digit, self.unit_bytes)?);
        Some(self.of_cells(family, 0, Dims::new()))
    }

    /// Whether work in registers is so much faster than moving units one by one that timing that
    /// would only waste time.
    fn is_beyond_doubt(&self, choice: &Choice) -> bool {
        let is_long = |units: usize| units.saturating_mul(self.unit_bytes) >= 2 * LINE;
        self.unit_bytes == 1
            || match &choice.family {
                Family::Transpose { segment, .. } => {
                    is_long(*segment) && is_long(self.nest.size_of(&choice.along))
                }
                Family::Shuffle(shuffle) => {
                    shuffle.is_whole && choice.run.is_some_and(|run| is_long(self.nest.len(run)))
                }
                _ => true,
            }
    }

    /// Whether a digit can pick rows, whichever digits go along.
    fn may_go_across(&self, digit: usize) -> bool {
        !self.context.ordered
            && Some(digit) != self.shared
            && Some(&digit) != self.line.first()
            && (!self.nest.src.looks_up(digit) || self.picks_within_lines(digit))
            && !(self.scattered && self.nest.dst.looks_up(digit))
    }

    /// Whether a digit has lookups of its own, which use up the cache lines that the first digit of
    /// the line steps over, as in `a[:, picks].T`.
    fn picks_within_lines(&self, digit: usize) -> bool {
        let others: Dims<usize> = (0..self.nest.rank()).filter(|&other| other != digit).collect();
        let apart = spacing(&self.nest.src, digit);
        // Many picks from a few long rows are close only on average.
        let mut terms = self.nest.src.terms.iter().filter(|term| term.strides[digit] != 0);
        apart <= LINE / 2
            && terms.all(|term| term.scale.unsigned_abs() <= LINE / 2)
            && self.line.first().is_some_and(|&first| apart < spacing(&self.nest.src, first))
            && !self.nest.ties(digit, &others)
    }

    /// The first digits of the line, enough for `bytes` of the destination if there are so many.
    fn line_of(&self, bytes: usize) -> &[usize] {
        let short = |&count: &usize| {
            self.nest.size_of(&self.line[..count]).saturating_mul(self.unit_widest) < bytes
        };
        &self.line[..(0..self.line.len()).take_while(short).count()]
    }

    /// A transposition of rows that are adjacent in the source, or that a packer makes so.
    fn transpose(&self, packer: Option<Packer>) -> Option<Choice> {
        let side = register_tile(self.unit_bytes, self.context.machine.isa)?;
        let width = packer.as_ref().map_or(self.unit_bytes, |packer| packer.apart);
        let with_stride = |stride: usize| {
            let fits = |&digit: &usize| {
                self.nest.src_stride(digit).is_some_and(|s| s.unsigned_abs() == stride)
            };
            (0..self.nest.rank()).filter(fits).find(|&digit| self.may_go_across(digit))
        };
        let first = with_stride(width)?;
        // A digit can be next in line on both sides. The destination has the first claim, since a
        // partial line costs more to write than to read, but yields if the source would starve.
        const CLAIMS_AND_NEEDS: [(usize, usize); 5] =
            [(LONG, 4 * LINE), (4 * LINE, 2 * LINE), (2 * LINE, LINE), (2 * LINE, 0), (LANE, 0)];
        CLAIMS_AND_NEEDS.into_iter().find_map(|(claim, need)| {
            let claimed = self.line_of(claim).split(|&digit| digit == first).next()?;
            let mut across = Dims::from_slice(&[first]);
            while let bytes = self.nest.size_of(&across) * width
                && bytes < PAGE
                && let Some(next) = with_stride(bytes).filter(|next| !claimed.contains(next))
            {
                across.push(next);
            }
            let segment = self.nest.size_of(&across);
            let packer = packer.clone().map(Box::new);
            let choice = self.of_units(Family::Transpose { segment, packer }).with_rows(across);
            let fits = segment >= side && self.nest.size_of(&choice.along) >= side;
            (fits && segment * width >= need).then_some(choice)
        })
    }

    /// A transposition, unless a side of it is so short that something else does better.
    fn in_registers(&self) -> Option<Choice> {
        let Some(choice) = self.transpose(None) else { return self.shuffle(usize::MAX) };
        let [along, across] =
            [&choice.along, &choice.across].map(|digits| self.nest.size_of(digits));
        let is_uneven = choice.across.len() > 1 || !self.unit_bytes.is_power_of_two();
        if along <= FEW_UNITS && along * self.unit_bytes < LINE && is_uneven {
            return self.shuffle(usize::MAX);
        }
        let cost = match (along * self.unit_bytes < 2 * LINE, across * self.unit_bytes < LINE) {
            _ if !self.context.machine.isa.masks_lines() => None,
            (true, _) if self.unit_bytes <= 2 => Some(shuffle::SHORT_NARROW_ROWS_COST),
            (true, _) => Some(shuffle::SHORT_ROWS_COST),
            (_, true) => Some(shuffle::FEW_ROWS_COST),
            _ => None,
        };
        cost.and_then(|cost| self.shuffle(cost)).or(Some(choice))
    }

    /// A transposition of narrow units with short gaps between them.
    fn stepped(&self) -> Option<Choice> {
        let packer = Packer::new(self.unit_bytes, self.nest.nearest_besides(self.shared)?)?;
        let possible = self.context.gaps == Gaps::Readable && self.context.machine.isa.shuffles();
        possible.then(|| self.transpose(Some(packer)))?
    }

    fn shuffle(&self, limit: usize) -> Option<Choice> {
        let isa = self.context.machine.isa;
        let register = if isa.masks_lines() { LINE } else { LANE };
        let possible =
            !self.scattered && (1..register).contains(&self.unit_bytes) && isa.shuffles();
        possible
            .then(|| shuffle::best(self, limit))?
            .map(|choice| self.with_nearest_rows(choice, LONG / 4))
    }

    /// How many rows of the source, each on lines of its own, these digits read.
    pub fn streams(&self, digits: &[usize]) -> usize {
        let far = |&&digit: &&usize| {
            self.nest.src_stride(digit).is_some_and(|stride| stride.unsigned_abs() >= LINE)
        };
        digits.iter().filter(far).map(|&digit| self.nest.len(digit)).product()
    }

    /// Whether up to `most` of a digit's rows lie at so few places in their pages that they push each
    /// other out of the first-level cache.
    fn is_crowded(&self, digit: usize, most: usize) -> bool {
        let rows = self.streams(&[digit]).min(most);
        let stride = spacing(&self.nest.src, digit) % PAGE;
        let sets = (0..rows.min(PAGE / LINE * MOST_STREAMS))
            .fold(0u64, |sets, row| sets | 1 << (row * stride % PAGE / LINE));
        rows > MOST_STREAMS * sets.count_ones() as usize
    }

    fn gather(&self) -> Choice {
        // Crowded lines do not last until the next digit comes back to them, so that one picks rows.
        let claim = match *self.line {
            [first, next, ..]
                if spacing(&self.nest.src, next) <= LINE / 2
                    && self.is_crowded(first, usize::MAX) =>
            {
                0
            }
            _ => LONG / 4,
        };
        let mut choice = self.with_nearest_rows(self.of_units(Family::Gather), claim);
        let Some(&across) = choice.across.first() else { return choice };
        // Row by row is faster, while the source's lines last from one row to the next.
        let by_columns = match self.context.tactic.by_units {
            Some(order) => order == Order::Columns,
            None => {
                self.nest.src.looks_up(across)
                    || self
                        .line_of(LONG)
                        .iter()
                        .any(|&digit| self.is_crowded(digit, 8 * LINE / self.unit_bytes.max(1)))
            }
        };
        if by_columns && spacing(&self.nest.src, across) <= LINE / 2 && self.unit_bytes < LINE {
            choice.family = Family::Tiles;
        }
        choice
    }

    /// Rows are whatever it takes to use up the source's cache lines and pages within one tile, apart
    /// from the digits of the destination's first `claim` bytes. A gather's go on past short gaps,
    /// unless the destination's order reads the source in order anyway.
    fn with_nearest_rows(&self, choice: Choice, claim: usize) -> Choice {
        let stride = |digit: usize| spacing(&self.nest.src, digit);
        let mut nearest: Dims<usize> =
            (0..self.nest.rank()).filter(|&digit| stride(digit) > 0).collect();
        nearest.sort_unstable_by_key(|&digit| stride(digit));
        let claimed = self.line_of(claim);
        let (mut across, mut span) = (Dims::new(), self.unit_bytes);
        for digit in nearest {
            let turned = (digit + 1..self.nest.rank()).any(|inner| stride(inner) > stride(digit));
            let skips = turned && matches!(choice.family, Family::Gather);
            if span >= PAGE || stride(digit) > if skips { span + LONG } else { span.max(LINE / 2) }
            {
                break;
            }
            span = span.max(stride(digit).saturating_mul(self.nest.len(digit)));
            let taken = claimed.contains(&digit) || choice.own_digits().any(|own| own == digit);
            if !taken && self.may_go_across(digit) {
                across.push(digit);
            }
        }
        choice.with_rows(across)
    }
}
