//! Putting off the signals that would end the process, until every save has cleaned up.
//!
//! It is public only for the Python package, in which several threads may save at once.

use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

/// The signal that has been put off, or zero.
static CAUGHT: AtomicI32 = AtomicI32::new(0);

/// Whether a signal is waiting for the saves to end.
pub fn asked_to_stop() -> bool {
    CAUGHT.load(Relaxed) != 0
}

/// While one of these lives, such a signal is only noted. When the last is dropped, that signal
/// takes its course, so that a shell sees what ended the process. A second one is put off too: people
/// press Ctrl-C twice, and `timeout` signals both the command and its group.
///
/// A signal that is ignored, as under `nohup`, or that a host program handles, is left alone.
pub struct Deferred(());

impl Deferred {
    /// Starts to put signals off.
    pub fn begin() -> Self {
        handling::begin();
        Self(())
    }
}

impl Drop for Deferred {
    fn drop(&mut self) {
        handling::end();
    }
}

mod handling {
    use std::process;
    use std::sync::atomic::AtomicU32;
    use std::sync::{Condvar, Mutex, PoisonError};

    use libc::{c_int, sighandler_t};

    use super::{CAUGHT, Relaxed, asked_to_stop};

    #[cfg(unix)]
    const SIGNALS: [c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGXFSZ];
    /// The last is Ctrl-Break.
    #[cfg(windows)]
    const SIGNALS: [c_int; 3] = [libc::SIGINT, libc::SIGTERM, 21];

    /// The process whose saves are counted. A child that is forked meanwhile has none of them.
    static PROCESS: AtomicU32 = AtomicU32::new(0);
    static SAVES: Mutex<usize> = Mutex::new(0);
    static ALL_ENDED: Condvar = Condvar::new();

    /// Windows takes a handler away before it calls it.
    #[cfg(windows)]
    extern "C" fn note(signal: c_int) {
        replace(signal, libc::SIG_DFL, handler());
        CAUGHT.store(signal, Relaxed);
    }

    #[cfg(unix)]
    extern "C" fn note(signal: c_int) {
        if PROCESS.load(Relaxed) != process::id() {
            replace(signal, handler(), libc::SIG_DFL);
            // SAFETY: raising a signal has no preconditions, and a handler may do it.
            unsafe { libc::raise(signal) };
        } else if signal != libc::SIGXFSZ {
            // A write beyond `ulimit -f` stops nothing here, and fails like any other.
            CAUGHT.store(signal, Relaxed);
        }
    }

    fn handler() -> sighandler_t {
        note as extern "C" fn(c_int) as sighandler_t
    }

    /// Gives a signal the disposition `new`, if it has `old`.
    #[cfg(windows)]
    fn replace(signal: c_int, old: sighandler_t, new: sighandler_t) {
        // SAFETY: the signal is one that Windows has, and `note` may run on any thread.
        unsafe {
            if libc::signal(signal, libc::SIG_GET) == old {
                libc::signal(signal, new);
            }
        }
    }

    /// Gives a signal the disposition `new`, if it has `old`.
    #[cfg(unix)]
    fn replace(signal: c_int, old: sighandler_t, new: sighandler_t) {
        // SAFETY: all zeros is a valid `sigaction`, the pointers are valid or null, and `note` makes
        // only calls that are allowed in a handler.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &raw mut action);
            if action.sa_sigaction == old {
                action.sa_sigaction = new;
                action.sa_flags = libc::SA_RESTART;
                libc::sigaction(signal, &raw const action, std::ptr::null_mut());
            }
        }
    }

    pub fn begin() {
        let mut saves = SAVES.lock().unwrap_or_else(PoisonError::into_inner);
        if PROCESS.swap(process::id(), Relaxed) != process::id() {
            *saves = 0;
            CAUGHT.store(0, Relaxed);
        }
        *saves += 1;
        for signal in SIGNALS {
            replace(signal, libc::SIG_DFL, handler());
        }
    }

    pub fn end() {
        let mut saves = SAVES.lock().unwrap_or_else(PoisonError::into_inner);
        *saves = saves.saturating_sub(1);
        if *saves > 0 {
            // A thread that went on might end the process before the other saves have cleaned up.
            drop(ALL_ENDED.wait_while(saves, |_| asked_to_stop()));
            return;
        }
        for signal in SIGNALS {
            replace(signal, handler(), libc::SIG_DFL);
        }
        if asked_to_stop() {
            // SAFETY: raising a signal has no preconditions.
            unsafe { libc::raise(CAUGHT.load(Relaxed)) };
            // The first process of a container survives that.
            CAUGHT.store(0, Relaxed);
            ALL_ENDED.notify_all();
        }
    }
}
