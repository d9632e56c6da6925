//! Writing through a view.

use pyo3::prelude::*;
use pyo3::types::PyBool;
use restride::DType;

use super::{Update, View};
use crate::error::exception_on;
use crate::key::Rules;
use crate::{args, call, dtype, threads};

impl View {
    pub(super) fn assign(&self, value: &Bound<'_, PyAny>) -> PyResult<()> {
        self.update(value.py(), &self.operand(value)?, Update::Assign)
    }

    /// Assigns where a mask of this view's shape is true, if all three are single arrays in the host's
    /// memory. Says whether it did.
    fn assign_where(&self, py: Python<'_>, value: &Self, mask: &Self) -> PyResult<bool> {
        if ![self, value, mask].iter().all(|view| view.is_plain())
            || !self.chain().is_distinct()
            || self.may_share_a_file(py, value)?
            || self.may_share_a_file(py, mask)?
        {
            return Ok(false);
        }
        self.check_writable(py)?;
        let (from, mask, mut to) = (value.read(py)?, mask.read(py)?, self.write(py)?);
        threads::run(py, self.chain(), || to.assign_where(&from, &mask))
            .map_err(|error| exception_on(self.descr(py), error))?;
        self.note_write(py).map(|()| true)
    }

    /// A view of an array that is to be written to this one. A scalar of the host's goes anywhere.
    pub(super) fn array_operand(&self, value: &Bound<'_, PyAny>) -> PyResult<Self> {
        let view = Self::of(value)?;
        if view.any.rank() > 0 || view.ordinal().is_some() {
            self.check_beside(&view, "the value")?;
        }
        Ok(view)
    }

    /// A value as a view that the library can cast to this one's type. NumPy converts scalars and
    /// sequences, so that they round and overflow as in its own assignments.
    fn operand(&self, value: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (py, descr) = (value.py(), self.descr(value.py()));
        if Self::is_array(value)? {
            self.array_operand(value)?.castable_to(descr)
        } else {
            Self::of(&call!(py, "restride._convert", "assigned", value, descr)?)
        }
    }
}

/// Copy `src` to `dst`, broadcast and cast to fit, as `np.copyto` does. Either may be a view.
///
/// If the two overlap, the result is as if `src` had been read first.
///
/// >>> a = np.arange(4).reshape(2, 2)
/// >>> rs.copyto(a, a.T)
/// >>> a
/// array([[0, 2],
///        [1, 3]])
#[pyfunction]
#[pyo3(
    signature = (dst, src, casting = "same_kind", r#where = None),
    text_signature = "(dst, src, casting='same_kind', where=True)"
)]
pub fn copyto(
    dst: &Bound<'_, PyAny>,
    src: &Bound<'_, PyAny>,
    casting: &str,
    #[pyo3(from_py_with = args::given)] r#where: Option<&Bound<'_, PyAny>>,
) -> PyResult<()> {
    let (py, to) = (dst.py(), View::of(dst)?);
    let from = if View::is_array(src)? {
        to.array_operand(src)?
    } else {
        View::of(&call!(py, "restride._convert", "copied", src, to.descr(py), casting)?)?
    };
    dtype::check_cast(from.descr(py), to.descr(py), casting)?;
    let from = from.castable_to(to.descr(py))?;
    let Some(mask) = r#where.filter(|mask| !mask.is(PyBool::new(py, true))) else {
        return to.update(py, &from, Update::Assign);
    };
    // To NumPy, `None` is a mask that is false.
    let mask = if mask.is_none() { &PyBool::new(py, false).to_owned().into_any() } else { mask };
    let mut mask_view = View::of_values(mask)?;
    if mask_view.any.dtype() != DType::BOOL {
        let bool = dtype::named(py, "bool", 1)?;
        if View::is_array(mask)? {
            dtype::check_cast(mask_view.descr(py), &bool, "safe")?;
        }
        mask_view = mask_view.cast(&bool)?;
    }
    let shape = to.any.shape();
    let mask = mask_view.spread(py, shape)?;
    if to.assign_where(py, &from, &mask)? {
        return Ok(());
    }
    let mask = Bound::new(py, mask)?.into_any();
    // A scalar needs no mask, which may be on a device that the scalar is not on.
    let from = match from.any.rank() {
        0 => from,
        _ => from.spread(py, shape)?.select(&mask, Rules::NumPy)?,
    };
    to.select(&mask, Rules::NumPy)?.update(py, &from, Update::Assign)
}
