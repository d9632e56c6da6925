//! What the system says of a file, by which a change to it shows.

use std::fs::{File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::time::{Duration, SystemTime};

/// A tick of the clock that systems take files' times from: up to 10 ms on Linux, 16 on Windows.
const CLOCK_TICK: Duration = Duration::from_millis(20);
/// FAT keeps times to two seconds, and HFS+ and Lustre to one.
const COARSE_TICK: Duration = Duration::from_secs(2);
/// A file server's clock is taken to be no further behind this machine's than this.
const CLOCK_SKEW: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stamp {
    pub len: u64,
    pub modified: Option<SystemTime>,
    /// Only Unix has one.
    pub inode: Option<Inode>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Inode {
    /// The device's number, and the inode's on it.
    pub identity: (u64, u64),
    /// The change time, in seconds and nanoseconds. Every write moves it, and no program can set
    /// it back. But a change of name, or of `access`, moves it too.
    changed: (i64, i64),
    /// The count of links, the mode, the owner and the group.
    pub access: (u64, u32, u32, u32),
}

impl From<Metadata> for Stamp {
    fn from(metadata: Metadata) -> Self {
        #[cfg(unix)]
        let inode = {
            use std::os::unix::fs::MetadataExt;
            Some(Inode {
                identity: (metadata.dev(), metadata.ino()),
                changed: (metadata.ctime(), metadata.ctime_nsec()),
                access: (metadata.nlink(), metadata.mode(), metadata.uid(), metadata.gid()),
            })
        };
        #[cfg(not(unix))]
        let inode = None;
        Self { len: metadata.len(), modified: metadata.modified().ok(), inode }
    }
}

impl Stamp {
    pub fn of(file: &File) -> io::Result<Self> {
        file.metadata().map(Self::from)
    }

    pub fn identity(&self) -> Option<(u64, u64)> {
        self.inode.map(|inode| inode.identity)
    }

    /// For how long after this stamp was first seen a write might leave it as it is, by falling in
    /// the same tick of the clock.
    pub fn unsettled_for(&self) -> Duration {
        let since_epoch = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).ok();
        let last_change = match self.inode {
            Some(Inode { changed: (seconds, nanoseconds), .. }) => {
                Some(Duration::new(seconds.max(0) as u64, nanoseconds as u32))
            }
            None => self.modified.and_then(since_epoch),
        };
        let Some(last_change) = last_change else { return Duration::MAX };
        match since_epoch(SystemTime::now()).unwrap_or_default().saturating_sub(last_change) {
            age if age > CLOCK_SKEW => Duration::ZERO,
            _ if last_change.subsec_nanos().is_multiple_of(10_000_000) => COARSE_TICK,
            _ => CLOCK_TICK,
        }
    }
}

pub(crate) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
