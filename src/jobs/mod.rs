//! What each command does, from tables to results. The command line adds only its flags and its output files.
//!
//! A job refuses settings that have no meaning before it reads anything. Its summary has the notes and warnings of the
//! reading too. To `generate`, see [`Simulation::generate`] and [`Synthetic::to_table`](crate::simulate::Synthetic::to_table).

#[doc(hidden)]
pub mod binding;
mod evaluate;
mod panel;
mod within;

use std::path::{Path, PathBuf};

pub use self::evaluate::evaluate;
pub use self::panel::{PanelOutput, panel};
pub use self::within::{WithinOutput, within};
use crate::base::error::ensure;
use crate::policies::saved::Rule;
use crate::settings::Job;
use crate::simulate::{Comparison, Simulation};
use crate::study::{ColumnType, DoseStudy, Schema};
use crate::table::assemble::Wanted;
use crate::table::results::{Copies, Identified};
use crate::table::streamed::Streamed;
use crate::table::{ColumnKind, Dialect, Purpose, Remarks, Roles, Table, assemble};
use crate::workflow::prediction::Status;
use crate::workflow::{doses, model::fit_doses};
use crate::{
    Analysis, Columns, DoseAnalysis, Model, Predictions, Progress, Readout, Result, Settings, Study, Summary, Terms, io,
};

/// A table, or the file that has it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Source {
    /// A table in memory.
    Table(Box<Table>),
    /// A file, a folder of Parquet files, or `-` for standard input.
    File(PathBuf),
    /// A data frame.
    #[cfg(feature = "polars")]
    Polars(polars::frame::DataFrame),
}

#[cfg(feature = "polars")]
impl Source {
    /// A data frame, whose values are shared and not copied until the job reads them.
    pub fn polars(frame: &polars::frame::DataFrame) -> Self {
        Self::Polars(frame.clone())
    }
}

impl From<Table> for Source {
    fn from(table: Table) -> Self {
        Self::Table(Box::new(table))
    }
}

impl<P: AsRef<Path>> From<P> for Source {
    fn from(path: P) -> Self {
        Self::File(path.as_ref().to_owned())
    }
}

impl Source {
    /// A file's header is the row that has the `wanted` names.
    fn open(self, dialect: &Dialect, wanted: &[&str]) -> Result<Table> {
        match self {
            Self::Table(table) => Ok(*table),
            Self::File(path) => io::read_table(path, wanted, dialect),
            #[cfg(feature = "polars")]
            Self::Polars(frame) => Table::from_polars(&frame),
        }
    }

    fn of_study(self, roles: &Roles, dialect: &Dialect) -> Result<(Table, Copies)> {
        roles.check(Purpose::Study)?;
        let table = self.open(dialect, &roles.in_header())?;
        Copies::new(&table, roles).map(|copies| (table, copies))
    }

    fn of_doses(self, roles: &Roles, dialect: &Dialect, remarks: &Remarks) -> Result<(DoseStudy, Copies)> {
        roles.check(Purpose::Doses)?;
        ensure!(roles.dose.is_some(), Settings, "`dose` is needed for a study of doses");
        let table = self.open(dialect, &roles.in_header())?;
        let copies = Copies::new(&table, roles)?;
        Ok((crate::table::doses::study(table, roles, dialect, remarks)?, copies))
    }

    fn study(self, roles: &Roles, dialect: &Dialect, remarks: &Remarks) -> Result<(Study, Copies)> {
        let (table, copies) = self.of_study(roles, dialect)?;
        Ok((assemble::study(table, roles, dialect, remarks)?, copies))
    }
}

/// A result for each row of a table, with that table's ids and kept columns.
#[derive(Debug)]
pub struct Output<T> {
    /// The result itself.
    pub result: T,
    copies: Copies,
}

macro_rules! outputs {
    ($($result:ty),+) => {$(
        impl Output<$result> {
            /// The table that the command writes.
            pub fn to_table(&self) -> Result<Table> {
                self.tabular().to_table()
            }

            /// That table as a data frame.
            #[cfg(feature = "polars")]
            pub fn to_polars(&self) -> Result<polars::frame::DataFrame> {
                self.to_table()?.to_polars()
            }

            /// Writes that table, whole or not at all, in the format that the extension names.
            pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
                io::write_file(path.as_ref(), &self.tabular())
            }

            pub(crate) fn tabular(&self) -> Identified<'_> {
                Identified(&self.result, &self.copies)
            }
        }
    )+};
}
outputs!(Analysis, DoseAnalysis, Readout, Predictions);

impl Model {
    /// The columns that new rows must have, and what each is read as.
    pub fn needed_columns(&self) -> Vec<(&str, ColumnKind)> {
        let mut columns = Vec::new();
        for need in self.needs(self.rule()) {
            let kind = match need.kind {
                ColumnType::Number => ColumnKind::Numbers,
                ColumnType::Date => ColumnKind::Dates,
                ColumnType::Label => ColumnKind::Categories,
            };
            if columns.iter().all(|&(name, _)| name != need.name) {
                columns.push((need.name, kind));
            }
        }
        columns
    }

    pub(crate) fn wanted<'a>(&'a self, rule: Option<&'a Rule>, id: Option<&'a str>) -> Wanted<'a> {
        let known = Box::new(|column: &str| self.known_labels(column));
        Wanted {
            needs: self.needs(rule),
            optional: self.optional_need(),
            known,
            schema: self.schema(),
            id: tie_breaker(rule, id),
            na: &self.header.na,
        }
    }
}

fn tie_breaker<'a>(rule: Option<&Rule>, id: Option<&'a str>) -> Option<&'a str> {
    id.filter(|_| rule.is_some_and(|rule| rule.limit.is_some()))
}

/// Reads the covariates of a `target`, and hands them to `take`.
fn of_target<T>(
    target: Source,
    schema: &Schema,
    dialect: &Dialect,
    remarks: &Remarks,
    take: impl FnOnce(Columns) -> Result<T>,
) -> Result<T> {
    let known = Box::new(|column: &str| schema.labels(column).unwrap_or_default());
    let wanted =
        Wanted { needs: schema.needs().collect(), optional: None, known, schema: Some(schema), id: None, na: &[] };
    assemble::new_rows(target.open(dialect, &wanted.names())?, &wanted, dialect, remarks, take)
}

fn annotate(summary: &mut Summary, remarks: Remarks, dialect: &Dialect) {
    remarks.report(dialect, &mut summary.input_notes, &mut summary.warnings);
}

/// Bounds the effect on every subject of a study.
pub fn analyze(
    study: impl Into<Source>,
    roles: &Roles,
    dialect: &Dialect,
    settings: &Settings,
) -> Result<Output<Analysis>> {
    settings.check(Job::Analyze)?;
    let remarks = Remarks::default();
    let (study, copies) = study.into().study(roles, dialect, &remarks)?;
    let mut result = crate::analyze(&study, settings)?;
    annotate(&mut result.summary, remarks, dialect);
    Ok(Output { result, copies })
}

/// [`analyze`] for each of the outcomes that [`Roles::outcome`] lists, as in `a,b,c`, with p-values that are adjusted for
/// their number.
pub fn analyze_outcomes(
    study: impl Into<Source>,
    roles: &Roles,
    dialect: &Dialect,
    settings: &Settings,
) -> Result<Output<Readout>> {
    let Output { result, copies } = analyze_each(study.into(), roles, dialect, settings)?;
    Ok(Output { result: Readout::new(result), copies })
}

/// Bounds every subject's outcome at other doses, where [`Roles::dose`] takes the place of the treatment.
pub fn analyze_doses(
    study: impl Into<Source>,
    roles: &Roles,
    dialect: &Dialect,
    settings: &Settings,
) -> Result<Output<DoseAnalysis>> {
    settings.check(Job::Analyze)?;
    let remarks = Remarks::default();
    let (study, copies) = study.into().of_doses(roles, dialect, &remarks)?;
    let mut result = doses::analysis::analyze(&study, settings)?;
    annotate(&mut result.summary, remarks, dialect);
    Ok(Output { result, copies })
}

fn analyze_each(study: Source, roles: &Roles, dialect: &Dialect, settings: &Settings) -> Result<Output<Vec<Analysis>>> {
    settings.check(Job::Analyze)?;
    let (remarks, (table, copies)) = (Remarks::default(), study.of_study(roles, dialect)?);
    let mut result = crate::workflow::readout::run(&assemble::studies(table, roles, dialect, &remarks)?, settings)?;
    let (mut notes, mut warnings) = Default::default();
    remarks.report(dialect, &mut notes, &mut warnings);
    for own in &mut result {
        own.summary.input_notes.extend_from_slice(&notes);
        own.summary.warnings.extend_from_slice(&warnings);
    }
    Ok(Output { result, copies })
}

/// Makes a model for new rows. With [`Roles::no_treatment`] it predicts the outcome itself. `target` may have the
/// covariates of rows like those to come.
pub fn fit(
    study: impl Into<Source>,
    target: Option<Source>,
    roles: &Roles,
    dialect: &Dialect,
    settings: &Settings,
) -> Result<(Model, Summary)> {
    let remarks = Remarks::default();
    let (mut model, mut summary) = if roles.no_treatment {
        settings.check(Job::Plain)?;
        roles.check(Purpose::Sample)?;
        ensure!(
            target.is_none() || roles.weight.is_none(),
            Settings,
            "`weight` and `target` both describe the shift; give one"
        );
        let mut sample = assemble::sample(study.into().open(dialect, &[&roles.outcome])?, roles, dialect, &remarks)?;
        if let Some(target) = target {
            let schema = sample.cohort.schema.clone();
            sample = of_target(target, &schema, dialect, &remarks, |target| sample.with_target(&target))?;
        }
        crate::fit_plain(&sample, settings)?
    } else if roles.dose.is_some() {
        settings.check(Job::Fit)?;
        ensure!(target.is_none(), Settings, "`target` is not built for `dose`");
        fit_doses(&study.into().of_doses(roles, dialect, &remarks)?.0, settings)?
    } else {
        settings.check(Job::Fit)?;
        let mut study = study.into().study(roles, dialect, &remarks)?.0;
        if let Some(target) = target {
            let schema = study.cohort.schema.clone();
            study = of_target(target, &schema, dialect, &remarks, |target| study.with_target(&target))?;
        }
        crate::fit(&study, settings)?
    };
    let Roles { status, event, censored, competing, .. } = roles.clone();
    model.header.status = status.map(|column| Status { column, event, censored, competing });
    model.header.na.clone_from(&dialect.na);
    annotate(&mut summary, remarks, dialect);
    Ok((model, summary))
}

fn apply(
    model: &Model,
    new: Source,
    roles: &Roles,
    dialect: &Dialect,
    remarks: &Remarks,
    (alpha, terms): (Option<f64>, &Terms),
    progress: &Progress,
) -> Result<Output<Predictions>> {
    let rule = model.rule_on(terms)?;
    let wanted = model.wanted(rule.as_ref(), roles.id.as_deref());
    let table = new.open(dialect, &wanted.names())?;
    let copies = Copies::new(&table, roles)?;
    let result =
        assemble::new_rows(table, &wanted, dialect, remarks, |new| model.predict_on(&new, alpha, terms, progress))?;
    Ok(Output { result, copies })
}

/// Applies a model to new rows, of which there may be none. Of the roles, only `id` and `keep` have a meaning.
/// `alpha` asks for another miss rate than the model's own.
pub fn predict(
    model: &Model,
    new: impl Into<Source>,
    roles: &Roles,
    dialect: &Dialect,
    alpha: Option<f64>,
    progress: &Progress,
) -> Result<Output<Predictions>> {
    predict_on(model, new, roles, dialect, alpha, &Terms::default(), progress)
}

/// [`predict`], with other terms for the model's rule.
pub fn predict_on(
    model: &Model,
    new: impl Into<Source>,
    roles: &Roles,
    dialect: &Dialect,
    alpha: Option<f64>,
    terms: &Terms,
    progress: &Progress,
) -> Result<Output<Predictions>> {
    roles.check(Purpose::NewRows)?;
    let remarks = Remarks::default();
    let mut output = apply(model, new.into(), roles, dialect, &remarks, (alpha, terms), progress)?;
    annotate(&mut output.result.summary, remarks, dialect);
    Ok(output)
}

/// [`predict`] that hands its table to `sink` as the rows are scored. The predictions that it returns are a sample.
pub(crate) fn predict_into<T>(
    model: &Model,
    new: Source,
    (roles, dialect): (&Roles, &Dialect),
    (alpha, terms): (Option<f64>, &Terms),
    progress: &Progress,
    sink: impl FnOnce(&Identified) -> Result<T>,
) -> Result<(T, Predictions)> {
    roles.check(Purpose::NewRows)?;
    let rule = model.rule_on(terms)?;
    let (wanted, remarks) = (model.wanted(rule.as_ref(), roles.id.as_deref()), Remarks::default());
    let table = new.open(dialect, &wanted.names())?;
    let copies = Copies::new(&table, roles)?;
    let ((rows, made), mut summary) = assemble::new_rows(table, &wanted, dialect, &remarks, |new| {
        model.score(&new, alpha, rule.as_ref(), &terms.accept, progress, |scoring| {
            let streamed = Streamed::new(scoring);
            let made = sink(&Identified(&streamed, &copies));
            Ok((streamed.finish()?, made?))
        })
    })?;
    annotate(&mut summary, remarks, dialect);
    Ok((made, Predictions { rows, summary }))
}

/// Calibrates another model's predictions on `held_out` rows that it has never seen, and applies that to `new` rows.
pub fn calibrate(
    held_out: impl Into<Source>,
    new: impl Into<Source>,
    roles: &Roles,
    dialect: &Dialect,
    settings: &Settings,
) -> Result<(Model, Output<Predictions>)> {
    settings.check(Job::Calibrate)?;
    roles.check(Purpose::Calibration)?;
    let (remarks, held_out) = (Remarks::default(), held_out.into().open(dialect, &[&roles.outcome])?);
    let (mut model, calibrated) =
        assemble::calibration(held_out, roles, dialect, &remarks, |rows, outcome, external| {
            crate::calibrate(rows, outcome, external, settings)
        })?;
    model.header.na.clone_from(&dialect.na);
    let mut output = apply(
        &model,
        new.into(),
        roles,
        dialect,
        &remarks,
        (None, &Terms { accept: settings.accept.clone(), ..Terms::default() }),
        &settings.progress,
    )?;
    // The rows and the method are the calibration's, and the intervals are the new rows'.
    let Summary { intervals, groups, comparisons, warnings, .. } = output.result.summary;
    output.result.summary =
        Summary { intervals, groups, comparisons, warnings: [calibrated.warnings, warnings].concat(), ..calibrated };
    annotate(&mut output.result.summary, remarks, dialect);
    Ok((model, output))
}

/// Compares methods on the simulation's scenario, or on studies `like` one that the roles describe.
pub fn simulate(simulation: &Simulation, like: Option<Source>, roles: &Roles, dialect: &Dialect) -> Result<Comparison> {
    let remarks = Remarks::default();
    let mut comparison = match like {
        Some(like) => simulation.run_like(&like.study(roles, dialect, &remarks)?.0)?,
        None => roles.check_none("without `like`").and_then(|()| simulation.run())?,
    };
    remarks.report(dialect, &mut comparison.input_notes, &mut comparison.warnings);
    Ok(comparison)
}
