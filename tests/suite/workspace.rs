//! A temporary folder in which to run the binary.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Output;

pub const SAMPLE: &str = include_str!("../../data/nsw.csv");
/// A quick analysis of the sample's columns.
pub const QUICK: &str =
    "--treatment treat --outcome re78 --propensity 0.416 --learner linear --calibration cross-fit --splits 3";

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub struct Workspace(tempfile::TempDir);

impl Workspace {
    /// It starts with the sample as `nsw.csv`.
    pub fn new() -> Self {
        let workspace = Self(tempfile::tempdir().unwrap());
        workspace.write("nsw.csv", SAMPLE);
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn files(&self) -> Vec<String> {
        let mut names: Vec<String> =
            self.0.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, line: &str) -> std::process::Command {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_conformal-ite"));
        command.current_dir(&self.0).args(shlex::split(line).unwrap());
        command
    }

    /// Runs a script, in which `$0` is the binary.
    #[cfg(unix)]
    pub fn shell(&self, script: &str) -> std::process::Command {
        let mut command = std::process::Command::new("sh");
        command.current_dir(&self.0).args(["-c", script, env!("CARGO_BIN_EXE_conformal-ite")]);
        command
    }

    pub fn pipe(&self, line: &str, input: impl Into<Vec<u8>>) -> Output {
        let ((reader, mut writer), input) = (std::io::pipe().unwrap(), input.into());
        // A command that fails may leave its input unread, so the write's result says nothing.
        std::thread::spawn(move || writer.write_all(&input));
        self.command(line).stdin(reader).output().unwrap()
    }

    /// Returns the standard output of a command that must succeed.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        let output = self.pipe(line, "");
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs a command, and again past each stop. Returns the kinds of the findings that stopped it.
    #[track_caller]
    pub fn stops(&self, line: &str) -> Vec<String> {
        let output = self.pipe(line, "");
        let message = String::from_utf8_lossy(&output.stderr);
        if output.status.code() != Some(3) {
            assert!(output.status.success(), "{line}: {message}");
            return Vec::new();
        }
        let kinds = message.rsplit_once("--accept ").unwrap().1.split(' ').next().unwrap();
        kinds.split(',').map(String::from).chain(self.stops(&format!("{line} --accept {kinds}"))).collect()
    }

    /// Asserts that a command fails with this status, and with all these words in its message.
    #[track_caller]
    pub fn fails(&self, line: &str, status: i32, words: &[&str]) {
        let output = self.pipe(line, "");
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(status)
                && output.stdout.is_empty()
                && words.iter().all(|word| message.contains(word)),
            "{line}: {}: {message}",
            output.status
        );
    }
}

/// The sample with each cell rewritten from its line (the header is 1), its column and its text.
pub fn rewritten(separator: &str, cell: impl Fn(usize, usize, &str) -> String) -> String {
    let line = |(k, line): (usize, &str)| {
        line.split(',').enumerate().map(|(j, text)| cell(k + 1, j, text)).collect::<Vec<_>>().join(separator) + "\n"
    };
    SAMPLE.lines().enumerate().map(line).collect()
}

pub fn with_cell(at_line: usize, at_column: usize, value: &str) -> String {
    rewritten(",", |line, column, text| if (line, column) == (at_line, at_column) { value } else { text }.to_owned())
}

/// The sample with a first column added.
pub fn with_column(name: &str, cell: impl Fn(usize) -> String) -> String {
    SAMPLE
        .lines()
        .enumerate()
        .map(|(row, line)| format!("{},{line}\n", if row == 0 { name.to_owned() } else { cell(row) }))
        .collect()
}

pub fn column(table: &str, name: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(table.as_bytes());
    let position = reader.headers().unwrap().iter().position(|other| other == name).unwrap();
    reader.records().map(|record| record.unwrap()[position].to_owned()).collect()
}
