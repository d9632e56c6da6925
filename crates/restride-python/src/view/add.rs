//! Adding in place, with positions that may repeat.

use std::sync::Arc;

use numpy::prelude::*;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use restride::AnyView;

use super::{Update, View};
use crate::backing::OfArray;
use crate::call;
use crate::ndarray::Descr;

impl View {
    /// Adds in the type `wide`, and rounds only the sums. The library would round the values first,
    /// and so make -60000 + 70000 infinite in float16.
    fn add_in(&self, wide: &Descr<'_>, values: Self) -> PyResult<()> {
        let py = wide.py();
        self.check_writable(py)?;
        let (view, values) = (self.clone_ref(py), values.spread(py, self.any.shape())?);
        if self.chain().is_distinct() {
            call!(py, "restride._sums", "add_once", view, values, wide)?;
        } else if self.ordinal().is_none() {
            // Positions that repeat all get the same sum.
            let view = self.part(py, |chain| Ok(chain.assignable()))?;
            let scratch = view.on_scratch(py)?;
            call!(py, "restride._sums", "add_at", view, values, wide, scratch)?;
        } else {
            let (from, to) = (values.descr(py), self.descr(py));
            return Err(PyTypeError::new_err(format!(
                "on a GPU, {from} cannot be added to {to} at positions that repeat: cast the \
                 values first, with astype"
            )));
        }
        Ok(())
    }

    /// The same positions in new memory, of which the system provides only the pages that are used.
    fn on_scratch(&self, py: Python<'_>) -> PyResult<Self> {
        let mut chain = self.any.chain_on_bytes();
        let memory = call!(py, "numpy", "empty", chain.byte_range().end.max(1), "u1")?;
        // SAFETY: the array holds every byte that the chain reaches, since no chain of a view reaches
        // below its byte 0.
        let backing = Arc::new(unsafe { OfArray::new(memory.cast()?, &mut chain, None) });
        Ok(Self::new(AnyView::new(backing, chain), self.descr(py).clone()))
    }
}

#[pymethods]
impl View {
    /// Add `value` to the elements in place, broadcast as in an assignment.
    ///
    /// A position that is selected twice is added to twice, as by `np.add.at`. A value of a higher
    /// kind than the elements, such as a float for integers, is a `TypeError`. Wider floats are
    /// added in their own precision, in a temporary, and the sums are rounded once.
    ///
    /// >>> counts = np.zeros(3, int)
    /// >>> rs.view(counts)[[0, 2, 2]].add(1)
    /// >>> counts
    /// array([1, 0, 2])
    #[pyo3(signature = (value, /))]
    fn add(&self, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, descr) = (value.py(), self.descr(value.py()));
        let from = if Self::is_array(value)? {
            self.array_operand(value)?
        } else {
            Self::of(&call!(py, "restride._convert", "added", value, descr)?)?
        };
        if !from.descr(py).is_equiv_to(descr) {
            let wide = call!(py, "restride._dtypes", "sum_type", from.descr(py), descr)?;
            if let Ok(wide) = wide.cast() {
                return self.add_in(wide, from);
            }
        }
        self.update(py, &from.castable_to(descr)?, Update::Add)
    }
}
