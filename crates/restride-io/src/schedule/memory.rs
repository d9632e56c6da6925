//! How much memory the process may use.

use std::fs;
use std::path::Path;

use sysinfo::{MemoryRefreshKind, System};

/// Larger boxes than this allows gain nothing on any device.
const LARGEST_DEFAULT: u64 = 1 << 30;
const SMALLEST_DEFAULT: u64 = 4 << 20;
/// Stands in for the free memory of a system that does not tell.
const ASSUMED_FREE: u64 = 1 << 30;

/// The budget when none is given: a quarter of what is free, which leaves the rest to the page
/// cache, and at most 1 GiB.
pub(crate) fn default_memory() -> usize {
    let free = free_memory().min(free_address_space(Path::new("/")).unwrap_or(u64::MAX));
    (free / 4).clamp(SMALLEST_DEFAULT, LARGEST_DEFAULT) as usize
}

/// The bytes that the process and its page cache can take, within the machine's and the cgroup's
/// limits.
pub(super) fn free_memory() -> u64 {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let machine = if system.total_memory() > 0 { system.available_memory() } else { ASSUMED_FREE };
    machine.min(free_in_cgroups(Path::new("/")).unwrap_or(u64::MAX))
}

/// Keeps glibc's allocator to one heap. Call it first thing in a program that is to run under a
/// tight `ulimit -v`: otherwise each thread reserves 64 MiB of address space for a heap of its own.
pub fn share_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: these calls take no pointer, and change settings under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        // By default this threshold rises, and freed lists then stay in the heap.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
    }
}

/// `sysinfo` reads only the root cgroup's limit, and a batch job or a service has its own below it.
fn free_in_cgroups(root: &Path) -> Option<u64> {
    let groups = fs::read_to_string(root.join("proc/self/cgroup")).ok()?;
    groups.lines().filter_map(|line| free_in_cgroup(root, line)).min()
}

/// The least that is free in the group that a line of `/proc/self/cgroup` names, and in those above
/// it. A container may see only the last few of them.
fn free_in_cgroup(root: &Path, line: &str) -> Option<u64> {
    let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
    let (mount, limits, used): (_, &[_], _) = if controllers.is_empty() {
        ("sys/fs/cgroup", &["memory.max", "memory.high"], "anon")
    } else if controllers.split(',').any(|name| name == "memory") {
        ("sys/fs/cgroup/memory", &["memory.limit_in_bytes"], "total_rss")
    } else {
        return None;
    };
    let free = |group: &Path| {
        let folder = root.join(mount).join(group);
        let limit = |name| fs::read_to_string(folder.join(name)).ok()?.trim().parse::<u64>().ok();
        let limit = limits.iter().filter_map(limit).min()?;
        Some(limit.saturating_sub(field(&folder.join("memory.stat"), used).unwrap_or(0)))
    };
    Path::new(group.trim_start_matches('/')).ancestors().filter_map(free).min()
}

/// What `ulimit -v` still allows.
fn free_address_space(root: &Path) -> Option<u64> {
    let limit = field(&root.join("proc/self/limits"), "Max address space")?;
    Some(limit.saturating_sub(field(&root.join("proc/self/status"), "VmSize:")? << 10))
}

/// The number that follows a name at the start of a line.
fn field(path: &Path, name: &str) -> Option<u64> {
    let text = fs::read_to_string(path).ok()?;
    let rest = |line| str::strip_prefix(line, name).filter(|rest| rest.starts_with([' ', '\t']));
    text.lines().find_map(rest)?.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn system(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        root
    }

    #[test]
    fn the_tightest_limit_counts() {
        let free = |files: &[_]| free_in_cgroups(system(files).path());
        assert_eq!(free(&[]), None);
        assert_eq!(free(&[("proc/self/cgroup", "0::/a\n")]), None);
        let version_2 = [
            ("proc/self/cgroup", "0::/a/b\n"),
            ("sys/fs/cgroup/a/b/memory.max", "max\n"),
            ("sys/fs/cgroup/a/b/memory.high", "9500\n"),
            ("sys/fs/cgroup/a/memory.max", "9000\n"),
            ("sys/fs/cgroup/a/memory.stat", "anon_thp 7\nanon 1000\nfile 5000\n"),
        ];
        assert_eq!(free(&version_2), Some(8000));
        let version_1_in_a_container = [
            ("proc/self/cgroup", "5:cpu:/x\n4:memory:/docker/x\n0::/\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "4096\n"),
        ];
        assert_eq!(free(&version_1_in_a_container), Some(4096));
    }

    #[test]
    fn address_space_counts_only_where_it_is_limited() {
        let free = |limits| {
            let files = [("proc/self/limits", limits), ("proc/self/status", "VmSize:\t 2 kB\n")];
            free_address_space(system(&files).path())
        };
        assert_eq!(free("Max address space         unlimited  unlimited  bytes\n"), None);
        assert_eq!(free("Max address space         5048  unlimited  bytes\n"), Some(3000));
    }
}
