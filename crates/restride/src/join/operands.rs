//! Element work whose operands are views.

#![forbid(unsafe_code)]

use super::computed::Computed;
use super::{AnyView, Backing, HostBytes};
use crate::buffer::Numbers;
use crate::element::Rule;
use crate::view::operands::Listed;
use crate::{Chain, DType, DynViewMut, Error, Order, Result};

/// An operand of so many different elements is read at once, even from a file: 64 KiB of float32.
const READ_AT_ONCE: usize = 1 << 14;

/// Copies a view to a destination of its shape and type.
pub type ReadView<'r, 'a, E> =
    &'r mut dyn FnMut(&AnyView<'a>, &mut DynViewMut<'_>) -> Result<(), E>;

/// An operand of a rule, fitted to the view that it is for.
pub struct Operand<'a>(Held<'a>);

#[derive(Clone)]
pub(super) enum Held<'a> {
    Listed(Listed),
    /// It is read with the elements that it is for.
    Lazy(AnyView<'a>),
}

impl Backing for Numbers {
    fn memory(&self) -> Option<HostBytes<'_>> {
        Some(HostBytes::of(self.bytes()))
    }
}

impl<'a> Operand<'a> {
    /// Its values, as they were when it was made.
    pub fn view(&self) -> AnyView<'a> {
        match &self.0 {
            Held::Listed(own) => AnyView::new(own.list.clone(), own.chain()),
            Held::Lazy(view) => view.clone(),
        }
    }
}

impl<'a> AnyView<'a> {
    /// Computes `x * scale + offset` as [`Chain::affine`] does, with factors that broadcast to this view's
    /// shape. What a broadcast or a repeat shows many times is held once, so block scales are never expanded.
    ///
    /// Factors are read here, as index arrays are. But a large one is read with this view, a piece at a
    /// time, if both are of files or if it is a join in memory.
    ///
    /// ```
    /// use restride::{AnyView, DType, View};
    ///
    /// let weights = AnyView::from(View::from_slice(&[1i8, 2, 3, 4], [1, 4])?).cast(DType::F32)?;
    /// let scales = View::from_slice(&[0.5f32, 10.0], [1, 2])?.repeat(2, 1)?;
    /// let scaled = weights.affine_by(scales, View::scalar(&0f32))?;
    /// assert_eq!(scaled.to_array::<f32>()?.as_slice(), [0.5, 1.0, 30.0, 40.0]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn affine_by(self, scale: impl Into<Self>, offset: impl Into<Self>) -> Result<Self> {
        self.by_views(Rule::Affine, [scale.into(), offset.into()])
    }

    /// Limits the elements as [`Chain::clip`] does, with bounds that are views, as the factors of
    /// [`affine_by`](Self::affine_by) are. Integers need bounds of a type that theirs holds.
    pub fn clip_by(self, min: impl Into<Self>, max: impl Into<Self>) -> Result<Self> {
        self.by_views(Rule::Clip, [min.into(), max.into()])
    }

    fn by_views(self, rule: Rule, views: [Self; 2]) -> Result<Self> {
        let [a, b] =
            views.map(|view| self.operand_by(rule, view, &mut |view, to| view.copy_into(to)));
        self.with_operands(rule, [Some(&a?), Some(&b?)])
    }

    /// Takes a view in as an operand of a rule on this one.
    #[doc(hidden)]
    pub fn operand_by<E: From<Error>>(
        &self,
        rule: Rule,
        view: Self,
        read: ReadView<'_, 'a, E>,
    ) -> Result<Operand<'a>, E> {
        let (dtype, given) = (rule.computed_in(self.dtype())?, view.dtype());
        if dtype.is_integer()
            && self.dtype().native().common(given.native()) != Some(self.dtype().native())
        {
            let reason = format_args!("{} cannot hold a bound of type {given}", self.dtype());
            return Err(Error::invalid(rule.name(), reason).into());
        }
        let view = view.as_operand(dtype)?.broadcast(self.shape())?;
        let (own, theirs) = (self.base.totals(), view.base.totals());
        // The repeats within the parts of a join cannot be taken out.
        let may_wait = match theirs.in_memory {
            true => view.backing().is_none() && (own.in_memory || !own.is_addressed),
            false => !theirs.is_addressed && !own.is_addressed,
        };
        let is_lazy = may_wait && view.chain.without_repeats().0.size() > READ_AT_ONCE;
        Ok(Operand(if is_lazy { Held::Lazy(view) } else { Held::Listed(view.listed(read)?) }))
    }

    /// Its values as operands of this type. A file may mark missing elements with a number, which a cast
    /// keeps. A clip that limits nothing tells the file's reader that they will be computed with.
    #[doc(hidden)]
    pub fn as_operand(self, dtype: DType) -> Result<Self> {
        let view = self.cast(dtype)?;
        if view.base.totals().is_addressed {
            Ok(view)
        } else {
            view.with_chain(|it| it.clip(None, None))
        }
    }

    pub(super) fn listed<E: From<Error>>(&self, read: ReadView<'_, 'a, E>) -> Result<Listed, E> {
        let (chain, numbers) = self.chain.without_repeats();
        let mut list = Numbers::zeros(chain.dtype(), chain.size())?;
        let packed = Chain::new(chain.dtype(), chain.shape(), Order::C)?;
        read(
            &Self { chain, base: self.base.clone() },
            &mut DynViewMut::new(list.bytes_mut(), packed)?,
        )?;
        Ok(Listed::new(list, numbers)?)
    }

    /// Applies a rule, with operands that were made for this view and that rule. One that is missing
    /// changes nothing.
    #[doc(hidden)]
    pub fn with_operands(self, rule: Rule, operands: [Option<&Operand<'a>>; 2]) -> Result<Self> {
        let dtype = rule.computed_in(self.dtype())?;
        let held = |side: usize| match operands[side] {
            Some(Operand(held)) => Ok(held.clone()),
            None => Listed::of_float(rule.neutral()[side], dtype, self.shape()).map(Held::Listed),
        };
        match [held(0)?, held(1)?] {
            [Held::Listed(a), Held::Listed(b)] => {
                self.with_chain(|it| it.with_operands(rule, [a, b]))
            }
            held => Computed::with_operands(self, rule, held.map(|held| Operand(held).view())),
        }
    }
}
