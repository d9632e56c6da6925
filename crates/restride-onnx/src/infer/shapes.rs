//! The type and the shape of an operator's outputs. `None` means unknown, and is always safe.

use super::dim::ANY_LENGTH;
use super::{Dim, Place, Site, barriers, unknown_shape, windows};
use crate::family::{Family, parts, second_operand};
use crate::model::Element;
use crate::order::{arranged, axis_in};

pub(super) fn element(site: Site<'_>, output: usize) -> Element {
    let attribute = |name, default: Element| match site.node.int(name, 0) {
        0 => default,
        number => Element(number as i32),
    };
    match (site.op(), output) {
        _ if Family::of(site.node) == Family::Unknown => Element::UNKNOWN,
        _ if Family::of(site.node) == Family::Barrier => barriers::element(site, output),
        ("Cast", _) => attribute("to", Element::UNKNOWN),
        ("CastLike" | "QLinearConcat" | "Where", _) => site.element(1),
        ("Equal" | "Greater" | "GreaterOrEqual" | "Less" | "LessOrEqual", _)
        | ("IsInf" | "IsNaN", _)
        | ("Dropout", 1) => Element::BOOL,
        ("ArgMax" | "ArgMin" | "NonZero" | "Shape" | "Size", _) | ("MaxPool" | "TopK", 1) => {
            Element::INT64
        }
        ("ConvInteger" | "MatMulInteger", _) => Element::INT32,
        ("QLinearConv" | "QLinearMatMul", _) => site.element(7),
        ("DynamicQuantizeLinear", 0 | 2) => Element::UINT8,
        ("QuantizeLinear", _) if site.node.input(2).is_some() => site.element(2),
        ("QuantizeLinear", _) => attribute("output_dtype", Element::UINT8),
        ("DequantizeLinear", _) => attribute("output_dtype", site.element(1)),
        ("RandomNormalLike" | "RandomUniformLike", _) => attribute("dtype", site.element(0)),
        ("ConstantOfShape", _) => {
            site.node.attribute("value").map_or(Element::FLOAT, |value| value.tensor.kind())
        }
        _ => site.element(0),
    }
}

pub(super) fn shape(site: Site<'_>, output: usize) -> Option<Vec<Dim>> {
    let (node, family) = (site.node, Family::of(site.node));
    let unknown = |axis: usize| Dim::symbol((node.output(output), axis), ANY_LENGTH);
    // These do not need the shape of input 0.
    match family {
        Family::Barrier => return barriers::shape(site, output),
        Family::Size => return Some(Vec::new()),
        Family::Reshape if site.op() == "Reshape" => return site.reshaped(),
        Family::Concat => return concat(site),
        Family::Fill => return lengths(site, 0),
        Family::Range => return Some(vec![range(site).unwrap_or_else(|| unknown(0))]),
        _ => {}
    }
    let input = site.shape(0)?;
    let mut shape = input.to_vec();
    match family {
        Family::Unary if site.op() == "DynamicQuantizeLinear" && output > 0 => shape.clear(),
        Family::LayerNorm | Family::ChannelNorm if output > 0 => return None,
        Family::Unary | Family::Along | Family::SameShape | Family::Softmax | Family::Quantize => {}
        Family::LayerNorm | Family::ChannelNorm | Family::ScatterElements => {}
        Family::Broadcast => {
            for index in 1..node.inputs.len() {
                shape = broadcast(&shape, site.shape(index)?);
            }
        }
        Family::Expand => shape = broadcast(input, &lengths(site, 1)?),
        Family::Reduce => shape = reduce(site, &site.reduced()?.1)?,
        Family::ArgReduce => shape = reduce(site, &[site.axis(0)?])?,
        Family::TopK => {
            let axis = site.axis(-1)?;
            let k = site.values(1).and_then(<[_]>::first).filter(|k| k.is_length());
            let k = node.attribute("k").map(|k| k.int().into()).or(k.cloned());
            shape[axis] = k.unwrap_or_else(|| unknown(axis));
        }
        Family::Split => {
            let axis = site.axis(0)?;
            shape[axis] = split(site, &input[axis], output).unwrap_or_else(|| unknown(axis));
        }
        Family::Slice => match site.sliced() {
            None => shape = unknown_shape(node.output(0)?, input.len()),
            Some((_, axes)) => axes.into_iter().enumerate().for_each(|(index, axis)| {
                shape[axis] = slice(site, index, &input[axis])
                    .unwrap_or_else(|| Dim::symbol((node.output(0), axis), input[axis].guesses()));
            }),
        },
        Family::Pad => {
            let axes = site.axes(Place::Input(3))?;
            let pads = site.dims(site.place("pads", 11, 1)).filter(|p| p.len() == 2 * axes.len());
            for (index, &axis) in axes.iter().enumerate() {
                shape[axis] = match &pads {
                    Some(pads) => input[axis].plus(&pads[index].plus(&pads[axes.len() + index])),
                    None => Dim::symbol((node.output(0), axis), input[axis].guesses()),
                };
            }
        }
        Family::Gather => {
            let axis = site.axis(0)?;
            shape.splice(axis..=axis, site.shape(1)?.iter().cloned());
        }
        Family::GatherElements => shape = site.shape(1)?.to_vec(),
        Family::GatherNd => {
            let (depth, outer) = site.shape(1)?.split_last()?;
            let used = depth.known()?.checked_add(node.int("batch_dims", 0))?;
            shape = [outer, input.get(usize::try_from(used).ok()?..)?].concat();
        }
        Family::Tile => {
            let repeats = lengths(site, 1).filter(|repeats| repeats.len() == input.len())?;
            shape = input.iter().zip(repeats).map(|(dim, times)| dim.times(&times)).collect();
        }
        Family::Reshape => {
            let axis = node.int("axis", 1);
            let axis = if axis == input.len() as i64 { input.len() } else { site.axis(1)? };
            shape = vec![Dim::product(&input[..axis]), Dim::product(&input[axis..])];
        }
        Family::Squeeze => shape = without(input, &site.squeezed()?),
        Family::Unsqueeze => {
            let mut axes = site.unsqueezed()?;
            axes.sort_unstable();
            axes.into_iter().for_each(|axis| shape.insert(axis, 1.into()));
        }
        Family::Transpose => shape = arranged(site.perm()?, input),
        Family::Resize => {
            for (index, axis) in site.axes(Place::Attribute("axes"))?.into_iter().enumerate() {
                shape[axis] = resize(site, index, &input[axis])
                    .unwrap_or_else(|| Dim::symbol((node.output(0), axis), input[axis].guesses()));
            }
        }
        Family::Conv | Family::Pool | Family::GlobalPool | Family::Blocks => {
            shape = windows::shape(site, input)?;
        }
        Family::MatMul => shape = product(input, site.shape(second_operand(node))?)?,
        Family::Gemm => {
            let ([a0, a1], [b0, b1]) = (input, site.shape(1)?) else { return None };
            let rows = if node.int("transA", 0) == 0 { a0 } else { a1 };
            let columns = if node.int("transB", 0) == 0 { b1 } else { b0 };
            shape = vec![rows.clone(), columns.clone()];
        }
        Family::Recurrent => shape = recurrent(site, output)?,
        Family::Shape => shape = vec![(site.measured()?.len() as i64).into()],
        Family::NonZero if !input.is_empty() => {
            shape = vec![(input.len() as i64).into(), unknown(1)]
        }
        _ => return None,
    }
    Some(shape)
}

pub(super) fn broadcast(a: &[Dim], b: &[Dim]) -> Vec<Dim> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let (outer, shared) = long.split_at(long.len() - short.len());
    outer.iter().cloned().chain(shared.iter().zip(short).map(|(a, b)| a.broadcast(b))).collect()
}

pub(super) fn without(shape: &[Dim], axes: &[usize]) -> Vec<Dim> {
    (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis].clone()).collect()
}

/// The values of an input that holds a shape, or symbols if only their count is known.
fn lengths(site: Site<'_>, input: usize) -> Option<Vec<Dim>> {
    let unknown = || Some(unknown_shape(site.node.input(input)?, site.count(Place::Input(input))?));
    site.dims(Place::Input(input)).or_else(unknown)
}

fn concat(site: Site<'_>) -> Option<Vec<Dim>> {
    let mut parts = parts(site.node).map(|input| site.shape(input));
    let mut shape = parts.next()??.to_vec();
    let axis = axis_in(site.node.int("axis", 0), shape.len())?;
    for part in parts {
        let part = part.filter(|part| part.len() == shape.len())?;
        for (at, (dim, other)) in shape.iter_mut().zip(part).enumerate() {
            if at == axis {
                *dim = dim.plus(other);
            } else if dim.known().is_none() && other.known().is_some() {
                *dim = other.clone();
            }
        }
    }
    Some(shape)
}

fn reduce(site: Site<'_>, axes: &[usize]) -> Option<Vec<Dim>> {
    let mut shape = site.shape(0)?.to_vec();
    axes.iter().for_each(|&axis| shape[axis] = 1.into());
    Some(if site.node.int("keepdims", 1) == 0 { without(&shape, axes) } else { shape })
}

fn split(site: Site<'_>, length: &Dim, output: usize) -> Option<Dim> {
    let place = site.place("split", 13, 1);
    if site.has(place) {
        return site.dims(place)?.get(output).cloned();
    }
    // The last part is shorter if the parts do not divide the axis.
    let (parts, output) = (site.node.outputs.len() as i64, output as i64);
    Some(Dim::derive(("split", parts, output), [length], |[length]| {
        let each = length.checked_add(parts - 1)? / parts;
        Some(each.min(length - each.checked_mul(output)?))
    }))
}

/// The start, end and step of a Slice on the `index`th of its axes.
pub(super) fn bounds(site: Site<'_>, index: usize) -> Option<(Dim, Dim, i64)> {
    let at = |place| site.dims(place)?.get(index).cloned();
    let step = if site.has(Place::Input(4)) { at(Place::Input(4))?.known()? } else { 1 };
    Some((at(site.place("starts", 10, 1))?, at(site.place("ends", 10, 2))?, step))
}

/// The first position of a slice, and how many it takes.
pub(super) fn span(length: i64, start: i64, end: i64, step: i64) -> Option<(i64, i64)> {
    let [length, start, end, step] = [length, start, end, step].map(i128::from);
    let wrap = |at| if at < 0 { at + length } else { at };
    let (start, end) = match step {
        // Runtimes differ on a backward slice whose end is the largest integer.
        ..=-1 if length > 0 && end < i32::MAX.into() => {
            (wrap(start).clamp(0, length - 1), wrap(end).clamp(-1, length - 1))
        }
        1.. if length >= 0 => (wrap(start).clamp(0, length), wrap(end).clamp(0, length)),
        _ => return None,
    };
    Some((start as i64, ((end - start + step - step.signum()) / step).max(0) as i64))
}

fn slice(site: Site<'_>, index: usize, length: &Dim) -> Option<Dim> {
    let (start, end, step) = bounds(site, index)?;
    let to_the_end = end == *length || end.known().is_some_and(|end| end >= i32::MAX.into());
    if length.known().is_none() && start.is(0) && to_the_end && step == 1 {
        return Some(length.clone());
    }
    Some(Dim::derive(("slice", step), [length, &start, &end], |[length, start, end]| {
        Some(span(length, start, end, step)?.1)
    }))
}

fn range(site: Site<'_>) -> Option<Dim> {
    let [start, end, step] = [0, 1, 2].map(|input| site.values(input)?.first());
    let (start, end, step) = (start?, end?, step?);
    if start.is(0) && step.is(1) && end.is_length() {
        return Some(end.clone());
    }
    Some(Dim::derive("range", [start, end, step], |bounds| {
        let [start, end, step] = bounds.map(i128::from);
        (end - start + step - step.signum()).checked_div(step)?.max(0).try_into().ok()
    }))
}

fn resize(site: Site<'_>, index: usize, length: &Dim) -> Option<Dim> {
    let input = site.resize_target();
    if input == 3 {
        let exact = matches!(site.node.text("keep_aspect_ratio_policy"), None | Some("stretch"));
        return site.values(input).filter(|_| exact)?.get(index).cloned();
    }
    if site.node.text("coordinate_transformation_mode") == Some("tf_crop_and_resize") {
        return None;
    }
    let scale = *site.floats(input)?.get(index)?;
    // How any other product rounds is up to the runtime.
    Some(if scale.fract() == 0.0 {
        length.times(&(scale as i64).into())
    } else {
        let guesses = length.guesses().map(|length| (length as f32 * scale) as i64);
        Dim::symbol(("resize", length, scale.to_bits()), guesses)
    })
}

fn product(a: &[Dim], b: &[Dim]) -> Option<Vec<Dim>> {
    let (a_outer, b_outer) = (a.len().saturating_sub(2), b.len().saturating_sub(2));
    let mut shape = broadcast(&a[..a_outer], &b[..b_outer]);
    shape.extend_from_slice(a[a_outer..].split_last()?.1);
    shape.extend_from_slice(b[b_outer..].split_first()?.1);
    Some(shape)
}

fn recurrent(site: Site<'_>, output: usize) -> Option<Vec<Dim>> {
    let ([first, second, _], [directions, _, hidden]) = (site.shape(0)?, site.shape(2)?) else {
        return None;
    };
    let dims = match (axis_in(site.node.int("layout", 0), 2)?, output) {
        (0, 0) => vec![first, directions, second, hidden],
        (0, _) => vec![directions, second, hidden],
        (_, 0) => vec![first, second, directions, hidden],
        (_, _) => vec![first, directions, hidden],
    };
    Some(dims.into_iter().cloned().collect())
}
