//! Element types, and the work that is done on each element as it moves.

mod bits;
pub(crate) mod cast;
mod dtype;
mod float8;
mod operands;
mod scalar;
mod work;

pub(crate) use self::bits::{Bits, Word};
pub use self::dtype::DType;
pub(crate) use self::dtype::Primitive;
pub use self::float8::{F8E4M3, F8E5M2, F8E8M0};
pub(crate) use self::operands::Operands;
pub use self::operands::Rule;
pub use self::scalar::Element;
pub(crate) use self::work::{Op, Stage, can_cast, lower, output_of};
