//! The steps that rearrange, written once for chains and for every kind of view.
//!
//! Each one checks its arguments here, and leaves the algebra to `layout` and `index`.

use super::Chain;
use crate::index::{self, Index, Rules};
use crate::integer::axis_in;
use crate::integer::sealed::Widen;
use crate::layout::{Dims, Layout, Progression, Repeat, check_rank, checked_size};
use crate::{Error, Integer, MAX_RANK, Order, Permutation, Result};

/// What the macros below need in scope.
pub(crate) mod prelude {
    pub(crate) use super::{repeating_steps, selecting_steps};
    pub(crate) use crate::index::{self, Rules};
    pub(crate) use crate::integer::axis_in;
    pub(crate) use crate::layout::Layout;
    pub(crate) use crate::{Error, Index, Integer, Order, Result};
}

/// The steps that reach no element more often than their indices ask. The type needs a `rank`,
/// and an `edit` that applies a change to its chain.
macro_rules! selecting_steps {
    () => {
        /// Selects by a key from [`ix!`](crate::ix), each index on its own axis. Lists cross, and
        /// axes never move. Without `Rest`, the key must cover every axis.
        pub fn index(self, key: impl AsRef<[Index]>) -> Result<Self> {
            self.keyed(key.as_ref(), Rules::Outer)
        }

        /// Like [`index`](Self::index), but an integer leaves an axis of length one.
        pub fn slice(self, key: impl AsRef<[Index]>) -> Result<Self> {
            self.keyed(key.as_ref(), Rules::OuterKeepingAxes)
        }

        /// Like [`index`](Self::index), but the key may leave out trailing axes, as in Python's
        /// `oindex`.
        pub fn oindex(self, key: impl AsRef<[Index]>) -> Result<Self> {
            self.keyed(key.as_ref(), Rules::OuterPrefix)
        }

        /// Selects as NumPy's `a[key]` does: index arrays broadcast and pair up point by point,
        /// and the points go first if their indices do not stand together.
        pub fn numpy_index(self, key: impl AsRef<[Index]>) -> Result<Self> {
            self.keyed(key.as_ref(), Rules::NumPy)
        }

        fn keyed(self, key: &[Index], rules: Rules) -> Result<Self> {
            self.edit(|chain| chain.step(|layout| index::apply(layout, key, rules)))
        }

        /// Selects points: the indices, one per axis, broadcast together and pair up.
        pub fn at(self, key: impl AsRef<[Index]>) -> Result<Self> {
            self.edit(|chain| chain.step(|layout| index::at(layout, key.as_ref())))
        }

        /// Selects among all elements in row-major order. The result has the index's shape.
        pub fn flat(self, index: impl Into<Index>) -> Result<Self> {
            let index = index.into();
            self.edit(|chain| chain.step(|layout| index::flat(layout, &index)))
        }

        /// Selects on one axis, which gives way to the index's shape.
        pub fn take(self, index: impl Into<Index>, axis: impl Integer) -> Result<Self> {
            let index = index.into();
            self.on_axis(axis, |layout, axis| index::take(layout, &index, axis))
        }

        /// Selects on one axis by an index array of the same rank, which holds its own positions
        /// for each line along that axis, as from an argsort.
        pub fn take_along_axis(self, index: impl Into<Index>, axis: impl Integer) -> Result<Self> {
            let index = index.into();
            self.on_axis(axis, |layout, axis| index::take_along_axis(layout, &index, axis))
        }

        #[inline]
        fn on_axis(
            self,
            axis: impl Integer,
            step: impl Fn(&mut Layout, usize) -> Result<()>,
        ) -> Result<Self> {
            let axis = axis_in(axis, self.rank())?;
            self.edit(|chain| chain.step(|layout| step(layout, axis)))
        }

        /// Reorders the axes: axis `k` of the result is axis `axes[k]`, as in NumPy's `transpose`.
        #[inline]
        pub fn permute(self, axes: impl IntoIterator<Item: Integer>) -> Result<Self> {
            self.edit(|chain| chain.permute_in_place(axes))
        }

        /// Reverses the order of the axes.
        #[inline(always)]
        pub fn transpose(self) -> Self {
            let reverse = |chain: &mut Chain| {
                chain.reverse_axes();
                Ok(())
            };
            self.edit(reverse).expect("reversing the axes cannot fail")
        }

        /// Exchanges two axes.
        pub fn swap_axes(self, a: impl Integer, b: impl Integer) -> Result<Self> {
            let mut axes: $crate::layout::Dims<usize> = (0..self.rank()).collect();
            axes.swap(axis_in(a, self.rank())?, axis_in(b, self.rank())?);
            self.permute(axes)
        }

        /// Moves an axis so that it becomes axis `to`. The others keep their order.
        pub fn move_axis(self, from: impl Integer, to: impl Integer) -> Result<Self> {
            let (from, to) = (axis_in(from, self.rank())?, axis_in(to, self.rank())?);
            self.edit(|chain| chain.sure_step(|layout| layout.move_axes(&[from], to)))
        }

        /// Reverses the positions along an axis.
        pub fn flip(self, axis: impl Integer) -> Result<Self> {
            self.on_axis(axis, $crate::view::steps::flip)
        }

        /// Moves each element `shift` positions along an axis. Those that fall off come round.
        pub fn roll(self, shift: impl Integer, axis: impl Integer) -> Result<Self> {
            self.on_axis(axis, |layout, axis| layout.roll(axis, shift.widen()))
        }

        /// Moves the zero frequency of a Fourier transform to the middle of an axis.
        pub fn fftshift(self, axis: impl Integer) -> Result<Self> {
            self.on_axis(axis, |layout, axis| layout.roll(axis, layout.shape()[axis] as i128 / 2))
        }

        /// Undoes [`fftshift`](Self::fftshift).
        pub fn ifftshift(self, axis: impl Integer) -> Result<Self> {
            self.on_axis(axis, |layout, axis| layout.roll(axis, layout.shape()[axis] as i128 / -2))
        }

        /// Rotates by so many quarter turns, from axis `a` towards axis `b`.
        pub fn rot90(self, turns: impl Integer, a: impl Integer, b: impl Integer) -> Result<Self> {
            let (a, b) = (axis_in(a, self.rank())?, axis_in(b, self.rank())?);
            match turns.widen().rem_euclid(4) {
                _ if a == b => Err(Error::RepeatedAxis { axis: a }),
                0 => Ok(self),
                1 => self.flip(b)?.swap_axes(a, b),
                2 => self.flip(a)?.flip(b),
                _ => self.flip(a)?.swap_axes(a, b),
            }
        }

        /// Slides a window of `size` along an axis. That axis then counts the windows, and a new
        /// last axis runs through each. Windows that overlap can be added to, and not assigned to.
        pub fn windows(self, size: usize, axis: impl Integer) -> Result<Self> {
            self.windows_by(size, 1, axis)
        }

        /// Like [`windows`](Self::windows), with `step` positions from each window to the next.
        pub fn windows_by(self, size: usize, step: usize, axis: impl Integer) -> Result<Self> {
            self.on_axis(axis, |layout, axis| layout.windows(axis, size, step))
        }

        /// Gives the elements, in row-major order, another shape. One length may be `-1`, for
        /// whatever is left. This never copies, whatever steps came before.
        pub fn reshape(self, shape: impl IntoIterator<Item: Integer>) -> Result<Self> {
            self.reshape_in(shape, Order::C)
        }

        /// Like [`reshape`](Self::reshape), reading and placing the elements in the given order.
        pub fn reshape_in(
            self,
            shape: impl IntoIterator<Item: Integer>,
            order: Order,
        ) -> Result<Self> {
            self.edit(|chain| chain.reshape_in_place(shape, order))
        }

        /// Adds an axis of length one, which becomes axis `axis`.
        pub fn insert_axis(self, axis: impl Integer) -> Result<Self> {
            let axis = axis_in(axis, self.rank() + 1)?;
            self.edit(|chain| chain.sure_step(|layout| layout.merge_axes(axis..axis)))
        }

        /// Removes an axis of length one.
        pub fn squeeze(self, axis: impl Integer) -> Result<Self> {
            self.on_axis(axis, $crate::view::steps::squeeze)
        }

        /// Replaces two axes by their diagonal, as a last axis. On it, the position along `b` is
        /// the position along `a` plus `offset`.
        pub fn diagonal(
            self,
            offset: impl Integer,
            a: impl Integer,
            b: impl Integer,
        ) -> Result<Self> {
            let (a, b) = (axis_in(a, self.rank())?, axis_in(b, self.rank())?);
            if a == b {
                return Err(Error::RepeatedAxis { axis: a });
            }
            self.edit(|chain| chain.sure_step(|layout| layout.diagonal(offset.widen(), [a, b])))
        }

        /// Splits, reorders and merges axes by an einops pattern such as
        /// `"b (h p) w c -> b h w (p c)"`, with the lengths that it leaves open in `sizes`.
        pub fn rearrange(self, pattern: &str, sizes: &[(&str, usize)]) -> Result<Self> {
            self.edit(|chain| chain.rearrange_in_place(pattern, sizes))
        }

        /// Reorders an axis for a mixed-radix FFT, as a gather by
        /// `arange(n).reshape(radices).T.ravel()` would, but without the table. All radices 2 is
        /// bit reversal, and the reversed list is the inverse.
        pub fn digit_reverse(
            self,
            radices: impl AsRef<[usize]>,
            axis: impl Integer,
        ) -> Result<Self> {
            self.on_axis(axis, |layout, axis| layout.digit_reverse(axis, radices.as_ref()))
        }
    };
}

/// The steps that reach an element many times, and so make a view read-only.
macro_rules! repeating_steps {
    () => {
        /// Repeats axes of length one, and adds axes in front, to reach `shape`.
        pub fn broadcast(self, shape: impl AsRef<[usize]>) -> Result<Self> {
            $crate::layout::check_rank(shape.as_ref().len())?;
            self.edit(|chain| chain.step(|layout| layout.broadcast(shape.as_ref())))
        }

        /// Lays the view so many times end to end along each of its last axes, as NumPy's `tile`
        /// does. With more counts than axes, it gains axes in front.
        pub fn tile(self, times: impl AsRef<[usize]>) -> Result<Self> {
            self.edit(|chain| chain.tile_in_place(times.as_ref()))
        }

        /// Repeats each position of an axis so many times in a row.
        pub fn repeat(self, times: usize, axis: impl Integer) -> Result<Self> {
            let each = $crate::layout::Repeat::EachPosition;
            self.on_axis(axis, |layout, axis| layout.repeat(axis, times, each))
        }

        /// Cuts an axis before each of some positions, which follow Python's rules for slices.
        pub fn split(
            &self,
            positions: impl IntoIterator<Item: Integer>,
            axis: impl Integer,
        ) -> Result<Vec<Self>> {
            let slices = $crate::view::steps::slices_between(positions);
            slices.into_iter().map(|slice| self.clone().take(slice, axis)).collect()
        }
    };
}

pub(crate) use {repeating_steps, selecting_steps};

impl Chain {
    selecting_steps!();
    repeating_steps!();

    #[inline(always)]
    fn edit(mut self, change: impl FnOnce(&mut Self) -> Result<()>) -> Result<Self> {
        change(&mut self)?;
        Ok(self)
    }

    /// This nests one level at most, and the next step that can fail sees to the limits.
    #[inline]
    pub(crate) fn reverse_axes(&mut self) {
        if self.ops.is_empty() {
            self.layout.reverse_axes();
        } else {
            self.layouts_mut().for_each(Layout::reverse_axes);
        }
    }

    #[inline]
    pub(crate) fn permute_in_place(
        &mut self,
        axes: impl IntoIterator<Item: Integer>,
    ) -> Result<()> {
        let axes: Dims<usize> = Permutation::of_rank(axes, self.rank())?.into_iter().collect();
        self.sure_step(|layout| layout.permute(&axes))
    }

    pub(crate) fn reshape_in_place(
        &mut self,
        shape: impl IntoIterator<Item: Integer>,
        order: Order,
    ) -> Result<()> {
        let asked: Dims<i128> =
            shape.into_iter().take(2 * MAX_RANK).map(|len| len.widen()).collect();
        check_rank(asked.len())?;
        let shape = solve_shape(&asked, self.size())
            .ok_or_else(|| Error::Reshape { from: self.shape().to_vec(), to: asked.to_vec() })?;
        self.sure_step(|layout| layout.reshape(&shape, order))
    }

    pub(crate) fn tile_in_place(&mut self, times: &[usize]) -> Result<()> {
        check_rank(times.len())?;
        self.step(|layout| {
            (layout.rank()..times.len()).for_each(|_| layout.merge_axes(0..0));
            let mut axes = (layout.rank() - times.len()..).zip(times);
            axes.try_for_each(|(axis, &times)| layout.repeat(axis, times, Repeat::Axis))
        })
    }

    pub(crate) fn rearrange_in_place(
        &mut self,
        pattern: &str,
        sizes: &[(&str, usize)],
    ) -> Result<()> {
        let solved = index::pattern::solve(pattern, sizes, self.shape())?;
        // A reshape can only guess where an axis of length one goes, but the pattern says.
        let marked = self.layout.take_marks();
        self.reshape_in_place(&solved.split, Order::C)?;
        self.permute_in_place(&solved.axes)?;
        self.reshape_in_place(&solved.merged, Order::C)?;
        let followed = marked.iter().filter_map(|&axis| solved.whole[axis]);
        followed.for_each(|axis| self.layout.mark(axis));
        Ok(())
    }
}

/// The shape of `size` elements that `asked` describes, with its one `-1` filled in.
fn solve_shape(asked: &[i128], size: usize) -> Option<Dims<usize>> {
    let open = asked.iter().position(|&len| len == -1);
    let known =
        |axis: usize| if Some(axis) == open { Some(1) } else { asked[axis].try_into().ok() };
    let mut shape: Dims<usize> = (0..asked.len()).map(known).collect::<Option<_>>()?;
    if let Some(open) = open {
        shape[open] = size.checked_div(checked_size(&shape, 1).ok()?)?;
    }
    (checked_size(&shape, 1).ok()? == size).then_some(shape)
}

/// The slices from the start to the first position, from each to the next, and from the last on.
pub fn slices_between(positions: impl IntoIterator<Item: Integer>) -> Vec<Index> {
    let clamped = |at: i128| Some(at.clamp(isize::MIN as i128, isize::MAX as i128) as isize);
    let inner = positions.into_iter().map(|at| clamped(at.widen()));
    let ends: Vec<_> = [None].into_iter().chain(inner).chain([None]).collect();
    ends.windows(2).map(|ends| Index::slice(ends[0], ends[1], 1)).collect()
}

pub(crate) fn flip(layout: &mut Layout, axis: usize) -> Result<()> {
    layout.slice(axis, Progression::reversed(layout.shape()[axis]));
    Ok(())
}

pub(crate) fn squeeze(layout: &mut Layout, axis: usize) -> Result<()> {
    let len = layout.shape()[axis];
    if len != 1 {
        return Err(Error::invalid("squeeze", format_args!("axis {axis} has length {len}, not 1")));
    }
    layout.pick(axis, 0);
    Ok(())
}
