//! The same views on an NVIDIA GPU. **This back end has not yet run on hardware.**
//!
//! A [`DeviceView`] has the steps of a [`DynView`](crate::DynView), and gives the same bits.
//! Copying it adds a kernel to a [`Stream`], and returns. Nothing of CUDA is needed to build: the
//! driver and NVRTC are loaded when they are first used.
//!
//! ```no_run
//! use restride::cuda::{DeviceArray, Stream};
//! use restride::{Array, DType, View, ix};
//!
//! let stream = Stream::new(0)?;
//! let pixels = vec![128u8; 8 * 64 * 64 * 3];
//! let frames = DeviceArray::from_host(&View::from_slice(&pixels, [8, 64, 64, 3])?, &stream)?;
//! let batch = frames
//!     .view()
//!     .index(ix![[5, 2], 4..60, 4..60, Reverse])?
//!     .permute([0, 3, 1, 2])?
//!     .cast(DType::F32)?
//!     .to_array()?;
//! let mut host = Array::<f32>::zeros(batch.shape())?;
//! batch.view().copy_to_host(&mut host)?;
//! # Ok::<(), restride::Error>(())
//! ```

// views ──► transfer ──► plan ──► program ──► launch ──► runtime, with the text in kernels/

mod array;
#[cfg(test)]
mod disassembly;
mod host;
mod index;
mod join;
mod launch;
mod plan;
mod program;
mod recent;
mod reduce;
mod repeats;
mod runtime;
#[cfg(test)]
mod samples;
#[cfg(test)]
pub(crate) mod tests;
mod transfer;
mod view;
mod view_mut;

pub use self::array::DeviceArray;
#[cfg(test)]
pub(crate) use self::plan::Limits;
pub use self::runtime::{Stream, device_of, on_out_of_memory};
pub use self::view::{DeviceView, Sizes};
pub use self::view_mut::DeviceViewMut;

/// The threads of a block, in every kernel.
const THREADS: usize = 256;
/// The bytes of the widest access to memory.
const VECTOR: usize = 16;
