//! The pages that have Rust examples, as doc tests. `tests/python/test_manual.py` runs the other
//! examples, and checks that no page is missing here.

#![cfg(doctest)]

#[doc = include_str!("../../README.md")]
mod readme {}

#[doc = include_str!("../../docs/gpu.md")]
mod gpu {}

#[doc = include_str!("../../docs/rust.md")]
mod rust {}
