//! The native half of the R package: keywords and columns in, one library call, plain R values out.
//!
//! R starts a job and then asks after it, so that no call here lasts long or runs R code. Interrupts and errors are
//! then raised by R itself, and never jump over Rust's frames.

mod frames;
mod jobs;

use std::any::Any;
use std::convert::Infallible;
use std::time::Instant;

use conformal_ite::jobs::binding::running::{Event, GLANCE, Running};
use conformal_ite::{Error, Spelling, jobs::binding};
use extendr_api::thread_safety::register_extendr_panic_hook;
use extendr_api::{DllInfo, ExternalPtr, List, Raw, Robj, extendr, extendr_module, list};

use crate::frames::{Input, export, text};
use crate::jobs::{Order, Yield};

/// Empty once the job has ended.
type Job = ExternalPtr<Option<conformal_ite::Result<Running<Yield, Infallible>>>>;

#[extendr]
fn declared_options() -> String {
    binding::options_json()
}

/// `order` and `keywords` are JSON. Each of `tables` is a path or a list of columns, and `model` has a model file's bytes.
#[extendr]
fn job_start(order: &str, keywords: String, tables: List, model: Raw) -> Robj {
    let order: Order = serde_json::from_str(order).expect("the package writes the order");
    let (tables, model) = (tables.values().map(|table| Input::copy(&table)).collect(), model.as_slice().to_vec());
    let (threads, has_steps) = (order.threads, order.has_steps);
    let job = move |progress| order.run(&keywords, tables, &model, progress);
    Job::new(Some(Running::start(threads, has_steps, drop, job))).into()
}

/// Waits a moment. The list has `found` or `failure` if the job has ended, and otherwise any latest `stage`.
#[extendr]
fn job_wait(mut job: Job) -> List {
    if let Some(Ok(running)) = &mut *job {
        let (deadline, mut latest) = (Instant::now() + GLANCE, None);
        loop {
            match running.next_before(deadline) {
                Some(Event::Step(stage, done, all)) => latest = Some((stage, done as f64, all as f64)),
                Some(Event::Finished) => break,
                None => {
                    return latest
                        .map_or(List::new(0), |(stage, done, all)| list!(stage = stage, done = done, all = all));
                }
            }
        }
    }
    match job.take().expect("a job ends once").map_or_else(|error| Ok(Err(error)), Running::finish) {
        Ok(Ok(found)) => list!(found = answer(found)),
        Ok(Err(error)) => list!(
            failure = kind(&error),
            message = text(&Spelling::Keywords.apply(&error.to_string())),
            kinds = stop_kinds(&error)
        ),
        Err(panic) => list!(failure = "internal", message = text(complaint(&*panic))),
    }
}

#[extendr]
fn job_cancel(mut job: Job) {
    if let Some(Ok(running)) = job.take() {
        running.cancel();
    }
}

fn answer(found: Yield) -> List {
    list!(
        tables = List::from_values(found.tables.iter().map(export)),
        forms = List::from_pairs(
            found.forms.iter().map(|(name, form)| (*name, Robj::from(text(form)))).collect::<Vec<_>>()
        ),
        model = Raw::from_bytes(&found.model),
        columns = found.columns.iter().map(|name| text(name)).collect::<Vec<_>>()
    )
}

fn kind(error: &Error) -> &'static str {
    match error {
        Error::Settings(_) => "settings",
        Error::Io { .. } => "file",
        _ => "data",
    }
}

/// The kind of each finding of a stop. Other errors have none.
fn stop_kinds(error: &Error) -> Vec<String> {
    let Error::Stopped { findings, .. } = error else { return Vec::new() };
    findings.iter().map(|finding| finding.kind.to_string()).collect()
}

fn complaint(panic: &(dyn Any + Send)) -> &str {
    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic")
}

/// R calls this on loading the package.
// SAFETY: the name is the package's own, so no other symbol has it.
#[unsafe(no_mangle)]
extern "C" fn R_init_conformalite(library: *mut DllInfo) {
    // A panic reaches the user as an R error, and is not printed as well.
    register_extendr_panic_hook();
    R_init_conformalite_extendr(library);
}

extendr_module! {
    mod conformalite;
    fn declared_options;
    fn job_start;
    fn job_wait;
    fn job_cancel;
}
