//! Runs a job on threads of its own, while the caller's thread attends to Python.
//!
//! No worker ever takes the interpreter's lock. What it needs of Python it sends to the caller as an errand. So users'
//! models run one at a time, in the thread that has their configuration, and Ctrl-C reaches them like any other code.

use std::cell::OnceCell;
use std::panic::resume_unwind;
use std::sync::mpsc::{Sender, channel};
use std::time::Instant;

use conformal_ite::jobs::binding::running::{Event, GLANCE, Running};
use conformal_ite::{Error, Progress, Result};
use pyo3::prelude::*;

use crate::errors::exception;

type Errand = Box<dyn FnOnce(Python) -> PyResult<()> + Send>;

thread_local! {
    static CALLER: OnceCell<Sender<Event<Errand>>> = const { OnceCell::new() };
}

/// From a worker, has the caller's thread run `errand`. If that raises, the job ends with the exception.
pub fn ask_python<T: Send + 'static>(errand: impl FnOnce(Python) -> PyResult<T> + Send + 'static) -> Result<T> {
    let (reply, answer) = channel();
    let errand: Errand = Box::new(move |py| errand(py).map(|value| drop(reply.send(value))));
    CALLER.with(|caller| drop(caller.get().expect("a job runs on its own threads").send(Event::Errand(errand))));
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
    pub fn run<T: Send + 'static>(
        &self,
        py: Python,
        job: impl FnOnce(Progress) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let greet = |errands| CALLER.with(|caller| drop(caller.set(errands)));
        let mut running = Running::start(self.threads, self.listener.is_some(), greet, job).map_err(exception)?;
        if let Err(raised) = self.attend(py, &mut running) {
            py.detach(move || running.cancel());
            return Err(raised);
        }
        running.finish().unwrap_or_else(|panic| resume_unwind(panic)).map_err(exception)
    }

    fn attend<T: Send + 'static>(&self, py: Python, running: &mut Running<T, Errand>) -> PyResult<()> {
        loop {
            match (py.detach(|| running.next_before(Instant::now() + GLANCE)), &self.listener) {
                (Some(Event::Finished), _) => return Ok(()),
                (Some(Event::Errand(errand)), _) => errand(py)?,
                (Some(Event::Step(stage, done, all)), Some(listener)) => drop(listener.call1(py, (stage, done, all))?),
                _ => {}
            }
            py.check_signals()?;
        }
    }
}
