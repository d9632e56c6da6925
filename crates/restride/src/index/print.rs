//! What an index is, for those who print or pickle it.

use std::fmt::{self, Display};
use std::ops::Bound;

use super::{Index, Kind};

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
            Kind::At(position) | Kind::Beyond(position) => Item::Integer(*position),
            &Kind::Slice { start, stop, step } => Item::Slice { start, stop, step },
            Kind::NewAxis => Item::NewAxis,
            Kind::Rest => Item::Rest,
            Kind::List { table, shape } => Item::List(shape, table.bounds()),
            Kind::Mask { shape, .. } => Item::Mask(shape),
            Kind::Range { .. } | Kind::Mark | Kind::Failed(_) => return None,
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
            Kind::At(position) | Kind::Beyond(position) => position.fmt(f),
            &Kind::Slice { start, stop, step } => {
                write!(f, "{}:{}", text(start), text(stop))?;
                if step == 1 { Ok(()) } else { write!(f, ":{step}") }
            }
            &Kind::Range { start, end, step } => {
                match end {
                    Bound::Included(end) => write!(f, "{}..={end}", text(start)),
                    Bound::Excluded(end) => write!(f, "{}..{end}", text(start)),
                    Bound::Unbounded => write!(f, "{}..", text(start)),
                }?;
                if step == 1 { Ok(()) } else { write!(f, ";{step}") }
            }
            Kind::List { shape, .. } => write!(f, "int{shape:?}"),
            Kind::Mask { shape, .. } => write!(f, "bool{shape:?}"),
            Kind::NewAxis => f.write_str("None"),
            Kind::Rest => f.write_str("..."),
            Kind::Mark => f.write_str("Mark"),
            Kind::Failed(_) => f.write_str("?"),
        }
    }
}
