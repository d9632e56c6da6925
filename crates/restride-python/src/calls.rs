//! Steps as the public calls that take them, in Python's own values, which is how pickles hold them.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyDict, PySlice, PyTuple};
use restride::internal::{Argument, Call, Item};
use restride::{DType, Index, Step};

use crate::ndarray::Descr;
use crate::{call, dtype};

type Object<'py> = PyResult<Bound<'py, PyAny>>;

/// A `restride._pickling.Step`. `own` is the view's dtype, which stands for any opaque type.
pub fn of<'py>(step: &Step, own: &Descr<'py>) -> Object<'py> {
    let (py, Call { name, arguments, keywords }) = (own.py(), step.call());
    let positional: Vec<_> = arguments.iter().map(|it| value(it, own)).collect::<PyResult<_>>()?;
    let named = PyDict::new(py);
    keywords.iter().try_for_each(|(name, argument)| named.set_item(name, value(argument, own)?))?;
    (name, PyTuple::new(py, positional)?, named).into_bound_py_any(py)
}

fn value<'py>(argument: &Argument<'_>, own: &Descr<'py>) -> Object<'py> {
    let py = own.py();
    let descr = |element: DType| match element.is_opaque() {
        true => Ok(own.clone()),
        false => dtype::of_number(py, element),
    };
    match argument {
        Argument::None => py.None().into_bound_py_any(py),
        Argument::Integer(integer) => integer.into_bound_py_any(py),
        Argument::Integers(list) => PyTuple::new(py, list)?.into_bound_py_any(py),
        Argument::Pairs(pairs) => pairs.into_bound_py_any(py),
        Argument::Floats(list) => PyTuple::new(py, *list)?.into_bound_py_any(py),
        Argument::Text(text) => text.into_bound_py_any(py),
        Argument::Type(element) => descr(*element).map(Bound::into_any),
        Argument::Index(index) => item(py, index),
        Argument::True => true.into_bound_py_any(py),
        Argument::Number(constant) => {
            value(&Argument::Constant(constant), own)?.call_method0("item")
        }
        Argument::Constant(constant) => {
            let (element, bytes) = constant.element().expect("a call leaves zero out");
            call!(py, "numpy", "ndarray", (), descr(element)?, PyBytes::new(py, bytes))
        }
    }
}

fn item<'py>(py: Python<'py>, index: &Index) -> Object<'py> {
    let (shape, element) = match index.item().expect("Python has made the index") {
        Item::Integer(position) => return position.into_bound_py_any(py),
        Item::Slice { start, stop, step } => {
            return py.get_type::<PySlice>().call1((start, stop, Some(step).filter(|&it| it != 1)));
        }
        Item::NewAxis => return py.None().into_bound_py_any(py),
        Item::Rest => return py.Ellipsis().into_bound_py_any(py),
        Item::Mask(shape) => (shape, DType::BOOL),
        Item::List(shape, (least, greatest)) => {
            let holds = |narrow: &DType| {
                [least, greatest]
                    .iter()
                    .all(|bound| matches!(bound >> (8 * narrow.size() - 1), -1..=0))
            };
            (
                shape,
                [DType::I8, DType::I16, DType::I32].into_iter().find(holds).unwrap_or(DType::I64),
            )
        }
    };
    let (size, width) = (shape.iter().product::<usize>(), element.size());
    let bytes = PyByteArray::new_with(py, size * width, |bytes| {
        let mut places = bytes.chunks_exact_mut(width);
        index.for_each_entry(|entry| {
            let place = places.next().expect("an index has its array's size");
            place.copy_from_slice(&entry.to_le_bytes()[..width]);
        });
        Ok(())
    })?;
    call!(py, "numpy", "ndarray", shape, dtype::of_number(py, element.little_endian())?, bytes)
}
