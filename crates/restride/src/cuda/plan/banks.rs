//! Where a tile's chunks go in shared memory, so that a warp's reads fall in different banks.
//!
//! Chunks move only within their line of 32 banks, so writing them never conflicts. Each in turn takes
//! the free place where it meets the fewest words that are read together with it. For a matrix this
//! arrives at the usual XOR swizzle, and it needs no new rule for any other tile.

pub(super) const WARP: usize = 32;
/// The bytes of a cache line, and of one word in each bank.
pub(super) const LINE: usize = 128;
const BANK: usize = 4;

pub(super) struct Placement {
    /// The bytes that move together: a chunk, or a bank's word if that is more.
    unit: usize,
    units: Vec<usize>,
    /// The mean number of turns that a read takes.
    pub turns: f64,
}

impl Placement {
    pub fn moved(&self, place: usize) -> usize {
        self.units[place / self.unit] * self.unit + place % self.unit
    }
}

/// Places `bytes` of chunks. Each of `reads` lists where the elements lie, of `width` bytes, that
/// the hardware tries to serve in one turn.
pub(super) fn place(bytes: usize, chunk: usize, width: usize, reads: &[Vec<usize>]) -> Placement {
    let (unit, word) = (chunk.max(BANK), width.max(BANK));
    let (units_a_line, words_a_unit) = (LINE / unit, unit / word);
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
    let mut units = Vec::with_capacity(uses.len());
    for (line, uses) in uses.chunks(units_a_line).enumerate() {
        let mut free: Vec<usize> = (0..units_a_line).collect();
        for uses in uses {
            let met = |at: usize| {
                let others =
                    uses.iter().map(|&(read, word)| words_in_bank[read][at * words_a_unit + word]);
                others.map(usize::from).sum::<usize>()
            };
            let best = (0..free.len()).min_by_key(|&choice| met(free[choice]));
            let at = free.remove(best.expect("a line has a place for each of its units"));
            uses.iter()
                .for_each(|&(read, word)| words_in_bank[read][at * words_a_unit + word] += 1);
            units.push(line * units_a_line + at);
        }
    }
    let turns = words_in_bank.iter().map(|banks| f64::from(banks.iter().copied().fold(0, u8::max)));
    Placement { unit, units, turns: turns.sum::<f64>() / reads.len() as f64 }
}
