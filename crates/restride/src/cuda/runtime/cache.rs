//! Compiled kernels on disk. Any file may be deleted at any time, and a bad one is replaced.
//!
//! A file holds a checksum, its whole key and a cubin, so neither a clash of names nor a torn write
//! can hand the driver the wrong code.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, process, thread};

use crate::Result;

/// The cache's folder, unless it is turned off or the user has no home.
pub(super) fn folder() -> Option<PathBuf> {
    if let Some(named) = env::var_os("RESTRIDE_CACHE_DIR") {
        return (!named.is_empty()).then(|| named.into());
    }
    let set = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let caches = set("XDG_CACHE_HOME").or_else(|| set("LOCALAPPDATA"));
    Some(caches.or_else(|| Some(set("HOME")?.join(".cache")))?.join("restride"))
}

/// What `compile` gave for this key before, or gives now. A cache that cannot be written is no
/// error.
pub(super) fn cached(
    folder: &Path,
    key: &str,
    compile: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let path = folder.join(format!("{:016x}.kernel", checksum(key.as_bytes())));
    let key = [key.as_bytes(), b"\0"].concat();
    if let Ok(file) = fs::read(&path)
        && let Some((sum, body)) = file.split_first_chunk()
        && *sum == checksum(body).to_le_bytes()
        && let Some(cubin) = body.strip_prefix(&key[..])
    {
        return Ok(cubin.to_vec());
    }
    let cubin = compile()?;
    let body = [&key[..], &cubin].concat();
    let writer = format!("{} {:?}", process::id(), thread::current().id());
    let pending = path.with_extension(format!("{:x}", checksum(writer.as_bytes())));
    let written = fs::create_dir_all(folder)
        .and_then(|()| fs::write(&pending, [&checksum(&body).to_le_bytes()[..], &body].concat()))
        .and_then(|()| fs::rename(&pending, &path));
    if written.is_err() {
        let _ = fs::remove_file(pending);
    }
    Ok(cubin)
}

/// Another release of Rust may give other sums, which only makes the old files miss.
fn checksum(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_is_compiled_again_only_if_its_file_is_gone_or_damaged() {
        let folder = env::temp_dir().join(format!("restride-kernels-{}", process::id()));
        let get = |key, fresh: u8| cached(&folder, key, || Ok(vec![fresh; 9])).unwrap()[0];
        assert_eq!([get("a", 1), get("a", 2)], [1, 1]);

        let file = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
        let whole = fs::read(&file).unwrap();
        fs::write(&file, &whole[..whole.len() - 1]).unwrap();
        assert_eq!([get("a", 3), get("a", 4), get("b", 5)], [3, 3, 5]);

        // A folder that cannot be made costs only the time.
        assert_eq!(cached(&file.join("below"), "a", || Ok(vec![6])), Ok(vec![6]));
        fs::remove_dir_all(&folder).unwrap();
        assert_eq!(get("a", 7), 7);
        fs::remove_dir_all(&folder).unwrap();
    }
}
