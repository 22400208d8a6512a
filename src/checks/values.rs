//! Values that are not what they seem: codes for missing values, wild outcomes, and an outcome that hardly varies.

use std::sync::Arc;

use rayon::prelude::*;

use crate::base::stats::{Sorted, gather, mean};
use crate::base::warning::{Warning, WarningKind};
use crate::base::words::{count, list, number, percent, shorten};
use crate::learn::Kind;
use crate::learn::plan::limits;
use crate::study::Cohort;
use crate::{Outcome, Settings};

/// A wild outcome lies this many times the range of all the others beyond them.
const WILD: f64 = 8.0;

/// A code lies this many times the range of its unit's other values beyond them.
const APART: f64 = 2.0;

/// The next largest values, from which a tail's heaviness is judged.
const TAIL: usize = 20;
/// How often a heavy tail alone may give a value that stops a run.
const FALSE_ALARMS: f64 = 0.002;

pub(super) fn check(cohort: &Cohort, settings: &Settings) -> Vec<Warning> {
    let (rows, Outcome { spec, values, .. }) =
        (settings.seed_for("values").sample(&cohort.used, limits::CHECKED_ROWS), &cohort.outcome);
    let mut warnings = Vec::new();
    if spec.is_continuous() {
        // The steps of an ordinal outcome may have been counted from numbers with a code among them.
        let levels = spec.levels.iter().map(|level| level.parse().ok()).collect::<Option<Vec<f64>>>();
        let written =
            |step: &f64| levels.as_ref().and_then(|all| all.get((step - 1.0) as usize)).copied().unwrap_or(*step);
        let values = Vec::from_iter(values.iter().map(written));
        warnings.extend(missing_code(&spec.name, gather(&values, &cohort.used)).filter(|_| spec.horizon.is_none()));
        warnings.extend(outlier(&values, &cohort.used).filter(|_| spec.levels.is_empty()));
        warnings.extend(mostly_constant(&Sorted::new(gather(&cohort.outcome.values, &rows)), settings.alpha));
    }
    let of_covariate = |(column, values): (usize, &Arc<[f32]>)| {
        let present = rows.iter().map(|&row| f64::from(values[row])).filter(|value| !value.is_nan());
        let codes =
            if cohort.x.kinds[column] == Kind::Number { codes(Sorted::new(present).values()) } else { Vec::new() };
        (!codes.is_empty()).then_some((cohort.schema.fields[column].name.as_str(), codes))
    };
    let columns: Vec<_> = cohort.x.columns.par_iter().enumerate().filter_map(of_covariate).collect();
    warnings.extend(of_codes(&columns, cohort.used.len() as f64 / rows.len() as f64, "If they are"));
    warnings
}

/// Each column's codes were counted in one of `stride` rows.
fn of_codes(columns: &[(&str, Vec<(f64, usize)>)], stride: f64, condition: &str) -> Option<Warning> {
    let all = || columns.iter().flat_map(|(_, codes)| codes);
    let shown = |&(code, _): &(f64, usize)| (code as f32).to_string();
    let found =
        columns.iter().map(|(name, codes)| format!("{} in '{}'", list(codes.iter().map(shown), 4), shorten(name, 40)));
    let message = format!(
        "Some values lie apart from the rest of their column, like codes for a missing value: {}.",
        list(found, 5)
    );
    let named = Vec::from_iter(columns.first()?.1.iter().map(shown)).join(",");
    let remedy =
        format!("{condition}, empty those cells, or give `na={named}` if no other column has that as a value.");
    Some(WarningKind::MissingCode.warn(
        (all().map(|code| code.1).sum::<usize>() as f64 * stride).round(),
        message,
        remedy,
    ))
}

/// Codes for a missing value among an outcome's values.
pub(crate) fn missing_code(name: &str, mut values: Vec<f64>) -> Option<Warning> {
    values.par_sort_unstable_by(f64::total_cmp);
    let codes = codes(&values);
    let stops = is_no_value(&codes, values);
    let condition = if stops { "They would count as real values. If they mean missing" } else { "If they are" };
    of_codes(&[(name, codes)].into_iter().filter(|own| !own.1.is_empty()).collect::<Vec<_>>(), 1.0, condition)
        .map(|warning| warning.stopping(stops))
}

/// Codes that lie far from the other values of their own unit, although a larger unit may have such values. `all` ascend.
pub(crate) fn missing_code_within(name: &str, all: &[f64], units: impl Iterator<Item = Vec<f64>>) -> Option<Warning> {
    let has_negatives = all.iter().take_while(|&&value| value < 0.0).any(|&value| !looks_like_code(value));
    let is_code = |value: &f64| {
        let is_nines = [99.0, 999.0, 9999.0, 99_999.0, 999_999.0, 9_999_999.0].contains(&value.abs().floor());
        (is_nines || *value < 0.0 && !has_negatives) && looks_like_code(*value)
    };
    let mut found = Vec::new();
    for values in units {
        let (codes, rest): (Vec<f64>, Vec<f64>) = values.into_iter().partition(is_code);
        let rest = Sorted::new(if codes.is_empty() { Vec::new() } else { rest });
        let &[least, _, _, _, .., most] = rest.values() else { continue };
        let is_apart = |&code: &f64| (least - code).max(code - most) > APART * (most - least).max(1.0);
        found.extend(codes.into_iter().filter(is_apart));
    }
    // A busy day may well give 99, but no more often than the values next to it.
    let within =
        |low: f64, high: f64| all.partition_point(|&value| value <= high) - all.partition_point(|&value| value < low);
    let found = Sorted::new(found);
    let codes = found.values().chunk_by(|a, b| a == b).map(|same| (same[0], same.len()));
    let codes = codes.filter(|&(code, _)| code != 99.0 || 2 * within(code, code) > within(code - 3.0, code + 3.0));
    let columns = Vec::from_iter(Some((name, Vec::from_iter(codes))).filter(|own| !own.1.is_empty()));
    of_codes(&columns, 1.0, "They would count as outcomes. If they mean missing").map(|warning| warning.stopping(true))
}

/// Whether codes cannot be ordinary values of a short list, such as prices or days a week: they are negative, or far
/// out, or beside many different values, or beside a scale with no other holes.
fn is_no_value(codes: &[(f64, usize)], mut rest: Vec<f64>) -> bool {
    rest.dedup();
    rest.retain(|&value| codes.iter().all(|code| code.0 != value));
    let [least, .., most] = rest[..] else { return false };
    let is_scale = rest.windows(2).all(|pair| pair[1] - pair[0] == 1.0);
    codes.iter().any(|&(code, _)| {
        code < 0.0 || code - most > 5.0 * (most - least) || code >= 77.0 && rest.len() >= 20 || code > 7.0 && is_scale
    })
}

/// Numbers such as 9, −99, 998, 999.9 and 7777, and small negative whole ones.
fn looks_like_code(value: f64) -> bool {
    let digits: Vec<u8> = (value.abs() as f32).to_string().bytes().filter(u8::is_ascii_digit).collect();
    let (last, first) = digits.split_last().expect("a number has a digit");
    let is_run = first.iter().all(|digit| *digit == digits[0])
        && digits[0] >= b'7'
        && (*last >= b'6' && digits[0] == b'9' || *last == digits[0]);
    is_run && value.abs() >= 7.0 || value.fract() == 0.0 && (-9.0..0.0).contains(&value)
}

/// The codes at either end of ascending values, each with its count.
fn codes(sorted: &[f64]) -> Vec<(f64, usize)> {
    let runs: Vec<(f64, usize)> = sorted.chunk_by(|a, b| a == b).map(|same| (same[0], same.len())).collect();
    let leading =
        |runs: &mut dyn Iterator<Item = &(f64, usize)>| runs.take(4).take_while(|run| looks_like_code(run.0)).count();
    let (low, high) = (leading(&mut runs.iter()), leading(&mut runs.iter().rev()));
    // The most codes that can be set aside, such that each end that has some stands apart from what is left.
    for (low, high) in (0..=low).rev().flat_map(|low| (0..=high).rev().map(move |high| (low, high))) {
        let Some(rest @ [least, .., most]) = runs.get(low..runs.len() - high) else { continue };
        // Few measurements are −99 or 999 by chance, so one of those is enough.
        let is_pile = |runs: &[(f64, usize)]| {
            runs.iter().map(|run| run.1).sum::<usize>() >= 3
                || runs.iter().any(|run| (run.0 <= -99.0 || run.0 >= 999.0) && run.0.fract() == 0.0)
        };
        let range = most.0 - least.0;
        let is_low_apart = low == 0 || {
            let (code, gap) = (runs[low - 1].0, least.0 - runs[low - 1].0);
            // Below amounts that are never negative, a code can be near and still stand out.
            code < 0.0
                && is_pile(&runs[..low])
                && (gap > range.max(1.0) || least.0 >= 0.0 && gap > 1.0 && (code <= -7.0 || rest.len() >= 10))
        };
        let is_high_apart = high == 0 || {
            let code = runs[runs.len() - high].0;
            code > 0.0 && is_pile(&runs[runs.len() - high..]) && code - most.0 > (0.7 * range).max(2.0)
        };
        if is_low_apart && is_high_apart {
            return [&runs[..low], &runs[runs.len() - high..]].concat();
        }
    }
    Vec::new()
}

/// Up to three outcomes at either end that lie very far from all others.
pub(crate) fn outlier(y: &[f64], rows: &[usize]) -> Option<Warning> {
    const MOST: usize = 3;
    let mut rows = Some(rows.to_vec()).filter(|rows| rows.len() >= 20)?;
    let (by_value, n) = (|a: &usize, b: &usize| y[*a].total_cmp(&y[*b]), rows.len());
    rows.select_nth_unstable_by(MOST, by_value).0.sort_by(by_value);
    rows[MOST + 1..].select_nth_unstable_by(n - 2 * MOST - 2, by_value).2.sort_by(by_value);
    let value = |place: usize| y[rows[place]];
    let is_wild = |gap: f64, range: f64| range > 0.0 && gap > WILD * range;
    let low = (1..=MOST).rfind(|&k| is_wild(value(k) - value(k - 1), value(n - 1 - MOST) - value(k))).unwrap_or(0);
    let high =
        (1..=MOST).rfind(|&k| is_wild(value(n - k) - value(n - k - 1), value(n - k - 1) - value(low))).unwrap_or(0);
    let wild: Vec<usize> = rows[n - high..].iter().rev().chain(&rows[..low]).copied().collect();
    let message = format!(
        "Some outcomes lie very far from all others, which run from {} to {}: {}. They can dominate the averages.",
        number(value(low)),
        number(value(n - 1 - high)),
        list(wild.iter().map(|&row| format!("{} in row {}", number(y[row]), row + 1)), 2 * MOST)
    );
    let wildest = *wild.first()?;
    let sorted = &Sorted::new(gather(y, &rows));
    let beyond = |sign: f64| sorted.values().iter().map(move |value| sign * (value - sorted.quantile(0.5)));
    let stops = is_beyond_tail(beyond(1.0).rev(), high) || is_beyond_tail(beyond(-1.0), low);
    let remedy =
        "Correct or empty those that are mistakes. If they are true, consider the outcome's logarithm or a cap.";
    Some(WarningKind::Outlier.warn(y[wildest], message, remedy).stopping(stops))
}

/// Whether the first `wild` of these falling distances from the median are more than a Pareto tail through the next would
/// give. Its log spacings, each times its rank, are alike and exponential (Hill 1975).
fn is_beyond_tail(distances: impl Iterator<Item = f64>, wild: usize) -> bool {
    let logs = Vec::from_iter(distances.take(wild + TAIL + 1).take_while(|&distance| distance > 0.0).map(f64::ln));
    let spacings = Vec::from_iter(logs.windows(2).zip(1..).map(|(pair, rank)| f64::from(rank) * (pair[0] - pair[1])));
    let (Some(own), Some(others @ [_, ..])) = (spacings.get(wild.wrapping_sub(1)), spacings.get(wild..)) else {
        return wild > 0;
    };
    let count = others.len() as f64;
    (1.0 + own / (count * mean(others.iter().copied()))).powf(-count) < FALSE_ALARMS
}

fn mostly_constant(outcomes: &Sorted, alpha: f64) -> Option<Warning> {
    let commonest = outcomes.values().chunk_by(|a, b| a == b).max_by_key(|same| same.len())?;
    let (share, value) = (commonest.len() as f64 / outcomes.values().len() as f64, number(commonest[0]));
    let message = format!(
        "{} of the outcomes are {value}, so an interval of that value alone covers, and may miss all {} or so of the others.",
        percent(share),
        count(outcomes.values().len() - commonest.len())
    );
    let remedy = "Go by the average effect and the column cate, analyze whether the outcome leaves that value, or lower `alpha`.";
    (share > 1.0 - alpha && share > 0.5).then(|| WarningKind::MostlyConstant.warn(share, message, remedy))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_stand_apart_and_ordinary_extremes_do_not() {
        let found = |rest: std::ops::Range<i32>, ends: &[f64]| {
            let values = rest.map(f64::from).chain(ends.iter().flat_map(|&end| [end; 4]));
            codes(Sorted::new(values).values()).into_iter().map(|(code, _)| code).collect::<Vec<_>>()
        };
        assert_eq!(found(18..90, &[998.0, 999.0]), [998.0, 999.0]);
        assert_eq!(found(1..6, &[9.0]), [9.0]);
        assert_eq!(found(0..5000, &[-99.0]), [-99.0]);
        assert_eq!(found(0..10, &[99.0]), [99.0]);
        assert_eq!(codes(&[1.0, 2.0, 3.0, 999.0]), [(999.0, 1)]);
        for (rest, end) in [(18..99, 99.0), (0..9, 9.0), (0..30, -1.0), (50..200, 0.0), (0..10, 500.0)] {
            assert_eq!(found(rest, &[end]), [0.0; 0], "{end}");
        }
    }
}
