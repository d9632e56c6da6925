//! Constants in other layouts, and weights that follow the digits of a [`Sum`]. Each is stored once,
//! however many nodes read it.

use std::collections::{HashMap, HashSet};

use restride::Permutation;

use super::Editor;
use super::builder::Builder;
use super::variants::stem;
use crate::error::Outcome;
use crate::infer::numbers;
use crate::model::{Attribute, Node};
use crate::order::{arranged, compose, listing, position};
use crate::rules::{Form, Sum};

#[derive(Default)]
pub(super) struct Weights<'a> {
    /// The roots whose digits have a new order, so that no old name describes them.
    pub carriers: HashSet<&'a str>,
    /// By the output of each node that sums over such digits, what its weights need.
    users: HashMap<&'a str, (Digits, Form)>,
    folded: HashMap<(&'a str, Fold), String>,
}

/// A new order of the digits of one axis.
#[derive(Clone)]
pub(super) struct Digits {
    axis: usize,
    radices: Vec<usize>,
    order: Permutation,
}

/// A reshape, a transposition and a reshape.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Fold {
    split: Vec<usize>,
    perm: Permutation,
    shape: Vec<usize>,
}

impl Fold {
    fn new(shape: &[usize], layout: Permutation, digits: Option<&Digits>) -> Self {
        let mut fold = Self { split: shape.into(), perm: layout, shape: arranged(layout, shape) };
        if let Some(&Digits { axis, ref radices, order }) = digits {
            fold.split.splice(axis..=axis, radices.iter().copied());
            fold.perm = listing(layout.into_iter().flat_map(|own| match own {
                _ if own == axis => order.into_iter().map(|digit| axis + digit).collect(),
                _ => vec![if own < axis { own } else { own + radices.len() - 1 }],
            }));
        }
        fold
    }
}

impl<'a> Builder<'a> {
    /// Notes what a Reshape does to the digits of its sum.
    pub(super) fn reorder(&mut self, sum: &Sum<'a>, form: Form) {
        let order = match form {
            Form::Merged(order) => {
                if order.into_iter().filter(|&digit| sum.radices[digit] > 1).is_sorted() {
                    return;
                }
                order
            }
            Form::Widened(order) => order,
        };
        self.weights.carriers.extend(&sum.carriers);
        for &(user, axis) in &sum.users {
            let digits = Digits { axis, radices: sum.radices.clone(), order };
            self.weights.users.insert(&user.outputs[0], (digits, form));
        }
    }

    /// How a node's weights must follow the digits of its input 0, if those have moved.
    pub(super) fn digits_for(&self, node: &Node) -> Option<(Digits, Form)> {
        self.weights.users.get(node.output(0)?).cloned()
    }

    fn lengths(&self, root: &str) -> Vec<usize> {
        self.facts.shape(root).and_then(numbers).unwrap_or_default()
    }

    /// A constant in a layout, with new axes of length 1 at these positions.
    pub(super) fn fold(
        &mut self,
        root: &'a str,
        layout: Permutation,
        added: &[usize],
    ) -> Outcome<String> {
        if layout.is_identity() && added.is_empty() {
            return Ok(root.into());
        }
        let mut fold = Fold::new(&self.lengths(root), layout, None);
        added.iter().for_each(|&axis| fold.shape.insert(axis, 1));
        self.folded(root, fold)
    }

    fn folded(&mut self, root: &'a str, fold: Fold) -> Outcome<String> {
        let key = (root, fold);
        if let Some(name) = self.weights.folded.get(&key) {
            return Ok(name.clone());
        }
        let (Fold { split, perm, shape }, facts) = (&key.1, self.facts);
        let tensor = facts.constant(root).expect("rules fold only constants");
        let tensor = tensor.permuted(split, *perm, facts.setting.folder)?.reshaped(shape);
        let name = self.constant(&stem(root, *perm), tensor);
        self.weights.folded.insert(key, name.clone());
        Ok(name)
    }

    /// Weights in a layout, with the digits of one axis in a new order. The Casts that convert them
    /// from a constant are repeated for the new one.
    pub(super) fn reordered(
        &mut self,
        name: &'a str,
        layout: Permutation,
        mut digits: Digits,
    ) -> Outcome<String> {
        let facts = self.facts;
        let (root, view) = self.variants.view(facts, name);
        digits.axis = position(view.inverse(), digits.axis);
        let layout = compose(view, layout);
        let fold = Fold::new(&self.lengths(root), layout, Some(&digits));
        let key = (root, fold);
        let converts = facts.constant(root).is_none() && !self.weights.folded.contains_key(&key);
        let Some(old) = facts.writer(root).filter(|_| converts) else {
            return self.folded(root, key.1);
        };
        let mut node = old.clone();
        node.inputs[0] = self.reordered(&old.inputs[0], layout, digits)?;
        node.name = node.name.filter(|name| !name.is_empty()).map(|name| self.names.fresh(&name));
        let name = self.names.fresh(&stem(root, key.1.perm));
        node.outputs[0].clone_from(&name);
        self.push(node);
        self.weights.folded.insert(key, name.clone());
        Ok(name)
    }
}

impl Editor<'_, '_> {
    /// Turns the constant weights of a pointwise Conv into the second factor of a MatMul.
    pub fn weights_as_matrix(&mut self) -> Outcome {
        let (old, builder) = (self.old.node, &mut *self.builder);
        let (shape, digits) = (builder.lengths(&old.inputs[1]), builder.digits_for(old));
        let fold = Fold::new(&shape[..2], listing([1, 0]), digits.as_ref().map(|found| &found.0));
        self.node.inputs[1] = builder.folded(&old.inputs[1], fold)?;
        Ok(())
    }

    /// Turns a Conv over `T` into one over `T, F`.
    pub(super) fn widen(&mut self, digits: &Digits) -> Outcome {
        let old = self.old.node;
        let mut fold =
            Fold::new(&self.builder.lengths(&old.inputs[1]), listing(0..3), Some(digits));
        fold.perm = compose(fold.perm, listing([0, 1, 3, 2]));
        fold.shape = arranged(fold.perm, &fold.split);
        self.node
            .set(Attribute::of_ints("kernel_shape", fold.shape[2..].iter().map(|&n| n as i64)));
        for (name, neutral) in [("strides", 1), ("dilations", 1), ("pads", 0)] {
            if let Some(list) = old.ints(name) {
                self.node
                    .set(Attribute::of_ints(name, list.iter().flat_map(|&own| [own, neutral])));
            }
        }
        self.node.inputs[1] = self.builder.folded(&old.inputs[1], fold)?;
        let (wide, result) = self.divert("wide");
        self.finish().unit_axes("Squeeze", &wide, &[3], &result);
        Ok(())
    }
}
