//! Maps as the types of `address.cu`. Each function appends a value's words and returns its type.

use std::iter;

use super::{Word, position_width};
use crate::layout::{Entries, Lookup, Map};

/// Kernels have room for a power of two of digits, and for this many at least, so that most ranks
/// share one.
const FEWEST_DIGITS: usize = 4;

pub(super) struct Writer<'w> {
    pub words: &'w mut Vec<Word>,
    /// The bits of an `Index`.
    pub bits: u32,
}

impl Writer<'_> {
    /// The words of a `Walk` over maps that share their digits, and its room for digits.
    pub fn walk(&self, maps: &[Map], step: impl Fn(usize) -> usize) -> (Vec<u64>, usize) {
        let digits = &maps[0].digits;
        // Kernels step along the innermost digit themselves, so it is listed even if it stands
        // still.
        let listed = |&digit: &usize| digit + 1 == digits.len() || step(digit) < digits[digit].len;
        let listed: Vec<usize> = (0..digits.len()).rev().filter(listed).collect();
        let starts = |map: &'_ Map| {
            Vec::from_iter(iter::once(map.offset).chain(map.terms.iter().map(|term| term.start)))
        };
        let mut words = vec![listed.len() as u64];
        words.extend(maps.iter().flat_map(starts).map(|start| start as u64));
        let offsets = words.len() - 1;
        for &digit in &listed {
            let (len, step) = (digits[digit].len as u64, step(digit) as u64);
            let count = len.div_ceil(step);
            let (magic, shift) = magic(count, self.bits);
            words.extend([count, magic, shift, step, len - step]);
            words.extend(
                maps.iter().flat_map(|map| map.strides_of(digit)).map(|stride| stride as u64),
            );
        }
        let room = listed.len().next_power_of_two().max(FEWEST_DIGITS);
        words.resize(1 + offsets + room * (5 + offsets), 0);
        (words, room)
    }

    /// `given` is the number of a term whose value the kernel supplies.
    pub fn address(&mut self, map: &Map, given: Option<usize>) -> String {
        let mut name = String::new();
        for (index, term) in map.terms.iter().enumerate().rev() {
            self.words.push(Word::Value(term.scale as u64));
            let lookup =
                if given == Some(index) { self.empty("Given") } else { self.lookup(&term.lookup) };
            name += &format!("Term<{lookup}, ");
        }
        name + &self.empty("Strided") + &">".repeat(map.terms.len())
    }

    fn empty(&mut self, name: &str) -> String {
        self.words.push(Word::Value(0));
        name.to_owned()
    }

    fn lookup(&mut self, lookup: &Lookup) -> String {
        let (entries, width, wrap) = match lookup {
            Lookup::Table(table) => {
                let (width, wrap) = match table.entries() {
                    Entries::Narrow(_) => (4, 0),
                    Entries::Wide(_) => (8, 0),
                    Entries::Remote(remote) => (remote.width, remote.wrap),
                };
                (Word::Table(table.clone()), width, wrap)
            }
            Lookup::Mask(mask) => (Word::Positions(mask.clone()), position_width(mask.len()), 0),
            Lookup::Nested(map) => return self.nested(map),
            Lookup::Stacked(maps) => {
                return format!("Stacked<{}, {}>", self.nested(&maps[0]), self.nested(&maps[1]));
            }
        };
        self.words.extend([entries, Word::Value(wrap as u64)]);
        format!("Table<i{}>", 8 * width)
    }

    fn nested(&mut self, map: &Map) -> String {
        let (words, room) = self.walk(std::slice::from_ref(map), |_| 1);
        self.words.extend(words.into_iter().map(Word::Value));
        format!("Nested<{room}, {}>", self.address(map, None))
    }
}

/// The `magic` and `shift` for which `(high_product(n, magic) + n) >> shift` is `n / divisor`, for
/// every `n` that leaves the top one of `bits` clear. This is Granlund and Montgomery's rounded-up
/// reciprocal, without its leading one.
fn magic(divisor: u64, bits: u32) -> (u64, u64) {
    let shift = divisor.next_power_of_two().ilog2();
    let excess = (1u128 << shift) - u128::from(divisor);
    (((excess << bits) / u128::from(divisor) + 1) as u64, shift.into())
}

#[cfg(test)]
mod tests {
    use super::magic;

    #[test]
    fn magic_numbers_divide_up_to_the_top_bit() {
        for bits in [32, 64] {
            let top = (1u64 << (bits - 1)) - 1;
            let near_powers = (1..bits - 1)
                .flat_map(|power| [-1, 0, 1].map(|by| (1u64 << power).wrapping_add_signed(by)));
            for divisor in (1..1000).chain(near_powers).chain([top / 3, top]) {
                let (magic, shift) = magic(divisor, bits);
                let last = top / divisor * divisor;
                for n in [0, divisor - 1, divisor, last - 1, last, top] {
                    let high = ((u128::from(n) * u128::from(magic)) >> bits) as u64;
                    assert!(u128::from(magic) >> bits == 0 && high + n <= 2 * top + 1);
                    assert_eq!((high + n) >> shift, n / divisor, "{n} / {divisor} in {bits} bits");
                }
            }
        }
    }
}
