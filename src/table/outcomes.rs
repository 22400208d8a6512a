//! One outcome of a study, or several of mixed kinds.

use super::reader::Reader;
use super::{Roles, Table, coding};
use crate::base::error::ensure;
use crate::{Outcome, Result};

/// The columns that `outcome` names. One whose whole name that is comes first.
pub(super) fn columns(table: &Table, named: &str) -> Result<Vec<usize>> {
    if table.find(named)?.is_some() || !named.contains(',') {
        return Ok(vec![table.require("`outcome`", named)?]);
    }
    let mut columns = Vec::new();
    for name in table.listed(&Vec::from_iter(named.split(',').map(String::from))) {
        let column = table.require("`outcome`", &name)?;
        ensure!(!columns.contains(&column), Settings, "`outcome` names the column '{name}' twice");
        columns.push(column);
    }
    Ok(columns)
}

/// `event` and `order` are for those of the outcomes that they fit, of which there must be one.
pub(super) fn several(reader: &Reader, columns: &[usize], roles: &Roles) -> Result<Vec<Outcome>> {
    let given = [(roles.event.clone(), Vec::new()), (None, roles.order.clone()), (None, Vec::new())];
    let is_given = [roles.event.is_some(), !roles.order.is_empty(), true];
    let (mut outcomes, mut is_used) = (Vec::new(), is_given.map(|is_given| !is_given));
    for &column in columns {
        let read = |k: usize| {
            let (event, order) = given[k].clone();
            coding::outcome(reader, column, &Roles { event, order, ..roles.clone() })
        };
        let fitting = (0..2).filter(|&k| is_given[k]).find_map(|k| Some((k, read(k).ok()?)));
        let (k, outcome) = fitting.map_or_else(|| read(2).map(|outcome| (2, outcome)), Ok)?;
        is_used[k] = true;
        outcomes.push(outcome);
    }
    for (setting, is_used) in ["`event`", "`order`"].into_iter().zip(is_used) {
        ensure!(is_used, Settings, "{setting} fits none of the outcomes");
    }
    Ok(outcomes)
}
