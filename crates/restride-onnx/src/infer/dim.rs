//! Symbolic lengths. Two that compare equal are equal on every run.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::solver::Sizes;

/// What an unknown length is taken to be, at each of the solver's [`Sizes`].
pub(crate) const ANY_LENGTH: [i64; 3] = [256, 32, 2048];

/// More symbols than this in one product come only from a model that squares a length over and over.
const MOST_SYMBOLS: usize = 128;

/// An integer times a product of symbols.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Dim {
    factor: i64,
    /// Sorted, and empty if the factor is 0.
    symbols: Vec<Symbol>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Symbol {
    /// A hash of how it was computed, so that the same computation gives the same symbol.
    origin: u64,
    guesses: [i64; 3],
    may_be_negative: bool,
}

impl From<i64> for Dim {
    fn from(factor: i64) -> Self {
        Self { factor, symbols: Vec::new() }
    }
}

impl Dim {
    /// A length that equals only those of the same origin.
    pub fn symbol(origin: impl Hash, guesses: [i64; 3]) -> Self {
        let mut hasher = DefaultHasher::new();
        origin.hash(&mut hasher);
        let symbol = Symbol { origin: hasher.finish(), guesses, may_be_negative: false };
        Self { factor: 1, symbols: vec![symbol] }
    }

    /// Any integer, which equals only those of the same origin.
    pub fn unknown(origin: impl Hash) -> Self {
        Self::symbol(origin, ANY_LENGTH).signed()
    }

    fn signed(mut self) -> Self {
        self.symbols.iter_mut().for_each(|symbol| symbol.may_be_negative = true);
        self
    }

    /// A length computed from others: a number if they all are, and otherwise a symbol. `origin`
    /// must tell this function from all others.
    pub fn derive<const N: usize>(
        origin: impl Hash,
        from: [&Self; N],
        function: impl Fn([i64; N]) -> Option<i64>,
    ) -> Self {
        let at = |size: usize| function(from.map(|dim| dim.guesses()[size]));
        match at(0) {
            Some(value) if from.iter().all(|dim| dim.symbols.is_empty()) => value.into(),
            _ => Self::symbol((origin, &from[..]), [0, 1, 2].map(|size| at(size).unwrap_or(1))),
        }
    }

    /// Like [`derive`](Self::derive), for arithmetic on values, whose result may be negative.
    pub fn derive_signed<const N: usize>(
        origin: impl Hash,
        from: [&Self; N],
        function: impl Fn([i64; N]) -> Option<i64>,
    ) -> Self {
        Self::derive(origin, from, function).signed()
    }

    pub fn known(&self) -> Option<i64> {
        self.symbols.is_empty().then_some(self.factor)
    }

    pub fn is(&self, value: i64) -> bool {
        self.known() == Some(value)
    }

    /// Whether it cannot be negative.
    pub fn is_length(&self) -> bool {
        self.factor >= 0 && self.symbols.iter().all(|symbol| !symbol.may_be_negative)
    }

    /// Whether it is 0 on every run on which `other` is.
    pub fn is_zero_with(&self, other: &Self) -> bool {
        let shares = |symbol| self.symbols.contains(symbol);
        self.is(0) || (!other.is(0) && other.symbols.iter().all(shares))
    }

    pub fn guesses(&self) -> [i64; 3] {
        [0, 1, 2].map(|size| {
            self.symbols.iter().fold(self.factor, |all, one| all.saturating_mul(one.guesses[size]))
        })
    }

    pub fn times(&self, other: &Self) -> Self {
        let mut symbols = [&self.symbols[..], &other.symbols[..]].concat();
        symbols.sort_unstable();
        match self.factor.checked_mul(other.factor) {
            Some(0) => 0.into(),
            Some(factor) if symbols.len() <= MOST_SYMBOLS => Self { factor, symbols },
            _ => Self::derive_signed("*", [self, other], |[a, b]| a.checked_mul(b)),
        }
    }

    pub fn plus(&self, other: &Self) -> Self {
        let sum = |[a, b]: [i64; 2]| a.checked_add(b);
        match sum([self.factor, other.factor]) {
            _ if other.is(0) => self.clone(),
            _ if self.is(0) => other.clone(),
            Some(0) if self.symbols == other.symbols => 0.into(),
            Some(factor) if self.symbols == other.symbols => Self { factor, ..self.clone() },
            _ if self.is_length() && other.is_length() => Self::derive("+", [self, other], sum),
            _ => Self::derive_signed("+", [self, other], sum),
        }
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.plus(&other.times(&Self::from(-1)))
    }

    /// The quotient, if it is whole on every run.
    pub fn divided(&self, other: &Self) -> Option<Self> {
        let mut symbols = self.symbols.clone();
        for symbol in &other.symbols {
            symbols.remove(symbols.iter().position(|own| own == symbol)?);
        }
        let divides = self.factor.checked_rem(other.factor)? == 0;
        divides.then(|| Self { factor: self.factor / other.factor, symbols })
    }

    /// The quotient, rounded towards zero.
    pub fn over(&self, other: &Self) -> Self {
        let quotient = |[a, b]: [i64; 2]| a.checked_div(b);
        self.divided(other).unwrap_or_else(|| match self.is_length() && other.is_length() {
            true => Self::derive("/", [self, other], quotient),
            false => Self::derive_signed("/", [self, other], quotient),
        })
    }

    /// The length that both broadcast to. A symbol may turn out to be 1.
    pub fn broadcast(&self, other: &Self) -> Self {
        if self == other || other.is(1) || self.known().is_some_and(|length| length != 1) {
            self.clone()
        } else if self.is(1) || other.known().is_some() {
            other.clone()
        } else {
            Self::derive("broadcast", [self, other], |[a, b]| Some(a.max(b)))
        }
    }

    pub fn product<'a>(dims: impl IntoIterator<Item = &'a Self>) -> Self {
        dims.into_iter().fold(1.into(), |product, dim| product.times(dim))
    }
}

/// The bytes of a tensor of this shape. Each size fits 48 bits, so sums of them do not overflow.
pub(crate) fn bytes(shape: &[Dim], element_size: usize) -> Sizes {
    [0, 1, 2].map(|size| {
        let lengths = shape.iter().map(|dim| match dim.known() {
            Some(length) => length.max(0) as u64,
            None => dim.guesses()[size].max(1) as u64,
        });
        lengths.fold(element_size as u64, u64::saturating_mul).min(1 << 48)
    })
}

/// The axes of length 1, as bits.
pub(crate) fn units(shape: &[Dim]) -> u64 {
    shape.iter().rev().fold(0, |bits, dim| bits << 1 | u64::from(dim.is(1)))
}

/// The lengths, if all are numbers.
pub(crate) fn numbers(shape: &[Dim]) -> Option<Vec<usize>> {
    shape.iter().map(|dim| usize::try_from(dim.known()?).ok()).collect()
}
