//! The sizes of the caches, where the system tells them and the processor does not.

/// The bytes of the first-level data cache, of a core's share of the second level, and of the last level.
#[cfg(target_os = "linux")]
pub(super) fn from_system() -> Option<[usize; 3]> {
    let mut sizes = [None; 3];
    for number in 0..8 {
        let folder = format!("/sys/devices/system/cpu/cpu0/cache/index{number}");
        let read = |name| std::fs::read_to_string(format!("{folder}/{name}")).unwrap_or_default();
        let size = read("size").trim().strip_suffix('K').and_then(|kib| kib.parse::<usize>().ok());
        if let (Ok(level @ 1..=3), false) =
            (read("level").trim().parse::<usize>(), read("type").starts_with("Instruction"))
        {
            sizes[level - 1] = size.map(|kib| kib << 10);
        }
    }
    Some([sizes[0]?, sizes[1]?, sizes[2].or(sizes[1])?])
}

/// The fast cores of Apple's processors share their second level, which is the last that it reports.
#[cfg(target_os = "macos")]
pub(super) fn from_system() -> Option<[usize; 3]> {
    let read = |name: &std::ffi::CStr| {
        // The values have 32 or 64 bits, and every Mac is little-endian.
        let (mut value, mut len) = (0usize, size_of::<usize>());
        // SAFETY: the name is a C string, the value has room for `len` bytes, and nothing is set.
        let status = unsafe {
            libc::sysctlbyname(
                name.as_ptr(),
                (&raw mut value).cast(),
                &raw mut len,
                std::ptr::null_mut(),
                0,
            )
        };
        (status == 0 && value > 0).then_some(value)
    };
    let shared = read(c"hw.perflevel0.l2cachesize")?;
    Some([read(c"hw.perflevel0.l1dcachesize")?, shared / read(c"hw.perflevel0.cpusperl2")?, shared])
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub(super) fn from_system() -> Option<[usize; 3]> {
    None
}
