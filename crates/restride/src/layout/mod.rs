pub mod cursor;
pub mod descriptor;
mod permutation;
pub mod radix;
pub use permutation::Permutation;
/// The highest rank of an array.
pub const MAX_RANK: usize = 64;
/// The order in which an array's elements follow each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Order {
    /// Row-major: the last axis varies fastest.
    #[default]
    C,
    /// Column-major: the first axis varies fastest.
    F,
}
