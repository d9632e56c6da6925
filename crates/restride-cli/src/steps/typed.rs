//! A step as it was typed, and the library's step that it stands for.

use restride::{AnyView, Chain, Constant, Index, Pad, Step};
use restride_io::{IndexBudget, IndexCost, OpenOptions};

use super::flags::{Flag, Load};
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
    fn parse(&self, load: Load<'_>) -> Result<Step> {
        let mut step = (self.flag.parse)(&self.value, load)?;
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
    pub step: Step,
    /// The budget that its files were read in, and what each takes of it.
    files: Option<(IndexBudget, Vec<IndexCost>)>,
}

impl<'a> TypedStep<'a> {
    /// Checks the syntax, and leaves the files for [`load`](Self::load).
    pub(super) fn new(words: &'a Words, number: usize) -> Result<Self> {
        let label = format!("step {number} ({})", words.abridged());
        let step = words.parse(&mut |_| Ok(Index::REST));
        let step = step.map_err(|failure| Failure::usage(failure).within(&label))?;
        Ok(Self { words, label, step, files: None })
    }

    /// Reads the files that the step names, once for all the arrays that it will apply to.
    pub fn load(&mut self, budget: &IndexBudget) -> Result {
        let mut costs = Vec::new();
        let step = self.words.parse(&mut |path| {
            let (index, cost) = budget.read(&OpenOptions::new().open_array(path, None)?.view()?)?;
            costs.push(cost);
            Ok(index)
        });
        self.step = step.map_err(|failure| failure.within(&self.label))?;
        self.files = Some((budget.clone(), costs));
        Ok(())
    }

    /// Whether it gives real numbers other values, or another type.
    pub fn changes_values(&self) -> bool {
        use Step::*;
        matches!(
            self.step,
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
        matches!(self.step, Step::Cast(dtype) if dtype.is_float() || dtype.is_complex())
    }

    /// It must not need a view.
    pub fn apply(&self, chain: Chain) -> Result<Chain> {
        self.admit(&chain)?;
        chain.apply(&self.step).map_err(|error| self.failure(error))
    }

    pub fn apply_to_view<'v>(&self, view: AnyView<'v>) -> Result<AnyView<'v>> {
        self.admit(view.chain())?;
        view.apply(&self.step).map_err(|error| self.failure(error))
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
