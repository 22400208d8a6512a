//! A table as units under both treatments, and their result as a table.

use super::periods::{Periods, first_rows};
use super::reader::Reader;
use super::results::{Batch, Tabular};
use super::{Column, Dialect, Remarks, Roles, Table, assemble, coding, lenient};
use crate::base::error::{ensure, stop_or_accept};
use crate::base::words::words_of;
use crate::results::{Estimate, WarningKind};
use crate::settings::options;
use crate::study::{ColumnType, Labels, Reason};
use crate::within::{Repeated, telling_rows};
use crate::{Error, Result, WithinAnalysis};

/// A column with one of these words in its name may be the rows' order.
const TIMES: [&str; 12] =
    ["period", "time", "trial", "visit", "session", "occasion", "order", "day", "week", "month", "date", "hour"];

options! {
    /// The roles of the columns of `within`. Each field is the command-line flag of the same name.
    pub struct WithinRoles {
        /// The column of the units that had both treatments: people, sites, cities.
        unit: String => Column, Within, &[Within];
        /// The column of each row's treatment.
        treatment: String => Column, Within, &[Within];
        /// The column of the outcome: numbers, or two values.
        outcome: String => Column, Within, &[Within];
        /// The column of the period, or of the rows' order; what all units share over time is taken out.
        time: Option<String> => Column, Within, &[Within];
        /// The treated arm's label; not needed for 0/1, true/false, yes/no or treated/control.
        #[serde(deserialize_with = "lenient::word")]
        treated: Option<String> => Label("LABEL"), Within, &[Within];
        /// The control arm's label; with more than two arms, give both.
        #[serde(deserialize_with = "lenient::word")]
        control: Option<String> => Label("LABEL"), Within, &[Within];
        /// The event of a binary outcome; not needed for 0/1, true/false or yes/no.
        #[serde(deserialize_with = "lenient::word")]
        event: Option<String> => Label("LABEL"), Within, &[Within];
        /// Names, globs or ranges; by default none. Those of a unit predict its effect, and those of a row lower its noise.
        #[serde(deserialize_with = "lenient::words")]
        covariates: Vec<String> => Columns, Within, &[Within];
        /// Covariates whose numbers are codes.
        #[serde(deserialize_with = "lenient::words")]
        categorical: Vec<String> => Columns, Within, &[Within];
    }
}

impl WithinRoles {
    /// The roles that every such study has.
    pub fn new(unit: &str, treatment: &str, outcome: &str) -> Self {
        Self { unit: unit.into(), treatment: treatment.into(), outcome: outcome.into(), ..Self::default() }
    }

    /// The columns of the unit, the treatment, the outcome and any time.
    fn columns(&self, table: &Table) -> Result<Vec<(&'static str, usize)>> {
        let named = [("`unit`", &self.unit), ("`treatment`", &self.treatment), ("`outcome`", &self.outcome)];
        let mut columns: Vec<(&str, usize)> = Vec::new();
        for (setting, name) in named.into_iter().chain(self.time.iter().map(|name| ("`time`", name))) {
            ensure!(!name.is_empty(), Settings, "{setting} is needed for within");
            columns.push((setting, table.require(setting, name)?));
        }
        let listed = table.listed(&self.covariates).into_iter().filter_map(|name| table.find(&name).ok()?);
        let all = Vec::from_iter(columns.iter().copied().chain(listed.map(|column| ("`covariates`", column))));
        for (k, (setting, column)) in columns.iter().enumerate() {
            if let Some((other, _)) = all[k + 1..].iter().find(|other| other.1 == *column) {
                let name = &table.names[*column];
                return Err(Error::Settings(format!("{setting} and {other} both name the column '{name}'")));
            }
        }
        Ok(columns)
    }
}

/// The columns that are named like a time, and that put units' rows in an order.
fn other_times(reader: &Reader, is_spare: impl Fn(usize) -> bool, units: &Labels) -> Vec<(String, Labels)> {
    let (names, first) = (&reader.table.names, first_rows(units));
    let is_named =
        |name: &str| matches!(&words_of(name)[..], [word] | [word, _] | [_, word] if TIMES.contains(&&**word));
    let quiet = Remarks::default();
    let reader = Reader::new(reader.table.clone(), reader.dialect, &quiet);
    let read = |column: usize| Some((names[column].clone(), Periods::read(&reader, column, units).ok()?.labels));
    // A duration, such as a response's, has far more values than any unit has rows.
    let most = 2 * units.counts(0..reader.table.rows).into_iter().max().unwrap_or(0);
    let read = |column: usize| {
        read(column).filter(|time| time.1.names.len() <= most || reader.looks(column) == ColumnType::Date)
    };
    let varies = |(_, time): &(String, Labels)| {
        (0..time.codes.len()).any(|row| units.code(row).is_some_and(|unit| time.codes[row] != time.codes[first[unit]]))
    };
    (0..names.len())
        .filter(|&column| is_spare(column) && is_named(&names[column]))
        .filter_map(read)
        .filter(varies)
        .collect()
}

/// The study, and a table of the units: their own column, and then each covariate from a row that has it.
pub(crate) fn read(
    table: Table,
    roles: &WithinRoles,
    dialect: &Dialect,
    accept: &[WarningKind],
    remarks: &Remarks,
) -> Result<(Repeated, Table)> {
    assemble::interpret(table, dialect, remarks, |reader| {
        let table = &reader.table;
        ensure!(table.rows > 0, Data, "the table has a header but no rows");
        let columns = Vec::from_iter(roles.columns(table)?.into_iter().map(|own| own.1));
        let (chosen, categorical) =
            (table.select("`covariates`", &roles.covariates)?, table.select("`categorical`", &roles.categorical)?);
        let covariates = (0..chosen.len()).filter(|column| chosen[*column] && !columns.contains(column));
        let mut wanted =
            Vec::from_iter(covariates.map(|column| (&*table.names[column], (column, categorical[column]))));
        wanted.sort_unstable();

        let WithinRoles { treated, control, event, .. } = roles.clone();
        let (labels, units) = (Roles { treated, control, event, ..Roles::default() }, reader.categories(columns[0])?);
        let (arms, pair) = coding::arms(reader, columns[1], &labels).map_err(|error| match error {
            Error::Data(message) => Error::Data(message.replace(", or several with `arms` and `control`", "")),
            error => error,
        })?;
        let arm = |row: usize| {
            let code = arms.code(row).ok_or(Reason::NoTreatment)?;
            pair.iter().position(|&own| own == code).map(|arm| arm as u8).ok_or(Reason::OtherArm)
        };
        let mut periods = columns.get(3).map(|&column| Periods::read(reader, column, &units)).transpose()?;
        let mut doubts = Vec::from_iter(periods.as_mut().and_then(|own| own.doubt.take()));
        stop_or_accept(&mut doubts, accept)?;
        remarks.warn(doubts);

        let mut of_units = Table::new(units.names.len());
        of_units.push(&table.names[columns[0]], table.columns[columns[0]].copied().take(&first_rows(&units)));
        for &(name, (column, _)) in &wanted {
            of_units.push(
                name,
                table.columns[column].take(&telling_rows(&units, |row| reader.cell(column, row).is_some())),
            );
        }
        of_units.origin.has_semicolons = table.origin.has_semicolons;
        let is_spare = |column: usize| periods.is_none() && !columns.contains(&column) && !chosen[column];
        let data = Repeated {
            unit_column: table.names[columns[0]].clone(),
            arms: (0..table.rows).map(arm).collect(),
            arm_labels: pair.iter().map(|&code| arms.names[code].clone()).collect(),
            outcome: coding::outcome(reader, columns[2], &labels)?,
            other_times: other_times(reader, is_spare, &units),
            time: periods.map(|own| (table.names[columns[3]].clone(), own.labels)),
            covariates: reader.covariates(&wanted)?,
            units,
        };
        Ok((data, of_units))
    })
}

/// A row for each unit, with its cell of the source.
pub(crate) struct ByUnit<'a>(pub &'a WithinAnalysis, pub &'a Column);

impl Tabular for ByUnit<'_> {
    fn rows(&self) -> usize {
        self.0.units.len()
    }

    fn fill(&self, batch: &mut Batch) {
        let units = &self.0.units[batch.rows.clone()];
        batch.copy("unit", self.1, batch.rows.clone());
        for (arm, name) in ["rows0", "rows1"].into_iter().enumerate() {
            batch.counts(name, units.iter().map(|unit| Some(unit.rows[arm] as i64)));
        }
        batch.numbers("contrast", units.iter().map(|unit| unit.contrast));
        super::panel::estimates(
            batch,
            "ite",
            &Vec::<Option<Estimate>>::from_iter(units.iter().map(|unit| unit.effect.clone())),
        );
        batch.text("note", units.iter().map(|unit| Some(unit.note).filter(|note| !note.is_empty())));
    }
}
