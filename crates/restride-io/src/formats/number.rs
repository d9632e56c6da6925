//! One real number, as metadata gives it and as the engine computes with it.

use restride::{Chain, DType, DynView, DynViewMut, Order};

/// The value of an element that is neither complex nor opaque.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub const NAN: Self = Self::Float(f64::NAN);

    /// The native type of eight bytes that holds every value of a real type.
    pub fn wide(dtype: DType) -> DType {
        match dtype.native() {
            DType::U64 => DType::U64,
            float if float.is_float() => DType::F64,
            _ => DType::I64,
        }
    }

    /// The value of an element, or its real part.
    pub fn of(element: &[u8], dtype: DType) -> Option<Self> {
        let dtype = match dtype {
            DType::C64 => DType::F32,
            DType::C128 => DType::F64,
            real => real,
        };
        let wide = Self::wide(dtype);
        let word = run(element, line(dtype, 1)?.cast(wide).ok()?)?.try_into().ok()?;
        Some(match wide {
            DType::F64 => Self::Float(f64::from_ne_bytes(word)),
            DType::U64 => Self::Integer(u64::from_ne_bytes(word).into()),
            _ => Self::Integer(i64::from_ne_bytes(word).into()),
        })
    }

    /// The element that a cast makes of the number.
    pub fn element(self, dtype: DType) -> Option<Vec<u8>> {
        let (word, wide) = match self {
            Self::Float(float) => (float.to_ne_bytes(), DType::F64),
            Self::Integer(integer) => match i64::try_from(integer) {
                Ok(signed) => (signed.to_ne_bytes(), DType::I64),
                Err(_) => (u64::try_from(integer).ok()?.to_ne_bytes(), DType::U64),
            },
        };
        run(&word, line(wide, 1)?.cast(dtype).ok()?)
    }

    /// The number after a cast to a type.
    pub fn cast(self, dtype: DType) -> Option<Self> {
        Self::of(&self.element(dtype.native())?, dtype.native())
    }

    /// The number as a type has it, unless a cast to that type changes its value.
    pub fn exactly(self, dtype: DType) -> Option<Self> {
        self.cast(dtype).filter(|&cast| match (self, cast) {
            (Self::Integer(integer), Self::Float(float))
            | (Self::Float(float), Self::Integer(integer)) => {
                float.fract() == 0.0 && float as i128 == integer
            }
            _ => self == cast || self.is_nan(),
        })
    }

    pub fn is_nan(self) -> bool {
        self.to_f64().is_nan()
    }

    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }
}

fn line(dtype: DType, len: usize) -> Option<Chain> {
    Chain::new(dtype, [len], Order::C).ok()
}

/// The element work of `chain`, on a line of `len` elements of type `source`. There is no such line if a
/// step has other operands for other positions.
pub(crate) fn work_on_line(chain: &Chain, source: DType, len: usize) -> Option<Chain> {
    line(source, len)?.cast(chain.without_element_work().dtype()).ok()?.with_work_of(chain)
}

/// The elements that a chain makes of some bytes.
pub(crate) fn run(bytes: &[u8], chain: Chain) -> Option<Vec<u8>> {
    let packed = Chain::new(chain.dtype(), chain.shape(), Order::C).ok()?;
    let mut made = vec![0; packed.byte_range().len()];
    DynView::new(bytes, chain)
        .ok()?
        .copy_into(&mut DynViewMut::new(&mut made, packed).ok()?)
        .ok()?;
    Some(made)
}
