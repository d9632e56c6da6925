//! Giving a new file or folder the access of the one that it replaces.

use std::fs::{self, File};
use std::io;
use std::path::Path;

/// Lets those use the file who could use the old one, and no one else.
#[cfg(unix)]
pub(crate) fn take_access(file: &File, old_path: &Path) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

    let old = fs::metadata(old_path)?;
    // Only root may give a file away, and others only to a group of their own.
    _ = fchown(file, Some(old.uid()), Some(old.gid()))
        .or_else(|_| fchown(file, None, Some(old.gid())));
    #[cfg(target_os = "linux")]
    let has_list = extended::copy(old_path, file)?;
    #[cfg(target_os = "macos")]
    if let Ok(old) = File::open(old_path) {
        use std::os::fd::AsRawFd;
        let (from, to) = (old.as_raw_fd(), file.as_raw_fd());
        // SAFETY: both descriptors are open, and the state may be null. A volume may have no lists.
        unsafe { libc::fcopyfile(from, to, std::ptr::null_mut(), libc::COPYFILE_ACL) };
    }
    #[cfg(not(target_os = "linux"))]
    let has_list = false;

    // A folder's set-group-ID and sticky bits say who gets and who may remove the files in it.
    let (new, bits) = (file.metadata()?, if old.is_dir() { 0o3777 } else { 0o777 });
    let mut mode = old.mode() & bits;
    if new.gid() != old.gid() {
        // The new group's members were among the others. With an access control list, the group's
        // bits limit all its entries, so they may only shrink.
        let group = (mode & 0o7) << 3 & if has_list { mode } else { 0o70 };
        mode = mode & !0o2070 | group;
    }
    // A file system without permissions shows the same ones on every file, and refuses to set any.
    if new.mode() & bits == mode {
        return Ok(());
    }
    file.set_permissions(fs::Permissions::from_mode(mode))
}

#[cfg(not(unix))]
pub(crate) fn take_access(file: &File, old_path: &Path) -> io::Result<()> {
    file.set_permissions(fs::metadata(old_path)?.permissions())
}

/// Linux keeps access control lists in extended attributes.
#[cfg(target_os = "linux")]
mod extended {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    use rustix::fs::{XattrFlags, fgetxattr, fremovexattr, fsetxattr, getxattr, listxattr};
    use rustix::io::Errno;

    /// Linux's limit for an attribute's value, and for the list of a file's attributes.
    const MOST_BYTES: usize = 64 << 10;
    const POSIX_LIST: &str = "system.posix_acl_access";
    /// A folder's default list is the one that new files in it get.
    const POSIX_DEFAULT_LIST: &str = "system.posix_acl_default";
    const NFS_LIST: &str = "system.nfs4_acl";

    /// Gives `new` the access control lists of `old` and no others, and as far as is allowed its
    /// user attributes and its SELinux label. Returns whether it has a POSIX list.
    pub fn copy(old: &Path, new: &File) -> io::Result<bool> {
        let (mut names, mut value) = (vec![0; MOST_BYTES], vec![0; MOST_BYTES]);
        let len = listxattr(old, &mut names[..]).unwrap_or(0);
        // These come first, since setting them takes a permission that the lists may withdraw.
        for name in names[..len].split(|&byte| byte == 0) {
            if (name.starts_with(b"user.") || name == b"security.selinux")
                && let Ok(len) = getxattr(old, name, &mut value[..])
            {
                _ = fsetxattr(new, name, &value[..len], XattrFlags::empty());
            }
        }
        let has = |name| fgetxattr(new, name, &mut [0; 0][..]).is_ok();
        for name in [POSIX_LIST, POSIX_DEFAULT_LIST, NFS_LIST] {
            match getxattr(old, name, &mut value[..]) {
                Ok(len) => fsetxattr(new, name, &value[..len], XattrFlags::empty())?,
                // The new file may have been given one by its folder.
                Err(Errno::NODATA) if has(name) => fremovexattr(new, name)?,
                Err(Errno::NODATA | Errno::OPNOTSUPP | Errno::NOSYS) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(has(POSIX_LIST))
    }
}
