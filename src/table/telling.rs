//! The few rows that settle how a table is read.
//!
//! A decimal mark, an order of day and month, a century, the unit of `59:30` and the codes of a status are each decided
//! from a whole column. Any part of a table that is read together with these rows is read as the whole is.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::reader::Reader;
use super::{ColumnKind, DateOrder, Decimal, Dialect, Remarks, Table, dates, durations, numbers};
use crate::Result;
use crate::study::ColumnType;

/// What a column is read as.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Reading {
    Numbers,
    Dates,
    Status,
}

/// All that the reader learns from a cell, beside its value.
#[derive(PartialEq, Eq, Hash)]
enum Evidence {
    Number { is_flag: [Option<bool>; 2], is_ambiguous: bool, has_comma: bool, is_truth: bool },
    Date { centuries: [Option<[bool; 2]>; 2], is_ambiguous: bool },
    Duration { is_short: bool, colons: usize, exceeds_a_day: bool },
    Status(String),
}

impl Evidence {
    fn of(cell: &str, reading: Reading) -> Self {
        match reading {
            Reading::Numbers if let Some(own) = durations::parse(cell) => Self::Duration {
                is_short: own.is_short,
                colons: cell.matches(':').count(),
                exceeds_a_day: own.count >= 24.0 * 60.0,
            },
            Reading::Numbers => {
                let read = [Decimal::Point, Decimal::Comma].map(|mark| numbers::parse(cell, mark));
                Self::Number {
                    is_flag: read.map(|number| number.map(|number| number == 0.0 || number == 1.0)),
                    is_ambiguous: read[0] != read[1],
                    has_comma: cell.contains(','),
                    is_truth: numbers::truth(cell).is_some(),
                }
            }
            Reading::Dates => {
                let orders = [DateOrder::DayFirst, DateOrder::MonthFirst];
                let read = orders.map(|order| dates::parse(cell, order));
                Self::Date {
                    centuries: orders.map(|order| dates::century(cell, order)),
                    is_ambiguous: read[0] != read[1],
                }
            }
            Reading::Status => Self::Status(cell.to_owned()),
        }
    }
}

/// The first row with each kind of evidence in each column, or `None` if the columns' types leave nothing to settle.
pub(crate) fn rows(table: Table, reads: &[(String, Reading)], dialect: &Dialect) -> Result<Option<Vec<usize>>> {
    let remarks = Remarks::default();
    let reader = Reader::new(table, dialect, &remarks);
    let table = &reader.table;
    let is_text = |column: usize| matches!(table.columns[column].kind(), ColumnKind::Text | ColumnKind::Categories);
    let mut open = Vec::new();
    for (name, reading) in reads {
        let column = table.find(name)?.filter(|&column| *reading == Reading::Status || is_text(column));
        open.extend(column.map(|column| (column, *reading)));
    }
    if open.is_empty() {
        return Ok(None);
    }
    // A column that shows no decimal mark takes that of the others, though they be unused.
    if open.iter().any(|&(_, reading)| reading == Reading::Numbers) {
        let unused = (0..table.columns.len()).filter(|&column| open.iter().all(|&(other, _)| other != column));
        let numeric = unused.filter(|&column| is_text(column) && reader.looks(column) == ColumnType::Number);
        open.extend(Vec::from_iter(numeric.map(|column| (column, Reading::Numbers))));
    }
    let mut telling = Vec::new();
    for (column, reading) in open {
        let (mut cells, mut seen) = (HashSet::new(), HashSet::new());
        telling.extend((0..table.rows).filter(|&row| {
            let cell = reader.cell(column, row);
            cell.is_some_and(|cell| cells.insert(cell.clone()) && seen.insert(Evidence::of(&cell, reading)))
        }));
    }
    telling.sort_unstable();
    telling.dedup();
    Ok(Some(telling))
}
