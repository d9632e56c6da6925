//! Expansion moves, in time that grows with the graph and no faster.

use std::collections::{HashSet, VecDeque};

use restride::Permutation;

use super::cut::Choices;
use super::{Pin, Problem};
use crate::order::memory_order;

// These settle ties, in bytes: first for fewer copies, then fewer reshapes, then fewer changes.
const COPY: u128 = 4096;
const RESHAPE: u128 = 64;
const CHANGE: u128 = 1;

/// A toll on each copy that outweighs its bytes.
const DETERRENT: u128 = 1 << 66;

/// More than all the copies of any graph.
const FORBIDDEN: u128 = 1 << 96;

// A graph can want so many layouts that spreading each of them everywhere takes quadratic time.
// Only a graph with thousands of Transposes reaches these limits.

/// The sweeps that are always made, if they help.
const SWEEPS: usize = 2;
/// How many proposals may cross each tensor in a sweep.
const CROSSINGS: u8 = 3;
/// The pins that any proposal may reach beyond that.
const NEARBY: usize = 6;
/// The pins that all proposals and further sweeps together may reach beyond that.
const SPARE: usize = 100_000;

/// New labels for some operators.
type Proposal = Vec<(usize, Permutation)>;

/// A pin whose layout a proposal would change.
struct Shift {
    tensor: usize,
    /// The operator's place in the proposal.
    variable: usize,
    from: Permutation,
    to: Permutation,
}

/// What the search keeps for each tensor.
#[derive(Default)]
struct Uses<'a> {
    /// Its pins, and their operators.
    pins: Vec<(usize, &'a Pin)>,
    /// The layouts that are wanted of it, each with its number of pins.
    layouts: Vec<(Permutation, usize)>,
    joined: bool,
    /// How many proposals have crossed it in this sweep, and the last one that reached it.
    crossings: u8,
    reached_by: usize,
}

fn add(layouts: &mut Vec<(Permutation, usize)>, layout: Permutation, pins: usize) {
    match layouts.iter_mut().find(|entry| entry.0 == layout) {
        Some(entry) => entry.1 += pins,
        None => layouts.push((layout, pins)),
    }
}

fn in_memory(layouts: &[(Permutation, usize)], units: u64) -> Vec<(Permutation, usize)> {
    let mut orders = Vec::new();
    layouts.iter().for_each(|&(layout, pins)| add(&mut orders, memory_order(layout, units), pins));
    orders
}

pub(super) struct Search<'a> {
    problem: &'a Problem<'a>,
    uses: Vec<Uses<'a>>,
    labels: Vec<Permutation>,
    /// For each operator, the last proposal that had it. They count from 1.
    proposed_by: Vec<usize>,
    proposals: usize,
    /// What is left of [`SPARE`].
    spare: usize,
    /// The bytes that have been saved so far, at each size.
    saved: [i128; 3],
    /// How many more copies there are than at first, and whether that may be above 0.
    added: i128,
    may_add: bool,
}

impl<'a> Search<'a> {
    pub fn new(problem: &'a Problem<'a>, may_add: bool) -> Self {
        let mut uses: Vec<_> = problem.tensors.iter().map(|_| Uses::default()).collect();
        for (index, operator) in problem.operators.iter().enumerate() {
            for pin in &operator.pins {
                uses[pin.tensor].pins.push((index, pin));
                add(&mut uses[pin.tensor].layouts, pin.layout(operator.start), 1);
            }
        }
        for (uses, tensor) in uses.iter_mut().zip(&problem.tensors) {
            uses.joined = tensor.joined && uses.layouts.len() == 1;
        }
        let labels: Vec<_> = problem.operators.iter().map(|operator| operator.start).collect();
        let proposed_by = vec![0; labels.len()];
        let (proposals, spare, saved, added) = (0, SPARE, [0; 3], 0);
        Self { problem, uses, labels, proposed_by, proposals, spare, saved, added, may_add }
    }

    /// The labels, and whether they need more copies than those at the start.
    pub fn run(mut self) -> (Vec<Permutation>, bool) {
        let mut sweeps = 0;
        while (sweeps < SWEEPS || self.spare > 0) && self.sweep() {
            sweeps += 1;
            self.spare = self.spare.saturating_sub(self.labels.len());
        }
        (self.labels, self.added > 0)
    }

    /// Tries a move from each tensor on which operators disagree, and says whether any helped.
    fn sweep(&mut self) -> bool {
        let mut improved = false;
        self.uses.iter_mut().for_each(|uses| uses.crossings = 0);
        // A region is proposed once, however many of its borders lead to it.
        let mut tried = HashSet::new();
        for tensor in 0..self.uses.len() {
            if self.uses[tensor].layouts.len() < 2 {
                continue;
            }
            let mut layouts = self.uses[tensor].layouts.clone();
            layouts.sort_unstable();
            for (layout, _) in layouts {
                if !tried.contains(&(tensor, layout)) {
                    let proposal = self.spread(tensor, layout, &mut tried);
                    improved |= self.try_move(proposal);
                }
            }
        }
        improved
    }

    fn try_move(&mut self, proposal: Proposal) -> bool {
        if self.may_add {
            return self.accept(&self.best_part(proposal, 0));
        }
        // Where the fewest bytes take too many copies, another part may still save some.
        let best = self.best_part(proposal.clone(), 0);
        !best.is_empty()
            && (self.accept(&best) || self.accept(&self.best_part(proposal, DETERRENT)))
    }

    fn spread(
        &mut self,
        start: usize,
        layout: Permutation,
        tried: &mut HashSet<(usize, Permutation)>,
    ) -> Proposal {
        self.proposals += 1;
        let (mut proposal, mut nearby) = (Proposal::new(), NEARBY);
        self.uses[start].reached_by = self.proposals;
        let mut queue = VecDeque::from([(start, layout)]);
        while let Some((tensor, layout)) = queue.pop_front() {
            if tensor != start && !self.may_cross(tensor, &mut nearby) {
                continue;
            }
            if self.uses[tensor].layouts.len() > 1 {
                tried.insert((tensor, layout));
            }
            for index in 0..self.uses[tensor].pins.len() {
                let (operator, pin) = self.uses[tensor].pins[index];
                if self.proposed_by[operator] == self.proposals {
                    continue;
                }
                let Some(label) = self.label_for(operator, pin, layout) else { continue };
                self.proposed_by[operator] = self.proposals;
                proposal.push((operator, label));
                for next in &self.problem.operators[operator].pins {
                    if self.uses[next.tensor].reached_by == self.proposals {
                        continue;
                    }
                    let layout = next.layout(label);
                    if layout != next.layout(self.labels[operator]) {
                        self.uses[next.tensor].reached_by = self.proposals;
                        queue.push_back((next.tensor, layout));
                    }
                }
            }
        }
        proposal
    }

    fn may_cross(&mut self, tensor: usize, nearby: &mut usize) -> bool {
        let uses = &mut self.uses[tensor];
        uses.crossings = uses.crossings.saturating_add(1);
        let spend = |left: &mut usize| {
            let enough = *left >= uses.pins.len();
            *left = left.saturating_sub(uses.pins.len());
            enough
        };
        uses.crossings <= CROSSINGS || spend(nearby) || spend(&mut self.spare)
    }

    /// Another label, under which an operator wants this layout of a pin, or at least its order in
    /// memory.
    fn label_for(&self, index: usize, pin: &Pin, layout: Permutation) -> Option<Permutation> {
        let (operator, now) = (&self.problem.operators[index], self.labels[index]);
        if now.rank() < 2 {
            return None;
        }
        let units = self.problem.tensors[pin.tensor].units;
        let order = memory_order(layout, units);
        let fits = |&label: &Permutation| {
            memory_order(pin.layout(label), units) == order
                && (label == now || (operator.price)(label).is_some())
        };
        let nearest = pin.reorder(now, layout.into_iter());
        let label = Some(nearest).filter(fits).or_else(|| {
            let moving = layout.into_iter().filter(|axis| units >> axis & 1 == 0);
            let others = [pin.reorder(now, moving), operator.start];
            others.into_iter().chain((operator.hint)(nearest)).find(fits)
        });
        label.filter(|&label| label != now)
    }

    /// What it costs an operator to switch to a label, beyond its copies.
    fn surcharge(&self, index: usize, label: Permutation) -> i128 {
        let operator = &self.problem.operators[index];
        let price = |label| {
            let change = if label == operator.start { 0 } else { CHANGE };
            ((operator.price)(label).map_or(FORBIDDEN, u128::from) + change) as i128
        };
        price(label) - price(self.labels[index])
    }

    /// What each further order in memory of a tensor costs, and each further layout.
    fn weights(&self, tensor: usize) -> (u128, u128) {
        let copy = u128::from(self.problem.tensors[tensor].bytes[0]) + COPY;
        (copy, if self.uses[tensor].joined { FORBIDDEN } else { RESHAPE })
    }

    /// Those of each tensor lie together.
    fn shifts(&self, proposal: &Proposal) -> Vec<Shift> {
        let mut shifts = Vec::new();
        for (variable, &(operator, label)) in proposal.iter().enumerate() {
            for pin in &self.problem.operators[operator].pins {
                let (from, to) = (pin.layout(self.labels[operator]), pin.layout(label));
                shifts.extend((from != to).then_some(Shift {
                    tensor: pin.tensor,
                    variable,
                    from,
                    to,
                }));
            }
        }
        shifts.sort_by_cached_key(|shift| shift.tensor);
        shifts
    }

    /// The operators that do best to accept a proposal, if each copy costs `toll` more.
    fn best_part(&self, mut proposal: Proposal, toll: u128) -> Proposal {
        if proposal.is_empty() {
            return proposal;
        }
        let mut choices = Choices::new(proposal.len());
        for (variable, &(operator, label)) in proposal.iter().enumerate() {
            match self.surcharge(operator, label) {
                more @ 0.. => choices.charge_any(&[], &[variable], more.unsigned_abs()),
                less => choices.charge_any(&[variable], &[], less.unsigned_abs()),
            }
        }
        for shifts in self.shifts(&proposal).chunk_by(|a, b| a.tensor == b.tensor) {
            let (copy, reshape) = self.weights(shifts[0].tensor);
            match self.problem.tensors[shifts[0].tensor].units {
                0 => self.charge(&mut choices, shifts, 0, copy + toll + reshape),
                units => {
                    self.charge(&mut choices, shifts, units, copy + toll);
                    self.charge(&mut choices, shifts, 0, reshape);
                }
            }
        }
        let mut switches = choices.cheapest().into_iter();
        proposal.retain(|_| switches.next() == Some(true));
        proposal
    }

    /// Charges `weight` for each order of one tensor that is wanted, where `units` count for nothing.
    fn charge(&self, choices: &mut Choices, shifts: &[Shift], units: u64, weight: u128) {
        let layouts = &self.uses[shifts[0].tensor].layouts;
        if let ([a, b], [(_, 2)]) = (shifts, &layouts[..])
            && a.to == b.to
        {
            // Most tensors are a link between two operators, which only have to choose alike.
            if memory_order(a.from, units) != memory_order(a.to, units) {
                choices.charge_both(a.variable, b.variable, weight);
                choices.charge_both(b.variable, a.variable, weight);
            }
            return;
        }
        // For each order: its pins now, who wants it by staying, and who by switching.
        let mut wanted: Vec<_> = (in_memory(layouts, units).into_iter())
            .map(|(order, pins)| (order, pins, Vec::new(), Vec::new()))
            .collect();
        for shift in shifts {
            let (from, to) = (memory_order(shift.from, units), memory_order(shift.to, units));
            if from == to {
                continue;
            }
            if wanted.iter().all(|entry| entry.0 != to) {
                wanted.push((to, 0, Vec::new(), Vec::new()));
            }
            for (order, _, staying, switching) in &mut wanted {
                staying.extend((*order == from).then_some(shift.variable));
                switching.extend((*order == to).then_some(shift.variable));
            }
        }
        // An order that some other pin wants is paid for either way.
        for (_, _, staying, switching) in wanted.iter().filter(|entry| entry.1 == entry.2.len()) {
            choices.charge_any(staying, switching, weight);
        }
    }

    /// Switches these operators, if that costs less, and leaves no more bytes to move than at first.
    /// Unless it may add some, it also leaves no more copies.
    fn accept(&mut self, switched: &Proposal) -> bool {
        let (mut saved, mut added, mut changed) = (self.saved, self.added, Vec::new());
        let mut cost: i128 = switched.iter().map(|&(index, to)| self.surcharge(index, to)).sum();
        for shifts in self.shifts(switched).chunk_by(|a, b| a.tensor == b.tensor) {
            let index = shifts[0].tensor;
            let (tensor, old) = (&self.problem.tensors[index], &self.uses[index].layouts);
            let mut new = old.clone();
            for shift in shifts {
                new.iter_mut().filter(|entry| entry.0 == shift.from).for_each(|entry| entry.1 -= 1);
                add(&mut new, shift.to, 1);
            }
            new.retain(|entry| entry.1 > 0);
            let more =
                |units| in_memory(&new, units).len() as i128 - in_memory(old, units).len() as i128;
            let (copies, (copy, reshape)) = (more(tensor.units), self.weights(index));
            cost += copies * copy as i128 + more(0) * reshape as i128;
            for (saved, bytes) in saved.iter_mut().zip(tensor.bytes) {
                *saved -= copies * i128::from(bytes);
            }
            added += copies;
            changed.push((index, new));
        }
        let helps =
            cost < 0 && saved.iter().all(|&saved| saved >= 0) && (self.may_add || added <= 0);
        if helps {
            (self.saved, self.added) = (saved, added);
            switched.iter().for_each(|&(operator, label)| self.labels[operator] = label);
            changed.into_iter().for_each(|(index, layouts)| self.uses[index].layouts = layouts);
        }
        helps
    }
}
