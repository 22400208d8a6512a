//! Every estimate's limits and test, across designs and outcomes, in studies with one effect for all.

use conformal_ite::summary::Estimate;
use conformal_ite::{Columns, Labels, Outcome, Result, Study, analyze};
use rand::Rng;

use crate::studies::{logistic, rigid_with_averages};
use crate::support::{Random, mean, normal, normals, repeat};

const ROWS: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Design {
    Trial,
    Confounded,
    /// Sites that treat more also have higher outcomes.
    Sites,
    /// Whole clusters are assigned.
    Clusters,
    Survey,
}

pub fn misses(limits: &Estimate, truth: f64) -> f64 {
    f64::from(truth < limits.lower || truth > limits.upper)
}

/// The treatment does nothing. The outcome is normal, skewed, a rare event or a censored time, by lot.
fn draw(design: Design, is_stated: bool, random: &mut Random) -> Result<Study> {
    let (x, kind) = (normals(ROWS, 3, random), random.random_range(0..4));
    let sites = Vec::from_iter((0..40).map(|_| (normal(random), random.random_bool(0.5))));
    let treat = |row: usize| match design {
        Design::Trial | Design::Survey => random.random_bool(0.4),
        Design::Confounded => random.random_bool(logistic(0.6 * x[[row, 0]])),
        Design::Sites => random.random_bool(logistic(sites[row / 20].0)),
        Design::Clusters => sites[row / 10].1,
    };
    let treated = Vec::from_iter((0..ROWS).map(treat));
    let size = match design {
        Design::Sites => 20,
        Design::Clusters => 10,
        _ => 0,
    };
    let shared = |row: usize| row.checked_div(size).map_or(0.0, |site| sites[site].0);
    let latent = (0..ROWS).map(|row| 0.5 * x[[row, 0]] + 0.6 * shared(row) + 0.7 * normal(random));
    let latent = Vec::from_iter(latent).into_iter();
    let outcome = match kind {
        0 => Outcome::continuous("y", latent)?,
        1 => Outcome::continuous("y", latent.map(f64::exp))?,
        2 => Outcome::binary("y", latent.map(|y| y > 1.3)),
        _ => {
            let follow = |y: f64| (y.exp(), 5.0 * random.random::<f64>());
            let (times, events): (Vec<_>, Vec<_>) = latent.map(follow).map(|(y, c)| (y.min(c), y < c)).unzip();
            Outcome::follow_up("y", times, events, 2.0)?
        }
    };
    let by = Columns::new(ROWS).with_numbers("by", (0..ROWS).map(|row| x[[row, 1]]))?;
    let study = Study::new(Columns::from_array(x.view())?, treated, outcome)?.with_subgroups(by)?;
    match design {
        Design::Trial => study.randomized(0.4),
        Design::Survey => {
            study.with_survey_weights("w", (0..ROWS).map(|row| (0.5 * x[[row, 2]]).exp()))?.randomized(0.4)
        }
        _ if size > 0 && is_stated => {
            study.with_clusters("site", Labels::from_numbers((0..ROWS).map(|row| (row / size) as f64)))
        }
        _ => Ok(study),
    }
}

/// How often the average, the subgroups and the fifths miss, and how often variation and an interaction are found.
fn errors(design: Design, is_stated: bool, random: &mut Random) -> Result<[f64; 5]> {
    let analysis = analyze(&draw(design, is_stated, random)?, &rigid_with_averages(|s| s.score = Default::default()))?;
    let summary = analysis.summary();
    let (average, varies) = (summary.average_effect.as_ref().unwrap(), summary.heterogeneity.as_ref());
    assert_eq!(average.p_value < 0.05, !average.interval.contains(0.0));
    assert!((average.mean1.estimate - average.mean0.estimate - average.estimate).abs() < 1e-9);
    let rate = |all: Vec<&Estimate>| if all.is_empty() { 0.0 } else { mean(all.iter().map(|own| misses(own, 0.0))) };
    Ok([
        f64::from(average.p_value < 0.05),
        rate(summary.subgroups.iter().filter_map(|level| level.effect.as_ref()).collect()),
        rate(varies.iter().flat_map(|found| &found.quintiles).collect()),
        f64::from(varies.is_some_and(|found| found.p_value < 0.05)),
        f64::from(summary.interactions.iter().any(|test| test.p_value.is_some_and(|p| p < 0.05))),
    ])
}

#[test]
fn limits_and_tests_hold_their_level_in_every_design() {
    for design in [Design::Trial, Design::Confounded, Design::Sites, Design::Clusters, Design::Survey] {
        let rates = repeat(48, |random| errors(design, true, random)).unwrap();
        assert!(rates.iter().all(|rate| rate.stays_under(0.05)), "{design:?}: {rates:?}");
    }
}

#[test]
fn they_fail_where_sites_are_kept_secret() {
    let [average, ..] = repeat(40, |random| errors(Design::Sites, false, random)).unwrap();
    assert!(!average.stays_under(0.05), "{average}");
}
