//! What restride's other crates share with this one, so that each rule has one home.
//!
//! This is no part of the API. Like every item that the docs hide, it may change in any release.

pub use crate::buffer::advise_huge_pages;
pub use crate::element::Rule;
pub use crate::index::pattern::{Outline, outline};
pub use crate::index::{Item, keywords};
pub use crate::integer::axis_in;
pub use crate::join::{Computed, HostBytes, Operand, Parts, Piece};
pub use crate::once::{get_or_make, get_or_try_make};
pub use crate::step::{Adjoint, Argument, Call, Names, Selection, Share};
pub use crate::step::{axis_named, check_names, common_names};
pub use crate::view::ElementStep;
pub use crate::view::steps::slices_between;
/// DLPack's description of a tensor.
pub mod dlpack {
    pub use crate::dlpack::{DataType, HOST_DEVICES, Tensor};
}

use crate::{Chain, DType, Error, Integer, MAX_RANK, Result};

/// The axes that a list names in an array of this rank. None may be named twice.
pub fn axes_in<Axes: FromIterator<usize>>(
    axes: impl IntoIterator<Item: Integer>,
    rank: usize,
) -> Result<Axes> {
    let mut named = [false; MAX_RANK];
    let check = |axis| {
        let axis = axis_in(axis, rank)?;
        match std::mem::replace(&mut named[axis], true) {
            true => Err(Error::RepeatedAxis { axis }),
            false => Ok(axis),
        }
    };
    axes.into_iter().map(check).collect()
}

/// Checks that two shapes are the same.
#[inline]
pub fn check_shape(expected: &[usize], found: &[usize]) -> Result<()> {
    // Unlike `==`, this calls no `memcmp`, which shows in a tiny copy.
    if expected.iter().eq(found) {
        return Ok(());
    }
    Err(Error::ShapeMismatch { expected: expected.to_vec(), found: found.to_vec() })
}

/// Checks that two element types are the same.
#[inline]
pub fn check_dtype(expected: DType, found: DType) -> Result<()> {
    if found == expected { Ok(()) } else { Err(Error::TypeMismatch { expected, found }) }
}

/// Checks that elements of this type make an index array or a mask.
#[inline]
pub fn check_index_type(dtype: DType) -> Result<()> {
    if dtype.is_integer() || dtype == DType::BOOL {
        Ok(())
    } else {
        Err(Error::IndexType { dtype })
    }
}

/// Checks that a destination has a place for each element, as writing in any order needs.
#[inline]
pub fn check_distinct(destination: &Chain) -> Result<()> {
    let reason = "its indices repeat a position";
    if destination.is_distinct() { Ok(()) } else { Err(Error::ReadOnly { reason }) }
}

/// Checks that a chain's steps leave it a destination.
#[inline]
pub fn check_writable(chain: &Chain) -> Result<()> {
    if !chain.ops.is_empty() {
        Err(Error::ReadOnly { reason: "it has a cast or other element work" })
    } else if chain.layout.overlaps() {
        Err(Error::ReadOnly { reason: "its elements may overlap, as in a broadcast" })
    } else {
        Ok(())
    }
}

/// Checks that a destination can take one value at each position, as overlapping windows cannot.
#[inline]
pub fn check_assignable(destination: &Chain) -> Result<()> {
    let reason = "its windows overlap, so it can only be added to";
    if destination.layout.has_overlapping_windows() {
        Err(Error::ReadOnly { reason })
    } else {
        Ok(())
    }
}

/// Checks that a chain stays inside a source of `len` bytes.
#[inline]
pub fn check_bounds(chain: &Chain, len: usize) -> Result<()> {
    chain.layout.validate(chain.source.size(), len)
}

/// The greatest common divisor.
pub fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// For each axis, the most positions between two of its edges, or 1 if it may be cut anywhere.
pub fn longest_runs(edges: &[Option<Vec<usize>>], shape: &[usize]) -> impl Iterator<Item = usize> {
    let longest = |(edges, &len): (&Option<Vec<usize>>, &usize)| {
        let ends = [&[0], edges.as_deref()?, &[len]].concat();
        ends.windows(2).map(|pair| pair[1] - pair[0]).max()
    };
    edges.iter().zip(shape).map(move |axis| longest(axis).unwrap_or(1))
}
