//! Expected effects, heterogeneity, shares and rules, against known truth.

use conformal_ite::results::Estimand;
use conformal_ite::{Analysis, Better, Columns, Labels, Outcome, Result, Settings, Study, analyze, fit};
use rand::{Rng, SeedableRng};

use crate::studies::{average, brief, estimate, first_arm, holds, logistic, rigid_with_averages};
use crate::support::{Random, mean, normal, normals, repeat};

/// A study confounded by its first covariate.
struct Known {
    covariates: Columns,
    x: Vec<[f64; 4]>,
    y: Vec<[f64; 2]>,
    treated: Vec<bool>,
}

impl Known {
    fn draw(rows: usize, random: &mut Random, outcomes: impl Fn([f64; 4], &mut Random) -> [f64; 2]) -> Self {
        let array = normals(rows, 4, random);
        let x: Vec<[f64; 4]> = (0..rows).map(|row| std::array::from_fn(|j| array[[row, j]])).collect();
        let treated = x.iter().map(|x| random.random_bool(logistic(0.6 * x[0]))).collect();
        Self {
            covariates: Columns::from_array(array.view()).unwrap(),
            y: x.iter().map(|&x| outcomes(x, random)).collect(),
            x,
            treated,
        }
    }

    fn observed(&self) -> impl Iterator<Item = f64> {
        self.y.iter().zip(&self.treated).map(|(y, &treated)| y[usize::from(treated)])
    }

    fn study(&self) -> Result<Study> {
        Study::new(self.covariates.clone(), self.treated.clone(), Outcome::continuous("y", self.observed())?)
    }

    fn analyze(&self, change: impl FnOnce(&mut Settings)) -> Result<Analysis> {
        analyze(&self.study()?, &brief(rigid_with_averages(change)))
    }
}

/// The expected effect is 2 where the third covariate is positive, and −1 elsewhere.
fn effect(x: [f64; 4]) -> f64 {
    if x[2] > 0.0 { 2.0 } else { -1.0 }
}

fn two_kinds(rows: usize, rho: f64, random: &mut Random) -> Known {
    Known::draw(rows, random, |x, random| {
        let noise = normal(random);
        [x[0] + noise, x[0] + effect(x) + rho * noise + (1.0 - rho * rho).sqrt() * normal(random)]
    })
}

fn cates(analysis: &Analysis) -> Vec<f64> {
    analysis.subjects().map(|subject| subject.expected.unwrap().cate).collect()
}

fn error(estimates: &[f64], truths: impl Iterator<Item = f64>) -> f64 {
    mean(estimates.iter().zip(truths).map(|(estimate, truth)| (estimate - truth).powi(2))).sqrt()
}

#[test]
fn one_effect_for_all_is_not_called_varied_and_a_varying_one_is() {
    let figures = |slope: f64, random: &mut Random| {
        let known = Known::draw(500, random, |x, random| {
            let y0 = x[0].sin() + x[1] - random.random::<f64>().ln();
            [y0, y0 + 1.0 + slope * x[3]]
        });
        let analysis = known.analyze(|_| ())?;
        let found = analysis.summary().comparisons[0].heterogeneity.as_ref().unwrap();
        let quintiles = first_arm(analysis.summary()).subgroups(Estimand::Quintile);
        let (driver, rise) = (&found.drivers[0], quintiles[4].1.estimate - quintiles[0].1.estimate);
        let spread = error(&cates(&analysis), std::iter::repeat(mean(cates(&analysis))));
        Ok([
            f64::from(found.p_value < 0.05),
            f64::from(driver.p_value < 0.05),
            f64::from(driver.covariate == "x4"),
            rise,
            spread,
        ])
    };
    let [rejects, driven, _, _, spread] = repeat(60, |random| figures(0.0, random)).unwrap();
    assert!(
        rejects.stays_under(0.05) && driven.stays_under(0.05) && spread.stays_under(0.05),
        "{rejects} {driven} {spread}"
    );
    let [rejects, driven, named, rise, _] = repeat(12, |random| figures(0.7, random)).unwrap();
    assert!(
        [rejects, driven, named].iter().all(|share| share.mean > 0.9) && rise.reaches(1.5),
        "{rejects} {driven} {named} {rise}"
    );
}

#[test]
fn cate_is_the_expected_effect_and_leaves_out_the_subjects_own_outcome() {
    let mut known = two_kinds(1500, 0.0, &mut Random::seed_from_u64(1));
    let before = known.analyze(|_| ()).unwrap();
    let truths = || known.x.iter().map(|&x| effect(x));
    let estimates: Vec<f64> = before.subjects().map(|subject| subject.estimate.unwrap()).collect();
    assert!(
        error(&cates(&before), truths()) < 0.5 && error(&estimates, truths()) > 1.0,
        "{}",
        error(&cates(&before), truths())
    );
    assert!(
        before.subjects().map(|subject| subject.expected.unwrap()).all(|e| (e.mean1 - e.mean0 - e.cate).abs() < 1e-9)
    );

    let new = two_kinds(1000, 0.0, &mut Random::seed_from_u64(2));
    let predicted =
        fit(&known.study().unwrap(), &rigid_with_averages(|_| ())).unwrap().0.predict(&new.covariates).unwrap().rows;
    let predicted: Vec<f64> = predicted.iter().map(|row| row.expected.unwrap().cate).collect();
    assert!(error(&predicted, new.x.iter().map(|&x| effect(x))) < 0.5);

    known.y[7] = known.y[7].map(|y| y + 4.0);
    let after = known.analyze(|_| ()).unwrap();
    assert!((cates(&after)[7] - cates(&before)[7]).abs() < 0.3, "its own outcome moved by 4");
}

#[test]
fn means_are_means_when_few_buy() {
    let cate = |cap: f64, random: &mut Random| {
        let known = Known::draw(6000, random, |_, random| {
            [0.04, 0.08]
                .map(|chance| f64::from(random.random_bool(chance)) * cap.min(-50.0 * random.random::<f64>().ln()))
        });
        Ok([mean(cates(&analyze(
            &known.study()?,
            &rigid_with_averages(|s| s.learner = conformal_ite::LearnerKind::Boosting),
        )?))])
    };
    let [whole] = repeat(8, |random| cate(f64::INFINITY, random)).unwrap();
    // The control: what a learner would find that took the largest 3% of outcomes for outliers.
    let [tamed] = repeat(3, |random| cate(35.0, random)).unwrap();
    assert!(whole.reaches(2.0) && whole.stays_under(2.0) && !tamed.reaches(2.0), "{whole} {tamed}");
}

#[test]
fn risks_their_ratio_and_the_effect_on_the_treated_hold() {
    let [ratio, crude, on_treated] = repeat(24, |random| {
        let risk = |x: [f64; 4]| 0.7 * logistic(2.0 * x[0]);
        let known = Known::draw(1200, random, |x, random| {
            [risk(x), risk(x) / 2.0].map(|risk| f64::from(random.random_bool(risk)))
        });
        let outcome = Outcome::binary("y", known.observed().map(|y| y == 1.0));
        let analysis = analyze(
            &Study::new(known.covariates.clone(), known.treated.clone(), outcome)?,
            &brief(rigid_with_averages(|s| s.score = Default::default())),
        )?;
        assert!(
            analysis
                .subjects()
                .map(|subject| subject.expected.unwrap())
                .all(|e| [e.mean0, e.mean1].iter().all(|risk| (0.0..=1.0).contains(risk)))
        );
        let found = |estimand| estimate(analysis.summary(), estimand);
        assert!((found(Estimand::NumberNeeded).estimate * found(Estimand::Average).estimate + 1.0).abs() < 1e-9);
        let of_arm =
            |arm: bool| known.observed().zip(&known.treated).filter(move |pair| *pair.1 == arm).map(|pair| pair.0);
        let truth = -mean(known.x.iter().zip(&known.treated).filter(|pair| *pair.1).map(|pair| risk(*pair.0) / 2.0));
        let limits = found(Estimand::Ratio);
        Ok([
            holds(limits, 0.5),
            holds(limits, mean(of_arm(true)) / mean(of_arm(false))),
            holds(found(Estimand::Treated), truth),
        ]
        .map(f64::from))
    })
    .unwrap();
    assert!(ratio.reaches(0.95) && on_treated.reaches(0.95) && !crude.reaches(0.95), "{ratio} {on_treated} {crude}");
}

#[test]
fn subgroups_and_a_rule_have_honest_limits() {
    let [subgroup, pooled, gain, of_all, share] = repeat(24, |random| {
        let known = two_kinds(800, 0.0, random);
        let kinds = Labels::new(known.x.iter().map(|x| Some(if x[2] > 0.0 { "high" } else { "low" })));
        let study = known.study()?.with_subgroups(Columns::new(800).with_labels("kind", kinds)?)?;
        let analysis =
            analyze(&study, &brief(rigid_with_averages(|s| (s.better, s.cost) = (Some(Better::Higher), Some(1.0)))))?;
        let (found, gain) = (first_arm(analysis.summary()), estimate(analysis.summary(), Estimand::Gain));
        let (high, curve) = (found.subgroups(Estimand::Average)[0].1.known().unwrap(), found.subgroups(Estimand::Qini));
        let gained = mean(
            analysis
                .subjects()
                .zip(&known.x)
                .map(|(subject, &x)| f64::from(subject.treat.unwrap()) * (effect(x) - 1.0)),
        );
        let everybody = average(&analysis).estimate;
        assert!((curve[20].1.estimate - (everybody - 1.0)).abs() < 1e-9 && curve[0].1.estimate == 0.0);
        Ok([
            holds(high, 2.0).into(),
            holds(high, everybody).into(),
            holds(gain, gained).into(),
            holds(gain, everybody - 1.0).into(),
            gained / 0.5,
        ])
    })
    .unwrap();
    assert!(subgroup.reaches(0.95) && gain.reaches(0.95) && share.reaches(0.9), "{subgroup} {gain} {share}");
    assert!(pooled.mean == 0.0 && of_all.mean == 0.0, "{pooled} {of_all}");
}

#[test]
fn a_budget_is_kept_in_the_study_and_among_new_subjects() {
    let (known, new) =
        (two_kinds(1500, 0.0, &mut Random::seed_from_u64(3)), two_kinds(3000, 0.0, &mut Random::seed_from_u64(4)));
    let thrifty = |s: &mut Settings| (s.better, s.budget) = (Some(Better::Lower), Some(0.2));
    let own: Vec<bool> = known.analyze(thrifty).unwrap().subjects().map(|subject| subject.treat.unwrap()).collect();
    let model = fit(&known.study().unwrap(), &rigid_with_averages(thrifty)).unwrap().0;
    let later: Vec<bool> = model.predict(&new.covariates).unwrap().rows.iter().map(|row| row.treat.unwrap()).collect();
    assert!(mean(own.clone()) == 0.2 && (mean(later.clone()) - 0.2).abs() < 3.0 * (0.16f64 / 1000.0).sqrt());
    for (treat, x) in [(own, &known.x), (later, &new.x)] {
        assert!(mean(x.iter().zip(treat).filter(|pair| pair.1).map(|pair| effect(*pair.0))) < -0.9);
    }
}

#[test]
fn the_bounds_on_shares_hold_under_any_dependence_and_cannot_be_much_narrower() {
    let mut shares = Vec::new();
    for (seed, rho) in (0..).zip([-1.0, 0.0, 1.0]) {
        let known = two_kinds(3000, rho, &mut Random::seed_from_u64(seed));
        for margin in [0.0, 1.5] {
            let analysis = known.analyze(|s| s.margin = Some(margin)).unwrap();
            let found = [Estimand::Raised, Estimand::Lowered].map(|share| estimate(analysis.summary(), share));
            let [raised, lowered] =
                [1.0, -1.0].map(|sign| mean(known.y.iter().map(|[y0, y1]| sign * (y1 - y0) > margin)));
            assert!(holds(found[0], raised) && holds(found[1], lowered), "{rho} {margin} {found:?}");
            shares.extend((margin == 0.0).then_some(found[0].clone()));
        }
    }
    // Makarov's bounds are 0.341 and 0.809.
    assert!(shares.iter().all(|raised| raised.lower > 0.25 && raised.upper < 0.89), "{shares:?}");
}

/// The effect is 2 where x = 0, and 6 where x = 1.
#[test]
fn the_averages_match_a_worked_example() {
    // Of the 200 subjects with x = 0 a quarter are treated, and of the 200 with x = 1 three quarters.
    let (x, treated) = (|row: usize| row / 200, |row: usize| row.is_multiple_of(4) == (row < 200));
    let y = (0..400)
        .map(|row| (10 * x(row) + usize::from(treated(row)) * (2 + 4 * x(row))) as f64 + [0.1, -0.1][row / 4 % 2]);
    let columns = Columns::new(400).with_numbers("x", (0..400).map(|row| x(row) as f64)).unwrap();
    let study = Study::new(columns, (0..400).map(treated), Outcome::continuous("y", y).unwrap()).unwrap();
    let study = study.with_propensities("e", (0..400).map(|row| [0.25, 0.75][x(row)])).unwrap();
    let analysis = analyze(&study, &rigid_with_averages(|_| ())).unwrap();
    let found = [Estimand::Average, Estimand::Treated, Estimand::Mean0, Estimand::Mean1, Estimand::Unadjusted]
        .map(|estimand| estimate(analysis.summary(), estimand).estimate);
    assert!(
        found.iter().zip([4.0, 5.0, 5.0, 9.0, 10.0]).all(|(found, truth)| (found - truth).abs() < 0.02),
        "{found:?}"
    );
    // The effects are 2 away from their mean, and the errors 0.1 from theirs with a mean squared weight of 16/3.
    assert!((average(&analysis).standard_error - ((4.0 + 0.01 * 16.0 / 3.0) / 400f64).sqrt()).abs() < 0.002);
}

#[test]
fn the_confidence_sets_the_limits_and_nothing_else() {
    let known = two_kinds(2000, 0.0, &mut Random::seed_from_u64(1));
    let [wide, narrow] = [0.95, 0.8].map(|level| average(&known.analyze(|s| s.confidence = level).unwrap()).clone());
    assert_eq!((wide.estimate, wide.p_value), (narrow.estimate, narrow.p_value));
    let ratio = (narrow.upper - narrow.estimate) / (wide.upper - wide.estimate);
    assert!((ratio - 1.2816 / 1.96).abs() < 0.002, "{ratio}");
}

#[test]
fn every_estimate_lies_in_its_interval() {
    let (workspace, random) = (crate::workspace::Workspace::new(), &mut Random::seed_from_u64(9));
    let line = |row: usize| {
        let x = normal(random);
        let y = 2.0 * x + 0.3 * normal(random);
        format!("{x},{},{},{},{}\n", row % 2, u8::from(y > 1.0), if y > 1.0 { y.exp() } else { 0.0 }, y.exp().round())
    };
    workspace.write("study.csv", "x,t,bought,spent,visits\n".to_owned() + &(0..300).map(line).collect::<String>());
    let is_inside = |command: &str, prefix: &str| {
        let table = workspace.run(command);
        let [estimate, lower, upper] = ["estimate", "lower", "upper"].map(|name| {
            let cells = crate::workspace::column(&table, &format!("{prefix}{name}"));
            Vec::from_iter(cells.iter().map(|cell| cell.parse::<f64>().unwrap()))
        });
        assert!((0..300).all(|row| lower[row] <= estimate[row] && estimate[row] <= upper[row]), "{command}");
    };
    for outcome in ["bought", "spent", "visits", "spent --side lower --alpha 0.5"] {
        let study = format!("study.csv --covariates x --learner linear --outcome {outcome}");
        let trial = format!("{study} --treatment t --propensity 0.5 --intervals-only");
        is_inside(&format!("analyze {trial}"), "ite_");
        workspace.run(&format!("fit {trial} --model m"));
        is_inside("predict m study.csv", "ite_");
        if outcome != "bought" {
            workspace.run(&format!("fit {study} --no-treatment --model m"));
            is_inside("predict m study.csv", "");
        }
    }
    is_inside("calibrate study.csv study.csv --outcome spent --estimate x --outcome-range 0,inf", "");
}
