//! Operators that take `N, C, spatial…`.

use restride::Permutation;

use super::{Port, Rule, quantized};
use crate::error::Outcome;
use crate::family::{Family, second_operand};
use crate::infer::{Channels, Place, Site, numbers};
use crate::model::{Attribute, Node, Tensor};
use crate::order::{self, position};
use crate::rewrite::{Editor, functions};

/// The attributes with one number for each spatial axis. `pads` has two.
const PER_AXIS: [&str; 5] =
    ["dilations", "kernel_shape", "output_padding", "output_shape", "strides"];

/// Kernels run along the last axis in vectors, and waste them on one that is shorter than a few.
const SHORT_ROW: i64 = 64;

/// The rule's start, for a node with one output and at least one spatial axis.
fn spatial(site: Site<'_>) -> Option<(Rule<'_>, usize)> {
    let rank = site.rank(0).filter(|&rank| rank > 2 && site.node.writes().count() == 1)?;
    Some((Rule::through(site)?, rank))
}

fn moves_only_spatial_axes(label: Permutation) -> bool {
    label.into_iter().take(2).eq([0, 1])
}

pub(super) fn channels_last(site: Site<'_>) -> Option<Rule<'_>> {
    let outputs = if site.op() == "MaxPool" { 2 } else { 1 };
    let rank = site.rank(0).filter(|&rank| rank > 2 && site.node.outputs.len() <= outputs)?;
    Some(Rule::through(site)?.with_channels_last().edited(move |editor| {
        functions::call(&mut editor.node, rank);
        Ok(())
    }))
}

/// Convolutions and pools take their spatial axes in any order.
pub(super) fn sliding(site: Site<'_>) -> Option<Rule<'_>> {
    let (mut rule, rank) = spatial(site)?;
    let count_is = |name, count| site.node.ints(name).is_none_or(|list| list.len() == count);
    if !PER_AXIS.iter().all(|name| count_is(name, rank - 2)) || !count_is("pads", 2 * (rank - 2)) {
        return None;
    }
    if Family::of(site.node) == Family::Conv {
        rule.inputs.resize(second_operand(site.node), Port::Fixed);
        rule.inputs.push(Port::Axes([0, 0].into_iter().chain(2..rank).collect()));
    }
    let (lengths, pointwise) = (site.output_shape()?, pointwise(site));
    let row = move |axis: usize| lengths.get(axis).map_or(0, |dim| dim.guesses()[0].min(SHORT_ROW));
    let rule = rule.hinted(order::channels_last(rank)).priced(move |label| {
        let last = label.into_iter().next_back()?;
        if moves_only_spatial_axes(label) {
            Some(if row(last) < row(rank - 1) { site.traffic() } else { 0 })
        } else {
            // A product leaves the bias, and any activation, to passes of their own.
            let eighths = if site.node.input(2).is_some() { 3 } else { 1 };
            (pointwise && last == 1).then(|| site.traffic() / 8 * eighths)
        }
    });
    Some(rule.edited(move |editor| {
        if !moves_only_spatial_axes(editor.label) {
            return as_product(editor, site);
        }
        let axes: Vec<_> = editor.label.into_iter().skip(2).map(|axis| axis - 2).collect();
        for name in PER_AXIS {
            editor.pick(Place::Attribute(name), axes.iter().copied())?;
        }
        let after = axes.iter().map(|axis| axes.len() + axis);
        editor.pick(Place::Attribute("pads"), axes.iter().copied().chain(after))
    }))
}

/// Whether a convolution only mixes the channels of each position, by constant weights.
fn pointwise(site: Site<'_>) -> bool {
    let all =
        |name, value| site.node.ints(name).is_none_or(|list| list.iter().all(|&v| v == value));
    let plain = site.op() == "Conv" && site.node.int("group", 1) == 1;
    let kernel = site.constant(1).and_then(|weights| weights.dims.get(2..));
    plain
        && all("strides", 1)
        && all("pads", 0)
        && kernel.is_some_and(|k| k.iter().all(|&n| n == 1))
}

/// With channels last, a pointwise convolution is a MatMul.
fn as_product(editor: &mut Editor<'_, '_>, site: Site<'_>) -> Outcome {
    editor.weights_as_matrix()?;
    editor.node.inputs.truncate(2);
    editor.node.set_op("MatMul".into());
    editor.node.attributes.clear();
    if let Some(bias) = site.node.input(2) {
        let bias = editor.builder.original(bias)?;
        let (product, result) = editor.divert("product");
        editor.finish().push(Node::standard("Add", &[&product, &bias], &result));
    }
    Ok(())
}

/// In any layout, a global pool is a reduction.
pub(super) fn global_pool(site: Site<'_>) -> Option<Rule<'_>> {
    let (rule, rank) = spatial(site)?;
    let reduction = match site.op() {
        "GlobalAveragePool" => Some("ReduceMean"),
        "GlobalMaxPool" => Some("ReduceMax"),
        _ => None,
    };
    let rule = rule.priced(move |label| match moves_only_spatial_axes(label) {
        true => Some(0),
        false => reduction.map(|_| site.traffic() / 4),
    });
    Some(rule.edited(move |editor| match reduction {
        Some(op) if !moves_only_spatial_axes(editor.label) => {
            editor.node.set_op(op.into());
            editor.move_axis_set(site.place("axes", 18, 1), &Vec::from_iter(2..rank))
        }
        _ => Ok(()),
    }))
}

/// Normalisations by channel, and the operators that trade channels for space.
pub(super) fn per_channel(site: Site<'_>) -> Option<Rule<'_>> {
    let (channels, keeps_order) = (site.facts.setting.channels, quantized::keeps_order(site));
    let plain = site.node.writes().count() == 1 && site.node.int("training_mode", 0) == 0;
    let rank = site.rank(0).filter(|&rank| rank >= 2 && plain)?;
    let wrapped = (channels == Channels::Last && rank > 2).then(|| order::channels_last(rank));
    let as_it_is = move |label: Permutation| match Family::of(site.node) {
        _ if keeps_order => label.is_identity(),
        _ if site.op() == "BatchNormalization" => position(label, 1) == 1,
        Family::ChannelNorm => moves_only_spatial_axes(label),
        _ => label.is_identity(),
    };
    let factors = batch_norm_factors(site).filter(|_| !keeps_order);
    // Mul and Add make two passes where there was one.
    let second_pass = factors.as_ref().map(|_| site.traffic() / 2);
    let mut rule = Rule::through(site)?.priced(move |label| {
        if as_it_is(label) || wrapped == Some(label) { Some(0) } else { second_pass }
    });
    rule.hint = Box::new(move |_| Vec::from_iter(wrapped));
    Some(rule.edited(move |editor| {
        if wrapped == Some(editor.label) {
            functions::call(&mut editor.node, rank);
        } else if let Some(factors) = factors.as_ref().filter(|_| !as_it_is(editor.label)) {
            let mut shape = vec![1; rank - position(editor.label, 1)];
            shape[0] = factors.len();
            let [scale, shift] = [0, 1].map(|which| {
                let values = Tensor::of_floats(&shape, factors.iter().map(|pair| pair[which]));
                editor.builder.shared(&site.node.inputs[1 + which], values)
            });
            editor.node.set_op("Mul".into());
            editor.node.attributes.clear();
            editor.node.inputs.splice(1.., [scale]);
            editor.node.outputs.truncate(1);
            let (scaled, result) = editor.divert("scaled");
            editor.finish().push(Node::standard("Add", &[&scaled, &shift], &result));
        }
        Ok(())
    }))
}

/// The scale and the shift of each channel, for a batch normalisation of `float` by constants.
fn batch_norm_factors(site: Site<'_>) -> Option<Vec<[f32; 2]>> {
    if site.op() != "BatchNormalization" || site.element(0) != crate::model::Element::FLOAT {
        return None;
    }
    let count = *numbers(site.shape(1)?)?.first()?;
    let [scale, bias, mean, variance] =
        [1, 2, 3, 4].map(|input| site.floats(input).filter(|values| values.len() == count));
    let (scale, bias, mean, variance) = (scale?, bias?, mean?, variance?);
    let epsilon = f64::from(site.node.attribute("epsilon").map_or(1e-5, Attribute::float));
    let factors = (0..count).map(|channel| {
        let scale = f64::from(scale[channel]) / (f64::from(variance[channel]) + epsilon).sqrt();
        [scale, f64::from(bias[channel]) - f64::from(mean[channel]) * scale].map(|v| v as f32)
    });
    Some(factors.collect())
}

/// The standard lets Resize work on any axes. Runtimes interpolate only on the usual ones.
pub(super) fn resize(site: Site<'_>) -> Option<Rule<'_>> {
    let (node, from, to) = (site.node, site.shape(0)?, site.output_shape()?);
    if node.text("coordinate_transformation_mode") == Some("tf_crop_and_resize") {
        return None;
    }
    let (rank, mode) = (from.len(), node.text("mode").unwrap_or("nearest"));
    // These include any axis that is not known to keep its length.
    let resized: Vec<_> = (0..rank).filter(|&axis| to.get(axis) != Some(&from[axis])).collect();
    // On integers, the kernels for the two layouts round differently.
    let is_image = mode == "linear"
        && rank == 4
        && !site.element(0).is_integer()
        && node.int("antialias", 0) == 0;
    let rule = Rule::through(site)?.priced(move |label| {
        let within = |axes: &[usize]| resized.iter().all(|&at| axes.contains(&position(label, at)));
        let stay = resized.iter().all(|&axis| position(label, axis) == axis);
        if stay || (resized.iter().all(|axis| axis + 2 >= rank) && within(&resized)) {
            return Some(0);
        }
        let supported = mode == "nearest" || (is_image && (within(&[1, 2]) || within(&[2, 3])));
        let fast = site.facts.setting.channels == Channels::Last || within(&[rank - 2, rank - 1]);
        supported.then(|| if fast { 0 } else { site.traffic() / 8 * 7 })
    });
    let (axes, target) = (Place::Attribute("axes"), Place::Input(site.resize_target()));
    if site.has(axes) {
        let listed = site.axes(axes)?;
        return Some(rule.edited(move |editor| editor.move_axes(axes, &listed)));
    }
    site.count(target).filter(|&count| count == rank)?;
    Some(rule.edited(move |editor| editor.pick(target, editor.label.into_iter())))
}
