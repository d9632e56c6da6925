//! Patterns such as `b (h p) w c -> b h w (p c)`, with the meaning of einops's `rearrange`.
//!
//! Each side lists the axes of an array. Parentheses group names into one axis, slowest first.
//! `1` and `()` are axes of length 1, and `...` stands for all the axes that are not named. Every
//! name appears once on each side, so a pattern comes down to a reshape that splits the groups on
//! the left, a permutation, and a reshape that merges the groups on the right.

use std::{fmt, iter};

use crate::{Error, MAX_RANK, Result};

/// A solved pattern: `reshape(split).permute(axes).reshape(merged)`.
#[derive(Debug)]
pub(crate) struct Rearrangement {
    pub split: Vec<usize>,
    pub axes: Vec<usize>,
    pub merged: Vec<usize>,
    /// The output axis that each input axis becomes, unless it is split, merged or dropped.
    pub whole: Vec<Option<usize>>,
}

/// Solves `pattern` for an array of this `shape`. `sizes` gives lengths by name, and may leave out
/// one name in each group on the left.
pub(crate) fn solve(
    pattern: &str,
    sizes: &[(&str, usize)],
    shape: &[usize],
) -> Result<Rearrangement> {
    Pattern::parse(pattern)
        .and_then(|parsed| parsed.solve(sizes, shape))
        .map_err(|reason| refusal(pattern, reason))
}

/// A pattern for a caller whose lengths are symbols: the names in each input axis, the permutation of all
/// those, and how many of them each output axis takes.
pub type Outline = (Vec<Vec<String>>, Vec<usize>, Vec<usize>);

/// Checks all of `pattern` that does not depend on lengths. `sized` are the names that have one given.
pub fn outline(pattern: &str, sized: &[&str], rank: usize) -> Result<Outline> {
    let ones = Vec::from_iter(sized.iter().map(|&name| (name, 1)));
    let of = |parsed: Pattern<'_>| {
        let fixed = parsed.left.iter().filter(|term| matches!(term, Term::Group(_))).count();
        let rest = rank.saturating_sub(fixed);
        if rank < fixed || (rest > 0 && fixed == parsed.left.len()) {
            return Err(format!("its left side has rank {fixed}, and the array has rank {rank}"));
        }
        let axes = parsed.solve(&ones, &vec![1; rank])?.axes;
        let groups = parsed.left.iter().flat_map(|term| {
            let names = Vec::from_iter(term.names().iter().map(|&name| name.to_owned()));
            iter::repeat_n(names, if matches!(term, Term::Rest) { rest } else { 1 })
        });
        Ok((groups.collect(), axes, counts(&parsed.right, rest).collect()))
    };
    Pattern::parse(pattern).and_then(of).map_err(|reason| refusal(pattern, reason))
}

fn refusal(pattern: &str, reason: Reason) -> Error {
    Error::invalid(format_args!("pattern {pattern:?}"), reason)
}

/// Why a pattern was refused. [`refusal`] adds the pattern itself.
type Reason = String;

const REST: &str = "...";

/// A pattern with the same names on both sides, once each. [`REST`] counts as a name.
struct Pattern<'a> {
    left: Vec<Term<'a>>,
    right: Vec<Term<'a>>,
}

enum Term<'a> {
    /// One axis, made of these names. A bare name is a group of one, and a unit axis of none.
    Group(Vec<&'a str>),
    /// A bare `...`, whose axes stay apart.
    Rest,
}

impl<'a> Pattern<'a> {
    fn parse(text: &'a str) -> Result<Self, Reason> {
        let (left, right) = text
            .split_once("->")
            .filter(|(_, right)| !right.contains("->"))
            .ok_or("it needs exactly one `->`")?;
        let (left, right) = (parse_side(left)?, parse_side(right)?);

        for (side, terms, other) in [("left", &left, &right), ("right", &right, &left)] {
            if names(terms).filter(|&name| name != REST).count() > MAX_RANK {
                return Err(format!("the {side} side names more than {MAX_RANK} axes"));
            }
            for name in names(terms) {
                if names(terms).filter(|&twin| twin == name).count() > 1 {
                    return Err(format!("`{name}` appears more than once on the {side} side"));
                }
                if !names(other).any(|twin| twin == name) {
                    return Err(format!("`{name}` appears only on the {side} side"));
                }
            }
        }
        if left.iter().any(|term| matches!(term, Term::Group(names) if names.contains(&REST))) {
            return Err("`...` can be inside parentheses only on the right side".into());
        }
        Ok(Self { left, right })
    }

    fn solve(&self, sizes: &[(&str, usize)], shape: &[usize]) -> Result<Rearrangement, Reason> {
        self.check_sizes(sizes)?;
        let (names, split): (Vec<_>, Vec<_>) = self.split(sizes, shape)?.into_iter().unzip();

        let (mut axes, mut merged) = (Vec::new(), Vec::new());
        for term in &self.right {
            let first = axes.len();
            for name in term.names() {
                axes.extend((0..names.len()).filter(|&axis| names[axis] == *name));
            }
            let lens = axes[first..].iter().map(|&axis| split[axis]);
            match term {
                Term::Rest => merged.extend(lens),
                Term::Group(_) => merged.push(term.product(lens)?),
            }
        }
        let rest = names.iter().filter(|&&name| name == REST).count();
        let outputs: Vec<_> =
            lone_axes(&self.right, rest).map(|at| at.map(|at| axes[at])).collect();
        let find =
            |input: Option<usize>| outputs.iter().position(|&own| own.is_some() && own == input);
        let whole = lone_axes(&self.left, rest).map(find).collect();
        Ok(Rearrangement { split, axes, merged, whole })
    }

    fn check_sizes(&self, sizes: &[(&str, usize)]) -> Result<(), Reason> {
        for (at, &(name, size)) in sizes.iter().enumerate() {
            if name == REST || !names(&self.left).any(|known| known == name) {
                return Err(format!("size {name}={size} is given, but no axis has that name"));
            }
            if let Some(first) = size_of_name(&sizes[..at], name) {
                return Err(format!("`{name}` is given two sizes, {first} and {size}"));
            }
        }
        Ok(())
    }

    /// The name and length of each axis once the groups on the left are split. All the axes that
    /// `...` stands for share its name.
    fn split(
        &self,
        sizes: &[(&str, usize)],
        shape: &[usize],
    ) -> Result<Vec<(&'a str, usize)>, Reason> {
        let groups = self.left.iter().filter(|term| matches!(term, Term::Group(_))).count();
        let has_rest = groups < self.left.len();
        if shape.len() < groups || (shape.len() > groups && !has_rest) {
            let (least, rank) = (if has_rest { " or more" } else { "" }, shape.len());
            return Err(format!("it is for rank {groups}{least}, but {shape:?} has rank {rank}"));
        }

        let mut split = Vec::new();
        let mut axes = shape.iter().copied().enumerate();
        for term in &self.left {
            if let Term::Rest = term {
                split.extend(axes.by_ref().take(shape.len() - groups).map(|(_, len)| (REST, len)));
            } else if let Some((axis, len)) = axes.next() {
                let inferred = term.infer(sizes, axis, len)?;
                let len_of = |name| size_of_name(sizes, name).unwrap_or(inferred);
                split.extend(term.names().iter().map(|&name| (name, len_of(name))));
            }
        }
        Ok(split)
    }
}

impl<'a> Term<'a> {
    fn names(&self) -> &[&'a str] {
        match self {
            Self::Group(names) => names,
            Self::Rest => &[REST],
        }
    }

    /// Fits this group to `axis`, of length `len`, and returns the length that is left for the one
    /// name without a size, or 1 if there is none.
    fn infer(&self, sizes: &[(&str, usize)], axis: usize, len: usize) -> Result<usize, Reason> {
        let given = sizes.iter().filter(|(name, _)| self.names().contains(name));
        let known = self.product(given.clone().map(|&(_, size)| size))?;
        let mut unknown = self.names().iter().filter(|name| size_of_name(sizes, name).is_none());

        let problem = match (unknown.next(), unknown.next()) {
            (None, _) if len == known => return Ok(1),
            (None, _) => format!("needs length {known}"),
            (Some(_), None) if known > 0 && len.is_multiple_of(known) => return Ok(len / known),
            (Some(name), None) if known == 0 => format!("cannot determine `{name}`"),
            (Some(_), None) => format!("needs a multiple of {known}"),
            (Some(first), Some(second)) => format!("needs a size for `{first}` or `{second}`"),
        };
        let given: Vec<_> = given.map(|(name, size)| format!("{name}={size}")).collect();
        let with = if given.is_empty() { "" } else { " with " };
        Err(format!(
            "axis {axis} has length {len}, and `{self}`{with}{} {problem}",
            given.join(", ")
        ))
    }

    fn product(&self, mut lens: impl Iterator<Item = usize>) -> Result<usize, Reason> {
        lens.try_fold(1, usize::checked_mul)
            .ok_or_else(|| format!("the length of `{self}` overflows"))
    }
}

impl fmt::Display for Term<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.names() {
            [name] => f.write_str(name),
            names => write!(f, "({})", names.join(" ")),
        }
    }
}

fn names<'a>(side: &[Term<'a>]) -> impl Iterator<Item = &'a str> {
    side.iter().flat_map(Term::names).copied()
}

/// For each axis of a side, how many of the side's split axes it has. `...` stands for `rest` axes.
fn counts(side: &[Term<'_>], rest: usize) -> impl Iterator<Item = usize> {
    side.iter().flat_map(move |term| match term {
        Term::Rest => iter::repeat_n(1, rest),
        Term::Group(names) => {
            iter::repeat_n(names.iter().map(|&name| if name == REST { rest } else { 1 }).sum(), 1)
        }
    })
}

/// For each axis of a side, its place among the side's split axes if it is just one of them.
fn lone_axes(side: &[Term<'_>], rest: usize) -> impl Iterator<Item = Option<usize>> {
    counts(side, rest).scan(0, |next, count| {
        *next += count;
        Some((count == 1).then(|| *next - 1))
    })
}

fn size_of_name(sizes: &[(&str, usize)], name: &str) -> Option<usize> {
    sizes.iter().find(|(known, _)| *known == name).map(|&(_, size)| size)
}

fn parse_side(text: &str) -> Result<Vec<Term<'_>>, Reason> {
    let mut terms = Vec::new();
    let mut open: Option<Vec<&str>> = None;
    for token in tokens(text) {
        match (token, &mut open) {
            ("(", None) => open = Some(Vec::new()),
            ("(", Some(_)) => return Err("parentheses cannot be nested".into()),
            (")", _) => terms.push(Term::Group(open.take().ok_or("a `)` has no `(`")?)),
            ("1", None) => terms.push(Term::Group(Vec::new())),
            ("1", Some(_)) => {}
            (REST, None) => terms.push(Term::Rest),
            (REST, Some(group)) => group.push(REST),
            (word, None) => terms.push(Term::Group(vec![name(word)?])),
            (word, Some(group)) => group.push(name(word)?),
        }
    }
    match open {
        Some(_) => Err("a `(` has no `)`".into()),
        None => Ok(terms),
    }
}

/// Each parenthesis, and each word between parentheses and white space.
fn tokens(text: &str) -> impl Iterator<Item = &str> {
    const PARENTHESES: [char; 2] = ['(', ')'];
    text.split_whitespace()
        .flat_map(|run| run.split_inclusive(PARENTHESES))
        .flat_map(|piece| <[_; 2]>::from(piece.split_at(piece.trim_end_matches(PARENTHESES).len())))
        .filter(|token| !token.is_empty())
}

fn name(word: &str) -> Result<&str, Reason> {
    let rule = if word.chars().all(char::is_numeric) {
        "the only number allowed is 1, so name the axis and give its size"
    } else if !word.chars().all(|c| c.is_alphanumeric() || c == '_') {
        "names hold letters, digits and `_`, and are separated by spaces"
    } else if !word.starts_with(char::is_alphabetic) || word.ends_with('_') {
        "names start with a letter, and do not end with `_`"
    } else {
        return Ok(word);
    };
    Err(format!("`{word}` is not an axis name: {rule}"))
}

#[cfg(test)]
mod tests;
