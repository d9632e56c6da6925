//! What is certain about each tensor before the model runs: its type, its shape, and for small
//! integer tensors its values.
//!
//! Nothing here is a guess except the sizes at which bytes are counted. Exporters reuse names such as
//! `?` for unrelated axes, and leave stale `value_info` behind. So every dynamic axis of an input is
//! a symbol of its own, and `value_info` is believed only for the type and the rank.

mod barriers;
mod dim;
mod operands;
mod quantized;
mod reshape;
mod shapes;
mod values;
mod windows;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use restride::MAX_RANK;

use self::dim::ANY_LENGTH;
pub(crate) use self::dim::{Dim, bytes, numbers};
pub(crate) use self::operands::{Place, Site};
use self::quantized::Quantization;
pub(crate) use self::quantized::quantizes;
use crate::family::{Family, wrapped_op};
use crate::model::graph::FREE_INITIALIZERS;
use crate::model::{Element, Folder, Graph, Length, Node, Tensor, Value};
use crate::solver::Sizes;

/// The most elements of a tensor whose values are followed: two pads for each axis.
const MOST_VALUES: usize = 2 * MAX_RANK;

/// What a dynamic first axis of an input is taken to be, at each of the solver's [`Sizes`].
const ANY_BATCH: [i64; 3] = [1, 1, 8];

/// Where convolutions and pools take their channels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Channels {
    #[default]
    First,
    Last,
}

/// What inference needs beside the graph.
pub(crate) struct Setting<'a> {
    pub opset: i64,
    /// The IR version.
    pub version: i64,
    pub folder: &'a Folder,
    /// Typical shapes of inputs.
    pub shapes: BTreeMap<String, Vec<usize>>,
    pub channels: Channels,
    /// Whether the body of any of the model's functions [`quantizes`].
    pub functions_quantize: bool,
}

#[derive(Clone, Default)]
struct Fact<'a> {
    element: Element,
    shape: Option<Vec<Dim>>,
    /// In row-major order, and only if the shape is all numbers.
    values: Option<Vec<Dim>>,
    constant: Option<Cow<'a, Tensor>>,
}

pub(crate) struct Facts<'a> {
    pub graph: &'a Graph,
    pub setting: &'a Setting<'a>,
    facts: HashMap<&'a str, Fact<'a>>,
    writers: HashMap<&'a str, &'a Node>,
    readers: HashMap<&'a str, Vec<&'a Node>>,
    results: HashSet<&'a str>,
    /// Initializers, and what is only converted from them or from constants.
    weights: HashSet<&'a str>,
    quantization: Quantization<'a>,
}

impl<'a> Facts<'a> {
    /// The graph must be sorted.
    pub fn infer(graph: &'a Graph, setting: &'a Setting<'a>) -> Self {
        let count = graph.nodes.len();
        let mut all = Self {
            graph,
            setting,
            facts: HashMap::with_capacity(count + graph.initializers.len()),
            writers: HashMap::with_capacity(count),
            readers: HashMap::with_capacity(count),
            results: graph.results().collect(),
            weights: graph.initializers.iter().map(Tensor::name).collect(),
            quantization: Quantization::default(),
        };
        for tensor in &graph.initializers {
            all.facts.insert(tensor.name(), all.of_constant(Cow::Borrowed(tensor)));
        }
        for input in &graph.inputs {
            if setting.version >= FREE_INITIALIZERS || !all.facts.contains_key(input.name()) {
                all.facts.insert(input.name(), all.of_input(input));
            }
        }
        let declared: HashMap<_, _> =
            graph.values.iter().chain(&graph.outputs).map(|value| (value.name(), value)).collect();
        for node in &graph.nodes {
            node.reads().for_each(|name| all.readers.entry(name).or_default().push(node));
            all.learn_rank(node);
            let converts = matches!(
                node.op(),
                "Cast" | "DequantizeLinear" | "Identity" | "QuantizeLinear" | "Transpose"
            );
            if converts && node.input(0).is_some_and(|name| all.is_weight(name)) {
                all.weights.extend(node.output(0));
            }
            for index in 0..node.outputs.len() {
                let Some(name) = node.output(index) else { continue };
                let mut fact = all.of_output(node, index);
                if let Some(value) = declared.get(name) {
                    fact.fill_from(value);
                }
                all.facts.insert(name, fact);
                all.writers.insert(name, node);
            }
        }
        all.quantization = Quantization::of(&all);
        all
    }

    /// A Transpose or a convolution runs only on an input of one rank.
    fn learn_rank(&mut self, node: &'a Node) {
        let rank = match Family::of(node) {
            Family::Transpose => node.ints("perm").map(<[_]>::len),
            Family::Conv | Family::Pool => node.ints("kernel_shape").map(|kernel| kernel.len() + 2),
            _ => None,
        };
        if let (Some(rank @ 1..=MAX_RANK), Some(name)) = (rank, node.input(0)) {
            let fact = self.facts.entry(name).or_default();
            fact.shape.get_or_insert_with(|| unknown_shape(name, rank));
        }
    }

    fn of_input(&self, input: &Value) -> Fact<'a> {
        let typical = self.setting.shapes.get(input.name());
        let shape = input.lengths().filter(|lengths| lengths.len() <= MAX_RANK).map(|lengths| {
            let dims = lengths.iter().enumerate().map(|(axis, length)| {
                let mut guesses = any_length(axis);
                if let Some(&typical) = typical.and_then(|shape| shape.get(axis)) {
                    guesses[0] = typical.try_into().unwrap_or(i64::MAX);
                }
                length.known().map_or_else(|| Dim::symbol((input.name(), axis), guesses), Dim::from)
            });
            dims.collect()
        });
        Fact { element: Element(input.kind.tensor.element()), shape, ..Fact::default() }
    }

    fn of_constant(&self, tensor: Cow<'a, Tensor>) -> Fact<'a> {
        let element = tensor.kind();
        if tensor.dims.len() > MAX_RANK || tensor.shape().is_none() {
            return Fact { element, ..Fact::default() };
        }
        let length = tensor.byte_len();
        let small = length.filter(|&length| length <= MOST_VALUES * element.likely_size());
        let values = small.and_then(|_| tensor.to_ints(self.setting.folder));
        Fact {
            element,
            shape: Some(tensor.dims.iter().map(|&length| length.into()).collect()),
            values: values.map(|values| values.into_iter().map(Dim::from).collect()),
            constant: length.map(|_| tensor),
        }
    }

    fn of_output(&self, node: &'a Node, index: usize) -> Fact<'a> {
        if node.is("Constant") {
            return constant_of(node).map(|tensor| self.of_constant(tensor)).unwrap_or_default();
        }
        if node.is("Identity") {
            return node
                .input(0)
                .and_then(|name| self.facts.get(name))
                .cloned()
                .unwrap_or_default();
        }
        if let Some(op) = wrapped_op(node) {
            let (element, shape) = windows::of_wrapped(self, node, op, index);
            return Fact { element, shape, ..Fact::default() };
        }
        let site = self.site(node);
        let element = shapes::element(site, index);
        let shape = shapes::shape(site, index).filter(|shape| {
            shape.len() <= MAX_RANK && shape.iter().all(|dim| dim.known().is_none_or(|n| n >= 0))
        });
        let lengths = shape.as_deref().and_then(numbers);
        let values = lengths.as_ref().and_then(|lengths| values::of(site, element, lengths));
        let constant = lengths.zip(values.as_ref()).and_then(|(lengths, values)| {
            let values: Vec<_> = values.iter().map(Dim::known).collect::<Option<_>>()?;
            Some(Cow::Owned(Tensor::of_ints(element, &lengths, &values)))
        });
        Fact { element, shape, values, constant }
    }

    pub fn site(&'a self, node: &'a Node) -> Site<'a> {
        Site { facts: self, node }
    }

    pub fn element(&self, name: &str) -> Element {
        self.facts.get(name).map(|fact| fact.element).unwrap_or_default()
    }

    /// A bit for each axis that a Reshape can move in place of a Transpose: those of length 1,
    /// unless runtimes may have no Reshape for the type.
    pub fn units(&self, name: &str) -> u64 {
        let element = self.element(name);
        let common = element == Element::UNKNOWN || element.size().is_some();
        self.shape(name).filter(|_| common).map_or(0, dim::units)
    }

    pub fn shape(&self, name: &str) -> Option<&[Dim]> {
        self.facts.get(name)?.shape.as_deref()
    }

    pub fn values(&self, name: &str) -> Option<&[Dim]> {
        self.facts.get(name)?.values.as_deref()
    }

    /// The tensor's data, if it is the same on every run and can be put in another layout.
    pub fn constant(&self, name: &str) -> Option<&Tensor> {
        self.facts.get(name)?.constant.as_deref()
    }

    /// Whether a runtime can prepare the tensor once, for all runs.
    pub fn is_weight(&self, name: &str) -> bool {
        self.weights.contains(name) || self.constant(name).is_some()
    }

    pub fn is_result(&self, name: &str) -> bool {
        self.results.contains(name)
    }

    pub fn bytes(&self, name: &str) -> Sizes {
        self.shape(name).map_or([0; 3], |shape| bytes(shape, self.element(name).likely_size()))
    }

    pub fn writer(&self, name: &str) -> Option<&'a Node> {
        self.writers.get(name).copied()
    }

    pub fn readers(&self, name: &str) -> &[&'a Node] {
        self.readers.get(name).map_or(&[], Vec::as_slice)
    }
}

impl Fact<'_> {
    fn fill_from(&mut self, declared: &Value) {
        if self.element == Element::UNKNOWN {
            self.element = Element(declared.kind.tensor.element());
        }
        // Some tools write an empty shape where they mean an unknown one.
        let lengths = declared.lengths().filter(|lengths| (1..=MAX_RANK).contains(&lengths.len()));
        if let (None, Some(lengths)) = (&self.shape, lengths) {
            self.shape = Some(guessed_shape(declared.name(), lengths));
        }
    }
}

fn any_length(axis: usize) -> [i64; 3] {
    if axis == 0 { ANY_BATCH } else { ANY_LENGTH }
}

/// Lengths that are unknown, and likely to be as declared.
fn guessed_shape(name: &str, lengths: &[Length]) -> Vec<Dim> {
    let dims = lengths.iter().enumerate().map(|(axis, length)| {
        Dim::symbol((name, axis), length.known().map_or(any_length(axis), |length| [length; 3]))
    });
    dims.collect()
}

fn unknown_shape(name: &str, rank: usize) -> Vec<Dim> {
    (0..rank).map(|axis| Dim::symbol((name, axis), any_length(axis))).collect()
}

fn constant_of(node: &Node) -> Option<Cow<'_, Tensor>> {
    let attribute = node.attributes.first()?;
    let (ints, floats) = (&attribute.ints, &attribute.floats);
    Some(Cow::Owned(match attribute.name() {
        "value" => return attribute.tensor.as_ref().map(Cow::Borrowed),
        "value_int" => Tensor::of_ints(Element::INT64, &[], &[attribute.int()]),
        "value_ints" => Tensor::of_ints(Element::INT64, &[ints.len()], ints),
        "value_float" => Tensor::of_floats(&[], [attribute.float()]),
        "value_floats" => Tensor::of_floats(&[floats.len()], floats.iter().copied()),
        _ => return None,
    }))
}
