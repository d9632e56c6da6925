//! The adjoint of a run of selecting steps, which carries a gradient back through them.
//!
//! Such steps only pick elements, so their adjoint writes each value to the place that its element
//! came from, and adds where several came from one. Those places are found by taking the steps on a
//! source of bare positions. For a permutation, that gives one copy with the chain as its destination.

use std::sync::Arc;

use super::Step;
use crate::layout::{Dims, Map, Repeats};
use crate::{AnyView, Backing, Chain, Constant, DType, Error, Index, Order, Pad, Result};

/// A source whose offsets are the row-major positions of its elements.
struct Positions;

impl Backing for Positions {}

/// Steps that [select](Step::selects), on an array of some shape.
pub struct Selection {
    shape: Dims<usize>,
    steps: Vec<Step>,
    view: AnyView<'static>,
}

/// How values in the shape of a [`Selection`]'s result go back to a packed array.
pub struct Adjoint {
    /// What is written, in any order.
    pub shares: Vec<Share>,
    /// Whether a place may get several values, which must then be added to zeros.
    pub adds: bool,
    /// Whether assigning the shares writes all of the array.
    pub covers: bool,
}

/// Some of the values, and their places.
pub struct Share {
    positions: Chain,
    /// Its shape is that of the places, after [`summed`](Self::summed) more axes.
    pub values: Chain,
    /// So many leading axes of the values show the same places, and are to be summed over.
    pub summed: usize,
}

impl Step {
    /// Whether each element of its result is one of the view's, unchanged, or a constant.
    #[doc(hidden)]
    pub fn selects(&self) -> bool {
        use Step::*;
        let is_work = matches!(self, Cast(_) | Conj | Affine { .. } | Clip { .. } | Round(_));
        matches!(self, Pad { .. }) || !(is_work || self.needs_a_view())
    }
}

impl Selection {
    /// No steps yet.
    pub fn new(shape: &[usize]) -> Result<Self> {
        let view = AnyView::new(Arc::new(Positions), Chain::new(DType::U8, shape, Order::C)?);
        Ok(Self { shape: shape.into(), steps: Vec::new(), view })
    }

    /// Takes one more step.
    pub fn push(&mut self, step: &Step) -> Result<()> {
        let step = match step {
            Step::Pad { widths, mode: Pad::Constant(_) } => {
                Step::Pad { widths: widths.clone(), mode: Pad::ZERO }
            }
            step => step.clone(),
        };
        self.view = self.view.clone().apply(&step)?;
        self.steps.push(step);
        Ok(())
    }

    /// The shape before the steps, and after them.
    pub fn shapes(&self) -> [&[usize]; 2] {
        [&self.shape, self.view.shape()]
    }

    /// The linear part of the steps, in which every constant is zero.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// `values` has the shape after the steps.
    pub fn adjoint(&self, values: &Chain) -> Result<Adjoint> {
        crate::internal::check_shape(self.view.shape(), values.shape())?;
        let mut shares = Vec::new();
        if self.view.backing().is_none() {
            self.view.for_each_piece(values, |piece| {
                if !piece.backing.as_any().is_some_and(|source| source.is::<Constant>()) {
                    shares.push(Share::new(piece.chain(), piece.companion())?);
                }
                Ok::<_, Error>(())
            })?;
        } else if values.size() > 0 {
            // A piece would have forgotten what the steps know of repeats.
            shares.push(Share::new(self.view.chain().clone(), values.clone())?);
        }
        let adds = shares.len() > 1 || shares.iter().any(Share::may_repeat);
        let written: usize = shares.iter().map(|share| share.positions.size()).sum();
        Ok(Adjoint { covers: !adds && written == self.shape.iter().product(), adds, shares })
    }
}

impl Share {
    fn new(mut positions: Chain, mut values: Chain) -> Result<Self> {
        let digits = positions.repeating_digits();
        let summed = digits.iter().filter(|&&(len, repeats)| repeats && len > 1).count();
        if summed > 0 {
            let lens: Dims<usize> = digits.iter().map(|&(len, _)| len).collect();
            let mut order: Dims<usize> = (0..lens.len()).collect();
            order.sort_by_key(|&digit| !(digits[digit].1 && lens[digit] > 1));
            values = values.reshape(&lens)?.permute(&order)?;
            let mut first = vec![Index::from(0); summed];
            first.resize(lens.len(), (..).into());
            positions = positions.reshape(&lens)?.permute(&order)?.index(first)?;
        }
        // Two positions are the same element or have no byte in common, just as in windows.
        if positions.layout.overlaps() {
            let is_spread = positions.layout.is_spread(1);
            positions.layout.set_repeats(if is_spread {
                &Repeats::Never
            } else {
                &Repeats::Windows
            });
        }
        Ok(Self { positions, values, summed })
    }

    /// Searching an index that is on a device would fetch it.
    fn may_repeat(&self) -> bool {
        let layout = &self.positions.layout;
        !layout.is_known_distinct()
            && (layout.maps().any(Map::is_resident) || !layout.is_distinct())
    }

    /// The places, in a packed array of this type.
    pub fn places(&self, dtype: DType) -> Chain {
        let (mut layout, mut map) =
            (self.positions.layout.clone(), self.positions.layout.map().clone());
        map.scale(dtype.size() as isize);
        layout.set_map(map);
        Chain::of(dtype, layout)
    }
}
