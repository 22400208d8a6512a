//! Values that are not what they seem: codes for gaps, wild outcomes, and an outcome that hardly varies.

use rayon::prelude::*;

use crate::Settings;
use crate::learn::Kind;
use crate::plan::limits;
use crate::stats::{Sorted, gather};
use crate::study::Cohort;
use crate::warning::{Warning, WarningKind};
use crate::words::{count, list, number, percent, shorten};

/// A wild outcome lies this many times the range of all the others beyond them.
const WILD: f64 = 8.0;

pub(super) fn check(cohort: &Cohort, settings: &Settings) -> Vec<Warning> {
    let (rows, spec) = (settings.seed_for("values").sample(&cohort.used, limits::CHECKED_ROWS), &cohort.outcome.spec);
    let outcomes = Sorted::new(gather(&cohort.outcome.values, &rows));
    let is_measured = spec.is_continuous() && spec.levels.is_empty();
    let coded = if is_measured && spec.horizon.is_none() { codes(outcomes.values()) } else { Vec::new() };
    let of_covariate = |(column, values): (usize, &Vec<f32>)| {
        let present = rows.iter().map(|&row| f64::from(values[row])).filter(|value| !value.is_nan());
        let codes =
            if cohort.x.kinds[column] == Kind::Number { codes(Sorted::new(present).values()) } else { Vec::new() };
        (cohort.schema.fields[column].name.as_str(), codes)
    };
    let mut columns = vec![(spec.name.as_str(), coded.clone())];
    columns.par_extend(cohort.x.columns.par_iter().enumerate().map(of_covariate));
    columns.retain(|(_, codes)| !codes.is_empty());

    let mut warnings = Vec::new();
    if let Some((_, first)) = columns.first() {
        let cells = columns.iter().flat_map(|(_, codes)| codes).map(|&(_, rows)| rows).sum::<usize>()
            * cohort.used.len()
            / rows.len();
        let found = columns.iter().map(|(name, codes)| {
            format!("{} in '{}'", list(codes.iter().map(|&(code, _)| (code as f32).to_string()), 4), shorten(name, 40))
        });
        let message =
            format!("Some values pile up far from the rest of their column, like codes for a gap: {}.", list(found, 5));
        let remedy = format!("If they are, name them as in `na={}`.", first[0].0 as f32);
        warnings.push(
            WarningKind::MissingCode
                .warn(cells as f64, message, remedy)
                .stopping(is_no_value(&coded, outcomes.values())),
        );
    }
    if is_measured && coded.is_empty() {
        warnings.extend(outlier(cohort));
    }
    warnings.extend(mostly_constant(&outcomes, settings.alpha).filter(|_| spec.is_continuous()));
    warnings
}

/// Whether codes cannot be ordinary values of a short scale or a list of prices: they are negative, or far out, or beside
/// many different values.
fn is_no_value(codes: &[(f64, usize)], sorted: &[f64]) -> bool {
    let mut rest: Vec<f64> = sorted.iter().copied().filter(|&value| codes.iter().all(|code| code.0 != value)).collect();
    rest.dedup();
    let [least, .., most] = rest[..] else { return false };
    codes.iter().any(|&(code, _)| code < 0.0 || code - most > 5.0 * (most - least) || code >= 77.0 && rest.len() >= 20)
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
        let (range, is_pile) =
            (most.0 - least.0, |runs: &[(f64, usize)]| runs.iter().map(|run| run.1).sum::<usize>() >= 3);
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
fn outlier(cohort: &Cohort) -> Option<Warning> {
    const MOST: usize = 3;
    let (y, mut rows) = (&cohort.outcome.values, Some(cohort.used.clone()).filter(|rows| rows.len() >= 20)?);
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
    wild.first().map(|&row| {
        WarningKind::Outlier.warn(y[row], message, "Check them, and correct or empty those that are mistakes.")
    })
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
        for (rest, end) in [(18..99, 99.0), (0..9, 9.0), (0..30, -1.0), (50..200, 0.0), (0..10, 500.0)] {
            assert_eq!(found(rest, &[end]), [0.0; 0], "{end}");
        }
    }
}
