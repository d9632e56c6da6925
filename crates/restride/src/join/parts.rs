//! Collecting the parts of a join, and checking that they fit together.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::pad::Margins;
use super::{AnyView, Backing, Base, Constant, Join, MOST_DEPTH, Pad, Part, PartLayout, Totals};
use crate::element::Op;
use crate::internal::axis_in;
use crate::layout::{Dims, check_shape};
use crate::plan::{LANE, LINE};
use crate::{Chain, DType, Error, Integer, Result};

/// The layouts that are remembered for later parts to share: enough for rows of thousands of lengths.
const REMEMBERED: usize = 1 << 13;
/// So few layouts are not worth a table to find them by.
const FEW: usize = 16;

/// The parts of a join to be. Each takes 40 bytes, unless no earlier part is laid out like it.
#[derive(Default)]
pub struct Parts<'a> {
    parts: Vec<Part<'a>>,
    chains: Vec<Chain>,
    /// The number of a chain, by its hash.
    remembered: Vec<u32>,
}

impl<'a, V: Into<AnyView<'a>>> FromIterator<V> for Parts<'a> {
    fn from_iter<I: IntoIterator<Item = V>>(views: I) -> Self {
        let views = views.into_iter();
        let mut parts = Self::with_capacity(views.size_hint().0);
        views.for_each(|view| parts.push(&view.into()));
        parts
    }
}

impl<'a> Parts<'a> {
    /// No parts yet, and room for so many.
    pub fn with_capacity(count: usize) -> Self {
        Self { parts: Vec::with_capacity(count), ..Self::default() }
    }

    /// Adds a part.
    #[inline]
    pub fn push(&mut self, view: &AnyView<'a>) {
        let layout = self.number_of(&view.chain);
        let shift = view.chain.layout.map().offset - self.chains[layout].layout.map().offset;
        self.parts.push(Part { base: view.base.clone(), layout, shift });
    }

    /// Adds a part that has the last one's chain, on another source.
    #[inline]
    pub fn push_like_last(&mut self, backing: Arc<dyn Backing + 'a>) {
        let &Part { layout, shift, .. } = self.parts.last().expect("a part has been added");
        self.parts.push(Part { base: Base::One(backing), layout, shift });
    }

    fn number_of(&mut self, chain: &Chain) -> usize {
        let is_alike = |&number: &usize| self.chains[number].differs_only_in_offset(chain);
        if let Some(number) = self.parts.last().map(|part| part.layout).filter(is_alike) {
            return number;
        }
        if self.chains.len() <= FEW {
            if let Some(number) = (0..self.chains.len()).find(is_alike) {
                return number;
            }
        } else {
            let mix = |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let digits = chain.layout.map().digits.iter();
            let words = digits.flat_map(|digit| [digit.len as u64, digit.stride as u64]);
            let slot = (words.fold(0, mix) >> (u64::BITS - REMEMBERED.ilog2())) as usize;
            if let Some(number) = self.remembered.get(slot).map(|&it| it as usize).filter(is_alike)
            {
                return number;
            }
            self.remembered.resize(REMEMBERED, 0);
            self.remembered[slot] = u32::try_from(self.chains.len()).unwrap_or(0);
        }
        self.chains.push(chain.clone());
        self.chains.len() - 1
    }

    /// Joins them along an axis that they have. Without a `dtype`, the elements get the type that
    /// [holds](DType::common) those of all parts.
    pub fn concatenate(self, axis: impl Integer, dtype: Option<DType>) -> Result<AnyView<'a>> {
        let first = self.first_shape()?;
        let axis = axis_in(axis, first.len())?;
        let fits = |shape: &[usize]| {
            shape.len() == first.len()
                && (0..first.len()).all(|own| own == axis || shape[own] == first[own])
        };
        self.check(fits, Some(axis))?;
        let dtype = self.dtype(dtype)?;
        self.unnested(axis, dtype).join(axis, dtype, None)
    }

    /// Joins them along a new axis. With a `fill`, their lengths may differ, and each is padded at its
    /// ends to the longest.
    pub fn stack(
        mut self,
        axis: impl Integer,
        dtype: Option<DType>,
        fill: Option<Constant>,
    ) -> Result<AnyView<'a>> {
        let first = self.first_shape()?;
        let axis = axis_in(axis, first.len() + 1)?;
        self.check(
            |own| if fill.is_some() { own.len() == first.len() } else { own == first },
            None,
        )?;
        let dtype = self.dtype(dtype)?;
        let stacked = self.chains.into_iter().map(|chain| chain.insert_axis(axis));
        self.chains = stacked.collect::<Result<_>>()?;
        self.join(axis, dtype, fill.map(|fill| fill.fitted(dtype)).transpose()?)
    }

    fn first_shape(&self) -> Result<&[usize]> {
        let empty = || Error::invalid("list of parts", "it is empty");
        self.chains.first().map(Chain::shape).ok_or_else(empty)
    }

    /// The first part that has a layout, and its source's name.
    #[cold]
    fn blame(&self, layout: usize) -> (usize, Option<String>) {
        let part = self.parts.iter().position(|part| part.layout == layout);
        let part = part.expect("each layout has a part");
        let base = &self.parts[part].base;
        (part, base.first().name().filter(|_| base.totals().sources == 1))
    }

    fn check(&self, fits: impl Fn(&[usize]) -> bool, axis: Option<usize>) -> Result<()> {
        let Some(layout) = self.chains.iter().position(|chain| !fits(chain.shape())) else {
            return Ok(());
        };
        let ((part, name), shape) = (self.blame(layout), |own: usize| self.chains[own].shape());
        let name = name.map(String::into_boxed_str);
        Err(Error::PartShape {
            part,
            name,
            shape: shape(layout).into(),
            first: shape(0).into(),
            axis: axis.map(|axis| axis as u8),
        })
    }

    fn dtype(&self, asked: Option<DType>) -> Result<DType> {
        let common = |so_far: DType, (layout, chain): (usize, &Chain)| {
            so_far.common(chain.dtype()).ok_or_else(|| {
                let (part, name) = self.blame(layout);
                let name = name.map(|name| format!(" ({name})")).unwrap_or_default();
                let reason = format_args!("no type holds its {} and {so_far}", chain.dtype());
                Error::invalid(format_args!("part {part}{name}"), reason)
            })
        };
        asked.map_or_else(
            || self.chains.iter().enumerate().try_fold(self.chains[0].dtype(), common),
            Ok,
        )
    }

    /// These parts, with deep joins along the same axis replaced by their own parts. So a view can
    /// be appended to any number of times.
    fn unnested(self, axis: usize, dtype: DType) -> Self {
        let is_deep = |part: &Part<'_>| match &part.base {
            Base::Join(join) => join.totals.depth >= MOST_DEPTH / 2,
            Base::One(_) | Base::Computed(_) => false,
        };
        if !self.parts.iter().any(is_deep) {
            return self;
        }
        let mut flat = Self::default();
        self.parts
            .iter()
            .for_each(|part| flat.splice(&self.chains[part.layout], part, axis, dtype));
        flat
    }

    fn splice(&mut self, chain: &Chain, part: &Part<'a>, axis: usize, dtype: DType) {
        let is_whole = |join: &Join<'_>| {
            (join.axis, join.dtype) == (axis, dtype)
                && !join.parts.is_empty()
                && join.layouts.iter().all(|layout| layout.margins.is_none())
                && chain.differs_only_in_offset(&join.whole())
        };
        let join = match &part.base {
            Base::Join(join) if is_whole(join) => join,
            base => {
                let mut chain = chain.clone();
                chain.layout.rebase(-part.shift);
                return self.push(&AnyView { chain, base: base.clone() });
            }
        };
        let restored = |layout: &PartLayout| {
            let mut chain = layout.chain.clone();
            chain.layouts_mut().for_each(|layout| layout.permute(&join.places()));
            chain
        };
        let chains: Vec<Chain> = join.layouts.iter().map(restored).collect();
        join.parts.iter().for_each(|part| self.splice(&chains[part.layout], part, axis, dtype));
    }

    /// The parts have been checked. Without a `fill`, they differ in length only along `axis`.
    fn join(self, axis: usize, dtype: DType, fill: Option<Constant>) -> Result<AnyView<'a>> {
        let Self { mut parts, chains, .. } = self;
        let lens: Vec<usize> = chains.iter().map(|chain| chain.shape()[axis]).collect();
        let mut shape = Dims::from_slice(chains[0].shape());
        for chain in &chains {
            shape.iter_mut().zip(chain.shape()).for_each(|(all, &own)| *all = own.max(*all));
        }
        shape[axis] = parts.iter().map(|part| lens[part.layout]).fold(0, usize::saturating_add);
        let size = check_shape(&shape, 1)?;
        let first = parts[0].base.first().clone();
        let totals = Totals::of(parts.iter().map(|part| part.base.totals()))?;
        parts.retain(|part| size > 0 && lens[part.layout] > 0);

        let largest = chains.iter().max_by_key(|chain| chain.size()).expect("there is a part");
        let mut order = largest.layout.memory_order();
        let place = |order: &[usize]| order.iter().position(|&own| own == axis).unwrap_or(0);
        let inner = |order: &[usize]| -> usize {
            order[place(order) + 1..].iter().map(|&axis| shape[axis]).product()
        };
        // Thin parts are far apart in memory, however close their positions would be.
        let run = (shape[axis] * inner(&order) / parts.len().max(1)).saturating_mul(dtype.size());
        let is_thin = match totals.in_memory {
            true => run < LANE,
            false => run < LINE || largest.shape()[axis] <= 1,
        };
        if is_thin {
            let place = place(&order);
            order[..=place].rotate_right(1);
        }
        let (inner, mut end) = (inner(&order), 0);
        let next = |part: &Part<'_>| {
            end += lens[part.layout] * inner;
            end
        };
        let ends = SmallVec::from_vec(parts.iter().map(next).collect());
        let layout = |chain: Chain| {
            let margin = |&own: &usize| {
                let len = chain.shape()[own];
                (len, [0, if own == axis { 0 } else { shape[own] - len }])
            };
            let margins = Margins::new(order.iter().map(margin));
            PartLayout::new(chain.cast(dtype)?, &order, margins)
        };
        let mut join = Join {
            layouts: chains.into_iter().map(layout).collect::<Result<_>>()?,
            rows: size.checked_div(end).unwrap_or(1),
            parts,
            runs: Vec::new(),
            pad: Pad::Constant(fill.unwrap_or(Constant::ZERO)),
            read_only: OnceLock::new(),
            dtype,
            shape,
            order,
            axis,
            ends,
            first,
            totals,
        };
        join.runs = join.find_runs();
        Ok(join.into_view())
    }
}

impl Chain {
    #[inline]
    fn differs_only_in_offset(&self, other: &Self) -> bool {
        let (own, theirs) = (self.layout.map(), other.layout.map());
        self.shape().iter().eq(other.shape())
            && own.digits.iter().eq(&theirs.digits)
            && own.terms.is_empty()
            && theirs.terms.is_empty()
            && self.source == other.source
            && Op::are_same(&self.ops, &other.ops)
    }
}
