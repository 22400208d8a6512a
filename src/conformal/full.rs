//! Full conformal inference when every residual is linear in the new row's own residual δ.

use super::{Interval, Level, Side, Weight, WeightSum};

/// A calibration row whose residual is `at_zero − slope·δ` after refitting with the new row.
#[derive(Clone, Copy)]
pub(crate) struct Residual {
    pub at_zero: f64,
    pub slope: f64,
    pub weight: Weight,
}

/// The hull of the values of δ that conform.
pub(crate) fn full_conformal(rows: &[Residual], own: Weight, level: Level, side: Side) -> Interval {
    let end = |sign| largest_conforming(rows, sign, side == Side::Both, own, level);
    Interval::between(-end(-1.0), end(1.0), side)
}

/// The open interval of δ on which `rate·δ > least`.
fn solve(rate: f64, least: f64) -> (f64, f64) {
    if rate > 0.0 {
        (least / rate, f64::INFINITY)
    } else if rate < 0.0 {
        (f64::NEG_INFINITY, least / rate)
    } else if least < 0.0 {
        (f64::NEG_INFINITY, f64::INFINITY)
    } else {
        (0.0, 0.0)
    }
}

/// Sweeps δ down from infinity, and stops where the rows that score strictly under it no longer suffice.
fn largest_conforming(rows: &[Residual], sign: f64, two_sided: bool, own: Weight, level: Level) -> f64 {
    let total = WeightSum::of(rows.iter().map(|row| row.weight));
    let mut under = WeightSum::default();
    let mut changes = Vec::with_capacity(rows.len());
    for row in rows {
        // The row scores under δ if its residual is below δ and, for two sides, above −δ.
        let (mut from, mut to) = solve(1.0 + row.slope, sign * row.at_zero);
        if two_sided {
            let mirror = solve(1.0 - row.slope, -sign * row.at_zero);
            (from, to) = (from.max(mirror.0), to.min(mirror.1));
        }
        if from < to {
            changes.push((from, Weight::default() - row.weight));
            if to == f64::INFINITY { under.add(row.weight) } else { changes.push((to, row.weight)) }
        }
    }
    // At a tie, rows leave before others join, since both intervals are open there.
    changes.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.value().total_cmp(&b.1.value())));
    let mut delta = f64::INFINITY;
    for (next, change) in changes {
        if !level.is_met(under.total(), total, own) {
            break;
        }
        delta = next;
        under.add(change);
    }
    if delta == f64::NEG_INFINITY { 0.0 } else { delta }
}
