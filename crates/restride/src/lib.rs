//! Rearranges N-dimensional arrays in one pass, at close to the speed of a plain copy.
//!
//! Slices, index tables, masks, permutations, reshapes, digit reversals, casts and scaling compose
//! into one lazy [`View`]. Copying it plans the whole chain at once, and moves every byte a single
//! time, on SIMD kernels and all cores.
//!
//! ```
//! use restride::{Array, View, ix};
//!
//! let pixels = vec![128u8; 8 * 64 * 64 * 3];
//! let frames = View::from_slice(&pixels, [8, 64, 64, 3])?;
//! let mut batch = Array::<f32>::zeros([2, 3, 56, 56])?;
//! frames
//!     .index(ix![[5, 2], 4..60, 4..60, Reverse])?
//!     .permute([0, 3, 1, 2])?
//!     .cast::<f32>()
//!     .affine(&[1.0 / 256.0], &[-0.5, 0.0, 0.5], 1)?
//!     .copy_into(&mut batch)?;
//! assert_eq!(batch.view().get([1, 2, 0, 0])?, 1.0);
//! # Ok::<(), restride::Error>(())
//! ```
//!
//! | | type known at compile time | type known at run time |
//! |---|---|---|
//! | read | [`View`] | [`DynView`] |
//! | write | [`ViewMut`] | [`DynViewMut`] |
//! | own | [`Array`] | |
//! | joins, pads, any other source | | [`AnyView`], [`AnyViewMut`] |
//! | no data | | [`Chain`], [`Step`], [`Plan`] |
//!
//! Axes, positions and lengths are of any [`Integer`] type, and negative axes and positions count
//! from the end. Bad input gives an [`Error`], and no panic.
//!
//! | feature | adds |
//! |---|---|
//! | `cuda` | the module `cuda`, with the same views on NVIDIA GPUs |
//! | `ndarray` | conversions without a copy to and from the views and arrays of `ndarray` 0.17 |
//!
//! [`f16`](struct@f16) and [`bf16`] are those of `half` 2, and [`Complex`] is that of
//! `num-complex` 0.4.
//!
//! Large copies use every core, unless [`with_threads`], [`set_threads`] or `RESTRIDE_THREADS` says
//! otherwise. The kernels are picked at run time; `RESTRIDE_SIMD=off` forces the portable ones, and
//! `RESTRIDE_SIMD=avx2` rules out AVX-512. The first large copies of each kind of layout time a few
//! plans on their own work, unless `RESTRIDE_TUNING=off`. Results never depend on the plan.

mod buffer;
mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
mod dlpack;
mod element;
mod error;
mod index;
mod integer;
#[doc(hidden)]
pub mod internal;
mod join;
mod layout;
mod loan;
mod machine;
mod once;
#[cfg(test)]
mod oracle;
mod plan;
mod step;
mod tune;
mod view;

pub use half::{bf16, f16};
pub use num_complex::Complex;

pub use self::element::{DType, Element, F8E4M3, F8E5M2, F8E8M0};
pub use self::error::{Error, Result};
pub use self::index::{Index, IntegerRange};
pub use self::integer::Integer;
pub use self::join::{
    AnyView, AnyViewMut, Backing, Constant, Pad, concatenate, concatenate_into, stack, stack_into,
};
pub use self::layout::{MAX_RANK, Order, Permutation, PermutationIter, cursor, descriptor, radix};
pub use self::machine::{set_threads, threads, with_threads};
pub use self::step::Step;
pub use self::view::{
    Array, Chain, Destination, DynView, DynViewMut, Iter, Number, Plan, Reduction, Region,
    RegionOptions, Source, View, ViewMut,
};
