//! The index language: the kinds of index, and the rules by which a key of them selects.

#![forbid(unsafe_code)]

mod key;
mod kinds;
mod parse;
pub(crate) mod pattern;
mod print;
mod resolve;

pub(crate) use self::key::{Rules, apply, at, flat, take, take_along_axis};
pub(crate) use self::kinds::Selector;
pub use self::kinds::{Index, IntegerRange};
pub use self::print::Item;

/// Builds a key: one [`Index`] per comma.
///
/// | written | selects |
/// |---|---|
/// | `2`, `-1` | one position, and drops the axis |
/// | `..`, `1..4`, `1..=-2` | a range |
/// | `..;2`, `4..=1;-1` | a range with a step; going down, the high end comes first |
/// | `Reverse` | the whole axis, backwards |
/// | `[4, -1, 4]`, `&picks` | a list, or an [`Array`](crate::Array) or view of integers |
/// | `[true, false, true]`, `&mask` | the set positions; a mask of rank *k* covers *k* axes |
/// | `NewAxis` | a new axis of length one |
/// | `Rest` | as many whole axes as the other indices leave |
/// | `Mark` | the whole axis, marked for a later reduction |
///
/// ```
/// use restride::{View, ix};
///
/// let data: Vec<i32> = (0..24).collect();
/// let t = View::from_slice(&data, [2, 3, 4])?;
/// assert_eq!(t.clone().index(ix![1, ..;2, [0, -1]])?.to_vec()?, [12, 15, 20, 23]);
/// assert_eq!(t.index(ix![Rest, NewAxis, 1..-1])?.shape(), [2, 3, 1, 2]);
/// # Ok::<(), restride::Error>(())
/// ```
#[macro_export]
macro_rules! ix {
    ($($index:expr $(; $step:expr)?),* $(,)?) => {{
        #[allow(unused_imports)]
        use $crate::internal::keywords::*;
        #[allow(clippy::reversed_empty_ranges)]
        let key: [$crate::Index; _] = [$($crate::__index!($index $(; $step)?)),*];
        key
    }};
}

/// One index of an [`ix!`].
#[doc(hidden)]
#[macro_export]
macro_rules! __index {
    ($range:expr; $step:expr) => {
        $crate::Index::stepped($range, $step)
    };
    ($index:expr) => {
        $crate::Index::from($index)
    };
}

/// The words that [`ix!`] brings into scope.
#[expect(non_upper_case_globals, missing_docs)]
pub mod keywords {
    use super::Index;

    pub const Reverse: Index = Index::REVERSE;
    pub const NewAxis: Index = Index::NEW_AXIS;
    pub const Rest: Index = Index::REST;
    pub const Mark: Index = Index::MARK;
}
