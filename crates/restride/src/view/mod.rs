//! The safe surface: chains, and the views that bind them to memory.

mod array;
mod chain;
mod dynamic;
mod dynamic_mut;
pub(crate) mod element_steps;
pub(crate) mod forward;
mod index_arrays;
mod iter;
pub(crate) mod memory;
#[cfg(feature = "ndarray")]
mod ndarray;
pub(crate) mod operands;
mod plan;
mod print;
pub(crate) mod reduce;
mod region;
mod staged;
pub(crate) mod steps;
pub(crate) mod transfer;
mod typed;
mod typed_mut;
mod zip;

pub use self::array::Array;
pub use self::chain::Chain;
pub use self::dynamic::DynView;
pub use self::dynamic_mut::DynViewMut;
pub use self::element_steps::ElementStep;
pub use self::iter::Iter;
pub use self::memory::{Destination, Source};
pub use self::plan::Plan;
pub use self::reduce::{Number, Reduction};
pub use self::region::{Region, RegionOptions};
pub use self::typed::View;
pub use self::typed_mut::ViewMut;
