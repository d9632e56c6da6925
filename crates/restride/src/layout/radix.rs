//! Helpers for mixed-radix FFTs: splitting a length into stages, and the reordering they need.
//!
//! ```
//! use restride::radix;
//!
//! let radices = radix::stages(6, &[2, 3, 4, 5])?;
//! assert_eq!(radices, [3, 2]);
//! assert_eq!(radix::digit_reversal(&radices)?, [0, 2, 4, 1, 3, 5]);
//! # Ok::<(), restride::Error>(())
//! ```

use std::collections::HashSet;

use crate::{Error, Result, buffer};

/// The table that digit reversal gathers by: NumPy's `arange(n).reshape(radices).T.ravel()`,
/// where `n` is the product of the radices.
///
/// Radices that are all 2 give bit reversal, and the reversed list gives the inverse table. A view
/// reverses digits without any table; this one is for code that does its own gathering.
///
/// ```
/// assert_eq!(restride::radix::digit_reversal(&[2, 3])?, [0, 3, 1, 4, 2, 5]);
/// # Ok::<(), restride::Error>(())
/// ```
///
/// # Errors
///
/// If a radix is below 2, or the table is too large to address or to allocate.
pub fn digit_reversal(radices: &[usize]) -> Result<Vec<usize>> {
    check(radices)?;
    let bytes = radices
        .iter()
        .try_fold(size_of::<usize>(), |bytes, &radix| bytes.checked_mul(radix))
        .filter(|&bytes| isize::try_from(bytes).is_ok())
        .ok_or_else(|| Error::Overflow { shape: radices.to_vec() })?;
    let len = bytes / size_of::<usize>();
    let mut table = buffer::reserve(len)?;

    // Each radix adds a slower digit, which repeats the table so far at multiples of its stride.
    table.push(0);
    let mut stride = len;
    for &radix in radices {
        stride /= radix;
        let period = table.len();
        for earlier in 0..period * (radix - 1) {
            table.push(table[earlier] + stride);
        }
    }
    Ok(table)
}

/// Splits `len` into factors taken from `radices`, largest first. A radix may be used any number
/// of times, and a length of 1 has no stages.
///
/// Each stage is the largest radix that leaves a length which can itself be split, so a split is
/// found whenever there is one. At worst, each radix is tried once on each divisor of `len`.
///
/// ```
/// use restride::radix::stages;
///
/// assert_eq!(stages(360, &[2, 3, 4, 5, 7, 8])?, [8, 5, 3, 3]);
/// assert_eq!(stages(16, &[4, 8])?, [4, 4]);
/// assert!(stages(11, &[2, 3, 4, 5, 7, 8]).is_err());
/// # Ok::<(), restride::Error>(())
/// ```
///
/// # Errors
///
/// If a radix is below 2, or `len` is not a product of the radices.
pub fn stages(len: usize, radices: &[usize]) -> Result<Vec<usize>> {
    check(radices)?;
    let mut divisors: Vec<_> = radices.iter().copied().filter(|&r| len.is_multiple_of(r)).collect();
    divisors.sort_unstable();
    divisors.dedup();

    // Every radix divides 0 and leaves 0, so it has to be a dead end from the start.
    let mut dead_ends = HashSet::from([0]);
    let mut stages = split(len, &divisors, &mut dead_ends).ok_or_else(|| {
        let reason = format_args!("it is not a product of the radices {radices:?}");
        Error::invalid(format_args!("length {len}"), reason)
    })?;
    stages.reverse();
    Ok(stages)
}

/// The stages of `len`, smallest first, from `radices` in ascending order.
///
/// A length that fails is a dead end whichever radices are on offer: had a larger one been able to
/// split it, the search would already have succeeded by taking that radix earlier.
fn split(len: usize, radices: &[usize], dead_ends: &mut HashSet<usize>) -> Option<Vec<usize>> {
    if len == 1 {
        return Some(Vec::new());
    }
    if dead_ends.contains(&len) {
        return None;
    }
    let fitting = &radices[..radices.partition_point(|&radix| radix <= len)];
    for (at, &radix) in fitting.iter().enumerate().rev() {
        if len.is_multiple_of(radix)
            && let Some(mut stages) = split(len / radix, &fitting[..=at], dead_ends)
        {
            stages.push(radix);
            return Some(stages);
        }
    }
    dead_ends.insert(len);
    None
}

fn check(radices: &[usize]) -> Result<()> {
    match radices.iter().find(|&&radix| radix < 2) {
        Some(radix) => Err(Error::invalid(format_args!("radix {radix}"), "it must be at least 2")),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_tables() {
        assert_eq!(digit_reversal(&[]).unwrap(), [0]);
        assert_eq!(digit_reversal(&[3, 2]).unwrap(), [0, 2, 4, 1, 3, 5]);
        assert_eq!(digit_reversal(&[2, 3, 2]).unwrap(), [0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11]);
    }

    #[test]
    fn twos_reverse_bits() {
        let expected = Vec::from_iter((0..=u8::MAX).map(|at| usize::from(at.reverse_bits())));
        assert_eq!(digit_reversal(&[2; 8]), Ok(expected));
    }

    #[test]
    fn reversed_radices_give_the_inverse() {
        let there = digit_reversal(&[8, 5, 3, 3]).unwrap();
        let back = digit_reversal(&[3, 3, 5, 8]).unwrap();
        assert!(there.iter().map(|&at| back[at]).eq(0..360));
    }

    #[test]
    fn huge_tables_are_errors() {
        for radices in [vec![2; 64], vec![usize::MAX / size_of::<usize>()]] {
            assert_eq!(digit_reversal(&radices), Err(Error::Overflow { shape: radices }));
        }
        #[cfg(all(target_pointer_width = "64", not(miri)))]
        assert_eq!(digit_reversal(&[2; 59]), Err(Error::OutOfMemory { bytes: 1 << 62 }));
    }

    #[test]
    fn radices_below_two_are_errors() {
        for radix in [0, 1] {
            let error = Err(Error::invalid(format!("radix {radix}"), "it must be at least 2"));
            assert_eq!(digit_reversal(&[2, radix]), error);
            assert_eq!(stages(4, &[2, radix]), error);
        }
    }

    /// The greatest of all the splits, in dictionary order.
    fn exhaustive(len: usize, radices: &[usize]) -> Option<Vec<usize>> {
        if len <= 1 {
            return (len == 1).then(Vec::new);
        }
        let firsts = radices.iter().filter(|&&radix| len.is_multiple_of(radix));
        firsts.filter_map(|&r| Some([vec![r], exhaustive(len / r, radices)?].concat())).max()
    }

    #[test]
    fn stages_match_an_exhaustive_search() {
        let sets: [&[usize]; 5] =
            [&[], &[4, 8], &[2, 3, 4, 5, 7, 8], &[9, 4, 12, 6, 8, 6], &[6, 10, 15, 4, 18]];
        for radices in sets {
            for len in 0..1500 {
                let expected = exhaustive(len, radices);
                assert_eq!(stages(len, radices).ok(), expected, "{len} over {radices:?}");
            }
        }
    }

    #[test]
    #[cfg(target_pointer_width = "64")]
    fn a_hopeless_length_with_many_divisors_is_refused_quickly() {
        let len = 1009 * (1 << 20) * 3usize.pow(8) * 5usize.pow(4) * 7usize.pow(3);
        assert!(stages(len, &Vec::from_iter(2..1009)).is_err());
    }
}
