//! From a map of row-major positions to a map for each coordinate, and from those to offsets.
//!
//! With the radices `[4, 6]`, the positions `7 + 6i + 2j` for `i < 3, j < 3` have the coordinates
//! `1 + i` and `1 + 2j`. Each stride is guessed from the first step that it takes, and the guess is
//! right if no coordinate can leave its range. Where one can, these are tried in turn:
//!
//! 1. splitting a digit that runs on from one coordinate into the next;
//! 2. cutting its range where that happens unevenly, as for `flat[1:]`;
//! 3. listing the coordinates of what is looked up, or of every position.

use std::sync::Arc;

use super::{Bundle, DigitSet, Flow, Visit, members};
use crate::layout::{Digit, Dims, Lookup, Map, Table, Term, join_digits};

/// A range of positions needs two cuts for each radix.
const MOST_CUTS: usize = 32;
/// From this many positions on, cutting a row of its own costs less than listing it.
const LONG_ROW: usize = 256;

/// The lengths of the coordinates, outermost first, and how far each moves the position.
struct Radices<'a> {
    lens: &'a [usize],
    weights: Dims<isize>,
}

/// A digit that leaves a coordinate's range, and the value before which to cut it.
struct Overrun {
    digit: usize,
    at: usize,
}

impl<'a> Radices<'a> {
    fn new(lens: &'a [usize]) -> Self {
        let mut weights = Dims::from_elem(1, lens.len());
        for radix in (1..lens.len()).rev() {
            weights[radix - 1] = weights[radix] * lens[radix] as isize;
        }
        Self { lens, weights }
    }

    /// The outermost coordinate is out of range if the position is.
    fn coordinates(&self, mut position: isize) -> Dims<isize> {
        let split = |&weight: &isize| {
            let coordinate = if weight == 1 { position } else { position.div_euclid(weight) };
            position -= coordinate * weight;
            coordinate
        };
        self.weights.iter().map(split).collect()
    }

    /// How each coordinate changes from `origin`, which has the coordinates `from`, by a stride.
    fn step(&self, origin: isize, from: &[isize], stride: isize) -> Dims<isize> {
        let mut step = Dims::from_elem(0, from.len());
        let is_unit = |&radix: &usize| {
            self.weights[radix] == stride.abs()
                && (0..self.lens[radix] as isize).contains(&(from[radix] + stride.signum()))
        };
        if let Some(radix) = (0..from.len()).find(is_unit) {
            step[radix] = stride.signum();
        } else if stride != 0 {
            let to = self.coordinates(origin + stride);
            (0..from.len()).for_each(|radix| step[radix] = to[radix] - from[radix]);
        }
        step
    }

    /// Splits the digits that run on evenly from one coordinate into the next.
    fn split(&self, bundle: &mut Bundle) -> Result<(), Overrun> {
        let origin = origin_of(bundle.subject());
        let (from, mut digit) = (self.coordinates(origin), bundle.digits().len());
        while digit > 0 {
            let Digit { len, stride } = bundle.subject().digits[digit - 1];
            let step = self.step(origin, &from, stride);
            let overrun = |radix: usize| {
                let last = from[radix].saturating_add(step[radix].saturating_mul(len as isize - 1));
                let room = match last {
                    ..0 => from[radix],
                    _ if last >= self.lens[radix] as isize => {
                        self.lens[radix] as isize - 1 - from[radix]
                    }
                    _ => return None,
                };
                Some((room.checked_div(step[radix].abs())?.max(0) as usize + 1, radix))
            };
            let Some((run, radix)) = (0..from.len()).filter_map(overrun).min() else {
                digit -= 1;
                continue;
            };
            let comes_round =
                self.coordinates(origin + run as isize * stride)[radix] == from[radix];
            match (comes_round && run > 1, len % run) {
                (true, 0) => bundle.iter_mut().for_each(|map| map.split(digit - 1, run)),
                (true, rest) => return Err(Overrun { digit: digit - 1, at: len - rest }),
                (false, _) => return Err(Overrun { digit: digit - 1, at: run }),
            }
        }
        Ok(())
    }

    /// Puts the guessed coordinates in the place of the positions, and returns those.
    fn guess(&self, bundle: &mut Bundle) -> Option<Map> {
        let positions = bundle.subject();
        let radix_of = |term: &Term| {
            let divides = |&radix: &usize| term.scale % self.weights[radix] == 0;
            (0..self.lens.len()).filter(|&radix| self.lens[radix] > 1).find(divides)
        };
        let radices: Dims<usize> = positions.terms.iter().map(radix_of).collect::<Option<_>>()?;
        let (positions, first) = (bundle.0.pop()?, bundle.len());
        let origin = origin_of(&positions);
        let from = self.coordinates(origin);
        let constant =
            |&offset: &isize| Map::weighted_sum(&positions.digits, offset, [].into_iter());
        bundle.0.extend(from.iter().map(constant));
        let coordinates = &mut bundle[first..];
        for (digit, own) in positions.digits.iter().enumerate().filter(|(_, own)| own.len > 1) {
            for (map, step) in coordinates.iter_mut().zip(self.step(origin, &from, own.stride)) {
                map.digits[digit].stride = step;
            }
        }
        for (term, radix) in positions.terms.iter().zip(radices) {
            let term = Term { scale: term.scale / self.weights[radix], ..term.clone() };
            coordinates[radix].offset -= term.bounds().0;
            coordinates[radix].terms.push(term);
        }
        Some(positions)
    }

    fn hold(&self, coordinates: &[Map]) -> bool {
        let holds = |(map, &len): (&Map, &usize)| {
            map.bounds().is_some_and(|(low, high)| low >= 0 && high < len as isize)
        };
        coordinates.iter().zip(self.lens).all(holds)
    }

    /// Puts the coordinates in the place of the positions, if strides describe them.
    fn try_strides(&self, bundle: &mut Bundle) -> Result<bool, Overrun> {
        self.split(bundle)?;
        let first = bundle.len() - 1;
        let Some(positions) = self.guess(bundle) else { return Ok(false) };
        let hold = self.hold(&bundle[first..]);
        if !hold {
            bundle.0.truncate(first);
            bundle.0.push(positions);
        }
        Ok(hold)
    }

    fn by_boxes(&self, mut bundle: Bundle, cuts: &mut usize, visit: Visit<'_>) -> Flow {
        bundle.drop_units();
        join_digits(&mut bundle);
        let overrun = match self.try_strides(&mut bundle) {
            Ok(true) => return visit(&mut bundle),
            Ok(false) => None,
            Err(overrun) => Some(overrun),
        };
        let positions = bundle.subject();
        if !positions.terms.is_empty() {
            return self.by_tables(&mut bundle.clone(), positions.looked_up_digits(), visit);
        }
        let varying = positions.varying_digits();
        let outer = members(varying).max_by_key(|&digit| positions.digits[digit].stride.abs());
        if let Some(Overrun { digit, at }) = overrun
            && let Some(left) = cuts.checked_sub(1)
        {
            *cuts = left;
            return [0..at, at..bundle.digits()[digit].len].into_iter().try_for_each(|values| {
                bundle.narrowed(digit, values, |half| self.by_boxes(half.clone(), cuts, visit))
            });
        }
        match outer.filter(|&outer| bundle.count(varying ^ 1 << outer) >= LONG_ROW) {
            Some(outer) => (0..bundle.digits()[outer].len).try_for_each(|at| {
                bundle.narrowed(outer, at..at + 1, |row| row.unravel(self.lens, visit))
            }),
            None => self.by_tables(&mut bundle, varying, visit),
        }
    }

    /// Lists the coordinates at each position of some digits, among them all that are looked up.
    fn by_tables(&self, bundle: &mut Bundle, digits: DigitSet, visit: Visit<'_>) -> Flow {
        bundle.in_batches(digits, &mut |batch| {
            let mut listed = batch.clone();
            let mut rest = listed.0.pop().expect("a bundle has a map");
            let (values, start) = (rest.take_values(digits)?, rest.offset);
            rest.offset += values[0];
            // This map gives the number of each point, and so follows the digits as they are split.
            let (mut numbers, mut weight) = (Map::weighted_sum(&rest.digits, 0, [].into_iter()), 1);
            for digit in members(digits).rev() {
                numbers.digits[digit].stride = weight;
                weight *= numbers.digits[digit].len as isize;
            }
            let first = listed.len();
            listed.0.extend([numbers, rest]);
            listed.drop_units();
            if self.split(&mut listed).is_ok() && self.guess(&mut listed).is_some() {
                let numbers = listed.0.remove(first);
                let mut left: Vec<isize> = values.iter().map(|value| start + value).collect();
                for (map, &weight) in listed[first..].iter_mut().zip(&self.weights) {
                    let own: Vec<isize> = left.iter().map(|at| at.div_euclid(weight)).collect();
                    left.iter_mut().zip(&own).for_each(|(at, own)| *at -= own * weight);
                    if own.iter().any(|&coordinate| coordinate != own[0]) {
                        let mut table = Table::with_capacity(own.len())?;
                        table.extend(own.iter().map(|coordinate| (coordinate - own[0]) as i64))?;
                        let strides = numbers.digits.iter().map(|digit| digit.stride).collect();
                        let lookup = Lookup::Table(Arc::new(table));
                        map.terms.push(Term { lookup, scale: 1, start: 0, strides });
                    }
                }
                if self.hold(&listed[first..]) {
                    return visit(&mut listed);
                }
            }
            let all = batch.subject().varying_digits();
            assert!(all & !digits != 0, "positions lie inside the radices");
            if batch.count(all & !digits) < LONG_ROW || values.len() == 1 {
                return self.by_tables(batch, all, visit);
            }
            let outer = members(digits).find(|&digit| batch.digits()[digit].len > 1);
            let outer = outer.expect("there are several points");
            (0..batch.digits()[outer].len).try_for_each(|at| {
                batch.narrowed(outer, at..at + 1, |row| row.unravel(self.lens, visit))
            })
        })
    }
}

/// The position at which every digit is zero and every lookup adds the least that it can.
fn origin_of(positions: &Map) -> isize {
    positions.offset + positions.terms.iter().map(|term| term.bounds().0).sum::<isize>()
}

impl Bundle {
    /// Visits pieces in which the last map, of positions in a mixed radix, has given way to a map
    /// for each coordinate. Even the [bounds](Map::bounds) of those lie within the radices.
    #[inline]
    pub fn unravel(&mut self, radices: &[usize], visit: Visit<'_>) -> Flow {
        if radices.len() == 1 { visit(self) } else { self.unravel_many(radices, visit) }
    }

    fn unravel_many(&self, radices: &[usize], visit: Visit<'_>) -> Flow {
        let mut own = Self(Vec::with_capacity(self.len() + radices.len()));
        own.0.extend_from_slice(self);
        own.drop_units();
        if radices.is_empty() {
            own.0.pop();
            return visit(&mut own);
        }
        let radices = Radices::new(radices);
        match radices.try_strides(&mut own) {
            Ok(true) => visit(&mut own),
            _ => radices.by_boxes(own, &mut { MOST_CUTS }, visit),
        }
    }
}

impl Map {
    /// This map's offsets where its digits have the values that `coordinates` give, over the
    /// `digits` of those.
    #[inline]
    pub fn at_coordinates(&self, digits: &[Digit], coordinates: &[Self]) -> Self {
        let strides = self.digits.iter().map(|digit| digit.stride);
        let mut map = Self::weighted_sum(digits, self.offset, coordinates.iter().zip(strides));
        for term in &self.terms {
            let strides = term.strides.iter().copied();
            let mut index = Self::weighted_sum(digits, term.start, coordinates.iter().zip(strides));
            let (mut lookup, scale) = (term.lookup.clone(), term.scale);
            let (start, strides) = if index.terms.is_empty() {
                (index.offset, index.digits.iter().map(|digit| digit.stride).collect())
            } else {
                let len = index.bounds().expect("coordinates have bounds").1 as usize + 1;
                let strides = index.trim(0..0);
                index.drop_units();
                lookup = Lookup::Stacked(Arc::new([index, Self::of_lookup(lookup, len)]));
                (0, strides)
            };
            map.terms.push(Term { lookup, scale, start, strides });
        }
        map
    }
}
