//! The eager model. Every step builds a whole new array, straight from the step's definition.

use super::key::{self, Ix, Rules};
use super::picks::{Picks, size};
use super::scalar::{self, Number};
use super::step::{Factors, Step};
use super::storage::Storage;
use crate::{DType, Order};

/// An array in row-major order.
#[derive(Clone)]
pub struct Model {
    pub shape: Vec<usize>,
    pub dtype: DType,
    /// The byte of the buffer at which each element was stored.
    pub origins: Vec<usize>,
    pub bytes: Vec<u8>,
    /// Whether the values went through arithmetic, which may leave any payload in a NaN.
    pub computed: bool,
}

impl Model {
    pub fn read(storage: &Storage, buffer: &[u8]) -> Self {
        let (dtype, origins) = (storage.dtype, storage.origins());
        let mut bytes = Vec::with_capacity(origins.len() * dtype.size());
        origins.iter().for_each(|&at| bytes.extend_from_slice(&buffer[at..at + dtype.size()]));
        // A bool is read as 0 or 1, whatever its byte.
        let bytes = scalar::cast(&bytes, dtype, dtype);
        Self { shape: storage.shape.clone(), dtype, origins, bytes, computed: false }
    }

    pub fn elements(&self) -> impl Iterator<Item = &[u8]> {
        self.bytes.chunks(self.dtype.size())
    }

    pub fn steps(self, steps: &[Step]) -> Self {
        steps.iter().fold(self, Self::step)
    }

    pub fn step(self, step: &Step) -> Self {
        match *step {
            Step::Cast(dtype) => Self {
                bytes: scalar::cast(&self.bytes, self.dtype, dtype),
                computed: self.computed || dtype.native() != self.dtype.native(),
                dtype,
                ..self
            },
            Step::Conj if self.dtype.is_complex() => self.compute(|_, re, im| (re, -im)),
            Step::Conj => self,
            Step::Affine(factors, axis) => self.affine(factors, axis),
            _ => {
                let parts = parts(&self.shape, step).expect("a case holds only valid steps");
                self.gather(Picks::cross(&parts))
            }
        }
    }

    fn gather(self, Picks { shape, positions }: Picks) -> Self {
        let width = self.dtype.size();
        let mut bytes = Vec::with_capacity(positions.len() * width);
        for &at in &positions {
            bytes.extend_from_slice(&self.bytes[at * width..(at + 1) * width]);
        }
        let origins = positions.iter().map(|&at| self.origins[at]).collect();
        Self { shape, origins, bytes, ..self }
    }

    fn affine(self, factors: Factors, axis: usize) -> Self {
        let [scales, offsets] = factors.values();
        let len = self.shape.get(axis).copied().unwrap_or(1);
        let inner = self.shape.iter().skip(axis + 1).product::<usize>();
        let double = self.dtype.native() == DType::F64;
        self.compute(|position, x, _| {
            let at = position / inner % len;
            let (scale, offset) = (scales[at % scales.len()], offsets[at % offsets.len()]);
            let single = x as f32 * scale as f32 + offset as f32;
            (if double { x * scale + offset } else { single.into() }, 0.0)
        })
    }

    /// Replaces each float by a function of its position and its real and imaginary parts.
    fn compute(mut self, f: impl Fn(usize, f64, f64) -> (f64, f64)) -> Self {
        for (position, bytes) in self.bytes.chunks_mut(self.dtype.size()).enumerate() {
            let Number::Float(re, im) = Number::read(self.dtype, bytes) else {
                unreachable!("{} is not a float", self.dtype)
            };
            let (re, im) = f(position, re, im);
            Number::Float(re, im).write(self.dtype, bytes);
        }
        Self { computed: true, ..self }
    }
}

/// What a step selects from an array of `shape`, as parts to be crossed. `None` if its index arrays
/// do not broadcast.
pub fn parts(shape: &[usize], step: &Step) -> Option<Vec<Picks>> {
    let mut axes = Picks::axes(shape);
    let stride = |axis: usize| size(&shape[axis + 1..]);
    match *step {
        Step::Key(rules, ref key) => return key::select(shape, key, rules),
        Step::Flat(ref ix) => axes = vec![ix.picks(size(shape))],
        Step::Take(ref ix, axis) => {
            let key = [vec![Ix::ALL; axis], vec![ix.clone()]].concat();
            return key::select(shape, &key, Rules::Oindex);
        }
        Step::TakeAlongAxis(ref ix, along) => {
            for (axis, picks) in axes.iter_mut().enumerate() {
                picks.shape.resize(shape.len() - axis, 1);
            }
            axes[along] = ix.picks(shape[along]).times(stride(along));
            axes = vec![Picks::pair(&axes)?];
        }
        Step::Permute(ref order) => axes = order.iter().map(|&axis| axes[axis].clone()).collect(),
        Step::Transpose => axes.reverse(),
        Step::SwapAxes(a, b) => axes.swap(a, b),
        Step::MoveAxis(from, to) => {
            let moved = axes.remove(from);
            axes.insert(to, moved);
        }
        Step::Flip(axis) => axes[axis].positions.reverse(),
        Step::Roll(shift, axis) => {
            let shift = shift.checked_rem_euclid(shape[axis] as isize).unwrap_or(0);
            axes[axis].positions.rotate_right(shift as usize);
        }
        Step::Reshape(ref to, order) => {
            let mut positions: Vec<usize> = (0..size(shape)).collect();
            if order == Order::F {
                for (from, to) in column_major(shape).into_iter().zip(column_major(to)) {
                    positions[to] = from;
                }
            }
            axes = vec![Picks { shape: to.clone(), positions }];
        }
        Step::InsertAxis(axis) => axes.insert(axis, Picks::line([0])),
        Step::Squeeze(axis) => axes[axis].shape.clear(),
        Step::Diagonal(offset, a, b) => {
            let on_diagonal = |row: usize| {
                let column = row.checked_add_signed(offset).filter(|&column| column < shape[b])?;
                Some(row * stride(a) + column * stride(b))
            };
            axes.remove(a.max(b));
            axes.remove(a.min(b));
            axes.push(Picks::line((0..shape[a]).filter_map(on_diagonal)));
        }
        Step::Rearrange(ref pattern) => {
            let names = Picks::axes(&pattern.lens);
            let merge = |group: &Vec<usize>| {
                let parts: Vec<Picks> = group.iter().map(|&name| names[name].clone()).collect();
                Picks::line(Picks::cross(&parts).positions)
            };
            axes = pattern.right.iter().map(merge).collect();
        }
        Step::DigitReverse(ref radices, axis) => {
            axes[axis] = Picks::line(column_major(radices)).times(stride(axis));
        }
        Step::Broadcast(ref to) => return Picks::broadcast(shape, to),
        Step::Tile(ref times) => {
            axes.splice(0..0, (shape.len()..times.len()).map(|_| Picks::line([0])));
            for (axis, &times) in axes.iter_mut().rev().zip(times.iter().rev()) {
                *axis = Picks::line(axis.positions.repeat(times));
            }
        }
        Step::Repeat(times, axis) => {
            let positions = (0..shape[axis] * times).map(|at| at / times);
            axes[axis] = Picks::line(positions).times(stride(axis));
        }
        Step::Rot90(turns, a, b) => {
            for _ in 0..turns.rem_euclid(4) {
                axes[b].positions.reverse();
                axes.swap(a, b);
            }
        }
        Step::FftShift(axis) => axes[axis].positions.rotate_right(shape[axis] / 2),
        Step::Windows(len, step, axis) => {
            axes[axis] = Picks::line((0..=shape[axis] - len).step_by(step)).times(stride(axis));
            axes.push(Picks::line(0..len).times(stride(axis)));
        }
        Step::Cast(_) | Step::Conj | Step::Affine(..) => {}
    }
    Some(axes)
}

/// NumPy's `arange(n).reshape(shape).T.ravel()`.
fn column_major(shape: &[usize]) -> Vec<usize> {
    let mut axes = Picks::axes(shape);
    axes.reverse();
    Picks::cross(&axes).positions
}
