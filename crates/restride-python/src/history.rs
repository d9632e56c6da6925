//! The steps of a view, as text for its `repr`.
//!
//! Text holds on to no index array, and costs one small allocation per step.

use std::fmt::{self, Display, Write};

/// The bytes that are kept, so that a step costs no more at the end of a long chain.
const LIMIT: usize = 320;
/// Enough for most steps to be written without a second allocation.
const STEP: usize = 40;

#[derive(Clone, Default)]
pub struct History(String);

impl History {
    #[inline]
    pub fn then(&self, step: impl Display) -> Self {
        let mut text = String::with_capacity(self.0.len() + STEP);
        text.push_str(&self.0);
        write!(text, "{step}").expect("a string takes any text");
        if text.len() > LIMIT {
            text.replace_range(..text.ceil_char_boundary(text.len() - LIMIT / 2), " … ");
        }
        Self(text)
    }
}

impl Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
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
