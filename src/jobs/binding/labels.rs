//! Value labels, for which Arrow has no type.

use std::sync::Arc;

use crate::table::{Column, Table, clean};

/// Names some of a column's numbers, as a Stata file does.
pub fn label_values(table: &mut Table, column: &str, labels: &[(i32, String)]) {
    let labels = labels.iter().map(|(value, label)| (*value, clean(label).to_owned()));
    let place = table.names.iter().position(|name| name == clean(column));
    if let Some(Column::Stored(stored)) = place.map(|place| &mut table.columns[place]) {
        stored.labels = Some(Arc::new(labels.filter(|(_, label)| !label.is_empty()).collect()));
    }
}
