//! Gathers that need no table of offsets, since an index table lists their elements in order.

use std::sync::Arc;

use super::nest::Nest;
use super::tile::Tile;
use crate::layout::{Digit, Lookup, Map, Table};

/// Run `j` of a row lies `scale` times its entry of the table beyond where the strides put it.
#[derive(Clone, Debug)]
pub(crate) struct Picks {
    table: Arc<Table>,
    pub scale: isize,
    /// Whether the digits along have strides as well.
    pub has_strides: bool,
    /// So many runs in a row have the same offset from those strides.
    pub alike: usize,
    /// The number of each tile's first entry.
    pub first: Map,
}

impl Picks {
    /// Takes the lookup out of the source, if it is the only one along and a row reads consecutive
    /// entries of it. `first` then gives the entry of every position.
    pub(super) fn take_from(nest: &mut Nest, tile: &Tile, run_bytes: usize) -> Option<Self> {
        let along = &tile.along.digits;
        let terms = nest.src.terms.iter().enumerate();
        let mut varying = terms.filter(|(_, term)| along.iter().any(|&it| term.strides[it] != 0));
        let (Some((number, term)), None) = (varying.next(), varying.next()) else { return None };
        let Lookup::Table(table) = &term.lookup else { return None };
        let in_order = |at: usize| term.strides[along[at]] == nest.size_of(&along[..at]) as isize;
        let fits = matches!(run_bytes, 1 | 2 | 4 | 8 | 16)
            && tile.run.split.count == 1
            && table.narrow().is_some()
            && (0..along.len()).all(in_order)
            && tile.across.digits.iter().all(|&digit| term.strides[digit] == 0);
        let table = fits.then(|| table.clone())?;

        let term = nest.src.terms.remove(number);
        let digits = nest.src.digits.iter().zip(term.strides);
        let digits = digits.map(|(digit, stride)| Digit { stride, ..*digit }).collect();
        let unstrided =
            along.iter().take_while(|&&digit| nest.src.digits[digit].stride == 0).count();
        Some(Self {
            table,
            scale: term.scale,
            has_strides: unstrided < along.len(),
            alike: nest.size_of(&along[..unstrided]),
            first: Map { offset: term.start, digits, terms: Vec::new() },
        })
    }

    #[inline]
    pub fn entries(&self) -> &[i32] {
        self.table.narrow().expect("only such a table is taken")
    }
}
