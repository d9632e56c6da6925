//! Keeping missing elements missing through casts and affine steps.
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

use std::fmt;
use std::io::{self, Write};

use restride::internal::ElementStep;
use restride::{Chain, DType};

use crate::job::{Job, Size};
use crate::number::{self, Number};
use crate::schedule::{Output, OutputKind};
use crate::transfer::{Origin, Transfer};
use crate::{ErrorKind, FileView, Result, StoredArray, zarr};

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
pub(crate) struct Guarded<'a> {
    view: &'a FileView,
    /// It is run in place of the view's own.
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
}

impl<'a> Guarded<'a> {
    pub fn new(view: &'a FileView, in_output: Markers) -> Self {
        let (chain, source) = (view.chain.clone(), source_of(view));
        let (marked, faults) = (Marked::AsBefore, Faults::default());
        let plain = Self { view, chain, marked, markers: Vec::new(), faults };
        let is_real = source.is_float() || source.is_integer();
        let array = view.stored.store().filter(|_| is_real && changes_values(&view.chain));
        let Some(markers) = array.and_then(|array| zarr::markers(array, source)) else {
            return plain;
        };

        let casts = || view.chain.element_steps().filter_map(cast_of);
        let nan = source.is_float() && !casts().all(|to| to.is_float() || to.is_complex());
        let all_casts = |rule: &dyn Fn(Number, DType) -> bool| {
            markers.iter().all(|&marker| casts().all(|to| rule(marker, to)))
        };
        let stay = !has_affine(&view.chain) && all_casts(&|n, to| n.exactly(to).is_some());
        let new_marker =
            in_output == Markers::Declared && !all_casts(&|n, to| keeps_apart(n, source, to));
        let floats: Vec<f64> = markers.iter().map(|marker| marker.to_f64()).collect();
        let needs_nan = !markers.is_empty() && (!stay || new_marker);
        match view.chain.with_nan_for(&floats).filter(|_| needs_nan) {
            Some(chain) => Self { chain, marked: Marked::ByNan, markers, ..plain },
            None if stay || markers.is_empty() => {
                Self { markers, faults: Faults { nan, marker: false, new_marker }, ..plain }
            }
            None => {
                let faults = Faults { nan, marker: true, new_marker: false };
                Self { marked: Marked::Never, markers, faults, ..plain }
            }
        }
    }

    /// What the chain makes of one stored element, if it makes the same of it at every position.
    pub fn element(&self, stored: &[u8]) -> Option<Vec<u8>> {
        let (chain, source) = (&self.view.chain, self.view.chain.without_element_work().dtype());
        let is_marker = || Number::of(stored, source).is_some_and(|n| self.markers.contains(&n));
        if self.marked == Marked::ByNan && is_marker() {
            return Number::NAN.element(chain.dtype());
        }
        number::run(stored, number::work_on_line(chain, source, 1)?)
    }

    /// The scan and the copy, for an output that takes the view as it is.
    pub fn plan(&self, to: OutputKind<'_>, memory: usize) -> Result<Reading<'_>, ErrorKind> {
        let origin = Origin::File(&self.view.stored, self.chain.clone());
        Ok(Reading { transfer: Transfer::new(origin, to, memory)?, scan: self.scan(memory)? })
    }

    /// The pass over the selected elements that must come before the chain is run, if one must.
    pub fn scan(&self, memory: usize) -> Result<Option<Scan<'_>>, ErrorKind> {
        if self.faults == Faults::default() {
            return Ok(None);
        }
        let wide = Number::wide(source_of(self.view));
        let words = self.view.chain.without_element_work().cast(wide)?;
        let origin = Origin::File(&self.view.stored, words);
        Ok(Some(Scan { guarded: self, pass: Transfer::new(origin, OutputKind::Stream, memory)? }))
    }
}

/// Whether a chain does more to its elements than change their byte order or conjugate them.
pub(crate) fn changes_values(chain: &Chain) -> bool {
    let source = chain.without_element_work().dtype().native();
    has_affine(chain) || chain.element_steps().filter_map(cast_of).any(|to| to != source)
}

fn has_affine(chain: &Chain) -> bool {
    chain.element_steps().any(|step| matches!(step, ElementStep::Affine { .. }))
}

pub(crate) fn cast_of(step: ElementStep<'_>) -> Option<DType> {
    if let ElementStep::Cast(dtype) = step { Some(dtype.native()) } else { None }
}

fn source_of(view: &FileView) -> DType {
    view.chain.without_element_work().dtype().native()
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

/// A planned read of a view.
pub(crate) struct Reading<'a> {
    scan: Option<Scan<'a>>,
    transfer: Transfer<'a>,
}

impl Reading<'_> {
    pub fn size(&self) -> Size {
        let work = self.transfer.work().saturating_add(self.scan.as_ref().map_or(0, Scan::work));
        Size { bytes: self.transfer.byte_len(), work }
    }

    pub fn run(&self, output: Output<'_>, job: &mut Job<'_>) -> Result<()> {
        self.scan.iter().try_for_each(|scan| scan.run(job))?;
        self.transfer.run(output, job)
    }
}

impl fmt::Display for Reading<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.scan.as_ref().map_or("", |_| Scan::EXPLANATION), self.transfer)
    }
}

/// A pass that reads the selected elements, and fails at the first that the chain would spoil.
pub(crate) struct Scan<'a> {
    guarded: &'a Guarded<'a>,
    pass: Transfer<'a>,
}

impl Scan<'_> {
    pub const EXPLANATION: &'static str =
        "read the elements once before, to look for missing ones\n";

    pub fn work(&self) -> u64 {
        self.pass.work()
    }

    pub fn run(&self, job: &mut Job<'_>) -> Result<()> {
        let mut inspector = Inspector { guarded: self.guarded, rest: Vec::new(), refusal: None };
        let outcome = self.pass.run(Output::Stream(&mut inspector), job);
        let stored: &StoredArray = &self.guarded.view.stored;
        inspector
            .refusal
            .map_or(outcome, |reason| Err(stored.fault(ErrorKind::Unsupported(reason))))
    }
}

/// Takes elements in the type of [`Number::wide`].
struct Inspector<'a> {
    guarded: &'a Guarded<'a>,
    /// The bytes that have not been looked at.
    rest: Vec<u8>,
    refusal: Option<String>,
}

impl Inspector<'_> {
    /// So many bytes and their casts stay in the second-level cache.
    const PIECE: usize = 64 << 10;

    fn fault_in(&self, words: &[[u8; 8]]) -> Option<String> {
        let Guarded { view, markers, faults, .. } = self.guarded;
        let (wide, to) = (Number::wide(source_of(view)), view.dtype());
        let is_float = wide == DType::F64;
        if faults.nan && words.iter().any(|&word| f64::from_ne_bytes(word).is_nan()) {
            return Some(lost("NaN", to));
        }
        let after = faults.new_marker.then(|| {
            let casts = number::work_on_line(&view.chain, wide, words.len())?;
            number::run(words.as_flattened(), casts.cast(wide).ok()?)
        });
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

fn lost(marker: &str, to: DType) -> String {
    format!(
        "it has missing elements, marked {marker}, which would read as data in {to}; cast to \
         float32 or float64 alone, or select only elements that are there"
    )
}

impl Write for Inspector<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(Self::PIECE);
        self.rest.extend_from_slice(&bytes[..taken]);
        self.refusal = self.fault_in(self.rest.as_chunks().0);
        self.rest.drain(..self.rest.len() / 8 * 8);
        if self.refusal.is_some() { Err(io::ErrorKind::InvalidData.into()) } else { Ok(taken) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
