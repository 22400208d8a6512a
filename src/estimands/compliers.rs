//! The effect on those who take the treatment just when they are assigned to it (LATE).

use super::inference::{Inference, Mean};
use super::scores::Scores;
use crate::base::stats::mean;
use crate::base::words::percent;
use crate::nuisance::means::Means;
use crate::results::{Estimand, Estimate, EstimateRow, Uptake};

/// The values θ for which `effect` − θ `share` may be 0 (Fieller). They have no bound if the share may be 0.
fn fieller(effect: Mean, share: Mean, correlation: f64, confidence: f64) -> Estimate {
    let critical =
        effect.critical(confidence).max(if share.standard_error > 0.0 { share.critical(confidence) } else { 0.0 });
    let (y, d) = (critical * effect.standard_error, critical * share.standard_error);
    let (a, b, c) =
        (share.value.powi(2) - d * d, effect.value * share.value - correlation * y * d, effect.value.powi(2) - y * y);
    let root = (b * b - a * c).max(0.0).sqrt();
    let (lower, upper) = if a > 0.0 { ((b - root) / a, (b + root) / a) } else { (f64::NEG_INFINITY, f64::INFINITY) };
    Estimate { estimate: effect.value / share.value, lower, upper }
}

/// `None` unless assignment seems to raise uptake.
pub(crate) fn estimate(scores: &Scores, uptake: &Means) -> Option<([EstimateRow; 2], Uptake)> {
    let (context, confidence) = (scores.context, scores.context.settings.confidence);
    let influences = [&scores.average(), &Scores::new(scores.pair.clone(), uptake).average()];
    let means @ [effect, share] = influences.map(|own| scores.infer(own));
    if share.value <= 1e-9 {
        return None;
    }
    let covariance = scores.strata.covariance(&influences, &means)[[0, 1]];
    let correlation = covariance / (effect.standard_error * share.standard_error).max(f64::MIN_POSITIVE);
    let value = fieller(effect, share, correlation.clamp(-1.0, 1.0), confidence);
    let late = EstimateRow::new(Estimand::Compliers, value.within(scores.means.range.minus(scores.means.range)));
    let late = EstimateRow { df: effect.df, p_value: effect.p_value(0.0), ..late };

    let (received, arms) = (context.study.received.as_ref()?, context.study.pair(&scores.cohort.used, 1));
    let [uptake0, uptake1] = arms.map(|rows| mean(rows.into_iter().map(|row| f64::from(received.took[row]))));
    let what = format!(
        "The confidence interval covers the effect on compliers in about {} of studies, however few they are, if assignment acts only through what is taken and nobody does the opposite of their assignment.",
        percent(confidence)
    );
    let claim = context.premises.asymptotic(&what, context.settings.gamma);
    let uptake_row = share.row(Estimand::ComplierShare, confidence, uptake.range);
    Some(([uptake_row, late], Uptake { column: received.column.clone(), uptake0, uptake1, claim }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_limit_is_just_rejected_and_weak_uptake_has_none() {
        let mean = |value, standard_error| Mean { value, standard_error, df: 1e9 };
        let found = fieller(mean(1.0, 0.3), mean(0.5, 0.1), 0.4, 0.95);
        for end in [found.lower, found.upper] {
            let variance = 0.09 - 2.0 * end * 0.4 * 0.03 + end * end * 0.01;
            assert!(((1.0 - 0.5 * end).abs() / variance.sqrt() - 1.96).abs() < 1e-3);
        }
        assert_eq!(fieller(mean(1.0, 0.3), mean(0.15, 0.1), 0.4, 0.95).upper, f64::INFINITY);
    }
}
