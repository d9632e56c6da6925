//! The same cases, with the stored array replaced by a random tree of joins and pads.

use super::case::{Case, Use, random_numeric};
use super::compare;
use super::dice::Dice;
use super::key::{Ix, Rules};
use super::memory::{Buffer, Place};
use super::model::Model;
use super::picks::size;
use super::report::{Report, Verdict};
use super::step::{Factors, Step, Stepping};
use super::storage::{Contents, Freedom, Storage};
use super::writing::{self, Write};
use crate::internal::Parts;
use crate::{AnyView, AnyViewMut, Constant, DType, DynView, DynViewMut, Order, Pad, Result};

/// An array, and how it is made of stored ones.
#[derive(Debug)]
pub enum Tree {
    /// The stored array of this number.
    Leaf(usize),
    Stepped(Box<Tree>, Vec<Step>),
    Concatenated(Vec<Tree>, usize),
    Stacked(Vec<Tree>, usize, Option<Vec<u8>>),
    Padded(Box<Tree>, Vec<[usize; 2]>, Pad),
}

/// A tree's stored arrays.
pub struct Forest {
    pub leaves: Vec<(Storage, Buffer)>,
    usage: Use,
    dice: Dice,
}

impl Forest {
    /// A tree that has the case's stored shape and type, and then its steps.
    pub fn draw(case: &Case, usage: Use, dice: &mut Dice, report: &mut Report) -> (Self, Tree) {
        let mut forest = Self { leaves: Vec::new(), usage, dice: dice.bulk() };
        let tree = forest.join(&case.storage.shape, case.storage.dtype, dice.within(1..=3));
        report.note(format_args!("in place of the array: {tree:?}"));
        forest.leaves.iter().for_each(|(storage, _)| report.note(format_args!("  leaf {storage}")));
        (forest, Tree::Stepped(tree.into(), case.steps.clone()))
    }

    fn any(&mut self, shape: &[usize], dtype: DType, depth: usize) -> Tree {
        let (dice, reads) = (&mut self.dice, self.usage == Use::Read);
        let axis = dice.below(shape.len());
        let (from, dtype, step) = match dice.below(14) {
            0..3 if depth > 0 => return self.join(shape, dtype, depth),
            _ if shape.is_empty() || shape.len() > 9 => return self.leaf(shape, dtype),
            3 => (shape.to_vec(), dtype, Step::Flip(axis)),
            4 => (shape.to_vec(), dtype, Step::Roll(dice.signed(5), axis)),
            5 => (shape.iter().rev().copied().collect(), dtype, Step::Transpose),
            6 if size(shape) > 0 => {
                let rank = dice.within(1..=3);
                (dice.factors(size(shape), rank), dtype, Step::Reshape(shape.to_vec(), Order::C))
            }
            7 => {
                let (mut from, skip, step) = (shape.to_vec(), dice.below(3), dice.within(1..=2));
                from[axis] = skip + shape[axis] * step + 1;
                let stop = (skip + shape[axis] * step) as isize;
                let key =
                    [vec![Ix::ALL; axis], vec![Ix::Slice(Some(skip as _), Some(stop), step as _)]];
                (from, dtype, Step::Key(Rules::Oindex, key.concat()))
            }
            8 => {
                let picks = dice.permutation(shape[axis]).into_iter().map(|at| at as isize);
                (
                    shape.to_vec(),
                    dtype,
                    Step::Take(Ix::List(vec![shape[axis]], picks.collect()), axis),
                )
            }
            9 if reads && !dtype.is_opaque() => {
                let from = random_numeric(dice, |from| dtype.is_complex() || !from.is_complex());
                (shape.to_vec(), from, Step::Cast(dtype))
            }
            10 if reads && dtype.is_float() && shape[axis] > 0 => {
                let factors = Factors { scales: dice.pick(&[1, shape[axis]]), offsets: 1 };
                (shape.to_vec(), dtype, Step::Affine(factors, axis))
            }
            _ => return self.leaf(shape, dtype),
        };
        Tree::Stepped(self.any(&from, dtype, depth).into(), vec![step])
    }

    fn leaf(&mut self, shape: &[usize], dtype: DType) -> Tree {
        let freedom = if self.usage == Use::Read { Freedom::Any } else { Freedom::Distinct };
        let storage = Storage::random(dtype, shape, freedom, &mut self.dice);
        let buffer = storage.buffer(Contents::Numbers, &mut self.dice);
        self.leaves.push((storage, buffer));
        Tree::Leaf(self.leaves.len() - 1)
    }

    fn element(&mut self, dtype: DType) -> Vec<u8> {
        let storage = Storage::random(dtype, &[], Freedom::Distinct, &mut self.dice);
        let own = Model::read(&storage, &storage.buffer(Contents::Numbers, &mut self.dice)).bytes;
        if self.dice.one_in(3) { vec![0; own.len()] } else { own }
    }

    fn join(&mut self, shape: &[usize], dtype: DType, depth: usize) -> Tree {
        let (axis, reads) = (self.dice.below(shape.len()), self.usage == Use::Read);
        let Some(&len) = shape.get(axis) else { return self.leaf(shape, dtype) };
        // Many parts have no joins of their own, which keeps trees small.
        let depth = |parts: usize| if parts > 8 { 0 } else { depth - 1 };
        match self.dice.below(5) {
            0 if (1..=70).contains(&len) => {
                let rest = [&shape[..axis], &shape[axis + 1..]].concat();
                let fill = (reads && self.dice.one_in(2)).then(|| self.element(dtype));
                let longest = self.dice.below(len);
                let part = |number| {
                    let mut own = rest.clone();
                    for len in own.iter_mut().filter(|_| fill.is_some() && number != longest) {
                        *len -= self.dice.pick(&[0, 0, 1, 3]).min(*len);
                    }
                    self.any(&own, dtype, depth(len))
                };
                Tree::Stacked((0..len).map(part).collect(), axis, fill)
            }
            1 | 2 if reads => {
                let constant = Pad::Constant(Constant::new(dtype, &self.element(dtype)).unwrap());
                let modes = [constant, Pad::Edge, Pad::Reflect, Pad::Symmetric, Pad::Wrap];
                let mode = modes[self.dice.pick(&[0, 0, 1, 2, 3, 4])].clone();
                let least = usize::from(!matches!(mode, Pad::Constant(_)));
                let (mut inner, mut widths) = (Vec::new(), Vec::new());
                for &len in shape {
                    let room = len.saturating_sub(least);
                    let all = self.dice.below(room + 1);
                    let all = self.dice.pick(&[0, all.min(3), all]);
                    let before = self.dice.below(all + 1);
                    inner.push(len - all);
                    widths.push([before, all - before]);
                }
                Tree::Padded(self.any(&inner, dtype, depth(1)).into(), widths, mode)
            }
            _ => {
                let count = self.dice.pick(&[1, 2, 2, 3, 5, 20]);
                let mut ends: Vec<usize> = (1..count).map(|_| self.dice.below(len + 1)).collect();
                ends.extend([0, len]);
                ends.sort_unstable();
                let part = |ends: &[usize]| {
                    let mut own = shape.to_vec();
                    own[axis] = ends[1] - ends[0];
                    self.any(&own, dtype, depth(count))
                };
                Tree::Concatenated(ends.windows(2).map(part).collect(), axis)
            }
        }
    }

    /// All the leaves' bytes, one leaf after the other.
    fn bytes(&self) -> Vec<u8> {
        self.leaves.iter().flat_map(|(_, buffer)| buffer.iter().copied()).collect()
    }

    /// Origins count in [`Self::bytes`].
    pub fn model(&self, tree: &Tree) -> Model {
        match tree {
            &Tree::Leaf(number) => {
                let (storage, buffer) = &self.leaves[number];
                let start: usize = self.leaves[..number].iter().map(|(_, own)| own.len()).sum();
                let mut model = Model::read(storage, buffer);
                model.origins.iter_mut().for_each(|origin| *origin += start);
                model
            }
            Tree::Stepped(inner, steps) => self.model(inner).steps(steps),
            Tree::Concatenated(parts, axis) => {
                concatenated(parts.iter().map(|part| self.model(part)).collect(), *axis)
            }
            Tree::Stacked(parts, axis, fill) => {
                let mut parts: Vec<Model> = parts.iter().map(|part| self.model(part)).collect();
                for own in (0..parts[0].shape.len()).filter(|_| fill.is_some()) {
                    let longest = parts.iter().map(|part| part.shape[own]).max().unwrap();
                    let extend = |part: Model| {
                        let missing = longest - part.shape[own];
                        with_constant(part, own, [0, missing], fill.as_ref().unwrap())
                    };
                    parts = parts.into_iter().map(extend).collect();
                }
                let stacked = parts.into_iter().map(|part| part.step(&Step::InsertAxis(*axis)));
                concatenated(stacked.collect(), *axis)
            }
            Tree::Padded(inner, widths, mode) => {
                let pad = |model, (axis, &widths)| padded(model, axis, widths, mode);
                widths.iter().enumerate().fold(self.model(inner), pad)
            }
        }
    }
}

impl Tree {
    pub fn view<'a>(&self, leaf: &dyn Fn(usize) -> Result<AnyView<'a>>) -> Result<AnyView<'a>> {
        let all =
            |parts: &[Self]| parts.iter().map(|part| part.view(leaf)).collect::<Result<Vec<_>>>();
        match self {
            Self::Leaf(number) => leaf(*number),
            Self::Stepped(inner, steps) => Stepping::steps(inner.view(leaf)?, steps),
            Self::Concatenated(parts, axis) => AnyView::concatenate(all(parts)?, axis),
            Self::Stacked(parts, axis, fill) => {
                let parts = all(parts)?;
                let fill = fill.as_ref().map(|bytes| Constant::new(parts[0].dtype(), bytes));
                Parts::from_iter(parts).stack(axis, None, fill.transpose()?)
            }
            Self::Padded(inner, widths, mode) => inner.view(leaf)?.pad(widths, mode.clone()),
        }
    }
}

fn concatenated(parts: Vec<Model>, axis: usize) -> Model {
    let mut all = Model { origins: Vec::new(), bytes: Vec::new(), ..parts[0].clone() };
    all.shape[axis] = parts.iter().map(|part| part.shape[axis]).sum();
    all.computed = parts.iter().any(|part| part.computed);
    for row in 0..size(&all.shape[..axis]) {
        for part in &parts {
            let (len, width) = (size(&part.shape[axis..]), part.dtype.size());
            all.origins.extend(&part.origins[row * len..][..len]);
            all.bytes.extend(&part.bytes[row * len * width..][..len * width]);
        }
    }
    all
}

fn with_constant(model: Model, axis: usize, widths: [usize; 2], value: &[u8]) -> Model {
    let [before, after] = widths.map(|width| {
        let mut shape = model.shape.clone();
        shape[axis] = width;
        let (origins, bytes) = (vec![0; size(&shape)], value.repeat(size(&shape)));
        Model { shape, origins, bytes, dtype: model.dtype, computed: false }
    });
    concatenated(vec![before, model, after], axis)
}

/// Walks out from each end, one position at a time.
fn padded(model: Model, axis: usize, [before, after]: [usize; 2], mode: &Pad) -> Model {
    if let Pad::Constant(value) = mode {
        return with_constant(model, axis, [before, after], value.element().unwrap().1);
    }
    let last = model.shape[axis] as isize - 1;
    let walk = |mut at: isize, mut by: isize, count: usize| {
        let next = |_| {
            match mode {
                _ if (0..=last).contains(&(at + by)) => at += by,
                Pad::Wrap => at = last - at,
                Pad::Symmetric => by = -by,
                Pad::Reflect if last > 0 => (at, by) = (at - by, -by),
                _ => {}
            }
            at
        };
        (0..count).map(next).collect::<Vec<_>>()
    };
    let positions =
        walk(0, -1, before).into_iter().rev().chain(0..=last).chain(walk(last, 1, after));
    let positions: Vec<isize> = positions.collect();
    model.step(&Step::Take(Ix::List(vec![positions.len()], positions), axis))
}

pub fn read(case: &Case, dice: &mut Dice, report: &mut Report) -> Verdict {
    let (forest, tree) = Forest::draw(case, Use::Read, dice, report);
    let leaf = |number: usize| {
        let (storage, buffer) = &forest.leaves[number];
        DynView::new(buffer, storage.chain()?).map(AnyView::from)
    };
    let (view, model) = (tree.view(&leaf)?, forest.model(&tree));
    compare::shapes(&model, view.shape())?;
    let to = Storage::random(model.dtype, &model.shape, Freedom::Distinct, dice);
    report.note(format_args!("copied to {to}"));
    let mut target = to.buffer(Contents::Bits, dice);
    let before = target.to_vec();
    let mut destination = DynViewMut::new(&mut target, to.chain()?)?;
    if dice.one_in(4) {
        report.note("piece by piece, as files and devices are");
        let (places, mut count) = (destination.chain().clone(), 0);
        drop(destination);
        view.for_each_piece(&places, |piece| {
            count += piece.size();
            piece
                .backing
                .read(&piece.chain(), &mut DynViewMut::new(&mut target, piece.companion())?)
        })?;
        assert_eq!(count, view.size());
    } else {
        view.copy_into(&mut destination)?;
    }
    compare::written(&Model { origins: to.origins(), ..model }, before, &target)
}

pub fn write(case: &Case, dice: &mut Dice, report: &mut Report) -> Verdict {
    // Pieces add to an element in another order, which only floats can tell.
    let Some(write) =
        writing::draw(case, dice).filter(|_| !case.slides() || case.dtype.is_integer())
    else {
        return Ok(());
    };
    let (mut forest, tree) = Forest::draw(case, Use::Write, dice, report);
    let from = writing::random_source(case, dice);
    report.note(format_args!("{write:?} from {from}"));
    let (source, before, places) =
        (from.buffer(Contents::Numbers, dice), forest.bytes(), forest.model(&tree));
    let values = Model::read(&from, &source).steps(&writing::fitting(case));

    let writable = |(storage, buffer): &mut (Storage, Buffer)| {
        // SAFETY: the buffer was made for the storage, and outlives the view.
        Ok(unsafe { DynView::from_raw(buffer.as_mut_ptr(), storage.chain()?) }.into())
    };
    let leaves: Vec<AnyView<'_>> = forest.leaves.iter_mut().map(writable).collect::<Result<_>>()?;
    // SAFETY: nothing else uses the leaves meanwhile.
    let mut view = unsafe { AnyViewMut::from_shared(tree.view(&|it| Ok(leaves[it].clone()))?) }?;
    let source = DynView::new(&source, from.chain()?)?;
    match write {
        Write::Assign => view.assign(source)?,
        Write::Add => view.add(source)?,
    }
    let after = forest.bytes();
    let mut all = Buffer::new(after.len(), Place::PastLine(0));
    all.copy_from_slice(&after);
    compare::written(&writing::outcome(write, places, &values, &before), before, &all)
}
