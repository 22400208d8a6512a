//! A job on threads of its own, so that the caller's thread is free to attend to its language.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use crate::{Error, Progress, Result};

/// How often a caller should look for an interrupt.
pub const GLANCE: Duration = Duration::from_millis(50);
/// How long an interrupt waits for the workers. Any that are in a long step end by themselves after it.
const GRACE: Duration = Duration::from_secs(1);

pub enum Event<E> {
    /// What a worker needs of the caller's thread.
    Errand(E),
    /// A stage's name, its finished steps and all its steps.
    Step(String, usize, usize),
    Finished,
}

pub struct Running<T, E> {
    events: Receiver<Event<E>>,
    result: Receiver<std::thread::Result<Result<T>>>,
    progress: Progress,
}

impl<T: Send + 'static, E: Send + 'static> Running<T, E> {
    /// `threads` is 0 for all cores. Each worker first calls `greet` with the way to send errands.
    ///
    /// Each job has a new pool, since one that outlived its job would be dead in a forked process.
    pub fn start(
        threads: usize,
        has_steps: bool,
        greet: fn(Sender<Event<E>>),
        job: impl FnOnce(Progress) -> Result<T> + Send + 'static,
    ) -> Result<Self> {
        let ((sender, events), (finish, result)) = (channel(), channel());
        let (steps, errands) = (sender.clone(), sender.clone());
        let progress = match has_steps {
            true => Progress::new(move |stage, done, all| drop(steps.send(Event::Step(stage.into(), done, all)))),
            false => Progress::default(),
        };
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .start_handler(move |_| greet(errands.clone()))
            .build()
            .map_err(|error| Error::io("`threads`", std::io::Error::other(error)))?;
        let shared = progress.clone();
        pool.spawn(move || {
            drop(finish.send(catch_unwind(AssertUnwindSafe(|| job(shared)))));
            drop(sender.send(Event::Finished));
        });
        Ok(Self { events, result, progress })
    }

    /// The next event, unless the deadline comes first.
    pub fn next_before(&mut self, deadline: Instant) -> Option<Event<E>> {
        self.events.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok()
    }

    /// Stops the job. Its errands are dropped unanswered.
    pub fn cancel(mut self) {
        self.progress.cancel();
        let deadline = Instant::now() + GRACE;
        while let Some(Event::Errand(_) | Event::Step(..)) = self.next_before(deadline) {}
    }

    /// What the job gave, or its panic.
    pub fn finish(self) -> std::thread::Result<Result<T>> {
        self.result.recv().expect("a job sends its result")
    }
}
