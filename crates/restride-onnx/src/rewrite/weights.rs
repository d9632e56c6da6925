//! Moves into weights a Transpose that only orders the digits of a contracted axis.
//!
//! A sum over an axis does not depend on the order of its terms. So where a feature map is
//! transposed, flattened and multiplied by constant weights, the weights can take its digits in the
//! order that they already have. No choice of layouts can say that, since the Reshape merges them.

use restride::Permutation;

use super::builder::{Builder, Edits};
use super::variants::Variants;
use crate::error::Outcome;
use crate::family::Family;
use crate::infer::{Dim, Facts, Site};
use crate::model::{Attribute, Node, Tensor};
use crate::order::{arranged, identity, listing};
use crate::rules::reshape::{Groups, target};

pub(crate) fn absorb<'a>(facts: &'a Facts<'a>) -> Outcome<Edits> {
    let mut builder = Builder::new(facts, Variants::default());
    for (index, node) in facts.graph.nodes.iter().enumerate() {
        let site = facts.site(node);
        match Contraction::of(site).and_then(|found| Some((found.form()?, found))) {
            Some((form, found)) => found.rewrite(&mut builder, form)?,
            None => builder.keep(index),
        }
    }
    Ok(builder.edits)
}

/// A product or a convolution, whose input 0 is a **source** transposed, reshaped, and perhaps
/// transposed again.
struct Contraction<'a> {
    site: Site<'a>,
    weights: &'a Tensor,
    /// The contracted axis of the weights.
    weight_axis: usize,
    /// The Reshape's input, and the permutation that takes it back to the source's layout.
    transposed: (&'a str, Permutation),
    source: Vec<Dim>,
    /// For each axis of input 0, the source's axes that it merges, leaving out those of length 1.
    digits: Vec<Vec<usize>>,
    /// The contracted axis of input 0.
    axis: usize,
}

/// What replaces the Reshape.
enum Form {
    /// A Reshape of the source, to this target.
    Flattened(Vec<i64>),
    /// Nothing: the source is `N, C, T, F`, and a kernel over `T` grows to span all of `F`.
    Widened,
}

impl<'a> Contraction<'a> {
    fn of(site: Site<'a>) -> Option<Self> {
        let (facts, node, weights) = (site.facts, site.node, site.constant(1)?);
        let rank = site.rank(0).filter(|&rank| rank > 1 && node.is_standard())?;
        let (axis, weight_axis) = match (site.op(), weights.dims.len()) {
            ("MatMul", 2) => (rank - 1, 0),
            ("Gemm", 2) if rank == 2 && node.int("transA", 0) == 0 => {
                (1, usize::from(node.int("transB", 0) != 0))
            }
            ("Conv", 3..) if node.int("group", 1) == 1 => (1, 1),
            _ => return None,
        };
        // The old Transposes must all go, so nothing else may need their results. A Shape can read
        // another layout in place of a Transpose's result, but not in place of the Reshape's.
        let sole_source = |node: &'a Node| {
            let name = node.input(0)?;
            let merged = node.is("Transpose") || std::ptr::eq(node, site.node);
            let readers = facts.readers(name).iter().filter(|reader| merged || !reader.is("Shape"));
            let needed = readers.count() > 1 || facts.graph.results().any(|result| result == name);
            facts.writer(name).filter(|_| !needed)
        };
        let mut reshape = sole_source(node)?;
        let mut outer = identity(rank);
        if reshape.is("Transpose") {
            outer = facts.site(reshape).perm()?;
            reshape = sole_source(reshape)?;
        }
        if Family::of(reshape) != Family::Reshape {
            return None;
        }
        let mut first = sole_source(reshape)?;
        while Family::of(first) == Family::Unary
            && first.inputs.len() == 1
            && first.outputs.len() == 1
        {
            first = sole_source(first)?;
        }
        let perm = facts.site(first).perm().filter(|_| first.is("Transpose"))?;
        let (groups, source) = (Groups::of(facts.site(reshape))?, facts.site(first).shape(0)?);
        if groups.output.windows(2).any(|pair| pair[0] == pair[1])
            || perm.rank() != groups.input.len()
        {
            return None;
        }
        let merged = |&group: &usize| {
            let members = perm.into_iter().zip(&groups.input).filter(|pair| *pair.1 == group);
            members.map(|pair| pair.0).filter(|&axis| !source[axis].is(1)).collect()
        };
        let digits: Vec<Vec<usize>> =
            outer.apply(&groups.output).ok()?.iter().map(merged).collect();
        let length = Dim::product(digits.get(axis)?.iter().map(|&digit| &source[digit]));
        let transposed = (reshape.input(0)?, perm.inverse());
        let fits = length.is(weights.dims[weight_axis])
            && weights.dims.len() + digits[axis].len() <= restride::MAX_RANK;
        fits.then(|| Self {
            site,
            weights,
            weight_axis,
            transposed,
            source: source.into(),
            digits,
            axis,
        })
    }

    fn form(&self) -> Option<Form> {
        let mut digits = self.digits.clone();
        digits[self.axis].sort_unstable();
        if digits.concat().is_sorted() {
            let reordered = digits != self.digits;
            return target(&self.source, self.site.shape(0)?)
                .filter(|_| reordered)
                .map(Form::Flattened);
        }
        let node = self.site.node;
        let count_is = |name, count| node.ints(name).is_none_or(|list| list.len() == count);
        let widens = node.is("Conv")
            && (self.source.len(), self.weights.dims.len()) == (4, 3)
            && matches!(node.text("auto_pad"), None | Some("NOTSET" | "VALID"))
            && (count_is("strides", 1) && count_is("dilations", 1) && count_is("pads", 2))
            && node.output(0).is_some();
        match &digits[..] {
            [batch, channels, time] if widens && *channels == [1, 3] && *time == [2] => {
                batch.iter().all(|&axis| axis == 0).then_some(Form::Widened)
            }
            _ => None,
        }
    }

    fn rewrite(&self, builder: &mut Builder<'_>, form: Form) -> Outcome {
        let mut node = self.site.node.clone();
        // The layout pass cancels this Transpose against the first.
        let source = builder.names.fresh(self.transposed.0);
        builder.push(Node::transpose(self.transposed.0, self.transposed.1, &source));

        let (at, digits) = (self.weight_axis, &self.digits[self.axis]);
        let lengths = self.weights.shape().unwrap_or_default();
        let radices = digits.iter().filter_map(|&digit| Some(self.source[digit].known()? as usize));
        let split: Vec<_> = [&lengths[..at], &Vec::from_iter(radices), &lengths[at + 1..]].concat();
        let mut order = Vec::from_iter(0..split.len());
        order[at..at + digits.len()].sort_by_key(|&axis| digits[axis - at]);
        let folder = self.site.facts.setting.folder;
        match form {
            Form::Flattened(target) => {
                let weights = self.weights.permuted(&split, listing(order), folder)?;
                node.inputs[1] = builder.constant(&node.inputs[1], weights.reshaped(&lengths));
                node.inputs[0] = builder.names.fresh(&node.inputs[0]);
                let target = builder.list(&target);
                builder.push(Node::standard("Reshape", &[&source, &target], &node.inputs[0]));
                builder.push(node);
            }
            Form::Widened => {
                order.swap(2, 3);
                let (order, conv) = (listing(order), self.site.node);
                let weights = self.weights.permuted(&split, order, folder)?;
                let kernel =
                    arranged(order, &split).into_iter().skip(2).map(|length| length as i64);
                node.set(Attribute::of_ints("kernel_shape", kernel));
                for (name, neutral) in [("strides", 1), ("dilations", 1), ("pads", 0)] {
                    if let Some(list) = conv.ints(name) {
                        node.set(Attribute::of_ints(
                            name,
                            list.iter().flat_map(|&own| [own, neutral]),
                        ));
                    }
                }
                node.inputs[1] = builder.constant(&node.inputs[1], weights);
                node.inputs[0] = source;
                let wide = builder.names.fresh(&conv.outputs[0]);
                node.outputs[0].clone_from(&wide);
                builder.push(node);
                builder.unit_axes("Squeeze", &wide, &[3], &conv.outputs[0]);
            }
        }
        Ok(())
    }
}
