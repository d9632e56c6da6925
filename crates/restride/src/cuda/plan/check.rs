//! What the validator leaves to the CPU's bounds checks. Kernels have none, so it is shown here
//! that every position in a lookup lies inside it.

use crate::layout::{Lookup, Map};

/// The positions that a lookup has a value for.
fn len_of(lookup: &Lookup) -> usize {
    match lookup {
        Lookup::Table(table) => table.len(),
        Lookup::Mask(mask) => mask.count(),
        Lookup::Nested(map) => map.size(),
        Lookup::Stacked(maps) => maps[0].size(),
    }
}

/// Whether all of a map's offsets are positions below `len`.
pub(super) fn lies_below(map: &Map, len: usize) -> bool {
    map.bounds().is_some_and(|(low, high)| low >= 0 && (high as usize) < len)
}

pub(super) fn stays_in_lookups(map: &Map) -> bool {
    map.terms.iter().all(|term| {
        let mut positions =
            Map { offset: term.start, digits: map.digits.clone(), terms: Vec::new() };
        positions.digits.iter_mut().zip(&term.strides).for_each(|(digit, &by)| digit.stride = by);
        lies_below(&positions, len_of(&term.lookup))
            && match &term.lookup {
                Lookup::Table(_) | Lookup::Mask(_) => true,
                Lookup::Nested(map) => stays_in_lookups(map),
                Lookup::Stacked(maps) => {
                    lies_below(&maps[0], maps[1].size()) && maps.iter().all(stays_in_lookups)
                }
            }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DType;
    use crate::cuda::samples::packed;

    #[test]
    fn a_position_outside_a_table_is_found() {
        let chain = packed(DType::U8, &[9]).take([4, 0, 7], 0).unwrap();
        let mut map = chain.layout.map().clone();
        assert!(stays_in_lookups(&map));
        for start in [-1, 1] {
            map.terms[0].start = start;
            assert!(!stays_in_lookups(&map));
        }
    }
}
