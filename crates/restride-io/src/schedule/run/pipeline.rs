//! Taking boxes through the three stages, so that loading, the kernels and storing overlap.
//!
//! The kernels start on the caller's thread, which keeps them to its `restride::with_threads`, and
//! that thread never waits long without reporting progress.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use restride::{Chain, DynViewMut, Order};

use super::buffer::Buffer;
use super::load::{Loaded, Loader};
use super::monitor::{Monitor, Relay, Relayed, join, receive, spawn};
use super::scatter::ChunkStorer;
use super::source::Source;
use super::store::Storer;
use crate::schedule::grid::{Window, key, volume};
use crate::schedule::plan::sweep::Sweep;
use crate::store::failure::{Failure, Result};
use crate::store::output::TakeBox;

/// Where the kernels' output goes.
pub(super) enum Target<'a> {
    /// Through a buffer.
    Storer(&'a mut dyn Storer),
    /// Straight to its place in a view of the sweep's shape.
    View(DynViewMut<'a>),
    /// Chunk by chunk.
    Chunks(ChunkStorer<'a>),
    /// To a function, with the box's part of a chain of the sweep's shape.
    Boxes(Chain, &'a mut TakeBox<'a>),
}

pub(super) fn run(
    sweep: &Sweep,
    (source, loader): (&dyn Source, &mut dyn Loader),
    target: Target<'_>,
    monitor: &mut dyn Monitor,
) -> Result<()> {
    let (storer, direct) = match target {
        Target::Storer(storer) => (Some(storer), None),
        direct => (None, Some(direct)),
    };
    let room = storer.as_ref().map_or(0, |storer| storer.room());
    let pair =
        |_| Ok([Buffer::reused(sweep.buffers.input)?, Buffer::new(room, sweep.buffers.output)?]);
    // These come before any thread, whose heap could take the address space that they need.
    let mut buffers = (0..sweep.buffers.copies).map(pair).collect::<Result<Vec<_>>>()?;
    // A Dask worker or a data loader reads many windows of one size.
    let recurs = matches!(direct, Some(Target::View(_)));
    let mut kernels = Kernels { source, direct };
    let bytes = |window: &Window| (volume(window) * sweep.width) as u64;

    if let [[input, output]] = &mut buffers[..] {
        let mut storer = storer;
        while let Some(loaded) = loader.load(input.bytes(), monitor)? {
            let window = kernels.run(loaded, input, output, monitor)?;
            storer.iter_mut().try_for_each(|storer| storer.store(&window, output, monitor))?;
            monitor.tick(bytes(&window))?;
        }
        if recurs && let Some([input, _]) = buffers.pop() {
            input.keep();
        }
        return storer.map_or(Ok(()), |storer| storer.finish(monitor));
    }

    let relay = &Relay::default();
    thread::scope(|scope| {
        let mut monitor = Relayed { relay, monitor };
        let (to_load, for_loading) = mpsc::channel::<Buffer>();
        let (from_loading, loaded) = mpsc::channel();
        let (to_store, for_storing) = mpsc::channel::<(Window, Buffer)>();
        let (from_storing, stored) = mpsc::channel();
        for [input, output] in buffers {
            pass(&to_load, input);
            pass(&from_storing, output);
        }
        let loading = spawn(scope, "load", move || {
            stopping_on_failure(relay, |monitor| {
                for mut input in for_loading {
                    let Some(next) = loader.load(input.bytes(), monitor)? else { break };
                    pass(&from_loading, (next, input));
                }
                Ok(())
            })
        })?;
        let storing = spawn(scope, "store", move || {
            stopping_on_failure(relay, |monitor| {
                let mut storer = storer;
                for (window, mut output) in for_storing {
                    storer.iter_mut().try_for_each(|it| it.store(&window, &mut output, monitor))?;
                    monitor.tick(bytes(&window))?;
                    pass(&from_storing, output);
                }
                storer.map_or(Ok(()), |storer| storer.finish(monitor))
            })
        })?;
        let outcome = kernels.serve((to_load, loaded), (to_store, stored), &mut monitor);
        drop(monitor);
        Failure::first_cause([outcome, join(loading), join(storing)])
    })
}

/// A stage that has gone reports why when it is joined.
fn pass<T>(to: &Sender<T>, message: T) {
    let _ = to.send(message);
}

fn stopping_on_failure(
    mut relay: &Relay,
    stage: impl FnOnce(&mut dyn Monitor) -> Result<()>,
) -> Result<()> {
    stage(&mut relay).inspect_err(|_| relay.stop())
}

/// The middle stage.
struct Kernels<'s, 'a> {
    source: &'s dyn Source,
    /// The target, unless a storer takes the output from a buffer.
    direct: Option<Target<'a>>,
}

impl Kernels<'_, '_> {
    fn run(
        &mut self,
        loaded: Loaded,
        input: &mut Buffer,
        output: &mut Buffer,
        monitor: &mut dyn Monitor,
    ) -> Result<Window> {
        let source = self.source.view(input.bytes(), loaded.chain)?;
        match &mut self.direct {
            Some(Target::Chunks(storer)) => storer.store(&loaded.window, &source, monitor)?,
            Some(Target::View(view)) => {
                source.copy_into(&mut DynViewMut::of(view).index(key(&loaded.window))?)?;
            }
            Some(Target::Boxes(places, take)) => {
                take(&source, places.clone().index(key(&loaded.window))?)?;
            }
            Some(Target::Storer(_)) | None => {
                let packed = Chain::new(source.dtype(), source.shape(), Order::C)?;
                source.copy_into(&mut DynViewMut::new(output.bytes(), packed)?)?;
            }
        }
        Ok(loaded.window)
    }

    /// Runs every box that is loaded, and waits until the last one has been stored.
    fn serve(
        &mut self,
        (to_load, loaded): (Sender<Buffer>, Receiver<(Loaded, Buffer)>),
        (to_store, stored): (Sender<(Window, Buffer)>, Receiver<Buffer>),
        monitor: &mut dyn Monitor,
    ) -> Result<()> {
        while let Some((next, mut input)) = receive(&loaded, monitor)? {
            let Some(mut output) = receive(&stored, monitor)? else { break };
            let window = self.run(next, &mut input, &mut output, monitor)?;
            pass(&to_load, input);
            pass(&to_store, (window, output));
        }
        drop(to_store);
        while receive(&stored, monitor)?.is_some() {}
        monitor.tick(0)
    }
}
