//! Rearranges N-dimensional arrays in one pass.
mod element;
mod error;
mod index;
mod integer;
mod layout;

pub use element::DType;
pub use error::{Error, Result};
pub use integer::Integer;
pub use layout::{MAX_RANK, Order, Permutation, cursor, descriptor, radix};
