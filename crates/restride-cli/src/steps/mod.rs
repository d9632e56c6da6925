//! The steps of `convert`, each of which translates to a [`restride::Step`].
//!
//! | file | job |
//! |---|---|
//! | `flags` | the flag of each step, and what its value means |
//! | `typed` | a step as it was typed, with the files that it names |
//! | `named` | the step that it is for an array, if it names its axes |
//! | `line` | the order of the flags, and which belong together |

mod flags;
mod line;
mod named;
mod typed;

pub(crate) use self::line::{Join, MANY, Selection, Steps};
pub(crate) use self::typed::TypedStep;
