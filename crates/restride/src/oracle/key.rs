//! Indices as plain data: what each selects by NArray's and NumPy's rules, and its real spelling.

use std::fmt;
use std::ops::Bound;

use super::picks::{Picks, size};
use crate::{Element, Index, View};

#[derive(Clone)]
pub enum Ix {
    At(isize),
    /// A Rust range, whose ends lie on the axis.
    Range(Option<isize>, Bound<isize>, isize),
    /// A Python slice, whose ends may lie anywhere.
    Slice(Option<isize>, Option<isize>, isize),
    List(Vec<usize>, Vec<isize>),
    Mask(Vec<usize>, Vec<bool>),
    NewAxis,
    Rest,
    Mark,
}

/// The method that a key is given to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rules {
    Index,
    Slice,
    Oindex,
    NumPy,
    At,
}

impl Ix {
    pub const ALL: Self = Self::Range(None, Bound::Unbounded, 1);

    /// `len` positions, from `start` on and `step` apart.
    pub fn every(step: usize, start: usize, len: usize) -> Self {
        Self::Slice(Some(start as isize), Some((start + len * step) as isize), step as isize)
    }

    pub fn real(&self) -> Index {
        match *self {
            Self::At(position) => position.into(),
            Self::Range(start, end, step) => match (start, end) {
                (None, Bound::Unbounded) => Index::stepped(.., step),
                (None, Bound::Excluded(end)) => Index::stepped(..end, step),
                (None, Bound::Included(end)) => Index::stepped(..=end, step),
                (Some(start), Bound::Unbounded) => Index::stepped(start.., step),
                (Some(start), Bound::Excluded(end)) => Index::stepped(start..end, step),
                (Some(start), Bound::Included(end)) => Index::stepped(start..=end, step),
            },
            Self::Slice(start, stop, step) => Index::slice(start, stop, step),
            Self::List(ref shape, ref list) => {
                // Narrow integers enter by another path than those as wide as a pointer.
                match list.iter().map(|&at| i16::try_from(at)).collect::<Result<Vec<_>, _>>() {
                    Ok(narrow) if list.len() % 2 == 1 => array(&narrow, shape),
                    _ => array(list, shape),
                }
            }
            Self::Mask(ref shape, ref bits) => array(bits, shape),
            Self::NewAxis => Index::NEW_AXIS,
            Self::Rest => Index::REST,
            Self::Mark => Index::MARK,
        }
    }

    /// The number of axes that this uses up.
    pub fn covers(&self) -> usize {
        match self {
            Self::NewAxis | Self::Rest => 0,
            Self::Mask(shape, _) => shape.len(),
            _ => 1,
        }
    }

    /// What this selects among `len` positions.
    pub fn picks(&self, len: usize) -> Picks {
        let last = len as isize - 1;
        let wrap = |at: isize| if at < 0 { at + len as isize } else { at };
        let walk = |start: Option<isize>, stop: Option<isize>, step: isize| {
            let start = start.unwrap_or(if step > 0 { 0 } else { last });
            let short = |at: &isize| stop.is_none_or(|stop| (stop - at) * step > 0);
            let places = (0..).map(|count| start + count * step);
            let places = places.take_while(|at| (0..=last).contains(at) && short(at));
            Picks::line(places.map(|at| at as usize))
        };
        match *self {
            Self::At(at) => Picks::one(wrap(at) as usize),
            Self::Range(start, end, step) => {
                let stop = match end {
                    Bound::Unbounded => None,
                    Bound::Excluded(end) => Some(wrap(end)),
                    Bound::Included(end) => Some(wrap(end) + step.signum()),
                };
                walk(start.map(wrap), stop, step)
            }
            Self::Slice(start, stop, step) => {
                let start =
                    start.map(wrap).map(|at| if step > 0 { at.max(0) } else { at.min(last) });
                walk(start, stop.map(wrap), step)
            }
            Self::List(ref shape, ref list) => Picks {
                shape: shape.clone(),
                positions: list.iter().map(|&at| wrap(at) as usize).collect(),
            },
            Self::Mask(_, ref bits) => Picks::line((0..len).filter(|&at| bits[at])),
            Self::NewAxis | Self::Rest | Self::Mark => Picks::line(0..len),
        }
    }
}

fn array<T: Element>(values: &[T], shape: &[usize]) -> Index {
    let view = View::from_slice(values, shape).unwrap().into_dyn();
    #[cfg(feature = "cuda")]
    if let Some(index) = super::cuda::index_on_device(&view) {
        return index;
    }
    Index::from(&view)
}

/// The parts that a key selects from `shape`, unless it pairs arrays that do not broadcast.
pub fn select(shape: &[usize], key: &[Ix], rules: Rules) -> Option<Vec<Picks>> {
    let is_array = |ix: &Ix| matches!(ix, Ix::List(..) | Ix::Mask(..));
    let advanced = rules == Rules::NumPy && key.iter().any(is_array);
    let is_paired =
        |ix: &Ix| rules == Rules::At || advanced && (is_array(ix) || matches!(ix, Ix::At(_)));

    let (whole, mut axis) = (Picks::axes(shape), 0);
    let (mut parts, mut paired) = (Vec::new(), Vec::new());
    // Where each paired index stands in the key, and how many parts come before it.
    let mut places = Vec::new();
    for (place, ix) in key.iter().enumerate() {
        if let Ix::Rest = ix {
            let left = shape.len() - key.iter().map(Ix::covers).sum::<usize>();
            parts.extend_from_slice(&whole[axis..axis + left]);
            axis += left;
            continue;
        }
        let end = axis + ix.covers();
        let mut picks = ix.picks(size(&shape[axis..end])).times(size(&shape[end..]));
        if rules == Rules::Slice && matches!(ix, Ix::At(_)) {
            picks.shape = vec![1];
        }
        if is_paired(ix) {
            places.push((place, parts.len()));
            paired.push(picks);
        } else {
            parts.push(picks);
        }
        axis = end;
    }
    parts.extend_from_slice(&whole[axis..]);
    if let Some(&(_, first)) = places.first() {
        let together = places.windows(2).all(|pair| pair[0].0 + 1 == pair[1].0);
        parts.insert(if together { first } else { 0 }, Picks::pair(&paired)?);
    }
    Some(parts)
}

impl fmt::Debug for Ix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 32;
        let end = |end: Option<isize>| end.map_or(String::new(), |end| end.to_string());
        let more = |len: usize| if len > SHOWN { "…" } else { "" };
        match self {
            Self::At(at) => write!(f, "{at}"),
            Self::Range(start, stop, step) => match stop {
                Bound::Unbounded => write!(f, "{}..;{step}", end(*start)),
                Bound::Excluded(stop) => write!(f, "{}..{stop};{step}", end(*start)),
                Bound::Included(stop) => write!(f, "{}..={stop};{step}", end(*start)),
            },
            Self::Slice(start, stop, step) => write!(f, "{}:{}:{step}", end(*start), end(*stop)),
            Self::List(shape, list) => {
                let shown = &list[..list.len().min(SHOWN)];
                write!(f, "list{shape:?} {shown:?}{}", more(list.len()))
            }
            Self::Mask(shape, bits) => {
                let digit = |&bit: &bool| if bit { '1' } else { '0' };
                let shown: String = bits.iter().take(SHOWN).map(digit).collect();
                write!(f, "mask{shape:?} {shown}{}", more(bits.len()))
            }
            Self::NewAxis => f.write_str("NewAxis"),
            Self::Rest => f.write_str("Rest"),
            Self::Mark => f.write_str("Mark"),
        }
    }
}
