//! What reading a job's tables adds to its summary.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Dialect, Origin};
use crate::base::words::{counted, list, shorten};
use crate::results::{Warning, WarningKind};

/// Columns are read in parallel, so what is said of them is kept in the order of their names.
#[derive(Default)]
pub(crate) struct Remarks(Mutex<Log>);

#[derive(Default)]
struct Log {
    of_files: Vec<String>,
    of_columns: BTreeSet<String>,
    merges: BTreeMap<String, Vec<[String; 2]>>,
    /// The dialect's settings that were put to use.
    settled: BTreeSet<&'static str>,
    warnings: Vec<Warning>,
}

impl Dialect {
    /// With the codes for a missing value of a model's study too, except those that `not_na` takes back.
    pub(crate) fn inheriting(&self, na: &[String], remarks: &Remarks) -> Self {
        let codes = Vec::from_iter(na.iter().filter(|code| !self.not_na.contains(code)).cloned());
        if codes.iter().all(|code| self.na.contains(code)) {
            return self.clone();
        }
        remarks.note(format!("as in the model's study, these mean a missing value: {}", list(&codes, 12)));
        Self { na: [self.na.clone(), codes].concat(), ..self.clone() }
    }
}

impl Remarks {
    fn log(&self) -> MutexGuard<'_, Log> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn file(&self, origin: &Origin) {
        let mut log = self.log();
        let new: Vec<String> = origin.notes.iter().filter(|note| !log.of_files.contains(note)).cloned().collect();
        log.of_files.extend(new);
        log.settled.extend(origin.settled);
    }

    pub(super) fn note(&self, note: String) {
        self.log().of_columns.insert(note);
    }

    pub(super) fn merged(&self, column: &str, merges: Vec<[String; 2]>) {
        if !merges.is_empty() {
            self.log().merges.insert(column.to_owned(), merges);
        }
    }

    pub(super) fn settled(&self, setting: &'static str) {
        self.log().settled.insert(setting);
    }

    pub(super) fn warn(&self, warnings: Vec<Warning>) {
        self.log().warnings.extend(warnings);
    }

    pub(super) fn unused(&self, message: String, remedy: &str) {
        self.log().warnings.push(WarningKind::UnusedFlag.warn(1.0, message, remedy));
    }

    /// Adds them to a result's notes and warnings.
    pub fn report(self, dialect: &Dialect, notes: &mut Vec<String>, warnings: &mut Vec<Warning>) {
        let log = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        notes.extend(log.of_files.into_iter().chain(log.of_columns));
        warnings.extend(log.warnings);
        for (setting, scope) in dialect.conditional().filter(|(setting, _)| !log.settled.contains(setting)) {
            let message = format!("{setting} has no effect on this run: it is for {scope}.");
            warnings.push(WarningKind::UnusedFlag.warn(1.0, message, "Leave it out."));
        }
        let joined = log.merges.values().map(Vec::len).sum();
        if joined > 0 {
            let examples = log.merges.iter().flat_map(|(column, merges)| {
                merges.iter().map(|[first, other]| {
                    format!("'{}' with '{}' in {}", shorten(other, 14), shorten(first, 14), shorten(column, 18))
                })
            });
            let message = format!(
                "Differences of letter case or spacing were ignored in {}: {}.",
                counted(joined, "label"),
                list(examples, 4)
            );
            let remedy = "If letter case tells labels apart, pass `exact_labels`.";
            warnings.push(WarningKind::MergedLabels.warn(joined as f64, message, remedy));
        }
    }
}
