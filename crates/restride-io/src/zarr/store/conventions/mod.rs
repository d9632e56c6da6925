//! Attributes that readers act on, and that must therefore follow an array's steps.
//!
//! | file | attributes |
//! |---|---|
//! | `markers` | those that mark missing elements, in xarray's forms |
//! | `values` | those of the CF conventions that pack or bound the stored values |
//! | `ome` | those with which OME-Zarr describes an image's axes |

mod markers;
pub(super) mod ome;
mod values;

pub(crate) use self::markers::markers;
pub(super) use self::markers::{MISSING, fill_marker, missing};
pub(super) use self::values::follow_values;

/// Where xarray keeps the names of the axes in version 2.
pub(super) const DIMENSIONS: &str = "_ARRAY_DIMENSIONS";
