//! Element work with operands, which are numbers, or arrays that broadcast against the view.

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyInt};
use restride::internal::Rule;
use restride::{AnyView, Constant, DType, DynViewMut, Step};

use super::{Axis, View};
use crate::error::{OrRaise, Raised, exception_on};
use crate::ndarray::Descr;
use crate::{args, call, dtype};

type Object<'py> = Bound<'py, PyAny>;
type Bounds<'py> = [Option<Object<'py>>; 2];

impl View {
    /// Applies a rule. `given` are the arguments of its method, and `arrays` has each as a view.
    fn with_operands<'py>(
        &self,
        py: Python<'py>,
        rule: Rule,
        given: [Option<&Object<'py>>; 2],
        arrays: [Option<Self>; 2],
    ) -> PyResult<Self> {
        let of =
            |any: AnyView<'static>| dtype::of_number(py, any.dtype()).map(|it| Self::new(any, it));
        let mut read = |view: &AnyView<'static>, to: &mut DynViewMut<'_>| {
            of(view.clone()).and_then(|view| view.copy_to_host(py, to)).map_err(Raised)
        };
        let (mut operands, mut arguments, mut texts) = (Vec::new(), Vec::new(), Vec::new());
        for (given, array) in given.into_iter().zip(arrays) {
            array.iter().try_for_each(|array| array.check(py))?;
            let operand =
                array.as_ref().map(|it| self.any.operand_by(rule, (*it.any).clone(), &mut read));
            let operand = operand.transpose()?;
            // A pickle has the values that were read, whatever has become of their array since.
            let argument = match (array, &operand, given) {
                (Some(array), Some(operand), Some(given)) if !dtype::is_number(given) => {
                    texts.push(format!("{}{:?}", dtype::label(array.descr(py)), array.any.shape()));
                    let kept = match rule {
                        _ if array.has_files() => array,
                        Rule::Clip => of(operand.view())?.cast(self.descr(py))?,
                        _ => of(operand.view())?,
                    };
                    Some(Bound::new(py, kept)?.into_any())
                }
                _ => {
                    texts.push(given.map_or("None".into(), ToString::to_string));
                    given.cloned()
                }
            };
            arguments.push(argument);
            operands.push(operand);
        }
        let any =
            (*self.any).clone().with_operands(rule, [operands[0].as_ref(), operands[1].as_ref()]);
        let any = any.map_err(|error| exception_on(self.descr(py), error))?;
        let text = format!(".{}({})", rule.name(), texts.join(", "));
        self.after_call(any, self.descr(py), text, rule.name(), arguments)
    }
}

#[pymethods]
impl View {
    /// Compute `x * scale + offset` on floats, in their own precision, as they are copied.
    ///
    /// Each factor is a number, or has one value per position of `axis`. Without an `axis`, it may be
    /// an array or a view that broadcasts to this view's shape. What a view repeats is held once, so
    /// block scales take no more room than they have. Without an `offset`, nothing is added, and a zero
    /// keeps its sign.
    ///
    /// >>> rs.view(np.ones((2, 2))).affine([2, 3], -1, axis=1).copy()
    /// array([[1., 2.],
    ///        [1., 2.]])
    /// >>> rs.view(np.ones((1, 4))).affine(rs.view(np.array([[2, 3]])).repeat(2, 1)).copy()
    /// array([[2., 2., 3., 3.]])
    #[pyo3(signature = (scale, offset = None, axis = None))]
    fn affine<'py>(
        &self,
        py: Python<'py>,
        scale: &Object<'py>,
        offset: Option<&Object<'py>>,
        axis: Option<Axis>,
    ) -> PyResult<Self> {
        if axis.is_some() || (dtype::is_number(scale) && offset.is_none_or(dtype::is_number)) {
            let offsets = offset.map_or_else(|| Ok(vec![-0.0]), factors)?;
            return self.step(
                py,
                Step::Affine { scales: factors(scale)?, offsets, axis: self.axis_if(axis)? },
            );
        }
        let array =
            |given: &Object<'py>| Self::of(&call!(py, "restride._elements", "factor", given)?);
        let arrays = [Some(array(scale)?), offset.map(array).transpose()?];
        self.with_operands(py, Rule::Affine, [Some(scale), offset], arrays)
    }

    /// Limit real numbers to a range as they are copied, with the values and the dtype of `np.clip`.
    ///
    /// Each bound is None, a number, or an array or a view that broadcasts against this one.
    ///
    /// >>> rs.view(np.array([-3, 7, 300])).clip(0, 255).copy()
    /// array([  0,   7, 255])
    #[pyo3(signature = (min = None, max = None))]
    fn clip<'py>(
        slf: &Bound<'py, Self>,
        min: Option<&Object<'py>>,
        max: Option<&Object<'py>>,
    ) -> PyResult<Self> {
        let py = slf.py();
        let (view, bounds, arrays): (Bound<'py, Self>, Bounds<'py>, Option<Bounds<'py>>) =
            call!(py, "restride._elements", "clipping", slf, min, max)?.extract()?;
        let Some(arrays) = arrays else {
            let [min, max] = bounds.map(|bound| bound.as_ref().map(number).transpose());
            return view.get().step(py, Step::Clip { min: min?, max: max? });
        };
        let [low, high] = arrays.map(|array| array.as_ref().map(Self::of).transpose());
        view.get().with_operands(
            py,
            Rule::Clip,
            bounds.each_ref().map(Option::as_ref),
            [low?, high?],
        )
    }
}

fn number(value: &Object<'_>) -> PyResult<Constant> {
    if value.is_exact_instance_of::<PyBool>() {
        value.extract::<bool>().map(Constant::from)
    } else if value.is_exact_instance_of::<PyInt>() {
        value
            .extract::<i64>()
            .map(Constant::from)
            .or_else(|_| value.extract::<u64>().map(Constant::from))
    } else {
        value.extract::<f64>().map(Constant::from)
    }
}

fn factors(given: &Object<'_>) -> PyResult<Vec<f64>> {
    let py = given.py();
    let number = |it: &Object<'_>| dtype::is_number(it).then(|| it.extract().ok()).flatten();
    if let Some(numbers) =
        number(given).map(|only| vec![only]).or_else(|| args::items(given, number))
    {
        return Ok(numbers);
    }
    // A dataset gives the same few factors for each of its samples, so the usual arrays are read here too.
    if let Ok(array) = given.cast_exact::<PyUntypedArray>()
        && array.ndim() == 1
        && let view = View::of_array(array)?
        && view.any.dtype().is_float()
    {
        let floats = view.read(py)?.cast(DType::F64).and_then(|it| it.into_typed()?.to_vec());
        return floats.or_raise();
    }
    let given = if View::is_array(given)? {
        let wide: Descr<'_> = numpy::dtype::<f64>(py);
        let view = View::of(given)?.cast(&wide)?;
        View::new((*view.any).clone().as_operand(DType::F64).or_raise()?, wide)
            .to_numpy(py)?
            .into_any()
    } else {
        given.clone()
    };
    call!(py, "restride._convert", "factors", given)?.extract()
}
