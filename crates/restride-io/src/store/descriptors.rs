//! Whether the process can afford to keep a file open.

use std::fs::File;

/// Whether a file that has just been opened has taken one of the last quarter of the process's
/// descriptors, or of the last 256 if that is less. Those are left for outputs, chunks and the rest
/// of the program.
#[cfg(unix)]
pub(crate) fn are_short(file: &File) -> bool {
    use std::os::fd::AsRawFd;

    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the pointer is to a local of the type that the call fills in.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    // The system hands out the lowest free number, so all those below this one are in use.
    file.as_raw_fd() as libc::rlim_t >= limit.rlim_cur - (limit.rlim_cur / 4).min(256)
}

/// Windows allows a process millions of handles.
#[cfg(not(unix))]
pub(crate) fn are_short(_: &File) -> bool {
    false
}
