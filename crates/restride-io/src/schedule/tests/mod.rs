//! Schedules, run on a pretended device that keeps a log of every request.

mod chains;
mod chunks;
mod decodes;
mod device;
mod faults;
mod plans;
mod requests;

use std::ops::ControlFlow;

use restride::{Chain, DType, DynView, DynViewMut, Order};

use self::device::Device;
use super::plan::estimate::ReadCost;
use super::plan::passes::Schedule;
use super::plan::sources::Flat;
use super::run::source::{FileSource, MemorySource, Source};
use super::tuning::Tuning;
use crate::store::failure::Failure;
use crate::store::output::{Output, OutputKind};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
/// Where an array starts in its file, as after a header.
const HEADER: usize = 128;

fn array(dtype: DType, shape: &[usize]) -> Chain {
    Chain::new(dtype, shape, Order::C).unwrap()
}

fn shuffled(len: usize) -> Vec<u32> {
    let mut order: Vec<u32> = (0..len as u32).collect();
    fastrand::Rng::with_seed(7).shuffle(&mut order);
    order
}

fn plan(chain: &Chain, to: OutputKind, memory: usize) -> Schedule {
    Schedule::new(chain, &Flat, to, memory).unwrap()
}

/// Random bytes, as far as the chain reaches.
fn source_of(chain: &Chain) -> Vec<u8> {
    let mut bytes = vec![0; chain.byte_range().end as usize];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

/// The output, made in memory.
fn expected(view: &DynView<'_>) -> Vec<u8> {
    let packed = array(view.dtype(), view.shape());
    let mut bytes = vec![0; packed.byte_range().len()];
    view.copy_into(&mut DynViewMut::new(&mut bytes, packed).unwrap()).unwrap();
    bytes
}

/// The devices of a run.
struct Devices {
    input: Device,
    scratch: [Device; 4],
    output: Device,
}

impl Devices {
    fn new(source: &[u8]) -> Self {
        let input = Device::holding([&[0; HEADER], source].concat());
        Self { input, scratch: Default::default(), output: Device::holding(vec![0xaa; HEADER]) }
    }

    fn run(
        &self,
        schedule: &Schedule,
        input: (&dyn Source, &Chain),
        output: Output<'_>,
        progress: &mut dyn FnMut(u64) -> ControlFlow<()>,
    ) -> Result<(), Failure> {
        let made = std::cell::Cell::new(0);
        let create = || Ok(Box::new(self.scratch[made.replace(made.get() + 1)].clone()) as _);
        schedule.run_with(input, output, &create, progress)
    }

    fn input(&self) -> FileSource<'_> {
        FileSource { file: &self.input, offset: HEADER as u64 }
    }

    fn output(&self) -> Output<'_> {
        Output::File { file: &self.output, offset: HEADER as u64 }
    }

    /// Runs a schedule, and checks its output and its progress.
    fn check(&self, schedule: &Schedule, view: &DynView<'_>, from: &dyn ReadCost, to: OutputKind) {
        let input: &dyn Source =
            if from.is_flat() { &self.input() } else { &MemorySource(view.clone().into()) };
        let (expected, mut work) = (expected(view), 0);
        let mut run = |output: Output<'_>| {
            let progress = &mut |more| {
                work += more;
                ControlFlow::Continue(())
            };
            self.run(schedule, (input, view.chain()), output, progress).unwrap();
        };
        let mut bytes = Vec::new();
        let found = match to {
            OutputKind::File => {
                run(self.output());
                let mut file = self.output.bytes();
                assert_eq!(file.drain(..HEADER).as_slice(), [0xaa; HEADER]);
                file
            }
            OutputKind::Chunks(_) => unreachable!("`chunks` has checks of its own"),
            OutputKind::Stream => {
                run(Output::Stream(&mut bytes));
                bytes
            }
            OutputKind::Boxes => by_boxes(view, &mut run),
            OutputKind::Memory => {
                bytes.resize(expected.len(), 0);
                let columns = Chain::new(view.dtype(), view.shape(), Order::F).unwrap();
                run(Output::Memory(DynViewMut::new(&mut bytes, columns.clone()).unwrap()));
                self::expected(&DynView::new(&bytes, columns).unwrap())
            }
        };
        assert!(found == expected, "wrong bytes from\n{schedule}{:?}", view.chain());
        assert_eq!(work, schedule.work());
    }
}

/// Runs a chain on random bytes from a file, and checks the result.
fn checked(chain: &Chain, to: OutputKind, memory: usize) -> (Schedule, Devices) {
    let (source, schedule) = (source_of(chain), plan(chain, to, memory));
    let devices = Devices::new(&source);
    devices.check(&schedule, &DynView::new(&source, chain.clone()).unwrap(), &Flat, to);
    assert!(schedule.memory() <= memory);
    (schedule, devices)
}

/// Limits so low that arrays of a few thousand elements take every path.
fn miniature(rng: &mut fastrand::Rng) -> Tuning {
    Tuning {
        read: rng.usize(..400),
        write: rng.usize(..400),
        scratch_byte: rng.usize(..4),
        run: rng.usize(..8),
        buffer_byte: rng.usize(..2),
        gap: [0, 5, 64][rng.usize(..3)],
        small_job: 16,
        largest_group: rng.usize(2..200),
        unpacked_entry: 1,
        least_memory: 1,
        overdraft: 0,
        longest_request: rng.usize(20..4000),
        page: 1 << rng.usize(1..5),
        long_read: 100,
        read_ahead: 200,
        widest_read: 32,
        write_back: 64,
        ..Tuning::DEFAULT
    }
}

/// The bytes that a run gives box by box, put in row-major order.
fn by_boxes(view: &DynView<'_>, run: &mut dyn FnMut(Output<'_>)) -> Vec<u8> {
    let places = &Chain::new(view.dtype(), view.shape(), Order::C).unwrap();
    let mut bytes = vec![0; places.byte_range().len()];
    run(Output::Boxes {
        places,
        take: &mut |from, to| from.copy_into(&mut DynViewMut::new(&mut bytes, to)?),
    });
    bytes
}
