//! How each family of operators carries a layout.
//!
//! A rule maps the axes of a node's tensors onto a frame, prices each order of that frame, and edits
//! the node for the order that the solver picks. A rule that gives `None` leaves the node fixed.

mod axes;
mod elementwise;
mod products;
pub(crate) mod quantized;
mod reshape;
mod sums;
pub(crate) mod target;
mod windows;

use std::collections::HashSet;

use restride::{MAX_RANK, Permutation};

pub(crate) use self::sums::{Form, Sum};
use crate::error::Outcome;
use crate::family::{Family, wrapped_op};
use crate::infer::{Channels, Facts, Site};
use crate::model::Element;
use crate::order::{channels_last, identity, listing};
use crate::rewrite::Editor;
use crate::solver::{Hint, Price};

/// How a node takes or gives one tensor.
#[derive(Clone)]
pub(crate) enum Port {
    /// As it is.
    Fixed,
    /// In any layout.
    Free,
    /// With each axis on this axis of the frame. Axes that share one keep their order.
    Axes(Vec<usize>),
    /// On the frame's last axes, and lined up with the others by new axes of length 1.
    Broadcast(Vec<usize>),
}

impl Port {
    /// On the whole of a frame.
    fn whole(rank: usize) -> Self {
        Self::Axes((0..rank).collect())
    }

    /// On a frame, but for some of its axes.
    fn without(rank: usize, missing: &[usize]) -> Self {
        Self::Axes((0..rank).filter(|axis| !missing.contains(axis)).collect())
    }

    pub fn frames(&self) -> Option<&[usize]> {
        match self {
            Self::Axes(frames) | Self::Broadcast(frames) => Some(frames),
            Self::Fixed | Self::Free => None,
        }
    }
}

/// The layout of a tensor whose axes lie on these axes of a frame.
pub(crate) fn layout_of(frames: &[usize], label: Permutation) -> Permutation {
    let on = |frame| (0..frames.len()).filter(move |&axis| frames[axis] == frame);
    listing(label.into_iter().flat_map(on))
}

type Edit<'a> = Box<dyn Fn(&mut Editor<'_, '_>) -> Outcome + 'a>;

pub(crate) struct Rule<'a> {
    pub start: Permutation,
    /// Inputs and outputs past the ends of these lists are fixed.
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    pub price: Price<'a>,
    pub hint: Hint<'a>,
    /// What a Reshape merges, if that may come in any order.
    pub sum: Option<Sum<'a>>,
    /// Runs unless every tensor keeps its layout.
    pub edit: Edit<'a>,
}

impl<'a> Rule<'a> {
    /// A rule that allows every order of its frame at no cost, and needs no edit.
    fn new(rank: usize, inputs: Vec<Port>, outputs: Vec<Port>) -> Self {
        Self {
            start: identity(rank.clamp(1, MAX_RANK)),
            inputs,
            outputs,
            price: Box::new(|_| Some(0)),
            hint: Box::new(|_| Vec::new()),
            sum: None,
            edit: Box::new(|_| Ok(())),
        }
    }

    /// The same, where input 0 and every output are the frame.
    fn through(site: Site<'_>) -> Option<Self> {
        let rank = site.rank(0)?;
        let outputs = vec![Port::whole(rank); site.node.outputs.len()];
        Some(Self::new(rank, vec![Port::whole(rank)], outputs))
    }

    fn priced(self, price: impl Fn(Permutation) -> Option<u64> + 'a) -> Self {
        Self { price: Box::new(price), ..self }
    }

    fn only(self, allowed: impl Fn(Permutation) -> bool + 'a) -> Self {
        self.priced(move |label| allowed(label).then_some(0))
    }

    fn hinted(self, label: Permutation) -> Self {
        self.hinted_near(move |_| vec![label])
    }

    fn hinted_near(self, hint: impl Fn(Permutation) -> Vec<Permutation> + 'a) -> Self {
        Self { hint: Box::new(hint), ..self }
    }

    /// Allows channels last alone, where the frame is `N, C, spatial…`.
    fn with_channels_last(self) -> Self {
        let start = channels_last(self.start.rank());
        Self { start, ..self }.only(move |label| label == start)
    }

    fn edited(self, edit: impl Fn(&mut Editor<'_, '_>) -> Outcome + 'a) -> Self {
        Self { edit: Box::new(edit), ..self }
    }

    pub fn input(&self, index: usize) -> &Port {
        self.inputs.get(index).unwrap_or(&Port::Fixed)
    }

    pub fn output(&self, index: usize) -> &Port {
        self.outputs.get(index).unwrap_or(&Port::Fixed)
    }

    /// The rule of each node of the graph.
    pub fn of_all(facts: &'a Facts<'a>) -> Vec<Self> {
        let last = match facts.setting.channels {
            Channels::First => HashSet::new(),
            Channels::Last => quantized::around_windows(facts),
        };
        let mut widened = HashSet::new();
        let rules = facts.graph.nodes.iter().map(|node| {
            let (site, name) = (facts.site(node), node.output(0)?);
            let rule = carrying(site).filter(|_| !widened.contains(name))?;
            if last.contains(name) && rule.start.rank() > 2 {
                return Some(rule.with_channels_last());
            }
            let Some(sum) = Sum::of(site) else { return Some(rule) };
            widened.extend(sum.widened_user().and_then(|conv| conv.output(0)));
            sum.rule(site)
        });
        rules.map(|rule| rule.unwrap_or_else(|| Self::new(1, Vec::new(), Vec::new()))).collect()
    }

    /// Whether each tensor that may move has the rank of its port, and a type that can move.
    fn fits(&self, site: Site<'_>) -> bool {
        let fits = |(name, port): (&String, &Port)| {
            let Some(frames) = port.frames().filter(|_| !name.is_empty()) else { return true };
            let element = site.facts.element(name);
            site.facts.shape(name).is_some_and(|shape| shape.len() == frames.len())
                && frames.iter().all(|&frame| frame < self.start.rank())
                && (element.size().is_some() || element == Element::UNKNOWN)
        };
        let outputs = site.node.outputs.iter().zip(&self.outputs);
        site.node.inputs.iter().zip(&self.inputs).chain(outputs).all(fits)
    }
}

fn carrying(site: Site<'_>) -> Option<Rule<'_>> {
    let (family, channels) = (Family::of(site.node), site.facts.setting.channels);
    let measures = matches!(family, Family::Shape | Family::Size);
    // A constant is put in another layout as a whole, and sharding is stated by axis.
    let is_constant = site.facts.constant(site.node.output(0)?).is_some();
    if (is_constant && !measures) || !site.node.shardings.is_empty() {
        return None;
    }
    let rule = match family {
        Family::Conv | Family::Pool | Family::GlobalPool if channels == Channels::Last => {
            windows::channels_last(site)
        }
        Family::ChannelNorm | Family::Blocks => windows::per_channel(site),
        Family::MatMul | Family::Gemm => products::product(site),
        _ if quantized::keeps_order(site) => None,
        Family::Unary => elementwise::unary(site),
        Family::Broadcast => elementwise::broadcast(site),
        Family::Quantize => elementwise::quantize(site),
        Family::Expand => elementwise::expand(site),
        Family::Fill => elementwise::fill(site),
        Family::Shape | Family::Size => elementwise::measure(site),
        Family::Along => axes::along(site),
        Family::Softmax => axes::softmax(site),
        Family::Reduce => axes::reduce(site),
        Family::ArgReduce => axes::arg_reduce(site),
        Family::TopK => axes::on_axis(site, -1, 1),
        Family::Split => axes::on_axis(site, 0, 1),
        Family::Concat => axes::concat(site),
        Family::GatherElements | Family::ScatterElements => {
            axes::on_axis(site, 0, site.node.inputs.len())
        }
        Family::LayerNorm => axes::layer_norm(site),
        Family::Slice => axes::slice(site),
        Family::Pad => axes::pad(site),
        Family::Gather => axes::gather(site),
        Family::Tile => axes::tile(site),
        Family::Reshape => reshape::reshape(site),
        Family::Squeeze => reshape::squeeze(site),
        Family::Unsqueeze => reshape::unsqueeze(site),
        Family::Resize => windows::resize(site),
        Family::Conv | Family::Pool => windows::sliding(site),
        Family::GlobalPool => windows::global_pool(site),
        Family::SameShape | Family::GatherNd | Family::Recurrent | Family::Range => None,
        Family::NonZero | Family::Barrier | Family::Transpose | Family::Unknown => None,
    };
    rule.filter(|rule| rule.fits(site))
}

/// What stops a node from taking every layout, as a clause for the report.
pub(crate) fn limit(site: Site<'_>) -> Option<&'static str> {
    Some(match Family::of(site.node) {
        _ if wrapped_op(site.node).is_some() => "keeps channels last",
        _ if site.node.subgraphs().next().is_some() => "has a subgraph",
        Family::Transpose => "remains too",
        _ if quantized::keeps_order(site) => "must round as it does in a quantised model",
        Family::Unknown
        | Family::Barrier
        | Family::SameShape
        | Family::GatherNd
        | Family::NonZero => "has no layout rule",
        Family::Recurrent => "is recurrent",
        Family::Conv | Family::Pool | Family::GlobalPool | Family::ChannelNorm | Family::Blocks => {
            "keeps channels first"
        }
        Family::MatMul | Family::Gemm => "multiplies over the last axes",
        Family::Softmax | Family::LayerNorm => "normalises over the last axes",
        Family::Resize => "is slow or unsupported on other axes",
        Family::Reshape if reshape::regroups(site) => "merges or splits axes",
        _ if site.node.reads().chain(site.node.writes()).any(|name| site.facts.is_fused(name)) => {
            "keeps its neighbours in a quantised model"
        }
        _ if carrying(site).is_some() => return None,
        _ => "has a shape, type or operand that is not known to allow another layout",
    })
}
