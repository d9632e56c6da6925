//! The shapes of operators that take `N, C, spatial…`.

use super::{Dim, Facts, Site, shapes};
use crate::family::{Family, second_operand};
use crate::model::{Element, Node};
use crate::order::{arranged, channels_last};

pub(super) fn shape(site: Site<'_>, input: &[Dim]) -> Option<Vec<Dim>> {
    let (node, [batch, channels, spatial @ ..]) = (site.node, input) else { return None };
    let kernel: Vec<Dim>;
    let channels = match Family::of(node) {
        Family::ChannelNorm => return Some(input.to_vec()),
        Family::GlobalPool => return Some([&input[..2], &vec![1.into(); spatial.len()]].concat()),
        Family::Blocks => {
            let block = Dim::from(node.int("blocksize", 1));
            let (area, [height, width]) = (block.times(&block), spatial) else { return None };
            return Some(match site.op() {
                "DepthToSpace" => {
                    vec![
                        batch.clone(),
                        channels.over(&area),
                        height.times(&block),
                        width.times(&block),
                    ]
                }
                _ => vec![
                    batch.clone(),
                    channels.times(&area),
                    height.over(&block),
                    width.over(&block),
                ],
            });
        }
        Family::Pool => {
            kernel = node.ints("kernel_shape")?.iter().map(|&length| length.into()).collect();
            channels.clone()
        }
        Family::Conv => {
            let [outputs, inputs, rest @ ..] = site.shape(second_operand(node))? else {
                return None;
            };
            kernel = rest.to_vec();
            match site.op() {
                "ConvTranspose" => inputs.times(&node.int("group", 1).into()),
                _ => outputs.clone(),
            }
        }
        _ => return None,
    };
    if kernel.len() != spatial.len() {
        return None;
    }
    let lengths = spatial.iter().zip(&kernel).enumerate().map(|(axis, (length, kernel))| {
        let window = Window::of(node, axis, spatial.len(), kernel);
        let exact = window.and_then(|window| match site.op() {
            "ConvTranspose" => window.spread(node, axis, length),
            _ => window.slide(node, length),
        });
        exact.unwrap_or_else(|| Dim::symbol((node.output(0), axis), length.guesses()))
    });
    Some([batch.clone(), channels].into_iter().chain(lengths).collect())
}

/// An output of a call of the channels-last function for `op`.
pub(super) fn of_wrapped(
    facts: &Facts<'_>,
    call: &Node,
    op: &str,
    output: usize,
) -> (Element, Option<Vec<Dim>>) {
    let node = Node { op: Some(op.into()), domain: None, ..call.clone() };
    let site = facts.site(&node);
    let shape = site.shape(0).filter(|input| input.len() > 2).and_then(|input| {
        let layout = channels_last(input.len());
        Some(arranged(layout, &shape(site, &arranged(layout.inverse(), input))?))
    });
    (shapes::element(site, output), shape)
}

/// A kernel along one axis.
#[derive(Clone, Copy, Hash)]
struct Window {
    /// The positions that it spans, with dilation.
    extent: i64,
    stride: i64,
    /// Before and after, or `None` where the padding is automatic.
    pads: Option<(i64, i64)>,
}

/// One number of an attribute, small enough that sums of products of a few do not overflow.
fn number(node: &Node, name: &str, index: usize, default: i64) -> Option<i64> {
    let number = node.ints(name).map_or(Some(&default), |list| list.get(index))?;
    Some(*number).filter(|number| (0..1 << 30).contains(number))
}

impl Window {
    fn of(node: &Node, axis: usize, axes: usize, kernel: &Dim) -> Option<Self> {
        let kernel = kernel.known().filter(|kernel| (1..1 << 30).contains(kernel))?;
        let pads = (number(node, "pads", axis, 0)?, number(node, "pads", axes + axis, 0)?);
        Some(Self {
            extent: (kernel - 1) * number(node, "dilations", axis, 1)? + 1,
            stride: number(node, "strides", axis, 1).filter(|&stride| stride > 0)?,
            pads: match node.text("auto_pad") {
                Some("SAME_UPPER" | "SAME_LOWER") if is_dilated(node) => return None,
                Some("SAME_UPPER" | "SAME_LOWER") => None,
                Some("VALID") => Some((0, 0)),
                _ => Some(pads),
            },
        })
    }

    fn slide(self, node: &Node, length: &Dim) -> Option<Dim> {
        let Self { extent, stride, pads } = self;
        if stride == 1 && pads.is_none_or(|(before, after)| before + after == extent - 1) {
            return Some(length.clone());
        }
        let rounds_up = node.int("ceil_mode", 0) != 0;
        Some(Dim::derive(("window", self, rounds_up), [length], |[length]| {
            let Some((before, after)) = pads else {
                return Some(length.checked_add(stride - 1)? / stride);
            };
            let room = length.checked_add(before + after - extent).filter(|&room| room >= 0)?;
            let last = if rounds_up { room.checked_add(stride - 1)? } else { room } / stride;
            // Whether a last window that starts in the padding counts depends on the runtime.
            (!rounds_up || last * stride - before < length).then_some(last.saturating_add(1))
        }))
    }

    fn spread(self, node: &Node, axis: usize, length: &Dim) -> Option<Dim> {
        let (before, after) = self.pads.filter(|_| node.attribute("output_shape").is_none())?;
        let more = number(node, "output_padding", axis, 0)? + self.extent - self.stride;
        Some(length.times(&self.stride.into()).plus(&(more - before - after).into()))
    }
}

/// Runtimes differ on how automatic padding treats dilation.
fn is_dilated(node: &Node) -> bool {
    node.ints("dilations").is_some_and(|dilations| dilations.iter().any(|&dilation| dilation != 1))
}
