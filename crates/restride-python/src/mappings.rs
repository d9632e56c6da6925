//! Which files this process has mapped, and where. Only Linux tells.
//!
//! From 6.11 on, the kernel answers for one address in microseconds. Before that, it can only list
//! all mappings as text, which takes a millisecond in a process that has loaded PyTorch.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// Whether the kernel has turned out to answer no query.
static ONLY_LISTS: AtomicBool = AtomicBool::new(false);

/// Addresses that show a part of a file. Shared memory counts as a file.
#[derive(Clone)]
pub struct Mapping {
    addresses: Range<u64>,
    /// The byte of the file that is at the first address.
    offset: u64,
    /// The major and the minor number, which are zero for memory that shows no file.
    device: (u32, u32),
    pub inode: u64,
    pub path: PathBuf,
    /// Whether writes reach the file. A private mapping may still show the writes of others.
    pub is_shared: bool,
}

impl Mapping {
    /// Whether the two show any one byte of a file.
    pub fn meets(&self, other: &Self) -> bool {
        let end = |it: &Self| it.offset + (it.addresses.end - it.addresses.start);
        (self.device, self.inode) == (other.device, other.inode)
            && self.offset < end(other)
            && other.offset < end(self)
    }

    /// The part that shows a file at these addresses.
    fn within(&self, addresses: &Range<u64>) -> Option<Self> {
        let part = self.addresses.start.max(addresses.start)..self.addresses.end.min(addresses.end);
        (self.device != (0, 0) && !part.is_empty()).then(|| Self {
            offset: self.offset + (part.start - self.addresses.start),
            addresses: part,
            ..self.clone()
        })
    }

    /// Reads a line such as `7f00-7f80 rw-s 0000 fe:00 131 /data/a.npy`.
    fn parse(line: &str) -> Option<Self> {
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let (permissions, offset) = (fields.next()?, fields.next()?);
        let (major, minor) = fields.next()?.split_once(':')?;
        Some(Self {
            addresses: hex(start)?..hex(end)?,
            offset: hex(offset)?,
            device: (hex(major)?.try_into().ok()?, hex(minor)?.try_into().ok()?),
            inode: fields.next()?.parse().ok()?,
            path: fields.next().unwrap_or_default().trim_start().into(),
            is_shared: permissions.ends_with('s'),
        })
    }
}

/// The kernel's account of this process's mappings.
pub struct Mappings {
    file: File,
    listed: Option<Vec<Mapping>>,
}

impl Mappings {
    /// The bytes that can be copied in the time that it takes to ask.
    pub fn cost() -> usize {
        if ONLY_LISTS.load(Relaxed) { 4 << 20 } else { 256 << 10 }
    }

    /// It is opened for each job, since a descriptor that was kept would describe the parent after a
    /// fork.
    pub fn open() -> io::Result<Self> {
        Ok(Self { file: File::open("/proc/self/maps")?, listed: None })
    }

    /// The parts of files that these addresses show.
    pub fn within(&mut self, addresses: &Range<u64>) -> io::Result<Vec<Mapping>> {
        if self.listed.is_none() {
            if let Ok(found) = self.query(addresses) {
                return Ok(found);
            }
            ONLY_LISTS.store(true, Relaxed);
            self.listed = Some(self.list()?);
        }
        Ok(self.listed.iter().flatten().filter_map(|each| each.within(addresses)).collect())
    }

    fn query(&self, addresses: &Range<u64>) -> io::Result<Vec<Mapping>> {
        let (mut found, mut next) = (Vec::new(), addresses.start);
        while next < addresses.end {
            let mapping = covering(&self.file, next)?;
            found.extend(mapping.within(addresses));
            next = mapping.addresses.end;
        }
        Ok(found)
    }

    fn list(&mut self) -> io::Result<Vec<Mapping>> {
        let mut text = Vec::new();
        self.file.read_to_end(&mut text)?;
        let all: Option<_> = String::from_utf8_lossy(&text).lines().map(Mapping::parse).collect();
        all.ok_or_else(|| io::ErrorKind::InvalidData.into())
    }
}

/// The mapping that holds an address, or else the next one, by the `PROCMAP_QUERY` request.
#[cfg(target_os = "linux")]
fn covering(maps: &File, address: u64) -> io::Result<Mapping> {
    use std::ffi::OsStr;
    use std::os::fd::AsRawFd;
    use std::os::unix::ffi::OsStrExt;

    use linux_raw_sys::general::procmap_query_flags::{
        PROCMAP_QUERY_COVERING_OR_NEXT_VMA, PROCMAP_QUERY_VMA_SHARED,
    };
    use linux_raw_sys::general::{PROCFS_IOCTL_MAGIC, procmap_query};

    const REQUEST: libc::Ioctl = libc::_IOWR::<procmap_query>(PROCFS_IOCTL_MAGIC as u32, 17);

    let mut name = [0u8; libc::PATH_MAX as usize];
    let mut query = procmap_query {
        size: size_of::<procmap_query>() as u64,
        query_flags: PROCMAP_QUERY_COVERING_OR_NEXT_VMA as u64,
        query_addr: address,
        vma_name_size: name.len() as u32,
        vma_name_addr: name.as_mut_ptr().expose_provenance() as u64,
        // SAFETY: the struct holds only integers.
        ..unsafe { std::mem::zeroed() }
    };
    // SAFETY: the kernel writes only to the struct and to the name, within the sizes given.
    if unsafe { libc::ioctl(maps.as_raw_fd(), REQUEST, &raw mut query) } != 0 {
        return Err(io::Error::last_os_error());
    }
    // The size counts the zero byte at the end of a name.
    let name = &name[..query.vma_name_size.saturating_sub(1) as usize];
    Ok(Mapping {
        addresses: query.vma_start..query.vma_end,
        offset: query.vma_offset,
        device: (query.dev_major, query.dev_minor),
        inode: query.inode,
        path: OsStr::from_bytes(name).into(),
        is_shared: query.vma_flags & PROCMAP_QUERY_VMA_SHARED as u64 != 0,
    })
}

#[cfg(not(target_os = "linux"))]
fn covering(_: &File, _: u64) -> io::Result<Mapping> {
    Err(io::ErrorKind::Unsupported.into())
}
