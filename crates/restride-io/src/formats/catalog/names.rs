//! Picking arrays by name. Names are only ever compared, as text.

use std::sync::Arc;

use glob::Pattern;

use super::entry::Entry;
use crate::error::{ErrorKind, Quoted};
use crate::format::Format;

/// A file's arrays, whose names are distinct.
#[derive(Debug)]
pub(crate) struct Entries {
    all: Vec<Arc<Entry>>,
    /// The places in `all`, in the order of the names.
    by_name: Vec<usize>,
}

impl Entries {
    pub fn new(entries: Vec<Entry>) -> Result<Self, ErrorKind> {
        let name = |&place: &usize| entries[place].name.as_deref();
        let mut by_name = Vec::from_iter(0..entries.len());
        by_name.sort_unstable_by_key(name);
        let repeated = |two: &[usize]| name(&two[0]).filter(|&own| name(&two[1]) == Some(own));
        if let Some(name) = by_name.windows(2).find_map(repeated) {
            return Err(ErrorKind::Malformed(format!("two arrays are named {}", Quoted(name))));
        }
        Ok(Self { all: entries.into_iter().map(Arc::new).collect(), by_name })
    }

    /// In the file's order.
    pub fn all(&self) -> &[Arc<Entry>] {
        &self.all
    }

    pub fn find(&self, name: Option<&str>) -> Result<&Arc<Entry>, ErrorKind> {
        let held = || holdings(self.all.iter().map(|entry| entry.name.as_deref()));
        match (name, self.all()) {
            (None, [only]) => Ok(only),
            (None, []) => Err(ErrorKind::NoSuchArray(held())),
            (None, _) => Err(ErrorKind::NameNeeded(format!("a name is needed: {}", held()))),
            (Some(text), all) => {
                let rank = self.by_name.binary_search_by_key(&name, |&at| all[at].name.as_deref());
                let found = rank.map(|rank| &all[self.by_name[rank]]);
                found.map_err(|_| none_that("is named", text, &held()))
            }
        }
    }
}

/// A name as a listing has it. Zarr writes a path from the root with a slash in front.
pub(crate) fn as_stored(name: &str, format: Format) -> &str {
    if format == Format::Zarr { name.trim_matches('/') } else { name }
}

/// For each array, whether its name matches any of the patterns.
pub(crate) fn matching(
    arrays: &[Arc<Entry>],
    patterns: &[impl AsRef<str>],
) -> Result<Vec<bool>, ErrorKind> {
    let mut chosen = vec![false; arrays.len()];
    for text in patterns.iter().map(AsRef::as_ref) {
        // To the `glob` crate, `**` is a run of folders.
        let mut single: Vec<char> = text.chars().collect();
        single.dedup_by(|a, b| (*a, *b) == ('*', '*'));
        let pattern = Pattern::new(&String::from_iter(single)).ok();
        let matches =
            |name: &str| name == text || pattern.as_ref().is_some_and(|p| p.matches(name));
        let mut found = false;
        for (array, chosen) in arrays.iter().zip(&mut chosen) {
            if array.name.as_deref().is_some_and(matches) {
                (found, *chosen) = (true, true);
            }
        }
        if !found {
            return Err(none_that(
                "matches",
                text,
                &holdings(arrays.iter().map(|array| array.name.as_deref())),
            ));
        }
    }
    Ok(chosen)
}

fn none_that(verb: &str, text: &str, holdings: &str) -> ErrorKind {
    ErrorKind::NoSuchArray(format!("no array {verb} {}: {holdings}", Quoted(text)))
}

fn holdings<'a>(names: impl ExactSizeIterator<Item = Option<&'a str>>) -> String {
    const SHOWN: usize = 5;
    let count = names.len();
    let names = names.flatten().take(SHOWN).map(|name| Quoted(name).to_string());
    let names = names.collect::<Vec<_>>().join(", ");
    match count {
        0 => "it holds no arrays".to_owned(),
        _ if names.is_empty() => "its one array has no name".to_owned(),
        count if count <= SHOWN => format!("it holds {names}"),
        count => format!("it holds {names} and {} more", count - SHOWN),
    }
}
