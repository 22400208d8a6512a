//! Each command: flags in, one library call, results out.

use std::path::{Path, PathBuf};

use super::args::{Analyze, Calibrate, Evaluate, Fit, Generate, Predict, ScenarioFlags, Simulate};
use super::console::Console;
use super::flags::OutputFlags;
use super::outputs::Outputs;
use super::panel::Panel;
use crate::Spelling::Flags;
use crate::base::error::ensure;
use crate::jobs::Source;
use crate::simulate::Simulation;
use crate::table::results::{Copies, Identified};
use crate::table::simulated::{Hidden, Observed};
use crate::table::{PanelRoles, Roles};
use crate::{Error, Model, Result, Settings, Summary, Terms, jobs};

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

/// Writes the summary in every form that was asked for, and puts all files in place.
fn finish(mut outputs: Outputs, console: &Console, summary: &Summary, page: impl FnOnce() -> String) -> Result<()> {
    outputs.bytes("--summary", || json(&summary.spelled(Flags)))?;
    outputs.bytes("--report", || Ok(page().into_bytes()))?;
    outputs.commit()?;
    console.report(summary);
    Ok(())
}

impl Analyze {
    pub fn run(self, console: &Console) -> Result<()> {
        let Self { gamma_values, select, fdr, .. } = self;
        let settings = Settings {
            gamma_values,
            select,
            fdr,
            group_training: self.groups.group_training,
            ..self.decisions.settings(self.method.settings(self.level.settings(console.progress())))
        };
        let roles = self.decisions.roles(Roles { group: self.groups.group, ..self.roles.roles() });
        let mut outputs = self.outputs.open(&[&self.study], None)?;
        let mut output = jobs::analyze(&self.study, &roles, &self.dialect.dialect(), &settings)?;
        output.result.summary.warnings.extend(outputs.warnings());
        console.clear();
        outputs.table("--output", &output.tabular())?;
        finish(outputs, console, output.result.summary(), || output.result.to_html(Flags, &console.invocation))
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
            ..self.decisions.settings(self.method.settings(self.level.settings(console.progress())))
        };
        ensure!(
            self.outputs.output.is_none(),
            Settings,
            "--output has no meaning for fit, which writes --model; predict writes a table"
        );
        let inputs: Vec<&Path> = [Some(&*self.study), self.target.as_deref()].into_iter().flatten().collect();
        let mut outputs = self.outputs.open(&inputs, Some(&self.model))?;
        let roles = self.decisions.roles(Roles {
            group: self.groups.group,
            no_treatment: self.no_treatment,
            ..self.roles.roles()
        });
        let (model, summary) =
            jobs::fit(&self.study, self.target.map(Source::File), &roles, &self.dialect.dialect(), &settings)?;
        outputs.bytes("--model", || model.to_bytes())?;
        finish(outputs, console, &summary, || summary.to_html(Flags, &console.invocation))
    }
}

impl Predict {
    pub fn run(self, console: &Console) -> Result<()> {
        let mut outputs = self.outputs.open(&[&self.model, &self.new], None)?;
        let (progress, model) = (console.progress(), Model::load(&self.model)?);
        let roles = Roles { id: self.id, keep: self.keep, ..Roles::default() };
        let write = |table: &Identified| {
            // The bar would run through a table on standard output.
            if self.outputs.output.is_none() {
                console.clear();
            }
            outputs.table("--output", table)
        };
        let ((), mut found) = jobs::predict_into(
            &model,
            (&self.new).into(),
            (&roles, &self.dialect.dialect()),
            (self.alpha, &Terms { accept: self.accept, ..self.terms.terms() }),
            &progress,
            write,
        )?;
        found.summary.warnings.extend(outputs.warnings());
        finish(outputs, console, &found.summary, || found.to_html(Flags, &console.invocation))
    }
}

impl Evaluate {
    pub fn run(self, console: &Console) -> Result<()> {
        let Self { confidence, seed, estimated, accept, .. } = self;
        let settings = self.weights.settings(Settings {
            confidence,
            seed,
            estimated,
            accept,
            progress: console.progress(),
            ..Settings::default()
        });
        ensure!(
            self.outputs.output.is_none(),
            Settings,
            "--output has no meaning for evaluate; predict writes a table"
        );
        let (outputs, model) = (self.outputs.open(&[&self.model, &self.study], None)?, Model::load(&self.model)?);
        let roles = Roles { group: self.group, by: self.by, ..self.roles.roles() };
        let summary =
            jobs::evaluate(&model, &self.study, &roles, &self.dialect.dialect(), &self.terms.terms(), &settings)?;
        finish(outputs, console, &summary, || summary.to_html(Flags, &console.invocation))
    }
}

impl Panel {
    pub fn run(self, console: &Console) -> Result<()> {
        let Self { alpha, side, confidence, seed, accept, .. } = self;
        let settings =
            Settings { alpha, side, confidence, seed, accept, progress: console.progress(), ..Settings::default() };
        let Self {
            unit,
            time,
            outcome,
            treatment,
            treated_units,
            start,
            covariates,
            anticipation,
            plan,
            outcome_range,
            ..
        } = self;
        let roles = PanelRoles {
            unit,
            time,
            outcome,
            treatment,
            treated_units,
            start,
            covariates,
            anticipation,
            plan,
            outcome_range,
        };
        let mut outputs = self.outputs.open(&[&self.data], None)?;
        let mut output = jobs::panel(&self.data, &roles, &self.dialect.dialect(), &settings)?;
        output.result.summary.warnings.extend(outputs.warnings());
        console.clear();
        outputs.table("--output", &output.tabular())?;
        let summary = &output.result.summary;
        outputs.bytes("--summary", || json(&summary.spelled(Flags)))?;
        outputs.bytes("--report", || Ok(output.result.to_html(Flags, &console.invocation).into_bytes()))?;
        outputs.commit()?;
        let text = if console.is_verbose { summary.to_full_text(Flags) } else { summary.to_text(Flags) };
        console.summarize(&text, &summary.warnings);
        Ok(())
    }
}

impl Calibrate {
    pub fn run(self, console: &Console) -> Result<()> {
        let settings = Settings { score: self.score, ..self.level.settings(console.progress()) };
        let mut outputs = self.outputs.open(&[&self.calibration, &self.new], self.model.as_ref())?;
        let roles = Roles {
            outcome: self.outcome,
            outcome_range: self.outcome_range,
            estimate: self.estimate,
            spread: self.spread,
            cluster: self.cluster,
            lower: self.lower,
            upper: self.upper,
            probabilities: self.probabilities,
            weight: self.weight,
            group: self.group,
            id: self.id,
            keep: self.keep,
            ..Roles::default()
        };
        let (model, mut output) =
            jobs::calibrate(&self.calibration, &self.new, &roles, &self.dialect.dialect(), &settings)?;
        outputs.bytes("--model", || model.to_bytes())?;
        output.result.summary.warnings.extend(outputs.warnings());
        console.clear();
        outputs.table("--output", &output.tabular())?;
        finish(outputs, console, &output.result.summary, || output.result.to_html(Flags, &console.invocation))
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
        let Self { reps, test_rows, methods, known_propensity, effect, .. } = self;
        let settings = Settings { rho: self.rho, ..self.method.settings(self.level.settings(console.progress())) };
        let simulation =
            Simulation { reps, test_rows, methods, known_propensity, effect, ..self.scenario.simulation(settings) };
        let mut outputs = self.outputs.open(self.like.as_deref().as_slice(), None)?;
        let mut comparison =
            jobs::simulate(&simulation, self.like.map(Source::File), &self.roles.roles(), &self.dialect.dialect())?;
        comparison.warnings.extend(outputs.warnings());
        console.clear();
        // On a terminal the readable table is enough.
        if self.outputs.output.is_some() || !std::io::IsTerminal::is_terminal(&std::io::stdout()) {
            outputs.table("--output", &comparison)?;
        }
        let mut spelled = comparison.clone();
        spelled.spell(Flags);
        outputs.bytes("--summary", || json(&spelled))?;
        outputs.bytes("--report", || Ok(comparison.to_html(Flags, &console.invocation).into_bytes()))?;
        outputs.commit()?;
        console.summarize(&comparison.to_text(Flags), &comparison.warnings);
        Ok(())
    }
}

impl Generate {
    pub fn run(self, console: &Console) -> Result<()> {
        let mut outputs = Outputs::open(&[], &[("--output", self.output.as_ref()), ("--truth", self.truth.as_ref())])?;
        let study = self.scenario.simulation(Settings { seed: self.seed, ..Settings::default() }).generate()?;
        outputs.table("--output", &Observed(&study))?;
        outputs.table("--truth", &Identified(&Hidden(&study), &Copies::default()))?;
        console.warn(&outputs.warnings().collect::<Vec<_>>());
        outputs.commit()?;
        study.advice(Flags).into_iter().for_each(|advice| console.summarize(&(advice + "\n"), &[]));
        Ok(())
    }
}
