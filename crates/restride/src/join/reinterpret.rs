//! The steps that give the bytes of elements another meaning.
//!
//! On plain bytes, in memory or in a flat file, each is an edit to the layout. Otherwise the elements
//! must exist first, and the view becomes one of a [`Computed`] source.

#![forbid(unsafe_code)]

use super::computed::{Cells, Computed};
use super::{AnyView, Base, Pad};
use crate::element::{Bits, Op};
use crate::internal::gcd;
use crate::layout::Dims;
use crate::{Chain, DType, Error, Result};

impl AnyView<'_> {
    /// Takes the bytes of the elements for elements of another type, as NumPy's `view` does. If the two
    /// differ in size, the last axis grows or shrinks. It need not be contiguous.
    ///
    /// ```
    /// use restride::{AnyView, DType, View};
    ///
    /// let columns = AnyView::from(View::from_slice(&[1u8, 2, 0, 0], [2, 2])?.transpose());
    /// let words = columns.view_as(DType::U16.little_endian())?;
    /// assert_eq!(words.to_array::<u16>()?.as_slice(), [1, 2]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn view_as(self, dtype: DType) -> Result<Self> {
        self.view_for("view", dtype)
    }

    fn view_for(self, step: &str, dtype: DType) -> Result<Self> {
        let (own, from, to) = (self.dtype(), self.dtype().size(), dtype.size());
        if own == dtype {
            return Ok(self);
        }
        if from == to {
            return self.in_cells(dtype, Cells::ONE);
        }
        let refuse =
            |reason: &str| Err(Error::invalid(step, format_args!("{own} to {dtype}: {reason}")));
        let Some(&len) = self.shape().last() else {
            return refuse("the size changes, and there is no last axis to change with it");
        };
        if from == 0 || to == 0 {
            return refuse("one of the two has no bytes");
        }
        // The fewest elements that make up whole new ones.
        let common = gcd(from, to);
        let cells = Cells { taken: to / common, first: 0, given: from / common };
        if !len.is_multiple_of(cells.taken) {
            return refuse(&format!(
                "the last axis has length {len}, which is no multiple of {}",
                cells.taken
            ));
        }
        self.in_cells(dtype, cells)
    }

    /// The field of each element that starts at byte `offset`, as of a record.
    pub fn field(self, dtype: DType, offset: usize) -> Result<Self> {
        if offset.checked_add(dtype.size()).is_none_or(|end| end > self.dtype().size()) {
            let reason =
                format_args!("{dtype} at byte {offset} reaches past the end of {}", self.dtype());
            return Err(Error::invalid("field", reason));
        }
        self.in_cells(dtype, Cells { first: offset, ..Cells::ONE })
    }

    /// The real parts. Elements that are not complex stay as they are.
    pub fn real(self) -> Result<Self> {
        match self.dtype().part() {
            Some(part) => self.field(part, 0),
            None => Ok(self),
        }
    }

    /// The imaginary parts, which are zeros if the elements are not complex.
    pub fn imag(self) -> Result<Self> {
        if let Some(part) = self.dtype().part() {
            return self.field(part, part.size());
        }
        // A margin keeps the source, by which a caller knows where the result belongs.
        let shape = Dims::from_slice(self.shape());
        self.reshape([-1])?.take(..0, 0)?.pad([[0, 1]], Pad::ZERO)?.squeeze(0)?.broadcast(shape)
    }

    /// Splits integers into fields of 1, 2 or 4 bits, the lowest first, along the last axis. The fields
    /// become `u8`, or `i8` if they are `signed`.
    ///
    /// ```
    /// use restride::{AnyView, View};
    ///
    /// let packed = AnyView::from(View::from_slice(&[0x21u8, 0xf3], [2, 1])?);
    /// assert_eq!(packed.clone().unpack(4, true)?.to_array::<i8>()?.as_slice(), [1, 2, 3, -1]);
    /// let turned = packed.unpack(4, false)?.transpose().pack(4)?;
    /// assert_eq!(turned.to_array::<u8>()?.as_slice(), [0x31, 0xf2]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn unpack(self, bits: usize, signed: bool) -> Result<Self> {
        let (bits, dtype) = (Bits::new("unpack", bits)?, self.dtype());
        if !dtype.is_integer() {
            return Err(Error::UnsupportedType { operation: "unpack", dtype });
        }
        self.check_last_axis("unpack", 1)?;
        let bytes = self.cast(dtype.little_endian())?.view_as(DType::U8)?;
        let words = bytes.with_chain(|chain| Ok(chain.then(Op::Unpack { bits, signed })))?;
        words.view_as(if signed { DType::I8 } else { DType::U8 })
    }

    /// The inverse of [`unpack`](Self::unpack): packs the low `bits` of integers or bools into `u8`, along
    /// the last axis, whose length must fill whole bytes.
    pub fn pack(self, bits: usize) -> Result<Self> {
        let (bits, dtype) = (Bits::new("pack", bits)?, self.dtype());
        if !dtype.is_integer() && dtype != DType::BOOL {
            return Err(Error::UnsupportedType { operation: "pack", dtype });
        }
        self.check_last_axis("pack", bits.word().size())?;
        let bytes = if dtype == DType::I8 { self } else { self.cast(DType::U8)? };
        let words = bytes.view_for("pack", bits.word().little_endian())?;
        words.with_chain(|chain| Ok(chain.then(Op::Pack(bits))))
    }

    fn check_last_axis(&self, step: &str, multiple: usize) -> Result<()> {
        match self.shape().last() {
            None => Err(Error::invalid(step, "it needs an axis")),
            Some(len) if !len.is_multiple_of(multiple) => {
                let reason = format_args!(
                    "the last axis has length {len}, and a byte takes {multiple}: pad it"
                );
                Err(Error::invalid(step, reason))
            }
            Some(_) => Ok(()),
        }
    }

    fn in_cells(self, dtype: DType, cells: Cells) -> Result<Self> {
        let is_flat = matches!(&self.base, Base::One(own) if own.is_flat());
        if is_flat && self.chain.ops.is_empty() {
            let mut layout = self.chain.layout.clone();
            if layout.merge_elements(cells.taken, self.dtype().size()) {
                layout.split_elements(cells.first, cells.given, dtype.size())?;
                return Ok(Self { chain: Chain::of(dtype, layout), base: self.base });
            }
        }
        Computed::of_cells(self, dtype, cells)
    }
}
