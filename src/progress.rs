//! Tells a caller how far long work has come.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

type Listener = dyn Fn(&str, usize, usize) + Send + Sync;

/// Receives the progress of long work. The default ignores it.
#[derive(Clone, Default)]
pub struct Progress(Option<Arc<Listener>>);

impl Progress {
    /// Calls `listener`, from any thread, with the name of a stage, its finished steps and all its steps.
    pub fn new(listener: impl Fn(&str, usize, usize) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(listener)))
    }

    pub(crate) fn stage(&self, name: &'static str, steps: usize) -> Stage<'_> {
        let stage = Stage { progress: self, name, steps, done: AtomicUsize::new(0) };
        stage.advance(0);
        stage
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Progress")
    }
}

pub(crate) struct Stage<'a> {
    progress: &'a Progress,
    name: &'static str,
    steps: usize,
    done: AtomicUsize,
}

impl Stage<'_> {
    pub fn advance(&self, steps: usize) {
        if let Some(listener) = &self.progress.0 {
            listener(self.name, self.done.fetch_add(steps, Ordering::Relaxed) + steps, self.steps);
        }
    }
}
