//! Nodes and their attributes.

use super::{Attribute, Graph, Node, Tensor};

impl Node {
    /// A node of the standard domain.
    pub fn standard(op: &str, inputs: &[&str], output: &str) -> Self {
        Self {
            op: Some(op.into()),
            inputs: inputs.iter().map(|&input| input.into()).collect(),
            outputs: vec![output.into()],
            ..Self::default()
        }
    }

    pub fn transpose(input: &str, perm: restride::Permutation, output: &str) -> Self {
        let perm = perm.into_iter().map(|axis| axis as i64);
        Self::standard("Transpose", &[input], output).with(Attribute::of_ints("perm", perm))
    }

    pub fn is_standard(&self) -> bool {
        matches!(self.domain(), "" | "ai.onnx")
    }

    /// Whether this is the standard operator of that name.
    pub fn is(&self, op: &str) -> bool {
        self.is_standard() && self.op() == op
    }

    /// An input, unless it is left out.
    pub fn input(&self, index: usize) -> Option<&str> {
        self.inputs.get(index).map(String::as_str).filter(|name| !name.is_empty())
    }

    /// An output, unless it is left out.
    pub fn output(&self, index: usize) -> Option<&str> {
        self.outputs.get(index).map(String::as_str).filter(|name| !name.is_empty())
    }

    pub fn set_input(&mut self, index: usize, name: String) {
        self.inputs.resize(self.inputs.len().max(index + 1), String::new());
        self.inputs[index] = name;
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name() == name)
    }

    pub fn int(&self, name: &str, default: i64) -> i64 {
        self.attribute(name).map_or(default, Attribute::int)
    }

    pub fn ints(&self, name: &str) -> Option<&[i64]> {
        self.attribute(name).map(|attribute| &attribute.ints[..])
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.attribute(name).map(|attribute| str::from_utf8(attribute.text()).unwrap_or_default())
    }

    /// Adds an attribute, or replaces the one of the same name.
    pub fn set(&mut self, attribute: Attribute) {
        match self.attributes.iter_mut().find(|old| old.name == attribute.name) {
            Some(old) => {
                *old = Attribute { special_fields: old.special_fields.clone(), ..attribute }
            }
            None => self.attributes.push(attribute),
        }
    }

    pub fn with(mut self, attribute: Attribute) -> Self {
        self.set(attribute);
        self
    }

    pub fn subgraphs(&self) -> impl Iterator<Item = &Graph> {
        self.attributes.iter().flat_map(|a| a.graph.as_ref().into_iter().chain(&a.graphs))
    }

    pub fn subgraphs_mut(&mut self) -> impl Iterator<Item = &mut Graph> {
        self.attributes.iter_mut().flat_map(|a| a.graph.as_mut().into_iter().chain(&mut a.graphs))
    }

    /// The node, as a message names it.
    pub fn label(&self) -> String {
        let name = Some(self.name()).filter(|name| !name.is_empty()).or(self.output(0));
        format!("{} {:?}", self.op(), name.unwrap_or_default())
    }
}

impl Attribute {
    const INT: i32 = 2;
    const TENSOR: i32 = 4;
    const INTS: i32 = 7;

    fn empty(name: &str, kind: i32) -> Self {
        Self { name: Some(name.into()), kind: Some(kind), ..Self::default() }
    }

    pub fn of_int(name: &str, value: i64) -> Self {
        Self { int: Some(value), ..Self::empty(name, Self::INT) }
    }

    pub fn of_ints(name: &str, values: impl IntoIterator<Item = i64>) -> Self {
        Self { ints: values.into_iter().collect(), ..Self::empty(name, Self::INTS) }
    }

    pub fn of_tensor(name: &str, tensor: Tensor) -> Self {
        Self { tensor: Some(tensor).into(), ..Self::empty(name, Self::TENSOR) }
    }

    /// In a function's body, the caller's attribute of the same name and type as this one.
    pub fn as_reference(&self) -> Self {
        Self { reference: self.name.clone(), ..Self::empty(self.name(), self.kind()) }
    }
}
