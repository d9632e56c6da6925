//! How many threads a job may use, and whether it keeps the GIL.

use pyo3::exceptions::PyValueError;
use pyo3::marker::Ungil;
use pyo3::prelude::*;
use restride::Chain;

/// The bytes from which on a job lets other Python threads run. A smaller one is over in tens of
/// microseconds, while winning the GIL back from a busy thread takes five milliseconds.
const LARGE: usize = 256 << 10;

/// Runs a job on the elements of `chain`, without the GIL if they are many.
#[inline]
pub fn run<T: Ungil>(py: Python<'_>, chain: &Chain, job: impl Ungil + FnOnce() -> T) -> T {
    if chain.size().saturating_mul(chain.dtype().size()) < LARGE { job() } else { py.detach(job) }
}

/// A `threads` argument as the library takes it, with zero for `None`.
#[inline]
pub fn count(threads: Option<isize>) -> PyResult<usize> {
    match threads {
        None => Ok(0),
        Some(threads @ 1..) => Ok(threads.unsigned_abs()),
        Some(threads) => {
            Err(PyValueError::new_err(format!("threads must be at least 1, or None: {threads}")))
        }
    }
}

/// Return the most threads that a copy will use. Small copies use fewer.
///
/// It is the first that is set of `set_threads`, the environment variable `RESTRIDE_THREADS`,
/// and the number of cores that the process may use.
#[pyfunction]
pub fn get_threads() -> usize {
    restride::threads()
}

/// Limit the threads of every copy in this process. `None` restores the default.
///
/// >>> rs.set_threads(1)
/// >>> rs.get_threads()
/// 1
/// >>> rs.set_threads(None)
#[pyfunction]
pub fn set_threads(threads: Option<isize>) -> PyResult<()> {
    count(threads).map(restride::set_threads)
}
