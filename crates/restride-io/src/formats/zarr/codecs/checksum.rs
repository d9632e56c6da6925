//! Checksums of 32 bits, which stand before or after the bytes that they cover.
//!
//! Those of `zarrs` copy the chunk, and its Fletcher-32 leaves out the last byte of an odd number.

use std::io;
use std::ops::Range;

use serde_json::Value;

use super::{identified, invalid};

#[derive(Clone, Copy, Debug)]
pub(in crate::formats::zarr) struct Checksum {
    algorithm: Algorithm,
    at_start: bool,
}

#[derive(Clone, Copy, Debug)]
enum Algorithm {
    Adler32,
    Crc32,
    Crc32c,
    Fletcher32,
    Lookup3 { seed: u32 },
}

impl Checksum {
    pub const BYTES: usize = 4;

    pub fn of(codec: &Value) -> Option<Self> {
        let (id, given) = identified(codec);
        let (algorithm, default) = match id {
            "adler32" => (Algorithm::Adler32, "start"),
            "crc32" => (Algorithm::Crc32, "start"),
            "crc32c" => (Algorithm::Crc32c, "end"),
            "fletcher32" => (Algorithm::Fletcher32, "end"),
            "jenkins_lookup3" if given["prefix"].is_null() => {
                let seed = given.get("initval").map_or(Some(0), Value::as_u64)?;
                (Algorithm::Lookup3 { seed: seed.try_into().ok()? }, "end")
            }
            _ => return None,
        };
        let location = given["location"].as_str().unwrap_or(default);
        let at_start = location == "start";
        (at_start || location == "end").then_some(Self { algorithm, at_start })
    }

    /// Where the bytes lie that the checksum covers, if it is right.
    pub fn verify(self, encoded: &[u8]) -> io::Result<Range<usize>> {
        let len = encoded.len().checked_sub(Self::BYTES);
        let len = len.ok_or_else(|| invalid("it is too short for a checksum"))?;
        let (start, stored) = if self.at_start { (Self::BYTES, 0) } else { (0, len) };
        if encoded[stored..][..Self::BYTES] != self.compute(&encoded[start..][..len]) {
            return Err(invalid("its checksum does not match"));
        }
        Ok(start..start + len)
    }

    pub fn add_to(self, bytes: &mut Vec<u8>) {
        let (at, checksum) = (if self.at_start { 0 } else { bytes.len() }, self.compute(bytes));
        bytes.reserve_exact(Self::BYTES);
        bytes.splice(at..at, checksum);
    }

    fn compute(self, bytes: &[u8]) -> [u8; Self::BYTES] {
        let checksum = match self.algorithm {
            Algorithm::Adler32 => simd_adler32::adler32(&bytes),
            Algorithm::Crc32 => crc32fast::hash(bytes),
            Algorithm::Crc32c => crc32c::crc32c(bytes),
            Algorithm::Fletcher32 => fletcher32(bytes),
            Algorithm::Lookup3 { seed } => lookup3(bytes, seed),
        };
        checksum.to_le_bytes()
    }
}

/// HDF5's variant. Its words are big-endian, and a sum is 0 only while every word has been.
fn fletcher32(bytes: &[u8]) -> u32 {
    // The sums of a block this long stay below 2^48.
    const BLOCK: usize = 1 << 16;
    let reduced = |sum: u64| sum.checked_sub(1).map_or(0, |less| less % 0xffff + 1);
    let (mut low, mut high) = (0, 0);
    for block in bytes.chunks(BLOCK) {
        let (pairs, odd) = block.as_chunks();
        for pair in pairs.iter().copied().chain(odd.first().map(|&last| [last, 0])) {
            low += u64::from(u16::from_be_bytes(pair));
            high += low;
        }
        (low, high) = (reduced(low), reduced(high));
    }
    (high << 16 | low) as u32
}

/// Bob Jenkins' `hashlittle`. Its three words change roles after each step of mixing.
fn lookup3(bytes: &[u8], seed: u32) -> u32 {
    let mut words = [0xdead_beef_u32.wrapping_add(bytes.len() as u32).wrapping_add(seed); 3];
    let mut blocks = bytes.chunks(12).peekable();
    while let Some(block) = blocks.next() {
        let mut padded = [0; 12];
        padded[..block.len()].copy_from_slice(block);
        for (word, &added) in words.iter_mut().zip(padded.as_chunks().0) {
            *word = word.wrapping_add(u32::from_le_bytes(added));
        }
        if blocks.peek().is_none() {
            for bits in [14, 11, 25, 16, 4, 14, 24] {
                let [a, b, c] = words;
                words = [b, (c ^ b).wrapping_sub(b.rotate_left(bits)), a];
            }
            return words[1];
        }
        for bits in [4, 6, 8, 16, 19, 4] {
            let [a, b, c] = words;
            words = [b, c.wrapping_add(b), a.wrapping_sub(c) ^ c.rotate_left(bits)];
        }
    }
    words[2]
}
