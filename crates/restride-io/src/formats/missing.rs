//! Keeping missing elements missing through element work.
//!
//! A variable of a dataset marks its missing elements with NaN, or with numbers that its attributes
//! give: the markers. The first of these rules that fits a chain applies.
//!
//! | the chain | the markers |
//! |---|---|
//! | has only casts, to types that hold the markers | stay |
//! | keeps a NaN, and so ends in a float | become NaN, in the same pass |
//! | any other | have no counterpart, so a scan must find no missing element |
//!
//! Where the output's attributes will name a marker, no other element may be rounded or wrapped onto
//! it either. NaN rules that out, and for integers a scan does.

use restride::internal::ElementStep;
use restride::{Chain, Constant, DType};

use super::catalog::chunked::ChunkedArray;
use super::catalog::stored::StoredArray;
use super::number;
use super::number::Number;
use crate::error::ErrorKind;

/// Whether an output has attributes that tell readers its markers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Markers {
    Declared,
    Undeclared,
}

/// What marks a missing element in the output.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Marked {
    AsBefore,
    ByNan,
    /// There is none.
    Never,
}

/// How a view is read, so that what is missing stays so.
pub(crate) struct Guard {
    /// The view's own chain.
    steps: Chain,
    /// It is run in place of that.
    pub chain: Chain,
    pub marked: Marked,
    markers: Vec<Number>,
    faults: Faults,
}

/// What a scan looks for.
#[derive(Clone, Copy, Default, PartialEq)]
struct Faults {
    nan: bool,
    marker: bool,
    /// An element that is no marker, and that the casts turn into one.
    new_marker: bool,
    /// An element outside these bounds, which the casts bring inside.
    newly_valid: Option<[f64; 2]>,
}

impl Guard {
    /// For a chain on an array, which has markers only if it is in a store.
    pub fn new(steps: &Chain, array: Option<&ChunkedArray>, in_output: Markers) -> Self {
        let (marked, faults, source) = (Marked::AsBefore, Faults::default(), source_of(steps));
        let plain = Self {
            steps: steps.clone(),
            chain: steps.clone(),
            marked,
            markers: Vec::new(),
            faults,
        };
        let is_real = source.is_float() || source.is_integer();
        let array = array.filter(|_| is_real && changes_values(steps));
        let casts = || steps.element_steps().filter_map(cast_of);
        let may_wrap = in_output == Markers::Declared
            && casts().any(|to| to.is_integer() && source.common(to) != Some(to))
            && !computes(steps);
        let newly_valid =
            array.filter(|_| may_wrap).and_then(|it| it.chunks.valid_range(it, source));
        let plain = Self { faults: Faults { newly_valid, ..faults }, ..plain };
        let Some(markers) = array.and_then(|array| array.chunks.markers(array, source)) else {
            return plain;
        };

        let nan = source.is_float() && !casts().all(|to| to.is_float() || to.is_complex());
        let all_casts = |rule: &dyn Fn(Number, DType) -> bool| {
            markers.iter().all(|&marker| casts().all(|to| rule(marker, to)))
        };
        let stay = !computes(steps) && all_casts(&|n, to| n.exactly(to).is_some());
        let new_marker =
            in_output == Markers::Declared && !all_casts(&|n, to| keeps_apart(n, source, to));
        let floats: Vec<f64> = markers.iter().map(|marker| marker.to_f64()).collect();
        let needs_nan = !markers.is_empty() && (!stay || new_marker);
        match steps.with_nan_for(&floats).filter(|_| needs_nan) {
            Some(chain) => Self { chain, marked: Marked::ByNan, markers, ..plain },
            None if stay || markers.is_empty() => Self {
                markers,
                faults: Faults { nan, marker: false, new_marker, newly_valid },
                ..plain
            },
            None => {
                let faults = Faults { nan, marker: true, new_marker: false, newly_valid };
                Self { marked: Marked::Never, markers, faults, ..plain }
            }
        }
    }

    /// What the chain makes of one stored element, if it makes the same of it at every position.
    pub fn element(&self, stored: &[u8]) -> Option<Vec<u8>> {
        let (chain, source) = (&self.steps, self.steps.without_element_work().dtype());
        let is_marker = || Number::of(stored, source).is_some_and(|n| self.markers.contains(&n));
        if self.marked == Marked::ByNan && is_marker() {
            return Number::NAN.element(chain.dtype());
        }
        number::run(stored, number::work_on_line(chain, source, 1)?)
    }

    /// The elements that must be looked at before the chain is run, if any must. They have the type
    /// of [`Number::wide`].
    pub fn to_scan(&self) -> restride::Result<Option<Chain>> {
        let words = || self.steps.without_element_work().cast(Number::wide(source_of(&self.steps)));
        (self.faults != Faults::default()).then(words).transpose()
    }

    /// Why the chain would spoil one of those elements, if it would.
    pub fn fault_in(&self, words: &[[u8; 8]]) -> Option<String> {
        let Self { steps, markers, faults, .. } = self;
        let (wide, to) = (Number::wide(source_of(steps)), steps.dtype());
        let is_float = wide == DType::F64;
        if faults.nan && words.iter().any(|&word| f64::from_ne_bytes(word).is_nan()) {
            return Some(lost("NaN", to));
        }
        let cast_to = |dtype| {
            let casts = number::work_on_line(steps, wide, words.len())?;
            number::run(words.as_flattened(), casts.cast(dtype).ok()?)
        };
        if let Some([low, high]) = faults.newly_valid {
            let is_valid = |word: &[u8; 8], dtype| {
                Number::of(word, dtype).is_some_and(|own| (low..=high).contains(&own.to_f64()))
            };
            let after = cast_to(DType::F64).unwrap_or_default();
            let mut pairs = words.iter().zip(after.as_chunks().0);
            if pairs.any(|(old, new)| !is_valid(old, wide) && is_valid(new, DType::F64)) {
                return Some(format!(
                    "a cast to {to} would bring elements into the valid range, so readers would \
                     take them for data; cast to a wider type"
                ));
            }
        }
        let after = faults.new_marker.then(|| cast_to(wide));
        for marker in markers {
            let bits: [u8; 8] = marker.element(wide)?.try_into().ok()?;
            let is_marker = |word: &[u8; 8]| match is_float {
                true => f64::from_ne_bytes(*word) == f64::from_ne_bytes(bits),
                false => *word == bits,
            };
            if faults.marker && words.iter().any(is_marker) {
                return Some(lost(&marker.to_f64().to_string(), to));
            }
            let merges = |after: &Vec<u8>| {
                let mut pairs = words.iter().zip(after.as_chunks().0);
                pairs.any(|(before, after)| is_marker(after) && !is_marker(before))
            };
            if after.as_ref().is_some_and(|after| after.as_ref().is_none_or(merges)) {
                return Some(format!(
                    "a cast to {to} would turn other elements into {}, which marks missing ones; \
                     cast to a wider type",
                    marker.to_f64()
                ));
            }
        }
        None
    }
}

/// The chain to run on the margin of a pad beside these arrays. A margin that holds the marker of
/// one of them is missing too, and stays so by the same rules.
pub(crate) fn chain_for_margin(
    value: &Constant,
    chain: Chain,
    parts: &[StoredArray],
) -> Result<Chain, ErrorKind> {
    let source = source_of(&chain);
    let number = value.element().and_then(|(dtype, bytes)| Number::of(bytes, dtype));
    let Some(number) = number.filter(|_| changes_values(&chain)) else { return Ok(chain) };
    let marks = |array: &&ChunkedArray| {
        array
            .chunks
            .markers(array, source)
            .is_some_and(|all| number.is_nan() || all.contains(&number))
    };
    let array = parts.iter().filter_map(StoredArray::store).find(marks);
    let guard = Guard::new(&chain, array, Markers::Undeclared);
    let word = number.element(Number::wide(source)).unwrap_or_default();
    match guard.fault_in(word.as_chunks().0) {
        Some(reason) => Err(ErrorKind::Unsupported(reason).within("the margin of a pad")),
        None => Ok(guard.chain),
    }
}

/// Whether a chain does more to its elements than change their byte order or conjugate them.
pub(crate) fn changes_values(chain: &Chain) -> bool {
    let source = chain.without_element_work().dtype().native();
    computes(chain) || chain.element_steps().filter_map(cast_of).any(|to| to != source)
}

/// Whether a chain changes numbers by more than casts.
fn computes(chain: &Chain) -> bool {
    chain
        .element_steps()
        .any(|step| matches!(step, ElementStep::Affine(_) | ElementStep::Nonlinear))
}

pub(crate) fn cast_of(step: ElementStep) -> Option<DType> {
    if let ElementStep::Cast(dtype) = step { Some(dtype.native()) } else { None }
}

fn source_of(steps: &Chain) -> DType {
    steps.without_element_work().dtype().native()
}

/// Whether a cast is sure to turn no other value of type `source` into a marker that it holds.
fn keeps_apart(marker: Number, source: DType, to: DType) -> bool {
    let size = if to.is_complex() { to.size() / 2 } else { to.size() };
    match marker {
        _ if to == source => true,
        Number::Float(_) => {
            !to.is_integer() && size > source.size() || size == 8 && to.is_complex()
        }
        // Wrapping to as many bits or more loses none of them.
        Number::Integer(_) if to.is_integer() => size >= source.size(),
        // Rounding keeps the order, so only a neighbour could be the first to meet the marker.
        Number::Integer(n) => {
            [n - 1, n + 1].iter().all(|&next| Number::Integer(next).cast(to) != marker.cast(to))
        }
    }
}

fn lost(marker: &str, to: DType) -> String {
    format!(
        "it has missing elements, marked {marker}, which would read as data in {to}; cast to \
         float32 or float64 alone, or select only elements that are there"
    )
}
