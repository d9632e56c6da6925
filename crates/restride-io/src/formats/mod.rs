//! The file formats. Each has a [`Driver`](driver::Driver), and a line in `table`.
//!
//! | file | job |
//! |---|---|
//! | `driver`, `table` | what a format provides, and the list of those that do |
//! | `npy`, `npz`, `safetensors`, `raw`, `zarr` | the formats |
//! | `foreign` | files that are recognised and not read |
//! | `catalog` | the arrays of an open file |
//! | `contents`, `output`, `codec` | the arrays of a file that is to be written |
//! | `descr`, `number` | element types, and single values |
//! | `missing`, `dataset` | what attributes say of missing elements, and of other arrays |

pub(crate) mod catalog;
pub(crate) mod codec;
pub(crate) mod contents;
pub(crate) mod dataset;
pub(crate) mod descr;
pub(crate) mod driver;
pub(crate) mod foreign;
pub(crate) mod missing;
pub(crate) mod npy;
pub(crate) mod npz;
pub(crate) mod number;
pub(crate) mod output;
pub(crate) mod raw;
pub(crate) mod safetensors;
pub(crate) mod table;
#[cfg_attr(not(feature = "zarr"), path = "no_zarr.rs")]
pub(crate) mod zarr;
