//! Element work in the form that the converters run.

use std::fmt;

use crate::DType;
use crate::element::cast::Cast;
use crate::element::{Factors, Stage};
use crate::layout::Map;

/// Factors that stay the same for this many elements are applied as scalars.
const LONG_RUN: usize = 32;
/// A cycle of factors is written out to at least this many, and is at most `LONGEST_CYCLE`.
const SHORTEST_CYCLE: usize = 256;
const LONGEST_CYCLE: usize = 1 << 16;

/// Loops to run one after another over contiguous elements.
#[derive(Clone, Default)]
pub(crate) struct Pipeline {
    pub steps: Vec<Conversion>,
}

#[derive(Clone)]
pub(crate) enum Conversion {
    /// Any stage but an affine one.
    Plain(Stage),
    /// A cast from the given type to float32, and an affine step, in one loop.
    Affine32(DType, Spread<f32>),
    Affine64(Spread<f64>),
}

/// Which factors apply at each position.
#[derive(Clone)]
pub(crate) struct Spread<F> {
    pub scales: Vec<F>,
    pub offsets: Vec<F>,
    /// The number of the factors at each position, and for how many positions at a time it stays
    /// the same. Without it, the factors apply in turn, round and round.
    pub runs: Option<(Map, usize)>,
}

impl<F: Copy> Spread<F>
where
    f64: Cast<F>,
{
    fn new(factors: &Factors, map: &Map) -> Self {
        let varying = || (0..map.digits.len()).filter(|&digit| map.varies_on(digit));
        let run = varying().next_back().map_or(usize::MAX, |digit| map.weight(digit + 1));
        let cycle = varying().next().map_or(1, |digit| map.weight(digit));
        if run >= LONG_RUN || cycle > LONGEST_CYCLE {
            let narrow = |values: &[f64]| values.iter().map(|value| value.cast()).collect();
            let (scales, offsets) = (narrow(&factors.scales), narrow(&factors.offsets));
            return Self { scales, offsets, runs: Some((map.clone(), run)) };
        }
        let mut numbers = vec![0; cycle];
        map.offsets(0, |_| 0, &mut numbers);
        let numbers = numbers.repeat(if cycle < SHORTEST_CYCLE {
            SHORTEST_CYCLE.div_ceil(cycle).next_multiple_of(8)
        } else {
            1
        });
        let spread =
            |values: &[f64]| numbers.iter().map(|&number| values[number as usize].cast()).collect();
        Self { scales: spread(&factors.scales), offsets: spread(&factors.offsets), runs: None }
    }
}

impl Pipeline {
    pub fn new(stages: &[Stage], operand_maps: &[Map]) -> Self {
        let mut steps = Vec::with_capacity(stages.len());
        for stage in stages {
            let step = match stage {
                Stage::Affine { dtype: DType::F64, factors, map } => {
                    Conversion::Affine64(Spread::new(factors, &operand_maps[*map]))
                }
                Stage::Affine { factors, map, .. } => {
                    let from_samples = |step: &mut Conversion| {
                        matches!(
                            step,
                            Conversion::Plain(Stage::Cast(
                                DType::U8 | DType::U16 | DType::I16,
                                DType::F32
                            ))
                        )
                    };
                    let from = steps.pop_if(from_samples).map_or(DType::F32, |cast| cast.input());
                    Conversion::Affine32(from, Spread::new(factors, &operand_maps[*map]))
                }
                _ => Conversion::Plain(stage.clone()),
            };
            steps.push(step);
        }
        Self { steps }
    }

    /// Whether the work differs from position to position.
    pub fn follows_positions(&self) -> bool {
        self.steps.iter().any(|step| match step {
            Conversion::Plain(_) => false,
            Conversion::Affine32(_, spread) => spread.scales.len() > 1,
            Conversion::Affine64(spread) => spread.scales.len() > 1,
        })
    }
}

impl Conversion {
    pub fn input(&self) -> DType {
        match self {
            Self::Plain(stage) => stage.input(),
            Self::Affine32(from, _) => *from,
            Self::Affine64(_) => DType::F64,
        }
    }

    pub fn output(&self) -> DType {
        match self {
            Self::Plain(stage) => stage.output(),
            Self::Affine32(..) => DType::F32,
            Self::Affine64(_) => DType::F64,
        }
    }
}

impl fmt::Display for Conversion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(stage) => stage.fmt(f),
            Self::Affine32(DType::F32, _) | Self::Affine64(_) => f.write_str("affine"),
            Self::Affine32(..) => f.write_str("cast to float32 with affine"),
        }
    }
}
