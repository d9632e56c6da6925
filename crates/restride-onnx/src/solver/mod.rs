//! Chooses a layout for every operator of a graph, and knows nothing of ONNX.
//!
//! An operator has a **frame**: a list of abstract axes, onto which the axes of its tensors map. Its
//! **label** is an order of the frame, and gives each of those tensors a layout.
//!
//! | operator | frame |
//! |---|---|
//! | layout-carrying | one axis for each that it can move |
//! | layout-fixed | one axis in all, so that every tensor keeps its order |
//! | layout-free | none: it has no pin on the tensor |
//!
//! A tensor costs one copy for each order in memory that its operators want, beyond the first.
//! Starting from the graph as it is, the solver repeats an *expansion move*. It takes a layout that
//! one operator wants, spreads it as a proposal through all neighbours that could carry it, and
//! finds by a minimum cut the best set of them to accept. With two layouts that reaches the optimum.
//! With more, it ends where no such move helps.
//!
//! The fewest bytes can take more copies than the graph had. The solver then starts again, and
//! refuses each move that would leave it with more.

mod cut;
mod search;
#[cfg(test)]
mod tests;

use restride::{MAX_RANK, Permutation};

use crate::order::listing;

/// A quantity at three sizes of the dynamic axes: the typical one, a small one and a large one. The
/// solver minimises the first, and lets none end above where it began.
pub(crate) type Sizes = [u64; 3];

pub(crate) struct Tensor {
    pub bytes: Sizes,
    /// The axes of length 1, as bits. Moving only those copies nothing.
    pub units: u64,
    /// If its writer and its readers agree on a layout at first, nothing may come between them.
    pub joined: bool,
}

/// An operator's use of a tensor.
pub(crate) struct Pin {
    pub tensor: usize,
    /// Each axis of the tensor with its axis of the frame. Those that share one keep this order.
    pub axes: Vec<(usize, usize)>,
}

impl Pin {
    pub fn layout(&self, label: Permutation) -> Permutation {
        let on = |frame| self.axes.iter().filter(move |pair| pair.1 == frame).map(|pair| pair.0);
        listing(label.into_iter().flat_map(on))
    }

    /// The label nearest to `label` that orders this pin's axes as `wanted` lists them.
    fn reorder(&self, label: Permutation, wanted: impl Iterator<Item = usize>) -> Permutation {
        let (mut frames, mut count, mut used) = ([0; MAX_RANK], 0, 0u64);
        for pair in wanted.filter_map(|axis| self.axes.iter().find(|pair| pair.0 == axis)) {
            if used >> pair.1 & 1 == 0 {
                (frames[count], count, used) = (pair.1 as u8, count + 1, used | 1 << pair.1);
            }
        }
        let mut next = frames.iter().map(|&frame| usize::from(frame));
        listing(
            label
                .into_iter()
                .filter_map(|f| if used >> f & 1 == 1 { next.next() } else { Some(f) }),
        )
    }
}

/// What a label costs an operator beyond its copies, in bytes, or `None` if it cannot have it.
pub(crate) type Price<'a> = Box<dyn Fn(Permutation) -> Option<u64> + 'a>;

/// Other labels to try, given the nearest one, which the operator cannot have.
pub(crate) type Hint<'a> = Box<dyn Fn(Permutation) -> Vec<Permutation> + 'a>;

pub(crate) struct Operator<'a> {
    pub start: Permutation,
    pub pins: Vec<Pin>,
    pub price: Price<'a>,
    pub hint: Hint<'a>,
}

#[derive(Default)]
pub(crate) struct Problem<'a> {
    pub tensors: Vec<Tensor>,
    pub operators: Vec<Operator<'a>>,
}

impl Problem<'_> {
    /// The label of each operator.
    pub fn solve(&self) -> Vec<Permutation> {
        match search::Search::new(self, true).run() {
            (labels, false) => labels,
            (_, true) => search::Search::new(self, false).run().0,
        }
    }
}
