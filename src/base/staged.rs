//! Files that are written whole or not at all.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::{Error, Result};

/// A file under construction beside its destination. Dropping it leaves the destination as it was.
pub(crate) struct Staged {
    pub path: PathBuf,
    file: File,
    /// The draft and the file that it will replace. A device or a pipe has none, and is written directly.
    draft: Option<(TempPath, PathBuf)>,
}

impl Staged {
    pub fn create(path: &Path) -> Result<Self> {
        let open = || {
            if let Some(stream) = open_stream(path) {
                return Ok((stream?, None));
            }
            let existing = std::fs::metadata(path).ok();
            if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
                return Ok((File::options().write(true).open(path)?, None));
            }
            if existing.as_ref().is_some_and(|existing| existing.permissions().readonly()) {
                return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
            }
            let destination = resolve(path)?;
            let folder = destination.parent().unwrap_or(&destination);
            let create = |draft: &Path| File::create_new(draft);
            let (file, draft) =
                tempfile::Builder::new().prefix(".conformal-ite-").make_in(folder, create)?.into_parts();
            existing.map_or(Ok(()), |existing| file.set_permissions(existing.permissions()))?;
            Ok((file, Some((draft, destination))))
        };
        let (file, draft) = open().map_err(|error| Error::io(path, error))?;
        Ok(Self { path: path.to_owned(), file, draft })
    }

    #[cfg(feature = "cli")]
    pub fn draft(&self) -> Option<&Path> {
        self.draft.as_ref().map(|(draft, _)| &**draft)
    }

    #[cfg(feature = "cli")]
    pub fn is_terminal(&self) -> bool {
        io::IsTerminal::is_terminal(&self.file)
    }

    pub fn commit(self) -> Result<()> {
        let Some((draft, destination)) = self.draft else { return Ok(()) };
        drop(self.file);
        draft.persist(destination).map_err(|error| Error::io(&self.path, error.error))
    }
}

impl Write for Staged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// A stream that the process was started with. The file that it may be redirected to is added to, never replaced.
#[cfg(unix)]
fn open_stream(path: &Path) -> Option<io::Result<File>> {
    use std::os::fd::AsFd;
    let number = ["/dev/fd/", "/proc/self/fd/"].iter().find_map(|folder| path.to_str()?.strip_prefix(folder));
    Some(match (path.to_str()?, number) {
        ("/dev/stdout", _) | (_, Some("1")) => io::stdout().as_fd().try_clone_to_owned().map(File::from),
        ("/dev/stderr", _) | (_, Some("2")) => io::stderr().as_fd().try_clone_to_owned().map(File::from),
        (_, number) => number.map(|_| File::options().append(true).open(path))?,
    })
}

#[cfg(not(unix))]
fn open_stream(_: &Path) -> Option<io::Result<File>> {
    None
}

/// The path without links, also for a file that does not exist yet.
pub(crate) fn resolve(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|error| {
        let absolute = std::path::absolute(path)?;
        let (folder, name) = absolute.parent().zip(absolute.file_name()).ok_or(error)?;
        Ok(folder.canonicalize()?.join(name))
    })
}
