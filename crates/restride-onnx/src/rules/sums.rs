//! Reshapes that merge axes only for a product or a convolution to sum over them.
//!
//! A sum does not depend on the order of its terms. So where a feature map is flattened and
//! multiplied by constant weights, the merged axes, or **digits**, can come in any order, if the
//! weights take theirs in the same one. Each digit then has an axis of the frame to itself.

use std::ops::Range;

use restride::{MAX_RANK, Permutation};

use super::reshape::{self, Groups};
use super::{Rule, layout_of, quantized};
use crate::family::{Family, second_operand};
use crate::infer::{Channels, Dim, Facts, Site, numbers};
use crate::model::Node;
use crate::order::{axis_in, listing, position};

#[derive(Clone)]
pub(crate) struct Sum<'a> {
    /// The tensors whose contents depend on the order of the digits, from the Reshape's output on.
    pub carriers: Vec<&'a str>,
    /// The nodes that sum, each with the summed axis of its weights.
    pub users: Vec<(&'a Node, usize)>,
    pub radices: Vec<usize>,
    /// The frame has the merged axis, and then its digits.
    groups: Groups,
    merged: usize,
    /// The axes of the frame that have length 1, as bits.
    units: u64,
    /// If the one user is a Conv over time that may be widened, the input's batch and time axes.
    widens: Option<[usize; 2]>,
}

/// What the Reshape does under a label.
#[derive(Clone, Copy)]
pub(crate) enum Form {
    /// It merges the digits in this order.
    Merged(Permutation),
    /// Nothing. Its input is `N, C, T, F`, with the digits `C, F` in this order, and the Conv's
    /// kernel over `T` grows to span all of `F`.
    Widened(Permutation),
}

impl<'a> Sum<'a> {
    pub fn of(site: Site<'a>) -> Option<Self> {
        let groups = (Family::of(site.node) == Family::Reshape).then(|| Groups::of(site))??;
        let mut sum = (0..groups.output.len()).find_map(|axis| Self::over(site, &groups, axis))?;
        let channels = site.facts.setting.channels;
        sum.widens = sum.batch_and_time(site.facts).filter(|_| channels == Channels::First);
        Some(sum)
    }

    fn over(site: Site<'a>, groups: &Groups, axis: usize) -> Option<Self> {
        let (from, to, merged) = (site.shape(0)?, site.output_shape()?, groups.output[axis]);
        let digits = members(&groups.input, merged);
        if digits.len() < 2
            || members(&groups.output, merged).len() > 1
            || groups.count + digits.len() > MAX_RANK
        {
            return None;
        }
        let radices = numbers(&from[digits.clone()])?;
        let (carriers, users) = follow(site.facts, site.node.output(0)?, axis)?;
        let length = Dim::product(&from[digits.clone()]);
        let fits = |&(user, axis): &(&Node, usize)| {
            let shape = site.facts.site(user).shape(second_operand(user));
            shape.is_some_and(|shape| {
                shape[axis] == length && shape.len() + digits.len() <= MAX_RANK
            })
        };
        if users.is_empty() || !users.iter().all(fits) {
            return None;
        }
        let moved = |&frame: &usize| if frame > merged { frame + digits.len() } else { frame };
        let mut input: Vec<_> = groups.input.iter().map(moved).collect();
        digits.clone().for_each(|axis| input[axis] = merged + 1 + axis - digits.start);
        let output: Vec<_> = groups.output.iter().map(moved).collect();
        let axes = from.iter().zip(&input).chain(to.iter().zip(&output));
        let long = axes.filter(|(dim, _)| !dim.is(1)).fold(0, |bits, (_, frame)| bits | 1 << frame);
        let groups = Groups { input, output, count: groups.count + digits.len() };
        let units = !(long | 1 << merged);
        Some(Self { carriers, users, radices, groups, merged, units, widens: None })
    }

    fn digits(&self) -> Range<usize> {
        self.merged + 1..self.merged + 1 + self.radices.len()
    }

    /// The Conv that may be widened. It must then stay as it is.
    pub fn widened_user(&self) -> Option<&'a Node> {
        self.widens.map(|_| self.users[0].0)
    }

    fn batch_and_time(&self, facts: &'a Facts<'a>) -> Option<[usize; 2]> {
        let (Groups { input, output, .. }, [(conv, _)]) = (&self.groups, &self.users[..]) else {
            return None;
        };
        let count_is = |name, count| conv.ints(name).is_none_or(|list| list.len() == count);
        let plain = conv.is("Conv")
            && facts.site(conv).constant(1)?.dims.len() == 3
            && (input.len(), output.len(), self.radices.len()) == (4, 3, 2)
            && matches!(conv.text("auto_pad"), None | Some("NOTSET" | "VALID"))
            && (count_is("strides", 1) && count_is("dilations", 1) && count_is("pads", 2))
            && self.carriers.iter().all(|name| facts.readers(name).len() == 1);
        let mut time = plain.then_some(2)?;
        for name in self.carriers[1..].iter().rev() {
            let transpose = facts.writer(name).filter(|node| node.is("Transpose"))?;
            time = facts.site(transpose).perm()?.into_iter().nth(time)?;
        }
        let times = members(input, output[time]);
        let batch = (0..4).find(|&a| a != times.start && !self.digits().contains(&input[a]))?;
        (times.len() == 1 && members(output, output[time]).len() == 1)
            .then_some([batch, times.start])
    }

    /// `None` if the Reshape cannot have this label.
    pub fn form(&self, label: Permutation) -> Option<Form> {
        let (digits, input) = (self.digits(), &self.groups.input);
        let order = label.into_iter().filter(|frame| digits.contains(frame));
        let order = listing(order.map(|frame| frame - digits.start));
        let is_long = |frame: &usize| self.units >> frame & 1 == 0;
        let long: Vec<_> = label.into_iter().filter(is_long).collect();
        let after = &long[long.iter().position(|&frame| frame == self.merged)? + 1..];
        let together = after.iter().take_while(|frame| digits.contains(frame)).count();
        if together == digits.filter(is_long).count() {
            return Some(Form::Merged(order));
        }
        let (layout, [batch, time]) = (layout_of(input, label), self.widens?);
        let spans = position(layout, batch) == 0 && position(layout, time) == 2;
        (spans && together == 1).then_some(Form::Widened(order))
    }

    pub fn rule(self, site: Site<'a>) -> Option<Rule<'a>> {
        let mut rule = reshape::on_frame(site, self.groups.clone())?;
        let price = std::mem::replace(&mut rule.price, Box::new(|_| None));
        let (merged, digits) = (self.merged, self.digits());
        rule.sum = Some(self.clone());
        let rule = rule.priced(move |label| match self.form(label)? {
            Form::Merged(_) => price(label),
            Form::Widened(_) => Some(0),
        });
        // The merged axis can go to its digits, or they to it.
        Some(rule.hinted_near(move |label| {
            let (own, rest): (Vec<_>, Vec<_>) = label.into_iter().partition(|f| digits.contains(f));
            let mut merged_moves: Vec<_> = label.into_iter().filter(|&f| f != merged).collect();
            let first = merged_moves.iter().take_while(|frame| !digits.contains(frame)).count();
            merged_moves.insert(first, merged);
            let (before, after) =
                rest.split_at(1 + rest.iter().take_while(|&&f| f != merged).count());
            vec![listing(merged_moves), listing([before, &own, after].concat())]
        }))
    }
}

/// The axes that lie on one axis of the frame, which follow each other.
fn members(frames: &[usize], frame: usize) -> Range<usize> {
    frames.partition_point(|&own| own < frame)..frames.partition_point(|&own| own <= frame)
}

type Uses<'a> = (Vec<&'a str>, Vec<(&'a Node, usize)>);

/// The carriers and the users of an axis, unless something else depends on its order.
fn follow<'a>(facts: &'a Facts<'a>, name: &'a str, axis: usize) -> Option<Uses<'a>> {
    let (mut carriers, mut users, mut pending) = (Vec::new(), Vec::new(), vec![(name, axis)]);
    while let Some((name, axis)) = pending.pop() {
        if facts.is_result(name) || facts.constant(name).is_some() {
            return None;
        }
        carriers.push(name);
        for &node in facts.readers(name) {
            let (site, output) = (facts.site(node), node.output(0)?);
            if node.input(0) != Some(name) || node.reads().skip(1).any(|other| other == name) {
                return None;
            }
            match Family::of(node) {
                Family::Shape | Family::Size => {}
                Family::Transpose if node.outputs.len() == 1 && !facts.holds(node) => {
                    pending.push((output, position(site.perm()?, axis)));
                }
                _ if is_blind_to(site, axis) => pending.push((output, axis)),
                _ => users.push((node, summed_weights(site, axis)?)),
            }
        }
    }
    Some((carriers, users))
}

/// Whether output 0 has the shape of input 0, and each position of an axis is treated alike.
fn is_blind_to(site: Site<'_>, axis: usize) -> bool {
    let scalars = || {
        let mut others = (1..site.node.inputs.len()).filter(|&at| site.node.input(at).is_some());
        others.all(|input| site.shape(input).is_some_and(|shape| shape.iter().all(|dim| dim.is(1))))
    };
    let alike = match Family::of(site.node) {
        _ if site.node.is("Dropout") => {
            site.node.inputs.len() < 3 && site.node.writes().count() == 1
        }
        Family::Unary | Family::Broadcast => scalars(),
        Family::Quantize if site.node.int("block_size", 0) == 0 => {
            scalars() || site.axis(1).is_some_and(|own| own != axis)
        }
        _ => false,
    };
    alike && site.shape(0).is_some() && site.shape(0) == site.output_shape()
}

/// If a node sums over this axis of input 0 against weights that can be reordered, their axis.
fn summed_weights(site: Site<'_>, axis: usize) -> Option<usize> {
    let (facts, node, input) = (site.facts, site.node, second_operand(site.node));
    let flag = |name| usize::from(node.int(name, 0) != 0);
    let (own, theirs) = match (Family::of(node), site.rank(0)?, site.rank(input)?) {
        (Family::MatMul, rank, weights @ 2..) => (axis_in(-1, rank)?, weights - 2),
        (Family::Gemm, 2, 2) => (1 - flag("transA"), flag("transB")),
        (Family::Conv, _, 3..) if node.op() != "ConvTranspose" && node.int("group", 1) == 1 => {
            (1, 1)
        }
        _ => return None,
    };
    if own != axis || quantized::keeps_order(site) {
        return None;
    }
    let (mut name, mut summed) = (node.input(input)?, theirs);
    // Weights may be stored in another type or layout.
    for _ in 0..MOST_CONVERSIONS {
        if facts.constant(name).is_some() {
            return Some(theirs);
        }
        let step = facts.site(facts.writer(name).filter(|node| node.outputs.len() == 1)?);
        if step.node.is("Transpose") {
            summed = step.perm()?.into_iter().nth(summed)?;
        } else if !step.node.is("Cast") {
            return None;
        }
        name = step.node.input(0)?;
    }
    None
}

/// Exporters leave a Cast and a Transpose at most, and the bound keeps the search short.
const MOST_CONVERSIONS: usize = 6;
