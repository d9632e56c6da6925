//! `concatenate` and `stack`. Each part is written straight to its place in the result.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use restride::{Chain, DynView, Order};

use crate::backing::Backing;
use crate::error::OrRaise;
use crate::view::{Update, View};
use crate::{args, call, dtype, threads};

type Object<'py> = Bound<'py, PyAny>;

#[derive(Clone, Copy)]
enum Join {
    Along(isize),
    Flattened,
    Stacked(isize),
}

impl Join {
    /// The shape of the result, if the parts fit together. Writing them checks that they do.
    fn shape(self, parts: &[View]) -> PyResult<Vec<usize>> {
        let total =
            |len: &dyn Fn(&View) -> usize| parts.iter().map(len).fold(0, usize::saturating_add);
        let mut shape = parts[0].chain().shape().to_vec();
        match self {
            Self::Along(axis) => {
                let axis = args::axis(axis, shape.len())?;
                shape[axis] = total(&|part| part.chain().shape().get(axis).copied().unwrap_or(0));
            }
            Self::Flattened => shape = vec![total(&|part| part.chain().size())],
            Self::Stacked(axis) => shape.insert(args::axis(axis, shape.len() + 1)?, parts.len()),
        }
        Ok(shape)
    }

    fn write(self, py: Python<'_>, parts: &[View], casting: &str, out: &View) -> PyResult<()> {
        let castable = |part: &View| {
            dtype::check_cast(part.descr(py), out.descr(py), casting)?;
            part.clone_ref(py).castable_to(out.descr(py))
        };
        let parts: Vec<View> = parts.iter().map(castable).collect::<PyResult<_>>()?;
        parts.iter().try_for_each(|part| out.check_beside(part, "another"))?;
        if out.may_share_a_file(py, &parts)? {
            return self.write_aside(py, &parts, out);
        }
        if !parts.iter().all(|part| matches!(part.backing(), Backing::Host(_))) {
            return self.write_one_by_one(py, &parts, out);
        }
        let parts: Vec<DynView> =
            parts.iter().map(|part| part.read(py)).collect::<PyResult<_>>()?;
        let mut to = out.write(py)?;
        let job = || match self {
            Self::Along(axis) => restride::concatenate_into(&parts, axis, &mut to),
            Self::Stacked(axis) => restride::stack_into(&parts, axis, &mut to),
            Self::Flattened => {
                let flat = parts.into_iter().map(|part| part.reshape([-1]));
                restride::concatenate_into(&flat.collect::<Result<Vec<_>, _>>()?, 0, &mut to)
            }
        };
        threads::run(py, out.chain(), job).or_raise()?;
        out.backing().note_write(py)
    }

    /// For parts that writing to `out` would change.
    fn write_aside(self, py: Python<'_>, parts: &[View], out: &View) -> PyResult<()> {
        let shape = self.shape(parts)?;
        out.check_shape(&shape)?;
        let write = |aside: &View| self.write(py, parts, "unsafe", aside);
        let aside = out.fresh(out.descr(py), &shape, Order::C, write)?;
        out.update(py, &View::of(&aside)?, Update::Assign)
    }

    /// For parts in files or on a device, which the library does not join.
    fn write_one_by_one(self, py: Python<'_>, parts: &[View], out: &View) -> PyResult<()> {
        out.check_shape(&self.shape(parts)?)?;
        let (mut start, mut moves) = (0, Vec::new());
        for part in parts {
            if part.overlaps(py, out)? {
                return self.write_aside(py, parts, out);
            }
            let place = out.part(py, |chain| self.place(chain, part.chain(), &mut start))?;
            part.check_shape(place.chain().shape())?;
            moves.push((place, part.cast(out.descr(py))?));
        }
        moves.iter().try_for_each(|(place, part)| place.update(py, part, Update::Assign))
    }

    /// Where in the result the next part goes, from `start` on, which moves past it.
    fn place(self, result: Chain, part: &Chain, start: &mut usize) -> restride::Result<Chain> {
        let mut next = |len: usize| {
            *start += len;
            *start - len..*start
        };
        match self {
            Self::Along(axis) => {
                let axis = restride::internal::axis_in(axis, result.rank())?;
                result.take(next(part.shape().get(axis).copied().unwrap_or(0)), axis)
            }
            Self::Flattened => result.take(next(part.size()), 0)?.reshape(part.shape()),
            Self::Stacked(axis) => result.take(next(1).start, axis),
        }
    }

    fn run<'py>(
        self,
        arrays: &Object<'py>,
        out: Option<Object<'py>>,
        dtype: Option<&Object<'py>>,
        casting: &str,
    ) -> PyResult<Object<'py>> {
        let py = arrays.py();
        let parts = arrays.try_iter()?.take(arrays.len()?).map(|part| View::of_values(&part?));
        let parts: Vec<View> = parts.collect::<PyResult<_>>()?;
        let first =
            parts.first().ok_or_else(|| PyValueError::new_err("need at least one array"))?;
        let write = |out: &View| self.write(py, &parts, casting, out);
        let descr = match (out, dtype) {
            (Some(_), Some(_)) => return Err(PyTypeError::new_err("give out or dtype, not both")),
            (Some(out), None) => return write(&View::of_out(&out)?).map(|()| out),
            (None, Some(dtype)) => {
                dtype::parse_for(dtype, parts.iter().map(|part| part.descr(py)))?
            }
            (None, None) => {
                let descrs: Vec<_> = parts.iter().map(|part| part.descr(py)).collect();
                call!(py, "restride._dtypes", "common", descrs)?.cast_into()?
            }
        };
        first.fresh(&descr, &self.shape(&parts)?, Order::C, write)
    }
}

/// Join arrays or views along an axis that they have, or flattened if it is `None`.
///
/// The dtype follows NumPy's rules, and the result is the same kind of array as the first source.
///
/// >>> v = rs.view(np.arange(4).reshape(2, 2))
/// >>> rs.concatenate([v, v.T], axis=1)
/// array([[0, 1, 0, 2],
///        [2, 3, 1, 3]])
#[pyfunction]
#[pyo3(
    signature = (arrays, /, axis = Some(0), out = None, *, dtype = None, casting = "same_kind"),
    text_signature = "(arrays, /, axis=0, out=None, *, dtype=None, casting='same_kind')"
)]
pub fn concatenate<'py>(
    arrays: &Object<'py>,
    axis: Option<isize>,
    out: Option<Object<'py>>,
    dtype: Option<&Object<'py>>,
    casting: &str,
) -> PyResult<Object<'py>> {
    axis.map_or(Join::Flattened, Join::Along).run(arrays, out, dtype, casting)
}

/// Join arrays or views of one shape along a new axis.
///
/// The dtype follows NumPy's rules, and the result is the same kind of array as the first source.
///
/// >>> v = rs.view(np.arange(3))
/// >>> rs.stack([v, v.flip()])
/// array([[0, 1, 2],
///        [2, 1, 0]])
#[pyfunction]
#[pyo3(signature = (arrays, axis = 0, out = None, *, dtype = None, casting = "same_kind"))]
pub fn stack<'py>(
    arrays: &Object<'py>,
    axis: isize,
    out: Option<Object<'py>>,
    dtype: Option<&Object<'py>>,
    casting: &str,
) -> PyResult<Object<'py>> {
    Join::Stacked(axis).run(arrays, out, dtype, casting)
}
