//! What the front ends share: options in, one job, and its findings in every form. This is no part of the stable API.

#![allow(missing_docs)]

pub mod batches;
pub mod labels;
mod request;
pub mod running;

pub(crate) use self::request::declarations;
pub use self::request::{Request, options_json};
use super::{Output, Source};
use crate::base::error::ensure;
use crate::results::Warning;
use crate::settings::Job;
use crate::simulate::Comparison;
use crate::table::results::{Copies, Identified, Tabular};
use crate::table::{ColumnKind, Purpose, Remarks, Table, assemble};
use crate::{
    Analysis, Columns, DoseAnalysis, Error, Imputer, Labels, Model, Outcome, PanelAnalysis, Predictions, Readout,
    Result, Spelling, Summary, WithinAnalysis, jobs,
};

/// A job's table, and its findings.
pub type Answer = (Table, Findings);

fn analyzed(output: Output<Analysis>) -> Result<Answer> {
    Ok((output.to_table()?, Findings::Analysis(output.result.into())))
}

impl Request {
    pub fn analyze(self, study: Source) -> Result<Answer> {
        self.analyze_into(study, |table| table.to_table())
    }

    /// Hands the table of one outcome or of several to `sink`.
    pub(crate) fn analyze_into<T>(
        &self,
        study: Source,
        sink: impl FnOnce(&Identified) -> Result<T>,
    ) -> Result<(T, Findings)> {
        if self.roles.dose.is_some() {
            let output = jobs::analyze_doses(study, &self.roles, &self.dialect, &self.settings)?;
            return Ok((sink(&output.tabular())?, Findings::Doses(output.result.into())));
        }
        let Output { result, copies } = jobs::analyze_each(study, &self.roles, &self.dialect, &self.settings)?;
        Ok(match <[Analysis; 1]>::try_from(result).map_err(Readout::new) {
            Ok([only]) => (sink(&Identified(&only, &copies))?, Findings::Analysis(only.into())),
            Err(several) => (sink(&Identified(&several, &copies))?, Findings::Readout(several.into())),
        })
    }

    /// `analyze` for a random sample of a study. The imputer is for `analyze_further`.
    pub fn analyze_sample(self, sample: Source) -> Result<(Answer, Imputer)> {
        let (Self { roles, dialect, settings, .. }, remarks) = (&self, Remarks::default());
        settings.check(Job::Analyze)?;
        let (study, copies) = sample.study(roles, dialect, &remarks)?;
        let (mut result, mut imputer) = crate::analyze_sample(&study, settings)?;
        imputer.header.na.clone_from(&dialect.na);
        jobs::annotate(&mut result.summary, remarks, dialect);
        Ok((analyzed(Output { result, copies })?, imputer))
    }

    /// Gives any batch of the study's other subjects the columns that its sample got. The roles must be the sample's.
    pub fn analyze_further(self, imputer: &Imputer, batch: Source) -> Result<Answer> {
        let remarks = Remarks::default();
        let mut output =
            self.further(imputer, batch, &remarks, |new, arms, outcome| imputer.analyze(new, arms, outcome))?;
        jobs::annotate(&mut output.result.summary, remarks, &self.dialect);
        analyzed(output)
    }

    /// What such a batch adds to the averages: a `cell`, a `row` of the batch, and three scores. `Findings::extended` takes
    /// their totals.
    pub fn score_further(self, imputer: &Imputer, batch: Source) -> Result<Table> {
        let score = |new: &Columns, arms: &Labels, outcome| imputer.entries(new, arms, outcome);
        let entries = self.further(imputer, batch, &Remarks::default(), score)?.result;
        let table = Table::new(entries.len())
            .with_integers("cell", entries.iter().map(|own| Some(own.cell as i64)))?
            .with_integers("row", entries.iter().map(|own| Some(own.row as i64)))?;
        (0..3).try_fold(table, |table, k| table.with_numbers(&format!("s{k}"), entries.iter().map(|own| own.scores[k])))
    }

    fn further<T>(
        &self,
        imputer: &Imputer,
        batch: Source,
        remarks: &Remarks,
        apply: impl FnOnce(&Columns, &Labels, Outcome) -> Result<T>,
    ) -> Result<Output<T>> {
        let Self { roles, dialect, .. } = self;
        roles.check(Purpose::Study)?;
        let known =
            |column: &str| imputer.header.known_labels(Some(&imputer.schema), Some(&imputer.propensity), column);
        let wanted = assemble::Wanted {
            needs: imputer.needs(),
            optional: imputer.design.optional_need(),
            known: Box::new(known),
            schema: Some(&imputer.schema),
            id: jobs::tie_breaker(imputer.rule.as_ref(), roles.id.as_deref()),
            na: &imputer.header.na,
        };
        let table = batch.open(dialect, &[&roles.treatment, &roles.outcome])?;
        let copies = Copies::new(&table, roles)?;
        Ok(Output { result: assemble::further(table, imputer, &wanted, (roles, dialect), remarks, apply)?, copies })
    }

    pub fn fit(self, study: Source, target: Option<Source>) -> Result<(Model, Findings)> {
        let (model, summary) = jobs::fit(study, target, &self.roles, &self.dialect, &self.settings)?;
        Ok((model, Findings::Summary(summary.into())))
    }

    pub fn evaluate(self, model: &Model, study: Source) -> Result<Findings> {
        let summary = jobs::evaluate(model, study, &self.roles, &self.dialect, &self.terms, &self.settings)?;
        Ok(Findings::Summary(summary.into()))
    }

    pub fn predict(self, model: &Model, new: Source) -> Result<Answer> {
        self.predict_into(model, new, |table| table.to_table())
    }

    /// Hands the table to `sink` as the rows are scored.
    pub(crate) fn predict_into<T>(
        &self,
        model: &Model,
        new: Source,
        sink: impl FnOnce(&Identified) -> Result<T>,
    ) -> Result<(T, Findings)> {
        let (reading, terms) = ((&self.roles, &self.dialect), (self.alpha, &self.terms));
        let (made, found) = jobs::predict_into(model, new, reading, terms, &self.settings.progress, sink)?;
        Ok((made, Findings::Predictions(found.into())))
    }

    /// What a model itself knows of its claim and method: the summary of a prediction for no rows.
    pub fn describe(self, model: &Model) -> Result<Findings> {
        let add = |table: Table, (name, kind)| match kind {
            ColumnKind::Numbers => table.with_numbers(name, []),
            ColumnKind::Dates => table.with_dates(name, []),
            _ => table.with_text(name, std::iter::empty::<Option<&str>>()),
        };
        let none = model.needed_columns().into_iter().try_fold(Table::new(0), add)?;
        Ok(self.predict(model, none.into())?.1)
    }

    pub fn calibrate(self, held_out: Source, new: Source) -> Result<(Answer, Model)> {
        let (model, output) = jobs::calibrate(held_out, new, &self.roles, &self.dialect, &self.settings)?;
        Ok(((output.to_table()?, Findings::Predictions(output.result.into())), model))
    }

    pub fn panel(self, data: Source) -> Result<Answer> {
        let output = jobs::panel(data, &self.panel, &self.dialect, &self.settings)?;
        Ok((output.to_table(), Findings::Panel(output.result.into())))
    }

    pub fn within(&self, data: Source, has_model: bool) -> Result<(Answer, Option<Model>)> {
        let is_used = has_model || self.settings.calibration == crate::Calibration::Auto;
        ensure!(is_used, Settings, "`calibration` has no meaning for within without `model`");
        let mut output = jobs::within(data, &self.within, &self.dialect, &self.settings)?;
        let model = has_model.then(|| output.fit(&self.settings)).transpose()?;
        Ok(((output.to_table(), Findings::Within(output.result.into())), model))
    }

    pub fn simulate(self, like: Option<Source>) -> Result<Answer> {
        let comparison = jobs::simulate(&self.simulation(), like, &self.roles, &self.dialect)?;
        Ok((comparison.to_table(), Findings::Comparison(comparison.into())))
    }

    /// A study, and its truth.
    pub fn generate(self) -> Result<(Table, Table)> {
        let study = self.simulation().generate()?;
        Ok((study.to_table(), study.truth_table()))
    }
}

/// A result in each of its forms for people.
pub enum Findings {
    Analysis(Box<Analysis>),
    Doses(Box<DoseAnalysis>),
    Readout(Box<Readout>),
    Predictions(Box<Predictions>),
    Summary(Box<Summary>),
    Comparison(Box<Comparison>),
    Panel(Box<PanelAnalysis>),
    Within(Box<WithinAnalysis>),
}

/// Evaluates one expression for whichever kind of summary the findings have, and another for a comparison.
macro_rules! of_summary {
    ($findings:expr, $summary:ident => $value:expr, $comparison:ident => $other:expr) => {
        match $findings {
            Findings::Analysis(analysis) => of_summary!(@ $summary = analysis.summary(), $value),
            Findings::Doses(analysis) => of_summary!(@ $summary = analysis.summary(), $value),
            Findings::Readout(readout) => of_summary!(@ $summary = readout.summary(), $value),
            Findings::Predictions(predictions) => of_summary!(@ $summary = &predictions.summary, $value),
            Findings::Panel(panel) => of_summary!(@ $summary = &panel.summary, $value),
            Findings::Within(within) => of_summary!(@ $summary = &within.summary, $value),
            Findings::Summary($summary) => $value,
            Findings::Comparison($comparison) => $other,
        }
    };
    (@ $summary:ident = $own:expr, $value:expr) => {{
        let $summary = $own;
        $value
    }};
}

impl Findings {
    pub(crate) fn warnings(&mut self) -> &mut Vec<Warning> {
        match self {
            Self::Analysis(analysis) => &mut analysis.summary.warnings,
            Self::Doses(analysis) => &mut analysis.summary.warnings,
            Self::Readout(readout) => &mut readout.summary.warnings,
            Self::Predictions(predictions) => &mut predictions.summary.warnings,
            Self::Summary(summary) => &mut summary.warnings,
            Self::Comparison(comparison) => &mut comparison.warnings,
            Self::Panel(panel) => &mut panel.summary.warnings,
            Self::Within(within) => &mut within.summary.warnings,
        }
    }

    /// A sample's findings, with the averages of all the study's `rows`. `totals` has those of each cell, in JSON, and `note`
    /// says what the findings are of.
    pub fn extended(&self, imputer: &Imputer, totals: &str, rows: usize, note: String) -> Result<Self> {
        let Self::Analysis(sample) = self else {
            return Err(Error::Settings("these findings are of no sample".into()));
        };
        let totals: Vec<_> = serde_json::from_str(totals).map_err(|error| Error::Settings(error.to_string()))?;
        ensure!(totals.is_empty() || batches::has_totals(imputer), Settings, "this study's averages take no totals");
        let mut all = sample.clone();
        if !totals.is_empty() {
            let share = all.summary.rows.read as f64 / rows as f64;
            imputer.cells.extend(&mut all.summary, &totals, share, imputer.header.outcome.range);
        }
        all.summary.input_notes.insert(0, note);
        Ok(Self::Analysis(all))
    }

    pub fn estimates(&self) -> Table {
        of_summary!(self, summary => summary.estimates.batch(0..summary.estimates.len()), _comparison => Table::new(0))
    }

    pub fn json(&self, spelling: Spelling) -> String {
        let json = of_summary!(self, summary => serde_json::to_string_pretty(&summary.spelled(spelling)), comparison => {
            let mut comparison = comparison.clone();
            comparison.spell(spelling);
            serde_json::to_string_pretty(&comparison)
        });
        json.expect("a summary is plain data") + "\n"
    }

    pub fn text(&self, spelling: Spelling, is_verbose: bool) -> String {
        of_summary!(
            self,
            summary => if is_verbose { summary.to_full_text(spelling) } else { summary.to_text(spelling) },
            comparison => comparison.to_text(spelling)
        )
    }

    pub fn html(&self, spelling: Spelling, call: &str) -> String {
        match self {
            Self::Analysis(analysis) => analysis.to_html(spelling, call),
            Self::Doses(analysis) => analysis.to_html(spelling, call),
            Self::Readout(readout) => readout.to_html(spelling, call),
            Self::Predictions(predictions) => predictions.to_html(spelling, call),
            Self::Summary(summary) => summary.to_html(spelling, call),
            Self::Comparison(comparison) => comparison.to_html(spelling, call),
            Self::Panel(panel) => panel.to_html(spelling, call),
            Self::Within(within) => within.to_html(spelling, call),
        }
    }

    pub fn figures(&self) -> Vec<(String, String)> {
        match self {
            Self::Analysis(analysis) => analysis.figures(),
            Self::Doses(analysis) => analysis.figures(),
            Self::Readout(readout) => readout.figures(),
            Self::Predictions(predictions) => predictions.figures(),
            Self::Summary(summary) => summary.figures(),
            Self::Comparison(_) => Vec::new(),
            Self::Panel(panel) => panel.figures(),
            Self::Within(within) => within.figures(),
        }
    }
}
