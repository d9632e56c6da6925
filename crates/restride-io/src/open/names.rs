//! Picking arrays by name. Names are only ever compared, as text.

use std::collections::HashSet;

use glob::Pattern;

use super::{Entry, StoredArray};
use crate::ErrorKind;
use crate::error::Quoted;

pub(super) fn find<'a>(
    arrays: &'a [StoredArray],
    name: Option<&str>,
) -> Result<&'a StoredArray, ErrorKind> {
    match (name, arrays) {
        (None, [only]) => Ok(only),
        (None, []) => Err(ErrorKind::NoSuchArray(holdings(arrays))),
        (None, _) => Err(ErrorKind::NameNeeded(format!("a name is needed: {}", holdings(arrays)))),
        (Some(name), _) => (arrays.iter().find(|array| array.name() == Some(name)))
            .ok_or_else(|| none_that("is named", name, arrays)),
    }
}

pub(super) fn matching<'a>(
    arrays: &'a [StoredArray],
    patterns: &[impl AsRef<str>],
) -> Result<Vec<&'a StoredArray>, ErrorKind> {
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
            if array.name().is_some_and(matches) {
                (found, *chosen) = (true, true);
            }
        }
        if !found {
            return Err(none_that("matches", text, arrays));
        }
    }
    Ok(arrays.iter().zip(chosen).filter_map(|(array, chosen)| chosen.then_some(array)).collect())
}

pub(super) fn check_distinct(entries: &[Entry]) -> Result<(), ErrorKind> {
    let mut seen = HashSet::new();
    match entries.iter().filter_map(|entry| entry.name.as_deref()).find(|&name| !seen.insert(name))
    {
        Some(name) => Err(ErrorKind::Malformed(format!("two arrays are named {}", Quoted(name)))),
        None => Ok(()),
    }
}

fn none_that(verb: &str, text: &str, arrays: &[StoredArray]) -> ErrorKind {
    ErrorKind::NoSuchArray(format!("no array {verb} {}: {}", Quoted(text), holdings(arrays)))
}

fn holdings(arrays: &[StoredArray]) -> String {
    const SHOWN: usize = 5;
    let names = arrays.iter().filter_map(StoredArray::name).take(SHOWN);
    let names = names.map(|name| Quoted(name).to_string()).collect::<Vec<_>>().join(", ");
    match arrays.len() {
        0 => "it holds no arrays".to_owned(),
        _ if names.is_empty() => "its one array has no name".to_owned(),
        count if count <= SHOWN => format!("it holds {names}"),
        count => format!("it holds {names} and {} more", count - SHOWN),
    }
}
