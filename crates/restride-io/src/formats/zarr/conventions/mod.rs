//! Attributes that readers act on, and that must therefore follow an array's steps.
//!
//! | file | attributes |
//! |---|---|
//! | `markers` | those that mark missing elements, in xarray's forms |
//! | `values` | those of the CF conventions that pack or bound the stored values |
//! | `join` | those of a join or a pad, from those of its parts |
//! | `ome` | those with which OME-Zarr describes an image's axes |

pub(super) mod join;
pub(super) mod markers;
pub(super) mod ome;
pub(super) mod values;

/// Where xarray keeps the names of the axes in version 2.
pub(super) const DIMENSIONS: &str = "_ARRAY_DIMENSIONS";
