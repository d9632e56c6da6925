//! Reducing a view whose elements cannot be read where they lie, a slab at a time.
//!
//! The view is halved until a part fits. Halves of a reduced axis are combined afterwards, which
//! keeps sums pairwise. Until the end, the results have every axis of the view. A source that has chunks
//! is cut only at their edges, so that each is read once.

#![forbid(unsafe_code)]

use super::Reduction;
use crate::internal::{axes_in, check_dtype, check_shape, longest_runs};
use crate::layout::Dims;
use crate::{AnyView, Array, Chain, DType, Destination, DynView, DynViewMut};
use crate::{Error, Integer, Order, Result};

/// The bytes of a join that are copied at a time: few enough to be reduced from the cache.
const IN_MEMORY: usize = 4 << 20;
/// Those of a file: enough to keep requests long and every core busy.
const ELSEWHERE: usize = 32 << 20;

/// Copies a slab to a destination of its shape and type.
type Read<'r, 'a, E> = &'r mut dyn FnMut(&AnyView<'a>, &mut DynViewMut<'_>) -> Result<(), E>;

impl<'a> AnyView<'a> {
    /// Reduces `axes`, by the rules of [`DynView::reduce_into`]. A join is copied 4 MiB at a time for
    /// that, and a source that is not in memory 32 MiB at a time.
    pub fn reduce_into(
        &self,
        reduction: Reduction,
        axes: impl IntoIterator<Item: Integer>,
        destination: &mut impl Destination,
    ) -> Result<()> {
        match self.as_dyn() {
            Some(view) => view.reduce_into(reduction, axes, destination),
            None => {
                let read: Read<'_, 'a, Error> = &mut |slab, to| slab.copy_into(to);
                self.reduce_by(reduction, axes, destination, (&[], 0), read)
            }
        }
    }

    /// Like [`reduce_into`](Self::reduce_into), with the caller's way to read each slab. `edges` has
    /// the positions at which each axis may be cut, if it has a list. They count unless a slab would
    /// then take more than `memory` bytes.
    #[doc(hidden)]
    pub fn reduce_by<E: From<Error>>(
        &self,
        reduction: Reduction,
        axes: impl IntoIterator<Item: Integer>,
        destination: &mut impl Destination,
        (edges, memory): (&[Option<Vec<usize>>], usize),
        read: Read<'_, 'a, E>,
    ) -> Result<(), E> {
        let (axes, mut to) = (axes_in::<Dims<_>>(axes, self.rank())?, DynViewMut::of(destination));
        let result = reduction.dtype(self.dtype())?;
        check_shape(&kept(self.shape(), &axes, None), to.shape())?;
        check_dtype(result, to.dtype())?;
        let bytes = if self.is_in_memory() { IN_MEMORY } else { ELSEWHERE };
        let cell: usize = longest_runs(edges, self.shape()).product();
        let width = self.dtype().size();
        let (edges, cell) = if cell <= memory / width { (edges, cell) } else { (&[][..], 1) };
        let most = cell.max(bytes / width);
        let mut slab = Array::<u8>::zeros([self.size().min(most) * self.dtype().size()])?;
        if self.size() <= most {
            let whole = load(self, slab.as_mut_slice(), read)?;
            return Ok(whole.reduce_into(reduction, &axes, &mut to)?);
        }

        let wide = result.widened();
        let each = if reduction == Reduction::Mean { Reduction::Sum } else { reduction };
        let mut results = Results::new(wide, &kept(self.shape(), &axes, Some(1)))?;
        let mut slabs =
            Slabs { reduction: each, axes: &axes, edges, most, slab: slab.as_mut_slice(), read };
        slabs.reduce(self, &vec![0; self.rank()], &mut results.view_mut()?)?;
        if reduction == Reduction::Mean {
            results.divide((self.size() / results.chain.size()) as f64);
        }
        let shape = to.shape().to_vec();
        Ok(to.assign(&results.view()?.reshape(shape)?)?)
    }
}

/// A shape with each of `axes` dropped, or of the length `reduced`.
fn kept(shape: &[usize], axes: &[usize], reduced: Option<usize>) -> Dims<usize> {
    let len = |(axis, &len)| if axes.contains(&axis) { reduced } else { Some(len) };
    shape.iter().enumerate().filter_map(len).collect()
}

/// Reads a view into a buffer, with its axes in the order of its source.
fn load<'b, 'a, E: From<Error>>(
    view: &AnyView<'a>,
    buffer: &'b mut [u8],
    read: Read<'_, 'a, E>,
) -> Result<DynView<'b>, E> {
    let order = view.chain().layout.memory_order();
    let sorted = view.clone().permute(&order)?;
    let packed = Chain::new(view.dtype(), sorted.shape(), Order::C)?;
    read(&sorted, &mut DynViewMut::new(buffer, packed.clone())?)?;
    let places = (0..order.len()).filter_map(|axis| order.iter().position(|&own| own == axis));
    Ok(DynView::new(buffer, packed.permute(places)?)?)
}

struct Slabs<'s, 'r, 'a, E> {
    reduction: Reduction,
    axes: &'s [usize],
    edges: &'s [Option<Vec<usize>>],
    /// The elements of a slab.
    most: usize,
    slab: &'s mut [u8],
    read: Read<'r, 'a, E>,
}

impl<'a, E: From<Error>> Slabs<'_, '_, 'a, E> {
    /// The edges within a part that starts at `origin`, if the axis has a list.
    fn edges_in(&self, origin: &[usize], axis: usize, len: usize) -> Option<&[usize]> {
        let all = self.edges.get(axis)?.as_deref()?;
        let [start, end] = [1, len].map(|by| all.partition_point(|&it| it < origin[axis] + by));
        Some(&all[start..end])
    }

    fn reduce(
        &mut self,
        view: &AnyView<'a>,
        origin: &[usize],
        to: &mut DynViewMut<'_>,
    ) -> Result<(), E> {
        let wide = to.dtype();
        if view.size() <= self.most {
            let mut slab = load(view, self.slab, self.read)?;
            if self.reduction.dtype(slab.dtype())? != wide {
                slab = slab.cast(wide)?;
            }
            let mut to = DynViewMut::of(to).reshape(kept(view.shape(), self.axes, None))?;
            return Ok(slab.reduce_into(self.reduction, self.axes, &mut to)?);
        }
        // Each cut of a reduced axis holds the results twice, so large results are cut first.
        let is_large = to.size() > self.most / 8;
        let inside = |axis: usize| self.edges_in(origin, axis, view.shape()[axis]);
        let badness = |axis: usize| {
            let is_costly = is_large && self.axes.contains(&axis);
            inside(axis)
                .map_or(Some((true, is_costly)), |all| all.first().map(|_| (false, is_costly)))
        };
        let axis = best_cut(view.chain(), badness)?;
        let (len, is_reduced) = (view.shape()[axis], self.axes.contains(&axis));
        let cuts = match inside(axis) {
            // Halves of halves would hold large results many times over.
            Some(all) if is_large && is_reduced => all.iter().map(|it| it - origin[axis]).collect(),
            Some(all) => vec![all[all.len() / 2] - origin[axis]],
            None => vec![len / 2],
        };
        let ends = [&[0], &cuts[..], &[len]].concat();
        let parts = ends.windows(2).map(|pair| {
            let mut origin = origin.to_vec();
            origin[axis] += pair[0];
            (pair[0]..pair[1], origin)
        });
        if !is_reduced {
            return parts.into_iter().try_for_each(|(part, origin)| {
                let mut to = DynViewMut::of(to).take(part.clone(), axis)?;
                self.reduce(&view.clone().take(part, axis)?, &origin, &mut to)
            });
        }
        let mut shape = to.shape().to_vec();
        shape[axis] = 2;
        let mut both = Results::new(wide, &shape)?;
        for (number, (part, origin)) in parts.enumerate() {
            if number > 1 {
                both.view_mut()?.take(0..=0, axis)?.assign(&*to)?;
            }
            let mut own = both.view_mut()?.take(number.min(1)..=number.min(1), axis)?;
            self.reduce(&view.clone().take(part, axis)?, &origin, &mut own)?;
            if number > 0 {
                let mut to = DynViewMut::of(to).squeeze(axis)?;
                both.view()?.reduce_into(self.reduction, [axis], &mut to)?;
            }
        }
        Ok(())
    }
}

/// Of the axes with the least `badness`, the one whose halves span the least of the source, so that
/// reads stay long. Where tables hide that, it is the first. An axis with no badness may not be cut.
fn best_cut(chain: &Chain, badness: impl Fn(usize) -> Option<(bool, bool)>) -> Result<usize> {
    let mut best = None;
    for (axis, &len) in chain.shape().iter().enumerate() {
        let Some(badness) = badness(axis).filter(|_| len > 1) else { continue };
        let span = |range| chain.clone().take(range, axis).map(|half| half.byte_range().len());
        let own = (badness, span(0..len / 2)?.saturating_add(span(len / 2..len)?), axis);
        best = Some(best.map_or(own, |best| own.min(best)));
    }
    Ok(best.expect("more elements than fit a slab have an axis to cut").2)
}

/// Packed results of a type that is known only at run time.
struct Results {
    bytes: Array<u8>,
    chain: Chain,
}

impl Results {
    fn new(dtype: DType, shape: &[usize]) -> Result<Self> {
        let chain = Chain::new(dtype, shape, Order::C)?;
        Ok(Self { bytes: Array::zeros([chain.byte_range().len()])?, chain })
    }

    fn view(&self) -> Result<DynView<'_>> {
        DynView::new(self.bytes.as_slice(), self.chain.clone())
    }

    fn view_mut(&mut self) -> Result<DynViewMut<'_>> {
        DynViewMut::new(self.bytes.as_mut_slice(), self.chain.clone())
    }

    /// Turns sums of floats or complex numbers into means.
    fn divide(&mut self, count: f64) {
        let bytes = self.bytes.as_mut_slice();
        if matches!(self.chain.dtype(), DType::F64 | DType::C128) {
            let divide =
                |sum: &mut [u8; 8]| *sum = (f64::from_ne_bytes(*sum) / count).to_ne_bytes();
            bytes.as_chunks_mut().0.iter_mut().for_each(divide);
        } else {
            let mean = |sum: [u8; 4]| (f64::from(f32::from_ne_bytes(sum)) / count) as f32;
            bytes.as_chunks_mut().0.iter_mut().for_each(|sum| *sum = mean(*sum).to_ne_bytes());
        }
    }
}
