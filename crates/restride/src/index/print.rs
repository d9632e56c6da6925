//! What an index is, for those who print or pickle it.

use std::fmt::{self, Display};
use std::ops::Bound;

use super::{Index, Selector};

/// An index as Python would have it.
#[expect(missing_docs, reason = "they are the items of a Python key")]
pub enum Item<'a> {
    Integer(i128),
    Slice {
        start: Option<isize>,
        stop: Option<isize>,
        step: isize,
    },
    NewAxis,
    Rest,
    /// Its shape, and its least and greatest entry.
    List(&'a [usize], (i64, i64)),
    Mask(&'a [usize]),
}

impl Index {
    /// There is none for what only Rust can write.
    #[doc(hidden)]
    pub fn item(&self) -> Option<Item<'_>> {
        Some(match &self.0 {
            Selector::At(position) | Selector::Beyond(position) => Item::Integer(*position),
            &Selector::Slice { start, stop, step } => Item::Slice { start, stop, step },
            Selector::NewAxis => Item::NewAxis,
            Selector::Rest => Item::Rest,
            Selector::List { table, shape } => Item::List(shape, table.bounds()),
            Selector::Mask { shape, .. } => Item::Mask(shape),
            Selector::Range { .. } | Selector::Mark | Selector::Failed(_) => return None,
        })
    }
}

/// An array is shown by its kind and its shape.
impl Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn text(end: Option<impl Display>) -> String {
            end.map(|end| end.to_string()).unwrap_or_default()
        }
        match &self.0 {
            Selector::At(position) | Selector::Beyond(position) => position.fmt(f),
            &Selector::Slice { start, stop, step } => {
                write!(f, "{}:{}", text(start), text(stop))?;
                if step == 1 { Ok(()) } else { write!(f, ":{step}") }
            }
            &Selector::Range { start, end, step } => {
                match end {
                    Bound::Included(end) => write!(f, "{}..={end}", text(start)),
                    Bound::Excluded(end) => write!(f, "{}..{end}", text(start)),
                    Bound::Unbounded => write!(f, "{}..", text(start)),
                }?;
                if step == 1 { Ok(()) } else { write!(f, ";{step}") }
            }
            Selector::List { shape, .. } => write!(f, "int{shape:?}"),
            Selector::Mask { shape, .. } => write!(f, "bool{shape:?}"),
            Selector::NewAxis => f.write_str("None"),
            Selector::Rest => f.write_str("..."),
            Selector::Mark => f.write_str("Mark"),
            Selector::Failed(_) => f.write_str("?"),
        }
    }
}
