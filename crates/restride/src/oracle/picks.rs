//! The model's one tool: arrays of positions, written out in full.

/// An array of row-major positions in another array.
#[derive(Clone)]
pub struct Picks {
    pub shape: Vec<usize>,
    pub positions: Vec<usize>,
}

impl Picks {
    pub fn one(position: usize) -> Self {
        Self { shape: Vec::new(), positions: vec![position] }
    }

    pub fn line(positions: impl IntoIterator<Item = usize>) -> Self {
        let positions: Vec<usize> = positions.into_iter().collect();
        Self { shape: vec![positions.len()], positions }
    }

    /// For each axis of `shape`, the positions along it from the first element.
    pub fn axes(shape: &[usize]) -> Vec<Self> {
        let axis = |axis| Self::line(0..shape[axis]).times(size(&shape[axis + 1..]));
        (0..shape.len()).map(axis).collect()
    }

    pub fn times(mut self, stride: usize) -> Self {
        self.positions.iter_mut().for_each(|position| *position *= stride);
        self
    }

    /// Every sum of one position from each part, as from `np.add.outer`.
    pub fn cross(parts: &[Self]) -> Self {
        let mut sums = vec![0];
        for part in parts {
            let mut longer = Vec::with_capacity(sums.len() * part.positions.len());
            for sum in sums {
                longer.extend(part.positions.iter().map(|position| sum + position));
            }
            sums = longer;
        }
        Self { shape: crossed_shape(parts), positions: sums }
    }

    /// The sums point by point, if the parts broadcast together.
    pub fn pair(parts: &[Self]) -> Option<Self> {
        let rank = parts.iter().map(|part| part.shape.len()).max().unwrap_or(0);
        let mut shape = vec![1; rank];
        for part in parts {
            for (common, &len) in shape.iter_mut().rev().zip(part.shape.iter().rev()) {
                *common = if *common == 1 { len } else { *common };
            }
        }
        let mut positions = vec![0; size(&shape)];
        for part in parts {
            let spread = Self::cross(&Self::broadcast(&part.shape, &shape)?);
            for (sum, at) in positions.iter_mut().zip(spread.positions) {
                *sum += part.positions[at];
            }
        }
        Some(Self { shape, positions })
    }

    /// The parts that repeat an array of shape `from` to fill shape `to`, if they can.
    pub fn broadcast(from: &[usize], to: &[usize]) -> Option<Vec<Self>> {
        let padded = [&vec![1; to.len().checked_sub(from.len())?], from].concat();
        let stretch = |(axis, &len): (Self, &usize)| match axis.positions.len() {
            1 => Some(Self::line(vec![0; len])),
            own => (own == len).then_some(axis),
        };
        Self::axes(&padded).into_iter().zip(to).map(stretch).collect()
    }
}

pub fn crossed_shape(parts: &[Picks]) -> Vec<usize> {
    parts.iter().flat_map(|part| part.shape.clone()).collect()
}

pub fn size(shape: &[usize]) -> usize {
    shape.iter().product()
}
