//! Replaces a file in one step, so that it is either all old or all new.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};

/// A file to be written.
#[derive(Debug)]
pub(super) struct Destination {
    /// The path with links followed, so that a link stays one.
    path: PathBuf,
}

impl Destination {
    pub(super) fn new(path: &Path) -> io::Result<Self> {
        let destination = Self { path: follow_links(path)? };
        destination.old_permissions()?;
        Ok(destination)
    }

    /// A nameless file on the same disk, which vanishes however the process ends.
    pub(super) fn scratch(&self) -> io::Result<File> {
        tempfile::tempfile_in(self.folder())
    }

    /// Puts what `fill` writes in place of the file. If anything fails, that stays as it was.
    pub(super) fn replace(&self, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        let old_permissions = self.old_permissions()?;
        let mut builder = tempfile::Builder::new();
        // A temporary file is private, but a new file should be as open as the umask allows.
        #[cfg(unix)]
        if old_permissions.is_none() {
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        }
        let mut new = builder.prefix(".warpwave-").tempfile_in(self.folder())?;
        fill(new.as_file_mut())?;
        if let Some(permissions) = old_permissions {
            new.as_file().set_permissions(permissions)?;
        }
        new.as_file().sync_all()?;
        new.persist(&self.path).map(drop).map_err(|failure| failure.error)
    }

    /// The permissions of the file, if there is one. A rename would replace what it should not.
    fn old_permissions(&self) -> io::Result<Option<Permissions>> {
        match fs::metadata(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
            Ok(old) if !old.is_file() => Err(io::Error::new(
                ErrorKind::InvalidInput,
                "it is a folder, a pipe or a device; name a file",
            )),
            Ok(old) if old.permissions().readonly() => {
                Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"))
            }
            Ok(old) => Ok(Some(old.permissions())),
        }
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

/// The file that opening `path` would write, whether or not it exists.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    match fs::canonicalize(path) {
        // A circle of links gives another error, so this ends.
        Err(error) if error.kind() == ErrorKind::NotFound => match fs::read_link(path) {
            Ok(target) => follow_links(&path.parent().unwrap_or(path).join(target)),
            Err(_) => path::absolute(path),
        },
        found => found,
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_disk_that_fills_up_leaves_the_old_file_and_nothing_else() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("model");
        fs::write(&path, "old")?;
        let fill = |file: &mut File| file.write_all(b"ne").and(Err(ErrorKind::StorageFull.into()));
        let failure = Destination::new(&path)?.replace(fill).unwrap_err();
        assert_eq!((failure.kind(), fs::read(&path)?), (ErrorKind::StorageFull, b"old".to_vec()));
        assert_eq!(fs::read_dir(folder.path())?.count(), 1);
        Ok(())
    }
}
