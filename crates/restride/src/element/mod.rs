//! Element types, and the work that is done on each element as it moves.

pub(crate) mod cast;
mod dtype;
mod scalar;
mod work;

pub use self::dtype::DType;
pub(crate) use self::dtype::Primitive;
pub use self::scalar::Element;
pub(crate) use self::work::{Factors, Op, Stage, can_cast, lower, output_of};
