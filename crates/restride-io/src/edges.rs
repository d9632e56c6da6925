//! Where the chunks of a view's sources end along each of its axes.

use restride::{AnyView, Backing, Chain, Index};

use crate::formats::catalog::parts::for_each_origin;
use crate::formats::catalog::stored::StoredArray;
use crate::lazy::LazyArray;
use crate::trace::{packed_strides, source_axes};

/// The shape of a source that has chunks, and their sides.
pub(crate) fn grid_of(backing: &dyn Backing) -> Option<[&[usize]; 2]> {
    match LazyArray::of(backing) {
        Some(lazy) => Some([&lazy.coarsest().shape, &lazy.sides]),
        None => StoredArray::of(backing).and_then(|own| Some([own.shape(), own.chunks()?])),
    }
}

/// For each axis, the positions within it at which a chunk starts, in order. There is no list for an
/// axis that runs through no chunks, or in a way that strides do not tell.
pub(crate) fn chunk_edges(view: &AnyView<'_>) -> restride::Result<Vec<Option<Vec<usize>>>> {
    let shape = view.shape();
    let of_axis = |axis: usize| {
        // The middle of a pad is the least likely to be its margin.
        let at = |own: usize| if own == axis { Index::from(..) } else { (shape[own] / 2).into() };
        let line = view.clone().index(Vec::from_iter((0..shape.len()).map(at)))?;
        let (mut edges, mut is_known, mut has_chunks) = (Vec::new(), true, false);
        for_each_origin(&line, &mut |backing, chain, positions| {
            let grid = grid_of(backing);
            has_chunks |= grid.is_some();
            match edges_of(grid, chain, positions) {
                Some(own) => edges.extend(own),
                None => is_known = false,
            }
            restride::Result::Ok(())
        })?;
        edges.retain(|edge| (1..shape[axis]).contains(edge));
        edges.sort_unstable();
        edges.dedup();
        Ok((is_known && has_chunks).then_some(edges))
    };
    (0..shape.len()).map(of_axis).collect()
}

/// Those in one piece of a line, with its two ends.
fn edges_of(grid: Option<[&[usize]; 2]>, chain: Chain, positions: Chain) -> Option<Vec<usize>> {
    let (place, by) = positions.reshape([-1]).ok()?.strides()?;
    let (line, mut starts) = (chain.without_element_work().reshape([-1]).ok()?, vec![0]);
    let len = line.size();
    if let Some([shape, sides]) = grid.filter(|_| len > 1) {
        let width = line.dtype().size();
        let axis = source_axes(&line, shape, width)[0]?.axis;
        let ((offset, strides), stride) = (line.strides()?, packed_strides(shape, width)[axis]);
        let (first, step) = (offset as usize / stride % shape[axis], strides[0] / stride as isize);
        while let Some(&start) = starts.last().filter(|&&start| start < len) {
            let within = first.checked_add_signed(step * start as isize)? % sides[axis];
            let room = if step > 0 { sides[axis] - within } else { within + 1 };
            starts.push(start + room.div_ceil(step.unsigned_abs().max(1)));
        }
        starts.pop();
    }
    starts.push(len);
    let edge = |start: usize| match by[0] {
        1 => Some(place as usize + start),
        -1 => Some(place as usize + 1 - start),
        _ => (len == 1).then_some(place as usize + start),
    };
    starts.into_iter().map(edge).collect()
}
