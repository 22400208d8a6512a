//! A panel that has a column for each period or for each unit, where it needs rows.

use std::collections::{HashMap, HashSet};

use super::Table;
use super::readings::Parts;
use crate::base::words::list;

/// How to reshape the table, if it looks wide. `unit` and `time` are the columns that were asked for.
pub(super) fn advice(table: &Table, unit: &str, time: &str) -> Option<String> {
    let [units, times] = [unit, time].map(|name| table.find(name).ok().flatten());
    let key = units.or(times)?;
    let mut seen = HashSet::new();
    (0..table.rows)
        .map(|row| table.columns[key].cell(row))
        .all(|cell| cell.is_empty() || seen.insert(cell))
        .then_some(())?;

    let mut spread =
        Vec::from_iter((0..table.names.len()).filter(|&column| column != key).map(|column| &table.names[column]));
    if units.is_some() {
        // The names of periods differ in their numbers or their months alone.
        let mut alike = HashMap::<_, Vec<&String>>::new();
        for name in spread {
            let parts = Parts::of(name);
            alike.entry(parts.pattern()).or_default().extend((!parts.numbers().is_empty()).then_some(name));
        }
        spread = alike.into_values().max_by_key(|names| (names.len(), names.first().copied()))?;
    }
    let (each, new) = if units.is_some() { ("period", time) } else { ("unit", unit) };
    let (id, [first, .., last]) = (&table.names[key], &spread[..]) else { return None };
    Some(format!(
        "The table looks wide, with a column for each {each} ({}), but a panel has a row for each unit and period. Reshape it to long: in pandas with data.melt(id_vars='{id}', var_name='{new}'), and any other column that is no {each} among the id_vars; in R with tidyr::pivot_longer(data, '{first}':'{last}', names_to = '{new}'); in Stata with reshape long; in Excel with Unpivot Columns",
        list(&spread, 3)
    ))
}
