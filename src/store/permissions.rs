//! Sets the ownership and permissions of written files. A write never widens access to a file.

pub(super) use system::{
    create_staged_file, has_restricted_access, inherit_parent_permissions, inherits_same_access,
};

#[cfg(unix)]
mod system {
    use std::fs::{self, File, Permissions};
    use std::io;
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
    use std::path::Path;

    use super::attributes;
    use crate::store::content::{DEFAULT_MODE, EXECUTABLE_MODE, FileContent};

    const SETGID_BIT: u32 = 0o2000;

    /// Creates an empty file at `staged_path` with the permissions to replace `target`, which need not exist.
    pub fn create_staged_file(
        staged_path: &Path,
        content: &FileContent,
        target: &Path,
    ) -> io::Result<File> {
        let old_metadata = fs::metadata(target).ok();
        let mut options = File::options();
        options.write(true).create_new(true);
        if old_metadata.is_none() && matches!(content.mode, DEFAULT_MODE | EXECUTABLE_MODE) {
            return options.mode(content.mode).open(staged_path);
        }
        let file = options.mode(0o600).open(staged_path)?;
        let mut mode = content.mode;
        if let Some(old_metadata) = &old_metadata {
            mode = content.resolve_mode(old_metadata.mode() & 0o777);
            // Only root can change the owner, but other users may still be able to preserve the group.
            let _ = fchown(&file, Some(old_metadata.uid()), Some(old_metadata.gid()))
                .or_else(|_| fchown(&file, None, Some(old_metadata.gid())));
            if file.metadata()?.gid() != old_metadata.gid() {
                // The group has changed, so it gets no more permissions than other users had.
                mode &= !0o070 | ((mode & 0o007) << 3);
            }
        }
        attributes::copy_attributes(target, &file)?;
        file.set_permissions(Permissions::from_mode(mode))?;
        Ok(file)
    }

    /// Returns whether the file at `staged_path` has the group and ACL that it would get next to `target`.
    pub fn inherits_same_access(root: &Path, staged_path: &Path, target: &Path) -> bool {
        // Only Linux has an interface for ACLs. Elsewhere, those set above the project must apply.
        if !cfg!(target_os = "linux") && !staged_path.starts_with(root) {
            return false;
        }
        let read_inherited_access = |file: &Path| {
            let directory = file.parent()?;
            let metadata = fs::metadata(directory).ok()?;
            let passes_group = metadata.mode() & SETGID_BIT != 0 || !cfg!(target_os = "linux");
            Some((
                passes_group.then(|| metadata.gid()),
                attributes::read_default_acl(directory),
            ))
        };
        // A replacement has the access of the old file.
        target.exists() || read_inherited_access(staged_path) == read_inherited_access(target)
    }

    /// Returns whether recreating `file` in `directory` with the same mode would give more users access.
    pub fn has_restricted_access(file: &Path, directory: &Path) -> bool {
        let (Ok(file_metadata), Ok(directory_metadata)) =
            (fs::metadata(file), fs::metadata(directory))
        else {
            return false;
        };
        let group_has_extra_access =
            (file_metadata.mode() >> 3) & !file_metadata.mode() & 0o007 != 0;
        attributes::has_acl(file)
            || (group_has_extra_access && file_metadata.gid() != directory_metadata.gid())
    }

    /// Restricts `directory` to the users who can write to its parent, that is, who share the checkout.
    /// Fails if the parent is read-only.
    pub fn inherit_parent_permissions(directory: &Path) -> io::Result<()> {
        let parent_mode = fs::metadata(directory.join(".."))?.mode();
        if parent_mode & 0o200 == 0 {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let mut mode = 0o700 | (parent_mode & SETGID_BIT);
        for (write_bit, access_bits) in [(0o020, 0o070), (0o002, 0o007)] {
            if parent_mode & write_bit != 0 {
                mode |= access_bits;
            }
        }
        // This fails unless the current user owns the directory.
        let _ = fs::set_permissions(directory, Permissions::from_mode(mode));
        Ok(())
    }
}

#[cfg(not(unix))]
mod system {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    use crate::store::content::FileContent;

    pub fn create_staged_file(staged_path: &Path, _: &FileContent, _: &Path) -> io::Result<File> {
        File::create_new(staged_path)
    }

    /// A moved file keeps the ACL that it inherited where it was created.
    pub fn inherits_same_access(root: &Path, staged_path: &Path, _: &Path) -> bool {
        staged_path.starts_with(root)
    }

    pub fn has_restricted_access(_: &Path, _: &Path) -> bool {
        false
    }

    pub fn inherit_parent_permissions(_: &Path) -> io::Result<()> {
        Ok(())
    }
}

/// Extended attributes, in which Linux stores a file's ACL.
#[cfg(target_os = "linux")]
mod attributes {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr, listxattr};

    const ACL_ATTRIBUTE: &str = "system.posix_acl_access";
    /// The kernel's size limit for an attribute value and for the list of names.
    const MAX_XATTR_BYTES: usize = 64 << 10;

    pub fn has_acl(path: &Path) -> bool {
        getxattr(path, ACL_ATTRIBUTE, &mut [0_u8; 0]).is_ok()
    }

    /// Returns the ACL that new files in `directory` inherit.
    pub fn read_default_acl(directory: &Path) -> Option<Vec<u8>> {
        let mut value = vec![0; MAX_XATTR_BYTES];
        let length = getxattr(directory, "system.posix_acl_default", &mut value[..]).ok()?;
        value.truncate(length);
        Some(value)
    }

    pub fn copy_attributes(source: &Path, destination: &File) -> io::Result<()> {
        // The new file may have inherited an ACL from the staging directory.
        let _ = fremovexattr(destination, ACL_ATTRIBUTE);
        let (mut names, mut value) = (vec![0; MAX_XATTR_BYTES], vec![0; MAX_XATTR_BYTES]);
        let length = listxattr(source, &mut names[..]).unwrap_or(0);
        for name in names[..length].split(|&byte| byte == 0) {
            let copied = getxattr(source, name, &mut value[..]).and_then(|length| {
                fsetxattr(destination, name, &value[..length], XattrFlags::empty())
            });
            // Without the ACL, the file's group would get the permissions of every named user.
            if name == ACL_ATTRIBUTE.as_bytes() {
                copied?;
            }
        }
        Ok(())
    }
}

#[cfg(all(unix, not(target_os = "linux")))]
mod attributes {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub fn has_acl(_: &Path) -> bool {
        false
    }

    pub fn read_default_acl(_: &Path) -> Option<Vec<u8>> {
        None
    }

    pub fn copy_attributes(_: &Path, _: &File) -> io::Result<()> {
        Ok(())
    }
}
