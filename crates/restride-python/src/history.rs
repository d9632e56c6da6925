//! The steps of a view: for its `repr`, for its pickle if it has a file among its sources, and for
//! its gradient if it has a tensor that requires one.
//!
//! Any other view keeps its last few steps, and the text of the others. So it holds on to no large
//! index array, and a step costs no more at the end of a long chain.

use std::fmt::{self, Display};
use std::sync::Arc;

use numpy::PyArrayDescr;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use restride::Step;

/// The bytes of text that are kept.
const LIMIT: usize = 320;
/// The steps that are kept before they are turned into text.
const KEPT: usize = 16;
/// The most entries of an index array that is kept. Making its text takes as long as copying so many.
const ENTRIES: usize = 4096;
/// The most axes of a transposition that takes no allocation.
const AXES: usize = 14;

/// A transposition that stands alone is held inline, because an allocation would be a large part of a
/// tiny copy.
#[derive(Clone)]
pub enum History {
    Empty,
    Reversed,
    Permuted { axes: [i8; AXES], rank: u8 },
    Linked(Arc<Link>),
}

pub struct Link {
    earlier: History,
    entry: Entry,
    /// How many links there are, with this one.
    count: usize,
    /// Whether the first is a [`Entry::Start`], and every step since has been kept.
    is_recorded: bool,
    /// Whether that start has an [`Origin`].
    is_tracked: bool,
    /// Whether the text starts with the source, as that of a join does.
    names_source: bool,
}

/// A step whose arguments only Python can hold: a dtype, or other views.
pub struct Call {
    pub text: String,
    /// A method of `View`, or `[]`.
    pub name: &'static str,
    pub arguments: Py<PyTuple>,
    /// The dtype of the view that it was made on.
    pub before: Py<PyArrayDescr>,
}

pub enum Taken {
    Step(Step),
    Call(Call),
}

impl Display for Taken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step(step) => step.fmt(f),
            Self::Call(call) => f.write_str(&call.text),
        }
    }
}

enum Entry {
    Step(Taken),
    Text(String),
    Start(String, Start),
}

/// Why all the steps are kept.
pub struct Start {
    /// The object from which `restride._pickling` makes the recipe of the source.
    pub recipe: Option<Py<PyAny>>,
    pub origin: Option<Box<Origin>>,
}

/// Where a gradient goes: a tensor that requires grad, or a join that has one.
pub struct Origin {
    /// What `restride._autograd` keeps of it.
    pub object: Py<PyAny>,
    pub shape: Vec<usize>,
    pub descr: Py<PyArrayDescr>,
}

impl History {
    /// The history of a new view. `source` is its text, unless the view's backing gives that.
    pub fn start(source: Option<String>, start: Start) -> Self {
        let (is_tracked, names_source) = (start.origin.is_some(), source.is_some());
        let (is_recorded, text) =
            (is_tracked || start.recipe.is_some(), source.unwrap_or_default());
        let entry = if is_recorded { Entry::Start(text, start) } else { Entry::Text(text) };
        let earlier = Self::Empty;
        Self::Linked(
            Link { earlier, entry, count: 1, is_recorded, is_tracked, names_source }.into(),
        )
    }

    pub fn then(&self, step: Step) -> Self {
        self.then_taken(is_light(&step), Taken::Step(step))
    }

    pub fn then_call(&self, call: Call) -> Self {
        self.then_taken(false, Taken::Call(call))
    }

    fn then_taken(&self, is_light: bool, step: Taken) -> Self {
        let (count, is_recorded, names_source) = match self {
            Self::Linked(link) => (link.count, link.is_recorded, link.names_source),
            _ => (0, false, false),
        };
        let is_tracked = self.is_tracked();
        let link = if is_recorded || (count < KEPT && is_light) {
            let (earlier, entry) = (self.clone(), Entry::Step(step));
            Link { earlier, entry, count: count + 1, is_recorded, is_tracked, names_source }
        } else {
            let entry = Entry::Text(abridged(format!("{self}{step}")));
            Link { earlier: Self::Empty, entry, count: 1, is_recorded, is_tracked, names_source }
        };
        Self::Linked(link.into())
    }

    #[inline]
    pub fn then_reversed(&self) -> Self {
        if let Self::Empty = self { Self::Reversed } else { self.then(Step::Transpose(None)) }
    }

    /// The axes must be a permutation, so that each is small.
    #[inline]
    pub fn then_permuted(&self, given: &[isize]) -> Self {
        if !matches!(self, Self::Empty) || given.len() > AXES {
            return self.then(Step::Transpose(Some(given.to_vec())));
        }
        let mut axes = [0; AXES];
        for (axis, &given) in axes.iter_mut().zip(given) {
            *axis = given as i8;
        }
        Self::Permuted { axes, rank: given.len() as u8 }
    }

    pub fn names_source(&self) -> bool {
        matches!(self, Self::Linked(link) if link.names_source)
    }

    /// Whether a copy of the view may have a gradient.
    #[inline]
    pub fn is_tracked(&self) -> bool {
        matches!(self, Self::Linked(link) if link.is_tracked)
    }

    /// The links, from the last, and then what stands before them.
    fn backwards(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |history| match history {
            Self::Linked(link) => Some(&link.earlier),
            _ => None,
        })
    }

    /// The recipe of the view's source, if it has one, and all its steps.
    pub fn record(&self) -> Option<(&Py<PyAny>, Vec<&Taken>)> {
        self.whole().and_then(|(start, steps)| Some((start.recipe.as_ref()?, steps)))
    }

    /// Where the view's gradient goes, if it has one, and all its steps.
    pub fn tape(&self) -> Option<(&Origin, Vec<&Taken>)> {
        self.whole().and_then(|(start, steps)| Some((start.origin.as_deref()?, steps)))
    }

    fn whole(&self) -> Option<(&Start, Vec<&Taken>)> {
        let mut steps = Vec::new();
        for history in self.backwards() {
            let Self::Linked(link) = history else { break };
            match &link.entry {
                Entry::Step(step) => steps.push(step),
                Entry::Start(_, start) => {
                    return Some((start, steps.into_iter().rev().collect()));
                }
                Entry::Text(_) => break,
            }
        }
        None
    }
}

/// Whether a step takes little memory.
fn is_light(step: &Step) -> bool {
    use restride::internal::Item;
    match step {
        Step::Repeat { counts, .. } => counts.len() <= 1,
        // The chain has these anyway.
        Step::Affine { scales, offsets, .. } => scales.len().max(offsets.len()) <= KEPT,
        _ => step.indices().iter().all(|index| match index.item() {
            Some(Item::List(shape, _) | Item::Mask(shape)) => {
                shape.iter().product::<usize>() <= ENTRIES
            }
            _ => true,
        }),
    }
}

fn abridged(mut text: String) -> String {
    if text.len() > LIMIT {
        text.replace_range(..text.ceil_char_boundary(text.len() - LIMIT / 2), " … ");
    }
    text
}

impl Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |history: &Self| match history {
            Self::Empty => String::new(),
            Self::Reversed => Step::Transpose(None).to_string(),
            Self::Permuted { axes, rank } => {
                Step::Transpose(Some(axes.map(isize::from)[..usize::from(*rank)].into()))
                    .to_string()
            }
            Self::Linked(link) => match &link.entry {
                Entry::Step(step) => step.to_string(),
                Entry::Text(text) | Entry::Start(text, _) => text.clone(),
            },
        };
        // No step has less than two bytes of text.
        let texts: Vec<String> = self.backwards().take(LIMIT).map(text).collect();
        f.write_str(&abridged(texts.into_iter().rev().collect()))
    }
}

/// A recorded history may be too long to drop by recursion.
impl Drop for Link {
    fn drop(&mut self) {
        let mut earlier = std::mem::replace(&mut self.earlier, History::Empty);
        while let History::Linked(link) = earlier
            && let Some(mut link) = Arc::into_inner(link)
        {
            earlier = std::mem::replace(&mut link.earlier, History::Empty);
        }
    }
}
