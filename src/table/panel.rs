//! A table as a panel, and a panel's result as a table.

use super::coding::{ARMS, Coded, YES_OR_NO, meaning};
use super::periods::{Periods, first_rows};
use super::reader::Reader;
use super::results::{Batch, Tabular};
use super::{Column, Dialect, Remarks, Table, assemble, lenient};
use crate::base::error::ensure;
use crate::results::Estimate;
use crate::settings::options;
use crate::{Error, Panel, PanelAnalysis, Result};

options! {
    /// The roles of a panel's columns, and when its treatment begins. Each field is the command-line flag of the same name.
    pub struct PanelRoles {
        /// The column of the units: stores, regions, states.
        unit: String => Column, Panel, &[Panel];
        /// The column of the periods: numbers, dates, or labels such as 2024-03 and 2024Q1.
        time: String => Column, Panel, &[Panel];
        /// The column of the outcome.
        outcome: String => Column, Panel, &[Panel];
        /// The column that is 1 from a unit's first treated period on.
        treatment: Option<String> => Column, Panel, &[Panel];
        /// In its place, the units that are treated from `start` on; with `plan`, the group to be treated.
        #[serde(deserialize_with = "lenient::words")]
        treated_units: Vec<String> => Labels, Panel, &[Panel];
        /// Their first treated period.
        #[serde(deserialize_with = "lenient::word")]
        start: Option<String> => Label("TIME"), Panel, &[Panel];
        /// Names, globs or ranges; by default none. Their values from before the treatment are used.
        #[serde(deserialize_with = "lenient::words")]
        covariates: Vec<String> => Columns, Panel, &[Panel];
        /// Periods before the start that may already be affected.
        anticipation: usize => Count("K"), Panel, &[Panel];
        /// Before a test: give the effect that could be detected over this many periods.
        plan: Option<usize> => Count("PERIODS"), Panel, &[Panel];
        /// The lowest and highest value that the outcome can take, such as 0 and inf.
        #[serde(with = "lenient::range")]
        outcome_range: Option<(f64, f64)> => Range, Panel, &[Panel];
    }
}

impl PanelRoles {
    /// The roles that every panel has. Assign `treatment`, or `treated_units` and `start`, or `plan`.
    pub fn new(unit: &str, time: &str, outcome: &str) -> Self {
        Self { unit: unit.into(), time: time.into(), outcome: outcome.into(), ..Self::default() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        for (setting, name) in [("`unit`", &self.unit), ("`time`", &self.time), ("`outcome`", &self.outcome)] {
            ensure!(!name.is_empty(), Settings, "{setting} is needed");
        }
        let problem = match (self.treatment.is_some(), !self.treated_units.is_empty(), self.start.is_some(), self.plan)
        {
            (false, _, false, Some(_)) | (true, false, false, None) | (false, true, true, None) => return Ok(()),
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

fn treated(reader: &Reader, column: usize) -> Result<Vec<Option<bool>>> {
    let coded = Coded::new(reader, column)?;
    let pairs = [&YES_OR_NO[..], &ARMS, &[["untreated", "treated"]]].concat();
    let all_of = |names: &[String]| names.iter().map(|name| meaning(name, &pairs)).collect::<Option<Vec<bool>>>();
    let stored = || all_of(&reader.codes(column, &coded.labels)).filter(|codes| !codes.is_empty());
    let is_treated = all_of(&coded.labels.names).or_else(stored).ok_or_else(|| {
        Error::Data(format!(
            "`treatment`: column '{}' must say whether the unit is treated in that period, by 0 and 1 or no and yes; {}",
            coded.name,
            coded.census()
        ))
    })?;
    Ok((0..reader.table.rows).map(|row| coded.labels.code(row).map(|code| is_treated[code])).collect())
}

pub(crate) fn read(table: Table, roles: &PanelRoles, dialect: &Dialect, remarks: &Remarks) -> Result<(Panel, Keys)> {
    assemble::interpret(table, dialect, remarks, |reader| {
        let table = &reader.table;
        ensure!(table.rows > 0, Data, "the table has a header but no rows");
        let named = [("`unit`", &roles.unit), ("`time`", &roles.time), ("`outcome`", &roles.outcome)];
        let mut columns: Vec<(&str, usize)> = Vec::new();
        for (setting, name) in named.into_iter().chain(roles.treatment.as_ref().map(|name| ("`treatment`", name))) {
            let column = table.require(setting, name)?;
            if let Some((other, _)) = columns.iter().find(|other| other.1 == column) {
                return Err(Error::Settings(format!("{other} and {setting} both name the column '{name}'")));
            }
            columns.push((setting, column));
        }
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
        let (units, (periods, values)) = rayon::join(
            || reader.categories(unit),
            || rayon::join(|| Periods::read(reader, time), || reader.shown_numbers(outcome)),
        );
        let (units, periods, values) = (units?, periods?, values?);
        let start = roles
            .start
            .as_ref()
            .map(|start| periods.starting(start, dialect.date_order))
            .transpose()?
            .map(str::to_owned);
        let treated = columns.get(3).map(|&(_, column)| treated(reader, column)).transpose()?;
        let (covariates, name) = (reader.covariates(&wanted)?, table.names[outcome].clone());
        let key = |column: usize, labels| table.columns[column].copied().take(&first_rows(labels));
        let keys = Keys { units: key(unit, &units), periods: key(time, &periods.labels) };
        reader.table.columns.clear();

        let panel = Panel::new(units, periods.labels, &name, values)?.with_covariates(covariates)?;
        let panel = treated.into_iter().try_fold(panel.with_anticipation(roles.anticipation), Panel::with_treatment)?;
        let panel = start.iter().try_fold(panel, |panel, start| panel.with_start(&roles.treated_units, start))?;
        let panel = roles.outcome_range.iter().try_fold(panel, |panel, &(lo, hi)| panel.with_outcome_range(lo, hi))?;
        Ok((panel, keys))
    })
}

/// A row for each treated unit and period or, of a plan, for each unit.
pub(crate) struct Keyed<'a>(pub &'a PanelAnalysis, pub &'a Keys);

fn estimates(batch: &mut Batch, prefix: &str, estimates: &[Option<Estimate>]) {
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
        batch.counts("treatment", rows.iter().map(|row| Some((row.since >= 0).into())));
        batch.counts("since", rows.iter().map(|row| Some(row.since)));
        batch.numbers("outcome", rows.iter().map(|row| row.outcome));
        estimates(batch, "y0", &Vec::from_iter(rows.iter().map(|row| row.y0.clone())));
        estimates(batch, "ite", &Vec::from_iter(rows.iter().map(crate::PanelRow::effect)));
        batch.text("note", rows.iter().map(|row| Some(row.note).filter(|note| !note.is_empty())));
    }
}
