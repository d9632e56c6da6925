//! The one error type of the library.

use std::fmt;

use crate::{DType, MAX_RANK};

/// The result of anything in restride that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a step, a view or a copy was refused. Nothing has been written when one is returned,
/// unless a GPU failed partway through its work.
///
/// Later releases may add variants and fields, so end each pattern with `..`. Messages and reasons
/// are for people, and may change.
///
/// ```
/// use restride::{Error, View};
///
/// let error = View::from_slice(&[0; 6], [2, 3])?.flip(2).unwrap_err();
/// assert!(matches!(error, Error::AxisOutOfRange { axis: 2, .. }));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's own line covers its fields")]
pub enum Error {
    /// An `axis` that an array of this `rank` does not have.
    #[non_exhaustive]
    AxisOutOfRange { axis: i128, rank: usize },
    /// An `axis` named twice where each may appear once.
    #[non_exhaustive]
    RepeatedAxis { axis: usize },
    /// A list of `axes` that is not a permutation of `rank` axes.
    #[non_exhaustive]
    NotAPermutation { axes: Vec<i128>, rank: usize },
    /// An `index` outside an `axis` of length `len`.
    #[non_exhaustive]
    IndexOutOfRange { axis: usize, index: i128, len: usize },
    /// A range with an `end` outside an `axis` of length `len`.
    #[non_exhaustive]
    RangeOutOfBounds { axis: usize, end: i128, len: usize },
    /// A flat `index` outside an array of `size` elements.
    #[non_exhaustive]
    FlatIndexOutOfRange { index: i128, size: usize },
    /// A range on `axis` with a step of zero.
    #[non_exhaustive]
    ZeroStep { axis: usize },
    /// Indices for `given` axes, on an array of another `rank`.
    #[non_exhaustive]
    IndexCount { given: usize, rank: usize },
    /// More than one `Rest` (`...`) in a key.
    RepeatedRest,
    /// An index array whose `dtype` is neither an integer nor bool.
    #[non_exhaustive]
    IndexType { dtype: DType },
    /// A `mask` whose shape differs from the `shape` of the axes that it covers, from `axis` on.
    #[non_exhaustive]
    MaskShape { axis: usize, mask: Vec<usize>, shape: Vec<usize> },
    /// Index arrays whose `shapes` do not broadcast together.
    #[non_exhaustive]
    IndexShapes { shapes: Vec<Vec<usize>> },
    /// A reshape `from` one shape `to` another that does not hold the same number of elements.
    #[non_exhaustive]
    Reshape { from: Vec<usize>, to: Vec<i128> },
    /// A shape that does not broadcast `from` what it is `to` what is asked.
    #[non_exhaustive]
    Broadcast { from: Vec<usize>, to: Vec<usize> },
    /// The shape `found` where another was `expected`.
    #[non_exhaustive]
    ShapeMismatch { expected: Vec<usize>, found: Vec<usize> },
    /// The `part` of a join, from a source that may have a `name`, whose `shape` does not fit that of
    /// the `first`. They may differ on the `axis` of a concatenation.
    #[non_exhaustive]
    PartShape {
        part: usize,
        name: Option<Box<str>>,
        shape: Box<[usize]>,
        first: Box<[usize]>,
        axis: Option<u8>,
    },
    /// A [`Backing`](crate::Backing) could not be read, for this `reason`.
    #[non_exhaustive]
    Read { reason: String },
    /// A `rank` above [`MAX_RANK`].
    #[non_exhaustive]
    RankTooHigh { rank: usize },
    /// A `shape` whose size, or whose reach in bytes, does not fit an `isize`.
    #[non_exhaustive]
    Overflow { shape: Vec<usize> },
    /// A layout that reaches bytes `start..end` of a buffer of `len` bytes.
    #[non_exhaustive]
    OutOfBounds { start: isize, end: isize, len: usize },
    /// A slice of `len` elements, given for a `shape` of another size.
    #[non_exhaustive]
    SliceLength { shape: Vec<usize>, len: usize },
    /// A view that cannot be written to, and the `reason`.
    #[non_exhaustive]
    ReadOnly { reason: &'static str },
    /// A cast that is not defined.
    #[non_exhaustive]
    Cast { from: DType, to: DType },
    /// The element type `found` where another was `expected`.
    #[non_exhaustive]
    TypeMismatch { expected: DType, found: DType },
    /// An `operation` that is not defined on this `dtype`.
    #[non_exhaustive]
    UnsupportedType { operation: &'static str, dtype: DType },
    /// `radices` whose product is not `len`, the length of `axis`.
    #[non_exhaustive]
    Radices { axis: usize, radices: Vec<usize>, len: usize },
    /// `given` affine factors for an `axis` of length `len`.
    #[non_exhaustive]
    Factors { axis: usize, given: usize, len: usize },
    /// Any other bad argument: `what` was given, and the `reason` that it was refused.
    #[non_exhaustive]
    Invalid { what: String, reason: String },
    /// An allocation of this many `bytes` failed.
    #[non_exhaustive]
    OutOfMemory { bytes: usize },
    /// An allocation of this many `bytes` failed on the GPU number `device`.
    #[non_exhaustive]
    DeviceOutOfMemory { device: usize, bytes: usize },
    /// CUDA cannot be used. What is `missing` is the `"driver"`, the `"device"` or `"NVRTC"`.
    #[non_exhaustive]
    CudaUnavailable { missing: &'static str, reason: String },
    /// A `call` to CUDA failed.
    #[non_exhaustive]
    Cuda { call: &'static str, reason: String },
}

impl Error {
    /// An [`Error::Invalid`], which restride's other crates cannot spell out.
    #[doc(hidden)]
    pub fn invalid(what: impl fmt::Display, reason: impl fmt::Display) -> Self {
        Self::Invalid { what: what.to_string(), reason: reason.to_string() }
    }

    /// An [`Error::Read`], for a [`Backing`](crate::Backing) of your own.
    pub fn read(reason: impl fmt::Display) -> Self {
        Self::Read { reason: reason.to_string() }
    }

    /// An [`Error::OutOfMemory`], which restride's other crates cannot spell out.
    #[doc(hidden)]
    pub fn out_of_memory(bytes: usize) -> Self {
        Self::OutOfMemory { bytes }
    }
}

/// Prints the positions `0..len` and their negative twins.
struct Allowed(usize);

impl fmt::Display for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            0 => f.write_str("none is allowed"),
            len => write!(f, "allowed: -{len} to {}", len - 1),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AxisOutOfRange { axis, rank } => {
                write!(f, "axis {axis} is out of range for rank {rank} ({})", Allowed(*rank))
            }
            Self::RepeatedAxis { axis } => write!(f, "axis {axis} is named more than once"),
            Self::NotAPermutation { axes, rank } => {
                write!(f, "{axes:?} is not a permutation of {rank} axes: name each exactly once")
            }
            Self::IndexOutOfRange { axis, index, len } => write!(
                f,
                "index {index} is out of range for axis {axis} of length {len} ({})",
                Allowed(*len)
            ),
            Self::RangeOutOfBounds { axis, end, len } => write!(
                f,
                "range end {end} lies outside axis {axis} of length {len} ({}, or {len} as an open end)",
                Allowed(*len)
            ),
            Self::FlatIndexOutOfRange { index, size } => {
                write!(
                    f,
                    "flat index {index} is out of range for {size} elements ({})",
                    Allowed(*size)
                )
            }
            Self::ZeroStep { axis } => write!(f, "the step on axis {axis} is zero"),
            Self::IndexCount { given, rank } => {
                let amount = if given > rank { "many" } else { "few" };
                write!(f, "too {amount} indices: {given} given for rank {rank}")
            }
            Self::RepeatedRest => f.write_str("a key can hold only one `...` (Rest)"),
            Self::IndexType { dtype } => {
                write!(f, "an index array must hold integers or bools, not {dtype}")
            }
            Self::MaskShape { axis, mask, shape } => {
                write!(f, "a mask of shape {mask:?} does not fit lengths {shape:?} at axis {axis}")
            }
            Self::IndexShapes { shapes } => {
                write!(f, "index arrays of shapes {shapes:?} do not broadcast together")
            }
            Self::Reshape { from, to } => {
                let size: usize = from.iter().product();
                write!(f, "cannot reshape {from:?} ({size} elements) to {to:?}")
            }
            Self::Broadcast { from, to } => write!(f, "cannot broadcast shape {from:?} to {to:?}"),
            Self::ShapeMismatch { expected, found } => {
                write!(f, "expected shape {expected:?}, found {found:?}")
            }
            Self::PartShape { part, name, shape, first, axis } => {
                let name = name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
                write!(f, "part {part}{name} has shape {shape:?}, and part 0 has {first:?}: ")?;
                match axis {
                    _ if shape.len() != first.len() => f.write_str("all must have one rank"),
                    Some(axis) => write!(f, "they may differ only on axis {axis}"),
                    None => f.write_str("a stack without a fill value needs one shape"),
                }
            }
            Self::Read { reason } => f.write_str(reason),
            Self::RankTooHigh { rank } => write!(f, "rank {rank} is above the limit of {MAX_RANK}"),
            Self::Overflow { shape } => {
                write!(f, "shape {shape:?} overflows: it is too large to address")
            }
            Self::OutOfBounds { start, end, len } => {
                write!(f, "the layout reaches bytes {start}..{end} of a buffer of {len} bytes")
            }
            Self::SliceLength { shape, len } => {
                write!(f, "a slice of length {len} does not match shape {shape:?}")
            }
            Self::ReadOnly { reason } => write!(f, "the view is read-only: {reason}"),
            Self::Cast { from, to } => {
                write!(f, "cannot cast {from} to {to}")?;
                if from.is_complex() && !to.is_opaque() {
                    f.write_str(": it would drop the imaginary part")?;
                }
                Ok(())
            }
            Self::TypeMismatch { expected, found } => {
                write!(f, "expected elements of type {expected}, found {found}")
            }
            Self::UnsupportedType { operation, dtype } => {
                let hint =
                    if *operation == "affine" { ": it needs floats, so cast first" } else { "" };
                write!(f, "{operation} is not defined on {dtype}{hint}")
            }
            Self::Radices { axis, radices, len } => {
                write!(f, "radices {radices:?} do not multiply to {len}, the length of axis {axis}")
            }
            Self::Factors { axis, given, len } => {
                write!(f, "{given} factors given for axis {axis} of length {len}: give 1 or {len}")
            }
            Self::Invalid { what, reason } => write!(f, "invalid {what}: {reason}"),
            Self::OutOfMemory { bytes } => write!(f, "cannot allocate {bytes} bytes"),
            Self::DeviceOutOfMemory { device, bytes } => {
                write!(f, "cannot allocate {bytes} bytes on CUDA device {device}: out of memory")
            }
            Self::CudaUnavailable { missing, reason } => write!(f, "no CUDA {missing}: {reason}"),
            Self::Cuda { call, reason } => write!(f, "{call} failed: {reason}"),
        }
    }
}

impl std::error::Error for Error {}
