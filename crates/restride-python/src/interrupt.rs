//! Lets Ctrl-C, or any signal whose handler raises, end a job on files, and has a long save show its bar.
//!
//! Python runs its handlers only on the main thread, and only when asked. So the job's progress
//! callback, which runs on the calling thread, asks from time to time. On any other thread, such as
//! a Dask worker's, it leaves the GIL alone.
//!
//! A signal that has no handler, as `SIGTERM` has none by default, would end the process in the
//! middle of a save. It is put off until the save has cleaned up, as in the command.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use pyo3::marker::Ungil;
use pyo3::prelude::*;
use restride_cli::signals::{self, Deferred};
use restride_io::Progress;

use crate::call;
use crate::error::file_exception;

/// Winning the GIL from a busy thread takes five milliseconds, so this costs a tenth at worst.
const PERIOD: Duration = Duration::from_millis(50);

/// A save shows a bar after so long, and draws it again so often.
const BAR_DELAY: Duration = Duration::from_secs(2);
const BAR_PERIOD: Duration = Duration::from_millis(250);

pub struct Watch {
    state: Arc<Mutex<State>>,
    /// Whether the job would leave files behind if the process ended.
    cleans_up: bool,
}

struct State {
    is_main_thread: bool,
    started: Instant,
    asked: Instant,
    drawn: Option<Instant>,
    raised: Option<PyErr>,
}

impl Watch {
    /// For a job that writes files.
    pub fn new(py: Python<'_>) -> PyResult<Self> {
        Ok(Self { cleans_up: true, ..Self::of_read(py)? })
    }

    /// For a job that only reads, which a signal may end at once.
    pub fn of_read(py: Python<'_>) -> PyResult<Self> {
        let main = call!(py, "threading", "main_thread")?.getattr("ident")?;
        let is_main_thread = main.eq(call!(py, "threading", "get_ident")?)?;
        let now = Instant::now();
        let state = State { is_main_thread, started: now, asked: now, drawn: None, raised: None };
        Ok(Self { state: Arc::new(Mutex::new(state)), cleans_up: false })
    }

    pub fn callback(&self) -> impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static {
        let (state, has_bar) = (Arc::clone(&self.state), self.cleans_up);
        move |progress| {
            let mut state = state.lock().unwrap_or_else(PoisonError::into_inner);
            // The end is the last chance to leave an older output in place.
            let due = progress.done == progress.total || state.asked.elapsed() >= PERIOD;
            if due && state.is_main_thread && state.raised.is_none() {
                let (Progress { done, total, .. }, time) = (progress, state.started.elapsed());
                let draws = has_bar
                    && time >= BAR_DELAY
                    && state.drawn.is_none_or(|it| it.elapsed() >= BAR_PERIOD);
                let ask = |py: Python<'_>| {
                    let show =
                        || call!(py, "restride._progress", "show", done, total, time.as_secs_f64());
                    py.check_signals().and_then(|()| draws.then(show).transpose()).err()
                };
                state.raised = Python::try_attach(ask).flatten();
                state.drawn = draws.then(Instant::now).or(state.drawn);
                state.asked = Instant::now();
            }
            let stops = state.raised.is_some() || signals::asked_to_stop();
            if stops { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }
    }

    /// Runs a job that was given [`Self::callback`], without the GIL.
    pub fn run<T: Send>(
        self,
        py: Python<'_>,
        job: impl Ungil + Send + FnOnce() -> restride_io::Result<T>,
    ) -> PyResult<T> {
        let outcome = py.detach(|| {
            let _deferred = self.cleans_up.then(Deferred::begin);
            job()
        });
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.drawn.map(|_| call!(py, "restride._progress", "clear")).transpose()?;
        state.raised.take().map_or_else(|| outcome.map_err(file_exception), Err)
    }
}
