//! The one error type of the crate.

use std::fmt;
use std::path::{Path, PathBuf};

use super::warning::{Warning, WarningKind};

/// A result whose error is this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why a request could not be met. Every message names the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is out of range, or a combination of settings has no meaning.
    #[error("{0}")]
    Settings(String),
    /// The data as a whole cannot be used.
    #[error("{0}")]
    Data(String),
    /// One value cannot be used.
    #[error("{}column '{column}', {place}: '{value}' {problem}", prefix(file.as_deref()))]
    #[non_exhaustive]
    Value {
        /// The file that it was read from, if any.
        file: Option<PathBuf>,
        /// The column that holds the value.
        column: String,
        /// Where in the column it stands.
        place: Place,
        /// The value.
        value: String,
        /// What is wrong with it.
        problem: String,
    },
    /// Checks found what would make the numbers wrong. [`Settings::accept`](crate::Settings::accept) goes on.
    #[error("{}", crate::base::warning::stop_message(findings))]
    #[non_exhaustive]
    Stopped {
        /// Each finding that was not accepted, with its remedy.
        findings: Vec<Warning>,
    },
    /// The bytes are not a model that this version can open.
    #[error("{0}")]
    ModelFile(String),
    /// A learner failed, or returned predictions that cannot be used.
    #[error("{0}")]
    Learner(String),
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the operating system reported.
        source: std::io::Error,
    },
    /// A custom learner's own error, as it was given.
    #[error("{0}")]
    Custom(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// The work was stopped through its [`Progress`](crate::Progress).
    #[error("the work was cancelled")]
    Cancelled,
}

fn prefix(file: Option<&Path>) -> String {
    file.map(|file| format!("{}: ", file.display())).unwrap_or_default()
}

/// Where a value stands, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// A row of data in memory, or of a file that has no lines.
    Row(usize),
    /// A line of a text file, or a row of a sheet.
    Line(usize),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Row(row) => write!(f, "row {row}"),
            Self::Line(line) => write!(f, "line {line}"),
        }
    }
}

impl Error {
    /// A bad value at the zero-based `row`.
    pub(crate) fn value(column: &str, row: usize, value: impl fmt::Display, problem: impl Into<String>) -> Self {
        Self::Value {
            file: None,
            column: column.to_owned(),
            place: Place::Row(row + 1),
            value: crate::base::words::shorten(&value.to_string(), 60),
            problem: problem.into(),
        }
    }

    /// Names the file that an error about the data comes from.
    pub(crate) fn in_file(mut self, path: &Path) -> Self {
        match &mut self {
            Self::Data(message) => message.insert_str(0, &prefix(Some(path))),
            Self::Value { file, .. } => *file = Some(path.to_owned()),
            _ => {}
        }
        self
    }

    pub(crate) fn io(path: impl Into<PathBuf>, source: std::io::Error) -> Self {
        Self::Io { path: path.into(), source }
    }
}

/// Returns early with `Error::$kind` unless the condition holds. A NaN fails any comparison, so it is refused.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::$kind(format!($($message)+)));
        }
    }};
}
pub(crate) use ensure;

/// Ends the run if a finding would make the results wrong. Those that are accepted become plain warnings.
pub(crate) fn stop_or_accept(warnings: &mut [Warning], accepted: &[WarningKind]) -> Result<()> {
    warnings.iter_mut().for_each(|warning| warning.voids_claim &= !accepted.contains(&warning.kind));
    let findings = Vec::from_iter(warnings.iter().filter(|warning| warning.voids_claim).cloned());
    if findings.is_empty() { Ok(()) } else { Err(Error::Stopped { findings }) }
}
