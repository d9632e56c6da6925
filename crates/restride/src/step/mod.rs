//! A step as plain data. The command, Python and pickles translate to it, and take it from here.

#![forbid(unsafe_code)]

mod adjoint;
mod apply;
mod axes;
mod call;

pub use self::adjoint::{Adjoint, Selection, Share};
pub use self::axes::{Names, axis_named, check_names, common_names};
pub use self::call::{Argument, Call};
use crate::{Constant, DType, Index, Order, Pad};

/// One step, which [`Chain::apply`](crate::Chain::apply) and [`AnyView::apply`](crate::AnyView::apply)
/// take. It has the arguments and the rules of NumPy's function of that name, so negative axes count
/// from the end, and `None` for the axes means what it means there. It prints as the Python that takes
/// it.
///
/// ```
/// use restride::{Chain, DType, Order, Step};
///
/// let steps = [Step::Flip(Some(vec![0])), Step::Tile(vec![2]), Step::Cast(DType::F32)];
/// let chain = steps.iter().try_fold(Chain::new(DType::U8, [4, 3], Order::C)?, Chain::apply)?;
/// assert_eq!((chain.shape(), chain.dtype()), (&[4, 6][..], DType::F32));
/// assert_eq!(steps.map(|step| step.to_string()).concat(), ".flip(0).tile(2).astype(float32)");
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's own line covers its fields")]
pub enum Step {
    /// NumPy's `a[key]`.
    Index(Vec<Index>),
    /// A key in which each index acts on its own axis.
    Oindex(Vec<Index>),
    /// An index among all elements in row-major order.
    Flat(Index),
    /// An `index` on one `axis`, or among all elements.
    Take { index: Index, axis: Option<isize> },
    /// An `index` with its own positions for each line along an `axis`.
    TakeAlongAxis { index: Index, axis: Option<isize> },
    /// Puts the axes in this order, or reverses their order.
    Transpose(Option<Vec<isize>>),
    /// Exchanges two axes.
    SwapAxes(isize, isize),
    /// Moves axes `from` some places `to` others.
    MoveAxis { from: Vec<isize>, to: Vec<isize> },
    /// Another `shape`, in which one length may be -1, read and filled in this `order`.
    Reshape { shape: Vec<isize>, order: Order },
    /// Removes these axes of length one, or all such.
    Squeeze(Option<Vec<isize>>),
    /// Adds axes of length one, at these places in the result.
    ExpandDims(Vec<isize>),
    /// Reverses these axes, or all.
    Flip(Option<Vec<isize>>),
    /// Rolls by `shifts` along `axes`, which broadcast together, or in row-major order.
    Roll { shifts: Vec<isize>, axes: Option<Vec<isize>> },
    /// So many quarter `turns`, from the first of two `axes` towards the second.
    Rot90 { turns: isize, axes: [isize; 2] },
    /// Moves the zero frequency of these axes, or of all, to the middle.
    FftShift(Option<Vec<isize>>),
    /// Undoes `FftShift`.
    IfftShift(Option<Vec<isize>>),
    /// The diagonal of two `axes`, so far `offset` from the main one.
    Diagonal { offset: isize, axes: [isize; 2] },
    /// An einops `pattern`, with the `sizes` that it leaves open.
    Rearrange { pattern: String, sizes: Vec<(String, usize)> },
    /// The digit reversal of an `axis` by these `radices`.
    DigitReverse { radices: Vec<usize>, axis: isize },
    /// Broadcasts to this shape.
    Broadcast(Vec<usize>),
    /// Windows of `sizes` along `axes`, whose starts are `steps` apart. A list of one serves all axes.
    Windows { sizes: Vec<usize>, axes: Vec<isize>, steps: Vec<usize> },
    /// Lays the view so many times end to end along each of the last axes.
    Tile(Vec<usize>),
    /// Repeats each position of an `axis`, or each element, by one count or by its own.
    Repeat { counts: Vec<usize>, axis: Option<isize> },
    /// Margins of these `widths`, as [`AnyView::pad`](crate::AnyView::pad) adds.
    Pad { widths: Vec<[usize; 2]>, mode: Pad },
    /// Converts the elements.
    Cast(DType),
    /// Negates the imaginary parts.
    Conj,
    /// `x * scale + offset`. Without an `axis`, there is one of the `scales` and one of the `offsets`.
    Affine { scales: Vec<f64>, offsets: Vec<f64>, axis: Option<isize> },
    /// Limits the elements to the range from `min` to `max`.
    Clip { min: Option<Constant>, max: Option<Constant> },
    /// Rounds to so many decimals, and a half to even.
    Round(i32),
    /// Takes the elements' bytes for another type, as [`AnyView::view_as`](crate::AnyView::view_as) does.
    View(DType),
    /// The real parts.
    Real,
    /// The imaginary parts.
    Imag,
    /// Splits integers into fields of so many `bits`, which may be `signed`.
    Unpack { bits: usize, signed: bool },
    /// Packs fields of so many bits into bytes.
    Pack(usize),
}

impl Step {
    /// Whether it may need a source of its own, so that a chain alone cannot take it.
    pub fn needs_a_view(&self) -> bool {
        use Step::*;
        matches!(self, Pad { .. } | View(_) | Real | Imag | Unpack { .. } | Pack(_))
    }

    /// The indices in it.
    pub fn indices(&self) -> &[Index] {
        match self {
            Self::Index(key) | Self::Oindex(key) => key,
            Self::Flat(index) | Self::Take { index, .. } | Self::TakeAlongAxis { index, .. } => {
                std::slice::from_ref(index)
            }
            _ => &[],
        }
    }
}
