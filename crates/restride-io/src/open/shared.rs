//! One descriptor and one reading of the headers for all who open a file.
//!
//! Every opening asks the system for the file and its [`Stamp`], and headers are used again only
//! under the stamp that they were read under. The descriptor closes with the last view. The headers
//! of recent files outlast that, so that a loop which holds one array at a time is linear too.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Instant;

use crate::error::ErrorKind;
use crate::format::Format;
use crate::formats::catalog::listing::{Headers, Listing, Opened};
use crate::formats::table;
use crate::store::input::InputFile;
use crate::store::per_process::PerProcess;
use crate::store::stamp::{Stamp, digest};

/// Headers without views are dropped once new ones of this footprint have come since their last use.
const KEPT_BYTES: u64 = 32 << 20;
/// The least that a file counts for, which bounds the number of files.
const BYTES_PER_FILE: u64 = 32 << 10;

static FILES: PerProcess<Files> = PerProcess::new();

/// A file that has just been opened, and how it is to be read.
pub(crate) struct Request<'a> {
    pub path: &'a Path,
    pub file: Arc<File>,
    pub writable: bool,
    pub format: Format,
    /// From before anything was read of the file.
    pub stamp: Stamp,
    /// A digest of whatever the headers depend on beside the file.
    pub surroundings: u64,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    /// Errors name a file as the caller did.
    path: PathBuf,
    absolute: PathBuf,
    identity: Option<(u64, u64)>,
    writable: bool,
    format: Format,
    surroundings: u64,
}

struct Known {
    headers: Arc<Headers>,
    opened: Weak<Opened>,
    stamp: Stamp,
    first_seen: Instant,
    /// Whether the headers were read so long after that that any later write changes the stamp.
    settled: bool,
    used_since_sweep: bool,
}

#[derive(Default)]
struct Files {
    known: HashMap<Key, Known>,
    added_since_sweep: u64,
}

/// The open file. `list` reads its headers, unless they are known. It runs under no lock.
pub(crate) fn open(
    request: Request<'_>,
    list: impl FnOnce(&File) -> Result<Listing, ErrorKind>,
) -> Result<Arc<Opened>, ErrorKind> {
    let Request { path, file, writable, format, stamp, surroundings } = request;
    let (identity, started) = (stamp.identity(), Instant::now());
    let absolute = &std::path::absolute(path)?;
    let key = Key {
        path: path.to_owned(),
        absolute: absolute.clone(),
        identity,
        writable,
        format,
        surroundings,
    };
    let trusted = FILES.with(|files| {
        let known = files.known.get(&key).filter(|known| known.settled && known.stamp == stamp)?;
        Some(known.headers.clone())
    });
    let headers = match trusted {
        Some(headers) => headers,
        None => Headers::new(format, list(&file)?)?.into(),
    };
    Ok(FILES.with(|files| {
        let known = files.record(key, headers, stamp, started);
        // Without an identity, the descriptor might be of a file that has been replaced.
        let serves = |opened: &Arc<Opened>| {
            identity.is_some() && (opened.input.stays_open() || opened.input.opened == stamp)
        };
        known.opened.upgrade().filter(serves).unwrap_or_else(|| {
            let expected = known.headers.digest;
            let headers_hold = move |file: &File| {
                table::driver(format).list(file, stamp.len, usize::MAX).map(digest).ok()
                    == Some(expected)
            };
            // The arrays of a store are checked as their chunks are read.
            let check = (format != Format::Zarr).then(|| Box::new(headers_hold) as _);
            let input = InputFile::new([path, absolute], (file, writable), stamp, check);
            let opened = Arc::new(Opened::new(input, known.headers.clone()));
            known.opened = Arc::downgrade(&opened);
            opened
        })
    }))
}

impl Files {
    /// Notes that a file had these headers at some time after `started`.
    fn record(
        &mut self,
        key: Key,
        headers: Arc<Headers>,
        stamp: Stamp,
        started: Instant,
    ) -> &mut Known {
        let is_same =
            |known: &Known| (known.headers.digest, known.stamp.len) == (headers.digest, stamp.len);
        let mut known = self.known.remove(&key).filter(is_same).unwrap_or_else(|| {
            self.make_room(headers.footprint.max(BYTES_PER_FILE));
            let (opened, first_seen) = (Weak::new(), started);
            Known { headers, opened, stamp, first_seen, settled: false, used_since_sweep: true }
        });
        if known.stamp != stamp {
            (known.stamp, known.first_seen, known.settled) = (stamp, started, false);
        }
        known.settled |= started.duration_since(known.first_seen) >= stamp.unsettled_for();
        known.used_since_sweep = true;
        self.known.entry(key).insert_entry(known).into_mut()
    }

    fn make_room(&mut self, bytes: u64) {
        if self.added_since_sweep >= KEPT_BYTES {
            self.known.retain(|_, known| {
                std::mem::take(&mut known.used_since_sweep) || known.opened.strong_count() > 0
            });
            self.added_since_sweep = 0;
        }
        self.added_since_sweep += bytes;
    }
}
