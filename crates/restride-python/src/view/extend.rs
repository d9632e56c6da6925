//! The steps that make a view larger, and `split`.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyTuple};
use restride::internal::slices_between;
use restride::{Constant, Index, Pad, Step};

use super::{Axis, View};
use crate::args::{self, Ints, items};
use crate::error::OrRaise;
use crate::{call, dtype};

type Object<'py> = Bound<'py, PyAny>;

fn width(object: &Object<'_>) -> Option<usize> {
    object.cast_exact::<PyInt>().ok()?.extract().ok()
}

fn pair(object: &Object<'_>) -> Option<[usize; 2]> {
    match object.cast::<PyTuple>() {
        Ok(tuple) if tuple.len() == 2 => {
            let side = |index| width(&*tuple.get_borrowed_item(index).ok()?);
            Some([side(0)?, side(1)?])
        }
        _ => items(object, width)?.try_into().ok(),
    }
}

/// A pair for each axis, or one for all. The usual forms are read here, and the others by NumPy.
fn widths(given: &Object<'_>, view: &View) -> PyResult<Vec<[usize; 2]>> {
    let for_all = width(given).map(|width| [width; 2]).or_else(|| pair(given));
    match for_all.map(|pair| vec![pair]).or_else(|| items(given, pair)) {
        Some(pairs) => Ok(pairs),
        None => {
            call!(given.py(), "restride._convert", "pad_widths", given, view.clone_ref(given.py()))?
                .extract()
        }
    }
}

impl View {
    /// Pads each side of each axis in turn, so that corners get the later axis's value as in NumPy.
    fn pad_sides(&self, widths: &[[usize; 2]], values: &Object<'_>) -> PyResult<Self> {
        let (py, rank) = (values.py(), self.any.rank());
        // This refuses widths that do not suit the view.
        self.step(py, Step::Pad { widths: widths.to_vec(), mode: Pad::ZERO })?;
        let values: Vec<[Object<'_>; 2]> =
            call!(py, "restride._convert", "pairs", values, rank)?.extract()?;
        let mut view = self.clone_ref(py);
        for (axis, (given, values)) in widths.iter().cycle().zip(values).enumerate() {
            for side in (0..2).filter(|&side| given[side] > 0) {
                let mut widths = vec![[0; 2]; rank];
                widths[axis][side] = given[side];
                let mode = Pad::Constant(dtype::constant(&values[side], self.descr(py))?);
                view = view.step(py, Step::Pad { widths, mode })?;
            }
        }
        Ok(view)
    }
}

#[pymethods]
impl View {
    /// Add margins, as `np.pad` does. They may be wider than the view. The result is read-only.
    ///
    /// `mode` is "constant", "edge", "reflect", "symmetric" or "wrap".
    ///
    /// >>> rs.view(np.array([1, 2, 3])).pad((2, 1), "reflect").copy()
    /// array([3, 2, 1, 2, 3, 2])
    #[pyo3(
        signature = (pad_width, mode = "constant", *, constant_values = None),
        text_signature = "($self, pad_width, mode='constant', *, constant_values=0)"
    )]
    fn pad(
        &self,
        pad_width: &Object<'_>,
        mode: &str,
        constant_values: Option<&Object<'_>>,
    ) -> PyResult<Self> {
        let (py, widths) = (pad_width.py(), widths(pad_width, self)?);
        let mode = match (mode.parse().or_raise()?, constant_values) {
            (Pad::Constant(_), None) if !self.any.dtype().is_opaque() => {
                Pad::Constant(Constant::ZERO)
            }
            (Pad::Constant(_), None) => Pad::Constant(dtype::constant(
                &call!(py, "restride._convert", "zero", self.descr(py))?,
                self.descr(py),
            )?),
            (Pad::Constant(_), Some(values)) => {
                if !dtype::is_number(values) && call!(py, "numpy", "ndim", values)?.ne(0)? {
                    return self.pad_sides(&widths, values);
                }
                Pad::Constant(dtype::constant(values, self.descr(py))?)
            }
            (mode, None) => mode,
            (mode, Some(_)) => {
                return Err(PyValueError::new_err(format!(
                    "the mode '{mode}' takes no constant_values"
                )));
            }
        };
        self.step(py, Step::Pad { widths, mode })
    }

    /// Lay the view so many times end to end along each of its last axes, as `np.tile` does.
    ///
    /// >>> rs.view(np.array([1, 2])).tile((2, 2)).copy()
    /// array([[1, 2, 1, 2],
    ///        [1, 2, 1, 2]])
    fn tile(&self, py: Python<'_>, reps: Ints) -> PyResult<Self> {
        self.step(py, Step::Tile(reps.lengths("a count")?))
    }

    /// Repeat each position of an axis, or each element, by one count or by a count of its own.
    ///
    /// >>> rs.view(np.array([1, 2])).repeat(2).copy()
    /// array([1, 1, 2, 2])
    #[pyo3(signature = (repeats, axis = None))]
    fn repeat(&self, repeats: &Object<'_>, axis: Option<Axis>) -> PyResult<Self> {
        let counts = match width(repeats) {
            Some(count) => vec![count],
            None => call!(repeats.py(), "restride._convert", "counts", repeats)?.extract()?,
        };
        self.step(repeats.py(), Step::Repeat { counts, axis: self.axis_if(axis)? })
    }

    /// Return a list of views: so many of one length along an axis, or those between some positions.
    ///
    /// >>> [part.tolist() for part in rs.view(np.arange(5)).split([1, 3])]
    /// [[0], [1, 2], [3, 4]]
    #[pyo3(signature = (indices_or_sections, axis = Axis::At(0)), text_signature = "($self, indices_or_sections, axis=0)")]
    fn split(&self, indices_or_sections: &Object<'_>, axis: Axis) -> PyResult<Vec<Self>> {
        let (py, axis) = (indices_or_sections.py(), args::axis(self.axis(axis)?, self.any.rank())?);
        let len = self.any.shape()[axis];
        let positions: Vec<isize> =
            call!(py, "restride._convert", "split_points", indices_or_sections, len)?.extract()?;
        let part = |slice| {
            let mut key = vec![Index::slice(None, None, 1); axis];
            key.push(slice);
            self.step(py, Step::Index(key))
        };
        slices_between(positions).into_iter().map(part).collect()
    }
}
