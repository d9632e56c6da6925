//! Element types as files know them, which is better than the engine needs to.

#[cfg(feature = "zarr")]
pub(crate) mod fields;
pub(crate) mod literal;
pub(crate) mod numpy;

use std::fmt;

use std::sync::Arc;

use restride::DType;
use safetensors::Dtype as Tensor;

use crate::error::{ErrorKind, Quoted};

/// The safetensors types that the engine computes with.
const NUMBERS: [(Tensor, DType); 17] = [
    (Tensor::BOOL, DType::BOOL),
    (Tensor::U8, DType::U8),
    (Tensor::U16, DType::U16),
    (Tensor::U32, DType::U32),
    (Tensor::U64, DType::U64),
    (Tensor::I8, DType::I8),
    (Tensor::I16, DType::I16),
    (Tensor::I32, DType::I32),
    (Tensor::I64, DType::I64),
    (Tensor::F8_E4M3, DType::F8E4M3),
    (Tensor::F8_E5M2, DType::F8E5M2),
    (Tensor::F8_E8M0, DType::F8E8M0),
    (Tensor::F16, DType::F16),
    (Tensor::BF16, DType::BF16),
    (Tensor::F32, DType::F32),
    (Tensor::F64, DType::F64),
    (Tensor::C64, DType::C64),
];

/// The 8-bit floats, with their names in PyTorch and ml_dtypes.
pub(super) const FLOAT8: [(Tensor, &str); 5] = [
    (Tensor::F8_E4M3, "float8_e4m3fn"),
    (Tensor::F8_E5M2, "float8_e5m2"),
    (Tensor::F8_E4M3FNUZ, "float8_e4m3fnuz"),
    (Tensor::F8_E5M2FNUZ, "float8_e5m2fnuz"),
    (Tensor::F8_E8M0, "float8_e8m0fnu"),
];

/// What a file says that its elements are.
///
/// To the engine, a record, a string, a datetime or an 8-bit float of the `fnuz` kind is only an opaque [`DType`] of
/// some size. This is the description that goes with it from one file to the next.
///
/// It parses from what it prints: a [`DType`]'s names, an 8-bit float's (`float8_e4m3fn` or
/// `F8_E4M3`), a NumPy code (`<M8[ns]`, `S5`) or a list of fields (`[('x', '<f4')]`).
///
/// ```
/// use restride::DType;
/// use restride_io::Descr;
///
/// let point: Descr = "[('xyz', '<f4', (3,)), ('tag', '|S2')]".parse()?;
/// assert_eq!(point.dtype(), Some(DType::opaque(14)));
/// assert_eq!("f32".parse::<Descr>()?, DType::F32.into());
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Descr {
    dtype: Option<DType>,
    /// Python source, ready for a .npy header.
    numpy: Option<Arc<str>>,
    tensor: Option<Tensor>,
    /// The name of a Zarr type that has no [`DType`].
    foreign: Option<Arc<str>>,
    /// Why the array's header or metadata could not be read.
    pub(crate) defect: Option<Arc<str>>,
}

impl Descr {
    /// The type that a view has. There is none for elements that have no bytes of their own: those
    /// of less than a byte, pickled objects, and Zarr's strings of any length.
    pub fn dtype(&self) -> Option<DType> {
        self.dtype
    }

    /// The Python literal that stands for the type in a .npy header, such as `'<f4'`. As with
    /// ml_dtypes, that is plain bytes for bfloat16 and the 8-bit floats.
    pub fn numpy(&self) -> Option<&str> {
        self.numpy.as_deref()
    }

    pub(crate) fn from_numpy(dtype: DType, literal: String) -> Self {
        Self { dtype: Some(dtype), numpy: Some(literal.into()), ..Self::pickled() }
    }

    pub(crate) fn pickled() -> Self {
        Self { dtype: None, numpy: None, tensor: None, foreign: None, defect: None }
    }

    pub(crate) fn foreign(name: &str) -> Self {
        Self { foreign: Some(name.into()), ..Self::pickled() }
    }

    /// The type of an array whose header or metadata cannot be read, for this reason.
    pub(crate) fn unknown(defect: &ErrorKind) -> Self {
        Self { defect: Some(defect.to_string().into()), ..Self::foreign("unknown") }
    }

    pub(crate) fn from_tensor(tensor: Tensor) -> Self {
        if let Some((_, dtype)) = NUMBERS.iter().find(|known| known.0 == tensor) {
            return dtype.little_endian().into();
        }
        let bytes = tensor.bitsize().is_multiple_of(8).then_some(tensor.bitsize() / 8);
        Self {
            dtype: bytes.map(DType::opaque),
            numpy: bytes.map(|bytes| format!("'<V{bytes}'").into()),
            tensor: Some(tensor),
            ..Self::pickled()
        }
    }

    /// The safetensors type, whatever the byte order.
    pub(crate) fn tensor(&self) -> Result<Tensor, ErrorKind> {
        self.tensor.ok_or_else(|| self.no_place_in("safetensors"))
    }

    /// [`dtype`](Self::dtype), or the reason why there is none.
    pub(crate) fn addressable(&self) -> Result<DType, ErrorKind> {
        if let Some(defect) = &self.defect {
            return Err(ErrorKind::Unsupported(defect.to_string()));
        }
        self.dtype.ok_or_else(|| {
            ErrorKind::Unsupported(match self.tensor {
                Some(tensor) => format!(
                    "its {tensor} elements have {} bits, so it can only be copied as it is, to \
                     another .safetensors file",
                    tensor.bitsize()
                ),
                None if self.foreign.is_some() => {
                    format!(
                        "its elements, of the Zarr type {}, cannot be rearranged",
                        Quoted(self.code())
                    )
                }
                None => "it holds pickled Python objects, which are never loaded".to_owned(),
            })
        })
    }

    /// Why a format cannot hold such elements.
    pub(crate) fn no_place_in(&self, format: &str) -> ErrorKind {
        let hint =
            if self.is_plain_bytes() { "; give the input's dtype, such as bfloat16" } else { "" };
        let reason = format!("{format} has no type for {self:.80}{hint}");
        self.addressable().err().unwrap_or(ErrorKind::Unsupported(reason))
    }

    /// Whether the file does not know what the elements are. NumPy saves ml_dtypes' types so, and
    /// float8_e5m2 as a float of one byte.
    pub(crate) fn is_plain_bytes(&self) -> bool {
        let code = self.code().trim_start_matches(['<', '>', '=', '|']);
        self.tensor.is_none() && (code.starts_with('V') || code == "f1")
    }

    /// What these elements are if a caller says that they are `wanted`. Only opaque elements and 8-bit
    /// floats can be given another type, and they keep their byte order.
    pub(crate) fn named(&self, wanted: &Self) -> Result<Self, ErrorKind> {
        let (stored, dtype) = (self.addressable()?, wanted.addressable()?);
        let refuse = |reason| Err(ErrorKind::Unsupported(reason));
        if !stored.is_opaque() && !stored.is_float8() {
            if stored == dtype || stored.native() == dtype {
                return Ok(self.clone());
            }
            return refuse(format!("its elements are {stored}; only a cast makes them {wanted}"));
        }
        let (size, given) = (stored.size(), dtype.size());
        if size != given {
            return refuse(format!("its elements have {size} bytes, and {wanted} has {given}"));
        }
        let swap = self.code().starts_with('>') && !dtype.is_opaque();
        Ok(if swap { dtype.big_endian().into() } else { wanted.clone() })
    }

    fn code(&self) -> &str {
        self.numpy().or(self.foreign.as_deref()).unwrap_or("object").trim_matches(['\'', '"'])
    }
}

impl From<DType> for Descr {
    fn from(dtype: DType) -> Self {
        let tensor = NUMBERS.iter().find(|known| known.1 == dtype.native()).map(|known| known.0);
        Self { tensor, ..Self::from_numpy(dtype, format!("'{}'", code_of(dtype))) }
    }
}

impl fmt::Display for Descr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.dtype, self.tensor) {
            (Some(dtype), _) if !dtype.is_opaque() => dtype.fmt(f),
            (_, Some(tensor)) => match FLOAT8.iter().find(|known| known.0 == tensor) {
                Some((_, name)) => f.pad(name),
                None => f.pad(&tensor.to_string()),
            },
            _ => f.pad(self.code()),
        }
    }
}

/// NumPy's code for a type.
fn code_of(dtype: DType) -> String {
    // NumPy has no code for bfloat16 or the 8-bit floats. These are what it writes for ml_dtypes' types.
    match dtype {
        _ if dtype == DType::BF16.little_endian() => "<V2".to_owned(),
        _ if dtype == DType::BF16.big_endian() => ">V2".to_owned(),
        _ if dtype.is_float8() => "<V1".to_owned(),
        _ => dtype.typestr(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_printed_parses_back() {
        for (text, size) in [
            ("float32", 4),
            (">i2", 2),
            ("bfloat16", 2),
            ("|V3", 3),
            ("float8_e4m3fn", 1),
            ("float8_e5m2fnuz", 1),
            ("<M8[ns]", 8),
            ("<U3", 12),
            ("[('x', '<f4'), ('y', '|S2', (3,))]", 10),
        ] {
            let descr: Descr = text.parse().unwrap();
            assert_eq!((descr.to_string(), descr.dtype().unwrap().size()), (text.into(), size));
        }
        assert_eq!("F8_E4M3".parse::<Descr>(), "float8_e4m3fn".parse());
    }

    #[test]
    fn ambiguous_names_and_objects_are_refused() {
        for text in ["u8", "i8", "f8", "f", "O", "[('a', '|O')]", "F4", "", "'", "S5', 'x"] {
            assert!(text.parse::<Descr>().is_err(), "{text}");
        }
    }
}
