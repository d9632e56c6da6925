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
//! | no data | | [`Chain`], [`Plan`] |
//!
//! With the feature `cuda`, the module `cuda` has the same views on NVIDIA GPUs.
//!
//! Large copies use every core, unless [`with_threads`], [`set_threads`] or `RESTRIDE_THREADS` says
//! otherwise. The kernels are picked at run time; `RESTRIDE_SIMD=off` forces the portable ones, and
//! `RESTRIDE_SIMD=avx2` rules out AVX-512.

mod buffer;
mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
mod element;
mod error;
mod index;
mod integer;
mod layout;
mod loan;
mod machine;
#[cfg(test)]
mod oracle;
mod plan;
mod view;

pub use half::{bf16, f16};
pub use num_complex::Complex;

pub use self::element::{DType, Element};
pub use self::error::{Error, Result};
pub use self::index::Index;
#[doc(hidden)]
pub use self::index::keywords as __keywords;
pub use self::integer::Integer;
#[doc(hidden)]
pub use self::integer::axis_in;
pub use self::layout::{MAX_RANK, Order, Permutation, cursor, descriptor, radix};
pub use self::machine::{set_threads, threads, with_threads};
pub use self::view::{
    Array, Chain, Destination, DynView, DynViewMut, Iter, Number, Plan, Reduction, Region,
    RegionOptions, Source, View, ViewMut, concatenate, concatenate_into, stack, stack_into,
};
