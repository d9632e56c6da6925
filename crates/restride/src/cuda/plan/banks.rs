//! Where a tile's chunks go in shared memory, so that a warp's reads fall in different banks.
//!
//! Chunks move only within their line of 32 banks, and words only within their chunk, so writing
//! them never conflicts. Each chunk in turn takes the free place where its words meet the fewest
//! that are read together with them. This finds a conflict-free swizzle for a matrix, and needs no
//! new rule for any other tile.

pub(super) const WARP: usize = 32;
/// The bytes of a cache line, and of one word in each bank.
pub(super) const LINE: usize = 128;
const BANK: usize = 4;

pub(super) struct Placement {
    /// The bytes that move together: a chunk, or a bank's word if that is more.
    unit: usize,
    /// Where each unit's first byte goes.
    starts: Vec<usize>,
    /// The mean degree of the bank conflicts in a read. One means none.
    pub conflicts: f64,
}

impl Placement {
    pub fn moved(&self, place: usize) -> usize {
        self.starts[place / self.unit] ^ (place % self.unit)
    }
}

/// Places `bytes` of chunks. Each of `reads` lists where the elements lie, of `width` bytes, that
/// the hardware tries to serve in one turn.
pub(super) fn place(bytes: usize, chunk: usize, width: usize, reads: &[Vec<usize>]) -> Placement {
    let (unit, word) = (chunk.max(BANK), width.max(BANK));
    let words_a_unit = unit / word;
    // For each unit, the reads that touch it, and at which of its words. Threads that read one word
    // share it.
    let mut uses = vec![Vec::new(); bytes / unit];
    for (read, places) in reads.iter().enumerate() {
        for place in places {
            let (own, touch) = (&mut uses[place / unit], (read, place % unit / word));
            if !own.contains(&touch) {
                own.push(touch);
            }
        }
    }
    let mut words_in_bank = vec![[0u8; LINE / BANK]; reads.len()];
    let mut starts = Vec::with_capacity(uses.len());
    for (line, uses) in uses.chunks(LINE / unit).enumerate() {
        // Where in the line a unit's first word can go.
        let mut free: Vec<usize> = (0..LINE / word).collect();
        for uses in uses {
            let met = |&start: &usize| {
                let others = uses.iter().map(|&(read, word)| words_in_bank[read][start ^ word]);
                (others.map(usize::from).sum::<usize>(), start % words_a_unit)
            };
            let start =
                free.iter().copied().min_by_key(met).expect("a line has room for its units");
            free.retain(|other| other / words_a_unit != start / words_a_unit);
            uses.iter().for_each(|&(read, word)| words_in_bank[read][start ^ word] += 1);
            starts.push(line * LINE + start * word);
        }
    }
    let conflicts =
        words_in_bank.iter().map(|banks| f64::from(banks.iter().copied().fold(0, u8::max)));
    Placement { unit, starts, conflicts: conflicts.sum::<f64>() / reads.len() as f64 }
}
