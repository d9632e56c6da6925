//! JSON as Python writes it, with the bare words `NaN`, `Infinity` and `-Infinity`, and with
//! numbers of any length.
//!
//! Attributes such as `missing_value` often have the words. In memory each is a string with a mark
//! in front, and it is written as the word that it was. So is a number that 64 bits would change.
//! serde_json's `arbitrary_precision` would keep those too, but it changes how every other crate in
//! a program reads numbers.

use std::fs;
use std::io;
use std::path::Path;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Number, Value};

use crate::error::ErrorKind;
use crate::formats::catalog::chunked::{Attributes, METADATA_FILES};
use crate::limits;

const WORDS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];
/// Two noncharacters, which Unicode keeps for such uses.
const MARK: &str = "\u{fdd0}\u{fdef}";

pub(super) type Object = Map<String, Value>;

/// The metadata of an array or a group.
#[derive(Clone)]
pub(super) struct Node {
    /// One of [`METADATA_FILES`].
    pub file: &'static str,
    pub document: Object,
    /// What the `.zattrs` of version 2 holds, if that has been read with it.
    pub attributes: Option<Object>,
}

impl Node {
    /// The node in a folder, if it is one.
    pub fn read(folder: &Path) -> Result<Option<Self>, ErrorKind> {
        for file in METADATA_FILES {
            if let Some(document) = read(folder, file)? {
                return Ok(Some(Self { file, document, attributes: None }));
            }
        }
        Ok(None)
    }

    pub fn is_version_3(&self) -> bool {
        self.file == "zarr.json"
    }

    pub fn is_group(&self) -> bool {
        self.file == ".zgroup" || self.document.get("node_type").is_some_and(|kind| kind == "group")
    }

    /// Takes the attributes out, or reads them from the file that version 2 keeps them in.
    pub fn take_attributes(&mut self, folder: &Path) -> Result<Object, ErrorKind> {
        Ok(match self.document.shift_remove("attributes") {
            _ if !self.is_version_3() => match self.attributes.take() {
                Some(attributes) => attributes,
                None => read(folder, ".zattrs")?.unwrap_or_default(),
            },
            Some(Value::Object(attributes)) => attributes,
            _ => Object::new(),
        })
    }
}

/// The object in a file, if there is such a file.
pub(super) fn read(folder: &Path, name: &str) -> Result<Option<Object>, ErrorKind> {
    let path = folder.join(name);
    let metadata = match fs::metadata(&path) {
        Ok(metadata) if metadata.is_file() => metadata,
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
        Err(_) if path.is_symlink() => return Err(dangling(name)),
        _ => return Ok(None),
    };
    limits::check(metadata.len(), "bytes of metadata", limits::ZARR_METADATA_BYTES)?;
    parse(&fs::read(path)?, name).map(Some)
}

/// The object in some text, which errors call by a name.
pub(super) fn parse(text: &[u8], name: &str) -> Result<Object, ErrorKind> {
    let parsed = serde_json::from_slice(&with_words_quoted(text));
    parsed.map_err(|error| ErrorKind::Malformed(format!("bad {name}: {error}")))
}

/// The attributes that a caller gives.
pub(super) fn attributes(text: &str) -> Result<Object, ErrorKind> {
    limits::check(text.len() as u64, "bytes of attributes", limits::ZARR_METADATA_BYTES / 2)?;
    parse(text.as_bytes(), "attributes")
}

/// git-annex and DataLad leave such a link for a file that has not been fetched.
pub(super) fn dangling(what: &str) -> ErrorKind {
    ErrorKind::Malformed(format!("{what} is a link to something that is not there"))
}

/// The word or the number at the start of some text.
fn leading_word(text: &[u8]) -> Option<&str> {
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    let word = &text[..text.iter().take_while(is_part).count()];
    str::from_utf8(word).ok().filter(|word| !word.is_empty())
}

/// Whether a word is left to serde_json, which gives it back with the same value or refuses it.
fn is_held(word: &str) -> bool {
    let digits = |number: &str| {
        let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    };
    if !is_numeral(word) {
        !WORDS.contains(&word)
    } else if word.contains(['.', 'e', 'E']) {
        let held = word.parse().ok().and_then(Number::from_f64);
        held.is_some_and(|held| digits(&held.to_string()) == digits(word))
    } else {
        word.parse::<u64>().is_ok() || word.parse::<i64>().is_ok_and(|number| number < 0)
    }
}

fn is_numeral(word: &str) -> bool {
    word.starts_with(|first: char| first == '-' || first.is_ascii_digit())
        && serde_json::from_str::<IgnoredAny>(word).is_ok()
}

fn with_words_quoted(mut text: &[u8]) -> Vec<u8> {
    let (mut quoted, mut in_string) = (Vec::with_capacity(text.len()), false);
    while let Some(&byte) = text.first() {
        if !in_string && let Some(word) = leading_word(text) {
            match is_held(word) {
                true => quoted.extend(word.bytes()),
                false => quoted.extend(format!("\"{MARK}{word}\"").bytes()),
            }
            text = &text[word.len()..];
            continue;
        }
        in_string ^= byte == b'"';
        let (taken, rest) = text.split_at(if byte == b'\\' { text.len().min(2) } else { 1 });
        quoted.extend_from_slice(taken);
        text = rest;
    }
    quoted
}

pub(super) fn to_text(document: &Value) -> String {
    as_written(&format!("{document:#}\n"))
}

/// Some JSON with its marked strings as the words that they were.
pub(super) fn as_written(text: &str) -> String {
    with_bare(text, &format!("\"{MARK}"), |word| WORDS.contains(&word) || is_numeral(word))
}

/// Takes `opening` and the next quote from around each word that `is_bare`.
fn with_bare(text: &str, opening: &str, is_bare: impl Fn(&str) -> bool) -> String {
    let mut pieces = text.split(opening);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| match piece.split_once('"') {
        Some((word, rest)) if is_bare(word) && !text.ends_with('\\') => text + word + rest,
        _ => text + opening + piece,
    })
}

/// The metadata that was in a file, as the type with which `zarrs` checks it.
pub(super) fn checked<T: DeserializeOwned>(document: &Value, file: &str) -> Result<T, ErrorKind> {
    serde_json::from_value(document.clone()).map_err(|error| {
        let escaped = format!("string \"{}", MARK.escape_debug());
        let reason = with_bare(&error.to_string(), &escaped, |_| true).replace(MARK, "");
        ErrorKind::Malformed(format!("bad {file}: {reason}"))
    })
}

/// The float that is nearest to a number, or that a word stands for.
pub(super) fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.strip_prefix(MARK)?.parse().ok())
}

/// The text of a string, or the word that stood in its place.
pub(super) fn unmarked(text: &str) -> &str {
    text.strip_prefix(MARK).unwrap_or(text)
}

/// The text of a value that the user wrote as a string.
pub(super) fn as_string(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.starts_with(MARK))
}

impl From<Object> for Attributes {
    fn from(values: Object) -> Self {
        let text = serde_json::to_string(&values).expect("its keys are strings");
        let text = with_bare(&text, &format!("\"{MARK}"), is_numeral).replace(MARK, "");
        Self { values, text }
    }
}

/// A codec, a type or a grid: a name alone, or an object with a name and a configuration.
pub(super) fn named(value: &Value) -> (&str, &Value) {
    let name = value.as_str().or(value["name"].as_str()).unwrap_or_default();
    (unmarked(name), &value["configuration"])
}

pub(super) fn lengths(value: &Value) -> Option<Vec<usize>> {
    value.as_array()?.iter().map(|len| len.as_u64()?.try_into().ok()).collect()
}
