//! Writing objects by way of local files.
//!
//! A save to a URL is a save to a hidden local folder that stands for the bucket, with the same rules.
//! What those need to know of the bucket is copied into it first, and what they make is uploaded.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tempfile::TempDir;

use super::{Url, When, if_there, is_url};
use crate::error::ErrorKind;
use crate::store::pending::{HIDDEN_PREFIX, hidden};

/// A larger file goes in parts of this size, or of as much more as keeps them within the services' limit.
const PART_BYTES: u64 = 8 << 20;
const MOST_PARTS: u64 = 10_000;

pub(crate) struct Stage {
    folder: TempDir,
    is_kept: AtomicBool,
    /// The output.
    pub url: Url,
}

impl Stage {
    pub fn new(url: Url, scratch: Option<&Path>) -> Result<Self, ErrorKind> {
        if url.is_http() {
            let reason = "HTTP is only read: write to s3://, gs://, az:// or a path";
            return Err(ErrorKind::Unsupported(reason.to_owned()));
        }
        if url.key.split('/').any(|part| [".", ".."].contains(&part)) {
            return Err(ErrorKind::Unsupported("a key cannot have . or .. in it".to_owned()));
        }
        let scratch = scratch.map_or_else(std::env::temp_dir, Path::to_owned);
        let unusable = |error: io::Error| {
            io::Error::new(error.kind(), format!("{}: {error}", scratch.display()))
        };
        let folder = fs::canonicalize(&scratch).and_then(|it| hidden().tempdir_in(it));
        let stage = Self { folder: folder.map_err(unusable)?, is_kept: false.into(), url };
        fs::create_dir_all(stage.path().parent().expect("it is in the folder"))?;
        Ok(stage)
    }

    /// What stands for the output.
    pub fn path(&self) -> PathBuf {
        self.path_of(&self.url)
    }

    pub fn path_of(&self, url: &Url) -> PathBuf {
        seen_from(&url.path(), self.folder.path()).into_owned()
    }

    /// What a path in the folder stands for.
    pub fn url_of(&self, path: &Path) -> Url {
        let bucket = std::iter::successors(Some(self.url.clone()), Url::parent).last();
        let bucket = bucket.expect("there is the output");
        let rest = path.strip_prefix(self.path_of(&bucket)).expect("it is in the bucket");
        rest.iter().fold(bucket, |url, part| url.join(&part.to_string_lossy()))
    }

    /// Puts an object's bytes where it has its place.
    pub fn mirror(&self, url: &Url, bytes: &[u8]) -> io::Result<()> {
        let path = self.path_of(url);
        fs::create_dir_all(path.parent().expect("it is in the folder"))?;
        fs::write(path, bytes)
    }

    /// Leaves the folder behind, since it has the only whole copy of something.
    pub fn keep(&self) {
        self.is_kept.store(true, Relaxed);
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.folder.disable_cleanup(self.is_kept.load(Relaxed));
    }
}

/// The path that stands for a URL in the stage that `other` lies in. Without one, or for a path, it is
/// the same.
pub(crate) fn seen_from<'p>(url: &'p Path, other: &Path) -> Cow<'p, Path> {
    let is_stage = |own: &&Path| {
        own.file_name().is_some_and(|it| it.to_string_lossy().starts_with(HIDDEN_PREFIX))
    };
    match other.ancestors().filter(is_stage).last().filter(|_| is_url(url)) {
        Some(stage) => stage.join(PathBuf::from_iter(url.components().skip(1))).into(),
        None => url.into(),
    }
}

/// Refuses an object that exists.
pub(crate) fn check_absent(url: &Url) -> Result<(), ErrorKind> {
    if if_there(url.head())?.is_some() { Err(ErrorKind::Exists) } else { Ok(()) }
}

/// Makes an object of a file, in one step for its readers. It fails with [`ErrorKind::Exists`] unless it
/// may take place. `tick` is called before each part and before the end, and may cancel.
pub(crate) fn upload(
    (path, url): (&Path, &Url),
    when: When<'_>,
    tick: &mut dyn FnMut() -> Result<(), ErrorKind>,
) -> Result<(), ErrorKind> {
    let (client, file) = (url.client()?, File::open(path)?);
    let len = file.metadata()?.len();
    let part = PART_BYTES.max(len.div_ceil(MOST_PARTS));
    let tick = RefCell::new(tick);
    let next = &mut || {
        tick.borrow_mut()()?;
        let mut bytes = Vec::with_capacity(part.min(len) as usize);
        (&file).take(part).read_to_end(&mut bytes)?;
        Ok(Some(bytes).filter(|bytes| !bytes.is_empty()))
    };
    if len <= part {
        return client.put(url, next()?.unwrap_or_default(), when).map_err(|error| {
            if error.kind() == io::ErrorKind::AlreadyExists {
                ErrorKind::Exists
            } else {
                error.into()
            }
        });
    }
    // An upload in parts takes no condition, so that is asked just before it ends.
    client.put_in_parts(url, next, &|| match tick.borrow_mut()().map(|()| when)? {
        When::Always => Ok(()),
        When::Absent => check_absent(url),
        When::Still(old) if if_there(url.head())?.is_some_and(|now| now.has_bytes_of(old)) => {
            Ok(())
        }
        When::Still(_) => Err(ErrorKind::Exists),
    })
}
