//! The shuffles that close up narrow units with gaps between them, for a stepped transposition.

use super::lanes::{LANE, NO_PICK};

/// The most lanes of the source that one lane of units is made from.
const MOST_WINDOWS: usize = 4;

/// How to make a lane of adjacent units from a few windows of the source.
#[derive(Clone, Debug)]
pub(crate) struct Packer {
    pub width: usize,
    /// The bytes from one unit to the next.
    pub apart: usize,
    /// The bytes from the first of a lane's units to the end of the last.
    pub reach: usize,
    pub picks: [[u8; LANE]; MOST_WINDOWS],
}

impl Packer {
    /// There is none for wider units, or longer gaps. Those move one by one as fast as memory delivers them.
    pub fn new(width: usize, apart: usize) -> Option<Self> {
        if width > 2 || !(width + 1..=MOST_WINDOWS * width).contains(&apart) {
            return None;
        }
        let reach = (LANE / width - 1) * apart + width;
        let mut packer = Self { width, apart, reach, picks: [[NO_PICK; LANE]; MOST_WINDOWS] };
        for (unit, byte) in (0..LANE / width).flat_map(|unit| (0..width).map(move |b| (unit, b))) {
            let at = unit * apart + byte;
            packer.picks[at / LANE][unit * width + byte] = (at - packer.window(at / LANE)) as u8;
        }
        Some(packer)
    }

    /// Where a window starts. The last is pulled back to end with the last unit.
    #[inline(always)]
    pub fn window(&self, index: usize) -> usize {
        (index * LANE).min(self.reach - LANE)
    }
}
