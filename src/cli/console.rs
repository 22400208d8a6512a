//! What a person sees on standard error.

use std::io::Write;

use indicatif::{ProgressBar, ProgressStyle};

use crate::base::words::printable;
use crate::results::Warning;
use crate::{Error, Progress, Spelling};

pub(super) struct Console {
    /// It draws only on a terminal.
    bar: ProgressBar,
    is_quiet: bool,
    pub is_verbose: bool,
    /// The command as a shell would take it again.
    pub invocation: String,
}

impl Console {
    pub fn new(is_quiet: bool, is_verbose: bool, invocation: String) -> Self {
        let bar = if is_quiet { ProgressBar::hidden() } else { ProgressBar::new(1) };
        bar.set_style(
            ProgressStyle::with_template("{spinner} {msg:22} {wide_bar} {percent:>3}% {elapsed}")
                .expect("the template is valid"),
        );
        Self { bar, is_quiet, is_verbose, invocation }
    }

    pub fn progress(&self) -> Progress {
        if self.bar.is_hidden() {
            return Progress::default();
        }
        let bar = self.bar.clone();
        bar.set_message("reading");
        bar.enable_steady_tick(std::time::Duration::from_millis(200));
        Progress::new(move |stage, done, steps| {
            bar.set_message(stage.to_owned());
            bar.update(|state| {
                state.set_len(steps as u64);
                state.set_pos(done as u64);
            });
        })
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }

    /// A closed standard error must not undo finished work, so a failure to write is ignored.
    fn say(&self, text: &str) {
        self.clear();
        drop(std::io::stderr().write_all(text.as_bytes()));
    }

    pub fn fail(&self, error: &Error) {
        let text = Spelling::Flags.apply(&error.to_string());
        // Only a stop has line breaks of its own.
        let lines = if let Error::Stopped { .. } = error { text.lines().collect() } else { vec![&*text] };
        self.say(&format!("error: {}\n", Vec::from_iter(lines.into_iter().map(printable)).join("\n")));
    }

    pub fn warn(&self, warnings: &[Warning]) {
        for warning in warnings {
            self.say(&format!("warning: {}\n", printable(&Spelling::Flags.apply(&warning.to_string()))));
        }
    }

    pub fn summarize(&self, text: &str, warnings: &[Warning]) {
        if self.is_quiet { self.warn(warnings) } else { self.say(text) }
    }
}
