//! Constant tensors: their element types, their bytes, and copies in other layouts.

use std::borrow::Cow;

use restride::{Chain, DType, DynView, DynViewMut, Order, Permutation};

use super::{Folder, Tensor};
use crate::error::{ErrorKind, Outcome};
use crate::order::arranged;

/// An element type, by its number in the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Element(pub i32);

impl Element {
    pub const UNKNOWN: Self = Self(0);
    pub const FLOAT: Self = Self(1);
    pub const UINT8: Self = Self(2);
    pub const INT8: Self = Self(3);
    pub const INT32: Self = Self(6);
    pub const INT64: Self = Self(7);
    pub const BOOL: Self = Self(9);
    pub const DOUBLE: Self = Self(11);
    pub const BFLOAT16: Self = Self(16);

    /// Bits per element in raw data. Strings have none, nor have types newer than this table.
    fn bits(self) -> Option<usize> {
        match self.0 {
            25 | 26 => Some(2),
            21..=23 => Some(4),
            27 | 28 => Some(6),
            2 | 3 | 9 | 17..=20 | 24 => Some(8),
            4 | 5 | 10 | 16 => Some(16),
            1 | 6 | 12 => Some(32),
            7 | 11 | 13 | 14 => Some(64),
            15 => Some(128),
            _ => None,
        }
    }

    /// Bytes per element, for the types that Transpose takes at every opset that has them. That
    /// leaves out those of under 8 bits, the 8-bit floats, and strings, which have no size.
    pub fn size(self) -> Option<usize> {
        self.bits().filter(|_| self.0 <= Self::BFLOAT16.0).map(|bits| bits / 8)
    }

    pub fn is_integer(self) -> bool {
        matches!(self.0, 2..=7 | 12 | 13)
    }

    /// The size for counting bytes: most tensors of unknown type are `float`.
    pub fn likely_size(self) -> usize {
        self.size().unwrap_or(if self == Self::UNKNOWN { 4 } else { 1 })
    }
}

impl Tensor {
    pub(crate) fn of_bytes(element: Element, shape: &[usize], bytes: Vec<u8>) -> Self {
        let dims = shape.iter().map(|&length| length as i64).collect();
        Self { dims, element: Some(element.0), raw: Some(bytes), ..Self::default() }
    }

    /// Integers, as an integer or boolean type that holds them.
    pub(crate) fn of_ints(element: Element, shape: &[usize], values: &[i64]) -> Self {
        let size = element.likely_size();
        let bytes = values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(size));
        Self::of_bytes(element, shape, bytes.collect())
    }

    pub(crate) fn of_floats(shape: &[usize], values: impl IntoIterator<Item = f32>) -> Self {
        let bytes = values.into_iter().flat_map(f32::to_le_bytes).collect();
        Self::of_bytes(Element::FLOAT, shape, bytes)
    }

    pub(crate) fn kind(&self) -> Element {
        Element(self.element())
    }

    pub(crate) fn shape(&self) -> Option<Vec<usize>> {
        self.dims.iter().map(|&length| usize::try_from(length).ok()).collect()
    }

    /// The size of the raw data, in which elements of under 8 bits are packed.
    pub(super) fn raw_len(&self) -> Option<usize> {
        let bits = self.kind().bits().filter(|_| self.segment.is_none())?;
        Some(self.shape()?.into_iter().try_fold(bits, usize::checked_mul)?.div_ceil(8))
    }

    /// The size of the data, if [`bytes`](Self::bytes) can give it.
    pub(crate) fn byte_len(&self) -> Option<usize> {
        self.kind().size().and(self.raw_len())
    }

    /// The elements in little-endian order, however the file stores them.
    pub(crate) fn bytes(&self, folder: &Folder) -> Outcome<Cow<'_, [u8]>> {
        let bytes: Cow<'_, [u8]> = if self.is_external() {
            folder.read(self)?.into()
        } else if let Some(raw) = &self.raw {
            raw.into()
        } else {
            // Narrow types sit in the low bytes of a wider field.
            let size = self.kind().likely_size();
            (self.floats.iter().flat_map(|value| value.to_le_bytes()))
                .chain(self.doubles.iter().flat_map(|value| value.to_le_bytes()))
                .chain(self.int64s.iter().flat_map(|value| value.to_le_bytes()))
                .chain(self.int32s.iter().flat_map(|v| v.to_le_bytes().into_iter().take(size)))
                .chain(self.uint64s.iter().flat_map(|v| v.to_le_bytes().into_iter().take(size)))
                .collect()
        };
        if Some(bytes.len()) != self.byte_len() {
            let (name, found, shape) = (self.name(), bytes.len(), &self.dims);
            return Err(ErrorKind::Malformed(format!(
                "tensor {name:?} has {found} bytes of data, which does not fit its shape {shape:?}"
            )));
        }
        Ok(bytes)
    }

    /// The values of a tensor of `int64`, `int32` or `bool`.
    pub(crate) fn to_ints(&self, folder: &Folder) -> Option<Vec<i64>> {
        let read: fn(&[u8]) -> Option<i64> = match self.kind() {
            Element::INT64 => |bytes| Some(i64::from_le_bytes(bytes.try_into().ok()?)),
            Element::INT32 => |bytes| Some(i32::from_le_bytes(bytes.try_into().ok()?).into()),
            Element::BOOL => |bytes| Some((bytes != [0]).into()),
            _ => return None,
        };
        self.bytes(folder).ok()?.chunks(self.kind().size()?).map(read).collect()
    }

    /// The values of a tensor of `float`.
    pub(crate) fn to_floats(&self, folder: &Folder) -> Option<Vec<f32>> {
        let bytes = (self.kind() == Element::FLOAT).then(|| self.bytes(folder).ok())??;
        Some(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
    }

    /// The data, reshaped to `shape` and then transposed.
    pub(crate) fn permuted(
        &self,
        shape: &[usize],
        perm: Permutation,
        folder: &Folder,
    ) -> Outcome<Self> {
        let source = self.bytes(folder)?;
        let mut bytes = vec![0; source.len()];
        let permuted = arranged(perm, shape);
        let dtype = DType::opaque(self.kind().likely_size());
        let mut copy = || {
            let from = DynView::new(&source, Chain::new(dtype, shape, Order::C)?.permute(perm)?)?;
            from.copy_into(&mut DynViewMut::new(
                &mut bytes,
                Chain::new(dtype, &permuted, Order::C)?,
            )?)
        };
        copy()
            .map_err(|error| ErrorKind::Malformed(format!("tensor {:?}: {error}", self.name())))?;
        let special_fields = self.special_fields.clone();
        Ok(Self { special_fields, ..Self::of_bytes(self.kind(), &permuted, bytes) })
    }

    /// The same data under another shape of the same size.
    pub(crate) fn reshaped(self, shape: &[usize]) -> Self {
        Self { dims: shape.iter().map(|&length| length as i64).collect(), ..self }
    }
}
