//! What each thread does in a tile, as the table that `tiles.cu` reads.
//!
//! The tile's elements are simply listed. In the source's order they fall into aligned chunks,
//! which are loaded whole, gaps and all. In the destination's order they fall into aligned vectors,
//! and singles where a row starts or ends inside one. That takes up to a millisecond, so tables are
//! kept.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use super::banks::{self, LINE, WARP};
use super::{SOURCE, TARGET};
use crate::cuda::THREADS;
use crate::cuda::runtime::lock;
use crate::layout::Copies;

/// Of a thread's 128 registers, these may hold slots and the next tile.
const REGISTERS: usize = 84;
/// What a kernel may declare without asking.
const SHARED_BYTES: usize = 48 << 10;
/// A table takes about 50 KB on each side.
const MOST_KEPT: usize = 128;

/// All that a table depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Geometry {
    /// The tile's sides in the destination's order, each with its stride in every linear offset.
    pub digits: Vec<(usize, Vec<isize>)>,
    /// Where the linear offsets of the destination, the source and the factors end.
    pub offsets: [usize; 3],
    pub widths: [usize; 2],
    /// Every tile starts `skews` bytes past a multiple of `pitches`.
    pub skews: [isize; 2],
    pub pitches: [usize; 2],
    /// The elements that a tile has room for. Kernels are compiled for this, not for the sides.
    pub budget: usize,
}

pub(crate) struct Slots {
    /// The bytes of a load, and the elements of a store.
    pub chunk: usize,
    pub lanes: usize,
    /// The loads, vector stores and single stores of a tile, and the most that a thread has.
    pub counts: [usize; 3],
    pub per_thread: [usize; 3],
    /// The elements of a vector may have different factors.
    pub factors_vary: bool,
    /// The table's numbers need 64 bits.
    pub wide: bool,
    /// The mean degree of the bank conflicts in a read of shared memory. One means none.
    pub conflicts: f64,
    pub table: Vec<i64>,
    pub copies: Copies,
}

impl Slots {
    /// `None` if a thread would have more slots than registers.
    pub(super) fn of(geometry: &Geometry) -> Option<Arc<Self>> {
        type Kept = HashMap<Geometry, Option<Arc<Slots>>>;
        static KEPT: LazyLock<Mutex<Kept>> = LazyLock::new(Mutex::default);
        if let Some(slots) = lock(&KEPT).get(geometry) {
            return slots.clone();
        }
        let slots = Tile::new(geometry).slots().map(Arc::new);
        let mut kept = lock(&KEPT);
        if let Some(any) = kept.keys().next().filter(|_| kept.len() >= MOST_KEPT).cloned() {
            kept.remove(&any);
        }
        kept.insert(geometry.clone(), slots.clone());
        slots
    }
}

/// Elements are numbered in the destination's order.
struct Tile<'g> {
    geometry: &'g Geometry,
    len: usize,
    /// For each linear offset, how far each element is from the tile's origin.
    deltas: Vec<Vec<isize>>,
}

/// The chunks of a tile.
struct Loads {
    chunk: usize,
    /// An element of each.
    firsts: Vec<usize>,
    /// Where each element would be if the chunks lay one after another.
    places: Vec<usize>,
}

/// The first element of each store.
struct Stores {
    lanes: usize,
    vectors: Vec<usize>,
    singles: Vec<usize>,
}

impl<'g> Tile<'g> {
    fn new(geometry: &'g Geometry) -> Self {
        let deltas = |offset: usize| {
            geometry.digits.iter().fold(vec![0], |outer, (side, strides)| {
                let line = |at| (0..*side as isize).map(move |k| at + k * strides[offset]);
                outer.into_iter().flat_map(line).collect()
            })
        };
        let deltas: Vec<Vec<isize>> = (0..geometry.offsets[2]).map(deltas).collect();
        Self { geometry, len: deltas[0].len(), deltas }
    }

    /// The linear offsets of the destination (0), the source (1) or the factors (2).
    fn offsets(&self, group: usize) -> &[Vec<isize>] {
        let ends = self.geometry.offsets;
        &self.deltas[group.checked_sub(1).map_or(0, |before| ends[before])..ends[group]]
    }

    /// An element's offset from an aligned address.
    fn offset(&self, side: usize, element: usize) -> isize {
        self.geometry.skews[side] + self.offsets(side)[0][element]
    }

    /// Only then is the distance between two elements known here.
    fn share_lookups(&self, side: usize, a: usize, b: usize) -> bool {
        self.offsets(side)[1..].iter().all(|offset| offset[a] == offset[b])
    }

    /// The widest chunks that are not mostly gaps.
    fn loads(&self) -> Loads {
        let (width, mut chunk) = (self.geometry.widths[SOURCE], self.geometry.pitches[SOURCE]);
        let mut order: Vec<usize> = (0..self.len).collect();
        for offset in self.offsets(SOURCE) {
            order.sort_by_key(|&element| offset[element]);
        }
        loop {
            let (mut firsts, mut places) = (Vec::new(), vec![0; self.len]);
            let number = |element| self.offset(SOURCE, element).div_euclid(chunk as isize);
            for group in
                order.chunk_by(|&a, &b| number(a) == number(b) && self.share_lookups(SOURCE, a, b))
            {
                for &element in group {
                    let within = self.offset(SOURCE, element).rem_euclid(chunk as isize);
                    places[element] = firsts.len() * chunk + within as usize;
                }
                firsts.push(group[0]);
            }
            if chunk == width || 2 * firsts.len() * chunk <= 5 * self.len * width {
                return Loads { chunk, firsts, places };
            }
            chunk /= 2;
        }
    }

    /// The widest vectors that leave few singles.
    fn stores(&self) -> Stores {
        let width = self.geometry.widths[TARGET];
        let mut lanes = self.geometry.pitches[TARGET] / width;
        loop {
            let (mut vectors, mut singles, mut first) = (Vec::new(), Vec::new(), 0);
            while first < self.len {
                let start = self.offset(TARGET, first);
                let follows = |lane: usize| {
                    self.offset(TARGET, first + lane) == start + (lane * width) as isize
                        && self.share_lookups(TARGET, first, first + lane)
                };
                let aligned = start % (lanes * width) as isize == 0;
                if aligned && first + lanes <= self.len && (1..lanes).all(follows) {
                    vectors.push(first);
                    first += lanes;
                } else {
                    singles.push(first);
                    first += 1;
                }
            }
            if 4 * singles.len() <= self.len {
                return Stores { lanes, vectors, singles };
            }
            lanes /= 2;
        }
    }

    fn slots(&self) -> Option<Slots> {
        let Geometry { widths, budget, .. } = *self.geometry;
        let (loads, mut stores) = (self.loads(), self.stores());
        let (chunk, lanes) = (loads.chunk, stores.lanes);
        let counts = [loads.firsts.len(), stores.vectors.len(), stores.singles.len()];
        let per_thread = [
            counts[0].max(budget * widths[SOURCE] / chunk).div_ceil(THREADS),
            budget.div_ceil(lanes * THREADS),
            if counts[2] == 0 { 0 } else { counts[2].div_ceil(THREADS).next_power_of_two() },
        ];
        let far = |delta: &isize| delta.unsigned_abs() >= 1 << 30;
        let wide = self.deltas.iter().flatten().any(far);
        let [target, source] =
            [TARGET, SOURCE].map(|side| self.offsets(side).len() << u32::from(wide));
        let registers = [source + 1 + chunk.div_ceil(4), target + lanes.div_ceil(2), target + 1];
        let registers: usize =
            registers.iter().zip(per_thread).map(|(each, count)| each * count).sum();
        let shared_bytes = per_thread[0] * THREADS * chunk;
        if registers > REGISTERS || shared_bytes > SHARED_BYTES {
            return None;
        }

        // A warp writes whole cache lines, and takes those whose elements are close in the source:
        // there they share words of shared memory, or lie in different banks.
        let line = (LINE / (lanes * widths[TARGET])).min(WARP);
        let mut lines: Vec<&[usize]> = stores.vectors.chunks(line).collect();
        lines.sort_by_key(|vectors| (vectors.len() < line, loads.places[vectors[0]]));
        stores.vectors = lines.concat();

        let together = (LINE / widths[SOURCE]).min(WARP);
        let mut reads = Vec::new();
        for (firsts, lanes) in [(&stores.vectors, lanes), (&stores.singles, 1)] {
            for threads in firsts.chunks(together) {
                let read =
                    |lane: usize| threads.iter().map(|first| loads.places[first + lane]).collect();
                reads.extend((0..lanes).map(read));
            }
        }
        let placement = banks::place(shared_bytes, chunk, widths[SOURCE], &reads);
        let differ = |offset: &Vec<isize>| {
            stores
                .vectors
                .iter()
                .any(|&first| offset[first..first + lanes].iter().any(|&at| at != offset[first]))
        };
        let mut slots = Slots {
            chunk,
            lanes,
            counts,
            per_thread,
            factors_vary: self.offsets(2).iter().any(differ),
            wide,
            conflicts: placement.conflicts,
            table: Vec::new(),
            copies: Copies::default(),
        };
        slots.table = self.table(&slots, &loads, &stores, |place| placement.moved(place) as isize);
        Some(slots)
    }

    /// Rows of a number for each thread, in the order that the kernel reads them.
    fn table(
        &self,
        slots: &Slots,
        loads: &Loads,
        stores: &Stores,
        shared: impl Fn(usize) -> isize,
    ) -> Vec<i64> {
        let mut table = Vec::new();
        let mut row = |turn: usize, number: &dyn Fn(usize) -> Option<isize>| {
            let slots = turn * THREADS..(turn + 1) * THREADS;
            table.extend(slots.map(|slot| number(slot).unwrap_or(0) as i64));
        };
        for turn in 0..slots.per_thread[0] {
            for (index, offset) in self.offsets(SOURCE).iter().enumerate() {
                let back =
                    |first: usize| if index == 0 { loads.places[first] % loads.chunk } else { 0 };
                row(turn, &|slot| {
                    loads.firsts.get(slot).map(|&first| offset[first] - back(first) as isize)
                });
            }
            row(turn, &|slot| Some(shared(slot * loads.chunk)));
        }
        let kinds = [(&stores.vectors, stores.lanes), (&stores.singles, 1)];
        for ((firsts, lanes), &turns) in kinds.into_iter().zip(&slots.per_thread[1..]) {
            for turn in 0..turns {
                for offset in self.offsets(TARGET) {
                    row(turn, &|slot| Some(offset[*firsts.get(slot)?]));
                }
                for pair in (0..lanes).step_by(2) {
                    let at = |first: usize, lane: usize| {
                        shared(loads.places[first + lane.min(lanes - 1)])
                    };
                    row(turn, &|slot| {
                        firsts.get(slot).map(|&first| at(first, pair) | at(first, pair + 1) << 16)
                    });
                }
                for lane in 0..if slots.factors_vary { lanes } else { 1 } {
                    for offset in self.offsets(2) {
                        row(turn, &|slot| Some(offset[firsts.get(slot)? + lane]));
                    }
                }
            }
        }
        table
    }
}
