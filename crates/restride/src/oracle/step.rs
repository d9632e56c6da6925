//! Steps as plain data, and the calls that they stand for.

use std::fmt;

use super::key::{Ix, Rules};
use crate::{DType, DynView, DynViewMut, Element, Index, Order, Result, View, ViewMut};

/// A step with the arguments of the method of that name.
#[derive(Clone, Debug)]
pub enum Step {
    Key(Rules, Vec<Ix>),
    Flat(Ix),
    Take(Ix, usize),
    TakeAlongAxis(Ix, usize),
    Permute(Vec<usize>),
    Transpose,
    SwapAxes(usize, usize),
    MoveAxis(usize, usize),
    Flip(usize),
    Roll(isize, usize),
    Reshape(Vec<usize>, Order),
    InsertAxis(usize),
    Squeeze(usize),
    Diagonal(isize, usize, usize),
    Rearrange(Pattern),
    DigitReverse(Vec<usize>, usize),
    Broadcast(Vec<usize>),
    /// The size, the step and the axis.
    Windows(usize, usize, usize),
    Tile(Vec<usize>),
    Repeat(usize, usize),
    Rot90(isize, usize, usize),
    FftShift(usize),
    Cast(DType),
    Conj,
    Affine(Factors, usize),
}

/// An einops pattern whose names are numbered in the order of its left side.
#[derive(Clone)]
pub struct Pattern {
    pub lens: Vec<usize>,
    pub left: Vec<Vec<usize>>,
    pub right: Vec<Vec<usize>>,
}

/// How many scales and offsets an affine step has. Their values follow from their positions.
#[derive(Clone, Copy, Debug)]
pub struct Factors {
    pub scales: usize,
    pub offsets: usize,
}

impl Factors {
    /// Few of these are exact in any float, so a wrong precision or a fused multiply shows.
    pub fn values(self) -> [Vec<f64>; 2] {
        [
            (0..self.scales).map(|at| (at % 101 + 2) as f64 / 7.0).collect(),
            (0..self.offsets).map(|at| (at % 103) as f64 / 3.0 - 4.1).collect(),
        ]
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}, {:?}", self.text(), self.lens)
    }
}

impl Pattern {
    fn text(&self) -> String {
        let group = |names: &Vec<usize>| {
            let names: Vec<String> = names.iter().map(|name| format!("n{name}")).collect();
            format!("({}) ", names.join(" "))
        };
        let side = |groups: &[Vec<usize>]| groups.iter().map(group).collect::<String>();
        format!("{}-> {}", side(&self.left), side(&self.right))
    }

    /// The lengths that the shape leaves open: all but the first of each group.
    fn sizes(&self) -> Vec<(String, usize)> {
        let open = self.left.iter().flat_map(|group| group.iter().skip(1));
        open.map(|&name| (format!("n{name}"), self.lens[name])).collect()
    }
}

/// Takes a step that every kind of view has.
macro_rules! select {
    ($view:ident, $step:ident) => {
        match *$step {
            Step::Key(rules, ref key) => {
                let key: Vec<Index> = key.iter().map(Ix::real).collect();
                match rules {
                    Rules::Index => $view.index(key),
                    Rules::Slice => $view.slice(key),
                    Rules::Oindex => $view.oindex(key),
                    Rules::NumPy => $view.numpy_index(key),
                    Rules::At => $view.at(key),
                }
            }
            Step::Flat(ref ix) => $view.flat(ix.real()),
            Step::Take(ref ix, axis) => $view.take(ix.real(), axis),
            Step::TakeAlongAxis(ref ix, axis) => $view.take_along_axis(ix.real(), axis),
            Step::Permute(ref axes) => $view.permute(axes),
            Step::Transpose => Ok($view.transpose()),
            Step::SwapAxes(a, b) => $view.swap_axes(a, b),
            Step::MoveAxis(from, to) => $view.move_axis(from, to),
            Step::Flip(axis) => $view.flip(axis),
            Step::Roll(shift, axis) => $view.roll(shift, axis),
            Step::Reshape(ref shape, order) => $view.reshape_in(shape, order),
            Step::InsertAxis(axis) => $view.insert_axis(axis),
            Step::Squeeze(axis) => $view.squeeze(axis),
            Step::Diagonal(offset, a, b) => $view.diagonal(offset, a, b),
            Step::Rearrange(ref pattern) => {
                let sizes = pattern.sizes();
                let sizes: Vec<_> = sizes.iter().map(|(name, len)| (&**name, *len)).collect();
                $view.rearrange(&pattern.text(), &sizes)
            }
            Step::DigitReverse(ref radices, axis) => $view.digit_reverse(radices, axis),
            Step::Windows(size, step, axis) => $view.windows_by(size, step, axis),
            Step::Rot90(turns, a, b) => $view.rot90(turns, a, b),
            Step::FftShift(axis) => $view.fftshift(axis),
            _ => unreachable!("{:?} was drawn for a view that lacks it", $step),
        }
    };
}

impl Step {
    /// Whether this changes values.
    pub fn is_work(&self) -> bool {
        matches!(self, Self::Cast(_) | Self::Conj | Self::Affine(..))
    }

    /// Whether a writable view has this step.
    pub fn is_selecting(&self) -> bool {
        !self.is_work() && !matches!(self, Self::Broadcast(_) | Self::Tile(_) | Self::Repeat(..))
    }

    /// Whether it makes windows that may overlap.
    pub fn slides(&self) -> bool {
        matches!(self, Self::Windows(size, step, _) if step < size)
    }
}

/// A view that can take steps.
pub trait Stepping: Sized {
    fn step(self, step: &Step) -> Result<Self>;

    fn steps(self, steps: &[Step]) -> Result<Self> {
        steps.iter().try_fold(self, Self::step)
    }
}

/// For a pair of views whose type is known at run time.
macro_rules! stepping {
    ($view:ty, $view_mut:ty) => {
        impl Stepping for $view {
            fn step(self, step: &Step) -> Result<Self> {
                match *step {
                    Step::Broadcast(ref shape) => self.broadcast(shape),
                    Step::Tile(ref times) => self.tile(times),
                    Step::Repeat(times, axis) => self.repeat(times, axis),
                    Step::Cast(dtype) => self.cast(dtype),
                    Step::Conj => self.conj(),
                    Step::Affine(factors, axis) => {
                        let [scales, offsets] = factors.values();
                        self.affine(&scales, &offsets, axis)
                    }
                    _ => select!(self, step),
                }
            }
        }

        impl Stepping for $view_mut {
            fn step(self, step: &Step) -> Result<Self> {
                select!(self, step)
            }
        }
    };
}

stepping!(DynView<'_>, DynViewMut<'_>);
stepping!(crate::AnyView<'_>, crate::AnyViewMut<'_>);
#[cfg(feature = "cuda")]
stepping!(crate::cuda::DeviceView<'_>, crate::cuda::DeviceViewMut<'_>);

impl<T: Element> Stepping for View<'_, T> {
    fn step(self, step: &Step) -> Result<Self> {
        self.into_dyn().step(step)?.into_typed()
    }
}

impl<T: Element> Stepping for ViewMut<'_, T> {
    fn step(self, step: &Step) -> Result<Self> {
        select!(self, step)
    }
}
