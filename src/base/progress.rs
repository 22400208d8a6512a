//! Tells a caller how far long work has come.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::{Error, Result};

type Listener = dyn Fn(&str, usize, usize) + Send + Sync;

/// Receives the progress of long work. The default ignores it. Through a clone, another thread can stop the work.
#[derive(Clone, Default)]
pub struct Progress {
    listener: Option<Arc<Listener>>,
    is_cancelled: Arc<AtomicBool>,
}

impl Progress {
    /// Calls `listener`, from any thread, with the name of a stage, its finished steps and all its steps.
    pub fn new(listener: impl Fn(&str, usize, usize) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..Self::default() }
    }

    /// Makes all work that has this value, or a clone of it, end with [`Error::Cancelled`] at its next step.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    /// Reports nothing, but is cancelled together with this one.
    pub(crate) fn silent(&self) -> Self {
        Self { listener: None, ..self.clone() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_cancelled.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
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
    /// Does work that is worth this many steps, unless all work has been cancelled.
    pub fn run<T>(&self, steps: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.progress.check()?;
        work().inspect(|_| self.advance(steps))
    }

    pub fn advance(&self, steps: usize) {
        if let Some(listener) = &self.progress.listener {
            listener(self.name, self.done.fetch_add(steps, Ordering::Relaxed) + steps, self.steps);
        }
    }
}
