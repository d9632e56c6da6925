//! A step as it was typed, and the library's step that it stands for.

use std::collections::HashSet;

use restride::internal::{Names, axis_named};
use restride::{AnyView, Chain, Constant, Index, Pad, Step};
use restride_io::{IndexBudget, IndexCost, OpenOptions};

use super::flags::{Flag, INDEXES, Load, PAD, one_index};
use super::named::{Mentions, Part};
use crate::failure::{Failure, Result};
use crate::values::{self, list};

// Flags that belong to a step.
pub(super) const SIZE: &str = "size";
pub(super) const PAD_MODE: &str = "pad-mode";
pub(super) const FILL: &str = "fill";

/// A step's flag and value.
pub(super) struct Words {
    pub flag: &'static Flag,
    /// The place among the arguments.
    pub place: usize,
    pub value: String,
    /// The flags that belong to it, and their values.
    pub options: Vec<(&'static str, String)>,
}

impl Words {
    /// A value such as `y=8,x=4` is a step for each axis.
    fn parse(&self, mentions: &Mentions, load: Load<'_>) -> Result<Vec<Part>> {
        let is_index = INDEXES.contains(&self.flag.name);
        let Some(pairs) =
            values::by_name(&self.value).filter(|_| is_index || self.flag.name == PAD)
        else {
            return Ok(vec![Part { step: self.step(&self.value, mentions, load)?, only: None }]);
        };
        let part = |(name, value)| {
            let axis = Some(mentions.axis(name)?);
            Ok(match is_index {
                true => {
                    Part { step: Step::Take { index: one_index(value, load)?, axis }, only: None }
                }
                false => match self.step(value, mentions, load)? {
                    Step::Pad { widths, .. } if widths.len() > 1 => {
                        return Err(Failure::usage("expected NAME=BEFORE:AFTER, as in y=8:8"));
                    }
                    step => Part { step, only: axis },
                },
            })
        };
        let parts: Vec<Part> = pairs.into_iter().map(part).collect::<Result<_>>()?;
        if parts.len() > mentions.names().len() {
            return Err(Failure::usage("it names an axis twice"));
        }
        Ok(parts)
    }

    fn step(&self, value: &str, mentions: &Mentions, load: Load<'_>) -> Result<Step> {
        let mut step = (self.flag.parse)(value, &|text| mentions.axis(text), load)?;
        let given = |name| {
            self.options.iter().filter(move |option| option.0 == name).map(|option| &*option.1)
        };
        match &mut step {
            Step::Rearrange { sizes, .. } => {
                for text in given(SIZE) {
                    sizes.extend(
                        list(text, values::size)?
                            .into_iter()
                            .map(|(name, len)| (name.to_owned(), len)),
                    );
                }
            }
            Step::Pad { mode, .. } => {
                let asked = once(PAD_MODE, given(PAD_MODE))?.map_or(Ok(Pad::ZERO), str::parse)?;
                *mode = match (asked, fill(given(FILL))?) {
                    (Pad::Constant(_), Some(value)) => Pad::Constant(value),
                    (other, Some(_)) => {
                        return Err(Failure::usage(format_args!(
                            "--pad-mode {other} takes no --fill"
                        )));
                    }
                    (mode, None) => mode,
                };
            }
            _ => {}
        }
        Ok(step)
    }

    /// The step, short enough to leave room on the line for what is wrong with it.
    fn abridged(&self) -> String {
        const SHOWN: usize = 60;
        let more = if self.value.chars().count() > SHOWN { "…" } else { "" };
        format!("--{} {:.SHOWN$}{more}", self.flag.name, self.value).trim_end().to_owned()
    }
}

fn once<'a>(name: &str, mut values: impl Iterator<Item = &'a str>) -> Result<Option<&'a str>> {
    match (values.next(), values.next()) {
        (_, Some(_)) => Err(Failure::usage(format_args!("it has more than one --{name}"))),
        (only, None) => Ok(only),
    }
}

/// The value of the `--fill` that belongs to a pad or a stack.
pub(super) fn fill<'a>(values: impl Iterator<Item = &'a str>) -> Result<Option<Constant>> {
    once(FILL, values)?.map(str::parse).transpose().map_err(Failure::usage)
}

/// A step whose value is well formed. Whether it suits the array shows when it is applied.
pub(crate) struct TypedStep<'a> {
    words: &'a Words,
    /// The step's number and its text, for messages.
    pub label: String,
    /// There is at least one, and all are of one kind.
    parts: Vec<Part>,
    mentions: Mentions,
    /// The budget that its files were read in, and what each takes of it.
    files: Option<(IndexBudget, Vec<IndexCost>)>,
}

impl<'a> TypedStep<'a> {
    /// Checks the syntax, and leaves the files for [`load`](Self::load).
    pub(super) fn new(words: &'a Words, number: usize) -> Result<Self> {
        let label = format!("step {number} ({})", words.abridged());
        let mentions = Mentions::default();
        let parts = words.parse(&mentions, &mut |_| Ok(Index::REST));
        let parts = parts.map_err(|failure| Failure::usage(failure).within(&label))?;
        Ok(Self { words, label, parts, mentions, files: None })
    }

    /// Reads the files that the step names, once for all the arrays that it will apply to.
    pub fn load(&mut self, budget: &IndexBudget, opening: &OpenOptions) -> Result {
        let mut costs = Vec::new();
        let parts = self.words.parse(&self.mentions, &mut |path| {
            let (index, cost) = budget.read(&opening.open_array(path, None)?.view()?)?;
            costs.push(cost);
            Ok(index)
        });
        self.parts = parts.map_err(|failure| failure.within(&self.label))?;
        self.files = Some((budget.clone(), costs));
        Ok(())
    }

    /// Whether it gives real numbers other values, or another type.
    pub fn changes_values(&self) -> bool {
        use Step::*;
        matches!(
            self.parts[0].step,
            Cast(_)
                | Affine { .. }
                | Clip { .. }
                | Round(_)
                | View(_)
                | Imag
                | Unpack { .. }
                | Pack(_)
        )
    }

    pub fn casts_to_float(&self) -> bool {
        matches!(self.parts[0].step, Step::Cast(dtype) if dtype.is_float() || dtype.is_complex())
    }

    pub fn needs_a_view(&self) -> bool {
        self.parts[0].step.needs_a_view()
    }

    /// Adds the names of the axes whose positions it moves, and says whether it moves no others.
    pub fn moves_only(&self, moved: &mut HashSet<String>) -> bool {
        let names = self.mentions.names();
        match self.parts[0].step {
            Step::Rot90 { .. } | Step::TakeAlongAxis { .. } | Step::Diagonal { .. } => false,
            Step::Transpose(_) | Step::SwapAxes(..) | Step::MoveAxis { .. } => true,
            Step::Cast(_) | Step::Affine { .. } | Step::Clip { .. } | Step::Round(_) => true,
            _ => {
                moved.extend(names.iter().cloned());
                !names.is_empty() && !self.mentions.has_numbers()
            }
        }
    }

    /// The axes that it pads by name.
    pub fn padded(&self) -> Vec<String> {
        let is_pad = matches!(self.parts[0].step, Step::Pad { .. });
        self.mentions.names().iter().filter(|_| is_pad).cloned().collect()
    }

    /// Whether it leaves an array with such axes as it is.
    pub fn passes_over(&self, names: &[Option<String>]) -> bool {
        self.parts.iter().all(|part| matches!(self.mentions.resolve(part, names), Ok(None)))
    }

    /// Refuses a name that no array has had. `known` are the names that the arrays started with.
    pub fn check_met(&self, known: &[Option<String>]) -> Result {
        let Some(name) = self.mentions.unmet() else { return Ok(()) };
        let failure = match axis_named(known, &name) {
            Ok(_) => Failure::failed(format_args!("no array has the axis {name:?} at this step")),
            Err(error) if known.is_empty() => Failure::from(error).hint("--dims names them"),
            Err(error) => error.into(),
        };
        Err(failure.within(&self.label))
    }

    /// It must not need a view.
    pub fn apply(&self, chain: Chain, names: &mut Names) -> Result<Chain> {
        self.apply_by(chain, names, |chain| chain, Chain::apply)
    }

    pub fn apply_to_view<'v>(&self, view: AnyView<'v>, names: &mut Names) -> Result<AnyView<'v>> {
        self.apply_by(view, names, AnyView::chain, AnyView::apply)
    }

    fn apply_by<T>(
        &self,
        start: T,
        names: &mut Names,
        chain: fn(&T) -> &Chain,
        apply: fn(T, &Step) -> restride::Result<T>,
    ) -> Result<T> {
        self.parts.iter().try_fold(start, |view, part| {
            let step = self.mentions.resolve(part, names).map_err(|cause| self.failure(cause))?;
            let Some(step) = step else { return Ok(view) };
            self.admit(chain(&view))?;
            let before = chain(&view).shape().to_vec();
            let view = apply(view, &step).map_err(|error| self.failure(error))?;
            *names = step.names_after(names, [&before, chain(&view).shape()]);
            Ok(view)
        })
    }

    /// Refuses a chain on which the step would make tables beyond the budget.
    fn admit(&self, chain: &Chain) -> Result {
        let admitted = self.files.iter().try_for_each(|(budget, costs)| budget.admit(costs, chain));
        admitted.map_err(|error| self.failure(error))
    }

    fn failure(&self, cause: impl Into<Failure>) -> Failure {
        cause.into().within(&self.label)
    }
}
