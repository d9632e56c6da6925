//! An array, fitted to the format that it is saved in.

use std::slice;
use std::sync::Arc;

use restride::{AnyView, Chain, DType, Order};

use super::catalog::chunked::Names;
use super::catalog::parts::{Template, stored_in};
use super::catalog::stored::StoredArray;
use super::catalog::view::FileView;
use super::contents::Item;
use super::dataset::Member;
use super::descr::Descr;
use crate::error::ErrorKind;
use crate::trace;

/// What a format can hold, beyond elements in C order.
#[derive(Clone, Copy, Default)]
pub(crate) struct Capabilities {
    /// Whether a header says which order the elements are in.
    pub records_order: bool,
    /// Whether the elements must be in C order and little-endian.
    pub has_fixed_layout: bool,
    pub compresses: bool,
    /// Whether arrays have chunks, attributes and names for their axes.
    pub is_chunked: bool,
    /// Whether a file has one map of text.
    pub has_metadata: bool,
    /// Whether a file may have members that are not arrays.
    pub has_other_members: bool,
}

/// An array as the output will have it.
pub(crate) struct OutputArray<'a> {
    pub name: &'a str,
    pub descr: Descr,
    pub shape: &'a [usize],
    pub byte_len: u64,
    pub order: Order,
    pub item: &'a Item<'a>,
    /// If the item is a view of one array in a file.
    pub file_view: Option<Box<FileView>>,
    /// The arrays that it reaches, if it is a join.
    parts: Box<[StoredArray]>,
    template: Option<Box<Template>>,
    format: Capabilities,
}

impl<'a> OutputArray<'a> {
    /// `order` and `descr` are what the caller asks of views.
    pub fn new(
        name: &'a str,
        item: &'a Item<'a>,
        format: Capabilities,
        (order, descr): (Order, Option<&Descr>),
    ) -> Result<Self, ErrorKind> {
        let (mut parts, mut template) = (Vec::new(), None);
        let (descr, shape, byte_len, order) = match (&item.view, &item.stored) {
            (Some(view), stored) => {
                // This proves that the bytes can be counted.
                Chain::new(view.dtype(), view.shape(), Order::C)?;
                if stored.is_none() {
                    parts = stored_in(view)?;
                    template = Template::of(view, &parts)?.map(Box::new);
                }
                let descr = item.descr.as_deref().or(descr);
                let descr = describe(view.dtype(), stored.iter().chain(&parts), descr)?;
                (descr, view.shape(), trace::byte_len(view.chain()), order)
            }
            (None, stored) => {
                let stored = stored.as_ref().expect("an item without a view is a stored array");
                let order = if format.records_order { stored.order() } else { order };
                (stored.descr().clone(), stored.shape(), stored.byte_len(), order)
            }
        };
        let names = item.labels.as_ref().and_then(|labels| labels.names.as_ref());
        if let Some(names) = names.filter(|names| names.len() != shape.len()) {
            restride::internal::check_names(names, shape.len())?;
        }
        let (file_view, parts) = (item.file_view().map(Box::new), parts.into());
        Ok(Self { name, descr, shape, byte_len, order, item, file_view, parts, template, format })
    }

    /// The arrays in files that it is made from.
    pub fn inputs(&self) -> &[StoredArray] {
        self.item.stored.as_ref().map_or(&self.parts, slice::from_ref)
    }

    /// The view, unless that is of one array in a file.
    pub fn join(&self) -> Option<&AnyView<'a>> {
        self.item.view.as_deref().filter(|_| self.item.stored.is_none())
    }

    /// The array whose chunks, codec and names it takes by default.
    pub fn template(&self) -> Option<&StoredArray> {
        self.item.stored.as_ref().or(self.template.as_ref().map(|template| &template.stored))
    }

    /// Sides on that array's axes, moved to this one's.
    pub fn follow(&self, sides: &[usize]) -> Option<Vec<usize>> {
        match (&self.file_view, &self.template) {
            (Some(view), _) => view.follow(sides),
            (_, Some(template)) => template.follow(sides, self.shape),
            (None, None) => Some(sides.to_vec()),
        }
    }

    /// The names of its axes, if any has one.
    pub fn names(&self) -> Option<Names> {
        if let Some(given) = self.item.labels.as_ref().and_then(|labels| labels.names.as_ref()) {
            return (given.is_empty() || given.iter().any(Option::is_some)).then(|| given.clone());
        }
        let stored = self.template()?.dimension_names();
        match (&self.file_view, &self.template) {
            // A scalar's empty list tells xarray that it is a variable.
            _ if self.shape.is_empty() => stored.map(|_| Vec::new()),
            (Some(view), _) => view.dimension_names(),
            (_, Some(template)) => template.names(&self.parts),
            (None, None) => stored.map(<[_]>::to_vec),
        }
    }

    /// Whether it has a stored array's elements, each at its position.
    pub fn is_unchanged(&self) -> bool {
        let Some(view) = &self.file_view else { return self.item.stored.is_some() };
        let is_same = |whole: Chain| {
            (whole.dtype(), whole.shape(), whole.strides())
                == (view.dtype(), view.shape(), view.chain.strides())
        };
        view.stored.chain().is_ok_and(is_same) && self.descr == *view.stored.descr()
    }

    /// Whether its bytes are those of a stored array.
    pub fn is_verbatim(&self) -> bool {
        let is_copy = |stored: &StoredArray| {
            self.elements().is_ok_and(|view| stored.is_copied_by(view.chain()))
        };
        self.item.stored.as_ref().is_some_and(is_copy)
    }

    /// What the rules for datasets need to know of it.
    pub fn as_member(&self) -> Member<'_> {
        let (name, shape, is_join) = (self.name, self.shape, self.join().is_some());
        let view = self.file_view.as_deref().filter(|_| !self.is_unchanged());
        Member {
            name,
            shape,
            descr: &self.descr,
            names: self.names(),
            stored: self.template(),
            view,
            is_join,
        }
    }

    /// The elements, in the order and the byte order of the output.
    pub fn elements(&self) -> Result<AnyView<'a>, ErrorKind> {
        let dtype = self.descr.dtype();
        let wanted =
            if self.format.has_fixed_layout { dtype.map(DType::little_endian) } else { dtype };
        let view = match (&self.item.view, &self.item.stored) {
            (Some(view), _) => (**view).clone(),
            (None, stored) => {
                let stored = stored.as_ref().expect("an item without a view is a stored array");
                let on = |chain| AnyView::new(Arc::new(stored.clone()), chain);
                let is_flat = !self.format.is_chunked && stored.store().is_none();
                // Elements of less than a byte can be copied only so.
                if is_flat && stored.order() == self.order && wanted == dtype {
                    return Ok(on(Chain::new(DType::U8, [self.byte_len as usize], Order::C)?));
                }
                on(Chain::new(self.descr.addressable()?, self.shape, stored.order())?)
            }
        };
        let view = if self.order == Order::F { view.transpose() } else { view };
        let wanted = wanted.unwrap_or(view.dtype());
        Ok(if view.dtype().is_opaque() { view.view_as(wanted) } else { view.cast(wanted) }?)
    }
}

/// What the elements of a view are: what the caller says, or else what their files say.
fn describe<'s>(
    dtype: DType,
    inputs: impl Iterator<Item = &'s StoredArray>,
    given: Option<&Descr>,
) -> Result<Descr, ErrorKind> {
    if let Some(given) = given {
        let named = given.addressable()?;
        if dtype != DType::opaque(named.size()) {
            restride::internal::check_dtype(named, dtype)?;
        }
        return Ok(given.clone());
    }
    let mut alike = inputs.filter(|array| array.descr().dtype() == Some(dtype));
    let Some(first) = alike.next() else { return Ok(dtype.into()) };
    // To the engine, datetime64[s] and datetime64[D] are the same eight bytes.
    match alike.find(|other| dtype.is_opaque() && other.descr() != first.descr()) {
        Some(other) => Err(ErrorKind::Unsupported(format!(
            "{} holds {:.80} and {} holds {:.80}, which cannot be joined",
            first.path().display(),
            first.descr(),
            other.path().display(),
            other.descr()
        ))),
        None => Ok(first.descr().clone()),
    }
}
