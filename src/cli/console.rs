//! What a person sees on standard error.

use std::io::Write;

use indicatif::{ProgressBar, ProgressStyle};

use crate::Progress;
use crate::summary::Warning;

pub(super) struct Console {
    /// It draws only on a terminal.
    bar: ProgressBar,
    is_quiet: bool,
}

impl Console {
    pub fn new(is_quiet: bool) -> Self {
        let bar = if is_quiet { ProgressBar::hidden() } else { ProgressBar::new(1) };
        bar.set_style(
            ProgressStyle::with_template("{spinner} {msg:22} {wide_bar} {percent:>3}% {elapsed}")
                .expect("the template is valid"),
        );
        Self { bar, is_quiet }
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
    pub fn say(&self, text: &str) {
        self.clear();
        drop(std::io::stderr().write_all(text.as_bytes()));
    }

    pub fn summarize(&self, summary: &impl std::fmt::Display, warnings: &[Warning]) {
        if self.is_quiet {
            warnings.iter().for_each(|warning| self.say(&format!("warning: {warning}\n")));
        } else {
            self.say(&crate::Spelling::Flags.apply(&summary.to_string()));
        }
    }
}
