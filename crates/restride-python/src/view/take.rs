//! Selecting on one axis: `take` and `take_along_axis`.

use pyo3::exceptions::{PyIndexError, PyNotImplementedError, PyTypeError};
use pyo3::prelude::*;
use restride::{DType, Step};

use super::{Axis, View};
use crate::key::Item;
use crate::{args, call, dtype};

#[pymethods]
impl View {
    /// Select positions along an axis, or among all elements if there is none.
    ///
    /// `mode` says what becomes of a position that is out of range: "raise", "wrap" or "clip".
    /// With `out`, the elements are copied there at once, and `out` is returned.
    ///
    /// >>> rs.view(np.arange(6).reshape(3, 2)).take([2, 0], axis=0).copy()
    /// array([[4, 5],
    ///        [0, 1]])
    #[pyo3(signature = (indices, axis = None, out = None, mode = "raise"))]
    fn take<'py>(
        &self,
        indices: &Bound<'py, PyAny>,
        axis: Option<Axis>,
        out: Option<Bound<'py, PyAny>>,
        mode: &str,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, axis) = (indices.py(), self.axis_if(axis)?);
        let mut item = Item::of_positions(indices).map_err(|error| {
            if !error.is_instance_of::<PyIndexError>(py) {
                return error;
            }
            PyTypeError::new_err("take needs indices that are integers of up to 64 bits")
        })?;
        if mode != "raise" {
            if matches!(&item, Item::Array(array) if array.ordinal().is_some()) {
                let message = format!("indices on a GPU need the mode 'raise', not '{mode}'");
                return Err(PyNotImplementedError::new_err(message));
            }
            let len = match axis {
                Some(axis) => self.any.shape()[args::axis(axis, self.any.rank())?],
                None => self.any.size(),
            };
            item = Item::of(&call!(py, "restride._convert", "in_range", indices, len, mode)?)?;
        }
        // To `take`, bools are the positions 0 and 1.
        if let (Item::Array(bools), Some(DType::BOOL)) = (&item, item.dtype()) {
            item = Item::Array(Box::new(bools.cast(&dtype::named(py, "uint8", 1)?)?));
        }
        let view = self.step(py, Step::Take { index: item.to_index(py, self)?, axis })?;
        match out {
            Some(out) => view.copy_to_out(out),
            None => Ok(Bound::new(py, view)?.into_any()),
        }
    }

    /// Select along an axis by an array of the same rank, which holds its own positions for each
    /// line along that axis.
    ///
    /// >>> a = np.array([[3, 1, 2], [9, 8, 7]])
    /// >>> rs.view(a).take_along_axis(a.argsort(1), 1).copy()
    /// array([[1, 2, 3],
    ///        [7, 8, 9]])
    #[pyo3(signature = (indices, axis = Some(Axis::At(-1))), text_signature = "($self, indices, axis=-1)")]
    fn take_along_axis(&self, indices: &Bound<'_, PyAny>, axis: Option<Axis>) -> PyResult<Self> {
        let item = Item::of_positions(indices)?;
        if item.dtype() == Some(DType::BOOL) {
            return Err(PyIndexError::new_err("take_along_axis needs integer indices, not bools"));
        }
        let index = item.to_index(indices.py(), self)?;
        self.step(indices.py(), Step::TakeAlongAxis { index, axis: self.axis_if(axis)? })
    }
}
