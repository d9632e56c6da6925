//! Element work in the form that the converters run.

use std::fmt;
use std::sync::Arc;

use crate::buffer::Numbers;
use crate::element::{Operands, Rule, Stage};
use crate::layout::Map;
use crate::{DType, Element};

/// Operands that stay the same for this many elements, or that lie in a row, need no gathering.
const LONG_RUN: usize = 32;
/// Where they would be gathered one by one, shorter runs are worth finding too.
const SHORT_RUN: usize = 16;
/// A cycle of operands is written out to at least this many, and is at most `LONGEST_CYCLE`.
const SHORTEST_CYCLE: usize = 256;
const LONGEST_CYCLE: usize = 1 << 16;

/// Loops to run one after another over contiguous elements.
#[derive(Clone, Default)]
pub(crate) struct Pipeline {
    pub steps: Vec<Conversion>,
}

#[derive(Clone)]
pub(crate) enum Conversion {
    /// A stage without operands.
    Plain(Stage),
    /// A cast from the given type to float32, and an affine step, in one loop.
    Affine32(DType, Spread),
    /// From float32 to a byte in one loop: any affine step, any rounding, and the cast.
    Quantise { affine: Option<Spread>, rounds: bool, to: DType },
    /// Any other stage with operands.
    With(Rule, Spread),
}

/// Which operands apply at each position.
#[derive(Clone)]
pub(crate) struct Spread {
    lists: [Arc<Numbers>; 2],
    pub turns: Turns,
}

#[derive(Clone)]
pub(crate) enum Turns {
    /// So many positions in a row have one number, which the map gives for each such run.
    Runs(Map, usize),
    /// So many positions in a row have consecutive numbers, of which the map gives the first.
    Rows(Map, usize),
    /// The operands apply in turn, round and round.
    Cycle,
    /// The map gives the number at each position.
    Any(Map),
}

impl Spread {
    fn new(operands: &Operands, map: &Map) -> Self {
        let varying = || (0..map.digits.len()).filter(|&digit| map.varies_on(digit));
        let outer = |digits: usize| {
            let mut outer = map.clone();
            outer.reorder(&Vec::from_iter(0..digits));
            outer
        };
        let lists = operands.lists.clone();
        let Some((first, last)) = varying().next().zip(varying().next_back()) else {
            return Self { lists, turns: Turns::Runs(outer(0), usize::MAX) };
        };
        let (cycle, run) = (map.weight(first), map.weight(last + 1));
        let is_row = run == 1 && map.digits[last].stride == 1 && !map.looks_up(last);
        let row = if is_row { map.digits[last].len } else { 0 };
        if run < LONG_RUN && row < SHORTEST_CYCLE && cycle <= LONGEST_CYCLE {
            let mut numbers = vec![0; cycle];
            map.offsets(0, |_| 0, &mut numbers);
            let times = match cycle {
                ..SHORTEST_CYCLE => SHORTEST_CYCLE.div_ceil(cycle).next_multiple_of(8),
                _ => 1,
            };
            let numbers = numbers.repeat(times);
            let written = |list: &Numbers| list.picked(numbers.iter().map(|&it| it as usize));
            if let (Ok(a), Ok(b)) = (written(&lists[0]), written(&lists[1])) {
                return Self { lists: [a.into(), b.into()], turns: Turns::Cycle };
            }
        }
        let turns = match (run, row) {
            (SHORT_RUN.., _) => Turns::Runs(outer(last + 1), run),
            (_, LONG_RUN..) => Turns::Rows(outer(last), row),
            _ => Turns::Any(map.clone()),
        };
        Self { lists, turns }
    }

    pub fn dtype(&self) -> DType {
        self.lists[0].dtype()
    }

    #[inline]
    pub fn lists<F: Element>(&self) -> [&[F]; 2] {
        [self.lists[0].typed(), self.lists[1].typed()]
    }
}

impl Pipeline {
    pub fn new(stages: &[Stage], operand_maps: &[Map]) -> Self {
        let mut steps = Vec::with_capacity(stages.len());
        for stage in stages {
            if let Stage::Cast(DType::F32, to @ (DType::U8 | DType::I8)) = *stage {
                let rounds = steps
                    .pop_if(|last| matches!(last, Conversion::Plain(Stage::Round(_))))
                    .is_some();
                let affine = match steps
                    .pop_if(|last| matches!(last, Conversion::Affine32(DType::F32, _)))
                {
                    Some(Conversion::Affine32(_, spread)) => Some(spread),
                    _ => None,
                };
                steps.push(Conversion::Quantise { affine, rounds, to });
                continue;
            }
            let Stage::With { operands, map } = stage else {
                steps.push(Conversion::Plain(stage.clone()));
                continue;
            };
            let spread = Spread::new(operands, &operand_maps[*map]);
            let is_fused = (operands.rule, operands.dtype()) == (Rule::Affine, DType::F32)
                && !matches!(spread.turns, Turns::Any(_));
            let from_samples = |step: &mut Conversion| {
                let Conversion::Plain(Stage::Cast(from, DType::F32)) = *step else { return false };
                matches!(from, DType::U8 | DType::U16 | DType::I16)
            };
            let step = match is_fused {
                true => {
                    let from = steps.pop_if(from_samples).map_or(DType::F32, |cast| cast.input());
                    Conversion::Affine32(from, spread)
                }
                false => Conversion::With(operands.rule, spread),
            };
            steps.push(step);
        }
        Self { steps }
    }

    /// Whether the work differs from position to position.
    pub fn follows_positions(&self) -> bool {
        self.steps.iter().any(|step| match step {
            Conversion::Plain(_) | Conversion::Quantise { affine: None, .. } => false,
            Conversion::Quantise { affine: Some(spread), .. }
            | Conversion::Affine32(_, spread)
            | Conversion::With(_, spread) => !matches!(spread.turns, Turns::Runs(_, usize::MAX)),
        })
    }
}

impl Conversion {
    pub fn input(&self) -> DType {
        match self {
            Self::Plain(stage) => stage.input(),
            Self::Affine32(from, _) => *from,
            Self::Quantise { .. } => DType::F32,
            Self::With(_, spread) => spread.dtype(),
        }
    }

    pub fn output(&self) -> DType {
        match self {
            Self::Plain(stage) => stage.output(),
            Self::Affine32(..) => DType::F32,
            Self::Quantise { to, .. } => *to,
            Self::With(_, spread) => spread.dtype(),
        }
    }
}

impl fmt::Display for Conversion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(stage) => stage.fmt(f),
            Self::Quantise { affine, rounds, to } => {
                let first = [affine.as_ref().map(|_| "affine, "), rounds.then_some("round, ")];
                write!(f, "{}cast to {to}", String::from_iter(first.into_iter().flatten()))
            }
            Self::With(rule, _) => f.write_str(rule.name()),
            Self::Affine32(DType::F32, _) => f.write_str("affine"),
            Self::Affine32(..) => f.write_str("cast to float32 with affine"),
        }
    }
}
