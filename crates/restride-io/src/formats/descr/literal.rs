//! The part of Python's literals that headers are written in.

use std::fmt;

use crate::error::ErrorKind;
use crate::limits::NPY_DEPTH;

/// A value, which prints as Python 3's `repr` does.
#[derive(Debug, PartialEq)]
pub(crate) enum Literal<'t> {
    /// `text` is what stands between the quotes. Only field names have escapes, and they are passed
    /// on unread, so nothing decodes them.
    Str {
        quote: char,
        text: &'t str,
    },
    Int(i128),
    Bool(bool),
    Tuple(Vec<Self>),
    List(Vec<Self>),
}

/// The entries of the dictionary that is all of `text`.
pub(crate) fn dictionary(text: &str) -> Result<Vec<(Literal<'_>, Literal<'_>)>, ErrorKind> {
    let mut parser = Parser { rest: text, depth: 0 };
    parser.expect('{')?;
    let (entries, _) = parser.sequence('}', |parser| {
        let key = parser.value()?;
        parser.expect(':')?;
        Ok((key, parser.value()?))
    })?;
    parser.end().map(|()| entries)
}

/// The value that is all of `text`.
pub(crate) fn value(text: &str) -> Result<Literal<'_>, ErrorKind> {
    let mut parser = Parser { rest: text, depth: 0 };
    let value = parser.value()?;
    parser.end().map(|()| value)
}

struct Parser<'t> {
    rest: &'t str,
    depth: usize,
}

impl<'t> Parser<'t> {
    fn value(&mut self) -> Result<Literal<'t>, ErrorKind> {
        if self.eat('[') {
            return Ok(Literal::List(self.sequence(']', Self::value)?.0));
        }
        if self.eat('(') {
            let (mut items, comma) = self.sequence(')', Self::value)?;
            let bracketed = items.len() == 1 && !comma;
            return Ok(if bracketed { items.remove(0) } else { Literal::Tuple(items) });
        }
        // Python 2 marks text with a `u`, and long integers with an `L`.
        let mut unmarked = self.rest.strip_prefix('u').unwrap_or(self.rest).chars();
        if let Some(quote @ ('\'' | '"')) = unmarked.next() {
            return self.string(quote, unmarked.as_str());
        }
        let end = self.rest.find(|next: char| !next.is_ascii_alphanumeric() && next != '-');
        let (word, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        let value = match (word, word.strip_suffix('L').unwrap_or(word).parse()) {
            ("True", _) => Literal::Bool(true),
            ("False", _) => Literal::Bool(false),
            (_, Ok(integer)) => Literal::Int(integer),
            _ => return Err(self.expected("a value")),
        };
        self.rest = rest;
        Ok(value)
    }

    /// A string whose opening quote stands just before `body`.
    fn string(&mut self, quote: char, body: &'t str) -> Result<Literal<'t>, ErrorKind> {
        let mut chars = body.char_indices();
        while let Some((end, next)) = chars.next().filter(|&(_, next)| next != '\n') {
            if next == '\\' {
                chars.next();
            } else if next == quote {
                self.rest = chars.as_str();
                return Ok(Literal::Str { quote, text: &body[..end] });
            }
        }
        Err(self.expected("a string with its closing quote"))
    }

    /// The items up to `close`, and whether a comma follows the last.
    fn sequence<T>(
        &mut self,
        close: char,
        item: impl Fn(&mut Self) -> Result<T, ErrorKind>,
    ) -> Result<(Vec<T>, bool), ErrorKind> {
        self.depth += 1;
        if self.depth > NPY_DEPTH {
            let reason = format!("the header nests deeper than the limit of {NPY_DEPTH}");
            return Err(ErrorKind::Unsupported(reason));
        }
        let (mut items, mut comma) = (Vec::new(), true);
        while !self.eat(close) {
            if !comma {
                return Err(self.expected(&format!("a comma or `{close}`")));
            }
            items.push(item(self)?);
            comma = self.eat(',');
        }
        self.depth -= 1;
        Ok((items, comma))
    }

    fn eat(&mut self, symbol: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, symbol: char) -> Result<(), ErrorKind> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn end(&self) -> Result<(), ErrorKind> {
        if self.rest.trim().is_empty() { Ok(()) } else { Err(self.expected("the end")) }
    }

    fn expected(&self, wanted: &str) -> ErrorKind {
        let found: String = self.rest.trim().chars().take(20).collect();
        ErrorKind::bad_header(format_args!("expected {wanted}, found {found:?}"))
    }
}

impl Literal<'_> {
    /// The lengths in a tuple of integers that are not negative.
    pub fn to_shape(&self) -> Option<Vec<usize>> {
        let Self::Tuple(items) = self else { return None };
        let len = |item: &Self| if let Self::Int(len) = *item { len.try_into().ok() } else { None };
        items.iter().map(len).collect()
    }

    pub fn of_shape(shape: &[usize]) -> Self {
        Self::Tuple(shape.iter().map(|&len| Self::Int(len as i128)).collect())
    }
}

impl fmt::Display for Literal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined =
            |items: &[Self]| items.iter().map(Self::to_string).collect::<Vec<_>>().join(", ");
        match self {
            Self::Str { quote, text } => write!(f, "{quote}{text}{quote}"),
            Self::Int(value) => value.fmt(f),
            Self::Bool(value) => f.write_str(if *value { "True" } else { "False" }),
            Self::Tuple(items) if items.len() == 1 => write!(f, "({},)", items[0]),
            Self::Tuple(items) => write!(f, "({})", joined(items)),
            Self::List(items) => write!(f, "[{}]", joined(items)),
        }
    }
}
