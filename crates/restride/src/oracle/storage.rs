//! How an array lies in its buffer, and what it holds.

use std::fmt;

use super::dice::Dice;
use super::memory::{Buffer, Place};
use super::scalar::Number;
use crate::{Chain, DType, Element, Order, Result, ViewMut};

/// How unusual a storage may be.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Freedom {
    /// As in a Rust slice: distinct, aligned elements.
    Aligned,
    /// Distinct elements, at any byte.
    Distinct,
    /// Elements may also overlap.
    Any,
}

/// What the elements of a new buffer are.
#[derive(Clone, Copy, PartialEq)]
pub enum Contents {
    /// Any bits, which show a misplaced byte best.
    Bits,
    /// Numbers that still differ after a cast, as most random floats would not.
    Numbers,
}

#[derive(Clone)]
pub struct Storage {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub freedom: Freedom,
    /// In bytes, as are `offset` and `len`. The elements reach both ends of the buffer.
    strides: Vec<isize>,
    offset: usize,
    len: usize,
    /// Set if the strides are those of this order.
    packed: Option<Order>,
    place: Place,
}

impl Storage {
    pub fn random(dtype: DType, shape: &[usize], freedom: Freedom, dice: &mut Dice) -> Self {
        let (rank, width) = (shape.len(), dtype.size());
        let unit = if freedom == Freedom::Aligned { width } else { 1 };
        let (c, f) = (Some(Order::C), Some(Order::F));
        let packed = dice.pick(&[c, c, c, c, c, f, None, None, None]);
        let place = match dice.below(6) {
            0 => Place::PastLine(0),
            1 => Place::PastLine(16usize.next_multiple_of(unit)),
            2 | 3 => Place::PastLine(dice.below(64) * unit),
            4 => Place::AfterGuard,
            _ => Place::BeforeGuard,
        };

        let mut inner_first: Vec<usize> = (0..rank).rev().collect();
        if packed == f {
            inner_first.reverse();
        } else if packed.is_none() && dice.one_in(2) {
            inner_first = dice.permutation(rank);
        }
        let (mut strides, mut offset, mut len) = (vec![0; rank], 0, width);
        let mut clear = width;
        for axis in inner_first {
            let mut stride = clear as isize;
            // About two axes are odd, whatever the rank, which keeps the buffer small.
            if packed.is_none() && dice.below(rank.max(3)) + 2 >= rank.max(3) {
                stride = match dice.below(if freedom == Freedom::Any { 6 } else { 4 }) {
                    0 => stride,
                    1 => stride + (dice.within(1..=3) * width) as isize,
                    2 => stride + (dice.within(1..=5) * unit) as isize,
                    3 => stride * 2,
                    4 => 0,
                    _ => dice.below(clear) as isize,
                } * dice.pick(&[1, -1]);
            }
            let reach = stride.unsigned_abs() * shape[axis].saturating_sub(1);
            strides[axis] = stride;
            offset += if stride < 0 { reach } else { 0 };
            len += reach;
            clear = len.max(stride.unsigned_abs() * shape[axis]);
        }
        if shape.contains(&0) {
            (offset, len) = (0, 0);
        }
        Self { dtype, shape: shape.to_vec(), freedom, strides, offset, len, packed, place }
    }

    /// The byte at which each element starts, in row-major order.
    pub fn origins(&self) -> Vec<usize> {
        let mut origins = vec![self.offset];
        for (&len, &stride) in self.shape.iter().zip(&self.strides) {
            let line =
                |at: usize| (0..len as isize).map(move |k| at.wrapping_add_signed(k * stride));
            origins = origins.into_iter().flat_map(line).collect();
        }
        origins
    }

    pub fn buffer(&self, contents: Contents, dice: &mut Dice) -> Buffer {
        let (mut buffer, mut dice) = (Buffer::new(self.len, self.place), dice.bulk());
        for bytes in buffer.chunks_mut(8) {
            bytes.copy_from_slice(&dice.bits().to_le_bytes()[..bytes.len()]);
        }
        if self.dtype == DType::BOOL {
            buffer.iter_mut().for_each(|byte| *byte *= (dice.bits() & 1) as u8);
        } else if contents == Contents::Numbers
            && (self.dtype.is_float() || self.dtype.is_complex())
        {
            for at in self.origins() {
                let [re, im] = [(); 2].map(|()| f64::from(dice.bits() as i32) / 1e7 + 60.0);
                Number::Float(re, im).write(self.dtype, &mut buffer[at..at + self.dtype.size()]);
            }
        }
        buffer
    }

    pub fn chain(&self) -> Result<Chain> {
        match self.packed {
            Some(order) => Chain::new(self.dtype, &self.shape, order),
            None => Chain::strided(self.dtype, &self.shape, &self.strides, self.offset),
        }
    }

    /// The typed view of an [`Aligned`](Freedom::Aligned) storage.
    pub fn view_mut<'a, T: Element>(&self, buffer: &'a mut Buffer) -> Result<ViewMut<'a, T>> {
        let width = size_of::<T>();
        let strides: Vec<isize> =
            self.strides.iter().map(|stride| stride / width as isize).collect();
        ViewMut::from_strides(buffer.typed(), &self.shape, strides, self.offset / width)
    }
}

impl fmt::Display for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}, ", self.dtype, self.shape)?;
        match self.packed {
            Some(order) => write!(f, "order {order:?}")?,
            None => write!(f, "strides {:?} from byte {}", self.strides, self.offset)?,
        }
        write!(f, ", {:?}", self.place)
    }
}

/// Evaluates `$body` with `$T` as the Rust type of `$dtype`, whatever its byte order.
macro_rules! with_type {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_type!($dtype, $T => $body;
            bool, i8, i16, i32, i64, u8, u16, u32, u64, $crate::f16, $crate::bf16, f32, f64,
            $crate::Complex<f32>, $crate::Complex<f64>,
            [u8; 3], [u16; 3], [u32; 3], [u64; 3], [u8; 40], [u8; 300])
    };
    ($dtype:expr, $T:ident => $body:expr; $($type:ty),*) => {
        match $dtype.native() {
            $(dtype if dtype == <$type as $crate::Element>::DTYPE => {
                type $T = $type;
                $body
            })*
            dtype => unreachable!("no Rust type was listed for {dtype}"),
        }
    };
}

pub(super) use with_type;

/// The sizes of the opaque types that [`with_type`] knows.
pub const OPAQUE_SIZES: [usize; 6] = [3, 6, 12, 24, 40, 300];
