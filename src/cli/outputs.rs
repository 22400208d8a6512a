//! A command's output files. They are opened before the work, and replace nothing until all are written.

use std::io::{ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::base::error::ensure;
use crate::base::staged::{Staged, resolve};
use crate::io::sink;
use crate::io::sink::Format;
use crate::results::Warning;
use crate::table::results::Tabular;
use crate::{Error, Result};

const TABLES: [&str; 3] = ["--output", "--truth", "--estimates"];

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
pub(super) struct Outputs(Vec<(String, Staged)>);

impl Outputs {
    pub fn open(inputs: &[&Path], wanted: Vec<(String, &Path)>) -> Result<Self> {
        ensure!(
            inputs.iter().filter(|&&input| input == Path::new("-")).count() < 2,
            Settings,
            "only one table can come from standard input"
        );
        let (mut files, mut drafts) = (Vec::<(String, Staged)>::new(), drafts());
        // Standard input may be a redirected file.
        let inputs = inputs.iter().map(|&input| if input == Path::new("-") { Path::new("/dev/stdin") } else { input });
        for (flag, path) in wanted {
            if path == Path::new("-") {
                ensure!(flag == "--output", Settings, "{flag} needs a file, since standard output is for the table");
                continue;
            }
            let is_unwritten = TABLES.contains(&flag.as_str())
                && path.extension().is_some_and(|extension| {
                    ["xlsx", "xls", "dta"].iter().any(|other| extension.eq_ignore_ascii_case(other))
                });
            ensure!(!is_unwritten, Settings, "{flag} writes CSV, .gz or .parquet, not {}", path.display());
            let file = Staged::create(path)?;
            let is_same = |other: &Path| file.draft().is_some() && resolve(other).ok() == resolve(path).ok();
            let is_part = |input: &Path| {
                Format::of(path) == Format::Parquet
                    && resolve(path).is_ok_and(|path| resolve(input).is_ok_and(|folder| path.starts_with(folder)))
            };
            ensure!(
                !inputs.clone().any(|input| is_same(input) || is_part(input)),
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
        self.0.iter_mut().find(|(other, _)| other == flag).map(|(_, file)| file)
    }

    /// Makes and writes the contents if the flag was given.
    pub fn bytes(&mut self, flag: &str, contents: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        let Some(file) = self.file(flag) else { return Ok(()) };
        file.write_all(&contents()?).map_err(|error| Error::io(&file.path, error))
    }

    /// The warnings for tables that are named like another format.
    pub fn warnings(&self) -> impl Iterator<Item = Warning> {
        let tables = self.0.iter().filter(|(flag, _)| TABLES.contains(&flag.as_str()));
        tables.filter_map(|(_, file)| Format::misleading(&file.path))
    }

    /// Without a file, the main table goes to standard output. A reader that stops early, like `head`, is no error.
    pub fn table(&mut self, flag: &str, table: &dyn Tabular) -> Result<()> {
        let mut standard = std::io::stdout();
        let (is_terminal, path, to): (_, _, &mut (dyn Write + Send)) = match self.file(flag) {
            Some(file) => (file.is_terminal(), file.path.clone(), file),
            None if flag == "--output" => (standard.is_terminal(), "standard output".into(), &mut standard),
            None => return Ok(()),
        };
        match sink::write(to, if is_terminal { Format::Terminal } else { Format::of(&path) }, table) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::io(path, error)),
            _ => Ok(()),
        }
    }

    /// Holding the lock makes an interrupt wait until every file is in place.
    pub fn commit(self) -> Result<()> {
        let (_drafts, mut new) = (drafts(), Vec::new());
        for (_, file) in self.0 {
            let name = file.draft().map(|_| file.path.display().to_string());
            file.commit().map_err(|mut error| {
                if let Error::Io { source, .. } = &mut error {
                    let state = match new[..] {
                        [] => "no output was replaced".to_owned(),
                        _ => format!("these outputs are new, and no other was replaced: {}", new.join(", ")),
                    };
                    *source = std::io::Error::new(source.kind(), format!("{source}; {state}"));
                }
                error
            })?;
            new.extend(name);
        }
        Ok(())
    }
}
