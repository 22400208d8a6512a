//! The checks of a study of doses: its values, its balance, and the coverage near each dose.

use super::coverage::share_covered;
use super::{Review, censoring, counts, leaks, of_rows, values};
use crate::base::error::stop_or_accept;
use crate::base::seed::Seed;
use crate::base::stats::gather;
use crate::base::words::{list, number, shorten};
use crate::conformal::Weight;
use crate::intervals::doses::{Prescription, Window};
use crate::intervals::predictor::Predictor;
use crate::learn::Terms;
use crate::learn::data::terms::{Form, Term};
use crate::learn::plan::limits;
use crate::nuisance::density::Propensities;
use crate::nuisance::weights::effective_size;
use crate::results::{Coverage, DoseBalance, Warning, WarningKind};
use crate::study::DoseStudy;
use crate::study::dose_range::DoseRange;
use crate::{Result, Settings};

/// The usual limit on a weighted correlation with the dose (Zhu, Coffman and Ghosh 2015).
const BALANCED: f64 = 0.1;

impl Review {
    /// The first round, which needs no model. Even a mean at one dose is too sure of repeated subjects.
    pub fn of_doses(study: &DoseStudy, range: &DoseRange, settings: &Settings) -> Result<Self> {
        let cohort = &study.cohort;
        let (mut warnings, leaks) =
            rayon::join(|| of_rows(cohort, None, settings, true), || leaks::of_doses(study, range, settings));
        warnings.extend(values::missing_code(&study.column, gather(&study.doses, &cohort.enrolled())));
        warnings.extend(leaks?);
        warnings.extend(censoring::find(cohort, true));
        warnings.extend(counts::id_covariates(cohort));
        stop_or_accept(&mut warnings, &settings.accept)?;
        Ok(Self { warnings, ..Self::default() })
    }
}

/// A model for new subjects does not know their cluster's usual dose, so it would take that one's effect for the dose's.
pub(crate) fn cluster_confounding(
    study: &DoseStudy,
    p_value: Option<f64>,
    settings: &Settings,
) -> Result<Vec<Warning>> {
    let message = format!(
        "Clusters whose '{}' is usually higher have other outcomes at any one dose, and a model of new subjects would take that for its effect.",
        shorten(&study.column, 60)
    );
    let warn = |p: f64| {
        WarningKind::ClusterConfounding.warn(p, message, "Add each cluster's mean dose as a covariate.").stopping(true)
    };
    let mut found = Vec::from_iter(p_value.filter(|&p| p < 0.01).map(warn));
    stop_or_accept(&mut found, &settings.accept).map(|()| found)
}

fn correlation(a: &[f64], b: &[f64], weights: &[f64]) -> f64 {
    let total: f64 = weights.iter().sum();
    let average = |value: &dyn Fn(usize) -> f64| (0..a.len()).map(|k| weights[k] * value(k)).sum::<f64>() / total;
    let (centre_a, centre_b) = (average(&|k| a[k]), average(&|k| b[k]));
    let scale = (average(&|k| (a[k] - centre_a).powi(2)) * average(&|k| (b[k] - centre_b).powi(2))).sqrt();
    if scale > 0.0 { average(&|k| (a[k] - centre_a) * (b[k] - centre_b)) / scale } else { 0.0 }
}

/// Each covariate's correlation with the dose, before and after weighting, the worst afterwards first. The warning is
/// about the means at fixed doses.
pub(crate) fn balance(
    study: &DoseStudy,
    propensities: &Propensities,
    enrolled: &[usize],
) -> (Vec<DoseBalance>, Option<Warning>) {
    let (cohort, range, rows) = (&study.cohort, propensities.range(), Seed(0).sample(enrolled, limits::CHECKED_ROWS));
    let doses = Vec::from_iter(rows.iter().map(|&row| range.scaled(range.hull().clamp(study.doses[row]))));
    let weight = |row: usize| cohort.survey_weight(row) * propensities.weight(range.bin(study.doses[row]), row);
    let (before, after): (Vec<f64>, Vec<f64>) =
        rows.iter().map(|&row| (cohort.survey_weight(row), weight(row))).unzip();
    let x = cohort.x.select(&rows);
    let of_term = |term: &Term| {
        let (field, values) = (&cohort.schema.fields[term.column], Vec::from_iter((0..x.rows).map(|k| term.at(&x, k))));
        let level = match term.form {
            Form::Value { .. } => None,
            Form::IsGap => Some("(missing)".to_owned()),
            Form::IsLevel(code) => Some(field.labels()[code as usize].clone()),
        };
        let [before, after] = [&before, &after].map(|weights| correlation(&doses, &values, weights));
        DoseBalance { covariate: field.name.clone(), level, before, after }
    };
    let mut all =
        Vec::from_iter(Terms::fit(&x, &Vec::from_iter(doses.iter().map(|&dose| dose as f32))).0.iter().map(of_term));
    all.sort_by(|a, b| b.after.abs().total_cmp(&a.after.abs()));
    let mut listed = std::collections::HashSet::new();
    all.retain(|own| listed.insert(own.covariate.clone()));

    let limit = BALANCED + 3.0 / effective_size(cohort.sampler().totals(&rows, weight)).sqrt();
    let worst = Vec::from_iter(all.iter().filter(|own| own.after.abs() > limit));
    let warning = worst.first().map(|first| {
        let message = format!(
            "After weighting, the dose is still correlated with {}, so the means at fixed doses lean on the outcome's model.",
            list(worst.iter().map(|own| format!("{} ({})", own.covariate, number(own.after))), 4)
        );
        WarningKind::Imbalance.warn(first.after.abs(), message, "Ask about doses near the middle, or about a `shift`.")
    });
    (all, warning)
}

/// That of the observed outcomes nearest to a dose, by the cutoff of its whole window. It falls short if that is too wide.
pub(crate) fn coverage(
    study: &DoseStudy,
    (propensities, predictor): (&Propensities, &Predictor),
    (prescription, window): (&Prescription, &Window),
    alpha: f64,
) -> Option<Coverage> {
    let own = |row: usize| prescription.own_weight(propensities, study.doses[row], row);
    let (sampler, weights) = (study.cohort.sampler(), &window.weights);
    let checked = predictor.check(alpha, sampler, |row| weights[row] > 0.0, |row| Weight::fixed(weights[row]), own);
    let mut is_covered = vec![false; weights.len()];
    checked.iter().for_each(|own| is_covered[own.row] = own.covered);
    let rows = Vec::from_iter(checked.iter().map(|own| own.row).filter(|&row| window.is_near[row]));
    share_covered(&rows, sampler, alpha, |row| (weights[row], is_covered[row]))
}
