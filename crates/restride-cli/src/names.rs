//! Which arrays the output has, and under which names.

use std::collections::HashSet;

use restride_io::{ArrayFile, Contents, StoredArray};

use crate::failure::{Failure, Result};
use crate::steps::MANY;

#[derive(clap::Args)]
pub(crate) struct Names {
    /// Leave out the arrays that match
    #[arg(long, value_name = "GLOB", help_heading = MANY, conflicts_with = "name")]
    exclude: Vec<String>,
    /// Rename the arrays that match, after the steps. Each * of NEW is what that of OLD matched:
    /// 'transformer.*=model.*'. Several apply one after the other
    #[arg(long, value_name = "OLD=NEW", help_heading = MANY, conflicts_with = "name")]
    #[arg(value_parser = Renaming::parse)]
    rename: Vec<Renaming>,
}

/// The text between the stars of each side.
#[derive(Clone)]
struct Renaming {
    old: Vec<String>,
    new: Vec<String>,
}

impl Renaming {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let pieces = |side: &str| side.split('*').map(str::to_owned).collect::<Vec<_>>();
        match text.split('=').collect::<Vec<_>>()[..] {
            [old, new] if pieces(new).len() > pieces(old).len() => Err("NEW has more * than OLD"),
            [old, new] if !old.is_empty() && !new.is_empty() => {
                Ok(Self { old: pieces(old), new: pieces(new) })
            }
            _ => Err("expected OLD=NEW, as in 'transformer.*=model.*'"),
        }
    }

    /// The new name, if this one matches. Each star but the last takes as little as it can.
    fn of(&self, name: &str) -> Option<String> {
        let mut rest = name.strip_prefix(&self.old[0])?;
        let mut matched = Vec::new();
        if let [_, middle @ .., last] = &self.old[..] {
            rest = rest.strip_suffix(last)?;
            for piece in middle {
                let (before, after) = rest.split_once(piece)?;
                matched.push(before);
                rest = after;
            }
            matched.push(std::mem::take(&mut rest));
        }
        let after_stars =
            matched.iter().zip(&self.new[1..]).flat_map(|(star, piece)| [star, &**piece]);
        rest.is_empty().then(|| [&*self.new[0]].into_iter().chain(after_stars).collect())
    }
}

impl Names {
    /// The names of the arrays that are left out. Each pattern must match in some input.
    pub fn excluded<'f>(&self, files: &'f [ArrayFile]) -> Result<HashSet<&'f str>> {
        let mut excluded = HashSet::new();
        for pattern in &self.exclude {
            let mut matches: Vec<_> = files.iter().map(|file| file.matching(&[pattern])).collect();
            if matches.iter().all(Result::is_err) {
                matches.swap_remove(0)?;
            }
            excluded.extend(matches.into_iter().flatten().flatten().filter_map(StoredArray::name));
        }
        Ok(excluded)
    }

    pub fn apply(&self, contents: &mut Contents<'_>, excluded: &HashSet<&str>) -> Result {
        if self.rename.is_empty() && excluded.is_empty() {
            return Ok(());
        }
        let mut are_used = vec![false; self.rename.len()];
        contents.rename(|name| {
            let mut name = Some(name).filter(|name| !excluded.contains(name))?.to_owned();
            for (renaming, is_used) in self.rename.iter().zip(&mut are_used) {
                if let Some(new) = renaming.of(&name) {
                    (name, *is_used) = (new, true);
                }
            }
            Some(name)
        })?;
        match are_used.iter().position(|&is_used| !is_used) {
            Some(unused) => {
                let old = self.rename[unused].old.join("*");
                Err(Failure::failed(format_args!("--rename: no array matches {old:?}")))
            }
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stars_carry_their_text_over() {
        for (rule, name, new) in [
            ("transformer.*=model.*", "transformer.h.0", Some("model.h.0")),
            (
                "h.*.attn.*=layers.*.self_attn.*",
                "h.10.attn.c.attn.w",
                Some("layers.10.self_attn.c.attn.w"),
            ),
            ("*=a.*", "", Some("a.")),
            ("*.weight=w", "é.weight", Some("w")),
            ("a=b", "ab", None),
            ("ab*ba=*", "aba", None),
            ("a[0]?=b", "a[0]?", Some("b")),
        ] {
            assert_eq!(Renaming::parse(rule).unwrap().of(name).as_deref(), new, "{rule} on {name}");
        }
        for rule in ["a", "a=", "=b", "a=b=c", "a=*"] {
            assert!(Renaming::parse(rule).is_err(), "{rule}");
        }
    }
}
