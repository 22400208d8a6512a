//! Every estimate's limits and test, across designs and outcomes, in studies with one effect for all.

use conformal_ite::results::{Estimand, Estimate};
use conformal_ite::{Better, Columns, Labels, Outcome, Result, RuleKind, Settings, Study, analyze, fit};
use rand::{Rng, SeedableRng};

use crate::studies::{estimate, first_arm, logistic, rigid_with_averages};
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

const DESIGNS: [Design; 5] = [Design::Trial, Design::Confounded, Design::Sites, Design::Clusters, Design::Survey];

pub fn misses(limits: &Estimate, truth: f64) -> f64 {
    f64::from(truth < limits.lower || truth > limits.upper)
}

/// The outcome's `kind` is normal, skewed, a rare event or a censored time. The effect is `slope` times the third covariate.
fn draw(design: Design, is_stated: bool, kind: usize, slope: f64, random: &mut Random) -> Result<(Study, Columns)> {
    let x = normals(ROWS, 3, random);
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
    let effect = |row: usize| f64::from(treated[row]) * slope * x[[row, 2]];
    let latent = (0..ROWS).map(|row| 0.5 * x[[row, 0]] + 0.6 * shared(row) + effect(row) + 0.7 * normal(random));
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
    let columns = Columns::from_array(x.view())?;
    let by = Columns::new(ROWS).with_numbers("by", (0..ROWS).map(|row| x[[row, 1]]))?;
    let study = Study::new(columns.clone(), treated, outcome)?.with_subgroups(by)?;
    let study = match design {
        Design::Trial => study.randomized(0.4),
        Design::Survey => {
            study.with_survey_weights("w", (0..ROWS).map(|row| (0.5 * x[[row, 2]]).exp()))?.randomized(0.4)
        }
        _ if size > 0 && is_stated => {
            study.with_clusters("site", Labels::from_numbers((0..ROWS).map(|row| (row / size) as f64)))
        }
        _ => Ok(study),
    };
    Ok((study?, columns))
}

fn deciding(rule: RuleKind) -> Settings {
    rigid_with_averages(|s| {
        (s.score, s.better, s.budget, s.rule) = (Default::default(), Some(Better::Higher), Some(0.4), rule)
    })
}

/// The share of these limits that miss 0.
fn rate<'a>(all: impl IntoIterator<Item = &'a Estimate>) -> f64 {
    let all = Vec::from_iter(all.into_iter().map(|own| misses(own, 0.0)));
    if all.is_empty() { 0.0 } else { mean(all) }
}

/// The treatment does nothing. How often the average, the subgroups and the fifths miss; how often variation and an
/// interaction are found; and how often a rule's gains, and a tree's leaves and loss, miss.
fn errors(design: Design, is_stated: bool, random: &mut Random) -> Result<[f64; 8]> {
    let (kind, rule) = (random.random_range(0..4), [RuleKind::Cate, RuleKind::Tree][random.random_range(0..2)]);
    let analysis = analyze(&draw(design, is_stated, kind, 0.0, random)?.0, &deciding(rule))?;
    let (summary, found) = (analysis.summary(), first_arm(analysis.summary()));
    let (average, varies) = (estimate(summary, Estimand::Average), summary.results[0].heterogeneity.as_ref());
    assert_eq!(average.p_value < 0.05, misses(average, 0.0) == 1.0);
    assert!(
        (estimate(summary, Estimand::Mean1).estimate - estimate(summary, Estimand::Mean0).estimate - average.estimate)
            .abs()
            < 1e-9
    );
    let levels = |estimand| found.subgroups(estimand).into_iter().filter_map(|own| own.1.known());
    Ok([
        f64::from(average.p_value < 0.05),
        rate(levels(Estimand::Average)),
        rate(levels(Estimand::Quintile)),
        f64::from(varies.is_some_and(|found| found.p_value < 0.05)),
        f64::from(summary.results[0].interactions.iter().any(|test| test.p_value.is_some_and(|p| p < 0.05))),
        misses(estimate(summary, Estimand::Gain), 0.0),
        misses(estimate(summary, Estimand::GainOverRandom), 0.0),
        rate(levels(Estimand::Leaf).chain(found.get(Estimand::GivenUp).map(|row| &row.value))),
    ])
}

#[test]
fn limits_and_tests_hold_their_level_in_every_design() {
    for design in DESIGNS {
        let rates = repeat(48, |random| errors(design, true, random)).unwrap();
        assert!(rates.iter().all(|rate| rate.stays_under(0.05)), "{design:?}: {rates:?}");
    }
}

#[test]
fn they_fail_where_sites_are_kept_secret() {
    let [average, ..] = repeat(40, |random| errors(Design::Sites, false, random)).unwrap();
    assert!(!average.stays_under(0.05), "{average}");
}

/// The models are of trials in which the effect varied. In the later studies the treatment does nothing.
#[test]
fn a_saved_models_gains_and_slope_hold_their_level_across_designs() {
    let models = [0, 1, 2, 3].map(|kind| {
        let (study, _) = draw(Design::Trial, true, kind, 1.0, &mut Random::seed_from_u64(99)).unwrap();
        fit(&study, &deciding(RuleKind::Cate)).unwrap().0
    });
    let errors = |design: Design, is_stated: bool, random: &mut Random| {
        let kind = random.random_range(0..4);
        let (study, columns) = draw(design, is_stated, kind, 0.0, random)?;
        let summary = models[kind].evaluate(&study, &columns, &Default::default(), &Settings::default())?;
        let slope = first_arm(&summary).get(Estimand::CateSlope).map(|row| &row.value);
        assert!(slope.is_some() || design == Design::Clusters);
        Ok([
            misses(estimate(&summary, Estimand::Gain), 0.0),
            misses(estimate(&summary, Estimand::GainOverRandom), 0.0),
            rate(slope),
        ])
    };
    let rates = repeat(80, |random| errors(DESIGNS[random.random_range(0..5)], true, random)).unwrap();
    assert!(rates.iter().all(|rate| rate.stays_under(0.05)), "{rates:?}");
    let [gain, ..] = repeat(20, |random| errors(Design::Sites, false, random)).unwrap();
    assert!(!gain.stays_under(0.05), "{gain}");
}
