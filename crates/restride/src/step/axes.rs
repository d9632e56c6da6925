//! Which axis each axis of a step's result was before it, which is how names follow their axes.

use super::Step;
use crate::index::{Item, pattern};
use crate::{Error, Index, Result};

/// For each axis of a result, the axis that it was.
type Origins = Vec<Option<usize>>;

/// A name or none for each axis.
pub type Names = Vec<Option<String>>;

/// The number of the axis that has a name.
pub fn axis_named(names: &[Option<String>], name: &str) -> Result<usize> {
    let mut found = (0..names.len()).filter(|&axis| names[axis].as_deref() == Some(name));
    let reason = match (found.next(), found.next()) {
        (Some(axis), None) => return Ok(axis),
        (Some(_), Some(_)) => "several axes have that name".to_owned(),
        (None, _) => match Vec::from_iter(names.iter().flatten()) {
            known if known.is_empty() => "the axes have no names".to_owned(),
            known => format!("the axes are named {known:?}"),
        },
    };
    Err(Error::invalid(format_args!("axis {name:?}"), reason))
}

/// Checks that there is a name or none for each axis, and that no name stands twice.
pub fn check_names(names: &[Option<String>], rank: usize) -> Result<()> {
    let is_repeated = |&axis: &usize| names[axis].is_some() && names[..axis].contains(&names[axis]);
    let reason = if names.len() != rank {
        format!("{} given for rank {rank}", names.len())
    } else if let Some(axis) = (0..rank).find(is_repeated) {
        format!("{:?} is given twice", names[axis].as_deref().unwrap_or_default())
    } else {
        return Ok(());
    };
    Err(Error::invalid("dimension names", reason))
}

/// The names that parts of a join agree on. A part that has no name for an axis has no say.
pub fn common_names<'n>(
    mut parts: impl Iterator<Item = &'n [Option<String>]>,
) -> Result<Option<Names>> {
    let Some(mut common) = parts.next().map(<[_]>::to_vec) else { return Ok(None) };
    let mut disputed = vec![false; common.len()];
    for part in parts.filter(|part| part.len() == disputed.len()).collect::<Vec<_>>() {
        for (axis, name) in part.iter().enumerate().filter(|(_, name)| name.is_some()) {
            if common[axis] != *name && common.contains(name) {
                let name = name.as_deref().unwrap_or_default();
                let reason = format!("they have the axis {name:?} in different places");
                return Err(Error::invalid("parts", reason));
            }
            disputed[axis] |= common[axis].is_some() && common[axis] != *name;
            common[axis] = common[axis].take().or_else(|| name.clone());
        }
    }
    Ok(Some(common.into_iter().zip(disputed).map(|(name, is)| name.filter(|_| !is)).collect()))
}

impl Step {
    /// The names of the axes once the step has made the shape `after` of the shape `before`. An axis
    /// that is new, split or merged has none.
    #[doc(hidden)]
    pub fn names_after(&self, names: &[Option<String>], [before, after]: [&[usize]; 2]) -> Names {
        let mut origins = self.origins(before, after);
        origins.resize(after.len(), None);
        origins.into_iter().map(|origin| names.get(origin?)?.clone()).collect()
    }

    /// Axes at the end may be left out if they have no origin.
    fn origins(&self, before: &[usize], after: &[usize]) -> Origins {
        let (rank, made) = (before.len(), after.len());
        let at = |&axis: &isize| axis.rem_euclid(rank.max(1) as isize) as usize;
        let without = |gone: &[isize]| {
            (0..rank).filter(|&axis| !gone.iter().any(|own| at(own) == axis)).map(Some).collect()
        };
        let mut same: Origins = without(&[]);
        match self {
            Self::Index(key) => indexed(key, rank, made),
            Self::Oindex(key) => entries(key, rank).iter().flat_map(Entry::alone).collect(),
            Self::Take { axis: Some(axis), .. } if made != rank => {
                same.splice(at(axis)..=at(axis), vec![None; made + 1 - rank]);
                same
            }
            Self::Flat(_)
            | Self::Take { axis: None, .. }
            | Self::TakeAlongAxis { axis: None, .. }
            | Self::Repeat { axis: None, .. }
                if (rank, made) != (1, 1) =>
            {
                Vec::new()
            }
            Self::Transpose(None) => same.into_iter().rev().collect(),
            Self::Transpose(Some(axes)) => axes.iter().map(|axis| Some(at(axis))).collect(),
            Self::Rot90 { turns, .. } if turns % 2 == 0 => same,
            Self::SwapAxes(a, b) | Self::Rot90 { axes: [a, b], .. } => {
                same.swap(at(a), at(b));
                same
            }
            Self::MoveAxis { from, to } => {
                let (mut order, mut moves): (Origins, Vec<_>) =
                    (without(from), to.iter().map(at).zip(from.iter().map(at)).collect());
                moves.sort_unstable();
                moves.into_iter().for_each(|(to, from)| order.insert(to, Some(from)));
                order
            }
            Self::Reshape { .. } => reshaped(before, after),
            Self::Squeeze(Some(axes)) => without(axes),
            Self::Squeeze(None) => (0..rank).filter(|&axis| before[axis] != 1).map(Some).collect(),
            Self::ExpandDims(axes) => {
                let is_new = |axis| axes.iter().any(|own| own.rem_euclid(made as isize) == axis);
                let mut old = 0..rank;
                (0..made as isize)
                    .map(|axis| if is_new(axis) { None } else { old.next() })
                    .collect()
            }
            Self::Diagonal { axes, .. } => without(axes),
            Self::Rearrange { pattern, sizes } => {
                let sizes = Vec::from_iter(sizes.iter().map(|(name, len)| (&**name, *len)));
                let whole = pattern::solve(pattern, &sizes, before).map(|solved| solved.whole);
                let whole = whole.unwrap_or_default();
                (0..made).map(|axis| whole.iter().position(|&own| own == Some(axis))).collect()
            }
            Self::Broadcast(_) | Self::Tile(_) => [vec![None; made - rank], same].concat(),
            Self::Flat(_)
            | Self::Take { .. }
            | Self::TakeAlongAxis { .. }
            | Self::Repeat { .. }
            | Self::Flip(_)
            | Self::Roll { .. }
            | Self::FftShift(_)
            | Self::IfftShift(_)
            | Self::DigitReverse { .. }
            | Self::Windows { .. }
            | Self::Pad { .. } => same,
            Self::Cast(_)
            | Self::Conj
            | Self::Affine { .. }
            | Self::Clip { .. }
            | Self::Round(_)
            | Self::View(_)
            | Self::Real
            | Self::Imag
            | Self::Unpack { .. }
            | Self::Pack(_) => same,
        }
    }
}

/// An axis stays if it has its length, and as many elements come before it. Of axes of length one that
/// stand side by side, nothing tells which have come or gone.
fn reshaped(before: &[usize], after: &[usize]) -> Origins {
    let places = |shape: &[usize]| {
        let place = |outer: &mut usize, &len: &usize| {
            Some((std::mem::replace(outer, outer.saturating_mul(len.max(1))), len))
        };
        Vec::from_iter(shape.iter().scan(1, place))
    };
    let (old, new) = (places(before), places(after));
    let alike = |all: &[_], place| Vec::from_iter((0..all.len()).filter(|&it| all[it] == place));
    let origin = |axis: usize| {
        let (old, new) = (alike(&old, new[axis]), alike(&new, new[axis]));
        (old.len() == new.len()).then(|| old[axis - new[0]])
    };
    (0..after.len()).map(origin).collect()
}

/// What an item of a key does.
enum Entry {
    /// It keeps this axis, or makes a new one.
    Slice(Option<usize>),
    /// It picks from the axes that start at `first`, and gives so many.
    Pick { first: usize, takes: usize, gives: usize },
    /// Whatever it stands for, it parts the index arrays on its two sides.
    Rest,
}

impl Entry {
    /// Its axes, where it acts on its own.
    fn alone(&self) -> Origins {
        match *self {
            Self::Slice(origin) => vec![origin],
            Self::Pick { first, takes: 1, gives: 1 } => vec![Some(first)],
            Self::Pick { gives, .. } => vec![None; gives],
            Self::Rest => Vec::new(),
        }
    }
}

fn entries(key: &[Index], rank: usize) -> Vec<Entry> {
    let takes = |index: &Index| match index.item() {
        Some(Item::NewAxis | Item::Rest) => 0,
        Some(Item::Mask(shape)) => shape.len(),
        _ => 1,
    };
    let (mut all, mut first) = (Vec::new(), 0);
    let kept = |axis| Entry::Slice(Some(axis));
    for index in key {
        let own = takes(index);
        let pick = |gives| Entry::Pick { first, takes: own, gives };
        all.push(match index.item() {
            Some(Item::Integer(_)) => pick(0),
            Some(Item::List(shape, _)) => pick(shape.len()),
            Some(Item::Mask(_)) => pick(1),
            Some(Item::NewAxis) => Entry::Slice(None),
            Some(Item::Rest) => Entry::Rest,
            Some(Item::Slice { .. }) | None => kept(first),
        });
        first += own;
        if matches!(all.last(), Some(Entry::Rest)) {
            let end = first + rank.saturating_sub(key.iter().map(takes).sum());
            all.extend((std::mem::replace(&mut first, end)..end).map(kept));
        }
    }
    all.extend((first..rank).map(kept));
    all
}

/// By NumPy's rules, the picks broadcast together. Their axes stand where they do, or else in front.
fn indexed(key: &[Index], rank: usize, made: usize) -> Origins {
    let all = entries(key, rank);
    let sliced = |entries: &[Entry]| {
        let slices = entries.iter().filter(|entry| matches!(entry, Entry::Slice(_)));
        Origins::from_iter(slices.flat_map(Entry::alone))
    };
    let picks = Vec::from_iter((0..all.len()).filter(|&at| matches!(all[at], Entry::Pick { .. })));
    let mut own = Origins::from_iter(picks.iter().flat_map(|&at| all[at].alone()));
    if own.len() > 1 {
        own = vec![None; made.saturating_sub(sliced(&all).len())];
    }
    let stand_together = picks.windows(2).all(|pair| pair[1] == pair[0] + 1);
    let (front, back) = all.split_at(picks.first().filter(|_| stand_together).map_or(0, |&at| at));
    [sliced(front), own, sliced(back)].concat()
}
