//! The steps as flags. clap groups values by flag, so this puts them back in the order written.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use super::{Action, Key, Selection, Step, affine, digit_reverse};
use crate::convert::MANY;
use crate::failure::{Failure, Result};
use crate::values::{self, list};

struct Flag {
    name: &'static str,
    /// What help calls the value, if the flag takes one.
    value: Option<&'static str>,
    help: &'static str,
    parse: fn(&str) -> Result<Action<'_>>,
}

const REARRANGE: &str = "rearrange";
const SIZE: &str = "size";
const ONLY: &str = "only";

const FLAGS: &[Flag] = &[
    Flag {
        name: "index",
        value: Some("KEY"),
        help: "Select as NumPy does: '1, ::-1, [0,2], ..., None, @rows.npy'",
        parse: |text| Key::parse(text).map(Action::Index),
    },
    Flag {
        name: "oindex",
        value: Some("KEY"),
        help: "Select with each list or mask on its own axis",
        parse: |text| Key::parse(text).map(Action::Oindex),
    },
    Flag {
        name: "transpose",
        value: Some("AXES"),
        help: "Put the axes in this order: 2,0,1",
        parse: |text| list(text, values::axis).map(Action::Transpose),
    },
    Flag {
        name: "flip",
        value: Some("AXES"),
        help: "Reverse the positions along these axes: 0",
        parse: |text| list(text, values::axis).map(Action::Flip),
    },
    Flag {
        name: "reshape",
        value: Some("SHAPE"),
        help: "Give the elements another shape, in row-major order: -1,384",
        parse: |text| list(text, values::length).map(Action::Reshape),
    },
    Flag {
        name: "digit-reverse",
        value: Some("AXIS:RADICES"),
        help: "Reorder an axis for a mixed-radix FFT: 1:8,5,3",
        parse: digit_reverse,
    },
    Flag {
        name: "cast",
        value: Some("TYPE"),
        help: "Convert the elements: float16, '>i2'",
        parse: |text| text.parse().map(Action::Cast).map_err(Failure::usage),
    },
    Flag { name: "conj", value: None, help: "Negate imaginary parts", parse: |_| Ok(Action::Conj) },
    Flag {
        name: "affine",
        value: Some("[AXIS:]SCALES:OFFSETS"),
        help: "Compute x * scale + offset on floats: 1/255:0, or 0:0.5,0.25,2:0,0,-1",
        parse: affine,
    },
    Flag {
        name: REARRANGE,
        value: Some("PATTERN"),
        help: "Split, reorder and merge axes as einops does: '(h d) i -> d h i'",
        parse: |pattern| Ok(Action::Rearrange { pattern, sizes: Vec::new() }),
    },
];

/// The steps and the `--only` flags as they were typed, in order.
pub(crate) struct Steps {
    steps: Vec<Typed>,
    /// The place of each among the arguments, and its value.
    patterns: Vec<(usize, String)>,
}

struct Typed {
    flag: &'static Flag,
    /// The place among the arguments.
    place: usize,
    value: String,
    /// The values of the `--size` flags that belong to a `--rearrange`.
    sizes: Vec<String>,
}

impl Steps {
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
        for (typed, number) in self.steps.iter().zip(1..) {
            let label = format!("step {number} ({})", typed.abridged());
            let action = typed.parse().map_err(|failure| failure.within(&label))?;
            let own = match starts.partition_point(|&start| start < typed.place) {
                0 if starts.len() > 1 => {
                    let reason =
                        "there are several selections, so each step must follow its --only";
                    return Err(Failure::usage(reason).within(&label));
                }
                before => before.saturating_sub(1),
            };
            selections[own].steps.push(Step { label, action });
        }
        Ok(selections)
    }
}

impl Typed {
    fn parse(&self) -> Result<Action<'_>> {
        let mut action = (self.flag.parse)(&self.value)?;
        if let Action::Rearrange { sizes, .. } = &mut action {
            for text in &self.sizes {
                sizes.extend(list(text, values::size)?);
            }
        }
        Ok(action)
    }

    /// The step, short enough to leave room on the line for what is wrong with it.
    fn abridged(&self) -> String {
        const SHOWN: usize = 60;
        let more = if self.value.chars().count() > SHOWN { "…" } else { "" };
        format!("--{} {:.SHOWN$}{more}", self.flag.name, self.value).trim_end().to_owned()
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

impl Args for Steps {
    fn augment_args(command: Command) -> Command {
        let size =
            repeatable(SIZE, Some("NAME=LENGTH"), "A length for the --rearrange before it: h=32");
        let steps = FLAGS.iter().map(|flag| repeatable(flag.name, flag.value, flag.help));
        let help = "Apply the steps to the arrays that match, and copy the others. After a step, it \
                    starts another selection, which takes the steps that follow";
        let only = Arg::new(ONLY).long(ONLY).value_name("GLOB").help(help).help_heading(MANY);
        let only = only.action(ArgAction::Append).conflicts_with("name");
        command.args(steps).arg(size.requires(REARRANGE)).arg(only)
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
            let typed = |(place, value)| Typed { flag, place, value, sizes: Vec::new() };
            steps.extend(given(flag.name).map(typed));
        }
        steps.sort_by_key(|step| step.place);

        // A size belongs to the last pattern before it, or else to the first.
        let mut patterns: Vec<_> =
            steps.iter_mut().filter(|step| step.flag.name == REARRANGE).collect();
        for (place, size) in given(SIZE) {
            let before = patterns.partition_point(|pattern| pattern.place < place);
            patterns[before.saturating_sub(1)].sizes.push(size);
        }
        Ok(Self { steps, patterns: given(ONLY).collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|steps| *self = steps)
    }
}
