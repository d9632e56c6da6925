//! The fields of a record, to and from its literal.

use std::fmt::Write;

use super::literal::Literal;
use super::numpy::{from_literal, parse_descr};
use super::{Descr, literal};
use crate::limits;

pub(crate) struct Field {
    /// Padding has an empty one.
    pub name: String,
    pub descr: Descr,
    /// It is empty unless the field is an array.
    pub shape: Vec<usize>,
}

/// The record of these fields, if all have bytes of their own and a header can hold their list.
pub(crate) fn record(fields: &[Field]) -> Option<Descr> {
    let field = |Field { name, descr, shape }: &Field| {
        let shape = if shape.is_empty() {
            String::new()
        } else {
            format!(", {}", Literal::of_shape(shape))
        };
        Some(format!("('{}', {}{shape})", escaped(name), descr.numpy()?))
    };
    let text = format!("[{}]", fields.iter().map(field).collect::<Option<Vec<_>>>()?.join(", "));
    (text.len() as u64 <= limits::NPY_HEADER_BYTES).then(|| parse_descr(&text).ok())?
}

/// The fields of a record. There are none for any other type, or if a field has a title.
pub(crate) fn fields(descr: &Descr) -> Option<Vec<Field>> {
    let text = descr.numpy().filter(|text| text.starts_with('['))?;
    let Literal::List(fields) = literal::value(text).ok()? else { return None };
    let field = |field: &Literal<'_>| {
        let Literal::Tuple(parts) = field else { return None };
        let [Literal::Str { text, .. }, own, rest @ ..] = &parts[..] else { return None };
        let shape = match rest {
            [] => Vec::new(),
            [Literal::Int(len)] => vec![usize::try_from(*len).ok()?],
            [shape, ..] => shape.to_shape()?,
        };
        Some(Field { name: unescaped(text)?, descr: from_literal(own).ok()?, shape })
    };
    fields.iter().map(field).collect()
}

/// A name as Python reads it between single quotes.
fn escaped(name: &str) -> String {
    let mut text = String::new();
    for next in name.chars() {
        _ = match next {
            '\\' | '\'' => write!(text, "\\{next}"),
            _ if next.is_control() => write!(text, "\\x{:02x}", u32::from(next)),
            _ => text.write_char(next),
        };
    }
    text
}

/// The name for a string's source, which may have any of the escapes that `repr` writes.
fn unescaped(mut text: &str) -> Option<String> {
    let mut name = String::new();
    while let Some((plain, escape)) = text.split_once('\\') {
        let (letter, rest) = escape.split_at_checked(1)?;
        let code = |digits: usize| {
            let (number, rest) = rest.split_at_checked(digits)?;
            Some((char::from_u32(u32::from_str_radix(number, 16).ok()?)?, rest))
        };
        let (meant, rest) = match letter {
            "\\" | "'" | "\"" => (letter.chars().next()?, rest),
            "n" => ('\n', rest),
            "r" => ('\r', rest),
            "t" => ('\t', rest),
            "x" => code(2)?,
            "u" => code(4)?,
            "U" => code(8)?,
            _ => return None,
        };
        name.extend(plain.chars().chain([meant]));
        text = rest;
    }
    Some(name + text)
}
