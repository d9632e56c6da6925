//! Printing views as NumPy prints arrays. Only the elements that are shown are read.

#![forbid(unsafe_code)]

use std::fmt::{self, Debug, Display, Formatter};

use super::{Array, Chain, DynView, DynViewMut, Iter, View, ViewMut};
use crate::Element;

/// The most elements that are shown. An array with more is elided.
const MOST: usize = 1000;
/// The positions that are shown at each end of an elided axis.
const EDGE: usize = 3;
/// The column at which a long row wraps.
const LINE: usize = 75;

/// The positions of one axis that are shown: some from the start, and some from the end.
#[derive(Clone, Copy)]
struct Shown {
    len: usize,
    head: usize,
    tail: usize,
}

impl Shown {
    /// Inner axes get their share of [`MOST`] first, so at a high rank the outer ones show less.
    fn of(shape: &[usize]) -> Vec<Self> {
        let per_axis = if shape.iter().product::<usize>() > MOST { 2 * EDGE } else { MOST };
        let mut room = MOST;
        let share = |&len: &usize| {
            let count = len.min(per_axis).min(room);
            room /= count;
            Self { len, head: count.div_ceil(2), tail: count / 2 }
        };
        let mut axes: Vec<Self> = shape.iter().rev().map(share).collect();
        axes.reverse();
        axes
    }

    /// The positions in order, with `None` for the gap.
    fn entries(self) -> impl Iterator<Item = Option<usize>> {
        let gap = (self.head + self.tail < self.len).then_some(None);
        (0..self.head).map(Some).chain(gap).chain((self.len - self.tail..self.len).map(Some))
    }
}

/// The text of each element that is shown, on its way into nested brackets.
struct Grid {
    cells: std::vec::IntoIter<String>,
    width: usize,
    /// What follows every entry of a list but the last.
    comma: &'static str,
}

impl Grid {
    /// Writes the list that `axes` make up, whose bracket stands in column `indent`.
    fn write(&mut self, f: &mut Formatter<'_>, axes: &[Shown], indent: usize) -> fmt::Result {
        let Some((axis, inner)) = axes.split_first() else {
            return write!(f, "{:>1$}", self.cells.next().unwrap_or_default(), self.width);
        };
        let indent = indent + 1;
        let per_line = (LINE.saturating_sub(indent) / (self.width + self.comma.len() + 1)).max(1);
        f.write_str("[")?;
        for (number, entry) in axis.entries().enumerate() {
            if number > 0 {
                f.write_str(self.comma)?;
                match inner.len() {
                    0 if number % per_line != 0 => f.write_str(" ")?,
                    0 | 1 => write!(f, "\n{:indent$}", "")?,
                    _ => write!(f, "\n\n{:indent$}", "")?,
                }
            }
            match entry {
                Some(_) => self.write(f, inner, indent)?,
                None => f.write_str("...")?,
            }
        }
        f.write_str("]")
    }
}

/// Writes the elements in brackets, from column `indent` on, each as `text` gives it.
fn write_elements<T: Element>(
    f: &mut Formatter<'_>,
    view: &View<'_, T>,
    (indent, comma): (usize, &'static str),
    text: impl Fn(T) -> String,
) -> fmt::Result {
    if view.size() == 0 {
        return f.write_str("[]");
    }
    let axes = Shown::of(view.shape());
    let positions = axes.iter().fold(vec![0], |outer, axis| {
        let along = |start: usize| axis.entries().flatten().map(move |at| start * axis.len + at);
        outer.into_iter().flat_map(along).collect()
    });
    let reader = view.inner.reader();
    let cells: Vec<String> = positions.into_iter().map(|at| text(reader.one(at))).collect();
    let width = cells.iter().map(String::len).fold(f.width().unwrap_or(0), usize::max);
    // A formatter panics on a greater width, which a large opaque element can have.
    let width = width.min(u16::MAX.into());
    Grid { cells: cells.into_iter(), width, comma }.write(f, &axes, indent)
}

fn display<T: Element + Display>(f: &mut Formatter<'_>, view: &View<'_, T>) -> fmt::Result {
    let precision = f.precision().filter(|_| has_fraction::<T>());
    write_elements(f, view, (0, ""), |value| match precision {
        Some(precision) => format!("{value:.precision$}"),
        None => value.to_string(),
    })
}

fn debug<T: Element + Debug>(f: &mut Formatter<'_>, name: &str, view: &View<'_, T>) -> fmt::Result {
    let precision = f.precision().filter(|_| has_fraction::<T>());
    write!(f, "{name}(")?;
    write_elements(f, view, (name.len() + 1, ","), |value| match precision {
        Some(precision) => format!("{value:.precision$?}"),
        None => format!("{value:?}"),
    })?;
    write!(f, ", shape={:?}, dtype={})", view.shape(), view.dtype())
}

/// A precision would cut `true` short, as it does any text.
fn has_fraction<T: Element>() -> bool {
    T::DTYPE != crate::DType::BOOL
}

macro_rules! printed {
    ($($name:literal $type:ty => |$this:ident| $view:expr;)*) => {$(
        /// Nested rows in aligned columns, as NumPy prints them. A width and a precision apply to
        /// each element. At most 1,000 elements are read and shown.
        impl<T: Element + Display> Display for $type {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                let $this = self;
                display(f, $view)
            }
        }

        /// As `Display`, with commas, the shape and the type.
        impl<T: Element + Debug> Debug for $type {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                let $this = self;
                debug(f, $name, $view)
            }
        }
    )*};
}

printed! {
    "View" View<'_, T> => |view| view;
    "ViewMut" ViewMut<'_, T> => |view| &view.view();
    "Array" Array<T> => |array| &array.view();
}

/// Reads no element: those of a destination may not have been written yet.
fn describe(f: &mut Formatter<'_>, name: &str, chain: &Chain) -> fmt::Result {
    let (shape, dtype) = (chain.shape(), chain.dtype());
    f.debug_struct(name).field("shape", &shape).field("dtype", &dtype).finish_non_exhaustive()
}

impl Debug for DynView<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        describe(f, "DynView", self.chain())
    }
}

impl Debug for DynViewMut<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        describe(f, "DynViewMut", self.chain())
    }
}

impl<T: Element> Debug for Iter<'_, T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Iter").field("len", &self.len()).finish_non_exhaustive()
    }
}
