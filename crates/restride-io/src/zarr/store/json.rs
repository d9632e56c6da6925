//! JSON as Python writes it, with the bare words `NaN`, `Infinity` and `-Infinity`.
//!
//! Attributes such as `missing_value` often have them. In memory each is a string with a mark in
//! front, and it is written as the word that it was.

use std::fs;
use std::io;
use std::path::Path;

use serde_json::{Map, Value};

use crate::zarr::{Attributes, METADATA_FILES};
use crate::{ErrorKind, limits};

const WORDS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];
/// Two noncharacters, which Unicode keeps for such uses.
const MARK: &str = "\u{fdd0}\u{fdef}";

pub(super) type Object = Map<String, Value>;

/// The metadata of an array or a group.
pub(super) struct Node {
    /// One of [`METADATA_FILES`].
    pub file: &'static str,
    pub document: Object,
}

impl Node {
    /// The node in a folder, if it is one.
    pub fn read(folder: &Path) -> Result<Option<Self>, ErrorKind> {
        for file in METADATA_FILES {
            if let Some(document) = read(folder, file)? {
                return Ok(Some(Self { file, document }));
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
            _ if !self.is_version_3() => read(folder, ".zattrs")?.unwrap_or_default(),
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
    let parsed = serde_json::from_slice(&with_words_quoted(&fs::read(path)?));
    parsed.map(Some).map_err(|error| ErrorKind::Malformed(format!("bad {name}: {error}")))
}

/// git-annex and DataLad leave such a link for a file that has not been fetched.
pub(super) fn dangling(what: &str) -> ErrorKind {
    ErrorKind::Malformed(format!("{what} is a link to something that is not there"))
}

fn with_words_quoted(mut text: &[u8]) -> Vec<u8> {
    let (mut quoted, mut in_string) = (Vec::with_capacity(text.len()), false);
    while let Some(&byte) = text.first() {
        let word = WORDS.iter().find(|word| !in_string && text.starts_with(word.as_bytes()));
        if let Some(word) = word {
            quoted.extend(format!("\"{MARK}{word}\"").bytes());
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
    let bare = |text: String, word: &&str| text.replace(&format!("\"{MARK}{word}\""), word);
    WORDS.iter().fold(format!("{document:#}\n"), bare)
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
        let text = serde_json::to_string(&values).expect("its keys are strings").replace(MARK, "");
        Self { values, text }
    }
}

/// A codec, a type or a grid: a name alone, or an object with a name and a configuration.
pub(super) fn named(value: &Value) -> (&str, &Value) {
    (value.as_str().or(value["name"].as_str()).unwrap_or_default(), &value["configuration"])
}

pub(super) fn lengths(value: &Value) -> Option<Vec<usize>> {
    value.as_array()?.iter().map(|len| len.as_u64()?.try_into().ok()).collect()
}
