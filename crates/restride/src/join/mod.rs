//! Views of any source, and joins and pads of such views.
//!
//! A join is a source like any other: an array in row-major order that exists nowhere, whose
//! positions a [`Chain`] selects. So every step works on it, and costs what it costs on any view.
//! Only when the view is used is the chain cut at the edges of the parts, into **pieces**: ordinary
//! chains over the parts' own sources, each with its place in the result. Kernels never see a join.
//!
//! | file | job |
//! |---|---|
//! | `backing`, `constant` | the sources that are not joins |
//! | `parts`, `pad` | making a join |
//! | `computed`, `reinterpret`, `operands` | sources that are made from other views, and the steps that need them |
//! | `cut` | from a chain over a join to pieces |
//! | `copy`, `tiles`, `runs` | reading: in large pieces, tile by tile, or part by part |
//! | `copy_by` | reading, where the caller reads each piece |
//! | `write` | whether a join is writable, and writing through it |
//! | `view`, `view_mut`, `eager` | the public faces |

mod backing;
mod computed;
mod constant;
mod copy;
mod copy_by;
mod cut;
mod eager;
mod operands;
mod pad;
mod parts;
mod reinterpret;
mod runs;
mod tiles;
mod view;
mod view_mut;
mod write;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use smallvec::{SmallVec, smallvec};

pub use self::backing::{Backing, HostBytes};
pub use self::computed::Computed;
pub use self::constant::Constant;
pub use self::cut::Piece;
pub use self::eager::{concatenate, concatenate_into, stack, stack_into};
pub use self::operands::Operand;
use self::pad::Margins;
pub use self::pad::Pad;
pub use self::parts::Parts;
pub use self::view::AnyView;
pub use self::view_mut::AnyViewMut;
use crate::layout::{Dims, Layout};
use crate::{Chain, DType, Error, Order, Result};

/// The deepest that joins and pads may lie within each other. Cutting recurses through them.
const MOST_DEPTH: usize = 64;

/// What a chain's offsets count in.
#[derive(Clone)]
enum Base<'a> {
    /// Its bytes.
    One(Arc<dyn Backing + 'a>),
    /// Its positions.
    Join(Arc<Join<'a>>),
    /// Its positions.
    Computed(Arc<Computed<'a>>),
}

/// Parts side by side. A pad is a join of one part with margins.
///
/// Its positions run through the axes in the order of the parts' memory, so that near positions are
/// near in memory too. They form `rows` rows, and each part has a range of every row.
struct Join<'a> {
    dtype: DType,
    shape: Dims<usize>,
    /// The axes, from the one that positions run through most slowly.
    order: Dims<usize>,
    axis: usize,
    rows: usize,
    /// Where each part's range of a row ends. No range is empty.
    ends: SmallVec<[usize; 1]>,
    parts: Vec<Part<'a>>,
    layouts: SmallVec<[PartLayout; 1]>,
    /// See [`Join::find_runs`].
    runs: Vec<runs::Run>,
    /// What margins hold.
    pad: Pad,
    /// The source of the first part that was given, even if that was empty.
    first: Arc<dyn Backing + 'a>,
    totals: Totals,
    /// Why it cannot be written to, once that has been asked.
    read_only: OnceLock<Option<&'static str>>,
}

/// There may be millions, so those that are laid out alike share their chain.
#[derive(Clone)]
struct Part<'a> {
    base: Base<'a>,
    layout: usize,
    /// What is added to the layout's offsets.
    shift: isize,
}

struct PartLayout {
    /// Its axes are in the join's order, its elements come out in the join's type, and its layout
    /// and its operands have the same digits.
    chain: Chain,
    /// There are none if the part fills its place.
    margins: Option<Margins>,
}

/// What is known of all that lies below a base.
#[derive(Clone, Copy)]
struct Totals {
    depth: usize,
    /// Sources, counted as often as they occur.
    sources: usize,
    in_memory: bool,
    /// Whether every source is in this machine's memory or in a device's.
    is_addressed: bool,
    /// Whether any is [`Computed`].
    computes: bool,
}

impl<'a> Base<'a> {
    #[inline]
    fn totals(&self) -> Totals {
        match self {
            Self::One(own) => {
                let in_memory = own.memory().is_some();
                let is_addressed = in_memory || own.address().is_some();
                Totals { depth: 0, sources: 1, in_memory, is_addressed, computes: false }
            }
            Self::Join(join) => join.totals,
            Self::Computed(own) => own.totals,
        }
    }

    #[inline]
    fn first(&self) -> &Arc<dyn Backing + 'a> {
        match self {
            Self::One(own) => own,
            Self::Join(join) => &join.first,
            Self::Computed(own) => own.first(),
        }
    }
}

impl Totals {
    /// Those of a base above these.
    fn of(below: impl Iterator<Item = Self>) -> Result<Self> {
        let none =
            Self { depth: 1, sources: 0, in_memory: true, is_addressed: true, computes: false };
        let all = below.fold(none, |all, own| Self {
            depth: all.depth.max(own.depth + 1),
            sources: all.sources.saturating_add(own.sources),
            in_memory: all.in_memory && own.in_memory,
            is_addressed: all.is_addressed && own.is_addressed,
            computes: all.computes || own.computes,
        });
        if all.depth > MOST_DEPTH {
            let reason =
                format!("joins and pads nest at most {MOST_DEPTH} deep; copy a part first");
            return Err(Error::invalid("join", reason));
        }
        Ok(all)
    }
}

impl<'a> Join<'a> {
    /// A join whose positions are a view's, in row-major order.
    fn around(view: AnyView<'a>) -> Result<Self> {
        let (shape, order) = (Dims::from_slice(view.shape()), (0..view.rank()).collect());
        Self::of_one(view, shape, order, None, Pad::ZERO)
    }

    /// A join of one part, which has these margins in a place of this shape.
    fn of_one(
        AnyView { chain, base }: AnyView<'a>,
        shape: Dims<usize>,
        order: Dims<usize>,
        margins: Option<Margins>,
        pad: Pad,
    ) -> Result<Self> {
        Ok(Self {
            dtype: chain.dtype(),
            layouts: smallvec![PartLayout::new(chain, &order, margins)?],
            ends: smallvec![shape.iter().product()],
            totals: Totals::of([base.totals()].into_iter())?,
            first: base.first().clone(),
            parts: vec![Part { base, layout: 0, shift: 0 }],
            axis: order[0],
            rows: 1,
            runs: Vec::new(),
            read_only: OnceLock::new(),
            pad,
            shape,
            order,
        })
    }

    fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// A part's range of each row.
    #[inline]
    fn range(&self, part: usize) -> Range<usize> {
        part.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[part]
    }

    /// The place in `order` of each axis.
    fn places(&self) -> Dims<usize> {
        let mut places = Dims::from_elem(0, self.order.len());
        self.order.iter().enumerate().for_each(|(place, &axis)| places[axis] = place);
        places
    }

    /// The chain that selects all of it.
    fn whole(&self) -> Chain {
        let lens: Dims<usize> = self.order.iter().map(|&axis| self.shape[axis]).collect();
        let mut layout = Layout::packed_unchecked(&lens, 1, Order::C);
        if !self.order.is_sorted() {
            layout.permute(&self.places());
        }
        Chain::of(self.dtype, layout)
    }

    fn into_view(self) -> AnyView<'a> {
        AnyView { chain: self.whole(), base: Base::Join(Arc::new(self)) }
    }
}

impl PartLayout {
    /// `order` is the join's.
    fn new(mut chain: Chain, order: &[usize], margins: Option<Margins>) -> Result<Self> {
        if !order.is_sorted() {
            chain.sure_step(|layout| layout.permute(order))?;
        }
        Layout::share_digits(chain.layouts_mut());
        Ok(Self { chain, margins })
    }
}
