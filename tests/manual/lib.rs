//! The pages that have Rust examples, as doc tests. `tests/python/test_manual.py` runs the other
//! examples, and checks that no page is missing here.

#![cfg(doctest)]

#[doc = include_str!("../../README.md")]
mod readme {}

#[doc = include_str!("../../docs/elements.md")]
mod elements {}

#[doc = include_str!("../../docs/files.md")]
mod files {}

#[doc = include_str!("../../docs/gpu.md")]
mod gpu {}

#[doc = include_str!("../../docs/indexing.md")]
mod indexing {}

#[doc = include_str!("../../docs/joins.md")]
mod joins {}

#[doc = include_str!("../../docs/recipes.md")]
mod recipes {}

#[doc = include_str!("../../docs/zarr.md")]
mod zarr {}
