//! The same cases on a GPU, or on the stand-in for one.
//!
//! Each case pretends limits under which small arrays take the paths of large ones. Half of them
//! make their index arrays and masks on the device, and half of the writes use two streams.

use std::cell::RefCell;

use super::aim::Aim;
use super::case::{Case, Use};
use super::dice::Dice;
use super::joins::Forest;
use super::memory::Buffer;
use super::model::Model;
use super::report::{Report, Verdict};
use super::runner::search;
use super::step::Stepping;
use super::storage::{Contents, Freedom, Storage};
use super::writing::{self, Write};
use super::{compare, families};
use crate::cuda::tests::stream;
use crate::cuda::{DeviceArray, DeviceView, DeviceViewMut, Limits, Stream};
use crate::{DynView, Index, Result, View, ViewMut};

thread_local! {
    /// Where this thread's index arrays are made, unless that is the host.
    static INDICES: RefCell<Option<Stream>> = const { RefCell::new(None) };
}

pub fn index_on_device(view: &DynView<'_>) -> Option<Index> {
    let stream = INDICES.with_borrow(Clone::clone)?;
    Some(Index::from(&DeviceArray::from_host(view, &stream).unwrap().view()))
}

/// A copy of a buffer, with its alignment, that ends where its allocation does.
struct Uploaded {
    array: DeviceArray,
    skew: usize,
}

impl Uploaded {
    fn new(buffer: &Buffer, stream: &Stream) -> Result<Self> {
        let skew = buffer.as_ptr().addr() % 32;
        let bytes = [&vec![0; skew], &buffer[..]].concat();
        Ok(Self { array: DeviceArray::from_host(&View::from(&bytes[..]), stream)?, skew })
    }

    fn origin(&self) -> u64 {
        self.array.address() + self.skew as u64
    }

    fn view(&self, storage: &Storage) -> Result<DeviceView<'_>> {
        // SAFETY: the buffer was made for the storage.
        Ok(unsafe { DeviceView::from_raw(self.origin(), storage.chain()?, self.array.stream()) })
    }

    fn view_mut(&mut self, storage: &Storage) -> Result<DeviceViewMut<'_>> {
        // SAFETY: the buffer was made for the storage.
        unsafe { DeviceViewMut::from_raw(self.origin(), storage.chain()?, self.array.stream()) }
    }

    fn download(&self, buffer: &mut Buffer) -> Verdict {
        let mut bytes = vec![0u8; self.array.size()];
        self.array
            .view()
            .copy_to_host(&mut ViewMut::from_slice(&mut bytes, self.array.shape())?)?;
        if bytes[..self.skew].iter().any(|&byte| byte != 0) {
            Err("a byte before the destination's buffer changed")?;
        }
        buffer.copy_from_slice(&bytes[self.skew..]);
        Ok(())
    }
}

fn read(case: &Case, dice: &mut Dice, report: &mut Report, streams: &[Stream; 2]) -> Verdict {
    let buffer = case.storage.buffer(case.contents(), dice);
    let model = Model::read(&case.storage, &buffer).steps(&case.steps);
    let source = Uploaded::new(&buffer, &streams[0])?;
    let view = source.view(&case.storage)?.steps(&case.steps)?;
    compare::shapes(&model, view.shape())?;

    let to = Storage::random(
        model.dtype,
        &model.shape,
        dice.pick(&[Freedom::Aligned, Freedom::Aligned, Freedom::Distinct]),
        dice,
    );
    report.note(format_args!("copied to {to}\nto a new array it would be: {}", view.explain()?));
    let mut buffer = to.buffer(Contents::Bits, dice);
    let (before, mut target) = (buffer.to_vec(), Uploaded::new(&buffer, &streams[1])?);
    view.copy_into(&mut target.view_mut(&to)?)?;
    // The source is freed on its own stream, which has to wait for the copy.
    drop(source);
    target.download(&mut buffer)?;
    compare::written(&Model { origins: to.origins(), ..model }, before, &buffer)
}

fn read_joined(
    case: &Case,
    dice: &mut Dice,
    report: &mut Report,
    streams: &[Stream; 2],
) -> Verdict {
    let (forest, tree) = Forest::draw(case, Use::Read, dice, report);
    // Each piece may compile a kernel.
    if forest.leaves.len() > 4 {
        return Ok(());
    }
    let upload = |(_, buffer): &(Storage, Buffer)| Uploaded::new(buffer, &streams[0]);
    let leaves: Vec<Uploaded> = forest.leaves.iter().map(upload).collect::<Result<_>>()?;
    let view = tree.view(&|it| leaves[it].view(&forest.leaves[it].0).map(Into::into))?;
    let model = forest.model(&tree);
    let to = Storage::random(model.dtype, &model.shape, Freedom::Aligned, dice);
    let mut buffer = to.buffer(Contents::Bits, dice);
    let (before, mut target) = (buffer.to_vec(), Uploaded::new(&buffer, &streams[1])?);
    view.copy_to_device(&mut target.view_mut(&to)?)?;
    target.download(&mut buffer)?;
    compare::written(&Model { origins: to.origins(), ..model }, before, &buffer)
}

fn write(case: &Case, dice: &mut Dice, report: &mut Report, streams: &[Stream; 2]) -> Verdict {
    writing::check_by(case, dice, report, |write, from, source, buffer, _| {
        let (source, mut target) =
            (Uploaded::new(source, &streams[0])?, Uploaded::new(buffer, &streams[1])?);
        let mut view = target.view_mut(&case.storage)?.steps(&case.steps)?;
        match write {
            Write::Assign => view.assign(&source.view(from)?)?,
            Write::Add => view.add(&source.view(from)?)?,
        }
        target.download(buffer)
    })
}

fn search_on_device(
    cases: u32,
    aim: Aim,
    check: fn(&Case, &mut Dice, &mut Report, &[Stream; 2]) -> Verdict,
) {
    let (Some(first), Some(second)) = (stream(), stream()) else { return };
    search(cases, aim, |case, dice, report| {
        let real = Limits::REAL;
        let limits = Limits {
            narrow: dice.pick(&[real.narrow, real.narrow, real.narrow, 0]),
            worth_tiling: dice.pick(&[0, 0, 0, real.worth_tiling]),
            worth_cutting: dice.pick(&[real.worth_cutting, 0]),
            argument_words: if dice.one_in(16) { 0 } else { real.argument_words },
        };
        let streams = [first.clone(), dice.pick(&[&first, &second]).clone()];
        let indices = dice.one_in(2).then(|| second.clone());
        report.note(format_args!("{limits:?}\non {streams:?}, with indices from {indices:?}"));
        INDICES.set(indices);
        let verdict = limits.pretend(|| check(case, dice, report, &streams));
        INDICES.set(None);
        verdict
    });
}

// Nearly every case compiles a kernel of its own, so there are few. `PROPTEST_CASES` asks for more.

#[test]
fn reading_through_any_chain() {
    search_on_device(40, Aim::small(Use::Read), read);
}

#[test]
fn reading_through_joins_and_pads() {
    search_on_device(20, Aim::small(Use::Read), read_joined);
}

#[test]
fn writing_through_any_chain() {
    search_on_device(24, Aim::small(Use::Write), write);
}

macro_rules! family_tests {
    ($($family:ident)*) => {$(
        #[test]
        fn $family() {
            search_on_device(4, Aim::large(families::$family, Use::Read), read);
            search_on_device(2, Aim::large(families::$family, Use::Write), write);
        }
    )*};
}

family_tests!(matrices tensors tiny_axes channels pixels runs tables masks broadcasts ranges);
