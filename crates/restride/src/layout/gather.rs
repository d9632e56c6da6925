//! The steps that choose positions freely: tables and masks.
//!
//! An index is itself a [`Layout`], whose offsets are positions on the axis that it indexes. So it
//! broadcasts like any other, and indexing is the composition of two maps.

use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use super::{Digit, Dims, Layout, Lookup, Map, Mask, Order, Progression, Table, Term};
use super::{broadcast_shapes, checked_size};
use crate::{Error, Result};

impl Layout {
    /// An index of the given shape, from a table of valid positions.
    pub fn of_table(table: Arc<Table>, shape: &[usize]) -> Self {
        let mut index = Self::new(shape, Map::of_table(table, shape));
        index.has_strided_picks = index.map.digits.len() > 1;
        index.repeats.unless_distinct(index.map.clone());
        index
    }

    /// An index of a mask's set positions.
    pub fn of_mask(mask: Arc<Mask>) -> Self {
        let count = mask.count();
        let map = match count {
            0 => Map::default(),
            _ if count == mask.len() => Map::line(0, 1, count),
            _ if !mask.is_resident() && count == mask.select(count - 1) - mask.select(0) + 1 => {
                Map::line(mask.select(0) as isize, 1, count)
            }
            _ => Map::of_lookup(Lookup::Mask(mask), count),
        };
        Self::new(&[count], map)
    }

    /// An index of evenly spaced positions.
    pub fn of_progression(Progression { start, step, len }: Progression) -> Self {
        let map = if len > 0 { Map::line(start as isize, step, len) } else { Map::default() };
        Self::new(&[len], map)
    }

    /// Indexes the axes from `first` on, point by point. They give way to the shape that the
    /// indices broadcast to.
    pub fn gather(&mut self, first: usize, indices: &[Self]) -> Result<()> {
        let shapes = || indices.iter().map(Self::shape);
        let points = broadcast_shapes(shapes())
            .ok_or_else(|| Error::IndexShapes { shapes: shapes().map(<[_]>::to_vec).collect() })?;
        let count = checked_size(&points, 1)?;
        let axes = first..first + indices.len();
        self.has_strided_picks |= indices.iter().any(|index| index.has_strided_picks);

        // Indices that vary on different axes cross, and repeat a point only if one of them does.
        if indices.iter().try_fold(1usize, |all, index| all.checked_mul(index.size()))
            == Some(count)
        {
            indices.iter().for_each(|index| self.repeats.inherit(&index.repeats));
        } else {
            let mut picked = Self::packed(&self.shape[axes.clone()], 1, Order::C)?;
            picked.substitute(0..indices.len(), &points, indices, 0)?;
            self.repeats.unless_distinct(picked.map);
        }
        if let ([index], Some(digit), 1..) = (indices, self.only_digit_of(first), count) {
            self.splice(axes, &points);
            checked_size(&self.shape, 1)?;
            self.map.replace(digit, &index.map);
            return Ok(());
        }
        self.substitute(axes.clone(), &points, indices, self.rank() - axes.end)
    }

    /// The digit that an axis is, if every axis is a plain stride and this one has several positions.
    fn only_digit_of(&self, axis: usize) -> Option<usize> {
        let long = |axes: Range<usize>| self.shape[axes].iter().copied().filter(|&len| len != 1);
        let lens = self.map.digits.iter().map(|digit| digit.len);
        let is_plain = self.map.terms.is_empty() && lens.eq(long(0..self.rank()));
        (is_plain && *self.shape.get(axis)? > 1).then(|| long(0..axis).count())
    }

    /// Indexes one axis by an index of this layout's rank, which broadcasts with the other axes.
    pub fn gather_along(&mut self, axis: usize, index: &Self) -> Result<()> {
        let mut others = self.shape.clone();
        others[axis] = 1;
        let mut shape = broadcast_shapes([&others, index.shape()].into_iter())
            .filter(|_| index.rank() == self.rank())
            .ok_or_else(|| Error::IndexShapes {
                shapes: vec![others.to_vec(), index.shape.to_vec()],
            })?;
        let points = shape[axis];
        shape[axis] = self.shape[axis];
        self.broadcast(&shape)?;
        let mut picked = Self::packed(&shape, 1, Order::C)?;
        for layout in [&mut picked, &mut *self] {
            layout.substitute(axis..axis + 1, &[points], std::slice::from_ref(index), 0)?;
        }
        self.repeats.unless_distinct(picked.map);
        self.has_strided_picks |= index.has_strided_picks;
        Ok(())
    }

    /// Replaces `axes` by axes of the lengths `points`. The position on each old axis comes from an
    /// index that, with `trailing` unit axes appended, broadcasts to the new shape.
    fn substitute(
        &mut self,
        axes: Range<usize>,
        points: &[usize],
        indices: &[Self],
        trailing: usize,
    ) -> Result<()> {
        let mut rest = Self::new(&self.shape, std::mem::take(&mut self.map));
        self.splice(axes.clone(), points);
        let size = checked_size(&self.shape, 1)?;
        if size == 0 {
            return Ok(());
        }
        self.map = Map::line(0, 0, size);
        if let Some((mut positions, tangle)) = rest.untangle(axes.clone()) {
            positions.substitute(axes.clone(), points, indices, trailing)?;
            self.map.add(positions.map.through(tangle)?);
        }
        for (axis, index) in axes.clone().zip(indices) {
            let mut offsets =
                Self::new(index.shape(), index.map.clone().through(rest.detach(axis))?);
            offsets.shape.extend(repeat_n(1, trailing));
            offsets.broadcast(&self.shape)?;
            self.map.add(offsets.map);
        }
        rest.splice(axes, &Dims::from_elem(1, points.len()));
        rest.broadcast(&self.shape)?;
        self.map.add(rest.map);
        Ok(())
    }

    /// Takes out the lookups that tie one of `axes` to some other axis. Returns them as one map,
    /// after a layout of the positions in it.
    fn untangle(&mut self, axes: Range<usize>) -> Option<(Self, Map)> {
        let weights = self.boundaries(axes);
        self.map.cut(&weights);
        let ends: Dims<usize> = weights.iter().map(|&weight| self.map.digit_at(weight)).collect();
        let tangled = |term: &mut Term| {
            let mut spans = ends.windows(2).map(|ends| ends[0]..ends[1]);
            spans.any(|span| term.varies_on(span.clone()) && term.varies_outside(span))
        };
        let terms: Vec<Term> = self.map.terms.extract_if(.., tangled).collect();
        if terms.is_empty() {
            return None;
        }
        let (tangle, strides) = self.map.nest(0..0, 0..0, terms);
        let digits = self.map.digits.iter().zip(strides).map(|(d, stride)| Digit { stride, ..*d });
        let positions = Map { digits: digits.collect(), ..Map::default() };
        Some((Self::new(&self.shape, positions), tangle))
    }

    /// Takes out what an untangled axis adds to the offsets, and leaves it one position long.
    fn detach(&mut self, axis: usize) -> Map {
        let digits = self.map.digits_of(self.place(axis));
        let terms = self.map.terms.extract_if(.., |term| term.varies_on(digits.clone())).collect();
        let (own, _) = self.map.nest(digits.clone(), digits.clone(), terms);
        digits.rev().for_each(|digit| self.map.remove(digit));
        self.shape[axis] = 1;
        own
    }
}

impl Map {
    /// A table's entries, with a stride for each of its last axes that needs no more.
    fn of_table(table: Arc<Table>, shape: &[usize]) -> Self {
        /// Shorter rows are read about as fast from the table.
        const SHORTEST_ROW: usize = 4;
        let Some((&len, outer)) = shape.split_last().filter(|(len, _)| **len >= SHORTEST_ROW)
        else {
            return table.into_map();
        };
        let Some((starts, step)) = table.row_starts(len) else { return table.into_map() };
        let mut map = Self::of_table(Arc::new(starts), outer);
        map.insert(map.digits.len(), len);
        map.digits.last_mut().expect("it has just been inserted").stride = step;
        map
    }

    /// Replaces a digit of a map without lookups by the digits of an index, which gives its values.
    fn replace(&mut self, digit: usize, index: &Self) {
        let stride = self.digits.remove(digit).stride;
        let after = self.digits.len() - digit;
        self.offset += index.offset * stride;
        let scaled = |own: &Digit| Digit { stride: own.stride * stride, ..*own };
        self.digits.insert_many(digit, index.digits.iter().map(scaled));
        self.terms.extend(index.terms.iter().filter(|_| stride != 0).map(|term| {
            let strides = repeat_n(0, digit).chain(term.strides.iter().copied());
            let strides = strides.chain(repeat_n(0, after)).collect();
            Term { lookup: term.lookup.clone(), scale: term.scale * stride, strides, ..*term }
        }));
    }

    /// The offsets of `then` at the positions that this map gives.
    fn through(mut self, then: Self) -> Result<Self> {
        if then.terms.is_empty() && then.digits.len() <= 1 {
            self.scale(then.digits.first().map_or(0, |digit| digit.stride));
            self.offset += then.offset;
            return Ok(self);
        }
        let digits = self.digits.iter().map(|digit| Digit { stride: 0, ..*digit }).collect();
        let (lookup, start, strides) = if self.terms.is_empty() {
            let strides = self.digits.iter().map(|digit| digit.stride).collect();
            (Lookup::Nested(Arc::new(then)), self.offset, strides)
        } else {
            let strides = self.trim(0..0);
            // Tables fold into one, as long as that takes no more memory than one of them does.
            // Those on a device are composed there, as they are read.
            let folds = self.size() <= self.longest_table().max(then.longest_table());
            let lookup = if folds && !self.is_resident() && !then.is_resident() {
                Lookup::Table(Arc::new(Table::of_offsets(&self, |at| then.at(at as usize))?))
            } else {
                Lookup::Stacked(Arc::new([self, then]))
            };
            (lookup, 0, strides)
        };
        let mut map =
            Self { offset: 0, digits, terms: vec![Term { lookup, scale: 1, start, strides }] };
        map.drop_units();
        Ok(map)
    }

    fn longest_table(&self) -> usize {
        let len =
            |term: &Term| if let Lookup::Table(table) = &term.lookup { table.len() } else { 0 };
        self.terms.iter().map(len).max().unwrap_or(0)
    }
}
