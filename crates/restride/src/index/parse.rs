//! A key as text, in Python's syntax.
//!
//! The text is read into a tree first, since what a pair of brackets means depends on what is in
//! them and around them.

use super::Index;
use crate::{Element, Error, MAX_RANK, Result, View};

impl Index {
    /// Parses what Python takes between the brackets of `a[...]`.
    ///
    /// | written | meaning |
    /// |---|---|
    /// | `2`, `-1` | one position |
    /// | `:`, `1:-1`, `::-2` | a [slice](Self::slice) |
    /// | `None`, `np.newaxis` | [`NEW_AXIS`](Self::NEW_AXIS) |
    /// | `...` | [`REST`](Self::REST) |
    /// | `[0, 2]`, `[[0], [2]]`, `[]` | an array of integers |
    /// | `[True, False]` | a mask |
    /// | `@rows.npy`, `@"a, b.npy"` | whatever `load` gives for that name |
    ///
    /// The outer brackets may be left on where they cannot be a list, as in `[0, ::-1]`. `load` is
    /// called only once all of the text has been read.
    ///
    /// ```
    /// use restride::{Error, Index, View};
    ///
    /// let key = Index::parse_key("::-1, @columns", |_name| Ok::<_, Error>(Index::from([2, 0])))?;
    /// let m = View::from_slice(&[0, 1, 2, 3, 4, 5], [2, 3])?;
    /// assert_eq!(m.numpy_index(key)?.to_vec()?, [5, 3, 2, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn parse_key<E: From<Error>>(
        text: &str,
        mut load: impl FnMut(&str) -> Result<Self, E>,
    ) -> Result<Vec<Self>, E> {
        let index = |node: &Node<'_>| match *node {
            Node::Integer(position) => Ok(Self::from(position)),
            Node::Slice { start, stop, step } => Ok(Self::slice(start, stop, step.unwrap_or(1))),
            Node::None => Ok(Self::NEW_AXIS),
            Node::Ellipsis => Ok(Self::REST),
            Node::File(name) => load(name),
            Node::Bool(_) | Node::List(_) | Node::Tuple(_) => Ok(array(node)?),
        };
        Parser { text, rest: text }.key()?.iter().map(index).collect()
    }
}

enum Node<'t> {
    Integer(i128),
    Bool(bool),
    Slice { start: Option<isize>, stop: Option<isize>, step: Option<isize> },
    None,
    Ellipsis,
    File(&'t str),
    List(Vec<Self>),
    Tuple(Vec<Self>),
}

impl Node<'_> {
    fn items(&self) -> Option<&[Self]> {
        match self {
            Self::List(items) | Self::Tuple(items) => Some(items),
            _ => None,
        }
    }

    fn fits_in_a_list(&self) -> bool {
        matches!(self, Self::Integer(_) | Self::Bool(_) | Self::List(_) | Self::Tuple(_))
    }
}

fn invalid(reason: impl std::fmt::Display) -> Error {
    Error::invalid("key", reason)
}

/// The index array or mask that nested lists spell.
fn array(node: &Node<'_>) -> Result<Index> {
    let (mut shape, mut level) = (Vec::new(), vec![node]);
    while let Some(first) = level.iter().find_map(|node| node.items()) {
        if level.iter().any(|node| node.items().map(<[_]>::len) != Some(first.len())) {
            return Err(invalid(
                "the rows of a nested list must all have one shape; \
                 if these are the indices of a key, drop the outer brackets",
            ));
        }
        shape.push(first.len());
        level = level.iter().filter_map(|node| node.items()).flatten().collect();
    }
    let (mut integers, mut bools) = (Vec::new(), Vec::new());
    for node in level {
        match *node {
            Node::Integer(value) => integers.push(
                i64::try_from(value).map_err(|_| invalid(format_args!("{value} is too large")))?,
            ),
            Node::Bool(value) => bools.push(value),
            _ => return Err(invalid("a list can hold only integers, or True and False")),
        }
    }
    match (&integers[..], &bools[..]) {
        (_, []) => shaped(&integers, &shape),
        ([], _) => shaped(&bools, &shape),
        _ => Err(invalid("a list cannot mix integers with True and False")),
    }
}

fn shaped<T: Element>(values: &[T], shape: &[usize]) -> Result<Index> {
    View::from_slice(values, shape).map(Index::from)
}

/// Every spelling of an item that is one fixed word.
fn keyword(word: &str) -> Option<Node<'static>> {
    match word {
        "True" | "true" => Some(Node::Bool(true)),
        "False" | "false" => Some(Node::Bool(false)),
        "None" | "newaxis" | "np.newaxis" | "numpy.newaxis" => Some(Node::None),
        "..." | "…" | "Ellipsis" => Some(Node::Ellipsis),
        _ => None,
    }
}

struct Parser<'t> {
    text: &'t str,
    /// The end of `text` that is still to be read.
    rest: &'t str,
}

impl<'t> Parser<'t> {
    fn key(&mut self) -> Result<Vec<Node<'t>>> {
        if self.text.trim().is_empty() {
            return Err(invalid("it is empty; write ... to select everything"));
        }
        Ok(match self.expression(None, 0)? {
            Node::Tuple(items) => items,
            Node::List(items) if !items.iter().all(Node::fits_in_a_list) => items,
            item => vec![item],
        })
    }

    /// Items up to `close`, or to the end. As in Python, it is a comma that makes a tuple.
    fn expression(&mut self, close: Option<char>, depth: usize) -> Result<Node<'t>> {
        // The deepest array, inside the key's own brackets.
        if depth > MAX_RANK + 1 {
            return Err(invalid(format_args!("lists can nest only {MAX_RANK} deep")));
        }
        let (mut items, mut comma) = (Vec::new(), true);
        while !self.closes(close) {
            if !comma {
                let close = close.map(|close| format!(" or `{close}`")).unwrap_or_default();
                return Err(self.expected(&format!("a comma{close}")));
            }
            items.push(self.item(depth)?);
            comma = self.eat(',');
        }
        Ok(match close {
            Some(']') => Node::List(items),
            _ if items.len() == 1 && !comma => items.remove(0),
            _ => Node::Tuple(items),
        })
    }

    fn item(&mut self, depth: usize) -> Result<Node<'t>> {
        let start = self.atom(depth)?;
        if !self.eat(':') {
            return start.ok_or_else(|| self.expected(AN_ITEM));
        }
        let stop = self.atom(depth)?;
        let step = if self.eat(':') { self.atom(depth)? } else { None };
        Ok(Node::Slice { start: bound(start)?, stop: bound(stop)?, step: bound(step)? })
    }

    /// Anything but a slice, or nothing if punctuation comes first.
    fn atom(&mut self, depth: usize) -> Result<Option<Node<'t>>> {
        let node = if self.eat('[') {
            self.expression(Some(']'), depth + 1)?
        } else if self.eat('(') {
            self.expression(Some(')'), depth + 1)?
        } else if self.eat('@') {
            Node::File(self.file_name()?)
        } else if self.eat('-') {
            Node::Integer(-self.natural("an integer")?)
        } else if self.eat('+') {
            Node::Integer(self.natural("an integer")?)
        } else if self.word().is_empty() {
            return Ok(None);
        } else if let Some(node) = keyword(self.word()) {
            self.take(self.word().len());
            node
        } else {
            Node::Integer(self.natural(AN_ITEM)?)
        };
        Ok(Some(node))
    }

    fn natural(&mut self, wanted: &str) -> Result<i128> {
        self.skip_space();
        let word = self.word();
        let digits = word.replace('_', "");
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(self.expected(wanted));
        }
        self.take(word.len());
        digits.parse().map_err(|_| invalid(format_args!("{word} is too large")))
    }

    fn file_name(&mut self) -> Result<&'t str> {
        if let Some(quote) = ['"', '\''].into_iter().find(|&quote| self.eat(quote)) {
            let name = self.take_until(|next| next == quote);
            return if self.eat(quote) { Ok(name) } else { Err(self.expected("a closing quote")) };
        }
        match self.take_until(|next| ",])".contains(next)).trim_end() {
            "" => Err(self.expected("a file name")),
            name => Ok(name),
        }
    }

    /// The text up to the next space or punctuation, which stays unread.
    fn word(&self) -> &'t str {
        let ends_word = |next: char| next.is_whitespace() || ",:[]()".contains(next);
        self.rest.split(ends_word).next().unwrap_or_default()
    }

    fn closes(&mut self, close: Option<char>) -> bool {
        self.skip_space();
        close.map_or(self.rest.is_empty(), |close| self.eat(close))
    }

    fn eat(&mut self, symbol: char) -> bool {
        self.skip_space();
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn skip_space(&mut self) {
        self.rest = self.rest.trim_start();
    }

    fn take_until(&mut self, stop: impl Fn(char) -> bool) -> &'t str {
        self.take(self.rest.find(stop).unwrap_or(self.rest.len()))
    }

    fn take(&mut self, len: usize) -> &'t str {
        let taken;
        (taken, self.rest) = self.rest.split_at(len);
        taken
    }

    fn expected(&self, wanted: &str) -> Error {
        let column = self.text.chars().count() - self.rest.chars().count() + 1;
        let found = match (self.word(), self.rest.chars().next()) {
            (_, None) => return invalid(format_args!("expected {wanted} at the end")),
            ("", Some(symbol)) => symbol.to_string(),
            (word, _) => word.to_owned(),
        };
        invalid(format_args!("expected {wanted} at column {column}, found {found:?}"))
    }
}

const AN_ITEM: &str = "an integer, start:stop:step, a list, None, ... or @file";

/// One part of a slice. Python clamps these to the axis, so a huge one can be clamped here.
fn bound(node: Option<Node<'_>>) -> Result<Option<isize>> {
    const LIMIT: i128 = isize::MAX as i128;
    match node {
        None | Some(Node::None) => Ok(None),
        Some(Node::Integer(value)) => Ok(Some(value.clamp(-LIMIT, LIMIT) as isize)),
        Some(_) => Err(invalid("the parts of start:stop:step must be integers or None")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `arange(6).reshape(2, 3)[text]`, where a file's name stands for its length.
    fn select(text: &str) -> Result<(Vec<usize>, Vec<i32>)> {
        let key = Index::parse_key(text, |name| Ok::<_, Error>(Index::from(name.len())))?;
        let view = View::from_slice(&[0, 1, 2, 3, 4, 5], [2, 3])?.numpy_index(key)?;
        Ok((view.shape().to_vec(), view.to_vec()?))
    }

    #[track_caller]
    fn check(spellings: &[&str], shape: &[usize], values: &[i32]) {
        for text in spellings {
            assert_eq!(select(text), Ok((shape.to_vec(), values.to_vec())), "{text}");
        }
    }

    #[test]
    fn a_key_that_reads_as_a_ragged_list_is_told_to_drop_its_brackets() {
        let message = select("[[0,1],1]").unwrap_err().to_string();
        assert!(message.contains("drop the outer brackets"), "{message}");
        check(&["[0,1],1"], &[2], &[1, 4]);
    }

    #[test]
    fn integers_and_slices() {
        check(&["1,2", " +1 , - 1 , ", "(1, 2)", "((1), 0_2)", "1,\t2\r\n"], &[], &[5]);
        check(&["1, ::-1", "[1, ::-1]", "(1, None:None:-1)", "1, 2 : : -1"], &[3], &[5, 4, 3]);
        check(&["1:, :-1", "1:99999999999999999999999:, 0:2"], &[1, 2], &[3, 4]);
        check(&["::-99999999999999999999999"], &[1, 3], &[3, 4, 5]);
        check(&["()", ":", "...", "…", "Ellipsis", "[:]"], &[2, 3], &[0, 1, 2, 3, 4, 5]);
        check(&["..., 0, None", "[..., 0, np.newaxis]"], &[2, 1], &[0, 3]);
    }

    #[test]
    fn brackets_that_can_be_a_list_are_one() {
        check(&["[1, 0]", "[1,0,],", "(1, 0),", "([1, 0])"], &[2, 3], &[3, 4, 5, 0, 1, 2]);
        check(&["[[1]]"], &[1, 1, 3], &[3, 4, 5]);
        check(&["[[0], [1]], [2, 0]", "[(0,), (1,)], (2, 0)"], &[2, 2], &[2, 0, 5, 3]);
        check(&["[]"], &[0, 3], &[]);
        check(&["[[], []]"], &[2, 0, 3], &[]);
    }

    #[test]
    fn masks() {
        check(&[":, [True, False, True]", "[:, [true, false, true]]"], &[2, 2], &[0, 2, 3, 5]);
        check(&["[[False, True, False], [True, False, False]]"], &[2], &[1, 3]);
        check(&["False"], &[0, 2, 3], &[]);
    }

    #[test]
    fn file_names_end_at_punctuation_unless_quoted() {
        check(&["@a,@bc", "[ @ a , @c: ]", "@',', @\") \""], &[], &[5]);
    }

    #[test]
    fn errors_say_what_and_where() {
        for (text, message) in [
            (" ", "it is empty"),
            ("1 2", "expected a comma at column 3, found \"2\""),
            ("1,,2", "at column 3, found \",\""),
            ("…, 1.5", "at column 4, found \"1.5\""),
            ("1..3", "start:stop:step"),
            ("1:2:3:4", "expected a comma at column 6"),
            ("[0, 1", "expected a comma or `]` at the end"),
            ("(0, 1]", "expected a comma or `)` at column 6"),
            ("--1", "expected an integer at column 2"),
            ("[0]:1", "must be integers or None"),
            ("[[0, 1], [0]]", "one shape"),
            ("[0, [1]]", "one shape"),
            ("0, [1, None]", "only integers"),
            ("[True, 1]", "cannot mix"),
            ("[9223372036854775808]", "too large"),
            (&"9".repeat(40), "too large"),
            ("@, 1", "expected a file name"),
            ("@'a", "expected a closing quote"),
            (&"[".repeat(100_000), "nest only 64 deep"),
        ] {
            let error = select(text).unwrap_err().to_string();
            assert!(error.contains(message), "{text}: {error}");
        }
    }
}
