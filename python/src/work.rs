//! Runs a job on threads of its own, while the caller's thread attends to Python.
//!
//! No worker ever takes the interpreter's lock. What it needs of Python it sends to the caller as an errand. So users'
//! models run one at a time, in the thread that has their configuration, and Ctrl-C reaches them like any other code.

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use conformal_ite::{Error, Progress, Result};
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;

use crate::errors::exception;

/// How often the caller looks for signals.
const GLANCE: Duration = Duration::from_millis(50);
/// How long an interrupt waits for the workers. Any that are in a long step end by themselves after it.
const GRACE: Duration = Duration::from_secs(1);

type Errand = Box<dyn FnOnce(Python) -> PyResult<()> + Send>;

enum Event {
    Errand(Errand),
    Step(String, usize, usize),
    Finished,
}

thread_local! {
    static CALLER: OnceCell<Sender<Event>> = const { OnceCell::new() };
}

/// From a worker, has the caller's thread run `errand`. If that raises, the job ends with the exception.
pub fn ask_python<T: Send + 'static>(errand: impl FnOnce(Python) -> PyResult<T> + Send + 'static) -> Result<T> {
    let (reply, answer) = channel();
    let errand = Event::Errand(Box::new(move |py| errand(py).map(|value| drop(reply.send(value)))));
    CALLER.with(|caller| drop(caller.get().expect("a job runs on its own threads").send(errand)));
    answer.recv().map_err(|_| Error::Cancelled)
}

/// Does short work without the interpreter's lock, and without rayon's global pool, which a forked process finds dead.
pub fn apart<T: Send>(py: Python, work: impl FnOnce() -> T + Send) -> T {
    py.detach(|| rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread can be started").install(work))
}

#[derive(Default)]
pub struct Runner {
    /// 0 for all cores.
    pub threads: usize,
    /// Takes a stage's name, its finished steps and all its steps.
    pub listener: Option<Py<PyAny>>,
}

impl Runner {
    /// Each job has a new pool, since one that outlived its job would be dead in a forked process.
    pub fn run<T: Send + 'static>(
        &self,
        py: Python,
        job: impl FnOnce(Progress) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let ((sender, mut events), (finish, result)) = (channel(), channel());
        let (steps, errands) = (sender.clone(), sender.clone());
        let progress = match self.listener {
            Some(_) => Progress::new(move |stage, done, all| drop(steps.send(Event::Step(stage.into(), done, all)))),
            None => Progress::default(),
        };
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(self.threads)
            .start_handler(move |_| CALLER.with(|caller| drop(caller.set(errands.clone()))))
            .build()
            .map_err(|error| PyOSError::new_err(format!("`threads`: {error}")))?;
        let shared = progress.clone();
        pool.spawn(move || {
            drop(finish.send(catch_unwind(AssertUnwindSafe(|| job(shared)))));
            drop(sender.send(Event::Finished));
        });
        if let Err(raised) = self.attend(py, &mut events) {
            progress.cancel();
            let deadline = Instant::now() + GRACE;
            py.detach(move || {
                while let Ok(Event::Errand(_) | Event::Step(..)) =
                    events.recv_timeout(deadline.saturating_duration_since(Instant::now()))
                {}
            });
            return Err(raised);
        }
        result.recv().expect("the job has finished").unwrap_or_else(|panic| resume_unwind(panic)).map_err(exception)
    }

    fn attend(&self, py: Python, events: &mut Receiver<Event>) -> PyResult<()> {
        loop {
            let events = &mut *events;
            match (py.detach(move || events.recv_timeout(GLANCE)), &self.listener) {
                (Ok(Event::Finished), _) => return Ok(()),
                (Ok(Event::Errand(errand)), _) => errand(py)?,
                (Ok(Event::Step(stage, done, all)), Some(listener)) => drop(listener.call1(py, (stage, done, all))?),
                _ => {}
            }
            py.check_signals()?;
        }
    }
}
