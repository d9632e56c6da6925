//! Lists, arrays and views as indices. They are copied and checked once, here, as they enter.

use std::sync::Arc;

use super::{Array, DynView, View};
use crate::cpu;
use crate::element::Kind as Type;
use crate::index::Kind;
use crate::layout::{Dims, Mask, Table};
use crate::{DType, Element, Error, Index, Result};

/// Bytes read at a time: half of a first-level cache, and a whole number of mask words.
const CHUNK: usize = 16 << 10;

impl From<&DynView<'_>> for Index {
    fn from(view: &DynView<'_>) -> Self {
        let kind = if view.dtype() == DType::BOOL { mask(view) } else { list(view) };
        Self(kind.unwrap_or_else(|error| Kind::Failed(Box::new(error))))
    }
}

fn mask(view: &DynView<'_>) -> Result<Kind> {
    let mut mask = Mask::with_capacity(view.size())?;
    // Any non-zero byte is a set bit, so plain bools need not become 0 or 1 first.
    let mut bytes = view.clone();
    if bytes.chain.ops.is_empty() {
        bytes.chain.source = DType::U8;
    }
    for_each_chunk(&bytes, |chunk| {
        cpu::extend_mask(&mut mask, chunk);
        Ok(())
    })?;
    Ok(Kind::Mask { mask: Arc::new(mask), shape: Dims::from_slice(view.shape()) })
}

fn list(view: &DynView<'_>) -> Result<Kind> {
    let dtype = view.dtype();
    if !dtype.is_integer() {
        return Err(Error::IndexType { dtype });
    }
    let mut table = Table::with_capacity(view.size())?;
    for_each_chunk(&view.clone().cast(DType::I64)?, |chunk| cpu::extend_table(&mut table, chunk))?;
    let (least, _) = table.bounds();
    if dtype.kind() == Type::U64 && least < 0 {
        return Ok(Kind::Beyond((least as u64).into()));
    }
    Ok(Kind::List { table: Arc::new(table), shape: Dims::from_slice(view.shape()) })
}

fn for_each_chunk(view: &DynView<'_>, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let reader = view.reader();
    let width = view.dtype().size();
    let mut buffer =
        smallvec::SmallVec::<[u8; 128]>::from_elem(0, view.size().min(CHUNK / width) * width);
    for start in (0..view.size()).step_by(CHUNK / width) {
        let count = (view.size() - start).min(CHUNK / width);
        visit(reader.bytes(start, &mut buffer[..count * width]))?;
    }
    Ok(())
}

macro_rules! index_from {
    ($([$($generics:tt)*] $type:ty => |$value:ident| $view:expr;)*) => {$(
        impl<T: Element, $($generics)*> From<$type> for Index {
            fn from($value: $type) -> Self {
                Self::from(&$view.inner)
            }
        }
    )*};
}

index_from! {
    [] &View<'_, T> => |view| view;
    [] View<'_, T> => |view| view;
    [] &Array<T> => |array| array.view();
    [] Array<T> => |array| array.view();
    [] &[T] => |list| View::from(list);
    [] &Vec<T> => |list| View::from(&list[..]);
    [] Vec<T> => |list| View::from(&list[..]);
    [const N: usize] &[T; N] => |list| View::from(&list[..]);
    [const N: usize] [T; N] => |list| View::from(&list[..]);
}
