//! From a study of doses to its models, its averages and its checks.

use std::borrow::Cow;

use rayon::prelude::*;

use crate::base::stats::{Sorted, gather};
use crate::checks::{self, FittedArm, Review};
use crate::conformal::{Interval, Side};
use crate::estimands::doses::{DoseEstimates, Evidence};
use crate::intervals::doses::{Prescription, Window};
use crate::intervals::learning::{describe, lay_out, pool, premises};
use crate::intervals::predictor::{Pool, Predictor};
use crate::learn::plan::{CrossPlan, MeanPlan};
use crate::nuisance::density::{DensityModel, Propensities};
use crate::nuisance::surface::{Knots, Surface, SurfaceModel};
use crate::nuisance::weights::{TargetPopulation, Weights, effective_size};
use crate::policies::doses::DoseRule;
use crate::results::claim::{Basis, Feature, Premises, Target};
use crate::results::{Allocation, Arm, Command, DoseBin, DoseOverlap, DoseResponse, Estimand, Estimates, Summary};
use crate::settings::Job;
use crate::study::dose_range::DoseRange;
use crate::study::{DoseStudy, Dosing};
use crate::{Calibration, IteMethod, Result, Settings};

const BARS: usize = 30;

pub(super) struct Learned<'a> {
    /// With any further covariate.
    pub study: Cow<'a, DoseStudy>,
    /// What the effects are against, and then each comparison.
    pub dosings: Vec<Dosing>,
    /// One for each of those, but in `analyze` none for the subject's own dose.
    pub prescriptions: Vec<Prescription>,
    pub predictor: Predictor,
    pub propensities: Propensities,
    pub surface: Surface,
    /// For `fit`.
    pub models: Option<(DensityModel, SurfaceModel)>,
    pub rule: Option<DoseRule>,
    /// By row, if there is a rule.
    pub best: Vec<u8>,
    pub enrolled: Vec<usize>,
    pub premises: Premises,
    /// All but the figures of the intervals.
    pub summary: Summary,
}

fn histogram(study: &DoseStudy, range: &DoseRange) -> Vec<DoseBin> {
    let (rows, spread) = (&study.cohort.used, range.spread(&study.doses, &study.cohort.used));
    let (values, [least, most]) = (spread.values(), [0.002, 0.998].map(|level| spread.quantile(level)));
    let edge = |k: usize| least + (most - least) * k as f64 / BARS as f64;
    let below = |k: usize| values.partition_point(|&dose| dose < edge(k) || k == BARS && dose <= most) as f64;
    let bar =
        |k: usize| DoseBin { lower: edge(k), upper: edge(k + 1), share: (below(k + 1) - below(k)) / rows.len() as f64 };
    let spike = |(place, &dose): (usize, &f64)| {
        let members = rows.iter().filter(|&&row| range.mass(study.doses[row]) == Some(place)).count();
        DoseBin { lower: dose, upper: dose, share: members as f64 / rows.len() as f64 }
    };
    (0..BARS).filter(|_| least < most).map(bar).chain(range.masses.iter().enumerate().map(spike)).collect()
}

fn overlap(study: &DoseStudy, dosing: Dosing, window: &Window, beyond_share: f64) -> DoseOverlap {
    let rows = Vec::from_iter(study.cohort.used.iter().copied().filter(|&row| window.weights[row] > 0.0));
    let doses = Sorted::new(gather(&study.doses, &rows));
    DoseOverlap {
        label: dosing.label(),
        beyond_share,
        window: Interval { lower: doses.quantile(0.0), upper: doses.quantile(1.0) },
        rows: rows.len(),
        effective_size: effective_size(gather(&window.weights, &rows)),
        coverage: None,
    }
}

pub(super) fn learn<'a>(stated: &'a DoseStudy, settings: &Settings, job: Job) -> Result<Learned<'a>> {
    stated.check(settings, job)?;
    let (is_fit, range) = (job == Job::Fit, &stated.range()?);
    let (mut review, dosings) = (Review::of_doses(stated, range, settings)?, stated.dosings(range, job)?);
    let adjusted = stated.within_clusters(range, !is_fit)?;
    let (study, cohort) = (&*adjusted, &adjusted.cohort);
    let (dosed, survey) = (&study.dosed(range), cohort.survey.as_ref().map(|own| own.1.clone()).unwrap_or_default());
    let weights = Weights::of_sample(dosed, survey, settings)?;
    let (enrolled, sampler) = (&weights.enrolled, cohort.sampler());
    let weight = |row: usize| weights.of_row(TargetPopulation::Everyone, 0, row);

    // A subject's own outcome must stay out of the model of their other ones, which no single split allows.
    let (folds, splits) = CrossPlan::for_all_rows(settings.asked(), sampler.size(&cohort.used));
    let crossed = &Settings { calibration: Calibration::CrossFit, folds, splits, ..settings.clone() };
    let layouts =
        &[lay_out(dosed, crossed, &cohort.used, if is_fit { Side::Both } else { settings.side }, "study", 0)?];
    let (pool, plan) = (pool(dosed, crossed, layouts), MeanPlan::new(sampler.size(enrolled), false));
    let deal = |k: usize| sampler.folds(std::slice::from_ref(enrolled), plan.folds, settings.seed_for("folds").nth(k));
    let (splits, seed) = (&Vec::from_iter((0..plan.splits).map(deal)), settings.seed_for("means"));
    let knots =
        Knots::new(range, &range.spread(&study.doses, &cohort.used), dosings.iter().filter_map(|own| own.fixed()));
    let predictor = Pool::fit_all(layouts, pool.as_ref(), &cohort.outcome.values, &settings.progress)?.remove(0);
    let stage = settings.progress.stage("learning doses and means", 2);
    let (density, surface) = rayon::join(
        || stage.run(1, || Propensities::fit(study, range, (enrolled, splits), settings.seed_for("density"), is_fit)),
        || stage.run(1, || Surface::fit((dosed, cohort.x.columns.len()), (range, knots.clone()), (plan, splits), seed)),
    );
    let ((propensities, density), surface) = (density?, surface?);
    let models =
        density.map(|density| SurfaceModel::fit(dosed, knots, plan, seed).map(|means| (density, means))).transpose()?;

    let rule = settings.better.filter(|_| study.shift().is_none());
    let rule = rule.map(|better| DoseRule { better, cost: settings.cost.unwrap_or(0.0) });
    let mut best = vec![0; rule.map_or(0, |_| cohort.x.rows)];
    for (rule, &row) in rule.iter().flat_map(|rule| enrolled.iter().map(move |row| (rule, row))) {
        best[row] = rule.choose(&dosings[1..], (&propensities, &surface), row);
    }
    let evidence = Evidence::new(study, (&propensities, &surface), enrolled, |row| weight(row).value());
    let DoseEstimates { table, left_out, found, usual_p_value, .. } =
        DoseEstimates::new(&evidence, settings, &dosings, enrolled, &best);

    review.warnings.extend(checks::doses::cluster_confounding(study, usual_p_value.filter(|_| is_fit), settings)?);

    // The subjects of `analyze` are those with an outcome, and it has no need to bound the dose that one had.
    let seen = (!is_fit).then(|| Weights::of_sample(cohort, Vec::new(), settings)).transpose()?;
    let prescribe = |&dosing: &Dosing| {
        let mass = dosing.fixed().and_then(|dose| range.mass(dose)).filter(|_| !is_fit);
        let factor = |row: usize| {
            let lost = seen.as_ref().map_or(1.0, |seen| seen.of_row(TargetPopulation::Everyone, 0, row).value());
            weight(row).value() / lost * mass.map_or(1.0, |mass| (1.0 - propensities.chance(mass, row)).max(1e-3))
        };
        // A new subject's effect takes two regions, at half of the miss rate each.
        let alpha = if is_fit { settings.alpha / 2.0 } else { settings.alpha };
        let (own, window) = Prescription::new(study, (&propensities, &predictor), dosing, alpha, factor);
        let coverage = checks::doses::coverage(study, (&propensities, &predictor), (&own, &window), settings.alpha);
        (own, DoseOverlap { coverage, ..overlap(study, dosing, &window, evidence.beyond(dosing, enrolled)) })
    };
    let (prescriptions, mut overlap): (Vec<_>, Vec<_>) =
        dosings[usize::from(!is_fit)..].par_iter().map(prescribe).unzip();
    overlap.drain(..usize::from(is_fit));

    let target =
        if is_fit { Target::NewSubjects(Some(IteMethod::Naive)) } else { Target::StudySubjects { has_effect: true } };
    let mut premises = premises(dosed, settings, &weights, layouts, target, Basis::Known, |_, row| weight(row));
    premises.features.push(Feature::Doses);
    let part =
        FittedArm { name: "study".into(), label: "", rows: enrolled, layout: &layouts[0], predictor: &predictor };
    let mut review = review.with_parts(dosed, settings, &weights, &[part])?;
    let (balance, imbalance) = checks::doses::balance(study, &propensities, enrolled);
    review.warnings.extend(imbalance.filter(|_| table.iter().any(|row| row.estimand == Estimand::DoseMean)));

    let claim = premises.asymptotic(
        "The curve is taken to be smooth between point masses. Its means rest on the outcome's model or, as far as their capped weights allow, on the dose's density. A shift's average rests on the outcome's model alone.",
        1.0,
    );
    let labels = Vec::from_iter(dosings.iter().map(|dosing| dosing.label()));
    let allocation = rule.map(|rule| {
        let mut found = Allocation { claim: Some(claim.clone()), ..Allocation::new(&labels, None) };
        let cost = |arm: usize| rule.cost * dosings[arm].fixed().unwrap_or(0.0);
        found.count(enrolled.iter().map(|&row| (best[row].into(), cost(best[row].into()), cohort.survey_weight(row))));
        found
    });
    let mut doses = DoseResponse {
        overlap,
        balance,
        is_within_clusters: study.usual.is_some(),
        histogram: histogram(study, range),
        ..found
    };
    doses.heterogeneity.iter_mut().for_each(|found| found.claim = claim.clone());
    let mut summary = Summary {
        arms: vec![Arm { size: cohort.used.len(), ..describe("sample", &layouts[0], &predictor, weight) }],
        plan: layouts[0]
            .explain("study")
            .into_iter()
            .skip(1)
            .chain(pool.map(|pool| pool.plan.explain()))
            .chain([plan.explain()])
            .collect(),
        claim: premises.claim(settings.level()),
        estimates: Estimates::new(&cohort.outcome.spec.name, table),
        left_out,
        allocation,
        ..Summary::of_cohort(if is_fit { Command::Fit } else { Command::Analyze }, cohort, settings)
    }
    .of_doses(doses, &study.column, (range, &dosings), rule);
    summary.comparisons.iter_mut().for_each(|own| own.claim = Some(claim.clone()));
    review.add_to(&mut summary).add_to(&mut summary);
    let enrolled = enrolled.clone();
    Ok(Learned {
        study: adjusted,
        dosings,
        prescriptions,
        predictor,
        propensities,
        surface,
        models,
        rule,
        best,
        enrolled,
        premises,
        summary,
    })
}

impl Summary {
    /// With a comparison for each dosing but the first.
    pub(crate) fn of_doses(
        self,
        found: DoseResponse,
        column: &str,
        (range, dosings): (&DoseRange, &[Dosing]),
        rule: Option<DoseRule>,
    ) -> Self {
        let (is_shift, labels) = (dosings[1].fixed().is_none(), Vec::from_iter(dosings.iter().map(|own| own.label())));
        let (column, point_masses, cost) = (column.to_owned(), range.masses.clone(), rule.map(|rule| rule.cost));
        let doses = Some(DoseResponse { column, range: range.to_string(), point_masses, is_shift, cost, ..found });
        Self { doses, ..self }.of_arms(&labels, !is_shift)
    }
}
