//! The table of estimates: its rows are the textbook's where they claim to be, agree with each other, and hit the truth.

use conformal_ite::ndarray::{Array1, Array2};
use conformal_ite::results::{Estimand, EstimateRow};
use conformal_ite::{Better, Columns, Ending, Labels, Outcome, Result, RuleKind, Settings, Study, analyze};
use linfa::traits::Fit;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::levels::misses;
use crate::rules::{Customers, ruled};
use crate::studies::{Subjects, average, estimate, first_arm, logistic, past_stops, quick, rigid_with_averages};
use crate::support::{Random, mean, normal, normals, repeat};

/// A trial at sites of these sizes, which treat every second or every third subject. The effect is 1.
struct Sites {
    x: Array2<f64>,
    site: Vec<usize>,
    treated: Vec<bool>,
    y: Vec<f64>,
}

impl Sites {
    fn draw(sizes: &[usize], seed: u64) -> Self {
        let random = &mut Random::seed_from_u64(seed);
        let site = Vec::from_iter(sizes.iter().enumerate().flat_map(|(site, &size)| vec![site; size]));
        let (x, rows) = (normals(site.len(), 2, random), 0..site.len());
        let treated = Vec::from_iter(rows.clone().map(|row| row.is_multiple_of(2 + site[row] % 2)));
        let y = |row: usize| x[[row, 0]] + 0.3 * site[row] as f64 + f64::from(treated[row]) + normal(random);
        Self { y: rows.map(y).collect(), x, site, treated }
    }

    fn study(&self) -> Study {
        let outcome = Outcome::continuous("y", self.y.clone()).unwrap();
        Study::new(Columns::from_array(self.x.view()).unwrap(), self.treated.clone(), outcome).unwrap()
    }

    fn labels(&self) -> Labels {
        Labels::from_numbers(self.site.iter().map(|&site| site as f64))
    }

    /// The treatment's coefficient on the first so many columns: itself, the covariates, and the sites but the first.
    fn least_squares(&self, columns: usize) -> f64 {
        let design = Array2::from_shape_fn((self.y.len(), columns), |(row, column)| match column {
            0 => f64::from(self.treated[row]),
            1 | 2 => self.x[[row, column - 1]],
            _ => f64::from(self.site[row] == column - 2),
        });
        let data = linfa::Dataset::new(design, Array1::from(self.y.clone()));
        linfa_linear::LinearRegression::new().fit(&data).unwrap().params()[0]
    }
}

#[test]
fn ancova_is_least_squares_and_unadjusted_is_the_plain_difference() {
    let trial = Sites::draw(&[90, 60, 30, 6, 4], 1);
    for (study, columns) in [(trial.study(), 3), (trial.study().with_strata("site", trial.labels()).unwrap(), 7)] {
        let analysis = analyze(&study, &quick(|_| ())).unwrap();
        for (estimand, columns) in [(Estimand::Unadjusted, 1), (Estimand::Ancova, columns)] {
            let (found, expected) = (estimate(analysis.summary(), estimand).estimate, trial.least_squares(columns));
            assert!((found - expected).abs() < 1e-6, "{estimand} on {columns} columns: {found}, not {expected}");
        }
    }
}

#[test]
fn ancova_is_least_squares_over_several_batches_of_rows() {
    let trial = Sites::draw(&[3000, 1500], 1);
    let study = trial.study().with_strata("site", trial.labels()).unwrap();
    let analysis = analyze(&study, &rigid_with_averages(|_| ())).unwrap();
    assert!((estimate(analysis.summary(), Estimand::Ancova).estimate - trial.least_squares(4)).abs() < 1e-6);
}

#[test]
fn a_missing_ancova_or_ratio_has_its_reason() {
    let check = |covariates: usize, outcome: Outcome, estimand: Estimand, reason: &str| {
        let x = Columns::from_array(normals(60, covariates, &mut Random::seed_from_u64(8)).view()).unwrap();
        let study = Study::new(x, (0..60).map(|row| row % 2 == 1), outcome).unwrap().randomized(0.5).unwrap();
        let analysis = past_stops(quick(|_| ()), |settings| analyze(&study, settings)).unwrap();
        let (estimates, reasons) = (&analysis.summary().estimates, analysis.summary().left_out.concat());
        assert!(estimates.get(Estimand::Average).is_some() && estimates.get(estimand).is_none(), "{estimand}");
        assert!(reasons.contains(reason), "{reasons}");
    };
    let amounts = |amount: fn(u8) -> u8| Outcome::continuous("y", (0..60).map(|row| amount(row).into())).unwrap();
    let events = |happens: fn(u8) -> bool| Outcome::binary("y", (0..60).map(happens));
    check(40, amounts(|row| row % 7), Estimand::Ancova, "(ANCOVA), since 60 rows cannot tell the treatment from 40");
    check(1, amounts(|row| row % 2 * (row % 7)), Estimand::Ratio, "an arm's mean is not above 0");
    check(1, events(|row| row % 4 == 1), Estimand::Ratio, "an arm has no events");
    check(1, events(|row| row % 4 > 0), Estimand::OddsRatio, "all of an arm had the event");
}

#[test]
fn a_restricted_mean_has_the_same_limits_in_units_of_its_horizon() {
    let [plain, scaled] = [1.0, 4.0].map(|horizon| {
        let times = (0..60).map(|row| horizon * if row % 7 == 0 { 0.5 + f64::from(row) / 200.0 } else { 1.5 });
        let outcome = Outcome::follow_up("time", times, [true; 60], horizon).unwrap();
        let study = Study::new(Columns::new(60), (0..60).map(|row| row % 2 == 1), outcome).unwrap();
        let analysis = analyze(&study.randomized(0.5).unwrap(), &rigid_with_averages(|_| ())).unwrap();
        average(&analysis).standard_error / horizon
    });
    assert!((plain / scaled - 1.0).abs() < 1e-6, "{plain} {scaled}");
}

#[test]
fn very_uneven_sites_as_strata_keep_most_degrees_of_freedom() {
    let trial = Sites::draw(&[410, 164, 22, 4, 2], 2);
    let analysis = analyze(&trial.study().with_strata("site", trial.labels()).unwrap(), &quick(|_| ())).unwrap();
    let (ours, ancova) = (average(&analysis), estimate(analysis.summary(), Estimand::Ancova));
    assert!(ours.df > 301.0 && ours.standard_error < 1.1 * ancova.standard_error, "{ours:?} {ancova:?}");
}

#[test]
fn a_handful_of_large_sites_as_clusters_keep_the_result_unless_they_were_assigned_whole() {
    let mut trial = Sites::draw(&[140, 120, 100, 90, 80, 70], 3);
    let run = |trial: &Sites| {
        let study = trial.study().with_clusters("site", trial.labels()).unwrap();
        past_stops(rigid_with_averages(|_| ()), |settings| analyze(&study, settings)).unwrap()
    };
    let mixed = run(&trial);
    let (summary, found) = (mixed.summary(), average(&mixed));
    assert_eq!((summary.site_column.as_deref(), summary.intervals.unbounded_share), (Some("site"), 0.0));
    assert!(found.df > 300.0 && (found.estimate - 1.0).abs() < 3.0 * found.standard_error, "{found:?}");

    trial.treated = trial.site.iter().map(|site| site.is_multiple_of(2)).collect();
    let whole = run(&trial);
    assert_eq!((whole.summary().site_column.as_deref(), whole.summary().intervals.unbounded_share), (None, 1.0));
    assert!(first_arm(whole.summary()).lead().is_none_or(|found| found.df <= 5.0));
}

/// The effect is the sum of two covariates whose correlation is −0.9. Its slope on either alone is 1.2 standard errors
/// from 0, and that on their sum 5.5, which a joint test finds 99% of the time.
#[test]
fn variation_is_found_where_two_drivers_hide_each_other() {
    let [found] = repeat(12, |random| {
        let mut x = normals(600, 4, random);
        (0..600).for_each(|row| x[[row, 1]] = 0.19f64.sqrt() * x[[row, 1]] - 0.9 * x[[row, 0]]);
        let treated = Vec::from_iter((0..600).map(|_| random.random_bool(0.5)));
        let y = (0..600).map(|row| f64::from(treated[row]) * (x[[row, 0]] + x[[row, 1]]) + normal(random));
        let study = Study::new(Columns::from_array(x.view())?, treated.clone(), Outcome::continuous("y", y)?)?;
        let analysis = analyze(&study.randomized(0.5)?, &quick(|_| ()))?;
        Ok([f64::from(analysis.summary().comparisons[0].heterogeneity.as_ref().unwrap().p_value < 0.05)])
    })
    .unwrap();
    assert!(found.reaches(0.99), "{found}");
}

#[test]
fn a_rules_share_and_gains_add_up_with_the_average() {
    let random = &mut Random::seed_from_u64(4);
    let study = Customers::draw(600, -1.0, random).trial(2, random).unwrap();
    for (better, sign, rule, budget) in [
        (Better::Higher, 1.0, RuleKind::Cate, None),
        (Better::Lower, -1.0, RuleKind::Cate, Some(0.2)),
        (Better::Higher, 1.0, RuleKind::Tree, None),
    ] {
        let settings = quick(|s| (s.better, s.cost, s.rule, s.budget) = (Some(better), Some(0.3), rule, budget));
        let analysis = analyze(&study, &settings).unwrap();
        let [gain, over_all, over_random] = [Estimand::Gain, Estimand::GainOverAll, Estimand::GainOverRandom]
            .map(|gain| estimate(analysis.summary(), gain).estimate);
        let share = analysis.summary().comparisons[0].policy.as_ref().unwrap().share_treated;
        let (treated, net) =
            (mean(analysis.subjects().map(|own| own.treat.unwrap())), sign * average(&analysis).estimate - 0.3);
        assert!((0.1..0.9).contains(&share) && over_random > 0.0, "{rule}: {share} {over_random}");
        let gaps = [share - treated, gain - over_all - net, gain - over_random - share * net];
        assert!(gaps.iter().all(|gap| gap.abs() < 1e-9), "{rule}, {better}: {gaps:?}");
    }
}

#[test]
fn with_several_offers_the_lottery_is_of_the_best_one() {
    let random = &mut Random::seed_from_u64(5);
    let trial = Customers::draw(2000, 0.0, random).trial(3, random).unwrap();
    for (costs, best, other) in [("mail=0,call=0.8", "mail", "call"), ("mail=0.8,call=0", "call", "mail")] {
        let study = trial.clone().with_costs(costs, &Columns::new(2000)).unwrap();
        let analysis = analyze(&study, &ruled(|s| s.budget = Some(0.6))).unwrap();
        let (summary, rule) = (analysis.summary(), analysis.summary().allocation.as_ref().unwrap());
        let gain = |estimand| summary.allocation_estimates().get(estimand).unwrap().estimate;
        let effect = |arm| summary.estimates.of(Some(arm)).get(Estimand::Average).unwrap();
        let (lottery, slack) =
            (gain(Estimand::Gain) - gain(Estimand::GainOverRandom), 0.5 * effect(best).standard_error);
        let single = rule.share_treated * effect(best).estimate;
        // The control: a lottery of the rule's own mix of offers.
        let mixed = rule.shares[best] * effect(best).estimate + rule.shares[other] * (effect(other).estimate - 0.8);
        assert!((lottery - single).abs() < slack && lottery - mixed > slack, "{best}: {lottery} {single} {mixed}");
    }
}

#[test]
fn a_column_that_alternates_in_a_large_study_has_both_its_subgroups() {
    const ROWS: usize = 120_000;
    let random = &mut Random::seed_from_u64(6);
    let (treated, effect) = (Vec::from_iter((0..ROWS).map(|_| random.random_bool(0.5))), |row: usize| (row % 2) as f64);
    let outcome = Outcome::continuous("y", (0..ROWS).map(|row| f64::from(treated[row]) * effect(row) + normal(random)));
    let by = Columns::new(ROWS).with_numbers("shift", (0..ROWS).map(effect)).unwrap();
    let study = Study::new(by.clone(), treated, outcome.unwrap()).unwrap().randomized(0.5).unwrap();
    let analysis = analyze(&study.with_subgroups(by).unwrap(), &quick(|_| ())).unwrap();
    let (levels, tests) =
        (first_arm(analysis.summary()).subgroups(Estimand::Average), &analysis.summary().comparisons[0]);
    assert_eq!(
        Vec::from_iter(levels.iter().map(|own| (&*own.0.level, own.0.rows))),
        [("0", ROWS / 2), ("1", ROWS / 2)]
    );
    let error = 2.0 / (ROWS as f64 / 2.0).sqrt();
    for (truth, (_, found)) in [0.0, 1.0].into_iter().zip(levels) {
        assert!((found.estimate - truth).abs() < 3.0 * error && found.standard_error < 1.05 * error, "{found:?}");
    }
    assert!(tests.interactions[0].p_value.unwrap() < 1e-6 && tests.heterogeneity.as_ref().unwrap().p_value < 1e-6);
}

/// Every covariate confounds a little, and the effect is 1.
fn weakly_confounded(covariates: usize, random: &mut Random) -> Result<Study> {
    let x = normals(150, covariates, random);
    let index = Vec::from_iter(x.rows().into_iter().map(|row| row.sum() / (covariates as f64).sqrt()));
    let treated = Vec::from_iter(index.iter().map(|&index| random.random_bool(logistic(index))));
    let y = Vec::from_iter((0..150).map(|row| 1.5 * index[row] + f64::from(treated[row]) + normal(random)));
    Study::new(Columns::from_array(x.view())?, treated, Outcome::continuous("y", y)?)
}

#[test]
fn fifty_weak_confounders_in_150_rows_are_adjusted_for() {
    let [ours, missed, plain] = repeat(20, |random| {
        let analysis = analyze(&weakly_confounded(50, random)?, &quick(|_| ()))?;
        let plain = estimate(analysis.summary(), Estimand::Unadjusted);
        Ok([average(&analysis).estimate, misses(average(&analysis), 1.0), misses(plain, 1.0)])
    })
    .unwrap();
    assert!(ours.reaches(1.0) && ours.stays_under(1.0), "{ours}");
    assert!(missed.stays_under(0.05) && !plain.stays_under(0.05), "{missed} {plain}");
}

#[test]
fn more_covariates_than_half_the_rows_give_no_average_and_say_why() {
    let analysis = analyze(&weakly_confounded(80, &mut Random::seed_from_u64(7)).unwrap(), &quick(|_| ())).unwrap();
    let (lead, reasons) = (first_arm(analysis.summary()).lead(), analysis.summary().left_out.concat());
    assert!(lead.is_none() && reasons.contains("80 terms of the covariates"), "{lead:?} {reasons}");
}

/// The effect is 1 + 3x.
fn selected(rows: usize, chance: impl Fn(f64) -> f64, random: &mut Random) -> Subjects {
    Subjects::draw(rows, random, |x, random| {
        (chance(x), [0.0, 1.0 + 3.0 * x].map(|effect| x + x * x + effect + normal(random)))
    })
}

/// Its mean under a weight.
fn mean_effect(weight: impl Fn(f64) -> f64) -> f64 {
    let grid = (0..2000).map(|k| (f64::from(k) + 0.5) / 1000.0 - 1.0);
    mean(grid.clone().map(|x| weight(x) * (1.0 + 3.0 * x))) / mean(grid.map(&weight))
}

const POPULATIONS: [Estimand; 4] = [Estimand::Average, Estimand::Treated, Estimand::Controls, Estimand::Overlap];

/// The four truths are at least 0.4 apart.
#[test]
fn each_population_has_its_own_average_where_the_propensity_varies() {
    let e = |x: f64| logistic(2.0 * x - 1.0);
    let truths =
        [mean_effect(|_| 1.0), mean_effect(e), mean_effect(|x| 1.0 - e(x)), mean_effect(|x| e(x) * (1.0 - e(x)))];
    for study in [Subjects::known_study, Subjects::study] {
        let [means @ .., missed] = repeat::<5>(32, |random| {
            let analysis = analyze(&study(&selected(800, e, random))?, &quick(|_| ()))?;
            let found = POPULATIONS.map(|estimand| estimate(analysis.summary(), estimand));
            let missed = mean(found.iter().zip(truths).map(|(found, truth)| misses(found, truth)));
            Ok(std::array::from_fn(|k| found.get(k).map_or(missed, |row| row.estimate)))
        })
        .unwrap();
        let are_right = means.iter().zip(truths).all(|(found, truth)| found.reaches(truth) && found.stays_under(truth));
        assert!(are_right && missed.stays_under(0.05), "{means:?} {truths:?} {missed}");
    }
}

#[test]
fn one_propensity_for_all_has_one_average() {
    let subjects = selected(200, |_| 0.3, &mut Random::seed_from_u64(8));
    for study in [subjects.known_study(), subjects.study().unwrap().randomized(0.3)] {
        let analysis = analyze(&study.unwrap(), &quick(|_| ())).unwrap();
        assert_eq!(POPULATIONS.map(|own| analysis.summary().estimates.get(own).is_some()), [true, false, false, false]);
    }
}

/// Over a third of the subjects have a chance of treatment under 1%.
#[test]
fn under_poor_overlap_the_treated_lead_and_those_without_their_like_have_no_bound() {
    let e = |x: f64| logistic(6.0 * (x - 0.5));
    let truth = mean_effect(e);
    let [treated, missed, beyond, within] = repeat(10, |random| {
        let subjects = selected(1000, e, random);
        let analysis = analyze(&subjects.study()?, &rigid_with_averages(|s| s.accept.clear()))?;
        let lead = first_arm(analysis.summary()).lead().unwrap();
        assert!(
            lead.estimand == Estimand::Treated && analysis.summary().left_out.concat().contains("is not identified")
        );
        let bounded = |range: std::ops::Range<f64>| {
            let controls =
                analysis.subjects().filter(|own| own.treated == Some(false) && range.contains(&subjects.x[own.row]));
            mean(controls.map(|own| own.effect.unwrap().width().is_finite()))
        };
        Ok([lead.estimate, misses(lead, truth), bounded(-1.0..-0.6), bounded(0.3..0.7)])
    })
    .unwrap();
    assert!(
        treated.reaches(truth) && treated.stays_under(truth) && missed.stays_under(0.05),
        "{treated} {truth} {missed}"
    );
    assert!(beyond.mean == 0.0 && within.mean == 1.0, "{beyond:?} {within:?}");
}

#[test]
fn p_values_are_adjusted_over_the_arms_by_holms_method() {
    let (arms, random) = (["none", "a", "b", "c"], &mut Random::seed_from_u64(9));
    // Two arms have nearly the same outcomes, so the step of the second is raised to that of the first.
    let noise = Vec::from_iter((0..100).map(|_| [normal(random), normal(random), normal(random)]));
    let y = (0..400).map(|row| [0.0, 0.4, 0.1, 0.401][row % 4] + noise[row / 4][[0, 1, 2, 1][row % 4]]);
    let labels = Labels::new((0..400).map(|row| Some(arms[row % 4])));
    let study = Study::of_arms(Columns::new(400), &labels, "none", &arms[1..], Outcome::continuous("y", y).unwrap());
    let analysis = analyze(&study.unwrap(), &quick(|_| ())).unwrap();
    for estimand in [Estimand::Average, Estimand::Unadjusted] {
        let mut rows = ["a", "b", "c"].map(|arm| analysis.summary().estimates.of(Some(arm)).get(estimand).unwrap());
        rows.sort_by(|a, b| a.p_value.total_cmp(&b.p_value));
        let [first, second, third] = rows.map(|row: &EstimateRow| row.p_value);
        assert!(2.0 * second < 3.0 * first && 3.0 * first < 1.0, "{first} {second}");
        assert_eq!(rows.map(|row| row.adjusted_p_value), [3.0 * first, 3.0 * first, third.max(3.0 * first)]);
    }
}

/// A summary as it is written.
struct Written(Value);

impl Written {
    fn new(study: Result<Study>, settings: &Settings) -> Self {
        Self(json!(analyze(&study.unwrap(), settings).unwrap().summary()))
    }

    fn rows(&self, estimand: &str, comparison: Option<&str>, is_of_part: bool) -> Vec<&Value> {
        let fits = |row: &&Value| {
            (row["estimand"].as_str(), row["comparison"].as_str(), row["subgroup"].is_string())
                == (Some(estimand), comparison, is_of_part)
        };
        self.0["estimates"].as_array().unwrap().iter().filter(fits).collect()
    }

    /// Each number at a key, and there must be two, is the row's number of that name.
    fn assert_same(&self, key: &str, row: &Value) {
        let found = self.0.pointer(key).and_then(Value::as_object).expect(key);
        let shared = Vec::from_iter(found.iter().filter(|(name, value)| value.is_number() && row.get(name).is_some()));
        assert!(
            shared.len() >= 2 && shared.iter().all(|(name, value)| row[*name] == **value),
            "{key}: {found:?} {row}"
        );
    }

    /// A `*` in a key stands for each place in a list, which has the estimand's rows for parts of the study.
    fn assert_views(&self, comparison: Option<&str>, keys: &[(&str, &str)]) {
        for (key, estimand) in keys {
            let rows = self.rows(estimand, comparison, key.contains('*'));
            let count =
                key.split_once("/*").map_or(1, |(list, _)| self.0.pointer(list).unwrap().as_array().unwrap().len());
            assert!(count > 0 && rows.len() == count, "{key}: {count} for {} rows", rows.len());
            rows.iter().enumerate().for_each(|(k, row)| self.assert_same(&key.replace('*', &k.to_string()), row));
        }
    }
}

#[test]
fn the_documented_keys_of_the_json_are_its_rows_of_estimates() {
    let random = &mut Random::seed_from_u64(10);
    let subjects = selected(500, logistic, random);
    let with = |outcome| {
        Study::new(subjects.covariates(), subjects.treated.clone(), outcome)?.with_propensities("e", subjects.e.clone())
    };
    let took = Vec::from_iter(subjects.treated.iter().map(|&treated| treated && random.random_bool(0.8)));
    let events = with(Outcome::binary("y", subjects.observed().map(|y| y > 0.5)));
    let events = events.and_then(|study| study.with_subgroups(subjects.covariates())?.with_received("took", took));
    let written = Written::new(events, &quick(|s| s.better = Some(Better::Higher)));
    assert_eq!(
        written.0["average_effect"]["plain_difference"],
        written.rows("unadjusted", Some("1"), false)[0]["estimate"]
    );
    written.assert_views(
        Some("1"),
        &[
            ("/average_effect", "average"),
            ("/average_effect/interval", "average"),
            ("/average_effect/plain", "unadjusted"),
            ("/average_effect/on_treated", "treated"),
            ("/average_effect/mean0", "mean0"),
            ("/average_effect/mean1", "mean1"),
            ("/average_effect/risk_ratio", "ratio"),
            ("/average_effect/number_needed", "number_needed"),
            ("/compliers/share", "complier_share"),
            ("/compliers/effect", "compliers"),
            ("/shares/raised", "raised"),
            ("/shares/lowered", "lowered"),
            ("/subgroups/*/effect", "average"),
            ("/heterogeneity/quintiles/*", "quintile"),
            ("/heterogeneity/drivers/0/effects/*/effect", "driver"),
            ("/policy/gain", "gain"),
            ("/policy/gain_over_all", "gain_over_all"),
            ("/policy/gain_over_random", "gain_over_random"),
            ("/policy/curve/*/gain", "qini"),
        ],
    );

    let endings = (0..500).map(|row| [Ending::Event, Ending::Competing, Ending::Event, Ending::Censored][row % 4]);
    let times = Outcome::with_endings("y", subjects.observed().map(|y| (0.3 * y).exp()), endings, 1.2);
    Written::new(times.and_then(with), &quick(|_| ())).assert_views(
        Some("1"),
        &[
            ("/average_effect", "average"),
            ("/risk/risk0", "risk0"),
            ("/risk/risk1", "risk1"),
            ("/risk/difference", "risk_difference"),
            ("/risk/ratio", "risk_ratio"),
            ("/risk/plain", "risk_unadjusted"),
            ("/risk/competing/risk1", "competing_risk1"),
            ("/risk/competing/difference", "competing_risk_difference"),
        ],
    );

    let written = Written::new(
        Customers::draw(600, 0.0, random).trial(3, random),
        &ruled(|s| (s.cost, s.rule) = (Some(0.5), RuleKind::Tree)),
    );
    assert!(written.0["average_effect"].is_null());
    written.assert_views(
        Some("mail"),
        &[("/comparisons/0/average_effect", "average"), ("/comparisons/0/policy/leaves/*/effect", "leaf")],
    );
    written.assert_views(
        Some("call"),
        &[("/comparisons/1/average_effect", "average"), ("/comparisons/1/policy/given_up", "given_up")],
    );
    written.assert_views(None, &[("/allocation/gain", "gain"), ("/allocation/gain_over_random", "gain_over_random")]);
}
