//! Taking a view in as an operand of element work, without its repeats.

#![forbid(unsafe_code)]

use std::sync::Arc;

use super::Chain;
use crate::buffer::Numbers;
use crate::element::{Op, Operands, Rule};
use crate::layout::{Digit, Dims, Layout, Lookup, Map, Term};
use crate::{DType, DynView, DynViewMut, Error, Order, Result, View};

/// The most steps with operands in a chain. Every later step moves the operands of each, so without a
/// limit the time to build a chain would grow with the square of its length.
const MOST_STEPS: usize = 1024;

/// An operand that has been read: a list, and the number in it of each element's value.
#[derive(Clone)]
pub(crate) struct Listed {
    pub list: Arc<Numbers>,
    pub numbers: Layout,
    /// The value that all elements have, if they have one.
    uniform: Option<f64>,
}

impl Listed {
    /// `numbers` must have the shape of the elements.
    pub fn new(list: Numbers, numbers: Layout) -> Result<Self> {
        let (width, bytes) = (list.dtype().size(), list.bytes());
        let first = bytes.get(..width).filter(|_| bytes[width..] == bytes[..bytes.len() - width]);
        let value = |first| {
            let own = DynView::new(first, Chain::new(list.dtype(), [], Order::C)?)?;
            own.cast(DType::F64)?.into_typed::<f64>()?.get([0usize; 0])
        };
        Ok(Self { uniform: first.map(value).transpose()?, list: list.into(), numbers })
    }

    /// Values that are cast to `dtype`. `numbers` must have the shape of the elements.
    pub fn of_floats(values: &[f64], dtype: DType, numbers: Layout) -> Result<Self> {
        let list = match dtype {
            // These take no plan, which would show in a small job.
            DType::F32 => Numbers::of(values.iter().map(|&value| value as f32))?,
            DType::F64 => Numbers::of(values.iter().copied())?,
            _ => Numbers::copied(View::from(values).into_dyn().cast(dtype)?)?,
        };
        let is_all = |first: &f64| values.iter().all(|value| value.to_bits() == first.to_bits());
        Ok(Self { list: list.into(), numbers, uniform: values.first().copied().filter(is_all) })
    }

    /// One value for all the elements of a shape.
    pub fn of_float(value: f64, dtype: DType, shape: &[usize]) -> Result<Self> {
        Self::of_floats(&[value], dtype, everywhere(shape)?)
    }

    /// One that stands for any values.
    pub fn unknown(dtype: DType, shape: &[usize]) -> Result<Self> {
        Ok(Self { uniform: None, ..Self::of_float(1.0, dtype, shape)? })
    }

    /// The chain that gives the values from the list's bytes.
    pub fn chain(&self) -> Chain {
        let (mut layout, dtype) = (self.numbers.clone(), self.list.dtype());
        if !layout.is_empty() {
            let mut map = layout.map().clone();
            map.scale(dtype.size() as isize);
            layout.set_map(map);
        }
        Chain::of(dtype, layout)
    }

    fn is_numbered_like(&self, other: &Self) -> bool {
        let [own, theirs] = [self, other].map(|side| {
            let mut map = side.numbers.map().clone();
            map.merge();
            map
        });
        self.list.len() == other.list.len()
            && (own.offset, &own.digits) == (theirs.offset, &theirs.digits)
            && own.terms.len() + theirs.terms.len() == 0
    }
}

/// Number 0 at every position.
pub(crate) fn everywhere(shape: &[usize]) -> Result<Layout> {
    let mut numbers = Layout::packed(&[], 1, Order::C)?;
    numbers.broadcast(shape)?;
    Ok(numbers)
}

impl Numbers {
    /// The elements of a view, which must be numbers in this machine's byte order.
    pub(crate) fn copied(view: DynView<'_>) -> Result<Self> {
        let mut list = Self::zeros(view.dtype(), view.size())?;
        let packed = Chain::new(view.dtype(), view.shape(), Order::C)?;
        view.copy_into(&mut DynViewMut::new(list.bytes_mut(), packed)?)?;
        Ok(list)
    }
}

impl Chain {
    /// Applies a rule. The operands have this chain's shape, and the type that the rule is computed in.
    pub(crate) fn with_operands(mut self, rule: Rule, [a, b]: [Listed; 2]) -> Result<Self> {
        if self.layouts_mut().count() > MOST_STEPS {
            let reason = format!("a chain has at most {MOST_STEPS} of them; copy it first");
            return Err(Error::invalid(format_args!("{} step", rule.name()), reason));
        }
        let (dtype, computed) = (self.dtype(), a.list.dtype());
        let uniform = a.uniform.zip(b.uniform).map(<[_; 2]>::from);
        let repeated = |one: &Listed, like: &Listed| -> Result<_> {
            Ok(Arc::new(one.list.picked(std::iter::repeat_n(0, like.list.len()))?))
        };
        let (lists, numbers) = match (a.list.len(), b.list.len()) {
            _ if a.is_numbered_like(&b) => ([a.list, b.list], a.numbers),
            (1, _) => ([repeated(&a, &b)?, b.list], b.numbers),
            (_, 1) => ([a.list.clone(), repeated(&b, &a)?], a.numbers),
            // One list of pairs could be as long as the product of the two.
            _ => {
                let [first, second] =
                    rule.neutral().map(|it| Listed::of_float(it, computed, self.shape()));
                let wide = self.cast(computed)?.with_operands(rule, [a, second?])?;
                return wide.with_operands(rule, [first?, b])?.cast(dtype);
            }
        };
        self.ops.push(Op::With(Arc::new(Operands { rule, lists, uniform }), Box::new(numbers)));
        Ok(self)
    }

    /// A chain of the elements that a broadcast or a repeat shows many times, each once. Then, for each
    /// of this chain's elements, its number among those.
    pub(crate) fn without_repeats(&self) -> (Self, Layout) {
        let (mut own, mut numbers) = (self.clone(), self.layout.clone());
        if self.size() == 0 {
            return (own, numbers);
        }
        Layout::share_digits(own.layouts_mut());
        let digits = own.layout.map().digits.clone();
        let varies = |digit: &usize| own.maps().any(|map| map.varies_on(*digit));
        let varying: Dims<usize> = (0..digits.len()).filter(varies).collect();
        let count = varying.iter().map(|&digit| digits[digit].len).product::<usize>();
        let are_uniform =
            own.maps().skip(1).all(|map| (0..digits.len()).all(|it| !map.varies_on(it)));
        let unnested =
            unnested(own.layout.map()).filter(|[all, _]| are_uniform && all.size() < count);
        if let Some([all, picks]) = unnested {
            for layout in own.layouts_mut().skip(1) {
                *layout = Layout::of_map(
                    Map::weighted_sum(&all.digits, layout.map().offset, [].into_iter()),
                    false,
                );
            }
            own.layout = Layout::of_map(all, false);
            numbers.set_map(picks);
            return (own, numbers);
        }
        let mut picks = Map::weighted_sum(&digits, 0, [].into_iter());
        varying.iter().rev().fold(1, |stride, &digit| {
            picks.digits[digit].stride = stride as isize;
            stride * digits[digit].len
        });
        numbers.set_map(picks);
        for layout in own.layouts_mut() {
            let mut map = layout.map().clone();
            map.reorder(&varying);
            *layout = Layout::of_map(map, false);
        }
        (own, numbers)
    }

    /// A length for each digit, and whether the elements repeat along it.
    #[doc(hidden)]
    pub fn repeating_digits(&self) -> Vec<(usize, bool)> {
        let mut own = self.clone();
        Layout::share_digits(own.layouts_mut());
        let digits = own.layout.map().digits.iter().enumerate();
        digits.map(|(at, digit)| (digit.len, !own.maps().any(|map| map.varies_on(at)))).collect()
    }
}

/// Where a slice has cut across repeats, as at the ragged edge of a matrix of blocks, they lie in a
/// nested map. Gives a map of all that the nested maps reach, and one from each position to its own in that.
fn unnested(map: &Map) -> Option<[Map; 2]> {
    let mut all = Map { offset: map.offset, ..Map::default() };
    // Digits enter from the innermost, and each gets its weight among them as its stride.
    let mut take = |digits: &[Digit], scale: isize, offset: isize| -> Option<Dims<Digit>> {
        let mut numbered = Dims::from_slice(digits);
        all.offset += offset * scale;
        for digit in numbered.iter_mut().rev().filter(|digit| digit.stride != 0) {
            let weight =
                isize::try_from(all.size().checked_mul(digit.len)?).ok()? / digit.len as isize;
            all.digits.insert(0, Digit { len: digit.len, stride: digit.stride * scale });
            digit.stride = weight;
        }
        Some(numbered)
    };
    let mut picks = Map { digits: take(&map.digits, 1, 0)?, ..Map::default() };
    for term in map.terms.iter().rev() {
        let Lookup::Nested(inner) = &term.lookup else { return None };
        let inner = Some(inner).filter(|inner| inner.terms.is_empty())?;
        let numbers =
            Map { digits: take(&inner.digits, term.scale, inner.offset)?, ..Map::default() };
        picks.terms.push(Term { lookup: Lookup::Nested(numbers.into()), scale: 1, ..term.clone() });
    }
    Some([all, picks])
}
