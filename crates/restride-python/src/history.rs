//! The steps of a view, as text for its `repr`.
//!
//! Text holds on to no index array, and costs one small allocation per step.

use std::fmt::{self, Display, Write};

/// The bytes that are kept, so that a step costs no more at the end of a long chain.
const LIMIT: usize = 320;
/// Enough for most steps to be written without a second allocation.
const STEP: usize = 40;

/// The most axes of a transposition that is kept as numbers.
const AXES: usize = 14;

/// A transposition that stands alone is not spelt out until it is asked for, because formatting it
/// would be a large part of a tiny copy.
#[derive(Clone)]
pub enum History {
    Text(String),
    Reversed,
    Permuted { axes: [i8; AXES], rank: u8 },
}

impl History {
    pub const EMPTY: Self = Self::Text(String::new());

    #[inline]
    fn is_empty(&self) -> bool {
        matches!(self, Self::Text(text) if text.is_empty())
    }

    pub fn then(&self, step: impl Display) -> Self {
        let mut text = String::with_capacity(
            STEP + if let Self::Text(text) = self { text.len() } else { STEP },
        );
        write!(text, "{self}{step}").expect("a string takes any text");
        if text.len() > LIMIT {
            text.replace_range(..text.ceil_char_boundary(text.len() - LIMIT / 2), " … ");
        }
        Self::Text(text)
    }

    #[inline]
    pub fn then_reversed(&self) -> Self {
        if self.is_empty() { Self::Reversed } else { self.then(Self::Reversed) }
    }

    /// The axes must be a permutation, so that each is small.
    #[inline]
    pub fn then_permuted(&self, given: &[isize]) -> Self {
        if !self.is_empty() || given.len() > AXES {
            return self.then(transposition(given));
        }
        let mut axes = [0; AXES];
        for (axis, &given) in axes.iter_mut().zip(given) {
            *axis = given as i8;
        }
        Self::Permuted { axes, rank: given.len() as u8 }
    }
}

fn transposition(axes: &[impl Display]) -> impl Display {
    fmt::from_fn(move |f| write!(f, ".transpose({})", Commas(axes)))
}

impl Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Reversed => f.write_str(".T"),
            Self::Permuted { axes, rank } => transposition(&axes[..usize::from(*rank)]).fmt(f),
        }
    }
}

/// Items with commas between them.
pub struct Commas<'a, T>(pub &'a [T]);

impl<T: Display> Display for Commas<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, item) in self.0.iter().enumerate() {
            if position > 0 {
                f.write_str(", ")?;
            }
            item.fmt(f)?;
        }
        Ok(())
    }
}

/// One item as it is, and any other number of them as a tuple.
pub struct Argument<'a, T>(pub &'a [T]);

impl<T: Display> Display for Argument<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [only] => only.fmt(f),
            items => write!(f, "({})", Commas(items)),
        }
    }
}
