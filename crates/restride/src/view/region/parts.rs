//! Forms of a chain whose windows have regions with long runs.

use super::Chain;
use crate::Result;
use crate::layout::{Map, into_boxes};

impl Chain {
    /// The shape, of this chain's size, whose axes follow the source. It splits an axis that moves
    /// through the source by more than one stride, and merges neighbours that move as one.
    ///
    /// After a [`reshape`](Self::reshape) to it, a window can be compact in the source even if the
    /// last step had hidden the source's axes.
    ///
    /// ```
    /// use restride::{Chain, DType, Order};
    ///
    /// let chain = Chain::new(DType::U8, [4, 5, 6], Order::C)?.permute([2, 0, 1])?.reshape([-1])?;
    /// assert_eq!(chain.natural_shape(), [6, 20]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    #[doc(hidden)]
    pub fn natural_shape(&self) -> Vec<usize> {
        if self.size() == 0 {
            return vec![0];
        }
        let mut map = self.layout.map().clone();
        map.merge();
        map.digits.iter().map(|digit| digit.len).collect()
    }

    /// Chains whose elements, one chain after the other, are this one's in row-major order.
    ///
    /// A roll of the first axis, or a range such as `a.T.flat[1:]`, has no
    /// [`natural_shape`](Self::natural_shape) that shows the source's axes, but it has a few parts
    /// that do. Most chains have one part.
    #[doc(hidden)]
    pub fn parts(&self) -> Result<Vec<Self>> {
        let mut boxes = into_boxes(vec![Map::line(0, 1, self.size()), self.layout.map().clone()]);
        boxes.iter_mut().for_each(|maps| maps[0].merge());
        let consecutive = |positions: &Map| {
            positions.terms.is_empty() && positions.digits.iter().all(|digit| digit.stride == 1)
        };
        if self.size() == 0 || !boxes.iter().all(|maps| consecutive(&maps[0])) {
            return Ok(vec![self.clone()]);
        }
        boxes.sort_by_key(|maps| maps[0].offset);
        let part = |mut maps: Vec<Map>| {
            let start = maps[0].offset as usize;
            let mut part = self.clone().flat(start..start + maps[0].size())?;
            part.layout.set_map(maps.remove(1));
            Ok(part)
        };
        boxes.into_iter().map(part).collect()
    }
}
