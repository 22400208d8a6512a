//! A command's output files. They are opened before the work, and replace nothing until all are written.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::error::ensure;
use crate::io::{Tabular, write_table};
use crate::staged::{Staged, resolve};
use crate::{Error, Result};

/// The drafts to remove if the process is interrupted.
static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn drafts() -> MutexGuard<'static, Vec<PathBuf>> {
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn discard_and_exit() {
    let drafts = drafts();
    drafts.iter().for_each(|draft| drop(std::fs::remove_file(draft)));
    std::process::exit(130);
}

/// The files, by flag.
pub(super) struct Outputs(Vec<(&'static str, Staged)>);

impl Outputs {
    pub fn open(inputs: &[&Path], wanted: &[(&'static str, Option<&PathBuf>)]) -> Result<Self> {
        ensure!(
            inputs.iter().filter(|&&input| input == Path::new("-")).count() < 2,
            Settings,
            "only one table can come from standard input"
        );
        let (mut files, mut drafts) = (Vec::<(&str, Staged)>::new(), drafts());
        // Standard input may be a redirected file.
        let inputs = inputs.iter().map(|&input| if input == Path::new("-") { Path::new("/dev/stdin") } else { input });
        for (flag, path) in wanted.iter().filter_map(|&(flag, path)| Some((flag, path?))) {
            if path == Path::new("-") {
                ensure!(flag == "--output", Settings, "{flag} needs a file, since standard output is for the table");
                continue;
            }
            let is_unwritten = flag == "--output"
                && path.extension().is_some_and(|extension| {
                    ["xlsx", "xls", "dta"].iter().any(|other| extension.eq_ignore_ascii_case(other))
                });
            ensure!(!is_unwritten, Settings, "--output writes CSV, .gz or .parquet, not {}", path.display());
            let file = Staged::create(path)?;
            let is_same = |other: &Path| file.draft().is_some() && resolve(other).ok() == resolve(path).ok();
            ensure!(
                !inputs.clone().any(is_same),
                Settings,
                "{flag} {} would overwrite an input; choose another file",
                path.display()
            );
            ensure!(
                !files.iter().any(|(_, other)| is_same(&other.path)),
                Settings,
                "{flag} {} is already the file of another output",
                path.display()
            );
            drafts.extend(file.draft().map(Path::to_owned));
            files.push((flag, file));
        }
        Ok(Self(files))
    }

    fn file(&mut self, flag: &str) -> Option<&mut Staged> {
        self.0.iter_mut().find(|(other, _)| *other == flag).map(|(_, file)| file)
    }

    /// Makes and writes the contents if the flag was given.
    pub fn bytes(&mut self, flag: &str, contents: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        let Some(file) = self.file(flag) else { return Ok(()) };
        file.write_all(&contents()?).map_err(|error| Error::io(&file.path, error))
    }

    /// Without a file, the main table goes to standard output. A reader that stops early, like `head`, is no error.
    pub fn table(&mut self, flag: &str, table: &dyn Tabular) -> Result<()> {
        match self.file(flag) {
            Some(file) => {
                let path = file.path.clone();
                write_table(file, &path, table)
            }
            None if flag == "--output" => {
                match write_table(&mut std::io::stdout(), Path::new("standard output"), table) {
                    Err(Error::Io { source, .. }) if source.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
                    other => other,
                }
            }
            None => Ok(()),
        }
    }

    /// Holding the lock makes an interrupt wait until every file is in place.
    pub fn commit(self) -> Result<()> {
        let _drafts = drafts();
        self.0.into_iter().try_for_each(|(_, file)| file.commit())
    }
}
