//! Each command: flags in, one library call, results out.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use clap::ArgMatches;

use super::args::INPUTS;
use super::console::Console;
use super::flags::{keywords, options_of};
use super::outputs::Outputs;
use crate::Spelling::Flags;
use crate::base::error::ensure;
use crate::jobs::Source;
use crate::jobs::binding::{Findings, Request};
use crate::settings::{Job, Kind};
use crate::table::results::{Copies, Identified, Tabular};
use crate::table::simulated::{Hidden, Observed};
use crate::{Model, Result, jobs};

/// The outputs that hold all of a summary or of its estimates.
const DETAILED: [&str; 3] = ["summary", "report", "estimates"];

/// The file that an argument names, if the command has that argument and it is given.
fn file<'a>(given: &'a ArgMatches, name: &str) -> Option<&'a Path> {
    given.try_get_one::<PathBuf>(name).ok().flatten().map(PathBuf::as_path)
}

fn open(command: Job, given: &ArgMatches) -> Result<Outputs> {
    ensure!(
        file(given, "output").is_none() || !matches!(command, Job::Fit | Job::Evaluate),
        Settings,
        "--output has no meaning for {command}; predict writes a table"
    );
    let outputs = options_of(command).filter(|option| matches!(option.kind, Kind::File));
    let wanted = outputs.filter_map(|option| Some((format!("--{}", option.name), file(given, option.name)?)));
    Outputs::open(&Vec::from_iter(INPUTS.iter().filter_map(|name| file(given, name))), wanted.collect())
}

pub(super) fn run(command: Job, given: &ArgMatches, console: &Console) -> Result<()> {
    let (mut request, mut outputs) = (Request::new(command, keywords(command, given))?, open(command, given)?);
    request.settings.progress = console.progress();
    let has_details = console.is_verbose || DETAILED.iter().any(|name| file(given, name).is_some());
    request.settings.is_brief = command == Job::Analyze && !has_details;
    let Request { roles, dialect, settings, .. } = &request;
    let input = |name| file(given, name).expect("the argument is required");
    let optional = |name| file(given, name).map(Source::from);
    let has_output = file(given, "output").is_some();
    let mut write = |table: &dyn Tabular| {
        // The bar would run through a table on standard output. Only predict is still at work as it writes.
        if !has_output || command != Job::Predict {
            console.clear();
        }
        outputs.table("--output", table)
    };
    let mut findings = match command {
        Job::Analyze => request.analyze_into(input("STUDY").into(), |table| write(table))?.1,
        Job::Fit | Job::Plain => {
            let (model, findings) = request.fit(input("STUDY").into(), optional("target"))?;
            outputs.bytes("--model", || model.to_bytes())?;
            findings
        }
        Job::Predict => {
            request.predict_into(&Model::load(input("MODEL"))?, input("NEW").into(), |table| write(table))?.1
        }
        Job::Evaluate => request.evaluate(&Model::load(input("MODEL"))?, input("STUDY").into())?,
        Job::Panel => {
            let output = jobs::panel(input("DATA"), &request.panel, dialect, settings)?;
            write(&output.tabular())?;
            Findings::Panel(output.result.into())
        }
        Job::Within => {
            let ((table, findings), model) = request.within(input("DATA").into(), file(given, "model").is_some())?;
            write(&table)?;
            model.iter().try_for_each(|model| outputs.bytes("--model", || model.to_bytes()))?;
            findings
        }
        Job::Calibrate => {
            let (model, output) = jobs::calibrate(input("CALIBRATION"), input("NEW"), roles, dialect, settings)?;
            write(&output.tabular())?;
            outputs.bytes("--model", || model.to_bytes())?;
            Findings::Predictions(output.result.into())
        }
        Job::Simulate => {
            let comparison = jobs::simulate(&request.simulation(), optional("like"), roles, dialect)?;
            // On a terminal the readable table is enough.
            if has_output || !std::io::stdout().is_terminal() {
                write(&comparison)?;
            }
            Findings::Comparison(comparison.into())
        }
        Job::Generate => return generate(&request, outputs, console),
    };
    console.clear();
    findings.warnings().extend(outputs.warnings());
    outputs.table("--estimates", &findings.estimates())?;
    outputs.bytes("--summary", || Ok(findings.json(Flags).into_bytes()))?;
    outputs.bytes("--report", || Ok(findings.html(Flags, &console.invocation).into_bytes()))?;
    outputs.commit()?;
    console.summarize(&findings.text(Flags, console.is_verbose), findings.warnings());
    Ok(())
}

fn generate(request: &Request, mut outputs: Outputs, console: &Console) -> Result<()> {
    console.clear();
    let study = request.simulation().generate()?;
    outputs.table("--output", &Observed(&study))?;
    outputs.table("--truth", &Identified(&Hidden(&study), &Copies::default()))?;
    console.warn(&outputs.warnings().collect::<Vec<_>>());
    outputs.commit()?;
    study.advice(Flags).into_iter().for_each(|advice| console.summarize(&(advice + "\n"), &[]));
    Ok(())
}
