//! Each command: flags in, one library call, results out.

use std::path::{Path, PathBuf};

use super::args::{Analyze, Calibrate, Fit, Generate, Predict, ScenarioFlags, Simulate};
use super::console::Console;
use super::flags::OutputFlags;
use super::outputs::Outputs;
use crate::error::ensure;
use crate::io::simulated::{Hidden, Observed};
use crate::io::study::{Loaded, load_calibration, load_rows, load_sample, load_study};
use crate::io::{Identified, Roles};
use crate::report::page;
use crate::settings::Job;
use crate::simulate::Simulation;
use crate::{Error, External, Interval, Model, OutcomeType, Predictions, Result, Settings, Spelling, Summary};

impl OutputFlags {
    fn open(&self, inputs: &[&Path], model: Option<&PathBuf>) -> Result<Outputs> {
        Outputs::open(
            inputs,
            &[
                ("--output", self.output.as_ref()),
                ("--summary", self.summary.as_ref()),
                ("--report", self.report.as_ref()),
                ("--model", model),
            ],
        )
    }
}

fn json(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    let text = serde_json::to_string_pretty(value).map_err(|error| Error::io("--summary", error.into()))?;
    Ok((text + "\n").into_bytes())
}

/// The command as a shell would take it again.
fn invocation() -> String {
    let words: Vec<String> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    format!("conformal-ite {}", shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default())
}

/// Writes the summary in every form that was asked for, and puts all files in place.
fn finish(
    mut outputs: Outputs,
    console: &Console,
    summary: &Summary,
    effects: impl Iterator<Item = (Option<f64>, Option<Interval>)>,
) -> Result<()> {
    let summary = &mut summary.clone();
    summary.spell(Spelling::Flags);
    outputs.bytes("--summary", || json(summary))?;
    let effects = effects.filter_map(|(estimate, effect)| Some((estimate, effect?)));
    outputs.bytes("--report", || Ok(page::of_summary(summary, effects.collect(), &invocation()).into_bytes()))?;
    outputs.commit()?;
    console.summarize(summary, &summary.warnings);
    Ok(())
}

fn finish_predictions(mut outputs: Outputs, console: &Console, mut loaded: Loaded<Predictions>) -> Result<()> {
    loaded.data.summary.input_notes.extend(loaded.notes);
    console.clear();
    outputs.table("--output", &Identified(&loaded.data, loaded.ids.as_ref()))?;
    finish(outputs, console, &loaded.data.summary, loaded.data.rows.iter().map(|row| (row.estimate, row.effect)))
}

impl Analyze {
    pub fn run(self, console: &Console) -> Result<()> {
        let Self { gamma_values, select, fdr, .. } = self;
        let settings = Settings {
            gamma_values,
            select,
            fdr,
            group_training: self.groups.group_training,
            ..self.method.settings(self.level.settings(console.progress()))
        };
        settings.check(Job::Analyze)?;
        let mut outputs = self.outputs.open(&[&self.study], None)?;
        let Loaded { data: study, ids, notes } =
            load_study(&self.study, &self.roles.roles(self.groups.group), &self.dialect.dialect())?;
        let mut analysis = crate::analyze(&study, &settings)?;
        drop(study);
        analysis.summary.input_notes = notes;
        console.clear();
        outputs.table("--output", &Identified(&analysis, ids.as_ref()))?;
        finish(
            outputs,
            console,
            analysis.summary(),
            analysis.subjects().map(|subject| (subject.estimate, subject.effect)),
        )
    }
}

impl Fit {
    pub fn run(self, console: &Console) -> Result<()> {
        let Self { ite_method, rho, population, .. } = self;
        let settings = Settings {
            ite_method,
            rho,
            population,
            group_training: self.groups.group_training,
            ..self.method.settings(self.level.settings(console.progress()))
        };
        settings.check(if self.no_treatment { Job::Plain } else { Job::Fit })?;
        ensure!(
            self.outputs.output.is_none(),
            Settings,
            "--output has no meaning for fit, which writes --model; predict writes a table"
        );
        let inputs: Vec<&Path> = [Some(&*self.study), self.target.as_deref()].into_iter().flatten().collect();
        let mut outputs = self.outputs.open(&inputs, Some(&self.model))?;
        let (roles, dialect) = (self.roles.roles(self.groups.group), self.dialect.dialect());
        let ((model, mut summary), notes) = if self.no_treatment {
            let Loaded { data: mut sample, notes, .. } =
                load_sample(&self.study, &roles, self.weight.as_deref(), &dialect)?;
            if let Some(target) = &self.target {
                let target = load_rows(target, &sample.cohort.schema.needs().collect::<Vec<_>>(), None, &dialect, Ok)?;
                sample = sample.with_target(&target.data)?;
            }
            (crate::fit_plain(&sample, &settings)?, notes)
        } else {
            let loaded = load_study(&self.study, &roles, &dialect)?;
            (crate::fit(&loaded.data, &settings)?, loaded.notes)
        };
        summary.input_notes = notes;
        outputs.bytes("--model", || model.to_bytes())?;
        finish(outputs, console, &summary, std::iter::empty())
    }
}

impl Predict {
    pub fn run(self, console: &Console) -> Result<()> {
        let outputs = self.outputs.open(&[&self.model, &self.new], None)?;
        let (progress, model) = (console.progress(), Model::load(&self.model)?);
        let loaded = load_rows(&self.new, &model.needs(), self.id.as_deref(), &self.dialect.dialect(), |new| {
            model.predict_with(&new, &progress)
        })?;
        finish_predictions(outputs, console, loaded)
    }
}

impl Calibrate {
    /// `columns` are those that `--probabilities` selects.
    fn external(&self, columns: &[&str]) -> External {
        let prefixes: Vec<&str> = self.probabilities.iter().filter_map(|pattern| pattern.strip_suffix('*')).collect();
        let label = |column: &str| {
            prefixes
                .iter()
                .find(|prefix| column.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix)))
                .map_or(0, |prefix| prefix.len())
        };
        let external = match (&self.estimate, &self.spread, self.lower.as_ref().zip(self.upper.as_ref())) {
            (Some(estimate), Some(spread), _) => External::estimate_and_spread(estimate, spread),
            (Some(estimate), None, _) => External::estimate(estimate),
            (_, _, Some((lower, upper))) => External::quantiles(lower, upper),
            _ => External::probabilities(
                &columns.iter().map(|&column| (&column[label(column)..], column)).collect::<Vec<_>>(),
            ),
        };
        let external = self.weight.iter().fold(external, |external, weight| external.with_weight(weight));
        self.group.iter().fold(external, |external, group| external.with_group(group))
    }

    pub fn run(self, console: &Console) -> Result<()> {
        let settings = Settings { score: self.score, ..self.level.settings(console.progress()) };
        settings.check(Job::Calibrate)?;
        let mut outputs = self.outputs.open(&[&self.calibration, &self.new], self.model.as_ref())?;
        let outcome_type = if self.probabilities.is_empty() { OutcomeType::Continuous } else { OutcomeType::Classes };
        let (roles, dialect) = (
            Roles { outcome_type, outcome_range: self.outcome_range, ..Roles::new("", &self.outcome) },
            self.dialect.dialect(),
        );
        let calibration =
            load_calibration(&self.calibration, &roles, &self.probabilities, &dialect, &settings, |columns| {
                self.external(columns)
            })?;
        let (model, summary) = calibration.data;
        outputs.bytes("--model", || model.to_bytes())?;
        let mut loaded = load_rows(&self.new, &model.needs(), self.id.as_deref(), &dialect, |new| model.predict(&new))?;
        // The rows and the method are the calibration's, and the intervals are the new rows'.
        let Summary { intervals, groups, warnings, .. } = loaded.data.summary;
        loaded.data.summary = Summary {
            intervals,
            groups,
            warnings: [summary.warnings, warnings].concat(),
            input_notes: calibration.notes,
            ..summary
        };
        finish_predictions(outputs, console, loaded)
    }
}

impl ScenarioFlags {
    fn simulation(self, settings: Settings) -> Simulation {
        let Self { scenario, rows, dim, noise_correlation } = self;
        Simulation { scenario, rows, dim, noise_correlation, settings, ..Simulation::default() }
    }
}

impl Simulate {
    pub fn run(self, console: &Console) -> Result<()> {
        let Self { reps, test_rows, methods, known_propensity, .. } = self;
        let settings = Settings { rho: self.rho, ..self.method.settings(self.level.settings(console.progress())) };
        let simulation =
            Simulation { reps, test_rows, methods, known_propensity, ..self.scenario.simulation(settings) };
        let mut outputs = self.outputs.open(self.like.as_deref().as_slice(), None)?;
        let comparison = match &self.like {
            Some(path) => {
                simulation.run_like(&load_study(path, &self.roles.roles(None), &self.dialect.dialect())?.data)?
            }
            None => simulation.run()?,
        };
        console.clear();
        // On a terminal the readable table is enough.
        if self.outputs.output.is_some() || !std::io::IsTerminal::is_terminal(&std::io::stdout()) {
            outputs.table("--output", &comparison)?;
        }
        outputs.bytes("--summary", || json(&comparison))?;
        outputs.bytes("--report", || Ok(page::of_comparison(&comparison, &invocation()).into_bytes()))?;
        outputs.commit()?;
        console.summarize(&comparison, &[]);
        Ok(())
    }
}

impl Generate {
    pub fn run(self) -> Result<()> {
        let mut outputs = Outputs::open(&[], &[("--output", self.output.as_ref()), ("--truth", self.truth.as_ref())])?;
        let study = self.scenario.simulation(Settings { seed: self.seed, ..Settings::default() }).generate()?;
        outputs.table("--output", &Observed(&study))?;
        outputs.table("--truth", &Identified(&Hidden(&study), None))?;
        outputs.commit()
    }
}
