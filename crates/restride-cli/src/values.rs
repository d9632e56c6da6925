//! Numbers, lists and names, as people type them.

use std::num::NonZero;
use std::path::PathBuf;
use std::str::FromStr;

use clap::builder::{PathBufValueParser, TypedValueParser};
use restride::Order;
use restride::internal::{Names, check_names};

use crate::failure::{Failure, Result};

/// Items separated by commas, or else by spaces, in one optional pair of brackets.
///
/// Only `()` or `[]` is the empty list: no text at all is more likely an unset shell variable.
pub(crate) fn list<'t, T>(text: &'t str, item: impl Fn(&'t str) -> Result<T>) -> Result<Vec<T>> {
    let text = text.trim();
    if text.is_empty() {
        return Err(Failure::usage("a value is missing"));
    }
    let inside = |(open, close)| text.strip_prefix(open)?.strip_suffix(close);
    let text = [('(', ')'), ('[', ']')].into_iter().find_map(inside).unwrap_or(text).trim();
    if text.contains(',') {
        return text.split_terminator(',').map(item).collect();
    }
    // The spaces of `h = 2` or `1 / 255` separate nothing.
    item(text).map(|one| vec![one]).or_else(|_| text.split_whitespace().map(item).collect())
}

pub(crate) fn number<T: FromStr>(text: &str, wanted: &str) -> Result<T> {
    text.trim().parse().map_err(|_| refuse(text, wanted))
}

fn refuse(text: &str, wanted: &str) -> Failure {
    Failure::usage(format_args!("{:?} is not {wanted}", text.trim()))
}

pub(crate) fn axis(text: &str) -> Result<isize> {
    number(text, "an axis, such as 0, -1 or a name")
}

/// Whether some text can be the name of an axis.
pub(crate) fn is_name(text: &str) -> bool {
    let is_part = |own: char| own.is_alphanumeric() || "_-.".contains(own);
    text.trim().starts_with(|own: char| own.is_alphabetic() || own == '_')
        && text.trim().chars().all(is_part)
}

/// The names and values of `NAME=VALUE,NAME=VALUE`, if it has that form. A value may have commas.
pub(crate) fn by_name(text: &str) -> Option<Vec<(&str, &str)>> {
    let is_start = |at: usize| text[at..].split_once('=').is_some_and(|(name, _)| is_name(name));
    let gaps = text.match_indices([',', ' ']).map(|(at, _)| at + 1);
    let mut starts = Vec::from_iter([0].into_iter().chain(gaps).filter(|&at| is_start(at)));
    starts.dedup_by_key(|at| text[*at..].trim_start().len());
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    let pair = |(&start, end): (&usize, usize)| {
        text[start..end].trim_end_matches([',', ' ']).split_once('=')
    };
    starts.first().filter(|&&first| first == 0)?;
    starts.iter().zip(ends).map(pair).collect()
}

pub(crate) fn length<T: FromStr>(text: &str) -> Result<T> {
    number(text, "a length, such as 384")
}

/// A finite number, or a quotient of two.
pub(crate) fn factor(text: &str) -> Result<f64> {
    let part = |text: &str| text.trim().parse().unwrap_or(f64::NAN);
    let value = text.split_once('/').map_or_else(|| part(text), |(a, b)| part(a) / part(b));
    let finite = Some(value).filter(|value| value.is_finite());
    finite.ok_or_else(|| refuse(text, "a finite number, such as 0.5 or 1/255"))
}

pub(crate) fn size(text: &str) -> Result<(&str, usize)> {
    let (name, len) = text.split_once('=').ok_or_else(|| refuse(text, "a size, such as h=32"))?;
    Ok((name.trim(), length(len)?))
}

// The rest are options' values. clap puts the option and the value in front of their errors.

/// An axis, by its number or its name.
#[derive(Clone)]
pub(crate) enum Axis {
    At(isize),
    Named(String),
}

impl std::fmt::Display for Axis {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::At(axis) => axis.fmt(f),
            Self::Named(name) => name.fmt(f),
        }
    }
}

pub(crate) fn join_axis(text: &str) -> Result<Axis, String> {
    if is_name(text) {
        return Ok(Axis::Named(text.trim().to_owned()));
    }
    axis(text).map(Axis::At).map_err(|failure| failure.to_string())
}

/// One value, which clap would take a plain `Vec` not to be.
#[derive(Clone)]
pub(crate) struct Dims(pub Names);

pub(crate) fn dims(text: &str) -> Result<Dims, String> {
    let name = |text: &str| match is_name(text) {
        true => Ok(Some(text.trim().to_owned())),
        false => Err(refuse(text, "a name, such as time")),
    };
    let names = list(text, name).map_err(|failure| failure.to_string())?;
    check_names(&names, names.len()).map(|()| Dims(names)).map_err(|error| error.to_string())
}

/// Whoever writes `-` wants a pipe, and not a file of that name.
pub(crate) fn file() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| match path.as_os_str() == "-" {
        true => Err("standard input and output are not supported; give a file's name"),
        false => Ok(path),
    })
}

pub(crate) fn order(text: &str) -> Result<Order, &'static str> {
    match text.trim() {
        "C" | "c" => Ok(Order::C),
        "F" | "f" => Ok(Order::F),
        _ => Err("expected C or F"),
    }
}

/// One value, which clap would take a plain `Vec` not to be.
#[derive(Clone)]
pub(crate) struct Shape(pub Vec<i128>);

pub(crate) fn shape(text: &str) -> Result<Shape, String> {
    let lengths = list(text, length::<i128>).map_err(|failure| failure.to_string())?;
    let negative: Vec<_> = lengths.iter().filter(|&&len| len < 0).collect();
    if !matches!(negative[..], [] | [-1]) {
        return Err("expected lengths, of which one may be -1".to_owned());
    }
    Ok(Shape(lengths))
}

/// The sides of a chunk or a shard.
#[derive(Clone)]
pub(crate) enum Sides {
    InOrder(Vec<usize>),
    ByName(Vec<(String, usize)>),
}

pub(crate) fn sides(text: &str) -> Result<Sides, String> {
    let side = |len: i128| {
        let side =
            if len == -1 { Some(usize::MAX) } else { len.try_into().ok().filter(|&side| side > 0) };
        side.ok_or_else(|| Failure::usage("expected lengths of 1 or more, or -1 for a whole axis"))
    };
    let named = |(name, len): (&str, &str)| Ok((name.trim().to_owned(), side(length(len)?)?));
    match by_name(text) {
        Some(pairs) => pairs.into_iter().map(named).collect::<Result<_>>().map(Sides::ByName),
        None => list(text, length)
            .and_then(|all| all.into_iter().map(side).collect())
            .map(Sides::InOrder),
    }
    .map_err(|failure| failure.to_string())
}

pub(crate) fn memory(text: &str) -> Result<usize, &'static str> {
    match restride_io::parse_bytes(text) {
        Ok(bytes @ 1..) => Ok(bytes.try_into().unwrap_or(usize::MAX)),
        _ => Err("expected a size, such as 512M or 1.5G"),
    }
}

pub(crate) fn threads(text: &str) -> Result<NonZero<usize>, &'static str> {
    text.trim().parse().map_err(|_| "expected a count of 1 or more")
}
