//! The columns that a model needs of new rows. What the model learned settles how a cell is read, so that a row's
//! result does not depend on the rows that come with it.

use std::collections::HashMap;

use super::reader::Reader;
use super::{ColumnKind, numbers};
use crate::Result;
use crate::study::schema::Domain;
use crate::study::{ColumnType, Columns, Labels, Need, Schema, Values};

impl Reader<'_> {
    /// A column that is needed twice is read once. `known` has the labels that the model knows in a column, and none
    /// if these rows are what it learns them from. The `schema` has the ranges of its other covariates.
    pub fn needed<'k>(
        &self,
        needs: &[Need],
        known: impl Fn(&str) -> &'k [String] + Sync,
        schema: Option<&Schema>,
    ) -> Result<Columns> {
        let fields = schema.iter().flat_map(|schema| &schema.fields);
        let domains: HashMap<_, _> = fields.map(|field| (&*field.name, &field.domain)).collect();
        let mut wanted: Vec<(&str, (usize, ColumnType))> = Vec::new();
        for need in needs {
            let column =
                self.table.find(need.name)?.ok_or_else(|| need.missing(self.table.names.iter().map(String::as_str)))?;
            if wanted.iter().all(|&(name, _)| name != need.name) {
                wanted.push((need.name, (column, need.kind)));
            }
        }
        self.gather(&wanted, |name, &(column, kind)| match (kind, known(name), domains.get(name)) {
            (ColumnType::Label, known @ [_, ..], _) => self.new_labels(column, known).map(Values::Labels),
            (ColumnType::Number, _, Some(Domain::Number(range))) => {
                self.new_numbers(column, range.lower >= 0.0 && range.upper <= 1.0).map(Values::Numbers)
            }
            (ColumnType::Date, _, Some(Domain::Date(range))) => {
                self.dates_beside(column, range.lower).map(Values::Dates)
            }
            _ => self.read(column, kind),
        })
    }

    /// Yes and no are 1 and 0 just where the study's values allow that.
    fn new_numbers(&self, column: usize, is_flag: bool) -> Result<Vec<f64>> {
        let stored = self.usable(column)?.stored();
        if let Some(stored) = stored.filter(|stored| stored.labels.is_some()) {
            return self.recoded(column, Some(is_flag)).unwrap_or_else(|| self.stored_numbers(column, stored));
        }
        let is_text = stored.is_none_or(|stored| stored.kind() != ColumnKind::Numbers);
        let word = is_text.then(|| self.present(column).find(|(_, cell)| numbers::truth(cell).is_some())).flatten();
        match word {
            None => self.numbers(column),
            Some((row, _)) if !is_flag => {
                Err(self.bad(column, row, "is yes or no, but the model learned other numbers than 0 and 1 there"))
            }
            Some(_) => {
                let number = self.number_parser(column, self.decimal(column)?);
                let problem = "is not yes, no or a number; correct it, or name it in `na` if it marks a missing value";
                self.parsed(column, |row, cell| numbers::truth(cell).or_else(|| number(row, cell)))
                    .map_err(|row| self.bad(column, row, problem))
            }
        }
    }

    /// New rows' labels, as close to their spelling as a model's `known` ones ask for. The model joins them.
    fn new_labels(&self, column: usize, known: &[String]) -> Result<Labels> {
        let (values, find) = (self.usable(column)?, crate::study::label_finder(known));
        let has_codes = values.stored().is_some_and(|stored| stored.labels.is_some());
        let label = |row| match self.literal(column, row)? {
            cell if self.is_usual_gap(&cell) => {
                known.iter().any(|label| label.eq_ignore_ascii_case(&cell)).then_some(cell)
            }
            cell if has_codes && find(&cell).is_none() && find(&values.written(row)).is_some() => {
                Some(values.written(row))
            }
            cell => Some(cell),
        };
        Ok(Labels::exact((0..self.table.rows).map(label)))
    }
}
