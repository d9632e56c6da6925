//! Putting off the signals that would end the process, until a save has cleaned up.

use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

/// The signal that has been put off, or zero.
static CAUGHT: AtomicI32 = AtomicI32::new(0);

pub(crate) fn asked_to_stop() -> bool {
    CAUGHT.load(Relaxed) != 0
}

/// While this lives, such a signal is only noted. When it is dropped, that signal takes its course,
/// so that a shell sees what ended the command. A second one is put off too: people press Ctrl-C
/// twice, and `timeout` signals both the command and its group.
///
/// A signal that is ignored, as under `nohup`, or that a host program handles, is left alone.
pub(crate) struct Deferred(#[cfg(unix)] Vec<libc::c_int>);

#[cfg(unix)]
impl Deferred {
    pub fn begin() -> Self {
        extern "C" fn note(signal: libc::c_int) {
            CAUGHT.store(signal, Relaxed);
        }
        let note = note as extern "C" fn(libc::c_int) as libc::sighandler_t;
        let stops = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].map(|signal| (signal, note));
        // Beyond `ulimit -f`, a write then fails like any other.
        let handlers = stops.into_iter().chain([(libc::SIGXFSZ, libc::SIG_IGN)]);
        let take_over = |(signal, handler)| {
            // SAFETY: all zeros is a valid `sigaction`, the pointers are valid or null, and the
            // handler only stores to an atomic.
            unsafe {
                let mut action: libc::sigaction = std::mem::zeroed();
                libc::sigaction(signal, std::ptr::null(), &raw mut action);
                (action.sa_sigaction == libc::SIG_DFL).then(|| {
                    action.sa_sigaction = handler;
                    action.sa_flags = libc::SA_RESTART;
                    libc::sigaction(signal, &raw const action, std::ptr::null_mut());
                    signal
                })
            }
        };
        Self(handlers.filter_map(take_over).collect())
    }
}

#[cfg(unix)]
impl Drop for Deferred {
    fn drop(&mut self) {
        for &signal in &self.0 {
            // SAFETY: this is the disposition that the signal had before.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        let caught = CAUGHT.load(Relaxed);
        if self.0.contains(&caught) {
            // SAFETY: raising a signal has no preconditions.
            unsafe { libc::raise(caught) };
            // The first process of a container survives that.
            CAUGHT.store(0, Relaxed);
        }
    }
}

#[cfg(not(unix))]
impl Deferred {
    pub fn begin() -> Self {
        Self()
    }
}
