//! A table as a panel, and a panel's result as a table.

use super::coding::{ARMS, Coded, YES_OR_NO, meaning};
use super::frequency::Frequency;
use super::periods::{Periods, first_rows};
use super::reader::Reader;
use super::results::{Batch, Tabular};
use super::starts::{self, Starts};
use super::{Column, Dialect, Remarks, Table, assemble, lenient, reshaping};
use crate::base::error::{ensure, stop_or_accept};
use crate::base::words::counted;
use crate::panel::Start;
use crate::results::{Estimate, Scale, WarningKind};
use crate::settings::options;
use crate::study::Labels;
use crate::{Absent, Error, Panel, PanelAnalysis, Result};

options! {
    /// The roles of a panel's columns, and when its treatment begins. Each field is the command-line flag of the same name.
    pub struct PanelRoles {
        /// The column of the units: stores, regions, states.
        unit: String => Column, Panel, &[Panel];
        /// The column of the periods: numbers, dates, or labels such as 2024-03 and 2024Q1.
        time: String => Column, Panel, &[Panel];
        /// The column of the outcome.
        outcome: String => Column, Panel, &[Panel];
        /// The column that is 1 while a unit is treated, or that has each unit's start.
        treatment: Option<String> => Column, Panel, &[Panel];
        /// A treatment lasts from its first 1 on, as when the column marks the start alone.
        lasting: bool => Switch, Panel, &[Panel];
        /// In place of `treatment`, the units that are treated from `start` on; with `plan`, the group to be treated.
        #[serde(deserialize_with = "lenient::words")]
        treated_units: Vec<String> => Labels, Panel, &[Panel];
        /// Their first treated period. Without `treated_units`, the column of each unit's start; a missing one means never.
        #[serde(deserialize_with = "lenient::word")]
        start: Option<String> => Label("TIME"), Panel, &[Panel];
        /// Names, globs or ranges; by default none. Their values from before the treatment are used.
        #[serde(deserialize_with = "lenient::words")]
        covariates: Vec<String> => Columns, Panel, &[Panel];
        /// The column of units that share shocks, such as the state of a county.
        cluster: Option<String> => Column, Panel, &[Panel];
        /// The column of each unit's weight in the averages, such as its population.
        weight: Option<String> => Column, Panel, &[Panel];
        /// What a percent of the outcome means; by default there is one only if the outcomes show an amount.
        scale: Option<Scale> => Kind::of::<Scale>("SCALE"), Panel, &[Panel];
        /// What it means that a unit has no row for a period; by default a missing value, unless such rows look like zeros.
        absent: Option<Absent> => Kind::of::<Absent>("WHAT"), Panel, &[Panel];
        /// Periods before the start that may already be affected.
        anticipation: usize => Count("K"), Panel, &[Panel];
        /// Before a test: give the effect that could be detected over this many periods.
        plan: Option<usize> => Count("PERIODS"), Panel, &[Panel];
        /// With `plan`: find the group of this many units in which the test would see the smallest lift.
        choose: Option<usize> => Count("N"), Panel, &[Panel];
        /// The lowest and highest value that the outcome can take, such as 0 and inf.
        #[serde(with = "lenient::range")]
        outcome_range: Option<(f64, f64)> => Range, Panel, &[Panel];
    }
}

impl PanelRoles {
    /// The roles that every panel has. Assign `treatment`, or `start` with or without `treated_units`, or `plan`.
    pub fn new(unit: &str, time: &str, outcome: &str) -> Self {
        Self { unit: unit.into(), time: time.into(), outcome: outcome.into(), ..Self::default() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        for (setting, name) in [("`unit`", &self.unit), ("`time`", &self.time), ("`outcome`", &self.outcome)] {
            ensure!(!name.is_empty(), Settings, "{setting} is needed, as a panel has a row for each unit and period");
        }
        ensure!(
            self.choose.is_none() || (self.plan.is_some() && self.treated_units.is_empty()),
            Settings,
            "`choose` finds the units of a test, so it needs `plan` and cannot go with `treated_units`"
        );
        ensure!(!self.lasting || self.treatment.is_some(), Settings, "`lasting` is about the column `treatment`");
        let problem = match (self.treatment.is_some(), !self.treated_units.is_empty(), self.start.is_some(), self.plan)
        {
            (false, _, false, Some(_)) | (true, false, false, None) | (false, _, true, None) => return Ok(()),
            (.., Some(_)) => "`plan` is for a test that has not begun, so it cannot go with `treatment` or `start`",
            (true, ..) => "`treatment` says who is treated and when, so it cannot go with `treated_units` or `start`",
            (false, false, false, _) => "say who is treated: give `treatment`, or `treated_units` and `start`",
            (false, ..) => "`treated_units` and `start` go together",
        };
        Err(Error::Settings(problem.into()))
    }
}

/// A cell of the source for each unit and for each period, which a result repeats with its type.
#[derive(Debug)]
pub(crate) struct Keys {
    units: Column,
    periods: Column,
}

/// Who is treated, and when.
enum Treatment {
    /// In a plan.
    Nobody,
    ByRow(Vec<Option<bool>>),
    ByUnit(Vec<Option<Start>>),
    /// That of `treated_units`.
    Common(Start),
}

impl Treatment {
    /// A column that says whether a row is treated, or else one of starts.
    fn of_column(reader: &Reader, column: usize, units: &Labels, periods: &Periods) -> Result<Self> {
        let coded = Coded::new(reader, column)?;
        let pairs = [&YES_OR_NO[..], &ARMS, &[["untreated", "treated"]]].concat();
        let all_of = |names: &[String]| names.iter().map(|name| meaning(name, &pairs)).collect::<Option<Vec<bool>>>();
        let stored = || all_of(&reader.codes(column, &coded.labels)).filter(|codes| !codes.is_empty());
        if let Some(is_treated) = all_of(&coded.labels.names).or_else(stored) {
            return Ok(Self::ByRow(
                (0..reader.table.rows).map(|row| coded.labels.code(row).map(|code| is_treated[code])).collect(),
            ));
        }
        let starts = Starts::new(reader, column, periods)?;
        ensure!(
            starts.are_likely(),
            Data,
            "`treatment`: column '{}' must say whether the unit is treated in that period, by 0 and 1 or no and yes; {}. If those are the units' starts, name the column in `start`",
            coded.name,
            coded.census()
        );
        starts.by_unit(units).map(Self::ByUnit)
    }

    /// `column` is that of `treatment` or of `start`.
    fn read(
        reader: &Reader,
        roles: &PanelRoles,
        column: Option<usize>,
        units: &Labels,
        periods: &Periods,
    ) -> Result<Self> {
        let treatment = match (column, &roles.start) {
            (Some(column), None) => Self::of_column(reader, column, units, periods)?,
            (Some(column), Some(_)) => Self::ByUnit(Starts::new(reader, column, periods)?.by_unit(units)?),
            (None, Some(start)) => Self::Common(starts::given(reader, periods, start)?),
            (None, None) => Self::Nobody,
        };
        let is_unsure = match &treatment {
            Self::ByUnit(starts) => starts.iter().flatten().any(|start| start.may_be_earlier),
            Self::Common(start) => start.may_be_earlier,
            Self::ByRow(_) | Self::Nobody => false,
        };
        if is_unsure {
            reader.remarks.note("a start lies between two times, and may fall in the period of either, so the earlier is left out for its units; to keep it, give one of those times as the start".to_owned());
        }
        ensure!(
            roles.absent != Some(Absent::Zero) || !matches!(treatment, Self::ByRow(_)),
            Settings,
            "`absent=zero` cannot go with a `treatment` of 0 and 1, which an absent row lacks; give `treated_units` and `start`, or a column of starts in `start`"
        );
        Ok(treatment)
    }

    fn apply(self, panel: Panel, roles: &PanelRoles) -> Result<Panel> {
        match self {
            Self::Nobody => Ok(panel),
            Self::ByRow(treated) if roles.lasting => panel.with_lasting_treatment(treated),
            Self::ByRow(treated) => panel.with_treatment(treated),
            Self::ByUnit(starts) => Ok(panel.with_starts(&starts)),
            Self::Common(start) => panel.with_common_start(&roles.treated_units, start),
        }
    }
}

/// The columns of the unit, the time, the outcome and, if there is one, the treatment or the starts.
fn columns(table: &Table, roles: &PanelRoles) -> Result<Vec<(&'static str, usize)>> {
    let mut named = vec![("`unit`", &roles.unit), ("`time`", &roles.time), ("`outcome`", &roles.outcome)];
    named.extend(roles.treatment.as_ref().map(|name| ("`treatment`", name)));
    named.extend(roles.start.as_ref().filter(|_| roles.treated_units.is_empty()).map(|name| ("`start`", name)));
    let mut columns: Vec<(&str, usize)> = Vec::new();
    for (setting, name) in named {
        let column =
            table.require(setting, name).map_err(|error| match reshaping::advice(table, &roles.unit, &roles.time) {
                Some(advice) => Error::Data(format!("{}. {advice}", error.to_string().trim_end_matches('?'))),
                None if setting == "`start`" => {
                    Error::Settings(format!("{error} (for a period, `treated_units` and `start` go together)"))
                }
                None => error,
            })?;
        if let Some((other, _)) = columns.iter().find(|other| other.1 == column) {
            return Err(Error::Settings(format!("{other} and {setting} both name the column '{name}'")));
        }
        columns.push((setting, column));
    }
    // No unit has two rows, so whatever was named as the time is not one.
    reshaping::advice(table, &roles.unit, &roles.time).map_or(Ok(columns), |advice| Err(Error::Data(advice)))
}

pub(crate) fn read(
    table: Table,
    roles: &PanelRoles,
    dialect: &Dialect,
    accept: &[WarningKind],
    remarks: &Remarks,
) -> Result<(Panel, Keys)> {
    assemble::interpret(table, dialect, remarks, |reader| {
        let table = &reader.table;
        ensure!(table.rows > 0, Data, "the table has a header but no rows");
        let columns = columns(table, roles)?;
        let selected = table.select("`covariates`", &roles.covariates)?;
        let mut wanted = Vec::new();
        for (column, name) in table.names.iter().enumerate().filter(|&(column, _)| selected[column]) {
            match columns.iter().find(|other| other.1 == column) {
                Some((setting, _)) => ensure!(
                    !table.listed(&roles.covariates).contains(name),
                    Settings,
                    "`covariates` and {setting} both name the column '{name}'"
                ),
                None => wanted.push((name.as_str(), (column, false))),
            }
        }
        wanted.sort_unstable();

        let [unit, time, outcome] = [0, 1, 2].map(|k| columns[k].1);
        let (units, values) = rayon::join(|| reader.categories(unit), || reader.shown_numbers(outcome));
        let units = units?;
        let (mut periods, values) = (Periods::read(reader, time, &units)?, values?);
        let mut doubts = Vec::from_iter(periods.doubt.take());
        stop_or_accept(&mut doubts, accept)?;
        remarks.warn(doubts);
        let treatment = Treatment::read(reader, roles, columns.get(3).map(|own| own.1), &units, &periods)?;
        let (covariates, name) = (reader.covariates(&wanted)?, table.names[outcome].clone());
        let named = |setting: &str, name: &Option<String>| {
            let Some(column) = name.as_ref().map(|name| table.require(setting, name)).transpose()? else {
                return Ok(None);
            };
            match columns[1..].iter().find(|other| other.1 == column) {
                Some((other, _)) => Err(Error::Settings(format!(
                    "{other} and {setting} both name the column '{}'",
                    table.names[column]
                ))),
                None => Ok(Some((table.names[column].clone(), column))),
            }
        };
        let clusters = named("`cluster`", &roles.cluster)?.map(|(name, own)| (name, reader.categories(own)));
        let weights = named("`weight`", &roles.weight)?.map(|(name, own)| (name, reader.shown_numbers(own)));
        let key = |column: usize, labels| table.columns[column].copied().take(&first_rows(labels));
        let mut keys = Keys { units: key(unit, &units), periods: key(time, &periods.labels) };
        if let Column::Stored(times) = &mut keys.periods {
            times.shown_as = Frequency::of(&times.field);
        }
        reader.table.columns.clear();

        let panel = Panel::new(units, periods.labels, &name, values)?.with_covariates(covariates)?;
        let panel = roles.outcome_range.iter().try_fold(panel, |panel, &(lo, hi)| panel.with_outcome_range(lo, hi))?;
        let panel =
            clusters.into_iter().try_fold(panel, |panel, (name, labels)| panel.with_clusters(&name, labels?))?;
        let panel = weights.into_iter().try_fold(panel, |panel, (name, own)| panel.with_weights(&name, own?))?;
        let panel = roles.scale.into_iter().fold(panel, Panel::with_scale);
        let panel = roles.absent.into_iter().try_fold(panel, Panel::with_absent)?;
        if roles.absent == Some(Absent::Zero) {
            remarks.note(format!("an outcome of 0 stands for {}", counted(panel.absent_rows(), "absent row")));
        }
        Ok((treatment.apply(panel.with_anticipation(roles.anticipation), roles)?, keys))
    })
}

/// A row for each treated unit and period or, of a plan, for each unit.
pub(crate) struct Keyed<'a>(pub &'a PanelAnalysis, pub &'a Keys);

pub(super) fn estimates(batch: &mut Batch, prefix: &str, estimates: &[Option<Estimate>]) {
    let mut add = |name: &str, value: fn(&Estimate) -> f64| {
        batch.numbers(&format!("{prefix}_{name}"), estimates.iter().map(|own| Some(value(own.as_ref()?) + 0.0)));
    };
    add("estimate", |own| own.estimate);
    add("lower", |own| own.lower);
    add("upper", |own| own.upper);
}

impl Tabular for Keyed<'_> {
    fn rows(&self) -> usize {
        if self.0.summary.plan.is_some() { self.0.summary.units.len() } else { self.0.rows.len() }
    }

    fn fill(&self, batch: &mut Batch) {
        let Self(PanelAnalysis { summary, rows, .. }, keys) = self;
        if summary.plan.is_some() {
            let units = &summary.units[batch.rows.clone()];
            batch.copy("unit", &keys.units, units.iter().map(|unit| unit.position));
            batch.counts("treatment", units.iter().map(|unit| Some(unit.is_chosen.into())));
            batch.numbers("outcome", units.iter().map(|unit| unit.mean_outcome));
            return batch.numbers("detectable_effect", units.iter().map(|unit| unit.detectable_effect));
        }
        let rows = &rows[batch.rows.clone()];
        batch.copy("unit", &keys.units, rows.iter().map(|row| summary.units[row.unit].position));
        batch.copy("time", &keys.periods, rows.iter().map(|row| row.period));
        batch.counts("treatment", rows.iter().map(|row| Some(row.is_treated.into())));
        batch.counts("since", rows.iter().map(|row| Some(row.since)));
        batch.numbers("outcome", rows.iter().map(|row| row.outcome));
        estimates(batch, "y0", &Vec::from_iter(rows.iter().map(|row| row.y0.clone())));
        estimates(batch, "ite", &Vec::from_iter(rows.iter().map(crate::PanelRow::effect)));
        batch.text("note", rows.iter().map(|row| Some(row.note).filter(|note| !note.is_empty())));
    }
}
