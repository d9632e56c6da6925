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

mod cut;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};

use restride::Permutation;

use self::cut::Choices;
use crate::order::{listing, memory_order};

/// A quantity at three sizes of the dynamic axes: the typical one, a small one and a large one. The
/// solver minimises the first, and lets none end above where it began.
pub(crate) type Sizes = [u64; 3];

// These settle ties, in bytes: first for fewer copies, then fewer reshapes, then fewer changes.
const COPY: u128 = 4096;
const RESHAPE: u128 = 64;
const CHANGE: u128 = 1;

/// More than all the copies of any graph.
const FORBIDDEN: u128 = 1 << 96;

pub(crate) struct Tensor {
    pub bytes: Sizes,
    /// The axes of length 1, as bits. Moving only those copies nothing.
    pub units: u64,
    /// Nothing may come between its writer and its readers.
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
        let mut frames = Vec::new();
        for axis in wanted {
            let frame = self.axes.iter().find(|pair| pair.0 == axis).map(|pair| pair.1);
            frames.extend(frame.filter(|frame| !frames.contains(frame)));
        }
        let mut next = frames.iter().copied();
        listing(
            label
                .into_iter()
                .filter_map(|f| if frames.contains(&f) { next.next() } else { Some(f) }),
        )
    }
}

/// What a label costs an operator beyond its copies, in bytes, or `None` if it cannot have it.
pub(crate) type Price<'a> = Box<dyn Fn(Permutation) -> Option<u64> + 'a>;

pub(crate) struct Operator<'a> {
    pub start: Permutation,
    pub pins: Vec<Pin>,
    pub price: Price<'a>,
    /// Labels to try when reordering one pin's axes gives none that it can have.
    pub hints: Vec<Permutation>,
}

#[derive(Default)]
pub(crate) struct Problem<'a> {
    pub tensors: Vec<Tensor>,
    pub operators: Vec<Operator<'a>>,
}

/// New labels for some operators.
type Proposal = BTreeMap<usize, Permutation>;

impl Problem<'_> {
    /// The label of each operator.
    pub fn solve(&self) -> Vec<Permutation> {
        let mut search = Search::new(self);
        // Every accepted move lowers the cost, so this ends.
        while search.sweep() {}
        search.labels
    }
}

struct Search<'a> {
    problem: &'a Problem<'a>,
    /// For each tensor, its pins and their operators.
    pins: Vec<Vec<(usize, &'a Pin)>>,
    labels: Vec<Permutation>,
    /// What has been saved so far: bytes at each size, and then copies.
    saved: [i128; 4],
}

impl<'a> Search<'a> {
    fn new(problem: &'a Problem<'a>) -> Self {
        let mut pins = vec![Vec::new(); problem.tensors.len()];
        for (index, operator) in problem.operators.iter().enumerate() {
            operator.pins.iter().for_each(|pin| pins[pin.tensor].push((index, pin)));
        }
        let labels = problem.operators.iter().map(|operator| operator.start).collect();
        Self { problem, pins, labels, saved: [0; 4] }
    }

    /// The layouts that are wanted of a tensor, once these operators have switched.
    fn layouts(&self, tensor: usize, switched: &Proposal) -> BTreeSet<Permutation> {
        let label = |operator| *switched.get(&operator).unwrap_or(&self.labels[operator]);
        self.pins[tensor].iter().map(|&(operator, pin)| pin.layout(label(operator))).collect()
    }

    /// Tries a move from each tensor on which operators disagree, and says whether any helped.
    fn sweep(&mut self) -> bool {
        let mut improved = false;
        // A region is proposed once, however many of its borders lead to it.
        let mut tried = HashSet::new();
        for tensor in 0..self.pins.len() {
            let layouts = self.layouts(tensor, &Proposal::new());
            for &layout in layouts.iter().filter(|_| layouts.len() > 1) {
                if tried.insert((tensor, layout)) {
                    let proposal = self.spread(tensor, layout, &mut tried);
                    improved |= self.accept(&self.best_part(&proposal));
                }
            }
        }
        improved
    }

    fn spread(
        &self,
        tensor: usize,
        layout: Permutation,
        tried: &mut HashSet<(usize, Permutation)>,
    ) -> Proposal {
        let mut proposal = Proposal::new();
        let mut reached = HashSet::from([tensor]);
        let mut queue = VecDeque::from([(tensor, layout)]);
        while let Some((tensor, layout)) = queue.pop_front() {
            tried.insert((tensor, layout));
            for &(operator, pin) in &self.pins[tensor] {
                if proposal.contains_key(&operator) {
                    continue;
                }
                let Some(label) = self.label_for(operator, pin, layout) else { continue };
                proposal.insert(operator, label);
                for next in &self.problem.operators[operator].pins {
                    let layout = next.layout(label);
                    if layout != next.layout(self.labels[operator]) && reached.insert(next.tensor) {
                        queue.push_back((next.tensor, layout));
                    }
                }
            }
        }
        proposal
    }

    /// Another label, under which an operator wants this layout of a pin, or at least its order in
    /// memory.
    fn label_for(&self, index: usize, pin: &Pin, layout: Permutation) -> Option<Permutation> {
        let (operator, now) = (&self.problem.operators[index], self.labels[index]);
        let units = self.problem.tensors[pin.tensor].units;
        let moving = layout.into_iter().filter(|axis| units >> axis & 1 == 0);
        let nearest = [pin.reorder(now, layout.into_iter()), pin.reorder(now, moving)];
        let fits = |&label: &Permutation| {
            memory_order(pin.layout(label), units) == memory_order(layout, units)
                && (operator.price)(label).is_some()
        };
        let mut labels = nearest.into_iter().chain([operator.start]).chain(operator.hints.clone());
        labels.find(fits).filter(|&label| label != now)
    }

    fn price(&self, operator: usize, label: Permutation) -> u128 {
        let operator = &self.problem.operators[operator];
        let change = if label == operator.start { 0 } else { CHANGE };
        (operator.price)(label).map_or(FORBIDDEN, u128::from) + change
    }

    /// What each further order in memory of a tensor costs, and each further layout.
    fn weights(&self, tensor: usize) -> (u128, u128) {
        let tensor = &self.problem.tensors[tensor];
        (u128::from(tensor.bytes[0]) + COPY, if tensor.joined { FORBIDDEN } else { RESHAPE })
    }

    fn touched(&self, proposal: &Proposal) -> BTreeSet<usize> {
        let pins = proposal.keys().flat_map(|&operator| &self.problem.operators[operator].pins);
        pins.map(|pin| pin.tensor).collect()
    }

    /// The operators that do best to accept a proposal.
    fn best_part(&self, proposal: &Proposal) -> Proposal {
        let variables: BTreeMap<_, _> = proposal.keys().copied().zip(0..).collect();
        let mut choices = Choices::new(proposal.len());
        for (variable, (&operator, &label)) in proposal.iter().enumerate() {
            choices.charge_any(&[variable], &[], self.price(operator, self.labels[operator]));
            choices.charge_any(&[], &[variable], self.price(operator, label));
        }
        for tensor in self.touched(proposal) {
            let (copy, reshape) = self.weights(tensor);
            for (units, weight) in [(self.problem.tensors[tensor].units, copy), (0, reshape)] {
                // For each order: who wants it by staying, and who by switching.
                let mut wanted: BTreeMap<_, (Vec<_>, Vec<_>)> = BTreeMap::new();
                let mut certain = BTreeSet::new();
                for &(operator, pin) in &self.pins[tensor] {
                    let order = |label| memory_order(pin.layout(label), units);
                    let now = order(self.labels[operator]);
                    match proposal.get(&operator).map(|&label| order(label)) {
                        Some(new) if new != now => {
                            wanted.entry(now).or_default().0.push(variables[&operator]);
                            wanted.entry(new).or_default().1.push(variables[&operator]);
                        }
                        _ => _ = certain.insert(now),
                    }
                }
                for (order, (staying, switching)) in wanted {
                    if !certain.contains(&order) {
                        choices.charge_any(&staying, &switching, weight);
                    }
                }
            }
        }
        let switches = choices.cheapest();
        let accepted = proposal.iter().zip(switches).filter(|&(_, switches)| switches);
        accepted.map(|((&operator, &label), _)| (operator, label)).collect()
    }

    /// Switches these operators, if that costs less, and leaves no more copies or bytes than at first.
    fn accept(&mut self, switched: &Proposal) -> bool {
        let (mut gain, mut saved) = (0i128, self.saved);
        for (&operator, &label) in switched {
            gain += self.price(operator, self.labels[operator]) as i128;
            gain -= self.price(operator, label) as i128;
        }
        for index in self.touched(switched) {
            let (tensor, (copy, reshape)) = (&self.problem.tensors[index], self.weights(index));
            for (state, sign) in [(&Proposal::new(), 1), (switched, -1)] {
                let layouts = self.layouts(index, state);
                let orders: BTreeSet<_> =
                    layouts.iter().map(|&layout| memory_order(layout, tensor.units)).collect();
                let copies = sign * orders.len() as i128;
                gain += copies * copy as i128 + sign * layouts.len() as i128 * reshape as i128;
                for (saved, bytes) in saved.iter_mut().zip(tensor.bytes.into_iter().chain([1])) {
                    *saved += copies * i128::from(bytes);
                }
            }
        }
        let helps = gain > 0 && saved.iter().all(|&saved| saved >= 0);
        if helps {
            self.saved = saved;
            switched.iter().for_each(|(&operator, &label)| self.labels[operator] = label);
        }
        helps
    }
}
