//! The flags in the order written, which clap groups by name, and which of them belong together.

use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Args, Command, FromArgMatches};
use restride::internal::{Names, axis_in, axis_named, check_names, common_names};
use restride::{AnyView, Constant};

use super::flags::{FLAGS, PAD, REARRANGE};
use super::typed::{self, FILL, PAD_MODE, SIZE, TypedStep, Words};
use crate::failure::{Failure, Result};
use crate::values::{self, Axis};

/// A heading of the help.
pub(crate) const MANY: &str = "Files of many arrays";
const ONLY: &str = "only";
const CONCATENATE: &str = "concatenate";
const STACK: &str = "stack";
/// The flags that take a `--fill`.
const FILLED: &str = "filled";

/// The join, the steps and the `--only` flags as they were typed.
pub(crate) struct Steps {
    concatenate: Option<Axis>,
    /// The axis, and the values of the `--fill` flags that belong to it.
    stack: Option<(Axis, Vec<String>)>,
    steps: Vec<Words>,
    /// The place of each among the arguments, and its value.
    patterns: Vec<(usize, String)>,
}

/// How several inputs become one.
pub(crate) enum Join {
    Concatenate(Axis),
    /// With a fill value, the inputs may differ in their lengths.
    /// A name is that of the new axis, which comes first.
    Stack(Axis, Option<Constant>),
}

impl Join {
    /// The name of its axis, if it was given by that.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Concatenate(Axis::Named(name)) | Self::Stack(Axis::Named(name), _) => Some(name),
            _ => None,
        }
    }

    /// The join of parts, each with the names of its axes, and the names of its own.
    pub fn apply<'a>(
        &self,
        parts: Vec<AnyView<'a>>,
        names: &[Names],
    ) -> Result<(AnyView<'a>, Names)> {
        let (flag, axis) = match self {
            Self::Concatenate(axis) => (CONCATENATE, axis),
            Self::Stack(axis, _) => (STACK, axis),
        };
        let join = || -> restride::Result<_> {
            let common =
                common_names(names.iter().map(Vec::as_slice)).map(Option::unwrap_or_default);
            let (axis, mut names) = match (self, axis) {
                (_, &Axis::At(axis)) => {
                    (axis, common.unwrap_or_else(|_| vec![None; names[0].len()]))
                }
                (Self::Stack(..), _) => (0, common?),
                (_, Axis::Named(name)) => {
                    common.and_then(|all| Ok((axis_named(&all, name)? as isize, all)))?
                }
            };
            let joined = match self {
                Self::Concatenate(_) => return Ok((AnyView::concatenate(parts, axis)?, names)),
                Self::Stack(_, None) => AnyView::stack(parts, axis)?,
                Self::Stack(_, Some(fill)) => AnyView::stack_ragged(parts, axis, fill.clone())?,
            };
            names.insert(axis_in(axis, joined.rank())?, self.name().map(str::to_owned));
            self.name().map(|_| check_names(&names, joined.rank())).transpose()?;
            Ok((joined, names))
        };
        join().map_err(|error| Failure::from(error).within(format_args!("--{flag} {axis}")))
    }
}

/// Some arrays of a file, and their steps.
pub(crate) struct Selection<'a> {
    /// The values of `--only`. Without any, it is all the arrays.
    pub patterns: Vec<&'a str>,
    pub steps: Vec<TypedStep<'a>>,
}

impl Steps {
    pub fn join(&self) -> Result<Option<Join>> {
        let Some((axis, fills)) = &self.stack else {
            return Ok(self.concatenate.clone().map(Join::Concatenate));
        };
        let fill = typed::fill(fills.iter().map(String::as_str));
        Ok(Some(Join::Stack(axis.clone(), fill.map_err(|failure| failure.within("--stack"))?)))
    }

    /// Patterns with no step between them make one selection. A lone selection takes all the steps,
    /// wherever they stand, and each of several takes those that follow it.
    pub fn parse(&self) -> Result<Vec<Selection<'_>>> {
        let steps_before = |place| self.steps.partition_point(|step| step.place < place);
        let runs = self.patterns.chunk_by(|a, b| steps_before(a.0) == steps_before(b.0));
        let (starts, mut selections): (Vec<_>, Vec<_>) = runs
            .map(|run| {
                let patterns = run.iter().map(|(_, pattern)| pattern.as_str()).collect();
                (run[0].0, Selection { patterns, steps: Vec::new() })
            })
            .unzip();
        if selections.is_empty() {
            selections.push(Selection { patterns: Vec::new(), steps: Vec::new() });
        }
        for (words, number) in self.steps.iter().zip(1..) {
            let step = TypedStep::new(words, number)?;
            let own = match starts.partition_point(|&start| start < words.place) {
                0 if starts.len() > 1 => {
                    let reason =
                        "there are several selections, so each step must follow its --only";
                    return Err(Failure::usage(reason).within(&step.label));
                }
                before => before.saturating_sub(1),
            };
            selections[own].steps.push(step);
        }
        Ok(selections)
    }
}

fn repeatable(name: &'static str, value: Option<&'static str>, help: &'static str) -> Arg {
    let heading = "Steps (applied in the order written; any can repeat)";
    let arg = Arg::new(name).long(name).help(help).help_heading(heading).action(ArgAction::Append);
    match value {
        Some(value) => arg.value_name(value).allow_hyphen_values(true),
        // clap records the place of every value, but of a plain switch only the last.
        None => arg.num_args(0).default_missing_value(""),
    }
}

fn join_flag(name: &'static str, help: &'static str) -> Arg {
    let arg =
        Arg::new(name).long(name).value_name("AXIS").help(help).help_heading("Several inputs");
    arg.allow_negative_numbers(true).value_parser(values::join_axis)
}

impl Args for Steps {
    fn augment_args(command: Command) -> Command {
        let joins = [
            join_flag(
                CONCATENATE,
                "Join the inputs along this axis, a number or a name, before the steps",
            )
            .conflicts_with(STACK),
            join_flag(
                STACK,
                "Join the inputs along a new axis, before the steps; one with a name comes first",
            ),
        ];
        let steps = FLAGS.iter().map(|flag| repeatable(flag.name, flag.value, flag.help));
        let modes = "What the --pad before it holds: constant, edge, reflect, symmetric or wrap";
        let fills = "The constant of the --pad before it [default: 0], or what pads the shorter inputs of --stack";
        let options = [
            repeatable(SIZE, Some("NAME=LENGTH"), "A length for the --rearrange before it: h=32")
                .requires(REARRANGE),
            repeatable(PAD_MODE, Some("MODE"), modes).requires(PAD),
            repeatable(FILL, Some("VALUE"), fills).requires(FILLED),
        ];
        let help = "Apply the steps to the arrays that match, and copy the others. After a step, it \
                    starts another selection, which takes the steps that follow";
        let only = Arg::new(ONLY).long(ONLY).value_name("GLOB").help(help).help_heading(MANY);
        let only = only.action(ArgAction::Append).conflicts_with("name");
        let filled = ArgGroup::new(FILLED).args([PAD, STACK]).multiple(true);
        command.args(joins).args(steps).args(options).arg(only).group(filled)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Steps {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |name| {
            let places = matches.indices_of(name).into_iter().flatten();
            places.zip(matches.get_many::<String>(name).into_iter().flatten().cloned())
        };
        let mut steps = Vec::new();
        for flag in FLAGS {
            let words = |(place, value)| Words { flag, place, value, options: Vec::new() };
            steps.extend(given(flag.name).map(words));
        }
        steps.sort_by_key(|step| step.place);

        // Each of these belongs to the last flag before it that can take it, or else to the first.
        let mut stack = matches.get_one(STACK).cloned().map(|axis| (axis, Vec::new()));
        for (name, owner) in [(SIZE, REARRANGE), (PAD_MODE, PAD), (FILL, PAD)] {
            let of_stack = matches.index_of(STACK).filter(|_| name == FILL);
            let of_steps =
                steps.iter().filter(|step| step.flag.name == owner).map(|step| step.place);
            let mut owners: Vec<usize> = of_steps.chain(of_stack).collect();
            owners.sort_unstable();
            for (place, value) in given(name) {
                let owner = owners[owners.partition_point(|&own| own < place).saturating_sub(1)];
                match steps.iter_mut().find(|step| step.place == owner) {
                    Some(step) => step.options.push((name, value)),
                    None => stack.iter_mut().for_each(|(_, fills)| fills.push(value.clone())),
                }
            }
        }
        let concatenate = matches.get_one(CONCATENATE).cloned();
        Ok(Self { concatenate, stack, steps, patterns: given(ONLY).collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|steps| *self = steps)
    }
}
